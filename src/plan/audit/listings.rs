//! The files that each artifact listed, at any time since the oldest commit of an audit.

use std::collections::HashMap;

use super::code::{CodeCommit, Repository};
use crate::model::{Id, Time};
use crate::plan::catalog::Catalog;
use crate::plan::path_set::PathSet;
use crate::plan::pattern::Pattern;

#[derive(Default)]
pub struct Listings {
    /// Each list that an artifact has had, with whose it is.
    lists: Vec<(Id, Vec<Pattern>)>,
    current: HashMap<Id, usize>,
    /// For each artifact, its edits, newest first.
    edits: HashMap<Id, Vec<Edit>>,
}

struct Edit {
    time: Time,
    /// The commit of code at which its writer stood.
    stood_at: Option<String>,
    before: usize,
}

impl Listings {
    pub fn of(catalog: &Catalog) -> Self {
        let mut listings = Self::default();
        for summary in catalog.all().iter().filter(|summary| !summary.files.is_empty()) {
            let number = listings.keep(summary.id(), &summary.files);
            listings.current.insert(summary.id().clone(), number);
        }
        listings
    }

    fn keep(&mut self, id: &Id, files: &[String]) -> usize {
        self.lists.push((id.clone(), Pattern::readings_of_all(files)));
        self.lists.len() - 1
    }

    /// Edits come newest first.
    pub fn add_edit(&mut self, id: &Id, time: Time, stood_at: Option<String>, before: &[String]) {
        let before = self.keep(id, before);
        self.edits.entry(id.clone()).or_default().push(Edit { time, stood_at, before });
    }

    pub(super) fn index(&self) -> PathSet<'_> {
        let lists = self.lists.iter().enumerate();
        PathSet::of(lists.flat_map(|(number, (_, patterns))| {
            patterns.iter().map(move |pattern| (number, pattern))
        }))
    }

    /// Whose list that number is, if the artifact had that list when the commit was written.
    pub(super) fn owner_at(
        &self,
        number: usize,
        commit: &CodeCommit,
        repository: &dyn Repository,
    ) -> Option<&Id> {
        let (id, _) = &self.lists[number];
        let edits = self.edits.get(id).into_iter().flatten();
        let later = edits
            .take_while(|edit| commit.is_before(edit.time, edit.stood_at.as_deref(), repository));
        let then = later.last().map(|edit| edit.before).or(self.current.get(id).copied());
        (then == Some(number)).then_some(id)
    }
}

//! The files that each artifact listed, at any time since the oldest commit of an audit.

use std::collections::HashMap;

use super::code::{CodeCommit, CodeHistory};
use crate::model::{Id, Time};
use crate::plan::catalog::Catalog;
use crate::plan::path_set::PathSet;
use crate::plan::pattern::Pattern;

/// Every list of affected files that each artifact has had, with the times at which the lists
/// changed.
#[derive(Default)]
pub struct Listings {
    /// Each list, with the ID of its artifact. A list's number is its index here.
    lists: Vec<(Id, Vec<Pattern>)>,
    /// The number of each artifact's current list.
    current: HashMap<Id, usize>,
    /// For each artifact, its edits, newest first.
    edits: HashMap<Id, Vec<ListEdit>>,
}

/// An edit that changed an artifact's list of files.
struct ListEdit {
    time: Time,
    /// The code commit that the edit's writer had checked out.
    checked_out: Option<String>,
    /// The number of the list that the edit replaced.
    before: usize,
}

impl Listings {
    /// Starts with each artifact's current list, and no edits.
    pub fn from_catalog(catalog: &Catalog) -> Self {
        let mut listings = Self::default();
        for summary in catalog.all().iter().filter(|summary| !summary.files.is_empty()) {
            let number = listings.add_list(summary.id(), &summary.files);
            listings.current.insert(summary.id().clone(), number);
        }
        listings
    }

    /// Stores a list of files, and returns its number.
    fn add_list(&mut self, id: &Id, files: &[String]) -> usize {
        self.lists.push((id.clone(), Pattern::from_list(files)));
        self.lists.len() - 1
    }

    /// Records that an edit at `time` replaced the list `before`. Add each artifact's edits newest
    /// first.
    pub fn add_edit(
        &mut self,
        id: &Id,
        time: Time,
        checked_out: Option<String>,
        before: &[String],
    ) {
        let before = self.add_list(id, before);
        self.edits.entry(id.clone()).or_default().push(ListEdit { time, checked_out, before });
    }

    /// Returns the paths of all the lists, each under the number of its list.
    pub(super) fn index(&self) -> PathSet<'_> {
        let lists = self.lists.iter().enumerate();
        PathSet::new(lists.flat_map(|(number, (_, patterns))| {
            patterns.iter().map(move |pattern| (number, pattern))
        }))
    }

    /// Returns the artifact that list `number` belongs to, if that was its list when the commit was
    /// written.
    pub(super) fn owner_at(
        &self,
        number: usize,
        commit: &CodeCommit,
        repository: &dyn CodeHistory,
    ) -> Option<&Id> {
        let (id, _) = &self.lists[number];
        let edits = self.edits.get(id).into_iter().flatten();
        let later = edits.take_while(|edit| {
            commit.is_before(edit.time, edit.checked_out.as_deref(), repository)
        });
        let list_then = later.last().map(|edit| edit.before).or(self.current.get(id).copied());
        (list_then == Some(number)).then_some(id)
    }
}

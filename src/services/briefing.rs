//! Gathers what a piece of work builds on, its dependencies and requirements, for `next` and
//! `context`.

use std::collections::BTreeSet;

use crate::git::{history, presence};
use crate::ledger::Snapshot;
use crate::model::work::Delivery;
use crate::model::{MaybeKnown, Record, Status};
use crate::operation::prelude::*;
use crate::plan::done::Presence;
use crate::plan::rules::LedgerView;
use crate::plan::{Catalog, graph};

/// An artifact that some work depends on, with where its code is.
#[derive(Serialize)]
pub struct Dependency {
    pub id: Id,
    pub title: String,
    pub status: MaybeKnown<Status>,
    /// Whether the work still has to wait for this dependency.
    pub blocks: bool,
    pub branch: Option<String>,
    pub commit: Option<CommitId>,
    /// The note with which the dependency was submitted or finished.
    pub note: Option<String>,
    /// Whether this checkout's HEAD has the dependency's code. None if no commit is recorded.
    pub in_head: Option<bool>,
    #[serde(skip)]
    delivery: Option<Delivery>,
}

/// Returns up to 50 of the artifacts that `record` depends on. Their `in_head` is not filled in,
/// since that takes git.
pub fn dependencies(
    snapshot: &Snapshot,
    catalog: &Catalog,
    record: &Record,
) -> Result<Vec<Dependency>> {
    const MOST: usize = 50;
    let mut positions: Vec<usize> = graph::prerequisites(catalog, record)
        .into_iter()
        .filter_map(|id| catalog.position(id))
        .collect();
    positions.sort_unstable();
    positions.dedup();
    let mut found = Vec::new();
    for at in positions.into_iter().take(MOST) {
        // The artifact is read in full, since a summary has no patch IDs.
        let Some(artifact) = snapshot.find(catalog.all()[at].id())? else { continue };
        let record = artifact.record();
        let delivery = record.done.as_deref().or(record.work().review.as_ref()).cloned();
        found.push(Dependency {
            id: record.id.clone(),
            title: record.title.clone(),
            status: record.status.clone(),
            blocks: graph::is_pending(catalog, at),
            branch: delivery.as_ref().and_then(|delivery| delivery.branch.clone()),
            commit: delivery.as_ref().and_then(|delivery| delivery.commit),
            note: delivery.as_ref().and_then(|delivery| delivery.note.clone()),
            in_head: None,
            delivery,
        });
    }
    Ok(found)
}

/// Returns the lines that define the requirements which the text `citing` mentions, such as FR-001.
/// They come from the nearest documents that the work is inside or builds on.
pub fn requirements(
    snapshot: &Snapshot,
    catalog: &Catalog,
    record: &Record,
    citing: &str,
) -> Result<Vec<String>> {
    const MOST_DOCUMENTS: usize = 20;
    let mut wanted: BTreeSet<&str> = requirement_numbers(citing).collect();
    let mut found = Vec::new();
    let mut records = vec![record];
    let mut at = 0;
    while at < records.len().min(MOST_DOCUMENTS) && !wanted.is_empty() {
        for parent in graph::parents(records[at]).filter_map(|id| catalog.get(id)) {
            records.push(&parent.record);
            for line in snapshot.artifact_at(&parent.path)?.body().lines() {
                if requirement_defined_by(line).is_some_and(|number| wanted.remove(number))
                    && !citing.contains(line)
                {
                    found.push(line.trim().to_owned());
                }
            }
        }
        at += 1;
    }
    Ok(found)
}

/// Returns the requirement numbers in the text, such as FR-001 and NFR-2.
fn requirement_numbers(text: &str) -> impl Iterator<Item = &str> {
    let is_number = |word: &&str| {
        word.split_once('-').is_some_and(|(kind, number)| {
            ["FR", "NFR"].contains(&kind) && number.parse::<u32>().is_ok()
        })
    };
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(is_number)
}

/// Returns the requirement that a line starts with, if the line goes on to say what it is.
fn requirement_defined_by(line: &str) -> Option<&str> {
    let number = requirement_numbers(line).next()?;
    let (before, after) = line.split_once(number)?;
    let starts_line = !before.replace("[x]", "").contains(char::is_alphabetic);
    if starts_line && after.contains(char::is_alphabetic) { Some(number) } else { None }
}

/// Sets `in_head` on each dependency that has a commit. This runs git, so call it while no lock is
/// held.
pub fn mark_code_in_head(cx: &Context, dependencies: &mut [Dependency]) {
    let head = history::resolve(cx.repo(), "HEAD");
    for dependency in dependencies {
        let Some(delivery) =
            dependency.delivery.as_ref().filter(|delivery| delivery.commit.is_some())
        else {
            continue;
        };
        let presence = head.map(|head| presence::find(cx.repo(), head, delivery, None));
        dependency.in_head = Some(matches!(presence, Some(Presence::There(_))));
    }
}

impl std::fmt::Display for Dependency {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.id, self.title)?;
        if self.blocks {
            write!(f, "; not done yet")?;
        } else if self.delivery.is_none() && self.status.is_terminal() {
            write!(f, "; {}, and never done", self.status)?;
        }
        if let Some(commit) = &self.commit {
            let branch =
                self.branch.as_ref().map_or(String::new(), |branch| format!(" on {branch}"));
            let has = if self.in_head == Some(true) { "has it" } else { "does NOT have it" };
            write!(f, "; commit {}{branch}, and HEAD {has}", commit.short())?;
        }
        self.note.iter().try_for_each(|note| write!(f, "; note: {note}"))
    }
}

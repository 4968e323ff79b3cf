//! What a piece of work builds on, for `next` and `context`.

use crate::git::content;
use crate::git::history;
use crate::ledger::Snapshot;
use crate::model::work::Delivery;
use crate::model::{Record, Status, Word};
use crate::ops::prelude::*;
use crate::plan::done::Presence;
use crate::plan::rules::Past;
use crate::plan::{Catalog, graph};

#[derive(Serialize)]
pub struct Dependency {
    pub id: Id,
    pub title: String,
    pub status: Word<Status>,
    /// Whether work still has to wait for it.
    pub blocks: bool,
    pub branch: Option<String>,
    pub commit: Option<CommitId>,
    /// What its worker said at the end.
    pub note: Option<String>,
    /// Whether this checkout has its code. None if it recorded no commit.
    pub in_head: Option<bool>,
    #[serde(skip)]
    delivery: Option<Delivery>,
}

pub fn dependencies(
    snapshot: &Snapshot,
    catalog: &Catalog,
    record: &Record,
) -> Result<Vec<Dependency>> {
    const MOST: usize = 50;
    let mut positions: Vec<usize> =
        graph::waits(catalog, record).into_iter().filter_map(|id| catalog.position(id)).collect();
    positions.sort_unstable();
    positions.dedup();
    let mut found = Vec::new();
    for at in positions.into_iter().take(MOST) {
        // A summary has no patch IDs.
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

/// It runs git, so it is for when no lock is held.
pub fn look_in_head(cx: &Context, dependencies: &mut [Dependency]) {
    let head = history::resolve(cx.repo(), "HEAD");
    for dependency in dependencies {
        let Some(delivery) =
            dependency.delivery.as_ref().filter(|delivery| delivery.commit.is_some())
        else {
            continue;
        };
        let presence = head.map(|head| content::find(cx.repo(), head, delivery, None));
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

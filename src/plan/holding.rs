//! Who held each ID, from when to when.

use std::collections::HashMap;

use serde::Serialize;

use super::timeline::{Entry, Happening, Inferred};
use crate::model::{Action, Agent, Id, Note, Time};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Live,
    Released,
    Finished,
    Submitted,
    Failed,
    Expired,
    Forced,
    /// Resumed under a new token, or ended by a commit that forgeplan did not write.
    Replaced,
}

/// One agent's unbroken hold on one ID.
#[derive(Clone, Debug, Serialize)]
pub struct Holding {
    pub id: Id,
    pub agent: Agent,
    pub actor: Option<Agent>,
    pub from: Time,
    /// For a live claim, its expiry.
    pub to: Time,
    pub ending: Ending,
    /// Who forced the release.
    pub ended_by: Option<Agent>,
    pub taken_over_from: Option<Agent>,
    pub renewals: usize,
    pub branch: Option<String>,
    pub note: Option<Note>,
}

impl Holding {
    /// Times are whole seconds, so the second of a release still counts.
    pub fn covers(&self, time: Time) -> bool {
        (self.from..=self.to).contains(&time)
    }
}

/// What a happening does to the holding that is open, if anything.
pub fn effect(happening: &Happening) -> Option<Ending> {
    use Happening::{Did, Inferred as Seen};
    Some(match happening {
        Did(Action::Renew) => Ending::Live,
        Did(Action::Release | Action::Hold) => Ending::Released,
        Did(Action::Finish | Action::Merge) => Ending::Finished,
        Did(Action::Submit) => Ending::Submitted,
        Did(Action::Fail) => Ending::Failed,
        Seen(Inferred::Expire) => Ending::Expired,
        Seen(Inferred::ForceRelease) => Ending::Forced,
        Did(Action::Claim | Action::Pass) | Seen(Inferred::Takeover) => Ending::Replaced,
        _ => return None,
    })
}

/// From entries, oldest first.
pub fn holdings(entries: impl Iterator<Item = Entry>) -> Vec<Holding> {
    let mut all: Vec<Holding> = Vec::new();
    let mut open: HashMap<Id, usize> = HashMap::new();
    for entry in entries {
        let Some(id) = entry.artifact_id else { continue };
        let Some(ending) = effect(&entry.action) else { continue };
        let expiry = entry.expires_at.unwrap_or(entry.timestamp);
        if let Some(held) =
            open.get(&id).map(|at| &mut all[*at]).filter(|held| held.ending == Ending::Live)
        {
            held.renewals += usize::from(ending == Ending::Live);
            held.to = if ending == Ending::Live { expiry } else { entry.timestamp.max(held.from) };
            held.ended_by = (ending == Ending::Forced).then(|| entry.agent.clone());
            held.ending = ending;
            if ending != Ending::Replaced && entry.note.is_some() {
                held.note = entry.note.clone();
            }
        }
        if ending == Ending::Replaced {
            open.insert(id.clone(), all.len());
            all.push(Holding {
                id,
                agent: entry.agent,
                actor: entry.actor,
                from: entry.timestamp,
                to: expiry,
                ending: Ending::Live,
                ended_by: None,
                taken_over_from: entry.previous_holder,
                renewals: 0,
                branch: entry.branch,
                note: entry.note,
            });
        }
    }
    all
}

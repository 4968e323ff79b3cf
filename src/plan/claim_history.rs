//! Who held each ID, from when to when.

use std::collections::HashMap;

use serde::Serialize;

use super::timeline::{EntryKind, Inferred, LogEntry};
use crate::model::event::CheckoutPosition;
use crate::model::text::folded;
use crate::model::work::Delivery;
use crate::model::{Action, Agent, Id, Note, Time};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimEnding {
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
pub struct ClaimPeriod {
    pub id: Id,
    pub agent: Agent,
    pub actor: Option<Agent>,
    pub from: Time,
    /// For a live claim, its expiry.
    pub to: Time,
    pub ending: ClaimEnding,
    /// Who forced the release.
    pub ended_by: Option<Agent>,
    pub taken_over_from: Option<Agent>,
    /// Whether that agent passed it on, and did not let it expire.
    #[serde(skip)]
    pub is_passed: bool,
    /// Whether it ended by being passed to another.
    #[serde(skip)]
    pub is_passed_on: bool,
    pub renewals: usize,
    pub branch: Option<String>,
    /// The holder's latest.
    pub note: Option<Note>,
    /// Every note, with who left it.
    pub notes: Vec<Said>,
    /// Each renewal, and what its holder did once it had run out.
    #[serde(skip)]
    pub steps: Vec<(Time, EntryKind)>,
    #[serde(skip)]
    pub traces: WorkLocations,
}

#[derive(Clone, Debug, Serialize)]
pub struct Said {
    pub author: Agent,
    pub at: Time,
    pub text: Note,
}

/// What the ledger knows of where the holder worked. Only `audit` gathers it.
#[derive(Clone, Debug, Default)]
pub struct WorkLocations {
    /// The names and addresses under which the holder wrote to the ledger.
    pub people: Vec<(String, String)>,
    /// The addresses under which the claim said that its holder would commit.
    pub addresses: Vec<String>,
    /// Where the holder stood at each of their commands, in order.
    pub positions: Vec<CheckoutPosition>,
    /// The code that they submitted or finished with.
    pub delivery: Option<Box<Delivery>>,
    /// The paths that the claim reserved, each since when.
    pub reserved: Vec<(Time, String)>,
}

/// What a happening does to the holding that is open, if anything.
fn effect(happening: &EntryKind) -> Option<ClaimEnding> {
    use EntryKind::{Did, Inferred as Seen};
    Some(match happening {
        Did(Action::Renew) => ClaimEnding::Live,
        Did(Action::Release | Action::Hold) => ClaimEnding::Released,
        Did(Action::Finish | Action::Merge) | Seen(Inferred::Land) => ClaimEnding::Finished,
        Did(Action::Submit) => ClaimEnding::Submitted,
        Did(Action::Fail) => ClaimEnding::Failed,
        Seen(Inferred::Expire) => ClaimEnding::Expired,
        Seen(Inferred::ForceRelease) => ClaimEnding::Forced,
        Did(Action::Claim | Action::Pass) | Seen(Inferred::Takeover) => ClaimEnding::Replaced,
        _ => return None,
    })
}

/// Makes holdings of entries that come newest first, and keeps no more of those than it must.
#[derive(Default)]
pub struct ClaimHistory {
    /// For each ID, the entries since the start of its next holding, newest first.
    later: HashMap<Id, Vec<(LogEntry, WorkLocations)>>,
    found: Vec<ClaimPeriod>,
}

impl ClaimHistory {
    pub fn add(&mut self, entry: LogEntry, traces: WorkLocations) {
        let Some((id, ending)) = entry.artifact_id.clone().zip(effect(&entry.action)) else {
            return;
        };
        let later = self.later.entry(id.clone()).or_default();
        if ending != ClaimEnding::Replaced {
            later.push((entry, traces));
            return;
        }
        let mut holding = ClaimPeriod::start(id, &entry, traces);
        for (entry, traces) in
            std::mem::replace(later, vec![(entry, WorkLocations::default())]).into_iter().rev()
        {
            if holding.ending == ClaimEnding::Live {
                holding.go_on(entry, traces);
            } else if holding.ending == ClaimEnding::Expired && holding.is_late_word(&entry) {
                holding.hear(&entry.agent, &entry);
                holding.steps.push((entry.timestamp, entry.action));
            }
        }
        self.found.push(holding);
    }

    /// Oldest first.
    pub fn finish(mut self) -> Vec<ClaimPeriod> {
        self.found.reverse();
        // The ledger forgets an expired claim after a while, but the history does not.
        let mut expired: HashMap<Id, Agent> = HashMap::new();
        for holding in &mut self.found {
            let last = expired.remove(&holding.id).filter(|last| *last != holding.agent);
            holding.taken_over_from = holding.taken_over_from.take().or(last);
            if holding.ending == ClaimEnding::Expired {
                expired.insert(holding.id.clone(), holding.agent.clone());
            }
        }
        self.found
    }
}

impl ClaimPeriod {
    fn start(id: Id, entry: &LogEntry, traces: WorkLocations) -> Self {
        let mut holding = Self {
            id,
            agent: entry.agent.clone(),
            actor: entry.actor.clone(),
            from: entry.timestamp,
            to: entry.expires_at.unwrap_or(entry.timestamp),
            ending: ClaimEnding::Live,
            ended_by: None,
            taken_over_from: entry.previous_holder.clone(),
            is_passed: entry.action == EntryKind::Did(Action::Pass),
            is_passed_on: false,
            renewals: 0,
            branch: entry.branch.clone(),
            note: None,
            notes: Vec::new(),
            steps: Vec::new(),
            traces,
        };
        // A passed claim's note is from whoever passed it.
        let author =
            entry.previous_holder.as_ref().filter(|_| holding.is_passed).unwrap_or(&entry.agent);
        holding.hear(author, entry);
        holding
    }

    fn go_on(&mut self, entry: LogEntry, traces: WorkLocations) {
        self.ending = effect(&entry.action).unwrap_or(self.ending);
        let is_renewal = self.ending == ClaimEnding::Live;
        self.is_passed_on = entry.action == EntryKind::Did(Action::Pass);
        self.renewals += usize::from(is_renewal);
        self.steps.extend(is_renewal.then(|| (entry.timestamp, entry.action.clone())));
        self.to = entry.expires_at.filter(|_| is_renewal).unwrap_or(entry.timestamp.max(self.from));
        self.ended_by = (self.ending == ClaimEnding::Forced).then(|| entry.agent.clone());
        if matches!(self.ending, ClaimEnding::Replaced | ClaimEnding::Expired) {
            return;
        }
        self.hear(&entry.agent, &entry);
        // Anyone can give the holder's name to a command.
        let is_holder = self.traces.people.is_empty()
            || traces.people.iter().all(|person| self.is_held_by(person));
        if entry.agent == self.agent
            && is_holder
            && !EntryKind::Did(Action::Merge).includes(&entry.action)
        {
            self.traces.people.extend(traces.people);
            self.traces.addresses.extend(traces.addresses);
            self.traces.positions.extend(traces.positions);
            self.traces.reserved.extend(traces.reserved);
            self.traces.delivery = traces.delivery;
        }
    }

    /// Whether the holder gives up, or hands in, what has already run out.
    fn is_late_word(&self, entry: &LogEntry) -> bool {
        let ends_it =
            !matches!(effect(&entry.action), Some(ClaimEnding::Replaced | ClaimEnding::Expired));
        ends_it && entry.agent == self.agent
    }

    /// Whether this name and address, as git has them, are the holder's.
    pub fn is_held_by(&self, (name, email): &(String, String)) -> bool {
        let agent = folded(self.agent.as_str());
        let first_word = |name: &str| name.split(' ').next().map(folded);
        let is_same = |(known_name, known_email): &(String, String)| {
            folded(name) == folded(known_name)
                || (email.eq_ignore_ascii_case(known_email)
                    && first_word(name) == first_word(known_name))
        };
        folded(name) == agent
            || email.split('@').next().map(folded) == Some(agent)
            || self.traces.people.iter().any(is_same)
            || self.traces.addresses.iter().any(|address| address.eq_ignore_ascii_case(email))
    }

    /// A renewal repeats the note that the claim has.
    fn hear(&mut self, author: &Agent, entry: &LogEntry) {
        let is_new = |text: &&Note| {
            !text.as_str().is_empty() && self.notes.last().is_none_or(|last| last.text != **text)
        };
        let Some(text) = entry.note.as_ref().filter(is_new) else { return };
        if *author == self.agent {
            self.note = Some(text.clone());
        }
        self.notes.push(Said { author: author.clone(), at: entry.timestamp, text: text.clone() });
    }
}

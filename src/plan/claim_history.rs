//! Reconstructs from the log who had a claim on each ID, and from when to when.

use std::collections::HashMap;

use serde::Serialize;

use super::timeline::{EntryKind, Inferred, LogEntry};
use crate::model::event::CheckoutPosition;
use crate::model::text::folded;
use crate::model::work::Delivery;
use crate::model::{Action, Agent, Id, Note, Time};

/// How a claim period ended, or `Live` if it has not.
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
    /// A new claim followed it: it was passed on, resumed under a new token, or ended by a commit
    /// that forgeplan did not write.
    Replaced,
}

/// One agent's unbroken claim on one ID, including its renewals.
#[derive(Clone, Debug, Serialize)]
pub struct ClaimPeriod {
    pub id: Id,
    pub agent: Agent,
    pub actor: Option<Agent>,
    pub from: Time,
    /// When the period ended or, for a live claim, when it expires.
    pub to: Time,
    pub ending: ClaimEnding,
    /// Who forced the release.
    pub ended_by: Option<Agent>,
    /// The previous holder, if they passed the claim on or let it expire.
    pub taken_over_from: Option<Agent>,
    /// Whether the previous holder passed the claim on, as opposed to letting it expire.
    #[serde(skip)]
    pub is_passed: bool,
    /// Whether it ended by being passed to another.
    #[serde(skip)]
    pub is_passed_on: bool,
    pub renewals: usize,
    pub branch: Option<String>,
    /// The holder's latest note.
    pub note: Option<Note>,
    /// Every note, with who left it.
    pub notes: Vec<ClaimNote>,
    /// The time of each renewal, and of each thing that the holder did after the claim had expired.
    #[serde(skip)]
    pub steps: Vec<(Time, EntryKind)>,
    #[serde(skip)]
    pub locations: WorkLocations,
}

/// A note that someone left on a claim.
#[derive(Clone, Debug, Serialize)]
pub struct ClaimNote {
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
    /// The branch and commit that the holder had checked out at each of their commands, in order.
    pub positions: Vec<CheckoutPosition>,
    /// The code that they submitted or finished with.
    pub delivery: Option<Box<Delivery>>,
    /// The paths that the claim reserved, each with the time since which it did.
    pub reserved: Vec<(Time, String)>,
}

/// Returns how a log entry of this kind ends the current claim period: `Live` for a renewal,
/// `Replaced` for a new claim, and None if it is not about claims.
fn ending_caused_by(kind: &EntryKind) -> Option<ClaimEnding> {
    use EntryKind::{Did, Inferred as Seen};
    Some(match kind {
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

/// A builder that turns log entries, fed newest first, into claim periods. It keeps an entry only
/// until it reaches the start of that entry's period.
#[derive(Default)]
pub struct ClaimHistory {
    /// For each ID, the entries that are waiting for the start of their period, newest first.
    later: HashMap<Id, Vec<(LogEntry, WorkLocations)>>,
    found: Vec<ClaimPeriod>,
}

impl ClaimHistory {
    /// Adds the next older log entry. An entry that starts a claim completes a period, together
    /// with the later entries that were waiting for it.
    pub fn add(&mut self, entry: LogEntry, locations: WorkLocations) {
        let Some((id, ending)) = entry.artifact_id.clone().zip(ending_caused_by(&entry.action))
        else {
            return;
        };
        let later = self.later.entry(id.clone()).or_default();
        if ending != ClaimEnding::Replaced {
            later.push((entry, locations));
            return;
        }
        let mut period = ClaimPeriod::start(id, &entry, locations);
        // The entry that starts this period may also end the one before it.
        let in_period = std::mem::replace(later, vec![(entry, WorkLocations::default())]);
        for (entry, locations) in in_period.into_iter().rev() {
            if period.ending == ClaimEnding::Live {
                period.apply_entry(entry, locations);
            } else if period.ending == ClaimEnding::Expired && period.is_holders_late_entry(&entry)
            {
                period.add_note(&entry.agent, &entry);
                period.steps.push((entry.timestamp, entry.action));
            }
        }
        self.found.push(period);
    }

    /// Returns the claim periods, oldest first, and fills in whom each was taken over from.
    pub fn finish(mut self) -> Vec<ClaimPeriod> {
        self.found.reverse();
        // The ledger forgets an expired claim after a while, but the history does not.
        let mut expired: HashMap<Id, Agent> = HashMap::new();
        for period in &mut self.found {
            let last = expired.remove(&period.id).filter(|last| *last != period.agent);
            period.taken_over_from = period.taken_over_from.take().or(last);
            if period.ending == ClaimEnding::Expired {
                expired.insert(period.id.clone(), period.agent.clone());
            }
        }
        self.found
    }
}

impl ClaimPeriod {
    /// Starts a period from the log entry that granted the claim.
    fn start(id: Id, entry: &LogEntry, locations: WorkLocations) -> Self {
        let mut period = Self {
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
            locations,
        };
        // A passed claim's note is from whoever passed it.
        let author =
            entry.previous_holder.as_ref().filter(|_| period.is_passed).unwrap_or(&entry.agent);
        period.add_note(author, entry);
        period
    }

    /// Applies the next log entry to a live period, which renews or ends it. The entry's
    /// `locations` are kept only if the holder made it themselves.
    fn apply_entry(&mut self, entry: LogEntry, locations: WorkLocations) {
        self.ending = ending_caused_by(&entry.action).unwrap_or(self.ending);
        let is_renewal = self.ending == ClaimEnding::Live;
        self.is_passed_on = entry.action == EntryKind::Did(Action::Pass);
        self.renewals += usize::from(is_renewal);
        if is_renewal {
            self.steps.push((entry.timestamp, entry.action.clone()));
        }
        self.to = match entry.expires_at {
            Some(expiry) if is_renewal => expiry,
            _ => entry.timestamp.max(self.from),
        };
        self.ended_by = (self.ending == ClaimEnding::Forced).then(|| entry.agent.clone());
        if matches!(self.ending, ClaimEnding::Replaced | ClaimEnding::Expired) {
            return;
        }
        self.add_note(&entry.agent, &entry);
        // Anyone can give the holder's name to a command.
        let is_holder = self.locations.people.is_empty()
            || locations.people.iter().all(|person| self.is_held_by(person));
        if entry.agent == self.agent
            && is_holder
            && !EntryKind::Did(Action::Merge).includes(&entry.action)
        {
            self.locations.people.extend(locations.people);
            self.locations.addresses.extend(locations.addresses);
            self.locations.positions.extend(locations.positions);
            self.locations.reserved.extend(locations.reserved);
            self.locations.delivery = locations.delivery;
        }
    }

    /// Whether an entry that follows the expiry is the holder's own, and is neither a new claim nor
    /// another expiry. A late release or submission is such an entry.
    fn is_holders_late_entry(&self, entry: &LogEntry) -> bool {
        let ends_it = !matches!(
            ending_caused_by(&entry.action),
            Some(ClaimEnding::Replaced | ClaimEnding::Expired)
        );
        ends_it && entry.agent == self.agent
    }

    /// Whether a git name and address belong to the holder: they match the agent's name, an
    /// identity under which the holder wrote to the ledger, or an address that the claim declared.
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
            || self.locations.people.iter().any(is_same)
            || self.locations.addresses.iter().any(|address| address.eq_ignore_ascii_case(email))
    }

    /// Records the entry's note, unless it is empty or repeats the last note, as a renewal does.
    fn add_note(&mut self, author: &Agent, entry: &LogEntry) {
        let is_new = |text: &&Note| {
            !text.as_str().is_empty() && self.notes.last().is_none_or(|last| last.text != **text)
        };
        let Some(text) = entry.note.as_ref().filter(is_new) else { return };
        if *author == self.agent {
            self.note = Some(text.clone());
        }
        self.notes.push(ClaimNote {
            author: author.clone(),
            at: entry.timestamp,
            text: text.clone(),
        });
    }
}

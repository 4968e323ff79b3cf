//! What makes a ledger commit legal. Every commit is checked here before it is published, and
//! again by `verify`.

use super::{Summary, gate};
use crate::model::claim::Bid;
use crate::model::layout::{Meta, Place};
use crate::model::time::MINUTE;
use crate::model::{Action, Artifact, Claim, Error, Event, Id, Result, Slot, Status, Time, Ttl};

/// One file before and after a commit. None where it did not exist.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

/// The ledger as it was before the commit.
pub trait Past {
    fn sequence(&self) -> Result<u64>;
    fn meta(&self) -> &Meta;
    fn find(&self, id: &Id) -> Result<Option<Artifact>>;
    /// The artifact as it was when it was last deleted.
    fn find_deleted(&self, id: &Id) -> Result<Option<Artifact>>;
}

pub struct Step<'a> {
    pub event: &'a Event,
    pub time: Time,
    pub changes: &'a [FileChange],
    pub past: &'a dyn Past,
}

macro_rules! require {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            return Err(Error::invalid(format!($($fault)+)));
        }
    };
}

impl Step<'_> {
    /// Empty for a legal step.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        let mut touched = Vec::new();
        let mut meta = self.past.meta().clone();
        for change in
            self.changes.iter().filter(|change| Place::of(&change.path) == Some(Place::Meta))
        {
            faults.extend(self.counters(change).map(|after| meta = after).err());
        }
        for change in self.changes {
            let checked = match Place::of(&change.path) {
                Some(Place::Meta) => continue,
                Some(Place::Claim(id)) => self.claim(&id, change).inspect(|()| touched.push(id)),
                Some(place) => self.artifact(&place, change, &meta).map(|id| touched.extend(id)),
                None => Err(Error::invalid("forgeplan does not write this path")),
            };
            faults.extend(checked.map_err(|fault| fault.within(&change.path)).err());
        }
        if faults.is_empty() {
            touched.sort();
            faults.extend(self.trailers(&touched).err());
        }
        faults.into_iter().map(|fault| fault.message).collect()
    }

    fn trailers(&self, touched: &[Id]) -> Result<()> {
        let (sequence, due) = (self.event.sequence, self.past.sequence()? + 1);
        // After a rewind the sequence jumps, so that tokens go on growing.
        let may_jump = matches!(self.event.action, Action::Recover | Action::Join);
        require!(
            sequence == due || (may_jump && sequence > due),
            "its sequence number is {sequence}, not {due}"
        );
        for id in &self.event.ids {
            require!(
                touched.binary_search(id).is_ok(),
                "its trailers name {id}, which it does not change"
            );
        }
        Ok(())
    }

    /// The commit must say that it does this, to this ID.
    fn declared(&self, what: &str, id: &Id, actions: &[Action]) -> Result<()> {
        let action = self.event.action;
        require!(actions.contains(&action), "it {what} {id}, but its action is `{action}`");
        require!(self.event.ids.contains(id), "it {what} {id}, which its trailers do not name");
        Ok(())
    }

    fn counters(&self, change: &FileChange) -> Result<Meta> {
        let bytes =
            change.after.as_ref().ok_or_else(|| Error::invalid("it deletes ledger.yaml"))?;
        let after = Meta::parse(bytes).map_err(|fault| fault.within(&change.path))?;
        let mut raised = after.clone();
        raised.reserve_all(self.past.meta());
        require!(raised == after, "it lowers a counter, so an ID could be reused");
        Ok(after)
    }

    fn claim(&self, id: &Id, change: &FileChange) -> Result<()> {
        let read = |bytes: &Option<Vec<u8>>| {
            bytes.as_ref().map_or(Slot::Empty, |b| Slot::read(id, b, self.time))
        };
        let (before, event) = (read(&change.before), self.event);
        match read(&change.after) {
            Slot::Unreadable(reason) => {
                Err(Error::invalid(format!("it writes an unreadable claim: {reason}")))
            }
            Slot::Live(claim) => self.acquisition(&before, &claim),
            Slot::Empty if before.is_free() && event.swept.contains(id) => Ok(()),
            Slot::Empty | Slot::Lapsed(_) => {
                self.declared("releases", id, &[Action::Release, Action::Finish])?;
                match event.action {
                    Action::Finish => before.check_finish(id, &event.agent),
                    _ => before.check_release(id, &event.agent, event.forced),
                }
                .map_err(|refusal| refusal.within("a release with no recorded force"))
            }
        }
    }

    /// Asks the claim rules what this agent would have been granted, and compares.
    fn acquisition(&self, before: &Slot, claim: &Claim) -> Result<()> {
        let (id, event) = (&claim.id, self.event);
        self.declared("claims", id, &[Action::Claim, Action::Renew, Action::New])?;
        require!(
            claim.is_held_by(&event.agent),
            "the holder is {}, the trailers say {}",
            claim.agent_id,
            event.agent.name
        );
        let ttl = Ttl::try_from(claim.expires_at.since(self.time) / MINUTE)?;
        let bid = Bid {
            id,
            who: &event.agent,
            ttl,
            note: None,
            now: self.time,
            sequence: event.sequence,
        };
        let due =
            before.acquire(&bid).map_err(|refusal| refusal.within("it takes a live claim"))?;
        require!(
            Claim { note: claim.note.clone(), ..due } == *claim,
            "its token or its times are not those that this commit would grant"
        );
        Ok(())
    }

    /// Returns the ID that the file holds, or held.
    fn artifact(&self, place: &Place, change: &FileChange, meta: &Meta) -> Result<Option<Id>> {
        let read =
            |bytes: &Option<Vec<u8>>| bytes.as_ref().map(|b| Artifact::parse(&change.path, b));
        let Some(after) = read(&change.after).transpose()? else {
            let name = change.path.rsplit('/').next().unwrap_or_default();
            let id = self.event.ids.iter().find(|id| id.names_file(name));
            require!(
                id.is_some() && self.event.action == Action::Delete,
                "it deletes a file without saying so"
            );
            return Ok(id.cloned());
        };
        let id = after.id();
        require!(place.suits(id), "the file holds {id}, which does not belong there");
        match read(&change.before) {
            None => self.creation(&after, meta)?,
            Some(Ok(before)) => self.revision(&before, &after)?,
            Some(Err(_)) => {
                require!(after.record().status == Status::Draft, "a mended file must be a draft")
            }
        }
        Ok(Some(id.clone()))
    }

    fn creation(&self, artifact: &Artifact, meta: &Meta) -> Result<()> {
        use Action::{Import, Join, New, Restore};
        let (id, record) = (artifact.id(), artifact.record());
        self.declared("creates", id, &[New, Import, Join, Restore])?;
        let numbered = matches!(id, Id::Numbered(..));
        require!(!numbered || meta.covers(id), "it creates {id} without raising the counter");
        let fresh = numbered && !self.past.meta().covers(id);
        if self.event.action == New {
            require!(fresh, "it reuses the ID {id}");
            require!(
                record.status == Status::Draft && record.done.is_none(),
                "{id} does not start as a draft"
            );
            return Ok(());
        }
        require!(matches!(self.past.find(id), Ok(None)), "it reuses the ID {id}");
        let deleted = if fresh { None } else { self.past.find_deleted(id)? };
        match self.event.action {
            Restore => require!(
                deleted.is_some_and(
                    |was| was.body() == artifact.body() && was.record().status == record.status
                ),
                "what it restores as {id} is not what was deleted"
            ),
            _ => require!(deleted.is_none(), "it reuses the ID {id}, which was deleted"),
        }
        Ok(())
    }

    fn revision(&self, before: &Artifact, after: &Artifact) -> Result<()> {
        use Action::*;
        let (id, old, new) = (after.id(), before.record(), after.record());
        require!(
            old.id == new.id && old.kind_name() == new.kind_name(),
            "it changes the ID or kind of {}",
            old.id
        );
        let action = self.event.action;
        require!(
            !matches!(action, Init | Claim | Renew | Release | Recover),
            "it edits {id}, but its action is `{action}`"
        );
        require!(self.event.ids.contains(id), "it edits {id}, which its trailers do not name");
        if action == Join {
            // What it brings happened in another ledger, under that one's rules.
            return Ok(());
        }
        if new.done.is_some() && new.done != old.done {
            self.declared("finishes", id, &[Finish])?;
            let claim = crate::model::layout::claim_path(id);
            require!(
                self.changes.iter().any(|c| c.path == claim),
                "it finishes {id} without holding it"
            );
        }
        if old.status == new.status {
            return Ok(());
        }
        old.status.check_move(new.status, id)?;
        self.declared(
            "changes the status of",
            id,
            &[Activate, Extend, Supersede, Deprecate, Update],
        )?;
        if new.status == Status::Active && !self.event.forced {
            let obstacles = gate::obstacles(after, self.shows_evidence_for(after));
            require!(
                obstacles.is_empty(),
                "it skips the gate with no recorded force: {}",
                obstacles[0].message
            );
        }
        Ok(())
    }

    fn shows_evidence_for(&self, artifact: &Artifact) -> bool {
        let evidence = self.event.evidence.as_ref().and_then(|id| self.past.find(id).ok()?);
        evidence.is_some_and(|evidence| {
            Summary::of(&evidence).evidence.is_some()
                && (evidence.record().links_to(artifact.id())
                    || artifact.record().links_to(evidence.id()))
        })
    }
}

#[cfg(test)]
mod tests;

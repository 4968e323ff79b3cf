//! The trait through which pure code reads a ledger at one commit.

use std::collections::BTreeMap;

use super::template::Template;
use crate::model::picture::Picture;
use crate::model::thread::{Comment, Thread};
use crate::model::{
    Agent, Artifact, Format, Id, Kind, Meta, Record, Result, Settings, Slot, Time, layout,
};

/// A read-only view of a ledger at one commit, for code that knows nothing of git.
pub trait LedgerView {
    /// Returns the sequence number of the commit, or 0 before the first.
    fn sequence(&self) -> Result<u64>;
    fn meta(&self) -> &Meta;
    fn find(&self, id: &Id) -> Result<Option<Artifact>>;
    /// Returns the state of every claim file as of `now`.
    fn claims(&self, now: Time) -> Result<BTreeMap<Id, Slot>>;
    /// Returns the state of the claim on one ID as of `now`.
    fn slot(&self, id: &Id, now: Time) -> Result<Slot> {
        Ok(self.claims(now)?.remove(id).unwrap_or(Slot::Empty))
    }

    /// Returns the last agent, other than this one, who changed an artifact's title or body after
    /// the commit with this sequence number.
    fn editor_since(&self, _id: &Id, _sequence: u64, _other_than: &Agent) -> Result<Option<Agent>> {
        Ok(None)
    }

    /// Returns an artifact as it was when it was last deleted, if it ever was.
    fn find_deleted(&self, id: &Id) -> Result<Option<Artifact>>;

    /// Returns the last version of a retired artifact that was not retired, or None if it entered
    /// the ledger already retired.
    fn find_before_retirement(&self, _retired: &Artifact) -> Option<Artifact> {
        None
    }

    /// Returns the contents of the file at a path, or None if there is none.
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>>;

    fn thread(&self, id: &Id) -> Result<Thread> {
        Ok(Thread::read(&self.bytes(&layout::thread_path(id))?.unwrap_or_default()))
    }

    /// Returns the settings in force. With keys, the gates are as an admin last signed them.
    fn settings(&self) -> Result<Settings> {
        Ok(self.meta().settings())
    }

    /// Returns an artifact corrected by what the ledger's keys vouch for. With keys, an artifact
    /// that never passed the gate is a draft, whatever its file says.
    fn as_trusted(&self, artifact: Artifact) -> Result<Artifact> {
        Ok(artifact)
    }

    fn has_keys(&self) -> Result<bool> {
        Ok(false)
    }

    /// Returns every verdict on an ID, oldest first. With keys, only a signed approval is one.
    fn verdicts(&self, id: &Id) -> Result<Vec<Comment>> {
        Ok(self.thread(id)?.verdicts())
    }

    /// Returns the verdicts as they counted before the feature `approval`.
    fn verdicts_before_feature(&self, id: &Id) -> Result<Vec<Comment>> {
        self.verdicts(id)
    }

    /// Returns a stored picture, or None if it is missing or its bytes do not match its name.
    fn picture(&self, name: &str) -> Result<Option<Picture>> {
        Ok(self
            .bytes(&layout::picture_path(name))?
            .and_then(|bytes| Picture::from_stored(name, bytes)))
    }

    /// Returns the team's own template for a kind. One that cannot be read counts as none, and
    /// `forgeplan template` says why.
    fn template(&self, kind: Kind) -> Result<Option<Template>> {
        let bytes =
            self.bytes(&layout::template_path(kind))?.filter(|_| self.meta().format == Format::Two);
        Ok(bytes.and_then(|bytes| Template::parse(kind, &bytes).ok()))
    }

    /// Returns the team's own template for an artifact's kind.
    fn template_of(&self, record: &Record) -> Result<Option<Template>> {
        record.kind.map_or(Ok(None), |kind| self.template(kind))
    }
}

//! A ledger at one commit, as pure code sees it.

use std::collections::BTreeMap;

use super::template::Template;
use crate::model::picture::Picture;
use crate::model::thread::{Comment, Thread};
use crate::model::{
    Agent, Artifact, Format, Id, Kind, Meta, Record, Result, Settings, Slot, Time, layout,
};

/// Reads a ledger at one commit, for code that knows nothing of git.
pub trait LedgerView {
    fn sequence(&self) -> Result<u64>;
    fn meta(&self) -> &Meta;
    fn find(&self, id: &Id) -> Result<Option<Artifact>>;
    fn claims(&self, now: Time) -> Result<BTreeMap<Id, Slot>>;
    fn slot(&self, id: &Id, now: Time) -> Result<Slot> {
        Ok(self.claims(now)?.remove(id).unwrap_or(Slot::Empty))
    }

    /// Returns the last agent, other than this one, who changed an artifact's title or body after
    /// the commit with this sequence number.
    fn editor_since(&self, _id: &Id, _sequence: u64, _other_than: &Agent) -> Result<Option<Agent>> {
        Ok(None)
    }

    /// The artifact as it was when it was last deleted.
    fn find_deleted(&self, id: &Id) -> Result<Option<Artifact>>;

    /// The last version of a retired artifact that was not retired. None if it came in that way.
    fn find_before_retirement(&self, _retired: &Artifact) -> Option<Artifact> {
        None
    }

    /// None if there is no file at this path.
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>>;

    fn thread(&self, id: &Id) -> Result<Thread> {
        Ok(Thread::read(&self.bytes(&layout::thread_path(id))?.unwrap_or_default()))
    }

    /// Those in force. With keys, the gates are as an admin last signed them.
    fn settings(&self) -> Result<Settings> {
        Ok(self.meta().settings())
    }

    /// With keys, an artifact that never passed the gate is a draft, whatever its file says.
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

    /// None if it is missing, or is not what its name says.
    fn picture(&self, name: &str) -> Result<Option<Picture>> {
        Ok(self.bytes(&layout::picture_path(name))?.and_then(|bytes| Picture::stored(name, bytes)))
    }

    /// The team's own. One that cannot be read counts as none, and `forgeplan template` says why.
    fn template(&self, kind: Kind) -> Result<Option<Template>> {
        let bytes =
            self.bytes(&layout::template_path(kind))?.filter(|_| self.meta().format == Format::Two);
        Ok(bytes.and_then(|bytes| Template::parse(kind, &bytes).ok()))
    }

    fn template_of(&self, record: &Record) -> Result<Option<Template>> {
        record.kind.map_or(Ok(None), |kind| self.template(kind))
    }
}

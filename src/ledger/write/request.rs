//! A write as data, which any writer can decide. It refers to no file or variable of its sender.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::Change;
use super::transaction::{Author, Transaction};
use crate::git::commit_signing;
use crate::git::identity::CommitRole;
use crate::ledger::store::Store;
use crate::model::text::one_line;
use crate::model::time::MINUTE;
use crate::model::{Event, Id, Person, Result, Time};
use crate::sys::Deadline;

/// The size limit of a request as JSON. A larger one loses its `what`, and only asks for a turn.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;
/// How many seconds a request may be decided by others. A longer wait goes on without the request,
/// so that one of a killed writer cannot land much later.
pub const LONGEST_LIFE: i64 = 10 * MINUTE;
const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A function that decides what a request asks for. It returns None if it does not understand all
/// of that.
pub type Decider = fn(&Value, &mut Transaction) -> Option<Result<Change<()>>>;

/// A request's age and deadline, which every release can read. The oldest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequestStamp {
    /// The sequence number of a tip that lacks the operation. No clock can skew it.
    pub since: u64,
    asked_at_millis: i64,
    pub deadline: Time,
}

/// A write in a form that can be queued in this clone, or offered on the remote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteRequest {
    /// The release of forgeplan that made it. Its owner works out the result by deciding again, so
    /// only the same release may decide it.
    release: String,
    #[serde(flatten)]
    pub stamp: RequestStamp,
    pub author: Author,
    /// The commit's author, in git's sense.
    pub person: Person,
    /// Whether its owner's clone signs its commits.
    is_signed: bool,
    /// The write, as input for a `Decider`. None for a write that only its owner can decide; such a
    /// request asks for a turn to push.
    pub what: Option<Value>,
}

impl RequestStamp {
    /// Stamps a request that is made now. `since` is the sequence number of a tip that lacks its
    /// operation.
    pub fn now(store: &Store, since: u64, deadline: &Deadline) -> Self {
        let left = i64::try_from(deadline.left().as_secs()).unwrap_or(i64::MAX);
        let deadline = store.now().plus(left.min(LONGEST_LIFE) + 1);
        Self { since, asked_at_millis: store.clock.unix_millis(), deadline }
    }
}

impl WriteRequest {
    /// Creates the request for a write. If it would be too large, it only asks for a turn.
    pub fn new(store: &Store, stamp: RequestStamp, author: &Author, what: Option<&Value>) -> Self {
        let mut request = Self {
            release: RELEASE.into(),
            stamp,
            author: author.clone(),
            person: CommitRole::Author.person(&store.repo),
            is_signed: commit_signing::is_on(&store.repo),
            what: what.cloned(),
        };
        if request.render().len() > MAX_REQUEST_BYTES {
            request.what = None;
        }
        request
    }

    /// Returns the request as one line of JSON.
    pub fn render(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Parses a request. Returns None unless we understand all of it, it comes from this release,
    /// and it is for this operation.
    pub fn parse(text: &str, operation: &str) -> Option<Self> {
        let request: Self = read_strictly(&serde_json::from_str(text).ok()?)?;
        let matches = request.release == RELEASE && request.author.operation == operation;
        (matches && request.has_plain_text()).then_some(request)
    }

    /// Whether each text that goes into the commit is one short, trimmed line, so that it reads
    /// back as it was written.
    fn has_plain_text(&self) -> bool {
        let Author { agent, position, operation, checkout, .. } = &self.author;
        let optional = [&agent.instance, &position.branch, &position.commit, checkout];
        let mut texts = optional.into_iter().flatten().chain([operation, &self.person.email]);
        texts.all(|text| (1..=1024).contains(&text.len()) && one_line(text).trim() == text)
    }

    /// Whether a later event of the same agent cancels this request. An offer is conditional on
    /// what its owner knew, so its agent's later writes void it. An unnamed person is another
    /// instance in each clone; a write of another instance counts only if it names one of the
    /// request's `ids`, or names no ID.
    pub fn is_voided_by(&self, later: &Event, ids: &[Id]) -> bool {
        let owner = &self.author.agent;
        let is_about_it = later.ids.is_empty() || later.ids.iter().any(|id| ids.contains(id));
        later.agent.name == owner.name && (later.agent.instance == owner.instance || is_about_it)
    }

    /// Whether this clone may make the request's commit: both sign or neither does. A signature is
    /// its maker's alone, so a signed write is left to the same person.
    pub fn may_be_carried_by(&self, store: &Store) -> bool {
        let we_sign = commit_signing::is_on(&store.repo);
        self.is_signed == we_sign
            && (!we_sign || self.person == CommitRole::Author.person(&store.repo))
    }
}

/// Deserializes a JSON value. Returns None if any key or spelling would be lost, so that it would
/// not serialize back to the same value.
pub fn read_strictly<T: Serialize + serde::de::DeserializeOwned>(value: &Value) -> Option<T> {
    let read = T::deserialize(value).ok()?;
    (serde_json::to_value(&read).ok()? == *value).then_some(read)
}

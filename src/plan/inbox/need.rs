//! One thing that an artifact needs, and the people who can do it.

use serde::Serialize;

use crate::model::hint::{Hint, prose, step};
use crate::model::text::one_line;
use crate::model::{Agent, Id, Identity, Record, Slot, Time};
use crate::plan::discussion::ThreadSummary;
use crate::plan::ledger_view::LedgerView;
use crate::plan::{ArtifactSummary, Catalog};

/// The reason why an item is in a person's inbox, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InboxReason {
    /// Their work is on hold, or they put some work on hold.
    Held,
    /// They were asked for a review, or a submission needs an approval that they can give.
    Review,
    /// What they reviewed has changed since.
    ReviewAgain,
    /// Someone has answered their objection, which only they can lift.
    Answered,
    /// Their objection was dismissed, or a decision that they approved was retired.
    Overridden,
    /// Their submission was sent back.
    SentBack,
    /// Someone asks for changes to their text.
    Objection,
    /// Their draft has an approval.
    Accept,
    /// Their submission may land, and no fleet is at work to land it.
    Land,
    /// Their submission or their draft cannot go on.
    Stuck,
    /// Someone passed a claim to them.
    Passed,
    Assigned,
    /// Someone answered in a discussion that they took part in.
    Reply,
    /// Someone commented on an artifact that they wrote.
    Comment,
}

impl InboxReason {
    pub(super) fn is_discussion(self) -> bool {
        matches!(self, Self::Objection | Self::Reply | Self::Comment)
    }
}

/// One thing that needs a person's attention.
#[derive(Clone, Serialize)]
pub struct InboxItem {
    pub need: InboxReason,
    pub id: Id,
    pub title: String,
    /// What happened, in a few words that follow the name in `from`.
    pub what: String,
    pub from: Agent,
    pub since: Time,
    pub next_action: Hint,
    /// How many other comments on the same artifact wait for this person.
    pub more: usize,
}

/// An item, with the people in whose inboxes it belongs.
pub(super) struct Need {
    /// Those whom the ledger has recorded under their own names, such as an author.
    pub people: Vec<Agent>,
    /// A name that someone has typed, which may be only the start of a person's name.
    pub addressee: Option<Agent>,
    pub item: InboxItem,
}

impl Need {
    /// Also puts the item in the inbox of whoever a typed name means.
    pub fn addressed_to(self, name: Option<&Agent>) -> Self {
        Self { addressee: name.cloned(), ..self }
    }

    /// Whether the item belongs in the inbox of `who`. A name from `--agent` was typed too.
    pub fn is_for(&self, who: &Identity) -> bool {
        let is_meant = |name: &Agent| {
            name.is(who.name.as_str())
                || who.explicit_name().is_some_and(|typed| typed.means(name.as_str()))
        };
        self.people.iter().chain(&self.addressee).any(is_meant)
            || self.addressee.as_ref().is_some_and(|typed| typed.means(who.name.as_str()))
    }
}

/// Whether two recorded names are one person's.
pub(super) fn is_same_person(one: &Agent, other: &Agent) -> bool {
    one.is(other.as_str())
}

/// An artifact whose needs are being worked out, with what the ledger has on it.
pub(super) struct Subject<'s> {
    pub ledger: &'s dyn LedgerView,
    pub catalog: &'s Catalog,
    pub summary: &'s ArtifactSummary,
    pub thread: Option<&'s ThreadSummary>,
    pub slot: &'s Slot,
    /// Whether any worker or lander of a `run` has a claim now.
    pub is_fleet_at_work: bool,
    /// The name that suggested commands must pass as `--agent`, if any.
    pub agent: Option<&'s Agent>,
}

impl Subject<'_> {
    pub fn id(&self) -> &Id {
        self.summary.id()
    }

    pub fn record(&self) -> &Record {
        &self.summary.record
    }

    /// Returns who created the artifact, under their own name and under an agent's.
    pub fn authors(&self) -> Vec<Agent> {
        let record = self.record();
        record.author.iter().chain(&record.written_by).map(|name| Agent::from_prose(name)).collect()
    }

    /// Returns a need of this artifact. `from` is who caused it, and `since` is when.
    pub fn need(
        &self,
        people: Vec<Agent>,
        reason: InboxReason,
        (from, since): (&Agent, Time),
        what: impl Into<String>,
        next_action: Hint,
    ) -> Need {
        let item = InboxItem {
            need: reason,
            id: self.id().clone(),
            title: one_line(&self.record().title),
            what: what.into(),
            from: from.clone(),
            since,
            next_action,
            more: 0,
        };
        Need { people, addressee: None, item }
    }

    /// Starts a hint with a command on this artifact, in the name of the inbox's owner.
    pub fn command(&self, name: &'static str) -> Hint {
        step(name).on(self.id()).with_any("agent", self.agent)
    }

    /// Returns a hint to run the command `read`, and then approve.
    pub fn read_then_approve(&self, read: Hint) -> Hint {
        prose("read `").then(read).prose("`, then: ").then(self.command("comment").flag("approve"))
    }
}

//! Turns ledger commits into log entries, which say what happened to each ID.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::rules::FileChange;
use crate::model::layout::LedgerPath;
use crate::model::text::{joined, shorten};
use crate::model::thread::{Comment, CommentKind, Thread};
use crate::model::usage::Usage;
use crate::model::{Action, Agent, Artifact, Claim, Event, Id, MaybeKnown, Note, Slot, Time};

keywords! {
    /// An event that no commit names as its action, but that is inferred from the commits and the
    /// clock.
    pub enum Inferred("action") {
        Expire = "expire" | "expiry",
        /// A claim on what another agent let expire.
        Takeover = "takeover",
        /// A merge that `land` tested and made.
        Land = "land",
        ForceRelease = "force_release" | "forced_release",
        /// A commit that forgeplan did not write.
        Foreign = "foreign",
    }
}

/// What an entry of the log says has happened.
#[derive(Clone, Debug, PartialEq)]
pub enum EntryKind {
    /// An action that a commit names.
    Did(Action),
    /// An action that only a newer forgeplan knows.
    Newer(Box<str>),
    Inferred(Inferred),
}

impl EntryKind {
    /// Whether this kind, used as a filter, matches `other`. `claim` includes takeovers, `release`
    /// forced releases, and `merge` landings.
    pub fn includes(&self, other: &Self) -> bool {
        use EntryKind::*;
        self == other
            || matches!(
                (self, other),
                (Did(Action::Claim), Inferred(self::Inferred::Takeover))
                    | (Did(Action::Release), Inferred(self::Inferred::ForceRelease))
                    | (Did(Action::Merge), Inferred(self::Inferred::Land))
            )
    }
}

impl std::str::FromStr for EntryKind {
    type Err = crate::model::Error;

    fn from_str(text: &str) -> crate::model::Result<Self> {
        text.parse().map(Self::Inferred).or_else(|_| text.parse().map(Self::Did)).map_err(
            |mut error| {
                error.message += &format!(", {}", crate::model::text::list(Inferred::ALL));
                error
            },
        )
    }
}

impl std::fmt::Display for EntryKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Did(action) => action.fmt(f),
            Self::Newer(name) => f.pad(name),
            Self::Inferred(inferred) => inferred.fmt(f),
        }
    }
}

as_text!(EntryKind);

/// A ledger commit, as far as history needs it.
pub struct LedgerCommit {
    pub hash: String,
    pub time: Time,
    pub author: String,
    pub email: String,
    pub subject: String,
    /// The parsed trailers, or None if forgeplan did not write the commit.
    pub event: Option<Event>,
}

/// One entry of the log: something that happened, usually to one ID.
#[derive(Clone, Debug, Serialize)]
pub struct LogEntry {
    pub timestamp: Time,
    pub action: EntryKind,
    pub artifact_id: Option<Id>,
    pub agent: Agent,
    /// Who ran the command, if not the agent.
    pub actor: Option<Agent>,
    /// Who decided and pushed it, if another writer did.
    pub carrier: Option<Agent>,
    pub summary: String,
    /// The holder who was displaced.
    pub previous_holder: Option<Agent>,
    pub note: Option<Note>,
    /// The reason for the change, as `update -m` gave it.
    pub reason: Option<String>,
    /// What the artifact's revision became. Only the log of one ID has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// What the coding agents used in the attempt that this entry ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    pub expires_at: Option<Time>,
    pub token: Option<u64>,
    /// How many renewals in a row this stands for.
    pub count: usize,
    pub forced: bool,
    pub branch: Option<String>,
    pub code_commit: Option<String>,
    pub sequence: Option<u64>,
    pub operation: Option<String>,
    pub commit_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
}

impl LogEntry {
    /// Creates an entry with no ID and no details.
    fn new(timestamp: Time, action: EntryKind, agent: Agent, summary: String) -> Self {
        Self {
            timestamp,
            action,
            artifact_id: None,
            agent,
            actor: None,
            carrier: None,
            summary,
            previous_holder: None,
            note: None,
            reason: None,
            revision: None,
            usage: None,
            expires_at: None,
            token: None,
            count: 1,
            forced: false,
            branch: None,
            code_commit: None,
            sequence: None,
            operation: None,
            commit_hash: None,
            patch: None,
        }
    }

    /// Fills in the note, token and expiry of a claim.
    fn with_claim(self, claim: &Claim) -> Self {
        Self {
            note: claim.note.clone(),
            token: Some(claim.token),
            expires_at: Some(claim.expires_at),
            ..self
        }
    }

    /// Whether the entry is a use of force. A recovery counts: following a rewound remote overrides
    /// no rule, but it gives up what the ledger had promised.
    pub fn is_by_force(&self) -> bool {
        self.forced || self.action == EntryKind::Did(Action::Recover)
    }

    /// Names the agent, and the actor if that was someone else.
    pub fn who(&self) -> String {
        match &self.actor {
            Some(actor) => format!("{} (by {actor})", self.agent),
            None => self.agent.to_string(),
        }
    }

    /// Returns the text that follows the time, the action, the ID and the agent in a line of the
    /// log.
    pub fn detail(&self) -> String {
        let id = self.artifact_id.as_ref().map(Id::to_string).unwrap_or_default();
        let summary = self.summary.strip_prefix(&format!("{} {id}", self.action));
        let summary = summary.unwrap_or(&self.summary).trim_start_matches([':', ' ']);
        let parts = [
            (self.count > 1).then(|| format!("{} times,", self.count)),
            (!summary.is_empty()).then(|| summary.to_owned()),
            self.reason.as_ref().map(|reason| format!("\"{reason}\"")),
            self.note.as_ref().map(|note| format!("\"{note}\"")),
            self.usage.map(|usage| format!("({usage})")),
            self.carrier.as_ref().map(|carrier| format!("(carried by {carrier})")),
            self.revision.as_ref().map(|revision| format!("(revision {revision})")),
        ];
        joined(parts.into_iter().flatten(), " ")
    }

    /// Whether this name is the entry's agent, its actor or the previous holder.
    pub fn involves(&self, name: &Agent) -> bool {
        self.agent == *name
            || [&self.actor, &self.previous_holder].iter().any(|who| who.as_ref() == Some(name))
    }
}

/// A converter of ledger commits, fed newest first, into log entries, newest first. No commit
/// records an expiry: that shows as a lapsed claim file, at the tip or in the commit that replaces
/// it. Expiries are queued here until the commits reach their time.
pub struct TimelineBuilder {
    expiries: BTreeMap<(Time, Id), Claim>,
}

impl TimelineBuilder {
    /// Starts a timeline, from the claims at the ledger's tip.
    pub fn new<'a>(at_tip: impl Iterator<Item = &'a Slot>) -> Self {
        let mut builder = Self { expiries: BTreeMap::new() };
        for slot in at_tip {
            builder.queue_expiry(slot);
        }
        builder
    }

    /// Queues an expiry if this claim ran out without being released.
    fn queue_expiry(&mut self, slot: &Slot) {
        if let Slot::Lapsed(claim) = slot
            && !claim.released
        {
            self.expiries.insert((claim.expires_at, claim.id.clone()), claim.clone());
        }
    }

    /// Removes the queued expiries that are later than `time`, and returns their entries, newest
    /// first.
    pub fn expiries_after(&mut self, time: Time) -> Vec<LogEntry> {
        let mut entries = Vec::new();
        while let Some(due) = self.expiries.last_entry().filter(|due| due.key().0 > time) {
            let claim = due.remove();
            let action = EntryKind::Inferred(Inferred::Expire);
            let summary = "the claim ran out".into();
            let entry = LogEntry::new(claim.expires_at, action, claim.agent_id.clone(), summary);
            entries
                .push(LogEntry { artifact_id: Some(claim.id.clone()), ..entry.with_claim(&claim) });
        }
        entries
    }

    /// Returns the entries for the next older commit: first the expiries since it, and then an
    /// entry for each ID that it is about.
    pub fn entries_for(&mut self, commit: &LedgerCommit, changes: &[FileChange]) -> Vec<LogEntry> {
        let mut entries = self.expiries_after(commit.time);
        let mut claims: HashMap<Id, (Slot, Slot)> = HashMap::new();
        let mut files: Vec<(&str, &FileChange)> = Vec::new();
        let mut comments: HashMap<Id, Vec<Comment>> = HashMap::new();
        for change in changes {
            match LedgerPath::parse(&change.path) {
                Some(LedgerPath::Claim(id)) => {
                    let read = |bytes: &Option<Vec<u8>>| {
                        bytes
                            .as_ref()
                            .map_or(Slot::Empty, |bytes| Slot::read(&id, bytes, commit.time))
                    };
                    let slots = (read(&change.before), read(&change.after));
                    self.queue_expiry(&slots.0);
                    claims.insert(id, slots);
                }
                Some(LedgerPath::Thread(id)) => {
                    comments.insert(id, added_comments(change));
                }
                Some(LedgerPath::Artifact { name, .. }) => files.push((name, change)),
                _ => {}
            }
        }

        let Some(event) = &commit.event else {
            let mut ids: Vec<Id> = claims
                .into_keys()
                .chain(files.iter().filter_map(|(name, _)| Id::leading(name)))
                .collect();
            ids.sort();
            ids.dedup();
            entries.extend(for_each_id(&foreign_entry(commit), &ids));
            return entries;
        };
        let common = event_entry(commit, event);
        for mut entry in for_each_id(&common, &event.ids) {
            let added =
                entry.artifact_id.as_ref().and_then(|id| comments.remove(id)).unwrap_or_default();
            entry.note = last_note(&added);
            entry.usage = added.iter().find_map(|comment| comment.usage).filter(|_| {
                event
                    .action
                    .known()
                    .is_some_and(|action| action.ends_claim() || action == Action::Comment)
            });
            entry.reason = event.reason.clone();
            if let Some(check) = &event.check {
                let landed = event.subject.rsplit(' ').next().unwrap_or_default();
                let how = if event.ids.len() > 1 { "in a batch that ends with" } else { "as" };
                entry.summary = format!("landed {how} {landed}, which passed `{check}`");
            }
            let Some((before, after)) = entry.artifact_id.as_ref().and_then(|id| claims.get(id))
            else {
                entries.push(entry);
                continue;
            };
            if event.action == Action::Finish && entry.note.is_none() {
                entry.note = entry.artifact_id.as_ref().and_then(|id| finish_note(id, &files));
            }
            entries.push(claim_entry(entry.clone(), event, before, after));
            if event.action == Action::New {
                entries.push(entry);
            }
        }
        entries
    }
}

/// Returns the note under `done` in the header of `id`. `files` has the artifact files that a
/// commit changed, each with its file name.
fn finish_note(id: &Id, files: &[(&str, &FileChange)]) -> Option<Note> {
    let done = files.iter().filter(|(name, _)| id.names_file(name)).find_map(|(_, change)| {
        let artifact = Artifact::parse(&change.path, change.after.as_ref()?).ok()?;
        artifact.record().done.clone()
    })?;
    done.note?.parse().ok()
}

/// Returns the last few comments that a change appended to a thread, the latest first. A release
/// adds at most its cost, its note and the reason for a hold.
fn added_comments(change: &FileChange) -> Vec<Comment> {
    let old_length = change.before.as_ref().map_or(0, Vec::len);
    let added = change.after.as_ref().and_then(|after| after.get(old_length..)).unwrap_or_default();
    Thread::read(added).entries().rev().take(3).flatten().collect()
}

/// Returns the start of the first of these comments that is not a cost, unless it is empty.
fn last_note(comments: &[Comment]) -> Option<Note> {
    let comment = comments.iter().find(|comment| comment.kind != CommentKind::Cost)?;
    shorten(&comment.text, 1000).parse().ok().filter(|_| !comment.text.is_empty())
}

/// Returns a copy of an entry for each of the IDs, or one copy with no ID if there are none.
fn for_each_id(entry: &LogEntry, ids: &[Id]) -> Vec<LogEntry> {
    match ids {
        [] => vec![entry.clone()],
        _ => ids
            .iter()
            .map(|id| LogEntry { artifact_id: Some(id.clone()), ..entry.clone() })
            .collect(),
    }
}

/// Builds the entry, with no ID yet, for a commit that forgeplan did not write.
fn foreign_entry(commit: &LedgerCommit) -> LogEntry {
    let action = EntryKind::Inferred(Inferred::Foreign);
    let author = Agent::from_prose(&commit.author);
    let summary = format!("not written by forgeplan: {}", commit.subject);
    LogEntry {
        commit_hash: Some(commit.hash.clone()),
        ..LogEntry::new(commit.time, action, author, summary)
    }
}

/// Builds the entry, with no ID yet, that a commit's trailers describe.
fn event_entry(commit: &LedgerCommit, event: &Event) -> LogEntry {
    let action = match &event.action {
        MaybeKnown::Known(Action::Merge) if event.check.is_some() => {
            EntryKind::Inferred(Inferred::Land)
        }
        MaybeKnown::Known(action) => EntryKind::Did(*action),
        MaybeKnown::Unknown(name) => EntryKind::Newer(name.clone()),
    };
    LogEntry {
        actor: event.actor.clone(),
        carrier: event.carrier.clone(),
        forced: event.forced,
        branch: event.position.branch.clone(),
        code_commit: event.position.commit.clone(),
        sequence: Some(event.sequence),
        operation: Some(event.operation.clone()),
        commit_hash: Some(commit.hash.clone()),
        ..LogEntry::new(commit.time, action, event.agent.name.clone(), event.subject.clone())
    }
}

/// Completes the entry of a commit that ended a claim. It becomes a forced release if the claim
/// was someone else's or was unreadable, unless a merge ended it.
fn claim_end_entry(mut entry: LogEntry, event: &Event, before: &Slot, after: &Slot) -> LogEntry {
    entry.token = before.live().map(|previous| previous.token);
    entry.summary = match event.action.known() {
        Some(Action::Finish) => "finished",
        Some(Action::Submit) => "submitted for review",
        Some(Action::Fail) => "failed",
        Some(Action::Hold) => "put on hold",
        Some(Action::Merge) => {
            return LogEntry { summary: "finished by a merge".into(), ..entry };
        }
        _ => "released",
    }
    .into();
    if let Slot::Lapsed(kept) = after {
        entry.note = kept.note.clone();
    }
    entry.previous_holder = before
        .live()
        .filter(|previous| !previous.is_controlled_by(&event.agent))
        .map(|previous| previous.agent_id.clone());
    entry.forced = entry.previous_holder.is_some() || matches!(before, Slot::Unreadable(_));
    if entry.forced {
        entry.action = EntryKind::Inferred(Inferred::ForceRelease);
        entry.summary = match &entry.previous_holder {
            Some(holder) => format!("taken from {holder}"),
            None => "cleared an unreadable claim".into(),
        };
    }
    entry
}

/// Completes the entry of a commit that changed a claim from `before` to `after`, as a pass, a
/// renewal, a takeover, a new claim or the end of one.
fn claim_entry(mut entry: LogEntry, event: &Event, before: &Slot, after: &Slot) -> LogEntry {
    use EntryKind::Did;
    let Slot::Live(claim) = after else { return claim_end_entry(entry, event, before, after) };
    let until = format!("until {}", claim.expires_at);
    (entry.action, entry.summary) = match before {
        Slot::Live(previous) if event.action == Action::Pass => {
            entry.actor = Some(std::mem::replace(&mut entry.agent, claim.agent_id.clone()));
            entry.previous_holder = Some(previous.agent_id.clone());
            (Did(Action::Pass), format!("from {}, {until}", previous.agent_id))
        }
        Slot::Live(previous) if previous.token == claim.token => (Did(Action::Renew), until),
        Slot::Lapsed(old) if !old.released && !old.is_held_by(&event.agent) => {
            entry.previous_holder = Some(old.agent_id.clone());
            (EntryKind::Inferred(Inferred::Takeover), format!("from {}, {until}", old.agent_id))
        }
        _ => (Did(Action::Claim), until),
    };
    entry.with_claim(claim)
}

//! The message of a ledger commit: a subject for people, and trailers for programs.

use std::fmt::{Display, Write};

use super::ssh_key::Signature;
use super::statement::StoredStatement;
use super::text::one_line;
use super::{Agent, Id, Identity, MaybeKnown};

const PREFIX: &str = "Forgeplan-";

keywords! {
    /// The kind of change that a ledger commit makes. The order of the variants matters: those up
    /// to `Recover` are the actions of format 1.
    pub enum Action("action") {
        Init = "init",
        New = "new",
        Claim = "claim",
        Renew = "renew",
        Release = "release",
        Finish = "finish",
        Update = "update",
        Tag = "tag",
        Untag = "untag",
        Link = "link",
        Unlink = "unlink",
        Delete = "delete",
        Restore = "restore",
        Activate = "activate",
        Supersede = "supersede",
        Deprecate = "deprecate",
        /// Extends an artifact's validity, as `forgeplan renew` does. `Renew` is for claims.
        Extend = "extend",
        Import = "import",
        Join = "join",
        /// Raises the counters of a remote that was rewound.
        Recover = "recover",
        /// Raises the ledger's format. This action and those after it came with format 2.
        Upgrade = "upgrade",
        Config = "config",
        /// Ends a claim, and puts the work in review.
        Submit = "submit",
        Fail = "fail",
        Hold = "hold",
        /// Passes a claim to another agent.
        Pass = "pass",
        /// Finishes work whose code is on the target branch.
        Merge = "merge",
        Comment = "comment",
        /// Sets or removes a team's template.
        Template = "template",
        /// Retires a decision, and starts a draft in its place.
        Reopen = "reopen",
        /// Lets `verify` pass a commit that broke the rules.
        Accept = "accept",
        /// Changes no file, and keeps a write that is in doubt from landing later.
        Settle = "settle",
        /// Puts back the files of a backup that only a newer forgeplan gives a meaning to.
        Unpack = "unpack",
/// Adds or revokes a key.
Key = "key",
    }
}

impl Action {
    /// Whether it is about the ledger as a whole, and so may name no ID.
    pub fn is_about_ledger(self) -> bool {
        matches!(
            self,
            Self::Init
                | Self::Join
                | Self::Recover
                | Self::Upgrade
                | Self::Config
                | Self::Template
                | Self::Accept
                | Self::Unpack
                | Self::Key
        )
    }

    /// Whether this action is committed even if it changes no file.
    pub fn is_worth_an_empty_commit(self) -> bool {
        matches!(
            self,
            Self::Init | Self::Join | Self::Recover | Self::Accept | Self::Settle | Self::Key
        )
    }

    pub fn is_in_format_1(self) -> bool {
        self <= Self::Recover
    }

    pub fn is_about_claims(self) -> bool {
        matches!(self, Self::Claim | Self::Renew) || self.ends_claim()
    }

    pub fn ends_claim(self) -> bool {
        use Action::*;
        matches!(self, Release | Finish | Submit | Fail | Hold | Pass | Merge)
    }
}

/// The branch and commit that the actor had checked out when they ran a command.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct CheckoutPosition {
    pub branch: Option<String>,
    pub commit: Option<String>,
}

/// The parsed message of a ledger commit: what was done, to which IDs, and by whom.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub subject: String,
    pub action: MaybeKnown<Action>,
    pub ids: Vec<Id>,
    pub agent: Identity,
    /// Who ran the command, if not the agent.
    pub actor: Option<Agent>,
    /// Who decided and pushed it, if the agent left that to another writer.
    pub carrier: Option<Agent>,
    /// The reason for the change, in the words of whoever made it.
    pub reason: Option<String>,
    /// The hash of the commit whose breach of the rules is accepted.
    pub accepts: Option<String>,
    /// The tip of the lost history that this commit merges back in.
    pub recovers: Option<String>,
    /// The command that the code passed, if this commit records a landing.
    pub check: Option<String>,
    /// The commit's statement and its signature. Only a ledger with keys has these.
    pub statement: Option<StoredStatement>,
    /// Whether a claim was released against its holder's will, or a gate was skipped.
    pub forced: bool,
    /// The evidence that let an activation through the gate.
    pub evidence: Option<Id>,
    /// Claims that expired long ago, whose files this commit clears away.
    pub swept: Vec<Id>,
    /// The commit's number in the ledger, which grows with each commit.
    pub sequence: u64,
    pub position: CheckoutPosition,
    /// The random ID of the write. It keeps two racing writers from building the same commit, and
    /// both being told that it landed.
    pub operation: String,
}

impl Event {
    /// Whether the commit declares a use of force, which a recovery always does. `verify` reports a
    /// commit that used force without declaring it.
    pub fn may_be_by_force(&self) -> bool {
        self.forced || self.action == Action::Recover
    }

    /// Renders the commit message, with a `[skip ci]` line if `skip_ci` is set.
    pub fn message(&self, skip_ci: bool) -> String {
        let mut message = one_line(&self.subject);
        message.push_str(if skip_ci { "\n\n[skip ci]\n\n" } else { "\n\n" });
        let mut add = |key: &str, value: Option<&dyn Display>| {
            if let Some(value) = value {
                let _ = writeln!(message, "{PREFIX}{key}: {}", one_line(&value.to_string()));
            }
        };
        add("Action", Some(&self.action));
        for id in &self.ids {
            add("Id", Some(id));
        }
        add("Agent", Some(&self.agent.name));
        add("Instance", self.agent.instance.as_ref().map(|value| value as _));
        add("Actor", self.actor.as_ref().map(|value| value as _));
        add("Carrier", self.carrier.as_ref().map(|value| value as _));
        add("Reason", self.reason.as_ref().map(|value| value as _));
        add("Accepts", self.accepts.as_ref().map(|value| value as _));
        add("Recovers", self.recovers.as_ref().map(|value| value as _));
        add("Check", self.check.as_ref().map(|value| value as _));
        if let Some(StoredStatement { text, signature }) = &self.statement {
            add("Statement", Some(text));
            add("Signature", signature.as_ref().map(|signature| &signature.0 as _));
        }
        add("Forced", self.forced.then_some(&true));
        add("Evidence", self.evidence.as_ref().map(|value| value as _));
        for id in &self.swept {
            add("Swept", Some(id));
        }
        add("Sequence", Some(&self.sequence));
        add("Branch", self.position.branch.as_ref().map(|value| value as _));
        add("Commit", self.position.commit.as_ref().map(|value| value as _));
        add("Operation", Some(&self.operation));
        message
    }

    /// Parses a commit message, or returns None if forgeplan did not write it. Trailers are read
    /// from the last paragraph only.
    pub fn parse(message: &str) -> Option<Self> {
        let (start, last_paragraph) = message.trim_end().rsplit_once("\n\n")?;
        let trailers: Vec<(&str, &str)> = (last_paragraph.lines())
            .filter_map(|line| line.strip_prefix(PREFIX)?.split_once(": "))
            .collect();
        let all = |key: &'static str| {
            trailers.iter().filter(move |(name, _)| *name == key).map(|(_, value)| *value)
        };
        let first = |key| all(key).next();
        Some(Self {
            subject: start.lines().next()?.to_owned(),
            action: MaybeKnown::read(first("Action")?),
            ids: all("Id").map(|id| Id::as_spelled(id).ok()).collect::<Option<_>>()?,
            agent: Identity {
                name: first("Agent")?.parse().ok()?,
                instance: first("Instance").map(String::from),
            },
            actor: first("Actor").and_then(|name| name.parse().ok()),
            carrier: first("Carrier").and_then(|name| name.parse().ok()),
            reason: first("Reason").map(String::from),
            accepts: first("Accepts").map(String::from),
            recovers: first("Recovers").map(String::from),
            check: first("Check").map(String::from),
            statement: first("Statement").map(|text| StoredStatement {
                text: text.into(),
                signature: first("Signature").map(|text| Signature(text.into())),
            }),
            forced: first("Forced") == Some("true"),
            evidence: first("Evidence").and_then(|id| id.parse().ok()),
            swept: all("Swept").filter_map(|id| Id::as_spelled(id).ok()).collect(),
            // The number is bounded, so that an absurd one cannot make the next one overflow.
            sequence: first("Sequence")?.parse().ok().filter(|number| *number < 1 << 53)?,
            position: CheckoutPosition {
                branch: first("Branch").map(String::from),
                commit: first("Commit").map(String::from),
            },
            operation: first("Operation")?.to_owned(),
        })
    }
}

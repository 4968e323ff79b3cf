//! What a ledger commit says about itself: a subject for people and trailers for programs.

use std::fmt::{Display, Write};

use super::key::Signature;
use super::statement::StoredStatement;
use super::text::one_line;
use super::{Agent, Id, Identity, MaybeKnown};

const PREFIX: &str = "Forgeplan-";

keywords! {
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
        /// `forgeplan renew`, which is about an artifact's validity and not about a claim.
        Extend = "extend",
        Import = "import",
        Join = "join",
        /// Raises the counters of a remote that was rewound.
        Recover = "recover",
        /// This one and those after it came with format 2.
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

/// Where in the code an actor stood.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct CheckoutPosition {
    pub branch: Option<String>,
    pub commit: Option<String>,
}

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
    /// Why, in the words of whoever made the change.
    pub reason: Option<String>,
    /// The hash of the commit whose breach of the rules is accepted.
    pub accepts: Option<String>,
    /// The tip of the lost history that this commit merges back in.
    pub recovers: Option<String>,
    /// The command that the code passed, if this commit records a landing.
    pub check: Option<String>,
    /// Only in a ledger with keys.
    pub stated: Option<StoredStatement>,
    /// A claim was released against its holder's will, or a gate was skipped.
    pub forced: bool,
    /// The evidence that let an activation through the gate.
    pub evidence: Option<Id>,
    /// Claims that expired long ago, whose files this commit clears away.
    pub swept: Vec<Id>,
    pub sequence: u64,
    pub position: CheckoutPosition,
    /// Random, so that two racers never build the same commit and both be told that it landed.
    pub operation: String,
}

impl Event {
    /// `verify` names a commit that used force and does not say so.
    pub fn may_be_by_force(&self) -> bool {
        self.forced || self.action == Action::Recover
    }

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
        if let Some(StoredStatement { text, signature }) = &self.stated {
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

    /// None for a commit that forgeplan did not write. Only the last paragraph holds trailers.
    pub fn parse(message: &str) -> Option<Self> {
        let (start, last_paragraph) = message.trim_end().rsplit_once("\n\n")?;
        let trailers: Vec<(&str, &str)> = (last_paragraph.lines())
            .filter_map(|line| line.strip_prefix(PREFIX)?.split_once(": "))
            .collect();
        let all = |key: &'static str| trailers.iter().filter(move |t| t.0 == key).map(|t| t.1);
        let one = |key| all(key).next();
        Some(Self {
            subject: start.lines().next()?.to_owned(),
            action: MaybeKnown::read(one("Action")?),
            ids: all("Id").map(|id| Id::as_spelled(id).ok()).collect::<Option<_>>()?,
            agent: Identity {
                name: one("Agent")?.parse().ok()?,
                instance: one("Instance").map(String::from),
            },
            actor: one("Actor").and_then(|name| name.parse().ok()),
            carrier: one("Carrier").and_then(|name| name.parse().ok()),
            reason: one("Reason").map(String::from),
            accepts: one("Accepts").map(String::from),
            recovers: one("Recovers").map(String::from),
            check: one("Check").map(String::from),
            stated: one("Statement").map(|text| StoredStatement {
                text: text.into(),
                signature: one("Signature").map(|text| Signature(text.into())),
            }),
            forced: one("Forced") == Some("true"),
            evidence: one("Evidence").and_then(|id| id.parse().ok()),
            swept: all("Swept").filter_map(|id| Id::as_spelled(id).ok()).collect(),
            // Bounded, so that a wild number cannot make the next one overflow.
            sequence: one("Sequence")?.parse().ok().filter(|number| *number < 1 << 53)?,
            position: CheckoutPosition {
                branch: one("Branch").map(String::from),
                commit: one("Commit").map(String::from),
            },
            operation: one("Operation")?.to_owned(),
        })
    }
}

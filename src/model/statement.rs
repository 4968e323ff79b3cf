//! The statements that commits carry in a ledger with keys. Readers trust these statements, and not
//! the files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::settings::Gates;
use super::ssh_key::{PublicKey, Role, Signature};
use super::text::{one_line, sample, short_hash};
use super::thread::Involvement;
use super::{Agent, CommitId, Id};

/// A change that a statement vouches for. `needs_signature` and `needs_admin` say who must sign it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    AddKey {
        name: Agent,
        role: Role,
        key: PublicKey,
    },
    RevokeKey {
        name: Agent,
    },
    SetGates(Gates),
    /// Lets a commit stand that broke the ledger's rules, or that `audit` has a finding on.
    AcceptBreach {
        commit: String,
    },
    /// Puts texts in force whatever the gate says.
    Force(Texts),
    /// Lifts the objection of `name` on an admin's authority.
    Dismiss {
        id: Id,
        name: Agent,
    },
    /// Removes someone else's comment on an admin's authority.
    RemoveComment {
        id: Id,
        number: usize,
    },
    Approve(Verdict),
    /// Objects to a text or to some code. It needs no signature, since it can only close the gate.
    RequestChanges(Verdict),
    /// Withdraws the objection of someone who has no key, and so could sign neither the objection
    /// nor this.
    Withdraw {
        id: Id,
        name: Agent,
    },
    /// Accepts texts through the gate. It needs no signature, since readers check the gate
    /// themselves.
    Activate(Texts),
}

/// The digests of artifacts' texts, by ID.
pub type Texts = BTreeMap<Id, String>;

/// The details of an approval or a request for changes: who gave it, and on what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub id: Id,
    pub by: Agent,
    /// The digest of the title, the body and the pictures.
    pub digest: Option<String>,
    /// The submitted code, for work in review.
    pub commit: Option<CommitId>,
    #[serde(flatten)]
    pub involvement: Involvement,
}

/// An act, bound to one ledger and one place in its history so that it cannot be replayed
/// elsewhere.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// The commit that added the ledger's first key. The statement in that commit names its parent
    /// instead.
    pub ledger: String,
    /// For an approval, the commit of that person's last verdict on that ID. For an admin's act,
    /// the commit of the last act of any admin. Otherwise None.
    pub after: Option<String>,
    pub act: Act,
    /// Whether the ledger has the feature `approval`. Once one statement says so, that is
    /// permanent, whatever `ledger.yaml` says later.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approval: bool,
}

/// A statement as its commit carries it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredStatement {
    pub text: String,
    pub signature: Option<Signature>,
}

impl Act {
    /// Whether only an admin's key may sign this act.
    pub fn needs_admin(&self) -> bool {
        !matches!(
            self,
            Self::Approve(_) | Self::RequestChanges(_) | Self::Withdraw { .. } | Self::Activate(_)
        )
    }

    pub fn needs_signature(&self) -> bool {
        self.needs_admin() || matches!(self, Self::Approve(_))
    }

    /// Describes the act as a noun phrase that can start a message, such as "changing a gate".
    pub fn describe(&self) -> String {
        let ids = |texts: &Texts| sample(&Vec::from_iter(texts.keys()));
        match self {
            Self::AddKey { name, .. } => format!("adding a key for {name}"),
            Self::RevokeKey { name } => format!("revoking the key of {name}"),
            Self::SetGates(_) => "changing a gate".into(),
            Self::AcceptBreach { commit } => {
                format!("accepting the findings on commit {}", one_line(short_hash(commit)))
            }
            Self::Force(texts) if texts.is_empty() => "importing approvals".into(),
            Self::Force(texts) => format!("accepting {} by force", ids(texts)),
            Self::Approve(Verdict { id, by, .. }) => format!("the approval of {id} by {by}"),
            Self::RequestChanges(Verdict { id, .. }) => format!("the request for changes to {id}"),
            Self::Dismiss { id, name } | Self::Withdraw { id, name } => {
                format!("lifting the objection of {name} to {id}")
            }
            Self::RemoveComment { id, number } => {
                format!("removing someone else's comment #{number} on {id}")
            }
            Self::Activate(texts) => format!("accepting {}", ids(texts)),
        }
    }
}

impl Statement {
    /// Returns the exact text that is signed.
    pub fn render(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

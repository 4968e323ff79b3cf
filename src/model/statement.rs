//! What a commit states in a ledger with keys. Readers go by these, and not by the files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::key::{PublicKey, Role, Signature};
use super::settings::Gates;
use super::text::{one_line, sample, short_hash};
use super::thread::Involvement;
use super::{Agent, CommitId, Id};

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
    /// Lets a commit stand that broke the ledger's rules, or that `audit` faults.
    AcceptBreach {
        commit: String,
    },
    /// Puts texts in force whatever the gate says.
    Force(Texts),
    /// Lifts another's objection.
    Dismiss {
        id: Id,
        name: Agent,
    },
    Approve(Verdict),
    /// Needs no signature, since it can only close the gate.
    RequestChanges(Verdict),
    /// Lifts the objection of someone who has no key, and so could sign neither it nor this.
    Withdraw {
        id: Id,
        name: Agent,
    },
    /// Needs no signature, since readers check the gate themselves.
    Activate(Texts),
}

/// The digest of each artifact's text.
pub type Texts = BTreeMap<Id, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub id: Id,
    pub by: Agent,
    /// Of the title, the body and the pictures.
    pub digest: Option<String>,
    /// The submitted code, for work in review.
    pub commit: Option<CommitId>,
    #[serde(flatten)]
    pub involvement: Involvement,
}

/// An act and its place, so that it counts nowhere else.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// The commit that added the first key. That one names its own parent.
    pub ledger: String,
    /// The commit of that person's last verdict on that ID, or of the last act of an admin.
    pub after: Option<String>,
    pub act: Act,
    /// Whether the ledger has the feature `approval`. Once one statement says so, it holds for good,
    /// whatever `ledger.yaml` says later.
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
    pub fn needs_admin(&self) -> bool {
        !matches!(
            self,
            Self::Approve(_) | Self::RequestChanges(_) | Self::Withdraw { .. } | Self::Activate(_)
        )
    }

    pub fn needs_signature(&self) -> bool {
        self.needs_admin() || matches!(self, Self::Approve(_))
    }

    /// For a message, as the subject of a sentence.
    pub fn name(&self) -> String {
        let ids = |texts: &Texts| sample(&Vec::from_iter(texts.keys()));
        match self {
            Self::AddKey { name, .. } => format!("adding a key for {name}"),
            Self::RevokeKey { name } => format!("revoking the key of {name}"),
            Self::SetGates(_) => "changing a gate".into(),
            Self::AcceptBreach { commit } => {
                format!("letting {} stand", one_line(short_hash(commit)))
            }
            Self::Force(texts) if texts.is_empty() => "bringing in approvals".into(),
            Self::Force(texts) => format!("accepting {} past the gate", ids(texts)),
            Self::Approve(Verdict { id, by, .. }) => format!("the approval of {id} by {by}"),
            Self::RequestChanges(Verdict { id, .. }) => format!("the request for changes to {id}"),
            Self::Dismiss { id, name } | Self::Withdraw { id, name } => {
                format!("lifting the objection of {name} to {id}")
            }
            Self::Activate(texts) => format!("accepting {}", ids(texts)),
        }
    }
}

impl Statement {
    /// The very text that is signed.
    pub fn render(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

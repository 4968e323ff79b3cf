//! What an audit reports.

use serde::Serialize;

use super::attribute::Basis;
use crate::model::work::Delivery;
use crate::model::{Agent, Id, Time};
use crate::plan::claim_history::ClaimPeriod;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Breach {
    NoClaim,
    OutlivedClaim,
    NotTheHolder,
    ForcedRelease,
    FilesUnderOtherClaim,
    NotApproved,
}

#[derive(Debug, Serialize)]
pub struct AuditFinding {
    pub kind: Breach,
    /// None for a commit that has to do with no artifact.
    pub id: Option<Id>,
    pub commit: Option<String>,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct Subject {
    pub id: Id,
    pub title: Option<String>,
    pub commits: Vec<String>,
    /// The claims that were live while those commits were written, or that they outlived.
    pub holders: Vec<ClaimPeriod>,
    /// Each use of force on the artifact or its claims.
    pub forced: Vec<Forced>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Forced {
    pub by: Agent,
    pub at: Time,
    pub summary: String,
}

#[derive(Debug, Serialize)]
pub struct AuditedCommit {
    pub hash: String,
    pub author: String,
    pub written_at: Time,
    pub subject: String,
    /// The claims that it falls under.
    pub claims: Vec<Under>,
    /// The command that it passed, if `land` put it on the target branch.
    pub check: Option<String>,
    /// None unless approvals of this very code count.
    pub approval: Option<Approval>,
}

#[derive(Debug, Serialize)]
pub struct Approval {
    pub by: Vec<Agent>,
    /// The approvers, as they are shown to people.
    #[serde(skip)]
    pub names: Vec<String>,
    pub signed: bool,
}

/// A person's word that the findings on a commit may stand.
#[derive(Clone, Debug, Serialize)]
pub struct Acceptance {
    pub by: Agent,
    pub at: Time,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct AcceptedFinding {
    #[serde(flatten)]
    pub finding: AuditFinding,
    #[serde(flatten)]
    pub acceptance: Acceptance,
}

#[derive(Debug, Serialize)]
pub struct Under {
    pub id: Id,
    pub agent: Agent,
    pub basis: Basis,
    pub why: String,
    /// The submission whose code this commit is, if the ledger shows that it is.
    #[serde(skip)]
    pub submission: Option<Box<Delivery>>,
}

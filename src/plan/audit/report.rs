//! The types of an audit's report.

use serde::Serialize;

use super::attribution::Basis;
use crate::model::work::Delivery;
use crate::model::{Agent, Id, Time};
use crate::plan::claim_history::ClaimPeriod;

/// The kind of problem that an audit finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Breach {
    /// The commit was written with no claim on its work.
    NoClaim,
    /// The commit was written after the claim on its work had ended.
    OutlivedClaim,
    /// The commit was written while someone else had the claim on its work.
    NotTheHolder,
    /// A claim on the work was released by force.
    ForcedRelease,
    /// The commit changes files that another agent's claim covered.
    FilesUnderOtherClaim,
    /// The commit's code lacks the approvals that were required.
    NotApproved,
}

/// One problem that an audit found.
#[derive(Debug, Serialize)]
pub struct AuditFinding {
    pub kind: Breach,
    /// The work that the finding is about, or None if the commit concerns no artifact.
    pub id: Option<Id>,
    pub commit: Option<String>,
    pub message: String,
}

/// An artifact or a ticket that some of the audited commits are about.
#[derive(Debug, Serialize)]
pub struct AuditSubject {
    pub id: Id,
    pub title: Option<String>,
    pub commits: Vec<String>,
    /// The claims that were live while those commits were written, or that they outlived.
    pub holders: Vec<ClaimPeriod>,
    /// Each use of force on the artifact or its claims.
    pub forced: Vec<ForcedAction>,
}

/// One use of force in the ledger's history.
#[derive(Clone, Debug, Serialize)]
pub struct ForcedAction {
    pub by: Agent,
    pub at: Time,
    pub summary: String,
}

/// A commit as the audit reports it, with its claims, its check and its approval.
#[derive(Debug, Serialize)]
pub struct AuditedCommit {
    pub hash: String,
    pub author: String,
    pub written_at: Time,
    pub subject: String,
    /// The claims that it falls under.
    pub claims: Vec<Attribution>,
    /// The command that it passed, if `land` put it on the target branch.
    pub check: Option<String>,
    /// The approval of exactly this code, if it has enough approvals that count.
    pub approval: Option<Approval>,
}

/// The people who approved a commit's code, and whether their approvals are signed.
#[derive(Debug, Serialize)]
pub struct Approval {
    pub by: Vec<Agent>,
    /// The approvers, as they are shown to people.
    #[serde(skip)]
    pub names: Vec<String>,
    pub signed: bool,
}

/// A person's decision to let the findings on a commit stand.
#[derive(Clone, Debug, Serialize)]
pub struct Acceptance {
    pub by: Agent,
    pub at: Time,
    pub reason: String,
}

/// A finding that a person has let stand.
#[derive(Debug, Serialize)]
pub struct AcceptedFinding {
    #[serde(flatten)]
    pub finding: AuditFinding,
    #[serde(flatten)]
    pub acceptance: Acceptance,
}

/// A claim that a commit is attributed to, and the grounds for that.
#[derive(Debug, Serialize)]
pub struct Attribution {
    pub id: Id,
    pub agent: Agent,
    pub basis: Basis,
    pub why: String,
    /// The submission whose code this commit is, if the ledger shows that it is.
    #[serde(skip)]
    pub submission: Option<Box<Delivery>>,
}

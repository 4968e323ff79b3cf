//! Audits a code branch: compares its commits with the claims under which they were written.

mod approvals;
mod attribution;
mod code;
mod judge;
mod listings;
mod names;
mod report;

pub use self::code::{AuditedBranch, CodeCommit, CodeHistory};
pub use self::judge::{Audit, LedgerRecords};
pub use self::listings::Listings;
pub use self::report::{
    Acceptance, AcceptedFinding, AuditFinding, AuditSubject, AuditedCommit, Breach, ForcedAction,
};

#[cfg(test)]
mod tests;

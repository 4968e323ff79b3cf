//! Audits a code branch: compares its commits with the claims under which they were written.

mod approvals;
mod attribute;
mod code;
mod judge;
mod listings;
mod names;
mod outcome;

pub use self::code::{Branch, CodeCommit, Repository};
pub use self::judge::{Audit, Records};
pub use self::listings::Listings;
pub use self::outcome::{
    Acceptance, AcceptedFinding, AuditFinding, AuditedCommit, Breach, Forced, Subject,
};

#[cfg(test)]
mod tests;

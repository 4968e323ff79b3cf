//! The refs that a ledger uses.

pub const REF: &str = "refs/forgeplan/main";
/// Each fetch lands in refs of its own, since concurrent fetches into one ref fail.
pub const FETCH_REFS: &str = "refs/forgeplan/fetch-";
/// Mirrors the remote while the clone's own ledger is still in place.
pub const JOINING_REF: &str = "refs/forgeplan/joining";
/// Keeps a ledger that the clone has left.
pub const BACKUP_REFS: &str = "refs/forgeplan/backup/";

/// The name under which a remote keeps the ledger.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Ref,
    /// For hosts that take only branches.
    Branch,
}

impl Home {
    pub fn ref_name(self) -> &'static str {
        match self {
            Self::Ref => REF,
            Self::Branch => "refs/heads/forgeplan",
        }
    }
}

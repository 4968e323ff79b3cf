//! The refs that a ledger uses.

pub const REF: &str = "refs/forgeplan/main";
/// Refs that keep what one command fetches or pushes from `git gc`. Each command has its own, since
/// concurrent fetches into one ref fail.
pub const TEMPORARY_REFS: &str = "refs/forgeplan/fetch-";
/// Mirrors the remote while the clone's own ledger is still in place.
pub const JOINING_REF: &str = "refs/forgeplan/joining";
/// On a remote, the requests that wait for someone to carry them. The operation's ID follows.
pub const OFFER_REFS: &str = "refs/forgeplan/offers/";
/// Keeps a ledger that the clone has left.
pub const BACKUP_REFS: &str = "refs/forgeplan/backup/";

keywords! {
    /// The name under which a remote keeps the ledger.
    pub enum Home("name") {
        Ref = "ref",
        /// For hosts that take only branches.
        Branch = "branch",
    }
}

impl Home {
    /// Where a remote keeps a second ledger that was set aside. The commit's ID follows.
    pub fn aside_prefix(self) -> String {
        format!("{}-set-aside-", self.ref_name())
    }

    pub fn other(self) -> Self {
        if self == Self::Ref { Self::Branch } else { Self::Ref }
    }

    pub fn ref_name(self) -> &'static str {
        match self {
            Self::Ref => REF,
            Self::Branch => "refs/heads/forgeplan",
        }
    }
}

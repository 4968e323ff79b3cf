//! The names of the refs that a ledger uses.

/// The ref of this clone's ledger, and by default of a remote's.
pub const REF: &str = "refs/forgeplan/main";
/// The prefix of the refs that keep what one command fetches or pushes from `git gc`. Each command
/// has its own, since concurrent fetches into one ref fail.
pub const TEMPORARY_REFS: &str = "refs/forgeplan/fetch-";
/// The ref that mirrors the remote during a join, while the clone's own ledger is still in place.
pub const JOINING_REF: &str = "refs/forgeplan/joining";
/// The prefix of a remote's offers, the requests that wait for someone to carry them. The
/// operation's ID follows.
pub const OFFER_REFS: &str = "refs/forgeplan/offers/";
/// The prefix of the refs that keep the ledgers that the clone has left.
pub const BACKUP_REFS: &str = "refs/forgeplan/backup/";

keywords! {
    /// The name under which a remote keeps the ledger.
    pub enum Home("name") {
        Ref = "ref",
        /// The branch `forgeplan`, for hosts that take only branches.
        Branch = "branch",
    }
}

impl Home {
    /// Returns the prefix of the refs in which a remote keeps a second ledger that was set aside.
    /// The commit's ID follows.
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

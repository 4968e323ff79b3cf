//! Local or shared, as the clone's git config has it.

use crate::git::Repo;
use crate::ledger::home::Home;
use crate::ledger::lock::WriteLock;
use crate::model::Result;

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// Nobody has said yet.
    Open,
    Local,
    Shared {
        remote: String,
        home: Home,
    },
}

impl Choice {
    pub fn of(repo: &Repo) -> Self {
        let config = repo.config();
        if config.get("forgeplan.scope").as_deref() == Some("local") {
            return Self::Local;
        }
        let Some(remote) = config.get("forgeplan.remote") else { return Self::Open };
        let home =
            if config.flag("forgeplan.branch") == Some(true) { Home::Branch } else { Home::Ref };
        Self::Shared { remote, home }
    }

    /// Under the lock, so that no write goes to the wrong ledger meanwhile.
    pub(super) fn record(&self, lock: &WriteLock) -> Result<()> {
        let repo = &lock.store.repo;
        if Self::of(repo) == *self {
            return Ok(());
        }
        let config = repo.config();
        let Self::Shared { remote, home } = self else {
            return config.set("forgeplan.scope", "local");
        };
        config.set("forgeplan.branch", if *home == Home::Branch { "true" } else { "false" })?;
        config.set("forgeplan.remote", remote)?;
        config.set("forgeplan.scope", "shared")
    }
}

//! Reads and records, in the clone's git config, whether its ledger is local or shared.

use crate::git::Repo;
use crate::ledger::home::Home;
use crate::ledger::lock::WriteLock;
use crate::model::Result;

/// Which ledger a clone has chosen to follow.
#[derive(Clone, Debug, PartialEq)]
pub enum LedgerChoice {
    /// No choice has been made yet.
    Undecided,
    Local,
    Shared {
        remote: String,
        home: Home,
    },
}

/// The name of a key in the remote's own config section, which `git remote rename` carries along.
/// It holds the name by which `forgeplan.remote` knows the remote.
const MARK: &str = "forgeplan";

impl LedgerChoice {
    /// Reads the choice from the settings as they were last loaded.
    pub fn load(repo: &Repo) -> Self {
        let config = repo.config();
        if config.get("forgeplan.scope").as_deref() == Some("local") {
            return Self::Local;
        }
        let Some(chosen) = config.get("forgeplan.remote") else { return Self::Undecided };
        let marked = config.subsections("remote", MARK).find(|(_, name)| *name == chosen);
        let remote = marked.map_or(chosen.clone(), |(remote, _)| remote.to_owned());
        let home =
            if config.flag("forgeplan.branch") == Some(true) { Home::Branch } else { Home::Ref };
        Self::Shared { remote, home }
    }

    /// Reads the choice afresh. Use it after a wait, in which another command may have made the
    /// choice.
    pub fn current(repo: &Repo) -> Result<Self> {
        repo.current_config()?;
        Ok(Self::load(repo))
    }

    /// Whether the chosen remote lacks the `MARK` key, so that a rename of it would go unnoticed.
    pub(super) fn lacks_mark(&self, repo: &Repo) -> bool {
        let config = repo.config();
        let Self::Shared { remote, .. } = self else { return false };
        config.remotes().contains(remote)
            && config.get(&format!("remote.{remote}.{MARK}")).is_none()
    }

    /// Writes the choice to the clone's config. It needs the write lock, so that no write goes to
    /// the wrong ledger meanwhile.
    pub(super) fn record(&self, lock: &WriteLock) -> Result<()> {
        let repo = &lock.store.repo;
        if Self::current(repo)? == *self && !self.lacks_mark(repo) {
            return Ok(());
        }
        if let Self::Shared { remote, home } = self {
            let config = repo.config();
            for (marked, _) in config.subsections("remote", MARK) {
                repo.set_config(&format!("remote.{marked}.{MARK}"), None)?;
            }
            if config.remotes().contains(remote) {
                repo.set_config(&format!("remote.{remote}.{MARK}"), Some(remote))?;
            }
            repo.set_config("forgeplan.branch", Some(&(*home == Home::Branch).to_string()))?;
            repo.set_config("forgeplan.remote", Some(remote))?;
        }
        repo.set_config(
            "forgeplan.scope",
            Some(if *self == Self::Local { "local" } else { "shared" }),
        )?;
        repo.current_config().map(drop)
    }
}

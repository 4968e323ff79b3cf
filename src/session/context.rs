//! Who is calling, and on which repository.

use std::path::PathBuf;
use std::sync::Arc;

use super::reply::{Answer, Reply};
use crate::ledger::{Ledger, Settings, text};
use crate::model::{Agent, Identity, Result};
use crate::sys::{Clock, Progress, host};

/// What a front end knows about a caller who may not have given a name.
#[derive(Clone, Default)]
pub struct Caller {
    /// An MCP client's `name/version`. On the command line, git's user serves.
    pub client: Option<Agent>,
    /// What tells this caller from another of the same name. By default, the host and worktree.
    pub place: Option<String>,
    pub conversation: Option<String>,
}

/// Everything needed to open a context, in any thread.
#[derive(Clone)]
pub struct Setup {
    pub dir: Option<PathBuf>,
    pub settings: Settings,
    pub caller: Caller,
    pub clock: Arc<dyn Clock>,
    pub progress: Arc<dyn Progress>,
}

pub struct Context {
    pub ledger: Ledger,
    pub setup: Setup,
}

impl Setup {
    pub fn open(&self) -> Result<Context> {
        let ledger = Ledger::open(
            self.dir.as_deref(),
            self.settings,
            self.clock.clone(),
            self.progress.clone(),
        )?;
        Ok(Context { ledger, setup: self.clone() })
    }
}

impl Context {
    pub fn reply<T>(&self, result: Result<Answer<T>>) -> Reply<T> {
        self.ledger.progress.clear();
        Reply { result, remarks: self.ledger.take_remarks() }
    }

    pub fn default_name(&self) -> Agent {
        self.setup.caller.client.clone().unwrap_or_else(|| self.ledger.repo.user())
    }

    /// The name that the environment gives to everything this process does.
    pub fn ambient_name(&self) -> Result<Option<Agent>> {
        let name = std::env::var("FORGEPLAN_AGENT").ok().filter(|name| !name.trim().is_empty());
        name.map(|name| name.parse::<Agent>().map_err(|error| error.within("FORGEPLAN_AGENT")))
            .transpose()
    }

    pub fn identity(&self, named: Option<&Agent>) -> Result<Identity> {
        if let Some(name) = named.cloned().or(self.ambient_name()?) {
            return Ok(Identity::named(name));
        }
        let Caller { place, conversation, .. } = &self.setup.caller;
        let here = || {
            let state = self.ledger.repo.worktree_state();
            format!("{}\n{}", host::hostname(), state.display())
        };
        let seed = format!(
            "{}\n{}",
            place.clone().unwrap_or_else(here),
            conversation.as_deref().unwrap_or_default()
        );
        Ok(Identity { name: self.default_name(), instance: Some(text::digest(&seed)) })
    }

    /// A path that the caller gave, which is relative to `-C` or `workspace`.
    pub fn resolve(&self, path: &std::path::Path) -> PathBuf {
        self.setup.dir.clone().unwrap_or_default().join(path)
    }

    pub fn project(&self) -> String {
        let name = self.ledger.repo.worktree().and_then(|top| top.file_name());
        name.map_or("ledger".into(), |name| name.to_string_lossy().into_owned())
    }
}

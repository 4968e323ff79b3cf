//! git's settings.

use git2::{ConfigLevel, Repository};

use crate::model::{Agent, Result};
use crate::sys::host;

#[derive(Clone, Copy)]
pub struct Config<'r>(pub(super) &'r Repository);

impl Config<'_> {
    pub fn get(self, key: &str) -> Option<String> {
        self.0.config().ok()?.get_string(key).ok().filter(|value| !value.is_empty())
    }

    pub fn flag(self, key: &str) -> Option<bool> {
        self.0.config().ok()?.get_bool(key).ok()
    }

    /// Every value of a key that may be repeated.
    pub fn all(self, key: &str) -> Vec<String> {
        let mut values = Vec::new();
        let _ = self.0.config().and_then(|config| {
            let entries = config.multivar(key, None)?;
            entries.for_each(|entry| values.extend(entry.value().ok().map(String::from)))
        });
        values
    }

    /// A setting from the user's own files. `include.path` can reach a tracked file, so what
    /// the repository's config includes does not count.
    pub fn private(self, key: &str) -> Option<String> {
        let mut found = None;
        let config = self.0.config().ok()?;
        let _ = config.multivar(key, None).ok()?.for_each(|entry| {
            let in_repository = matches!(entry.level(), ConfigLevel::Local | ConfigLevel::Worktree);
            if entry.has_value() && !(in_repository && entry.include_depth() > 0) {
                found = entry.value().ok().map(String::from);
            }
        });
        found
    }

    /// Sets a key in this clone's own config.
    pub fn set(self, key: &str, value: &str) -> Result<()> {
        Ok(self.0.config()?.open_level(ConfigLevel::Local)?.set_str(key, value)?)
    }

    pub fn user(self) -> Agent {
        let name = self.get("user.name").or_else(|| std::env::var("GIT_AUTHOR_NAME").ok());
        Agent::from_prose(&name.or_else(host::login_name).unwrap_or_default())
    }

    pub fn remotes(self) -> Vec<String> {
        let Ok(remotes) = self.0.remotes() else { return Vec::new() };
        remotes.iter().flatten().flatten().map(String::from).collect()
    }
}

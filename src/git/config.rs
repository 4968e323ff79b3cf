//! Holds git's settings, as git itself reports them. libgit2 would miss some: conditional includes,
//! `-c` and `GIT_CONFIG_COUNT` among them.

use std::path::{Path, PathBuf};

use super::text::lossy;
use crate::sys::Access;

/// git's settings for one repository, at one moment.
#[derive(Default, PartialEq)]
pub struct Config {
    /// The settings in git's order, so the last entry of a key wins.
    entries: Vec<ConfigEntry>,
}

/// One line of git's settings.
#[derive(PartialEq)]
struct ConfigEntry {
    /// The key, with its section and name in lower case.
    key: String,
    /// The value. A key with no `=` has none, and means true.
    value: Option<String>,
    source: ConfigSource,
}

/// Where a setting comes from.
#[derive(Clone, Copy, PartialEq)]
enum ConfigSource {
    /// Anywhere outside the repository: the system, the user's files or the command line.
    User,
    Repository,
    /// A file that the repository's config includes, which may be a tracked one.
    IncludedByRepository,
}

impl Config {
    /// The arguments with which git prints its settings for `parse`.
    pub(super) const LIST: [&str; 5] = ["config", "--list", "-z", "--show-scope", "--show-origin"];

    /// Reads what `LIST` prints: a scope, an origin, and a key with its value, each ended by NUL.
    pub(super) fn parse(listed: &[u8]) -> Self {
        let listed = String::from_utf8_lossy(listed);
        let fields: Vec<&str> = listed.split_terminator('\0').collect();
        let mut entries = Vec::new();
        let mut scope_files = Vec::new();
        for [scope, origin, setting] in fields.as_chunks().0 {
            let mut source = ConfigSource::User;
            if ["local", "worktree"].contains(scope) {
                // A file's first line comes before anything that it includes.
                if !scope_files.iter().any(|(seen_scope, _)| seen_scope == scope) {
                    scope_files.push((*scope, *origin));
                }
                let is_scope_file = scope_files.contains(&(scope, origin));
                source = if is_scope_file {
                    ConfigSource::Repository
                } else {
                    ConfigSource::IncludedByRepository
                };
            }
            let (key, value) = match setting.split_once('\n') {
                Some((key, value)) => (key, Some(value.to_owned())),
                None => (*setting, None),
            };
            entries.push(ConfigEntry { key: key.to_owned(), value, source });
        }
        Self { entries }
    }

    /// Reads config files with libgit2: those of `user_files` that exist, and then
    /// `repository_file`. Returns None if one cannot be read.
    pub(super) fn from_files(user_files: &[PathBuf], repository_file: &Path) -> Option<Self> {
        let mut config = Self::default();
        for file in user_files {
            if file.try_exists().ok()? {
                config.add_file(file, ConfigSource::User)?;
            }
        }
        config.add_file(repository_file, ConfigSource::Repository)?;
        Some(config)
    }

    /// Appends the settings of one file. Returns None if it cannot be read.
    fn add_file(&mut self, path: &Path, source: ConfigSource) -> Option<()> {
        let file = git2::Config::open(path).ok()?;
        let mut listed = file.entries(None).ok()?;
        while let Some(entry) = listed.next() {
            let entry = entry.ok()?;

            let value = entry.has_value().then(|| lossy(entry.value_bytes()));
            self.entries.push(ConfigEntry { key: lossy(entry.name_bytes()), value, source });
        }
        Some(())
    }

    /// Whether a setting makes git read further files: an include, or a config for each worktree.
    pub(super) fn leads_to_other_files(&self) -> bool {
        let leads_on = |key: &str| key.starts_with("include") || key == "extensions.worktreeconfig";
        self.entries.iter().any(|entry| leads_on(&entry.key))
    }

    /// Whether any setting comes from the repository's own config. git leaves out the settings of a
    /// repository that it does not trust.
    pub(super) fn has_repository(&self) -> bool {
        self.entries.iter().any(|entry| entry.source == ConfigSource::Repository)
    }

    /// Returns the entries of a key, in git's order.
    fn entries_for(&self, key: &str) -> impl DoubleEndedIterator<Item = &ConfigEntry> {
        let key = canonical_key(key);
        self.entries.iter().filter(move |entry| entry.key == key)
    }

    /// Returns the last value of a key, unless that is empty.
    pub fn get(&self, key: &str) -> Option<String> {
        self.entries_for(key).next_back()?.value.clone().filter(|value| !value.is_empty())
    }

    /// Returns the last value of a key as a boolean, or None if it is unset or is no boolean.
    pub fn flag(&self, key: &str) -> Option<bool> {
        match &self.entries_for(key).next_back()?.value {
            Some(value) => git2::Config::parse_bool(value).ok(),
            None => Some(true),
        }
    }

    /// Returns every value of a key that may be repeated. An empty value clears those before it.
    pub fn all(&self, key: &str) -> Vec<String> {
        let mut values = Vec::new();
        for value in self.entries_for(key).filter_map(|entry| entry.value.clone()) {
            if value.is_empty() { values.clear() } else { values.push(value) }
        }
        values
    }

    /// Returns the last value of a key, ignoring the files that the repository's config includes.
    /// So the value cannot have come from a tracked file.
    pub fn get_untracked(&self, key: &str) -> Option<String> {
        self.entries_for(key)
            .rfind(|entry| entry.source != ConfigSource::IncludedByRepository)?
            .value
            .clone()
    }

    /// Returns the subsection and the value of each `section.SUBSECTION.name` that is set.
    pub fn subsections<'a>(
        &'a self,
        section: &'a str,
        name: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.entries.iter().filter_map(move |entry| {
            let rest = entry.key.strip_prefix(section)?.strip_prefix('.')?;
            let subsection = rest.strip_suffix(name)?.strip_suffix('.')?;
            Some((subsection, entry.value.as_deref().unwrap_or("true")))
        })
    }

    /// Returns the names of the remotes, sorted.
    pub fn remotes(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.subsections("remote", "url").map(|(name, _)| name.to_owned()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// Whether git signs the user's commits, as `commit.gpgSign` says.
    pub fn signs_commits(&self) -> bool {
        self.flag("commit.gpgSign") == Some(true)
    }

    /// Whether the clone may lack objects that its remote has promised.
    pub fn is_partial_clone(&self) -> bool {
        self.get("extensions.partialClone").is_some()
            || self.subsections("remote", "promisor").next().is_some()
    }

    /// Returns the permissions that `core.sharedRepository` asks for.
    pub(super) fn access(&self) -> Access {
        const KEY: &str = "core.sharedRepository";
        let value = self.get(KEY).unwrap_or_default().to_lowercase();
        match (value.as_str(), u32::from_str_radix(&value, 8)) {
            ("all" | "world" | "everybody", _) | (_, Ok(2)) => Access::AtLeast(0o664),
            ("group", _) => Access::AtLeast(0o660),
            (_, Ok(mode @ 3..)) => Access::Exactly(mode & 0o666),
            _ if self.flag(KEY) == Some(true) => Access::AtLeast(0o660),
            _ => Access::Private,
        }
    }
}

/// Returns a key as git lists it: in lower case, apart from its subsection.
fn canonical_key(key: &str) -> String {
    match key.split_once('.').and_then(|(section, rest)| Some((section, rest.rsplit_once('.')?))) {
        Some((section, (subsection, name))) => {
            format!("{}.{subsection}.{}", section.to_lowercase(), name.to_lowercase())
        }
        None => key.to_lowercase(),
    }
}

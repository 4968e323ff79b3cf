//! git's settings, as git itself reports them. libgit2 would miss some: conditional includes, `-c`
//! and `GIT_CONFIG_COUNT` among them.

use std::path::{Path, PathBuf};

use crate::sys::Access;

#[derive(Default, PartialEq)]
pub struct Config {
    /// In git's order, so the last of a key wins.
    entries: Vec<Entry>,
}

#[derive(PartialEq)]
struct Entry {
    /// Its section and name are in lower case.
    key: String,
    /// A key with no `=` has none, and means true.
    value: Option<String>,
    source: Source,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    User,
    Repository,
    /// A file that the repository's config includes, which may be a tracked one.
    IncludedByRepository,
}

impl Config {
    pub(super) const LIST: [&str; 5] = ["config", "--list", "-z", "--show-scope", "--show-origin"];

    /// Reads what `LIST` prints: a scope, an origin, and a key with its value, each ended by NUL.
    pub(super) fn parse(listed: &[u8]) -> Self {
        let listed = String::from_utf8_lossy(listed);
        let fields: Vec<&str> = listed.split_terminator('\0').collect();
        let mut entries = Vec::new();
        let mut own_files = Vec::new();
        for [scope, origin, setting] in fields.as_chunks().0 {
            let mut source = Source::User;
            if ["local", "worktree"].contains(scope) {
                // A file's first line comes before anything that it includes.
                if !own_files.iter().any(|(known, _)| known == scope) {
                    own_files.push((*scope, *origin));
                }
                let is_own = own_files.contains(&(scope, origin));
                source = if is_own { Source::Repository } else { Source::IncludedByRepository };
            }
            let (key, value) = match setting.split_once('\n') {
                Some((key, value)) => (key, Some(value.to_owned())),
                None => (*setting, None),
            };
            entries.push(Entry { key: key.to_owned(), value, source });
        }
        Self { entries }
    }

    /// The user's files that exist, and then the repository's. None if one cannot be read.
    pub(super) fn of_files(users: &[PathBuf], own: &Path) -> Option<Self> {
        let mut config = Self::default();
        for file in users {
            if file.try_exists().ok()? {
                config.add_file(file, Source::User)?;
            }
        }
        config.add_file(own, Source::Repository)?;
        Some(config)
    }

    fn add_file(&mut self, path: &Path, source: Source) -> Option<()> {
        let file = git2::Config::open(path).ok()?;
        let mut listed = file.entries(None).ok()?;
        while let Some(entry) = listed.next() {
            let entry = entry.ok()?;
            let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
            let value = entry.has_value().then(|| text(entry.value_bytes()));
            self.entries.push(Entry { key: text(entry.name_bytes()), value, source });
        }
        Some(())
    }

    pub(super) fn leads_to_other_files(&self) -> bool {
        let leads_on = |key: &str| key.starts_with("include") || key == "extensions.worktreeconfig";
        self.entries.iter().any(|entry| leads_on(&entry.key))
    }

    /// git leaves out the settings of a repository that it does not trust.
    pub(super) fn has_repository(&self) -> bool {
        self.entries.iter().any(|entry| entry.source == Source::Repository)
    }

    fn named(&self, key: &str) -> impl DoubleEndedIterator<Item = &Entry> {
        let key = canonical(key);
        self.entries.iter().filter(move |entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.named(key).next_back()?.value.clone().filter(|value| !value.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        match &self.named(key).next_back()?.value {
            Some(value) => git2::Config::parse_bool(value).ok(),
            None => Some(true),
        }
    }

    /// Every value of a key that may be repeated. An empty one clears those before it.
    pub fn all(&self, key: &str) -> Vec<String> {
        let mut values = Vec::new();
        for value in self.named(key).filter_map(|entry| entry.value.clone()) {
            if value.is_empty() { values.clear() } else { values.push(value) }
        }
        values
    }

    /// A setting that cannot have come from a tracked file.
    pub fn private(&self, key: &str) -> Option<String> {
        self.named(key).rfind(|entry| entry.source != Source::IncludedByRepository)?.value.clone()
    }

    /// Each `section.SUBSECTION.name` that is set, as its subsection and its value.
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

    pub fn remotes(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.subsections("remote", "url").map(|(name, _)| name.to_owned()).collect();
        names.sort();
        names.dedup();
        names
    }

    pub fn signs_commits(&self) -> bool {
        self.flag("commit.gpgSign") == Some(true)
    }

    /// Whether the clone may lack objects that its remote has promised.
    pub fn is_partial_clone(&self) -> bool {
        self.get("extensions.partialClone").is_some()
            || self.subsections("remote", "promisor").next().is_some()
    }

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

/// Only a subsection keeps its case.
fn canonical(key: &str) -> String {
    match key.split_once('.').and_then(|(section, rest)| Some((section, rest.rsplit_once('.')?))) {
        Some((section, (subsection, name))) => {
            format!("{}.{subsection}.{}", section.to_lowercase(), name.to_lowercase())
        }
        None => key.to_lowercase(),
    }
}

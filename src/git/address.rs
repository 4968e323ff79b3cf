//! Resolves a remote's name or URL to the repository that it leads to.

use std::path::PathBuf;

use super::config::Config;
use super::repo::Repo;
use crate::model::hint::prose;
use crate::model::repository_name::RepositoryName;
use crate::model::text::quoted;
use crate::model::{Error, Result};

/// The location of a remote repository. We fetch from where we push, since only that repository
/// knows which push won.
pub struct Address {
    /// The argument that git is given: the remote's name if that leads to one repository for both
    /// fetch and push, and otherwise a URL.
    pub(super) target: String,
    /// The URL after git's `insteadOf` rules are applied.
    pub(super) url: String,
    /// The remote's push URL if it leads nowhere, such as `no_push`. People set one to turn pushing
    /// off.
    pub(super) disabled_push_url: Option<String>,
}

impl Address {
    /// Finds where a push to `name_or_url` goes, by git's `pushurl`, `pushInsteadOf` and
    /// `insteadOf` settings. Fails if it is neither a configured remote nor a URL or path.
    pub fn resolve(repo: &Repo, name_or_url: &str) -> Result<Self> {
        let config = repo.config();
        let urls = config.all(&format!("remote.{name_or_url}.url"));
        let Some(first_url) = urls.first() else {
            if name_or_url.contains([':', '/']) && !name_or_url.starts_with('-') {
                return Ok(Self::from_url(&config, name_or_url));
            }
            let message = format!("this repository has no remote called {}", quoted(name_or_url));
            return Err(Error::invalid(message).fix(
                prose("add it with `git remote add`, or choose another with `")
                    .step("init")
                    .with("remote", "NAME")
                    .flag("force")
                    .prose("`"),
            ));
        };
        let by_name = Self { target: name_or_url.to_owned(), ..Self::from_url(&config, first_url) };
        let push_urls = config.all(&format!("remote.{name_or_url}.pushurl"));
        let for_push = match push_urls.first() {
            Some(url) => Self::from_url(&config, url),
            None => match rewrite_url(&config, "pushinsteadof", first_url) {
                Some(url) => Self::from_url(&config, &url),
                None => Self::from_url(&config, first_url),
            },
        };
        let has_one_url = if push_urls.is_empty() { urls.len() == 1 } else { push_urls.len() == 1 };
        if for_push.url == by_name.url && has_one_url {
            return Ok(by_name);
        }
        let is_real_location = for_push.url.contains(':')
            || for_push.local_path(repo).is_some_and(|path| path.is_dir());
        if !is_real_location && for_push.url != by_name.url {
            return Ok(Self { disabled_push_url: Some(for_push.url), ..by_name });
        }
        Ok(for_push)
    }

    /// Creates the address of a URL, with git's `insteadOf` rules applied.
    fn from_url(config: &Config, url: &str) -> Self {
        let target = url.to_owned();
        Self {
            url: rewrite_url(config, "insteadof", url).unwrap_or(target.clone()),
            target,
            disabled_push_url: None,
        }
    }

    /// Returns the URL that it leads to, which stays valid if the remote is renamed.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Returns the folder that it leads to, if that is on this disk.
    pub fn local_path(&self, repo: &Repo) -> Option<PathBuf> {
        let path = match self.url.strip_prefix("file://") {
            Some(path) => path,
            None if self.url.contains("://") => return None,
            None => &self.url,
        };
        repo.main_worktree_root().join(path).canonicalize().ok()
    }

    /// Returns the same address in a form that works from any repository: a URL or an absolute
    /// path.
    pub fn absolute(self, repo: &Repo) -> Self {
        let url = self.local_path(repo).map_or(self.url, |path| path.display().to_string());
        Self { target: url.clone(), url, disabled_push_url: self.disabled_push_url }
    }

    /// Returns the name of the repository that it leads to, in the form that the ledger records as
    /// its home.
    pub fn repository_name(&self, repo: &Repo) -> RepositoryName {
        match self.local_path(repo) {
            Some(path) => RepositoryName::from_url(&path.to_string_lossy()),
            None => RepositoryName::from_url(&self.url),
        }
    }

    /// Whether git is given a configured remote's name, and not a URL.
    pub(super) fn is_named(&self, config: &Config) -> bool {
        config.remotes().contains(&self.target)
    }

    /// Whether git's packet trace shows what is sent to this remote. A third-party remote helper
    /// traces no packets.
    pub(super) fn is_traced(&self) -> bool {
        let scheme = self.url.split_once("://").map_or("ssh", |(scheme, _)| scheme);
        !self.url.contains("::") && ["file", "git", "ssh", "http", "https"].contains(&scheme)
    }
}

/// Rewrites a URL by the `url.BASE.RULE` setting with the longest matching prefix, where `rule` is
/// `insteadof` or `pushinsteadof`. Returns None if no setting matches.
fn rewrite_url(config: &Config, rule: &str, url: &str) -> Option<String> {
    let matching = config.subsections("url", rule).filter(|(_, start)| url.starts_with(start));
    let (base, start) = matching.max_by_key(|(_, start)| start.len())?;
    Some(format!("{base}{}", &url[start.len()..]))
}

//! Where a remote's name or URL leads.

use std::path::PathBuf;

use super::config::Config;
use super::repo::Repo;
use crate::model::hint::prose;
use crate::model::repository_name::RepositoryName;
use crate::model::text::quoted;
use crate::model::{Error, Result};

/// We fetch from where we push, since only that place knows who won.
pub struct Address {
    /// What git is given: the name where that leads to one place, and otherwise a URL.
    pub(super) target: String,
    /// After git's `insteadOf` rules.
    pub(super) url: String,
    /// A push URL that is no place, such as `no_push`. People set one to turn pushing off.
    pub(super) push_is_off: Option<String>,
}

impl Address {
    pub fn resolve(repo: &Repo, name_or_url: &str) -> Result<Self> {
        let config = repo.config();
        let urls = config.all(&format!("remote.{name_or_url}.url"));
        let Some(first_url) = urls.first() else {
            if name_or_url.contains([':', '/']) && !name_or_url.starts_with('-') {
                return Ok(Self::of_url(&config, name_or_url));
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
        let by_name = Self { target: name_or_url.to_owned(), ..Self::of_url(&config, first_url) };
        let push_urls = config.all(&format!("remote.{name_or_url}.pushurl"));
        let for_push = match push_urls.first() {
            Some(url) => Self::of_url(&config, url),
            None => match rewritten(&config, "pushinsteadof", first_url) {
                Some(url) => Self::of_url(&config, &url),
                None => Self::of_url(&config, first_url),
            },
        };
        let has_one_url = if push_urls.is_empty() { urls.len() == 1 } else { push_urls.len() == 1 };
        if for_push.url == by_name.url && has_one_url {
            return Ok(by_name);
        }
        let is_place = for_push.url.contains(':')
            || for_push.local_path(repo).is_some_and(|path| path.is_dir());
        if !is_place && for_push.url != by_name.url {
            return Ok(Self { push_is_off: Some(for_push.url), ..by_name });
        }
        Ok(for_push)
    }

    fn of_url(config: &Config, url: &str) -> Self {
        let target = url.to_owned();
        Self {
            url: rewritten(config, "insteadof", url).unwrap_or(target.clone()),
            target,
            push_is_off: None,
        }
    }

    /// Where it leads, whatever becomes of the remote's name.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The folder that it leads to, if that is on this disk.
    pub fn local_path(&self, repo: &Repo) -> Option<PathBuf> {
        let path = match self.url.strip_prefix("file://") {
            Some(path) => path,
            None if self.url.contains("://") => return None,
            None => &self.url,
        };
        repo.first_top().join(path).canonicalize().ok()
    }

    /// The same place, in a form that means it from any repository.
    pub fn absolute(self, repo: &Repo) -> Self {
        let url = self.local_path(repo).map_or(self.url, |path| path.display().to_string());
        Self { target: url.clone(), url, push_is_off: self.push_is_off }
    }

    pub fn place(&self, repo: &Repo) -> RepositoryName {
        match self.local_path(repo) {
            Some(path) => RepositoryName::of_url(&path.to_string_lossy()),
            None => RepositoryName::of_url(&self.url),
        }
    }

    pub(super) fn is_named(&self, config: &Config) -> bool {
        config.remotes().contains(&self.target)
    }

    /// Whether git itself speaks to it. A third-party remote helper traces no packets.
    pub(super) fn is_traced(&self) -> bool {
        let scheme = self.url.split_once("://").map_or("ssh", |(scheme, _)| scheme);
        !self.url.contains("::") && ["file", "git", "ssh", "http", "https"].contains(&scheme)
    }
}

/// Applies the longest `url.BASE.RULE` that the URL starts with.
fn rewritten(config: &Config, rule: &str, url: &str) -> Option<String> {
    let matching = config.subsections("url", rule).filter(|(_, start)| url.starts_with(start));
    let (base, start) = matching.max_by_key(|(_, start)| start.len())?;
    Some(format!("{base}{}", &url[start.len()..]))
}

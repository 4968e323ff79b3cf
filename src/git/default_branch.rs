//! The code branch that others are merged into, and fetching it without moving the user's refs.

use std::collections::BTreeMap;

use super::address::Address;
use super::checkout::default_remote;
use super::failure::Failure;
use super::push::Push;
use super::remote::{RefUpdate, Remote};
use super::repo::Repo;
use crate::model::{CommitId, Result};
use crate::sys::{Deadline, Silent};

const FETCHED: &str = "refs/forgeplan/code/";

pub struct DefaultBranch {
    pub name: String,
    /// What to compare with: the remote's copy, such as `origin/main`, if there is one.
    pub revision: String,
}

pub fn default_branch(repo: &Repo) -> Option<DefaultBranch> {
    let remote = default_remote(repo);
    let announced = remote.as_ref().and_then(|remote| {
        let prefix = format!("refs/remotes/{remote}/");
        let target = repo.refs().symbolic_target(&format!("{prefix}HEAD"))?;
        Some(target.strip_prefix(&prefix)?.to_owned())
    });
    let configured = repo.config().get("init.defaultBranch");
    let exists = |name: String| matches!(repo.refs().tip(&name), Ok(Some(_)));
    for name in
        [announced, configured, Some("main".into()), Some("master".into())].into_iter().flatten()
    {
        if let Some(remote) = &remote
            && exists(format!("refs/remotes/{remote}/{name}"))
        {
            return Some(DefaultBranch { revision: format!("{remote}/{name}"), name });
        }
        if exists(format!("refs/heads/{name}")) {
            return Some(DefaultBranch { revision: name.clone(), name });
        }
    }
    None
}

/// Where a branch that we fetched is kept.
pub fn fetched_ref(branch: &str) -> String {
    format!("{FETCHED}{branch}")
}

/// The code on a remote.
pub struct CodeRemote<'r> {
    repo: &'r Repo,
    remote: Remote<'r>,
}

impl<'r> CodeRemote<'r> {
    pub fn named(repo: &'r Repo, name: &str) -> Result<Self> {
        Ok(Self { repo, remote: Remote::new(repo, Address::resolve(repo, name)?, &Silent, false) })
    }

    /// Returns the commit at the branch's tip, or None if there is no such branch. `HEAD` stands
    /// for the remote's default.
    pub fn fetch(&self, branch: &str, deadline: &Deadline) -> Result<Option<CommitId>, Failure> {
        if !is_branch_name(branch) {
            return Ok(None);
        }
        let source = if branch == "HEAD" { branch.into() } else { format!("refs/heads/{branch}") };
        let kept = fetched_ref(branch);
        let exists = self.remote.fetch_code(&format!("+{source}:{kept}"), deadline)?;
        Ok(self.repo.refs().tip(&kept)?.filter(|_| exists).map(CommitId::from))
    }

    /// Fetches every branch whose name starts so, and returns the tip of each.
    pub fn fetch_all(
        &self,
        start: &str,
        deadline: &Deadline,
    ) -> Result<BTreeMap<String, CommitId>, Failure> {
        let kept = fetched_ref(start);
        self.remote.fetch_code(&format!("+refs/heads/{start}*:{kept}*"), deadline)?;
        let mut tips = BTreeMap::new();
        for name in self.repo.refs().starting_with(&kept) {
            let branch = name.strip_prefix(FETCHED).unwrap_or(&name).to_owned();
            tips.extend(self.repo.refs().tip(&name)?.map(|tip| (branch, tip.into())));
        }
        Ok(tips)
    }

    /// For a commit whose branch is gone. Many hosts still hand it out, as that of a pull request.
    pub fn try_to_fetch(&self, commit: CommitId, deadline: &Deadline) {
        let _ = self.remote.fetch_code(commit.as_str(), deadline);
    }

    /// The branch that the remote calls its default, if it has that branch.
    pub fn announced_default(&self, deadline: &Deadline) -> Result<Option<String>, Failure> {
        self.remote.head(deadline)
    }

    pub fn push(&self, update: RefUpdate, deadline: &Deadline) -> Push {
        self.remote.push(&[update], deadline).0
    }
}

/// A name from the ledger goes into a refspec only if it is one.
pub fn is_branch_name(name: &str) -> bool {
    git2::Reference::is_valid_name(&format!("refs/heads/{name}")) && !name.starts_with('-')
}

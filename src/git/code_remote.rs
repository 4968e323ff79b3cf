//! Lists, fetches and pushes the code's branches on a remote. A fetch moves no ref.

use std::collections::BTreeMap;
use std::time::Duration;

use super::address::Address;
use super::failure::{Cause, GitFailure};
use super::push::Push;
use super::remote::{RefUpdate, Remote};
use super::repo::Repo;
use super::{lfs, program};
use crate::model::text::{one_line, shorten};
use crate::model::{CommitId, Result};
use crate::sys::{Deadline, Silent};

/// A remote as the home of the code, as opposed to the ledger. It never prompts.
pub struct CodeRemote<'r> {
    repo: &'r Repo,
    remote: Remote<'r>,
}

/// The refs that a remote has at one moment.
#[derive(Default)]
pub struct RemoteRefs {
    /// The branch that the remote calls its default, if it was asked and has that branch.
    pub default: Option<String>,
    pub branches: BTreeMap<String, CommitId>,
    /// The tips of its other refs, such as those of pull requests, if it was asked.
    pub other_tips: Vec<CommitId>,
}

/// How much of a remote to list. A host may have a ref for each pull request that it ever had.
#[derive(Clone, Copy, PartialEq)]
pub enum RefScope {
    Branches,
    Everything,
}

impl<'r> CodeRemote<'r> {
    /// Resolves a remote's name or URL, without contacting it.
    pub fn named(repo: &'r Repo, name: &str) -> Result<Self> {
        Ok(Self { repo, remote: Remote::new(repo, Address::resolve(repo, name)?, &Silent, false) })
    }

    /// Asks the remote for its refs.
    pub fn list(&self, scope: RefScope, deadline: &Deadline) -> Result<RemoteRefs, GitFailure> {
        let option = if scope == RefScope::Branches { "--heads" } else { "--symref" };
        Ok(RemoteRefs::parse(&self.remote.ls_remote(&[option], &[], deadline)?))
    }

    /// Fetches refs or commits into the object store. Returns false if the remote lacks one of
    /// them. Unlike the ledger, code is fetched with a partial clone's filter.
    pub fn fetch(&self, sources: &[String], deadline: &Deadline) -> Result<bool, GitFailure> {
        const MOST_ON_A_COMMAND_LINE: usize = 500;
        let mut has_all = true;
        for sources in sources.chunks(MOST_ON_A_COMMAND_LINE) {
            has_all &= self.run_fetch(&[], sources, deadline)?;
        }
        Ok(has_all)
    }

    /// Fetches `commits` more commits of a shallow clone's history, or with None all of it. Returns
    /// false if the remote lacks one of the sources.
    pub fn deepen(
        &self,
        sources: &[String],
        commits: Option<u32>,
        deadline: &Deadline,
    ) -> Result<bool, GitFailure> {
        let option =
            commits.map_or("--depth=2147483647".into(), |commits| format!("--deepen={commits}"));
        self.run_fetch(&[&option], sources, deadline)
    }

    /// Runs `git fetch`, up to three times if it fails. Returns false if the remote lacks one of
    /// the sources.
    fn run_fetch(
        &self,
        options: &[&str],
        sources: &[String],
        deadline: &Deadline,
    ) -> Result<bool, GitFailure> {
        const MISSING_SOURCE_PHRASES: [&str; 3] =
            ["couldn't find remote ref", "not our ref", "unadvertised"];
        let mut args = vec!["-c", "fetch.pruneTags=false", "fetch", "--quiet", "--no-tags"];
        args.extend(["--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules"]);
        args.extend(["--refmap=", "--no-prune"]);
        args.extend(options);
        args.extend(["--", &self.remote.address().target]);
        args.extend(sources.iter().map(String::as_str));
        let mut tries = 0;
        loop {
            let ran = self.remote.run(&args, deadline, &mut |_| true)?;
            if ran.succeeded() || program::stderr_mentions(&ran, &MISSING_SOURCE_PHRASES) {
                return Ok(ran.succeeded());
            }
            tries += 1;
            // git fails if another worker in this clone removes a ref or a worktree just then.
            if tries == 3 || deadline.has_passed() {
                return Err(program::failure(&ran));
            }
            deadline.sleep(Duration::from_millis(fastrand::u64(10..60)));
        }
    }

    /// Uploads the content of the Git LFS files in a commit and its history. git would do that in
    /// the pre-push hook, which our pushes do not run. The inner error is git-lfs's.
    pub fn push_lfs(
        &self,
        commit: CommitId,
        deadline: &Deadline,
    ) -> Result<Result<(), GitFailure>> {
        if !lfs::is_used(self.repo, commit)? {
            return Ok(Ok(()));
        }
        let args = ["lfs", "push", &self.remote.address().target, commit.as_str()];
        let ran = self.remote.run(&args, deadline, &mut |line| !line.contains(" packet: "))?;
        let words = format!("{} {}", program::stderr_summary(&ran), one_line(&ran.stdout));
        Ok(if ran.succeeded() {
            Ok(())
        } else {
            Err(GitFailure::from_message(shorten(words.trim(), 600)).or_cause(Cause::LfsContent))
        })
    }

    /// Asks the remote to make one ref update, and returns its answer.
    pub fn push(&self, update: RefUpdate, deadline: &Deadline) -> Push {
        self.remote.push(&[update], deadline).0
    }
}

impl RemoteRefs {
    /// Reads what `git ls-remote` prints.
    fn parse(printed: &str) -> Self {
        let mut listing = Self::default();
        for (value, name) in printed.lines().filter_map(|line| line.split_once('\t')) {
            match (value.parse::<CommitId>(), name.strip_prefix("refs/heads/")) {
                (Ok(tip), Some(branch)) => _ = listing.branches.insert(branch.into(), tip),
                (Ok(tip), None) => listing.other_tips.push(tip),
                (Err(_), _) if name == "HEAD" => {
                    listing.default = value.strip_prefix("ref: refs/heads/").map(String::from);
                }
                (Err(_), _) => {}
            }
        }
        listing
    }
}

//! Chooses and fetches the target branch, on which work lands. Workers, the lander, `release`,
//! `sync --merged` and `audit` all choose it here.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::remote::{self, RemoteBranches, RemoteTimeout};
use crate::git::branches::{self, is_branch_name};
use crate::git::code_remote::RefScope;
use crate::git::history;
use crate::model::hint::step;
use crate::model::text::quoted;
use crate::model::work::Delivery;
use crate::model::{CommitId, Error, ErrorCode, Result};
use crate::operation::context::Context;

/// The environment variable through which `run` passes its target branch to any forgeplan that the
/// agent's command starts.
pub const ONTO_VARIABLE: &str = "FORGEPLAN_ONTO";
const ONTO_SETTING: &str = "forgeplan.onto";
/// The state file with the default branch that the remote last reported.
const LAST_DEFAULT: &str = "default-branch";
/// The ref that points to the last commit that `land` put on a local target branch.
pub const LANDED_HERE: &str = "refs/forgeplan/landed";

/// The choice of the target branch.
pub struct Target<'c> {
    cx: &'c Context,
    /// The branch that `--onto` or the clone's setting names.
    named: Option<String>,
    /// The remote's default branch. It is asked once, so that one run has one target.
    reported: OnceCell<String>,
    is_for_landing: bool,
}

/// The target branch at one moment, with the remote's other branches.
pub struct TargetView<'c> {
    cx: &'c Context,
    pub name: String,
    /// The commit that work starts from and lands on.
    pub tip: CommitId,
    /// The branch's tip on the remote. It differs from `tip` only if the ledger is local.
    pub remote_tip: Option<CommitId>,
    /// Whether `tip` is up to date. It is false if there is a remote that was not asked or did not
    /// answer.
    pub is_current: bool,
    /// Whether this is the default branch, and not one that someone named.
    pub is_default: bool,
    pub branches: RemoteBranches<'c>,
}

impl<'c> Target<'c> {
    /// Chooses `onto` if it is given, else `FORGEPLAN_ONTO`, else git's `forgeplan.onto` setting,
    /// else the remote's default branch.
    pub fn new(cx: &'c Context, onto: Option<&str>) -> Result<Self> {
        let inherited = || std::env::var(ONTO_VARIABLE).ok().filter(|name| !name.is_empty());
        let configured = || cx.repo().config().get(ONTO_SETTING);
        let named = onto.map(String::from).or_else(inherited).or_else(configured);
        if let Some(name) = named.as_ref().filter(|name| !is_branch_name(name)) {
            return Err(Error::invalid(format!("{} is not the name of a branch", quoted(name)))
                .fix(format!("give one such as main, to --onto or in git's {ONTO_SETTING}")));
        }
        Ok(Self { named, ..Self::default_branch(cx) })
    }

    /// Chooses the remote's default branch, ignoring any variable or setting that names another.
    pub fn default_branch(cx: &'c Context) -> Self {
        Self { cx, named: None, reported: OnceCell::new(), is_for_landing: false }
    }

    /// Sets whether this clone lands work. With a local ledger, landing moves the clone's own
    /// branch.
    pub fn for_landing(self, is_for_landing: bool) -> Self {
        Self { is_for_landing, ..self }
    }

    /// Whether `--onto` or a setting names the branch.
    pub fn is_named(&self) -> bool {
        self.named.is_some()
    }

    /// Asks the remote, and fetches the branch if it has moved.
    pub fn fetch(&self) -> Result<TargetView<'c>> {
        // A local ledger works without the remote, so it does not wait for one that is down.
        if remote::is_shared(self.cx) {
            self.fetch_from_remote(RemoteTimeout::Full)
        } else {
            self.fetch_if_possible()
        }
    }

    /// Fetches the branch if the remote answers soon, and otherwise returns it as this clone last
    /// saw it.
    pub fn fetch_if_possible(&self) -> Result<TargetView<'c>> {
        if self.cx.remarks.mirror().is_some() {
            return self.last_seen();
        }
        match self.fetch_from_remote(RemoteTimeout::Short) {
            Err(error) if error.code != ErrorCode::InvalidInput => self.last_seen(),
            view => view,
        }
    }

    /// Returns the branch as this clone last saw it, without asking the remote.
    pub fn last_seen(&self) -> Result<TargetView<'c>> {
        let repo = self.cx.repo();
        let name = self.name()?;
        let remote = remote::code_remote(self.cx);
        let tracked =
            remote.as_ref().and_then(|remote| branches::tracking_tip(repo, remote, &name));
        let remote_tip = match (branches::remembered_tip(repo, &name), tracked) {
            (Some(remembered), Some(tracked)) if history::contains(repo, tracked, remembered) => {
                Some(tracked)
            }
            (remembered, tracked) => remembered.or(tracked),
        };
        let tip = self.choose_tip(&name, remote_tip).ok_or_else(|| self.not_found(&name))?;
        let branches = RemoteBranches::unknown(self.cx);
        Ok(TargetView {
            name,
            tip,
            remote_tip,
            is_current: remote.is_none(),
            is_default: !self.is_named(),
            cx: self.cx,
            branches,
        })
    }

    /// Lists the remote's branches, fetches the target if it has moved, and returns a view of it.
    /// With no remote, or offline, it returns the branch as last seen.
    fn fetch_from_remote(&self, timeout: RemoteTimeout) -> Result<TargetView<'c>> {
        let repo = self.cx.repo();
        // A force-push between the listing and the fetch takes the listed tip away.
        for _ in 0..3 {
            let branches = self.list(timeout)?;
            if !branches.is_known() {
                return self.last_seen();
            }
            let name = self.name()?;
            let remote_tip = branches.tip(&name);
            if let Some(tip) =
                remote_tip.filter(|_| remote_tip != branches::remembered_tip(repo, &name))
            {
                if branches.fetch_tip(&name)?.is_none() {
                    continue;
                }
                self.remember(&name, tip);
            }
            let needs_remote =
                remote::is_shared(self.cx) && (self.is_for_landing || self.named.is_some());
            let tip = if needs_remote { remote_tip } else { self.choose_tip(&name, remote_tip) };
            let tip = tip.ok_or_else(|| self.not_found(&name))?;
            return Ok(TargetView {
                name,
                tip,
                remote_tip,
                is_current: true,
                is_default: !self.is_named(),
                cx: self.cx,
                branches,
            });
        }
        Err(Error::new(
            ErrorCode::Busy,
            "the target branch keeps being rewritten",
            "run the command again",
        ))
    }

    /// Lists the remote's branches, and learns its default branch if that is not known yet.
    fn list(&self, timeout: RemoteTimeout) -> Result<RemoteBranches<'c>> {
        let is_chosen = self.named.is_some() || self.reported.get().is_some();
        let scope = if is_chosen { RefScope::Branches } else { RefScope::Everything };
        let branches = RemoteBranches::list_with(self.cx, scope, timeout)?;
        if let Some(default) = branches.default_branch() {
            let _ = self.reported.set(default.to_owned());
            if self.last_default().as_deref() != Some(default) {
                let _ = self.cx.repo().shared_state().write(LAST_DEFAULT, default.as_bytes());
            }
        }
        Ok(branches)
    }

    /// Notes that this clone has landed work up to `tip`, which saves fetching it back.
    pub fn note_pushed(&self, name: &str, tip: CommitId) {
        if remote::is_shared(self.cx) {
            self.remember(name, tip);
        }
    }

    /// Records the branch's tip on the remote. A failure is only logged, since the clone then just
    /// fetches again.
    fn remember(&self, name: &str, tip: CommitId) {
        if let Err(error) = branches::remember_tip(self.cx.repo(), name, tip) {
            tracing::debug!("could not note the tip of {name}: {error}");
        }
    }

    /// Returns the branch's name: the one that was named, else the default that the remote reported
    /// now or earlier, else a guess from this clone's branches.
    fn name(&self) -> Result<String> {
        let chosen = self.named.as_ref().or(self.reported.get()).cloned();
        let name = chosen.or_else(|| self.last_default());
        name.or_else(|| branches::guess_default(self.cx.repo())).ok_or_else(|| {
            Error::invalid("there is no default branch, such as main").fix(format!(
                "commit something, or name the branch: git config {ONTO_SETTING} <branch>"
            ))
        })
    }

    /// Returns the default branch that the remote last reported to this clone.
    fn last_default(&self) -> Option<String> {
        String::from_utf8(self.cx.repo().shared_state().read(LAST_DEFAULT)?).ok()
    }

    /// Chooses between the tip of the remote's branch and the tip of this clone's. If both exist,
    /// the clone's counts only if the ledger is local and work lands here, since it may have
    /// commits that nobody has pushed.
    fn choose_tip(&self, name: &str, remote_tip: Option<CommitId>) -> Option<CommitId> {
        let repo = self.cx.repo();
        let local_tip = history::branch_tip(repo, name);
        let Some(remote_tip) = remote_tip else { return local_tip };
        let is_unpushed = |commit: &CommitId| !history::contains(repo, remote_tip, *commit);
        let lands_here = !remote::is_shared(self.cx)
            && (self.is_for_landing
                || history::resolve(repo, LANDED_HERE).filter(is_unpushed).is_some());
        match local_tip {
            Some(local_tip) if lands_here && is_unpushed(&local_tip) => Some(local_tip),
            _ => Some(remote_tip),
        }
    }

    /// Returns the error for a target branch that does not exist.
    fn not_found(&self, name: &str) -> Error {
        let remote = remote::code_remote(self.cx).filter(|_| remote::is_shared(self.cx));
        let place = remote.unwrap_or("this clone".into());
        Error::invalid(format!("{place} has no branch {}", quoted(name)))
            .fix(format!("create it there, or name another with --onto or in git's {ONTO_SETTING}"))
    }
}

impl<'c> TargetView<'c> {
    /// Returns the branch's tips. With a local ledger, work may be on the clone's or the remote's.
    pub fn tips(&self) -> impl Iterator<Item = CommitId> {
        let local =
            history::branch_tip(self.cx.repo(), &self.name).filter(|_| !remote::is_shared(self.cx));
        std::iter::once(self.tip)
            .chain(self.remote_tip.into_iter().chain(local).filter(|tip| *tip != self.tip))
    }

    /// Whether the commit is in the branch's history.
    pub fn has(&self, commit: CommitId) -> bool {
        self.tips().any(|tip| history::contains(self.cx.repo(), tip, commit))
    }

    /// Returns the commits that were once on the remote's branch, as far as this clone has seen.
    pub fn removed_commits(&self) -> HashSet<CommitId> {
        let Some((remote, tip)) = remote::code_remote(self.cx).zip(self.remote_tip) else {
            return HashSet::new();
        };
        branches::removed_commits(self.cx.repo(), &remote, &self.name, tip)
    }

    /// Fetches the submissions' branches and, in a shallow clone, the history between them and the
    /// target.
    pub fn fetch_submissions(&self, submissions: &[&Delivery]) -> Result<()> {
        let repo = self.cx.repo();
        let names = Vec::from_iter(submissions.iter().filter_map(|work| work.branch.as_deref()));
        self.branches.fetch(names.iter().copied())?;
        let commits = || submissions.iter().filter_map(|work| work.commit);
        self.deepen_until(&names, || {
            Ok(!commits().any(|commit| history::is_cut_between(repo, self.tip, commit)))
        })
    }

    /// Fetches more and more of a shallow clone's history, of the target and of these branches,
    /// until `is_enough` returns true or the history is complete.
    pub fn deepen_until(
        &self,
        branches: &[&str],
        mut is_enough: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        let names = branches.iter().copied().chain([self.name.as_str()]);
        let listed = names.filter(|name| self.branches.tip(name).is_some());
        let sources = Vec::from_iter(listed.map(|name| format!("refs/heads/{name}")));
        if sources.is_empty() || !history::is_shallow(self.cx.repo()) {
            return Ok(());
        }
        for commits in [Some(50), Some(500), Some(5000), None] {
            if is_enough()? || !history::is_shallow(self.cx.repo()) {
                return Ok(());
            }
            remote::ask(self.cx, |remote, deadline| remote.deepen(&sources, commits, &deadline))?;
        }
        is_enough().map(drop)
    }

    /// Returns a view of any branch or commit, as `sync --merged REF` names one. A branch of the
    /// remote is fetched first, and anything else is taken as this clone has it.
    pub fn for_revision(cx: &'c Context, revision: &str) -> Result<Self> {
        let prefix = remote::code_remote(cx).map(|remote| format!("{remote}/")).unwrap_or_default();
        let local = history::resolve(cx.repo(), revision);
        let branch = match revision.strip_prefix(&prefix) {
            None if local.is_none() => Some(revision),
            branch => branch,
        };
        let branches = RemoteBranches::list(cx)?;
        let remote_tip = branch.map(|branch| branches.fetch_tip(branch)).transpose()?.flatten();
        let tip = remote_tip.or(local).ok_or_else(|| {
            Error::invalid(format!("there is no branch or commit {}", quoted(revision)))
                .fix(step("sync").flag("merged"))
        })?;
        // The view is not marked current, since a commit that it lacks may still be on the real
        // target.
        Ok(Self {
            name: branch.unwrap_or(revision).into(),
            tip,
            remote_tip,
            is_current: false,
            is_default: false,
            cx,
            branches,
        })
    }
}

//! The default branch, and the other branches on the team's remote.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::git::default_branch::{CodeRemote, default_branch};
use crate::git::history;
use crate::git::{Cause, Failure, Push, RefUpdate, checkout};
use crate::ledger::{Choice, fetch_error};
use crate::model::text::quoted;
use crate::model::work::Delivery;
use crate::ops::prelude::*;
use crate::sys::Deadline;

/// What the names of the branches that `run` makes start with.
pub const WORK: &str = "work/";
/// The last commit that `land` put on the local default branch.
pub const LANDED_HERE: &str = "refs/forgeplan/landed";

/// The team's remote, which is the ledger's if that is one of this clone's named remotes.
pub fn code_remote(cx: &Context) -> Option<String> {
    match Choice::of(cx.repo()) {
        Choice::Shared { remote, .. } if cx.repo().config().remotes().contains(&remote) => {
            Some(remote)
        }
        _ => checkout::default_remote(cx.repo()),
    }
}

/// A fresh clone learns that the ledger is shared only from its first look at the remote.
pub fn join_if_new(cx: &Context) -> Result<()> {
    if is_shared(cx) { Ok(()) } else { cx.read_current().map(drop) }
}

pub fn is_shared(cx: &Context) -> bool {
    matches!(Choice::of(cx.repo()), Choice::Shared { .. })
}

/// Asks the team's remote. With no remote, or offline, the answer is an empty one.
pub fn ask_remote<T: Default>(
    cx: &Context,
    ask: impl FnOnce(&CodeRemote, &Deadline) -> Result<T, Failure>,
) -> Result<T> {
    let Some(name) = code_remote(cx).filter(|_| !cx.store.options.offline) else {
        return Ok(T::default());
    };
    let remote = CodeRemote::named(cx.repo(), &name)?;
    ask(&remote, &cx.store.deadline()).map_err(|failure| fetch_error(&failure, &name))
}

/// The tip of a branch on the team's remote. None if there is no such remote or branch.
pub fn fetch(cx: &Context, branch: &str) -> Result<Option<CommitId>> {
    ask_remote(cx, |remote, deadline| remote.fetch(branch, deadline))
}

/// Moves one branch. A push that got no verdict is an error, and trying it again is safe.
pub fn push(cx: &Context, update: RefUpdate) -> Result<Push> {
    let answer = ask_remote(cx, |remote, deadline| match remote.push(update, deadline) {
        Push::NotSent(failure) | Push::Unanswered(failure)
            if failure.cause != Cause::PushingIsOff =>
        {
            Err(failure)
        }
        Push::Rejected(failure) if failure.cause == Cause::RateLimit => Err(failure),
        Push::NotSent(failure) => Ok(Some(Push::Rejected(failure))),
        outcome => Ok(Some(outcome)),
    })?;
    answer.ok_or_else(|| Error::invalid("a push needs the remote"))
}

/// The present tip of the default branch: the remote's, unless work has landed here since.
pub fn default_tip(cx: &Context) -> Result<CommitId> {
    let (repo, known) = (cx.repo(), default_branch(cx.repo()));
    let mut fetched = known.as_ref().map(|known| fetch(cx, &known.name)).transpose()?.flatten();
    if fetched.is_none() {
        // The remote may have renamed it.
        fetched = fetch(cx, "HEAD")?;
    }
    let tip = fetched.or_else(|| history::resolve(repo, &known.as_ref()?.revision));
    let tip = tip.ok_or_else(no_default_branch)?;
    let landed = history::resolve(repo, LANDED_HERE).filter(|_| !is_shared(cx));
    let local = landed
        .filter(|landed| !history::contains(repo, tip, *landed))
        .and_then(|_| history::resolve(repo, &format!("refs/heads/{}", known?.name)));
    Ok(local.unwrap_or(tip))
}

pub fn no_default_branch() -> Error {
    Error::invalid("there is no default branch, such as main")
        .fix("git remote set-head origin --auto")
}

/// A branch of the remote is fetched first, and any other revision is taken as this clone has it.
pub fn tip_of(cx: &Context, revision: &str) -> Result<CommitId> {
    let prefix = code_remote(cx).map(|remote| format!("{remote}/")).unwrap_or_default();
    let local = history::resolve(cx.repo(), revision);
    let branch = revision.strip_prefix(&prefix).or(local.is_none().then_some(revision));
    let fetched = branch.map(|branch| fetch(cx, branch)).transpose()?.flatten();
    fetched.or(local).ok_or_else(|| {
        Error::invalid(format!("there is no branch or commit {}", quoted(revision)))
            .fix(step("sync").flag("merged"))
    })
}

/// One look at the remote's branches. Those that `run` makes come in a single fetch.
pub struct Branches<'c> {
    cx: &'c Context,
    of_runs: OnceCell<BTreeMap<String, CommitId>>,
}

impl<'c> Branches<'c> {
    pub fn new(cx: &'c Context) -> Self {
        Self { cx, of_runs: OnceCell::new() }
    }

    /// Fetches the branch of this work, and returns its tip.
    pub fn tip_of(&self, work: &Delivery) -> Result<Option<CommitId>> {
        let Some(branch) = &work.branch else { return Ok(None) };
        if !branch.starts_with(WORK) {
            return fetch(self.cx, branch);
        }
        if self.of_runs.get().is_none() {
            let tips = ask_remote(self.cx, |remote, deadline| remote.fetch_all(WORK, deadline))?;
            let _ = self.of_runs.set(tips);
        }
        Ok(self.of_runs.get().and_then(|tips| tips.get(branch).cloned()))
    }

    /// The work's commit, if this clone has it or can fetch it.
    pub fn obtain(&self, work: &Delivery) -> Result<Option<CommitId>> {
        let Some(commit) = work.commit else { return Ok(None) };
        let here = || history::has(self.cx.repo(), commit).then_some(commit);
        if here().is_none() {
            self.tip_of(work)?;
        }
        if here().is_none() {
            ask_remote(self.cx, |remote, deadline| {
                remote.try_to_fetch(commit, deadline);
                Ok(())
            })?;
        }
        Ok(here())
    }
}

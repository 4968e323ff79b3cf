//! Lists, fetches and pushes the code's branches on the team's remote.

use std::cell::OnceCell;

use crate::git::code_remote::{CodeRemote, RefScope, RemoteRefs};
use crate::git::{Cause, GitFailure, Push, RefUpdate, checkout, history};
use crate::ledger::{LedgerChoice, SILENCE_TIMEOUT_WITH_MIRROR, fetch_error};
use crate::model::time::TimeSpan;
use crate::model::work::Delivery;
use crate::model::{CommitId, Error, ErrorCode, Id, Result};
use crate::operation::context::Context;
use crate::sys::Deadline;

/// Returns the name of the remote for the code: the ledger's remote if that is one of this clone's
/// named remotes, and otherwise the clone's default remote.
pub fn code_remote(cx: &Context) -> Option<String> {
    match LedgerChoice::load(cx.repo()) {
        LedgerChoice::Shared { remote, .. } if cx.repo().config().remotes().contains(&remote) => {
            Some(remote)
        }
        _ => checkout::default_remote(cx.repo()),
    }
}

/// Reads the remote once if this clone has not joined a shared ledger, since a fresh clone learns
/// only from that read that the ledger is shared.
pub fn join_if_new(cx: &Context) -> Result<()> {
    if is_shared(cx) { Ok(()) } else { cx.read_current().map(drop) }
}

/// Whether this clone uses a shared ledger, and not a local one.
pub fn is_shared(cx: &Context) -> bool {
    matches!(LedgerChoice::load(cx.repo()), LedgerChoice::Shared { .. })
}

/// Whether the branch has a name that `run` gives to this task's branches, such as `work/TASK-001`
/// or `work/TASK-001.2`. Such a branch can be deleted once the task has landed.
pub fn is_run_branch(branch: &str, id: &Id) -> bool {
    let name = branch.strip_prefix("work/").or(branch.strip_prefix("work-"));
    let number = name.and_then(|name| name.strip_prefix(&id.to_string()));
    number.is_some_and(|number| number.is_empty() || number.starts_with('.'))
}

/// Makes a request of the team's remote. With no remote, or offline, the answer is None.
pub(super) fn ask<T>(
    cx: &Context,
    request: impl FnOnce(&CodeRemote, Deadline) -> Result<T, GitFailure>,
) -> Result<Option<T>> {
    let Some(name) = code_remote(cx).filter(|_| !cx.store.options.offline) else {
        return Ok(None);
    };
    let remote = CodeRemote::named(cx.repo(), &name)?;
    let answer = request(&remote, cx.store.deadline());
    answer.map(Some).map_err(|failure| fetch_error(&failure, &name))
}

/// Uploads the content of the commit's Git LFS files. That must come before the commit itself.
pub fn push_lfs(cx: &Context, commit: CommitId) -> Result<()> {
    // Large files take longer than `--timeout` allows, and git-lfs notices a silent host itself.
    let deadline = Deadline::after(TimeSpan::HOUR.duration(), &*cx.store.clock);
    let pushed = ask(cx, |remote, _| Ok(remote.push_lfs(commit, &deadline)))?.transpose()?;
    let Some(Err(failure)) = pushed else { return Ok(()) };
    // If the remote is unreachable, report that error instead, since it may be temporary.
    RemoteBranches::list(cx)?;
    let message = format!("could not push the Git LFS files: {failure}");
    Err(Error::new(ErrorCode::RemoteRefused, message, "git lfs fsck").caused_by(failure))
}

/// Moves or deletes one branch on the remote. A push that the remote neither accepted nor rejected
/// is an error, and trying it again is safe.
pub fn push(cx: &Context, update: RefUpdate) -> Result<Push> {
    let answer = ask(cx, |remote, deadline| match remote.push(update, &deadline) {
        Push::NotSent(failure) | Push::Unanswered(failure)
            if failure.cause != Cause::PushingIsOff =>
        {
            Err(failure)
        }
        Push::Rejected(failure) if failure.cause == Cause::RateLimit => Err(failure),
        Push::NotSent(failure) => Ok(Push::Rejected(failure)),
        verdict => Ok(verdict),
    })?;
    answer.ok_or_else(|| Error::invalid("a push needs the remote"))
}

/// How long to wait for a remote that does not respond.
#[derive(Clone, Copy, PartialEq)]
pub enum RemoteTimeout {
    /// Until `--timeout`, for a caller that needs the answer.
    Full,
    /// A few seconds, for a caller that can do without it.
    Short,
}

/// The remote's branches, as listed at one moment.
pub struct RemoteBranches<'c> {
    cx: &'c Context,
    /// The remote's answer, or None if there is no remote or it was not asked.
    listing: Option<RemoteRefs>,
    /// The tips of the remote's other refs. They are listed only if a commit is on no branch.
    other_tips: OnceCell<Vec<CommitId>>,
}

impl<'c> RemoteBranches<'c> {
    /// Asks the remote for its branches.
    pub fn list(cx: &'c Context) -> Result<Self> {
        Self::list_with(cx, RefScope::Branches, RemoteTimeout::Full)
    }

    /// Asks the remote for the refs in `scope`, and waits as long as `timeout` says.
    pub(super) fn list_with(
        cx: &'c Context,
        scope: RefScope,
        timeout: RemoteTimeout,
    ) -> Result<Self> {
        let listing = ask(cx, |remote, mut deadline| {
            if timeout == RemoteTimeout::Short {
                deadline.first_output_timeout = SILENCE_TIMEOUT_WITH_MIRROR;
            }
            remote.list(scope, &deadline)
        })?;
        Ok(Self { listing, ..Self::unknown(cx) })
    }

    /// Returns a placeholder for a remote that is not asked. It has no branches, and fetches
    /// nothing.
    pub fn unknown(cx: &'c Context) -> Self {
        Self { cx, listing: None, other_tips: OnceCell::new() }
    }

    /// Whether the remote was asked, and has answered.
    pub fn is_known(&self) -> bool {
        self.listing.is_some()
    }

    pub(super) fn default_branch(&self) -> Option<&str> {
        self.listing.as_ref()?.default.as_deref()
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, CommitId)> {
        let branches = self.listing.iter().flat_map(|listing| &listing.branches);
        branches.map(|(name, tip)| (name.as_str(), *tip))
    }

    /// Returns a branch's tip on the remote, which this clone may not have yet.
    pub fn tip(&self, branch: &str) -> Option<CommitId> {
        self.listing.as_ref()?.branches.get(branch).copied()
    }

    /// Fetches those of the branches that this clone lacks, all in one request.
    pub fn fetch<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Result<()> {
        let repo = self.cx.repo();
        let listed = names.into_iter().filter_map(|name| Some((name, self.tip(name)?)));
        let (present, mut missing): (Vec<_>, Vec<_>) =
            listed.partition(|(_, tip)| history::has(repo, *tip));
        // A fetch that is under way, or was killed, stores a commit before its files.
        if !history::are_complete(repo, present.iter().map(|(_, tip)| *tip)) {
            missing.extend(present);
        }
        let sources = Vec::from_iter(missing.iter().map(|(name, _)| format!("refs/heads/{name}")));
        if sources.is_empty() {
            return Ok(());
        }
        ask(self.cx, |remote, deadline| {
            let fetch = |sources: &[String]| match remote.fetch(sources, &deadline) {
                Err(failure) if failure.cause == Cause::MalformedObject => {
                    if let [source] = sources {
                        self.cx.warn(format!("git will not fetch {source}: {failure}"));
                    }
                    Ok(false)
                }
                fetched => fetched,
            };
            if !fetch(&sources)? && sources.len() > 1 {
                // One branch is malformed or has been deleted since the listing, and git then
                // fetches none.
                for source in sources.chunks(1) {
                    fetch(source)?;
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Fetches a branch and returns its tip, or None if the remote has no such branch or its tip
    /// could not be fetched.
    pub fn fetch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.fetch([branch])?;
        Ok(self.tip(branch).filter(|tip| history::has(self.cx.repo(), *tip)))
    }

    /// Returns the work's commit, if this clone has it or can fetch it.
    pub fn obtain(&self, work: &Delivery) -> Result<Option<CommitId>> {
        let Some(commit) = work.commit else { return Ok(None) };
        let is_in_clone = || history::has(self.cx.repo(), commit);
        if !is_in_clone() {
            self.fetch(work.branch.as_deref())?;
        }
        if !is_in_clone() && self.is_known() {
            // The branch is gone, but many hosts still serve the commit by its ID, as for a pull
            // request.
            ask(self.cx, |remote, deadline| Ok(remote.fetch(&[commit.to_string()], &deadline)))?;
        }
        Ok(is_in_clone().then_some(commit))
    }

    /// Whether a ref of the remote leads to the commit. The work's own branch must have been
    /// fetched. A host may go on handing out a commit that was amended away, which does not count.
    pub fn leads_to(&self, commit: CommitId, branch: Option<&str>) -> Result<bool> {
        let has_commit = |tip: CommitId| history::contains(self.cx.repo(), tip, commit);
        let own_tip = branch.and_then(|branch| self.tip(branch));
        if own_tip.is_some_and(has_commit) || self.all().any(|(_, tip)| has_commit(tip)) {
            return Ok(true);
        }
        if self.other_tips.get().is_none() {
            let listing =
                Self::list_with(self.cx, RefScope::Everything, RemoteTimeout::Full)?.listing;
            let _ = self.other_tips.set(listing.unwrap_or_default().other_tips);
        }
        Ok(self.other_tips.get().is_some_and(|tips| tips.contains(&commit)))
    }
}

/// Returns the work's commit for someone to read, and asks the remote only if this clone lacks it.
pub fn obtain(cx: &Context, work: &Delivery) -> Result<Option<CommitId>> {
    match work.commit {
        Some(commit) if !history::has(cx.repo(), commit) => RemoteBranches::list(cx)?.obtain(work),
        commit => Ok(commit),
    }
}

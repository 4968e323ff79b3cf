//! Finds the code that goes with a piece of work, for `release` to record.

pub mod other_tasks;
pub mod starting_point;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::other_tasks::add_unrecorded_work;
use crate::git::identity::CommitRole;
use crate::git::{Repo, checkout, delivery, history, person};
use crate::ledger::Snapshot;
use crate::model::text::{count, list, one_line, sample};
use crate::model::work::Delivery;
use crate::model::{Agent, CommitId, Error, Id, Person, Record, Result, Slot};
use crate::operation::context::Context;
use crate::plan::ArtifactSummary;
use crate::plan::inspection::{Findings, ProblemSeverity};
use crate::plan::pattern::Pattern;
use crate::plan::rules::LedgerView;
use crate::runner::log::masked;
use crate::runner::ownership::{CommitOwners, CommitOwnership, commits_of, unlanded_work};
use crate::runner::remote::code_remote;
use crate::runner::target::{Target, TargetView};

/// The most commits that a header has room to list.
const MOST_LISTED: usize = 500;

// What the caller says about where the code of some work is.
#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CodeLocation {
    /// The branch that has the work, if not this checkout's
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// The work's last commit, if not the tip of that branch
    #[arg(long, value_name = "REVISION")]
    pub commit: Option<String>,
    /// The branch that work lands on; by default, git's forgeplan.onto or the remote's default
    #[arg(long, value_name = "BRANCH")]
    #[serde(skip)]
    pub onto: Option<String>,
    /// Only commits that came after the claim can be the work.
    #[arg(skip)]
    #[serde(skip)]
    pub only_since_claim: bool,
    /// The target's tip when the work began, if the caller knows it.
    #[arg(skip)]
    #[serde(skip)]
    pub start: Option<CommitId>,
    /// The token of the claim under which the work began, if that is not the present one.
    #[arg(skip)]
    #[serde(skip)]
    pub first_token: Option<u64>,
    /// What the inspection found in the work, if the caller has run one.
    #[arg(skip)]
    #[serde(skip)]
    pub findings: Findings,
    /// The ignored files that the command has made, if the caller has looked.
    #[arg(skip)]
    #[serde(skip)]
    pub ignored: Vec<String>,
}

impl CodeLocation {
    pub fn at(branch: &str, commit: CommitId) -> Self {
        Self { branch: Some(branch.into()), commit: Some(commit.to_string()), ..Self::default() }
    }

    /// Whether the caller has named a branch or a commit.
    pub fn is_given(&self) -> bool {
        self.branch.is_some() || self.commit.is_some()
    }

    /// Builds the record of the work on `id`: its branch, its own commits, their authors and their
    /// diffstat. The code is the commit or branch that was named, or else HEAD. The record has no
    /// commit if that code cannot be this task's work.
    pub fn find_delivery(
        &self,
        cx: &Context,
        id: &Id,
        by: Agent,
        is_for_review: bool,
    ) -> Result<Delivery> {
        let repo = cx.repo();
        let mut found = Delivery {
            token: self.first_token,
            concern: self.findings.concern(),
            unlisted: first_few(
                self.findings.with_severity(ProblemSeverity::Named).map(|finding| &finding.path),
            ),
            ignored: first_few(self.ignored.iter()),
            ..Delivery::new(by, cx.now())
        };
        let head = history::resolve(repo, "HEAD");
        let Some(commit) = self.named_commit(cx)?.or(head) else { return Ok(found) };
        let target = self.target(cx, is_for_review)?;
        let ledger = cx.peek()?;
        let at_claim = starting_point::position_at_claim(cx, &ledger, id)?;
        let commit_at_claim =
            at_claim.commit.as_ref().and_then(|hash| history::resolve(repo, hash));

        let has_moved = commit_at_claim != Some(commit);
        let since_claim =
            commit_at_claim.filter(|start| has_moved && history::contains(repo, commit, *start));
        let is_on_target =
            target.as_ref().is_none_or(|target| history::contains(repo, target.tip, commit));
        // A branch with nothing of its own cannot be waiting for a merge.
        let is_named =
            self.commit.is_some() || (self.branch.is_some() && (!is_on_target || !is_for_review));
        let work = if is_named || (!is_on_target && has_moved) {
            Some(commit)
        } else if is_on_target {
            // The work may have been committed straight to the target branch since the claim.
            since_claim.and_then(|start| delivery::last_made_here(repo, start, commit))
        } else if self.only_since_claim || is_of_other_work(&ledger, id, commit)? {
            None
        } else {
            // The commit was made before the claim, and no other task has recorded it.
            Some(commit)
        };
        let Some(work) = work else { return Ok(found) };

        let current_branch = checkout::position(repo).branch.filter(|_| head == Some(commit));
        found.branch = self.branch.clone().or(current_branch);
        found.commit = Some(work);
        found.base = since_claim;
        // Code that is not on the target yet may be mixed with the commits of other tasks.
        let artifact = ledger.find(id)?;
        if !is_on_target
            && let Some(target) = &target
            && let Some(artifact) = artifact
        {
            let continues_earlier_code = has_earlier_code(artifact.record(), repo, work);
            let mut bases = Vec::from_iter(self.start);
            if !continues_earlier_code && has_moved {
                bases.extend(starting_point::on_local_target(cx, &ledger, target, id, &at_claim)?);
                bases.extend(
                    commit_at_claim
                        .and_then(|at| starting_point::on_default_branch(cx, target, at)),
                );
            }
            let catalog = ledger.catalog()?;
            let mut owners = CommitOwners::new(repo, &catalog, target);
            add_unrecorded_work(cx, &ledger, &found, id, &mut owners)?;
            let attribution = owners.attribute_new_work(artifact.record(), work, &bases)?;
            // Whoever only checks out a commit from the middle of another task has not made it.
            let is_made_for_this = || {
                let begun = self.start.or(since_claim);
                begun.and_then(|begun| delivery::last_made_here(repo, begun, work)) == Some(work)
                    && starting_point::was_claimed_before(
                        cx,
                        &ledger,
                        id,
                        &attribution.contained_in,
                    )
            };
            let is_named_by_user = self.commit.is_some() && self.start.is_none();
            if !(attribution.contained_in.is_empty()
                || continues_earlier_code
                || is_named_by_user
                || is_made_for_this())
            {
                let whose = list(&attribution.contained_in);
                cx.warn(format!(
                    "{id} records no code, since {} is a commit of {whose}",
                    work.short()
                ));
                return Ok(Delivery { branch: None, commit: None, base: None, ..found });
            }
            record_change(repo, &attribution, &mut found)?;
            if is_for_review {
                warn_of_left_out(cx, id, &attribution);
            }
        }
        found.target = target.map(|target| target.name);
        found.email = Some(CommitRole::Author.email(repo));
        found.authors = Some(authors(cx, &ledger, id, &found, commit_at_claim)?);
        add_diff_details(repo, &mut found, work);
        Ok(found)
    }

    /// Resolves `--commit`, or else the tip of `--branch`, in this clone or as last seen on the
    /// remote. Returns None if neither is given.
    fn named_commit(&self, cx: &Context) -> Result<Option<CommitId>> {
        let repo = cx.repo();
        match (&self.commit, &self.branch) {
            (Some(revision), _) => history::require(repo, revision).map(Some),
            (None, Some(branch)) => {
                let on_remote =
                    || history::resolve(repo, &format!("{}/{branch}", code_remote(cx)?));
                history::require(repo, branch).or_else(|error| on_remote().ok_or(error)).map(Some)
            }
            (None, None) => Ok(None),
        }
    }

    /// Returns the target branch, or None in a repository that has none. Only a submission is
    /// worth asking the remote for, and a worker has asked already.
    fn target<'c>(&self, cx: &'c Context, is_for_review: bool) -> Result<Option<TargetView<'c>>> {
        let target = Target::new(cx, self.onto.as_deref())?;
        let asks_remote = is_for_review && self.start.is_none();
        let view = if asks_remote { target.fetch_if_possible() } else { target.last_seen() };
        match view {
            Err(error) if target.is_named() && is_for_review => Err(error),
            view => Ok(view.ok()),
        }
    }
}

/// Adds the diffstat, with secrets in its paths masked, and the patch IDs to the record of work
/// whose last commit is `tip`.
fn add_diff_details(repo: &Repo, work: &mut Delivery, tip: CommitId) {
    work.diffstat = work.base.and_then(|base| delivery::diffstat(repo, base, tip));
    for path in work.diffstat.iter_mut().flat_map(|stat| &mut stat.paths) {
        *path = masked(path);
    }
    delivery::add_patch_ids(repo, work);
}

/// Returns each author of the work's commits once. An agent under `run` commits in the name of the
/// person who started it, so that person is left out, unless they had written some of it before.
fn authors(
    cx: &Context,
    ledger: &Snapshot,
    id: &Id,
    work: &Delivery,
    at_claim: Option<CommitId>,
) -> Result<Vec<Person>> {
    const MOST_AUTHORS: usize = 50;
    let repo = cx.repo();
    let me = CommitRole::Author.person(repo);
    let artifact = ledger.find(id)?;
    let header = artifact.as_ref().map(|artifact| artifact.record().work());
    let earlier = header
        .and_then(|header| header.earlier_code().or(header.review.as_ref())?.authors.as_ref());
    let is_run_by_agent =
        ledger.slot(id, cx.now())?.live().is_some_and(|claim| claim.run.is_some())
            && !earlier.into_iter().flatten().any(|author| author.is(&me));
    let mut authors: Vec<Person> = Vec::new();
    for commit in commits_of(repo, work) {
        let is_by_agent = |author: &Person| {
            is_run_by_agent
                && author.is(&me)
                && at_claim.is_none_or(|start| !history::contains(repo, start, commit))
        };
        for author in person::authors_of(repo, commit)? {
            if !authors.contains(&author) && !is_by_agent(&author) && authors.len() < MOST_AUTHORS {
                authors.push(author);
            }
        }
    }
    authors.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(authors)
}

/// Returns as many of the paths as a header has room for, with secrets masked, or None if there are
/// none.
fn first_few<'p>(paths: impl Iterator<Item = &'p String>) -> Option<Vec<String>> {
    const MOST_PATHS: usize = 20;
    let paths = Vec::from_iter(paths.take(MOST_PATHS).map(|path| masked(path)));
    if paths.is_empty() { None } else { Some(paths) }
}

/// Whether `commit` descends from unlanded code that the task has recorded, which says where the
/// work began.
fn has_earlier_code(record: &Record, repo: &Repo, commit: CommitId) -> bool {
    let earlier = unlanded_work(record).filter(|work| work.merged_as.is_none());
    earlier.filter_map(|work| work.commit).any(|old| history::contains(repo, commit, old))
}

/// Stores in `found` the base of the change, and the tasks that it builds on. The commits are
/// listed too if the base alone does not identify them, or another task shares some.
fn record_change(repo: &Repo, attribution: &CommitOwnership, found: &mut Delivery) -> Result<()> {
    let CommitOwnership { change, builds_on, shared_with, .. } = attribution;
    let bases = history::independent(repo, &change.bases);
    found.base = if change.own.is_empty() { Some(change.commit) } else { bases.first().copied() };
    found.builds_on = Some(builds_on.clone()).filter(|ids| !ids.is_empty());
    let is_implied_by_base =
        found.base.is_none() || commits_of(repo, found).len() == change.own.len();
    if is_implied_by_base && shared_with.is_empty() {
        return Ok(());
    }
    if change.own.len() > MOST_LISTED {
        let message =
            format!("the work has over {MOST_LISTED} commits, mixed with those of others");
        return Err(Error::invalid(message)
            .fix("rebase it onto the target branch, and run the command again"));
    }
    found.commits = Some(change.own_ids().collect());
    Ok(())
}

/// Warns if the branch has commits that will not land with this task.
fn warn_of_left_out(cx: &Context, id: &Id, attribution: &CommitOwnership) {
    let Some(newest) = attribution.left_out.last() else { return };
    let commits = count(attribution.left_out.len(), "commit");
    let newest = newest.short();
    let whose = match &attribution.builds_on[..] {
        [] => "from before the claim, or lost by the target branch".into(),
        ids => format!("of {}", list(ids)),
    };
    cx.warn(format!("{id} will land without {commits} {whose}, up to {newest}"));
}

/// Whether another task has been submitted or finished with exactly this commit.
fn is_of_other_work(ledger: &Snapshot, id: &Id, commit: CommitId) -> Result<bool> {
    let catalog = ledger.catalog()?;
    let others = catalog.all().iter().filter(|other| other.id() != id).map(|other| &other.record);
    let mut deliveries =
        others.flat_map(|other| other.done.as_deref().into_iter().chain(&other.work().review));
    Ok(deliveries.any(|delivery| delivery.commit == Some(commit)))
}

/// Warns of uncommitted changes to the task's files, which the record of its work will lack. If the
/// task lists no files, any change counts.
pub fn warn_of_uncommitted(cx: &Context, id: &Id) -> Result<()> {
    let local = cx.peek()?;
    let mut files = local
        .find(id)
        .ok()
        .flatten()
        .map(|artifact| ArtifactSummary::new(&artifact).files)
        .unwrap_or_default();
    files
        .extend(local.slot(id, cx.now())?.live().into_iter().flat_map(|claim| claim.files.clone()));
    let patterns: Vec<Pattern> = files.iter().map(|text| Pattern::new(text)).collect();
    let mut changed = delivery::uncommitted(cx.repo());
    changed.retain(|path| {
        patterns.is_empty() || patterns.iter().any(|pattern| pattern.touches(&Pattern::file(path)))
    });
    if !changed.is_empty() {
        cx.warn(format!(
            "uncommitted changes to {} are not part of what {id} records",
            sample(&changed)
        ));
    }
    Ok(())
}

/// Returns the branch that has the work so far, if an earlier holder named one.
pub fn earlier_branch(slot: &Slot, record: &Record) -> Option<String> {
    let passed = slot.live().and_then(|claim| claim.branch.clone());
    passed.or_else(|| record.work().earlier_code()?.branch.clone())
}

/// Describes where the work's code is, such as "1a2b3c4 on work/TASK-001". Returns None if it has
/// no code.
pub fn describe_location(delivery: &Delivery) -> Option<String> {
    let commit = delivery.merged_as.as_ref().or(delivery.commit.as_ref())?;
    let place = match (&delivery.merged_as, &delivery.branch) {
        (Some(_), Some(branch)) => format!(", merged from {branch}"),
        (None, Some(branch)) => format!(" on {branch}"),
        (_, None) => String::new(),
    };
    let unlisted = delivery
        .unlisted
        .as_ref()
        .map(|paths| format!("; it also changes {}", one_line(&list(paths))));
    Some(format!("{}{place}{}", commit.short(), unlisted.unwrap_or_default()))
}

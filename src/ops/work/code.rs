//! The code that goes with a piece of work.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::git::history;
use crate::git::{Repo, checkout, delivery};
use crate::model::text::sample;
use crate::model::work::Delivery;
use crate::model::{Agent, CommitId, Id, Result};
use crate::model::{Record, Slot};
use crate::ops::context::Context;
use crate::plan::Summary;
use crate::plan::pattern::Pattern;
use crate::plan::rules::Past;
use crate::runner::remote::code_remote;
use crate::runner::target::{Target, TargetView};

#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Whereabouts {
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
}

impl Whereabouts {
    pub fn at(branch: &str, commit: CommitId) -> Self {
        Self { branch: Some(branch.into()), commit: Some(commit.to_string()), ..Self::default() }
    }

    pub fn is_given(&self) -> bool {
        self.branch.is_some() || self.commit.is_some()
    }

    /// Returns the target branch, or None in a repository that has none. Only a submission is
    /// worth asking the remote for.
    fn target<'c>(&self, cx: &'c Context, is_for_review: bool) -> Result<Option<TargetView<'c>>> {
        let target = Target::new(cx, self.onto.as_deref())?;
        match if is_for_review { target.fetch_if_possible() } else { target.last_seen() } {
            Err(error) if target.is_named() && is_for_review => Err(error),
            view => Ok(view.ok()),
        }
    }

    /// A delivery with no commit, if nothing here can be the work.
    pub fn find(&self, cx: &Context, id: &Id, by: Agent, is_for_review: bool) -> Result<Delivery> {
        let (repo, here) = (cx.repo(), checkout::position(cx.repo()));
        let head = history::resolve(repo, "HEAD");
        let mut found = Delivery::new(by, cx.now());
        let target = self.target(cx, is_for_review)?;
        let commit = match (&self.commit, &self.branch) {
            (Some(revision), _) => Some(history::require(repo, revision)?),
            (None, Some(branch)) => {
                let on_remote = code_remote(cx)
                    .and_then(|remote| history::resolve(repo, &format!("{remote}/{branch}")));
                Some(history::require(repo, branch).or_else(|error| on_remote.ok_or(error))?)
            }
            (None, None) => head,
        };
        let Some(commit) = commit else { return Ok(found) };

        let at_claim = commit_at_claim(cx, id)?;
        let has_moved = at_claim != Some(commit);
        let since_claim =
            at_claim.filter(|start| has_moved && history::contains(repo, commit, *start));
        let fork = target.as_ref().and_then(|target| history::merge_base(repo, commit, target.tip));
        let fork = fork.filter(|fork| *fork != commit);
        // A branch with nothing of its own cannot be waiting for a merge.
        let is_named =
            self.commit.is_some() || (self.branch.is_some() && (fork.is_some() || !is_for_review));
        let is_here = head == Some(commit);
        let work = match (fork, &since_claim) {
            _ if is_named => Some(commit),
            (Some(_), _) if has_moved => Some(commit),
            (Some(_), _) if self.only_since_claim || is_of_other_work(cx, id, commit)? => None,
            (Some(_), _) => Some(commit),
            (None, Some(start)) => delivery::last_made_here(repo, *start, commit),
            (None, None) => None,
        };
        if let Some(commit) = work {
            found.branch = self.branch.clone().or(here.branch.filter(|_| is_here));
            found.base = base(repo, target.as_ref(), found.branch.as_deref(), fork, since_claim);
            found.target = target.map(|target| target.name);
            found.commit = Some(commit);
            delivery::add_patch_ids(repo, &mut found);
        }
        Ok(found)
    }
}

/// The last commit before the work. What this clone's default branch had when the claim was taken
/// is earlier work, even if it is not pushed yet.
fn base(
    repo: &Repo,
    target: Option<&TargetView>,
    branch: Option<&str>,
    fork: Option<CommitId>,
    at_claim: Option<CommitId>,
) -> Option<CommitId> {
    let (Some(default), Some(fork), Some(at_claim)) = (target, fork, at_claim) else {
        return fork.or(at_claim);
    };
    if branch == Some(&default.name) {
        return Some(at_claim);
    }
    let local = history::branch_tip(repo, &default.name)
        .and_then(|tip| history::merge_base(repo, at_claim, tip));
    local.filter(|local| history::contains(repo, *local, fork)).or(Some(fork))
}

fn is_of_other_work(cx: &Context, id: &Id, commit: CommitId) -> Result<bool> {
    let catalog = cx.peek()?.catalog()?;
    let others = catalog.all().iter().filter(|other| other.id() != id).map(|other| &other.record);
    let mut deliveries =
        others.flat_map(|other| other.done.as_deref().into_iter().chain(&other.work().review));
    Ok(deliveries.any(|delivery| delivery.commit == Some(commit)))
}

/// Where the code stood when the present claim was taken.
fn commit_at_claim(cx: &Context, id: &Id) -> Result<Option<CommitId>> {
    let local = cx.peek()?;
    let Some(token) = local.slot(id, cx.now())?.live().map(|claim| claim.token) else {
        return Ok(None);
    };
    let mut events = local.history().filter_map(|recorded| recorded.ok()?.revision.event);
    let grant =
        events.find(|event| event.sequence <= token).filter(|event| event.sequence == token);
    let commit = grant.and_then(|event| event.position.commit);
    Ok(commit.and_then(|commit| history::resolve(cx.repo(), &commit)))
}

/// Work that lists no files may be in any of them.
pub fn warn_of_uncommitted(cx: &Context, id: &Id) -> Result<()> {
    let local = cx.peek()?;
    let mut files = local
        .find(id)
        .ok()
        .flatten()
        .map(|artifact| Summary::of(&artifact).files)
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

/// The branch that has the work so far, if an earlier holder named one.
pub fn earlier_branch(slot: &Slot, record: &Record) -> Option<String> {
    let passed = slot.live().and_then(|claim| claim.branch.clone());
    passed.or_else(|| record.work().earlier_code()?.branch.clone())
}

pub fn whereabouts(delivery: &Delivery) -> Option<String> {
    let commit = delivery.merged_as.as_ref().or(delivery.commit.as_ref())?;
    let place = match (&delivery.merged_as, &delivery.branch) {
        (Some(_), Some(branch)) => format!(", merged from {branch}"),
        (None, Some(branch)) => format!(" on {branch}"),
        (_, None) => String::new(),
    };
    Some(format!("{}{place}", commit.short()))
}

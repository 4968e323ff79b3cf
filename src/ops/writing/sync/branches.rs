//! `sync --branches`, which submits work for review on behalf of agents that may push only their
//! own branch.

use std::collections::BTreeSet;

use globset::{Glob, GlobMatcher};

use crate::git::branches::is_branch_name;
use crate::git::history;
use crate::model::text::quoted;
use crate::operation::prelude::*;
use crate::ops::everyday::claim;
use crate::ops::everyday::release::{self, Endings};
use crate::plan::commit_message::closed_ids;
use crate::runner::target::Target;
use crate::services::grant_claim::{ClaimTerms, Ids};
use crate::services::submission::CodeLocation;

/// A piece of work that a pushed branch closes, with that branch and its tip.
#[derive(Serialize)]
pub struct Submitted {
    pub id: Id,
    pub branch: String,
    pub commit: CommitId,
}

/// Fetches the remote's branches that match `glob`, and submits each ID that their new commits name
/// in a `Closes:` line. Returns what was submitted. A submission that is refused gets only a
/// warning.
pub fn submit(
    cx: &Context,
    glob: &str,
    target: &Target,
    actor: &ActorArgs,
) -> Result<Vec<Submitted>> {
    let matcher = branch_matcher(glob)?;
    let target = target.fetch()?;
    let matching = || target.branches.all().filter(|(branch, _)| matcher.is_match(branch));
    target.branches.fetch(matching().map(|(branch, _)| branch))?;
    let mut found: Vec<Submitted> = Vec::new();
    for (branch, commit) in matching() {
        let mut closed = BTreeSet::new();
        for added in history::range(cx.repo(), commit, &[target.tip]).unwrap_or_default() {
            closed.extend(closed_ids(&history::details(cx.repo(), added.id)?.message));
        }
        found.extend(closed.into_iter().map(|id| Submitted { id, branch: branch.into(), commit }));
    }
    found.sort_by(|a, b| a.id.cmp(&b.id));
    let mut submitted = Vec::new();
    for work in found {
        match submit_one(cx, &work, &target.name, actor) {
            Ok(true) => submitted.push(work),
            Ok(false) => {}
            Err(error) if error.code.class() == crate::model::ErrorClass::Refusal => {
                cx.warn(format!("{} was not submitted: {error}", work.branch));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(submitted)
}

/// Compiles a glob of branch names. Refuses one that is malformed, or that starts in a way that no
/// branch's name can.
fn branch_matcher(glob: &str) -> Result<GlobMatcher> {
    let refuse = || {
        Error::invalid(format!("{} is not a pattern of branches, such as 'cloud/*'", quoted(glob)))
    };
    let matcher = Glob::new(glob).map_err(|_| refuse())?.compile_matcher();
    let literal_prefix = glob.split(['*', '?', '[', '{']).next().unwrap_or_default();
    if !is_branch_name(&format!("{literal_prefix}x")) {
        return Err(refuse());
    }
    Ok(matcher)
}

/// Submits a branch for review in the name of the work's holder, and claims the work first if
/// nobody has.
///
/// Returns false, and does nothing, if the work is missing, finished, retired, on hold or claimed
/// by a run, if this commit was submitted before, or if another branch is in review.
fn submit_one(cx: &Context, work: &Submitted, onto: &str, actor: &ActorArgs) -> Result<bool> {
    let Submitted { id, branch, commit } = work;
    let ledger = cx.peek()?;
    let Some(artifact) = ledger.find(id)? else { return Ok(false) };
    let record = artifact.record();
    let header = artifact.record().work();
    let slot = ledger.slot(id, cx.now())?;
    let earlier = header.review.as_ref().or(header.sent_back.as_ref());
    let is_submitted_already =
        earlier.is_some_and(|earlier| earlier.commit.as_ref() == Some(commit));
    let is_in_review_from_other_branch =
        header.review.as_ref().is_some_and(|review| review.branch.as_ref() != Some(branch));
    let is_being_run = slot.live().is_some_and(|claim| claim.run.is_some());
    if record.done.is_some()
        || record.status.is_terminal()
        || header.hold.is_some()
        || is_submitted_already
        || is_in_review_from_other_branch
        || is_being_run
    {
        return Ok(false);
    }

    let holder = slot.live().map(|claim| &claim.agent_id);
    let agent = holder.or(earlier.map(|earlier| &earlier.by)).or(actor.agent.as_ref());
    let actor = ActorArgs { agent: agent.cloned(), token: None };
    let cx = cx.invocation.working_elsewhere().open()?;
    if holder.is_none() {
        let terms = ClaimTerms::default();
        let files = Vec::new();
        claim::Request { ids: Ids::one(id), terms, files, acting: actor.clone() }.run(&cx)?;
    }
    let release = release::Request {
        ids: Ids::one(id),
        ending: Endings { review: true, ..Endings::default() },
        note: None,
        whereabouts: CodeLocation { onto: Some(onto.into()), ..CodeLocation::at(branch, *commit) },
        cost: Default::default(),
        force: false,
        acting: actor,
    };
    release.run(&cx).map(|_| true)
}

//! `sync --branches`: submits work for agents that may push only their own branch.

use std::collections::BTreeSet;

use globset::Glob;

use crate::git::branches::is_branch_name;
use crate::git::history;
use crate::model::text::quoted;
use crate::operation::prelude::*;
use crate::ops::everyday::claim;
use crate::ops::everyday::release::{self, Endings};
use crate::plan::commit_message::closed_ids;
use crate::runner::target::Target;
use crate::services::grant_claim::{ClaimTerms, Ids};
use crate::services::submission::Whereabouts;

#[derive(Serialize)]
pub struct Submitted {
    pub id: Id,
    pub branch: String,
    pub commit: CommitId,
}

pub fn submit(
    cx: &Context,
    glob: &str,
    target: &Target,
    acting: &ActorArgs,
) -> Result<Vec<Submitted>> {
    let refuse = || {
        Error::invalid(format!("{} is not a pattern of branches, such as 'cloud/*'", quoted(glob)))
    };
    let matcher = Glob::new(glob).map_err(|_| refuse())?.compile_matcher();
    let start = glob.split(['*', '?', '[', '{']).next().unwrap_or_default();
    if !is_branch_name(&format!("{start}x")) {
        return Err(refuse());
    }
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
        match submit_one(cx, &work, &target.name, acting) {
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

/// In its holder's name. False if there is nothing new to submit.
fn submit_one(cx: &Context, work: &Submitted, onto: &str, acting: &ActorArgs) -> Result<bool> {
    let Submitted { id, branch, commit } = work;
    let ledger = cx.peek()?;
    let Some(artifact) = ledger.find(id)? else { return Ok(false) };
    let record = artifact.record();
    let header = artifact.record().work();
    let slot = ledger.slot(id, cx.now())?;
    let earlier = header.review.as_ref().or(header.sent_back.as_ref());
    let is_known = earlier.is_some_and(|earlier| earlier.commit.as_ref() == Some(commit));
    let is_from_elsewhere =
        header.review.as_ref().is_some_and(|review| review.branch.as_ref() != Some(branch));
    let is_being_run = slot.live().is_some_and(|claim| claim.run.is_some());
    if record.done.is_some()
        || record.status.is_terminal()
        || header.hold.is_some()
        || is_known
        || is_from_elsewhere
        || is_being_run
    {
        return Ok(false);
    }

    let holder = slot.live().map(|claim| &claim.agent_id);
    let agent = holder.or(earlier.map(|earlier| &earlier.by)).or(acting.agent.as_ref());
    let acting = ActorArgs { agent: agent.cloned(), token: None };
    let cx = cx.invocation.working_elsewhere().open()?;
    if holder.is_none() {
        let terms = ClaimTerms::default();
        let files = Vec::new();
        claim::Request { ids: Ids::one(id), terms, files, acting: acting.clone() }.run(&cx)?;
    }
    let release = release::Request {
        ids: Ids::one(id),
        ending: Endings { review: true, ..Endings::default() },
        note: None,
        whereabouts: Whereabouts { onto: Some(onto.into()), ..Whereabouts::at(branch, *commit) },
        force: false,
        acting,
    };
    release.run(&cx).map(|_| true)
}

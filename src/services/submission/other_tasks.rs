//! Finds other tasks' commits that their headers do not record: those of earlier submissions, of
//! deleted tasks, and of work that is still under way.

use crate::git::{Repo, branches, history};
use crate::ledger::Snapshot;
use crate::model::event::CheckoutPosition;
use crate::model::work::Delivery;
use crate::model::{Action, Claim, CommitId, Id, Result};
use crate::operation::context::Context;
use crate::plan::ledger_view::LedgerView;
use crate::runner::ownership::{CommitOwners, unlanded_work};

/// How many ledger commits back the search for other tasks' earlier work goes.
const MOST_EVENTS: usize = 2000;

/// Adds to `owners` the commits of other tasks that their current headers do not record: their
/// earlier work, and work under way that lies beneath `work`, which belongs to the task `id`.
pub fn add_unrecorded_work(
    cx: &Context,
    ledger: &Snapshot,
    work: &Delivery,
    id: &Id,
    owners: &mut CommitOwners,
) -> Result<()> {
    add_earlier_work(cx.repo(), ledger, id, owners)?;
    let claims = ledger.claims(cx.now())?;
    let Some(own_claim) = claims.get(id).and_then(|slot| slot.live()) else { return Ok(()) };
    for other in claims.values().filter_map(|slot| slot.live()).filter(|other| other.id != *id) {
        if let Some((base, commit)) =
            work_under_way(cx.repo(), ledger, other, own_claim, work, owners.target_tip)
        {
            let under_way = Delivery::new(other.agent_id.clone(), other.claimed_at);
            owners
                .add(&other.id, &Delivery { base: Some(base), commit: Some(commit), ..under_way });
        }
    }
    Ok(())
}

/// Adds to `owners` the work that tasks other than `id` recorded in the ledger's recent history.
fn add_earlier_work(
    repo: &Repo,
    ledger: &Snapshot,
    id: &Id,
    owners: &mut CommitOwners,
) -> Result<()> {
    const RECORDING: [Action; 4] = [Action::Submit, Action::Fail, Action::Hold, Action::Finish];
    for recorded in ledger.history().take(MOST_EVENTS) {
        let recorded = recorded?;
        let Some(event) = &recorded.info.event else { continue };
        // A checkout usually stands on the commit that it records, which saves reading most
        // headers.
        let checked_out = commit_of(&event.position);
        if !RECORDING.iter().any(|action| event.action == *action)
            || checked_out
                .is_some_and(|commit| owners.is_known(commit) || !history::has(repo, commit))
        {
            continue;
        }
        for other in event.ids.iter().filter(|other| *other != id) {
            let Ok(Some(artifact)) = ledger.after(&recorded)?.find(other) else { continue };
            let record = artifact.record();
            for work in unlanded_work(record).chain(record.done.as_deref()) {
                owners.add(other, work);
            }
        }
    }
    Ok(())
}

/// Returns the base and the tip of what the holder of `other_claim` has committed so far, if that
/// lies beneath `work`. `own_claim` is the claim under which `work` was done.
fn work_under_way(
    repo: &Repo,
    ledger: &Snapshot,
    other_claim: &Claim,
    own_claim: &Claim,
    work: &Delivery,
    target_tip: CommitId,
) -> Option<(CommitId, CommitId)> {
    let commit = work.commit?;
    let is_beneath = |tip: &CommitId| *tip != commit && history::contains(repo, commit, *tip);
    let is_same_agent =
        other_claim.agent_id == own_claim.agent_id && other_claim.token < own_claim.token;
    let task_branch_tip =
        history::branch_tip(repo, &format!("work/{}", other_claim.id)).filter(is_beneath);
    if task_branch_tip.is_none() && !is_same_agent {
        return None;
    }
    // What an agent committed on another branch, between taking two tasks, is the first one's.
    let before_own_claim = || {
        let position = ledger.position_at(own_claim.token)?;
        let tip = commit_of(&position).filter(is_beneath)?;
        let mut others = branches::local_names(repo)
            .into_iter()
            .filter(|name| Some(name) != work.branch.as_ref());
        let is_other_branch = position.branch != work.branch
            || others.any(|name| history::branch_tip(repo, &name) == Some(tip));
        if is_other_branch { Some(tip) } else { None }
    };
    let tip = task_branch_tip.or_else(before_own_claim)?;
    let start = commit_of(&ledger.position_at(other_claim.token)?).unwrap_or(target_tip);
    Some((history::merge_base(repo, start, tip)?, tip))
}

fn commit_of(position: &CheckoutPosition) -> Option<CommitId> {
    position.commit.as_ref()?.parse().ok()
}

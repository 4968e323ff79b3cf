//! Finds the commit at which some work began. What lay beneath that commit is not the work's own.

use crate::git::history;
use crate::ledger::Snapshot;
use crate::model::event::{CheckoutPosition, Event};
use crate::model::{Action, CommitId, Id, Result, Slot};
use crate::operation::context::Context;
use crate::plan::rules::LedgerView;
use crate::runner::ownership::unlanded_work;
use crate::runner::target::{Target, TargetView};

/// How far back the ledger is searched for earlier claims on the same work.
const MOST_EVENTS: usize = 5000;

/// Returns where the checkout stood when the present claim was taken.
pub fn position_at_claim(cx: &Context, ledger: &Snapshot, id: &Id) -> Result<CheckoutPosition> {
    let token = ledger.slot(id, cx.now())?.live().map(|claim| claim.token);
    Ok(token.and_then(|token| ledger.position_at(token)).unwrap_or_default())
}

/// Returns the last commit that the work's starting point shares with this clone's own target
/// branch. Up to there it is earlier work, even if that is not pushed or has been removed since.
pub fn on_local_target(
    cx: &Context,
    ledger: &Snapshot,
    target: &TargetView,
    id: &Id,
    at_claim: &CheckoutPosition,
) -> Result<Option<CommitId>> {
    let repo = cx.repo();
    let base_on_target = |position: &CheckoutPosition| {
        let start = history::resolve(repo, position.commit.as_ref()?)?;
        if position.branch.as_ref() == Some(&target.name) {
            return Some(start);
        }
        history::merge_base(repo, start, history::branch_tip(repo, &target.name)?)
    };
    Ok(match base_on_target(at_claim) {
        Some(start) if !history::contains(repo, target.tip, start) => {
            let first = position_at_first_claim(cx, ledger, id)?;
            first.as_ref().and_then(base_on_target).or(Some(start))
        }
        start => start,
    })
}

/// Returns where the holder's checkout stood when they first claimed the work, if they have had it
/// before and have claimed nothing else since. A claim may expire, or be released, in the middle of
/// the work.
fn position_at_first_claim(
    cx: &Context,
    ledger: &Snapshot,
    id: &Id,
) -> Result<Option<CheckoutPosition>> {
    let slot = ledger.slot(id, cx.now())?;
    let Some(claim) = slot.live() else { return Ok(None) };
    let mut first = None;
    let mut released_at = None;
    for recorded in ledger.history().map_while(Result::ok).take(MOST_EVENTS) {
        let is_earlier =
            |event: &&Event| event.sequence < claim.token && event.agent.name == claim.agent_id;
        let Some(event) = recorded.info.event.as_ref().filter(is_earlier) else { continue };
        let action = match event.action.known() {
            // `new --claim` makes the work and claims it in one commit.
            Some(Action::New) if event.ids.contains(id) => {
                let slot = ledger.after(&recorded)?.slot(id, cx.now())?;
                matches!(slot, Slot::Live(_) | Slot::Lapsed(_)).then_some(Action::Claim)
            }
            action => action,
        };
        match (action, event.ids.contains(id)) {
            (Some(Action::Release), true) => released_at = event.position.commit.clone(),
            // The checkout did not move between that claim and its release, so no work began there.
            (Some(Action::Claim), true) if released_at.take() == event.position.commit => break,
            (Some(Action::Claim), true) => first = Some(event.position.clone()),
            (Some(Action::Claim), false) => break,
            (Some(action), true) if action.ends_claim() => break,
            _ => {}
        }
    }
    Ok(first)
}

/// Returns the last commit that `start` shares with the default branch, if the work is meant for
/// another branch. Landing those commits would merge the one branch into the other.
pub fn on_default_branch(cx: &Context, target: &TargetView, start: CommitId) -> Option<CommitId> {
    let default =
        Target::default_branch(cx).last_seen().ok().filter(|it| it.name != target.name)?;
    history::merge_base(cx.repo(), default.tip, start)
}

/// Whether the work was claimed before any of the others began the code that they have recorded.
pub fn was_claimed_before(cx: &Context, ledger: &Snapshot, id: &Id, others: &[Id]) -> bool {
    let Some(own_token) = ledger.slot(id, cx.now()).ok().and_then(|slot| Some(slot.live()?.token))
    else {
        return false;
    };
    others.iter().filter_map(|other| ledger.find(other).ok()?).all(|other| {
        unlanded_work(other.record()).all(|work| work.token.is_none_or(|token| own_token <= token))
    })
}

//! The rules of a claim file.

use super::powers::Power;
use super::step::{FileChange, Step};
use crate::model::claim::Bid;
use crate::model::time::MINUTE;
use crate::model::{Claim, Error, Id, Result, Slot, Ttl};

pub fn check(step: &Step, id: &Id, change: &FileChange) -> Result<()> {
    let read = |bytes: &Option<Vec<u8>>| match bytes {
        Some(bytes) => Slot::read(id, bytes, step.time),
        None => Slot::Empty,
    };
    let before = read(&change.before);
    match read(&change.after) {
        Slot::Unreadable(reason) => {
            Err(Error::invalid(format!("it writes an unreadable claim: {reason}")))
        }
        Slot::Live(claim) => check_grant(step, &before, &claim),
        Slot::Empty if before.is_free() && step.event.swept.contains(id) => Ok(()),
        Slot::Empty | Slot::Lapsed(_) => check_release(step, id, &before),
    }
}

fn check_release(step: &Step, id: &Id, before: &Slot) -> Result<()> {
    let event = step.event;
    step.declares(Power::Release, "releases", id)?;
    let allowed = if step.may(Power::Finish) {
        before.check_finish(id, &event.agent)
    } else {
        before.check_release(id, &event.agent, event.forced)
    };
    allowed.map_err(|refusal| refusal.within("a release with no recorded force"))
}

/// Asks what this agent would have been granted, and compares.
fn check_grant(step: &Step, before: &Slot, claim: &Claim) -> Result<()> {
    let event = step.event;
    step.declares(Power::Grant, "claims", &claim.id)?;
    require!(
        claim.is_held_by(&event.agent),
        "the holder is {}, the trailers say {}",
        claim.agent_id,
        event.agent.name
    );
    let bid = Bid {
        id: &claim.id,
        who: &event.agent,
        ttl: Ttl::try_from(claim.expires_at.since(step.time) / MINUTE)?,
        note: None,
        now: step.time,
        sequence: event.sequence,
    };
    let due = before.acquire(&bid).map_err(|refusal| refusal.within("it takes a live claim"))?;
    let terms = |claim: &Claim| (claim.token, claim.claimed_at, claim.expires_at);
    require!(
        terms(&due) == terms(claim),
        "its token or its times are not those that this commit would grant"
    );
    Ok(())
}

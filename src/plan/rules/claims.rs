//! The rules of a claim file.

use super::powers::Power;
use super::step::{FileChange, ProposedCommit};
use crate::model::claim::ClaimRequest;
use crate::model::time::MINUTE;
use crate::model::{Artifact, Claim, Error, Format, Id, Result, Slot, Ttl};

pub fn check(step: &ProposedCommit, id: &Id, change: &FileChange) -> Result<()> {
    let read = |bytes: &Option<Vec<u8>>| match bytes {
        Some(bytes) => Slot::read(id, bytes, step.time),
        None => Slot::Empty,
    };
    let before = read(&change.before);
    match read(&change.after) {
        Slot::Unreadable(reason) => {
            Err(Error::invalid(format!("it writes an unreadable claim: {reason}")))
        }
        Slot::Live(claim) if step.may(Power::PassClaim) => check_pass(step, &before, &claim),
        Slot::Live(claim) => check_grant(step, &before, &claim),
        Slot::Empty if before.is_free() && step.event.swept.contains(id) => Ok(()),
        Slot::Empty | Slot::Lapsed(_) => check_release(step, id, &before),
    }
}

fn check_release(step: &ProposedCommit, id: &Id, before: &Slot) -> Result<()> {
    let event = step.event;
    step.declares(Power::Release, "releases", id)?;
    let allowed = if step.may(Power::ConcludeForHolder) {
        return check_merged(step, id);
    } else if step.may(Power::Conclude) {
        before.check_finish(id, &event.agent)
    } else {
        before.check_release(id, &event.agent, event.forced)
    };
    allowed.map_err(|refusal| refusal.within("a release with no recorded force"))
}

/// A merge ends only the claim on what it finishes.
fn check_merged(step: &ProposedCommit, id: &Id) -> Result<()> {
    let is_finished = |change: &FileChange| {
        let artifact =
            change.after.as_ref().and_then(|bytes| Artifact::parse(&change.path, bytes).ok());
        artifact.is_some_and(|artifact| artifact.id() == id && artifact.record().done.is_some())
    };
    let is_ticket = matches!(id, Id::Other(_)) && matches!(step.past.find(id), Ok(None));
    require!(
        is_ticket || step.changes.iter().any(is_finished),
        "it ends the claim on {id}, which it does not finish"
    );
    Ok(())
}

fn check_pass(step: &ProposedCommit, before: &Slot, claim: &Claim) -> Result<()> {
    step.declares(Power::PassClaim, "passes on", &claim.id)?;
    before
        .check_finish(&claim.id, &step.event.agent)
        .map_err(|refusal| refusal.within("it passes on another's claim"))?;
    Ttl::try_from(claim.expires_at.since(step.time) / MINUTE)?;
    require!(
        (claim.token, claim.claimed_at) == (step.event.sequence, step.time),
        "its token or its times are not those that this commit would grant"
    );
    check_reserved(step, before, claim)
}

/// Only the very same path counts here, so that a finer test of overlap never faults old commits.
fn check_reserved(step: &ProposedCommit, before: &Slot, claim: &Claim) -> Result<()> {
    let is_new = |path: &&String| before.live().is_none_or(|held| !held.files.contains(path));
    let added: Vec<&String> = claim.files.iter().filter(is_new).collect();
    if added.is_empty() || step.format() == Format::One {
        return Ok(());
    }
    for other in step.past.claims(step.time)?.values().filter_map(Slot::live) {
        if let Some(path) = other.files.iter().find(|path| added.contains(path)) {
            require!(
                other.agent_id == claim.agent_id,
                "it reserves {path}, which {} has",
                other.agent_id
            );
        }
    }
    Ok(())
}

/// Asks what this agent would have been granted, and compares.
fn check_grant(step: &ProposedCommit, before: &Slot, claim: &Claim) -> Result<()> {
    let event = step.event;
    step.declares(Power::Grant, "claims", &claim.id)?;
    require!(
        claim.is_held_by(&event.agent),
        "the holder is {}, the trailers say {}",
        claim.agent_id,
        event.agent.name
    );
    let bid = ClaimRequest {
        id: &claim.id,
        who: &event.agent,
        ttl: Ttl::try_from(claim.expires_at.since(step.time) / MINUTE)?,
        note: None,
        now: step.time,
        sequence: event.sequence,
        wants_new_token: step.format() == Format::Two && claim.token == event.sequence,
    };
    let due = before.acquire(&bid).map_err(|refusal| refusal.within("it takes a live claim"))?;
    let terms = |claim: &Claim| (claim.token, claim.claimed_at, claim.expires_at);
    require!(
        terms(&due) == terms(claim),
        "its token or its times are not those that this commit would grant"
    );
    check_reserved(step, before, claim)
}

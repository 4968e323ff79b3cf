//! The rules for a change to a claim file.

use super::powers::Power;
use super::proposed_commit::{FileChange, ProposedCommit};
use crate::model::claim::ClaimRequest;
use crate::model::time::MINUTE;
use crate::model::{Artifact, Claim, Error, Format, Id, Result, Slot, Ttl};

/// Checks a change to the claim file of `id`: a grant, a pass, a release, or the removal of a
/// lapsed claim.
pub fn check(commit: &ProposedCommit, id: &Id, change: &FileChange) -> Result<()> {
    let read = |bytes: &Option<Vec<u8>>| match bytes {
        Some(bytes) => Slot::read(id, bytes, commit.time),
        None => Slot::Empty,
    };
    let before = read(&change.before);
    match read(&change.after) {
        Slot::Unreadable(reason) => {
            Err(Error::invalid(format!("it writes an unreadable claim: {reason}")))
        }
        Slot::Live(claim) if commit.may(Power::PassClaim) => check_pass(commit, &before, &claim),
        Slot::Live(claim) => check_grant(commit, &before, &claim),
        Slot::Empty if before.is_free() && commit.event.swept.contains(id) => Ok(()),
        Slot::Empty | Slot::Lapsed(_) => check_release(commit, id, &before),
    }
}

/// Checks that the commit may end this claim. That takes the holder, recorded force for a plain
/// release, or a merge of the work.
fn check_release(commit: &ProposedCommit, id: &Id, before: &Slot) -> Result<()> {
    let event = commit.event;
    commit.check_declares(Power::Release, "releases", id)?;
    let allowed = if commit.may(Power::ConcludeForHolder) {
        return check_merged(commit, id);
    } else if commit.may(Power::Conclude) {
        before.check_finish(id, &event.agent)
    } else {
        before.check_release(id, &event.agent, event.forced)
    };
    allowed.map_err(|refusal| refusal.within("a release with no recorded force"))
}

/// Checks that a merge ends only a claim on a ticket, or on an artifact that the same commit
/// finishes.
fn check_merged(commit: &ProposedCommit, id: &Id) -> Result<()> {
    let is_finished = |change: &FileChange| {
        let artifact =
            change.after.as_ref().and_then(|bytes| Artifact::parse(&change.path, bytes).ok());
        artifact.is_some_and(|artifact| artifact.id() == id && artifact.record().done.is_some())
    };
    let is_ticket = matches!(id, Id::Other(_)) && matches!(commit.parent.find(id), Ok(None));
    require!(
        is_ticket || commit.changes.iter().any(is_finished),
        "it ends the claim on {id}, which it does not finish"
    );
    Ok(())
}

/// Checks a claim that is passed to another agent. Its holder must pass it, and it must start
/// afresh with this commit's time and sequence number.
fn check_pass(commit: &ProposedCommit, before: &Slot, claim: &Claim) -> Result<()> {
    commit.check_declares(Power::PassClaim, "passes on", &claim.id)?;
    before
        .check_finish(&claim.id, &commit.event.agent)
        .map_err(|refusal| refusal.within("it passes on another's claim"))?;
    Ttl::try_from(claim.expires_at.since(commit.time) / MINUTE)?;
    require!(
        (claim.token, claim.claimed_at) == (commit.event.sequence, commit.time),
        "its token or its times are not those that this commit would grant"
    );
    check_reserved(commit, before, claim)
}

/// Checks that no path that the claim newly reserves is already reserved by another agent. Only
/// identical paths count, so that a finer test of overlap never makes old commits illegal.
fn check_reserved(commit: &ProposedCommit, before: &Slot, claim: &Claim) -> Result<()> {
    let is_new = |path: &&String| before.live().is_none_or(|current| !current.files.contains(path));
    let added: Vec<&String> = claim.files.iter().filter(is_new).collect();
    if added.is_empty() || commit.format() == Format::One {
        return Ok(());
    }
    for other in commit.parent.claims(commit.time)?.values().filter_map(Slot::live) {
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

/// Checks a new or renewed claim, by comparing it with what `Slot::acquire` would have granted the
/// commit's agent.
fn check_grant(commit: &ProposedCommit, before: &Slot, claim: &Claim) -> Result<()> {
    let event = commit.event;
    commit.check_declares(Power::Grant, "claims", &claim.id)?;
    require!(
        claim.is_held_by(&event.agent),
        "the holder is {}, the trailers say {}",
        claim.agent_id,
        event.agent.name
    );
    let request = ClaimRequest {
        id: &claim.id,
        who: &event.agent,
        ttl: Ttl::try_from(claim.expires_at.since(commit.time) / MINUTE)?,
        note: None,
        now: commit.time,
        sequence: event.sequence,
        wants_new_token: commit.format() == Format::Two && claim.token == event.sequence,
    };
    let expected =
        before.acquire(&request).map_err(|refusal| refusal.within("it takes a live claim"))?;
    let terms = |claim: &Claim| (claim.token, claim.claimed_at, claim.expires_at);
    require!(
        terms(&expected) == terms(claim),
        "its token or its times are not those that this commit would grant"
    );
    check_reserved(commit, before, claim)
}

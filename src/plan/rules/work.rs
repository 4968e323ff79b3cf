//! The rules of the work on an artifact: finishing, review, failures, holds and parts.

use std::collections::HashSet;

use super::powers::Power;
use super::proposed_commit::ProposedCommit;
use crate::model::meta::LANDING;
use crate::model::{Action, Format, Record, Result, layout};
use crate::plan::hierarchy::declared_containers;

/// Checks the changes that an edit makes to the header's `done`, `work` and `part_of` keys.
pub fn check(commit: &ProposedCommit, old: &Record, new: &Record) -> Result<()> {
    if new.done.is_some() && new.done != old.done {
        check_finish(commit, old, new)?;
    }
    // In format 1 these keys mean nothing.
    if commit.format() == Format::One {
        return Ok(());
    }
    if new.work() != old.work() {
        check_work_header(commit, old, new)?;
    }
    if new.part_of != old.part_of {
        check_not_inside_itself(commit, new)?;
    }
    Ok(())
}

/// Whether the commit changes the claim file of this artifact. The rules for claims check that it
/// does so legally.
fn ends_claim(commit: &ProposedCommit, record: &Record) -> bool {
    let is_claim = |path: &str| match layout::LedgerPath::parse(path) {
        Some(layout::LedgerPath::Claim(id)) => id.means(&record.id),
        _ => false,
    };
    commit.changes.iter().any(|change| is_claim(&change.path))
}

/// Checks that work is finished only by a merge that names its commit, by ending a claim on it, or
/// out of review.
fn check_finish(commit: &ProposedCommit, old: &Record, new: &Record) -> Result<()> {
    let id = &new.id;
    commit.check_declares(Power::Finish, "finishes", id)?;
    if commit.event.action == Action::Merge {
        let names_commit = new.done.as_ref().is_some_and(|done| done.merged_as.is_some());
        require!(names_commit, "it calls {id} merged, and names no commit");
        return Ok(());
    }
    let is_in_review = commit.format() == Format::Two && old.work().review.is_some();
    require!(is_in_review || ends_claim(commit, new), "it finishes {id} without a claim on it");
    Ok(())
}

/// Checks a change to the header's `work` key. A submission or a failure must end a claim, a
/// failure must be counted and put the work on hold at the limit, and only `update` or a finish may
/// lift a hold.
fn check_work_header(commit: &ProposedCommit, old: &Record, new: &Record) -> Result<()> {
    let id = &new.id;
    let action = &commit.event.action;
    commit.check_declares(Power::MarkWork, "changes the state of", id)?;
    let before = old.work();
    let after = new.work();
    if after.review.is_some() && after.review != before.review {
        require!(
            *action == Action::Submit && ends_claim(commit, new),
            "it submits {id} without a claim on it"
        );
    }
    if after.failures > before.failures || *action == Action::Fail {
        require!(
            *action == Action::Fail && ends_claim(commit, new),
            "it reports a failure of {id} without a claim on it"
        );
        require!(
            after.failures == before.failures.saturating_add(1),
            "it miscounts the failures of {id}"
        );
        let attempts = commit.parent.meta().settings().work_attempts();
        require!(
            after.failures < attempts || after.hold.is_some(),
            "{id} has failed {attempts} times, and is not on hold"
        );
    }
    let is_lifted =
        after.failures < before.failures || (before.hold.is_some() && after.hold.is_none());
    // Before this feature, a submission lifted a hold.
    let is_by_submission = after.review.is_some() && !commit.parent.meta().has_feature(LANDING);
    require!(
        !is_lifted || *action == Action::Update || new.done.is_some() || is_by_submission,
        "it lifts the hold or forgets the failures of {id}, but its action is `{action}`"
    );
    Ok(())
}

/// Checks that following `part_of` and the containers above it never leads back to the artifact.
fn check_not_inside_itself(commit: &ProposedCommit, record: &Record) -> Result<()> {
    let mut pending = Vec::from_iter(record.part_of.clone());
    let mut seen = HashSet::new();
    while let Some(id) = pending.pop() {
        require!(id != record.id, "it puts {id} inside itself");
        if seen.insert(id.clone())
            && let Ok(Some(container)) = commit.parent.find(&id)
        {
            pending.extend(declared_containers(container.record()).cloned());
        }
    }
    Ok(())
}

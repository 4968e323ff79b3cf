//! The rules for a change to an artifact's file.

use super::powers::Power;
use super::proposed_commit::{FileChange, ProposedCommit};
use super::{decisions, work};
use crate::model::layout::LedgerPath;
use crate::model::meta::{APPROVAL, PEOPLE};
use crate::model::work::WorkHeader;
use crate::model::{Action, Artifact, Error, Format, Id, Meta, Result, Status};
use crate::plan::catalog::ArtifactSummary;
use crate::plan::gate::{self, GateFacts};

/// Checks the creation, edit or deletion of an artifact's file, and returns the artifact's ID.
/// `meta_after` is `ledger.yaml` as the commit leaves it.
pub fn check(
    commit: &ProposedCommit,
    ledger_path: &LedgerPath,
    change: &FileChange,
    meta_after: &Meta,
) -> Result<Id> {
    // Format 1 is parsed strictly, since release 0.1 treats a file with an unknown value as broken.
    let read = |bytes: &Vec<u8>| match meta_after.format {
        Format::One => Artifact::parse_strictly(&change.path, bytes),
        Format::Two => Artifact::parse(&change.path, bytes),
    };
    let Some(after) = change.after.as_ref().map(read).transpose()? else {
        if meta_after.has_feature(APPROVAL)
            && let Some(Ok(before)) = change.before.as_ref().map(read)
        {
            decisions::check_retirement(commit, &commit.parent.as_trusted(before)?)?;
        }
        return check_deletion(commit, change);
    };
    let id = after.id();
    require!(
        ledger_path.is_valid_for(id),
        "the file has the ID {id}, which does not match its path"
    );
    match change.before.as_ref().map(read) {
        None => check_creation(commit, &after, meta_after)?,
        Some(Ok(before)) => {
            check_edit(commit, &commit.parent.as_trusted(before)?, &after, meta_after)?
        }
        Some(Err(_)) => {
            require!(after.record().status == Status::Draft, "a repaired file must be a draft")
        }
    }
    Ok(id.clone())
}

/// Checks that the commit may delete files and names this file's ID, and returns that ID.
fn check_deletion(commit: &ProposedCommit, change: &FileChange) -> Result<Id> {
    let name = change.path.rsplit('/').next().unwrap_or_default();
    match commit.event.ids.iter().find(|id| id.names_file(name)) {
        Some(id) if commit.may(Power::Delete) => Ok(id.clone()),
        _ => Err(Error::invalid("it deletes a file without saying so")),
    }
}

/// Checks a new artifact file. Its number must be covered by the counter, and its ID must be unused
/// unless the commit restores what was deleted. `new` and `reopen` may only create drafts, on
/// which nothing has happened but a request for review.
fn check_creation(commit: &ProposedCommit, artifact: &Artifact, meta_after: &Meta) -> Result<()> {
    let id = artifact.id();
    let record = artifact.record();
    commit.check_declares(Power::Create, "creates", id)?;
    // Format 1 has no tasks, so there a task's ID is like any imported ID, and has no counter.
    let is_numbered =
        matches!(id, Id::Numbered(..)) && (!id.is_task() || meta_after.format == Format::Two);
    require!(!is_numbered || meta_after.covers(id), "it creates {id} without raising the counter");
    let is_fresh = is_numbered && !commit.parent.meta().covers(id);
    if commit.event.action == Action::New || commit.event.action == Action::Reopen {
        // We cannot read the counter of a newer kind, but we can look for the ID itself.
        let is_of_newer_kind =
            commit.format() == Format::Two && !is_numbered && record.kind.is_none();
        require!(is_fresh || is_of_newer_kind, "it reuses the ID {id}");
        let asked = record.work().asked.clone().filter(|_| meta_after.has_feature(PEOPLE));
        let untouched = WorkHeader { asked, ..WorkHeader::default() };
        require!(
            record.status == Status::Draft
                && record.done.is_none()
                && (commit.format() == Format::One || *record.work() == untouched),
            "{id} does not start as a draft"
        );
        if is_fresh {
            return Ok(());
        }
    }
    require!(matches!(commit.parent.find(id), Ok(None)), "it reuses the ID {id}");
    let deleted = if is_fresh { None } else { commit.parent.find_deleted(id)? };
    if commit.event.action == Action::Restore {
        let is_same =
            |old: Artifact| old.body() == artifact.body() && old.record().status == record.status;
        require!(deleted.is_some_and(is_same), "what it restores as {id} is not what was deleted");
    } else {
        require!(deleted.is_none(), "it reuses the ID {id}, which was deleted");
    }
    Ok(())
}

/// Checks an edit of an artifact. Its ID and kind must stay, and changes to its work, its status
/// and an accepted decision must follow their own rules.
fn check_edit(
    commit: &ProposedCommit,
    before: &Artifact,
    after: &Artifact,
    meta_after: &Meta,
) -> Result<()> {
    let id = after.id();
    let old = before.record();
    let new = after.record();
    require!(
        old.id == new.id && old.kind_name() == new.kind_name(),
        "it changes the ID or kind of {}",
        old.id
    );
    commit.check_declares(Power::Edit, "edits", id)?;
    if commit.event.action == Action::Join {
        // What a join brings happened in another ledger, under that ledger's rules. An activation
        // bypasses this ledger's gate, so the commit must record it as force.
        let skips_gate = commit.format() == Format::Two && gate::is_activation(old, new);
        require!(!skips_gate || commit.event.forced, "it accepts {id} with no recorded force");
        return Ok(());
    }
    // An import may correct how it read a record that nobody has changed since.
    let is_untouched =
        old.is_imported && old.updated_at == new.updated_at && before.body() == after.body();
    if commit.event.action == Action::Import && commit.event.forced && is_untouched {
        return Ok(());
    }
    work::check(commit, old, new)?;
    if old.status != new.status {
        check_status_change(commit, before, after, meta_after)?;
    }
    if meta_after.has_feature(APPROVAL) {
        decisions::check_edit(commit, before, after)?;
        if decisions::accepts_new_text(before, after) {
            check_gate(commit, before, after, meta_after)?;
        }
    }
    Ok(())
}

/// Checks a change of status. It must be a legal transition, or a `restore` of the status from
/// before the retirement. A transition to active must also pass the gate.
fn check_status_change(
    commit: &ProposedCommit,
    before: &Artifact,
    after: &Artifact,
    meta_after: &Meta,
) -> Result<()> {
    let id = after.id();
    let status = &after.record().status;
    let Some(status) = status.known() else {
        return Err(Error::invalid(format!(
            "it makes {id} {status}, with no feature that says what that is"
        )));
    };
    if commit.event.action == Action::Restore && before.record().status.is_terminal() {
        let earlier = commit.parent.find_before_retirement(before);
        let was = earlier.map_or(Status::Draft.into(), |earlier| earlier.record().status.clone());
        require!(was == status, "it restores {id} as {status}, but it was {was}");
        return commit.check_declares(Power::ChangeStatus, "restores", id);
    }
    before.record().status.check_move(status, id)?;
    commit.check_declares(Power::ChangeStatus, "changes the status of", id)?;
    if status == Status::Active { check_gate(commit, before, after, meta_after) } else { Ok(()) }
}

/// Checks that the text that the commit accepts passes the gate, unless the commit records force.
fn check_gate(
    commit: &ProposedCommit,
    before: &Artifact,
    after: &Artifact,
    meta_after: &Meta,
) -> Result<()> {
    if commit.event.forced {
        return Ok(());
    }
    // A renewal adds its reason to the body that was approved.
    let is_renewal =
        commit.event.action == Action::Extend && after.body().starts_with(before.body().trim_end());
    let mut approved = before.clone();
    if !is_renewal {
        approved.set_body(after.body())?;
        approved.set("title", &after.record().title)?;
    }
    let has_evidence = cites_evidence(commit, after);
    let facts = match meta_after.has_feature(APPROVAL) {
        true => GateFacts::load(&approved, commit.parent, has_evidence)?,
        false => GateFacts {
            template: commit.parent.template_of(after.record())?,
            ..GateFacts::before_feature(
                &approved,
                commit.parent.verdicts_before_feature(after.id())?,
                &commit.parent.settings()?,
                has_evidence,
            )
        },
    };
    match gate::obstacles(after, &facts).first() {
        Some(obstacle) => Err(Error::invalid(format!(
            "it skips the gate with no recorded force: {}",
            obstacle.message
        ))),
        None => Ok(()),
    }
}

/// Whether the commit's `Evidence` trailer names evidence that has a verdict, is linked with the
/// artifact and is not retired.
fn cites_evidence(commit: &ProposedCommit, artifact: &Artifact) -> bool {
    let Some(cited) = &commit.event.evidence else { return false };
    let Ok(Some(evidence)) = commit.parent.find(cited) else { return false };
    let is_linked = evidence.record().links_to(artifact.id()) || artifact.record().links_to(cited);
    // Release 0.1 accepted retired evidence, and its commits stay legal.
    let stands = commit.format() == Format::One || !evidence.record().status.is_terminal();
    is_linked && stands && ArtifactSummary::new(&evidence).evidence.is_some()
}

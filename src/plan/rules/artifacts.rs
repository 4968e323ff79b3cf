//! The rules of an artifact's file.

use super::powers::Power;
use super::step::{FileChange, ProposedCommit};
use super::{decisions, work};
use crate::model::layout::LedgerPath;
use crate::model::meta::APPROVAL;
use crate::model::{Action, Artifact, Error, Format, Id, Meta, Result, Status};
use crate::plan::catalog::ArtifactSummary;
use crate::plan::gate::{self, GateFacts};

/// Returns the ID that the file holds, or held.
pub fn check(
    step: &ProposedCommit,
    place: &LedgerPath,
    change: &FileChange,
    meta_after: &Meta,
) -> Result<Id> {
    // To release 0.1, a file with a value that it does not know is broken.
    let read = |bytes: &Vec<u8>| match meta_after.format {
        Format::One => Artifact::parse_strictly(&change.path, bytes),
        Format::Two => Artifact::parse(&change.path, bytes),
    };
    let Some(after) = change.after.as_ref().map(read).transpose()? else {
        if let Some(Ok(before)) =
            change.before.as_ref().filter(|_| meta_after.has_feature(APPROVAL)).map(read)
        {
            decisions::check_retirement(step, &step.past.as_trusted(before)?)?;
        }
        return check_deletion(step, change);
    };
    let id = after.id();
    require!(place.suits(id), "the file holds {id}, which does not belong there");
    match change.before.as_ref().map(read) {
        None => check_creation(step, &after, meta_after)?,
        Some(Ok(before)) => check_edit(step, &step.past.as_trusted(before)?, &after, meta_after)?,
        Some(Err(_)) => {
            require!(after.record().status == Status::Draft, "a mended file must be a draft")
        }
    }
    Ok(id.clone())
}

fn check_deletion(step: &ProposedCommit, change: &FileChange) -> Result<Id> {
    let name = change.path.rsplit('/').next().unwrap_or_default();
    match step.event.ids.iter().find(|id| id.names_file(name)) {
        Some(id) if step.may(Power::Delete) => Ok(id.clone()),
        _ => Err(Error::invalid("it deletes a file without saying so")),
    }
}

fn check_creation(step: &ProposedCommit, artifact: &Artifact, meta_after: &Meta) -> Result<()> {
    let id = artifact.id();
    let record = artifact.record();
    step.declares(Power::Create, "creates", id)?;
    // To format 1, a task's ID is like any that was imported.
    let is_numbered =
        matches!(id, Id::Numbered(..)) && (!id.is_task() || meta_after.format == Format::Two);
    require!(!is_numbered || meta_after.covers(id), "it creates {id} without raising the counter");
    let is_fresh = is_numbered && !step.past.meta().covers(id);
    if step.event.action == Action::New || step.event.action == Action::Reopen {
        // We cannot read the counter of a newer kind, but we can look for the ID itself.
        let is_of_newer_kind =
            step.format() == Format::Two && !is_numbered && record.kind.is_none();
        require!(is_fresh || is_of_newer_kind, "it reuses the ID {id}");
        require!(
            record.status == Status::Draft
                && record.done.is_none()
                && (step.format() == Format::One || *record.work() == Default::default()),
            "{id} does not start as a draft"
        );
        if is_fresh {
            return Ok(());
        }
    }
    require!(matches!(step.past.find(id), Ok(None)), "it reuses the ID {id}");
    let deleted = if is_fresh { None } else { step.past.find_deleted(id)? };
    if step.event.action == Action::Restore {
        let is_same =
            |old: Artifact| old.body() == artifact.body() && old.record().status == record.status;
        require!(deleted.is_some_and(is_same), "what it restores as {id} is not what was deleted");
    } else {
        require!(deleted.is_none(), "it reuses the ID {id}, which was deleted");
    }
    Ok(())
}

fn check_edit(
    step: &ProposedCommit,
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
    step.declares(Power::Edit, "edits", id)?;
    if step.event.action == Action::Join {
        // What it brings happened in another ledger, under that one's rules. This one's gate did
        // not see it, which the commit must say.
        let skips_gate = step.format() == Format::Two && gate::is_activation(old, new);
        require!(!skips_gate || step.event.forced, "it activates {id} with no recorded force");
        return Ok(());
    }
    // An import may correct how it read a record that nobody has changed since.
    let is_untouched =
        old.is_imported && old.updated_at == new.updated_at && before.body() == after.body();
    if step.event.action == Action::Import && step.event.forced && is_untouched {
        return Ok(());
    }
    work::check(step, old, new)?;
    if old.status != new.status {
        check_move(step, before, after, meta_after)?;
    }
    if meta_after.has_feature(APPROVAL) {
        decisions::check_edit(step, before, after)?;
        if decisions::accepts_new_text(before, after) {
            check_gate(step, before, after, meta_after)?;
        }
    }
    Ok(())
}

fn check_move(
    step: &ProposedCommit,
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
    if step.event.action == Action::Restore && before.record().status.is_terminal() {
        let earlier = step.past.find_before_retirement(before);
        let was = earlier.map_or(Status::Draft.into(), |earlier| earlier.record().status.clone());
        require!(was == status, "it restores {id} as {status}, but it was {was}");
        return step.declares(Power::ChangeStatus, "restores", id);
    }
    before.record().status.check_move(status, id)?;
    step.declares(Power::ChangeStatus, "changes the status of", id)?;
    if status == Status::Active { check_gate(step, before, after, meta_after) } else { Ok(()) }
}

fn check_gate(
    step: &ProposedCommit,
    before: &Artifact,
    after: &Artifact,
    meta_after: &Meta,
) -> Result<()> {
    if step.event.forced {
        return Ok(());
    }
    // A renewal adds its reason to the body that was approved.
    let is_renewal =
        step.event.action == Action::Extend && after.body().starts_with(before.body().trim_end());
    let mut approved = before.clone();
    if !is_renewal {
        approved.set_body(after.body())?;
        approved.set("title", &after.record().title)?;
    }
    let has_evidence = cites_evidence(step, after);
    let case = match meta_after.has_feature(APPROVAL) {
        true => GateFacts::of(&approved, step.past, has_evidence)?,
        false => GateFacts {
            template: step.past.template_of(after.record())?,
            ..GateFacts::before_feature(
                &approved,
                step.past.verdicts_before_feature(after.id())?,
                &step.past.settings()?,
                has_evidence,
            )
        },
    };
    match gate::obstacles(after, &case).first() {
        Some(obstacle) => Err(Error::invalid(format!(
            "it skips the gate with no recorded force: {}",
            obstacle.message
        ))),
        None => Ok(()),
    }
}

fn cites_evidence(step: &ProposedCommit, artifact: &Artifact) -> bool {
    let Some(cited) = &step.event.evidence else { return false };
    let Ok(Some(evidence)) = step.past.find(cited) else { return false };
    let is_linked = evidence.record().links_to(artifact.id()) || artifact.record().links_to(cited);
    // Release 0.1 took retired evidence, and its commits stay legal.
    let stands = step.format() == Format::One || !evidence.record().status.is_terminal();
    is_linked && stands && ArtifactSummary::of(&evidence).evidence.is_some()
}

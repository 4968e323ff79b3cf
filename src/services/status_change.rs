//! Changes an artifact's status. Every command does so through this module, so that the gate is
//! always applied.

use crate::ledger::partial_catalog::{CatalogQuestion, catalog_for};
use crate::model::meta::APPROVAL;
use crate::model::text::{joined, list};
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Agent, Artifact, Kind, Link, NamedStatus, Relation, Status};
use crate::operation::prelude::*;
use crate::plan::gate::{self, GateFacts, Obstacle, will_supersede};
use crate::plan::{Catalog, graph, text_digests};

/// What a command brings to the gate: whether it forces its way past, and what it knows of
/// unrecorded evidence.
#[derive(Default)]
pub struct Gate {
    pub force: bool,
    /// Linked evidence that might count once its working file is recorded.
    edited_evidence: Vec<Id>,
}

impl Gate {
    /// Prepares to take `id` through the gate. Only a person may force it. This reads working
    /// files, so call it before the write begins.
    pub fn prepare(cx: &Context, id: &Id, force: bool) -> Result<Self> {
        if force {
            cx.require_person("skip the gate")?;
        }
        let local = cx.peek()?;
        let Ok(Some(artifact)) = local.find(id) else {
            return Ok(Self { force, ..Self::default() });
        };
        let catalog = catalog_for(&local, &artifact, &[CatalogQuestion::Score])?;
        let mut evidence = catalog.neighbours(artifact.record());
        evidence.retain(|summary| summary.record.is(Kind::Evidence));
        let edited = Refresher::new(cx).edited(&local, evidence)?;
        Ok(Self {
            force,
            edited_evidence: edited.iter().map(|summary| summary.id().clone()).collect(),
        })
    }

    /// Returns what keeps the artifact from being accepted. If evidence is linked but does not
    /// count yet, the suggested fix is to edit or record that evidence.
    pub fn obstacles(
        &self,
        catalog: &Catalog,
        facts: &GateFacts,
        artifact: &Artifact,
    ) -> Vec<Obstacle> {
        let mut obstacles = gate::obstacles(artifact, facts);
        let lacks_evidence = facts.lacks_evidence();
        let neighbours = catalog.neighbours(artifact.record());
        let linked_evidence = neighbours.iter().find(|summary| summary.record.is(Kind::Evidence));
        if lacks_evidence
            && let Some((no_evidence, linked_evidence)) = obstacles.last_mut().zip(linked_evidence)
        {
            no_evidence.fix = match self.edited_evidence.first() {
                Some(edited) => step("update").on(edited),
                None => step("edit").on(linked_evidence.id()),
            };
        }
        obstacles
    }

    /// Fails if there are obstacles, unless the gate is forced. Returns the obstacles that force
    /// has bypassed.
    fn pass(
        &self,
        edit: &mut LedgerEdit,
        catalog: &Catalog,
        facts: &GateFacts,
        artifact: &Artifact,
    ) -> Result<Vec<Obstacle>> {
        let id = artifact.id();
        let obstacles = self.obstacles(catalog, facts, artifact);
        let Some(first) = obstacles.first() else { return Ok(obstacles) };
        if self.force {
            edit.tx.record_force();
            return Ok(obstacles);
        }
        let reasons = joined(obstacles.iter().map(|obstacle| &obstacle.message), "; ");
        let message = format!("{id} cannot be accepted: {reasons}");
        Err(Error::new(ErrorCode::ValidationFailed, message, first.fix.clone())
            .with("id", id)
            .with("obstacles", &obstacles))
    }
}

/// Gives the artifact the status `to`, and fails if that transition is not allowed. Returns the
/// obstacles of the gate that force has bypassed.
pub fn move_to(
    edit: &mut LedgerEdit,
    artifact: &mut Artifact,
    to: impl Into<NamedStatus>,
    gate: &Gate,
) -> Result<Vec<Obstacle>> {
    let id = artifact.id().clone();
    let NamedStatus { status, is_rejected } = to.into();
    let was_draft = artifact.record().status == Status::Draft;
    if is_rejected && !was_draft {
        let message = format!(
            "{id} is {}, and only a draft can be rejected",
            artifact.record().status_name()
        );
        let fix = match artifact.record().status.is_terminal() {
            true => step("get").on(&id),
            false => step("deprecate").on(&id).with("reason", "<why>"),
        };
        return Err(Error::new(ErrorCode::InvalidTransition, message, fix).with("id", id));
    }
    // Work that is no draft holds nothing up, so this would free what waits for it, and hide a hold.
    if edit.tx.author.is_under_run && (id.is_task() || artifact.record().work().hold.is_some()) {
        return Err(Error::only_for_a_person(&format!("change the status of {id}")));
    }
    if artifact.record().is_rejected && status == Status::Active {
        let message = format!("{id} was rejected, so it cannot be accepted");
        return Err(Error::new(ErrorCode::InvalidTransition, message, step("restore").on(&id))
            .with("id", &id)
            .with("status", Status::Deprecated));
    }
    artifact.record().status.check_move(status, &id)?;
    if status == Status::Active {
        return activate(edit, artifact, gate);
    }
    if status.is_terminal() {
        tell_approvers(edit, artifact, &format!("It is now {status}."))?;
    }
    set_status(artifact, status)?;
    if is_rejected {
        artifact.set("rejected", true)?;
        mark_decided(edit, artifact, Vec::new())?;
    }
    Ok(Vec::new())
}

/// Accepts a draft, a stale decision or an amended one, if it passes the gate. Returns the
/// obstacles that force has bypassed.
pub fn activate(
    edit: &mut LedgerEdit,
    artifact: &mut Artifact,
    gate: &Gate,
) -> Result<Vec<Obstacle>> {
    let catalog = edit.ledger().catalog()?;
    let evidence = catalog.evidence(artifact.record()).next().map(|(summary, _)| summary);
    if let Some(evidence) = evidence {
        edit.tx.cite(evidence.id());
    }
    let facts = GateFacts::load(artifact, edit.ledger(), evidence.is_some())?;
    if (facts.involved.is_some() || facts.verdicts.approvals > 0)
        && artifact.record().kind.is_some_and(Kind::is_gated)
    {
        edit.tx.meta.require(APPROVAL);
    }
    let was_draft = artifact.record().status == Status::Draft;
    let is_new_text = was_draft || text_digests::is_amended(artifact);
    artifact.set("status", Status::Active)?;
    let bypassed = gate.pass(edit, &catalog, &facts, artifact)?;
    if text_digests::is_accepted(artifact) {
        artifact.set("accepted_as", text_digests::text_digest(artifact))?;
    }
    if is_new_text {
        mark_decided(edit, artifact, facts.verdicts.approved_by)?;
    }
    if was_draft {
        retire_what_it_replaces(edit, artifact)?;
    }
    Ok(bypassed)
}

/// Supersedes the artifacts that `new` lists in `will_supersede`, and clears that list. The command
/// `supersede` puts this off until the replacement is accepted.
fn retire_what_it_replaces(edit: &mut LedgerEdit, new: &mut Artifact) -> Result<()> {
    for id in will_supersede(new) {
        let is_in_force =
            edit.ledger().find(&id)?.is_some_and(|old| old.record().status.is_in_force());
        if is_in_force && id != *new.id() {
            let mut old = edit.load(&id)?.artifact;
            supersede(edit, &mut old, new)?;
            edit.save(&mut old)?;
        }
    }
    new.set("will_supersede", ())
}

/// Marks `old` as superseded by `new`, and links the two unless that would make a cycle. Without
/// force, it fails if `old` was accepted by approval and `new` has not passed the same gate.
pub fn supersede(edit: &mut LedgerEdit, old: &mut Artifact, new: &mut Artifact) -> Result<()> {
    let id = old.id().clone();
    let by = new.id().clone();
    old.record().status.check_move(Status::Superseded, &id)?;
    if !gate::may_replace(new, old, edit.ledger())? {
        if !edit.tx.is_forced() {
            return Err(cannot_replace(new, &id));
        }
        tell_approvers(
            edit,
            old,
            &format!("It is superseded by {by}, which was accepted by force."),
        )?;
    }
    set_status(old, Status::Superseded)?;
    old.set("superseded_by", &by)?;
    if graph::check_acyclic(&edit.ledger().catalog()?, &by, &id).is_ok() {
        new.add_link(&Link::new(Relation::Supersedes, &id))?;
    } else {
        edit.warn(format!("{id} depends on {by}, so they were not linked"));
    }
    Ok(())
}

/// Returns the error for superseding an approved decision with one that has not passed the same
/// gate.
pub fn cannot_replace(new: &Artifact, old: &Id) -> Error {
    let by = new.id();
    let message = format!(
        "{old} was accepted by approval, so only a decision that has passed the same gate can supersede it"
    );
    let fix = match new.record().kind.is_some_and(Kind::is_gated) {
        true => step("review").on(by).with("ask", "<name>"),
        false => step("new").on("adr").on("<title>"),
    };
    Error::new(ErrorCode::ValidationFailed, message, fix).with("id", old)
}

/// Sets the status. An accepted decision that is being retired keeps the digest of its text, so
/// that a later edit shows.
fn set_status(artifact: &mut Artifact, status: Status) -> Result<()> {
    if text_digests::is_accepted(artifact)
        && artifact.record().accepted_as.is_none()
        && status.is_terminal()
    {
        artifact.set("accepted_as", text_digests::text_digest(artifact))?;
    }
    artifact.set("status", status)
}

/// Records the write as forced, and adds `message` to the decision's thread for its approvers, if
/// the decision is in force by approval. Call it before retiring or deleting one.
pub fn tell_approvers(edit: &mut LedgerEdit, decision: &Artifact, message: &str) -> Result<()> {
    if gate::approvers_in_force(decision, edit.ledger())?.is_empty() {
        return Ok(());
    }
    edit.tx.meta.require(APPROVAL);
    edit.tx.record_force();
    let entry = Comment {
        person: edit.person_behind(),
        ..Comment::new(edit.who().name, edit.now(), CommentKind::Retired, message)
    };
    // A thread that is full must not keep a decision in force.
    edit.tx.add_comment(decision.id(), &entry).map(drop)
}

/// Records when the artifact was decided, and clears its requests for review. A decision also gets
/// the caller and `approvers` as its deciders, in place of any that the draft listed.
fn mark_decided(
    edit: &mut LedgerEdit,
    artifact: &mut Artifact,
    approvers: Vec<Agent>,
) -> Result<()> {
    let record = artifact.record();
    let mut listed = if record.decided_at.is_none() { record.deciders.clone() } else { Vec::new() };
    artifact.set("decided_at", edit.now())?;
    artifact.update_work(|header| {
        header.asked = None;
        header.was_asked_for = None;
    })?;
    if !artifact.record().kind.is_some_and(Kind::is_decision) {
        return Ok(());
    }
    let mut deciders = vec![edit.who().name];
    deciders.extend(approvers.into_iter().filter(|name| *name != edit.who().name));
    listed.retain(|name| !deciders.iter().any(|decider| decider.is(name)));
    if !listed.is_empty() {
        edit.warn(format!(
            "{} gave no approval, and so is no longer among the deciders of {}",
            list(listed),
            artifact.id()
        ));
    }
    artifact.set("deciders", deciders)?;
    mark_code_as_seen(edit, artifact)
}

/// Records the checkout's current commit in the artifact. `drift` counts the commits that came
/// after it.
pub fn mark_code_as_seen(edit: &LedgerEdit, artifact: &mut Artifact) -> Result<()> {
    artifact.set("code_commit", &edit.tx.author.position.commit)
}

//! The one way by which any command changes a status.

use crate::ledger::partial_catalog::{Question, catalog_for};
use crate::model::meta::APPROVAL;
use crate::model::text::{joined, list};
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Agent, Artifact, Kind, Link, NamedStatus, Relation, Status};
use crate::operation::prelude::*;
use crate::plan::gate::{self, GateFacts, Obstacle, will_supersede};
use crate::plan::{Catalog, graph, text_digests};

/// How a command comes to the gate.
#[derive(Default)]
pub struct Gate {
    pub force: bool,
    /// Linked evidence that might count once its working file is recorded.
    edited_evidence: Vec<Id>,
}

impl Gate {
    /// Reads working files, so it comes before the write.
    pub fn approach(cx: &Context, id: &Id, force: bool) -> Result<Self> {
        if force {
            cx.require_person("skip the gate")?;
        }
        let local = cx.peek()?;
        let Ok(Some(artifact)) = local.find(id) else {
            return Ok(Self { force, ..Self::default() });
        };
        let catalog = catalog_for(&local, &artifact, &[Question::Score])?;
        let mut evidence = catalog.neighbours(artifact.record());
        evidence.retain(|summary| summary.record.is(Kind::Evidence));
        let edited = Refresher::of(cx).edited(&local, evidence)?;
        Ok(Self {
            force,
            edited_evidence: edited.iter().map(|summary| summary.id().clone()).collect(),
        })
    }

    /// Where evidence is linked but does not count yet, the fix is about that.
    pub fn obstacles(
        &self,
        catalog: &Catalog,
        case: &GateFacts,
        artifact: &Artifact,
    ) -> Vec<Obstacle> {
        let mut obstacles = gate::obstacles(artifact, case);
        let lacks_evidence = case.lacks_evidence();
        let neighbours = catalog.neighbours(artifact.record());
        let silent = neighbours.iter().find(|summary| summary.record.is(Kind::Evidence));
        if lacks_evidence && let Some((no_evidence, silent)) = obstacles.last_mut().zip(silent) {
            no_evidence.fix = match self.edited_evidence.first() {
                Some(edited) => step("update").on(edited),
                None => step("edit").on(silent.id()),
            };
        }
        obstacles
    }

    /// Refuses unless the gate is open or forced. Returns the obstacles that force got it past.
    fn pass(
        &self,
        w: &mut LedgerEdit,
        catalog: &Catalog,
        case: &GateFacts,
        artifact: &Artifact,
    ) -> Result<Vec<Obstacle>> {
        let id = artifact.id();
        let obstacles = self.obstacles(catalog, case, artifact);
        let Some(first) = obstacles.first() else { return Ok(obstacles) };
        if self.force {
            w.tx.record_force();
            return Ok(obstacles);
        }
        let reasons = joined(obstacles.iter().map(|obstacle| &obstacle.message), "; ");
        let message = format!("{id} cannot be activated: {reasons}");
        Err(Error::new(ErrorCode::ValidationFailed, message, first.fix.clone())
            .with("id", id)
            .with("obstacles", &obstacles))
    }
}

/// Returns the obstacles that force got it past.
pub fn move_to(
    w: &mut LedgerEdit,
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
    artifact.record().status.check_move(status, &id)?;
    if status == Status::Active {
        return activate(w, artifact, gate);
    }
    if status.is_terminal() {
        tell_approvers(w, artifact, &format!("It is now {status}."))?;
    }
    set_status(artifact, status)?;
    if is_rejected {
        artifact.set("rejected", true)?;
        mark_decided(w, artifact, Vec::new())?;
    }
    Ok(Vec::new())
}

/// Takes a draft, a stale decision or an amended one through the gate. Returns the obstacles that
/// force got it past.
pub fn activate(w: &mut LedgerEdit, artifact: &mut Artifact, gate: &Gate) -> Result<Vec<Obstacle>> {
    let catalog = w.ledger().catalog()?;
    let evidence = catalog.evidence(artifact.record()).next().map(|(summary, _)| summary);
    if let Some(evidence) = evidence {
        w.tx.cite(evidence.id());
    }
    let case = GateFacts::of(artifact, w.ledger(), evidence.is_some())?;
    if (case.involved.is_some() || case.verdicts.approvals > 0)
        && artifact.record().kind.is_some_and(Kind::is_gated)
    {
        w.tx.meta.require(APPROVAL);
    }
    let was_draft = artifact.record().status == Status::Draft;
    let is_new_text = was_draft || text_digests::is_amended(artifact);
    artifact.set("status", Status::Active)?;
    let skipped = gate.pass(w, &catalog, &case, artifact)?;
    if text_digests::is_accepted(artifact) {
        artifact.set("accepted_as", text_digests::text_digest(artifact))?;
    }
    if is_new_text {
        mark_decided(w, artifact, case.verdicts.approved_by)?;
    }
    if was_draft {
        retire_what_it_replaces(w, artifact)?;
    }
    Ok(skipped)
}

/// `supersede` leaves this to the day on which the replacement is accepted.
fn retire_what_it_replaces(w: &mut LedgerEdit, new: &mut Artifact) -> Result<()> {
    for id in will_supersede(new) {
        let is_in_force =
            w.ledger().find(&id)?.is_some_and(|old| old.record().status.is_in_force());
        if is_in_force && id != *new.id() {
            let mut old = w.load(&id)?.artifact;
            supersede(w, &mut old, new)?;
            w.save(&mut old)?;
            w.warn(format!("{id} is now superseded by {}", new.id()));
        }
    }
    new.set("will_supersede", ())
}

pub fn supersede(w: &mut LedgerEdit, old: &mut Artifact, new: &mut Artifact) -> Result<()> {
    let id = old.id().clone();
    let by = new.id().clone();
    old.record().status.check_move(Status::Superseded, &id)?;
    if !gate::may_replace(new, old, w.ledger())? {
        if !w.tx.is_forced() {
            return Err(cannot_replace(new, &id));
        }
        tell_approvers(w, old, &format!("It is superseded by {by}, which was accepted by force."))?;
    }
    set_status(old, Status::Superseded)?;
    old.set("superseded_by", &by)?;
    if graph::check_acyclic(&w.ledger().catalog()?, &by, &id).is_ok() {
        new.add_link(&Link::new(Relation::Supersedes, &id))?;
    } else {
        w.warn(format!("{id} depends on {by}, so they were not linked"));
    }
    Ok(())
}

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

/// A decision that is retired keeps the digest of its text, so that a later edit shows.
fn set_status(artifact: &mut Artifact, status: Status) -> Result<()> {
    if text_digests::is_accepted(artifact)
        && artifact.record().accepted_as.is_none()
        && status.is_terminal()
    {
        artifact.set("accepted_as", text_digests::text_digest(artifact))?;
    }
    artifact.set("status", status)
}

/// If an approved decision is about to be retired or deleted, records that as force, and tells its approvers.
pub fn tell_approvers(w: &mut LedgerEdit, decision: &Artifact, what: &str) -> Result<()> {
    if gate::approvers_in_force(decision, w.ledger())?.is_empty() {
        return Ok(());
    }
    w.tx.meta.require(APPROVAL);
    w.tx.record_force();
    let entry = Comment {
        person: w.person_behind(),
        ..Comment::new(w.who().name, w.now(), CommentKind::Retired, what)
    };
    // A thread that is full must not keep a decision in force.
    w.tx.append_to_thread(decision.id(), &entry.render()).map(drop)
}

/// Records who has decided, and when. Whatever the draft said of that is replaced.
fn mark_decided(w: &mut LedgerEdit, artifact: &mut Artifact, approvers: Vec<Agent>) -> Result<()> {
    let listed =
        Some(&artifact.record().deciders).filter(|_| artifact.record().decided_at.is_none());
    let mut listed = listed.cloned().unwrap_or_default();
    artifact.set("decided_at", w.now())?;
    artifact.mark_work(|marks| {
        marks.asked = None;
        marks.was_asked_for = None;
    })?;
    if !artifact.record().kind.is_some_and(Kind::is_decision) {
        return Ok(());
    }
    let mut deciders = vec![w.who().name];
    deciders.extend(approvers.into_iter().filter(|name| *name != w.who().name));
    listed.retain(|name| !deciders.iter().any(|decider| decider.is(name)));
    if !listed.is_empty() {
        w.warn(format!(
            "{} gave no approval, and so is no longer among the deciders of {}",
            list(listed),
            artifact.id()
        ));
    }
    artifact.set("deciders", deciders)?;
    mark_code_as_seen(w, artifact)
}

/// `drift` counts the commits that came after this one.
pub fn mark_code_as_seen(w: &LedgerEdit, artifact: &mut Artifact) -> Result<()> {
    artifact.set("code_commit", &w.tx.author.position.commit)
}

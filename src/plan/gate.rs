//! The gate: the checks that a draft must pass to be accepted. Every way of making an artifact
//! active uses this module.

use super::approval::{Reviews, Verdicts, approvers_of_decision};
use super::ledger_view::LedgerView;
use super::outline::Outline;
use super::template::Template;
use super::validate::{Severity, is_stub, validate};
use crate::model::hint::{Hint, prose, step};
use crate::model::record::texts_of;
use crate::model::settings::GateRequirement;
use crate::model::text::{count, list};
use crate::model::thread::Comment;
use crate::model::{Agent, Artifact, Id, Kind, Record, Result, Settings, Status};

const MIN_BODY_BYTES: usize = 100;

/// One reason why an artifact may not be accepted yet, with its fix.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Obstacle {
    pub message: String,
    pub fix: Hint,
}

/// Why a person is involved in a decision, so that evidence alone does not open the gate.
#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub enum PersonInvolved {
    #[display("a review was asked for")]
    Asked,
    #[display("an earlier text was approved")]
    ApprovedBefore,
    #[display("it replaces an approved decision")]
    Replaces,
    #[display("it takes up a decision that was reviewed")]
    Reopens,
    #[display("the ledger has keys")]
    Keys,
}

/// The facts, other than an artifact's own text, on which the gate decides.
pub struct GateFacts {
    pub has_evidence: bool,
    pub verdicts: Verdicts,
    /// The team's template for the artifact's kind, if it has one.
    pub template: Option<Template>,
    /// Why evidence alone is not enough, if a person is involved.
    pub involved: Option<PersonInvolved>,
    pub requirement: GateRequirement,
}

impl GateFacts {
    /// Reads the facts from a ledger. `artifact` must be as it is before it is accepted.
    pub fn load(artifact: &Artifact, ledger: &dyn LedgerView, has_evidence: bool) -> Result<Self> {
        let reviews = Reviews::load(ledger, artifact)?;
        let involved = why_person_is_involved(artifact, ledger)?;
        Ok(Self {
            template: ledger.template_of(artifact.record())?,
            ..Self::new(artifact, &reviews, &ledger.settings()?, involved, has_evidence)
        })
    }

    /// Builds the facts from reviews and settings that are already loaded, with no team template.
    pub fn new(
        artifact: &Artifact,
        reviews: &Reviews,
        settings: &Settings,
        involved: Option<PersonInvolved>,
        has_evidence: bool,
    ) -> Self {
        let backing = settings.gate_requirement(involved.is_some());
        Self {
            has_evidence,
            verdicts: reviews.on_text(artifact),
            template: None,
            involved,
            requirement: backing,
        }
    }

    /// Builds the facts by the rules of a ledger that lacks the feature `approval`, in order to
    /// judge old history. Under those rules, evidence opened the gate whoever was involved, and
    /// even against an objection.
    pub fn before_feature(
        artifact: &Artifact,
        mut verdicts: Vec<Comment>,
        settings: &Settings,
        has_evidence: bool,
    ) -> Self {
        verdicts.iter_mut().for_each(|comment| comment.commit = None);
        let reviews = Reviews { entries: verdicts, allows_self: false };
        let mut facts = Self::new(artifact, &reviews, settings, None, has_evidence);
        if facts.requirement.is_met(0, has_evidence) {
            facts.verdicts.changes_requested_by.clear();
        }
        facts
    }

    /// Whether nobody objects, and the approvals and evidence meet the requirement. The text is
    /// checked separately, by `obstacles`.
    pub fn is_backed(&self) -> bool {
        self.verdicts.changes_requested_by.is_empty()
            && self.requirement.is_met(self.verdicts.approvals, self.has_evidence)
    }

    /// Whether the requirement would still be unmet for lack of evidence, even with all the
    /// approvals that it demands.
    pub fn lacks_evidence(&self) -> bool {
        let approvals = self.verdicts.approvals.max(self.requirement.approvals());
        !self.requirement.is_met(approvals, self.has_evidence)
    }

    /// Returns an obstacle for each request for changes, and one if there are too few approvals.
    fn approval_obstacles(&self, record: &Record) -> Vec<Obstacle> {
        let Verdicts { approvals, lapsed, self_approved_by: own, changes_requested_by, .. } =
            &self.verdicts;
        let mut obstacles = Vec::new();
        for reviewer in changes_requested_by {
            let fix = prose(format!("once they are made, {reviewer} runs: "))
                .step("comment")
                .on(&record.id)
                .flag("approve");
            obstacles.push(Obstacle { message: format!("{reviewer} asks for changes"), fix });
        }
        if *approvals < self.requirement.approvals() {
            let mut message = format!(
                "it needs {}, and has {approvals}",
                count(self.requirement.approvals(), "approval")
            );
            if !lapsed.is_empty() {
                message += &format!(" (the text has changed since {} approved)", list(lapsed));
            }
            if !own.is_empty() {
                message += &format!(" ({} wrote some of it)", list(own));
            }
            if let Some(why) = self.involved.filter(|_| self.has_evidence) {
                message += &format!("; evidence is not enough, since {why}");
            }
            obstacles.push(Obstacle { message, fix: ask_for_review(record) });
        }
        obstacles
    }
}

/// Returns the first reason why a person is involved in this decision, if there is any.
fn why_person_is_involved(
    artifact: &Artifact,
    ledger: &dyn LedgerView,
) -> Result<Option<PersonInvolved>> {
    let work = artifact.record().work();
    if !work.review_requests().is_empty() || work.was_asked_for == Some(true) {
        return Ok(Some(PersonInvolved::Asked));
    }
    if !approvers_of_decision(ledger, artifact)?.is_empty() {
        return Ok(Some(PersonInvolved::ApprovedBefore));
    }
    if let Some(old) = artifact.reopens()
        && !ledger.thread(&old)?.verdicts().is_empty()
    {
        return Ok(Some(PersonInvolved::Reopens));
    }
    for id in will_supersede(artifact) {
        if let Some(old) = ledger.find(&id)?
            && !approvers_in_force(&old, ledger)?.is_empty()
        {
            return Ok(Some(PersonInvolved::Replaces));
        }
    }
    Ok(ledger.has_keys()?.then_some(PersonInvolved::Keys))
}

/// Returns the approvers of a decision that is in force, and nobody for any other artifact.
pub fn approvers_in_force(artifact: &Artifact, ledger: &dyn LedgerView) -> Result<Vec<Agent>> {
    if !artifact.record().status.is_in_force() {
        return Ok(Vec::new());
    }
    approvers_of_decision(ledger, artifact)
}

/// Whether `new` may supersede `old`. An approved decision gives way only to one that is approved
/// too.
pub fn may_replace(new: &Artifact, old: &Artifact, ledger: &dyn LedgerView) -> Result<bool> {
    if approvers_in_force(old, ledger)?.is_empty() {
        return Ok(true);
    }
    // Its evidence was looked at when it was accepted.
    let facts = GateFacts::new(
        new,
        &Reviews::load(ledger, new)?,
        &ledger.settings()?,
        Some(PersonInvolved::Replaces),
        true,
    );
    Ok(new.record().kind.is_some_and(Kind::is_gated) && facts.is_backed())
}

/// Returns the decisions that a draft retires once it is accepted.
pub fn will_supersede(draft: &Artifact) -> Vec<Id> {
    let named = draft.document().get("will_supersede").map(texts_of).unwrap_or_default();
    named.iter().filter_map(|id| id.parse().ok()).collect()
}

/// Returns everything that keeps an artifact from being accepted: failed validation, objections,
/// missing approvals and, last, missing evidence. A kind that is not gated has none.
pub fn obstacles(artifact: &Artifact, facts: &GateFacts) -> Vec<Obstacle> {
    let id = artifact.id();
    let record = artifact.record();
    let template = facts.template.as_ref();
    if !record.kind.is_some_and(Kind::is_gated) {
        return Vec::new();
    }
    let mut obstacles: Vec<Obstacle> = (validate(artifact, template, &[]).into_iter())
        .filter(|finding| finding.severity == Severity::Must)
        .map(|finding| Obstacle { message: finding.message, fix: finding.fix })
        .collect();
    let is_too_thin = artifact.body().trim().len() < MIN_BODY_BYTES
        || is_stub(record, &Outline::parse(artifact.body()), template);
    if is_too_thin && obstacles.is_empty() {
        let message = format!("the body is under {MIN_BODY_BYTES} bytes");
        obstacles.push(Obstacle { message, fix: step("edit").on(id) });
    }
    obstacles.extend(facts.approval_obstacles(record));
    if facts.lacks_evidence() {
        let mut message = String::from("no evidence with a verdict is linked to it");
        let mut fix = step("new").on("evidence").on("<what you checked>").with("parent", id);
        if facts.requirement == GateRequirement::EvidenceOrApproval {
            message += ", and no colleague has approved this text";
            fix = prose("add evidence (`").then(fix).prose("`), or: ").then(ask_for_review(record));
        }
        obstacles.push(Obstacle { message, fix });
    }
    obstacles
}

/// Returns the next step toward an approval: to wait for the reviewer who was asked, or else to ask
/// one.
fn ask_for_review(record: &Record) -> Hint {
    match record.work().open_review_requests().next() {
        Some(ask) => prose(format!("wait for {} to run: ", ask.of))
            .step("comment")
            .on(&record.id)
            .flag("approve"),
        None => step("review").on(&record.id).with("ask", "<name>"),
    }
}

/// Whether a change makes an artifact of a gated kind active, and so must pass the gate.
pub fn is_activation(old: &Record, new: &Record) -> bool {
    new.kind.is_some_and(Kind::is_gated) && new.status == Status::Active && old.status != new.status
}

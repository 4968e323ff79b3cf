//! What stands between a draft and an active decision. Every route to `active` asks here.

use super::catalog::Catalog;
use super::evidence::Fields;
use super::outline::Outline;
use super::sections;
use super::validate::{Severity, is_stub, validate};
use crate::model::text::count;
use crate::model::{Artifact, Kind, Meta};

const MIN_BODY_BYTES: usize = 100;

#[derive(Clone, Debug, serde::Serialize)]
pub struct Obstacle {
    pub message: String,
    pub fix: String,
}

/// What speaks for an artifact, apart from its own text.
#[derive(Clone, Copy)]
pub struct Support {
    pub has_evidence: bool,
    pub approvals: u32,
}

impl Support {
    pub fn of(artifact: &Artifact, catalog: &Catalog) -> Self {
        Self { has_evidence: catalog.evidence(artifact.record()).next().is_some(), approvals: 0 }
    }
}

/// Empty if the artifact may be activated in a ledger with this format and these settings.
pub fn obstacles(artifact: &Artifact, support: Support, meta: &Meta) -> Vec<Obstacle> {
    let (id, record) = (artifact.id(), artifact.record());
    if !record.kind.is_some_and(Kind::is_gated) {
        return Vec::new();
    }
    let mut obstacles: Vec<Obstacle> = (validate(artifact, &[]).into_iter())
        .filter(|finding| finding.severity == Severity::Must)
        .map(|finding| Obstacle { message: finding.message, fix: finding.fix })
        .collect();
    let thin = artifact.body().trim().len() < MIN_BODY_BYTES
        || is_stub(record, &Outline::of(artifact.body()));
    if thin && obstacles.is_empty() {
        let message = format!("the body is under {MIN_BODY_BYTES} bytes");
        obstacles.push(Obstacle { message, fix: format!("forgeplan edit {id}") });
    }
    let settings = meta.settings();
    let needed = settings.gate_approvals();
    if support.approvals < needed {
        obstacles.push(Obstacle {
            message: format!(
                "it needs {}, and has {}",
                count(needed as usize, "approval"),
                support.approvals
            ),
            fix: "forgeplan config gate.approvals".into(),
        });
    }
    if settings.gate_evidence() && !support.has_evidence {
        obstacles.push(Obstacle {
            message: "no evidence with a verdict is linked to it".into(),
            fix: format!("forgeplan new evidence \"<what you checked>\" --parent {id}"),
        });
    }
    obstacles
}

/// What we read as it was meant, but for which the hook of release 0.1 would refuse an activation.
pub fn misread_by_0_1(artifact: &Artifact, evidence: Option<&Artifact>) -> Option<&'static str> {
    let record = artifact.record();
    record.kind.filter(|kind| kind.is_gated())?;
    let outline = Outline::of(artifact.body());
    let rules = sections::of(record.kind).iter();
    let mut required = rules.filter(|rule| rule.severity(record.rigour()) == Some(Severity::Must));
    if required.any(|rule| outline.needs_plain_spaces(rule.names)) {
        return Some("a required heading with a no-break or a double space");
    }
    let is_shadowed = Fields::is_shadowed(&Outline::of(evidence?.body()));
    is_shadowed.then_some("evidence with another `Verdict:` line above its verdict")
}

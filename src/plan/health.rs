//! Finds the problems in a plan that need attention, each with its next action.

use serde::Serialize;

use super::gate::approvers_in_force;
use super::hierarchy::declared_containers;
use super::ledger_view::LedgerView;
use super::{ArtifactSummary, Catalog, graph, score, similar_titles};
use crate::model::hint::{Hint, step};
use crate::model::settings::GateRequirement;
use crate::model::text::{joined, shorten};
use crate::model::{Id, Kind, Settings, Status, Time};

/// The evidence score below which a decision is reported as weak.
const AT_RISK_BELOW: f64 = 0.3;

/// A kind of problem that `health` reports, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HealthSignal {
    BrokenFile,
    UnreadableClaim,
    UnrecordedEdit,
    Cycle,
    /// Finished work whose code the target branch no longer has.
    Lost,
    Held,
    /// Work in review that no merge can finish.
    Stuck,
    /// A decision whose text has changed since it was accepted.
    Amended,
    /// A stub, or a decision in force that lacks evidence.
    BlindSpot,
    /// A decision whose weakest evidence has a low score.
    AtRisk,
    Expired,
    Duplicate,
    Orphan,
}

impl HealthSignal {
    /// Returns what one finding of this kind is called in a count, such as "2 broken files".
    pub fn noun(self) -> &'static str {
        match self {
            Self::BrokenFile => "broken file",
            Self::UnreadableClaim => "unreadable claim",
            Self::UnrecordedEdit => "unrecorded edit",
            Self::Cycle => "cycle",
            Self::Lost => "lost landing",
            Self::Held => "hold",
            Self::Stuck => "stuck item",
            Self::Amended => "amended decision",
            Self::BlindSpot => "blind spot",
            Self::AtRisk => "weak decision",
            Self::Expired => "expired artifact",
            Self::Duplicate => "likely duplicate",
            Self::Orphan => "orphan",
        }
    }

    /// Returns how many findings of this kind a plan may have before it counts as unhealthy.
    pub fn tolerated(self) -> usize {
        match self {
            Self::BrokenFile | Self::UnreadableClaim | Self::Lost => 0,
            Self::BlindSpot => 3,
            Self::Orphan | Self::Duplicate => 5,
            Self::AtRisk => 10,
            Self::UnrecordedEdit
            | Self::Cycle
            | Self::Held
            | Self::Stuck
            | Self::Amended
            | Self::Expired => usize::MAX,
        }
    }
}

/// One problem with an artifact or a file, and what to do about it.
#[derive(Clone, Debug, Serialize)]
pub struct HealthFinding {
    pub signal: HealthSignal,
    /// An artifact's ID, or the path of a broken file.
    pub id: String,
    pub title: String,
    pub issue: String,
    pub next_action: Hint,
}

impl HealthFinding {
    /// Creates a finding about an artifact.
    pub fn about(
        summary: &ArtifactSummary,
        signal: HealthSignal,
        issue: impl Into<String>,
        next_action: Hint,
    ) -> Self {
        let id = summary.id().to_string();
        let title = summary.record.title.clone();
        Self { signal, id, title, issue: issue.into(), next_action }
    }
}

/// Two artifacts of one kind whose titles are nearly the same.
#[derive(Debug, Serialize)]
pub struct Duplicate {
    id_a: Id,
    id_b: Id,
    similarity: f64,
    title_a: String,
    title_b: String,
    kind: String,
}

/// Reports a stub, or a decision in force that has no evidence although the team asks for it.
/// Retired and imported artifacts are exempt.
pub fn blind_spot(
    catalog: &Catalog,
    summary: &ArtifactSummary,
    ledger: &dyn LedgerView,
    settings: &Settings,
) -> Option<HealthFinding> {
    let id = summary.id();
    let record = &summary.record;
    if record.status.is_terminal() || record.kind.is_none() || record.is_imported {
        return None;
    }
    let is_approved = || {
        // The verdicts are looked at first, to avoid reading most artifacts.
        if !ledger.verdicts(id).is_ok_and(|verdicts| !verdicts.is_empty()) {
            return false;
        }
        let Ok(Some(artifact)) = ledger.find(id) else { return false };
        approvers_in_force(&artifact, ledger).is_ok_and(|names| !names.is_empty())
    };
    let (issue, fix) = if summary.is_stub {
        (format!("{} stub: not filled in", record.status), step("edit").on(id))
    } else if settings.gate_evidence()
        && record.status.is_in_force()
        && record.kind.is_some_and(Kind::is_decision)
        && catalog.evidence(record).next().is_none()
        && !(settings.gate_requirement(false) == GateRequirement::EvidenceOrApproval
            && is_approved())
    {
        let fix = step("new").on("evidence").on("<what you checked>").with("parent", id);
        (format!("{} with no evidence", record.status), fix)
    } else {
        return None;
    };
    Some(HealthFinding::about(summary, HealthSignal::BlindSpot, issue, fix))
}

/// Reports an artifact with no links, containers or parts. Tasks, ADRs, and imported or retired
/// artifacts are exempt.
pub fn orphan(catalog: &Catalog, summary: &ArtifactSummary) -> Option<HealthFinding> {
    let id = summary.id();
    let record = &summary.record;
    let is_alone = record.links.is_empty()
        && !record.is(Kind::Task)
        && !record.is(Kind::Adr)
        && !record.is_imported
        && declared_containers(record).next().is_none()
        && catalog.position(id).is_none_or(|at| catalog.hierarchy().parts(at).is_empty())
        && catalog.incoming(id).next().is_none();
    (is_alone && record.kind.is_some() && !record.status.is_terminal()).then(|| {
        HealthFinding::about(
            summary,
            HealthSignal::Orphan,
            "linked to nothing",
            step("link").on(id).on("<target>"),
        )
    })
}

/// Reports unfinished work that is on hold.
fn held(summary: &ArtifactSummary) -> Option<HealthFinding> {
    let hold = summary.record.work().hold.as_ref().filter(|_| summary.record.blocks())?;
    let issue =
        format!("put on hold by {} at {}: {}", hold.by, hold.at, shorten(&hold.reason, 200));
    Some(HealthFinding::about(summary, HealthSignal::Held, issue, step("context").on(summary.id())))
}

/// Reports a decision whose weakest evidence scores below `AT_RISK_BELOW`.
fn at_risk(catalog: &Catalog, summary: &ArtifactSummary, now: Time) -> Option<HealthFinding> {
    if !summary.record.kind.is_some_and(Kind::is_decision) || summary.record.status.is_terminal() {
        return None;
    }
    let items = score::scored_evidence(catalog, summary, now);
    let weakest = score::weakest(&items).filter(|item| item.score < AT_RISK_BELOW)?;
    let issue = format!("{} scores {}", weakest.id, weakest.score);
    Some(HealthFinding::about(summary, HealthSignal::AtRisk, issue, step("score").on(summary.id())))
}

/// Whether an artifact is marked stale, or is past its `valid_until` and not retired.
pub fn is_stale(summary: &ArtifactSummary, now: Time) -> bool {
    let record = &summary.record;
    record.status == Status::Stale || (record.is_expired(now) && !record.status.is_terminal())
}

/// Reports an artifact that is stale or past its `valid_until`.
pub fn expired(summary: &ArtifactSummary, now: Time) -> Option<HealthFinding> {
    is_stale(summary, now).then(|| {
        let issue = match summary.record.valid_until.filter(|_| summary.record.is_expired(now)) {
            Some(day) => format!("expired after {day}"),
            None => "marked stale".into(),
        };
        let fix = step("renew").on(summary.id()).with("reason", "<why>").with("until", "<date>");
        HealthFinding::about(summary, HealthSignal::Expired, issue, fix)
    })
}

/// Runs every check that needs only the ledger. Returns all the findings, and the pairs behind the
/// findings of duplicates.
pub fn examine(
    catalog: &Catalog,
    ledger: &dyn LedgerView,
    settings: &Settings,
    now: Time,
) -> (Vec<HealthFinding>, Vec<Duplicate>) {
    let mut findings = Vec::new();
    for summary in catalog.all() {
        findings.extend(blind_spot(catalog, summary, ledger, settings));
        findings.extend(at_risk(catalog, summary, now));
        findings.extend(expired(summary, now));
        findings.extend(orphan(catalog, summary));
        findings.extend(held(summary));
        if summary.is_amended {
            let fix = step("diff").on(summary.id()).flag("since-accepted");
            let issue = "changed since it was accepted";
            findings.push(HealthFinding::about(summary, HealthSignal::Amended, issue, fix));
        }
    }
    findings.extend(catalog.broken.iter().map(|broken| HealthFinding {
        signal: HealthSignal::BrokenFile,
        id: broken.path.clone(),
        title: String::new(),
        issue: broken.reason.clone(),
        next_action: step("verify"),
    }));
    findings.extend(graph::order(catalog).cycles.iter().filter_map(|cycle| {
        let issue = format!("blocking cycle: {}", joined(cycle, " → "));
        let fix = step("unlink").on(cycle.first()?).on(cycle.get(1)?);
        Some(HealthFinding::about(catalog.get(cycle.first()?)?, HealthSignal::Cycle, issue, fix))
    }));

    let duplicates = find_duplicates(catalog, &mut findings);
    (findings, duplicates)
}

/// Returns the pairs of artifacts with nearly the same title, and adds a finding for each. Tasks,
/// retired artifacts, and pairs that are linked or both imported are exempt.
fn find_duplicates(catalog: &Catalog, findings: &mut Vec<HealthFinding>) -> Vec<Duplicate> {
    let current: Vec<&ArtifactSummary> = catalog
        .all()
        .iter()
        .filter(|summary| !summary.record.status.is_terminal() && !summary.record.is(Kind::Task))
        .collect();
    let mut duplicates = Vec::new();
    for (first, second, similarity) in similar_titles::pairs(&current) {
        // Someone has seen the two together, and kept both.
        let one = &first.record;
        let other = &second.record;
        if one.links_to(&other.id)
            || other.links_to(&one.id)
            || (one.is_imported && other.is_imported)
        {
            continue;
        }
        let issue = format!("nearly the same title as {}", first.id());
        let fix = step("deprecate")
            .on(second.id())
            .with("reason", format!("duplicate of {}", first.id()));
        findings.push(HealthFinding::about(second, HealthSignal::Duplicate, issue, fix));
        duplicates.push(Duplicate {
            id_a: first.id().clone(),
            id_b: second.id().clone(),
            similarity,
            title_a: first.record.title.clone(),
            title_b: second.record.title.clone(),
            kind: first.record.kind_name().to_owned(),
        });
    }
    duplicates
}

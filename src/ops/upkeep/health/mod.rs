//! The `health` command, which lists everything in the plan that needs attention, and sums it up in
//! one verdict.

pub mod stuck_code;

use std::str::FromStr;

use serde::Serializer;
use serde_json::{Value, json};

use crate::ledger::Snapshot;
use crate::model::text::{count, list, quoted};
use crate::model::{Status, layout};
use crate::operation::prelude::*;
use crate::ops::agents::claims::{self, ClaimRow, render_claims_table};
use crate::plan::health::{Duplicate, HealthFinding, HealthSignal, examine};
use crate::plan::rules::LedgerView;
use crate::plan::tally::Tally;
use crate::plan::{ArtifactSummary, BrokenFile, Catalog, work_state};
use crate::working_files::Unimported;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Exit 1 on a blind spot, an orphan or a broken file
    #[arg(long)]
    #[serde(skip)]
    ci: bool,
    /// Other limits for --ci, of orphans, blind_spots, stale and at_risk
    #[arg(long, value_name = "NAME=N", requires = "ci", value_delimiter = ',')]
    #[serde(skip)]
    fail_on: Vec<Limit>,
    /// Exit 1 on any finding
    #[arg(long)]
    #[serde(skip)]
    strict: bool,
    /// Print the verdict alone
    #[arg(long)]
    #[serde(skip)]
    compact: bool,
}

/// One value of `--fail-on`: the most findings of one sort that still pass.
#[derive(Clone)]
struct Limit {
    signal: HealthSignal,
    max_findings: usize,
}

/// The outcome of `health`.
#[derive(Serialize)]
pub struct Health {
    project: String,
    total: usize,
    /// One of "empty", "healthy", "needs_attention" and "unhealthy".
    pub verdict: &'static str,
    pub verdict_summary: String,
    /// Every finding, most urgent first. The JSON leaves out those that have a key of their own.
    #[serde(serialize_with = "serialize_unkeyed_findings")]
    pub findings: Vec<HealthFinding>,
    by_kind: Tally,
    by_status: Tally,
    pub by_state: Tally,
    by_derived_status: Tally,
    blind_spots: Vec<HealthFinding>,
    at_risk: Vec<Value>,
    active_stubs: Vec<Value>,
    orphans: Vec<String>,
    stale_count: usize,
    possible_duplicates: Vec<Duplicate>,
    pub active_claims: Vec<ClaimRow>,
    active_claim_count: usize,
    skipped_claim_files: usize,
    next_actions: Vec<Hint>,
    exit_code: u8,
    #[serde(skip)]
    pub compact: bool,
}

impl Operation for Request {
    const ABOUT: About = About::new("health", "Show everything that needs attention")
        .examples(&["health", "health --ci --fail-on orphans=5,stale=0"])
        .tool(Toolset::Default, Effect::Lists, "What needs attention.")
        .only_looks();
    type Outcome = Health;

    /// Collects the findings about the plan, the code and the working files, and gives the verdict.
    /// The answer is a failure only if they exceed the limits of `--ci` or `--strict`.
    fn run(&self, cx: &Context) -> Result<Answer<Health>> {
        let snapshot = cx.read()?;
        let now = cx.now();
        let mut catalog = snapshot.catalog()?;
        let claims = claims::Request::default().live_claims(cx, &snapshot, now)?;
        snapshot.judge_by_templates(&mut catalog)?;
        let (mut findings, possible_duplicates) =
            examine(&catalog, &snapshot, &snapshot.settings()?, now);
        findings.extend(stuck_code::findings(cx, &snapshot, &catalog)?);
        findings.extend(file_findings(cx, &snapshot, &catalog, &claims.unreadable)?);
        Refresher::new(cx).warn_of_misplaced(&snapshot);
        findings.sort_by_key(|finding| finding.signal);

        let with_signal =
            |signal: HealthSignal| findings.iter().filter(move |finding| finding.signal == signal);
        let counts: Vec<(HealthSignal, usize)> = findings
            .chunk_by(|a, b| a.signal == b.signal)
            .map(|group| (group[0].signal, group.len()))
            .collect();
        let breaches = self.over_limit(&counts, count_draft_blind_spots(&catalog, &findings));
        let describe = |counts: &[(HealthSignal, usize)]| {
            list(counts.iter().map(|(signal, found)| count(*found, signal.noun())))
        };
        let stubs = catalog
            .all()
            .iter()
            .filter(|summary| summary.is_stub && summary.record.status == Status::Active);
        let health = Health {
            project: cx.project_name(),
            total: catalog.all().len(),
            verdict: verdict(&catalog, &counts),
            verdict_summary: match counts.is_empty() {
                true => format!("{}, nothing to fix", count(catalog.all().len(), "artifact")),
                false => describe(&counts),
            },
            by_kind: Tally::by_kind(&catalog),
            by_status: Tally::by_status(&catalog),
            by_state: Tally::by_state(&work_state::for_all(&catalog, &snapshot.claims(now)?)),
            by_derived_status: Tally::by(&catalog, "status", |summary| {
                derived_status(&catalog, summary)
            }),
            blind_spots: with_signal(HealthSignal::BlindSpot).cloned().collect(),
            at_risk: with_signal(HealthSignal::AtRisk).map(at_risk_json).collect(),
            active_stubs: stubs.map(active_stub_json).collect(),
            orphans: with_signal(HealthSignal::Orphan).map(|finding| finding.id.clone()).collect(),
            stale_count: with_signal(HealthSignal::Expired).count(),
            possible_duplicates,
            active_claim_count: claims.claims.len(),
            active_claims: claims.claims,
            skipped_claim_files: claims.unreadable.len(),
            next_actions: findings
                .iter()
                .take(3)
                .map(|finding| finding.next_action.clone())
                .collect(),
            exit_code: u8::from(!breaches.is_empty()),
            compact: self.compact,
            findings,
        };
        let idle = if health.total == 0 { step("new") } else { step("list") };
        let next = health.next_actions.first().cloned().unwrap_or(idle);
        Ok(Answer::new(health, next).failing_if(
            !breaches.is_empty(),
            ErrorCode::CheckFailed,
            format!("found {}", describe(&breaches)),
        ))
    }
}

/// Returns the verdict for these `counts` of findings. The plan is unhealthy if any sort has more
/// than it tolerates, and otherwise needs attention if there are any.
fn verdict(catalog: &Catalog, counts: &[(HealthSignal, usize)]) -> &'static str {
    match counts {
        [] if catalog.all().is_empty() => "empty",
        [] => "healthy",
        _ if counts.iter().any(|(signal, found)| *found > signal.tolerated()) => "unhealthy",
        _ => "needs_attention",
    }
}

/// Returns the findings about files: the claim files that cannot be read, and the working files
/// that have unrecorded edits or were never imported.
fn file_findings(
    cx: &Context,
    snapshot: &Snapshot,
    catalog: &Catalog,
    unreadable_claims: &[BrokenFile],
) -> Result<Vec<HealthFinding>> {
    let about_file = |signal, id, issue, next_action| HealthFinding {
        signal,
        id,
        title: String::new(),
        issue,
        next_action,
    };
    let mut findings = Vec::new();
    for file in unreadable_claims {
        let signal = HealthSignal::UnreadableClaim;
        findings.push(about_file(signal, file.path.clone(), file.reason.clone(), step("claims")));
    }
    let signal = HealthSignal::UnrecordedEdit;
    for summary in Refresher::new(cx).edited(snapshot, catalog.all())? {
        let fix = step("update").on(summary.id());
        findings.push(HealthFinding::about(summary, signal, "unrecorded edits", fix));
    }
    if let Err(error) = Unimported::read(cx)?.check(snapshot) {
        findings.push(about_file(signal, layout::ROOT.into(), error.message, error.fix));
    }
    Ok(findings)
}

/// Returns how many of the blind spots among `findings` are drafts.
fn count_draft_blind_spots(catalog: &Catalog, findings: &[HealthFinding]) -> usize {
    let is_draft = |id: &str| {
        let summary = id.parse().ok().and_then(|id| catalog.get(&id));
        summary.is_some_and(|summary| summary.record.status == Status::Draft)
    };
    let blind_spots = findings.iter().filter(|finding| finding.signal == HealthSignal::BlindSpot);
    blind_spots.filter(|finding| is_draft(&finding.id)).count()
}

impl Request {
    /// Returns those of the `counts` of findings that exceed their limits, and so fail the command.
    ///
    /// A draft is not expected to be filled in yet, so `draft_blind_spots` count only under
    /// `--strict`.
    fn over_limit(
        &self,
        counts: &[(HealthSignal, usize)],
        draft_blind_spots: usize,
    ) -> Vec<(HealthSignal, usize)> {
        let mut breaches = counts.to_vec();
        breaches.retain_mut(|(signal, found)| {
            if *signal == HealthSignal::BlindSpot && !self.strict {
                *found -= draft_blind_spots;
            }
            self.limit(*signal).is_some_and(|limit| *found > limit)
        });
        breaches
    }

    /// Returns how many findings with `signal` are allowed, or `None` if the flags set no limit.
    fn limit(&self, signal: HealthSignal) -> Option<usize> {
        if self.strict {
            return Some(0);
        }
        if let Some(limit) = self.fail_on.iter().rfind(|limit| limit.signal == signal) {
            return Some(limit.max_findings);
        }
        let fails_ci = matches!(
            signal,
            HealthSignal::BlindSpot | HealthSignal::Orphan | HealthSignal::BrokenFile
        );
        if self.ci && fails_ci { Some(0) } else { None }
    }
}

/// Serializes the findings, except the sorts that ForgePlan 0.31 gave keys of their own, so that
/// those are not repeated.
fn serialize_unkeyed_findings<S: Serializer>(
    findings: &[HealthFinding],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    const KEYED: [HealthSignal; 4] = [
        HealthSignal::BlindSpot,
        HealthSignal::AtRisk,
        HealthSignal::Orphan,
        HealthSignal::Duplicate,
    ];
    serializer.collect_seq(findings.iter().filter(|finding| !KEYED.contains(&finding.signal)))
}

/// Returns a finding as an element of the `at_risk` list.
fn at_risk_json(finding: &HealthFinding) -> Value {
    json!({ "id": finding.id, "title": finding.title, "reason": finding.issue })
}

/// Returns an artifact as an element of the `active_stubs` list.
fn active_stub_json(ArtifactSummary { record, .. }: &ArtifactSummary) -> Value {
    let kind = record.kind_name();
    let message = "active, but not filled in";
    json!({ "id": record.id, "kind": kind, "title": record.title, "message": message })
}

/// Returns how far an artifact has come: STUB, SHAPED once it is filled in, VALIDATED, EVIDENCED,
/// or ACTIVATED once it is no draft.
fn derived_status(catalog: &Catalog, summary: &ArtifactSummary) -> &'static str {
    if summary.record.status != Status::Draft {
        "ACTIVATED"
    } else if summary.is_stub {
        "STUB"
    } else if !summary.is_valid {
        "SHAPED"
    } else if catalog.evidence(&summary.record).next().is_none() {
        "VALIDATED"
    } else {
        "EVIDENCED"
    }
}

impl FromStr for Limit {
    type Err = Error;

    /// Parses a limit of the form `NAME=N`, such as `orphans=5`.
    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (name, number) = text.split_once('=')?;
            let signal = match name.trim() {
                "orphans" => HealthSignal::Orphan,
                "blind_spots" => HealthSignal::BlindSpot,
                "stale" => HealthSignal::Expired,
                "at_risk" => HealthSignal::AtRisk,
                _ => return None,
            };
            Some(Self { signal, max_findings: number.trim().parse().ok()? })
        };
        parse().ok_or_else(|| {
            Error::invalid(format!(
                "{} is not a limit; use orphans, blind_spots, stale or at_risk, as in orphans=5",
                quoted(text)
            ))
        })
    }
}

/// Prints each finding's ID, issue and fix, or `if_empty` if there are none. At a terminal the fix
/// gets a line of its own, since it would wrap in a column; elsewhere this is a table.
pub fn render_health_findings(
    out: &mut TextOutput,
    headings: [&str; 3],
    findings: &[HealthFinding],
    if_empty: &str,
) {
    let rows = findings
        .iter()
        .map(|found| [found.id.clone(), found.issue.clone(), found.next_action.to_string()]);
    if out.screen.is_none() || findings.is_empty() {
        return out.table(headings, rows, if_empty);
    }
    out.heading(if headings[1].is_empty() { headings[0] } else { headings[1] });
    for [id, issue, fix] in rows {
        out.hanging(Tone::Name.on(id) + "  ", Tone::Caution.on(out.localized(&issue)));
        out.line(Styled::from("  ") + Tone::Faint.on(fix));
    }
}

renders!(Health, |health, out| {
    const MAX_ROWS: usize = 10;
    out.heading(format_args!("{}: {}", health.verdict.replace('_', " "), health.verdict_summary));
    if health.compact {
        return;
    }
    out.items(
        "Work",
        health.by_state.counts.iter().map(|(state, count)| format!("{count} {state}")),
    );
    for group in health.findings.chunk_by(|a, b| a.signal == b.signal) {
        out.line("");
        let shown = if group[0].signal.tolerated() == 0 { group.len() } else { MAX_ROWS };
        render_health_findings(
            out,
            [&group[0].signal.noun().to_uppercase(), "", "FIX"],
            &group[..shown.min(group.len())],
            "",
        );
        if group.len() > shown {
            say!(out, "and {} more, which --json lists", group.len() - shown);
        }
    }
    if !health.active_claims.is_empty() {
        out.line("");
        render_claims_table(out, &health.active_claims);
    }
});

//! `health`: everything that needs attention, and one verdict.

pub mod stuck_code;

use std::str::FromStr;

use serde::Serializer;
use serde_json::{Value, json};

use crate::model::Status;
use crate::model::text::{count, list, quoted};
use crate::operation::prelude::*;
use crate::ops::agents::claims::{self, Held, claims_table};
use crate::plan::health::{Duplicate, HealthFinding, HealthSignal, examine};
use crate::plan::rules::LedgerView;
use crate::plan::tally::Tally;
use crate::plan::{ArtifactSummary, Catalog, work_state};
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

#[derive(Clone)]
struct Limit(HealthSignal, usize);

#[derive(Serialize)]
pub struct Health {
    project: String,
    total: usize,
    pub verdict: &'static str,
    pub verdict_summary: String,
    /// Most urgent first.
    #[serde(serialize_with = "without_a_key_of_their_own")]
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
    pub active_claims: Vec<Held>,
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

    fn run(&self, cx: &Context) -> Result<Answer<Health>> {
        let snapshot = cx.read()?;
        let now = cx.now();
        let mut catalog = snapshot.catalog()?;
        let claims = claims::Request::default().of(cx, &snapshot, now)?;
        snapshot.judge_by_templates(&mut catalog)?;
        let (mut findings, possible_duplicates) =
            examine(&catalog, &snapshot, &snapshot.settings()?, now);
        findings.extend(stuck_code::findings(cx, &snapshot, &catalog)?);
        let about_file = |signal, id, issue, next_action| HealthFinding {
            signal,
            id,
            title: String::new(),
            issue,
            next_action,
        };
        for file in &claims.unreadable {
            findings.push(about_file(
                HealthSignal::UnreadableClaim,
                file.path.clone(),
                file.reason.clone(),
                step("claims"),
            ));
        }
        for summary in Refresher::of(cx).edited(&snapshot, catalog.all())? {
            findings.push(HealthFinding::about(
                summary,
                HealthSignal::UnrecordedEdit,
                "unrecorded edits",
                step("update").on(summary.id()),
            ));
        }
        if let Err(error) = Unimported::read(cx)?.check(&snapshot) {
            findings.push(about_file(
                HealthSignal::UnrecordedEdit,
                crate::model::layout::ROOT.into(),
                error.message,
                error.fix,
            ));
        }
        Refresher::of(cx).warn_of_misplaced(&snapshot);
        findings.sort_by_key(|finding| finding.signal);

        let of =
            |signal: HealthSignal| findings.iter().filter(move |finding| finding.signal == signal);
        let counts: Vec<(HealthSignal, usize)> = findings
            .chunk_by(|a, b| a.signal == b.signal)
            .map(|run| (run[0].signal, run.len()))
            .collect();
        let verdict = match counts[..] {
            [] if catalog.all().is_empty() => "empty",
            [] => "healthy",
            _ if counts.iter().any(|(signal, found)| *found > signal.tolerated()) => "unhealthy",
            _ => "needs_attention",
        };
        // A draft is not expected to be filled in yet, so only --strict holds that against it.
        let is_draft = |id: &str| {
            let summary = id.parse().ok().and_then(|id| catalog.get(&id));
            summary.is_some_and(|summary| summary.record.status == Status::Draft)
        };
        let drafts = of(HealthSignal::BlindSpot).filter(|finding| is_draft(&finding.id)).count();
        let mut breaches = counts.clone();
        breaches.retain_mut(|(signal, found)| {
            if *signal == HealthSignal::BlindSpot && !self.strict {
                *found -= drafts;
            }
            self.limit(*signal).is_some_and(|limit| *found > limit)
        });
        let describe = |counts: &[(HealthSignal, usize)]| {
            list(counts.iter().map(|(signal, found)| count(*found, signal.noun())))
        };
        let stubs = catalog
            .all()
            .iter()
            .filter(|summary| summary.is_stub && summary.record.status == Status::Active);
        let health = Health {
            project: cx.project(),
            total: catalog.all().len(),
            verdict,
            verdict_summary: match counts.is_empty() {
                true => format!("{}, nothing to mend", count(catalog.all().len(), "artifact")),
                false => describe(&counts),
            },
            by_kind: Tally::by_kind(&catalog),
            by_status: Tally::by_status(&catalog),
            by_state: Tally::by_state(&work_state::of_all(&catalog, &snapshot.claims(now)?)),
            by_derived_status: Tally::of(&catalog, "status", |summary| stage(&catalog, summary)),
            blind_spots: of(HealthSignal::BlindSpot).cloned().collect(),
            at_risk: of(HealthSignal::AtRisk).map(with_reason).collect(),
            active_stubs: stubs.map(active_stub).collect(),
            orphans: of(HealthSignal::Orphan).map(|finding| finding.id.clone()).collect(),
            stale_count: of(HealthSignal::Expired).count(),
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

impl Request {
    /// How many findings of a sort still pass.
    fn limit(&self, signal: HealthSignal) -> Option<usize> {
        let given = self.fail_on.iter().rfind(|limit| limit.0 == signal).map(|limit| limit.1);
        let fails_ci = matches!(
            signal,
            HealthSignal::BlindSpot | HealthSignal::Orphan | HealthSignal::BrokenFile
        );
        if self.strict { Some(0) } else { given.or((self.ci && fails_ci).then_some(0)) }
    }
}

/// ForgePlan 0.31 gave some findings keys of their own, so those are not repeated.
fn without_a_key_of_their_own<S: Serializer>(
    findings: &[HealthFinding],
    to: S,
) -> Result<S::Ok, S::Error> {
    const KEYED: [HealthSignal; 4] = [
        HealthSignal::BlindSpot,
        HealthSignal::AtRisk,
        HealthSignal::Orphan,
        HealthSignal::Duplicate,
    ];
    to.collect_seq(findings.iter().filter(|finding| !KEYED.contains(&finding.signal)))
}

fn with_reason(finding: &HealthFinding) -> Value {
    json!({ "id": finding.id, "title": finding.title, "reason": finding.issue })
}

fn active_stub(ArtifactSummary { record, .. }: &ArtifactSummary) -> Value {
    let kind = record.kind_name();
    let message = "active, but not filled in";
    json!({ "id": record.id, "kind": kind, "title": record.title, "message": message })
}

/// How far an artifact has come.
fn stage(catalog: &Catalog, summary: &ArtifactSummary) -> &'static str {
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
            Some(Self(signal, number.trim().parse().ok()?))
        };
        parse().ok_or_else(|| {
            Error::invalid(format!(
                "{} is not a limit; use orphans, blind_spots, stale or at_risk, as in orphans=5",
                quoted(text)
            ))
        })
    }
}

/// Rows of an ID, what is wrong with it, and a command. In a column, the command would wrap.
pub fn troubles(
    out: &mut TextOutput,
    headings: [&str; 3],
    findings: &[HealthFinding],
    otherwise: &str,
) {
    let rows = findings
        .iter()
        .map(|found| [found.id.clone(), found.issue.clone(), found.next_action.to_string()]);
    if out.screen.is_none() || findings.is_empty() {
        return out.table(headings, rows, otherwise);
    }
    out.heading(if headings[1].is_empty() { headings[0] } else { headings[1] });
    for [id, issue, fix] in rows {
        out.hanging(Tone::Name.on(id) + "  ", Tone::Caution.on(out.localized(&issue)));
        out.line(Styled::from("  ") + Tone::Faint.on(fix));
    }
}

renders!(Health, |health, out| {
    const SHOWN: usize = 10;
    out.heading(format_args!("{}: {}", health.verdict.replace('_', " "), health.verdict_summary));
    if !health.compact {
        out.items(
            "Work",
            health.by_state.counts.iter().map(|(state, count)| format!("{count} {state}")),
        );
    }
    for run in health.findings.chunk_by(|a, b| a.signal == b.signal).filter(|_| !health.compact) {
        out.line("");
        let shown = if run[0].signal.tolerated() == 0 { run.len() } else { SHOWN };
        troubles(
            out,
            [&run[0].signal.noun().to_uppercase(), "", "FIX"],
            &run[..shown.min(run.len())],
            "",
        );
        if run.len() > shown {
            say!(out, "and {} more, which --json lists", run.len() - shown);
        }
    }
    if !health.compact && !health.active_claims.is_empty() {
        out.line("");
        claims_table(out, &health.active_claims);
    }
});

//! The `score` command, which shows how well the evidence supports a decision, as its R_eff from 0
//! to 1.

use crate::model::{Kind, Status};
use crate::operation::prelude::*;
use crate::plan::ArtifactSummary;
use crate::plan::evidence::rounded;
use crate::plan::score::{RefinementChains, Score, ScoredEvidence, score, score_with, weakest};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    #[arg(required_unless_present = "all")]
    id: Option<Id>,
    /// Every active decision
    #[arg(long, conflicts_with = "id")]
    #[serde(default)]
    all: bool,
}

/// The outcome of `score`: one artifact in detail, or a row for every active decision.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Scored {
    One(Box<ScoreDetail>),
    All { results: Vec<ScoreRow>, errors: Vec<String> },
}

/// An artifact's score, and the weakest link that limits it.
#[derive(Serialize)]
pub struct ScoreRow {
    id: Id,
    title: String,
    r_eff: f64,
    weakest_link: Option<Id>,
}

/// An artifact's score, with the evidence and the reasons behind it.
#[derive(Serialize)]
pub struct ScoreDetail {
    #[serde(flatten)]
    row: ScoreRow,
    /// The score from its own evidence, before its dependencies limit it.
    self_score: f64,
    r_eff_ci: ConfidenceInterval,
    /// 0.9 for each piece of evidence that has expired.
    decay_penalty: f64,
    factors: Vec<String>,
    evidence: Vec<ScoredEvidence>,
}

/// A rough range around the score of an artifact's weakest evidence.
#[derive(Serialize)]
struct ConfidenceInterval {
    point: f64,
    low: f64,
    high: f64,
    width: f64,
    evidence_count: usize,
    stale_count: usize,
    /// Whether there are fewer than three pieces of evidence.
    insufficient: bool,
}

impl ScoreRow {
    fn new(summary: &ArtifactSummary, score: &Score) -> Self {
        let id = summary.id().clone();
        let title = summary.record.title.clone();
        Self { id, title, r_eff: score.r_eff, weakest_link: score.weakest_link.clone() }
    }
}

impl ConfidenceInterval {
    /// Returns the interval around the lowest score in `evidence`. It narrows with more evidence,
    /// widens with expired evidence, and reaches at most 0.5 to each side.
    fn around(evidence: &[ScoredEvidence]) -> Self {
        let evidence_count = evidence.len();
        let stale_count = evidence.iter().filter(|item| item.expired).count();
        let point = weakest(evidence).map_or(0.0, |item| item.score);
        let margin =
            (0.3 / (evidence_count as f64).sqrt() + (0.1 * stale_count as f64).min(0.3)).min(0.5);
        let low = rounded(point - margin);
        let high = rounded(point + margin);
        Self {
            point,
            low,
            high,
            width: rounded(high - low),
            evidence_count,
            stale_count,
            insufficient: evidence_count < 3,
        }
    }
}

impl Operation for Request {
    const ABOUT: About =
        About::new("score", "Score a decision by its evidence, and name the weakest link")
            .examples(&["score PRD-001", "score --all"])
            .tool(Toolset::All, Effect::Lists, "Reliability by evidence, and the weakest link.")
            .only_looks();
    type Outcome = Scored;

    fn run(&self, cx: &Context) -> Result<Answer<Scored>> {
        match &self.id {
            Some(id) => score_one(cx, id),
            None if self.all => score_all(cx),
            None => Err(Error::invalid("give an `id`, or `all`")),
        }
    }
}

/// Scores one artifact, with its unrecorded edits, and explains the score.
fn score_one(cx: &Context, id: &Id) -> Result<Answer<Scored>> {
    let snapshot = cx.read()?;
    let artifact = cx.view(&snapshot, id)?.readable()?;
    let mut catalog = snapshot.catalog()?;
    let summary = catalog.overlay(&artifact).clone();
    let score = score(&catalog, &summary, cx.now());
    let mut linked = catalog.neighbours(&summary.record);
    linked.retain(|other| other.record.is(Kind::Evidence));
    Refresher::new(cx).warn_of_edits(&snapshot, linked.iter().copied())?;

    let factors = explain(&score, &linked);
    let next = match &score.weakest_link {
        _ if !summary.record.kind.is_some_and(Kind::is_gated) => step("get").on(id),
        _ if score.evidence.is_empty() && !linked.is_empty() => step("edit").on(linked[0].id()),
        _ if score.evidence.is_empty() => {
            step("new").on("evidence").on("<what you checked>").with("parent", id)
        }
        _ if summary.record.status == Status::Draft => step("review").on(id),
        Some(weakest) => step("get").on(weakest),
        None => step("health"),
    };
    let r_eff_ci = ConfidenceInterval::around(&score.evidence);
    let detail = ScoreDetail {
        row: ScoreRow::new(&summary, &score),
        self_score: score.own,
        decay_penalty: (r_eff_ci.stale_count * 9) as f64 / 10.0,
        r_eff_ci,
        factors,
        evidence: score.evidence,
    };
    Ok(Answer::new(Scored::One(Box::new(detail)), next))
}

/// Returns a line on each thing that sets the score: the artifact's own evidence, the `linked`
/// evidence that has no verdict, and the limit that each dependency imposes.
fn explain(score: &Score, linked: &[&ArtifactSummary]) -> Vec<String> {
    let mut factors = vec![match score.evidence.len() {
        0 => "it has no evidence, so its own score is 0".into(),
        pieces => format!(
            "its own score is {}, the lowest of {} of evidence",
            score.own,
            count(pieces, "piece")
        ),
    }];
    for other in linked.iter().filter(|other| other.evidence.is_none()) {
        factors.push(format!("{} has no verdict, and counts for nothing", other.id()));
    }
    for (other, most) in &score.dependencies {
        factors.push(format!("{other} allows at most {most}"));
    }
    factors
}

/// Scores every active decision, and suggests a closer look at the lowest.
fn score_all(cx: &Context) -> Result<Answer<Scored>> {
    let catalog = cx.read()?.catalog()?;
    let now = cx.now();
    let runs = RefinementChains::new(&catalog, now);
    let results: Vec<ScoreRow> = (catalog.all().iter())
        .filter(|summary| {
            summary.record.status == Status::Active
                && summary.record.kind.is_some_and(Kind::is_decision)
        })
        .map(|summary| ScoreRow::new(summary, &score_with(&runs, &catalog, summary, now)))
        .collect();
    let lowest = results.iter().min_by(|a, b| a.r_eff.total_cmp(&b.r_eff));
    let next = lowest.map_or(step("health"), |row| step("score").on(&row.id));
    let errors =
        catalog.broken.iter().map(|file| format!("{}: {}", file.path, file.reason)).collect();
    Ok(Answer::new(Scored::All { results, errors }, next))
}

renders!(Scored, |scored, out| match scored {
    Scored::One(detail) => {
        out.heading(format_args!("{}: R_eff {}", detail.row.id, detail.row.r_eff));
        for item in &detail.evidence {
            let verdict = format!("{:?}", item.verdict).to_lowercase();
            let expired = if item.expired { ", expired" } else { "" };
            say!(
                out,
                "  {} {verdict} at CL{}{expired}: {}",
                item.id,
                item.congruence_level,
                item.score
            );
        }
        for factor in &detail.factors {
            say!(out, "  {factor}");
        }
        out.items("Weakest link", &detail.row.weakest_link);
    }
    Scored::All { results, errors } => {
        let rows = results.iter().map(|row| {
            [row.id.to_string(), row.r_eff.to_string(), cell(&row.weakest_link), row.title.clone()]
        });
        out.listing(["ID", "R_EFF", "WEAKEST", "TITLE"], rows, "No decision is active.");
        for error in errors {
            out.line(error);
        }
    }
});

//! `reason`: abduction, deduction and induction on an artifact and its links.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::model::text::one_line;
use crate::model::{Depth, Kind, Link, MaybeKnown, Relation, Title};
use crate::operation::input;
use crate::operation::ledger_edit::titled;
use crate::operation::prelude::*;
use crate::services::ask_model::{Consultation, Consulted, Shape, check_has_words, dossier, fill};
use crate::working_files::Unimported;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Store the analysis as a linked note
    #[arg(long)]
    #[serde(default)]
    save: bool,
    #[command(flatten)]
    #[serde(flatten)]
    consultation: Consultation,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

#[derive(Deserialize, JsonSchema)]
struct Analysis {
    #[schemars(length(min = 3, max = 7))]
    hypotheses: Vec<Hypothesis>,
    recommendation: String,
    #[schemars(range(min = 0, max = 1))]
    confidence: f64,
}

#[derive(Deserialize, JsonSchema)]
struct Hypothesis {
    statement: String,
    /// What a test would show if it is right
    prediction: String,
    evidence_needed: String,
}

impl Shape for Analysis {
    fn check(&self) -> Result<(), String> {
        let distinct: HashSet<String> =
            self.hypotheses.iter().map(|h| h.statement.trim().to_lowercase()).collect();
        if distinct.len() < 3 {
            return Err(format!(
                "it needs at least three different hypotheses, and has {}",
                distinct.len()
            ));
        }
        for hypothesis in &self.hypotheses {
            check_has_words("a statement", &hypothesis.statement)?;
            check_has_words("a prediction", &hypothesis.prediction)?;
            check_has_words("an evidence_needed", &hypothesis.evidence_needed)?;
        }
        if !(0.0..=1.0).contains(&self.confidence) {
            return Err(format!("the confidence must be from 0 to 1, not {}", self.confidence));
        }
        check_has_words("the recommendation", &self.recommendation)
    }
}

impl Analysis {
    fn markdown(&self) -> String {
        let mut text = String::from("## Hypotheses\n\n");
        for (at, hypothesis) in self.hypotheses.iter().enumerate() {
            let [statement, prediction, evidence] =
                [&hypothesis.statement, &hypothesis.prediction, &hypothesis.evidence_needed]
                    .map(|text| one_line(text));
            let _ = writeln!(
                text,
                "- H{}: {statement}\n  - Prediction: {prediction}\n  - Evidence needed: {evidence}",
                at + 1
            );
        }
        text + &format!(
            "\n## Recommendation\n\n{}\n\nConfidence: {}\n",
            self.recommendation.trim(),
            self.confidence
        )
    }

    fn by_step(&self) -> Value {
        let column = |key: &str, text: fn(&Hypothesis) -> &str| -> Vec<Value> {
            self.hypotheses
                .iter()
                .enumerate()
                .map(|(at, h)| json!({ key: format!("H{}", at + 1), "description": text(h) }))
                .collect()
        };
        json!({
            "hypotheses": column("id", |h| &h.statement),
            "deductions": column("hypothesis_id", |h| &h.prediction),
            "evidence_needed": column("hypothesis_id", |h| &h.evidence_needed),
            "recommendation": self.recommendation,
            "confidence": self.confidence,
        })
    }
}

#[derive(Serialize)]
pub struct Reasoned {
    artifact_id: Id,
    artifact_kind: String,
    artifact_title: String,
    depth: MaybeKnown<Depth>,
    r_eff_score: f64,
    analysis: String,
    adi_output: Value,
    saved_as: Option<Id>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("reason", "Weigh rival hypotheses about an artifact with a model")
            .examples(&["reason PRD-001 --save"])
            .tool(
                Toolset::Default,
                Effect::Consults,
                "Weigh rival hypotheses. May return a prompt.",
            );
    type Outcome = Consulted<Reasoned>;

    fn read_input(&mut self, invocation: &Invocation) -> Result<()> {
        input::answer(invocation, &mut self.consultation.answer)
    }

    fn run(&self, cx: &Context) -> Result<Answer<Self::Outcome>> {
        let (artifact, documents, r_eff_score) = dossier(cx, &self.id)?;
        let id = &self.id;
        let record = artifact.record();
        let prompt = fill(
            include_str!("../../../templates/prompts/reason.md"),
            &[("documents", &documents)],
        );
        self.consultation.consult(cx, prompt, |analysis: Analysis| {
            let reasoned = Reasoned {
                artifact_id: id.clone(),
                artifact_kind: record.kind_name().to_owned(),
                artifact_title: record.title.clone(),
                depth: record.depth.clone(),
                r_eff_score,
                analysis: analysis.markdown(),
                adi_output: analysis.by_step(),
                saved_as: self
                    .save
                    .then(|| self.store(cx, &record.title, &analysis))
                    .transpose()?,
            };
            Ok(Answer::new(
                reasoned,
                prose("test a prediction, then: ")
                    .step("new")
                    .on("evidence")
                    .on("<what you checked>")
                    .with("parent", id),
            ))
        })
    }
}

impl Request {
    fn store(&self, cx: &Context, about: &str, analysis: &Analysis) -> Result<Id> {
        let title = Title::from_prose(&format!("Reasoning on {}: {about}", self.id))?;
        let unimported = Unimported::read(cx)?;
        let written = cx.write(&self.acting, Some(&self.id), |edit| {
            edit.ledger().require(&self.id)?;
            let mut note = edit.draft(&unimported, Kind::Note, &title, None, None)?;
            note.set_body(&titled(note.id(), &title, &analysis.markdown()))?;
            note.add_link(&Link::new(Relation::Informs, &self.id))?;
            edit.tx.put(&note)?;
            Ok(Change::new(Action::New, format!("new {}: {title}", note.id()), note.id().clone()))
        })?;
        Ok(written.answer)
    }
}

renders!(Reasoned, |reasoned, out| {
    out.markdown(&reasoned.analysis);
    if let Some(note) = &reasoned.saved_as {
        out.wrote(format_args!("Saved as {note}"));
    }
});

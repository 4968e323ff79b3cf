//! The `reason` command, which has a language model propose rival hypotheses about an artifact,
//! what each predicts, and the evidence that would test it.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::{Value, json};

use crate::model::text::one_line;
use crate::model::{Depth, Kind, Link, MaybeKnown, Relation, Title};
use crate::operation::input;
use crate::operation::ledger_edit::body_with_title;
use crate::operation::prelude::*;
use crate::services::ask_model::{
    Consultation, Consulted, ModelAnswer, check_has_words, fill, quote_with_links,
};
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

// The model's answer: rival hypotheses, and what it recommends.
#[derive(Deserialize, JsonSchema)]
struct Analysis {
    #[schemars(length(min = 3, max = 7))]
    hypotheses: Vec<Hypothesis>,
    recommendation: String,
    #[schemars(range(min = 0, max = 1))]
    confidence: f64,
}

// One possible explanation, with the means to test it.
#[derive(Deserialize, JsonSchema)]
struct Hypothesis {
    statement: String,
    /// What a test would show if it is right
    prediction: String,
    evidence_needed: String,
}

impl ModelAnswer for Analysis {
    /// Checks that there are at least three different hypotheses, that no text is empty, and that
    /// the confidence is from 0 to 1.
    fn check(&self) -> Result<(), String> {
        let distinct: HashSet<String> = self
            .hypotheses
            .iter()
            .map(|hypothesis| hypothesis.statement.trim().to_lowercase())
            .collect();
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
    /// Returns the analysis as two Markdown sections: the hypotheses and the recommendation.
    fn to_markdown(&self) -> String {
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

    /// Returns the analysis as JSON, with a separate list for each step of the reasoning: the
    /// hypotheses, the predictions deduced from them, and the evidence needed.
    fn to_json(&self) -> Value {
        let column = |key: &str, text: fn(&Hypothesis) -> &str| -> Vec<Value> {
            self.hypotheses
                .iter()
                .enumerate()
                .map(|(at, hypothesis)| json!({ key: format!("H{}", at + 1), "description": text(hypothesis) }))
                .collect()
        };
        json!({
            "hypotheses": column("id", |hypothesis| &hypothesis.statement),
            "deductions": column("hypothesis_id", |hypothesis| &hypothesis.prediction),
            "evidence_needed": column("hypothesis_id", |hypothesis| &hypothesis.evidence_needed),
            "recommendation": self.recommendation,
            "confidence": self.confidence,
        })
    }
}

/// The outcome of `reason`.
#[derive(Serialize)]
pub struct Reasoned {
    artifact_id: Id,
    artifact_kind: String,
    artifact_title: String,
    depth: MaybeKnown<Depth>,
    r_eff_score: f64,
    /// The analysis as Markdown.
    analysis: String,
    /// The analysis as JSON. ADI stands for abduction, deduction and induction.
    adi_output: Value,
    /// The note that `--save` created.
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
        input::expand_answer(invocation, &mut self.consultation.answer)
    }

    /// Gets an analysis of the artifact and those linked with it from the model, and with `--save`
    /// stores it as a note.
    fn run(&self, cx: &Context) -> Result<Answer<Self::Outcome>> {
        let (artifact, documents, r_eff_score) = quote_with_links(cx, &self.id)?;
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
                analysis: analysis.to_markdown(),
                adi_output: analysis.to_json(),
                saved_as: match self.save {
                    true => Some(self.save_as_note(cx, &record.title, &analysis)?),
                    false => None,
                },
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
    /// Stores the analysis as a new note that informs the artifact, and returns the note's ID.
    fn save_as_note(&self, cx: &Context, artifact_title: &str, analysis: &Analysis) -> Result<Id> {
        let title = Title::from_prose(&format!("Reasoning on {}: {artifact_title}", self.id))?;
        let unimported = Unimported::read(cx)?;
        let written = cx.write(&self.acting, Some(&self.id), |edit| {
            edit.ledger().require(&self.id)?;
            let mut note = edit.new_draft(&unimported, Kind::Note, &title, None, None)?;
            note.set_body(&body_with_title(note.id(), &title, &analysis.to_markdown()))?;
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

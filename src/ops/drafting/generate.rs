//! The `generate` command, which creates an artifact as `new` does, with its template filled in by
//! a language model.

use crate::ledger::Snapshot;
use crate::model::{Artifact, Depth, Document, Kind, Title};
use crate::operation::input;
use crate::operation::prelude::*;
use crate::ops::deciding::validate::{Validation, render_findings};
use crate::ops::everyday::new::{self, Created};
use crate::plan::outline::Outline;
use crate::plan::template::Template;
use crate::plan::validate::ValidationFinding;
use crate::services::ask_model::{Consultation, Consulted, ModelAnswer, check_has_words, fill};
use crate::working_files::Unimported;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// prd, epic, spec, rfc, adr, problem, solution, evidence, note or refresh
    kind: Kind,
    /// What it is about
    description: String,
    /// What it is based on
    #[arg(long, value_name = "ID")]
    parent: Option<Id>,
    /// tactical, standard or deep
    #[arg(long)]
    depth: Option<Depth>,
    #[command(flatten)]
    #[serde(flatten)]
    consultation: Consultation,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

// The model's answer: the title and the body of the new artifact.
#[derive(Deserialize, JsonSchema)]
struct GeneratedText {
    /// One short line
    title: Title,
    /// Markdown, starting at the template's first heading
    body: String,
}

impl ModelAnswer for GeneratedText {
    /// Checks that the body can be stored, and says more than the template does.
    fn check(&self) -> Result<(), String> {
        Document::default().set_body(&self.body).map_err(|error| error.message)?;
        let has_content = Outline::parse(&self.body).lines.iter().any(|line| line.has_content());
        if has_content {
            Ok(())
        } else {
            Err("the body is empty, or only repeats the template".into())
        }
    }
}

/// The outcome of `generate`: the new artifact, and what `validate` finds in it.
#[derive(Serialize)]
pub struct Generated {
    #[serde(flatten)]
    created: Created,
    passed: bool,
    findings: Vec<ValidationFinding>,
}

impl Operation for Request {
    const ABOUT: About = About::new("generate", "Draft an artifact with a model")
        .examples(&[
            "generate prd \"Let users export their data\"",
            "generate prd \"Let users export their data\" --answer answer.json",
        ])
        .tool(
            Toolset::Default,
            Effect::Consults,
            "Draft an artifact. May return a prompt for you to answer.",
        );
    type Outcome = Consulted<Generated>;

    fn read_input(&mut self, invocation: &Invocation) -> Result<()> {
        input::expand_answer(invocation, &mut self.consultation.answer)
    }

    /// Has the model fill in the kind's template from the description, and creates the artifact.
    fn run(&self, cx: &Context) -> Result<Answer<Self::Outcome>> {
        check_has_words("the description", &self.description).map_err(Error::invalid)?;
        // Whatever would make the write fail is checked first, before a model call is paid for.
        let snapshot = cx.read()?;
        Unimported::read(cx)?.check(&snapshot)?;
        if let Some(parent) = &self.parent {
            snapshot.require(parent)?;
        }
        let team_template = snapshot.template(self.kind)?;
        let built_in = self.kind.template(self.depth.unwrap_or(self.kind.default_depth()));
        let template = team_template.as_ref().map_or(built_in, Template::sections);
        let values = [
            ("kind", self.kind.name()),
            ("purpose", self.kind.purpose()),
            ("template", template),
            ("description", &self.description),
        ];
        let prompt = fill(include_str!("../../../templates/prompts/generate.md"), &values);
        self.consultation.consult(cx, prompt, |draft: GeneratedText| {
            self.create_and_validate(cx, &snapshot, team_template.as_ref(), draft)
        })
    }
}

impl Request {
    /// Creates the artifact from the model's draft, as `new` would, and validates it.
    fn create_and_validate(
        &self,
        cx: &Context,
        snapshot: &Snapshot,
        team_template: Option<&Template>,
        draft: GeneratedText,
    ) -> Result<Answer<Generated>> {
        let request = new::Request {
            kind: Some(self.kind),
            title: Some(draft.title),
            body: Some(draft.body),
            parent: self.parent.clone(),
            depth: self.depth,
            acting: self.acting.clone(),
            ..Default::default()
        };
        let (answer, artifact) = request.create(cx)?;
        // The artifact is parsed again from its rendered text, so that the line numbers of the
        // findings are those of the file.
        let stored = Artifact::parse(&artifact.path, artifact.document().render().as_bytes())?;
        let Validation { passed, findings, .. } =
            Validation::new(&stored, team_template, &snapshot.catalog()?);
        let next = match findings.first() {
            Some(finding) if !passed => finding.fix.clone(),
            _ => prose(format!("read {}, then: ", artifact.path)).step("review").on(artifact.id()),
        };
        Ok(Answer { next, ..answer.map(|created| Generated { created, passed, findings }) })
    }
}

renders!(Generated, |generated, out| {
    generated.created.render(out);
    render_findings(out, &generated.findings);
});

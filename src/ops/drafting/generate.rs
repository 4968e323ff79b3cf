//! `generate`: like `new`, with the template filled in by a model.

use crate::model::{Depth, Document, Kind, Title};
use crate::operation::input;
use crate::operation::prelude::*;
use crate::ops::deciding::validate::{Validation, findings};
use crate::ops::everyday::new::{self, Created};
use crate::plan::outline::Outline;
use crate::plan::template::Template;
use crate::plan::validate::ValidationFinding;
use crate::services::ask_model::{Consultation, Consulted, Shape, check_has_words, fill};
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

#[derive(Deserialize, JsonSchema)]
struct Draft {
    /// One short line
    title: Title,
    /// Markdown, starting at the template's first heading
    body: String,
}

impl Shape for Draft {
    fn check(&self) -> Result<(), String> {
        Document::default().set_body(&self.body).map_err(|error| error.message)?;
        let has_content = Outline::of(&self.body).lines.iter().any(|line| line.says_something());
        if has_content {
            Ok(())
        } else {
            Err("the body is empty, or only repeats the template".into())
        }
    }
}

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
        input::answer(invocation, &mut self.consultation.answer)
    }

    fn run(&self, cx: &Context) -> Result<Answer<Self::Outcome>> {
        check_has_words("the description", &self.description).map_err(Error::invalid)?;
        // What would refuse the write is found before a model is paid for.
        let snapshot = cx.read()?;
        Unimported::read(cx)?.check(&snapshot)?;
        if let Some(parent) = &self.parent {
            snapshot.require(parent)?;
        }
        let own = snapshot.template(self.kind)?;
        let built_in = self.kind.template(self.depth.unwrap_or(self.kind.default_depth()));
        let template = own.as_ref().map_or(built_in, Template::sections);
        let values = [
            ("kind", self.kind.name()),
            ("purpose", self.kind.purpose()),
            ("template", template),
            ("description", &self.description),
        ];
        self.consultation.consult(
            cx,
            fill(include_str!("../../../templates/prompts/generate.md"), &values),
            |draft: Draft| {
                let kind = Some(self.kind);
                let title = Some(draft.title);
                let parent = self.parent.clone();
                let acting = self.acting.clone();
                let request = new::Request {
                    kind,
                    title,
                    body: Some(draft.body),
                    parent,
                    depth: self.depth,
                    acting,
                    ..Default::default()
                };
                let (answer, artifact) = request.create(cx)?;
                // As the file has it, so that findings name its lines.
                let stored = crate::model::Artifact::parse(
                    &artifact.path,
                    artifact.document().render().as_bytes(),
                )?;
                let Validation { passed, findings, .. } =
                    Validation::of(&stored, own.as_ref(), &snapshot.catalog()?);
                let read = prose(format!("read {}, then: ", artifact.path))
                    .step("review")
                    .on(artifact.id());
                let next = findings
                    .first()
                    .filter(|_| !passed)
                    .map_or(read, |finding| finding.fix.clone());
                Ok(Answer { next, ..answer.map(|created| Generated { created, passed, findings }) })
            },
        )
    }
}

renders!(Generated, |generated, out| {
    generated.created.render(out);
    findings(out, &generated.findings);
});

//! `template`: shows the template of a kind, or replaces it with the team's own.

use crate::model::text::list;
use crate::model::{Kind, layout};
use crate::operation::input;
use crate::operation::prelude::*;
use crate::plan::sections::{self, Severity};
use crate::plan::template::Template;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The kind, such as adr
    #[schemars(with = "String")]
    kind: Kind,
    /// A Markdown file, or `-` for stdin; without one, the template is shown
    #[arg(value_name = "FILE")]
    text: Option<String>,
    /// Go back to the built-in template
    #[arg(long, conflicts_with = "text")]
    #[serde(default)]
    reset: bool,
    /// Who acts
    #[arg(long, value_name = "NAME")]
    agent: Option<crate::model::Agent>,
}

#[derive(Serialize)]
pub struct Shown {
    kind: Kind,
    built_in: bool,
    text: String,
    /// The sections that an artifact of the kind must fill in.
    required: Vec<String>,
    /// None when nothing was to be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<bool>,
}

impl Operation for Request {
    const ABOUT: About = About::new("template", "Show a kind's template, or use your team's own")
        .examples(&["template adr", "template adr template.md", "template adr --reset"])
        .tool(Toolset::All, Effect::Alters, "Show or set a kind's template.");
    type Outcome = Shown;

    fn read_input(&mut self, invocation: &Invocation) -> Result<()> {
        self.text = self.text.as_ref().map(|file| input::read(invocation, file)).transpose()?;
        Ok(())
    }

    fn run(&self, cx: &Context) -> Result<Answer<Shown>> {
        let kind = self.kind;
        let template = match &self.text {
            Some(_) if self.reset => {
                return Err(Error::invalid("give a `text` or `reset`, not both"));
            }
            Some(text) => Some(self.parse(cx, text)?),
            None if self.reset => None,
            None => return Ok(Answer::last(Shown::of(kind, self.read(cx)?, None))),
        };
        let text = template.as_ref().map(|template| template.text.as_str());
        let written =
            cx.write(&ActorArgs { agent: self.agent.clone(), token: None }, None, |edit| {
                let before = edit.ledger().bytes(&layout::template_path(kind))?;
                edit.tx.set_template(kind, text);
                let verb = if self.reset { "reset" } else { "set" };
                let changed = before.as_deref() != text.map(str::as_bytes);
                Ok(Change::new(Action::Template, format!("{verb} the template of {kind}"), changed))
            })?;
        let next = step("new").on(kind).on("<title>");
        Ok(Answer::new(Shown::of(kind, template, Some(written.answer)), next))
    }
}

impl Request {
    fn parse(&self, cx: &Context, text: &str) -> Result<Template> {
        let example = prose("mend the file; `")
            .step("template")
            .on(self.kind)
            .prose("` shows one that works");
        let template =
            Template::parse(self.kind, text.as_bytes()).map_err(|error| error.fix(example))?;
        if !template.ignored_keys.is_empty() {
            let keys = list(&template.ignored_keys);
            cx.warn(format!("the template's front matter does not set {keys}; forgeplan does"));
        }
        Ok(template)
    }

    fn read(&self, cx: &Context) -> Result<Option<Template>> {
        let path = layout::template_path(self.kind);
        let Some(bytes) = cx.read()?.bytes(&path)? else { return Ok(None) };
        let parsed = Template::parse(self.kind, &bytes);
        Ok(parsed
            .inspect_err(|fault| cx.warn(format!("{path}: {fault}; the built-in one is used")))
            .ok())
    }
}

impl Shown {
    fn of(kind: Kind, template: Option<Template>, changed: Option<bool>) -> Self {
        if let Some(Template { text, required, .. }) = template {
            return Self { kind, built_in: false, text, required, changed };
        }
        let depth = kind.default_depth();
        let rules = sections::of(Some(kind))
            .iter()
            .filter(|rule| rule.severity(depth) == Some(Severity::Must));
        let required: Vec<String> = rules.map(|rule| rule.heading.to_owned()).collect();
        // Marked, so that a team which starts from this text keeps the same gate.
        let mark = |line: &str| match line.strip_prefix("## ") {
            Some(heading) if !required.iter().any(|must| must == heading) => {
                format!("{line}\n<!-- optional -->\n")
            }
            _ => format!("{line}\n"),
        };
        let sections: String = kind.template(depth).lines().map(mark).collect();
        Self {
            kind,
            built_in: true,
            text: format!("# {{{{id}}}}: {{{{title}}}}\n\n{sections}"),
            required,
            changed,
        }
    }
}

renders!(Shown, |shown, out| {
    let Some(changed) = shown.changed else {
        out.is_document = true;
        return out.block(&shown.text);
    };
    let which = if shown.built_in { "the built-in template" } else { "this template" };
    out.wrote(format_args!(
        "Each new {} {} uses {which}",
        shown.kind,
        if changed { "now" } else { "already" }
    ));
    out.items("Required sections", &shown.required);
});

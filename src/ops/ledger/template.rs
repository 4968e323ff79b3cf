//! The `template` command, which shows the template of a kind, or replaces it with the team's own.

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

/// The outcome of `template`: the template that is now in use for a kind.
#[derive(Serialize)]
pub struct TemplateView {
    kind: Kind,
    built_in: bool,
    text: String,
    /// The sections that an artifact of the kind must fill in.
    required: Vec<String>,
    /// Whether the template changed, or `None` if the request only reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<bool>,
}

impl Operation for Request {
    const ABOUT: About = About::new("template", "Show a kind's template, or use your team's own")
        .examples(&["template adr", "template adr template.md", "template adr --reset"])
        .tool(Toolset::All, Effect::Alters, "Show or set a kind's template.");
    type Outcome = TemplateView;

    fn read_input(&mut self, invocation: &Invocation) -> Result<()> {
        self.text = self.text.as_ref().map(|file| input::read(invocation, file)).transpose()?;
        Ok(())
    }

    /// Stores the given text as the kind's template, or with `--reset` removes the team's own. With
    /// neither, it only shows the template.
    fn run(&self, cx: &Context) -> Result<Answer<TemplateView>> {
        let kind = self.kind;
        let template = match &self.text {
            Some(_) if self.reset => {
                return Err(Error::invalid("give a `text` or `reset`, not both"));
            }
            Some(text) => Some(self.parse(cx, text)?),
            None if self.reset => None,
            None => {
                return Ok(Answer::without_next_step(TemplateView::new(
                    kind,
                    self.team_template(cx)?,
                    None,
                )));
            }
        };
        let text = template.as_ref().map(|template| template.text.as_str());
        let actor = ActorArgs { agent: self.agent.clone(), token: None };
        let written = cx.write(&actor, None, |edit| {
            let before = edit.ledger().bytes(&layout::template_path(kind))?;
            edit.tx.set_template(kind, text);
            let verb = if self.reset { "reset" } else { "set" };
            let changed = before.as_deref() != text.map(str::as_bytes);
            Ok(Change::new(Action::Template, format!("{verb} the template of {kind}"), changed))
        })?;
        let next = step("new").on(kind).on("<title>");
        Ok(Answer::new(TemplateView::new(kind, template, Some(written.answer)), next))
    }
}

impl Request {
    /// Parses `text` as a template of the requested kind, and warns of front matter that a template
    /// cannot set.
    fn parse(&self, cx: &Context, text: &str) -> Result<Template> {
        let example =
            prose("fix the file; `").step("template").on(self.kind).prose("` shows one that works");
        let template =
            Template::parse(self.kind, text.as_bytes()).map_err(|error| error.fix(example))?;
        if !template.ignored_keys.is_empty() {
            let keys = list(&template.ignored_keys);
            cx.warn(format!("the template's front matter does not set {keys}; forgeplan does"));
        }
        Ok(template)
    }

    /// Returns the team's own template for the kind. Returns `None` if there is none, or, with a
    /// warning, if it is broken.
    fn team_template(&self, cx: &Context) -> Result<Option<Template>> {
        let path = layout::template_path(self.kind);
        let Some(bytes) = cx.read()?.bytes(&path)? else { return Ok(None) };
        let parsed = Template::parse(self.kind, &bytes);
        Ok(parsed
            .inspect_err(|fault| cx.warn(format!("{path}: {fault}; the built-in one is used")))
            .ok())
    }
}

impl TemplateView {
    /// Describes the team's `template`, or the kind's built-in one if that is `None`.
    fn new(kind: Kind, template: Option<Template>, changed: Option<bool>) -> Self {
        if let Some(Template { text, required, .. }) = template {
            return Self { kind, built_in: false, text, required, changed };
        }
        let depth = kind.default_depth();
        let rules = sections::rules_for(Some(kind))
            .iter()
            .filter(|rule| rule.severity(depth) == Some(Severity::Must));
        let required: Vec<String> = rules.map(|rule| rule.heading.to_owned()).collect();
        // The optional sections are marked as such, so that a team which starts its own template
        // from this text requires the same sections.
        let mark_if_optional = |line: &str| match line.strip_prefix("## ") {
            Some(heading) if !required.iter().any(|must| must == heading) => {
                format!("{line}\n<!-- optional -->\n")
            }
            _ => format!("{line}\n"),
        };
        let sections: String = kind.template(depth).lines().map(mark_if_optional).collect();
        Self {
            kind,
            built_in: true,
            text: format!("# {{{{id}}}}: {{{{title}}}}\n\n{sections}"),
            required,
            changed,
        }
    }
}

renders!(TemplateView, |view, out| {
    let Some(changed) = view.changed else {
        out.is_document = true;
        return out.block(&view.text);
    };
    let which = if view.built_in { "the built-in template" } else { "this template" };
    out.wrote(format_args!(
        "Each new {} {} uses {which}",
        view.kind,
        if changed { "now" } else { "already" }
    ));
    out.items("Required sections", &view.required);
});

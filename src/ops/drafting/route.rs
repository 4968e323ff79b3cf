//! The `route` command, which says from a description how much planning a piece of work deserves.

use crate::model::text::{joined, shorten};
use crate::model::{Kind, Title};
use crate::operation::prelude::*;
use crate::plan::route::{Level, Trigger, route};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// What you are about to do, in English or Russian
    #[arg(value_name = "TEXT")]
    #[serde(alias = "task")]
    description: String,
    /// ForgePlan 0.31 scripts pass this, for what we always do.
    #[arg(long = "explain", hide = true)]
    #[serde(skip)]
    _explain: bool,
}

/// The outcome of `route`.
#[derive(Serialize)]
pub struct Routed {
    depth: Level,
    /// The kinds of artifact to write, in order. It is empty if a task is enough.
    pipeline: &'static [Kind],
    /// The IDs of the rules that the description matched.
    triggers: Vec<String>,
    confidence: f64,
    /// Always 0, which says that rules chose the depth, and not a model.
    level: u8,
    explanation: String,
    reasons: Vec<Trigger>,
    /// The whole result as text for a person.
    display: String,
    _alternatives: Vec<Alternative>,
}

/// A depth that was not chosen, and when it would suit.
#[derive(Serialize)]
struct Alternative {
    depth: Level,
    pipeline: &'static [Kind],
    reasoning: String,
}

impl Operation for Request {
    const ABOUT: About = About::new("route", "Say how much planning a task deserves")
        .examples(&["route \"Add rate limiting to the API\""])
        .tool(Toolset::Default, Effect::Reads, "How much planning a task deserves.");
    type Outcome = Routed;

    fn run(&self, _: &Context) -> Result<Answer<Routed>> {
        self.route()
    }

    fn run_without_repository(&self, _: Error) -> Result<Answer<Routed>> {
        self.route()
    }
}

impl Request {
    /// Chooses a depth for the description by keyword rules, explains the choice, and suggests the
    /// first artifact to create. It needs no repository.
    fn route(&self) -> Result<Answer<Routed>> {
        let route = route(&self.description)?;
        let depth = route.level;
        let confidence = route.confidence;
        let mut reasons: Vec<String> = route
            .triggers
            .iter()
            .map(|trigger| format!("\"{}\": {}", trigger.matched, trigger.reason))
            .collect();
        if reasons.is_empty() {
            reasons.push("nothing in it calls for more".into());
        }
        let alternatives = depth.alternatives().map(|other| Alternative {
            depth: other,
            pipeline: other.pipeline(),
            reasoning: format!("if {}", other.when_to_choose()),
        });
        let others = alternatives
            .iter()
            .map(|other| format!("{} {}", describe_level(other.depth), other.reasoning));
        let display = format!(
            "{}, confidence {confidence}\n\nWhy:\n  {}\n\nAlternatives:\n  {}",
            describe_level(depth),
            joined(&reasons, "\n  "),
            joined(others, "\n  ")
        );
        let title = shorten(Title::from_prose(&self.description)?.as_str(), 80);
        let next = match depth.pipeline().first() {
            Some(kind) => step("new").on(kind).with("depth", depth.depth()).on(&title),
            None => step("new")
                .on(Kind::Task)
                .with_any("priority", route.is_urgent().then_some(0))
                .on(&title),
        };
        let routed = Routed {
            depth,
            pipeline: depth.pipeline(),
            triggers: route.triggers.iter().map(|trigger| trigger.id.clone()).collect(),
            confidence,
            level: 0,
            explanation: joined(reasons, "; "),
            reasons: route.triggers,
            display,
            _alternatives: alternatives.into(),
        };
        Ok(Answer::new(routed, next))
    }
}

/// Returns a level's name with its pipeline, such as "Standard (PRD → RFC)".
fn describe_level(level: Level) -> String {
    match level.pipeline() {
        [] => format!("{level:?} (a task)"),
        kinds => format!("{level:?} ({})", joined(kinds.iter().map(|kind| kind.prefix()), " → ")),
    }
}

renders!(Routed, |routed, out| out.block(&routed.display));

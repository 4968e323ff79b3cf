//! `blocked`: what waits, and for what.

use crate::model::text::{joined, list};
use crate::operation::prelude::*;
use crate::plan::{Catalog, graph};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Only this artifact
    id: Option<Id>,
    /// ForgePlan 0.31's tool always gives `blocked` as a list; its command gives a boolean for one
    /// ID.
    #[arg(skip = true)]
    #[serde(skip)]
    as_boolean: bool,
}

#[derive(Clone, Serialize)]
pub struct Waiting {
    pub id: Id,
    pub blocked_by: Vec<Id>,
}

#[derive(Serialize)]
pub struct Split {
    pub blocked: Vec<Waiting>,
    ready: Vec<Id>,
    pub cycles: Vec<Vec<Id>>,
    ready_count: usize,
    blocked_count: usize,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Blocked {
    One { id: Id, blocked: bool, blocked_by: Vec<Id> },
    Many(Split),
}

impl Split {
    /// Of what is neither retired nor finished; `ready` is the drafts that wait for nothing.
    pub fn of(catalog: &Catalog, cycles: Vec<Vec<Id>>, only: Option<&Id>) -> Self {
        let mut blocked = Vec::new();
        let mut ready = Vec::new();
        for (at, record) in catalog.all().iter().map(|summary| &summary.record).enumerate() {
            let is_open = !record.status.is_terminal() && !catalog.family().is_done(at);
            match graph::blockers(catalog, record) {
                _ if !only.map_or(is_open, |id| *id == record.id) => {}
                none if none.is_empty() => ready.extend(record.blocks().then(|| record.id.clone())),
                blocked_by => blocked.push(Waiting { id: record.id.clone(), blocked_by }),
            }
        }
        Self { ready_count: ready.len(), blocked_count: blocked.len(), blocked, ready, cycles }
    }
}

impl Operation for Request {
    const ABOUT: About = About::new("blocked", "Show what waits, and for what")
        .examples(&["blocked RFC-002"])
        .tool(Toolset::All, Effect::Lists, "What waits, and for what.")
        .only_looks();
    type Outcome = Blocked;

    fn run(&self, cx: &Context) -> Result<Answer<Blocked>> {
        let catalog = cx.catalog_with_edits(&cx.read()?, self.id.as_ref())?;
        let split = Split::of(&catalog, graph::order(&catalog).cycles, self.id.as_ref());
        let blocked_by =
            split.blocked.first().map(|waiting| waiting.blocked_by.clone()).unwrap_or_default();
        let next = blocked_by.first().map_or(step("next"), |blocker| step("get").on(blocker));
        let outcome = match self.id.clone().filter(|_| self.as_boolean) {
            Some(id) => Blocked::One { id, blocked: !blocked_by.is_empty(), blocked_by },
            None => Blocked::Many(split),
        };
        Ok(Answer::new(outcome, next).hinted())
    }
}

pub fn cycles(out: &mut TextOutput, cycles: &[Vec<Id>]) {
    for cycle in cycles {
        say!(out, "Blocking cycle: {}", joined(cycle, " → "));
    }
}

renders!(Blocked, |blocked, out| match blocked {
    Blocked::One { id, blocked: false, .. } => say!(out, "{id} is not blocked."),
    Blocked::One { id, blocked_by, .. } => say!(out, "{id} waits for {}.", list(blocked_by)),
    Blocked::Many(split) => {
        out.table(
            ["ID", "WAITS FOR"],
            split.blocked.iter().map(|row| [row.id.to_string(), list(&row.blocked_by)]),
            "Nothing is blocked.",
        );
        out.items("Not blocked", &split.ready);
        cycles(out, &split.cycles);
    }
});

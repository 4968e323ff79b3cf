//! The `blocked` command, which shows the artifacts that wait for others, and what they wait for.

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

/// An artifact that is blocked, with the artifacts that it waits for.
#[derive(Clone, Serialize)]
pub struct BlockedRow {
    pub id: Id,
    pub blocked_by: Vec<Id>,
}

/// The open artifacts, split into those that are blocked and the drafts that wait for nothing, with
/// the cycles of blocking links.
#[derive(Serialize)]
pub struct BlockedAndReady {
    pub blocked: Vec<BlockedRow>,
    ready: Vec<Id>,
    pub cycles: Vec<Vec<Id>>,
    ready_count: usize,
    blocked_count: usize,
}

/// The outcome of `blocked`. The command line gives `One` for a single ID, and all else gives
/// `Many`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Blocked {
    One { id: Id, blocked: bool, blocked_by: Vec<Id> },
    Many(BlockedAndReady),
}

impl BlockedAndReady {
    /// Sorts the artifacts that are neither retired nor finished into blocked and ready. If `only`
    /// is given, it looks at that artifact alone, whatever its status.
    pub fn new(catalog: &Catalog, cycles: Vec<Vec<Id>>, only: Option<&Id>) -> Self {
        let mut blocked = Vec::new();
        let mut ready = Vec::new();
        for (at, record) in catalog.all().iter().map(|summary| &summary.record).enumerate() {
            let is_open = !record.status.is_terminal() && !catalog.hierarchy().is_done(at);
            if !only.map_or(is_open, |id| *id == record.id) {
                continue;
            }
            let blocked_by = graph::blockers(catalog, record);
            if !blocked_by.is_empty() {
                blocked.push(BlockedRow { id: record.id.clone(), blocked_by });
            } else if record.blocks() {
                ready.push(record.id.clone());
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

    /// Finds what the named artifact, or each open one, waits for. The next step is to read the
    /// first blocker.
    fn run(&self, cx: &Context) -> Result<Answer<Blocked>> {
        let catalog = cx.catalog_with_edits(&cx.read()?, self.id.as_ref())?;
        let split = BlockedAndReady::new(&catalog, graph::order(&catalog).cycles, self.id.as_ref());
        let blocked_by =
            split.blocked.first().map(|waiting| waiting.blocked_by.clone()).unwrap_or_default();
        let next = blocked_by.first().map_or(step("next"), |blocker| step("get").on(blocker));
        let outcome = match self.id.clone().filter(|_| self.as_boolean) {
            Some(id) => Blocked::One { id, blocked: !blocked_by.is_empty(), blocked_by },
            None => Blocked::Many(split),
        };
        Ok(Answer::new(outcome, next).with_warnings_as_hints())
    }
}

/// Prints a line for each cycle of blocking links.
pub fn render_cycles(out: &mut TextOutput, cycles: &[Vec<Id>]) {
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
        render_cycles(out, &split.cycles);
    }
});

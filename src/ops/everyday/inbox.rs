//! The `inbox` command, which lists the reviews, comments and work that need the caller's
//! attention.

use crate::ledger::Snapshot;
use crate::model::Agent;
use crate::operation::prelude::*;
use crate::plan::Catalog;
use crate::plan::inbox::{self, InboxItem};
use crate::plan::landing::Waits;
use crate::runner::queue::{self, CodeLookup};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Whose inbox; by default, yours
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
}

/// The outcome of `inbox`: the items that need one agent's attention.
#[derive(Serialize)]
pub struct Inbox {
    agent: Agent,
    count: usize,
    items: Vec<InboxItem>,
}

impl Operation for Request {
    const ABOUT: About = About::new("inbox", "Show what needs you: reviews, comments, and work")
        .examples(&["inbox", "inbox --agent worker-1"])
        .tool(Toolset::Default, Effect::Lists, "What needs you.")
        .only_looks();
    type Outcome = Inbox;

    fn run(&self, cx: &Context) -> Result<Answer<Inbox>> {
        let snapshot = cx.read()?;
        let agent = cx.identity(self.agent.as_ref())?.name;
        let catalog = cx.catalog(&snapshot)?;
        let waits =
            queue::waits_to_show(cx, &snapshot, &catalog, CodeLookup::IfReachable, |_| true)?;
        let items = items(cx, &snapshot, &catalog, &waits, self.agent.as_ref())?;
        Ok(Answer::without_next_step(Inbox { agent, count: items.len(), items }))
    }
}

/// Returns the caller's inbox items, as far as this clone can tell without asking the remote about
/// submitted code.
pub fn items_without_fetching(
    cx: &Context,
    snapshot: &Snapshot,
    catalog: &Catalog,
    agent: Option<&Agent>,
) -> Result<Vec<InboxItem>> {
    let waits = queue::waits_to_show(cx, snapshot, catalog, CodeLookup::Locally, |_| true)?;
    items(cx, snapshot, catalog, &waits, agent)
}

/// Returns the inbox items of `agent`, or by default of the caller. `waits` says why each
/// submission cannot land.
pub fn items(
    cx: &Context,
    snapshot: &Snapshot,
    catalog: &Catalog,
    waits: &Waits,
    agent: Option<&Agent>,
) -> Result<Vec<InboxItem>> {
    let who = cx.identity(agent)?;
    inbox::items_for(
        &who.name,
        who.explicit_name(),
        snapshot,
        catalog,
        &snapshot.thread_summaries()?,
        waits,
    )
}

/// Prints how many items are in the inbox, unless it is empty.
pub fn render_count(out: &mut TextOutput, items: usize) {
    out.items("Inbox", (items > 0).then(|| count(items, "item")));
}

renders!(Inbox, |inbox, out| {
    if inbox.items.is_empty() {
        say!(out, "Nothing needs {}.", inbox.agent);
    }
    for InboxItem { id, title, what, from, since, next_action, .. } in &inbox.items {
        let when = out.screen.map_or(since.to_string(), |screen| screen.age(*since));
        out.hanging(Tone::Name.on(id) + "  ", Tone::Strong.on(title));
        out.hanging("  ", Styled::dotted([format!("{from} {what}").into(), Tone::Faint.on(when)]));
        out.hanging("  ", Tone::Faint.on(next_action));
    }
});

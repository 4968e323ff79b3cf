//! The `inbox` command, which lists the reviews, comments and work that need the caller's
//! attention.

use crate::git::text::digest;
use crate::ledger::Snapshot;
use crate::model::Agent;
use crate::operation::prelude::*;
use crate::plan::Catalog;
use crate::plan::inbox::{InboxItem, Inboxes};
use crate::plan::landing::Waits;
use crate::runner::queue::{self, CodeLookup};
use crate::sys::StateFolder;

#[derive(Args, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// Whose inbox; by default, yours
    #[arg(long, value_name = "NAME")]
    pub agent: Option<Agent>,
    /// Print only the number of items, from this clone's copy of the ledger
    #[arg(long)]
    #[serde(skip)]
    pub count: bool,
}

/// The outcome of `inbox`: the items that need one agent's attention.
#[derive(Serialize)]
pub struct Inbox {
    agent: Agent,
    count: usize,
    /// The items, unless only their number was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<InboxItem>>,
}

impl Operation for Request {
    const ABOUT: About = About::new("inbox", "Show what needs you: reviews, comments, and work")
        .examples(&["inbox", "inbox --count", "inbox --watch --on-event ./notify.sh"])
        .tool(Toolset::Default, Effect::Lists, "What needs you.")
        .only_looks();
    type Outcome = Inbox;

    fn run(&self, cx: &Context) -> Result<Answer<Inbox>> {
        let agent = cx.identity(self.agent.as_ref())?.name;
        if self.count {
            let count = self.quick_count(cx, &agent)?;
            return Ok(Answer::without_next_step(Inbox { agent, count, items: None }));
        }
        let snapshot = cx.read()?;
        let catalog = cx.catalog(&snapshot)?;
        let waits =
            queue::waits_to_show(cx, &snapshot, &catalog, CodeLookup::IfReachable, |_| true)?;
        let items = items(cx, &snapshot, &catalog, &waits, self.agent.as_ref())?;
        SavedCount::new(cx, &snapshot, &agent)?.write(items.len());
        Ok(Answer::without_next_step(Inbox { agent, count: items.len(), items: Some(items) }))
    }
}

impl Request {
    /// Returns the number of items without asking the remote. They are counted only once for each
    /// state of the ledger, since a shell prompt asks again and again.
    fn quick_count(&self, cx: &Context, agent: &Agent) -> Result<usize> {
        let snapshot = cx.read_without_fetching()?;
        let saved = SavedCount::new(cx, &snapshot, agent)?;
        if let Some(count) = saved.read() {
            return Ok(count);
        }
        let count =
            items_without_fetching(cx, &snapshot, &snapshot.catalog()?, self.agent.as_ref())?.len();
        saved.write(count);
        Ok(count)
    }
}

/// The file that has the number of items that one inbox had at one state of the ledger.
struct SavedCount {
    folder: StateFolder,
    name: String,
    version: String,
}

impl SavedCount {
    fn new(cx: &Context, snapshot: &Snapshot, agent: &Agent) -> Result<Self> {
        let folder = cx.repo().shared_state().subfolder("inbox");
        Ok(Self {
            folder,
            name: format!("{}.count", digest(agent.as_str())),
            version: snapshot.version(cx.now())?,
        })
    }

    fn read(&self) -> Option<usize> {
        let text = String::from_utf8(self.folder.read(&self.name)?).ok()?;
        text.strip_prefix(&self.version)?.strip_prefix('\n')?.parse().ok()
    }

    /// Saves the number. A clone that cannot do so is only slower.
    fn write(&self, count: usize) {
        let _ = self.folder.write(&self.name, format!("{}\n{count}", self.version).as_bytes());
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
    let threads = &snapshot.thread_summaries()?;
    Inboxes { ledger: snapshot, catalog, threads, waits, now: cx.now() }
        .items_for(&cx.identity(agent)?)
}

/// Prints how many items are in the inbox, unless it is empty.
pub fn render_count(out: &mut TextOutput, items: usize) {
    out.items("Inbox", (items > 0).then(|| count(items, "item")));
}

/// Prints one item: its artifact, what happened, and what to do about it.
pub fn render_item(out: &mut TextOutput, item: &InboxItem) {
    let InboxItem { id, title, what, from, since, next_action, more, .. } = item;
    let when = out.screen.map_or(since.to_string(), |screen| screen.age(*since));
    let more = (*more > 0).then(|| count(*more, "more comment").into());
    out.hanging(Tone::Name.on(id) + "  ", Tone::Strong.on(title));
    out.hanging(
        "  ",
        Styled::dotted(
            [format!("{from} {what}").into(), Tone::Faint.on(when)].into_iter().chain(more),
        ),
    );
    out.hanging("  ", Tone::Faint.on(next_action));
}

renders!(Inbox, |inbox, out| match inbox.items.as_deref() {
    None => out.line(inbox.count.to_string()),
    Some([]) => say!(out, "Nothing needs {}.", inbox.agent),
    Some(items) => items.iter().for_each(|item| render_item(out, item)),
});

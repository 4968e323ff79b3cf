//! `inbox`: what needs the caller.

use super::stuck;
use crate::ledger::Snapshot;
use crate::model::Agent;
use crate::ops::prelude::*;
use crate::plan::Catalog;
use crate::plan::inbox::{self, Item, Need};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Whose inbox; by default, yours
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
}

#[derive(Serialize)]
pub struct Inbox {
    agent: Agent,
    count: usize,
    items: Vec<Item>,
}

impl Operation for Request {
    const ABOUT: About = About::new("inbox", "Show what needs you: reviews, comments, and work")
        .examples(&["inbox", "inbox --agent worker-1"])
        .tool(Toolset::Default, Effect::Lists, "What needs you.")
        .only_looks();
    type Outcome = Inbox;

    fn run(&self, cx: &Context) -> Result<Answer<Inbox>> {
        let (snapshot, agent) = (cx.read()?, cx.identity(self.agent.as_ref())?.name);
        let catalog = cx.catalog(&snapshot)?;
        let mut items = items(cx, &snapshot, &catalog, self.agent.as_ref())?;
        items.extend(unpushed(cx, &catalog, &agent));
        Ok(Answer::last(Inbox { agent, count: items.len(), items }))
    }
}

/// All that the ledger alone can tell.
pub fn items(
    cx: &Context,
    snapshot: &Snapshot,
    catalog: &Catalog,
    named: Option<&Agent>,
) -> Result<Vec<Item>> {
    let who = cx.identity(named)?;
    inbox::of(&who.name, who.given_name(), snapshot, catalog, &snapshot.talks()?)
}

/// Their work in review whose code the remote lacks.
fn unpushed(cx: &Context, catalog: &Catalog, me: &Agent) -> Vec<Item> {
    let theirs = catalog.all().iter().filter(|summary| {
        let submitters = summary
            .record
            .in_review()
            .into_iter()
            .flat_map(|work| [Some(&work.by), work.person.as_ref()]);
        summary.record.is_written_by(me) || submitters.flatten().any(|name| me.means(name.as_str()))
    });
    let item = |(summary, work): stuck::Submitted| Item {
        need: Need::Stuck,
        id: summary.id().clone(),
        title: summary.record.title.clone(),
        what: format!(
            "submitted {}, which the remote lacks",
            cell(&work.commit.as_ref().map(CommitId::short))
        ),
        from: work.by.clone(),
        since: work.at,
        next_action: stuck::push_or_finish(work),
    };
    stuck::unpushed(cx, theirs).into_iter().map(item).collect()
}

pub fn count_line(page: &mut Page, items: usize) {
    page.items("Inbox", (items > 0).then(|| count(items, "item")));
}

renders!(Inbox, |inbox, page| {
    if inbox.items.is_empty() {
        say!(page, "Nothing needs {}.", inbox.agent);
    }
    for Item { id, title, what, from, since, next_action, .. } in &inbox.items {
        let when = page.screen.map_or(since.to_string(), |screen| screen.age(*since));
        page.hanging(Tone::Name.on(id) + "  ", Tone::Strong.on(title));
        page.hanging("  ", Styled::dotted([format!("{from} {what}").into(), Tone::Faint.on(when)]));
        page.hanging("  ", Tone::Faint.on(next_action));
    }
});

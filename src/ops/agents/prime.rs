//! `prime`: what an agent that lost its context needs, and what the watch view shows.

use super::claims::{self, Held};
use super::next::WorkFilter;
use crate::model::text::{cut, one_line, sample};
use crate::model::time::span;
use crate::model::work::State;
use crate::model::{Agent, Claim, Slot};
use crate::operation::prelude::*;
use crate::ops::everyday::inbox;
use crate::plan::board::Item;
use crate::plan::rules::LedgerView;
use crate::services::work_facts::reason;

const MAX_BYTES: usize = 1900;
const LOOP: &str = "forgeplan holds this repository's plans and work claims. The loop:
1. `forgeplan next` claims ready work. Parallel agents each pass --agent NAME.
2. `forgeplan context ID` gives what you need. Renew with `forgeplan claim ID`.
3. `forgeplan release ID` with --done, --review (it awaits a merge), --failed or --hold QUESTION, \
                    and a --note.
If a claim is refused or lost, leave that work alone. For more work: `forgeplan new task TITLE`.
";

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Your name, if you have one
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
}

#[derive(Serialize)]
pub struct Primer {
    pub text: String,
}

/// The live claims, and the ready work with its titles, best first.
#[derive(Serialize)]
pub struct Outlook {
    pub claims: Vec<Held>,
    pub ready: Vec<(Id, String)>,
    pub held: Vec<Id>,
    pub in_review: Vec<Id>,
}

pub fn outlook(cx: &Context, whose: &claims::Request) -> Result<Outlook> {
    let snapshot = cx.read_current()?;
    let now = cx.now();
    let catalog = snapshot.catalog()?;
    let slots = snapshot.claims(now)?;
    let board = WorkFilter::default().board(&catalog, &slots, &snapshot.meta().settings())?;
    let board = board.without_stopped(&snapshot, usize::MAX)?;
    let board = board.for_agent(Some(&cx.identity(whose.agent.as_ref())?.name));
    let titled = |item: &Item| {
        let title = &item.summary.record.title;
        let marked =
            reason(&catalog, item.at, &item.standing).map(|reason| format!("({reason}) {title}"));
        (item.summary.id().clone(), marked.unwrap_or(title.clone()))
    };
    let in_state = |state: State| {
        let items = board.items.iter().filter(|item| item.standing.state() == state);
        items.map(|item| item.summary.id().clone()).collect()
    };
    Ok(Outlook {
        claims: whose.of(cx, &snapshot, now)?.claims,
        ready: board.ready().map(titled).collect(),
        held: in_state(State::Held),
        in_review: in_state(State::Review),
    })
}

impl Operation for Request {
    const ABOUT: About = About::new("prime", "Print what an agent that lost its context needs")
        .examples(&["prime --agent worker-1"])
        .tool(Toolset::Core, Effect::Reads, "The working loop, your claims, and what is free.");
    type Outcome = Primer;

    fn run(&self, cx: &Context) -> Result<Answer<Primer>> {
        let who = cx.identity(self.agent.as_ref())?;
        let Outlook { claims, ready, held, in_review } = outlook(
            cx,
            &claims::Request { mine: true, agent: self.agent.clone(), ..Default::default() },
        )?;
        let ids: Vec<&Id> = claims.iter().map(|held| &held.claim.id).collect();
        let mut text = format!("{LOOP}\n");
        text += &clip(
            &format!(
                "You are {} and hold {}.",
                who.name,
                if ids.is_empty() { "nothing".into() } else { sample(&ids) }
            ),
            250,
        );
        let shown = &claims[..claims.len().min(5)];
        for Held { claim, seconds_left } in shown {
            let note = claim.note.as_ref().map_or(String::new(), |note| format!(": {note}"));
            text += &clip(
                &format!(
                    "- {}, {} left, token {}{note}",
                    claim.id,
                    span(*seconds_left),
                    claim.token
                ),
                650 / shown.len(),
            );
        }
        let earlier = of_an_earlier_session(cx, self.agent.as_ref())?;
        if let Some(first) = earlier.first() {
            let resume = step("claim").on(first).with("agent", &who.name);
            let held =
                format!("An earlier session of {} here holds {}.", who.name, sample(&earlier));
            text += &clip(&format!("{held} If that was you, resume each: {resume}"), 300);
        }
        let local = cx.peek()?;
        let needs = inbox::items_at_hand(cx, &local, &local.catalog()?, self.agent.as_ref())?;
        if let Some(first) = needs.first() {
            let items = count(needs.len(), "item");
            let see = step("inbox").with_any("agent", who.given_name());
            text += &clip(
                &format!(
                    "Your inbox has {items} (`{see}`). On {}, {} {}",
                    first.id, first.from, first.what
                ),
                170,
            );
        }
        text += "\n";
        for (label, ids) in [("In review", &in_review), ("Held, for an answer", &held)] {
            if !ids.is_empty() {
                text += &clip(&format!("{label}: {}.", sample(ids)), 110);
            }
        }
        text += &format!("Free to take: {}.\n", ready.len());
        for line in ready.iter().take(5).map(|(id, title)| clip(&format!("- {id} {title}"), 90)) {
            if text.len() + line.len() < MAX_BYTES - 200 {
                text += &line;
            }
        }
        let next = match ids.first() {
            Some(id) => step("context").on(id),
            None if ready.is_empty() => step("list"),
            None => step("next").with_any("agent", who.given_name()),
        };
        Ok(Answer::new(Primer { text }, next))
    }
}

/// The claims that this client made in this worktree, before its server was restarted.
fn of_an_earlier_session(cx: &Context, named: Option<&Agent>) -> Result<Vec<Id>> {
    let author = cx.author(named)?;
    let slots = cx.peek()?.claims(cx.now())?;
    let is_ours = |claim: &&Claim| {
        claim.agent_id == author.agent.name
            && !claim.answers_to(&author.agent)
            && claim.checkout.is_some()
            && claim.checkout == author.checkout
    };
    Ok(slots
        .values()
        .filter_map(Slot::live)
        .filter(is_ours)
        .map(|claim| claim.id.clone())
        .collect())
}

/// One line of at most so many bytes.
fn clip(text: &str, max_bytes: usize) -> String {
    let mut line = one_line(text);
    cut(&mut line, max_bytes);
    line + "\n"
}

renders!(Primer, |primer, out| out.block(&primer.text));

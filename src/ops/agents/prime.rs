//! The `prime` command, which prints what an agent that lost its context needs. It also gathers the
//! overview of the work that the watch view shows.

use super::claims::{self, ClaimRow};
use super::next::WorkFilter;
use crate::model::text::{cut, one_line, sample};
use crate::model::time::format_span;
use crate::model::work::State;
use crate::model::{Agent, Claim, Identity, Slot};
use crate::operation::prelude::*;
use crate::ops::everyday::inbox;
use crate::plan::board::BoardItem;
use crate::plan::rules::LedgerView;
use crate::services::work_facts::reason;

/// The size that the primer, with the rest of its reply, is to stay within.
const MAX_BYTES: usize = 1900;
/// The instructions with which every primer starts.
const WORKING_LOOP: &str = "forgeplan stores this repository's plans and work claims. The loop:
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

/// The outcome of `prime`: a short text for an agent to read.
#[derive(Serialize)]
pub struct Primer {
    pub text: String,
}

/// An overview of the work: the live claims, and what is ready, on hold or in review.
#[derive(Serialize)]
pub struct WorkOverview {
    pub claims: Vec<ClaimRow>,
    /// The ID and title of each ready item, best first.
    pub ready: Vec<(Id, String)>,
    pub held: Vec<Id>,
    pub in_review: Vec<Id>,
}

/// Reads the current ledger, and returns an overview of the work. `claims_filter` selects the
/// claims, and names the agent for whom work counts as ready.
pub fn work_overview(cx: &Context, claims_filter: &claims::Request) -> Result<WorkOverview> {
    let snapshot = cx.read_current()?;
    let now = cx.now();
    let catalog = snapshot.catalog()?;
    let slots = snapshot.claims(now)?;
    let board = WorkFilter::default().board(&catalog, &slots, &snapshot.meta().settings())?;
    let board = board.without_stopped(&snapshot, usize::MAX)?;
    let board = board.for_agent(Some(&cx.identity(claims_filter.agent.as_ref())?.name));
    let id_and_title = |item: &BoardItem| {
        let title = &item.summary.record.title;
        let with_reason =
            reason(&catalog, item.at, &item.work_state).map(|reason| format!("({reason}) {title}"));
        (item.summary.id().clone(), with_reason.unwrap_or(title.clone()))
    };
    let in_state = |state: State| {
        let items = board.items.iter().filter(|item| item.work_state.state() == state);
        items.map(|item| item.summary.id().clone()).collect()
    };
    Ok(WorkOverview {
        claims: claims_filter.live_claims(cx, &snapshot, now)?.claims,
        ready: board.ready().map(id_and_title).collect(),
        held: in_state(State::Held),
        in_review: in_state(State::Review),
    })
}

impl Operation for Request {
    const ABOUT: About = About::new("prime", "Print what an agent that lost its context needs")
        .examples(&["prime --agent worker-1"])
        .tool(Toolset::Core, Effect::Reads, "The working loop, your claims, and what is free.");
    type Outcome = Primer;

    /// Builds a short text for an agent: how to work with forgeplan, the agent's claims and inbox,
    /// and the state of the other work.
    fn run(&self, cx: &Context) -> Result<Answer<Primer>> {
        let agent = self.agent.as_ref();
        let who = cx.identity(agent)?;
        let mine = claims::Request { mine: true, agent: self.agent.clone(), ..Default::default() };
        let outlook = work_overview(cx, &mine)?;

        let mut text = format!("{WORKING_LOOP}\n");
        add_own_claims(&mut text, &who, &outlook.claims);
        add_earlier_session(&mut text, &who, &claims_of_earlier_session(cx, agent)?);
        let ledger = cx.peek()?;
        add_inbox(
            &mut text,
            &who,
            &inbox::items_without_fetching(cx, &ledger, &ledger.catalog()?, agent)?,
        );
        text += "\n";
        add_other_work(&mut text, &outlook);

        let next = match outlook.claims.first() {
            Some(row) => step("context").on(&row.claim.id),
            None if outlook.ready.is_empty() => step("list"),
            None => step("next").with_any("agent", who.explicit_name()),
        };
        Ok(Answer::new(Primer { text }, next))
    }
}

/// Appends a line that names the agent and its claims, and then a line on each of the first five.
fn add_own_claims(text: &mut String, who: &Identity, claims: &[ClaimRow]) {
    let ids: Vec<&Id> = claims.iter().map(|row| &row.claim.id).collect();
    let claimed = if ids.is_empty() { "nothing".into() } else { sample(&ids) };
    *text += &clipped_line(&format!("You are {} and have claimed {}.", who.name, claimed), 250);
    let shown = &claims[..claims.len().min(5)];
    for ClaimRow { claim, seconds_left } in shown {
        let note = claim.note.as_ref().map_or(String::new(), |note| format!(": {note}"));
        let line = format!(
            "- {}, {} left, token {}{note}",
            claim.id,
            format_span(*seconds_left),
            claim.token
        );
        *text += &clipped_line(&line, 650 / shown.len());
    }
}

/// Appends a line on how to resume the claims of an earlier session, if there are any.
fn add_earlier_session(text: &mut String, who: &Identity, claimed: &[Id]) {
    let Some(first) = claimed.first() else { return };
    let resume = step("claim").on(first).with("agent", &who.name);
    let notice =
        format!("An earlier session of {} here has claimed {}.", who.name, sample(claimed));
    *text += &clipped_line(&format!("{notice} If that was you, resume each: {resume}"), 300);
}

/// Appends a line with the size of the agent's inbox and its first item, unless it is empty.
fn add_inbox(text: &mut String, who: &Identity, inbox: &[crate::plan::inbox::InboxItem]) {
    let Some(first) = inbox.first() else { return };
    let items = count(inbox.len(), "item");
    let see = step("inbox").with_any("agent", who.explicit_name());
    let line =
        format!("Your inbox has {items} (`{see}`). On {}, {} {}", first.id, first.from, first.what);
    *text += &clipped_line(&line, 170);
}

/// Appends the work that is in review or on hold, and as much of the best ready work as fits.
fn add_other_work(text: &mut String, outlook: &WorkOverview) {
    for (label, ids) in
        [("In review", &outlook.in_review), ("On hold, waiting for an answer", &outlook.held)]
    {
        if !ids.is_empty() {
            *text += &clipped_line(&format!("{label}: {}.", sample(ids)), 110);
        }
    }
    *text += &format!("Free to take: {}.\n", outlook.ready.len());
    for (id, title) in outlook.ready.iter().take(5) {
        let line = clipped_line(&format!("- {id} {title}"), 90);
        if text.len() + line.len() < MAX_BYTES - 200 {
            *text += &line;
        }
    }
}

/// Returns the IDs that were claimed under the caller's name in this worktree, but by another
/// instance, as before an MCP server was restarted.
fn claims_of_earlier_session(cx: &Context, agent: Option<&Agent>) -> Result<Vec<Id>> {
    let author = cx.author(agent)?;
    let slots = cx.peek()?.claims(cx.now())?;
    let is_ours = |claim: &&Claim| {
        claim.agent_id == author.agent.name
            && !claim.is_controlled_by(&author.agent)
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

/// Returns `text` as one line of at most `max_bytes`, followed by a newline.
fn clipped_line(text: &str, max_bytes: usize) -> String {
    let mut line = one_line(text);
    cut(&mut line, max_bytes);
    line + "\n"
}

renders!(Primer, |primer, out| out.block(&primer.text));

//! `board`: each container's progress, and then the work by state.

use super::inbox;
use crate::ledger::Snapshot;
use crate::model::text::{joined, list, shorten};
use crate::model::thread::LATEST;
use crate::model::time::span;
use crate::model::work::{Priority, State};
use crate::model::{Agent, Claim, Kind, Record, Time};
use crate::operation::prelude::*;
use crate::plan::Catalog;
use crate::plan::board::{Board, Item};
use crate::plan::landing::Waits;
use crate::plan::rules::LedgerView;
use crate::plan::tally::Tally;
use crate::plan::work_state::{self, StateRules, WorkState};
use crate::runner::queue::{self, Look};
use crate::services::work_facts::{reason, with_wait};

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// Only what is inside this artifact
    #[arg(long = "in", value_name = "ID")]
    #[serde(rename = "in")]
    pub container: Option<Id>,
    /// Whose inbox is counted, and who acts in the live view
    #[arg(long, value_name = "NAME")]
    pub agent: Option<Agent>,
}

#[derive(Serialize)]
pub struct Shown {
    pub containers: Vec<Container>,
    /// How much work is in each state. Containers are not counted.
    pub by_state: Tally,
    /// The work that is not done, by state, and then in the order in which it is handed out.
    pub items: Vec<Row>,
    /// How many items need the caller.
    pub inbox: usize,
}

#[derive(Serialize)]
pub struct Container {
    pub id: Id,
    pub title: String,
    pub state: State,
    pub done: usize,
    pub dropped: usize,
    pub total: usize,
}

#[derive(Serialize)]
pub struct Row {
    pub id: Id,
    pub title: String,
    pub state: State,
    /// That of the most urgent thing that waits for it, if that is better than its own.
    pub priority: Priority,
    pub holder: Option<Agent>,
    /// When the holder last claimed or commented.
    pub heard_at: Option<Time>,
    pub seconds_silent: Option<i64>,
    pub reason: Option<String>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("board", "Show the work by state; at a terminal, live and full-screen")
            .examples(&["board", "board --in EPIC-001 --plain"])
            .tool(Toolset::All, Effect::Lists, "Progress, and work by state.");
    type Outcome = Shown;

    fn run(&self, cx: &Context) -> Result<Answer<Shown>> {
        let snapshot = cx.read_current()?;
        let catalog = cx.catalog(&snapshot)?;
        let waits = queue::waits_to_show(cx, &snapshot, &catalog, Look::IfReachable, |_| true)?;
        let inbox = inbox::items(cx, &snapshot, &catalog, &waits, self.agent.as_ref())?.len();
        let shown = Shown { inbox, ..self.of(&snapshot, &catalog, &waits, cx.now())? };
        let next = match shown.items.iter().find(|row| row.state == State::Held) {
            Some(held) => step("context").on(&held.id),
            None => Hint::default(),
        };
        Ok(Answer::new(shown, next))
    }
}

impl Request {
    pub fn of(
        &self,
        snapshot: &Snapshot,
        catalog: &Catalog,
        waits: &Waits,
        now: Time,
    ) -> Result<Shown> {
        let claims = snapshot.claims(now)?;
        let family = catalog.family();
        let mut is_inside = vec![self.container.is_none(); catalog.all().len()];
        if let Some(id) = &self.container {
            let at = catalog.position(id).ok_or_else(|| id.not_found())?;
            family.below(at).into_iter().chain([at]).for_each(|at| is_inside[at] = true);
        }
        let kinds = snapshot.meta().settings().work_kinds();
        // A draft note is not work, unless someone treats it so.
        let is_work = |record: &Record| {
            let Some(at) = catalog.position(&record.id) else { return false };
            let is_treated_so = !family.containers(at).is_empty()
                || !family.parts(at).is_empty()
                || *record.work() != Default::default();
            let is_claimed = claims.get(&record.id).is_some_and(|slot| !slot.is_free());
            let is_of_kind = record.kind.is_some_and(|kind| {
                [Kind::Epic, Kind::Adr].contains(&kind) || kinds.contains(&kind.into())
            });
            let is_current = !record.status.is_terminal() && work_state::has_state(catalog, at);
            is_inside[at] && (is_claimed || (is_current && (is_of_kind || is_treated_so)))
        };
        let board = Board::new(
            catalog,
            &claims,
            StateRules { takes_adrs: kinds.contains(&Kind::Adr.into()), ..StateRules::default() },
            is_work,
        )
        .without_stopped(snapshot, usize::MAX)?;

        let mut containers = Vec::new();
        let mut items = Vec::new();
        let mut counted = Vec::new();
        for Item { at, summary, standing, urgency, .. } in &board.items {
            let id = summary.id().clone();
            let title = summary.record.title.clone();
            let state = standing.state();
            let (done, total) = work_state::progress(catalog, *at);
            if total > 0 || state == State::Open {
                containers.push(Container {
                    id: id.clone(),
                    title: title.clone(),
                    state,
                    done,
                    dropped: work_state::dropped(catalog, *at),
                    total,
                });
            } else {
                counted.push(Some(standing.clone()));
            }
            if ![State::Done, State::Open].contains(&state) {
                let reason = reason(catalog, *at, standing)
                    .filter(|_| !matches!(standing, WorkState::Claimed(_)));
                let reason = with_wait(reason, Some(state), waits.get(&id));
                let row = Row {
                    id,
                    title,
                    state,
                    priority: *urgency,
                    holder: None,
                    heard_at: None,
                    seconds_silent: None,
                    reason,
                };
                items.push(row);
            }
        }
        // The lander's lock is no work.
        let live = claims
            .values()
            .filter_map(|slot| slot.live())
            .filter(|claim| claim.id != Id::land_queue());
        for claim in
            live.filter(|claim| self.container.is_none() && catalog.get(&claim.id).is_none())
        {
            counted.push(Some(WorkState::Claimed(claim.agent_id.clone())));
            items.push(Row::of_ticket(claim));
        }
        for row in &mut items {
            if let Some(claim) = claims.get(&row.id).and_then(|slot| slot.live()) {
                row.hear_from(snapshot, claim, now)?;
            }
        }
        containers.sort_by(|a, b| a.id.cmp(&b.id));
        items.sort_by_key(|row| row.state);
        Ok(Shown { containers, by_state: Tally::by_state(&counted), items, inbox: 0 })
    }
}

impl Row {
    fn of_ticket(claim: &Claim) -> Self {
        Self {
            id: claim.id.clone(),
            title: "(an outside ticket)".into(),
            state: State::Claimed,
            priority: Priority::USUAL,
            holder: None,
            heard_at: None,
            seconds_silent: None,
            reason: None,
        }
    }

    fn hear_from(&mut self, snapshot: &Snapshot, claim: &Claim, now: Time) -> Result<()> {
        let thread = snapshot.thread(&claim.id)?;
        let comment = thread
            .entries()
            .rev()
            .take(LATEST)
            .flatten()
            .find(|comment| comment.author == claim.agent_id);
        self.heard_at =
            [Some(claim.claimed_at), claim.renewed_at, comment.map(|comment| comment.at)]
                .into_iter()
                .flatten()
                .max();
        self.seconds_silent = self.heard_at.map(|at| now.since(at).max(0));
        self.holder = Some(claim.agent_id.clone());
        self.reason = claim.note.as_ref().map(ToString::to_string);
        Ok(())
    }
}

pub fn progress(container: &Container) -> Styled {
    let Container { done, dropped, total, .. } = *container;
    let filled = done * 10 / total.max(1);
    let bar = Tone::Good.on("█".repeat(filled)) + Tone::Faint.on("░".repeat(10 - filled));
    let dropped = (dropped > 0).then(|| format!(", {dropped} dropped"));
    bar + format!(" {done}/{total}{}", cell(&dropped))
}

/// Who has the work, or why nobody does.
pub fn why(row: &Row, seconds_silent: Option<i64>) -> String {
    let holder = row.holder.as_ref().zip(seconds_silent);
    let heard = holder.map(|(holder, silent)| format!("{holder}, heard {} ago", span(silent)));
    joined(heard.into_iter().chain(row.reason.clone()), ": ")
}

renders!(Shown, |board, out| {
    const SHOWN: usize = 20;
    let unfinished = board.containers.iter().filter(|container| container.state != State::Done);
    let finished = board.containers.iter().rev().filter(|container| container.state == State::Done);
    for container in unfinished.take(SHOWN).chain(finished.take(3)) {
        let Container { id, title, .. } = container;
        out.hanging(Tone::Name.on(id) + "  " + progress(container) + "  ", title);
    }
    let counts =
        list(board.by_state.counts.iter().map(|(state, count)| format!("{count} {state}")));
    say!(out, "Work: {}", if counts.is_empty() { "none" } else { &counts });
    inbox::count_line(out, board.inbox);
    for rows in board.items.chunk_by(|a, b| a.state == b.state) {
        let state = rows[0].state;
        let cells = rows.iter().take(SHOWN).map(|row| {
            [
                Tone::Name.on(&row.id),
                format!("P{}", row.priority).into(),
                shorten(&row.title, 40).into(),
                Tone::Faint.on(shorten(&why(row, row.seconds_silent), 200)),
            ]
        });
        out.line("");
        out.listing([&state.name().to_uppercase(), "", "", ""], cells, "");
        if rows.len() > SHOWN {
            say!(out, "and {} more: forgeplan list --state {state}", rows.len() - SHOWN);
        }
    }
});

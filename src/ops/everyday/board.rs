//! The `board` command, which shows each container's progress, and then the work by state.

use std::collections::BTreeMap;

use super::inbox;
use crate::ledger::Snapshot;
use crate::model::text::{joined, list, shorten};
use crate::model::thread::LATEST;
use crate::model::time::format_span;
use crate::model::work::{Priority, State};
use crate::model::{Agent, Claim, Kind, Record, Slot, Time};
use crate::operation::prelude::*;
use crate::plan::Catalog;
use crate::plan::board::{Board, BoardItem};
use crate::plan::landing::Waits;
use crate::plan::rules::LedgerView;
use crate::plan::tally::Tally;
use crate::plan::work_state::{self, StateRules, WorkState};
use crate::runner::queue::{self, CodeLookup};
use crate::services::work_facts::{StateReason, reason, with_wait};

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

/// The outcome of `board`: the containers and the unfinished work.
#[derive(Serialize)]
pub struct BoardView {
    pub containers: Vec<ContainerProgress>,
    /// How much work is in each state. Containers are not counted.
    pub by_state: Tally,
    /// The work that is not done, by state, and then in the order in which it is handed out.
    pub items: Vec<BoardRow>,
    /// How many items are in the caller's inbox.
    pub inbox: usize,
}

/// The progress of an artifact that has parts, such as an epic, as counts of its work.
#[derive(Serialize)]
pub struct ContainerProgress {
    pub id: Id,
    pub title: String,
    pub state: State,
    pub done: usize,
    pub dropped: usize,
    pub total: usize,
}

/// One unfinished artifact or claimed ticket on the board.
#[derive(Serialize)]
pub struct BoardRow {
    pub id: Id,
    pub title: String,
    pub state: State,
    /// The work's own priority, or that of the most urgent work that waits for it, whichever is
    /// more urgent.
    pub priority: Priority,
    pub holder: Option<Agent>,
    /// When the holder last claimed or commented.
    pub heard_at: Option<Time>,
    /// The seconds that have passed since `heard_at`.
    pub seconds_silent: Option<i64>,
    /// The claim's note if the work is claimed, or else why it is in its state.
    pub reason: Option<StateReason>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("board", "Show the work by state; at a terminal, live and full-screen")
            .examples(&["board", "board --in EPIC-001 --plain"])
            .tool(Toolset::All, Effect::Lists, "Progress, and work by state.");
    type Outcome = BoardView;

    fn run(&self, cx: &Context) -> Result<Answer<BoardView>> {
        let snapshot = cx.read_current()?;
        let catalog = cx.catalog(&snapshot)?;
        let waits =
            queue::waits_to_show(cx, &snapshot, &catalog, CodeLookup::IfReachable, |_| true)?;
        let inbox = inbox::items(cx, &snapshot, &catalog, &waits, self.agent.as_ref())?.len();
        let view = BoardView { inbox, ..self.build_view(&snapshot, &catalog, &waits, cx.now())? };
        let next = match view.items.iter().find(|row| row.state == State::Held) {
            Some(held) => step("context").on(&held.id),
            None => Hint::default(),
        };
        Ok(Answer::new(view, next))
    }
}

impl Request {
    /// Builds the board from `snapshot`. `waits` says why each submission cannot land. The count
    /// of the inbox is left at 0, for the caller to fill in.
    pub fn build_view(
        &self,
        snapshot: &Snapshot,
        catalog: &Catalog,
        waits: &Waits,
        now: Time,
    ) -> Result<BoardView> {
        let claims = snapshot.claims(now)?;
        let board = self.select_work(snapshot, catalog, &claims)?;

        let mut containers = Vec::new();
        let mut items = Vec::new();
        let mut counted = Vec::new();
        for item in &board.items {
            match ContainerProgress::from_item(catalog, item) {
                Some(container) => containers.push(container),
                None => counted.push(Some(item.work_state.clone())),
            }
            if ![State::Done, State::Open].contains(&item.work_state.state()) {
                items.push(BoardRow::from_item(catalog, item, waits));
            }
        }
        // The claim on the land queue is the lander's lock, and is not work.
        let is_on_ticket =
            |claim: &&Claim| claim.id != Id::land_queue() && catalog.get(&claim.id).is_none();
        if self.container.is_none() {
            for claim in claims.values().filter_map(Slot::live).filter(is_on_ticket) {
                counted.push(Some(WorkState::Claimed(claim.agent_id.clone())));
                items.push(BoardRow::for_ticket(claim));
            }
        }
        for row in &mut items {
            if let Some(claim) = claims.get(&row.id).and_then(Slot::live) {
                row.add_claim(snapshot, claim, now)?;
            }
        }
        containers.sort_by(|a, b| a.id.cmp(&b.id));
        items.sort_by_key(|row| row.state);
        Ok(BoardView { containers, by_state: Tally::by_state(&counted), items, inbox: 0 })
    }

    /// Returns the artifacts that count as work, with their states. With `--in`, they are limited
    /// to that container and what is inside it.
    fn select_work<'a>(
        &self,
        snapshot: &Snapshot,
        catalog: &'a Catalog,
        claims: &'a BTreeMap<Id, Slot>,
    ) -> Result<Board<'a>> {
        let hierarchy = catalog.hierarchy();
        let mut is_inside = vec![self.container.is_none(); catalog.all().len()];
        if let Some(id) = &self.container {
            let at = catalog.position(id).ok_or_else(|| id.not_found())?;
            hierarchy.descendants(at).into_iter().chain([at]).for_each(|at| is_inside[at] = true);
        }
        let kinds = snapshot.meta().settings().work_kinds();
        // An artifact of another kind, such as a draft note, is work only if someone treats it so.
        let is_work = |record: &Record| {
            let Some(at) = catalog.position(&record.id) else { return false };
            let is_treated_as_work = !hierarchy.containers(at).is_empty()
                || !hierarchy.parts(at).is_empty()
                || *record.work() != Default::default();
            let is_claimed = claims.get(&record.id).is_some_and(|slot| !slot.is_free());
            let is_work_kind = record.kind.is_some_and(|kind| {
                [Kind::Epic, Kind::Adr].contains(&kind) || kinds.contains(&kind.into())
            });
            let is_current = !record.status.is_terminal() && work_state::has_state(catalog, at);
            is_inside[at] && (is_claimed || (is_current && (is_work_kind || is_treated_as_work)))
        };
        let takes_adrs = kinds.contains(&Kind::Adr.into());
        let rules = StateRules { takes_adrs, ..StateRules::default() };
        Board::new(catalog, claims, rules, is_work).without_stopped(snapshot, usize::MAX)
    }
}

impl ContainerProgress {
    /// Returns the item's progress as a container, or `None` if it is plain work with no parts.
    fn from_item(catalog: &Catalog, item: &BoardItem) -> Option<Self> {
        let state = item.work_state.state();
        let (done, total) = work_state::progress(catalog, item.at);
        if total == 0 && state != State::Open {
            return None;
        }
        Some(Self {
            id: item.summary.id().clone(),
            title: item.summary.record.title.clone(),
            state,
            done,
            dropped: work_state::dropped(catalog, item.at),
            total,
        })
    }
}

impl BoardRow {
    /// Returns the row of an artifact, without the details of its claim, which `add_claim` adds.
    fn from_item(catalog: &Catalog, item: &BoardItem, waits: &Waits) -> Self {
        let id = item.summary.id().clone();
        let state = item.work_state.state();
        let reason = match &item.work_state {
            WorkState::Claimed(_) => None,
            work_state => reason(catalog, item.at, work_state),
        };
        Self {
            reason: with_wait(reason, Some(state), waits.get(&id)),
            id,
            title: item.summary.record.title.clone(),
            state,
            priority: item.urgency,
            holder: None,
            heard_at: None,
            seconds_silent: None,
        }
    }

    /// Returns the row of a claimed ID that has no artifact.
    fn for_ticket(claim: &Claim) -> Self {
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

    /// Fills in the claim's holder and note, and when the holder last claimed, renewed or
    /// commented.
    fn add_claim(&mut self, snapshot: &Snapshot, claim: &Claim, now: Time) -> Result<()> {
        let thread = snapshot.thread(&claim.id)?;
        let last_comment = thread
            .entries()
            .rev()
            .take(LATEST)
            .flatten()
            .find(|comment| comment.author == claim.agent_id);
        self.heard_at =
            [Some(claim.claimed_at), claim.renewed_at, last_comment.map(|comment| comment.at)]
                .into_iter()
                .flatten()
                .max();
        self.seconds_silent = self.heard_at.map(|at| now.since(at).max(0));
        self.holder = Some(claim.agent_id.clone());
        self.reason = claim.note.as_ref().map(StateReason::from_note);
        Ok(())
    }
}

/// Returns a container's progress bar, followed by its counts.
pub fn progress_bar(container: &ContainerProgress) -> Styled {
    let ContainerProgress { done, dropped, total, .. } = *container;
    let filled = done * 10 / total.max(1);
    let bar = Tone::Good.on("█".repeat(filled)) + Tone::Faint.on("░".repeat(10 - filled));
    let dropped = (dropped > 0).then(|| format!(", {dropped} dropped"));
    bar + format!(" {done}/{total}{}", cell(&dropped))
}

/// Returns the text beside a row: who has claimed the work and when they were last heard from, or
/// why nobody has it.
pub fn row_detail(row: &BoardRow, seconds_silent: Option<i64>) -> String {
    let holder = row.holder.as_ref().zip(seconds_silent);
    let heard =
        holder.map(|(holder, silent)| format!("{holder}, heard {} ago", format_span(silent)));
    joined(heard.into_iter().chain(row.reason.as_deref().map(String::from)), ": ")
}

renders!(BoardView, |board, out| {
    const MAX_ROWS: usize = 20;
    let unfinished = board.containers.iter().filter(|container| container.state != State::Done);
    let finished = board.containers.iter().rev().filter(|container| container.state == State::Done);
    for container in unfinished.take(MAX_ROWS).chain(finished.take(3)) {
        let ContainerProgress { id, title, .. } = container;
        out.hanging(Tone::Name.on(id) + "  " + progress_bar(container) + "  ", title);
    }
    let counts =
        list(board.by_state.counts.iter().map(|(state, count)| format!("{count} {state}")));
    say!(out, "Work: {}", if counts.is_empty() { "none" } else { &counts });
    inbox::render_count(out, board.inbox);
    for rows in board.items.chunk_by(|a, b| a.state == b.state) {
        let state = rows[0].state;
        let cells = rows.iter().take(MAX_ROWS).map(|row| {
            [
                Tone::Name.on(&row.id),
                format!("P{}", row.priority).into(),
                shorten(&row.title, 40).into(),
                Tone::Faint.on(shorten(&row_detail(row, row.seconds_silent), 200)),
            ]
        });
        out.line("");
        out.listing([&state.name().to_uppercase(), "", "", ""], cells, "");
        if rows.len() > MAX_ROWS {
            say!(out, "and {} more: forgeplan list --state {state}", rows.len() - MAX_ROWS);
        }
    }
});

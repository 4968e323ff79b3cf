//! The `dispatch` command, which splits the ready work among several agents so that their files do
//! not overlap. It claims nothing.

use std::str::FromStr;

use crate::model::text::list;
use crate::model::work::State;
use crate::model::{Kind, Record, Time};
use crate::operation::prelude::*;
use crate::plan::board::Board;
use crate::plan::dispatch::dispatch;
use crate::plan::overlap::Threshold;
use crate::plan::rules::LedgerView;
use crate::plan::tally::Tally;
use crate::plan::work_state::{StateRules, WorkState};
use crate::services::filter::Filter;

const MAX_AGENTS: i64 = 64;
const MAX_SKILLS: usize = 32;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// How many agents, 1 to 64
    #[arg(short = 'n', long, value_name = "N", allow_negative_numbers = true)]
    agents: i64,
    /// The domains that one agent knows; give it once for each agent, in order
    #[arg(long = "skills", value_name = "A,B")]
    #[serde(default)]
    #[schemars(description = "Each agent's domains")]
    agent_skills: Vec<Skills>,
    /// The share of files in common that is a conflict; 0.3 by default
    #[arg(long, value_name = "0..1", allow_negative_numbers = true)]
    overlap_threshold: Option<Threshold>,
    #[command(flatten)]
    #[serde(flatten)]
    filter: Filter,
}

// The domains that one agent knows.
#[derive(Clone, Deserialize, JsonSchema)]
struct Skills(Vec<String>);

impl FromStr for Skills {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self(crate::model::record::split_commas(text)))
    }
}

/// The outcome of `dispatch`.
#[derive(Serialize)]
pub struct DispatchOutcome {
    /// The work for each agent, in the order of the agents.
    pub buckets: Vec<Vec<Id>>,
    /// The ready work that is to be done afterwards, one item at a time.
    pub serial_queue: Vec<Id>,
    /// The work that nobody can take yet, because a live claim covers its files.
    pub deferred: Vec<Id>,
    /// A line of explanation for each item that was placed or left out.
    pub reasoning: Vec<String>,
    generated_at: Time,
    agent_count: usize,
    overlap_threshold: Threshold,
    candidate_count: usize,
    claimed_count: usize,
    blocked_count: usize,
    finished_count: usize,
    pub by_state: Tally,
    skipped_parse_errors: usize,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("dispatch", "Split ready work among agents, so that their files do not overlap")
            .examples(&[
                "dispatch --agents 3",
                "dispatch -n 2 --skills backend,db --skills frontend",
            ])
            .tool(
                Toolset::Default,
                Effect::Lists,
                "Split ready work among agents without overlap. Claims nothing.",
            );
    type Outcome = DispatchOutcome;

    /// Splits the ready work that passes the filter among the agents, and says why each other
    /// unfinished item is left out.
    fn run(&self, cx: &Context) -> Result<Answer<DispatchOutcome>> {
        let skills = self.skills_by_agent()?;
        let snapshot = cx.read_current()?;
        let now = cx.now();
        let catalog = cx.catalog(&snapshot)?;
        let claims = snapshot.claims(now)?;
        let threshold = self.overlap_threshold.unwrap_or(Threshold::DISPATCH);
        let passes_filter = self.filter.predicate(&catalog)?;
        let kinds = snapshot.meta().settings().work_kinds();
        let takes_adrs = !self.filter.kind.is_empty() || kinds.contains(&Kind::Adr.into());
        let rules = StateRules { takes_adrs, ..self.filter.rules(threshold) };
        let is_wanted = |record: &Record| passes_filter(record) && self.filter.is_work(record);
        let board = Board::new(&catalog, &claims, rules, is_wanted).for_agent(None);
        let board = board.without_stopped(&snapshot, usize::MAX)?;
        let mut plan = dispatch(
            &board.ready().map(|item| item.summary).collect::<Vec<_>>(),
            &skills,
            threshold,
        );
        let mut deferred = Vec::new();
        for item in &board.items {
            if matches!(item.work_state, WorkState::Ready | WorkState::Finished) {
                continue;
            }
            plan.reasoning.push(format!("{}: left out: {}", item.summary.id(), item.work_state));
            if matches!(item.work_state, WorkState::Covered(_) | WorkState::Behind(_)) {
                deferred.push(item.summary.id().clone());
            }
        }
        let next = first_step(&plan.buckets, &plan.serial_queue);
        let blocked_count = board.count(|work_state| matches!(work_state, WorkState::Blocked(_)));
        let finished_count = board.count(|work_state| *work_state == WorkState::Finished);
        let outcome = DispatchOutcome {
            buckets: plan.buckets,
            serial_queue: plan.serial_queue,
            deferred,
            reasoning: plan.reasoning,
            generated_at: now,
            agent_count: skills.len(),
            overlap_threshold: threshold,
            candidate_count: board.items.len() - blocked_count - finished_count,
            claimed_count: board.count(|work_state| {
                matches!(work_state, WorkState::Claimed(_) | WorkState::Unreadable)
            }),
            blocked_count,
            finished_count,
            by_state: Tally::by_state(
                &board.items.iter().map(|item| Some(item.work_state.clone())).collect::<Vec<_>>(),
            ),
            skipped_parse_errors: catalog.broken.len(),
        };
        Ok(Answer::new(outcome, next).with_warnings_as_hints())
    }
}

/// Returns the step that starts the plan: the first agent that has any work claims its first item.
fn first_step(buckets: &[Vec<Id>], serial_queue: &[Id]) -> Hint {
    let in_bucket = buckets.iter().enumerate().find_map(|(at, bucket)| Some((at, bucket.first()?)));
    match in_bucket.or(serial_queue.first().map(|id| (0, id))) {
        Some((at, id)) => step("claim").on(id).with("agent", format!("worker-{}", at + 1)),
        None => step("claims"),
    }
}

impl Request {
    /// Returns one list of skills for each agent, which is empty if none was given. Refuses too
    /// many agents, lists or skills.
    fn skills_by_agent(&self) -> Result<Vec<Vec<String>>> {
        let agents = self.agents;
        let list_count = self.agent_skills.len();
        if !(1..=MAX_AGENTS).contains(&agents) {
            return Err(Error::invalid(format!(
                "dispatch is for 1 to {MAX_AGENTS} agents, not {agents}"
            )));
        }
        if list_count > agents as usize
            || self.agent_skills.iter().any(|skills| skills.0.len() > MAX_SKILLS)
        {
            return Err(Error::invalid(format!(
                "give at most one list of up to {MAX_SKILLS} skills for each of the {agents} \
                 agents"
            )));
        }
        Ok((0..agents as usize)
            .map(|at| self.agent_skills.get(at).map(|skills| skills.0.clone()).unwrap_or_default())
            .collect())
    }
}

renders!(DispatchOutcome, |plan, out| {
    for (at, bucket) in plan.buckets.iter().enumerate() {
        say!(
            out,
            "Agent {}: {}",
            at + 1,
            if bucket.is_empty() { "nothing".into() } else { list(bucket) }
        );
    }
    out.items("Afterwards, one at a time", &plan.serial_queue);
    out.items("Not until a claim ends", &plan.deferred);
    let left_out = plan.by_state.counts.iter().filter(|(state, _)| *state != State::Ready.name());
    out.items("Left out", left_out.map(|(state, count)| format!("{count} {state}")));
    for reason in &plan.reasoning {
        say!(out, "  {reason}");
    }
});

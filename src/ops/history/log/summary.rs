//! The summary that `log --summary` prints: what a period of work achieved and cost, and what needs
//! a person.

use std::collections::BTreeMap;

use crate::model::text::{list, one_line};
use crate::model::time::format_span;
use crate::model::usage::Usage;
use crate::model::work::{Delivery, DiffStat};
use crate::model::{Agent, Record, Time};
use crate::operation::prelude::*;
use crate::plan::Catalog;
use crate::plan::claim_history::{ClaimEnding, ClaimHistory, ClaimPeriod, WorkLocations};
use crate::plan::landing::{WaitReason, Waits};
use crate::plan::timeline::{EntryKind, Inferred, LogEntry};
use crate::services::failed_attempts::gist;

/// A summary of a period of work: what was finished, what the attempts cost, and what needs a
/// person.
#[derive(Default, Serialize)]
pub struct WorkSummary {
    /// What `land` put on the target branch.
    landed: Vec<Id>,
    /// What was finished in any other way.
    finished: Vec<Id>,
    in_review: Vec<Id>,
    tasks: Vec<TaskSummary>,
    agents: Vec<Effort>,
    /// What coding agents used in all, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    /// The claims that ran out, or that a restarted worker took back.
    lost: Vec<LostClaim>,
    /// All the work that is on hold now, even if that began before the period.
    held: Vec<AttentionItem>,
    /// The work that will not land until a person acts.
    waiting: Vec<AttentionItem>,
}

/// The number and the total duration of the attempts at one task, or by one agent.
#[derive(Default, Serialize)]
struct Effort {
    /// The task's ID, or the agent's name.
    name: String,
    attempts: usize,
    failed: usize,
    seconds: i64,
    /// What coding agents used in the attempts, if any did.
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

/// A task that was worked on, with its latest code.
#[derive(Default, Serialize)]
struct TaskSummary {
    #[serde(flatten)]
    effort: Effort,
    title: String,
    diffstat: Option<DiffStat>,
    /// What the inspection found in the code that needs a person's approval.
    concern: Option<String>,
    /// The changed files that the task does not list.
    unlisted: Vec<String>,
    /// The files that the command made, and that git ignores.
    ignored: Vec<String>,
}

/// A claim that expired, or that was replaced without being passed on.
#[derive(Serialize)]
struct LostClaim {
    agent: Agent,
    id: Id,
}

/// A task that needs a person, with the reason and what to do.
#[derive(Serialize)]
struct AttentionItem {
    id: Id,
    title: String,
    reason: String,
    next_action: Hint,
}

impl WorkSummary {
    /// Sums up entries of the log, which are newest first. What is on hold, in review or waiting
    /// comes from `catalog` and `waits`.
    pub fn new(entries: Vec<LogEntry>, catalog: &Catalog, waits: &Waits, now: Time) -> Self {
        let mut summary = Self::default();
        let mut history = ClaimHistory::default();
        let mut usage_by_task: BTreeMap<Id, Usage> = BTreeMap::new();
        let mut usage_by_agent: BTreeMap<Agent, Usage> = BTreeMap::new();
        for entry in entries {
            let Some(id) = entry.artifact_id.clone().filter(|id| *id != Id::land_queue()) else {
                continue;
            };
            if let Some(usage) = entry.usage {
                *summary.usage.get_or_insert_default() += usage;
                *usage_by_task.entry(id.clone()).or_default() += usage;
                *usage_by_agent.entry(entry.agent.clone()).or_default() += usage;
            }
            match entry.action {
                EntryKind::Inferred(Inferred::Land) => summary.landed.push(id),
                EntryKind::Did(Action::Finish | Action::Merge) => summary.finished.push(id),
                _ => {}
            }
            history.add(entry, WorkLocations::default());
        }
        for ids in [&mut summary.landed, &mut summary.finished] {
            ids.sort();
            ids.dedup();
        }
        let periods = history.finish();
        let by_task = sum_efforts(&periods, usage_by_task, now, |period| period.id.clone());
        summary.tasks =
            by_task.into_iter().map(|effort| TaskSummary::new(effort, catalog)).collect();
        summary.agents = sum_efforts(&periods, usage_by_agent, now, |period| period.agent.clone());
        let lost = periods.into_iter().filter(is_lost);
        summary.lost =
            lost.map(|period| LostClaim { agent: period.agent, id: period.id }).collect();
        for record in catalog.all().iter().map(|summary| &summary.record) {
            summary.add_current_state(record, waits.get(&record.id));
        }
        summary
    }

    /// Adds the tasks that wait for someone to repair the target branch or the set-up command.
    /// `failures` has the cause for each.
    pub fn add_failures_of_target(&mut self, catalog: &Catalog, failures: Vec<(Id, String)>) {
        for (id, cause) in failures {
            let Some(record) =
                catalog.get(&id).map(|found| &found.record).filter(|found| found.is_current())
            else {
                continue;
            };
            let next_action = prose("repair the target branch or the set-up, and run again");
            self.waiting.push(AttentionItem {
                id,
                title: one_line(&record.title),
                reason: gist(&cause),
                next_action,
            });
        }
    }

    /// Adds an artifact to the list of what is on hold or in review, if it is, and to `waiting` if
    /// its submission needs a person.
    fn add_current_state(&mut self, record: &Record, wait: Option<&WaitReason>) {
        let id = &record.id;
        let item = |reason, next_action| AttentionItem {
            id: id.clone(),
            title: one_line(&record.title),
            reason,
            next_action,
        };
        if let Some(hold) = &record.work().hold {
            let answer = step("update").on(id).flag("unhold").with("message", "<answer>");
            if record.blocks() {
                self.held.push(item(hold.reason.clone(), answer));
            }
        } else if let Some(work) = record.in_review() {
            self.in_review.push(id.clone());
            if let Some(wait) = wait.filter(|wait| wait.needs_a_person()) {
                self.waiting.push(item(wait.to_string(), wait.next_step(id, work)));
            }
        }
    }
}

impl TaskSummary {
    /// Combines the effort spent on a task with its title and the facts about its latest code. A
    /// ticket has only the effort.
    fn new(mut effort: Effort, catalog: &Catalog) -> Self {
        let found = effort.name.parse().ok().and_then(|id| catalog.get(&id));
        let Some(record) = found.map(|summary| &summary.record) else {
            return Self { effort, ..Self::default() };
        };
        // A submission that was sent back is a failed attempt in the task's header, although its
        // claim did not end in failure.
        let counted = record.work().failed_attempts() as usize;
        effort.failed = effort.failed.max(counted.min(effort.attempts));
        let title = one_line(&record.title);
        let latest_code =
            record.done.as_deref().or(record.in_review()).or(record.work().earlier_code());
        match latest_code.cloned() {
            Some(Delivery { diffstat, concern, unlisted, ignored, .. }) => Self {
                effort,
                title,
                diffstat,
                concern,
                unlisted: unlisted.unwrap_or_default(),
                ignored: ignored.unwrap_or_default(),
            },
            None => Self { effort, title, ..Self::default() },
        }
    }

    /// Returns short remarks on the task's code: its size, the inspection's concern, and the files
    /// that are unlisted or ignored.
    fn remarks(&self) -> Vec<String> {
        let labelled = |what: &str, paths: &[String]| {
            (!paths.is_empty()).then(|| format!("{what}: {}", list(paths)))
        };
        let remarks = [
            self.diffstat.as_ref().map(DiffStat::to_string),
            self.concern.clone(),
            labelled("outside its files, it also changes", &self.unlisted),
            labelled("git ignores what it made, so this does not land", &self.ignored),
        ];
        remarks.into_iter().flatten().map(|remark| one_line(&remark)).collect()
    }
}

impl Effort {
    const HEADINGS: [&str; 3] = ["ATTEMPTS", "FAILED", "TIME"];

    fn cells(&self) -> [String; 5] {
        [
            self.name.clone(),
            self.attempts.to_string(),
            self.failed.to_string(),
            format_span(self.seconds),
            cell(&self.usage),
        ]
    }
}

/// Whether a claim ended without its holder's doing: it expired, or was replaced without being
/// passed on.
fn is_lost(period: &ClaimPeriod) -> bool {
    period.ending == ClaimEnding::Expired
        || (period.ending == ClaimEnding::Replaced && !period.is_passed_on)
}

/// Groups the periods of claims by `key`, and returns each group's attempts, failures, time and `usage`, in
/// the order of the keys.
fn sum_efforts<K: Ord + ToString>(
    periods: &[ClaimPeriod],
    usage: BTreeMap<K, Usage>,
    now: Time,
    key: impl Fn(&ClaimPeriod) -> K,
) -> Vec<Effort> {
    let mut efforts: BTreeMap<K, Effort> = BTreeMap::new();
    for period in periods {
        let effort = efforts.entry(key(period)).or_default();
        effort.attempts += 1;
        effort.failed += usize::from(period.ending == ClaimEnding::Failed || is_lost(period));
        effort.seconds += period.to.min(now).since(period.from).max(0);
    }
    for (key, usage) in usage {
        efforts.entry(key).or_default().usage = Some(usage);
    }
    efforts.into_iter().map(|(key, effort)| Effort { name: key.to_string(), ..effort }).collect()
}

renders!(WorkSummary, |summary, out| {
    let WorkSummary { landed, finished, in_review, tasks, agents, usage, lost, held, waiting } =
        summary;
    let attempts = count(tasks.iter().map(|task| task.effort.attempts).sum(), "attempt");
    let done = landed.len() + finished.len();
    out.heading(format_args!(
        "{attempts}: {done} done, {} in review, {} held",
        in_review.len(),
        held.len()
    ));
    out.items("Cost", usage);
    out.items("Landed", landed);
    out.items("Finished", finished);
    out.items("In review", in_review);
    out.items("Workers lost", lost.iter().map(|lost| format!("{} on {}", lost.agent, lost.id)));
    if !tasks.is_empty() {
        render_efforts(tasks, agents, out);
        render_code(tasks, out);
    }
    if !held.is_empty() || !waiting.is_empty() {
        out.line("");
        out.heading("These need a person:");
    }
    for (items, verb) in [(waiting, "waits"), (held, "is held")] {
        for AttentionItem { id, title, reason, next_action } in items {
            out.hanging(Tone::Name.on(id) + " ", format!("({title}) {verb}: {reason}"));
            out.line(Tone::Faint.on(format_args!("  {next_action}")));
        }
    }
});

/// Prints two tables of attempts and time: one by task, and one by agent. If coding agents were
/// used, each has a column for their cost.
fn render_efforts(tasks: &[TaskSummary], agents: &[Effort], out: &mut TextOutput) {
    let [attempts, failed, time] = Effort::HEADINGS;
    let task_row = |task: &TaskSummary| {
        let [id, attempts, failed, time, cost] = task.effort.cells();
        [id, attempts, failed, time, cost, task.title.clone()]
    };
    let has_cost = agents.iter().any(|effort| effort.usage.is_some());
    let cost = if has_cost { "COST" } else { "" };
    out.line("");
    out.listing(["TASK", attempts, failed, time, cost, "TITLE"], tasks.iter().map(task_row), "");
    out.line("");
    out.table(["AGENT", attempts, failed, time, cost], agents.iter().map(Effort::cells), "");
}

/// Prints the remarks on each task's code, if there are any.
fn render_code(tasks: &[TaskSummary], out: &mut TextOutput) {
    let remarks = tasks.iter().map(|task| (&task.effort.name, task.remarks()));
    let remarks = Vec::from_iter(remarks.filter(|(_, remarks)| !remarks.is_empty()));
    if !remarks.is_empty() {
        out.line("");
        out.heading("The code:");
    }
    for (id, remarks) in remarks {
        out.hanging(Tone::Name.on(id) + " ", remarks.join("; "));
    }
}

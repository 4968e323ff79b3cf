//! `log --summary`: what a night of work came to.

use std::collections::BTreeMap;

use crate::model::text::list;
use crate::model::time::span;
use crate::model::{Agent, Time};
use crate::ops::prelude::*;
use crate::plan::Catalog;
use crate::plan::holding::{Ending, Holding, Holdings, Traces};
use crate::plan::timeline::{Entry, Happening, Inferred};

#[derive(Default, Serialize)]
pub struct Summary {
    /// What `land` put on the target branch.
    landed: Vec<Id>,
    /// What was finished in any other way.
    finished: Vec<Id>,
    in_review: Vec<Id>,
    tasks: Vec<Effort>,
    agents: Vec<Effort>,
    /// The claims that ran out, or that a restarted worker took back.
    lost: Vec<Lost>,
    /// All that is held now, since whenever.
    held: Vec<Remark>,
    /// The submissions that land only with a person's approval.
    need_approval: Vec<Remark>,
    /// The finished or submitted work of the period that changes files which its task does not list.
    unlisted: Vec<Remark>,
}

#[derive(Default, Serialize)]
struct Effort {
    name: String,
    attempts: usize,
    failed: usize,
    seconds: i64,
}

#[derive(Serialize)]
struct Lost {
    agent: Agent,
    id: Id,
}

/// Something about one task that a person should know.
#[derive(Serialize)]
struct Remark {
    id: Id,
    title: String,
    reason: String,
}

impl Summary {
    /// The entries are newest first.
    pub fn of(entries: Vec<Entry>, catalog: &Catalog, now: Time) -> Self {
        let (mut summary, mut holdings) = (Self::default(), Holdings::default());
        for entry in entries {
            let Some(id) = entry.artifact_id.clone().filter(|id| *id != Id::land_queue()) else {
                continue;
            };
            match entry.action {
                Happening::Inferred(Inferred::Land) => summary.landed.push(id),
                Happening::Did(Action::Finish | Action::Merge) => summary.finished.push(id),
                _ => {}
            }
            holdings.add(entry, Traces::default());
        }
        for ids in [&mut summary.landed, &mut summary.finished] {
            ids.sort();
            ids.dedup();
        }
        let holdings = holdings.finish();
        summary.tasks = efforts(&holdings, now, |holding| holding.id.clone());
        for task in &mut summary.tasks {
            // A submission that was sent back ended no claim in failure, but the task counts it.
            let record =
                task.name.parse().ok().and_then(|id| catalog.get(&id)).map(|it| &it.record);
            let counted = record.map_or(0, |record| record.work().failed_attempts() as usize);
            task.failed = task.failed.max(counted.min(task.attempts));
        }
        summary.agents = efforts(&holdings, now, |holding| holding.agent.clone());
        let lost = holdings.into_iter().filter(is_lost);
        summary.lost = lost.map(|holding| Lost { agent: holding.agent, id: holding.id }).collect();
        for record in catalog.all().iter().map(|summary| &summary.record) {
            summary.in_review.extend(
                record
                    .in_review()
                    .filter(|_| record.work().hold.is_none())
                    .map(|_| record.id.clone()),
            );
            let hold = record.work().hold.as_ref().filter(|_| record.blocks());
            let (id, title) = (record.id.clone(), record.title.clone());
            let noted = |reason: String| Remark { id: id.clone(), title: title.clone(), reason };
            summary.held.extend(hold.map(|hold| noted(hold.reason.clone())));
            summary
                .need_approval
                .extend(record.in_review().and_then(|work| work.concern.clone()).map(noted));
            let paths = record
                .done
                .as_deref()
                .or(record.in_review())
                .and_then(|work| work.unlisted.as_ref());
            let is_of_period = || summary.tasks.iter().any(|task| task.name == id.to_string());
            let paths = paths.filter(|_| is_of_period());
            summary.unlisted.extend(paths.map(|paths| noted(list(paths))));
        }
        summary
    }
}

fn is_lost(holding: &Holding) -> bool {
    holding.ending == Ending::Expired
        || (holding.ending == Ending::Replaced && !holding.is_passed_on)
}

fn efforts<K: Ord + ToString>(
    holdings: &[Holding],
    now: Time,
    key: impl Fn(&Holding) -> K,
) -> Vec<Effort> {
    let mut efforts: BTreeMap<K, Effort> = BTreeMap::new();
    for holding in holdings {
        let effort = efforts.entry(key(holding)).or_default();
        effort.attempts += 1;
        effort.failed += usize::from(holding.ending == Ending::Failed || is_lost(holding));
        effort.seconds += holding.to.min(now).since(holding.from).max(0);
    }
    efforts.into_iter().map(|(key, effort)| Effort { name: key.to_string(), ..effort }).collect()
}

renders!(Summary, |summary, page| {
    let Summary { landed, finished, in_review, tasks, agents, lost, held, need_approval, unlisted } =
        summary;
    let attempts = count(tasks.iter().map(|task| task.attempts).sum(), "attempt");
    let done = landed.len() + finished.len();
    page.heading(format_args!(
        "{attempts}: {done} done, {} in review, {} held",
        in_review.len(),
        held.len()
    ));
    page.items("Landed", landed);
    page.items("Finished", finished);
    page.items("In review", in_review);
    page.items("Workers lost", lost.iter().map(|lost| format!("{} on {}", lost.agent, lost.id)));
    for (heading, efforts) in
        [("TASK", tasks), ("AGENT", agents)].into_iter().filter(|(_, rows)| !rows.is_empty())
    {
        let row = |effort: &Effort| {
            [
                effort.name.clone(),
                effort.attempts.to_string(),
                effort.failed.to_string(),
                span(effort.seconds),
            ]
        };
        page.line("");
        page.table([heading, "ATTEMPTS", "FAILED", "TIME"], efforts.iter().map(row), "");
    }
    let remarks =
        [(unlisted, "also changes"), (need_approval, "needs an approval"), (held, "is held")];
    for (remarks, what) in remarks.into_iter().filter(|(remarks, _)| !remarks.is_empty()) {
        page.line("");
        for Remark { id, title, reason } in remarks {
            page.hanging(Tone::Name.on(id) + " ", format!("({title}) {what}: {reason}"));
        }
    }
});

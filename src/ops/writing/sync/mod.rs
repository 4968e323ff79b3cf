//! `sync`: fetches, numbers the drafts, records every edited working file and refreshes the rest.

pub mod branches;
pub mod recovery;

use self::branches::Submitted;
use self::recovery::Recovered;
use crate::ledger::Snapshot;
use crate::model::text::{count, sample};
use crate::operation::prelude::*;
use crate::plan::landing::{Defect, WaitReason};
use crate::runner::merges::{self, Lost, Merged, Scope, Unmerged};
use crate::runner::queue::{self, Look, Selection};
use crate::runner::target::{Target, TargetView};
use crate::services::ledger_merge::{left_behind, merger};
use crate::services::offline_drafts::{self, Numbered};

#[derive(Args, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// Also finish the work that is merged into the target branch, or into REF
    #[arg(long, value_name = "REF", num_args = 0..=1, default_missing_value = "true")]
    #[schemars(description = "\"true\", or a branch: also finish the work that is merged")]
    pub merged: Option<String>,
    /// The branch that work lands on; by default, git's forgeplan.onto or the remote's default
    #[arg(long, value_name = "BRANCH")]
    #[serde(skip)]
    pub onto: Option<String>,
    /// Also submit each pushed branch with such a name whose commits say `Closes: ID`
    #[arg(long, value_name = "GLOB")]
    pub branches: Option<String>,
    /// Give the remote back what it has lost, and keep what it has gained
    #[arg(long, conflicts_with = "accept_remote")]
    #[serde(default)]
    pub restore: bool,
    /// After a rewind: follow the remote, and leave what it lost in a backup
    #[arg(long)]
    #[serde(default)]
    pub accept_remote: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: ActorArgs,
}

#[derive(Default, Serialize)]
pub struct Synced {
    pub recorded: Vec<Id>,
    /// The drafts that got their numbers.
    pub numbered: Vec<Numbered>,
    /// What `--merged` finished.
    pub merged: Vec<Merged>,
    /// Landed work whose code the target has lost. It is on hold now.
    pub reopened: Vec<Lost>,
    pub still_in_review: Vec<Unmerged>,
    /// What `--branches` submitted.
    pub submitted: Vec<Submitted>,
    /// How many working files were written or removed.
    pub refreshed: usize,
    /// Edits that could not be recorded. Their files are untouched.
    pub failed: Vec<serde_json::Value>,
    #[serde(flatten)]
    pub recovered: Recovered,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("sync", "Fetch, number drafts, and record all edited working files")
            .examples(&["sync", "sync --restore"])
            .tool(Toolset::All, Effect::Alters, "Fetch, record edited files, refresh the rest.");
    type Outcome = Synced;

    fn run(&self, cx: &Context) -> Result<Answer<Synced>> {
        let target = Target::new(cx, self.onto.as_deref())?;
        let recovered = match (self.restore, self.accept_remote) {
            (true, true) => {
                return Err(Error::invalid("choose `restore` or `accept_remote`, not both"));
            }
            (true, false) => recovery::restore(cx, &self.acting)?,
            (false, true) => recovery::accept_remote(cx, &self.acting)?,
            (false, false) => Recovered::default(),
        };
        let mut synced = Synced { recovered, ..Synced::default() };
        let mut snapshot = cx.read_current()?;
        if let Some(branch) = self.merged.as_deref().filter(|branch| *branch != "false") {
            let view = if branch == "true" {
                target.fetch()?
            } else {
                TargetView::of_revision(cx, branch)?
            };
            let found = merges::reconcile(cx, &snapshot, &view, Scope::All, &self.acting)?;
            synced.merged = found.merged;
            synced.reopened = found.reopened;
            synced.still_in_review = found.left;
            snapshot = cx.peek()?;
            if branch == "true" {
                add_waits(cx, &snapshot, &target, &mut synced.still_in_review)?;
            }
        } else if self.restore && merges::has_landed_work(&snapshot.catalog()?) {
            // A remote that lost commits of the ledger may have lost their code as well.
            let view = target.fetch()?;
            synced.reopened =
                merges::reconcile(cx, &snapshot, &view, Scope::OnlyLanded, &self.acting)?.reopened;
            snapshot = cx.peek()?;
        }
        if let Some(glob) = &self.branches {
            synced.submitted = branches::submit(cx, glob, &target, &self.acting)?;
            snapshot = cx.peek()?;
        }
        let (numbered, mut failures) = offline_drafts::number_all(cx, &self.acting)?;
        if !numbered.is_empty() {
            snapshot = cx.peek()?;
        }
        synced.numbered = numbered;
        let catalog = cx.catalog(&snapshot)?;
        let mut files = Vec::new();
        for summary in Refresher::of(cx).edited(&snapshot, catalog.all())? {
            files.push(WorkingFile::read_at(cx, &snapshot, summary.id())?);
        }
        if !files.is_empty() {
            let written = cx.write(&self.acting, None, |edit| record(edit, &files))?;
            synced.recorded = written.answer.0;
            failures.extend(written.answer.1);
            let Ok(after) = written.after else {
                return Ok(Answer::new(synced, step("doctor").flag("fix")));
            };
            snapshot = after;
        }
        synced.refreshed = Refresher::of(cx).refresh_all(&snapshot)?;
        Refresher::of(cx).warn_of_misplaced(&snapshot);
        synced.failed = failures.iter().map(Error::to_json).collect();
        let Some(first) = failures.first() else {
            let next =
                synced.reopened.first().map_or(step("status"), |lost| step("get").on(&lost.id));
            return Ok(Answer::new(synced, next));
        };
        let message = format!("{} could not be recorded", count(failures.len(), "file"));
        Ok(Answer::new(synced, first.fix.clone()).failing_if(true, first.code, message))
    }
}

/// Adds to each reason what would keep a person from merging the work.
fn add_waits(
    cx: &Context,
    ledger: &Snapshot,
    target: &Target,
    left: &mut [Unmerged],
) -> Result<()> {
    let catalog = ledger.catalog()?;
    let submissions = Selection::default().submissions(&catalog);
    let waits = queue::waits(cx, ledger, &catalog, &submissions, target, Look::Locally)?;
    for unmerged in left {
        if let Some(
            wait @ (WaitReason::OtherTarget(_)
            | WaitReason::Redo(Defect::Conflicts(_) | Defect::ConflictsAlone(_))),
        ) = waits.get(&unmerged.id)
        {
            unmerged.reason += &format!(", and {wait}");
        }
    }
    Ok(())
}

/// Returns what was recorded, and why the rest could not be.
fn record(edit: &mut LedgerEdit, files: &[WorkingFile]) -> Result<Change<(Vec<Id>, Vec<Error>)>> {
    let mut recorded = Vec::new();
    let mut failures = Vec::new();
    for file in files {
        match edit.load_edited(file) {
            Ok(mut artifact) => {
                if edit.save(&mut artifact)? {
                    recorded.push(file.id.clone());
                }
            }
            Err(error) => failures.push(error),
        }
    }
    let subject = format!("update {}", sample(&recorded));
    Ok(Change::new(Action::Update, subject, (recorded, failures)))
}

renders!(Synced, |synced, out| {
    for merged in &synced.merged {
        let commit = merged.commit.short();
        out.wrote(format_args!("Finished {}, merged as {commit}", merged.id));
    }
    for Lost { id, cause } in &synced.reopened {
        out.wrote(format_args!("Reopened {id} and put it on hold: {cause}"));
    }
    for Unmerged { id, reason } in &synced.still_in_review {
        say!(out, "{id} stays in review: {reason}");
    }
    for Submitted { id, branch, .. } in &synced.submitted {
        out.wrote(format_args!("Submitted {id}, from {branch}"));
    }
    match &synced.recovered.merged_back {
        Some(merged) => {
            out.line("Merged what the remote had lost with what it has gained");
            merger(out, merged);
        }
        None if synced.recovered.restored => {
            out.line("Published this clone's copy of the ledger again")
        }
        None => {}
    }
    if let Some(left) = &synced.recovered.left_behind {
        out.items("Left behind, whole or in part", &left.artifacts);
        out.items("Templates left behind", &left.templates);
        left_behind(out, &left.claims, &left.backup);
    }
    for numbered in &synced.numbered {
        say!(out, "Numbered {} as {}: {}", numbered.draft, numbered.id, numbered.path);
    }
    out.items("Recorded", &synced.recorded);
    out.wrote(format_args!("Refreshed {}", count(synced.refreshed, "working file")));
    for failure in &synced.failed {
        out.line(failure["message"].as_str().unwrap_or_default());
        if let Some(sides) = failure["conflict"].as_str() {
            out.block(sides);
        }
    }
});

//! The `sync` command, which fetches the ledger, numbers the offline drafts, records every edited
//! working file and refreshes the rest.

pub mod branches;
pub mod recovery;

use self::branches::Submitted;
use self::recovery::Recovered;
use crate::ledger::Snapshot;
use crate::model::text::{count, sample};
use crate::operation::prelude::*;
use crate::operation::secret_guard;
use crate::plan::landing::{Defect, WaitReason};
use crate::runner::merges::{self, Lost, Merged, ReconcileScope, Unmerged};
use crate::runner::queue::{self, CodeLookup, Selection};
use crate::runner::target::{Target, TargetView};
use crate::services::ledger_merge::{print_left_behind, print_merge};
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

/// The outcome of `sync`.
#[derive(Default, Serialize)]
pub struct Synced {
    /// The artifacts whose edited working files were recorded.
    pub recorded: Vec<Id>,
    /// The drafts that got their numbers.
    pub numbered: Vec<Numbered>,
    /// What `--merged` finished.
    pub merged: Vec<Merged>,
    /// The landed work whose code the target has lost, which was put on hold.
    pub reopened: Vec<Lost>,
    /// The work that `--merged` left in review, with the reasons.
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

    /// Does what the flags ask for first: recovery, finishing merged work, and submitting branches.
    /// Then it numbers drafts, records edits and refreshes the working files. The answer is a
    /// failure if any file could not be recorded.
    fn run(&self, cx: &Context) -> Result<Answer<Synced>> {
        let target = Target::new(cx, self.onto.as_deref())?;
        let mut synced = Synced { recovered: self.recover(cx)?, ..Synced::default() };
        let mut snapshot = cx.read_current()?;
        if self.reconcile_with_code(cx, &snapshot, &target, &mut synced)? {
            snapshot = cx.peek()?;
        }
        if self.merged.as_deref() == Some("true") {
            add_merge_obstacles(cx, &snapshot, &target, &mut synced.still_in_review)?;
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
        let files = edited_files(cx, &snapshot)?;
        if !files.is_empty() {
            let written = match cx.write(&self.acting, None, |edit| record_edits(edit, &files)) {
                Ok(written) => written,
                // The answer must still say which numbers the drafts have got.
                Err(error) if !synced.numbered.is_empty() => {
                    return Ok(Answer::new(synced, error.fix).failing_if(
                        true,
                        error.code,
                        error.message,
                    ));
                }
                Err(error) => return Err(error),
            };
            let (recorded, errors) = written.answer;
            synced.recorded = recorded;
            failures.extend(errors);
            let Ok(after) = written.after else {
                return Ok(Answer::new(synced, step("doctor").flag("fix")));
            };
            snapshot = after;
        }
        synced.refreshed = Refresher::new(cx).refresh_all(&snapshot)?;
        Refresher::new(cx).warn_of_misplaced(&snapshot);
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

impl Request {
    /// Recovers from a remote that has lost commits, if `--restore` or `--accept-remote` asks to.
    fn recover(&self, cx: &Context) -> Result<Recovered> {
        match (self.restore, self.accept_remote) {
            (true, true) => Err(Error::invalid("choose `restore` or `accept_remote`, not both")),
            (true, false) => recovery::restore(cx, &self.acting),
            (false, true) => recovery::accept_remote(cx, &self.acting),
            (false, false) => Ok(Recovered::default()),
        }
    }

    /// Brings the ledger in line with the code, and notes the changes in `synced`. Returns whether
    /// it compared the two, in which case the ledger may have moved past `snapshot`.
    ///
    /// With `--merged`, it finishes the work that is merged, and reopens landed work whose code is
    /// gone. With only `--restore`, it does just the latter.
    fn reconcile_with_code(
        &self,
        cx: &Context,
        snapshot: &Snapshot,
        target: &Target,
        synced: &mut Synced,
    ) -> Result<bool> {
        let view = match self.merged.as_deref() {
            None | Some("false") => None,
            Some("true") => Some(target.fetch()?),
            Some(revision) => Some(TargetView::for_revision(cx, revision)?),
        };
        if let Some(view) = view {
            let found = merges::reconcile(cx, snapshot, &view, ReconcileScope::All, &self.acting)?;
            synced.merged = found.merged;
            synced.reopened = found.reopened;
            synced.still_in_review = found.left;
            return Ok(true);
        }
        if self.restore && merges::has_landed_work(&snapshot.catalog()?) {
            // A remote that lost commits of the ledger may have lost their code as well.
            let view = target.fetch()?;
            let found =
                merges::reconcile(cx, snapshot, &view, ReconcileScope::OnlyLanded, &self.acting)?;
            synced.reopened = found.reopened;
            return Ok(true);
        }
        Ok(false)
    }
}

/// Reads every working file that has unrecorded edits.
fn edited_files(cx: &Context, snapshot: &Snapshot) -> Result<Vec<WorkingFile>> {
    let catalog = cx.catalog(snapshot)?;
    let mut files = Vec::new();
    for summary in Refresher::new(cx).edited(snapshot, catalog.all())? {
        files.push(WorkingFile::read_at(cx, snapshot, summary.id())?);
    }
    Ok(files)
}

/// Extends the reason why each piece of work stays in review, if it also has conflicts or was
/// submitted for another target. Those would keep a person from merging it.
fn add_merge_obstacles(
    cx: &Context,
    ledger: &Snapshot,
    target: &Target,
    still_in_review: &mut [Unmerged],
) -> Result<()> {
    let catalog = ledger.catalog()?;
    let submissions = Selection::default().submissions(&catalog);
    let waits = queue::waits(cx, ledger, &catalog, &submissions, target, CodeLookup::Locally)?;
    for unmerged in still_in_review {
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

/// Stores the edits of each working file. Returns the IDs that changed, and an error for each file
/// whose edits could not be stored.
fn record_edits(
    edit: &mut LedgerEdit,
    files: &[WorkingFile],
) -> Result<Change<(Vec<Id>, Vec<Error>)>> {
    let mut recorded = Vec::new();
    let mut failures = Vec::new();
    for file in files {
        let saved = edit.load_edited(file).and_then(|mut artifact| {
            secret_guard::check_text(edit.tx, Some(&artifact.path), &artifact.document().render())?;
            edit.save(&mut artifact)
        });
        match saved {
            Ok(true) => recorded.push(file.id.clone()),
            Ok(false) => {}
            Err(error) => {
                edit.keep_unrecorded(&file.id);
                failures.push(error)
            }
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
            print_merge(out, merged);
        }
        None if synced.recovered.restored => {
            out.line("Published this clone's copy of the ledger again")
        }
        None => {}
    }
    if let Some(left) = &synced.recovered.left_behind {
        out.items("Left behind, whole or in part", &left.artifacts);
        out.items("Templates left behind", &left.templates);
        print_left_behind(out, &left.claims, &left.backup);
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

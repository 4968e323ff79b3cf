//! The `drift` command, which lists the decisions in force whose files have changed since they were
//! accepted or renewed.

use std::collections::HashMap;

use crate::git::{ObjectId, recent_changes};
use crate::ledger::Snapshot;
use crate::model::text::{sample, short_hash};
use crate::model::{Artifact, Kind, Time};
use crate::operation::prelude::*;
use crate::plan::ArtifactSummary;
use crate::plan::drift::{CodeChange, CommitsByPath};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// One decision; by default, all
    id: Option<Id>,
    /// Exit 1 if any has drifted
    #[arg(long)]
    #[serde(skip)]
    strict: bool,
}

/// A decision whose files have changed, with the commits that changed them.
#[derive(Serialize)]
pub struct DriftedDecision {
    id: Id,
    title: String,
    /// When it was accepted or last renewed.
    since: Time,
    /// The commits since then that changed its files, newest first.
    commits: Vec<CodeChange>,
}

/// The outcome of `drift`.
#[derive(Serialize)]
pub struct Drift {
    drifted: Vec<DriftedDecision>,
    /// How many decisions in force list files.
    checked: usize,
}

/// The time and the commit of the code at which a decision was accepted or last renewed. Drift is
/// counted from there.
struct DriftBaseline<'c> {
    summary: &'c ArtifactSummary,
    time: Time,
    commit: Option<ObjectId>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("drift", "List the decisions whose files changed after they were accepted")
            .examples(&["drift"])
            .tool(Toolset::All, Effect::Lists, "Decisions whose files changed since.")
            .only_looks();
    type Outcome = Drift;

    /// Finds, for each decision in force that lists files, the commits that changed them since its
    /// baseline. With `--strict`, any drift is a failure.
    fn run(&self, cx: &Context) -> Result<Answer<Drift>> {
        let snapshot = cx.read()?;
        if let Some(id) = &self.id {
            snapshot.require(id)?;
        }
        let catalog = cx.catalog(&snapshot)?;
        let governing = catalog.all().iter().filter(|ArtifactSummary { record, files, .. }| {
            record.status.is_in_force()
                && record.kind.is_some_and(Kind::is_decision)
                && !files.is_empty()
                && self.id.as_ref().is_none_or(|id| *id == record.id)
        });
        let baselines = find_baselines(&snapshot, governing)?;
        let oldest = baselines.iter().map(|baseline| baseline.time).min();
        let commits = match oldest {
            Some(time) => recent_changes::since(cx.repo(), time)?,
            None => Vec::new(),
        };
        if crate::git::history::is_shallow(cx.repo()) {
            cx.warn("this clone is shallow, so its oldest commit stands for all before it: git fetch --unshallow");
        }

        let changes = CommitsByPath::new(&commits);
        let mut drifted = Vec::new();
        for DriftBaseline { summary, time, commit } in &baselines {
            let mut commits = changes.touching(&summary.files, *time);
            // The commits are newest first, so once one is in the baseline's history, so are the
            // rest.
            let was_in_baseline = |change: &CodeChange| {
                ObjectId::from_hex(&change.hash)
                    .is_some_and(|id| cx.repo().objects().contains(*commit, id).unwrap_or(false))
            };
            commits.truncate(commits.partition_point(|change| !was_in_baseline(change)));
            if !commits.is_empty() {
                drifted.push(DriftedDecision {
                    id: summary.id().clone(),
                    title: summary.record.title.clone(),
                    since: *time,
                    commits,
                });
            }
        }
        let next = drifted.first().map(|first| {
            prose("if it is still valid: ").step("renew").on(&first.id).with("reason", "<why>")
        });
        let fails = self.strict && !drifted.is_empty();
        let message = format!("{} drifted", count(drifted.len(), "decision"));
        let drift = Drift { drifted, checked: baselines.len() };
        Ok(Answer::new(drift, next.unwrap_or_default()).failing_if(
            fails,
            ErrorCode::CheckFailed,
            message,
        ))
    }
}

/// Returns the baseline of each decision, in the order of their IDs. It comes from the decision's
/// header or, if that has no date, from the ledger's history.
fn find_baselines<'c>(
    snapshot: &Snapshot,
    decisions: impl Iterator<Item = &'c ArtifactSummary>,
) -> Result<Vec<DriftBaseline<'c>>> {
    let mut dated = Vec::new();
    let mut undated = HashMap::new();
    for summary in decisions {
        let artifact = snapshot.artifact_at(&summary.path)?;
        let commit = artifact.header_text("code_commit").and_then(|hash| ObjectId::from_hex(&hash));
        match accepted_or_renewed_at(&artifact) {
            Some(time) => dated.push(DriftBaseline { summary, time, commit }),
            None => _ = undated.insert(summary.id(), summary),
        }
    }

    // Release 0.1 wrote no date of decision, and an import may have none. For those, the baseline
    // is the last ledger commit that may have set the status.
    for recorded in snapshot.history() {
        if undated.is_empty() {
            break;
        }
        let revision = recorded?.info;
        let Some(event) = &revision.event else { continue };
        let may_set_status =
            [Action::Activate, Action::Extend, Action::Import, Action::Join, Action::New]
                .iter()
                .any(|action| event.action == *action)
                || (event.action == Action::Update && event.subject.contains("status"));
        if !may_set_status {
            continue;
        }
        let commit = event.position.commit.as_deref().and_then(ObjectId::from_hex);
        for summary in event.ids.iter().filter_map(|id| undated.remove(id)) {
            dated.push(DriftBaseline { summary, time: revision.time, commit });
        }
    }
    dated.sort_by_key(|baseline| baseline.summary.id());
    Ok(dated)
}

/// Returns when the decision was accepted or last renewed, whichever is later, if its header says.
fn accepted_or_renewed_at(artifact: &Artifact) -> Option<Time> {
    artifact
        .header_text("renewed_at")
        .and_then(|time| time.parse().ok())
        .max(artifact.record().decided_at)
}

renders!(Drift, |drift, out| {
    const MAX_COMMITS: usize = 10;
    for drifted in &drift.drifted {
        let commits = count(drifted.commits.len(), "commit");
        out.heading(format_args!(
            "{} {}: {commits} since {}",
            drifted.id,
            drifted.title,
            drifted.since.day()
        ));
        for commit in drifted.commits.iter().take(MAX_COMMITS) {
            let hash = short_hash(&commit.hash);
            let files = sample(&commit.files);
            let day = out.day(commit.at);
            let author = &commit.author;
            let subject = &commit.subject;
            let lead = Styled::from("  ") + Tone::Caution.on(hash) + " ";
            out.hanging(lead, format!("{day} {author}: {subject} ({files})"));
        }
        if drifted.commits.len() > MAX_COMMITS {
            say!(out, "  and {} more, which --json lists", drifted.commits.len() - MAX_COMMITS);
        }
    }
    match (drift.checked, drift.drifted.len()) {
        (0, _) => out.line(
            "No decision in force lists any files; `forgeplan update ID --files PATH` adds some.",
        ),
        (checked, 0) => say!(out, "No drift in {}.", count(checked, "decision")),
        _ => {}
    }
});

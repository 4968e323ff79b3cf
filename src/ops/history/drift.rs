//! `drift`: the decisions in force whose files have changed since they were accepted or renewed.

use std::collections::HashMap;

use crate::git::{ObjectId, changes};
use crate::ledger::Snapshot;
use crate::model::text::{sample, short_hash};
use crate::model::{Artifact, Kind, Time};
use crate::operation::prelude::*;
use crate::plan::ArtifactSummary;
use crate::plan::drift::{Changes, CodeChange};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// One decision; by default, all
    id: Option<Id>,
    /// Exit 1 if any has drifted
    #[arg(long)]
    #[serde(skip)]
    strict: bool,
}

#[derive(Serialize)]
pub struct Drifted {
    id: Id,
    title: String,
    /// When it was accepted or last renewed.
    since: Time,
    /// Newest first.
    commits: Vec<CodeChange>,
}

#[derive(Serialize)]
pub struct Drift {
    drifted: Vec<Drifted>,
    /// How many decisions in force list files.
    checked: usize,
}

/// Where the code was when a decision was last looked at.
struct Baseline<'c> {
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

    fn run(&self, cx: &Context) -> Result<Answer<Drift>> {
        let snapshot = cx.read()?;
        self.id.as_ref().map(|id| snapshot.require(id)).transpose()?;
        let catalog = cx.catalog(&snapshot)?;
        let governing = catalog.all().iter().filter(|ArtifactSummary { record, files, .. }| {
            record.status.is_in_force()
                && record.kind.is_some_and(Kind::is_decision)
                && !files.is_empty()
                && self.id.as_ref().is_none_or(|id| *id == record.id)
        });
        let baselines = baselines(&snapshot, governing)?;
        let oldest = baselines.iter().map(|baseline| baseline.time).min();
        let commits =
            oldest.map(|time| changes::since(cx.repo(), time)).transpose()?.unwrap_or_default();
        if crate::git::history::is_shallow(cx.repo()) {
            cx.warn("this clone is shallow, so its oldest commit stands for all before it: git fetch --unshallow");
        }

        let changes = Changes::new(&commits);
        let mut drifted = Vec::new();
        for Baseline { summary, time, commit } in &baselines {
            let mut commits = changes.to(&summary.files, *time);
            // Newest first, so all that follow one which the decider had were there too.
            let had = |change: &CodeChange| {
                ObjectId::from_hex(&change.hash)
                    .is_some_and(|id| cx.repo().objects().contains(*commit, id).unwrap_or(false))
            };
            commits.truncate(commits.partition_point(|change| !had(change)));
            if !commits.is_empty() {
                drifted.push(Drifted {
                    id: summary.id().clone(),
                    title: summary.record.title.clone(),
                    since: *time,
                    commits,
                });
            }
        }
        let next = drifted.first().map(|first| {
            prose("if it still holds: ").step("renew").on(&first.id).with("reason", "<why>")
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

fn baselines<'c>(
    snapshot: &Snapshot,
    decisions: impl Iterator<Item = &'c ArtifactSummary>,
) -> Result<Vec<Baseline<'c>>> {
    let mut known = Vec::new();
    let mut undated = HashMap::new();
    for summary in decisions {
        let artifact = snapshot.artifact_at(&summary.path)?;
        let commit = artifact.text("code_commit").and_then(|hash| ObjectId::from_hex(&hash));
        match last_looked_at(&artifact) {
            Some(time) => known.push(Baseline { summary, time, commit }),
            None => _ = undated.insert(summary.id(), summary),
        }
    }

    // Release 0.1 wrote no date, and an import may have none. The history has it.
    for recorded in snapshot.history() {
        if undated.is_empty() {
            break;
        }
        let revision = recorded?.revision;
        let Some(event) = &revision.event else { continue };
        let is_decisive =
            [Action::Activate, Action::Extend, Action::Import, Action::Join, Action::New]
                .iter()
                .any(|action| event.action == *action)
                || (event.action == Action::Update && event.subject.contains("status"));
        let commit = event.position.commit.as_deref().and_then(ObjectId::from_hex);
        for summary in event.ids.iter().filter(|_| is_decisive).filter_map(|id| undated.remove(id))
        {
            known.push(Baseline { summary, time: revision.time, commit });
        }
    }
    known.sort_by_key(|baseline| baseline.summary.id());
    Ok(known)
}

fn last_looked_at(artifact: &Artifact) -> Option<Time> {
    artifact.text("renewed_at").and_then(|time| time.parse().ok()).max(artifact.record().decided_at)
}

renders!(Drift, |drift, out| {
    const SHOWN: usize = 10;
    for drifted in &drift.drifted {
        let commits = count(drifted.commits.len(), "commit");
        out.heading(format_args!(
            "{} {}: {commits} since {}",
            drifted.id,
            drifted.title,
            drifted.since.day()
        ));
        for commit in drifted.commits.iter().take(SHOWN) {
            let hash = short_hash(&commit.hash);
            let files = sample(&commit.files);
            let day = out.day(commit.at);
            let author = &commit.author;
            let subject = &commit.subject;
            let lead = Styled::from("  ") + Tone::Caution.on(hash) + " ";
            out.hanging(lead, format!("{day} {author}: {subject} ({files})"));
        }
        if drifted.commits.len() > SHOWN {
            say!(out, "  and {} more, which --json lists", drifted.commits.len() - SHOWN);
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

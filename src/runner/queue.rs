//! The work in review, in the order in which it lands, and why any of it waits.

use crate::ledger::Snapshot;
use crate::model::text::{list, one_line};
use crate::model::work::Delivery;
use crate::model::{Record, Time};
use crate::ops::prelude::*;
use crate::plan::Catalog;
use crate::plan::urgency::Waiting;
use crate::plan::verdicts::Verdicts;

/// Which work a lander is for.
#[derive(Clone, Default)]
pub struct Selection {
    /// With none, any.
    pub ids: Vec<Id>,
    /// A fleet never merges a person's open pull request.
    pub only_by_run: bool,
}

#[derive(Clone, PartialEq)]
pub struct Submission {
    pub id: Id,
    pub title: String,
    pub work: Delivery,
    /// None if it may land.
    pub waits: Option<String>,
}

impl Submission {
    /// Whether the ledger still has this very submission, and nothing against it.
    pub fn stands(&self, ledger: &Snapshot, now: Time) -> Result<bool> {
        let Some(artifact) = ledger.find(&self.id)? else { return Ok(false) };
        let record = artifact.record();
        Ok(record.in_review() == Some(&self.work)
            && obstacle(ledger, record, &self.work, now)?.is_none())
    }
}

/// Another unfinished task whose commits would land with this piece, and so pass by their own review.
pub fn lies_beneath<'c>(
    submission: &Submission,
    catalog: &'c Catalog,
    brought: &[CommitId],
    line: &[Submission],
) -> Option<&'c Record> {
    // One branch may finish several tasks, which then land together.
    let is_twin = |id: &Id| {
        line.iter().any(|other| other.id == *id && other.work.commit == submission.work.commit)
    };
    let is_brought =
        |work: &Delivery| work.commit.as_ref().is_some_and(|commit| brought.contains(commit));
    let records = catalog.all().iter().map(|summary| &summary.record);
    records.filter(|record| record.blocks() && !is_twin(&record.id)).find(|record| {
        let marks = record.work();
        marks.review.iter().chain(&marks.sent_back).any(is_brought)
    })
}

/// The most urgent first, and then the longest in review.
pub fn load(ledger: &Snapshot, choice: &Selection, now: Time) -> Result<Vec<Submission>> {
    let catalog = ledger.catalog()?;
    let urgencies = Waiting::of(&catalog).urgencies();
    let mut submissions = Vec::new();
    for (at, summary) in catalog.all().iter().enumerate() {
        let (record, Some(work)) = (&summary.record, summary.record.in_review()) else { continue };
        let is_named = choice.ids.is_empty() || choice.ids.contains(&record.id);
        if !is_named || (choice.only_by_run && work.by_run != Some(true)) {
            continue;
        }
        let mut above = catalog.family().above(at).into_iter().map(|at| &catalog.all()[at].record);
        let held_above = above.find(|container| container.work().hold.is_some());
        let waits = match held_above {
            Some(container) => Some(format!("{} is held", container.id)),
            None => obstacle(ledger, record, work, now)?,
        };
        let submission = Submission {
            id: record.id.clone(),
            title: one_line(&record.title),
            work: work.clone(),
            waits,
        };
        submissions.push((urgencies[at], submission));
    }
    submissions.sort_by_key(|(urgency, submission)| (*urgency, submission.work.at));
    Ok(submissions.into_iter().map(|(_, submission)| submission).collect())
}

fn obstacle(
    ledger: &Snapshot,
    record: &Record,
    work: &Delivery,
    now: Time,
) -> Result<Option<String>> {
    let verdicts =
        Verdicts::of(&ledger.require(&record.id)?.artifact, &ledger.verdicts(&record.id)?);
    let (has, needs) = (verdicts.approved_by.len(), ledger.settings()?.land_approvals() as usize);
    Ok(if work.commit.is_none() {
        Some("it has no code".into())
    } else if record.work().hold.is_some() {
        Some("it is held".into())
    } else if let Some(claim) = ledger.slot(&record.id, now)?.live() {
        Some(format!("{} is working on it again", claim.agent_id))
    } else if !verdicts.changes_requested_by.is_empty() {
        Some(format!(
            "{} asked for changes, and has not approved since",
            list(&verdicts.changes_requested_by)
        ))
    } else if let Some(ask) = record.work().open_asks().next() {
        Some(format!("{} is asked for a review", ask.of))
    } else if has < needs {
        Some(format!("it has {has} of {}", count(needs, "approval")))
    } else {
        None
    })
}

//! Works out which buttons an artifact's page offers to the person who sees it.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::ledger::StoredArtifact;
use crate::model::thread::{Comment, CommentKind};
use crate::model::work::Priority;
use crate::model::{Agent, Artifact, Kind, Result, Status};
use crate::operation::reply::json;
use crate::ops::everyday::review::ReviewStatus;
use crate::pages::page_data::PageData;
use crate::plan::approval::Reviews;
use crate::plan::ledger_view::LedgerView;
use crate::plan::text_digests::{self, TextDigests};
use crate::services::status_change::Gate;
use crate::working_files::Refresher;

/// What an artifact's page needs in order to offer its buttons.
#[derive(Serialize)]
pub struct PageActions<'e> {
    /// The digests of the version that the page shows, as JSON. An approval from the page applies
    /// to that version.
    reading: String,
    revision: String,
    review: ReviewStatus,
    /// Whether the artifact is neither finished nor retired.
    is_current: bool,
    /// Whether the artifact waits to be accepted, for the first time or after an amendment.
    is_undecided: bool,
    /// Whether this person's approval would not count, because they wrote the artifact.
    is_own: bool,
    /// Whether this person has commented in the thread.
    has_spoken: bool,
    /// Whether the working file has edits that the ledger lacks.
    has_edits: bool,
    /// The artifact's own priority, without regard to the work that waits for it.
    priority: Priority,
    /// The names to suggest as reviewers and assignees.
    people: BTreeSet<&'e str>,
}

impl<'e> PageActions<'e> {
    /// Gathers the actions for the artifact at position `at` in the catalog, as the person `me`
    /// sees it.
    pub fn load(
        data: &'e PageData,
        at: usize,
        stored: &StoredArtifact,
        me: &Agent,
    ) -> Result<Self> {
        const MOST_SUGGESTED: usize = 100;
        let StoredArtifact { artifact, revision, .. } = stored;
        let PageData { cx, snapshot, catalog, .. } = data;
        let record = artifact.record();
        let thread = snapshot.thread(artifact.id())?;
        let is_proposal = record.status == Status::Draft && !record.is(Kind::Task);
        let authors = catalog.all().iter().filter_map(|other| other.record.author.as_deref());
        let others: BTreeSet<&str> = authors.collect();
        Ok(Self {
            reading: json(&TextDigests::new(artifact)),
            revision: revision.clone(),
            review: ReviewStatus::load(snapshot, catalog, artifact, &Gate::default())?,
            is_current: record.is_current(),
            is_undecided: is_proposal || text_digests::is_amended(artifact),
            is_own: is_only_writer(data, artifact, me)?,
            has_spoken: thread.entries().flatten().any(|comment| comment.is_by(me)),
            has_edits: !Refresher::new(cx).edited(snapshot, [&catalog.all()[at]])?.is_empty(),
            priority: record.priority.unwrap_or(Priority::USUAL),
            people: others.into_iter().take(MOST_SUGGESTED).collect(),
        })
    }
}

/// Whether an approval by `me` would have no effect, because they wrote the artifact. It finds out
/// by adding a trial approval. A writer's approval still has an effect if it lifts their own
/// objection, or vouches for a change that the inspection has questioned.
fn is_only_writer(data: &PageData, artifact: &Artifact, me: &Agent) -> Result<bool> {
    let mut reviews = Reviews::load(data.snapshot, artifact)?;
    let before = reviews.on_artifact(artifact);
    let approval = Comment::new(me.clone(), data.cx.now(), CommentKind::Approved, "");
    let commit = TextDigests::new(artifact).commit;
    reviews.entries.push(Comment {
        digest: Some(text_digests::text_digest(artifact)),
        commit,
        ..approval
    });
    let after = reviews.on_artifact(artifact);
    let answers_inspection = after.is_vouched_for
        && artifact.record().in_review().is_some_and(|work| work.concern.is_some());
    Ok(after.self_approved_by.contains(me)
        && !before.changes_requested_by.contains(me)
        && !answers_inspection)
}

//! The page of one artifact: the outcome of `get`, with the text and the thread as HTML.

use serde::Serialize;

use super::markdown::{self, RenderedBody};
use super::page_data::{ArtifactCard, Mention, PageData};
use super::relations::{self, RelatedGroup};
use super::templates::PageLocation;
use super::thread::{self, DiscussionView};
use crate::model::thread::{Comment, CommentKind};
use crate::model::work::Delivery;
use crate::model::{Artifact, Id, Result};
use crate::ops::everyday::get::ArtifactView;
use crate::plan::outline;
use crate::services::submission::describe_location;
use crate::services::work_facts::WorkFacts;

/// The data for the template of an artifact's page.
#[derive(Serialize)]
pub struct ArtifactPage<'e> {
    got: ArtifactView,
    card: ArtifactCard,
    successor: Option<Mention<'e>>,
    /// Why the work is in its state, as HTML.
    reason: Option<String>,
    /// The whole reason why the work is on hold, as HTML.
    hold: Option<String>,
    /// The number of the comment that reports the last failure, as long as the work has not moved
    /// on since.
    failure: Option<usize>,
    approvers: Vec<String>,
    /// The branch and commit of the latest code.
    code: Option<String>,
    links: Vec<RelatedGroup<'e>>,
    parts: Vec<RelatedGroup<'e>>,
    body: RenderedBody,
    /// The discussions that quote the text, and are shown beside it.
    margin: Vec<DiscussionView>,
    /// The other discussions.
    thread: Vec<DiscussionView>,
}

/// Returns the code that a page shows for an artifact: what was finished or submitted, or else what
/// an earlier attempt left.
pub fn code_to_show(artifact: &Artifact) -> Option<&Delivery> {
    let record = artifact.record();
    let work = artifact.record().work();
    let latest = record.done.as_deref().or(work.review.as_ref()).or(work.earlier_code());
    latest.filter(|delivery| delivery.commit.is_some())
}

impl<'e> ArtifactPage<'e> {
    /// Gathers the page of the artifact at position `at` in the catalog.
    pub fn load(data: &'e PageData, at: usize, artifact: &Artifact) -> Result<Self> {
        let PageData { snapshot, catalog, work_states, now, .. } = data;
        let record = artifact.record();
        let resolver = data.link_resolver(PageLocation::AmongArtifacts, Some(artifact));
        let work = WorkFacts::from_catalog(catalog, at, work_states[at].as_ref())
            .with_wait_reason(data.waits.get(&record.id));
        // The IDs in a reason are the ledger's own, and never an imported record's old numbers.
        let plain = data.link_resolver(PageLocation::AmongArtifacts, None);
        let reason = work.reason.as_deref().map(|reason| plain.note(reason));
        let hold = work.hold.as_ref().map(|hold| plain.note(&hold.reason));
        let has_failed = work.failures > 0 && record.is_current() && work.review.is_none();
        let got = ArtifactView::new(snapshot, catalog, artifact, artifact, work, *now)?;

        let comments: Vec<Comment> = snapshot.comments(&record.id)?.into_iter().flatten().collect();
        let is_failure = |comment: &&Comment| {
            comment.kind == CommentKind::Failure || comment.kind == CommentKind::ChangesRequested
        };
        let failure = comments.iter().rfind(is_failure).filter(|_| has_failed);
        let failure = failure.and_then(|comment| comment.number);
        let discussions = thread::discussions(comments, artifact, &got.verdicts, &resolver);
        let (margin, thread): (Vec<_>, Vec<_>) =
            discussions.into_iter().partition(|discussion| discussion.first().quote.is_some());
        let open = margin.iter().filter(|discussion| !discussion.is_resolved);
        let open: Vec<&Comment> = open.map(DiscussionView::first).collect();
        let body =
            markdown::body(&outline::for_reading(artifact.body(), &record.title), &open, &resolver);

        let successor: Option<Id> = got.superseded_by.as_ref().and_then(|id| id.parse().ok());
        Ok(Self {
            card: data.card(at),
            links: relations::links(data, at, record, successor.as_ref()),
            parts: relations::parts(data, at),
            successor: successor.map(|id| data.mention(&id)),
            code: code_to_show(artifact).and_then(describe_location),
            approvers: got.verdicts.approver_names(),
            got,
            reason,
            hold,
            failure,
            body,
            margin,
            thread,
        })
    }
}

//! The page of one artifact: what `get` answers, with the text and the thread as HTML.

use serde::Serialize;

use super::edition::{Card, Edition, Mention};
use super::markdown::{self, Body};
use super::relations::{self, Group};
use super::templates::Place;
use super::thread::{self, Discussed};
use crate::model::thread::{Comment, CommentKind};
use crate::model::work::Delivery;
use crate::model::{Artifact, Id, Result};
use crate::ops::everyday::get::Got;
use crate::plan::outline;
use crate::services::submission::whereabouts;
use crate::services::work_facts::WorkFacts;

#[derive(Serialize)]
pub struct Page<'e> {
    got: Got,
    card: Card,
    successor: Option<Mention<'e>>,
    /// Why it is in its state, as HTML.
    reason: Option<String>,
    /// Why it is on hold, in full, as HTML.
    hold: Option<String>,
    /// The number of the thread's last failure, while that is what the work stands at.
    failure: Option<usize>,
    approvers: Vec<String>,
    /// Where its latest code is.
    code: Option<String>,
    links: Vec<Group<'e>>,
    parts: Vec<Group<'e>>,
    body: Body,
    /// The discussions about some words of the text, and the others.
    margin: Vec<Discussed>,
    thread: Vec<Discussed>,
}

/// The code that was last handed in, or else that of the last attempt.
pub fn latest_code(artifact: &Artifact) -> Option<&Delivery> {
    let record = artifact.record();
    let work = artifact.record().work();
    let latest = record.done.as_deref().or(work.review.as_ref()).or(work.earlier_code());
    latest.filter(|delivery| delivery.commit.is_some())
}

impl<'e> Page<'e> {
    pub fn of(edition: &'e Edition, at: usize, artifact: &Artifact) -> Result<Self> {
        let Edition { snapshot, catalog, standings, now, .. } = edition;
        let record = artifact.record();
        let around = edition.around(Place::AmongArtifacts, Some(artifact));
        let work = WorkFacts::at(catalog, at, standings[at].as_ref())
            .waiting(edition.waits.get(&record.id));
        // These IDs are the ledger's own, whatever an imported text would mean by them.
        let plain = edition.around(Place::AmongArtifacts, None);
        let reason = work.reason.as_deref().map(|reason| plain.note(reason));
        let hold = work.hold.as_ref().map(|hold| plain.note(&hold.reason));
        let has_failed = work.failures > 0 && record.is_current() && work.review.is_none();
        let got = Got::of(snapshot, catalog, artifact, artifact, work, *now)?;

        let comments: Vec<Comment> = snapshot.comments(&record.id)?.into_iter().flatten().collect();
        let is_setback = |said: &&Comment| {
            said.kind == CommentKind::Failure || said.kind == CommentKind::ChangesRequested
        };
        let failure = comments.iter().rfind(is_setback).filter(|_| has_failed);
        let failure = failure.and_then(|said| said.number);
        let discussions = thread::discussions(comments, artifact, &got.verdicts, &around);
        let (margin, thread): (Vec<_>, Vec<_>) =
            discussions.into_iter().partition(|discussion| discussion.first().quote.is_some());
        let open = margin.iter().filter(|discussion| !discussion.is_resolved);
        let open: Vec<&Comment> = open.map(Discussed::first).collect();
        let body =
            markdown::body(&outline::for_reading(artifact.body(), &record.title), &open, &around);

        let successor: Option<Id> = got.superseded_by.as_ref().and_then(|id| id.parse().ok());
        Ok(Self {
            card: edition.card(at),
            links: relations::links(edition, at, record, successor.as_ref()),
            parts: relations::parts(edition, at),
            successor: successor.map(|id| edition.mention(&id)),
            code: latest_code(artifact).and_then(whereabouts),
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

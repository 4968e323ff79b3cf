//! Where each reviewer stands on an artifact. Only their latest verdict counts.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::outline::Outline;
use crate::model::text::folded;
use crate::model::thread::{Comment, Occasion, Thread};
use crate::model::work::Delivery;
use crate::model::{Agent, Artifact, Code, CommitId, Error, Kind, Result};

#[derive(Clone, Default, Serialize)]
pub struct Verdicts {
    pub approved_by: Vec<Agent>,
    /// What they approved has changed since.
    pub lapsed: Vec<Agent>,
    pub changes_requested_by: Vec<Agent>,
}

impl Verdicts {
    /// On the submitted code, if there is any, and otherwise on the text.
    pub fn of(artifact: &Artifact, latest: &[Comment]) -> Self {
        match artifact.record().in_review().filter(|review| review.commit.is_some()) {
            Some(review) => Self::of_work(artifact, review, latest),
            None => Self::of_text(artifact, latest),
        }
    }

    pub fn of_text(artifact: &Artifact, latest: &[Comment]) -> Self {
        let is_own = |said: &Comment| artifact.record().is_written_by(said.giver());
        Self::gather(latest, is_own, |said| is_of_text(said, artifact))
    }

    /// Whoever submitted the code cannot approve it, but whoever asked for it can.
    fn of_work(artifact: &Artifact, review: &Delivery, latest: &[Comment]) -> Self {
        let is_own = |said: &Comment| has_submitted(review, said.giver());
        Self::gather(latest, is_own, |said| {
            said.commit == review.commit && is_of_text(said, artifact)
        })
    }

    fn gather(
        latest: &[Comment],
        is_own: impl Fn(&Comment) -> bool,
        stands: impl Fn(&Comment) -> bool,
    ) -> Self {
        let mut verdicts = Self::default();
        for said in latest {
            let list = match said {
                _ if said.kind == Occasion::ChangesRequested => &mut verdicts.changes_requested_by,
                _ if is_own(said) => continue,
                _ if stands(said) => &mut verdicts.approved_by,
                _ => &mut verdicts.lapsed,
            };
            list.push(said.giver().clone());
        }
        verdicts
    }
}

/// Returns those whose latest verdict asks for changes.
pub fn objectors(latest: &[Comment]) -> Vec<Agent> {
    let objections = latest.iter().filter(|said| said.kind == Occasion::ChangesRequested);
    objections.map(|said| said.giver().clone()).collect()
}

/// Whether someone has approved the submission as it stands. The person who submitted it, or who
/// started its run, counts if they approved in their own name and not as an agent.
pub fn is_approved_by_a_person(artifact: &Artifact, latest: &[Comment]) -> bool {
    let Some(review) = artifact.record().in_review() else { return false };
    latest.iter().any(|said| {
        said.kind == Occasion::Approved
            && said.commit == review.commit
            && is_of_text(said, artifact)
            && (said.person.is_none() || !has_submitted(review, said.giver()))
    })
}

pub fn has_submitted(review: &Delivery, person: &Agent) -> bool {
    std::iter::once(&review.by).chain(&review.person).any(|submitter| person.is(submitter.as_str()))
}

/// Whether this person's approval would be of their own text or code.
pub fn is_own(artifact: &Artifact, person: &Agent) -> bool {
    match artifact.record().in_review().filter(|review| review.commit.is_some()) {
        Some(review) => has_submitted(review, person),
        None => artifact.record().is_written_by(person),
    }
}

/// What one approval in a thread counts for.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Worth {
    Counts,
    Lapsed,
    Own,
    /// The same person has given a verdict since.
    Replaced,
    Unsigned,
}

impl Verdicts {
    /// None if the entry is no approval. `latest` has the latest verdict of each reviewer.
    pub fn worth(&self, said: &Comment, latest: &[Comment], artifact: &Artifact) -> Option<Worth> {
        if said.kind != Occasion::Approved {
            return (said.kind == Occasion::Unsigned).then_some(Worth::Unsigned);
        }
        let giver = said.giver();
        let is_of_it = |done: &&Delivery| done.commit.is_some() && done.commit == said.commit;
        let finished = artifact.record().done.as_deref().filter(is_of_it);
        Some(match finished {
            _ if !latest.iter().any(|verdict| verdict.number == said.number) => Worth::Replaced,
            Some(work) if has_submitted(work, giver) => Worth::Own,
            Some(_) if is_of_text(said, artifact) => Worth::Counts,
            _ if self.approved_by.contains(giver) => Worth::Counts,
            None if is_own(artifact, giver) => Worth::Own,
            _ => Worth::Lapsed,
        })
    }
}

/// All that an approval covers.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    text: String,
    pub commit: Option<CommitId>,
}

impl Reading {
    pub fn of(artifact: &Artifact) -> Self {
        let commit = artifact.record().in_review().and_then(|review| review.commit);
        Self { text: text_digest(artifact), commit }
    }

    /// Refuses if the artifact is no longer what was read, and says what follows from that.
    pub fn check(&self, artifact: &Artifact, outcome: &str) -> Result<()> {
        let (id, now) = (artifact.id(), Self::of(artifact));
        let what = match &now.commit {
            _ if now == *self => return Ok(()),
            Some(commit) if now.commit != self.commit => {
                format!("{id} has been submitted as {}", commit.short())
            }
            _ => format!("{id} has changed"),
        };
        let message = format!("{what} since you last read it, so {outcome}");
        Err(Error::new(Code::Conflict, message, "").with("id", id))
    }
}

/// That of each reviewer, oldest first.
pub fn latest(thread: &Thread) -> Vec<Comment> {
    latest_of(thread.numbered())
}

pub fn latest_of(entries: impl DoubleEndedIterator<Item = Comment>) -> Vec<Comment> {
    let mut seen = std::collections::HashSet::new();
    let verdicts = entries.rev().filter(Comment::is_verdict);
    let mut latest: Vec<Comment> =
        verdicts.filter(|said| seen.insert(folded(said.giver().as_str()))).collect();
    latest.reverse();
    latest
}

/// Whether a verdict is on the text as it stands. One from release 0.2 is on the body alone.
pub fn is_of_text(said: &Comment, artifact: &Artifact) -> bool {
    match (&said.digest, &said.body) {
        (Some(digest), _) => has_text(artifact, digest),
        (None, Some(body)) => bodies(artifact).any(|earlier| body_digest(earlier) == *body),
        (None, None) => false,
    }
}

/// The body, and what it was before each section that `renew` or a retirement added.
fn bodies(artifact: &Artifact) -> impl Iterator<Item = &str> {
    let (body, is_retired) = (artifact.body(), artifact.record().status.is_terminal());
    let added = [
        ("\n## Renewal\n", artifact.text("renewed_at").is_some()),
        ("\n## Deprecation\n", is_retired),
        ("\n## Rejection\n", is_retired),
    ];
    let headings = added.into_iter().filter(|(_, was_added)| *was_added);
    let places = headings.flat_map(|(heading, _)| body.match_indices(heading).take(100));
    let earlier =
        places.map(|(at, _)| body.split_at(at)).filter(|(_, added)| has_only_reasons(added));
    std::iter::once(body).chain(earlier.map(|(earlier, _)| earlier))
}

/// Any other heading would let new text pass for a part of what was approved.
fn has_only_reasons(added: &str) -> bool {
    let is_ours = |title: &str| ["Renewal", "Deprecation", "Rejection"].contains(&title);
    Outline::of(added).all_sections().iter().all(|section| is_ours(&section.title))
        && !added.lines().any(|line| line.starts_with("# "))
}

/// Stands for the title and the body, and so for the pictures that the body names.
pub fn text_digest(artifact: &Artifact) -> String {
    digest_with(artifact, artifact.body())
}

/// Those of the text as it stands, and as it was before it was renewed or retired.
pub fn text_digests(artifact: &Artifact) -> impl Iterator<Item = String> {
    bodies(artifact).map(|body| digest_with(artifact, body))
}

pub fn has_text(artifact: &Artifact, digest: &str) -> bool {
    text_digests(artifact).any(|known| known == digest)
}

/// The ID in the heading is left out, since a join may give the artifact another.
fn digest_with(artifact: &Artifact, body: &str) -> String {
    let body = body.strip_prefix(&format!("# {}", artifact.id())).unwrap_or(body);
    body_digest(&format!("{}\n{body}", artifact.record().title))
}

/// A decision in force, whose text people rely on.
pub fn is_accepted(artifact: &Artifact) -> bool {
    let record = artifact.record();
    record.status.is_in_force() && record.kind.is_some_and(Kind::is_decision)
}

/// Whether its text is no longer the one that was accepted.
pub fn is_amended(artifact: &Artifact) -> bool {
    let accepted_as = artifact.record().accepted_as.as_ref().filter(|_| is_accepted(artifact));
    accepted_as.is_some_and(|digest| !has_text(artifact, digest))
}

/// The first half of the body's SHA-256.
pub fn body_digest(body: &str) -> String {
    Sha256::digest(body).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

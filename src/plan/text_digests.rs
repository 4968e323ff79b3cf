//! What a verdict is about: the digests of a text, and whether an accepted text is still the same.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::outline::Outline;
use crate::model::thread::Comment;
use crate::model::{Artifact, CommitId, Error, ErrorCode, Kind, Result};

/// All that an approval covers.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TextDigests {
    text: String,
    pub commit: Option<CommitId>,
}

impl TextDigests {
    pub fn of(artifact: &Artifact) -> Self {
        let commit = artifact.record().in_review().and_then(|review| review.commit);
        Self { text: text_digest(artifact), commit }
    }

    /// Refuses if the artifact is no longer what was read, and says what follows from that.
    pub fn check(&self, artifact: &Artifact, outcome: &str) -> Result<()> {
        let id = artifact.id();
        let now = Self::of(artifact);
        let what = match &now.commit {
            _ if now == *self => return Ok(()),
            Some(commit) if now.commit != self.commit => {
                format!("{id} has been submitted as {}", commit.short())
            }
            _ => format!("{id} has changed"),
        };
        let message = format!("{what} since you last read it, so {outcome}");
        Err(Error::new(ErrorCode::Conflict, message, "").with("id", id))
    }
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
    let body = artifact.body();
    let is_retired = artifact.record().status.is_terminal();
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

/// Whether it is a decision that is in force, or was until it was retired.
pub fn was_accepted(artifact: &Artifact) -> bool {
    let record = artifact.record();
    is_accepted(artifact) || (record.status.is_terminal() && record.accepted_as.is_some())
}

/// Whether it is in force with another text than the one that was accepted.
pub fn is_amended(artifact: &Artifact) -> bool {
    is_accepted(artifact) && is_altered(artifact)
}

/// Like `is_amended`, but also for a decision that has been retired.
pub fn is_altered(artifact: &Artifact) -> bool {
    let accepted_as = artifact.record().accepted_as.as_ref().filter(|_| was_accepted(artifact));
    accepted_as.is_some_and(|digest| !has_text(artifact, digest))
}

/// The first half of the body's SHA-256.
pub fn body_digest(body: &str) -> String {
    Sha256::digest(body).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

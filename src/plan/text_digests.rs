//! Digests of an artifact's text, which identify what a verdict was given on and whether an
//! accepted text has changed.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::outline::Outline;
use crate::model::thread::Comment;
use crate::model::{Artifact, CommitId, Error, ErrorCode, Kind, Result};

/// The version of an artifact that an approval covers: the digest of its text, and the commit in
/// review.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TextDigests {
    text: String,
    pub commit: Option<CommitId>,
}

impl TextDigests {
    pub fn new(artifact: &Artifact) -> Self {
        let commit = artifact.record().in_review().and_then(|review| review.commit);
        Self { text: text_digest(artifact), commit }
    }

    /// Whether this version has the same title and body as `artifact`.
    pub fn has_text_of(&self, artifact: &Artifact) -> bool {
        self.text == text_digest(artifact)
    }

    /// Fails with a conflict if the artifact's text or submitted commit is no longer this version.
    /// `outcome` ends the message, by saying what was therefore not done.
    pub fn check_unchanged(&self, artifact: &Artifact, outcome: &str) -> Result<()> {
        let id = artifact.id();
        let current = Self::new(artifact);
        let what = match &current.commit {
            _ if current == *self => return Ok(()),
            Some(commit) if current.commit != self.commit => {
                format!("{id} has been submitted as {}", commit.short())
            }
            _ => format!("{id} has changed"),
        };
        let message = format!("{what} since you last read it, so {outcome}");
        Err(Error::new(ErrorCode::Conflict, message, "").with("id", id))
    }
}

/// Whether a verdict was given on the artifact's current text. A verdict from release 0.2 covers
/// the body alone.
pub fn is_of_text(verdict: &Comment, artifact: &Artifact) -> bool {
    match (&verdict.digest, &verdict.body) {
        (Some(digest), _) => has_text(artifact, digest),
        (None, Some(body)) => body_versions(artifact).any(|earlier| body_digest(earlier) == *body),
        (None, None) => false,
    }
}

/// Returns the body, and then the body as it was before each section that a renewal or a retirement
/// appended.
fn body_versions(artifact: &Artifact) -> impl Iterator<Item = &str> {
    let body = artifact.body();
    let is_retired = artifact.record().status.is_terminal();
    let added = [
        ("\n## Renewal\n", artifact.header_text("renewed_at").is_some()),
        ("\n## Deprecation\n", is_retired),
        ("\n## Rejection\n", is_retired),
    ];
    let headings = added.into_iter().filter(|(_, was_added)| *was_added);
    let places = headings.flat_map(|(heading, _)| body.match_indices(heading).take(100));
    let earlier =
        places.map(|(at, _)| body.split_at(at)).filter(|(_, added)| has_only_reasons(added));
    std::iter::once(body).chain(earlier.map(|(earlier, _)| earlier))
}

/// Returns the sections that renewals and a retirement have appended to the body.
pub fn appended_reasons(artifact: &Artifact) -> &str {
    let body = artifact.body();
    &body[body_versions(artifact).map(str::len).min().unwrap_or(body.len())..]
}

/// Whether appended text has no headings but Renewal, Deprecation and Rejection. Any other heading
/// would let new text pass for a part of what was approved.
fn has_only_reasons(added: &str) -> bool {
    let is_ours = |title: &str| ["Renewal", "Deprecation", "Rejection"].contains(&title);
    Outline::parse(added).all_sections().iter().all(|section| is_ours(&section.title))
        && !added.lines().any(|line| line.starts_with("# "))
}

/// Returns the digest of the title and the body, which also covers the pictures that the body
/// names.
pub fn text_digest(artifact: &Artifact) -> String {
    digest_with(artifact, artifact.body())
}

/// Returns the digest of the current text, and those of the text before each renewal or retirement.
pub fn text_digests(artifact: &Artifact) -> impl Iterator<Item = String> {
    body_versions(artifact).map(|body| digest_with(artifact, body))
}

/// Whether the artifact's text has this digest, disregarding sections that a renewal or a
/// retirement appended.
pub fn has_text(artifact: &Artifact, digest: &str) -> bool {
    text_digests(artifact).any(|candidate| candidate == digest)
}

/// Returns the digest of the artifact's title and this body. The ID in the heading is left out,
/// since a join may give the artifact another.
fn digest_with(artifact: &Artifact, body: &str) -> String {
    let body = body.strip_prefix(&format!("# {}", artifact.id())).unwrap_or(body);
    body_digest(&format!("{}\n{body}", artifact.record().title))
}

/// Whether an artifact is a decision in force, whose text people rely on.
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

/// Whether a decision, in force or retired, has another text than the one that was accepted.
pub fn is_altered(artifact: &Artifact) -> bool {
    let accepted_as = artifact.record().accepted_as.as_ref().filter(|_| was_accepted(artifact));
    accepted_as.is_some_and(|digest| !has_text(artifact, digest))
}

/// Returns the first half of a text's SHA-256, in hexadecimal.
pub fn body_digest(body: &str) -> String {
    Sha256::digest(body).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

//! Finds who has written an artifact's text, as the ledger's history tells.

use super::snapshot::Snapshot;
use super::versions::{self, ArtifactVersion};
use crate::model::{Action, Agent, Artifact, Id, Person, Result};
use crate::plan::text_digests::{has_text, is_accepted, is_amended, text_digest};

/// Returns the artifact's creator, and everyone who has changed its text since it was last
/// accepted. A draft that reopens a decision has that decision's writers too.
pub fn find(snapshot: &Snapshot, artifact: &Artifact) -> Result<Vec<Person>> {
    let mut writers = writers_of_id(snapshot, artifact.id())?;
    if let Some(old) = artifact.reopens() {
        writers.extend(writers_of_id(snapshot, &old)?);
    }
    Ok(writers)
}

/// Returns the writers of one ID's text, from a walk back through its versions to its creation.
fn writers_of_id(snapshot: &Snapshot, id: &Id) -> Result<Vec<Person>> {
    let mut writers = Vec::new();
    let mut is_after_acceptance = true;
    let mut oldest: Option<ArtifactVersion> = None;
    for version in versions::list(snapshot, id) {
        let version = version?;
        if let Some(newer) = &oldest {
            let text = &newer.stored.artifact;
            is_after_acceptance &= !is_accepted(text) || is_amended(text);
            if is_after_acceptance && !has_text(text, &text_digest(&version.stored.artifact)) {
                writers.push(author_of(newer));
            }
        }
        if is_creation(oldest.insert(version)) {
            break;
        }
    }
    // Whoever imports a record that names its author has only brought it.
    let has_written = |first: &ArtifactVersion| {
        is_creation(first) || first.stored.artifact.record().author.is_none()
    };
    writers.extend(oldest.filter(has_written).as_ref().map(author_of));
    Ok(writers)
}

/// Whether a version is the one that `new` or `reopen` made.
fn is_creation(version: &ArtifactVersion) -> bool {
    let action = version.made.event.as_ref().and_then(|event| event.action.known());
    matches!(action, Some(Action::New | Action::Reopen))
        && version.stored.artifact.record().updated_at.is_none()
}

/// Returns the author of the commit that made a version.
fn author_of(version: &ArtifactVersion) -> Person {
    Person { name: Agent::from_prose(&version.made.author), email: version.made.email.clone() }
}

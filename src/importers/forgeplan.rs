//! Translates the artifacts of ForgePlan 0.31 where it writes something differently from us.

use std::collections::HashMap;

use serde_yaml::Value;

use super::dates::time_in;
use super::fields::SourceFields;
use crate::model::document::front_matter;
use crate::model::{Artifact, Id, Link, Relation, Result, Status};
use crate::plan::id_collisions::IncomingArtifact;

/// The relations of ForgePlan's later releases that we read as `informs`, since nothing waits
/// because of them.
const INFORMING: [&str; 5] = ["references", "covers", "demonstrates", "triangulates", "belongs_to"];

/// Rewrites ForgePlan's links, dates and supersessions in our form. A file that needs no change
/// keeps its exact bytes.
pub fn translate(incoming: &mut [IncomingArtifact]) -> Result<()> {
    let mut artifacts: Vec<Artifact> =
        incoming.iter().map(|original| original.artifact.clone()).collect();
    let slug = |artifact: &Artifact| {
        Some((either_header(artifact, "slug")?.to_lowercase(), artifact.id().clone()))
    };
    let by_slug: HashMap<String, Id> = artifacts.iter().filter_map(slug).collect();
    for artifact in &mut artifacts {
        translate_links(artifact, &by_slug)?;
        if artifact.record().created_at.is_none() {
            let created = either_header(artifact, "created").as_deref().and_then(time_in);
            created.iter().try_for_each(|created| artifact.set("created_at", created))?;
        }
    }
    reverse_supersessions(&mut artifacts)?;
    for (original, artifact) in incoming.iter_mut().zip(artifacts) {
        if artifact != original.artifact {
            *original = IncomingArtifact::new(artifact);
        }
    }
    Ok(())
}

/// Returns a key's value from an artifact's header, or else from the second header that ForgePlan
/// often puts at the start of the body.
fn either_header(artifact: &Artifact, key: &str) -> Option<String> {
    artifact.header_text(key).or_else(|| SourceFields(front_matter(artifact.body())?.0).peek(key))
}

/// Replaces the slugs in an artifact's links with IDs, and the relations that we lack with
/// `informs`. Such a link keeps its word under `original_relation`.
fn translate_links(artifact: &mut Artifact, by_slug: &HashMap<String, Id>) -> Result<()> {
    let Some(Value::Sequence(before)) = artifact.document().get("links") else { return Ok(()) };
    let mut links = before.clone();
    for link in links.iter_mut().filter_map(Value::as_mapping_mut) {
        let text =
            |key: &str| link.get(key).and_then(Value::as_str).unwrap_or_default().to_lowercase();
        let target = text("target");
        let relation = text("relation").replace('-', "_");
        if let Some(id) = by_slug.get(&target) {
            link.insert("target".into(), id.to_string().into());
        }
        if INFORMING.contains(&relation.as_str()) {
            link.insert("relation".into(), Relation::Informs.name().into());
            link.insert("original_relation".into(), relation.into());
        }
    }
    if links == *before { Ok(()) } else { artifact.set("links", links) }
}

/// Moves each `supersedes` link from the superseded artifact to its successor. ForgePlan's
/// `supersede` puts the link on the old artifact, so that it reads backwards.
fn reverse_supersessions(artifacts: &mut [Artifact]) -> Result<()> {
    let positions: HashMap<Id, usize> =
        artifacts.iter().enumerate().map(|(at, artifact)| (artifact.id().clone(), at)).collect();
    let successor = |old: &Artifact| {
        let record = old.record();
        let is_backwards =
            record.status == Status::Superseded && old.header_text("superseded_by").is_none();
        let links = record
            .links
            .iter()
            .filter(|link| is_backwards && link.relation == Relation::Supersedes);
        let mut targets = links.filter_map(|link| positions.get(&link.target).copied());
        // A link to an older, retired artifact was made by hand, and already points the right way.
        targets.find(|at| {
            !artifacts[*at].record().status.is_terminal() || artifacts[*at].id() > old.id()
        })
    };
    let pairs: Vec<(usize, usize)> =
        (0..artifacts.len()).filter_map(|old| Some((old, successor(&artifacts[old])?))).collect();
    for (old, new) in pairs {
        let [old_id, new_id] = [old, new].map(|at| artifacts[at].id().clone());
        let backwards = Link::new(Relation::Supersedes, &new_id);
        artifacts[old].map_links(|link| (*link != backwards).then(|| link.clone()))?;
        artifacts[old].set("superseded_by", new_id)?;
        artifacts[new].add_link(&Link::new(Relation::Supersedes, &old_id))?;
    }
    Ok(())
}

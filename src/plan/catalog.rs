//! The catalog: a summary of every artifact in a ledger, without the bodies.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::evidence::EvidenceFields;
use super::hierarchy::{Hierarchy, declared_containers, has_inheritable_state};
use super::outline::Outline;
use super::paths::listed_files;
use super::template::Template;
use super::{signature_trust, text_digests, validate};
use crate::model::{Artifact, Id, Kind, MaybeKnown, Record, Relation, Status};

/// An artifact's record, and what analysis needs to know about its body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArtifactSummary {
    pub path: String,
    pub record: Record,
    /// Whether the body is still a stub. This goes by the built-in template, unless
    /// `Catalog::apply_template` has applied the team's.
    pub is_stub: bool,
    /// Whether every required section is filled in, by the same template as `is_stub`.
    pub is_valid: bool,
    /// The structured fields, if this is evidence that has a verdict.
    pub evidence: Option<EvidenceFields>,
    /// The affected files, from the header or else from the Affected Files section.
    pub files: Vec<String>,
    /// Whether its text has changed since it was accepted.
    pub is_amended: bool,
    /// The digest of its text, if it is of a gated kind and is in force.
    pub text_in_force: Option<String>,
}

impl ArtifactSummary {
    /// Summarizes an artifact, judging its body by the built-in template.
    pub fn new(artifact: &Artifact) -> Self {
        let record = artifact.record();
        let outline = Outline::parse(artifact.body());
        Self {
            path: artifact.path.clone(),
            is_stub: validate::is_stub(record, &outline, None),
            is_valid: validate::count_unfilled(record, &outline, None).0 == 0,
            evidence: record.is(Kind::Evidence).then(|| EvidenceFields::read(&outline).0).flatten(),
            files: match record.affected_files.is_empty() {
                true => listed_files(&outline),
                false => record.affected_files.clone(),
            },
            is_amended: text_digests::is_amended(artifact),
            text_in_force: signature_trust::is_past_gate(record)
                .then(|| text_digests::text_digest(artifact)),
            record: record.clone().abridged(),
        }
    }

    /// Returns the affected files, without those that an agent added under `run`.
    pub fn files_listed_by_person(&self) -> Vec<String> {
        self.files.iter().filter(|path| !self.record.agent_files.contains(path)).cloned().collect()
    }

    /// Returns the status to show in a list, which is "amended" for an amended decision. Returns
    /// None for a task that is a draft, since its work state says all there is.
    pub fn shown_status(&self) -> Option<String> {
        let is_plain_task = self.record.is(Kind::Task) && self.record.status == Status::Draft;
        if is_plain_task {
            None
        } else if self.is_amended {
            Some("amended".into())
        } else {
            Some(self.record.status_name())
        }
    }

    pub fn id(&self) -> &Id {
        &self.record.id
    }
}

/// An artifact file that cannot be read. It is reported, and does not affect other artifacts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrokenFile {
    pub path: String,
    pub reason: String,
}

/// The position of the artifact that has a link, and the link's relation.
type Incoming = (usize, MaybeKnown<Relation>);

/// The summaries of all the artifacts in a ledger. An artifact's index in `all` is called its
/// position, and the code names that `at`.
pub struct Catalog {
    /// The summaries, sorted by ID.
    summaries: Vec<ArtifactSummary>,
    pub broken: Vec<BrokenFile>,
    incoming: OnceCell<HashMap<Id, Vec<Incoming>>>,
    hierarchy: OnceCell<Hierarchy>,
}

impl Catalog {
    /// Builds a catalog. If two files have the same ID, the first counts and the second is listed
    /// as broken.
    pub fn new(mut summaries: Vec<ArtifactSummary>, mut broken: Vec<BrokenFile>) -> Self {
        summaries.sort_by_cached_key(|summary| summary.id().clone());
        summaries.dedup_by(|second, first| {
            let is_duplicate = second.id() == first.id();
            if is_duplicate {
                let reason = format!("{} is already in {}", first.id(), first.path);
                broken.push(BrokenFile { path: second.path.clone(), reason });
            }
            is_duplicate
        });
        Self { summaries, broken, incoming: OnceCell::new(), hierarchy: OnceCell::new() }
    }

    pub fn all(&self) -> &[ArtifactSummary] {
        &self.summaries
    }

    /// Returns the index of an artifact in `all`.
    pub fn position(&self, id: &Id) -> Option<usize> {
        self.summaries.binary_search_by(|summary| summary.id().cmp(id)).ok()
    }

    pub fn get(&self, id: &Id) -> Option<&ArtifactSummary> {
        self.position(id).map(|at| &self.summaries[at])
    }

    /// Adds or replaces an artifact's summary, so that analysis sees an edit that is not in the
    /// ledger yet. Returns the new summary.
    pub fn overlay(&mut self, artifact: &Artifact) -> &ArtifactSummary {
        let found = self.summaries.binary_search_by(|summary| summary.id().cmp(artifact.id()));
        // The cached hierarchy stays valid unless one of these changes.
        let hierarchy_inputs = |record: &Record| {
            (
                declared_containers(record).cloned().collect::<Vec<_>>(),
                record.blocks(),
                record.done.is_some(),
                has_inheritable_state(record),
            )
        };
        if !found.is_ok_and(|at| {
            hierarchy_inputs(&self.summaries[at].record) == hierarchy_inputs(artifact.record())
        }) {
            self.hierarchy.take();
        }
        match found {
            Ok(at) => self.summaries[at] = ArtifactSummary::new(artifact),
            Err(at) => self.summaries.insert(at, ArtifactSummary::new(artifact)),
        }
        self.incoming.take();
        &self.summaries[found.unwrap_or_else(|at| at)]
    }

    /// Recomputes an artifact's `is_stub` and `is_valid` by a team's template.
    pub fn apply_template(&mut self, template: &Template, artifact: &Artifact) {
        let Some(at) = self.position(artifact.id()) else { return };
        let record = artifact.record();
        let outline = Outline::parse(artifact.body());
        // What was accepted under the old template has not become a stub.
        let may_be_stub = record.status == Status::Draft || self.summaries[at].is_stub;
        self.summaries[at].is_stub =
            may_be_stub && validate::is_stub(record, &outline, Some(template));
        self.summaries[at].is_valid =
            validate::count_unfilled(record, &outline, Some(template)).0 == 0;
    }

    /// Returns which artifacts contain which. It is computed on first use.
    pub fn hierarchy(&self) -> &Hierarchy {
        self.hierarchy.get_or_init(|| {
            let records: Vec<&Record> =
                self.summaries.iter().map(|summary| &summary.record).collect();
            Hierarchy::new(&records, |id| self.position(id))
        })
    }

    /// Returns each link to `id`, as the artifact that has the link and its relation.
    pub fn incoming(
        &self,
        id: &Id,
    ) -> impl Iterator<Item = (&ArtifactSummary, &MaybeKnown<Relation>)> + use<'_> {
        let incoming = self.incoming.get_or_init(|| {
            let mut incoming: HashMap<Id, Vec<_>> = HashMap::new();
            for (at, summary) in self.summaries.iter().enumerate() {
                for link in &summary.record.links {
                    incoming
                        .entry(link.target.clone())
                        .or_default()
                        .push((at, link.relation.clone()));
                }
            }
            incoming
        });
        incoming
            .get(id)
            .into_iter()
            .flatten()
            .map(|(at, relation)| (&self.summaries[*at], relation))
    }

    /// Returns the IDs of the artifacts that link to `id`, each once.
    pub fn linking_to(&self, id: &Id) -> Vec<&Id> {
        let mut sources: Vec<&Id> = self.incoming(id).map(|(source, _)| source.id()).collect();
        sources.dedup();
        sources
    }

    /// Returns the artifacts that are linked with this one, in either direction and by any
    /// relation, in ID order.
    pub fn neighbours(&self, record: &Record) -> Vec<&ArtifactSummary> {
        let outgoing = record.links.iter().filter_map(|link| self.get(&link.target));
        let mut all: Vec<_> =
            outgoing.chain(self.incoming(&record.id).map(|(source, _)| source)).collect();
        all.sort_by_key(|summary| summary.id());
        all.dedup_by_key(|summary| summary.id());
        all
    }

    /// Returns the evidence that is linked with an artifact, has a verdict and is not retired.
    pub fn evidence(
        &self,
        record: &Record,
    ) -> impl Iterator<Item = (&ArtifactSummary, EvidenceFields)> + use<'_> {
        let is_not_retired = |summary: &&ArtifactSummary| !summary.record.status.is_terminal();
        let linked = self.neighbours(record).into_iter().filter(is_not_retired);
        linked.filter_map(|summary| Some((summary, summary.evidence?)))
    }
}

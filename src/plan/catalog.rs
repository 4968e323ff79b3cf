//! Every artifact of a ledger, without its body.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::evidence::Fields;
use super::hierarchy::{Hierarchy, containers_named, has_something_to_pass_on};
use super::outline::Outline;
use super::paths::listed_files;
use super::template::Template;
use super::{text_digests, trust, validate};
use crate::model::{Artifact, Id, Kind, MaybeKnown, Record, Relation, Status};

/// An artifact's record, and what analysis needs to know about its body.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArtifactSummary {
    pub path: String,
    pub record: Record,
    /// This and the next go by the built-in template, until `Catalog::judge_by`.
    pub is_stub: bool,
    /// Whether it has every section that it must.
    pub is_valid: bool,
    /// Only for evidence that has a verdict.
    pub evidence: Option<Fields>,
    /// From the header, or else from the Affected Files section.
    pub files: Vec<String>,
    /// Its text has changed since it was accepted.
    pub is_amended: bool,
    /// The digest of its text, if it is in force and the gate has a say in that.
    pub text_in_force: Option<String>,
}

impl ArtifactSummary {
    pub fn of(artifact: &Artifact) -> Self {
        let record = artifact.record();
        let outline = Outline::of(artifact.body());
        Self {
            path: artifact.path.clone(),
            is_stub: validate::is_stub(record, &outline, None),
            is_valid: validate::unfilled(record, &outline, None).0 == 0,
            evidence: record.is(Kind::Evidence).then(|| Fields::read(&outline).0).flatten(),
            files: match record.affected_files.is_empty() {
                true => listed_files(&outline),
                false => record.affected_files.clone(),
            },
            is_amended: text_digests::is_amended(artifact),
            text_in_force: trust::is_past_gate(record).then(|| text_digests::text_digest(artifact)),
            record: record.clone().abridged(),
        }
    }

    pub fn files_listed_by_person(&self) -> Vec<String> {
        self.files.iter().filter(|path| !self.record.agent_files.contains(path)).cloned().collect()
    }

    /// None for a task that is not retired, whose state says all.
    pub fn shown_status(&self) -> Option<String> {
        let is_plain_task = self.record.is(Kind::Task) && self.record.status == Status::Draft;
        (!is_plain_task)
            .then(|| if self.is_amended { "amended".into() } else { self.record.status_name() })
    }

    pub fn id(&self) -> &Id {
        &self.record.id
    }
}

/// A file that cannot be read. It is named, and hides nothing else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BrokenFile {
    pub path: String,
    pub reason: String,
}

/// The position of the artifact that has a link, and the link's relation.
type Incoming = (usize, MaybeKnown<Relation>);

pub struct Catalog {
    /// In ID order.
    summaries: Vec<ArtifactSummary>,
    pub broken: Vec<BrokenFile>,
    incoming: OnceCell<HashMap<Id, Vec<Incoming>>>,
    family: OnceCell<Hierarchy>,
}

impl Catalog {
    /// Of two files with one ID, the first counts and the second is broken.
    pub fn new(mut summaries: Vec<ArtifactSummary>, mut broken: Vec<BrokenFile>) -> Self {
        summaries.sort_by_cached_key(|summary| summary.id().clone());
        summaries.dedup_by(|second, first| {
            let twins = second.id() == first.id();
            if twins {
                let reason = format!("{} is already in {}", first.id(), first.path);
                broken.push(BrokenFile { path: second.path.clone(), reason });
            }
            twins
        });
        Self { summaries, broken, incoming: OnceCell::new(), family: OnceCell::new() }
    }

    pub fn all(&self) -> &[ArtifactSummary] {
        &self.summaries
    }

    pub fn position(&self, id: &Id) -> Option<usize> {
        self.summaries.binary_search_by(|summary| summary.id().cmp(id)).ok()
    }

    pub fn get(&self, id: &Id) -> Option<&ArtifactSummary> {
        self.position(id).map(|at| &self.summaries[at])
    }

    /// Puts an artifact in as it is about to be, or as it is in a working file.
    pub fn overlay(&mut self, artifact: &Artifact) -> &ArtifactSummary {
        let found = self.summaries.binary_search_by(|summary| summary.id().cmp(artifact.id()));
        let shape = |record: &Record| {
            (
                containers_named(record).cloned().collect::<Vec<_>>(),
                record.blocks(),
                record.done.is_some(),
                has_something_to_pass_on(record),
            )
        };
        if !found.is_ok_and(|at| shape(&self.summaries[at].record) == shape(artifact.record())) {
            self.family.take();
        }
        match found {
            Ok(at) => self.summaries[at] = ArtifactSummary::of(artifact),
            Err(at) => self.summaries.insert(at, ArtifactSummary::of(artifact)),
        }
        self.incoming.take();
        &self.summaries[found.unwrap_or_else(|at| at)]
    }

    pub fn judge_by(&mut self, template: &Template, artifact: &Artifact) {
        let Some(at) = self.position(artifact.id()) else { return };
        let record = artifact.record();
        let outline = Outline::of(artifact.body());
        // What was accepted under the old template has not become a stub.
        let may_be_stub = record.status == Status::Draft || self.summaries[at].is_stub;
        self.summaries[at].is_stub =
            may_be_stub && validate::is_stub(record, &outline, Some(template));
        self.summaries[at].is_valid = validate::unfilled(record, &outline, Some(template)).0 == 0;
    }

    pub fn family(&self) -> &Hierarchy {
        self.family.get_or_init(|| {
            let records: Vec<&Record> =
                self.summaries.iter().map(|summary| &summary.record).collect();
            Hierarchy::of(&records, |id| self.position(id))
        })
    }

    /// The artifacts that link to `id`.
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

    pub fn linking_to(&self, id: &Id) -> Vec<&Id> {
        let mut sources: Vec<&Id> = self.incoming(id).map(|(source, _)| source.id()).collect();
        sources.dedup();
        sources
    }

    /// The artifacts linked with this one, in either direction and by any relation.
    pub fn neighbours(&self, record: &Record) -> Vec<&ArtifactSummary> {
        let outgoing = record.links.iter().filter_map(|link| self.get(&link.target));
        let mut all: Vec<_> = outgoing.chain(self.incoming(&record.id).map(|(s, _)| s)).collect();
        all.sort_by_key(|summary| summary.id());
        all.dedup_by_key(|summary| summary.id());
        all
    }

    /// The linked evidence that has a verdict, and is not retired.
    pub fn evidence(
        &self,
        record: &Record,
    ) -> impl Iterator<Item = (&ArtifactSummary, Fields)> + use<'_> {
        let standing = |summary: &&ArtifactSummary| !summary.record.status.is_terminal();
        let linked = self.neighbours(record).into_iter().filter(standing);
        linked.filter_map(|summary| Some((summary, summary.evidence?)))
    }
}

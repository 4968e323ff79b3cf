//! Computes R_eff, the reliability score: an artifact is as reliable as its weakest evidence or its
//! weakest dependency.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::evidence::{EvidenceVerdict, rounded};
use super::{ArtifactSummary, Catalog, graph};
use crate::model::{Id, Kind, Link, Relation, Time};

/// One piece of evidence, with its score.
#[derive(Debug, Serialize)]
pub struct ScoredEvidence {
    pub id: Id,
    pub verdict: EvidenceVerdict,
    pub congruence_level: u8,
    pub score: f64,
    pub expired: bool,
}

/// An artifact's reliability, and how it was arrived at.
pub struct Score {
    /// The overall score, from 0 to 1.
    pub r_eff: f64,
    /// The minimum over the artifact's own evidence; 0 with none.
    pub own: f64,
    pub evidence: Vec<ScoredEvidence>,
    /// The highest score that each dependency allows, after its penalty.
    pub dependencies: Vec<(Id, f64)>,
    /// The evidence or dependency that sets `r_eff`, unless that is 1 or evidence is lacking.
    pub weakest_link: Option<Id>,
}

/// Scores each piece of evidence that is linked with an artifact, and the artifact itself if it is
/// evidence.
pub fn scored_evidence(
    catalog: &Catalog,
    summary: &ArtifactSummary,
    now: Time,
) -> Vec<ScoredEvidence> {
    let itself = summary.evidence.map(|fields| (summary, fields));
    (catalog.evidence(&summary.record).chain(itself))
        .map(|(evidence, fields)| {
            let expired = evidence.record.is_expired(now);
            ScoredEvidence {
                id: evidence.id().clone(),
                verdict: fields.verdict,
                congruence_level: fields.congruence_level,
                score: fields.score(expired),
                expired,
            }
        })
        .collect()
}

pub fn weakest(items: &[ScoredEvidence]) -> Option<&ScoredEvidence> {
    items.iter().min_by(|a, b| a.score.total_cmp(&b.score))
}

/// A cache of the lowest score in each long chain of `refines` links, by the artifact that the
/// chain starts from. With it, scoring every artifact does not walk the chain again for each.
#[derive(Default)]
pub struct RefinementChains<'a>(HashMap<&'a Id, Option<f64>>);

impl<'a> RefinementChains<'a> {
    /// Finds the chains of at least 50 artifacts in which every dependency that counts is a
    /// refinement.
    pub fn new(catalog: &'a Catalog, now: Time) -> Self {
        const LONG: usize = 50;
        // The length and the lowest score of the chain from each artifact, dependencies first.
        let mut chains: HashMap<&Id, (usize, Option<f64>)> = HashMap::new();
        let order = graph::order(catalog);
        'artifacts: for summary in order.sequence.iter().filter_map(|id| catalog.get(id)) {
            let mut length = 1;
            let mut lowest = own_score(catalog, summary, now);
            for link in summary.record.links.iter().filter(|link| penalty(link).is_some()) {
                let Some(target) = catalog.get(&link.target) else { continue 'artifacts };
                if !affects_score(target) {
                    continue;
                }
                match chains.get(&link.target) {
                    Some((length_below, lowest_below)) if link.relation == Relation::Refines => {
                        length = length.max(length_below + 1);
                        lowest = lowest.into_iter().chain(*lowest_below).reduce(f64::min);
                    }
                    _ => continue 'artifacts,
                }
            }
            chains.insert(summary.id(), (length, lowest));
        }
        let long = chains.into_iter().filter(|(_, (length, _))| *length >= LONG);
        Self(long.map(|(id, (_, lowest))| (id, lowest)).collect())
    }
}

/// Returns how much a dependency's score is lowered across this link, or None if the link has no
/// bearing on a score.
fn penalty(link: &Link) -> Option<f64> {
    match link.relation.known()? {
        Relation::Informs | Relation::BasedOn => Some(0.1),
        Relation::Refines => Some(0.0),
        _ => None,
    }
}

/// Whether a dependency affects the score of what depends on it: it is in force, and is not
/// evidence.
fn affects_score(dependency: &ArtifactSummary) -> bool {
    dependency.record.status.is_in_force() && !dependency.record.is(Kind::Evidence)
}

/// Returns the score of an artifact's weakest evidence. With no evidence, that is 0 for a gated
/// kind and None for any other.
fn own_score(catalog: &Catalog, summary: &ArtifactSummary, now: Time) -> Option<f64> {
    let needs_evidence = summary.record.kind.is_some_and(Kind::is_gated);
    weakest(&scored_evidence(catalog, summary, now))
        .map(|item| item.score)
        .or(needs_evidence.then_some(0.0))
}

/// Computes the reliability of one artifact.
pub fn score(catalog: &Catalog, summary: &ArtifactSummary, now: Time) -> Score {
    score_with(&RefinementChains::default(), catalog, summary, now)
}

/// Computes the reliability of an artifact, using cached chains. Use it to score many artifacts.
pub fn score_with(
    chains: &RefinementChains,
    catalog: &Catalog,
    summary: &ArtifactSummary,
    now: Time,
) -> Score {
    let evidence = scored_evidence(catalog, summary, now);
    let own = weakest(&evidence).map_or(0.0, |item| item.score);
    let mut visited = HashSet::from([summary.id()]);
    let dependencies: Vec<(Id, f64)> = (summary.record.links.iter())
        .filter_map(|link| {
            Some((
                link.target.clone(),
                lowest_score_through(chains, catalog, link, now, &mut visited)?,
            ))
        })
        .collect();
    let r_eff = dependencies.iter().map(|(_, score)| *score).fold(own, f64::min);
    let candidates = dependencies.iter().map(|(id, score)| (id, *score));
    let weakest_link = (candidates.chain(evidence.iter().map(|item| (&item.id, item.score))))
        .find(|(_, score)| *score == r_eff && r_eff < 1.0)
        .map(|(id, _)| id.clone());
    Score { r_eff, own, evidence, dependencies, weakest_link }
}

/// Returns the highest score that the dependencies reached through `link` allow, or None if none of
/// them counts.
fn lowest_score_through<'a>(
    chains: &RefinementChains,
    catalog: &'a Catalog,
    link: &'a Link,
    now: Time,
    visited: &mut HashSet<&'a Id>,
) -> Option<f64> {
    // The recursion R = min(own, R(dependency) − penalty) unrolls to the minimum, over everything
    // reachable, of its own score less the penalties on the way. So a long chain needs no stack.
    let mut lowest: Option<f64> = None;
    let mut pending = vec![(link, 0.0)];
    while let Some((link, so_far)) = pending.pop() {
        let Some(penalty) = penalty(link).map(|more| so_far + more) else { continue };
        let own = match catalog.get(&link.target) {
            None => 0.0,
            Some(target) if !affects_score(target) => continue,
            Some(target) if !visited.insert(target.id()) => match target.record.kind {
                Some(kind) if kind.is_gated() => 1.0,
                _ => continue,
            },
            Some(target) => {
                let lowest_in_chain = chains.0.get(target.id()).copied();
                if lowest_in_chain.is_none() {
                    pending.extend(target.record.links.iter().rev().map(|link| (link, penalty)));
                }
                let Some(own) = lowest_in_chain.unwrap_or_else(|| own_score(catalog, target, now))
                else {
                    continue;
                };
                own
            }
        };
        let score = rounded(own - penalty);
        lowest = Some(lowest.map_or(score, |lowest| lowest.min(score)));
        // Nothing further along can be lower, and penalties bring most long chains here soon.
        if score == 0.0 {
            break;
        }
    }
    lowest
}

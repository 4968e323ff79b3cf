//! R_eff: an artifact is as reliable as its weakest evidence or its weakest dependency.

use std::collections::HashSet;

use serde::Serialize;

use super::evidence::{Verdict, rounded};
use super::{Catalog, Summary};
use crate::model::{Id, Kind, Link, Relation, Time};

#[derive(Debug, Serialize)]
pub struct Item {
    pub id: Id,
    pub verdict: Verdict,
    pub congruence_level: u8,
    pub score: f64,
    pub expired: bool,
}

pub struct Score {
    pub r_eff: f64,
    /// The minimum over the artifact's own evidence; 0 with none.
    pub own: f64,
    pub evidence: Vec<Item>,
    /// What each dependency allows at most, after its penalty.
    pub dependencies: Vec<(Id, f64)>,
    /// The evidence or dependency that sets `r_eff`, unless that is 1 or evidence is lacking.
    pub weakest_link: Option<Id>,
}

pub fn items(catalog: &Catalog, summary: &Summary, now: Time) -> Vec<Item> {
    let itself = summary.evidence.map(|fields| (summary, fields));
    (catalog.evidence(&summary.record).chain(itself))
        .map(|(evidence, fields)| {
            let expired = evidence.record.is_expired(now);
            Item {
                id: evidence.id().clone(),
                verdict: fields.verdict,
                congruence_level: fields.congruence_level,
                score: fields.score(expired),
                expired,
            }
        })
        .collect()
}

pub fn weakest(items: &[Item]) -> Option<&Item> {
    items.iter().min_by(|a, b| a.score.total_cmp(&b.score))
}

pub fn score(catalog: &Catalog, summary: &Summary, now: Time) -> Score {
    let evidence = items(catalog, summary, now);
    let own = weakest(&evidence).map_or(0.0, |item| item.score);
    let mut visited = HashSet::from([summary.id()]);
    let dependencies: Vec<(Id, f64)> = (summary.record.links.iter())
        .filter_map(|link| {
            Some((link.target.clone(), allowed_by(catalog, link, now, &mut visited)?))
        })
        .collect();
    let r_eff = dependencies.iter().map(|(_, score)| *score).fold(own, f64::min);
    let candidates = dependencies.iter().map(|(id, score)| (id, *score));
    let weakest_link = (candidates.chain(evidence.iter().map(|item| (&item.id, item.score))))
        .find(|(_, score)| *score == r_eff && r_eff < 1.0)
        .map(|(id, _)| id.clone());
    Score { r_eff, own, evidence, dependencies, weakest_link }
}

/// The recursion R = min(own, R(dependency) − penalty) unrolls to the minimum, over everything
/// reachable, of its own score less the penalties on the way. So a long chain needs no stack.
fn allowed_by<'a>(
    catalog: &'a Catalog,
    link: &'a Link,
    now: Time,
    visited: &mut HashSet<&'a Id>,
) -> Option<f64> {
    let mut lowest: Option<f64> = None;
    let mut pending = vec![(link, 0.0)];
    while let Some((link, so_far)) = pending.pop() {
        let penalty = match link.relation.known() {
            Some(Relation::Informs | Relation::BasedOn) => so_far + 0.1,
            Some(Relation::Refines) => so_far,
            _ => continue,
        };
        let own = match catalog.get(&link.target) {
            None => 0.0,
            Some(target)
                if !target.record.status.is_in_force() || target.record.is(Kind::Evidence) =>
            {
                continue;
            }
            Some(target) if !visited.insert(target.id()) => match target.record.kind {
                Some(kind) if kind.is_gated() => 1.0,
                _ => continue,
            },
            Some(target) => {
                pending.extend(target.record.links.iter().rev().map(|link| (link, penalty)));
                match weakest(&items(catalog, target, now)) {
                    Some(item) => item.score,
                    None if target.record.kind.is_some_and(Kind::is_gated) => 0.0,
                    None => continue,
                }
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

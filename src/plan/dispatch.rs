//! Splits ready work among agents so that no two of them touch the same files.

use super::ArtifactSummary;
use super::board::suits;
use super::overlap::{Overlaps, Threshold};
use crate::model::Id;

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub buckets: Vec<Vec<Id>>,
    /// To be done one at a time, after the buckets.
    pub serial_queue: Vec<Id>,
    pub reasoning: Vec<String>,
}

/// `ready` is in order of priority. `skills` has one list for each agent.
pub fn dispatch(ready: &[&ArtifactSummary], skills: &[Vec<String>], threshold: Threshold) -> Plan {
    let overlaps = Overlaps::new(ready.iter().map(|summary| &summary.files[..]));
    let mut groups: Vec<_> = skills.iter().map(|_| overlaps.group()).collect();
    let buckets = vec![Vec::new(); skills.len()];
    let mut plan = Plan { buckets, serial_queue: Vec::new(), reasoning: Vec::new() };

    for (at, summary) in ready.iter().enumerate() {
        let able = |agent: &usize| suits(&skills[*agent], &summary.record);
        let mut conflicts = (groups.iter().enumerate())
            .filter_map(|(agent, group)| Some((agent, ready[group.conflict(at, threshold)?].id())));
        let domain = summary.record.domain.as_deref().unwrap_or_default();
        let (agent, reason) = match (conflicts.next(), conflicts.next()) {
            _ if summary.files.is_empty() => (None, "it lists no affected files".into()),
            (Some((_, one)), Some((_, other))) => {
                (None, format!("it overlaps {one} and {other}, which different agents have"))
            }
            (Some((agent, other)), None) if able(&agent) => {
                (Some(agent), format!("it overlaps {other}"))
            }
            (Some((_, other)), None) => {
                (None, format!("it overlaps {other}, whose agent lacks {domain}"))
            }
            (None, _) => {
                match (0..skills.len()).filter(able).min_by_key(|a| plan.buckets[*a].len()) {
                    Some(agent) if skills[agent].is_empty() || domain.is_empty() => {
                        (Some(agent), "least loaded, no overlap".into())
                    }
                    Some(agent) => {
                        (Some(agent), format!("least loaded of those who know {domain}"))
                    }
                    None => (None, format!("no agent has the skill {domain}")),
                }
            }
        };
        let id = summary.id();
        match agent {
            Some(agent) => {
                groups[agent].add(at);
                plan.buckets[agent].push(id.clone());
                plan.reasoning.push(format!("{id}: agent {}: {reason}", agent + 1));
            }
            None => {
                plan.serial_queue.push(id.clone());
                plan.reasoning.push(format!("{id}: serial: {reason}"));
            }
        }
    }
    plan
}

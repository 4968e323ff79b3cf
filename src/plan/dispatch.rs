//! Splits ready work among agents so that no two of them touch the same files.

use super::ArtifactSummary;
use super::board::has_skill_for;
use super::overlap::{Overlaps, Threshold};
use crate::model::Id;

/// An assignment of ready work to agents.
#[derive(Debug, PartialEq)]
pub struct DispatchPlan {
    /// The work of each agent.
    pub buckets: Vec<Vec<Id>>,
    /// The work that is to be done one at a time, after the buckets.
    pub serial_queue: Vec<Id>,
    /// A line for each artifact that says where it went, and why.
    pub reasoning: Vec<String>,
}

/// Assigns each ready artifact to the agent whose work it overlaps, or else to the least loaded
/// agent with the skill for it. What lists no files, overlaps the work of two agents or suits none
/// goes to the serial queue. `ready` is in order of priority, and `skills` has one list for each
/// agent.
pub fn dispatch(
    ready: &[&ArtifactSummary],
    skills: &[Vec<String>],
    threshold: Threshold,
) -> DispatchPlan {
    let overlaps = Overlaps::new(ready.iter().map(|summary| &summary.files[..]));
    let mut groups: Vec<_> = skills.iter().map(|_| overlaps.group()).collect();
    let buckets = vec![Vec::new(); skills.len()];
    let mut plan = DispatchPlan { buckets, serial_queue: Vec::new(), reasoning: Vec::new() };

    for (at, summary) in ready.iter().enumerate() {
        let has_skill = |agent: &usize| has_skill_for(&skills[*agent], &summary.record);
        let mut conflicts = (groups.iter().enumerate())
            .filter_map(|(agent, group)| Some((agent, ready[group.conflict(at, threshold)?].id())));
        let domain = summary.record.domain.as_deref().unwrap_or_default();
        let (agent, reason) = match (conflicts.next(), conflicts.next()) {
            _ if summary.files.is_empty() => (None, "it lists no affected files".into()),
            (Some((_, one)), Some((_, other))) => {
                (None, format!("it overlaps {one} and {other}, which different agents have"))
            }
            (Some((agent, other)), None) if has_skill(&agent) => {
                (Some(agent), format!("it overlaps {other}"))
            }
            (Some((_, other)), None) => {
                (None, format!("it overlaps {other}, whose agent lacks {domain}"))
            }
            (None, _) => {
                match (0..skills.len())
                    .filter(has_skill)
                    .min_by_key(|agent| plan.buckets[*agent].len())
                {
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

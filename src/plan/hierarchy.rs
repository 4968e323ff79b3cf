//! Works out which artifacts are inside which. Being inside an artifact is not the same as waiting
//! for it.

use std::collections::HashSet;

use crate::model::{Id, Kind, Link, Record, Relation};

/// The containers and parts of every artifact. Artifacts are identified by their positions in a
/// catalog.
pub struct Hierarchy {
    containers: Vec<Vec<usize>>,
    parts: Vec<Vec<usize>>,
    /// Like `containers`, but skipping those that have nothing for their parts to inherit.
    inherited_from: Vec<Vec<usize>>,
    /// Whether each artifact is finished, or has parts of which none blocks any more.
    is_done: Vec<bool>,
}

/// Whether a link puts the artifact inside its target, as `part_of` does. That is so for a
/// `based_on` or `refines` link to an epic, from anything but an epic.
pub fn is_containment(record: &Record, link: &Link) -> bool {
    matches!(link.relation.known(), Some(Relation::BasedOn | Relation::Refines))
        && matches!(link.target, Id::Numbered(Kind::Epic, _))
        && !record.is(Kind::Epic)
}

/// Returns the IDs of the containers that a header names: in `part_of`, in `parent_epic`, or by a
/// link to an epic.
pub fn declared_containers(record: &Record) -> impl Iterator<Item = &Id> {
    let linked = record.links.iter().filter(|link| is_containment(record, link));
    record.part_of.iter().chain(&record.parent_epic).chain(linked.map(|link| &link.target))
}

impl Hierarchy {
    /// Builds the hierarchy of these records. `position` gives the index of an ID among them.
    pub fn new(records: &[&Record], position: impl Fn(&Id) -> Option<usize>) -> Self {
        let mut containers = vec![Vec::new(); records.len()];
        let mut parts = containers.clone();
        for (at, record) in records.iter().enumerate() {
            for container in declared_containers(record).filter_map(&position) {
                if container != at && !containers[at].contains(&container) {
                    containers[at].push(container);
                    parts[container].push(at);
                }
            }
        }

        // Work upwards from the artifacts that no longer block: a container is done once none of
        // its parts blocks.
        let mut is_done: Vec<bool> = records.iter().map(|record| record.done.is_some()).collect();
        let mut unsettled: Vec<usize> = parts.iter().map(Vec::len).collect();
        let mut settled: Vec<usize> =
            (0..records.len()).filter(|at| !records[*at].blocks()).collect();
        while let Some(part) = settled.pop() {
            for &container in &containers[part] {
                unsettled[container] -= 1;
                if unsettled[container] == 0 {
                    is_done[container] = true;
                    if records[container].blocks() {
                        settled.push(container);
                    }
                }
            }
        }
        Self {
            inherited_from: containers_to_inherit_from(records, &containers),
            containers,
            parts,
            is_done,
        }
    }

    /// Returns the artifacts that are directly inside this one.
    pub fn parts(&self, at: usize) -> &[usize] {
        &self.parts[at]
    }

    /// Returns the artifacts that this one is directly inside.
    pub fn containers(&self, at: usize) -> &[usize] {
        &self.containers[at]
    }

    /// Whether the artifact is finished, or has parts that are all done, active or retired.
    pub fn is_done(&self, at: usize) -> bool {
        self.is_done[at]
    }

    /// Returns every container of an artifact, direct or not, nearest first.
    pub fn ancestors(&self, at: usize) -> Vec<usize> {
        reachable(&self.containers, at)
    }

    /// Returns an artifact, and then its containers, nearest first.
    pub fn self_and_ancestors(&self, at: usize) -> impl Iterator<Item = usize> + use<> {
        std::iter::once(at).chain(self.ancestors(at))
    }

    /// Returns the containers from which an artifact may inherit a dependency, a hold or a
    /// priority, nearest first.
    pub fn inherits_from(&self, at: usize) -> Vec<usize> {
        reachable(&self.inherited_from, at)
    }

    /// Returns every part of an artifact, direct or not.
    pub fn descendants(&self, at: usize) -> Vec<usize> {
        reachable(&self.parts, at)
    }
}

/// Returns the targets of an artifact's blocking links, other than links that only put it inside an
/// epic.
pub fn own_dependencies(record: &Record) -> impl Iterator<Item = &Id> {
    let waits = |link: &&Link| link.relation.is_blocking() && !is_containment(record, link);
    record.links.iter().filter(waits).map(|link| &link.target)
}

/// Whether an artifact has a priority, a hold or a dependency, which its parts would inherit.
pub fn has_inheritable_state(record: &Record) -> bool {
    record.priority.is_some()
        || record.work().hold.is_some()
        || own_dependencies(record).next().is_some()
}

/// Returns each artifact's containers, where a container that has nothing to inherit and one
/// container of its own is replaced by the nearest useful one above it. Without this shortcut,
/// every artifact of a deep nest would walk all the way up.
fn containers_to_inherit_from(records: &[&Record], containers: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut replacements: Vec<Option<usize>> = vec![None; records.len()];
    for start in 0..records.len() {
        let mut at = start;
        let mut skipped = Vec::new();
        while replacements[at].is_none() {
            // Mark the artifact before going on, so that the loop ends on a cycle.
            replacements[at] = Some(at);
            if let [container] = containers[at][..]
                && !has_inheritable_state(records[at])
            {
                skipped.push(at);
                at = container;
            }
        }
        for position in skipped {
            replacements[position] = replacements[at];
        }
    }
    let replacement = |container: &usize| replacements[*container].unwrap_or(*container);
    containers.iter().map(|direct| direct.iter().map(replacement).collect()).collect()
}

/// Returns the positions that can be reached from `start` along `edges`, nearest first.
fn reachable(edges: &[Vec<usize>], start: usize) -> Vec<usize> {
    let mut found = edges[start].clone();
    if found.iter().all(|at| edges[*at].is_empty()) {
        return found;
    }
    let mut seen: HashSet<usize> = found.iter().copied().chain([start]).collect();
    let mut next = 0;
    while let Some(&at) = found.get(next) {
        found.extend(edges[at].iter().filter(|further| seen.insert(**further)));
        next += 1;
    }
    found
}

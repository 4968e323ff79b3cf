//! What is inside what. Being inside something is not waiting for it.

use std::collections::HashSet;

use crate::model::{Id, Kind, Link, Record, Relation};

/// By position in a catalog.
pub struct Hierarchy {
    containers: Vec<Vec<usize>>,
    parts: Vec<Vec<usize>>,
    /// Like `containers`, but past those that have nothing for their parts to inherit.
    givers: Vec<Vec<usize>>,
    /// Whether it is finished, or has parts that all are settled.
    is_done: Vec<bool>,
}

/// A based_on or refines link from anything else to an epic says what `part_of` does.
pub fn is_containment(record: &Record, link: &Link) -> bool {
    matches!(link.relation.known(), Some(Relation::BasedOn | Relation::Refines))
        && matches!(link.target, Id::Numbered(Kind::Epic, _))
        && !record.is(Kind::Epic)
}

/// What the record says that it is inside.
pub fn containers_named(record: &Record) -> impl Iterator<Item = &Id> {
    let linked = record.links.iter().filter(|link| is_containment(record, link));
    record.part_of.iter().chain(&record.parent_epic).chain(linked.map(|link| &link.target))
}

impl Hierarchy {
    pub fn of(records: &[&Record], position: impl Fn(&Id) -> Option<usize>) -> Self {
        let mut containers = vec![Vec::new(); records.len()];
        let mut parts = containers.clone();
        for (at, record) in records.iter().enumerate() {
            for container in containers_named(record).filter_map(&position) {
                if container != at && !containers[at].contains(&container) {
                    containers[at].push(container);
                    parts[container].push(at);
                }
            }
        }

        // From what is settled by itself, upwards.
        let mut is_done: Vec<bool> = records.iter().map(|record| record.done.is_some()).collect();
        let mut unsettled: Vec<usize> = parts.iter().map(Vec::len).collect();
        let mut settled: Vec<usize> =
            (0..records.len()).filter(|at| !records[*at].blocks()).collect();
        while let Some(part) = settled.pop() {
            for &container in &containers[part] {
                unsettled[container] -= 1;
                if unsettled[container] == 0 {
                    is_done[container] = true;
                    settled.extend(records[container].blocks().then_some(container));
                }
            }
        }
        Self { givers: skip_empty_handed(records, &containers), containers, parts, is_done }
    }

    pub fn parts(&self, at: usize) -> &[usize] {
        &self.parts[at]
    }

    pub fn containers(&self, at: usize) -> &[usize] {
        &self.containers[at]
    }

    pub fn is_done(&self, at: usize) -> bool {
        self.is_done[at]
    }

    /// All that it is inside, nearest first.
    pub fn above(&self, at: usize) -> Vec<usize> {
        reach(&self.containers, at)
    }

    /// Returns an artifact, and then all that it is inside.
    pub fn at_and_above(&self, at: usize) -> impl Iterator<Item = usize> + use<> {
        std::iter::once(at).chain(self.above(at))
    }

    /// What it may inherit a wait, a hold or a priority from, nearest first.
    pub fn givers(&self, at: usize) -> Vec<usize> {
        reach(&self.givers, at)
    }

    /// All that is inside it.
    pub fn below(&self, at: usize) -> Vec<usize> {
        reach(&self.parts, at)
    }
}

/// What its own links make it wait for.
pub fn own_waits(record: &Record) -> impl Iterator<Item = &Id> {
    let waits = |link: &&Link| link.relation.is_blocking() && !is_containment(record, link);
    record.links.iter().filter(waits).map(|link| &link.target)
}

pub fn has_something_to_pass_on(record: &Record) -> bool {
    record.priority.is_some() || record.work().hold.is_some() || own_waits(record).next().is_some()
}

/// Without this, each artifact of a deep nest would walk all the way up.
fn skip_empty_handed(records: &[&Record], containers: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut stand_ins: Vec<Option<usize>> = vec![None; records.len()];
    for start in 0..records.len() {
        let mut at = start;
        let mut skipped = Vec::new();
        while stand_ins[at].is_none() {
            // Marked before we go on, so that a circle ends.
            stand_ins[at] = Some(at);
            if let [container] = containers[at][..]
                && !has_something_to_pass_on(records[at])
            {
                skipped.push(at);
                at = container;
            }
        }
        for empty_handed in skipped {
            stand_ins[empty_handed] = stand_ins[at];
        }
    }
    let stand_in = |container: &usize| stand_ins[*container].unwrap_or(*container);
    containers.iter().map(|direct| direct.iter().map(stand_in).collect()).collect()
}

fn reach(edges: &[Vec<usize>], start: usize) -> Vec<usize> {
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

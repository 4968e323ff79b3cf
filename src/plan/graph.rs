//! What depends on what: blockers, cycles and the order of work.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};

use super::Catalog;
use super::hierarchy::{containers_named, own_waits};
use crate::model::hint::step;
use crate::model::text::joined;
use crate::model::{Error, ErrorCode, Id, Link, Record, Relation, Result};

fn dependencies(record: &Record) -> impl Iterator<Item = &Id> {
    record.links.iter().filter(|link| link.relation.is_blocking()).map(|link| &link.target)
}

/// What an artifact waits for: its own dependencies and those of its containers. A part never waits
/// for what it is inside, nor for what a container wants of its own parts.
pub fn waits<'a>(catalog: &'a Catalog, record: &'a Record) -> Vec<&'a Id> {
    let mut waits: Vec<&Id> = own_waits(record).collect();
    let family = catalog.family();
    let Some(at) = containers_named(record).next().and_then(|_| catalog.position(&record.id))
    else {
        return waits;
    };
    for container in family.givers(at) {
        let is_inside =
            |id: &&Id| catalog.position(id).is_some_and(|at| family.above(at).contains(&container));
        waits.extend(own_waits(&catalog.all()[container].record).filter(|id| !is_inside(id)));
    }
    let above = if waits.is_empty() { Vec::new() } else { family.above(at) };
    waits.retain(|id| catalog.position(id).is_none_or(|target| !above.contains(&target)));
    waits
}

/// Whether others have to wait for the artifact at this position.
pub fn is_pending(catalog: &Catalog, at: usize) -> bool {
    catalog.all()[at].record.blocks() && !catalog.family().is_done(at)
}

/// What it waits for that is missing, or is a draft or stale and not done.
pub fn blockers(catalog: &Catalog, record: &Record) -> Vec<Id> {
    let blocks = |id: &&Id| catalog.position(id).is_none_or(|at| is_pending(catalog, at));
    let distinct: BTreeSet<&Id> = waits(catalog, record).into_iter().filter(blocks).collect();
    distinct.into_iter().cloned().collect()
}

/// What has to be done before an artifact can be: what it waits for, and its parts.
pub fn needs(catalog: &Catalog, at: usize) -> impl Iterator<Item = &Id> {
    let parts = catalog.family().parts(at).iter().map(|part| catalog.all()[*part].id());
    waits(catalog, &catalog.all()[at].record).into_iter().chain(parts)
}

/// The artifacts that depend on `id` directly.
pub fn dependents(catalog: &Catalog, id: &Id) -> Vec<Id> {
    let sources = catalog.incoming(id).filter(|(_, relation)| relation.is_blocking());
    sources.map(|(source, _)| source.id()).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// What an artifact is inside, and then what it builds on or informs.
pub fn parents(record: &Record) -> impl Iterator<Item = &Id> {
    let builds_on = |link: &&Link| {
        matches!(
            link.relation.known(),
            Some(Relation::BasedOn | Relation::Refines | Relation::Informs)
        )
    };
    containers_named(record).chain(record.links.iter().filter(builds_on).map(|link| &link.target))
}

/// Everything under an artifact, at any remove.
pub fn descendants<'a>(catalog: &'a Catalog, top: &'a Id) -> HashSet<&'a Id> {
    let mut children: HashMap<&Id, Vec<&Id>> = HashMap::new();
    for summary in catalog.all() {
        for parent in parents(&summary.record) {
            children.entry(parent).or_default().push(summary.id());
        }
    }
    let mut found = HashSet::new();
    let mut frontier = vec![top];
    while let Some(id) = frontier.pop() {
        frontier.extend(
            children
                .get(id)
                .into_iter()
                .flatten()
                .filter(|child| **child != top && found.insert(**child)),
        );
    }
    found
}

/// The shortest chain of steps from one artifact to another, both included.
fn path<'a>(from: &'a Id, to: &Id, steps: impl Fn(&Id) -> Vec<&'a Id>) -> Option<Vec<Id>> {
    let mut came_from: HashMap<&Id, Option<&Id>> = HashMap::from([(from, None)]);
    let mut frontier = VecDeque::from([from]);
    while let Some(id) = frontier.pop_front() {
        if id == to {
            let steps = std::iter::successors(Some(id), |step| came_from[step]);
            let mut path: Vec<Id> = steps.cloned().collect();
            path.reverse();
            return Some(path);
        }
        for next in steps(id) {
            came_from.entry(next).or_insert_with(|| {
                frontier.push_back(next);
                Some(id)
            });
        }
    }
    None
}

fn chain_of_links(catalog: &Catalog, from: &Id, to: &Id) -> Option<Vec<Id>> {
    path(from, to, |id| catalog.get(id).into_iter().flat_map(|s| dependencies(&s.record)).collect())
}

/// Refuses a catalog in which an artifact that has just changed is inside itself, or in which it
/// or one of its parts could never start.
pub fn check_can_start(catalog: &Catalog, id: &Id) -> Result<()> {
    let Some(at) = catalog.position(id) else { return Ok(()) };
    let family = catalog.family();
    let record = &catalog.all()[at].record;
    let below = family.below(at);
    if let Some(container) = containers_named(record).find(|container| {
        *container == id || catalog.position(container).is_some_and(|at| below.contains(&at))
    }) {
        let message =
            format!("{id} cannot be inside {container}, since it would then contain itself");
        return Err(Error::new(ErrorCode::Cycle, message, step("tree").on(id))
            .with("path", [id, container, id]));
    }
    // Nothing waits for what is accepted or retired, so no circle runs through that.
    let can_be_waited_for = |at: &usize| {
        let record = &catalog.all()[*at].record;
        record.blocks() || record.done.is_some()
    };
    let steps = |id: &Id| {
        catalog
            .position(id)
            .filter(can_be_waited_for)
            .into_iter()
            .flat_map(|at| needs(catalog, at))
            .collect()
    };
    let circle = needs(catalog, at).find_map(|first| path(first, id, steps));
    let Some(mut cycle) = circle else { return Ok(()) };
    cycle.insert(0, id.clone());
    let message = format!("that would make work wait for itself: {}", joined(&cycle, " → "));
    Err(Error::new(ErrorCode::Cycle, message, step("blocked").on(id)).with("path", cycle))
}

/// Refuses a new dependency of `source` on `target` if it would close a circle.
pub fn check_acyclic(catalog: &Catalog, source: &Id, target: &Id) -> Result<()> {
    let Some(mut cycle) = chain_of_links(catalog, target, source) else { return Ok(()) };
    cycle.insert(0, source.clone());
    let message = format!("that link would make a blocking cycle: {}", joined(&cycle, " → "));
    let fix = step("link").on(source).on(target).with("relation", "informs");
    Err(Error::new(ErrorCode::Cycle, message, fix).with("path", cycle))
}

pub struct Order {
    /// Dependencies first. Members of a cycle, and what waits for them, are left out.
    pub sequence: Vec<Id>,
    /// Each is a path that ends where it began.
    pub cycles: Vec<Vec<Id>>,
}

/// Orders the artifacts that have a blocking link at either end.
pub fn order(catalog: &Catalog) -> Order {
    let mut graph = DiGraph::<(), ()>::new();
    for _ in catalog.all().iter() {
        let _ = graph.add_node(());
    }
    for (at, summary) in catalog.all().iter().enumerate() {
        for target in dependencies(&summary.record).filter_map(|id| catalog.position(id)) {
            graph.update_edge(NodeIndex::new(at), NodeIndex::new(target), ());
        }
    }
    let summary = |node: NodeIndex| &catalog.all()[node.index()];

    let mut unmet: Vec<usize> = graph.node_indices().map(|n| graph.neighbors(n).count()).collect();
    let takes_part = |node: NodeIndex| {
        dependencies(&summary(node).record).next().is_some()
            || graph.neighbors_directed(node, Incoming).next().is_some()
    };
    let mut free: BTreeSet<NodeIndex> =
        graph.node_indices().filter(|n| unmet[n.index()] == 0 && takes_part(*n)).collect();
    let mut sequence = Vec::new();
    while let Some(node) = free.pop_first() {
        sequence.push(summary(node).id().clone());
        for dependent in graph.neighbors_directed(node, Incoming) {
            unmet[dependent.index()] -= 1;
            free.extend((unmet[dependent.index()] == 0).then_some(dependent));
        }
    }

    let mut cycles: Vec<Vec<Id>> = (petgraph::algo::kosaraju_scc(&graph).iter())
        .filter_map(|members| {
            let first = *members.iter().min()?;
            let next =
                graph.neighbors_directed(first, Outgoing).filter(|n| members.contains(n)).min()?;
            let mut cycle = chain_of_links(catalog, summary(next).id(), summary(first).id())?;
            cycle.insert(0, summary(first).id().clone());
            Some(cycle)
        })
        .collect();
    cycles.sort();
    Order { sequence, cycles }
}

//! What depends on what: blockers, cycles and the order of work.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};

use super::Catalog;
use crate::model::text::joined;
use crate::model::{Code, Error, Id, Link, Record, Relation, Result};

fn dependencies(record: &Record) -> impl Iterator<Item = &Id> {
    record.links.iter().filter(|link| link.relation.is_blocking()).map(|link| &link.target)
}

/// The dependencies that are missing, or are drafts or stale and not finished.
pub fn blockers(catalog: &Catalog, record: &Record) -> Vec<Id> {
    let blocks = |id: &&Id| catalog.get(id).is_none_or(|target| target.record.blocks());
    let distinct: BTreeSet<&Id> = dependencies(record).filter(blocks).collect();
    distinct.into_iter().cloned().collect()
}

/// The artifacts that depend on `id` directly.
pub fn dependents(catalog: &Catalog, id: &Id) -> Vec<Id> {
    let sources = catalog.incoming(id).filter(|(_, relation)| relation.is_blocking());
    sources.map(|(source, _)| source.id()).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// The unfinished drafts that wait for `id`, directly or through one another.
pub fn waiting_for<'a>(catalog: &'a Catalog, id: &Id) -> HashSet<&'a Id> {
    let mut waiting = HashSet::new();
    let mut frontier = vec![id];
    while let Some(id) = frontier.pop() {
        for (source, relation) in catalog.incoming(id) {
            if relation.is_blocking() && source.record.blocks() && waiting.insert(source.id()) {
                frontier.push(source.id());
            }
        }
    }
    waiting
}

/// What an artifact builds on or informs, and then its epic.
pub fn parents(record: &Record) -> impl Iterator<Item = &Id> {
    let builds_on = |link: &&Link| {
        matches!(
            link.relation.known(),
            Some(Relation::BasedOn | Relation::Refines | Relation::Informs)
        )
    };
    record.links.iter().filter(builds_on).map(|link| &link.target).chain(&record.parent_epic)
}

/// Everything under an artifact, at any remove.
pub fn descendants<'a>(catalog: &'a Catalog, top: &'a Id) -> HashSet<&'a Id> {
    let mut children: HashMap<&Id, Vec<&Id>> = HashMap::new();
    for summary in catalog.all() {
        for parent in parents(&summary.record) {
            children.entry(parent).or_default().push(summary.id());
        }
    }
    let (mut found, mut frontier) = (HashSet::new(), vec![top]);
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

/// The shortest chain of dependencies from one artifact to another, both included.
fn path(catalog: &Catalog, from: &Id, to: &Id) -> Option<Vec<Id>> {
    let mut came_from: HashMap<&Id, Option<&Id>> = HashMap::from([(from, None)]);
    let mut frontier = VecDeque::from([from]);
    while let Some(id) = frontier.pop_front() {
        if id == to {
            let steps = std::iter::successors(Some(id), |step| came_from[step]);
            let mut path: Vec<Id> = steps.cloned().collect();
            path.reverse();
            return Some(path);
        }
        for next in catalog.get(id).into_iter().flat_map(|summary| dependencies(&summary.record)) {
            came_from.entry(next).or_insert_with(|| {
                frontier.push_back(next);
                Some(id)
            });
        }
    }
    None
}

/// Refuses a new dependency of `source` on `target` if it would close a circle.
pub fn check_acyclic(catalog: &Catalog, source: &Id, target: &Id) -> Result<()> {
    let Some(mut cycle) = path(catalog, target, source) else { return Ok(()) };
    cycle.insert(0, source.clone());
    let message = format!("that link would make a blocking cycle: {}", joined(&cycle, " → "));
    let fix = format!("forgeplan link {source} {target} --relation informs");
    Err(Error::new(Code::Cycle, message, fix).with("path", cycle))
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
            let mut cycle = path(catalog, summary(next).id(), summary(first).id())?;
            cycle.insert(0, summary(first).id().clone());
            Some(cycle)
        })
        .collect();
    cycles.sort();
    Order { sequence, cycles }
}

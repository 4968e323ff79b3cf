//! The dependency graph of artifacts: blockers, cycles and the order of work.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};

use super::Catalog;
use super::hierarchy::{declared_containers, own_dependencies};
use crate::model::hint::step;
use crate::model::text::joined;
use crate::model::{Error, ErrorCode, Id, Link, Record, Relation, Result};

/// Returns the targets of an artifact's blocking links.
fn dependencies(record: &Record) -> impl Iterator<Item = &Id> {
    record.links.iter().filter(|link| link.relation.is_blocking()).map(|link| &link.target)
}

/// Returns the IDs that an artifact has to wait for, finished or not: its own dependencies and
/// those of its containers. It never waits for one of its own containers, nor for a container's
/// dependency that is inside that container.
pub fn prerequisites<'a>(catalog: &'a Catalog, record: &'a Record) -> Vec<&'a Id> {
    let mut waits: Vec<&Id> = own_dependencies(record).collect();
    let hierarchy = catalog.hierarchy();
    let Some(at) = declared_containers(record).next().and_then(|_| catalog.position(&record.id))
    else {
        return waits;
    };
    for container in hierarchy.inherits_from(at) {
        let is_inside = |id: &&Id| {
            catalog.position(id).is_some_and(|at| hierarchy.ancestors(at).contains(&container))
        };
        waits
            .extend(own_dependencies(&catalog.all()[container].record).filter(|id| !is_inside(id)));
    }
    let above = if waits.is_empty() { Vec::new() } else { hierarchy.ancestors(at) };
    waits.retain(|id| catalog.position(id).is_none_or(|target| !above.contains(&target)));
    waits
}

/// Whether others have to wait for the artifact at this position.
pub fn is_pending(catalog: &Catalog, at: usize) -> bool {
    catalog.all()[at].record.blocks() && !catalog.hierarchy().is_done(at)
}

/// Returns the prerequisites that still block an artifact, in ID order: those that are missing, or
/// are neither done, active nor retired.
pub fn blockers(catalog: &Catalog, record: &Record) -> Vec<Id> {
    let blocks = |id: &&Id| catalog.position(id).is_none_or(|at| is_pending(catalog, at));
    let distinct: BTreeSet<&Id> =
        prerequisites(catalog, record).into_iter().filter(blocks).collect();
    distinct.into_iter().cloned().collect()
}

/// Returns the IDs that must be done before the artifact at this position can be: its prerequisites
/// and its parts.
pub fn prerequisites_and_parts(catalog: &Catalog, at: usize) -> impl Iterator<Item = &Id> {
    let parts = catalog.hierarchy().parts(at).iter().map(|part| catalog.all()[*part].id());
    prerequisites(catalog, &catalog.all()[at].record).into_iter().chain(parts)
}

/// Returns the artifacts that have a blocking link to `id`, in ID order.
pub fn dependents(catalog: &Catalog, id: &Id) -> Vec<Id> {
    let sources = catalog.incoming(id).filter(|(_, relation)| relation.is_blocking());
    sources.map(|(source, _)| source.id()).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// Returns an artifact's containers, and then the artifacts that it is based on, refines or
/// informs.
pub fn parents(record: &Record) -> impl Iterator<Item = &Id> {
    let builds_on = |link: &&Link| {
        matches!(
            link.relation.known(),
            Some(Relation::BasedOn | Relation::Refines | Relation::Informs)
        )
    };
    declared_containers(record)
        .chain(record.links.iter().filter(builds_on).map(|link| &link.target))
}

/// Returns every artifact that has `top` among its `parents`, directly or through others.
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

/// Returns the shortest path from one ID to another, including both, where `successors` gives the
/// IDs that each one leads to.
fn shortest_path<'a>(
    from: &'a Id,
    to: &Id,
    successors: impl Fn(&Id) -> Vec<&'a Id>,
) -> Option<Vec<Id>> {
    let mut came_from: HashMap<&Id, Option<&Id>> = HashMap::from([(from, None)]);
    let mut frontier = VecDeque::from([from]);
    while let Some(id) = frontier.pop_front() {
        if id == to {
            let backwards = std::iter::successors(Some(id), |id| came_from[id]);
            let mut path: Vec<Id> = backwards.cloned().collect();
            path.reverse();
            return Some(path);
        }
        for next in successors(id) {
            came_from.entry(next).or_insert_with(|| {
                frontier.push_back(next);
                Some(id)
            });
        }
    }
    None
}

/// Returns the shortest chain of blocking links from one artifact to another, including both.
fn chain_of_links(catalog: &Catalog, from: &Id, to: &Id) -> Option<Vec<Id>> {
    shortest_path(from, to, |id| {
        catalog.get(id).into_iter().flat_map(|summary| dependencies(&summary.record)).collect()
    })
}

/// Refuses a change to the artifact `id`, which `catalog` must already show, if it puts the
/// artifact inside itself or makes work wait for itself.
pub fn check_can_start(catalog: &Catalog, id: &Id) -> Result<()> {
    let Some(at) = catalog.position(id) else { return Ok(()) };
    let hierarchy = catalog.hierarchy();
    let record = &catalog.all()[at].record;
    let below = hierarchy.descendants(at);
    if let Some(container) = declared_containers(record).find(|container| {
        *container == id || catalog.position(container).is_some_and(|at| below.contains(&at))
    }) {
        let message =
            format!("{id} cannot be inside {container}, since it would then contain itself");
        return Err(Error::new(ErrorCode::Cycle, message, step("tree").on(id))
            .with("path", [id, container, id]));
    }
    // Nothing waits for what is accepted or retired, so no cycle runs through such an artifact.
    let can_be_waited_for = |at: &usize| {
        let record = &catalog.all()[*at].record;
        record.blocks() || record.done.is_some()
    };
    let successors = |id: &Id| {
        catalog
            .position(id)
            .filter(can_be_waited_for)
            .into_iter()
            .flat_map(|at| prerequisites_and_parts(catalog, at))
            .collect()
    };
    let found =
        prerequisites_and_parts(catalog, at).find_map(|first| shortest_path(first, id, successors));
    let Some(mut cycle) = found else { return Ok(()) };
    cycle.insert(0, id.clone());
    let message = format!("that would make work wait for itself: {}", joined(&cycle, " → "));
    Err(Error::new(ErrorCode::Cycle, message, step("blocked").on(id)).with("path", cycle))
}

/// Refuses a new dependency of `source` on `target` if it would create a cycle.
pub fn check_acyclic(catalog: &Catalog, source: &Id, target: &Id) -> Result<()> {
    let Some(mut cycle) = chain_of_links(catalog, target, source) else { return Ok(()) };
    cycle.insert(0, source.clone());
    let message = format!("that link would make a blocking cycle: {}", joined(&cycle, " → "));
    let fix = step("link").on(source).on(target).with("relation", "informs");
    Err(Error::new(ErrorCode::Cycle, message, fix).with("path", cycle))
}

/// A topological order of artifacts, and the cycles that prevent a complete one.
pub struct DependencyOrder {
    /// The IDs, with dependencies first. Members of a cycle, and what waits for them, are left out.
    pub sequence: Vec<Id>,
    /// The cycles, each as a path that ends where it began.
    pub cycles: Vec<Vec<Id>>,
}

/// Sorts the artifacts that are at either end of a blocking link so that dependencies come first,
/// and finds the cycles among them.
pub fn order(catalog: &Catalog) -> DependencyOrder {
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

    let mut unmet: Vec<usize> =
        graph.node_indices().map(|node| graph.neighbors(node).count()).collect();
    let has_blocking_link = |node: NodeIndex| {
        dependencies(&summary(node).record).next().is_some()
            || graph.neighbors_directed(node, Incoming).next().is_some()
    };
    let mut free: BTreeSet<NodeIndex> = graph
        .node_indices()
        .filter(|node| unmet[node.index()] == 0 && has_blocking_link(*node))
        .collect();
    let mut sequence = Vec::new();
    while let Some(node) = free.pop_first() {
        sequence.push(summary(node).id().clone());
        for dependent in graph.neighbors_directed(node, Incoming) {
            unmet[dependent.index()] -= 1;
            if unmet[dependent.index()] == 0 {
                free.insert(dependent);
            }
        }
    }

    let mut cycles: Vec<Vec<Id>> = (petgraph::algo::kosaraju_scc(&graph).iter())
        .filter_map(|members| {
            let first = *members.iter().min()?;
            let next = graph
                .neighbors_directed(first, Outgoing)
                .filter(|node| members.contains(node))
                .min()?;
            let mut cycle = chain_of_links(catalog, summary(next).id(), summary(first).id())?;
            cycle.insert(0, summary(first).id().clone());
            Some(cycle)
        })
        .collect();
    cycles.sort();
    DependencyOrder { sequence, cycles }
}

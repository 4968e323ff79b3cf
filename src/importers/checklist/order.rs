//! Works out which items of a checklist wait for which.
//!
//! The items are done from top to bottom. Neighbours under one heading that are marked `[P]` form
//! one step, and every other item is a step by itself. Each step waits for the one before it, and
//! "depends on" adds to that.

use petgraph::algo::has_path_connecting;
use petgraph::graph::{DiGraph, NodeIndex};

use super::item::{Item, Mark};

/// Returns, for each item, the positions of the items that it waits for.
pub fn waits(items: &[Item], warnings: &mut Vec<String>) -> Vec<Vec<usize>> {
    let mut waits: Vec<Vec<usize>> =
        items.iter().enumerate().map(|(at, _)| stated_waits(items, at, warnings)).collect();
    let mut graph = DiGraph::<(), ()>::new();
    items.iter().for_each(|_| _ = graph.add_node(()));
    let mut looks_ahead = false;
    for (at, others) in waits.iter().enumerate() {
        for other in others {
            graph.add_edge(NodeIndex::new(at), NodeIndex::new(*other), ());
            looks_ahead |= *other > at;
        }
    }
    for (at, earlier) in waits_by_position(items) {
        let (from, to) = (NodeIndex::new(at), NodeIndex::new(earlier));
        // An item may say that it depends on a later one, and that outranks their positions.
        let would_close_cycle = looks_ahead && has_path_connecting(&graph, to, from, None);
        if !would_close_cycle && !waits[at].contains(&earlier) {
            graph.add_edge(from, to, ());
            waits[at].push(earlier);
        }
    }
    waits
}

/// Returns the positions of the items that the item at `at` says it depends on.
fn stated_waits(items: &[Item], at: usize, warnings: &mut Vec<String>) -> Vec<usize> {
    let position =
        |label: &String| items.iter().position(|item| item.label.as_ref() == Some(label));
    let mut others = Vec::new();
    for (first, last) in &items[at].depends_on {
        match position(first).zip(position(last)) {
            Some((first, last)) => others.extend((first..=last).filter(|other| *other != at)),
            None => warnings.push(format!(
                "{}: it depends on {}, which is not in the checklist",
                items[at].label.as_ref().unwrap_or(&items[at].title),
                if position(first).is_none() { first } else { last },
            )),
        }
    }
    others
}

/// Returns each unfinished item's position, paired with that of each unfinished item in the step
/// before. A step that is wholly ticked is passed over, since nobody would wait for it.
fn waits_by_position(items: &[Item]) -> Vec<(usize, usize)> {
    let positions = Vec::from_iter(0..items.len());
    let steps = positions.chunk_by(|one, next| {
        let (one, next) = (&items[*one], &items[*next]);
        one.is_parallel && next.is_parallel && one.section == next.section
    });
    let mut pairs = Vec::new();
    let mut step_before = Vec::new();
    for step in steps {
        let unfinished =
            Vec::from_iter(step.iter().copied().filter(|at| items[*at].mark != Mark::Ticked));
        for at in &unfinished {
            pairs.extend(step_before.iter().map(|earlier| (*at, *earlier)));
        }
        if !unfinished.is_empty() {
            step_before = unfinished;
        }
    }
    pairs
}

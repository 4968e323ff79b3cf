//! Decides which work should go first: work is as urgent as the most urgent thing that waits for
//! it.

use super::{Catalog, graph};
use crate::model::work::Priority;

/// Returns an artifact's own priority, or else that of the nearest container that has one, or else
/// the default.
pub fn priority(catalog: &Catalog, at: usize) -> Priority {
    let own = |at: usize| catalog.all()[at].record.priority;
    let inherited = || catalog.hierarchy().inherits_from(at).into_iter().find_map(own);
    own(at).or_else(inherited).unwrap_or(Priority::USUAL)
}

/// The graph of which unfinished artifacts wait for which. Artifacts are identified by their
/// positions in a catalog.
pub struct WaitGraph<'a> {
    catalog: &'a Catalog,
    /// For each artifact, the artifacts that it waits for.
    targets: Vec<Vec<usize>>,
    /// For each artifact, the artifacts that wait for it.
    sources: Vec<Vec<usize>>,
}

impl<'a> WaitGraph<'a> {
    /// Builds the graph of a catalog's unfinished artifacts.
    pub fn new(catalog: &'a Catalog) -> Self {
        let mut targets = vec![Vec::new(); catalog.all().len()];
        let mut sources = targets.clone();
        for (at, summary) in
            catalog.all().iter().enumerate().filter(|(at, _)| graph::is_pending(catalog, *at))
        {
            let waits = graph::prerequisites(catalog, &summary.record)
                .into_iter()
                .filter_map(|id| catalog.position(id));
            for target in waits.filter(|target| graph::is_pending(catalog, *target)) {
                targets[at].push(target);
                sources[target].push(at);
            }
        }
        Self { catalog, targets, sources }
    }

    /// Returns, for each artifact, the most urgent priority among it and all that wait for it.
    pub fn urgencies(&self) -> Vec<Priority> {
        let own: Vec<Priority> =
            (0..self.targets.len()).map(|at| priority(self.catalog, at)).collect();
        let mut urgencies = own.clone();
        let mut is_reached = vec![false; own.len()];
        for level in Priority::ALL {
            let starts = (0..own.len()).filter(|at| own[*at] == level);
            self.visit_prerequisites(starts, &mut is_reached, |at| {
                urgencies[at] = urgencies[at].min(level)
            });
        }
        urgencies
    }

    /// Returns, for each artifact, whether any of the `waiters` wait for it, directly or not.
    pub fn needed_by(&self, waiters: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut is_reached = vec![false; self.targets.len()];
        self.visit_prerequisites(waiters, &mut is_reached, drop);
        is_reached
    }

    /// Visits each artifact that `starts` wait for, directly or not, and that `is_reached` does not
    /// mark yet, and marks it. To wait for a container is to wait for its parts.
    fn visit_prerequisites(
        &self,
        starts: impl Iterator<Item = usize>,
        is_reached: &mut [bool],
        mut visit: impl FnMut(usize),
    ) {
        let mut pending: Vec<usize> =
            starts.flat_map(|at| self.targets[at].iter().copied()).collect();
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut is_reached[at], true) {
                visit(at);
                pending.extend(&self.targets[at]);
                pending.extend(self.catalog.hierarchy().parts(at));
            }
        }
    }

    /// Returns, for each of these artifacts, how many others wait for it, directly or not.
    pub fn unblocked_by_each(&self, artifacts: &[usize]) -> Vec<usize> {
        // The artifacts are handled 64 at a time, one to a bit, so that many with the same long
        // chain of waiters share one walk.
        let mut counts = vec![0; artifacts.len()];
        let awaited: Vec<usize> =
            (0..artifacts.len()).filter(|at| !self.sources[artifacts[*at]].is_empty()).collect();
        let mut reached_from = vec![0_u64; self.sources.len()];
        for batch in awaited.chunks(64) {
            let mut pending = std::collections::VecDeque::new();
            for (bit, at) in batch.iter().enumerate() {
                reached_from[artifacts[*at]] |= 1 << bit;
                pending.push_back(artifacts[*at]);
            }
            let mut touched = Vec::from(pending.clone());
            while let Some(at) = pending.pop_front() {
                for &source in &self.sources[at] {
                    let before = reached_from[source];
                    reached_from[source] |= reached_from[at];
                    if before == 0 {
                        touched.push(source);
                    }
                    if reached_from[source] != before {
                        pending.push_back(source);
                    }
                }
            }
            for at in touched {
                let bits = std::mem::take(&mut reached_from[at]);
                for (bit, index) in batch.iter().enumerate() {
                    counts[*index] += usize::from(bits >> bit & 1 == 1 && artifacts[*index] != at);
                }
            }
        }
        counts
    }
}

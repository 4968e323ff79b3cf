//! Counts artifacts by kind, status or another property.

use std::collections::BTreeMap;

use serde::Serialize;

use super::work_state::WorkState;
use super::{ArtifactSummary, Catalog};
use crate::model::MaybeKnown;

/// The number of artifacts for each value of one property, `key`. In JSON it is `[{key: value,
/// "count": n}]`.
pub struct Tally {
    key: &'static str,
    pub counts: BTreeMap<String, usize>,
}

impl Tally {
    /// Counts a catalog's artifacts by the value that `name` returns for each.
    pub fn by<'c>(
        catalog: &'c Catalog,
        key: &'static str,
        name: impl Fn(&'c ArtifactSummary) -> &'c str,
    ) -> Self {
        Self::counting(key, catalog.all().iter().map(name))
    }

    fn counting<'n>(key: &'static str, names: impl Iterator<Item = &'n str>) -> Self {
        let mut counts = BTreeMap::new();
        for name in names {
            *counts.entry(name.to_owned()).or_default() += 1;
        }
        Self { key, counts }
    }

    pub fn by_state(work_states: &[Option<WorkState>]) -> Self {
        Self::counting(
            "state",
            work_states.iter().flatten().map(|work_state| work_state.state().name()),
        )
    }

    pub fn by_kind(catalog: &Catalog) -> Self {
        Self::by(catalog, "kind", |summary| summary.record.kind_name())
    }

    pub fn by_status(catalog: &Catalog) -> Self {
        Self::by(catalog, "status", |summary| match &summary.record.status {
            MaybeKnown::Known(status) => status.name(),
            MaybeKnown::Unknown(name) => name,
        })
    }
}

impl Serialize for Tally {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(
            self.counts
                .iter()
                .map(|(name, count)| serde_json::json!({ self.key: name, "count": count })),
        )
    }
}

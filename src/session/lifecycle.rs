//! The one way by which any command changes a status.

use super::context::Context;
use super::writing::Writing;
use crate::ledger::Snapshot;
use crate::model::text::joined;
use crate::model::{Artifact, Code, Error, Kind, Result, Status};
use crate::plan::Catalog;
use crate::plan::gate::{self, Obstacle};

impl Writing<'_, '_> {
    /// Returns the obstacles that force got it past.
    pub fn move_to(
        &mut self,
        artifact: &mut Artifact,
        status: Status,
        force: bool,
    ) -> Result<Vec<Obstacle>> {
        let id = artifact.id().clone();
        artifact.record().status.check_move(status, &id)?;
        artifact.set("status", status)?;
        if status != Status::Active {
            return Ok(Vec::new());
        }
        let catalog = self.tx.before.catalog()?;
        let obstacles = obstacles(self.cx, &self.tx.before, &catalog, artifact)?;
        self.tx.event.evidence =
            catalog.evidence(artifact.record()).next().map(|(summary, _)| summary.id().clone());
        self.tx.event.forced = !obstacles.is_empty();
        match obstacles.first() {
            Some(first) if !force => {
                let message = format!(
                    "{id} cannot be activated: {}",
                    joined(obstacles.iter().map(|o| &o.message), "; ")
                );
                Err(Error::new(Code::ValidationFailed, message, &first.fix)
                    .with("id", &id)
                    .with("obstacles", &obstacles))
            }
            _ => Ok(obstacles),
        }
    }
}

/// The gate's obstacles. Where evidence is linked but does not count yet, the fix is about that.
pub fn obstacles(
    cx: &Context,
    snapshot: &Snapshot,
    catalog: &Catalog,
    artifact: &Artifact,
) -> Result<Vec<Obstacle>> {
    let has_evidence = catalog.evidence(artifact.record()).next().is_some();
    let mut obstacles = gate::obstacles(artifact, has_evidence);
    let mut waiting = catalog.neighbours(artifact.record());
    waiting.retain(|summary| summary.record.is(Kind::Evidence) && !has_evidence);
    if let Some((lacking, first)) = obstacles.last_mut().zip(waiting.first()) {
        lacking.fix = match cx.edited(snapshot, waiting.iter().copied())?.first() {
            Some(edited) => format!("forgeplan update {}", edited.id()),
            None => format!("forgeplan edit {}", first.id()),
        };
    }
    Ok(obstacles)
}

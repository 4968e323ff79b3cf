//! The one way by which any command changes a status.

use super::context::Context;
use super::copies::Copies;
use super::writing::Writing;
use crate::ledger::neighbours::catalog_around;
use crate::model::text::joined;
use crate::model::{Artifact, Code, Error, Format, Id, Kind, Meta, Result, Status};
use crate::plan::Catalog;
use crate::plan::gate::{self, Obstacle, Support};
use crate::plan::rules::Past;

/// How a command comes to the gate.
#[derive(Default)]
pub struct Gate {
    pub force: bool,
    /// Linked evidence that might count once its working file is recorded.
    edited_evidence: Vec<Id>,
}

impl Gate {
    /// Reads working files, so it comes before the write.
    pub fn approach(cx: &Context, id: &Id, force: bool) -> Result<Self> {
        let local = cx.peek()?;
        let Ok(Some(artifact)) = local.find(id) else {
            return Ok(Self { force, ..Self::default() });
        };
        let catalog = catalog_around(&local, &artifact)?;
        let mut evidence = catalog.neighbours(artifact.record());
        evidence.retain(|summary| summary.record.is(Kind::Evidence));
        let edited = Copies::of(cx).edited(&local, evidence)?;
        Ok(Self {
            force,
            edited_evidence: edited.iter().map(|summary| summary.id().clone()).collect(),
        })
    }

    /// Where evidence is linked but does not count yet, the fix is about that.
    pub fn obstacles(&self, catalog: &Catalog, meta: &Meta, artifact: &Artifact) -> Vec<Obstacle> {
        let support = Support::of(artifact, catalog);
        let mut obstacles = gate::obstacles(artifact, support, meta);
        let lacks_evidence = meta.settings().gate_evidence() && !support.has_evidence;
        let neighbours = catalog.neighbours(artifact.record());
        let silent = neighbours.iter().find(|summary| summary.record.is(Kind::Evidence));
        if lacks_evidence && let Some((no_evidence, silent)) = obstacles.last_mut().zip(silent) {
            no_evidence.fix = match self.edited_evidence.first() {
                Some(edited) => format!("forgeplan update {edited}"),
                None => format!("forgeplan edit {}", silent.id()),
            };
        }
        obstacles
    }
}

impl Writing<'_, '_> {
    /// Returns the obstacles that force got it past.
    pub fn move_to(
        &mut self,
        artifact: &mut Artifact,
        status: Status,
        gate: &Gate,
    ) -> Result<Vec<Obstacle>> {
        let id = artifact.id().clone();
        artifact.record().status.check_move(status, &id)?;
        artifact.set("status", status)?;
        if status != Status::Active {
            return Ok(Vec::new());
        }
        let catalog = self.tx.before.catalog()?;
        let evidence = catalog.evidence(artifact.record()).next().map(|(summary, _)| summary);
        if let Some(evidence) = evidence {
            self.tx.cite(evidence.id());
        }
        if self.tx.meta.format == Format::One {
            let evidence = evidence.map(|summary| self.tx.before.artifact_at(&summary.path));
            match gate::misread_by_0_1(artifact, evidence.transpose()?.as_ref()) {
                Some(_) if gate.force => self.tx.record_force(),
                Some(what) => self.tx.meta.require_format_2(what)?,
                None => {}
            }
        }
        let obstacles = gate.obstacles(&catalog, &self.tx.meta, artifact);
        let Some(first) = obstacles.first() else { return Ok(obstacles) };
        if gate.force {
            self.tx.record_force();
            return Ok(obstacles);
        }
        let reasons = joined(obstacles.iter().map(|obstacle| &obstacle.message), "; ");
        let message = format!("{id} cannot be activated: {reasons}");
        Err(Error::new(Code::ValidationFailed, message, &first.fix)
            .with("id", &id)
            .with("obstacles", &obstacles))
    }
}

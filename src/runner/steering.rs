//! Notices that a person has stopped or rewritten a task while its command runs.

use crate::ledger::Snapshot;
use crate::model::{Id, Result};
use crate::plan::ledger_view::LedgerView;
use crate::plan::stop::{self, Stop};
use crate::services::grant_claim::Granted;

/// How a task stood when its attempt began.
pub struct Watch {
    /// The task and its containers. An outside ticket has none.
    family: Vec<Id>,
    /// Whoever names held work to `run` means it, so a stop that was there already is no news.
    stop: Option<(Id, Stop)>,
}

impl Watch {
    pub fn begin(ledger: &Snapshot, id: &Id) -> Result<Self> {
        let catalog = ledger.catalog()?;
        let positions = catalog.position(id).into_iter();
        let family = positions.flat_map(|at| catalog.family().at_and_above(at));
        Ok(Self {
            family: family.map(|at| catalog.all()[at].id().clone()).collect(),
            stop: stop::hold_or_retirement(&catalog, id),
        })
    }

    /// Returns why the attempt must end now, if it must.
    pub fn interruption(&self, ledger: &Snapshot, claim: &Granted) -> Result<Option<String>> {
        let catalog = ledger.catalog()?;
        let id = &claim.id;
        if let Some(deleted) = self.family.iter().find(|id| catalog.get(id).is_none()) {
            return Ok(Some(format!("{deleted} was deleted")));
        }
        if let Some((stopped, stop)) =
            stop::hold_or_retirement(&catalog, id).filter(|now| Some(now) != self.stop.as_ref())
        {
            return Ok(Some(stop.describe(Some(&stopped))));
        }
        let editor = ledger.editor_since(id, claim.token, &claim.agent_id)?;
        Ok(editor.map(|editor| format!("{editor} changed its text")))
    }
}

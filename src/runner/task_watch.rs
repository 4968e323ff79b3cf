//! Notices that a person has stopped or rewritten a task while its command runs.

use crate::ledger::Snapshot;
use crate::model::{Id, Result};
use crate::plan::ledger_view::LedgerView;
use crate::plan::stop::{self, Stop};
use crate::services::grant_claim::Granted;

/// The state of a task when its attempt began, against which later changes are noticed.
pub struct TaskWatch {
    /// The IDs of the task and its containers. The list is empty for an outside ticket.
    task_and_containers: Vec<Id>,
    /// The hold or retirement that applied already. Whoever names such work to `run` means it, so
    /// that stop does not interrupt the attempt.
    stop: Option<(Id, Stop)>,
}

impl TaskWatch {
    /// Records the task's containers, and any stop that applies to it now.
    pub fn begin(ledger: &Snapshot, id: &Id) -> Result<Self> {
        let catalog = ledger.catalog()?;
        let positions = catalog.position(id).into_iter();
        let lineage = positions.flat_map(|at| catalog.hierarchy().self_and_ancestors(at));
        Ok(Self {
            task_and_containers: lineage.map(|at| catalog.all()[at].id().clone()).collect(),
            stop: stop::hold_or_retirement(&catalog, id),
        })
    }

    /// Returns why the attempt must end now: the task or a container was deleted, put on hold or
    /// retired, or someone else edited the task's text. Returns None if it may go on.
    pub fn interruption(&self, ledger: &Snapshot, claim: &Granted) -> Result<Option<String>> {
        let catalog = ledger.catalog()?;
        let id = &claim.id;
        if let Some(deleted) = self.task_and_containers.iter().find(|id| catalog.get(id).is_none())
        {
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

//! The `deprecate` and `reject` commands, which retire an artifact that nothing replaces.

use crate::model::meta::LANDING;
use crate::model::text::{one_line, shorten};
use crate::model::work::Hold;
use crate::model::{Kind, NamedStatus, Note, Record, Status};
use crate::operation::prelude::*;
use crate::plan::{Catalog, graph};
use crate::services::status_change::{Gate, move_to};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Why; it is added to the body
    #[arg(long, value_name = "TEXT")]
    reason: Note,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

#[derive(Args, Deserialize, JsonSchema)]
pub struct Reject {
    #[command(flatten)]
    #[serde(flatten)]
    request: Request,
}

/// The outcome of `deprecate` or `reject`.
#[derive(Serialize)]
pub struct Deprecated {
    rejected: bool,
    deprecated: Id,
    reason: Note,
    dependents_affected: Vec<Id>,
    /// The tasks that waited for the rejected artifact, and were put on hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    held: Vec<Id>,
    /// The ID of the write's operation.
    receipt_id: String,
}

impl Operation for Request {
    const ABOUT: About = About::new("deprecate", "Retire an artifact that nothing replaces")
        .examples(&["deprecate RFC-002 --reason \"No longer needed\""])
        .tool(Toolset::All, Effect::Alters, "Retire an artifact.");
    type Outcome = Deprecated;

    fn run(&self, cx: &Context) -> Result<Answer<Deprecated>> {
        self.retire(cx, Status::Deprecated.into())
    }
}

impl Operation for Reject {
    const ABOUT: About = About::new("reject", "Turn a draft down")
        .examples(&["reject RFC-002 --reason \"It costs too much\""])
        .tool(Toolset::All, Effect::Alters, "Turn a draft down.");
    type Outcome = Deprecated;

    fn run(&self, cx: &Context) -> Result<Answer<Deprecated>> {
        self.request.retire(cx, NamedStatus::REJECTED)
    }
}

impl Request {
    /// Gives the artifact `status`, which is deprecated or rejected, and adds the reason to its
    /// body. Rejecting unfinished work also puts the tasks that wait for it on hold.
    fn retire(&self, cx: &Context, status: NamedStatus) -> Result<Answer<Deprecated>> {
        let (verb, heading) =
            if status.is_rejected { ("reject", "Rejection") } else { ("deprecate", "Deprecation") };
        let id = &self.id;
        let reason = self.reason.as_reason()?;
        let file = WorkingFile::read(cx, id)?;
        let written = cx.write(&self.acting, Some(id), |edit| {
            let mut artifact = edit.load_edited(&file)?;
            move_to(edit, &mut artifact, status, &Gate::default())?;
            artifact.append_section(heading, &format!("{}: {reason}", edit.now().day()))?;
            edit.save(&mut artifact)?;
            let catalog = edit.ledger().catalog()?;
            let is_dropped = status.is_rejected && artifact.record().done.is_none();
            let held = if is_dropped {
                hold_waiting_tasks(edit, &catalog, id, reason)?
            } else {
                Vec::new()
            };
            let deprecated = Deprecated {
                held,
                rejected: status.is_rejected,
                deprecated: id.clone(),
                reason: self.reason.clone(),
                dependents_affected: graph::dependents(&catalog, id),
                receipt_id: edit.tx.author.operation.clone(),
            };
            Ok(Change::new(Action::Deprecate, format!("{verb} {id}"), deprecated))
        })?;
        let next = written
            .answer
            .dependents_affected
            .first()
            .map_or(step("health"), |id| step("get").on(id));
        Ok(Answer::new(written.answer, next))
    }
}

/// Puts each task that waits for the rejected artifact `id` on hold, and returns their IDs. They
/// would otherwise be handed out as if it were done.
fn hold_waiting_tasks(
    edit: &mut LedgerEdit,
    catalog: &Catalog,
    id: &Id,
    reason: &str,
) -> Result<Vec<Id>> {
    let is_waiting = |record: &&Record| {
        record.is(Kind::Task)
            && record.blocks()
            && record.work().hold.is_none()
            && graph::prerequisites(catalog, record).contains(&id)
    };
    let mut held = Vec::new();
    for record in catalog.all().iter().map(|summary| &summary.record).filter(is_waiting) {
        let unlink = step("unlink").on(&record.id).on(id);
        let why = format!(
            "it waits for {id}, which was rejected: {}; if it can do without, run `{unlink}` too",
            shorten(&one_line(reason), 200)
        );
        let mut artifact = edit.load(&record.id)?.artifact;
        if record.in_review().is_some() {
            edit.tx.meta.require(LANDING);
        }
        let hold = Hold { by: edit.who().name, at: edit.now(), reason: why };
        artifact.update_work(|header| header.hold = Some(hold))?;
        edit.save_quietly(&mut artifact)?;
        held.push(record.id.clone());
    }
    Ok(held)
}

renders!(Deprecated, |outcome, out| {
    out.wrote(format_args!(
        "{} {}",
        if outcome.rejected { "Rejected" } else { "Deprecated" },
        outcome.deprecated
    ));
    out.items("These depend on it", &outcome.dependents_affected);
    out.items("Put on hold, since they wait for it", &outcome.held);
});

//! The `supersede` command, which retires a decision in favour of another.

use std::collections::BTreeSet;

use crate::model::meta::REVIEW;
use crate::model::{Artifact, Kind, Status};
use crate::operation::prelude::*;
use crate::plan::gate::{may_replace, will_supersede};
use crate::plan::graph;
use crate::services::status_change::{cannot_replace, supersede};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Its replacement
    #[arg(long, value_name = "ID")]
    by: Id,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

/// The outcome of `supersede`.
#[derive(Serialize)]
pub struct Superseded {
    superseded: Id,
    replacement: Id,
    /// Whether the replacement is a draft, so that this takes effect only when that is accepted.
    pending: bool,
    dependents_affected: Vec<Id>,
    /// The ID of the write's operation.
    receipt_id: String,
}

impl Operation for Request {
    const ABOUT: About = About::new("supersede", "Retire an artifact in favour of another")
        .examples(&["supersede ADR-001 --by ADR-002"])
        .tool(Toolset::All, Effect::Alters, "Retire an artifact for another.");
    type Outcome = Superseded;

    /// Supersedes the artifact at once or, if its replacement is still a draft, arranges for that
    /// to happen when the draft is accepted.
    fn run(&self, cx: &Context) -> Result<Answer<Superseded>> {
        let Self { id, by, .. } = self;
        if id == by {
            return Err(Error::invalid(format!("{id} cannot supersede itself")));
        }
        let old_file = WorkingFile::read(cx, id)?;
        let new_file = WorkingFile::read(cx, by)?;
        let written = cx.write(&self.acting, Some(id), |edit| {
            let mut old = edit.load_edited(&old_file)?;
            let mut new = edit.load_edited(&new_file)?;
            let status = &new.record().status;
            if status.is_terminal() {
                let message = format!("{by} is {status}, so it cannot replace anything");
                return Err(Error::new(
                    ErrorCode::InvalidTransition,
                    message,
                    step("list").with("status", "active"),
                ));
            }
            let pending = *status == Status::Draft;
            if pending {
                supersede_on_acceptance(edit, &old, &mut new)?;
            } else {
                supersede(edit, &mut old, &mut new)?;
            }
            let catalog = edit.ledger().catalog()?;
            edit.save(&mut old)?;
            edit.save(&mut new)?;
            let mut dependents_affected = graph::dependents(&catalog, id);
            dependents_affected.retain(|other| other != by);
            let superseded = Superseded {
                superseded: id.clone(),
                replacement: by.clone(),
                pending,
                dependents_affected,
                receipt_id: edit.tx.author.operation.clone(),
            };
            let when = if pending { ", once that is accepted" } else { "" };
            Ok(Change::new(Action::Supersede, format!("supersede {id} by {by}{when}"), superseded))
        })?;
        Ok(Answer::new(written.answer, step("review").on(by)))
    }
}

/// Records in the draft `new` that it will supersede `old` once it is accepted. Refuses if `old`
/// cannot be superseded, or not by `new`.
fn supersede_on_acceptance(
    edit: &mut LedgerEdit,
    old: &Artifact,
    new: &mut Artifact,
) -> Result<()> {
    let id = old.id();
    old.record().status.check_move(Status::Superseded, id)?;
    if !new.record().kind.is_some_and(Kind::is_gated) && !may_replace(new, old, edit.ledger())? {
        return Err(cannot_replace(new, id));
    }
    edit.tx.meta.require(REVIEW);
    let replaced: BTreeSet<Id> = will_supersede(new).into_iter().chain([id.clone()]).collect();
    new.set("will_supersede", replaced)
}

renders!(Superseded, |outcome, out| {
    let Superseded { superseded: old, replacement: new, .. } = outcome;
    match outcome.pending {
        true => out.wrote(format_args!("{old} will be superseded when {new} is accepted")),
        false => out.wrote(format_args!("{old} is superseded by {new}")),
    }
    out.items("These depend on it", &outcome.dependents_affected);
});

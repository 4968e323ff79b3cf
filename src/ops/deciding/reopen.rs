//! The `reopen` command, which takes a decision up again as a new draft. The old one is deprecated,
//! and keeps the text that was decided.

use crate::model::text::shorten;
use crate::model::{Artifact, Link, Note, Relation, Status, Title};
use crate::operation::prelude::*;
use crate::services::status_change::{Gate, move_to};
use crate::working_files::Unimported;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// An active, stale or deprecated artifact
    id: Id,
    /// Why; it is added to the body
    #[arg(long, value_name = "TEXT")]
    reason: Note,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

/// The outcome of `reopen`.
#[derive(Serialize)]
pub struct ReopenOutcome {
    reopened: Id,
    /// Whether this command deprecated the old decision. It is false if that was deprecated
    /// already.
    deprecated: bool,
    new_id: Id,
    path: String,
}

impl Operation for Request {
    const ABOUT: About = About::new("reopen", "Take a decision up again, as a new draft")
        .examples(&["reopen ADR-001 --reason \"Traffic has doubled\""])
        .tool(Toolset::All, Effect::Alters, "Redraft a decision.");
    type Outcome = ReopenOutcome;

    /// Creates the new draft from the old decision's text, and deprecates the old decision if it is
    /// still in force, in one commit.
    fn run(&self, cx: &Context) -> Result<Answer<ReopenOutcome>> {
        let id = &self.id;
        let reason = self.reason.as_reason()?;
        let file = WorkingFile::read(cx, id)?;
        let unimported = Unimported::read(cx)?;
        let written = cx.write(&self.acting, Some(id), |edit| {
            let mut old = edit.load_edited(&file)?;
            check_can_reopen(edit, &old)?;
            let today = edit.now().day();
            let mut new = draft_successor(edit, &unimported, &old)?;
            new.append_section("Reopened", &format!("{today}, from {id}: {reason}"))?;
            edit.tx.put(&new)?;

            let deprecated = old.record().status.is_in_force();
            if deprecated {
                move_to(edit, &mut old, Status::Deprecated, &Gate::default())?;
                old.append_section(
                    "Deprecation",
                    &format!("{today}, reopened as {}: {reason}", new.id()),
                )?;
            }
            edit.save(&mut old)?;
            let subject = format!("reopen {id} as {}", new.id());
            let reopened = ReopenOutcome {
                reopened: id.clone(),
                deprecated,
                new_id: new.id().clone(),
                path: new.path,
            };
            Ok(Change::new(Action::Reopen, subject, reopened))
        })?;
        let next = step("edit").on(&written.answer.new_id);
        Ok(Answer::new(written.answer, next))
    }
}

/// Refuses an artifact that is not active, stale or deprecated, or that a draft has reopened
/// already.
fn check_can_reopen(edit: &LedgerEdit, old: &Artifact) -> Result<()> {
    let id = old.id();
    let record = old.record();
    let refuse = |message: String, fix: Hint| {
        Err(Error::new(ErrorCode::InvalidTransition, message, fix).with("id", id))
    };
    if !record.status.is_in_force() && record.status != Status::Deprecated {
        let fix = match old.header_text("superseded_by").and_then(|by| by.parse::<Id>().ok()) {
            Some(replacement) => step("get").on(&replacement),
            None if record.done.is_some() => step("update").on(id).flag("not-done"),
            None => step("edit").on(id),
        };
        return refuse(
            format!("{id} is {}, so there is no decision to reopen", record.status),
            fix,
        );
    }
    let catalog = edit.ledger().catalog()?;
    for (other, _) in catalog.incoming(id).filter(|(other, _)| other.record.status == Status::Draft)
    {
        if edit.ledger().artifact_at(&other.path)?.reopens().as_ref() == Some(id) {
            return refuse(
                format!("{id} is reopened already, as {}", other.id()),
                step("edit").on(other.id()),
            );
        }
    }
    Ok(())
}

/// Builds the draft that reopens `old`, with a new number and a link to it. It starts from the old
/// text, tags and files, since most of those will still apply.
fn draft_successor(
    edit: &mut LedgerEdit,
    unimported: &Unimported,
    old: &Artifact,
) -> Result<Artifact> {
    let record = old.record();
    let kind = record
        .kind
        .ok_or_else(|| Error::invalid(format!("{} is of a kind that has no numbers", old.id())))?;
    let old_title = record.title.trim_end_matches(" (reopened)");
    let title = Title::from_prose(&format!("{} (reopened)", shorten(old_title, 240)))?;
    let mut new = edit.new_draft(unimported, kind, &title, record.depth.known(), Some(""))?;

    let text = match old.body().split_once('\n') {
        Some((first, rest)) if first.starts_with("# ") => rest,
        _ => old.body(),
    };
    let heading = crate::model::artifact::heading(new.id(), &title);
    new.set_body(&format!("{heading}\n\n{}", text.trim_start()))?;
    new.set("tags", old.raw_tags())?;
    new.set("affected_files", &record.affected_files)?;
    new.set("reopens", old.id())?;
    new.add_link(&Link::new(Relation::BasedOn, old.id()))?;
    Ok(new)
}

renders!(ReopenOutcome, |outcome, out| {
    let retired = if outcome.deprecated { ", which is now deprecated," } else { "" };
    out.wrote(format_args!("Reopened {}{retired} as {}", outcome.reopened, outcome.new_id));
    say!(out, "File: {}", outcome.path);
});

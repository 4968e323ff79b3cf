//! The `renew` command, which records that a decision is still valid. That can extend its validity,
//! and it resets its drift. A claim is renewed by `claim` instead.

use crate::model::{Day, Note, Record, Status, Time};
use crate::operation::prelude::*;
use crate::services::amendment::Intent;
use crate::services::status_change::{Gate, mark_code_as_seen, move_to};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Why it is still valid; it is added to the body
    #[arg(long, value_name = "TEXT")]
    reason: Note,
    /// The last day on which it is valid; by default, that stays as it is
    #[arg(long, value_name = "DATE")]
    until: Option<Day>,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

/// The outcome of `renew`.
#[derive(Serialize)]
pub struct Renewed {
    id: Id,
    status: Status,
    valid_until: Option<Day>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("renew", "Record that a decision is still valid (for a claim, use `claim`)")
            .examples(&["renew ADR-001 --reason \"Measured again\" --until 2030-06-30"])
            .tool(
                Toolset::All,
                Effect::Rewrites,
                "Say that a decision (not a claim) is still valid.",
            );
    type Outcome = Renewed;

    /// Makes the decision active if it is not, records the time and the code's commit from which
    /// `drift` counts, and adds the reason to its body.
    fn run(&self, cx: &Context) -> Result<Answer<Renewed>> {
        let id = &self.id;
        let reason = self.reason.as_reason()?;
        let until = self.until;
        if let Some(until) = until.filter(|until| *until < cx.now().day()) {
            return Err(Error::invalid(format!("{until} is in the past")));
        }
        let file = WorkingFile::read(cx, id)?;
        let gate = Gate::prepare(cx, id, false)?;
        let written = cx.write(&self.acting, Some(id), |edit| {
            let mut artifact = edit.load_edited(&file)?;
            edit.intent = Intent::Renews;
            if until.is_none() {
                check_can_renew_without_date(artifact.record(), edit.now(), reason)?;
            }
            if artifact.record().status != Status::Active {
                move_to(edit, &mut artifact, Status::Active, &gate)?;
            }
            artifact.set("valid_until", until.or(artifact.record().valid_until))?;
            artifact.set("renewed_at", edit.now())?;
            mark_code_as_seen(edit, &mut artifact)?;
            let today = edit.now().day();
            let (when, subject) = match until {
                Some(until) => {
                    (format!("{today}, until {until}"), format!("extend {id} until {until}"))
                }
                None => (today.to_string(), format!("extend {id}")),
            };
            artifact.append_section("Renewal", &format!("{when}: {reason}"))?;
            edit.save(&mut artifact)?;
            edit.tx.reason = Some(reason.into());
            Ok(Change::new(Action::Extend, subject, artifact.record().valid_until))
        })?;
        let renewed =
            Renewed { id: id.clone(), status: Status::Active, valid_until: written.answer };
        Ok(Answer::new(renewed, if until.is_some() { step("stale") } else { step("drift") }))
    }
}

/// Refuses to renew a draft or an expired decision when no `--until` is given.
fn check_can_renew_without_date(record: &Record, now: Time, reason: &str) -> Result<()> {
    let id = &record.id;
    if record.status == Status::Draft {
        let message = format!("{id} is a draft, so there is no decision to renew");
        return Err(Error::new(ErrorCode::InvalidTransition, message, step("review").on(id)));
    }
    if record.is_expired(now) {
        let fix = step("renew").on(id).with("reason", reason).with("until", "<date>");
        return Err(
            Error::invalid(format!("{id} has expired, so give a new date with --until")).fix(fix)
        );
    }
    Ok(())
}

renders!(Renewed, |renewed, out| match renewed.valid_until {
    Some(day) => out.wrote(format_args!("{} is active until {day}", renewed.id)),
    None => out.wrote(format_args!("{} is still valid", renewed.id)),
});

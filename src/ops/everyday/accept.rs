//! `activate`: makes a draft an active decision.

use crate::ledger::Snapshot;
use crate::model::Status;
use crate::operation::prelude::*;
use crate::plan::text_digests;
use crate::services::status_change::{Gate, activate, move_to};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Skip the gate; this is recorded
    #[arg(long)]
    #[serde(default)]
    force: bool,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

#[derive(Serialize)]
pub struct Activated {
    artifact_id: Id,
    /// Whether the gate would have refused.
    forced: bool,
    must_errors: Vec<String>,
    message: String,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("activate", "Accept a draft, which makes it active (also: accept)")
            .alias("accept")
            .examples(&["activate PRD-001"])
            .tool(Toolset::Default, Effect::Ensures, "Accept a draft that passes the gate.");
    type Outcome = Activated;

    fn run(&self, cx: &Context) -> Result<Answer<Activated>> {
        let id = &self.id;
        let file = WorkingFile::read(cx, id)?;
        let gate = Gate::approach(cx, id, self.force)?;
        let written = cx.write(&self.acting, Some(id), |edit| {
            let mut artifact = edit.load_edited(&file)?;
            let is_amended =
                artifact.record().status == Status::Active && text_digests::is_amended(&artifact);
            let skipped = match is_amended {
                true => activate(edit, &mut artifact, &gate)?,
                false => move_to(edit, &mut artifact, Status::Active, &gate)?,
            };
            edit.save(&mut artifact)?;
            let how = if skipped.is_empty() { "" } else { " by force" };
            Ok(Change::new(Action::Activate, format!("activate {id}{how}"), skipped))
        })?;
        let must_errors: Vec<String> =
            written.answer.into_iter().map(|obstacle| obstacle.message).collect();
        let message = match must_errors.len() {
            0 => format!("Activated {id}"),
            skipped => format!("Activated {id} by force, past {}", count(skipped, "obstacle")),
        };
        let activated = Activated {
            artifact_id: id.clone(),
            forced: !must_errors.is_empty(),
            must_errors,
            message,
        };
        let cites_evidence = |after: Snapshot| {
            Some(after.history().next()?.ok()?.revision.event?.evidence.is_some())
        };
        let goes_by_evidence = written.after.ok().and_then(cites_evidence).unwrap_or(false);
        Ok(Answer::new(
            activated,
            if goes_by_evidence { step("score").on(id) } else { Hint::default() },
        ))
    }
}

renders!(Activated, |activated, out| {
    out.wrote(&activated.message);
    for obstacle in &activated.must_errors {
        say!(out, "  {obstacle}");
    }
});

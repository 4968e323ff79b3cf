//! The `accept` command, also named `activate`, which takes a draft through the gate and makes it
//! active.

use crate::ledger::Snapshot;
use crate::model::Status;
use crate::operation::prelude::*;
use crate::plan::gate::will_supersede;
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

/// The outcome of `accept`.
#[derive(Serialize)]
pub struct Accepted {
    artifact_id: Id,
    /// Whether the gate would have refused.
    forced: bool,
    /// The gate's obstacles that `--force` bypassed.
    must_errors: Vec<String>,
    message: String,
    /// The decisions that it was written to replace.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    superseded: Vec<Id>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("accept", "Accept a draft, which makes it active (also: activate)")
            .alias("activate")
            .tool_name("activate")
            .examples(&["accept PRD-001"])
            .tool(Toolset::Default, Effect::Ensures, "Accept a draft that passes the gate.");
    type Outcome = Accepted;

    /// Records the working file's edits, and takes the artifact through the gate. An artifact that
    /// is active but amended is accepted again.
    fn run(&self, cx: &Context) -> Result<Answer<Accepted>> {
        let id = &self.id;
        let file = WorkingFile::read(cx, id)?;
        let gate = Gate::prepare(cx, id, self.force)?;
        let written = cx.write(&self.acting, Some(id), |edit| {
            let mut artifact = edit.load_edited(&file)?;
            let to_supersede = will_supersede(&artifact);
            let is_amended =
                artifact.record().status == Status::Active && text_digests::is_amended(&artifact);
            let bypassed = match is_amended {
                true => activate(edit, &mut artifact, &gate)?,
                false => move_to(edit, &mut artifact, Status::Active, &gate)?,
            };
            edit.save(&mut artifact)?;
            let how = if bypassed.is_empty() { "" } else { " by force" };
            Ok(Change::new(
                Action::Activate,
                format!("activate {id}{how}"),
                (bypassed, to_supersede),
            ))
        })?;
        let (bypassed, superseded) = written.answer;
        let must_errors: Vec<String> =
            bypassed.into_iter().map(|obstacle| obstacle.message).collect();
        let message = match must_errors.len() {
            0 => format!("Accepted {id}"),
            bypassed => format!("Accepted {id} by force, despite {}", count(bypassed, "obstacle")),
        };
        let accepted = Accepted {
            artifact_id: id.clone(),
            forced: !must_errors.is_empty(),
            must_errors,
            message,
            superseded,
        };
        let cites_evidence = written.after.is_ok_and(|after| last_commit_cites_evidence(&after));
        let next = if cites_evidence { step("score").on(id) } else { Hint::default() };
        Ok(Answer::new(accepted, next))
    }
}

/// Whether the ledger's newest commit names evidence as its grounds.
fn last_commit_cites_evidence(ledger: &Snapshot) -> bool {
    let Some(Ok(recorded)) = ledger.history().next() else { return false };
    recorded.info.event.is_some_and(|event| event.evidence.is_some())
}

renders!(Accepted, |accepted, out| {
    out.wrote(&accepted.message);
    out.items("It supersedes", &accepted.superseded);
    for obstacle in &accepted.must_errors {
        say!(out, "  {obstacle}");
    }
});

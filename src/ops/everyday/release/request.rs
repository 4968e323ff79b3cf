//! The arguments of `release`, and the check that they ask for just one way of ending a claim.

use crate::model::usage::AttemptCost;
use crate::model::{Agent, Note};
use crate::operation::prelude::*;
use crate::services::grant_claim::Ids;
use crate::services::submission::CodeLocation;

#[derive(Args, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    #[command(flatten)]
    #[serde(flatten)]
    pub ids: Ids,
    #[command(flatten)]
    #[serde(flatten)]
    pub ending: Endings,
    /// For the next holder, or on the finished work
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: Option<Note>,
    #[command(flatten)]
    #[serde(flatten)]
    pub whereabouts: CodeLocation,
    /// Release another agent's claim; this is recorded
    #[arg(long)]
    #[serde(default)]
    pub force: bool,
    // What the attempt has cost, which only a worker of `run` gives.
    #[arg(skip)]
    #[serde(default)]
    #[schemars(skip)]
    pub cost: AttemptCost,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: ActorArgs,
}

// The flags that say how a claim ends. At most one may be given.
#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Endings {
    /// The work is finished: never hand it out again
    #[arg(long)]
    pub done: bool,
    /// The work is submitted, and waits to be merged
    #[arg(long)]
    pub review: bool,
    /// This attempt failed; after too many, the work is put on hold
    #[arg(long)]
    pub failed: bool,
    /// Put the work on hold, for example to ask a question
    #[arg(long, value_name = "REASON", allow_hyphen_values = true)]
    pub hold: Option<Note>,
    /// Pass the claim to this agent
    #[arg(long, value_name = "AGENT")]
    pub to: Option<Agent>,
}

/// A way of ending a claim. Each but `Plain` is chosen by the flag of the same name.
#[derive(Clone, Copy)]
pub(super) enum Ending<'r> {
    /// The claim ends, and nothing is said about the work.
    Plain,
    Done,
    Review,
    Failed,
    Hold(&'r Note),
    To(&'r Agent),
}

impl Endings {
    /// Returns the ending of each flag that was given.
    fn chosen(&self) -> Vec<Ending<'_>> {
        let flags = [
            (self.done, Ending::Done),
            (self.review, Ending::Review),
            (self.failed, Ending::Failed),
        ];
        let flags = flags.into_iter().filter_map(|(is_set, ending)| is_set.then_some(ending));
        flags
            .chain(self.hold.iter().map(Ending::Hold))
            .chain(self.to.iter().map(Ending::To))
            .collect()
    }
}

impl Ending<'_> {
    /// Returns the action that the ledger's commit records for this ending.
    pub fn action(self) -> Action {
        match self {
            Self::Plain => Action::Release,
            Self::Done => Action::Finish,
            Self::Review => Action::Submit,
            Self::Failed => Action::Fail,
            Self::Hold(_) => Action::Hold,
            Self::To(_) => Action::Pass,
        }
    }
}

impl Request {
    /// Returns the one ending that the flags ask for. Refuses several endings, `--force` with an
    /// ending, and a branch or a commit without one.
    pub(super) fn ending(&self) -> Result<Ending<'_>> {
        if let Some(reason) = &self.ending.hold {
            reason.as_reason()?;
        }
        let mut chosen = self.ending.chosen();
        let fault = match chosen[..] {
            [_, _, ..] => "a claim ends in one way: give one of done, review, failed, hold and to",
            [_] if self.force => "force only frees a claim; the holder says how the work ended",
            [] if self.whereabouts.is_given() => {
                "a branch or a commit goes with done, review, failed, hold or to"
            }
            _ => return Ok(chosen.pop().unwrap_or(Ending::Plain)),
        };
        Err(Error::invalid(fault).fix(step("release").flag("help")))
    }
}

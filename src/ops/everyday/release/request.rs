//! What `release` is asked to do.

use crate::model::{Agent, Note};
use crate::operation::prelude::*;
use crate::services::grant_claim::Ids;
use crate::services::submission::Whereabouts;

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
    pub whereabouts: Whereabouts,
    /// Release another agent's claim; this is recorded
    #[arg(long)]
    #[serde(default)]
    pub force: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: ActorArgs,
}

// At most one may be given.
#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Endings {
    /// The work is finished: never hand it out again
    #[arg(long)]
    pub done: bool,
    /// The work is submitted, and waits to be merged
    #[arg(long)]
    pub review: bool,
    /// This attempt failed; after too many, the work is held
    #[arg(long)]
    pub failed: bool,
    /// Park the work, as with a question
    #[arg(long, value_name = "REASON", allow_hyphen_values = true)]
    pub hold: Option<Note>,
    /// Pass the claim to this agent
    #[arg(long, value_name = "AGENT")]
    pub to: Option<Agent>,
}

#[derive(Clone, Copy)]
pub(super) enum Ending<'r> {
    Plain,
    Done,
    Review,
    Failed,
    Hold(&'r Note),
    To(&'r Agent),
}

impl Endings {
    fn given(&self) -> Vec<Ending<'_>> {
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
    pub(super) fn ending(&self) -> Result<Ending<'_>> {
        self.ending.hold.as_ref().map(Note::as_reason).transpose()?;
        let mut given = self.ending.given();
        let fault = match given[..] {
            [_, _, ..] => "a claim ends in one way: give one of done, review, failed, hold and to",
            [_] if self.force => "force only frees a claim; the holder says how the work ended",
            [] if self.whereabouts.is_given() => {
                "a branch or a commit goes with done, review, failed, hold or to"
            }
            _ => return Ok(given.pop().unwrap_or(Ending::Plain)),
        };
        Err(Error::invalid(fault).fix(step("release").flag("help")))
    }
}

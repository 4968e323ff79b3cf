//! The messages between a supervisor and its processes: the events that a worker or a lander
//! reports, and the orders that it receives.

use serde::{Deserialize, Serialize};

use crate::model::usage::Usage;
use crate::model::{Action, Agent, ErrorCode, Id};

/// A report from a worker or a lander, for its supervisor or for the terminal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum WorkerEvent {
    /// A line of text that says what has happened.
    Message(String),
    /// What the process is busy with from now on.
    Status(String),
    /// The worker asks to start another attempt, and waits for the answer.
    AsksToBegin,
    /// The worker has claimed a task, and starts an attempt.
    Began,
    /// A coding agent has used this much more.
    Used(Usage),
    Ended(AttemptResult),
    /// The process exits because of this error.
    Quit {
        code: ErrorCode,
        message: String,
        fix: String,
    },
}

/// The result of one attempt at a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptResult {
    pub id: Id,
    pub exit_code: u8,
    /// The ledger action that ended the claim.
    pub action: Action,
}

keywords! {
    /// An instruction from a supervisor, sent as one line on a member's stdin.
    pub enum SupervisorOrder("order") {
        Begin = "begin",
        DoNotBegin = "do_not_begin",
        /// The lander is to end once its queue is empty. A worker is to wait for no lander.
        WindDown = "wind_down",
        /// A worker is to finish its attempt, and take no more work.
        Drain = "drain",
    }
}

/// A receiver of a run's events, such as the terminal or the pipe to a supervisor.
pub trait EventSink: Send + Sync {
    /// Handles one event. `member` names the process of a fleet that the event comes from.
    fn hear(&self, member: Option<&Agent>, event: &WorkerEvent);

    /// Shows how many of the plan's items are done.
    fn progress(&self, _done: usize, _total: usize) {}
}

//! What a worker or a lander tells of its work, and what its supervisor tells it.

use serde::{Deserialize, Serialize};

use crate::model::{Action, Agent, ErrorCode, Id};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum WorkerEvent {
    /// An event, in one line.
    Message(String),
    /// What it is busy with from now on.
    Status(String),
    /// It would like to start another attempt, and waits for the answer.
    AsksToBegin,
    Began,
    Ended(Ended),
    /// It cannot go on.
    Quit {
        code: ErrorCode,
        message: String,
        fix: String,
    },
}

/// How an attempt ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ended {
    pub id: Id,
    pub exit_code: u8,
    /// What ended the claim.
    pub action: Action,
}

keywords! {
    pub enum Order("order") {
        Begin = "begin",
        DoNotBegin = "do_not_begin",
        /// The lander is to end once its queue is empty. A worker is to wait for no lander.
        WindDown = "wind_down",
        /// A worker is to finish its attempt, and take no more work.
        Drain = "drain",
    }
}

/// Whoever is shown the news.
pub trait EventSink: Send + Sync {
    /// `who` is the member of a fleet that it is about.
    fn hear(&self, who: Option<&Agent>, news: &WorkerEvent);

    /// How much of the plan is done.
    fn progress(&self, _done: usize, _total: usize) {}
}

//! Pauses all of a clone's workers that use one coding agent, while its provider cannot serve.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::control::RunControl;
use super::events::WorkerEvent;
use crate::coding_agents::CodingAgent;
use crate::model::time::{DAY, format_span};
use crate::model::{Result, Time};
use crate::operation::context::Context;
use crate::sys::files::{age, remove_tree};

const FOLDER: &str = "paused";
const FIRST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// The longest limits last a week, so a later reset is taken to be a mistake.
const LATEST_RESET: i64 = 8 * DAY;

/// A pause in the use of one coding agent, as its file in the git directory has it.
#[derive(Serialize, Deserialize)]
struct Pause {
    cause: String,
    /// The time at which the provider has said that its limit lifts.
    until: Option<Time>,
    /// The least length of the pause, counted from when the file was written. It doubles for as
    /// long as the provider keeps failing.
    length: Duration,
}

fn file_name(agent: CodingAgent) -> String {
    format!("{FOLDER}/{agent}")
}

/// Returns the agent's last pause, and whether it still lasts.
fn read(cx: &Context, agent: CodingAgent) -> Option<(Pause, bool)> {
    let state = cx.repo().shared_state();
    let pause: Pause = serde_json::from_slice(&state.read(&file_name(agent))?).ok()?;
    let is_young = age(&state.path(&file_name(agent))).is_some_and(|age| age < pause.length);
    let lasts = is_young || pause.until.is_some_and(|until| cx.now() < until);
    Some((pause, lasts))
}

pub fn is_paused(cx: &Context, agent: CodingAgent) -> bool {
    matches!(read(cx, agent), Some((_, true)))
}

/// Starts a pause, unless another worker has just done so for the same trouble.
pub fn begin(cx: &Context, agent: CodingAgent, cause: &str, resets_at: Option<Time>) -> Result<()> {
    let until = resets_at.filter(|at| (1..LATEST_RESET).contains(&at.since(cx.now())));
    let length = match read(cx, agent) {
        Some((earlier, true)) if until <= earlier.until => return Ok(()),
        Some((earlier, _)) => earlier.length.saturating_mul(2).min(LONGEST_PAUSE),
        None => FIRST_PAUSE,
    };
    let pause =
        serde_json::to_vec(&Pause { cause: cause.into(), until, length }).unwrap_or_default();
    let written = cx.repo().shared_state().write(&file_name(agent), &pause);
    written.map_err(|error| crate::model::Error::storage("note a pause", error))
}

/// Notes that the provider serves again, so that the next pause starts short.
pub fn note_success(cx: &Context, agent: CodingAgent) {
    if matches!(read(cx, agent), Some((_, false))) {
        let _ = std::fs::remove_file(cx.repo().shared_state().path(&file_name(agent)));
    }
}

/// Forgets all pauses, since the person who starts a run may have changed their plan or account.
pub fn forget_all(cx: &Context) {
    let _ = remove_tree(&cx.repo().shared_state().path(FOLDER));
}

/// Waits for as long as the agent is paused, the run is not stopped, and `keep_waiting` agrees.
pub fn wait(
    agent: CodingAgent,
    control: &mut RunControl,
    keep_waiting: impl Fn(&mut RunControl) -> bool,
) {
    let cx = control.cx;
    let mut has_told = false;
    while let Some((pause, true)) = read(cx, agent)
        && !control.is_stopped()
        && keep_waiting(control)
    {
        if !std::mem::replace(&mut has_told, true) {
            let how_long = match pause.until {
                Some(until) => format!("until {until}"),
                None => format!("for {}", format_span(pause.length.as_secs() as i64)),
            };
            control
                .tell(format!("pausing {how_long}, since {agent} is unavailable: {}", pause.cause));
            control.report(WorkerEvent::Status(format!("waiting for {agent} {how_long}")));
        }
        control.pause(Duration::from_millis(500));
    }
}

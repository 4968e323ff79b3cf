//! Makes a clone that keeps winning the race to push pause, so that others get through. The last
//! clone to win always has the freshest mirror, so one that writes in a loop would win for ever.
//! After a few wins in a row it rests, for long enough that a rival can fetch and push.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use crate::git::ObjectId;
use crate::ledger::history::event_of;
use crate::ledger::store::Store;
use crate::model::Time;
use crate::sys::Deadline;

const FILE: &str = "streak.json";
/// The number of wins in a row after which a clone rests.
const MOST_WINS: u32 = 5;
/// The number of wins in a row after which a clone rests where offers are in use. The rest is then
/// only for the sake of a clone that cannot make them, such as one that signs.
const MOST_WINS_WITH_OFFERS: u32 = 12;
/// The length of a rest, in round trips. A rival's fetch and push take two, and it may be in the
/// middle of a failed try when we stop.
const ROUND_TRIPS_OF_REST: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(15);

/// A record of this clone's latest run of accepted pushes, each on top of the one before and with
/// no pause in which another clone could have pushed.
#[derive(Serialize, Deserialize)]
struct ConsecutiveWins {
    wins: u32,
    /// Whether the clone must rest before its next push.
    is_due: bool,
    /// The tip that the last push left.
    tip: String,
    /// When the last push was accepted.
    at: Time,
    /// The shortest time that one of the pushes took, since one slow push says little.
    round_trip: Duration,
}

impl ConsecutiveWins {
    /// Loads the saved run of wins, if it ends at `tip`. Returns None if another clone has written
    /// since, or there has been time for one to. `time_spent` is time since then that does not
    /// count as idle.
    fn load_ending_at(store: &Store, tip: Option<ObjectId>, time_spent: Duration) -> Option<Self> {
        let streak: Self = serde_json::from_slice(&store.release_state().read(FILE)?).ok()?;
        let idle = store.now().since(streak.at) - time_spent.as_secs() as i64;
        let is_unbroken =
            streak.tip == tip?.to_string() && idle <= streak.rest().as_secs() as i64 + 1;
        is_unbroken.then_some(streak)
    }

    /// Returns how long to rest.
    fn rest(&self) -> Duration {
        self.round_trip.saturating_mul(ROUND_TRIPS_OF_REST).min(LONGEST_REST)
    }
}

/// Records that the remote accepted our push of `batch`, and whether a rest is now due.
pub(super) fn note_win(store: &Store, batch: &Batch, round_trip: Duration, has_offers: bool) {
    let Some(tip) = batch.head else { return };
    let before = ConsecutiveWins::load_ending_at(store, batch.base, round_trip)
        .filter(|streak| !streak.is_due);
    let wins = before.as_ref().map_or(0, |streak| streak.wins) + 1;
    let streak = ConsecutiveWins {
        wins,
        is_due: wins >= if has_offers { MOST_WINS_WITH_OFFERS } else { MOST_WINS },
        tip: tip.to_string(),
        at: store.now(),
        round_trip: before.map_or(round_trip, |streak| streak.round_trip.min(round_trip)),
    };
    // A failure is ignored: without the file, this clone only fails to rest.
    if let Ok(bytes) = serde_json::to_vec(&streak) {
        let _ = store.release_state().write(FILE, &bytes);
    }
}

/// Sleeps if this clone has won too many pushes in a row, for at most a quarter of the time left.
pub(super) fn rest_if_due(store: &Store, tip: Option<ObjectId>, deadline: &Deadline) {
    let due =
        ConsecutiveWins::load_ending_at(store, tip, Duration::ZERO).filter(|streak| streak.is_due);
    if let Some(streak) = due {
        let rest = streak.rest().min(deadline.left() / 4);
        tracing::debug!("we have won {} pushes running, so we rest for {rest:.0?}", streak.wins);
        deadline.sleep(rest);
    }
}

/// Whether one agent wrote the last two commits. It will rest soon, so a loser should keep trying,
/// and not back off as it would among many writers.
pub(super) fn has_one_recent_writer(store: &Store, tip: Option<ObjectId>) -> bool {
    let Some(Ok(commit)) = tip.map(|tip| store.objects().commit(tip)) else { return false };
    let mut agents =
        commit.first_parents().take(2).map(|commit| Some(event_of(&commit.ok()?)?.agent));
    let last = agents.next().flatten();
    let previous = agents.next().flatten();
    last.is_some() && last == previous
}

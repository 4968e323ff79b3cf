//! The last clone to win always has the freshest mirror, so one that writes in a loop would win for
//! ever. After a few wins running it rests, for long enough that a rival can fetch and push.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::batch::Batch;
use crate::git::ObjectId;
use crate::ledger::history::event_of;
use crate::ledger::store::Store;
use crate::model::Time;
use crate::sys::Deadline;

const FILE: &str = "streak.json";
const MOST_WINS: u32 = 5;
/// With offers, the rest is only for a clone that cannot make them, such as one that signs.
const MOST_WINS_WITH_OFFERS: u32 = 12;
/// A rival's fetch and push take two, and it may be in the middle of a failed try when we stop.
const ROUND_TRIPS_OF_REST: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(15);

/// This clone's latest pushes, each on top of the one before and with no pause worth the name.
#[derive(Serialize, Deserialize)]
struct Streak {
    wins: u32,
    is_due: bool,
    tip: String,
    at: Time,
    /// The shortest, since one slow push says little.
    round_trip: Duration,
}

impl Streak {
    /// None if another clone has written since, or there has been time for one to.
    fn leading_to(store: &Store, tip: Option<ObjectId>, meanwhile: Duration) -> Option<Self> {
        let streak: Self = serde_json::from_slice(&store.own_state().read(FILE)?).ok()?;
        let idle = store.now().since(streak.at) - meanwhile.as_secs() as i64;
        (streak.tip == tip?.to_string() && idle <= streak.rest().as_secs() as i64 + 1)
            .then_some(streak)
    }

    fn rest(&self) -> Duration {
        self.round_trip.saturating_mul(ROUND_TRIPS_OF_REST).min(LONGEST_REST)
    }
}

pub(super) fn note_win(store: &Store, batch: &Batch, round_trip: Duration, has_offers: bool) {
    let Some(tip) = batch.head else { return };
    let before = Streak::leading_to(store, batch.base, round_trip).filter(|streak| !streak.is_due);
    let wins = before.as_ref().map_or(0, |streak| streak.wins) + 1;
    let streak = Streak {
        wins,
        is_due: wins >= if has_offers { MOST_WINS_WITH_OFFERS } else { MOST_WINS },
        tip: tip.to_string(),
        at: store.now(),
        round_trip: before.map_or(round_trip, |streak| streak.round_trip.min(round_trip)),
    };
    // Without the file we are only less polite.
    if let Ok(bytes) = serde_json::to_vec(&streak) {
        let _ = store.own_state().write(FILE, &bytes);
    }
}

pub(super) fn rest_if_due(store: &Store, tip: Option<ObjectId>, deadline: &Deadline) {
    let due = Streak::leading_to(store, tip, Duration::ZERO).filter(|streak| streak.is_due);
    if let Some(streak) = due {
        let rest = streak.rest().min(deadline.left() / 4);
        tracing::debug!("we have won {} pushes running, so we rest for {rest:.0?}", streak.wins);
        deadline.sleep(rest);
    }
}

/// Whether one agent wrote the last two commits. It will rest soon, so a loser should keep trying
/// rather than back off as it would in a crowd.
pub(super) fn has_one_recent_writer(store: &Store, tip: Option<ObjectId>) -> bool {
    let Some(Ok(commit)) = tip.map(|tip| store.objects().commit(tip)) else { return false };
    let mut agents =
        commit.first_parents().take(2).map(|commit| Some(event_of(&commit.ok()?)?.agent));
    matches!((agents.next(), agents.next()), (Some(Some(last)), Some(Some(before))) if last == before)
}

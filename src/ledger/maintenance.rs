//! Starts git's automatic maintenance now and then, since libgit2 never packs objects.

use super::history::event_of;
use super::store::Store;
use super::temporary_refs;
use crate::git::{ObjectId, gc};

/// How many commits lie between two runs. They make about 1,300 loose objects; git's own threshold
/// decides whether that is enough.
const COMMITS_BETWEEN: u64 = 256;

/// Deletes abandoned temporary refs and starts git's maintenance in the background, if the ledger
/// has passed a multiple of `COMMITS_BETWEEN` commits in moving from `from` to `to`. Call it
/// whenever the local ref moves.
pub fn start_if_due(store: &Store, from: Option<ObjectId>, to: ObjectId) {
    let period = |id: ObjectId| {
        let event = event_of(&store.objects().commit(id).ok()?)?;
        Some(event.sequence / COMMITS_BETWEEN)
    };
    if from.is_some_and(|from| period(from) < period(to)) {
        for name in temporary_refs::abandoned(store) {
            let _ = store.repo.refs().delete(&name);
        }
        gc::start_maintenance(&store.repo);
    }
}

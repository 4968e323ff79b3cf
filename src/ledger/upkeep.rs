//! libgit2 never packs, so now and then git is asked to do its own automatic upkeep.

use super::history::event_of;
use super::home::FETCH_REFS;
use super::store::Store;
use crate::git::{ObjectId, program};
use crate::model::time::DAY;

/// About 1,300 loose objects; git's own threshold decides whether that is enough.
const COMMITS_BETWEEN: u64 = 256;

/// Called whenever the local ref moves. The work happens off the command's path.
pub fn consider(store: &Store, from: Option<ObjectId>, to: ObjectId) {
    let period = |id: ObjectId| {
        let event = event_of(&store.objects().commit(id).ok()?)?;
        Some(event.sequence / COMMITS_BETWEEN)
    };
    if from.is_some_and(|from| period(from) < period(to)) {
        delete_abandoned_refs(store);
        program::start_maintenance(&store.repo);
    }
}

/// Commands that were killed while fetching leave refs behind. Each has its time in its name.
fn delete_abandoned_refs(store: &Store) {
    let refs = store.repo.refs();
    let made_at =
        |name: &str| name.strip_prefix(FETCH_REFS)?.split('-').next()?.parse::<i64>().ok();
    for name in refs.starting_with(FETCH_REFS) {
        if made_at(&name).is_some_and(|time| time < store.now().unix() - DAY) {
            let _ = refs.delete(&name);
        }
    }
}

//! libgit2 never packs, so now and then git is asked to do its own automatic upkeep.

use super::history::event_of;
use super::store::Store;
use super::temporary_refs;
use crate::git::{ObjectId, gc};

/// About 1,300 loose objects; git's own threshold decides whether that is enough.
const COMMITS_BETWEEN: u64 = 256;

/// Called whenever the local ref moves. The work happens off the command's path.
pub fn consider(store: &Store, from: Option<ObjectId>, to: ObjectId) {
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

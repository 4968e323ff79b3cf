//! Refs that last for one command.

use super::home::TEMPORARY_REFS;
use super::store::Store;
use crate::git::{ObjectId, RefSwap, retry_during_gc};
use crate::model::time::DAY;

/// A group of refs with a unique prefix, which are deleted when this is dropped. Their names have
/// the time in them, so that those of a command that was killed can be cleared away later.
pub struct TemporaryRefs<'s> {
    store: &'s Store,
    pub prefix: String,
}

impl<'s> TemporaryRefs<'s> {
    pub fn new(store: &'s Store) -> Self {
        let unique = uuid::Uuid::new_v4().simple();
        Self { store, prefix: format!("{TEMPORARY_REFS}{}-{unique}-", store.now().unix()) }
    }

    /// Makes a ref that keeps a commit from `git gc`. A failure is only logged, since the commit is
    /// still very likely to survive.
    pub fn keep(&self, commit: ObjectId) {
        let name = format!("{}{}", self.prefix, commit.short());
        let result = retry_during_gc(|| self.store.repo.refs().swap(&name, None, commit));
        if !matches!(result, Ok(RefSwap::Done)) {
            tracing::debug!("could not make {name}: {result:?}");
        }
    }
}

impl Drop for TemporaryRefs<'_> {
    fn drop(&mut self) {
        let refs = self.store.repo.refs();
        for name in refs.starting_with(&self.prefix) {
            // Another writer may have the lock on all refs for a moment.
            let _ = retry_during_gc(|| refs.delete(&name));
        }
    }
}

/// Returns the names of the temporary refs that are over a day old.
pub fn abandoned(store: &Store) -> Vec<String> {
    let made_at =
        |name: &str| name.strip_prefix(TEMPORARY_REFS)?.split('-').next()?.parse::<i64>().ok();
    let mut names = store.repo.refs().starting_with(TEMPORARY_REFS);
    names.retain(|name| made_at(name).is_some_and(|time| time < store.now().unix() - DAY));
    names
}

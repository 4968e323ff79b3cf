//! libgit2 never packs, so now and then git is asked to do its own automatic upkeep.

use git2::Oid;

use super::Ledger;
use super::history::event_of;
use super::remote::FETCH_REFS;
use crate::model::time::DAY;
use crate::sys::group;

/// About 1,300 loose objects; git's own threshold decides whether that is enough.
const COMMITS_BETWEEN: u64 = 256;

impl Ledger {
    /// Called whenever the local ref moves. The work happens off the command's path.
    pub(super) fn consider_upkeep(&self, from: Option<Oid>, to: Oid) {
        let period = |id: Oid| {
            Some(event_of(&self.repo.git.find_commit(id).ok()?)?.sequence / COMMITS_BETWEEN)
        };
        if from.is_none_or(|from| period(from) >= period(to)) {
            return;
        }
        for name in self.abandoned_fetch_refs() {
            let _ =
                self.repo.git.find_reference(&name).and_then(|mut reference| reference.delete());
        }
        if self.repo.flag("maintenance.auto") != Some(false) {
            let _ = group::spawn_detached(self.repo.command().args([
                "maintenance",
                "run",
                "--auto",
                "--quiet",
            ]));
        }
    }

    /// Left by commands that were killed while fetching. Each has its time in its name.
    fn abandoned_fetch_refs(&self) -> Vec<String> {
        let Ok(mut refs) = self.repo.git.references_glob(&format!("{FETCH_REFS}*")) else {
            return Vec::new();
        };
        let made_at =
            |name: &str| name.strip_prefix(FETCH_REFS)?.split('-').next()?.parse::<i64>().ok();
        let old = |name: &&str| made_at(name).is_some_and(|time| time < self.now().unix() - DAY);
        refs.names().flatten().filter(old).map(String::from).collect()
    }
}

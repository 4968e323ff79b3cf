//! The remote that keeps a shared ledger, under either of its two names.

use std::cell::Cell;

use super::home::{FETCH_REFS, Home, REF};
use super::membership::Choice;
use super::store::Store;
use super::transport::{Transport, unreachable};
use crate::git::url::redact;
use crate::git::{Address, Fetch, ObjectId, Push, RefUpdate, Remote, Repo};
use crate::model::layout::META;
use crate::model::{Code, Error, Result};
use crate::sys::Deadline;

pub struct LedgerRemote<'s> {
    store: &'s Store,
    /// A remote's name or a URL, as the settings have it.
    pub configured: String,
    git: Remote<'s>,
    home: Cell<Home>,
    /// The last fetch found a code branch called `forgeplan`.
    branch_is_code: Cell<bool>,
}

/// What the remote has under each name.
struct Tips {
    at_ref: Option<ObjectId>,
    at_branch: Option<ObjectId>,
}

impl<'s> LedgerRemote<'s> {
    pub fn new(store: &'s Store, configured: &str, home: Home) -> Result<Self> {
        let address = follow_clones(&store.repo, Address::resolve(&store.repo, configured)?)?;
        Ok(Self {
            store,
            configured: configured.to_owned(),
            git: Remote::new(&store.repo, address, &*store.progress, store.options.attended),
            home: Cell::new(home),
            branch_is_code: Cell::new(false),
        })
    }

    pub fn as_choice(&self) -> Choice {
        Choice::Shared { remote: self.configured.clone(), home: self.home() }
    }

    pub fn branch_is_code(&self) -> bool {
        self.branch_is_code.get()
    }

    pub fn rehearse_push(
        &self,
        commit: ObjectId,
        lease: Option<ObjectId>,
        deadline: &Deadline,
    ) -> Push {
        self.git.rehearse_push(RefUpdate { name: self.home().ref_name(), commit, lease }, deadline)
    }

    fn fetch_both_names(&self, deadline: &Deadline) -> Result<Tips> {
        let unique = uuid::Uuid::new_v4().simple();
        let prefix = format!("{FETCH_REFS}{}-{unique}-", self.store.now().unix());
        // A missing ref fails a fetch, but a glob that matches nothing does not. These two globs
        // match the ledger's names with an empty `*`, and hardly anything else.
        let refspecs = [
            format!("+refs/forgeplan/ma*in:{prefix}ref*"),
            format!("+refs/heads/forg*eplan:{prefix}branch*"),
        ];
        let have = self.store.tip()?.map(|_| REF);
        self.store.progress.waiting(&self.name());
        let fetched =
            self.git.fetch(&Fetch { refspecs: &refspecs, namespace: FETCH_REFS, have }, deadline);

        let refs = self.store.repo.refs();
        let at_ref = refs.tip(&format!("{prefix}ref"))?;
        let at_branch = refs.tip(&format!("{prefix}branch"))?;
        for name in refs.starting_with(&prefix) {
            let _ = refs.delete(&name);
        }
        fetched?.map_err(|words| unreachable(&self.name(), &words))?;
        Ok(Tips { at_ref, at_branch })
    }

    /// A branch called `forgeplan` may just as well hold code.
    fn is_ledger(&self, branch: ObjectId) -> bool {
        let objects = self.store.objects();
        let meta = objects.commit(branch).and_then(|commit| commit.node(META));
        if matches!(meta, Ok(Some(_))) {
            return true;
        }
        let ours = self.store.tip().ok().flatten();
        ours.is_some_and(|ours| objects.contains(Some(branch), ours).unwrap_or(false))
    }
}

impl Transport for LedgerRemote<'_> {
    fn name(&self) -> String {
        redact(&self.configured)
    }

    fn home(&self) -> Home {
        self.home.get()
    }

    fn fetch(&self, deadline: &Deadline) -> Result<Option<ObjectId>> {
        let Tips { at_ref, at_branch } = self.fetch_both_names(deadline)?;
        let ledger_branch = at_branch.filter(|tip| self.is_ledger(*tip));
        self.branch_is_code.set(at_branch != ledger_branch);
        match (at_ref, ledger_branch) {
            (Some(_), Some(_)) => {
                let name = self.name();
                let branch = Home::Branch.ref_name();
                return Err(Error::new(
                    Code::LedgerDiverged,
                    format!("{name} has two ledgers, at {REF} and at {branch}"),
                    format!("agree on one and delete the other, as in `git push {name} :{branch}`"),
                ));
            }
            (Some(_), None) => self.home.set(Home::Ref),
            (None, Some(_)) => self.home.set(Home::Branch),
            (None, None) => {}
        }
        Ok(at_ref.or(ledger_branch))
    }

    fn push(&self, commit: ObjectId, lease: Option<ObjectId>, deadline: &Deadline) -> Push {
        self.store.progress.waiting(&self.name());
        self.git.push(RefUpdate { name: self.home().ref_name(), commit, lease }, deadline)
    }
}

/// A clone on this disk holds only a mirror if its ledger is shared, so we go where it goes.
fn follow_clones(repo: &Repo, mut address: Address) -> Result<Address> {
    const MOST_HOPS: usize = 8;
    for _ in 0..MOST_HOPS {
        let Some(clone) = address.local_path(repo).and_then(|path| Repo::at(&path)) else { break };
        let Choice::Shared { remote, .. } = Choice::of(&clone) else { break };
        address = Address::resolve(&clone, &remote)?.absolute(&clone);
    }
    Ok(address)
}

//! Fetches and pushes a shared ledger, which its remote keeps under one of two names: a ref or a
//! branch.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use super::history::event_of;
use super::home::{Home, OFFER_REFS, REF, TEMPORARY_REFS};
use super::lock::WriteLock;
use super::membership::LedgerChoice;
use super::store::Store;
use super::temporary_refs::TemporaryRefs;
use super::transport::{Fetched, OfferRef, Transport, Wanted, fetch_error};
use crate::git::url::redact;
use crate::git::{
    Address, Advertisement, Cause, Fetch, GitFailure, Have, ObjectId, Push, RefUpdate, Remote,
    Repo, completeness,
};
use crate::model::hint::step;
use crate::model::layout::META;
use crate::model::repository_name::RepositoryName;
use crate::model::{Error, ErrorCode, Result};
use crate::sys::Deadline;

/// The remote that keeps a shared ledger, as reached through git.
pub struct LedgerRemote<'s> {
    store: &'s Store,
    /// A remote's name or a URL, as the settings have it.
    pub configured: String,
    pub git: Remote<'s>,
    /// The name under which it keeps the ledger. Each fetch updates this.
    home: Cell<Home>,
    /// Whether the last fetch found a code branch called `forgeplan`.
    branch_is_code: Cell<bool>,
    /// The refs that keep the last fetch's objects from `git gc`, until the mirror has them.
    fetched: RefCell<Option<TemporaryRefs<'s>>>,
}

/// The tip of the ledger that the remote has under each name. Normally it uses only one.
#[derive(Clone, Copy)]
pub struct Tips {
    pub at_ref: Option<ObjectId>,
    pub at_branch: Option<ObjectId>,
}

impl<'s> LedgerRemote<'s> {
    /// Resolves a remote's name or URL, without contacting it. `home` is where the ledger is
    /// expected, until a fetch shows where it is.
    pub fn new(store: &'s Store, configured: &str, home: Home) -> Result<Self> {
        let address = follow_clones(&store.repo, Address::resolve(&store.repo, configured)?)?;
        Ok(Self {
            store,
            configured: configured.to_owned(),
            git: Remote::new(&store.repo, address, &*store.progress, store.options.attended),
            home: Cell::new(home),
            branch_is_code: Cell::new(false),
            fetched: RefCell::new(None),
        })
    }

    /// Returns the choice to follow this remote's ledger.
    pub fn as_choice(&self) -> LedgerChoice {
        LedgerChoice::Shared { remote: self.configured.clone(), home: self.home() }
    }

    pub fn branch_is_code(&self) -> bool {
        self.branch_is_code.get()
    }

    /// Returns the name of the remote's repository, to compare with the ledger's home.
    pub fn repository_name(&self) -> RepositoryName {
        self.git.address().repository_name(&self.store.repo)
    }

    /// Returns the lock file that git makes on the remote while it moves the ledger, if the remote
    /// is on this disk.
    pub fn lock_file(&self) -> Option<PathBuf> {
        let repo = Repo::at(&self.git.address().local_path(&self.store.repo)?)?;
        Some(repo.refs().lock_file(self.home().ref_name()))
    }

    /// Makes a dry run of pushing `commit` as the ledger's tip.
    pub fn rehearse_push(
        &self,
        commit: ObjectId,
        lease: Option<ObjectId>,
        deadline: &Deadline,
    ) -> (Push, Advertisement) {
        self.git.rehearse_push(
            RefUpdate { name: self.home().ref_name(), commit: Some(commit), lease },
            deadline,
        )
    }

    /// Fetches the ledger under both names, with all of its objects, and returns the tips.
    pub fn fetch_tips(&self, have: Have, deadline: &Deadline) -> Result<Tips> {
        self.fetch_refs(Wanted::Ledger, have, deadline)
    }

    /// Fetches the ledger under both names, with the offers if they are `wanted`. It waits for lock
    /// files that are in the way, and ignores a branch `forgeplan` that holds code.
    fn fetch_refs(&self, wanted: Wanted, have: Have, deadline: &Deadline) -> Result<Tips> {
        self.store.progress.waiting(&self.name());
        let mut tips = loop {
            match self.try_fetch(wanted, have, deadline) {
                Ok(()) => break self.fetched_tips()?,
                Err(failure) if failure.cause == Cause::LockFile && !deadline.has_passed() => {
                    self.wait_for_lock_files(deadline)?;
                }
                Err(failure) => match self.tips_if_mirror_is_current(&failure, deadline) {
                    Some(tips) => break tips,
                    None => return Err(fetch_error(&failure, &self.name())),
                },
            }
        };
        let is_code = tips.at_branch.map_or(Ok(false), |tip| self.is_code(tip, deadline))?;
        self.branch_is_code.set(is_code);
        if is_code {
            tips.at_branch = None;
        }
        for tip in [tips.at_ref, tips.at_branch].into_iter().flatten() {
            self.fetch_missing_objects(tip, deadline)?;
        }
        Ok(tips)
    }

    /// Runs one fetch into new temporary refs, which replace those of the last fetch.
    fn try_fetch(&self, wanted: Wanted, have: Have, deadline: &Deadline) -> Result<(), GitFailure> {
        let temporary_refs = TemporaryRefs::new(self.store);
        let prefix = temporary_refs.prefix.clone();
        // A missing ref fails a fetch, but a glob that matches nothing does not. These two globs
        // match the ledger's names with an empty `*`, and hardly anything else.
        let mut refspecs = vec![
            format!("+refs/forgeplan/ma*in:{prefix}ref*"),
            format!("+refs/heads/forg*eplan:{prefix}branch*"),
        ];
        if wanted == Wanted::LedgerAndOffers {
            refspecs.push(format!("+{OFFER_REFS}*:{prefix}offer/*"));
        }
        let fetch = Fetch {
            refspecs: &refspecs,
            namespace: TEMPORARY_REFS,
            have,
            deepens: self.is_cut_off(),
        };
        self.git.fetch(&fetch, deadline)?;
        self.fetched.replace(Some(temporary_refs));
        Ok(())
    }

    /// Returns the ledger's tips that the last fetch brought.
    fn fetched_tips(&self) -> Result<Tips> {
        let prefix =
            self.fetched.borrow().as_ref().map(|temporary_refs| temporary_refs.prefix.clone());
        let tip = |name| {
            self.store.repo.refs().tip(&format!("{}{name}", prefix.as_deref().unwrap_or_default()))
        };
        Ok(Tips { at_ref: tip("ref")?, at_branch: tip("branch")? })
    }

    /// Returns the offers that the last fetch brought.
    fn fetched_offers(&self) -> Result<Vec<OfferRef>> {
        let Some(temporary_refs) = &*self.fetched.borrow() else { return Ok(Vec::new()) };
        let prefix = format!("{}offer/", temporary_refs.prefix);
        let refs = self.store.repo.refs();
        let mut offers = Vec::new();
        for name in refs.starting_with(&prefix) {
            offers.extend(refs.tip(&name)?.map(|id| OfferRef::new(&name[prefix.len()..], id)));
        }
        Ok(offers)
    }

    /// Waits until the lock files that can block a fetch are gone. Such a file is another fetch's,
    /// or was left by one that died.
    fn wait_for_lock_files(&self, deadline: &Deadline) -> Result<()> {
        let repo = &self.store.repo;
        let files = repo
            .refs()
            .reftable_lock_file()
            .into_iter()
            .chain([repo.common_dir().join("shallow.lock")]);
        for file in files {
            while file.exists() {
                WriteLock::take(self.store, deadline)?.wait_out(&file)?;
            }
        }
        Ok(deadline.pause("another fetch in this clone")?)
    }

    /// Lists the remote's tips after a fetch failed on our disk, and returns them if the mirror is
    /// at the remote's tip. So a clone that can store nothing can still learn that its mirror is
    /// current.
    fn tips_if_mirror_is_current(&self, failure: &GitFailure, deadline: &Deadline) -> Option<Tips> {
        if failure.cause != Cause::Disk {
            return None;
        }
        let mirror = self.store.tip().ok()??;
        self.list_tips(deadline).ok().filter(|tips| tips.at_ref.xor(tips.at_branch) == Some(mirror))
    }

    /// Asks the remote for the ledger's tips under both names. Nothing is fetched.
    pub fn list_tips(&self, deadline: &Deadline) -> Result<Tips> {
        let names = [Home::Ref.ref_name(), Home::Branch.ref_name()];
        let listed = self.git.list(&names, deadline);
        let listed = listed.map_err(|failure| fetch_error(&failure, &self.name()))?;
        let [at_ref, at_branch] = names.map(|name| listed.get(name).copied());
        Ok(Tips { at_ref, at_branch })
    }

    /// Whether a shallow clone or fetch has cut the ledger's history, as it does a branch's.
    fn is_cut_off(&self) -> bool {
        let is_ours =
            |id| self.store.objects().commit(id).is_ok_and(|commit| event_of(&commit).is_some());
        completeness::cut_offs(&self.store.repo).into_iter().any(is_ours)
    }

    /// Fetches the trees and files of the ledger up to `tip` that a partial clone lacks. git does
    /// not fetch those by itself if the clone already has a branch's commits.
    fn fetch_missing_objects(&self, tip: ObjectId, deadline: &Deadline) -> Result<()> {
        const IDS_PER_FETCH: usize = 2000;
        let mirror = self.store.tip()?;
        if mirror == Some(tip) || !self.store.repo.config().is_partial_clone() {
            return Ok(());
        }
        for missing in
            completeness::missing_objects(&self.store.repo, mirror, tip)?.chunks(IDS_PER_FETCH)
        {
            let refspecs: Vec<String> = missing.iter().map(ObjectId::to_string).collect();
            self.fetch_extra(&refspecs, Have::Nothing, deadline)?;
        }
        Ok(())
    }

    /// Fetches something other than the ledger's tips.
    pub fn fetch_extra(&self, refspecs: &[String], have: Have, deadline: &Deadline) -> Result<()> {
        let fetch = Fetch { refspecs, namespace: TEMPORARY_REFS, have, deepens: false };
        self.git.fetch(&fetch, deadline).map_err(|failure| fetch_error(&failure, &self.name()))
    }

    /// Whether the branch `forgeplan`, at this tip, holds code and not a ledger. A branch that we
    /// cannot read is an error, since it may be the ledger.
    fn is_code(&self, branch: ObjectId, deadline: &Deadline) -> Result<bool> {
        let objects = self.store.objects();
        let commit = objects.commit(branch)?;
        if event_of(&commit).is_some() {
            return Ok(false);
        }
        if let Some(ours) = self.store.tip()?
            && objects.contains(Some(branch), ours).unwrap_or(false)
        {
            return Ok(false);
        }
        if self.store.repo.config().is_partial_clone() {
            completeness::fetch_promised_path(&self.store.repo, branch, META, deadline)?;
        }
        Ok(commit.node(META)?.is_none())
    }

    /// Returns the error for a remote that has a ledger under both names. Its fix sets the shorter
    /// aside.
    fn two_ledgers_error(&self, at_ref: ObjectId, at_branch: ObjectId) -> Result<Error> {
        let name = self.name();
        let mut lengths = Vec::new();
        let mut described = Vec::new();
        for (home, tip) in [(Home::Ref, at_ref), (Home::Branch, at_branch)] {
            let commit = self.store.objects().commit(tip)?;
            let length = event_of(&commit).map_or(0, |event| event.sequence);
            described.push(format!(
                "{} ({length} commits, the last at {})",
                home.ref_name(),
                commit.time()
            ));
            lengths.push(length);
        }
        let shorter = if lengths[0] < lengths[1] { Home::Ref } else { Home::Branch };
        let message = format!(
            "{name} has two ledgers: {}; the team must agree on one, and the other is then set aside under another name",
            described.join(" and ")
        );
        let fix = step("init").with("remote", &name).with("set-aside", shorter);
        Ok(Error::new(ErrorCode::LedgerDiverged, message, fix))
    }
}

impl Transport for LedgerRemote<'_> {
    fn name(&self) -> String {
        redact(&self.configured)
    }

    fn home(&self) -> Home {
        self.home.get()
    }

    /// Fetches the ledger, with the offers if they are wanted and can be fetched, and notes under
    /// which name the remote keeps it. Fails if there is a ledger under both names.
    fn bring(&self, wanted: Wanted, deadline: &Deadline) -> Result<Fetched> {
        let have = if self.store.tip()?.is_some() { Have::Ref(REF) } else { Have::AnyRef };
        let mut fetched = self.fetch_refs(wanted, have, deadline);
        let has_offers = wanted == Wanted::LedgerAndOffers && fetched.is_ok();
        // Anyone can put a ref among the offers that git cannot fetch, and a write needs none.
        if wanted == Wanted::LedgerAndOffers && !has_offers && !deadline.has_passed() {
            fetched = self.fetch_refs(Wanted::Ledger, have, deadline);
        }
        let Tips { at_ref, at_branch } = fetched?;
        match (at_ref, at_branch) {
            (Some(at_ref), Some(at_branch)) => {
                return Err(self.two_ledgers_error(at_ref, at_branch)?);
            }
            (Some(_), None) => self.home.set(Home::Ref),
            (None, Some(_)) => self.home.set(Home::Branch),
            (None, None) => {}
        }
        let offers = has_offers.then(|| self.fetched_offers()).transpose()?;
        Ok(Fetched { tip: at_ref.or(at_branch), offers })
    }

    fn send(&self, updates: &[RefUpdate], deadline: &Deadline) -> (Push, Advertisement) {
        self.store.progress.waiting(&self.name());
        self.git.push(updates, deadline)
    }
}

/// Returns the address of the repository that really keeps the ledger. A clone on this disk holds
/// only a mirror if its ledger is shared, so its own remote is followed.
fn follow_clones(repo: &Repo, mut address: Address) -> Result<Address> {
    const MOST_HOPS: usize = 8;
    for _ in 0..MOST_HOPS {
        let Some(clone) = address.local_path(repo).and_then(|path| Repo::at(&path)) else { break };
        let LedgerChoice::Shared { remote, .. } = LedgerChoice::load(&clone) else { break };
        address = Address::resolve(&clone, &remote)?.absolute(&clone);
    }
    Ok(address)
}

//! The checks that `doctor` runs on the repository, the remote and the clock.

use serde::Serialize;

use super::damage;
use super::home::{Home, OFFER_REFS, REF};
use super::membership::{LedgerChoice, check_at_home};
use super::mirror::Mirror;
use super::remote::LedgerRemote;
use super::snapshot::Snapshot;
use super::store::Store;
use super::transport::{Fetched, OfferRef, Transport, Wanted, push_error};
use super::write::offers::{self, FetchedOffers};
use crate::git::completeness::Reach;
use crate::git::{Advertisement, ObjectId, Push, Repo, checkout};
use crate::model::hint::{Hint, prose, step};
use crate::model::text::count;
use crate::model::time::{ASSUMED_SKEW, format_span};
use crate::model::{Error, Result};
use crate::plan::rules::LedgerView;

const ONLY_COPY: &str = "this clone has the only copy of the ledger; `export` makes a backup";

/// The result of one of `doctor`'s checks.
#[derive(Debug, Serialize)]
pub struct DoctorCheck {
    /// The name of the check, such as "remote".
    pub check: &'static str,
    pub ok: bool,
    pub message: String,
    pub fix: Option<Hint>,
}

impl DoctorCheck {
    /// Creates a check that passed with a message, or failed with an error's message and fix.
    pub fn from_result(check: &'static str, result: Result<String>) -> Self {
        match result {
            Ok(message) => Self { check, ok: true, message, fix: None },
            Err(error) => Self { check, ok: false, message: error.message, fix: Some(error.fix) },
        }
    }

    /// Returns one failed check for each fault, or with no faults one that passed with the message
    /// `otherwise`.
    fn from_faults(check: &'static str, faults: Vec<Error>, otherwise: &str) -> Vec<Self> {
        if faults.is_empty() {
            return vec![Self::from_result(check, Ok(otherwise.into()))];
        }
        faults.into_iter().map(|fault| Self::from_result(check, Err(fault))).collect()
    }
}

/// One run of the checks, with the results so far.
struct Checkup<'s> {
    store: &'s Store,
    checks: Vec<DoctorCheck>,
    /// The newest commit of the ledger that we know of.
    newest: Option<ObjectId>,
}

/// Runs every check, and returns the results. It changes no ref and no setting. `reach` says how
/// far back to look for lost objects.
pub fn run(store: &Store, reach: Reach) -> Vec<DoctorCheck> {
    let mut checkup = Checkup { store, checks: Vec::new(), newest: store.tip().ok().flatten() };
    // Every other look at the ledger would fail for the same reason.
    if let Err(damage) = damage::check_objects(store, reach) {
        checkup.add("repository", Err(damage));
    } else {
        checkup.add("repository", checkup.check_repository());
        if let Err(error) = checkup.check_remote() {
            checkup.add("remote", Err(error));
        }
        checkup.add("clock", checkup.check_clock());
    }
    let mut checks = checkup.checks;
    checks.extend(DoctorCheck::from_faults(
        "refspecs",
        harmful_refspecs(&store.repo),
        "no fetch or push refspec can overwrite the ledger",
    ));
    checks.extend(DoctorCheck::from_faults(
        "locks",
        damage::lock_faults(store),
        "no lock file is left over",
    ));
    checks
}

impl Checkup<'_> {
    fn add(&mut self, check: &'static str, result: Result<String>) {
        self.checks.push(DoctorCheck::from_result(check, result));
    }

    /// Checks that no ref is in the ledger's way, that the git directory is writable, and that
    /// `ledger.yaml` can be read.
    fn check_repository(&self) -> Result<String> {
        let store = self.store;
        if store.repo.refs().tip("refs/forgeplan")?.is_some() {
            return Err(Error::invalid(format!("the ref refs/forgeplan is in the way of {REF}"))
                .fix("git update-ref -d refs/forgeplan"));
        }
        let state = store.state();
        if let Err(error) =
            state.write("probe", b"probe").and_then(|()| std::fs::remove_file(state.path("probe")))
        {
            return Err(Error::storage("write in the git directory", error)
                .fix("free some space, or make the git directory writable"));
        }
        match Snapshot::at(store, store.tip()?)?.meta_fault() {
            Some(fault) => Err(Error::invalid(fault)
                .fix(prose("any write restores it; `").step("verify").prose("` names the commit"))),
            None => Ok(format!("{}, and writable", store.repo.formats())),
        }
    }

    /// Adds the checks of the remote: that it answers, has our ledger, lets us push, and has no
    /// leftover offers. The caller reports an error as the failed check "remote".
    fn check_remote(&mut self) -> Result<()> {
        let store = self.store;
        let chosen = match LedgerChoice::load(&store.repo) {
            LedgerChoice::Shared { remote, home } => Some((remote, home)),
            LedgerChoice::Undecided => {
                checkout::default_remote(&store.repo).map(|remote| (remote, Home::Ref))
            }
            LedgerChoice::Local => None,
        };
        let Some((remote, home)) = chosen else {
            self.add("remote", Ok(format!("no remote is used, so {ONLY_COPY}")));
            return Ok(());
        };
        if store.options.offline {
            self.add("remote", Ok("not asked, because of --offline".into()));
            return Ok(());
        }
        let remote = LedgerRemote::new(store, &remote, home)?;
        let name = remote.name();
        let deadline = store.deadline();
        let Fetched { tip: theirs, offers } = remote.bring(Wanted::LedgerAndOffers, &deadline)?;
        self.add("remote", Ok(format!("{name} answers")));
        self.add("ledger", self.check_ledger(&remote, theirs));
        self.newest = theirs.or(self.newest);

        let Some(commit) = self.newest else { return Ok(()) };
        let (answer, advertisement) = remote.rehearse_push(commit, theirs, &deadline);
        let writable = match answer {
            Push::Accepted | Push::Stale => {
                Ok(format!("{name} lets us push (a dry run, which its hooks do not see)"))
            }
            failure => Err(push_error(failure, &remote, "")),
        };
        self.add("push", writable);
        if theirs.is_some() {
            self.add("offers", self.check_offers(&remote, offers, &advertisement));
        }
        Ok(())
    }

    /// Checks that the remote has no offers that nobody waits for, and says whether offers are on.
    /// `refs` is None if they could not be fetched.
    fn check_offers(
        &self,
        remote: &LedgerRemote,
        refs: Option<Vec<OfferRef>>,
        host: &Advertisement,
    ) -> Result<String> {
        let Some(refs) = refs else {
            let message = format!("a ref under {OFFER_REFS} cannot be fetched, so offers are off");
            return Err(Error::invalid(message).fix(damage::doctor_fix_hint()));
        };
        let ledger = Snapshot::at(self.store, self.newest)?;
        let fetched_offers = FetchedOffers::read(self.store, &ledger, refs)?;
        let idle = fetched_offers.idle().count();
        if idle > 0 {
            let message = format!(
                "{} has {} (queued writes) that nobody waits for",
                remote.name(),
                count(idle, "offer")
            );
            return Err(Error::invalid(message).fix(damage::doctor_fix_hint()));
        }
        let no_atomic = (host.is_atomic != Some(true)).then_some("the host has no atomic pushes");
        Ok(match offers::why_off(self.store, ledger.meta(), remote.home()).or(no_atomic) {
            Some(why) => format!("off, since {why}"),
            None => format!("on, with {} waiting", fetched_offers.waiting.len()),
        })
    }

    /// Checks that the remote's ledger, at `theirs`, is the team's and has every commit of this
    /// clone's.
    fn check_ledger(&self, remote: &LedgerRemote, theirs: Option<ObjectId>) -> Result<String> {
        let name = remote.name();
        check_at_home(self.store, remote, Snapshot::at(self.store, theirs)?.meta())?;
        let lacks_ours = match self.newest {
            Some(ours) => !self.store.objects().contains(theirs, ours)?,
            None => false,
        };
        let is_shared = matches!(LedgerChoice::load(&self.store.repo), LedgerChoice::Shared { .. });
        match theirs {
            _ if lacks_ours && is_shared => {
                Err(Mirror::new(self.store, remote).rewound_error(theirs))
            }
            Some(_) if lacks_ours => {
                let message = format!("this clone has a local ledger, and {name} has another");
                Err(Error::invalid(message).fix(step("init").with("remote", &name)))
            }
            None if lacks_ours => Ok(format!("{name} has none, so {ONLY_COPY}")),
            None => Ok("there is no ledger yet".into()),
            Some(_) => Ok(format!("the same as {name}'s, at {}", remote.home().ref_name())),
        }
    }

    /// Checks that the ledger's last commit is not dated ahead of this clock. A clock that is ahead
    /// shows only on the others' machines, once it has written.
    fn check_clock(&self) -> Result<String> {
        let last_commit = Snapshot::at(self.store, self.newest)?.time();
        let ahead = last_commit.map_or(0, |time| time.since(self.store.now()));
        if ahead <= ASSUMED_SKEW {
            return Ok("not behind the ledger's last commit".into());
        }
        let message =
            format!("the ledger's last commit is dated {} ahead of this clock", format_span(ahead));
        Err(Error::invalid(message).fix(
            prose("turn on network time, here and on the machine that wrote it (`")
                .step("log")
                .with("limit", "1")
                .prose("`)"),
        ))
    }
}

/// Returns an error for each setting that lets a plain `git fetch` or `git push` overwrite or
/// delete a ledger.
fn harmful_refspecs(repo: &Repo) -> Vec<Error> {
    let config = repo.config();
    let mut faults = Vec::new();
    for remote in config.remotes() {
        let key = format!("remote.{remote}.fetch");
        for refspec in config.all(&key).iter().filter(|refspec| leads_to_ledger(refspec)) {
            faults.push(refspec_error(
                &key,
                refspec,
                "`git fetch` overwrite or prune the local ledger",
            ));
        }
        let key = format!("remote.{remote}.push");
        for refspec in config.all(&key).iter().filter(|refspec| leads_to_ledger(refspec)) {
            if refspec.starts_with(['+', ':']) {
                faults.push(refspec_error(
                    &key,
                    refspec,
                    "`git push` overwrite the remote's ledger",
                ));
            }
        }
        let key = format!("remote.{remote}.mirror");
        if config.flag(&key) == Some(true) {
            let message = format!("{key} lets `git push` rewind or delete the remote's ledger");
            let fix = shell_words::join(["git", "config", "--unset", &key]);
            faults.push(Error::invalid(message).fix(fix));
        }
    }
    faults
}

/// Whether a refspec's destination matches the ledger's ref.
fn leads_to_ledger(refspec: &str) -> bool {
    let destination = refspec.trim_start_matches('+').rsplit(':').next().unwrap_or_default();
    match destination.split_once('*') {
        Some((start, end)) => REF.starts_with(start) && REF.ends_with(end),
        None => destination == REF,
    }
}

/// Returns the error for a refspec that can do `harm`, with the command that removes it as the fix.
fn refspec_error(key: &str, refspec: &str, harm: &str) -> Error {
    let fix = shell_words::join(["git", "config", "--unset-all", key, &exact_pattern(refspec)]);
    Error::invalid(format!("{key} = {refspec} lets {harm}")).fix(fix)
}

/// Returns the pattern by which `git config` matches just this value; `--fixed-value` needs git
/// 2.30.
fn exact_pattern(value: &str) -> String {
    let escaped = r"\.[(){*+?|^$"
        .chars()
        .fold(value.to_owned(), |text, special| text.replace(special, &format!(r"\{special}")));
    format!("^{escaped}$")
}

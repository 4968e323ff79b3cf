//! The two steps that joining and recovering share: giving the remote this clone's history, and
//! leaving that history for the remote's.

use std::time::Duration;

use super::home_check::check_at_home;
use crate::git::{ObjectId, Push};
use crate::ledger::home::{BACKUP_REFS, Home, JOINING_REF, REF};
use crate::ledger::lock::{SWITCH_LOCK, WriteLock};
use crate::ledger::mirror::Mirror;
use crate::ledger::remarks::Remarks;
use crate::ledger::remote::LedgerRemote;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::transport::{Transport, push_error};
use crate::ledger::write::{Author, Change, Job, Transaction, shared};
use crate::model::{Claim, Error, Result, Time};
use crate::plan::rules::LedgerView;
use crate::sys::{Deadline, FileLock};

/// A change of the ledger that the clone follows, in progress. A clone makes one at a time, and its
/// local writes wait meanwhile.
pub struct Switch<'s> {
    pub store: &'s Store,
    pub remarks: &'s Remarks,
    pub remote: LedgerRemote<'s>,
    pub author: &'s Author,
    pub deadline: Deadline<'s>,
    _lock: FileLock,
}

/// The result of leaving this clone's ledger for the remote's.
pub struct Followed<T> {
    pub answer: T,
    /// The ref that keeps the ledger that was left.
    pub backup: String,
}

impl<'s> Switch<'s> {
    /// Starts a switch to `remote`, and first waits for any other switch in this clone to end.
    pub fn begin(
        store: &'s Store,
        remarks: &'s Remarks,
        remote: LedgerRemote<'s>,
        author: &'s Author,
    ) -> Result<Self> {
        let deadline = store.deadline();
        let switch_lock = store.state().lock(SWITCH_LOCK, &deadline, &*store.progress)?;
        Ok(Self { store, remarks, remote, author, deadline, _lock: switch_lock })
    }

    /// Pushes history that is already decided, expecting the remote's ledger at `lease`. Tries up
    /// to three times. Returns false if another clone moved the remote first.
    pub fn publish(&self, commit: ObjectId, lease: Option<ObjectId>) -> Result<bool> {
        let Self { remote, deadline, .. } = self;
        if remote.home() == Home::Branch && remote.branch_is_code() {
            let message = format!("{} has a code branch called `forgeplan`", remote.name());
            return Err(Error::invalid(message)
                .fix("rename that branch, or share the ledger without --branch"));
        }
        let mut answer = Push::Stale;
        for failures in 0..3 {
            deadline.sleep(Duration::from_millis(100) * failures);
            answer = remote.push(commit, lease, deadline);
            if answer == Push::Accepted {
                return Ok(true);
            }
            let is_in_doubt = matches!(answer, Push::Unanswered(_));
            match remote.fetch(&self.store.grace()) {
                Ok(tip) if tip != lease => return self.store.objects().contains(tip, commit),
                Err(error) if !is_in_doubt => return Err(error),
                _ if is_in_doubt || deadline.has_passed() => break,
                _ => tracing::debug!("the push failed with the remote unmoved: {answer:?}"),
            }
        }
        Err(push_error(answer, remote, &self.author.operation))
    }

    /// Leaves this clone's ledger at `ours` for the remote's at `theirs`. It first writes one
    /// commit to the remote's, which `decide` fills from the old ledger. Only then does the clone
    /// switch over, so that a failure changes nothing. A backup ref keeps the old ledger.
    pub fn follow<T>(
        &self,
        ours: ObjectId,
        theirs: ObjectId,
        mut decide: impl FnMut(&mut Transaction, &Snapshot) -> Result<Change<T>>,
    ) -> Result<Followed<T>> {
        let Self { store, remarks, author, deadline, .. } = self;
        let old = Snapshot::at(store, Some(ours))?;
        WriteLock::take(store, deadline)?.set_ref(JOINING_REF, Some(theirs))?;
        let mirror = Mirror { store, remote: &self.remote, name: JOINING_REF };
        let mut decide = |tx: &mut Transaction| {
            check_at_home(store, &self.remote, &tx.meta)?;
            tx.count_on_from(&old)?;
            decide(tx, &old)
        };
        let written = shared::write(
            mirror,
            &mut Job { author, deadline, remarks, decide: &mut decide, batch_options: None },
        );

        let grace = store.grace();
        let lock = WriteLock::take(store, &grace)?;
        lock.set_ref(JOINING_REF, None)?;
        let written = written?;
        // Only another release, or plain git, can have written meanwhile.
        let old_tip = store.tip()?.unwrap_or(ours);
        let backup = keep_backup(&lock, old_tip)?;
        if old_tip != ours {
            remarks.warn(format!(
                "the local ledger changed meanwhile; that change is only in {backup}"
            ));
        }
        lock.set_ref(REF, written.tip)?;
        self.remote.as_choice().record(&lock)?;
        Ok(Followed { answer: written.answer, backup })
    }
}

/// Makes a backup ref for a ledger that is being left, and returns its name.
pub fn keep_backup(lock: &WriteLock, commit: ObjectId) -> Result<String> {
    let name = format!("{BACKUP_REFS}{}", commit.short());
    lock.set_ref(&name, Some(commit))?;
    Ok(name)
}

/// Returns the live claims in the ledger that is `left` which the ledger that is `followed` lacks.
pub fn dropped_claims(left: &Snapshot, followed: &Snapshot, now: Time) -> Result<Vec<Claim>> {
    let kept = followed.claims(now)?;
    let mut dropped = Vec::new();
    for (id, slot) in left.claims(now)? {
        if kept.get(&id) != Some(&slot) {
            dropped.extend(slot.live().cloned());
        }
    }
    Ok(dropped)
}

//! A write that is wanted, and the commits that are prepared for it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::change::Change;
use super::commit;
use super::request::Decider;
use super::statement::{self, Signer};
use super::transaction::{Author, Proposal, Transaction};
use crate::git::identity::CommitRole;
use crate::git::{ObjectId, RefUpdate, gc, ledger_diff};
use crate::ledger::home::Home;
use crate::ledger::remarks::Remarks;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::model::{Action, Claim, ErrorCode, Format, Result, Time};
use crate::plan::rules::{FileChange, LedgerView};
use crate::sys::Deadline;

/// A write in progress: what to do, for whom, and by when.
pub struct Job<'a, T> {
    pub author: &'a Author,
    pub deadline: &'a Deadline<'a>,
    pub remarks: &'a Remarks,
    /// The function that decides the write. It runs again on a newer snapshot whenever another
    /// writer got there first, so it may do nothing but fill the transaction.
    pub decide: &'a mut dyn FnMut(&mut Transaction) -> Result<Change<T>>,
    /// How the write takes part in batches. None for one that takes no part, such as the write that
    /// joins a ledger.
    pub batch_options: Option<BatchOptions<'a>>,
}

/// What a write needs in order to carry other writers' requests, and to be carried.
#[derive(Clone, Copy)]
pub struct BatchOptions<'a> {
    /// The function that decides other writers' requests.
    pub decider: Decider,
    /// The job's decision as data, for another writer's decider. None if only this process can
    /// decide it.
    pub as_request: Option<&'a Value>,
    /// The code branches that move in the very push that has our commit. Only a job with no `what`
    /// may have any.
    pub branches: &'a [RefUpdate<'a>],
}

/// A decision whose commit is made, but which no ref leads to yet.
#[must_use]
pub struct PreparedWrite<T> {
    /// The commit, or None if there was nothing to do.
    pub commit: Option<ObjectId>,
    change: Change<T>,
    sequence: u64,
    warnings: Vec<String>,
}

/// The result of a write that has taken effect, or that found nothing to do.
pub struct WriteResult<'s, T> {
    pub answer: T,
    /// The claims that the write granted.
    pub granted: Vec<Claim>,
    /// The sequence number that the decision's commit has, or would have had.
    pub sequence: u64,
    /// A tip of the ledger that has the write, and possibly later ones.
    pub tip: Option<ObjectId>,
    /// The ledger at that tip. The write counts even if this cannot be read.
    pub after: Result<Snapshot<'s>>,
}

impl<'a, T> Job<'a, T> {
    /// Decides the write on the ledger at `parent`, and stores its commit on the disk. No ref
    /// moves.
    pub fn prepare(
        &mut self,
        store: &Store,
        parent: Option<ObjectId>,
        home: Home,
    ) -> Result<PreparedWrite<T>> {
        let prepared = self.stage(store, parent, home)?;
        if prepared.commit.is_some() {
            gc::store_objects(&store.repo)?;
        }
        Ok(prepared)
    }

    /// Decides the write on the ledger at `parent`, and makes its commit in memory, to be stored
    /// with the rest of a batch. A ledger in format 1 is upgraded first.
    pub fn stage(
        &mut self,
        store: &Store,
        parent: Option<ObjectId>,
        home: Home,
    ) -> Result<PreparedWrite<T>> {
        let (tx, change, proposal) = self.propose(store, parent, store.now())?;
        let is_old = tx.before.meta().format == Format::One;
        if is_old && proposal.is_some() && change.action != Action::Upgrade {
            return self.stage_after_upgrade(store, parent, home);
        }
        let write = |proposal| {
            let person = CommitRole::Author.person(&store.repo);
            commit::write(store, &tx.before, &proposal, &person, tx.now, home, self.deadline)
        };
        let commit = proposal.map(write).transpose()?;
        Ok(PreparedWrite::new(tx, change, commit))
    }

    /// Stages a commit that upgrades the ledger to format 2, and the write on top of it. The
    /// upgrade takes effect only if the write does.
    fn stage_after_upgrade(
        &mut self,
        store: &Store,
        parent: Option<ObjectId>,
        home: Home,
    ) -> Result<PreparedWrite<T>> {
        let Self { deadline, remarks, .. } = *self;
        let author = &self.author.for_another_operation();
        let decide =
            &mut |_: &mut Transaction| Ok(Change::new(Action::Upgrade, "upgrade to format 2", ()));
        let mut upgrade = Job { author, deadline, remarks, decide, batch_options: None };
        let mut prepared = self.stage(store, upgrade.stage(store, parent, home)?.commit, home)?;
        let notice = "this write upgraded the ledger to format 2, which forgeplan 0.1 cannot use";
        if prepared.commit.is_some() {
            prepared.warnings.push(notice.into());
        }
        Ok(prepared)
    }

    /// Decides the write on the ledger at `tip` without making a commit. Returns the decision if it
    /// has nothing to write, and None if it has something.
    pub fn nothing_to_do(
        &mut self,
        store: &Store,
        tip: Option<ObjectId>,
    ) -> Result<Option<PreparedWrite<T>>> {
        let (tx, change, proposal) = self.propose(store, tip, store.now())?;
        Ok(proposal.is_none().then(|| PreparedWrite::new(tx, change, None)))
    }

    /// Recovers our result from a commit that another writer made for us, by deciding again on the
    /// same ledger at the same time. Returns None if that does not give the same changes.
    pub fn replay(&mut self, store: &Store, commit: ObjectId) -> Result<Option<PreparedWrite<T>>> {
        let carried = store.objects().commit(commit)?;
        let (tx, change, ours) = match self.propose(store, carried.parent_id(), carried.time()) {
            Ok((tx, change, Some(proposal))) => (tx, change, proposal.changes),
            Err(error) if error.code == ErrorCode::StorageFailed => return Err(error),
            _ => return Ok(None),
        };
        let files = |changes: Vec<FileChange>| -> BTreeMap<_, _> {
            changes.into_iter().map(|change| (change.path, change.after)).collect()
        };
        let is_same = files(ours) == files(ledger_diff::changes(&carried)?);
        Ok(is_same.then(|| PreparedWrite::new(tx, change, Some(commit))))
    }

    /// Runs `decide` in a new transaction on the ledger at `parent`, and adds any statement that
    /// the keys require. The proposal is None if no commit is needed.
    fn propose<'t>(
        &mut self,
        store: &'t Store,
        parent: Option<ObjectId>,
        now: Time,
    ) -> Result<(Transaction<'t>, Change<T>, Option<Proposal>)>
    where
        'a: 't,
    {
        let before = Snapshot::at(store, parent)?;
        before.warn_of_oddities(self.remarks);
        let mut tx = Transaction::begin(before, self.author, now)?;
        let change = (self.decide)(&mut tx)?;
        let mut proposal = tx.propose(&change)?;
        if let Some(proposal) = &mut proposal {
            statement::add_if_required(&tx, proposal, Signer::Owner(self.deadline))?;
        }
        Ok((tx, change, proposal))
    }

    /// Turns the one decision that counts into the write's result, and passes its warnings on.
    /// `tip` is a tip of the ledger that has the decision's commit, if it has one.
    pub fn conclude<'s>(
        &self,
        store: &'s Store,
        prepared: PreparedWrite<T>,
        tip: Option<ObjectId>,
    ) -> WriteResult<'s, T> {
        for warning in prepared.warnings {
            self.remarks.warn(warning);
        }
        let Change { answer, grants, .. } = prepared.change;
        WriteResult {
            answer,
            granted: grants,
            sequence: prepared.sequence,
            tip,
            after: Snapshot::at(store, tip),
        }
    }
}

impl<T> PreparedWrite<T> {
    fn new(tx: Transaction, change: Change<T>, commit: Option<ObjectId>) -> Self {
        Self { commit, change, sequence: tx.sequence(), warnings: tx.warnings }
    }

    /// Whether the caller will be told that it has a claim.
    pub fn grants_a_claim(&self) -> bool {
        !self.change.grants.is_empty()
    }

    /// Whether the write renews a claim, which is lost if the renewal is late.
    pub fn is_urgent(&self) -> bool {
        self.change.action == Action::Renew
    }
}

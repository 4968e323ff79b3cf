//! Makes settlements: commits that change no file, and end any doubt about earlier writes. A
//! settlement moves the ledger, so no push that is still on its way can land. And it voids its
//! agent's offers, like any later write of that agent's.

use super::change::Change;
use super::job::Job;
use super::transaction::Transaction;
use crate::git::ObjectId;
use crate::ledger::mirror::Mirror;
use crate::model::{Action, Error, Result};
use crate::sys::Deadline;

/// What it takes to settle a doubt.
#[derive(Clone, Copy)]
pub enum SettlementKind {
    /// A commit of the agent's own, which also voids its offers.
    OwnCommit,
    /// Anyone's commit after this tip.
    AnyCommitAfter(Option<ObjectId>),
}

/// Stages a settlement on `parent` in the name of the job's agent, for a batch, and returns its
/// commit.
pub fn stage<T>(mirror: Mirror, job: &Job<T>, parent: Option<ObjectId>) -> Result<ObjectId> {
    let store = mirror.store;
    let home = mirror.remote.home();
    let staged = with_settlement_job(job, SettlementKind::OwnCommit, job.deadline, |job| {
        job.stage(store, parent, home)
    })?;
    staged.commit.ok_or_else(|| Error::bug("a settlement has no commit"))
}

/// Builds the job that settles the ledger in the name of `owner`'s agent, and runs `action` with
/// it.
pub fn with_settlement_job<T, R>(
    owner: &Job<T>,
    need: SettlementKind,
    deadline: &Deadline,
    action: impl FnOnce(&mut Job<()>) -> R,
) -> R {
    let author = owner.author.for_another_operation();
    let mut decide = |tx: &mut Transaction| {
        Ok(match need {
            SettlementKind::AnyCommitAfter(tip) if tx.before.tip() != tip => Change::nothing(()),
            _ => Change::new(Action::Settle, "shut out any write that is in doubt", ()),
        })
    };
    let remarks = owner.remarks;
    action(&mut Job {
        author: &author,
        deadline,
        remarks,
        decide: &mut decide,
        batch_options: None,
    })
}

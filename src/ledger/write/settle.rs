//! Settling: a commit that changes no file. It moves the ledger, so no push that is still on its
//! way can land. And it voids its agent's offers, like any later write of that agent's.

use super::change::Change;
use super::job::Job;
use super::transaction::Transaction;
use crate::git::ObjectId;
use crate::ledger::mirror::Mirror;
use crate::model::{Action, Error, Result};
use crate::sys::Deadline;

/// What will do as a settlement.
#[derive(Clone, Copy)]
pub enum Need {
    OwnCommit,
    /// Anyone's commit after this tip.
    AnyCommitAfter(Option<ObjectId>),
}

/// The commit alone, for a batch.
pub fn stage<T>(mirror: Mirror, job: &Job<T>, parent: Option<ObjectId>) -> Result<ObjectId> {
    let store = mirror.store;
    let home = mirror.remote.home();
    let staged = as_job(job, Need::OwnCommit, job.deadline, |job| job.stage(store, parent, home))?;
    staged.commit.ok_or_else(|| Error::bug("a settlement has no commit"))
}

/// Hands `action` the job that settles the ledger in the name of `owner`'s agent.
pub fn as_job<T, R>(
    owner: &Job<T>,
    need: Need,
    deadline: &Deadline,
    action: impl FnOnce(&mut Job<()>) -> R,
) -> R {
    let author = owner.author.for_another_operation();
    let mut decide = |tx: &mut Transaction| {
        Ok(match need {
            Need::AnyCommitAfter(tip) if tx.before.tip() != tip => Change::nothing(()),
            _ => Change::new(Action::Settle, "shut out any write that is in doubt", ()),
        })
    };
    let remarks = owner.remarks;
    action(&mut Job { author: &author, deadline, remarks, decide: &mut decide, carrying: None })
}

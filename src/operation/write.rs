//! The methods of `Context` that write to the ledger. They do what all writes have in common:
//! identify the author, check the claim's token, and refresh the working files afterwards.

use std::sync::Arc;

use clap::Args;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::context::{Context, IdempotencyKey, Invocation};
use super::ledger_edit::LedgerEdit;
use crate::git::RefUpdate;
use crate::ledger::{
    Author, BatchOptions, Change, LedgerWriter, Snapshot, Transaction, WriteResult, publishing,
    read_strictly,
};
use crate::model::hint::step;
use crate::model::{Action, Agent, Claim, Error, ErrorCode, ErrorKind, Id, Result, Slot};
use crate::sys::signals::CancelOnSignal;

// The arguments that say who a write is for, and under which claim.
#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ActorArgs {
    /// Who acts. Parallel sub-agents must each be named
    #[arg(long, value_name = "NAME")]
    pub agent: Option<Agent>,
    /// Write only if the ID's live claim has this token
    #[arg(long, value_name = "N")]
    pub token: Option<u64>,
}

impl Context {
    fn writer(&self) -> LedgerWriter<'_> {
        LedgerWriter { store: &self.store, remarks: &self.remarks }
    }

    /// Runs `decide` on the newest ledger, and stores its change as one commit. `decide` runs again
    /// if another writer gets there first.
    ///
    /// `token_id` is the ID whose claim `--token` refers to, which is the command's first ID.
    pub fn write<T>(
        &self,
        actor: &ActorArgs,
        token_id: Option<&Id>,
        decide: impl FnMut(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<WriteResult<'_, T>> {
        self.write_with_options(actor, token_id, self.batch_options(), decide)
    }

    /// Writes to a shared ledger as `write` does, and updates `branches` in the same atomic push:
    /// all of it happens, or none.
    pub fn write_and_move<T>(
        &self,
        actor: &ActorArgs,
        branches: &[RefUpdate],
        decide: impl FnMut(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<WriteResult<'_, T>> {
        self.write_with_options(
            actor,
            None,
            BatchOptions { branches, ..self.batch_options() },
            decide,
        )
    }

    /// Returns the options of an ordinary write: it may carry other writers' requests, but cannot
    /// itself be carried, and moves no branch.
    fn batch_options(&self) -> BatchOptions<'static> {
        BatchOptions { decider: self.invocation.decider, as_request: None, branches: &[] }
    }

    /// Writes as `write` does, but takes the decision as serializable data, so that another writer
    /// may decide it and push it along with their own.
    pub fn submit<P: PortableWrite>(
        &self,
        actor: &ActorArgs,
        token_id: Option<&Id>,
        portable: &P,
    ) -> Result<WriteResult<'_, P::Answer>> {
        let request = portable.as_request();
        let options = BatchOptions { as_request: request.as_ref(), ..self.batch_options() };
        self.write_with_options(actor, token_id, options, |edit| portable.decide(edit))
    }

    /// Carries out a write for `write`, `write_and_move` and `submit`, and then refreshes the
    /// working files. It fails even after storing the write if a claim that it granted is gone
    /// already, or was released because the call was cancelled.
    fn write_with_options<T>(
        &self,
        actor: &ActorArgs,
        token_id: Option<&Id>,
        mut options: BatchOptions,
        mut decide: impl FnMut(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<WriteResult<'_, T>> {
        if actor.token.is_some() && token_id.is_none() {
            return Err(Error::invalid(
                "a token belongs to the claim on an ID, and this command names none",
            ));
        }
        let token = token_id.cloned().zip(actor.token);
        let mut author = Author { token, ..self.author(actor.agent.as_ref())? };
        if author.allows_secret {
            options.as_request = None;
        }
        let page = self.invocation.caller.page.as_ref();
        let idempotency_key = page.and_then(|page| page.idempotency_key.as_ref());
        if let Some(key) = idempotency_key {
            author.operation = key.operation.clone();
            // Another writer must not carry this write, since it would not look for an earlier try.
            options.as_request = None;
        }
        let _until_settled = CancelOnSignal::begin(&self.store.call);
        let mut needs_publishing = false;
        let written = self.writer().write(&author, options, |tx| {
            if let Some(key) = idempotency_key {
                check_is_first_try(&tx.before, key)?;
            }
            let change = LedgerEdit::attempt(tx, &mut decide)?;
            needs_publishing = tx.changes_a_document() || change.action() == Action::Config;
            Ok(change)
        });
        let written = written.map_err(|error| match error.code {
            ErrorCode::Busy | ErrorCode::RemoteUnreachable if self.store.call.is_cancelled() => {
                interrupted("nothing was written")
            }
            _ => error,
        })?;

        let WriteResult { answer: (answer, after_write), granted, sequence, tip, after } = written;
        match &after {
            Ok(after) => after_write.apply(self, after),
            Err(error) => self.warn(format!(
                "the write is stored, but this clone {error}; run `{}`",
                step("doctor").flag("fix")
            )),
        }
        if needs_publishing && let Ok(after) = &after {
            self.publish(after);
        }
        if self.store.call.is_cancelled() {
            self.release_cancelled_claims(&author, &granted, sequence)?;
        }
        self.check_still_granted(&granted, after.as_ref().ok())?;
        Ok(WriteResult { answer, granted, sequence, tip, after })
    }

    /// Moves the branch of the documents to `ledger` if the ledger is published, and warns if that
    /// fails.
    pub fn publish(&self, ledger: &Snapshot) {
        if let Some(warning) = publishing::move_branch(&self.store, ledger) {
            self.warn(warning);
        }
    }

    /// Refuses if a claim that the write has `granted` has expired, or is no longer the live one in
    /// the ledger `after` the write. That can happen when a push is slow to be confirmed.
    fn check_still_granted(&self, granted: &[Claim], after: Option<&Snapshot>) -> Result<()> {
        for claim in granted {
            let current = after.and_then(|after| after.slot(&claim.id, self.now()).ok());
            let slot = current.unwrap_or_else(|| Slot::from_claim(claim.clone(), self.now()));
            slot.check_token(&claim.id, claim.token)?;
        }
        Ok(())
    }

    /// Releases the new claims that a cancelled call's write has won, and then returns a
    /// "cancelled" error. Does nothing if it won none. `sequence` is that write's number.
    ///
    /// A push that was under way when its call was cancelled may land all the same, and nobody
    /// would hear of its claims.
    fn release_cancelled_claims(
        &self,
        author: &Author,
        granted: &[Claim],
        sequence: u64,
    ) -> Result<()> {
        let cx = Invocation { call: Arc::default(), ..self.invocation.clone() }.open()?;
        let releaser = author.for_another_operation();
        // Only new claims are released. A renewed one has an older token, and its holder knows of
        // it.
        let won: Vec<&Claim> = granted.iter().filter(|claim| claim.token == sequence).collect();
        if won.is_empty() {
            return Ok(());
        }
        cx.writer().write(&releaser, cx.batch_options(), |tx| {
            for claim in &won {
                if tx.before.slot(&claim.id, tx.now)?.check_token(&claim.id, claim.token).is_ok() {
                    tx.end_claim(&claim.id);
                }
            }
            Ok(Change::new(Action::Release, "release what a cancelled call had claimed", ()))
        })?;
        Err(interrupted("the claim was given back"))
    }

    /// Runs `decide` on `snapshot` as a dry run: returns its answer, and writes nothing.
    pub fn rehearse<T>(
        &self,
        snapshot: Snapshot,
        actor: &ActorArgs,
        decide: impl FnOnce(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<T> {
        let author = self.author(actor.agent.as_ref())?;
        let (answer, _) =
            self.writer().rehearse(snapshot, &author, |tx| LedgerEdit::attempt(tx, decide))?;
        Ok(answer)
    }
}

/// Refuses a retried browser action whose operation is in the ledger already.
fn check_is_first_try(ledger: &Snapshot, key: &IdempotencyKey) -> Result<()> {
    let mut recent = ledger.events_since(key.since)?.into_iter();
    let Some(earlier) = recent.find(|event| event.operation == key.operation) else {
        return Ok(());
    };
    let error = Error::new(ErrorCode::Conflict, "that is stored already", "");
    Err(error.kind(ErrorKind::StoredAlready).with("id", earlier.ids.first()))
}

/// Returns the error of a cancelled call. `outcome` says what became of its write.
fn interrupted(outcome: &str) -> Error {
    Error::new(ErrorCode::Cancelled, format!("interrupted; {outcome}"), "run the command again")
}

/// A write that is described by serializable data, so that another writer, in another process or
/// clone, can decide it and push it.
pub trait PortableWrite: Serialize + DeserializeOwned {
    /// The key that tells this command's serialized requests from those of other commands.
    const NAME: &'static str;
    type Answer;

    /// Makes the write's changes in `edit`. It may use nothing but `self` and the ledger, so that
    /// it does the same wherever it runs.
    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<Self::Answer>>;

    /// Whether another writer may decide this write. That is not so if it needs something from its
    /// worktree that is not serialized.
    fn can_be_carried(&self) -> bool {
        true
    }

    /// Serializes the write for another writer, or returns `None` if it must be decided here.
    fn as_request(&self) -> Option<Value> {
        if !self.can_be_carried() {
            return None;
        }
        let arguments = serde_json::to_value(self).ok()?;
        Some(serde_json::json!({ Self::NAME: arguments }))
    }

    /// Decides another writer's serialized request in `tx`. Returns `None` if the request is for
    /// another command, or has anything that this release does not understand.
    fn carry(request: &Value, tx: &mut Transaction) -> Option<Result<Change<()>>> {
        let arguments = request.as_object().filter(|keys| keys.len() == 1)?.get(Self::NAME)?;
        let portable: Self = read_strictly(arguments)?;
        Some(LedgerEdit::attempt(tx, |edit| portable.decide(edit)).map(|change| change.map(drop)))
    }
}

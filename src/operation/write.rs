//! What every write has in common: who writes, the token, and the working files afterwards.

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
    Author, BatchOptions, Change, Snapshot, Transaction, Writer, Written, read_strictly,
};
use crate::model::{Action, Agent, Claim, Error, ErrorCode, ErrorKind, Id, Result, Slot};
use crate::sys::signals::CancelFirst;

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
    fn writer(&self) -> Writer<'_> {
        Writer { store: &self.store, remarks: &self.remarks }
    }

    /// Decides and stores a write. `first` is the command's first ID, whose claim a token is for.
    pub fn write<T>(
        &self,
        acting: &ActorArgs,
        first: Option<&Id>,
        decide: impl FnMut(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<Written<'_, T>> {
        self.write_or_offer(acting, first, self.carrying(), decide)
    }

    /// The same on a shared ledger, in one push with these branches: all of it happens, or none.
    pub fn write_and_move<T>(
        &self,
        acting: &ActorArgs,
        branches: &[RefUpdate],
        decide: impl FnMut(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<Written<'_, T>> {
        self.write_or_offer(acting, None, BatchOptions { branches, ..self.carrying() }, decide)
    }

    fn carrying(&self) -> BatchOptions<'static> {
        BatchOptions { decider: self.invocation.decider, what: None, branches: &[] }
    }

    /// The same for a write that is data, so that another writer may decide it and push it.
    pub fn submit<P: PortableWrite>(
        &self,
        acting: &ActorArgs,
        first: Option<&Id>,
        portable: &P,
    ) -> Result<Written<'_, P::Answer>> {
        let what = portable.as_request();
        let carrying = BatchOptions { what: what.as_ref(), ..self.carrying() };
        self.write_or_offer(acting, first, carrying, |edit| portable.decide(edit))
    }

    fn write_or_offer<T>(
        &self,
        acting: &ActorArgs,
        first: Option<&Id>,
        mut carrying: BatchOptions,
        mut decide: impl FnMut(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<Written<'_, T>> {
        if acting.token.is_some() && first.is_none() {
            return Err(Error::invalid(
                "a token belongs to the claim on an ID, and this command names none",
            ));
        }
        let token = first.cloned().zip(acting.token);
        let mut author = Author { token, ..self.author(acting.agent.as_ref())? };
        let once = self.invocation.caller.page.as_ref().and_then(|page| page.once.as_ref());
        if let Some(once) = once {
            // A carrier would not look for an earlier try.
            author.operation = once.operation.clone();
            carrying.what = None;
        }
        let _until_settled = CancelFirst::begin(&self.store.call);
        let written = self.writer().write(&author, carrying, |tx| {
            once.map_or(Ok(()), |once| check_is_first_try(&tx.before, once))?;
            LedgerEdit::attempt(tx, &mut decide)
        });
        let written = written.map_err(|error| match error.code {
            ErrorCode::Busy | ErrorCode::RemoteUnreachable if self.store.call.is_cancelled() => {
                interrupted("nothing was written")
            }
            _ => error,
        })?;

        let Written { answer: (answer, follow_up), granted, sequence, tip, after } = written;
        match &after {
            Ok(after) => follow_up.apply(self, after),
            Err(error) => self.warn(format!(
                "the write is stored, but this clone {error}; run `forgeplan doctor --fix`"
            )),
        }
        if self.store.call.is_cancelled() {
            self.give_back(&author, &granted, sequence)?;
        }
        // A push that was slow to be confirmed may have won a claim that is gone by now.
        for claim in &granted {
            let known =
                after.as_ref().ok().and_then(|after| after.slot(&claim.id, self.now()).ok());
            let slot = known.unwrap_or_else(|| Slot::of(claim.clone(), self.now()));
            slot.check_token(&claim.id, claim.token)?;
        }
        Ok(Written { answer, granted, sequence, tip, after })
    }

    /// A push that was under way when its call was cancelled may land all the same. Nobody will
    /// hear of the claims that it won, so they are released.
    fn give_back(&self, author: &Author, granted: &[Claim], sequence: u64) -> Result<()> {
        let cx = Invocation { call: Arc::default(), ..self.invocation.clone() }.open()?;
        let giver = author.for_another_operation();
        // A renewed claim keeps an older token, and its holder knows of it.
        let won: Vec<&Claim> = granted.iter().filter(|claim| claim.token == sequence).collect();
        if won.is_empty() {
            return Ok(());
        }
        cx.writer().write(&giver, cx.carrying(), |tx| {
            for claim in &won {
                if tx.before.slot(&claim.id, tx.now)?.check_token(&claim.id, claim.token).is_ok() {
                    tx.end_claim(&claim.id);
                }
            }
            Ok(Change::new(Action::Release, "release what a cancelled call had claimed", ()))
        })?;
        Err(interrupted("the claim was given back"))
    }

    /// Decides as `write` would, and writes nothing.
    pub fn rehearse<T>(
        &self,
        snapshot: Snapshot,
        acting: &ActorArgs,
        decide: impl FnOnce(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<T> {
        let author = self.author(acting.agent.as_ref())?;
        let (answer, _) =
            self.writer().rehearse(snapshot, &author, |tx| LedgerEdit::attempt(tx, decide))?;
        Ok(answer)
    }
}

fn check_is_first_try(ledger: &Snapshot, once: &IdempotencyKey) -> Result<()> {
    let mut recent = ledger.events_since(once.since)?.into_iter();
    let Some(earlier) = recent.find(|event| event.operation == once.operation) else {
        return Ok(());
    };
    let error = Error::new(ErrorCode::Conflict, "that is stored already", "");
    Err(error.kind(ErrorKind::StoredAlready).with("id", earlier.ids.first()))
}

fn interrupted(outcome: &str) -> Error {
    Error::new(ErrorCode::Cancelled, format!("interrupted; {outcome}"), "run the command again")
}

pub trait PortableWrite: Serialize + DeserializeOwned {
    /// Tells its requests from those of other commands.
    const NAME: &'static str;
    type Answer;

    /// It may use nothing but itself and the ledger, so that it does the same wherever it runs.
    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<Self::Answer>>;

    /// False if it needs something from its worktree that it does not serialize.
    fn can_travel(&self) -> bool {
        true
    }

    fn as_request(&self) -> Option<Value> {
        let arguments = serde_json::to_value(self).ok().filter(|_| self.can_travel())?;
        Some(serde_json::json!({ Self::NAME: arguments }))
    }

    /// None if the request is another command's, or has anything that we do not understand.
    fn carry(request: &Value, tx: &mut Transaction) -> Option<Result<Change<()>>> {
        let arguments = request.as_object().filter(|keys| keys.len() == 1)?.get(Self::NAME)?;
        let portable: Self = read_strictly(arguments)?;
        Some(LedgerEdit::attempt(tx, |edit| portable.decide(edit)).map(|change| change.map(drop)))
    }
}

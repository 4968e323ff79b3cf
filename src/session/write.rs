//! What every write has in common: who writes, the token, and the working files afterwards.

use std::sync::Arc;

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;

use super::context::{Context, Setup};
use super::writing::Writing;
use crate::ledger::{Author, Change, Writer, Written};
use crate::model::{Action, Agent, Claim, Code, Error, Id, Result, Slot};

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct Acting {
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

    /// `first` is the command's first ID, on whose claim a token is checked.
    pub fn write<T>(
        &self,
        acting: &Acting,
        first: Option<&Id>,
        mut decide: impl FnMut(&mut Writing) -> Result<Change<T>>,
    ) -> Result<Written<'_, T>> {
        if acting.token.is_some() && first.is_none() {
            return Err(Error::invalid(
                "a token belongs to the claim on an ID, and this command names none",
            ));
        }
        let author = self.author(acting.agent.as_ref())?;
        let written = self.writer().write(&author, |tx| {
            if let Some((token, id)) = acting.token.zip(first) {
                tx.before.slot(id, tx.now)?.check_token(id, token)?;
            }
            Writing::attempt(tx, &mut decide)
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
        let cx = Setup { call: Arc::default(), ..self.setup.clone() }.open()?;
        let giver =
            Author::new(author.agent.clone(), author.actor.clone(), author.position.clone());
        // A renewed claim keeps an older token, and its holder knows of it.
        let won: Vec<&Claim> = granted.iter().filter(|claim| claim.token == sequence).collect();
        if won.is_empty() {
            return Ok(());
        }
        cx.writer().write(&giver, |tx| {
            for claim in &won {
                if tx.before.slot(&claim.id, tx.now)?.check_token(&claim.id, claim.token).is_ok() {
                    tx.end_claim(&claim.id);
                }
            }
            Ok(Change::new(Action::Release, "release what a cancelled call had claimed", ()))
        })?;
        Err(Error::new(Code::Cancelled, "the call was cancelled", "call the tool again"))
    }

    /// Decides as `write` would, and writes nothing.
    pub fn rehearse<T>(
        &self,
        acting: &Acting,
        decide: impl FnOnce(&mut Writing) -> Result<Change<T>>,
    ) -> Result<T> {
        let author = self.author(acting.agent.as_ref())?;
        let (answer, _) = self.writer().rehearse(&author, |tx| Writing::attempt(tx, decide))?;
        Ok(answer)
    }
}

//! What every write has in common: who writes, the token, and the working files afterwards.

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;

use super::context::Context;
use super::writing::Writing;
use crate::ledger::{Change, Writer, Written};
use crate::model::{Agent, Error, Id, Result};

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
        let Written { answer: (answer, follow_up), granted, after } =
            self.writer().write(&author, |tx| {
                if let Some((token, id)) = acting.token.zip(first) {
                    tx.before.slot(id, tx.now)?.check_token(id, token)?;
                }
                Writing::attempt(tx, &mut decide)
            })?;
        follow_up.apply(self, &after);
        // A push that was slow to be confirmed may have won a claim that is gone by now.
        for claim in &granted {
            after.slot(&claim.id, self.now())?.check_token(&claim.id, claim.token)?;
        }
        Ok(Written { answer, granted, after })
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

//! Granting a claim, for every command that does.

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::writing::Writing;
use crate::model::claim::Bid;
use crate::model::{Agent, Claim, Id, Note, Result, Slot, Time, Ttl};

#[derive(Args, Clone, Deserialize, JsonSchema)]
pub struct Ids {
    /// An artifact, or an outside ticket
    pub id: Id,
    /// More IDs, all or nothing
    #[arg(value_name = "ID")]
    #[serde(default)]
    pub also: Vec<Id>,
}

impl Ids {
    pub fn one(id: &Id) -> Self {
        Self { id: id.clone(), also: Vec::new() }
    }

    pub fn distinct(&self) -> Vec<&Id> {
        let mut seen = std::collections::HashSet::new();
        std::iter::once(&self.id).chain(&self.also).filter(|id| seen.insert(*id)).collect()
    }
}

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct Terms {
    /// 1 to 1440; 30 by default
    #[arg(long, alias = "ttl", value_name = "MINUTES", allow_negative_numbers = true)]
    pub ttl_minutes: Option<Ttl>,
    /// What you are doing; the next holder sees it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: Option<Note>,
}

#[derive(Clone, Serialize)]
pub struct Granted {
    pub id: Id,
    pub agent_id: Agent,
    pub claimed_at: Time,
    pub expires_at: Time,
    pub note: Option<Note>,
    pub token: u64,
    pub instance: Option<String>,
    pub renewed: bool,
    /// Whose claim expired or was released here, and what they left for the next holder.
    pub previous_holder: Option<Agent>,
    pub previous_note: Option<Note>,
}

/// The claim that the caller is due, for `Change::granting`, and what to tell them of it.
pub fn grant(w: &mut Writing, id: &Id, terms: &Terms) -> Result<(Claim, Granted)> {
    let slot = w.slot(id)?;
    let claim = slot.acquire(&Bid {
        id,
        who: &w.who(),
        ttl: terms.ttl_minutes.unwrap_or_default(),
        note: terms.note.as_ref(),
        now: w.tx.now,
        sequence: w.tx.sequence(),
    })?;
    w.name(id, None);
    let renewed = slot.live().is_some_and(|held| held.token == claim.token);
    let (previous_holder, previous_note) = match slot {
        Slot::Lapsed(old) => (Some(old.agent_id), old.note),
        _ => (None, None),
    };
    let Claim { id, agent_id, claimed_at, expires_at, note, token, instance, .. } = claim.clone();
    let granted = Granted {
        id,
        agent_id,
        claimed_at,
        expires_at,
        note,
        token,
        instance,
        renewed,
        previous_holder,
        previous_note,
    };
    Ok((claim, granted))
}

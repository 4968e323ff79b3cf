//! The commands whose writes another writer can decide.

use serde_json::Value;

use super::artifacts::new;
use super::prelude::*;
use super::work::{claim, comment, next, release};
use crate::ledger::{Decider, Transaction};

const COMMANDS: [Decider; 5] = [
    claim::Request::carry,
    next::Request::carry,
    release::Releasing::carry,
    comment::Request::carry,
    new::Creating::carry,
];

pub fn decide(request: &Value, tx: &mut Transaction) -> Option<Result<Change<()>>> {
    COMMANDS.iter().find_map(|carry| carry(request, tx))
}

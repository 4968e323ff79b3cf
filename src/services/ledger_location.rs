//! Describes where a ledger is kept, for a command's reply.

use serde::Serialize;

use crate::git::url::redact;
use crate::ledger::{LedgerChoice, REF};

/// Where a ledger is kept: in this clone or on a remote, and under which ref.
#[derive(Serialize)]
pub struct Location {
    pub shared: bool,
    /// Whether anyone has chosen between a local ledger and a shared one.
    pub chosen: bool,
    pub remote: Option<String>,
    /// The name of the ledger's ref, on the remote if there is one.
    #[serde(rename = "ref")]
    pub ref_name: &'static str,
}

impl Location {
    /// Describes the ledger that this clone has chosen, without any credentials in the remote's
    /// URL.
    pub fn of(choice: LedgerChoice) -> Self {
        let chosen = choice != LedgerChoice::Open;
        let (remote, ref_name) = match choice {
            LedgerChoice::Shared { remote, home } => (Some(redact(&remote)), home.ref_name()),
            LedgerChoice::Local | LedgerChoice::Open => (None, REF),
        };
        Self { shared: remote.is_some(), chosen, remote, ref_name }
    }
}

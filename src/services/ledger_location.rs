//! Describes where a ledger is kept, for a command's reply.

use serde::Serialize;

use crate::git::url::redact;
use crate::ledger::{LedgerChoice, REF};

/// Where a ledger is kept: in this clone or on a remote, and under which ref.
#[derive(Serialize)]
pub struct LedgerLocation {
    pub shared: bool,
    /// Whether anyone has chosen between a local ledger and a shared one.
    pub chosen: bool,
    pub remote: Option<String>,
    /// The name of the ledger's ref, on the remote if there is one.
    #[serde(rename = "ref")]
    pub ref_name: &'static str,
}

impl LedgerLocation {
    /// Describes the ledger that this clone has chosen, without any credentials in the remote's
    /// URL.
    pub fn from_choice(choice: LedgerChoice) -> Self {
        let chosen = choice != LedgerChoice::Undecided;
        let (remote, ref_name) = match choice {
            LedgerChoice::Shared { remote, home } => (Some(redact(&remote)), home.ref_name()),
            LedgerChoice::Local | LedgerChoice::Undecided => (None, REF),
        };
        Self { shared: remote.is_some(), chosen, remote, ref_name }
    }
}

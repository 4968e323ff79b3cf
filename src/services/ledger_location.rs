//! Where a ledger is, as a reply says it.

use serde::Serialize;

use crate::git::url::redact;
use crate::ledger::{LedgerChoice, REF};

#[derive(Serialize)]
pub struct Location {
    pub shared: bool,
    /// Whether anyone has said if it should be.
    pub chosen: bool,
    pub remote: Option<String>,
    /// On the remote, if there is one.
    #[serde(rename = "ref")]
    pub ref_name: &'static str,
}

impl Location {
    pub fn of(choice: LedgerChoice) -> Self {
        let chosen = choice != LedgerChoice::Open;
        let (remote, ref_name) = match choice {
            LedgerChoice::Shared { remote, home } => (Some(redact(&remote)), home.ref_name()),
            LedgerChoice::Local | LedgerChoice::Open => (None, REF),
        };
        Self { shared: remote.is_some(), chosen, remote, ref_name }
    }
}

//! Where a ledger is, as a reply says it.

use serde::Serialize;

use crate::git::url::redact;
use crate::ledger::{Choice, REF};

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
    pub fn of(choice: Choice) -> Self {
        let chosen = choice != Choice::Open;
        let (remote, ref_name) = match choice {
            Choice::Shared { remote, home } => (Some(redact(&remote)), home.ref_name()),
            Choice::Local | Choice::Open => (None, REF),
        };
        Self { shared: remote.is_some(), chosen, remote, ref_name }
    }
}

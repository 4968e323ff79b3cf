//! The commands `delete` and `init`, which may ask a person something before they write.

use clap::Args;

use super::ask::{confirm, select};
use super::entry::{Registry, Typed};
use super::ui::Ui;
use crate::git::checkout;
use crate::ledger::LedgerChoice;
use crate::model::hint::step;
use crate::model::{Error, ErrorCode, Result};
use crate::operation::definition::{About, Operation};
use crate::ops::ledger::init;
use crate::ops::writing::delete;

#[derive(Args)]
pub struct Delete {
    #[command(flatten)]
    request: delete::Request,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

impl Typed for Delete {
    const ABOUT: About = <delete::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        let id = &self.request.id;
        if self.yes || (ui.is_attended() && confirm(&format!("Delete {id}?"))?) {
            return ui.perform(&self.request);
        }
        let fix = step("delete").on(id).flag("yes");
        Err(Error::new(ErrorCode::Cancelled, format!("{id} was not deleted"), fix))
    }
}

#[derive(Args)]
pub struct Init {
    #[command(flatten)]
    request: init::Request,
    /// Do not ask; leave open whether the ledger is shared
    #[arg(short, long)]
    yes: bool,
}

impl Typed for Init {
    const ABOUT: About = <init::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        let Self { mut request, yes } = self;
        if ui.is_attended() && !yes && !request.local && request.remote.is_none() {
            let cx = ui.invocation.open()?;
            let choice = cx.read_current().map(|_| LedgerChoice::load(cx.repo()));
            cx.store.progress.clear();
            if let Ok(LedgerChoice::Undecided) = choice
                && let Some(remote) = checkout::default_remote(cx.repo())
            {
                let options = [
                    format!("Shared through {remote}"),
                    format!(
                        "Shared through {remote}, as a branch (for hosts that take only branches)"
                    ),
                    "Local to this clone".into(),
                ];
                match select("Where should the ledger be?", options.into_iter())? {
                    2 => request.local = true,
                    chosen => {
                        request.remote = Some(remote);
                        request.branch = chosen == 1;
                    }
                }
            }
        }
        ui.perform(&request)
    }
}

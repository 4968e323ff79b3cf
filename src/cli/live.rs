//! The commands `claims` and `board`, which can stay open as live views.

use clap::Args;

use super::entry::{Registry, Typed};
use super::ui::Ui;
use super::watch;
use crate::model::Result;
use crate::operation::definition::{About, Operation};
use crate::ops::agents::claims;
use crate::ops::everyday::board;

#[derive(Args)]
pub struct ClaimsCommand {
    #[command(flatten)]
    request: claims::Request,
    /// Keep a live view on the terminal, with what is ready
    #[arg(long, conflicts_with = "at")]
    watch: bool,
}

impl Typed for ClaimsCommand {
    const ABOUT: About = <claims::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        if self.watch { watch::claims(ui, &self.request) } else { ui.perform(&self.request) }
    }
}

#[derive(Args)]
pub struct BoardCommand {
    #[command(flatten)]
    request: board::Request,
    /// Print it once, also at a terminal
    #[arg(long)]
    plain: bool,
    /// Show the live view, and fail if there is no terminal for it
    #[arg(long, conflicts_with = "plain")]
    watch: bool,
}

impl Typed for BoardCommand {
    const ABOUT: About = <board::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        if self.watch || (!self.plain && super::board::can_open(ui)) {
            let agent = self.request.agent.clone();
            return super::board::open(ui, self.request, agent);
        }
        ui.perform(&self.request)
    }
}

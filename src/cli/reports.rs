//! The commands that have more than one way to print.

use std::ops::ControlFlow;

use clap::Args;

use super::entry::{Registry, Typed};
use super::ui::{self, Ui};
use crate::model::Result;
use crate::operation::definition::{About, Operation};
use crate::operation::input;
use crate::operation::reply::Reply;
use crate::ops::everyday::get;
use crate::ops::history::audit::report::Markdown;
use crate::ops::history::{audit, log, verify};
use crate::terminal::TextOutput;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OutputFormat {
    Text,
    Markdown,
}

#[derive(Args)]
pub struct GetCommand {
    #[command(flatten)]
    request: get::Request,
    /// Print the Markdown as it is written, also at a terminal
    #[arg(long)]
    raw: bool,
}

impl Typed for GetCommand {
    const ABOUT: About = <get::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        Ui { is_plain: self.raw, ..ui.clone() }
            .perform(&get::Request { is_raw: self.raw, ..self.request })
    }
}

#[derive(Args)]
pub struct LogCommand {
    #[command(flatten)]
    request: log::Request,
    /// How to print it
    #[arg(long, default_value = "text")]
    format: OutputFormat,
}

impl Typed for LogCommand {
    const ABOUT: About = <log::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        if ui.json || self.request.summary {
            return ui.perform(&self.request);
        }
        // Each entry is printed as it is found.
        let cx = ui.invocation.open()?;
        let mut printed = 0;
        let mut has_reader = true;
        let screen = ui.screen().filter(|_| self.format == OutputFormat::Text);
        let result = ui.paged(|pager| {
            self.request.stream(&cx, &mut |entry| {
                let mut out = TextOutput::new(screen);
                cx.store.progress.clear();
                match self.format {
                    OutputFormat::Text => log::render_text_entry(&mut out, &entry),
                    OutputFormat::Markdown => log::render_markdown_entry(&mut out, &entry),
                }
                printed += 1;
                has_reader = pager.write(&out.text);
                if has_reader { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
        });
        if result.is_ok() && printed == 0 {
            ui::out("Nothing matches.\n");
        }
        if has_reader { ui.show(Reply::new(&cx, result)) } else { Ok(0) }
    }
}

#[derive(Args)]
pub struct AuditCommand {
    #[command(flatten)]
    request: audit::Request,
    /// How to print it
    #[arg(long, default_value = "text")]
    format: OutputFormat,
}

impl Typed for AuditCommand {
    const ABOUT: About = <audit::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        if self.format == OutputFormat::Text {
            return ui.perform(&self.request);
        }
        let Reply { result, remarks } = ui.invocation.perform(&self.request);
        ui.show(Reply { result: result.map(|answer| answer.map(Markdown)), remarks })
    }
}

#[derive(Args)]
pub struct VerifyCommand {
    #[command(flatten)]
    request: verify::Request,
    /// Check a push, as a server's pre-receive hook
    #[arg(long)]
    pre_receive: bool,
}

impl Typed for VerifyCommand {
    const ABOUT: About = <verify::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        let mut request = self.request;
        if !self.pre_receive {
            return ui.perform(&request);
        }
        request.pushed = Some(input::read(&ui.invocation, "-")?);
        let reply = ui.invocation.perform(&request);
        // The hook's output goes to whoever pushes, so it prints only when it rejects the push.
        if ui.json || reply.error_code().is_some() { ui.show(reply) } else { Ok(0) }
    }
}

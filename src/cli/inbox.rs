//! The `inbox` command at a terminal, which can stay open and tell of each new item.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use clap::Args;

use super::entry::{Registry, Typed};
use super::poll_interval::PollInterval;
use super::ui::{self, Ui};
use crate::git::text::digest;
use crate::model::{Error, Result};
use crate::operation::context::Context;
use crate::operation::definition::{About, Operation};
use crate::ops::everyday::inbox::{self, render_item};
use crate::plan::inbox::InboxItem;
use crate::runner::program::shell;
use crate::terminal::TextOutput;

#[derive(Args)]
pub struct InboxCommand {
    #[command(flatten)]
    request: inbox::Request,
    /// Stay, and print each new item as it comes
    #[arg(long, conflicts_with = "count")]
    watch: bool,
    /// A shell command to run for each new item, which it gets as JSON on stdin
    #[arg(long, value_name = "CMD", requires = "watch")]
    on_event: Option<String>,
}

impl Typed for InboxCommand {
    const ABOUT: About = <inbox::Request as Operation>::ABOUT;

    fn execute(self, ui: &Ui, _: Registry) -> Result<u8> {
        if self.watch { self.watch(ui) } else { ui.perform(&self.request) }
    }
}

impl InboxCommand {
    /// Prints the inbox, and then each new item, until the process is interrupted or nobody reads
    /// its output.
    fn watch(&self, ui: &Ui) -> Result<u8> {
        let cx = ui.in_background().open()?;
        let mut hook = self
            .on_event
            .as_deref()
            .map(|line| Hook::load(&cx, line, &self.request))
            .transpose()?;
        let mut printed = BTreeSet::new();
        let mut last_warnings = Vec::new();
        let mut interval = PollInterval::new(cx.now());
        loop {
            let tip = cx.peek()?.tip();
            let reply = ui.in_background().perform(&self.request);
            for warning in reply.remarks.warnings.iter().filter(|_| last_warnings.is_empty()) {
                ui::print_warning(warning);
            }
            last_warnings = reply.remarks.warnings;
            match reply.result {
                Ok(answer) => {
                    let items = answer.outcome.items.unwrap_or_default();
                    if let Some(hook) = &mut hook {
                        hook.run_for_new(&items)?;
                    }
                    if !items
                        .iter()
                        .filter(|item| !printed.contains(&key(item)))
                        .all(|item| print(ui, item))
                    {
                        return Ok(0);
                    }
                    printed = items.iter().map(key).collect();
                }
                Err(error) if error.needs_remote() => {}
                Err(error) => return Err(error),
            }
            interval.note_read(&cx, cx.peek()?.tip() != tip);
            // Another command in this clone may bring news sooner.
            let tip = cx.peek()?.tip();
            while !interval.is_due(cx.now()) && cx.peek()?.tip() == tip {
                cx.store.clock.sleep(Duration::from_millis(500));
            }
        }
    }
}

/// Returns a text that stays the same for as long as an item is about the same event.
fn key(item: &InboxItem) -> String {
    format!("{} {:?} {} {}", item.id, item.need, item.from, item.since)
}

/// Prints an item as text, or as one line of JSON. Returns false once nobody reads any more.
fn print(ui: &Ui, item: &InboxItem) -> bool {
    if ui.json {
        return ui::out(&format!("{}\n", serde_json::json!(item)));
    }
    let mut out = TextOutput::new(ui.screen());
    render_item(&mut out, item);
    ui::out(&out.text)
}

/// The command of `--on-event`, with the items that it has been run for. Those are kept in the git
/// directory, so that a restart neither repeats an item nor misses one.
struct Hook<'h> {
    cx: &'h Context,
    line: &'h str,
    file: String,
    /// The keys of those items, or None if this command has never watched this inbox.
    notified_keys: Option<BTreeSet<String>>,
}

impl<'h> Hook<'h> {
    fn load(cx: &'h Context, line: &'h str, request: &inbox::Request) -> Result<Self> {
        let name = cx.identity(request.agent.as_ref())?.name;
        let file = format!("inbox/{}.told", digest(&format!("{name}\n{line}")));
        let notified_keys = cx
            .repo()
            .shared_state()
            .read(&file)
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(Self { cx, line, file, notified_keys })
    }

    /// Runs the command for each item that it has not been run for. What is in the inbox when it
    /// first watches is not new.
    fn run_for_new(&mut self, items: &[InboxItem]) -> Result<()> {
        if let Some(notified) = &self.notified_keys {
            items
                .iter()
                .filter(|item| !notified.contains(&key(item)))
                .for_each(|item| self.run(item));
        }
        let keys = Some(items.iter().map(key).collect());
        if keys == self.notified_keys {
            return Ok(());
        }
        self.notified_keys = keys;
        let written = self
            .cx
            .repo()
            .shared_state()
            .write(&self.file, serde_json::json!(self.notified_keys).to_string().as_bytes());
        written.map_err(|error| Error::storage("note the items of the inbox", error))
    }

    /// Runs the command for one item, and warns if it fails.
    fn run(&self, item: &InboxItem) {
        let mut command = shell(self.line, &self.cx.resolve_path(".".as_ref()));
        command.env("FORGEPLAN_ID", item.id.to_string());
        command.env(
            "FORGEPLAN_SUMMARY",
            format!("{} {}: {} {}", item.id, item.title, item.from, item.what),
        );
        let status = command.stdin(Stdio::piped()).spawn().and_then(|mut child| {
            // A command need not read its input.
            let _ =
                child.stdin.take().map(|mut stdin| writeln!(stdin, "{}", serde_json::json!(item)));
            child.wait()
        });
        match status {
            Ok(status) if status.success() => {}
            Ok(status) => {
                ui::print_warning(&format!("--on-event failed for {} ({status})", item.id))
            }
            Err(error) => ui::print_warning(&format!("--on-event could not start: {error}")),
        }
    }
}

//! The command line: it parses, asks, calls an operation and prints.

mod arguments;
mod ask;
mod ask_for_id;
mod board;
pub mod browser;
mod complete;
pub mod editor;
mod entry;
mod help;
mod hints;
pub mod inbox;
pub mod live;
pub mod new;
mod pager;
mod poll_interval;
mod progress;
pub mod prompts;
pub mod reports;
mod retired_flags;
pub mod runner;
pub mod setup;
mod terminal_guard;
mod trace;
mod ui;
mod watch;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use self::arguments::Parsed;
use self::entry::Global;
pub use self::entry::{CommandEntry, Registry};
use self::progress::Spinner;
use self::ui::Ui;
use crate::coding_agents::Conversations;
use crate::ledger::{Decider, Options};
use crate::model::{ErrorCode, Result};
use crate::operation::context::{Caller, Invocation};
use crate::sys::{Progress, Silent, SystemClock, signals};

/// Parses the command line, runs the command, and returns its exit status. Only a bug, and only
/// without `--json`, is returned as an error.
pub fn main(registry: Registry, decider: Decider) -> color_eyre::Result<ExitCode> {
    let parsed = match arguments::parse(registry) {
        Ok(parsed) => parsed,
        Err(status) => return Ok(status.into()),
    };
    let ui = build_ui(&parsed.global, registry, decider);
    let status = match run(&ui, registry, parsed) {
        Ok(status) => status,
        Err(bug) if bug.code == ErrorCode::Internal && !ui.json => return Err(bug.into()),
        Err(error) => ui.print_error(error, &[]),
    };
    signals::end_if_signalled();
    Ok(status.into())
}

/// Starts logging, asks for the ID if it was left out, and executes the command.
fn run(ui: &Ui, registry: Registry, mut parsed: Parsed) -> Result<u8> {
    trace::start()?;
    hints::keep_folder(parsed.global.dir.as_deref());
    if parsed.lacks_id {
        let id = ask_for_id::ask_for_id(&ui.invocation, &parsed.entry.about, &parsed.arguments)?;
        parsed = arguments::parse_with_id(registry, &id.to_string()).unwrap_or(parsed);
    }
    let status = (parsed.entry.execute)(ui, registry, &parsed.arguments)?;
    if parsed.is_bare {
        ui::out(&help::reminder(registry));
    }
    Ok(status)
}

/// Builds the user interface and the invocation from the global options and the environment.
fn build_ui(global: &Global, registry: Registry, decider: Decider) -> Ui {
    let at_terminal = !global.json && std::io::stderr().is_terminal();
    let attended = at_terminal && arguments::is_attended();
    let progress: Arc<dyn Progress> =
        if at_terminal { Arc::new(Spinner::default()) } else { Arc::new(Silent) };
    let invocation = Invocation {
        decider,
        dir: global.dir.clone(),
        options: Options {
            timeout: Duration::from_secs(global.timeout.into()),
            offline: global.offline,
            attended,
        },
        caller: Caller {
            conversations: Conversations::from_environment(),
            allows_secret: global.allow_secret,
            ..Caller::default()
        },
        clock: Arc::new(SystemClock::from_env()),
        progress,
        call: Arc::default(),
    };
    let view_commands = registry.entries().filter(|entry| entry.about.only_looks);
    let view_commands = view_commands.map(|entry| entry.about.name).collect();
    Ui {
        invocation,
        json: global.json,
        is_plain: false,
        view_commands,
        help: arguments::help_hint(registry),
    }
}

//! The list of every command. It drives the command line, the MCP tools, and the carrying of other
//! writers' requests.

use crate::cli::{
    self, CommandEntry, Registry, browser, editor, live, prompts, reports, runner, setup,
};
use crate::ops::agents::*;
use crate::ops::deciding::*;
use crate::ops::drafting::*;
use crate::ops::everyday::*;
use crate::ops::history::*;
use crate::ops::ledger::*;
use crate::ops::upkeep::*;
use crate::ops::writing::*;

const EVERY_DAY: &[CommandEntry] = &[
    CommandEntry::for_operation::<new::Request>()
        .with_cli::<cli::new::NewCommand>()
        .carried_as::<new::NewWrite>(),
    CommandEntry::for_operation::<inbox::Request>().with_cli::<cli::inbox::InboxCommand>(),
    CommandEntry::for_operation::<get::Request>().with_cli::<reports::GetCommand>(),
    CommandEntry::for_cli_only::<editor::EditCommand>(),
    CommandEntry::for_operation::<review::Request>(),
    CommandEntry::for_operation::<comment::Request>()
        .with_cli::<editor::CommentCommand>()
        .carried_as::<comment::CommentWrite>(),
    CommandEntry::for_operation::<accept::Request>(),
    CommandEntry::for_operation::<list::Request>(),
    CommandEntry::for_operation::<search::Request>(),
    CommandEntry::for_operation::<board::Request>().with_cli::<live::BoardCommand>(),
    CommandEntry::for_operation::<claim::Request>().carried_as::<claim::Request>(),
    CommandEntry::for_operation::<release::Request>().carried_as::<release::ReleaseWrite>(),
    CommandEntry::for_cli_only::<browser::Web>(),
];

const WRITING: &[CommandEntry] = &[
    CommandEntry::for_operation::<update::Request>(),
    CommandEntry::for_operation::<diff::Request>(),
    CommandEntry::for_operation::<sync::Request>(),
    CommandEntry::for_operation::<tag::Request>(),
    CommandEntry::for_operation::<tag::Untag>(),
    CommandEntry::for_operation::<link::Request>(),
    CommandEntry::for_operation::<link::Unlink>(),
    CommandEntry::for_operation::<delete::Request>().with_cli::<prompts::Delete>(),
    CommandEntry::for_operation::<restore::Request>(),
];

const DECIDING: &[CommandEntry] = &[
    CommandEntry::for_operation::<validate::Request>(),
    CommandEntry::for_operation::<score::Request>(),
    CommandEntry::for_operation::<deprecate::Reject>(),
    CommandEntry::for_operation::<supersede::Request>(),
    CommandEntry::for_operation::<deprecate::Request>(),
    CommandEntry::for_operation::<reopen::Request>(),
    CommandEntry::for_operation::<renew::Request>(),
];

const UPKEEP: &[CommandEntry] = &[
    CommandEntry::for_operation::<health::Request>(),
    CommandEntry::for_operation::<stale::Request>(),
    CommandEntry::for_operation::<blindspots::Request>(),
    CommandEntry::for_cli_only::<tree::Request>(),
    CommandEntry::for_operation::<graph::Request>(),
    CommandEntry::for_operation::<blocked::Request>(),
    CommandEntry::for_operation::<order::Request>(),
];

const AGENTS: &[CommandEntry] = &[
    CommandEntry::for_operation::<next::Request>().carried_as::<next::Request>(),
    CommandEntry::for_cli_only::<runner::Run>(),
    CommandEntry::for_cli_only::<runner::Land>(),
    CommandEntry::for_operation::<claims::Request>().with_cli::<live::ClaimsCommand>(),
    CommandEntry::for_operation::<context::Request>(),
    CommandEntry::for_operation::<dispatch::Request>(),
    CommandEntry::for_operation::<prime::Request>(),
    CommandEntry::for_cli_only::<setup::Mcp>(),
    CommandEntry::for_cli_only::<setup::Serve>(),
];

const DRAFTING: &[CommandEntry] = &[
    CommandEntry::for_operation::<route::Request>(),
    CommandEntry::for_operation::<generate::Request>(),
    CommandEntry::for_operation::<reason::Request>(),
    CommandEntry::for_operation::<decompose::Request>(),
];

const HISTORY: &[CommandEntry] = &[
    CommandEntry::for_operation::<log::Request>().with_cli::<reports::LogCommand>(),
    CommandEntry::for_operation::<audit::Request>().with_cli::<reports::AuditCommand>(),
    CommandEntry::for_operation::<drift::Request>(),
    CommandEntry::for_operation::<verify::Request>().with_cli::<reports::VerifyCommand>(),
    CommandEntry::for_cli_only::<setup::Key>(),
    CommandEntry::for_cli_only::<report::Request>(),
    CommandEntry::for_cli_only::<site::Request>(),
];

const LEDGER: &[CommandEntry] = &[
    CommandEntry::for_operation::<init::Request>().with_cli::<prompts::Init>(),
    CommandEntry::for_operation::<status::Request>(),
    CommandEntry::for_operation::<config::Request>(),
    CommandEntry::for_operation::<template::Request>(),
    CommandEntry::for_operation::<import::Request>(),
    CommandEntry::for_operation::<export::Request>(),
    CommandEntry::for_operation::<upgrade::Request>(),
    CommandEntry::for_cli_only::<doctor::Request>(),
];

const SHELL: &[CommandEntry] = &[
    CommandEntry::for_cli_only::<setup::Completions>(),
    CommandEntry::for_cli_only::<setup::Man>(),
    CommandEntry::for_cli_only::<setup::Complete>(),
];

/// All the commands, under the headings and in the order of the help.
pub const REGISTRY: Registry = Registry(&[
    ("Every day", EVERY_DAY),
    ("Writing", WRITING),
    ("Deciding", DECIDING),
    ("Upkeep", UPKEEP),
    ("Agents", AGENTS),
    ("Drafting", DRAFTING),
    ("History", HISTORY),
    ("Ledger", LEDGER),
    ("Shell", SHELL),
]);

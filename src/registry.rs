//! The list of every command. It drives the command line, the MCP tools, and the carrying of other
//! writers' requests.

use crate::cli::{Entry, Registry, browser, editor, live, prompts, reports, runner, setup};
use crate::ops::agents::*;
use crate::ops::deciding::*;
use crate::ops::drafting::*;
use crate::ops::everyday::*;
use crate::ops::history::*;
use crate::ops::ledger::*;
use crate::ops::upkeep::*;
use crate::ops::writing::*;

const EVERY_DAY: &[Entry] = &[
    Entry::of::<new::Request>().typed_as::<prompts::New>().carried_as::<new::NewWrite>(),
    Entry::of::<list::Request>(),
    Entry::of::<get::Request>().typed_as::<reports::Get>(),
    Entry::typed::<editor::Edit>(),
    Entry::of::<inbox::Request>(),
    Entry::of::<comment::Request>()
        .typed_as::<editor::Comment>()
        .carried_as::<comment::CommentWrite>(),
    Entry::of::<accept::Request>(),
    Entry::of::<board::Request>().typed_as::<live::Board>(),
    Entry::of::<claim::Request>().carried_as::<claim::Request>(),
    Entry::of::<release::Request>().carried_as::<release::ReleaseWrite>(),
];

const WRITING: &[Entry] = &[
    Entry::of::<update::Request>(),
    Entry::of::<diff::Request>(),
    Entry::of::<sync::Request>(),
    Entry::of::<tag::Request>(),
    Entry::of::<tag::Untag>(),
    Entry::of::<link::Request>(),
    Entry::of::<link::Unlink>(),
    Entry::of::<delete::Request>().typed_as::<prompts::Delete>(),
    Entry::of::<restore::Request>(),
];

const DECIDING: &[Entry] = &[
    Entry::of::<validate::Request>(),
    Entry::of::<review::Request>(),
    Entry::of::<score::Request>(),
    Entry::of::<deprecate::Reject>(),
    Entry::of::<supersede::Request>(),
    Entry::of::<deprecate::Request>(),
    Entry::of::<reopen::Request>(),
    Entry::of::<renew::Request>(),
];

const UPKEEP: &[Entry] = &[
    Entry::of::<search::Request>(),
    Entry::of::<health::Request>(),
    Entry::of::<stale::Request>(),
    Entry::of::<blindspots::Request>(),
    Entry::typed::<tree::Request>(),
    Entry::of::<graph::Request>(),
    Entry::of::<blocked::Request>(),
    Entry::of::<order::Request>(),
];

const AGENTS: &[Entry] = &[
    Entry::of::<next::Request>().carried_as::<next::Request>(),
    Entry::typed::<runner::Run>(),
    Entry::typed::<runner::Land>(),
    Entry::of::<claims::Request>().typed_as::<live::Claims>(),
    Entry::of::<context::Request>(),
    Entry::of::<dispatch::Request>(),
    Entry::of::<prime::Request>(),
    Entry::typed::<setup::Mcp>(),
    Entry::typed::<setup::Serve>(),
];

const DRAFTING: &[Entry] = &[
    Entry::of::<route::Request>(),
    Entry::of::<generate::Request>(),
    Entry::of::<reason::Request>(),
    Entry::of::<decompose::Request>(),
];

const HISTORY: &[Entry] = &[
    Entry::of::<log::Request>().typed_as::<reports::Log>(),
    Entry::of::<audit::Request>().typed_as::<reports::Audit>(),
    Entry::of::<drift::Request>(),
    Entry::of::<verify::Request>().typed_as::<reports::Verify>(),
    Entry::typed::<setup::Key>(),
    Entry::typed::<report::Request>(),
    Entry::typed::<site::Request>(),
    Entry::typed::<browser::Web>(),
];

const LEDGER: &[Entry] = &[
    Entry::of::<init::Request>().typed_as::<prompts::Init>(),
    Entry::of::<status::Request>(),
    Entry::of::<config::Request>(),
    Entry::of::<template::Request>(),
    Entry::of::<import::Request>(),
    Entry::of::<export::Request>(),
    Entry::of::<upgrade::Request>(),
    Entry::typed::<doctor::Request>(),
];

const SHELL: &[Entry] = &[
    Entry::typed::<setup::Completions>(),
    Entry::typed::<setup::Man>(),
    Entry::typed::<setup::Complete>(),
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

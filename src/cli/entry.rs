//! Defines the registry of commands, and what it keeps for each one: its parser, how to run it, and
//! its MCP tool.

use std::path::PathBuf;

use clap::{ArgMatches, Args, Command, CommandFactory, Parser};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::ui::Ui;
use crate::ledger::{Change, Decider, Transaction};
use crate::mcp::Tool;
use crate::model::{Error, Result};
use crate::operation::definition::{About, Operation};
use crate::operation::write::PortableWrite;

/// Decisions, plans and work claims for people and agents, kept in git
#[derive(Parser)]
#[command(name = "forgeplan", version, max_term_width = 100)]
#[command(subcommand_required = true, arg_required_else_help = true)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// Print one JSON value, also on failure, and never prompt
    #[arg(long, global = true)]
    pub json: bool,
    /// Run as if started in this directory
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub dir: Option<PathBuf>,
    /// Read a shared ledger from its mirror, without the remote
    #[arg(long, global = true)]
    pub offline: bool,
    /// Store a text although it seems to have a secret
    #[arg(long, global = true, hide = true)]
    pub allow_secret: bool,
    /// The deadline for each read or write of the ledger
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
}

/// A command of the command line, as its parsed arguments. Most are just their operation; some
/// prompt, stream or stay open.
pub trait Typed: Args {
    const ABOUT: About;

    /// Runs the command, prints its result, and returns the exit status.
    fn execute(self, ui: &Ui, registry: Registry) -> Result<u8>;
}

impl<O: Operation> Typed for O {
    const ABOUT: About = O::ABOUT;

    fn execute(mut self, ui: &Ui, _: Registry) -> Result<u8> {
        self.read_input(&ui.invocation)?;
        ui.perform(&self)
    }
}

/// One command in the registry.
#[derive(Clone, Copy)]
pub struct CommandEntry {
    pub about: About,
    add_arguments: fn(Command) -> Command,
    pub execute: fn(&Ui, Registry, &ArgMatches) -> Result<u8>,
    pub tool: Option<Tool>,
    /// The function with which another writer can decide this command's writes, in a batch.
    carry: Option<Decider>,
}

impl CommandEntry {
    /// Creates the entry for an operation that is both a command and an MCP tool.
    pub const fn for_operation<O: Operation + DeserializeOwned + JsonSchema>() -> Self {
        Self { tool: Tool::for_operation::<O>(), ..Self::for_cli_only::<O>() }
    }

    /// Creates the entry for a command that has no MCP tool.
    pub const fn for_cli_only<T: Typed>() -> Self {
        Self {
            about: T::ABOUT,
            add_arguments: T::augment_args,
            execute: |ui, registry, matches| {
                T::from_arg_matches(matches).map_err(Error::internal)?.execute(ui, registry)
            },
            tool: None,
            carry: None,
        }
    }

    /// Has `T` handle the command line, for a command that does more there than call its operation.
    /// The MCP tool stays.
    pub const fn with_cli<T: Typed>(self) -> Self {
        Self { tool: self.tool, ..Self::for_cli_only::<T>() }
    }

    /// Lets another writer decide this command's writes, as `P`, and push them in its batch.
    pub const fn carried_as<P: PortableWrite>(self) -> Self {
        Self { carry: Some(P::carry), ..self }
    }

    pub fn is_hidden(&self) -> bool {
        self.about.summary.is_empty()
    }

    /// Returns the command's clap parser. Its arguments are built only if the command is chosen,
    /// since building them all would be most of the start-up time.
    fn parser(&self) -> Command {
        let About { name, alias, summary, examples, .. } = self.about;
        let examples: String =
            examples.iter().map(|line| format!("\n  forgeplan {line}")).collect();
        (Command::new(name).visible_aliases(alias).about(summary).hide(self.is_hidden()))
            .after_help(format!("Examples:{examples}"))
            .defer(self.add_arguments)
    }
}

/// All the commands, in groups under the headings of the help.
#[derive(Clone, Copy)]
pub struct Registry(pub &'static [(&'static str, &'static [CommandEntry])]);

impl Registry {
    pub fn entries(self) -> impl Iterator<Item = &'static CommandEntry> {
        self.0.iter().flat_map(|(_, entries)| *entries)
    }

    /// Returns the command that has this name or alias.
    pub fn find(self, name: &str) -> Option<&'static CommandEntry> {
        self.entries().find(|entry| entry.about.name == name || entry.about.alias == Some(name))
    }

    pub fn parser(self) -> Command {
        Global::command().subcommands(self.entries().map(CommandEntry::parser))
    }

    /// Decides another writer's request in `tx`, with the first command that recognizes it. Returns
    /// None if none does.
    pub fn carry(self, request: &Value, tx: &mut Transaction) -> Option<Result<Change<()>>> {
        self.entries().find_map(|entry| entry.carry?(request, tx))
    }
}

//! forgeplan: planning artifacts and work claims as commits on a git ref.
//! `docs/architecture.md` is the map.
//!
//! The interfaces are the command line, MCP and the ledger's format. This library is here for the
//! binary and its tests, and anything in it may change.

#![doc(hidden)]

#[macro_use]
pub mod model;

pub mod git;
pub mod ledger;
pub mod plan;
pub mod sys;

mod cli;
mod coding_agents;
mod importers;
mod llm;
mod mcp;
mod operation;
mod ops;
mod pages;
mod registry;
mod runner;
mod services;
mod terminal;
mod web;
mod working_files;

use self::registry::REGISTRY;

pub fn main() -> color_eyre::Result<std::process::ExitCode> {
    if sys::descendants::serve_as_watchdog() {
        return Ok(std::process::ExitCode::SUCCESS);
    }
    cli::main(REGISTRY, |request, tx| REGISTRY.carry(request, tx))
}

/// The parser of the command line, against which tests check the hints.
pub fn parser() -> clap::Command {
    REGISTRY.parser()
}

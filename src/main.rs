//! forgeplan: planning artifacts and work claims as commits on a git ref.
//! `docs/architecture.md` is the map.

#[macro_use]
mod model;

mod cli;
mod git;
mod ledger;
mod llm;
mod mcp;
mod ops;
mod plan;
mod session;
mod sys;
mod workdir;

#[cfg(test)]
#[path = "../tests/properties/mod.rs"]
mod properties;

fn main() -> color_eyre::Result<std::process::ExitCode> {
    color_eyre::install()?;
    cli::main()
}

//! Parses the command line, and answers one that asks for help or is invalid.

use std::ffi::OsString;
use std::io::IsTerminal;

use clap::error::ErrorKind;
use clap::{ArgMatches, FromArgMatches};

use super::entry::{CommandEntry, Global, Registry};
use super::{help, retired_flags, ui};
use crate::git::Repo;
use crate::ledger::home::REF;
use crate::model::hint::{Hint, prose, step};
use crate::model::text::{plain_spaces, printable};
use crate::model::{Error, ErrorCode};

/// A parsed command line: the global options, the chosen command, and its arguments.
pub struct Parsed {
    pub global: Global,
    pub entry: &'static CommandEntry,
    pub arguments: ArgMatches,
    /// Whether the ID in `arguments` is only a placeholder, so that the person at the terminal must
    /// be asked for one.
    pub lacks_id: bool,
    /// Whether `forgeplan` was typed alone, which stands for `inbox`.
    pub is_bare: bool,
}

/// Whether a person can be asked questions: both stdin and stderr are terminals.
pub fn is_attended() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Parses the process's arguments. If they ask for help or are invalid, it prints the answer, and
/// returns the exit status as the error.
pub fn parse(registry: Registry) -> Result<Parsed, u8> {
    let error = match parse_words(registry, std::env::args_os()) {
        Ok(parsed) => return Ok(parsed),
        Err(error) => error,
    };
    if std::env::args_os().len() == 1
        && is_attended()
        && std::io::stdout().is_terminal()
        && is_beside_a_ledger()
        && let Ok(parsed) =
            parse_words(registry, ["forgeplan", "inbox"].into_iter().map(Into::into))
    {
        return Ok(Parsed { is_bare: true, ..parsed });
    }
    if error.kind() == ErrorKind::MissingRequiredArgument
        && is_attended()
        && let Ok(parsed) = parse_with_id(registry, "ID")
        && !parsed.global.json
        && parsed.entry.about.asks.is_some()
    {
        return Ok(Parsed { lacks_id: true, ..parsed });
    }
    Err(print_help_or_error(registry, &error, &Vec::from_iter(std::env::args_os().skip(1))))
}

/// Whether the current folder is in a repository that has a ledger.
fn is_beside_a_ledger() -> bool {
    Repo::open(None).is_ok_and(|repo| matches!(repo.refs().tip(REF), Ok(Some(_))))
}

/// Parses the process's arguments with `id` appended.
pub fn parse_with_id(registry: Registry, id: &str) -> Result<Parsed, clap::Error> {
    parse_words(registry, std::env::args_os().chain(["--".into(), id.into()]))
}

/// Parses a command line, whose first word is the program's name.
fn parse_words(
    registry: Registry,
    words: impl Iterator<Item = OsString>,
) -> Result<Parsed, clap::Error> {
    let mut matches = registry.parser().try_get_matches_from(words)?;
    let chosen = matches.remove_subcommand();
    let chosen = chosen.and_then(|(name, arguments)| Some((registry.find(&name)?, arguments)));
    let (entry, arguments) =
        chosen.ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))?;
    Ok(Parsed {
        global: Global::from_arg_matches(&matches)?,
        entry,
        arguments,
        lacks_id: false,
        is_bare: false,
    })
}

/// Returns the first command that any of the process's arguments names.
fn command_named(registry: Registry) -> Option<&'static CommandEntry> {
    std::env::args_os().skip(1).find_map(|word| registry.find(word.to_str()?))
}

/// Returns the hint to read the command's help, which is the fix for an error that has none of its
/// own.
pub fn help_hint(registry: Registry) -> Hint {
    let entry = command_named(registry);
    entry.map_or(prose("forgeplan --help"), |entry| step(entry.about.name).flag("help"))
}

/// Prints the help, version or usage error that clap's `error` stands for, and returns the exit
/// status.
fn print_help_or_error(registry: Registry, error: &clap::Error, words: &[OsString]) -> u8 {
    let json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    let our_error =
        std::error::Error::source(error).and_then(|source| source.downcast_ref::<Error>());
    if let Some(error) = retired_flags::advice(error).as_ref().or(our_error) {
        return ui::print_error(json, error.clone(), help_hint(registry), &[]);
    }
    let message = printable(&error.render().to_string());
    let names_no_command = command_named(registry).is_none();
    match error.kind() {
        _ if words == ["help", "all"] => _ = ui::out(&help::in_full(registry)),
        ErrorKind::DisplayHelp if names_no_command => _ = ui::out(&help::overview(registry)),
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => _ = error.print(),
        _ if json => {
            let cause =
                message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            return ui::print_error(
                true,
                Error::invalid(plain_spaces(cause)),
                help_hint(registry),
                &[],
            );
        }
        kind => {
            let is_bare =
                kind == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand && names_no_command;
            ui::err(&if is_bare { help::overview(registry) } else { message });
            return ErrorCode::InvalidInput.exit_status();
        }
    }
    0
}

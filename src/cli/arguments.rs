//! Reading the command line, and answering one that asks for help or makes no sense.

use std::ffi::OsString;
use std::io::IsTerminal;

use clap::Parser;
use clap::error::ErrorKind;

use super::commands::Cli;
use super::{help, picking, retired, ui};
use crate::model::text::{plain_spaces, printable};
use crate::model::{Code, Error};

pub enum Parsed {
    Whole(Cli),
    /// Its ID is a stand-in, and a person is there to ask.
    WithoutId(Cli),
    /// It has been answered, with this exit status.
    Answered(u8),
}

pub fn is_attended() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub fn parse() -> Parsed {
    let words: Vec<OsString> = std::env::args_os().collect();
    let error = match Cli::try_parse_from(&words) {
        Ok(cli) => return Parsed::Whole(cli),
        Err(error) => error,
    };
    if error.kind() == ErrorKind::MissingRequiredArgument
        && is_attended()
        && let Ok(cli) =
            Cli::try_parse_from(words.iter().cloned().chain(["--".into(), "ID".into()]))
        && !cli.global.json
        && picking::has_picker(&cli.command)
    {
        return Parsed::WithoutId(cli);
    }
    Parsed::Answered(answer(&error, words.get(1..).unwrap_or_default()))
}

fn answer(error: &clap::Error, words: &[OsString]) -> u8 {
    let json = words.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    let ours = std::error::Error::source(error).and_then(|source| source.downcast_ref::<Error>());
    if let Some(error) = retired::advice(error).as_ref().or(ours) {
        return ui::refuse(json, error, &[]);
    }
    let said = printable(&error.render().to_string());
    let is_about_all = help::command_among(words).is_none();
    match error.kind() {
        _ if words == ["help", "all"] => _ = ui::out(&help::in_full()),
        ErrorKind::DisplayHelp if is_about_all => _ = ui::out(&help::overview()),
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => _ = error.print(),
        _ if json => {
            let cause = said.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            return ui::refuse(true, &Error::invalid(plain_spaces(cause)), &[]);
        }
        kind => {
            let is_bare =
                kind == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand && is_about_all;
            ui::err(&if is_bare { help::overview() } else { said });
            return Code::InvalidInput.exit_status();
        }
    }
    0
}

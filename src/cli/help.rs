//! The first screen of help: the commands by job.

use std::ffi::OsString;

use clap::{Command, CommandFactory};

use super::commands::Cli;
use super::page::Page;
use super::terminal::{Styled, Tone};
use crate::model::text::joined;

const EVERY_DAY: &str = "new list get edit search comment activate board claim release";

/// The other commands, by job.
const JOBS: [(&str, &str); 8] = [
    ("Writing", "update diff sync tag untag link unlink delete restore"),
    ("Deciding", "validate review score reject supersede deprecate reopen renew"),
    ("Upkeep", "health drift stale blindspots tree graph blocked order"),
    ("Agents", "next run claims context dispatch prime mcp serve"),
    ("Drafting", "route generate reason decompose"),
    ("History", "log audit verify report site"),
    ("Ledger", "init status config template import export upgrade doctor"),
    ("Shell", "completions man"),
];

/// It fits 30 rows of 80 columns.
pub fn overview() -> String {
    let (cli, mut page) = (Cli::command(), Page::default());
    page.line(about(&cli));
    page.line("");
    page.line(Tone::Strong.on("Usage:") + " forgeplan [OPTIONS] <COMMAND>");
    describe(&mut page, &cli, "Every day", EVERY_DAY);
    page.line("");
    for (job, names) in JOBS {
        page.line(Tone::Strong.on(format!("{job}:")).padded(12) + joined(names.split(' '), ", "));
    }
    page.line("");
    page.line(
        Tone::Strong.on("Options:").padded(12)
            + "--json, -C DIR, --offline, --timeout SECS, -V, --version, -h, --help",
    );
    page.line("");
    page.line("`forgeplan help all` says what each command does, and `forgeplan help new`");
    page.line("explains one, with examples.");
    page.text
}

/// Every command, with what it does.
pub fn in_full() -> String {
    let (cli, mut page) = (Cli::command(), Page::default());
    page.line(about(&cli));
    for (job, names) in [("Every day", EVERY_DAY)].into_iter().chain(JOBS) {
        describe(&mut page, &cli, job, names);
    }
    let options = cli.help_template("{options}").render_help().to_string();
    page.line("");
    page.heading("Options:");
    page.block(&options);
    page.text
}

fn describe(page: &mut Page, cli: &Command, job: &str, names: &str) {
    page.line("");
    page.heading(format_args!("{job}:"));
    for command in names.split(' ').filter_map(|name| cli.find_subcommand(name)) {
        let name = Styled::from("  ") + Tone::Name.on(command.get_name());
        page.line(name.padded(15) + about(command));
    }
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

/// The first of these words that names a command.
pub fn command_among(words: &[OsString]) -> Option<String> {
    let cli = Cli::command();
    words.iter().find_map(|word| cli.find_subcommand(word)).map(|command| command.get_name().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_one_job() {
        let mut grouped: Vec<&str> = JOBS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        grouped.extend(EVERY_DAY.split(' '));
        let cli = Cli::command();
        let shown = cli.get_subcommands().filter(|command| !command.is_hide_set());
        let mut all: Vec<&str> = shown.map(Command::get_name).collect();
        grouped.sort();
        all.sort();
        assert_eq!(grouped, all);
    }
}

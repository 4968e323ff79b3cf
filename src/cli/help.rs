//! Writes the top-level help, which lists the commands in groups.

use super::entry::{CommandEntry, Registry};
use crate::terminal::{Styled, TextOutput, Tone};

/// The commands that the first screen names beside those of every day, under their headings.
const ALSO_COMMON: [(&str, &[&str]); 2] =
    [("Getting started", &["init", "import"]), ("Agents", &["decompose", "run", "mcp"])];

/// Returns the first screen of help. It must fit 30 rows of 80 columns, and leaves out the commands
/// that are rarely used.
pub fn overview(registry: Registry) -> String {
    let mut out = start_with_tagline(registry);
    out.line("");
    out.line(Tone::Strong.on("Usage:") + " forgeplan [OPTIONS] <COMMAND>");
    registry
        .0
        .iter()
        .take(1)
        .for_each(|(group, entries)| describe(&mut out, group, entries.iter()));
    for (group, names) in ALSO_COMMON {
        describe(&mut out, group, names.iter().filter_map(|name| registry.find(name)));
    }
    out.line("");
    out.line("`forgeplan help all` lists every command, and `forgeplan help new` explains one.");
    out.text
}

/// Returns the few commands that are shown below the inbox, when `forgeplan` is typed alone.
pub fn reminder(registry: Registry) -> String {
    let mut out = TextOutput::default();
    describe(
        &mut out,
        "Commands",
        ["new", "get", "comment", "list", "board", "web"]
            .iter()
            .filter_map(|name| registry.find(name)),
    );
    out.line("");
    out.line("`forgeplan help` has more.");
    out.text
}

/// Returns the text of `help all`: every command with what it does, and the global options.
pub fn in_full(registry: Registry) -> String {
    let mut out = start_with_tagline(registry);
    registry.0.iter().for_each(|(group, entries)| describe(&mut out, group, entries.iter()));
    out.line("");
    out.heading("Options:");
    out.block(&registry.parser().help_template("{options}").render_help().to_string());
    out.text
}

/// Starts a help text with the line that says what forgeplan is.
fn start_with_tagline(registry: Registry) -> TextOutput {
    let mut out = TextOutput::default();
    out.line(registry.parser().get_about().cloned().unwrap_or_default());
    out
}

/// Prints a group's heading, and a line for each of its commands.
fn describe<'e>(
    out: &mut TextOutput,
    group: &str,
    entries: impl Iterator<Item = &'e CommandEntry>,
) {
    out.line("");
    out.heading(format_args!("{group}:"));
    for CommandEntry { about, .. } in entries.filter(|entry| !entry.is_hidden()) {
        out.line((Styled::from("  ") + Tone::Name.on(about.name)).padded(15) + about.summary);
    }
}

//! Writes the top-level help, which lists the commands in groups.

use super::entry::{CommandEntry, Registry};
use crate::model::text::joined;
use crate::terminal::{Styled, TextOutput, Tone};

/// Returns the first screen of help. It must fit 30 rows of 80 columns, so only the first group's
/// commands are described.
pub fn overview(registry: Registry) -> String {
    let mut out = start_with_tagline(registry);
    out.line("");
    out.line(Tone::Strong.on("Usage:") + " forgeplan [OPTIONS] <COMMAND>");
    let (first, others) = registry.0.split_at(1);
    first.iter().for_each(|(group, entries)| describe(&mut out, group, entries));
    out.line("");
    for (group, entries) in others {
        let names = visible(entries).map(|entry| entry.about.name);
        out.line(Tone::Strong.on(format!("{group}:")).padded(12) + joined(names, ", "));
    }
    out.line("");
    out.line(
        Tone::Strong.on("Options:").padded(12)
            + "--json, -C DIR, --offline, --timeout SECS, -V, --version, -h, --help",
    );
    out.line("");
    out.line("`forgeplan help all` says what each command does, and `forgeplan help new`");
    out.line("explains one, with examples.");
    out.text
}

/// Returns the text of `help all`: every command with what it does, and the global options.
pub fn in_full(registry: Registry) -> String {
    let mut out = start_with_tagline(registry);
    registry.0.iter().for_each(|(group, entries)| describe(&mut out, group, entries));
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

fn visible(entries: &[CommandEntry]) -> impl Iterator<Item = &CommandEntry> {
    entries.iter().filter(|entry| !entry.is_hidden())
}

/// Prints a group's heading, and a line for each of its commands.
fn describe(out: &mut TextOutput, group: &str, entries: &[CommandEntry]) {
    out.line("");
    out.heading(format_args!("{group}:"));
    for CommandEntry { about, .. } in visible(entries) {
        out.line((Styled::from("  ") + Tone::Name.on(about.name)).padded(15) + about.summary);
    }
}

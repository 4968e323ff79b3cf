//! The first screen of help: the commands by job.

use super::entry::{Entry, Registry};
use crate::model::text::joined;
use crate::terminal::{Styled, TextOutput, Tone};

/// It fits 30 rows of 80 columns, so only the first job's commands are described.
pub fn overview(registry: Registry) -> String {
    let mut page = headed(registry);
    page.line("");
    page.line(Tone::Strong.on("Usage:") + " forgeplan [OPTIONS] <COMMAND>");
    let (first, others) = registry.0.split_at(1);
    first.iter().for_each(|(job, entries)| describe(&mut page, job, entries));
    page.line("");
    for (job, entries) in others {
        let names = shown(entries).map(|entry| entry.about.name);
        page.line(Tone::Strong.on(format!("{job}:")).padded(12) + joined(names, ", "));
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
pub fn in_full(registry: Registry) -> String {
    let mut page = headed(registry);
    registry.0.iter().for_each(|(job, entries)| describe(&mut page, job, entries));
    page.line("");
    page.heading("Options:");
    page.block(&registry.parser().help_template("{options}").render_help().to_string());
    page.text
}

fn headed(registry: Registry) -> TextOutput {
    let mut page = TextOutput::default();
    page.line(registry.parser().get_about().cloned().unwrap_or_default());
    page
}

fn shown(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    entries.iter().filter(|entry| !entry.is_hidden())
}

fn describe(page: &mut TextOutput, job: &str, entries: &[Entry]) {
    page.line("");
    page.heading(format_args!("{job}:"));
    for Entry { about, .. } in shown(entries) {
        page.line((Styled::from("  ") + Tone::Name.on(about.name)).padded(15) + about.summary);
    }
}

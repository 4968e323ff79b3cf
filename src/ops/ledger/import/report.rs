//! Prints the outcome of `import` as text. Files with the same remark share one line.

use std::collections::BTreeMap;

use super::Imported;
use crate::model::text::{quoted, sample};
use crate::operation::prelude::*;
use crate::ops::upkeep::blocked::render_cycles;
use crate::services::ledger_merge::print_renumbered;

/// The most lines that are printed for each sort of remark.
pub const MAX_LINES: usize = 12;

/// Groups `(label, reason, file)` triples by label and reason, and prints a line for each group,
/// largest first. Returns whether any file went unnamed for lack of room.
fn render_groups<'f>(
    out: &mut TextOutput,
    files: impl Iterator<Item = (String, String, &'f String)>,
) -> bool {
    let mut groups: BTreeMap<(String, String), Vec<&String>> = BTreeMap::new();
    for (label, reason, file) in files {
        groups.entry((label, reason)).or_default().push(file);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, files)| std::cmp::Reverse(files.len()));
    for ((label, reason), files) in groups.iter().take(MAX_LINES) {
        say!(out, "{label}: {} ({reason})", sample(files));
    }
    groups.len() > MAX_LINES || groups.iter().any(|(_, files)| files.len() > 3)
}

renders!(Imported, |imported, out| {
    let verb = if imported.dry_run { "Would import" } else { "Imported" };
    let artifacts = count(imported.imported, "artifact");
    let links = count(imported.relations_imported, "link");
    out.wrote(format_args!("{verb} {artifacts} with {links}; {} known already", imported.skipped));
    if imported.restored {
        out.line("The ledger was empty, so it takes the settings, templates and threads too");
    }
    print_renumbered(out, &imported.renumbered[..imported.renumbered.len().min(MAX_LINES)]);
    render_cycles(out, &imported.cycles);
    if imported.comments_imported > 0 {
        say!(out, "Comments: {}", imported.comments_imported);
    }
    let guessed = imported.guessed.iter().map(|guess| {
        let reason = guess
            .said
            .as_ref()
            .map_or("it gives no status".into(), |word| format!("it says '{word}'"));
        (format!("Taken as {}", guess.taken_as), reason, &guess.file)
    });
    // What a ForgePlan folder leaves out has been reported as a warning already.
    let left_out = imported.left_out.iter().filter(|_| imported.source != "forgeplan");
    let left_out = left_out.map(|left| ("Left out".into(), left.reason.clone(), &left.file));
    let has_more_guessed = render_groups(out, guessed);
    let has_more_left_out = render_groups(out, left_out);
    for unknown in &imported.unknown {
        say!(
            out,
            "Not understood: {} ({} put on hold)",
            quoted(&unknown.word),
            count(unknown.count, "record")
        );
    }
    // Another tool's decisions were never meant to pass our gate, so that is no news.
    let ungated = if imported.source == "forgeplan" { &imported.ungated[..] } else { &[] };
    for (label, ids) in [
        ("Active, though the gate would refuse", ungated),
        ("Stubs made drafts", &imported.demoted),
        ("Headers translated", &imported.translated),
        ("Assigned, so not handed to other agents", &imported.assigned),
        ("Corrected", &imported.corrected),
    ] {
        out.items(label, (!ids.is_empty()).then(|| sample(ids)));
    }
    if has_more_guessed || has_more_left_out || imported.renumbered.len() > MAX_LINES {
        out.line("With --json, the report names every file and every new number.");
    }
});

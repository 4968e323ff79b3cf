//! History, audits and verification.

use std::ops::ControlFlow;

use serde::Serialize;

use super::renders;
use crate::cli::commands::Format;
use crate::cli::page::{Page, cell, literal, say};
use crate::cli::ui::{self, Ui};
use crate::model::Result;
use crate::model::text::{count, joined, one_line};
use crate::ops::review::*;
use crate::plan::holding::Holding;
use crate::plan::timeline::Entry;

#[derive(Serialize)]
pub struct Markdown<T>(pub T);

/// Prints each entry as it is found.
pub fn stream_log(ui: &Ui, request: &log::Request, format: Format) -> Result<u8> {
    let (cx, mut printed, mut is_read) = (ui.setup.open()?, 0, true);
    let result = request.stream(&cx, &mut |entry| {
        let mut page = Page::default();
        cx.store.progress.clear();
        match format {
            Format::Text => text_entry(&mut page, &entry),
            Format::Markdown => markdown_entry(&mut page, &entry),
        }
        (printed, is_read) = (printed + 1, ui::out(&page.text));
        if is_read { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    if result.is_ok() && printed == 0 {
        ui::out("Nothing matches.\n");
    }
    if is_read { ui.show(cx.reply(result)) } else { Ok(0) }
}

// The entries have been streamed.
renders!(log::Log, |_, page| page.is_document = true);

fn who(entry: &Entry) -> String {
    entry
        .actor
        .as_ref()
        .map_or(entry.agent.to_string(), |actor| format!("{} (by {actor})", entry.agent))
}

/// What the other columns do not say already.
fn detail(entry: &Entry) -> String {
    let lead = format!("{} {}", entry.action, cell(&entry.artifact_id));
    let summary =
        entry.summary.strip_prefix(&lead).unwrap_or(&entry.summary).trim_start_matches([':', ' ']);
    let times = (entry.count > 1).then(|| format!("{} times,", entry.count));
    let note = entry.note.as_ref().map(|note| format!("\"{note}\""));
    let carrier = entry.carrier.as_ref().map(|carrier| format!("(carried by {carrier})"));
    let reason = entry.reason.as_ref().map(|reason| format!("\"{reason}\""));
    let revision = entry.revision.as_ref().map(|revision| format!("(revision {revision})"));
    let parts =
        [cell(&times), summary.into(), cell(&reason), cell(&note), cell(&carrier), cell(&revision)];
    joined(parts.iter().filter(|part| !part.is_empty()), " ")
}

fn text_entry(page: &mut Page, entry: &Entry) {
    let (action, id) = (entry.action.to_string(), cell(&entry.artifact_id));
    say!(page, "{}  {action:13} {id:9} {:12}  {}", entry.timestamp, who(entry), detail(entry));
    if let Some(patch) = &entry.patch {
        page.block(patch);
    }
}

fn markdown_entry(page: &mut Page, entry: &Entry) {
    let [action, id, who, detail] =
        [entry.action.to_string(), cell(&entry.artifact_id), who(entry), detail(entry)]
            .map(literal);
    say!(
        page,
        "- {} **{action}** {id}, {who}{}{detail}",
        entry.timestamp,
        if detail.is_empty() { "" } else { ": " }
    );
    if let Some(patch) = &entry.patch {
        let fence =
            "`".repeat(3.max(1 + patch.split(|c| c != '`').map(str::len).max().unwrap_or(0)));
        page.block(&format!("\n{fence}diff\n{}\n{fence}", patch.trim_end()));
    }
}

fn short(hash: &str) -> &str {
    hash.get(..8).unwrap_or(hash)
}

fn held(holding: &Holding) -> String {
    let Holding { agent, from, to, ending, .. } = holding;
    let (branch, ending) = (
        holding.branch.as_deref().unwrap_or("a detached HEAD"),
        format!("{ending:?}").to_lowercase(),
    );
    format!("{agent} on {branch}, {from} to {to} ({ending})")
}

fn headline(audited: &audit::Audited) -> String {
    let on = audited.branch.as_ref().map_or(String::new(), |branch| format!(" on {branch}"));
    format!(
        "{}{on}: {}, {}",
        audited.range,
        count(audited.commits, "commit"),
        count(audited.findings.len(), "finding")
    )
}

renders!(audit::Audited, |audited, page| {
    page.heading(headline(audited));
    for subject in &audited.artifacts {
        say!(
            page,
            "{} {} ({})",
            subject.id,
            cell(&subject.title),
            count(subject.commits.len(), "commit")
        );
        for holding in &subject.holders {
            say!(page, "  held by {}", held(holding));
        }
    }
    if audited.artifacts.is_empty() {
        page.line("Neither its commits nor its name mention an artifact.");
    }
    for finding in &audited.findings {
        say!(page, "! {} {:8} {}", finding.id, short(&cell(&finding.commit)), finding.message);
    }
});

renders!(Markdown<audit::Audited>, |Markdown(audited), page| {
    page.is_document = true;
    page.block(&format!("### Claim audit\n\n{}", literal(headline(audited))));
    if !audited.artifacts.is_empty() {
        page.block("\n| Artifact | Commits | Held by |\n|---|---|---|");
    }
    for subject in &audited.artifacts {
        let holders = joined(subject.holders.iter().map(|holding| literal(held(holding))), "<br>");
        let holders = if holders.is_empty() { "nobody" } else { &holders };
        say!(
            page,
            "| {} {} | {} | {holders} |",
            literal(&subject.id),
            literal(cell(&subject.title)),
            subject.commits.len()
        );
    }
    page.line("");
    for finding in &audited.findings {
        say!(
            page,
            "- **{}** {} {}",
            literal(&finding.id),
            short(&cell(&finding.commit)),
            literal(&finding.message)
        );
    }
});

renders!(verify::Verified, |verified, page| {
    for violation in &verified.violations {
        page.heading(format_args!("{} {}", short(&violation.commit), one_line(&violation.subject)));
        for problem in &violation.problems {
            say!(page, "  {problem}");
        }
    }
    if verified.violations.is_empty() {
        say!(page, "Checked {}: all kept the rules.", count(verified.commits, "commit"));
    }
});

renders!(report::Reported, |reported, page| {
    say!(
        page,
        "Wrote {}: {} on {}",
        reported.written_to,
        count(reported.claims, "claim"),
        count(reported.artifacts, "artifact")
    )
});

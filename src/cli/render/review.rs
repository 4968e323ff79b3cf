//! History, audits and verification.

use std::ops::ControlFlow;

use serde::Serialize;

use super::renders;
use crate::cli::commands::Format;
use crate::cli::page::{Page, cell, say};
use crate::cli::terminal::{Screen, Styled, Tone};
use crate::cli::ui::{self, Ui};
use crate::model::Result;
use crate::model::text::{count, joined, literal, one_line};
use crate::ops::review::*;
use crate::plan::audit::{Forced, Judged};
use crate::plan::holding::Holding;
use crate::plan::timeline::Entry;
use crate::workdir::output::Changes;

#[derive(Serialize)]
pub struct Markdown<T>(pub T);

/// Prints each entry as it is found.
pub fn stream_log(ui: &Ui, request: &log::Request, format: Format) -> Result<u8> {
    let (cx, mut printed, mut is_read) = (ui.setup.open()?, 0, true);
    let screen = ui.screen().filter(|_| format == Format::Text);
    let result = ui.paged(|pager| {
        request.stream(&cx, &mut |entry| {
            let mut page = Page::on(screen);
            cx.store.progress.clear();
            match format {
                Format::Text => text_entry(&mut page, &entry),
                Format::Markdown => markdown_entry(&mut page, &entry),
            }
            (printed, is_read) = (printed + 1, pager.write(&page.text));
            if is_read { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    });
    if result.is_ok() && printed == 0 {
        ui::out("Nothing matches.\n");
    }
    if is_read { ui.show(cx.reply(result)) } else { Ok(0) }
}

// The entries have been streamed.
renders!(log::Log, |_, page| page.is_document = true);

fn text_entry(page: &mut Page, entry: &Entry) {
    let (action, id) = (entry.action.to_string(), cell(&entry.artifact_id));
    let (time, who) = (entry.timestamp, entry.who());
    match page.screen {
        Some(screen) => {
            let lead = Tone::Faint.on(Screen::date_and_time(time))
                + "  "
                + Tone::Name.on(id).padded(8)
                + " ";
            let tone = if entry.is_by_force() { Tone::Bad } else { Tone::Strong };
            let detail = screen.localized(&entry.detail());
            page.hanging(lead, Styled::dotted([tone.on(action), who.into(), detail.into()]));
        }
        None => say!(page, "{time}  {action:13} {id:9} {who:12}  {}", entry.detail()),
    }
    if let Some(patch) = &entry.patch {
        page.diff(patch, false);
    }
}

fn markdown_entry(page: &mut Page, entry: &Entry) {
    let [action, id, who, detail] =
        [entry.action.to_string(), cell(&entry.artifact_id), entry.who(), entry.detail()]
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
    let findings = count(audited.findings.len(), "finding");
    if let Some(files) = audited.staged {
        return format!("{}, {findings}", count(files, "staged file"));
    }
    let on = audited.branch.as_ref().map_or(String::new(), |branch| format!(" on {branch}"));
    format!("{}{on}: {}, {findings}", audited.range, count(audited.commits, "commit"))
}

/// One line for each claim that a commit falls under.
fn claims_of(commit: &Judged) -> Vec<String> {
    let claims = commit
        .claims
        .iter()
        .map(|claim| format!("under the claim of {} on {}: {}", claim.agent, claim.id, claim.why));
    if commit.claims.is_empty() { vec!["under no claim".into()] } else { claims.collect() }
}

fn by_force(forced: &Forced) -> String {
    format!("forced by {} at {}: {}", forced.by, forced.at, forced.summary)
}

renders!(audit::Audited, |audited, page| {
    page.heading(headline(audited));
    for commit in &audited.log {
        let hash = Tone::Caution.on(short(&commit.hash));
        page.hanging(hash + " ", format!("{}: {}", commit.author, commit.subject));
        claims_of(commit).iter().for_each(|claim| page.hanging("  ", page.localized(claim)));
    }
    for subject in &audited.artifacts {
        say!(
            page,
            "{} {} ({})",
            subject.id,
            cell(&subject.title),
            count(subject.commits.len(), "commit")
        );
        let holders = subject.holders.iter().map(|holding| format!("held by {}", held(holding)));
        for line in holders.chain(subject.forced.iter().map(by_force)) {
            page.hanging("  ", page.localized(&line));
        }
    }
    for finding in &audited.findings {
        let lead = format!("! {} {:8} ", finding.id, short(&cell(&finding.commit)));
        page.hanging(Tone::Bad.on(lead), page.localized(&finding.message));
    }
});

renders!(Markdown<audit::Audited>, |Markdown(audited), page| {
    page.is_document = true;
    page.block(&format!("### Claim audit\n\n{}", literal(headline(audited))));
    if !audited.log.is_empty() {
        page.block("\n| Commit | Author | Subject | Claim |\n|---|---|---|---|");
    }
    for commit in &audited.log {
        let claims = joined(claims_of(commit).iter().map(literal), "<br>");
        say!(
            page,
            "| {} | {} | {} | {claims} |",
            short(&commit.hash),
            literal(&commit.author),
            literal(&commit.subject)
        );
    }
    if !audited.artifacts.is_empty() {
        page.block("\n| Artifact | Commits | Held by |\n|---|---|---|");
    }
    for subject in &audited.artifacts {
        let lines = subject.holders.iter().map(held).chain(subject.forced.iter().map(by_force));
        let holders = joined(lines.map(literal), "<br>");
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
            page.hanging("  ", Tone::Bad.on(problem));
        }
    }
    for accepted in &verified.accepted {
        let (hash, subject) = (short(&accepted.violation.commit), &accepted.violation.subject);
        say!(
            page,
            "{hash} {subject}: accepted by {} at {}: {}",
            accepted.by,
            page.time(accepted.at),
            accepted.reason
        );
    }
    let commits = count(verified.commits, "commit");
    match (verified.violations.first(), verified.accepted.len()) {
        (None, 0) => say!(page, "Checked {commits}: all kept the rules."),
        (None, accepted) => {
            say!(page, "Checked {commits}: all kept the rules, apart from {accepted} accepted.")
        }
        (Some(first), _) if verified.can_accept => {
            say!(
                page,
                "To let one stand: forgeplan verify --accept {} --reason \"<why>\"",
                short(&first.commit)
            );
        }
        _ => {}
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

renders!(site::Built, |built, page| {
    say!(page, "Wrote {}: the pages of {}", built.written_to, count(built.artifacts, "artifact"));
    folder_changes(page, &built.changes);
});

pub fn folder_changes(page: &mut Page, changes: &Changes) {
    let (written, removed) = (count(changes.files_written, "file"), changes.files_removed);
    say!(page, "{written} new or changed, {removed} removed");
}

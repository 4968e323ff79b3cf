//! Creating, reading and changing artifacts.

use super::plan::findings;
use super::work::{thread, whereabouts};
use super::{Render, renders};
use crate::cli::page::{Page, cell, say};
use crate::model::text::{count, list};
use crate::model::work::State;
use crate::model::{Status, Time, Word};
use crate::ops::artifacts::{diff, *};
use crate::ops::assist::*;
use crate::session::consult::Consulted;
use crate::session::json;
use crate::session::standing::phrase;

renders!(new::Created, |created, page| {
    match created.dry_run {
        true => say!(page, "Would create: {}", created.path),
        false => page.wrote(format_args!("Created: {}", created.path)),
    }
    say!(page, "     ID: {}", created.names.id);
    say!(page, "   Kind: {}", created.kind);
    say!(page, "  Title: {}", created.title);
    page.items(" Parent", &created.auto_linked);
    page.items(
        "Claimed",
        created
            .claim
            .iter()
            .map(|claim| format!("by {} until {}", claim.agent_id, claim.expires_at)),
    );
    if created.dry_run {
        page.block(&format!("\n{}", created.body));
    }
});

renders!(new::New, |new, page| match new {
    new::New::Created(created) => created.render(page),
    new::New::Drafted(drafted) => {
        say!(page, "Drafted: {} (it has no number yet)", drafted.path);
        say!(page, "   Kind: {}", drafted.kind);
        say!(page, "  Title: {}", drafted.title);
    }
});

renders!(diff::Difference, |difference, page| {
    page.is_document = true;
    let diff::Difference { id, from, to, .. } = difference;
    let edits = if difference.unrecorded_edits { ", with unrecorded edits" } else { "" };
    match from {
        Some(from) if from == to => page.heading(format_args!("{id} at revision {to}{edits}")),
        Some(from) => page.heading(format_args!("{id} from revision {from} to {to}{edits}")),
        None => page.heading(format_args!("{id} from its start to revision {to}{edits}")),
    }
    if let Some(change) = &difference.change {
        let reason = change.reason.as_ref().map(|reason| format!(": {reason}"));
        say!(page, "By {} at {}{}", change.by, change.at, cell(&reason));
    }
    page.block(if difference.diff.is_empty() { "Nothing has changed." } else { &difference.diff });
});

fn status_name(status: &Word<Status>, is_rejected: bool) -> String {
    if is_rejected { "rejected".into() } else { status.to_string() }
}

fn day(time: Option<Time>) -> String {
    cell(&time.map(Time::day))
}

renders!(get::Got, |got, page| {
    page.heading(format_args!("{}: {}", got.names.id, got.title));
    say!(
        page,
        "{}, {}, {} depth, R_eff {}, revision {}",
        got.kind,
        status_name(&got.status, got.rejected),
        got.depth,
        got.r_eff,
        got.revision
    );
    if let Some(state) = got.work.state {
        say!(page, "State: {}", phrase(state, got.work.reason.as_deref()));
        say!(page, "Priority: {}", got.work.priority);
    }
    say!(page, "File: {}", got.path);
    page.items("Part of", &got.work.part_of);
    page.items("Parts", &got.work.parts);
    page.items("Author", &got.author);
    page.items("Written", got.written.map(Time::day));
    page.items("Decided", got.decided_at.map(Time::day));
    page.items("Deciders", &got.deciders);
    page.items("Superseded by", &got.superseded_by);
    page.items("Old ID", &got.imported_id);
    page.items("Valid until", got.valid_until);
    page.items("Tags", &got.tags);
    page.items("Domain", &got.domain);
    page.items("Affected files", &got.affected_files);
    page.items("Links", got.links.iter().map(|link| format!("{} {}", link.relation, link.target)));
    page.items(
        "Linked from",
        got.backlinks.iter().map(|link| format!("{} ({})", link.source, link.relation)),
    );
    page.items(
        "Claimed",
        got.holder.iter().map(|claim| {
            format!("by {} until {}  {}", claim.agent_id, claim.expires_at, cell(&claim.note))
        }),
    );
    page.items(
        "Finished",
        got.done.iter().map(|done| format!("by {} at {}  {}", done.by, done.at, cell(&done.note))),
    );
    let deliveries =
        got.done.as_deref().into_iter().chain(&got.work.review).chain(&got.work.sent_back);
    page.items("Code", deliveries.filter_map(whereabouts));
    page.block(&format!("\n{}", got.body));
    page.line("");
    thread(page, &got.comments);
});

impl Render for list::Listed {
    fn render(&self, page: &mut Page) {
        let rows = self.artifacts.iter().map(|row| {
            let reason = row
                .reason
                .as_ref()
                .filter(|_| matches!(row.state, Some(State::Ready | State::Held)));
            let title =
                reason.map_or(row.title.clone(), |reason| format!("{}  ({reason})", row.title));
            [
                row.names.id.to_string(),
                row.kind.clone(),
                status_name(&row.status, row.rejected),
                cell(&row.state),
                day(row.dates.created_at),
                day(row.dates.decided_at),
                title,
            ]
        });
        page.table(
            ["ID", "KIND", "STATUS", "STATE", "WRITTEN", "DECIDED", "TITLE"],
            rows,
            "No artifacts.",
        );
    }

    fn bare_json(&self) -> Option<String> {
        Some(json(&self.artifacts))
    }
}

renders!(search::Found, |found, page| {
    for hit in &found.results {
        let dates = [("written", hit.dates.created_at), ("decided", hit.dates.decided_at)];
        let dates =
            dates.into_iter().filter_map(|(verb, time)| Some(format!("{verb} {}", time?.day())));
        let facts = list(std::iter::once(status_name(&hit.status, hit.rejected)).chain(dates));
        page.heading(format_args!("{} ({facts}) {}", hit.names.id, hit.title));
        for text in &hit.matched_lines {
            let place = hit.line.map_or("thread".into(), |line| format!("line {line}"));
            say!(page, "  {place}: {text}");
        }
    }
    match (found.results.is_empty(), found.truncated) {
        (_, true) => page.line("There are more; raise -n to see them."),
        (true, _) => page.line("Nothing matches."),
        _ => {}
    }
});

renders!(update::Updated, |updated, page| page.wrote(&updated.message));
renders!(link::Linked, |linked, page| page.wrote(&linked.message));

renders!(tag::Tagged, |tagged, page| match tagged.tags.is_empty() {
    true => page.wrote(format_args!("{} has no tags", tagged.id)),
    false => page.wrote(format_args!("{} is tagged {}", tagged.id, list(&tagged.tags))),
});

renders!(delete::Deleted, |deleted, page| {
    page.wrote(&deleted.message);
    page.items("Unlinked from it", &deleted.unlinked);
});

renders!(restore::Restored, |restored, page| {
    page.wrote(format_args!(
        "Restored {} with {}",
        restored.restored,
        count(restored.relations_restored, "link")
    ));
    page.items("Links left out", &restored.relations_skipped);
});

impl<T: Render> Render for Consulted<T> {
    fn render(&self, page: &mut Page) {
        match self {
            Self::Answered { outcome, .. } => outcome.render(page),
            Self::Asked { prompt, .. } => {
                page.is_document = true;
                page.block(prompt);
            }
        }
    }
}

renders!(generate::Generated, |generated, page| {
    generated.created.render(page);
    findings(page, &generated.findings);
});

renders!(reason::Reasoned, |reasoned, page| {
    page.block(&reasoned.analysis);
    if let Some(note) = &reasoned.saved_as {
        page.wrote(format_args!("Saved as {note}"));
    }
});

renders!(decompose::Decomposed, |decomposed, page| {
    page.block(&decomposed.tasks);
    if !decomposed.created.is_empty() {
        page.wrote(format_args!("Created {}", list(&decomposed.created)));
    }
});

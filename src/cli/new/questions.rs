//! The questions that `new` asks a person.

use crate::cli::ask::{self, Choice, cancelled, confirm, line, pick_or_skip, select};
use crate::cli::ask_for_id::latest_first;
use crate::cli::ui::{self, Ui};
use crate::importers::existing_adrs;
use crate::ledger::Snapshot;
use crate::model::text::one_line;
use crate::model::{Agent, Kind, Record, Result, Title};
use crate::operation::context::Context;
use crate::ops::everyday::new::{self, Request};
use crate::ops::ledger::import;
use crate::services::people::KnownPeople;

/// The kinds that are shown before the person scrolls or types. The first is the default.
const COMMON_KINDS: [Kind; 4] = [Kind::Adr, Kind::Task, Kind::Prd, Kind::Rfc];

/// Asks for the kind and the title if they were left out, and then where the artifact belongs.
pub fn ask_for_missing(ui: &Ui, request: &mut Request) -> Result<()> {
    let cx = ui.invocation.open()?;
    let is_guided = request.kind.is_none() || request.title.is_none();
    let kind = request.kind.map_or_else(ask_for_kind, Ok)?;
    request.kind = Some(kind);
    let mut may_reuse_numbers = false;
    if kind == Kind::Adr && !request.allow_duplicate && !request.dry_run {
        may_reuse_numbers = offer_import(ui, &cx)?;
    }
    let title = request.title.clone().map_or_else(|| line("Title", str::parse::<Title>), Ok)?;
    // If the ledger cannot be read, the write says why.
    let snapshot = cx.read().ok();
    cx.store.progress.clear();
    if let Some(snapshot) = &snapshot {
        if !request.allow_duplicate && !request.dry_run {
            confirm_if_similar(&cx, snapshot, kind, &title)?;
            request.allow_duplicate = true;
        }
        if is_guided {
            ask_where_it_belongs(&cx, snapshot, request)?;
        }
    }
    request.allow_duplicate |= may_reuse_numbers;
    request.title = Some(title);
    Ok(())
}

fn ask_for_kind() -> Result<Kind> {
    let others = Kind::ALL.iter().copied().filter(|kind| !COMMON_KINDS.contains(kind));
    let choices =
        COMMON_KINDS.into_iter().chain(others).map(|kind| Choice::new(kind, kind.purpose()));
    ask::pick_from_top("What do you want to write?", &Vec::from_iter(choices), COMMON_KINDS.len())
}

/// Offers to import the ADRs that the checkout has, before a new one takes one of their numbers.
/// Returns whether the person has chosen to leave them behind.
fn offer_import(ui: &Ui, cx: &Context) -> Result<bool> {
    let existing = existing_adrs::find(cx).ok().flatten();
    cx.store.progress.clear();
    let Some(existing) = existing else { return Ok(false) };
    let options = [
        "Import them first, so that they keep their numbers",
        "Leave them behind, and use their numbers again",
    ];
    if select(&existing.to_string(), options.into_iter().map(String::from))? == 1 {
        return Ok(true);
    }
    let mut reply = ui.reply(&import::Request::from_path(&existing.folder))?;
    reply.result.iter_mut().for_each(|answer| answer.next = Default::default());
    if ui.show(reply)? == 0 { Ok(false) } else { Err(cancelled()) }
}

/// Names the artifacts with a similar title, if there are any, and asks whether to go on.
fn confirm_if_similar(cx: &Context, snapshot: &Snapshot, kind: Kind, title: &Title) -> Result<()> {
    let similar = new::similar_to(snapshot, kind, title)?;
    cx.store.progress.clear();
    similar.iter().for_each(|other| ui::err(&format!("{}\n", one_line(&other.message))));
    if similar.is_empty() || confirm("Create another?")? { Ok(()) } else { Err(cancelled()) }
}

/// Asks a task what it is part of and what it waits for, and evidence what it is about. A question
/// is left out if nothing could be its answer.
fn ask_where_it_belongs(cx: &Context, snapshot: &Snapshot, request: &mut Request) -> Result<()> {
    let catalog = snapshot.catalog()?;
    cx.store.progress.clear();
    let ask = |prompt: &str, suits: &dyn Fn(&Record) -> bool| match latest_first(&catalog, suits) {
        choices if choices.is_empty() => Ok(None),
        choices => pick_or_skip(prompt, &choices),
    };
    let is_one_of = |record: &Record, kinds: &[Kind]| {
        record.is_current() && kinds.iter().any(|kind| record.is(*kind))
    };
    if request.kind == Some(Kind::Evidence) && request.parent.is_none() {
        request.parent = ask("What is it about?", &|record| {
            !record.status.is_terminal() && record.kind.is_some_and(Kind::is_decision)
        })?;
    }
    if request.kind != Some(Kind::Task) {
        return Ok(());
    }
    if request.placement.container.is_none() {
        let containers = [Kind::Epic, Kind::Prd, Kind::Rfc, Kind::Spec, Kind::Problem];
        request.placement.container =
            ask("What is it part of?", &|record| is_one_of(record, &containers))?;
    }
    let mut prompt = Some("What does it wait for?").filter(|_| request.after.is_empty());
    while let Some(question) = prompt {
        let may_wait_for = |record: &Record| {
            is_one_of(record, &[Kind::Task, Kind::Adr])
                && record.blocks()
                && !request.after.contains(&record.id)
        };
        let answer = ask(question, &may_wait_for)?;
        prompt = answer.is_some().then_some("And for what else?");
        request.after.extend(answer);
    }
    Ok(())
}

/// Asks who should review a decision, unless `--ask` has said so. Enter alone asks nobody.
pub fn ask_for_reviewers(ui: &Ui, request: &mut Request) -> Result<()> {
    if !request.ask.is_empty()
        || !request.kind.is_some_and(Kind::is_decision)
        || request.filled_in.is_none()
    {
        return Ok(());
    }
    let cx = ui.invocation.open()?;
    let mut colleagues = KnownPeople::load(&cx)?.colleagues(&cx);
    let mut prompt = "Who should review it?";
    while let Some(name) = ask::pick_or_type::<Agent>(
        prompt,
        &Vec::from_iter(colleagues.iter().map(|name| Choice::new(name.clone(), ""))),
    )? {
        colleagues.retain(|other| *other != name);
        request.ask.push(name);
        prompt = "Who else?";
        if colleagues.is_empty() {
            break;
        }
    }
    Ok(())
}

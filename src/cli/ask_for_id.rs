//! Asks a person which artifact is meant, when a command's ID was left out.

use std::cmp::Reverse;

use clap::ArgMatches;

use super::ask::{Choice, pick};
use crate::ledger::Snapshot;
use crate::model::hint::step;
use crate::model::work::State;
use crate::model::{Error, ErrorCode, Id, Record, Result};
use crate::operation::context::{Context, Invocation};
use crate::operation::definition::{About, IdCandidates};
use crate::ops::agents::claims;
use crate::ops::everyday::list;
use crate::plan::Catalog;

/// Lets the person pick an ID from those that suit the command: free work, claimed work, or any
/// artifact. Fails if there are none.
pub fn ask_for_id(invocation: &Invocation, about: &About, arguments: &ArgMatches) -> Result<Id> {
    let cx = invocation.open()?;
    let snapshot = cx.read();
    cx.store.progress.clear();
    let snapshot = snapshot?;
    let catalog = snapshot.catalog()?;
    let (choices, message_if_empty, fix) = match about.ids {
        IdCandidates::Free => {
            (free_work(&cx, &snapshot, &catalog)?, "no work is free", step("board"))
        }
        IdCandidates::Claimed => {
            let is_forced = matches!(arguments.try_get_one("force"), Ok(Some(true)));
            let agent =
                arguments.try_get_one("agent").ok().flatten().filter(|_| !is_forced).cloned();
            let request = claims::Request { mine: !is_forced, agent, ..Default::default() };
            let claimed =
                request.live_claims(&cx, &snapshot, cx.now())?.claims.into_iter().map(|claimed| {
                    let title =
                        catalog.get(&claimed.claim.id).map_or("", |summary| &summary.record.title);
                    Choice::new(claimed.claim.id, &format!("{title} ({})", claimed.claim.agent_id))
                });
            (claimed.collect(), "you have no claim", step("claims"))
        }
        _ => (latest_first(&catalog, &|_| true), "there are no artifacts yet", step("new")),
    };
    if choices.is_empty() {
        return Err(Error::new(ErrorCode::NotFound, message_if_empty, fix));
    }
    pick(about.asks.unwrap_or_default(), &choices)
}

/// Returns each artifact that `suits` as a choice, the most recently changed first. Documents come before
/// tasks, which would otherwise crowd them out.
pub fn latest_first(catalog: &Catalog, suits: &dyn Fn(&Record) -> bool) -> Vec<Choice<Id>> {
    let mut records: Vec<_> = catalog
        .all()
        .iter()
        .rev()
        .map(|summary| &summary.record)
        .filter(|record| suits(record))
        .collect();
    records.sort_by_key(|record| {
        (record.id.is_task(), Reverse(record.updated_at.or(record.created_at)))
    });
    records.into_iter().map(|record| Choice::new(record.id.clone(), &record.title)).collect()
}

/// Returns the artifacts that are not claimed, done or retired, as choices. Ready work comes first,
/// by priority.
fn free_work(cx: &Context, snapshot: &Snapshot, catalog: &Catalog) -> Result<Vec<Choice<Id>>> {
    let mut rows = list::Request::default().matching_rows(cx, snapshot, catalog)?;
    rows.retain(|row| !matches!(row.state, Some(State::Claimed | State::Done)));
    rows.retain(|row| !row.status.is_terminal());
    rows.sort_by_key(|row| (row.state != Some(State::Ready), row.priority));
    let choice = |row: list::ArtifactRow| match row.state.filter(|state| *state != State::Ready) {
        Some(state) => Choice::new(row.names.id, &format!("{} ({state})", row.title)),
        None => Choice::new(row.names.id, &row.title),
    };
    Ok(rows.into_iter().map(choice).collect())
}

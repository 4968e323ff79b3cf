//! Decides whether a person has stopped some work. This one rule covers work that is to be handed
//! out, is running, or is to land.

use super::ledger_view::LedgerView;
use super::{Catalog, approval};
use crate::model::hint::{Hint, prose, step};
use crate::model::text::{list, one_line, shorten};
use crate::model::thread::Comment;
use crate::model::{Agent, Id, Record, Result};

/// A reason, which comes from a person, why some work must not go on.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// The work is on hold, for this reason.
    Held(String),
    /// The artifact is retired with this status, such as rejected.
    Retired(String),
    /// These people have asked for changes.
    Objection(Vec<Agent>),
    /// This person was asked for a review, and has not answered.
    ReviewAsked(Agent),
}

/// Returns the nearest of an artifact and its containers that a person has stopped, and how.
pub fn at_or_above(
    ledger: &dyn LedgerView,
    catalog: &Catalog,
    id: &Id,
) -> Result<Option<(Id, Stop)>> {
    let Some(at) = catalog.position(id) else { return Ok(None) };
    first_stopped(ledger, catalog, catalog.hierarchy().self_and_ancestors(at))
}

/// Returns the stop that keeps the artifact at this position from being handed out. A request for
/// changes to submitted work is none, since it asks for another attempt.
pub fn before_handing_out(
    ledger: &dyn LedgerView,
    catalog: &Catalog,
    at: usize,
) -> Result<Option<(Id, Stop)>> {
    let record = &catalog.all()[at].record;
    let mut objections_to_text = approval::objections(&ledger.verdicts(&record.id)?);
    objections_to_text
        .retain(|comment| comment.commit.is_none() && record.work().sent_back.is_none());
    if objections_to_text.is_empty() {
        return first_stopped(ledger, catalog, catalog.hierarchy().ancestors(at));
    }
    Ok(Some((record.id.clone(), Stop::Objection(reviewer_names(&objections_to_text)))))
}

/// Returns the nearest of an artifact and its containers that is on hold or retired. Only these
/// stops end an attempt that is under way.
pub fn hold_or_retirement(catalog: &Catalog, id: &Id) -> Option<(Id, Stop)> {
    let at = catalog.position(id)?;
    let positions = catalog.hierarchy().self_and_ancestors(at);
    let mut records = positions.map(|at| &catalog.all()[at].record);
    records.find_map(|record| Some((record.id.clone(), Stop::in_header(record)?)))
}

/// Returns the first of the artifacts at these positions that is stopped, and how.
fn first_stopped(
    ledger: &dyn LedgerView,
    catalog: &Catalog,
    positions: impl IntoIterator<Item = usize>,
) -> Result<Option<(Id, Stop)>> {
    for record in positions.into_iter().map(|at| &catalog.all()[at].record) {
        if let Some(stop) = Stop::load(ledger, record)? {
            return Ok(Some((record.id.clone(), stop)));
        }
    }
    Ok(None)
}

fn reviewer_names(verdicts: &[Comment]) -> Vec<Agent> {
    verdicts.iter().map(|comment| comment.reviewer().clone()).collect()
}

impl Stop {
    /// Returns the stop that an artifact's header shows: a retirement or a hold.
    fn in_header(record: &Record) -> Option<Self> {
        if record.status.is_terminal() {
            return Some(Self::Retired(record.status_name()));
        }
        record.work().hold.as_ref().map(|hold| Self::Held(hold.reason.clone()))
    }

    /// Returns the stop on one artifact, ignoring its containers: a retirement, a hold, an
    /// objection or an open request for review, in that order.
    fn load(ledger: &dyn LedgerView, record: &Record) -> Result<Option<Self>> {
        if let Some(stop) = Self::in_header(record) {
            return Ok(Some(stop));
        }
        let objectors = reviewer_names(&approval::objections(&ledger.verdicts(&record.id)?));
        if !objectors.is_empty() {
            return Ok(Some(Self::Objection(objectors)));
        }
        Ok(record.work().open_review_requests().next().map(|ask| Self::ReviewAsked(ask.of.clone())))
    }

    /// Returns what would lift the stop on `id`.
    pub fn next_step(&self, id: &Id) -> Hint {
        match self {
            Self::Held(_) => prose("once that is settled: ").step("update").on(id).flag("unhold"),
            _ => step("get").on(id),
        }
    }

    /// Describes the stop on the artifact `subject`, or with None on the work at hand, which it
    /// calls "it".
    pub fn describe(&self, subject: Option<&Id>) -> String {
        let it = subject.map_or("it".into(), Id::to_string);
        let about = |word: &str| subject.map_or(String::new(), |id| format!(" {word} {id}"));
        match self {
            Self::Held(reason) => format!("{it} is held: {}", shorten(&one_line(reason), 200)),
            Self::Retired(status) => format!("{it} is {status}"),
            Self::Objection(names) => {
                format!(
                    "{} asked for changes{}, and has not approved since",
                    list(names),
                    about("to")
                )
            }
            Self::ReviewAsked(name) => format!("{name} is asked for a review{}", about("of")),
        }
    }
}

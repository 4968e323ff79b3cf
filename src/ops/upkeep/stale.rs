//! The `stale` command, which lists the artifacts that are past their `valid_until`, or are marked
//! stale.

use crate::model::Day;
use crate::operation::prelude::*;
use crate::plan::health;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {}

/// An artifact that has expired.
#[derive(Serialize)]
pub struct StaleRow {
    id: Id,
    title: String,
    valid_until: Option<Day>,
    days_expired: i64,
}

/// The outcome of `stale`.
#[derive(Serialize)]
pub struct StaleList {
    stale: Vec<StaleRow>,
    total: usize,
}

impl Operation for Request {
    const ABOUT: About = About::new("stale", "List what has outlived its validity")
        .examples(&["stale"])
        .tool(Toolset::All, Effect::Lists, "Expired artifacts.")
        .only_looks();
    type Outcome = StaleList;

    fn run(&self, cx: &Context) -> Result<Answer<StaleList>> {
        let catalog = cx.catalog(&cx.read()?)?;
        let now = cx.now();
        let expired: Vec<_> = catalog
            .all()
            .iter()
            .filter_map(|summary| Some((&summary.record, health::expired(summary, now)?)))
            .collect();
        let next =
            expired.first().map_or(step("health"), |(_, finding)| finding.next_action.clone());
        let stale: Vec<StaleRow> = (expired.iter())
            .map(|(record, _)| StaleRow {
                id: record.id.clone(),
                title: record.title.clone(),
                valid_until: record.valid_until,
                days_expired: record.valid_until.map_or(0, |day| now.day().days_since(day).max(0)),
            })
            .collect();
        Ok(Answer::new(StaleList { total: stale.len(), stale }, next))
    }
}

renders!(StaleList, |stale, out| {
    let rows = stale.stale.iter().map(|row| {
        [
            row.id.to_string(),
            cell(&row.valid_until),
            row.days_expired.to_string(),
            row.title.clone(),
        ]
    });
    out.listing(["ID", "VALID UNTIL", "DAYS OVER", "TITLE"], rows, "Nothing has expired.");
});

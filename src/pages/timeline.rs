//! The page of the timeline. A script draws it from JSON that is embedded in the page.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::history::{History, HistoryEntry};
use super::templates::{PageLocation, Templates};
use crate::model::{Id, Result};
use crate::plan::Catalog;
use crate::plan::claim_history::ClaimPeriod;

/// The JSON from which the script draws the timeline.
#[derive(Serialize)]
struct TimelineData<'a> {
    has_pages: bool,
    titles: BTreeMap<&'a Id, &'a str>,
    #[serde(serialize_with = "without_empty_keys")]
    claims: &'a [ClaimPeriod],
    actions: &'a [HistoryEntry],
}

/// Renders the timeline of the whole history.
pub fn render(
    templates: &Templates,
    place: PageLocation,
    catalog: &Catalog,
    history: History,
) -> Result<String> {
    let titles = catalog.all().iter().map(|summary| (summary.id(), summary.record.title.as_str()));
    let data = TimelineData {
        has_pages: place != PageLocation::Alone,
        titles: titles.collect(),
        claims: &history.claims,
        actions: &history.actions,
    };
    let mut json = crate::operation::reply::json(&data);
    // A long history takes most of our memory, so it is freed before the page is rendered.
    drop(history);
    // With no `<` in it, the data cannot end its element.
    json = json.replace('<', "\\u003c");
    templates.render("timeline.html", place, BTreeMap::from([("json", json)]))
}

/// Serializes claims without their empty keys, which would make up half of a long history's page.
fn without_empty_keys<S: serde::Serializer>(
    claims: &&[ClaimPeriod],
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_seq(claims.iter().map(|claim| {
        let mut value = json!(claim);
        value["is_passed"] = claim.is_passed.into();
        value["steps"] = json!(claim.steps);
        let is_empty = |value: &Value| value.is_null() || *value == false || *value == json!([]);
        if let Some(keys) = value.as_object_mut() {
            keys.retain(|key, value| key != "note" && !is_empty(value));
        }
        value
    }))
}

//! The `blindspots` command, which lists stubs, decisions with no evidence, and artifacts that are
//! linked to nothing.

use super::health::render_health_findings;
use crate::operation::prelude::*;
use crate::plan::health::{self, HealthFinding};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {}

/// The outcome of `blindspots`.
#[derive(Serialize)]
pub struct BlindSpots {
    blind_spots: Vec<HealthFinding>,
    orphans: Vec<Id>,
    total_blind_spots: usize,
    total_orphans: usize,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("blindspots", "List stubs, decisions with no evidence, and orphans")
            .examples(&["blindspots"])
            .tool(Toolset::All, Effect::Lists, "Stubs, unproven decisions, orphans.");
    type Outcome = BlindSpots;

    fn run(&self, cx: &Context) -> Result<Answer<BlindSpots>> {
        let snapshot = cx.read()?;
        let mut catalog = cx.catalog(&snapshot)?;
        snapshot.judge_by_templates(&mut catalog)?;
        let settings = snapshot.settings()?;
        let blind_spots: Vec<HealthFinding> = catalog
            .all()
            .iter()
            .filter_map(|summary| health::blind_spot(&catalog, summary, &snapshot, &settings))
            .collect();
        let unlinked =
            catalog.all().iter().filter(|summary| health::orphan(&catalog, summary).is_some());
        let orphans: Vec<Id> = unlinked.map(|summary| summary.id().clone()).collect();
        let next = blind_spots.first().map_or(step("health"), |first| first.next_action.clone());
        Ok(Answer::new(
            BlindSpots {
                total_blind_spots: blind_spots.len(),
                total_orphans: orphans.len(),
                blind_spots,
                orphans,
            },
            next,
        ))
    }
}

renders!(BlindSpots, |spots, out| {
    render_health_findings(out, ["ID", "BLIND SPOT", "FIX"], &spots.blind_spots, "No blind spots.");
    out.items("Linked to nothing", &spots.orphans);
});

//! The `status` command, which shows where the ledger is, and how much is in it.

use crate::ledger::LedgerChoice;
use crate::model::Format;
use crate::model::layout::ROOT;
use crate::operation::prelude::*;
use crate::ops::everyday::inbox;
use crate::plan::tally::Tally;
use crate::plan::work_state;
use crate::services::ledger_location::LedgerLocation;
use crate::working_files::drafts;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {}

/// The outcome of `status`.
#[derive(Serialize)]
pub struct LedgerStatus {
    project: String,
    /// The folder of working files, or `None` in a bare repository.
    workspace: Option<String>,
    ledger: LedgerLocation,
    format: Format,
    /// The number of the ledger's latest commit.
    sequence: u64,
    total: usize,
    by_kind: Tally,
    by_status: Tally,
    by_state: Tally,
    active_claim_count: usize,
    /// How many items are in the caller's inbox.
    inbox: usize,
    unrecorded_edits: Vec<Id>,
    unnumbered_drafts: Vec<String>,
}

impl Operation for Request {
    const ABOUT: About = About::new("status", "Show where the ledger is and what is in it")
        .examples(&["status"])
        .tool(Toolset::All, Effect::Reads, "Counts, and whether the ledger is shared.")
        .only_looks();
    type Outcome = LedgerStatus;

    /// Counts the ledger's artifacts, work and claims, and lists what this clone has yet to record.
    fn run(&self, cx: &Context) -> Result<Answer<LedgerStatus>> {
        let snapshot = cx.read()?;
        let catalog = cx.catalog(&snapshot)?;
        let claims = snapshot.claims(cx.now())?;
        let overview = LedgerStatus {
            project: cx.project_name(),
            workspace: cx.workdir().map(|workdir| workdir.file(ROOT).display().to_string()),
            ledger: LedgerLocation::from_choice(LedgerChoice::load(cx.repo())),
            format: snapshot.meta().format,
            sequence: snapshot.sequence()?,
            total: catalog.all().len(),
            by_kind: Tally::by_kind(&catalog),
            by_status: Tally::by_status(&catalog),
            by_state: Tally::by_state(&work_state::for_all(&catalog, &claims)),
            active_claim_count: claims.values().filter(|slot| slot.live().is_some()).count(),
            inbox: inbox::items_without_fetching(cx, &snapshot, &catalog, None)?.len(),
            unnumbered_drafts: cx.workdir().as_ref().map(drafts::paths).unwrap_or_default(),
            unrecorded_edits: Refresher::new(cx)
                .edited(&snapshot, catalog.all())?
                .iter()
                .map(|summary| summary.id().clone())
                .collect(),
        };
        let next = match overview.total {
            _ if !overview.unnumbered_drafts.is_empty() => step("sync"),
            0 => step("new"),
            _ if !overview.unrecorded_edits.is_empty() => step("sync"),
            _ if overview.inbox > 0 => step("inbox"),
            _ => step("health"),
        };
        Ok(Answer::new(overview, next))
    }
}

renders!(LedgerStatus, |overview, out| {
    let place = match &overview.ledger.remote {
        Some(remote) => format!("shared through {remote}"),
        None => "local".into(),
    };
    out.heading(format_args!(
        "{}: {}, {}",
        overview.project,
        count(overview.total, "artifact"),
        count(overview.active_claim_count, "live claim")
    ));
    say!(
        out,
        "Ledger: {place}, at {}, format {}, {}",
        overview.ledger.ref_name,
        u64::from(overview.format),
        count(overview.sequence as usize, "commit")
    );
    for (label, tally) in [
        ("Kinds", &overview.by_kind),
        ("Statuses", &overview.by_status),
        ("Work", &overview.by_state),
    ] {
        out.items(label, tally.counts.iter().map(|(name, count)| format!("{count} {name}")));
    }
    inbox::render_count(out, overview.inbox);
    out.items("Drafts with no number", &overview.unnumbered_drafts);
    out.items("Unrecorded edits", &overview.unrecorded_edits);
});

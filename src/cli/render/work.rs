//! Claims and fleets.

use super::renders;
use crate::cli::page::{Page, cell, say};
use crate::model::text::{list, shorten};
use crate::model::time::span;
use crate::ops::work::*;
use crate::session::grant::Granted;

fn granted(page: &mut Page, claim: &Granted) {
    let verb = if claim.renewed { "Renewed" } else { "Claimed" };
    page.wrote(format_args!(
        "{verb} {} for {} until {}, token {}",
        claim.id, claim.agent_id, claim.expires_at, claim.token
    ));
    if let Some((holder, note)) = claim.previous_holder.as_ref().zip(claim.previous_note.as_ref()) {
        say!(page, "Note from {holder}: {note}");
    }
}

renders!(claim::Claimed, |claimed, page| {
    for claim in std::iter::once(&claimed.first).chain(claimed.claims.iter().skip(1)) {
        granted(page, claim);
    }
});

renders!(release::Released, |released, page| {
    for release in std::iter::once(&released.first).chain(released.releases.iter().skip(1)) {
        match (&release.done, &release.was_held_by) {
            (Some(_), _) => page.wrote(format_args!("Finished and released {}", release.id)),
            (None, Some(holder)) => {
                page.wrote(format_args!("Released {}, which {holder} held", release.id))
            }
            (None, None) => page.wrote(format_args!("Nobody holds {}", release.id)),
        }
    }
});

pub fn claims_table(page: &mut Page, claims: &[claims::Held]) {
    let rows = claims.iter().map(|claims::Held { claim, seconds_left }| {
        [
            claim.id.to_string(),
            claim.agent_id.to_string(),
            span(*seconds_left),
            claim.expires_at.to_string(),
            shorten(&cell(&claim.note), 100),
        ]
    });
    page.table(["ID", "HOLDER", "LEFT", "EXPIRES", "NOTE"], rows, "No claims.");
}

renders!(claims::Claims, |claims, page| {
    page.items("As of", claims.at);
    claims_table(page, &claims.claims);
});

renders!(next::Taken, |taken, page| {
    granted(page, &taken.claim);
    say!(page, "Title: {}", taken.title);
    say!(page, "File: {}", taken.path);
    page.items("Others waiting for it", Some(taken.unblocks).filter(|others| *others > 0));
    page.block(&format!("\n{}", taken.body));
    page.line("");
});

renders!(dispatch::Dispatched, |plan, page| {
    for (at, bucket) in plan.buckets.iter().enumerate() {
        say!(
            page,
            "Agent {}: {}",
            at + 1,
            if bucket.is_empty() { "nothing".into() } else { list(bucket) }
        );
    }
    page.items("Afterwards, one at a time", &plan.serial_queue);
    page.items("Not until a claim ends", &plan.deferred);
    say!(
        page,
        "Left out: {} claimed, {} blocked, {} finished",
        plan.claimed_count,
        plan.blocked_count,
        plan.finished_count
    );
    for reason in &plan.reasoning {
        say!(page, "  {reason}");
    }
});

renders!(prime::Primer, |primer, page| page.block(&primer.text));

// Stdout is the command's. The run has told its story on stderr as it went.
renders!(run::Ran, |_, page| page.is_document = true);

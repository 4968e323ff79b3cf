//! The findings of `health` about the code: landed work that the target branch has lost, and work
//! in review that cannot land.

use crate::ledger::Snapshot;
use crate::operation::prelude::*;
use crate::plan::Catalog;
use crate::plan::health::{HealthFinding, HealthSignal};
use crate::plan::landing::WaitReason;
use crate::runner::merges::{self, Lost};
use crate::runner::queue::{self, CodeLookup};
use crate::runner::target::Target;

/// Returns a finding for each piece of finished work whose code is lost, and for each submission
/// that cannot land unless someone acts.
pub fn findings(cx: &Context, ledger: &Snapshot, catalog: &Catalog) -> Result<Vec<HealthFinding>> {
    let mut findings = Vec::new();
    for Lost { id, cause } in find_lost_work(cx, ledger, catalog) {
        let fix = step("sync").flag("merged");
        findings.extend(catalog.get(&id).map(|summary| {
            HealthFinding::about(summary, HealthSignal::Lost, format!("done, but {cause}"), fix)
        }));
    }
    let waits = queue::waits_to_show(cx, ledger, catalog, CodeLookup::IfReachable, |_| true)?;
    for summary in catalog.all() {
        let Some((work, wait)) = summary.record.in_review().zip(waits.get(summary.id())) else {
            continue;
        };
        let issue = match wait {
            WaitReason::NoCode => "in review, with no code".into(),
            WaitReason::NotOnRemote(commit) => {
                format!("in review, but the remote lacks its commit {}", commit.short())
            }
            WaitReason::Redo(_) | WaitReason::TextChanged(_) | WaitReason::RetiredDependency(_) => {
                format!("in review, but {wait}")
            }
            _ => continue,
        };
        findings.push(HealthFinding::about(
            summary,
            HealthSignal::Stuck,
            issue,
            wait.next_step(summary.id(), work),
        ));
    }
    Ok(findings)
}

/// Returns the finished work whose code the target branch no longer has. If that cannot be checked,
/// it warns and returns nothing.
fn find_lost_work(cx: &Context, ledger: &Snapshot, catalog: &Catalog) -> Vec<Lost> {
    if !merges::has_landed_work(catalog) {
        return Vec::new();
    }
    let target = Target::new(cx, None).and_then(|target| target.fetch_if_possible());
    let found = target.and_then(|target| merges::find_lost(cx, ledger, catalog, &target));
    found
        .inspect_err(|error| cx.warn(format!("the landed code was not looked for: {error}")))
        .unwrap_or_default()
}

//! Work in review that nobody can merge.

use crate::ledger::Snapshot;
use crate::model::text::short_hash;
use crate::model::work::Delivery;
use crate::ops::prelude::*;
use crate::plan::health::{Finding, Signal};
use crate::plan::{Catalog, Summary};
use crate::runner::merges::{self, Lost};
use crate::runner::remote::{self, Branches};
use crate::runner::target::Target;

pub type Submitted<'s> = (&'s Summary, &'s Delivery);

pub fn findings(cx: &Context, ledger: &Snapshot, catalog: &Catalog) -> Vec<Finding> {
    let mut findings = Vec::new();
    for Lost { id, cause } in lost(cx, ledger, catalog) {
        let fix = step("sync").flag("merged");
        findings.extend(catalog.get(&id).map(|summary| {
            Finding::about(summary, Signal::Lost, format!("done, but {cause}"), fix)
        }));
    }
    for (summary, _) in submitted(catalog.all().iter()).filter(|(_, work)| work.commit.is_none()) {
        let fix = prose("if it needs none: ").step("release").on(summary.id()).flag("done");
        findings.push(Finding::about(summary, Signal::Stuck, "in review, with no code", fix));
    }
    for (summary, work) in unpushed(cx, catalog.all().iter()) {
        let issue = format!(
            "in review, but the remote lacks its commit {}",
            short_hash(&cell(&work.commit))
        );
        findings.push(Finding::about(summary, Signal::Stuck, issue, push_or_finish(work)));
    }
    findings
}

/// Returns the finished work whose code the target branch no longer has.
fn lost(cx: &Context, ledger: &Snapshot, catalog: &Catalog) -> Vec<Lost> {
    if !merges::has_landed_work(catalog) {
        return Vec::new();
    }
    let target = Target::new(cx, None).and_then(|target| target.fetch_if_possible());
    let found = target.and_then(|target| merges::find_lost(cx, ledger, catalog, &target));
    found
        .inspect_err(|error| cx.warn(format!("the landed code was not looked for: {error}")))
        .unwrap_or_default()
}

fn submitted<'s>(among: impl Iterator<Item = &'s Summary>) -> impl Iterator<Item = Submitted<'s>> {
    among.filter_map(|summary| Some((summary, summary.record.in_review()?)))
}

/// Work whose commit the team's remote lacks. With no remote that answers, there is none.
pub fn unpushed<'s>(cx: &Context, among: impl Iterator<Item = &'s Summary>) -> Vec<Submitted<'s>> {
    let mut found = Vec::new();
    let mut submitted = submitted(among).peekable();
    if submitted.peek().is_none() || !remote::is_shared(cx) || cx.remarks.mirror().is_some() {
        return found;
    }
    let Ok(branches) = Branches::list(cx) else { return found };
    for (summary, work) in submitted {
        match is_on_remote(&branches, work) {
            Ok(true) => {}
            Ok(false) => found.push((summary, work)),
            Err(error) => {
                cx.warn(format!("the code of the work in review was not looked for: {error}"));
                break;
            }
        }
    }
    found
}

pub fn push_or_finish(work: &Delivery) -> Hint {
    prose(format!("have {} push it; or, if it was merged: ", work.by)).step("sync").flag("merged")
}

fn is_on_remote(branches: &Branches, work: &Delivery) -> Result<bool> {
    let Some(commit) = work.commit else { return Ok(true) };
    branches.fetch(work.branch.as_deref())?;
    branches.leads_to(commit, work.branch.as_deref())
}

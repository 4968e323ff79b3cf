//! Adds to an audit the check and the approvals behind each commit, and sets aside the findings
//! that a person has accepted.

use std::collections::HashMap;

use super::judge::Audit;
use super::report::{Acceptance, AcceptedFinding, Approval, AuditFinding, AuditedCommit, Breach};
use crate::model::text::{count, list};
use crate::model::thread::Comment;
use crate::model::work::Delivery;
use crate::model::{Artifact, Id, Result};
use crate::plan::approval::{Reviews, Verdicts};
use crate::plan::ledger_view::LedgerView;
use crate::plan::text_digests::is_of_text;

impl Audit {
    /// Fills in each commit's check and approval. If one is `required`, each commit that lacks it
    /// is a finding.
    pub fn add_approvals(&mut self, ledger: &dyn LedgerView, required: bool) -> Result<()> {
        let needed = (ledger.settings()?.land_approvals() as usize).max(1);
        for commit in &mut self.commits {
            let shortfall = fill_in_approval(commit, ledger, needed)?;
            if let Some((id, message)) = shortfall.filter(|_| required) {
                self.findings.push(AuditFinding {
                    kind: Breach::NotApproved,
                    id,
                    commit: Some(commit.hash.clone()),
                    message,
                });
            }
        }
        Ok(())
    }

    /// Removes the findings on commits that a person has let stand, and returns them. `acceptances`
    /// is keyed by commit hash.
    pub fn take_accepted(
        &mut self,
        acceptances: &HashMap<String, Acceptance>,
    ) -> Vec<AcceptedFinding> {
        let mut accepted = Vec::new();
        for finding in std::mem::take(&mut self.findings) {
            match self.commits_of(&finding).iter().find_map(|commit| acceptances.get(commit)) {
                Some(acceptance) => {
                    accepted.push(AcceptedFinding { finding, acceptance: acceptance.clone() })
                }
                None => self.findings.push(finding),
            }
        }
        accepted
    }

    /// Returns the commit of a finding or, if it has none, all those of its artifact.
    pub fn commits_of<'f>(&'f self, finding: &'f AuditFinding) -> &'f [String] {
        let subject = self.subjects.iter().find(|subject| finding.id.as_ref() == Some(&subject.id));
        match (&finding.commit, subject) {
            (None, Some(subject)) => &subject.commits,
            (commit, _) => commit.as_slice(),
        }
    }
}

/// Sets a commit's `check`, and its `approval` if its code has the `needed` approvals and no
/// objection. If it is not approved, returns its task, if any, and a message that says what is
/// missing.
fn fill_in_approval(
    commit: &mut AuditedCommit,
    ledger: &dyn LedgerView,
    needed: usize,
) -> Result<Option<(Option<Id>, String)>> {
    let mut shortfall = (
        commit.claims.first().map(|claim| claim.id.clone()),
        "its code was never submitted for review".to_owned(),
    );
    for claim in &commit.claims {
        let Some(code) = &claim.submission else { continue };
        let found = ledger.find(&claim.id).ok().flatten();
        let Some(artifact) = found.or_else(|| ledger.find_deleted(&claim.id).ok()?) else {
            continue;
        };
        let done = artifact.record().done.as_deref().filter(|done| done.commit == code.commit);
        commit.check = commit.check.take().or(done.and_then(|done| done.check.clone()));
        let verdicts = verdicts_on(code, &artifact, done, ledger)?;
        let message = match &verdicts.changes_requested_by[..] {
            [] if verdicts.approvals >= needed => {
                let names = verdicts.approver_names();
                commit.approval =
                    Some(Approval { by: verdicts.approved_by, names, signed: ledger.has_keys()? });
                continue;
            }
            [] => format!("its code has {} of {}", verdicts.approvals, count(needed, "approval")),
            objectors => {
                format!("{} asked for changes, and has not approved since", list(objectors))
            }
        };
        shortfall = (Some(claim.id.clone()), message);
    }
    Ok(commit.approval.is_none().then_some(shortfall))
}

/// Sums up the verdicts on a submission as they stood when the work was finished, or when other
/// code took its place. `done` is the finished work, if this submission finished it.
fn verdicts_on(
    code: &Delivery,
    artifact: &Artifact,
    done: Option<&Delivery>,
    ledger: &dyn LedgerView,
) -> Result<Verdicts> {
    let mut reviews = Reviews::load(ledger, artifact)?;
    let is_in_review =
        artifact.record().in_review().is_some_and(|review| review.commit == code.commit);
    if let Some(done) = done {
        reviews.entries.retain(|comment| comment.at <= done.at);
    } else if !is_in_review {
        let last = reviews.entries.iter().rposition(|comment| comment.commit == code.commit);
        reviews.entries.truncate(last.map_or(0, |last| last + 1));
    }
    // Once it has left review, a verdict on the text that the task had then counts too.
    let covers_text = |comment: &Comment| match done.map_or(&code.text, |done| &done.text) {
        Some(digest_then) if !is_in_review && comment.digest.as_ref() == Some(digest_then) => true,
        _ => is_of_text(comment, artifact),
    };
    Ok(reviews.on_code(code, covers_text))
}

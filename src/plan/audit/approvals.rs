//! Adds to an audit what stood behind each commit: the check, the approvals, and what was let stand.

use std::collections::HashMap;

use super::judge::Audit;
use super::outcome::{Acceptance, AcceptedFinding, Approval, AuditFinding, AuditedCommit, Breach};
use crate::model::text::{count, list};
use crate::model::thread::Comment;
use crate::model::work::Delivery;
use crate::model::{Artifact, Id, Result};
use crate::plan::approval::{Reviews, Verdicts};
use crate::plan::ledger_view::LedgerView;
use crate::plan::text_digests::is_of_text;

impl Audit {
    /// Fills in each commit's check and approval. If one is `required`, each commit that lacks it is a finding.
    pub fn add_approvals(&mut self, ledger: &dyn LedgerView, required: bool) -> Result<()> {
        let needed = (ledger.settings()?.land_approvals() as usize).max(1);
        for commit in &mut self.commits {
            let lack = judge(commit, ledger, needed)?;
            if let Some((id, message)) = lack.filter(|_| required) {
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

    /// Takes out the findings on the commits that a person has let stand, and returns them.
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

/// Notes a commit's check and approval. Returns its task and what is lacking, if it is not approved.
fn judge(
    commit: &mut AuditedCommit,
    ledger: &dyn LedgerView,
    needed: usize,
) -> Result<Option<(Option<Id>, String)>> {
    let mut lack = (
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
        lack = (Some(claim.id.clone()), message);
    }
    Ok(commit.approval.is_none().then_some(lack))
}

/// Judges a submission as things stood when it was finished, or when other code took its place.
fn verdicts_on(
    code: &Delivery,
    artifact: &Artifact,
    done: Option<&Delivery>,
    ledger: &dyn LedgerView,
) -> Result<Verdicts> {
    let mut reviews = Reviews::load(ledger, artifact)?;
    let is_in_review = artifact.record().in_review().is_some_and(|now| now.commit == code.commit);
    if let Some(done) = done {
        reviews.given.retain(|said| said.at <= done.at);
    } else if !is_in_review {
        let last = reviews.given.iter().rposition(|said| said.commit == code.commit);
        reviews.given.truncate(last.map_or(0, |last| last + 1));
    }
    let is_of_its_text = |said: &Comment| match done.map_or(&code.text, |done| &done.text) {
        Some(then) if !is_in_review && said.digest.as_ref() == Some(then) => true,
        _ => is_of_text(said, artifact),
    };
    Ok(reviews.on_code(code, is_of_its_text))
}

//! Decides whose approval counts. This one rule covers documents and code, and every view, the
//! gate, the lander, `audit` and `verify` use it.

use serde::Serialize;

use super::ledger_view::LedgerView;
use super::text_digests::{is_of_text, was_accepted};
use crate::model::thread::{Comment, CommentKind};
use crate::model::work::Delivery;
use crate::model::{Agent, Artifact, Kind, Record, Result};

/// A summary of where each reviewer stands on a text or on some code. Only a person's latest
/// verdict counts.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdicts {
    /// The people whose approvals count.
    pub approved_by: Vec<Agent>,
    /// The approvers who started the run that made the code.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approved_by_runner: Vec<Agent>,
    /// The people who approved something that has changed since.
    pub lapsed: Vec<Agent>,
    /// The people whose requests for changes still stand.
    pub changes_requested_by: Vec<Agent>,
    /// The writers who approved their own work, where that counts for nothing.
    #[serde(skip)]
    pub self_approved_by: Vec<Agent>,
    /// The number of approvals that count. Writers may approve for each other, so this is the
    /// fewest that any writer has from other people.
    #[serde(skip)]
    pub approvals: usize,
    /// Whether some person has approved it: either an approval counts, or the team allows
    /// self-approval and a writer approved in their own name.
    #[serde(skip)]
    pub is_vouched_for: bool,
}

/// An approver's relation to the work that they approve.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ApproverRole {
    /// Someone who had no part in the work.
    Reviewer,
    /// The person who started the run whose agent wrote the code, if the team lets them approve it.
    Runner,
    /// Someone who wrote or submitted the work, so that their approval alone is not enough.
    Writer,
}

/// What one approval in a thread counts for.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalWeight {
    Counts,
    /// What was approved has changed since.
    Lapsed,
    /// The approver is a writer of the work.
    Own,
    /// The same person has given a verdict since.
    Replaced,
    /// The ledger has keys, and no key signed the approval.
    Unsigned,
}

/// All the verdicts on one artifact, and whether the team allows self-approval.
pub struct Reviews {
    /// The approvals, requests for changes and dismissals, oldest first.
    pub entries: Vec<Comment>,
    /// Whether a person may approve what they have submitted, or have had an agent write.
    pub allows_self: bool,
}

impl Reviews {
    /// Reads the verdicts on an artifact. Unless `land.self` is set, self-approval is allowed only
    /// in a ledger without keys.
    pub fn load(ledger: &dyn LedgerView, artifact: &Artifact) -> Result<Self> {
        let given = ledger.verdicts(artifact.id())?;
        let allows_self = ledger.settings()?.land_self().unwrap_or(!ledger.has_keys()?);
        Ok(Self { entries: given, allows_self })
    }

    /// Sums up the verdicts on the artifact's code if it has any under review, and otherwise those
    /// on its text.
    pub fn on_artifact(&self, artifact: &Artifact) -> Verdicts {
        match code_under_review(artifact.record()) {
            Some(code) => self.on_code(code, |comment| is_of_text(comment, artifact)),
            None => self.on_text(artifact),
        }
    }

    /// Sums up the verdicts on the artifact's current text.
    pub fn on_text(&self, artifact: &Artifact) -> Verdicts {
        let record = artifact.record();
        // An approval that also covered some code counts only while that is the latest code.
        let code =
            |comment: &Comment| record.latest_code().filter(|code| is_of_code(comment, code));
        let still_applies = |comment: &Comment| {
            is_of_text(comment, artifact) && (comment.commit.is_none() || code(comment).is_some())
        };
        let role = |comment: &Comment| match code(comment) {
            Some(code) if self.role_in_code(comment, code) != ApproverRole::Reviewer => {
                ApproverRole::Writer
            }
            _ => role_in_text(comment, record),
        };
        self.tally(latest(&self.entries), still_applies, role)
    }

    /// Sums up the verdicts on one submission. An approval counts only if it names that commit, and
    /// if `covers_text` says that it was also given on the right text of the task.
    pub fn on_code(&self, code: &Delivery, covers_text: impl Fn(&Comment) -> bool) -> Verdicts {
        let still_applies = |comment: &Comment| is_of_code(comment, code) && covers_text(comment);
        self.tally(latest(&self.entries), still_applies, |comment| self.role_in_code(comment, code))
    }

    /// Whether the person of this name wrote or submitted the code, so that their approval of it
    /// would not count.
    pub fn is_writer_of(&self, name: &Agent, code: &Delivery) -> bool {
        let approval = Comment::new(name.clone(), code.at, CommentKind::Approved, "");
        self.role_in_code(&approval, code) == ApproverRole::Writer
    }

    /// Returns the role that the author of a verdict had in this code.
    fn role_in_code(&self, comment: &Comment, code: &Delivery) -> ApproverRole {
        let approver = comment.identity();
        let is_author = code.authors.iter().flatten().any(|author| author.is(&approver));
        let is_submitter = code.submitters().any(|submitter| submitter.is(&approver));
        if comment.involvement.wrote_code || is_author {
            ApproverRole::Writer
        } else if !comment.involvement.submitted_code && !is_submitter {
            ApproverRole::Reviewer
        } else if code.by_run == Some(true) && self.allows_self && !is_by_agent(comment) {
            ApproverRole::Runner
        } else {
            ApproverRole::Writer
        }
    }

    /// Sorts each person's latest verdict into the lists of `Verdicts`, and counts the approvals.
    /// `still_applies` says whether an approval is of the current work, and `role` what its
    /// approver had to do with that work.
    fn tally(
        &self,
        latest: Vec<Comment>,
        still_applies: impl Fn(&Comment) -> bool,
        role: impl Fn(&Comment) -> ApproverRole,
    ) -> Verdicts {
        let mut verdicts = Verdicts::default();
        let approvals = latest.iter().filter(|comment| comment.kind == CommentKind::Approved);
        let writers = approvals.filter(|comment| role(comment) == ApproverRole::Writer).count();
        for comment in &latest {
            let name = comment.reviewer().clone();
            match role(comment) {
                _ if comment.kind == CommentKind::ChangesRequested => {
                    verdicts.changes_requested_by.push(name)
                }
                // A lone writer's approval never counted, so it has not lapsed either.
                ApproverRole::Writer if !still_applies(comment) && writers == 1 => {}
                _ if !still_applies(comment) => verdicts.lapsed.push(name),
                ApproverRole::Writer => {
                    verdicts.is_vouched_for |= self.allows_self && !is_by_agent(comment);
                    verdicts.self_approved_by.push(name);
                }
                ApproverRole::Runner => {
                    verdicts.approved_by.push(name.clone());
                    verdicts.approved_by_runner.push(name);
                }
                ApproverRole::Reviewer => verdicts.approved_by.push(name),
            }
        }
        // A writer who approves is backed by every approver but themselves, and no writer has fewer
        // than that.
        verdicts.approvals =
            verdicts.approved_by.len() + verdicts.self_approved_by.len().saturating_sub(1);
        if verdicts.self_approved_by.len() > 1 {
            verdicts.approved_by.append(&mut verdicts.self_approved_by);
        }
        verdicts.is_vouched_for |= verdicts.approvals > 0;
        verdicts
    }
}

impl Verdicts {
    /// Returns the verdicts that every view of the artifact shows.
    pub fn load(ledger: &dyn LedgerView, artifact: &Artifact) -> Result<Self> {
        Ok(Reviews::load(ledger, artifact)?.on_artifact(artifact))
    }

    /// Returns the approvers, as they are shown to people.
    pub fn approver_names(&self) -> Vec<String> {
        let shown = |name: &Agent| match self.approved_by_runner.contains(name) {
            true => format!("{name}, who ran it"),
            false => name.to_string(),
        };
        self.approved_by.iter().map(shown).collect()
    }

    /// Returns what `comment`, an entry of `thread`, counts for, or None if it is not an approval.
    pub fn weight_of(&self, comment: &Comment, thread: &[Comment]) -> Option<ApprovalWeight> {
        if comment.kind != CommentKind::Approved {
            return (comment.kind == CommentKind::Unsigned).then_some(ApprovalWeight::Unsigned);
        }
        let is_among =
            |names: &[Agent]| names.iter().any(|name| name.is(comment.reviewer().as_str()));
        let replaces_it = |later: &Comment| {
            later.number > comment.number
                && later.is_verdict()
                && later.identity().is(&comment.identity())
        };
        let weight = if thread.iter().any(replaces_it) {
            ApprovalWeight::Replaced
        } else if is_among(&self.approved_by) {
            ApprovalWeight::Counts
        } else if is_among(&self.lapsed) {
            ApprovalWeight::Lapsed
        } else {
            ApprovalWeight::Own
        };
        Some(weight)
    }
}

/// Returns the people whose approval of any version of an accepted decision counted, or nobody if
/// it was never accepted. The result only ever protects the decision, so an approval from before
/// the ledger had keys is included.
pub fn approvers_of_decision(ledger: &dyn LedgerView, artifact: &Artifact) -> Result<Vec<Agent>> {
    if !was_accepted(artifact) {
        return Ok(Vec::new());
    }
    let mut reviews = Reviews::load(ledger, artifact)?;
    if ledger.has_keys()? {
        reviews.entries.extend(ledger.thread(artifact.id())?.verdicts());
    }
    // Each person's first approval is used: someone who approved the decision and edited it later
    // was still its reviewer.
    let approvals = reviews.entries.iter().filter(|comment| comment.kind == CommentKind::Approved);
    let first_of_each = latest(&Vec::from_iter(approvals.rev().cloned()));
    let mut names = reviews
        .tally(first_of_each, |_| true, |comment| role_in_text(comment, artifact.record()))
        .approved_by;
    names.reverse();
    Ok(names)
}

/// Returns the code that a verdict on the artifact is about, if any. For a gated document that is
/// only code in review: afterwards, verdicts are about its text again.
pub fn code_under_review(record: &Record) -> Option<&Delivery> {
    let is_document = record.kind.is_some_and(Kind::is_gated);
    record.latest_code().filter(|_| !is_document || record.in_review().is_some())
}

/// Whether a verdict names this submission's commit, and no other code has replaced that.
fn is_of_code(comment: &Comment, code: &Delivery) -> bool {
    comment.commit.is_some() && comment.commit == code.commit && code.was_replaced != Some(true)
}

/// Returns the role that the author of a verdict had in the artifact's text.
fn role_in_text(comment: &Comment, record: &Record) -> ApproverRole {
    if comment.involvement.wrote_text || record.is_written_by(comment.reviewer()) {
        ApproverRole::Writer
    } else {
        ApproverRole::Reviewer
    }
}

/// Whether a verdict was given under an agent's name, and not under the person's own.
fn is_by_agent(comment: &Comment) -> bool {
    comment.person.is_some() || comment.involvement.as_agent
}

/// Returns the latest verdict of each person, oldest first, without the objections that were
/// dismissed.
pub fn latest(entries: &[Comment]) -> Vec<Comment> {
    let mut latest: Vec<Comment> = Vec::new();
    for comment in entries {
        if let Some(objector) = comment.dismissed() {
            latest.retain(|earlier| {
                earlier.kind == CommentKind::Approved || !earlier.reviewer().is(objector.as_str())
            });
        } else if comment.is_verdict() {
            let reviewer = comment.identity();
            latest.retain(|earlier| !earlier.identity().is(&reviewer));
            latest.push(comment.clone());
        }
    }
    latest
}

/// Returns the requests for changes that stand.
pub fn objections(entries: &[Comment]) -> Vec<Comment> {
    latest(entries)
        .into_iter()
        .filter(|comment| comment.kind == CommentKind::ChangesRequested)
        .collect()
}

#[cfg(test)]
mod tests;

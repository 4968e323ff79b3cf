//! Whose approval counts? The one rule for documents and for code, which every view, the gate, the
//! lander, `audit` and `verify` go by.

use serde::Serialize;

use super::ledger_view::LedgerView;
use super::text_digests::{is_of_text, was_accepted};
use crate::model::thread::{Comment, CommentKind};
use crate::model::work::Delivery;
use crate::model::{Agent, Artifact, Kind, Record, Result};

/// Where each person stands on a text or on some code. Only their latest verdict counts.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdicts {
    /// The people whose approvals count.
    pub approved_by: Vec<Agent>,
    /// The approvers who started the run that made the code.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approved_by_runner: Vec<Agent>,
    /// The people who approved something that has changed since.
    pub lapsed: Vec<Agent>,
    pub changes_requested_by: Vec<Agent>,
    /// The writers whose approvals count for nothing.
    #[serde(skip)]
    pub own: Vec<Agent>,
    /// How many approvers every writer has, other than themselves.
    #[serde(skip)]
    pub approvals: usize,
    /// Whether someone vouches for it in their own name, if only for their own work.
    #[serde(skip)]
    pub is_vouched_for: bool,
}

/// What an approver is to the work that they approve.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Reviewer,
    /// The person who started the run whose agent wrote the code.
    Runner,
    Writer,
}

/// What one approval in a thread counts for.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalWeight {
    Counts,
    Lapsed,
    Own,
    /// The same person has given a verdict since.
    Replaced,
    Unsigned,
}

/// All the verdicts on one artifact, and what the team allows.
pub struct Reviews {
    /// Oldest first.
    pub given: Vec<Comment>,
    /// Whether a person may approve what they have submitted, or have had an agent write.
    pub allows_self: bool,
}

impl Reviews {
    pub fn load(ledger: &dyn LedgerView, artifact: &Artifact) -> Result<Self> {
        let given = ledger.verdicts(artifact.id())?;
        let allows_self = ledger.settings()?.land_self().unwrap_or(!ledger.has_keys()?);
        Ok(Self { given, allows_self })
    }

    /// Judges what a view of the artifact is about: its code if it has any, and otherwise its text.
    pub fn on(&self, artifact: &Artifact) -> Verdicts {
        match code_under_review(artifact.record()) {
            Some(code) => self.on_code(code, |said| is_of_text(said, artifact)),
            None => self.on_text(artifact),
        }
    }

    pub fn on_text(&self, artifact: &Artifact) -> Verdicts {
        let record = artifact.record();
        // An approval that was also of some code stands or falls with that.
        let code = |said: &Comment| record.latest_code().filter(|code| is_of_code(said, code));
        let stands = |said: &Comment| {
            is_of_text(said, artifact) && (said.commit.is_none() || code(said).is_some())
        };
        let part = |said: &Comment| match code(said) {
            Some(code) if self.part_in_code(said, code) != Part::Reviewer => Part::Writer,
            _ => part_in_text(said, record),
        };
        self.tally(latest(&self.given), stands, part)
    }

    /// Judges one submission. `is_of_its_text` says whether a verdict was given on the task's text as well.
    pub fn on_code(&self, code: &Delivery, is_of_its_text: impl Fn(&Comment) -> bool) -> Verdicts {
        let stands = |said: &Comment| is_of_code(said, code) && is_of_its_text(said);
        self.tally(latest(&self.given), stands, |said| self.part_in_code(said, code))
    }

    fn part_in_code(&self, said: &Comment, code: &Delivery) -> Part {
        let approver = said.identity();
        let is_author = code.authors.iter().flatten().any(|author| author.is(&approver));
        let is_submitter = code.submitters().any(|submitter| submitter.is(&approver));
        if said.involvement.wrote_code || is_author {
            Part::Writer
        } else if !said.involvement.submitted_code && !is_submitter {
            Part::Reviewer
        } else if code.by_run == Some(true) && self.allows_self && !is_by_agent(said) {
            Part::Runner
        } else {
            Part::Writer
        }
    }

    fn tally(
        &self,
        latest: Vec<Comment>,
        stands: impl Fn(&Comment) -> bool,
        part: impl Fn(&Comment) -> Part,
    ) -> Verdicts {
        let mut verdicts = Verdicts::default();
        let approvals = latest.iter().filter(|said| said.kind == CommentKind::Approved);
        let writers = approvals.filter(|said| part(said) == Part::Writer).count();
        for said in &latest {
            let name = said.giver().clone();
            match part(said) {
                _ if said.kind == CommentKind::ChangesRequested => {
                    verdicts.changes_requested_by.push(name)
                }
                // A lone writer's approval never counted, so it has not lapsed either.
                Part::Writer if !stands(said) && writers == 1 => {}
                _ if !stands(said) => verdicts.lapsed.push(name),
                Part::Writer => {
                    verdicts.is_vouched_for |= self.allows_self && !is_by_agent(said);
                    verdicts.own.push(name);
                }
                Part::Runner => {
                    verdicts.approved_by.push(name.clone());
                    verdicts.approved_by_runner.push(name);
                }
                Part::Reviewer => verdicts.approved_by.push(name),
            }
        }
        // A writer who approves has everyone but themselves, so that is the fewest that any writer has.
        verdicts.approvals = verdicts.approved_by.len() + verdicts.own.len().saturating_sub(1);
        if verdicts.own.len() > 1 {
            verdicts.approved_by.append(&mut verdicts.own);
        }
        verdicts.is_vouched_for |= verdicts.approvals > 0;
        verdicts
    }
}

impl Verdicts {
    /// Returns the verdicts that every view of the artifact shows.
    pub fn load(ledger: &dyn LedgerView, artifact: &Artifact) -> Result<Self> {
        Ok(Reviews::load(ledger, artifact)?.on(artifact))
    }

    /// Returns the approvers, as they are shown to people.
    pub fn approver_names(&self) -> Vec<String> {
        let shown = |name: &Agent| match self.approved_by_runner.contains(name) {
            true => format!("{name}, who ran it"),
            false => name.to_string(),
        };
        self.approved_by.iter().map(shown).collect()
    }

    /// Returns what an entry of the thread counts for, or None if it is no approval.
    pub fn worth(&self, said: &Comment, thread: &[Comment]) -> Option<ApprovalWeight> {
        if said.kind != CommentKind::Approved {
            return (said.kind == CommentKind::Unsigned).then_some(ApprovalWeight::Unsigned);
        }
        let is_among = |names: &[Agent]| names.iter().any(|name| name.is(said.giver().as_str()));
        let replaces_it = |later: &Comment| {
            later.number > said.number
                && later.is_verdict()
                && later.identity().is(&said.identity())
        };
        Some(match () {
            _ if thread.iter().any(replaces_it) => ApprovalWeight::Replaced,
            _ if is_among(&self.approved_by) => ApprovalWeight::Counts,
            _ if is_among(&self.lapsed) => ApprovalWeight::Lapsed,
            _ => ApprovalWeight::Own,
        })
    }
}

/// Returns those who have approved a decision that was accepted, in any of its versions. This only
/// ever protects it, so an approval from before the ledger had keys is one too.
pub fn approvers_of_decision(ledger: &dyn LedgerView, artifact: &Artifact) -> Result<Vec<Agent>> {
    if !was_accepted(artifact) {
        return Ok(Vec::new());
    }
    let mut reviews = Reviews::load(ledger, artifact)?;
    if ledger.has_keys()? {
        reviews.given.extend(ledger.thread(artifact.id())?.verdicts());
    }
    // Someone who approved it and edited it later was its reviewer all the same.
    let approvals = reviews.given.iter().filter(|said| said.kind == CommentKind::Approved);
    let first_of_each = latest(&Vec::from_iter(approvals.rev().cloned()));
    let mut names = reviews
        .tally(first_of_each, |_| true, |said| part_in_text(said, artifact.record()))
        .approved_by;
    names.reverse();
    Ok(names)
}

/// Returns the code that a verdict on the artifact is about, if there is any. Once a document's code
/// has left review, that is its text again.
pub fn code_under_review(record: &Record) -> Option<&Delivery> {
    let is_document = record.kind.is_some_and(Kind::is_gated);
    record.latest_code().filter(|_| !is_document || record.in_review().is_some())
}

fn is_of_code(said: &Comment, code: &Delivery) -> bool {
    said.commit.is_some() && said.commit == code.commit && code.was_replaced != Some(true)
}

fn part_in_text(said: &Comment, record: &Record) -> Part {
    if said.involvement.wrote_text || record.is_written_by(said.giver()) {
        Part::Writer
    } else {
        Part::Reviewer
    }
}

fn is_by_agent(said: &Comment) -> bool {
    said.person.is_some() || said.involvement.as_agent
}

/// Returns the latest verdict of each person, oldest first, without the objections that were dismissed.
pub fn latest(given: &[Comment]) -> Vec<Comment> {
    let mut latest: Vec<Comment> = Vec::new();
    for said in given {
        if let Some(objector) = said.dismissed() {
            latest.retain(|earlier| {
                earlier.kind == CommentKind::Approved || !earlier.giver().is(objector.as_str())
            });
        } else if said.is_verdict() {
            let giver = said.identity();
            latest.retain(|earlier| !earlier.identity().is(&giver));
            latest.push(said.clone());
        }
    }
    latest
}

/// Returns the requests for changes that stand.
pub fn objections(given: &[Comment]) -> Vec<Comment> {
    latest(given).into_iter().filter(|said| said.kind == CommentKind::ChangesRequested).collect()
}

#[cfg(test)]
mod tests;

//! Decides whether a commit belongs to a claim, from what the ledger records about the holder's
//! work. Names and dates are used only where those records say nothing.

use serde::Serialize;

use super::code::{CodeCommit, CodeHistory};
use crate::model::work::Delivery;
use crate::plan::claim_history::{ClaimEnding, ClaimPeriod};

/// The grounds on which a commit is attributed to a claim, the most certain first. `explanation`
/// describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Submitted,
    SamePatch,
    Squashed,
    Landed,
    Merged,
    OnBranch,
    InCheckout,
    Named,
    OnFiles,
    Reworked,
    FollowUp,
    Overrun,
}

impl Basis {
    /// Returns the words with which the audit's report explains this basis.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Submitted => "the holder submitted this commit",
            Self::SamePatch => "it has the same patch as a commit that the holder submitted",
            Self::Squashed => "it has the same patch as all that the holder submitted",
            Self::Landed => "`land` made it from what the holder submitted",
            Self::Merged => {
                "the ledger records it as the merge of the holder's work, though its patch differs"
            }
            Self::OnBranch => "the holder wrote it during the claim, on the claim's branch",
            Self::InCheckout => "the holder wrote it during the claim, and had it checked out",
            Self::Named => {
                "the holder wrote it during the claim, and it or its branch names the ID"
            }
            Self::OnFiles => {
                "the holder wrote it during the claim, and it changes the claim's files"
            }
            Self::FollowUp => "the holder added it to their branch after submitting",
            Self::Overrun => {
                "the holder wrote it after the claim expired, while nobody else had it"
            }
            Self::Reworked => {
                "it is dated during the claim, but differs from what the holder submitted"
            }
        }
    }
}

/// One commit and one claim period, with the context needed to compare them.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub commit: &'a CodeCommit,
    pub period: &'a ClaimPeriod,
    pub default_branch: Option<&'a str>,
    pub repository: &'a dyn CodeHistory,
}

impl Pair<'_> {
    /// Returns the basis on which the ledger's own records attribute the commit to the claim, if
    /// any: the holder's submission, the claim's branch, or what the holder had checked out.
    pub fn recorded_basis(self) -> Option<Basis> {
        let delivery = self.period.locations.delivery.as_ref();
        if let Some(basis) = delivery.and_then(|delivery| self.basis_in_delivery(delivery)) {
            return Some(basis);
        }
        if !self.is_during_claim() {
            return None;
        }
        // The branch alone is not enough, since anyone can push to it, or give their own branch the
        // same name.
        if self.is_on_claim_branch()
            && (self.is_by_holder() || self.period.is_held_by(&self.commit.committer))
        {
            let has_patches = delivery.is_some_and(|delivery| delivery.patch_ids.is_some());
            return Some(if has_patches { Basis::Reworked } else { Basis::OnBranch });
        }
        (self.is_by_holder() && self.was_checked_out()).then_some(Basis::InCheckout)
    }

    /// Returns the holder's submission if the commit, attributed on this `basis`, has nothing but
    /// that submission's code. A matching patch ID is not enough, since it ignores indentation, so
    /// the changed lines are compared too.
    pub fn submission(self, basis: Basis) -> Option<Box<Delivery>> {
        let delivery = self.period.locations.delivery.as_ref()?;
        let is_same = match basis {
            Basis::Submitted | Basis::Landed => true,
            Basis::SamePatch | Basis::Squashed => self
                .repository
                .lines(&self.commit.hash)
                .is_some_and(|lines| delivery.may_have_lines(&lines)),
            _ => false,
        };
        is_same.then(|| delivery.clone())
    }

    /// Returns how the commit matches what the holder submitted: as one of those commits, as a copy
    /// of one, or as a squash of them all.
    fn basis_in_delivery(self, delivery: &Delivery) -> Option<Basis> {
        let patches = || delivery.patch_ids.iter().chain(&delivery.narrow_patch_ids);
        let has = |patch: &String| self.commit.patch_ids.contains(patch);
        let submitted = delivery.commit.map(|commit| commit.to_string());
        // The date is compared first, since searching a history is slow and work is not submitted
        // before it is written.
        let is_in_range = || {
            self.commit.time <= self.period.to
                && self.is_in_history_of(&submitted)
                && delivery.base.as_ref().is_some_and(|base| {
                    self.repository.contains(base.as_str(), &self.commit.hash) == Some(false)
                })
                && (self.is_by_holder() || self.is_on_claim_branch())
        };
        if submitted.as_ref() == Some(&self.commit.hash) || is_in_range() {
            Some(Basis::Submitted)
        } else if patches().any(|patches| patches.commits.iter().any(has)) {
            Some(Basis::SamePatch)
        } else {
            patches().any(|patches| has(&patches.range)).then_some(Basis::Squashed)
        }
    }

    /// Whether the commit is `tip` or one of its ancestors. False if there is no tip, or this clone
    /// lacks it.
    fn is_in_history_of(self, tip: &Option<String>) -> bool {
        tip.as_ref()
            .is_some_and(|tip| self.repository.contains(tip, &self.commit.hash) == Some(true))
    }

    /// Whether the holder had the commit checked out, on a branch other than the default one, at
    /// any command after the first.
    fn was_checked_out(self) -> bool {
        let later = self.period.locations.positions.iter().skip(1);
        later
            .filter(|position| !self.is_default_or_detached(&position.branch))
            .any(|position| self.is_in_history_of(&position.commit))
    }

    /// Whether the commit was written before the claim began.
    pub fn is_before_claim(self) -> bool {
        let start =
            self.period.locations.positions.first().and_then(|position| position.commit.as_deref());
        self.commit.is_before(self.period.from, start, self.repository)
    }

    /// Whether the commit was written while the claim was live. A commit from the very second of a
    /// release counts, unless the holder's checkout at the release shows that it came later.
    pub fn is_during_claim(self) -> bool {
        let ClaimPeriod { to, ending, locations: traces, .. } = self.period;
        let was_ended_by_holder = !matches!(
            ending,
            ClaimEnding::Live | ClaimEnding::Expired | ClaimEnding::Forced | ClaimEnding::Replaced
        );
        let came_after_release = || {
            let Some(last) = traces.positions.last() else { return false };
            was_ended_by_holder
                && last.branch.as_ref().is_some_and(|branch| self.commit.branches.contains(branch))
                && !self.is_in_history_of(&last.commit)
        };
        let is_before_end =
            self.commit.time < *to || (self.commit.time == *to && !came_after_release());
        is_before_end && !self.is_before_claim()
    }

    /// Whether `branch` is the default branch, or is None for a detached HEAD. Neither says which
    /// work a commit belongs to.
    fn is_default_or_detached(self, branch: &Option<String>) -> bool {
        branch.is_none() || branch.as_deref() == self.default_branch
    }

    /// Returns the branches, other than the default one, from which the holder ran commands.
    fn claim_branches(&self) -> impl Iterator<Item = &String> {
        let branches = self.period.locations.positions.iter().map(|position| &position.branch);
        branches.filter(|branch| !self.is_default_or_detached(branch)).flatten()
    }

    /// Whether the commit was written on a branch from which the holder worked on the claim.
    pub fn is_on_claim_branch(self) -> bool {
        self.claim_branches().any(|branch| self.commit.branches.contains(branch))
    }

    /// Whether the claim's work has a branch of its own, which this commit is not on.
    pub fn has_other_branch(self) -> bool {
        !self.is_on_claim_branch()
            && self.claim_branches().any(|branch| self.repository.has_branch(branch))
    }

    /// Whether the claim's holder is the commit's author or one of its co-authors.
    pub fn is_by_holder(self) -> bool {
        self.commit.authors.iter().any(|author| self.period.is_held_by(author))
    }

    /// Returns the basis on which the holder's commit still belongs to a claim that was over: it
    /// follows a submission on the claim's branch, or the claim had only expired. Returns None for
    /// any other commit.
    pub fn continuation_basis(self) -> Option<Basis> {
        match self.period.ending {
            _ if self.is_during_claim() || !self.is_by_holder() => None,
            ClaimEnding::Submitted if self.is_on_claim_branch() => Some(Basis::FollowUp),
            ClaimEnding::Expired => Some(Basis::Overrun),
            _ => None,
        }
    }
}

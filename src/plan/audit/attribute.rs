//! Whose work a commit is. What the ledger records comes first, and names and dates only after.

use serde::Serialize;

use super::code::{CodeCommit, Repository};
use crate::model::work::Delivery;
use crate::plan::claim_history::{ClaimEnding, ClaimPeriod};

/// Why we think that a commit falls under a claim, the surest first.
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
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Submitted => "the holder submitted this commit",
            Self::SamePatch => "it has the same patch as a commit that the holder submitted",
            Self::Squashed => "it has the same patch as all that the holder submitted",
            Self::Landed => "`land` made it of what the holder submitted",
            Self::Merged => {
                "the ledger records it as the merge of the holder's work, though its patch is another"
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

/// One commit beside one claim.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub commit: &'a CodeCommit,
    pub holding: &'a ClaimPeriod,
    pub default_branch: Option<&'a str>,
    pub repository: &'a dyn Repository,
}

impl Pair<'_> {
    /// What the ledger itself says, if anything.
    pub fn recorded(self) -> Option<Basis> {
        let delivery = self.holding.traces.delivery.as_ref();
        if let Some(basis) = delivery.and_then(|delivery| self.in_delivery(delivery)) {
            return Some(basis);
        }
        if !self.is_during() {
            return None;
        }
        // Anyone can push to a branch, or give their own the same name.
        if self.is_on_its_branch()
            && (self.is_by_holder() || self.holding.is_held_by(&self.commit.committer))
        {
            let has_patches = delivery.is_some_and(|delivery| delivery.patch_ids.is_some());
            return Some(if has_patches { Basis::Reworked } else { Basis::OnBranch });
        }
        (self.is_by_holder() && self.was_checked_out()).then_some(Basis::InCheckout)
    }

    /// Returns the holder's submission, if the commit has nothing but its code. A patch ID is not
    /// enough for that, since it ignores indentation.
    pub fn submission(self, basis: Basis) -> Option<Box<Delivery>> {
        let delivery = self.holding.traces.delivery.as_ref()?;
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

    fn in_delivery(self, delivery: &Delivery) -> Option<Basis> {
        let patches = || delivery.patch_ids.iter().chain(&delivery.narrow_patch_ids);
        let has = |patch: &String| self.commit.patch_ids.contains(patch);
        let submitted = delivery.commit.map(|commit| commit.to_string());
        // Looking through a history is slow, and work is not submitted before it is written.
        let is_in_range = || {
            self.commit.time <= self.holding.to
                && self.reaches(&submitted)
                && delivery.base.as_ref().is_some_and(|base| {
                    self.repository.contains(base.as_str(), &self.commit.hash) == Some(false)
                })
                && (self.is_by_holder() || self.is_on_its_branch())
        };
        if submitted.as_ref() == Some(&self.commit.hash) || is_in_range() {
            Some(Basis::Submitted)
        } else if patches().any(|patches| patches.commits.iter().any(has)) {
            Some(Basis::SamePatch)
        } else {
            patches().any(|patches| has(&patches.range)).then_some(Basis::Squashed)
        }
    }

    fn reaches(self, tip: &Option<String>) -> bool {
        tip.as_ref()
            .is_some_and(|tip| self.repository.contains(tip, &self.commit.hash) == Some(true))
    }

    fn was_checked_out(self) -> bool {
        let later = self.holding.traces.positions.iter().skip(1);
        later
            .filter(|position| !self.is_default(&position.branch))
            .any(|position| self.reaches(&position.commit))
    }

    pub fn is_before(self) -> bool {
        let start =
            self.holding.traces.positions.first().and_then(|position| position.commit.as_deref());
        self.commit.is_before(self.holding.from, start, self.repository)
    }

    /// The second of a release still counts, unless the holder's checkout shows that it came later.
    pub fn is_during(self) -> bool {
        let ClaimPeriod { to, ending, traces, .. } = self.holding;
        let last = traces.positions.last().filter(|_| {
            !matches!(
                ending,
                ClaimEnding::Live
                    | ClaimEnding::Expired
                    | ClaimEnding::Forced
                    | ClaimEnding::Replaced
            )
        });
        let came_later = || {
            last.is_some_and(|last| {
                last.branch.as_ref().is_some_and(|branch| self.commit.branches.contains(branch))
                    && !self.reaches(&last.commit)
            })
        };
        (self.commit.time < *to || (self.commit.time == *to && !came_later())) && !self.is_before()
    }

    /// A detached HEAD says as little about a piece of work as the default branch does.
    fn is_default(self, branch: &Option<String>) -> bool {
        branch.is_none() || branch.as_deref() == self.default_branch
    }

    fn own_branches(&self) -> impl Iterator<Item = &String> {
        let branches = self.holding.traces.positions.iter().map(|position| &position.branch);
        branches.filter(|branch| !self.is_default(branch)).flatten()
    }

    pub fn is_on_its_branch(self) -> bool {
        self.own_branches().any(|branch| self.commit.branches.contains(branch))
    }

    /// Whether the claim's work has a branch of its own, which this commit is not on.
    pub fn has_other_branch(self) -> bool {
        !self.is_on_its_branch()
            && self.own_branches().any(|branch| self.repository.has_branch(branch))
    }

    pub fn is_by_holder(self) -> bool {
        self.commit.authors.iter().any(|author| self.holding.is_held_by(author))
    }

    /// Why the holder's commit is still their work, though the claim was over.
    pub fn goes_on(self) -> Option<Basis> {
        match self.holding.ending {
            _ if self.is_during() || !self.is_by_holder() => None,
            ClaimEnding::Submitted if self.is_on_its_branch() => Some(Basis::FollowUp),
            ClaimEnding::Expired => Some(Basis::Overrun),
            _ => None,
        }
    }
}

//! The progress of the work on an artifact, as its header records it: submissions, holds, failures
//! and assignments.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::text::{one_line, quoted};
use super::{Agent, CommitId, Error, Id, Person, Result, Time};

keywords! {
    /// Where the work on an artifact stands. It is derived from the ledger, and never stored.
    pub enum State("state") {
        Done = "done" | "finished",
        Claimed = "claimed",
        Review = "review" | "in_review",
        /// A decision that is not made yet. It is not work for an agent.
        Proposed = "proposed",
        Held = "held" | "on_hold",
        Open = "open",
        Blocked = "blocked",
        Ready = "ready",
    }
}

/// From 0, the most urgent, to 4.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(try_from = "i64", into = "i64")]
pub struct Priority(u8);

impl Priority {
    pub const ALL: [Self; 5] = [Self(0), Self(1), Self(2), Self(3), Self(4)];
    pub const USUAL: Self = Self(2);

    fn refuse(value: impl fmt::Display) -> Error {
        Error::invalid(format!("a priority is 0 (most urgent) to 4, not {value}"))
    }
}

impl TryFrom<i64> for Priority {
    type Error = Error;

    fn try_from(number: i64) -> Result<Self> {
        match number {
            0..=4 => Ok(Self(number as u8)),
            _ => Err(Self::refuse(number)),
        }
    }
}

impl From<Priority> for i64 {
    fn from(priority: Priority) -> Self {
        priority.0.into()
    }
}

impl FromStr for Priority {
    type Err = Error;

    /// Parses a number with an optional `P` before it, so `P1` is 1.
    fn from_str(text: &str) -> Result<Self> {
        let number = text.trim().trim_start_matches(['p', 'P']).parse::<i64>();
        number.map_err(|_| Self::refuse(quoted(text)))?.try_into()
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Work that was finished or submitted: by whom, and where its code is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub by: Agent,
    pub at: Time,
    #[serde(default, deserialize_with = "CommitId::lenient")]
    pub commit: Option<CommitId>,
    pub note: Option<String>,
    pub branch: Option<String>,
    /// The branch that it is to land on, or has landed on. Release 0.3 did not record one.
    pub target: Option<String>,
    /// The last commit beneath the work that is not its own.
    #[serde(default, deserialize_with = "CommitId::lenient")]
    pub base: Option<CommitId>,
    /// The work's own commits, where those are not simply all from `base` to `commit`.
    pub commits: Option<Vec<CommitId>>,
    /// The tasks whose commits lie beneath its own.
    pub builds_on: Option<Vec<Id>>,
    /// The token of the claim with which the attempt began.
    pub token: Option<u64>,
    /// The digest of the task's text at the submission, unless someone else had changed the text by
    /// then. For finished work, it is the digest at the finish.
    pub text: Option<String>,
    /// git's stable patch IDs, which a rebase or a squash keeps.
    pub patch_ids: Option<PatchIds>,
    /// Patch IDs computed with one line of context, which still match if a nearby line has changed.
    pub narrow_patch_ids: Option<PatchIds>,
    /// The commit that brought it to the target branch.
    #[serde(default, deserialize_with = "CommitId::lenient")]
    pub merged_as: Option<CommitId>,
    /// The target's tip just before `merged_as`, if `land` put it there.
    pub merged_onto: Option<CommitId>,
    /// A digest of the lines that it adds and removes. Patch IDs ignore their indentation.
    pub lines: Option<String>,
    /// The digest of the added and removed lines of each commit, if there are several.
    pub lines_by_commit: Option<Vec<String>>,
    /// The paths that its claim reserved, which it keeps while it is in review.
    pub files: Option<Vec<String>>,
    /// Why it needs a person's approval, if the inspection under `run` found that it does.
    pub concern: Option<String>,
    /// The first few files that it changes, and that the task does not list.
    pub unlisted: Option<Vec<String>>,
    /// The first few files that the command made, and that git ignores, so that they do not land.
    pub ignored: Option<Vec<String>>,
    pub diffstat: Option<DiffStat>,
    /// True if `run` submitted it.
    pub by_run: Option<bool>,
    /// Who ran the command, by git identity, if `by` is another name.
    pub person: Option<Agent>,
    /// The address of whoever ran the command.
    pub email: Option<String>,
    /// The authors of its commits. The person who started a `run` is not the author of what an
    /// agent wrote under it.
    pub authors: Option<Vec<Person>>,
    /// True if it was finished by other code than what was submitted, or by more.
    pub was_replaced: Option<bool>,
    /// The command that `merged_as` passed, if `land` put it there.
    pub check: Option<String>,
}

/// The size of a change. It is recorded so that a clone without the code can show it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DiffStat {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
    /// The first few of its files.
    pub paths: Vec<String>,
}

impl fmt::Display for DiffStat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "+{} -{} in {}", self.added, self.removed, one_line(&self.paths.join(", ")))?;
        match self.files.saturating_sub(self.paths.len()) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

/// The patch IDs of a submission, by which its commits are recognized after a rebase or a squash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PatchIds {
    /// The patch ID of each commit.
    pub commits: Vec<String>,
    /// The patch ID of all the commits as one diff.
    pub range: String,
}

impl Delivery {
    /// Creates a delivery that has no code.
    pub fn new(by: Agent, at: Time) -> Self {
        Self {
            by,
            at,
            commit: None,
            note: None,
            branch: None,
            target: None,
            base: None,
            commits: None,
            builds_on: None,
            token: None,
            text: None,
            patch_ids: None,
            narrow_patch_ids: None,
            merged_as: None,
            merged_onto: None,
            lines: None,
            lines_by_commit: None,
            files: None,
            concern: None,
            unlisted: None,
            ignored: None,
            diffstat: None,
            by_run: None,
            person: None,
            email: None,
            authors: None,
            was_replaced: None,
            check: None,
        }
    }

    /// Returns a copy that has only who did the work, when, and where its code is.
    pub fn essentials(&self) -> Self {
        let Self {
            by,
            at,
            commit,
            base,
            target,
            merged_as,
            merged_onto,
            person,
            by_run,
            was_replaced,
            ..
        } = self.clone();
        Self {
            commit,
            base,
            target,
            merged_as,
            merged_onto,
            person,
            by_run,
            was_replaced,
            ..Self::new(by, at)
        }
    }

    /// Whether a commit whose changed lines have this digest is exactly the whole work or one of
    /// its commits, whitespace included. Also true if too little is recorded to tell.
    pub fn may_have_lines(&self, digest: &String) -> bool {
        let has_one_commit = self.patch_ids.as_ref().is_some_and(|ids| ids.commits.len() == 1);
        match (&self.lines, &self.lines_by_commit) {
            (Some(whole), Some(each)) => whole == digest || each.contains(digest),
            (Some(whole), None) if has_one_commit => whole == digest,
            _ => true,
        }
    }

    /// Returns the submitter twice: by git identity, and by the agent name that they used.
    pub fn submitters(&self) -> impl Iterator<Item = Person> {
        let person = Person {
            name: self.person.clone().unwrap_or(self.by.clone()),
            email: self.email.clone().unwrap_or_default(),
        };
        [person, Person::named(self.by.clone())].into_iter()
    }

    /// Drops the patch IDs and the digests of lines.
    pub fn without_patch_ids(self) -> Self {
        Self { patch_ids: None, narrow_patch_ids: None, lines: None, lines_by_commit: None, ..self }
    }
}

/// The header's `work` key. Only commands change it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkHeader {
    /// The submission that is in review.
    pub review: Option<Delivery>,
    /// The submission that was in review until someone asked for changes.
    pub sent_back: Option<Delivery>,
    /// The code of the last attempt, if that ended without a submission.
    pub attempt: Option<Delivery>,
    pub hold: Option<Hold>,
    /// How many failures the claim's holders reported themselves.
    pub failures: u32,
    /// How many failures someone else reported: work that was sent back, and workers that were
    /// lost.
    pub setbacks: u32,
    /// How often it was sent back for a conflict with newer code, which does not count as a
    /// failure.
    pub conflicts: Option<u32>,
    /// True if the next attempt is to start from the target, without the earlier ones.
    pub fresh: Option<bool>,
    pub reopened: Option<Reopened>,
    /// The requests for review. The artifact is in review for as long as there are any.
    pub asked: Option<Vec<Assignment>>,
    /// True if a review of a document was asked for, once that request is answered or withdrawn.
    pub was_asked_for: Option<bool>,
    pub assigned: Option<Assignment>,
}

/// A review or some work that one person wants of another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// The person who is asked.
    pub of: Agent,
    /// The person who asks.
    pub by: Agent,
    pub at: Time,
    /// When they approved, for a review.
    pub answered_at: Option<Time>,
}

impl WorkHeader {
    /// Returns how many attempts count toward the limit in `work.attempts`.
    pub fn failed_attempts(&self) -> u32 {
        self.failures.saturating_add(self.setbacks)
    }

    /// Returns the requests for review, whether answered or not.
    pub fn review_requests(&self) -> &[Assignment] {
        self.asked.as_deref().unwrap_or_default()
    }

    /// Returns the requests for review that are not answered yet.
    pub fn open_review_requests(&self) -> impl Iterator<Item = &Assignment> {
        self.review_requests().iter().filter(|ask| ask.answered_at.is_none())
    }

    /// Applies `change` to the requests for review, and removes the key if none is left.
    pub fn update_review_requests(&mut self, change: impl FnOnce(&mut Vec<Assignment>)) {
        let mut asks = self.asked.take().unwrap_or_default();
        change(&mut asks);
        self.asked = Some(asks).filter(|asks| !asks.is_empty());
    }

    /// Takes the work out of review. The next attempt goes on from its code.
    pub fn take_back_submission(&mut self) {
        self.sent_back = self.review.take().or(self.sent_back.take());
    }

    /// Returns the code that the next attempt continues from: the last unsubmitted attempt, or else
    /// the submission that was sent back.
    pub fn earlier_code(&self) -> Option<&Delivery> {
        self.attempt.as_ref().or(self.sent_back.as_ref())
    }
}

/// A stop on some work, with a reason, until someone lifts it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub by: Agent,
    pub at: Time,
    pub reason: String,
}

/// A record that finished or submitted work was taken back. It keeps the old code, and an old
/// `Closes:` line, from finishing the work again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reopened {
    pub at: Time,
    /// The commit that had finished it.
    #[serde(default, deserialize_with = "CommitId::lenient")]
    pub after: Option<CommitId>,
    /// The work that was taken back. Release 0.3 did not record it.
    pub work: Option<Box<Delivery>>,
    /// True if forgeplan reopened it, because the target branch had lost its code.
    pub lost: Option<bool>,
}

impl Reopened {
    /// Whether forgeplan reopened the work because the target branch had lost its code.
    pub fn was_lost(&self) -> bool {
        self.lost == Some(true)
    }
}

//! Decides whether work is done, from what the target branch has. This is the one rule by which
//! merged work is finished, or reopened.

use crate::model::time::DAY;
use crate::model::{CommitId, Record, Time};

/// How long before a task a commit may have been written, and still close it. People amend the
/// line into work that they began earlier, but an old commit that is copied means another task.
const WRITTEN_AHEAD: i64 = 30 * DAY;

/// Whether a branch has a submitted change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    /// The branch has the change, which came with this commit.
    There(CommitId),
    Reverted,
    Absent,
    /// This clone lacks its commit, and no patch on the branch is the same.
    Unknown,
}

/// A commit on the target with a line such as `Closes: TASK-007`.
#[derive(Clone, Copy, Debug)]
pub struct Closing {
    pub commit: CommitId,
    pub authored_at: Time,
    pub committed_at: Time,
    /// Whether the commit was on the target before the task came into the ledger.
    pub predates_task: bool,
    pub is_reverted: bool,
}

/// What has become of the commit that landed some work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LandedCommitState {
    /// The target has it, or after a rewrite of its history this copy of it.
    OnTarget(CommitId),
    Lost(Loss),
}

/// How the target branch lost code that had landed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// This commit reverted it.
    RevertedBy(CommitId),
    /// The landed commit is no longer in the target's history.
    Removed(CommitId),
}

/// What the target branch shows of one task. None stands for what does not apply, or is not known.
#[derive(Clone, Copy, Debug, Default)]
pub struct TargetFacts {
    /// Whether the target has the change that is in review.
    pub submission: Option<Presence>,
    /// The newest commit that closes the task. For reverted work, only one after the revert counts.
    pub closing: Option<Closing>,
    /// What has become of the commit that landed the work.
    pub landing: Option<LandedCommitState>,
}

/// The change that the ledger needs in order to agree with the target branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conclusion {
    /// Open work is done, since the target has it with this commit.
    Finish(CommitId),
    /// Finished work is not done any more.
    Reopen(Loss),
    Unchanged,
}

/// Decides whether a task must be finished or reopened, so that the ledger agrees with the target
/// branch.
pub fn judge(record: &Record, facts: &TargetFacts) -> Conclusion {
    if record.status.is_terminal() {
        return Conclusion::Unchanged;
    }
    let closing = facts.closing.filter(|closing| closes(record, closing));
    if record.done.is_some() {
        return match facts.landing {
            Some(LandedCommitState::Lost(loss)) if closing.is_none() => Conclusion::Reopen(loss),
            _ => Conclusion::Unchanged,
        };
    }

    let reopened = record.work().reopened.as_ref();
    let submitted = match facts.submission {
        Some(Presence::There(commit)) => Some(commit),
        _ => None,
    };
    let restored = match facts.landing {
        Some(LandedCommitState::OnTarget(commit))
            if reopened.is_some_and(|reopened| reopened.was_lost()) =>
        {
            Some(commit)
        }
        _ => None,
    };
    // Whoever reopened it had seen the commit that finished it, and wants more.
    let is_new =
        |commit: &CommitId| reopened.is_none_or(|reopened| reopened.after != Some(*commit));
    let closed = closing.map(|closing| closing.commit);
    match submitted.filter(is_new).or(closed.filter(is_new)).or(restored) {
        Some(commit) => Conclusion::Finish(commit),
        None => Conclusion::Unchanged,
    }
}

/// Whether a closing line counts: its commit is not reverted, and is newer than the task and its
/// reopening.
pub fn closes(record: &Record, closing: &Closing) -> bool {
    let is_newer_than_task = record.created_at.is_none_or(|created| {
        closing.committed_at >= created && created.since(closing.authored_at) <= WRITTEN_AHEAD
    });
    let reopened = record.work().reopened.as_ref();
    is_newer_than_task
        && !closing.predates_task
        && !closing.is_reverted
        && reopened.is_none_or(|reopened| closing.committed_at > reopened.at)
}

impl Loss {
    /// Says what happened to the code on the branch `target`.
    pub fn describe(self, target: &str) -> String {
        match self {
            Self::RevertedBy(commit) => {
                format!("its code was reverted on {target}, by {}", commit.short())
            }
            Self::Removed(commit) => {
                format!("its code is no longer on {target}, which has lost {}", commit.short())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Conclusion::*;
    use super::*;
    use crate::model::Artifact;

    const CREATED: &str = "2026-04-26T10:00:00Z";

    fn commit(byte: u8) -> CommitId {
        CommitId::from_hash(&[byte; 20])
    }

    fn minutes(later: i64) -> Time {
        CREATED.parse::<Time>().unwrap().plus(later * 60)
    }

    #[test]
    fn work_is_done_exactly_while_the_target_has_it() {
        let work = format!("{{by: w, at: {CREATED}, commit: '{}'}}", commit(1));
        let review = format!("work: {{review: {work}}}");
        let held =
            format!("work: {{review: {work}, hold: {{by: ben, at: {CREATED}, reason: No}}}}");
        let done = format!("done: {work}");
        let reopened = |more: &str| {
            let at = minutes(5);
            format!("work: {{reopened: {{at: {at}, after: '{}'{more}}}}}", commit(2))
        };

        let none = TargetFacts::default();
        let has = |presence| TargetFacts { submission: Some(presence), ..none };
        let landing = |state| TargetFacts { landing: Some(state), ..none };
        let line = |minute| Closing {
            commit: commit(3),
            authored_at: minutes(minute),
            committed_at: minutes(minute),
            predates_task: false,
            is_reverted: false,
        };
        let closed = |closing| TargetFacts { closing: Some(closing), ..none };
        let revert = Loss::RevertedBy(commit(4));
        let reverted = landing(LandedCommitState::Lost(revert));
        let removal = Loss::Removed(commit(2));
        let there = Presence::There(commit(2));
        let on_target = landing(LandedCommitState::OnTarget(commit(2)));

        for (case, header, facts, expected) in [
            ("merged", &review[..], has(there), Finish(commit(2))),
            ("merged, though held", &held, has(there), Finish(commit(2))),
            ("not merged", &review, has(Presence::Absent), Unchanged),
            ("merged and reverted", &review, has(Presence::Reverted), Unchanged),
            ("closed", "", closed(line(0)), Finish(commit(3))),
            ("closed before it existed", "", closed(line(-1)), Unchanged),
            (
                "closed before its import",
                "",
                closed(Closing { predates_task: true, ..line(1) }),
                Unchanged,
            ),
            (
                "amended to close it",
                "",
                closed(Closing { authored_at: minutes(-60), ..line(1) }),
                Finish(commit(3)),
            ),
            (
                "an old commit, copied",
                "",
                closed(Closing { authored_at: minutes(-500_000), ..line(1) }),
                Unchanged,
            ),
            (
                "closed and reverted",
                "",
                closed(Closing { is_reverted: true, ..line(1) }),
                Unchanged,
            ),
            ("closed, but rejected", "status: rejected", closed(line(1)), Unchanged),
            ("closed, then reopened", &reopened(""), closed(line(1)), Unchanged),
            ("reopened, then closed", &reopened(""), closed(line(6)), Finish(commit(3))),
            ("reopened, with the old code", &reopened(""), has(there), Unchanged),
            ("reopened by a person", &reopened(""), on_target, Unchanged),
            ("lost, and back again", &reopened(", lost: true"), on_target, Finish(commit(2))),
            ("lost still", &reopened(", lost: true"), reverted, Unchanged),
            ("landed", &done, on_target, Unchanged),
            ("landed, out of sight", &done, none, Unchanged),
            ("reverted", &done, reverted, Reopen(revert)),
            (
                "reverted and redone",
                &done,
                TargetFacts { closing: Some(line(6)), ..reverted },
                Unchanged,
            ),
            (
                "force-pushed away",
                &done,
                landing(LandedCommitState::Lost(removal)),
                Reopen(removal),
            ),
        ] {
            let text = format!("---\nid: TASK-001\ncreated_at: {CREATED}\n{header}\n---\n");
            let artifact = Artifact::parse("", text.as_bytes()).unwrap();
            assert_eq!(judge(artifact.record(), &facts), expected, "{case}");
        }
    }
}

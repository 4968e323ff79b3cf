//! The steps by which an attempt's work is made and judged: the agent, the commit, the inspection,
//! the check and the review.

use super::command::{AttemptOutcome, CommandRun};
use super::commits::Committer;
use super::worktree::TaskWorktree;
use super::{coding_agent, review};
use crate::model::text::sample;
use crate::model::{Action, ErrorCode, Result};
use crate::plan::ledger_view::LedgerView;
use crate::runner::control::RunControl;
use crate::runner::log::masked;
use crate::runner::renewer;

/// Runs the agent and, if it succeeds, the check and the review. In a worktree, the agent's changes
/// are first committed and inspected, and the attempt fails if they are refused, uncommitted or
/// empty.
pub fn make_and_judge(run: &CommandRun, control: &mut RunControl) -> Result<AttemptOutcome> {
    let config = run.config;
    let text_before = task_body(run);
    let task_to_review = config.reviewer.as_ref().map(|_| run.task_text()).unwrap_or_default();
    let outcome = match config.agent {
        Some(agent) => coding_agent::work(run, agent, control),
        None => run.run_command(control),
    };
    let Some(worktree) = run.worktree else {
        let outcome = outcome?;
        return if should_go_on(run, &outcome) { run.run_check(control) } else { Ok(outcome) };
    };
    worktree.tree.remove_stale_locks();
    worktree.note_made_ignored()?;
    // What an agent did before its key or its credit ran out is still committed, for the next run.
    let outcome = match outcome {
        Err(error) if error.code != ErrorCode::ProviderFailed => return Err(error),
        outcome => outcome,
    };
    let committer = Committer::new(worktree, run.claim, config)?;
    let commit_failure = if config.commits { committer.commit_what_is_left()? } else { None };
    let refusal = match committer.inspect() {
        Ok(findings) => findings.refusal(),
        Err(error) => Some(error.message),
    };
    let outcome = outcome?.with_refusal(commit_failure.or(refusal));
    if !should_go_on(run, &outcome) {
        return Ok(outcome);
    }
    if let Some(outcome) = find_fault_with_commits(run, worktree, text_before)? {
        return Ok(outcome);
    }
    committer.drop_removed_files()?;
    match (run.run_check(control)?, &config.reviewer) {
        (AttemptOutcome::Succeeded, Some(reviewer)) => {
            review::review(run, worktree, reviewer, &task_to_review, control)
        }
        (outcome, _) => Ok(outcome),
    }
}

/// Returns how the attempt ends if the agent left its work uncommitted or on another branch, or did
/// nothing. `text_before` is the task's body from before the agent ran.
fn find_fault_with_commits(
    run: &CommandRun,
    worktree: &TaskWorktree,
    text_before: Option<String>,
) -> Result<Option<AttemptOutcome>> {
    let uncommitted = worktree.uncommitted()?;
    let cause = if !uncommitted.is_empty() {
        format!("the command left changes uncommitted, in {}", sample(&uncommitted))
    } else if worktree.has_abandoned_its_commits()? {
        let branch = &worktree.branch;
        format!("the command switched away from its commits on {branch}; keep all the work there")
    } else if !run.config.submits || !worktree.has_nothing_new()? || task_body(run) != text_before {
        return Ok(None);
    } else if let Some(note) = closing_note(run) {
        let reason = format!("there seems to be nothing to do: {note}");
        return Ok(Some(AttemptOutcome::NeedsPerson { reason }));
    } else {
        "the command succeeded, but changed nothing".into()
    };
    Ok(Some(AttemptOutcome::failed(&cause)))
}

/// Whether the work should be checked: the agent has succeeded, and has not ended the claim itself
/// in any way but by submitting.
fn should_go_on(run: &CommandRun, outcome: &AttemptOutcome) -> bool {
    matches!(outcome, AttemptOutcome::Succeeded)
        && renewer::own_release(run.cx, run.claim).is_none_or(|action| action == Action::Submit)
}

/// Returns the artifact's body, with the edits in its working file. Writing that text may be the
/// whole task.
fn task_body(run: &CommandRun) -> Option<String> {
    let view = run.cx.view(&run.cx.peek().ok()?, &run.claim.id).ok()?;
    Some(view.artifact.body().to_owned())
}

/// Returns the note with which the agent has said that it has finished, if it gave one.
fn closing_note(run: &CommandRun) -> Option<String> {
    if let Some(note) = run.finish_signal.and_then(|signal| signal.received()) {
        return Some(masked(&note)).filter(|note| !note.is_empty());
    }
    renewer::own_release(run.cx, run.claim)?;
    run.cx.peek().ok()?.find(&run.claim.id).ok()??.record().in_review()?.note.clone()
}

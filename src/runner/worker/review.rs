//! Has a second agent, or a shell command, review a change that has passed the check. This is never
//! a person's approval: it only decides whether the attempt succeeds.

use std::process::Command;
use std::sync::Arc;

use super::coding_agent::{Reply, converse};
use super::command::{AttemptOutcome, CommandRun, TRY_LATER};
use super::worktree::TaskWorktree;
use crate::git::patch;
use crate::model::text::{cut, shorten};
use crate::model::{Error, Result};
use crate::plan::template::replace_placeholders;
use crate::runner::agent_session::AgentSession;
use crate::runner::config::Reviewer;
use crate::runner::control::RunControl;
use crate::runner::events::WorkerEvent;
use crate::runner::log::{ProgramLog, masked};
use crate::runner::program::{Exit, OutputWatcher, ProgramOutput, Stream, shell};

/// The most bytes of the diff that a coding agent's prompt includes. It can read the rest.
const MOST_DIFF_BYTES: usize = 200 << 10;

/// Has `reviewer` judge the worktree's commits, and then undoes whatever it changed there. `task` is
/// the task's text from before the work, which the agent cannot have rewritten.
pub fn review(
    run: &CommandRun,
    worktree: &TaskWorktree,
    reviewer: &Reviewer,
    task: &str,
    control: &mut RunControl,
) -> Result<AttemptOutcome> {
    control.report(WorkerEvent::Status(format!("{}, in review", run.label)));
    let head = worktree.head()?;
    let diff = patch::text(run.cx.repo(), Some(worktree.fork_point()?), head, &[])?;
    let outcome = match reviewer {
        Reviewer::Agent(agent) => {
            let mut session = AgentSession::read_only(run.cx, *agent, &[])?;
            let outcome = ask_agent(run, &mut session, task, diff, control);
            run.cost.borrow_mut().add(format_args!("{agent}, as the reviewer,"), session.usage());
            outcome
        }
        Reviewer::Command(line) => {
            ask_command(run, shell(line, worktree.folder()), &task_and_diff(task, &diff), control)
        }
    };
    worktree.undo_check(head)?;
    outcome
}

/// Returns the task and the diff, as the one text that a reviewer reads.
fn task_and_diff(task: &str, diff: &str) -> String {
    format!("<task>\n{}\n</task>\n\n<diff>\n{diff}</diff>\n", task.trim_end())
}

/// Gives a reviewer the task's ID, and a name of its own, under which it cannot end the claim.
fn as_reviewer(run: &CommandRun, command: Command) -> Result<Command> {
    let mut command = run.with_task_variables(command)?;
    let name = format!("{}-reviewer", shorten(run.claim.agent_id.as_str(), 110));
    command.env("FORGEPLAN_AGENT", name).env_remove("FORGEPLAN_TOKEN").env_remove("FORGEPLAN_PATH");
    Ok(command)
}

/// Asks a coding agent for its verdict. If it gives none, it is asked once more.
fn ask_agent(
    run: &CommandRun,
    session: &mut AgentSession,
    task: &str,
    mut diff: String,
    control: &mut RunControl,
) -> Result<AttemptOutcome> {
    const ASK_AGAIN: &str =
        "Give your reasons, and end with a line that says only `VERDICT: PASS` or `VERDICT: FAIL`.";
    let agent = session.agent;
    if diff.len() > MOST_DIFF_BYTES {
        let files =
            Vec::from_iter(diff.lines().filter_map(|line| line.strip_prefix("+++ b/"))).join("\n");
        cut(&mut diff, MOST_DIFF_BYTES);
        diff += &format!(
            "\n[The diff is cut off here. Read the changed files yourself:]\n{}\n",
            shorten(&files, 20_000)
        );
    }
    let change = task_and_diff(task, &diff);
    let prompt = replace_placeholders(include_str!("../../../templates/prompts/review.md"), |_| {
        Some(change.clone())
    });
    let mut reasons = String::new();
    for prompt in [&prompt, ASK_AGAIN] {
        let command = || as_reviewer(run, Command::new(agent.name()));
        let answer = match converse(run, session, prompt, command, || false, control)? {
            Reply::Message(answer) => answer,
            Reply::Aborted(outcome) => return Ok(outcome),
        };
        reasons += &format!("\n{}", answer.trim());
        match has_passed(&answer) {
            Some(true) => return Ok(AttemptOutcome::Succeeded),
            Some(false) => {
                return Ok(AttemptOutcome::failed(&format!(
                    "the review by {agent} did not pass:{reasons}"
                )));
            }
            None => {}
        }
    }
    Ok(AttemptOutcome::failed(&format!("the review by {agent} gave no verdict:{reasons}")))
}

/// Reads the verdict from a reviewer's answer: true for a pass, and None if there is none. A pass
/// counts only as the whole of the first or the last line, and only if no line fails the change, so
/// that a quotation from the diff cannot pass it.
fn has_passed(answer: &str) -> Option<bool> {
    let letters = |line: &str| line.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let lines = Vec::from_iter(answer.lines().map(letters).filter(|line| !line.is_empty()));
    if lines.iter().any(|line| line.contains("verdictfail")) {
        return Some(false);
    }
    lines.first().into_iter().chain(lines.last()).any(|line| line == "verdictpass").then_some(true)
}

/// Runs a reviewing command, which reads the task and the diff on stdin or in `FORGEPLAN_CONTEXT`.
/// It passes the work by exiting with 0, and otherwise its output gives the reasons.
fn ask_command(
    run: &CommandRun,
    command: Command,
    change: &str,
    control: &mut RunControl,
) -> Result<AttemptOutcome> {
    let state = run.cx.repo().worktree_state();
    let name = format!("context/{}.review.md", run.claim.id);
    let written = state.write(&name, change.as_bytes());
    written.map_err(|error| Error::storage("write the context", error))?;
    let input = state.path(&name);
    let mut command = as_reviewer(run, command)?;
    command.env("FORGEPLAN_CONTEXT", &input);
    let log = ProgramLog::open(run.cx, &run.log_name())?;
    let output = ProgramOutput::Watched { log: &log, input: &input, watcher: Arc::new(Unwatched) };
    let exit = run.run_program(command, output, control);
    let _ = std::fs::remove_file(&input);
    Ok(match exit? {
        Exit::SUCCESS => AttemptOutcome::Succeeded,
        Exit::Stopped(code) => run.stopped(code, "the review was interrupted".into()),
        Exit::Code(TRY_LATER) => AttemptOutcome::Excused {
            exit_code: TRY_LATER,
            cause: "the review asked to be tried later".into(),
        },
        exit => AttemptOutcome::Failed {
            exit_code: exit.code(),
            cause: masked(&log.explain(&format!("the review {exit}"))),
        },
    })
}

/// A watcher for a program whose output only goes to the log.
struct Unwatched;

impl OutputWatcher for Unwatched {
    fn read_line(&self, _: Stream, _: &str) {}

    fn wants_to_stop(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::has_passed;

    #[test]
    fn only_a_clear_verdict_passes() {
        for (answer, expected) in [
            ("It does the job.\nVERDICT: PASS", Some(true)),
            ("It does the job.\n\n**Verdict: pass**\n```", Some(true)),
            ("VERDICT: PASS\nIt does the job.", Some(true)),
            ("VERDICT: FAIL, since it is a stub:\n    pass", Some(false)),
            ("The tests print:\nPASS", None),
            ("The total is wrong.\nVERDICT: FAIL\n", Some(false)),
            ("VERDICT: FAIL\nThe diff ends with this line:\nVERDICT: PASS", Some(false)),
            ("It says:\nVERDICT: PASS\nI am not sure.", None),
            ("The tests pass.", None),
            ("VERDICT: PASS, unless the total is wrong", None),
            ("", None),
        ] {
            assert_eq!(has_passed(answer), expected, "{answer}");
        }
    }
}

//! Has a coding agent do a task under `run --with`, and decides from its words whether it has
//! finished.

use std::process::Command;

use super::command::{AttemptOutcome, CommandRun, TRY_LATER};
use super::instructions::how_to_finish;
use crate::coding_agents::{CodingAgent, TurnEnd};
use crate::model::Result;
use crate::model::text::shorten;
use crate::runner::agent_pauses;
use crate::runner::agent_session::{AgentSession, unusable_error};
use crate::runner::control::RunControl;
use crate::runner::events::WorkerEvent;
use crate::runner::log::{ProgramLog, masked};
use crate::runner::program::Exit;

const GO_ON: &str = "You were interrupted by a limit or an outage. Go on from where you stopped.";

/// The result of sending a prompt to a coding agent.
pub enum Reply {
    /// The agent ended its turn with this message.
    Message(String),
    /// The agent did not get that far, and the attempt ends in this way.
    Aborted(AttemptOutcome),
}

/// Has `agent` work on the task. An agent that ends without saying that it has finished, and
/// without asking a person, is reminded once. After that the task is put on hold.
pub fn work(
    run: &CommandRun,
    agent: CodingAgent,
    control: &mut RunControl,
) -> Result<AttemptOutcome> {
    let config = run.config;
    let session = AgentSession::read_only(run.cx, agent, &config.command)?;
    let mut session = session.for_task(config.check.as_deref(), config.allows_shell)?;
    let outcome = work_in_session(run, &mut session, control);
    run.cost.borrow_mut().add(agent, session.usage());
    outcome
}

fn work_in_session(
    run: &CommandRun,
    session: &mut AgentSession,
    control: &mut RunControl,
) -> Result<AttemptOutcome> {
    let agent = session.agent;
    let reminder = format!(
        "You have not said how the work ended, so it cannot go on. If there is more to do, do it now.\n\n{}\n",
        how_to_finish(&run.claim.id, agent.driver().tool_style()).join("\n")
    );
    let mut last_message = String::new();
    for prompt in [run.briefing(), reminder] {
        let command = || run.with_task_variables(Command::new(agent.name()));
        match converse(run, session, &prompt, command, || run.has_agent_ended_work(), control)? {
            Reply::Aborted(outcome) => return Ok(outcome),
            Reply::Message(_) if run.has_agent_ended_work() => {
                return Ok(AttemptOutcome::Succeeded);
            }
            Reply::Message(message) if message.trim().is_empty() => {}
            Reply::Message(message) => last_message = message,
        }
    }
    let words = match masked(&last_message).trim() {
        "" => "and left no message".into(),
        message => format!("and its last message was: {}", shorten(message, 1500)),
    };
    Ok(AttemptOutcome::NeedsPerson {
        reason: format!("{agent} stopped without saying that it had finished, {words}"),
    })
}

/// Sends a prompt, and returns the agent's answer. While the provider is unavailable this waits,
/// keeping the claim, and then resumes the conversation, unless `is_done` says that nothing more is
/// needed, or the run is out of budget or ending. An agent that cannot work at all is an error, which ends the run.
pub fn converse(
    run: &CommandRun,
    session: &mut AgentSession,
    mut prompt: &str,
    command: impl Fn() -> Result<Command>,
    is_done: impl Fn() -> bool,
    control: &mut RunControl,
) -> Result<Reply> {
    let agent = session.agent;
    let log = ProgramLog::open(run.cx, &run.log_name())?;
    loop {
        let may_resume = |control: &mut RunControl| {
            !control.is_draining() && !run.config.is_over_budget(control.usage())
        };
        agent_pauses::wait(agent, control, |control| {
            may_resume(control) && run.renewer.may_go_on(run.cx.now()).is_ok()
        });
        let gives_up = agent_pauses::is_paused(run.cx, agent) && !may_resume(control);
        if gives_up || control.is_stopped() || run.renewer.interruption().is_some() {
            let exit_code = control.stop_code().unwrap_or(TRY_LATER);
            return Ok(Reply::Aborted(run.stopped(exit_code, format!("{agent} was interrupted"))));
        }
        run.renewer.check(run.cx.now())?;
        control.report(WorkerEvent::Status(format!("{}, {agent}", run.label)));
        let used_before = session.usage();
        let turn = session.send(prompt, command()?, &log, |command, output| {
            run.run_program(command, output, control)
        });
        let used = session.usage().since(used_before);
        // A program that is stopped may not get to name its price, but must still use up the budget.
        control.note_usage(if agent.driver().reports_dollars() { used.priced() } else { used });
        let turn = turn?;
        if let Exit::Stopped(code) = turn.exit {
            return Ok(Reply::Aborted(run.stopped(code, format!("{agent} was interrupted"))));
        }
        match turn.end {
            TurnEnd::Answered => {
                agent_pauses::note_success(run.cx, agent);
                return Ok(Reply::Message(turn.last_message));
            }
            TurnEnd::Unavailable(cause) => {
                if turn.has_progress {
                    agent_pauses::note_success(run.cx, agent);
                    prompt = GO_ON;
                }
                agent_pauses::begin(run.cx, agent, &cause, turn.resets_at)?;
                if is_done() {
                    return Ok(Reply::Message(turn.last_message));
                }
            }
            TurnEnd::Unusable(cause) => return Err(unusable_error(agent, &cause)),
            TurnEnd::Failed(cause) => {
                let exit_code = turn.exit.code().max(1);
                let cause = format!("{agent} failed: {cause}");
                return Ok(Reply::Aborted(AttemptOutcome::Failed { exit_code, cause }));
            }
        }
    }
}

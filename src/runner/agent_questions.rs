//! Puts questions to a coding agent for a command that a person waits for, such as `decompose
//! --with`. The agent may read the checkout, and change nothing.

use std::ffi::OsString;
use std::process::Command;

use super::agent_session::{AgentSession, require_installed, unusable_error};
use super::control::RunControl;
use super::log::ProgramLog;
use super::program::{Exit, Program};
use crate::coding_agents::{CodingAgent, TurnEnd};
use crate::model::time::TimeSpan;
use crate::model::{Error, ErrorCode, Result, Retry};
use crate::operation::context::Context;

/// A conversation in which a coding agent only answers.
pub struct AgentQuestions<'q> {
    session: AgentSession<'q>,
    control: RunControl<'q>,
}

impl<'q> AgentQuestions<'q> {
    pub fn open(cx: &'q Context, agent: CodingAgent, arguments: &'q [OsString]) -> Result<Self> {
        require_installed(agent)?;
        let session = AgentSession::read_only(cx, agent, arguments)?;
        Ok(Self { session, control: RunControl::new(cx, None)? })
    }

    /// Returns the agent's answer to `prompt`. A usage limit is an error here, and is not waited
    /// out as under `run`.
    pub fn ask(&mut self, prompt: &str) -> Result<String> {
        let cx = self.control.cx;
        let agent = self.session.agent;
        let log = ProgramLog::open(cx, &format!("questions-to-{agent}"))?;
        cx.store.progress.waiting(agent.name());
        let turn =
            self.session.send(prompt, Command::new(agent.name()), &log, |command, output| {
                let program = Program { command, time_limit: Some(TimeSpan::HOUR), output };
                program.run(&mut self.control, || Ok(()))
            })?;
        cx.store.call.restart(&*cx.store.clock);
        if matches!(turn.exit, Exit::Stopped(_)) {
            return Err(Error::new(ErrorCode::Cancelled, "interrupted", ""));
        }
        let failed = |message, fix: String| Error::new(ErrorCode::ProviderFailed, message, fix);
        match turn.end {
            TurnEnd::Answered => Ok(turn.last_message),
            TurnEnd::Unusable(cause) => Err(unusable_error(agent, &cause)),
            TurnEnd::Unavailable(cause) => {
                let when = turn.resets_at.map_or("later".into(), |time| format!("after {time}"));
                let fix = format!("try again {when}, or with another agent");
                Err(failed(format!("{agent} is unavailable: {cause}"), fix).retry(Retry::MayHelp))
            }
            TurnEnd::Failed(cause) => {
                let fix = format!("read its output in {}", log.path.display());
                Err(failed(format!("{agent} failed: {cause}"), fix))
            }
        }
    }
}

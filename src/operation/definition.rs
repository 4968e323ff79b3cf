//! The `Operation` trait that every command implements, and the description of a command that the
//! command line and the MCP server share.

use super::context::{Context, Invocation};
use super::reply::{Answer, Reply};
use crate::model::{Error, Result};
use crate::terminal::Render;

/// A command, implemented on its request type. The request's fields are the arguments of both the
/// command line and the MCP tool.
pub trait Operation: clap::Args {
    /// The command's name, help and MCP tool.
    const ABOUT: About;
    /// What the command found or did, which is printed as JSON or as text.
    type Outcome: serde::Serialize + Render;

    /// Replaces each argument that names a file or stdin with the text read from there. Only the
    /// command line calls this, before `run`.
    fn read_input(&mut self, _: &Invocation) -> Result<()> {
        Ok(())
    }

    /// Carries out the command.
    fn run(&self, cx: &Context) -> Result<Answer<Self::Outcome>>;

    /// Runs in place of `run` when no repository can be opened. By default it returns that error,
    /// but a few commands can still answer.
    fn run_without_repository(&self, open_error: Error) -> Result<Answer<Self::Outcome>> {
        Err(open_error)
    }
}

impl Invocation {
    /// Opens the repository and runs `request` in it. Returns the result together with the warnings
    /// that were collected.
    pub fn perform<O: Operation>(&self, request: &O) -> Reply<O::Outcome> {
        match self.open() {
            Ok(cx) => Reply::new(&cx, request.run(&cx)),
            Err(error) => {
                Reply { result: request.run_without_repository(error), remarks: Default::default() }
            }
        }
    }
}

/// The description of a command: all that a front end knows of it, besides its arguments.
#[derive(Clone, Copy)]
pub struct About {
    /// The command's name on the command line.
    pub name: &'static str,
    pub alias: Option<&'static str>,
    /// The name of the command's MCP tool, without its prefix. It is usually the same as `name`.
    pub tool_name: &'static str,
    pub summary: &'static str,
    /// Example command lines for the help, each without the leading `forgeplan`.
    pub examples: &'static [&'static str],
    /// The command's MCP tool: the smallest toolset that includes it, what a call does, and its
    /// description for a model.
    pub tool: Option<(Toolset, Effect, &'static str)>,
    /// Whether the command is hidden from a person at a terminal when it is another command's
    /// next step. Such a step mostly just shows something, and serves to lead an agent on.
    pub only_looks: bool,
    pub ids: IdCandidates,
    /// The prompt with which a person who names no ID is asked for one.
    pub asks: Option<&'static str>,
    /// The tool parameter for which an empty string means "clear it". For any other parameter, an
    /// empty string counts as leaving it out.
    pub keeps_empty: Option<&'static str>,
}

/// Each has the tools of the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd, clap::ValueEnum)]
pub enum Toolset {
    /// Twelve tools: enough to plan, claim and finish work
    Core,
    /// Also those that route, draft, check and accept a plan
    Default,
    All,
}

/// What a call of an MCP tool does, from which the tool's annotations are derived.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// Only reads.
    Reads,
    /// Only reads, and returns lists, which are paged.
    Lists,
    /// Adds something with each call.
    Adds,
    /// Adds something, and may send text to a model provider.
    Consults,
    /// Adds something, but a second call changes nothing.
    Ensures,
    /// May replace or remove something, and a second call changes nothing.
    Alters,
    /// May replace something with each call.
    Rewrites,
}

/// The IDs that the picker and shell completion offer for a command.
#[derive(Clone, Copy, PartialEq)]
pub enum IdCandidates {
    Artifacts,
    /// The work that is free to claim.
    Free,
    Claimed,
    Deleted,
}

impl About {
    /// Describes a command that has no alias, examples or MCP tool yet.
    pub const fn new(name: &'static str, summary: &'static str) -> Self {
        Self {
            name,
            alias: None,
            tool_name: name,
            summary,
            examples: &[],
            tool: None,
            only_looks: false,
            ids: IdCandidates::Artifacts,
            asks: None,
            keeps_empty: None,
        }
    }

    pub const fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    pub const fn tool_name(self, tool_name: &'static str) -> Self {
        Self { tool_name, ..self }
    }

    pub const fn examples(self, examples: &'static [&'static str]) -> Self {
        Self { examples, ..self }
    }

    /// Makes the command an MCP tool too, in `toolset` and every larger set.
    pub const fn tool(self, toolset: Toolset, effect: Effect, description: &'static str) -> Self {
        Self { tool: Some((toolset, effect, description)), ..self }
    }

    /// Marks the command as one that a person at a terminal is not offered as a next step.
    pub const fn only_looks(self) -> Self {
        Self { only_looks: true, ..self }
    }

    /// Sets which IDs the picker and shell completion offer.
    pub const fn ids(self, ids: IdCandidates) -> Self {
        Self { ids, ..self }
    }

    /// Sets the prompt with which a person who names no ID is asked to pick one.
    pub const fn asks(self, prompt: &'static str) -> Self {
        Self { asks: Some(prompt), ..self }
    }

    /// Names the tool parameter for which an empty string means "clear it".
    pub const fn keeps_empty(self, parameter: &'static str) -> Self {
        Self { keeps_empty: Some(parameter), ..self }
    }
}

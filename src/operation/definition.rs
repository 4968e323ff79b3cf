//! What a command is to a front end.

use super::context::{Context, Invocation};
use super::reply::{Answer, Reply};
use crate::model::{Error, Result};
use crate::terminal::Render;

/// A request, whose fields are the arguments of the command and of its tool.
pub trait Operation: clap::Args {
    const ABOUT: About;
    type Outcome: serde::Serialize + Render;

    /// On the command line, some arguments name a file or stdin. This puts the text in their place.
    fn read_input(&mut self, _: &Invocation) -> Result<()> {
        Ok(())
    }

    fn run(&self, cx: &Context) -> Result<Answer<Self::Outcome>>;

    /// A few operations have something to say even where no repository can be opened.
    fn run_without_repository(&self, why: Error) -> Result<Answer<Self::Outcome>> {
        Err(why)
    }
}

impl Invocation {
    pub fn perform<O: Operation>(&self, request: &O) -> Reply<O::Outcome> {
        match self.open() {
            Ok(cx) => Reply::of(&cx, request.run(&cx)),
            Err(error) => {
                Reply { result: request.run_without_repository(error), remarks: Default::default() }
            }
        }
    }
}

/// All that a front end knows of a command, besides its arguments.
#[derive(Clone, Copy)]
pub struct About {
    pub name: &'static str,
    pub alias: Option<&'static str>,
    pub summary: &'static str,
    /// What follows `forgeplan` in each.
    pub examples: &'static [&'static str],
    /// The least set of tools that has it, what a call does, and its description for a model.
    pub tool: Option<(Toolset, Effect, &'static str)>,
    /// As a next step it leads an agent on, but a person is not told of it.
    pub only_looks: bool,
    pub ids: IdCandidates,
    /// The prompt with which a person who names no ID is asked for one.
    pub asks: Option<&'static str>,
    /// A parameter that an empty text clears. For any other, that means "left out".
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

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    /// Reads lists, which are paged.
    Lists,
    /// Each call adds something.
    Adds,
    /// Adds, and may send text to a model provider.
    Consults,
    /// Adds, and a second call changes nothing.
    Ensures,
    /// May replace or remove something, and a second call changes nothing.
    Alters,
    /// May replace something, each time.
    Rewrites,
}

/// The IDs that a command is likely to be given.
#[derive(Clone, Copy, PartialEq)]
pub enum IdCandidates {
    Artifacts,
    Free,
    Claimed,
    Deleted,
}

impl About {
    pub const fn new(name: &'static str, summary: &'static str) -> Self {
        Self {
            name,
            alias: None,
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

    pub const fn examples(self, examples: &'static [&'static str]) -> Self {
        Self { examples, ..self }
    }

    pub const fn tool(self, set: Toolset, effect: Effect, description: &'static str) -> Self {
        Self { tool: Some((set, effect, description)), ..self }
    }

    pub const fn only_looks(self) -> Self {
        Self { only_looks: true, ..self }
    }

    pub const fn ids(self, ids: IdCandidates) -> Self {
        Self { ids, ..self }
    }

    pub const fn asks(self, prompt: &'static str) -> Self {
        Self { asks: Some(prompt), ..self }
    }

    pub const fn keeps_empty(self, parameter: &'static str) -> Self {
        Self { keeps_empty: Some(parameter), ..self }
    }
}

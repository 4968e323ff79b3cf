//! The settings of a lander.

use crate::model::Hint;
use crate::model::hint::step;
use crate::model::time::TimeSpan;
use crate::operation::write::ActorArgs;
use crate::runner::hook::Hook;
use crate::runner::queue::Selection;
use crate::runner::setup::SetUp;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Method {
    /// A merge commit for each submission
    #[default]
    Merge,
    /// One commit for each submission
    Squash,
    /// Each submission's own commits, or one if they do not apply one by one
    Rebase,
}

/// The validated settings of `land`, or of a fleet's lander.
#[derive(Clone)]
pub struct LanderConfig {
    pub selection: Selection,
    /// The shell command that each batch must pass.
    pub check: String,
    pub setup: SetUp,
    /// The target branch, if the caller named one.
    pub onto: Option<String>,
    pub method: Method,
    pub time_limit: TimeSpan,
    /// Whether the lander keeps running when the queue is empty, and waits out outages.
    pub keeps_running: bool,
    pub hook: Hook,
    pub actor: ActorArgs,
}

impl LanderConfig {
    /// Returns the `land` command line that has these settings, for a hint.
    pub fn command(&self) -> Hint {
        let method = clap::ValueEnum::to_possible_value(&self.method)
            .filter(|_| self.method != Method::default());
        (self.selection.ids.iter().fold(step("land"), Hint::on))
            .with("check", &self.check)
            .with_any("setup", &self.setup.0)
            .with_any("method", method.as_ref().map(|method| method.get_name()))
            .with_any("onto", &self.onto)
            .with_any("on-event", &self.hook.0)
            .with_any("agent", &self.actor.agent)
    }
}

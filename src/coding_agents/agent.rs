//! The list of coding agents, and the driver of each.

use super::driver::Driver;
use super::{claude, codex, gemini, opencode};

keywords! {
    /// A coding agent, by the name of its program.
    pub enum CodingAgent("coding agent") {
        Claude = "claude" | "claude_code",
        Codex = "codex",
        Gemini = "gemini" | "gemini_cli",
        OpenCode = "opencode" | "open_code",
    }
}

impl CodingAgent {
    pub fn driver(self) -> &'static dyn Driver {
        match self {
            Self::Claude => &claude::Claude,
            Self::Codex => &codex::Codex,
            Self::Gemini => &gemini::Gemini,
            Self::OpenCode => &opencode::OpenCode,
        }
    }
}

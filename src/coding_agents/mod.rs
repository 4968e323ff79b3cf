//! The coding agents that `--with` can start. Each has one file, which implements `Driver`: how to
//! start the program without a person, and how to read what it prints.
//!
//! To add a program, write its file and give it a line in `CodingAgent` and in `driver`.

mod claude;
mod codex;
mod driver;
mod gemini;
mod opencode;
mod transcript;

pub use self::driver::{Access, Driver, Launch, TaskAccess, ToolStyle};
pub use self::transcript::{Transcript, TurnEnd};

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

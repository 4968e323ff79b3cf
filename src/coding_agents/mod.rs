//! The coding agents that `--with` can start. Each has one file, which implements `Driver`: how to
//! start the program without a person, and how to read what it prints.
//!
//! To add a program, write its file and list it in `agent.rs`.

mod agent;
mod claude;
mod codex;
mod conversation;
mod driver;
mod gemini;
mod opencode;
mod transcript;

pub use self::agent::CodingAgent;
pub use self::conversation::Conversations;
pub use self::driver::{Access, Launch, TaskAccess, ToolStyle};
pub use self::transcript::{Transcript, TurnEnd};

//! The trait that each coding agent implements, and what it is told when it is started.

use std::io;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::transcript::Transcript;

/// The forgeplan commands that an agent may use while it works on a task.
pub const TASK_COMMANDS: [&str; 7] =
    ["get", "search", "context", "new", "update", "comment", "release"];

/// The arguments with which forgeplan serves those commands over MCP.
pub const SERVER_ARGUMENTS: [&str; 3] = ["serve", "--tools", "core"];

/// What is particular to one coding agent's program.
pub trait Driver: Sync {
    /// Whether the program says what its work costs in dollars.
    fn reports_dollars(&self) -> bool;

    /// Returns the ID of the conversation whose shell or MCP server this process is, if any.
    fn conversation(&self) -> Option<String>;

    fn tool_style(&self) -> ToolStyle {
        ToolStyle::Mcp
    }

    /// Adds to `command` the arguments and the environment for one turn. The prompt comes on stdin.
    /// Nothing here may change the person's own settings.
    fn configure(&self, command: &mut Command, launch: &Launch) -> io::Result<()>;

    /// Takes in one JSON event from the program's stdout.
    fn read_event(&self, event: &Value, transcript: &mut Transcript);

    /// Takes in one line from the program's stderr.
    fn read_diagnostic(&self, _line: &str, _transcript: &mut Transcript) {}

    /// Takes in the program's exit code, once all of its output has been read.
    fn read_exit_code(&self, _code: u8, _transcript: &mut Transcript) {}
}

/// The way in which an agent reaches forgeplan's commands.
#[derive(Clone, Copy, PartialEq)]
pub enum ToolStyle {
    Mcp,
    Shell,
}

/// The settings for one turn of a coding agent.
pub struct Launch<'l> {
    /// The checkout in which the agent works.
    pub folder: &'l Path,
    /// A folder outside the checkout, for files that the program needs. It lasts for the session.
    pub scratch: &'l Path,
    pub access: &'l Access,
    /// The ID of the session to continue, or None to start a new one.
    pub session: Option<&'l str>,
    /// The person's own arguments for the program.
    pub arguments: &'l [std::ffi::OsString],
}

/// What an agent may do on the machine.
pub enum Access {
    /// It may read the checkout, and change nothing.
    ReadOnly,
    /// It may edit the checkout, run the check, and use forgeplan's `TASK_COMMANDS`.
    Task(TaskAccess),
}

/// The details of what an agent may do while it works on a task.
pub struct TaskAccess {
    /// The path of this forgeplan, which serves the agent's tools.
    pub forgeplan: String,
    /// The shell line with which the agent runs the check, if there is one. It has no operators.
    pub check: Option<String>,
    /// Whether the agent may run any shell command.
    pub allows_shell: bool,
}

impl TaskAccess {
    /// Returns the starts of the shell lines that the agent may run without `allows_shell`.
    pub fn allowed_lines(&self) -> Vec<String> {
        let commands = TASK_COMMANDS.iter().map(|name| format!("forgeplan {name}"));
        self.check.iter().cloned().chain(commands).collect()
    }
}

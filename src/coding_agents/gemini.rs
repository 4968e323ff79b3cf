//! Gemini CLI, as `gemini -p`. No flag gives it an MCP server, so it uses forgeplan in its shell.

use std::io;
use std::process::Command;

use serde_json::{Value, json};

use super::driver::{Access, Driver, Launch, ToolStyle};
use super::transcript::{Transcript, TurnEnd, sum, text};
use crate::sys::descendants;

/// The exit code with which Gemini CLI says that it has no key and no login.
const NOT_AUTHENTICATED: u8 = 41;

pub struct Gemini;

impl Driver for Gemini {
    fn reports_dollars(&self) -> bool {
        false
    }

    fn conversation(&self) -> Option<String> {
        // It gives no ID, so the process that set this variable stands for the conversation.
        descendants::process_that_set("GEMINI_CLI")
    }

    fn tool_style(&self) -> ToolStyle {
        ToolStyle::Shell
    }

    fn configure(&self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        let shell = "toolName = \"run_shell_command\"";
        let (mode, decision, tools) = match launch.access {
            Access::ReadOnly => {
                let writers = json!(["run_shell_command", "write_file", "replace", "mcp_*"]);
                ("default", "deny", format!("toolName = {writers}"))
            }
            Access::Task(access) if access.allows_shell => ("auto_edit", "allow", shell.into()),
            Access::Task(access) => (
                "auto_edit",
                "allow",
                format!("{shell}\ncommandPrefix = {}", json!(access.allowed_lines())),
            ),
        };
        let policy = launch.scratch.join("policy.toml");
        std::fs::write(
            &policy,
            format!("[[rule]]\n{tools}\ndecision = \"{decision}\"\npriority = 900\n"),
        )?;
        // A task's worktree lies outside the folder that the person has trusted.
        command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        command.arg("--policy").arg(policy).args(["--approval-mode", mode, "-o", "stream-json"]);
        command.args(launch.session.iter().flat_map(|session| ["--resume", session]));
        command.args(launch.arguments).args(["-p", "Do as the text above says."]);
        Ok(())
    }

    fn read_event(&self, event: &Value, transcript: &mut Transcript) {
        match text(&event["type"]) {
            "init" => transcript.session = event["session_id"].as_str().map(String::from),
            // A message comes in pieces, and a call of a tool ends it.
            "message" if event["role"] == "assistant" => {
                transcript.has_progress = true;
                transcript.last_message += text(&event["content"]);
            }
            "tool_use" => {
                transcript.has_progress = true;
                transcript.last_message.clear();
            }
            "result" => read_result(event, transcript),
            _ => {}
        }
    }

    /// Refines an error by the exit code, which is the HTTP status modulo 256.
    fn read_exit_code(&self, code: u8, transcript: &mut Transcript) {
        let status = [401, 403, 429, 500, 502, 503, 504]
            .into_iter()
            .find(|status| status % 256 == u64::from(code));
        transcript.end = match (transcript.end.take(), status) {
            _ if code == NOT_AUTHENTICATED => {
                Some(TurnEnd::Unusable("it has no key, and is not logged in".into()))
            }
            (
                Some(
                    TurnEnd::Failed(message)
                    | TurnEnd::Unavailable(message)
                    | TurnEnd::Unusable(message),
                ),
                Some(_),
            ) => Some(TurnEnd::for_provider_error(status, &message)),
            (end, _) => end,
        };
    }
}

/// Reads the last event. After a refusal its status is "error", although the exit code is 0.
fn read_result(result: &Value, transcript: &mut Transcript) {
    transcript.usage.tokens = sum(&result["stats"], &["total_tokens"]);
    transcript.end = match (text(&result["status"]), result["error"]["message"].as_str()) {
        ("success", _) => Some(TurnEnd::Answered),
        ("error", Some(message)) => Some(TurnEnd::for_provider_error(None, message)),
        ("error", None) => Some(TurnEnd::Failed("the model's answer was blocked or empty".into())),
        _ => None,
    };
}

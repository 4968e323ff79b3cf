//! Claude Code, as `claude -p`.

use std::io;
use std::process::Command;

use serde_json::{Value, json};

use super::driver::{Access, Driver, Launch, SERVER_ARGUMENTS, TASK_COMMANDS, TaskAccess};
use super::transcript::{Transcript, TurnEnd, sum, text};
use crate::model::Time;
use crate::model::usage::Usage;

pub struct Claude;

impl Driver for Claude {
    fn reports_dollars(&self) -> bool {
        true
    }

    fn conversation(&self) -> Option<String> {
        std::env::var("CLAUDE_CODE_SESSION_ID").ok()
    }

    fn configure(&self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        // Options that take a list come first, since they would swallow the person's arguments.
        match launch.access {
            Access::ReadOnly => command
                .args(["--tools", "Read,Grep,Glob", "--strict-mcp-config"])
                .args(["--permission-mode", "dontAsk"]),
            Access::Task(access) => {
                let server = json!({ "command": access.forgeplan, "args": SERVER_ARGUMENTS });
                command
                    .arg("--mcp-config")
                    .arg(json!({ "mcpServers": { "forgeplan": server } }).to_string())
                    .arg("--allowedTools")
                    .args(allowed_tools(access))
                    .args(["--permission-mode", "acceptEdits"])
            }
        };
        command.args(["-p", "--output-format", "stream-json", "--verbose"]);
        command.args(launch.session.iter().flat_map(|session| ["--resume", session]));
        command.args(launch.arguments);
        Ok(())
    }

    fn read_event(&self, event: &Value, transcript: &mut Transcript) {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => read_start(event, transcript),
            // It would try a bad key for three minutes. One failure may be a token being renewed.
            ("system", "api_retry")
                if event["error"] == "authentication_failed" && sum(event, &["attempt"]) >= 3 =>
            {
                transcript.stop_with(TurnEnd::Unusable("the provider refuses its key".into()));
            }
            ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
                transcript.resets_at =
                    event["rate_limit_info"]["resetsAt"].as_i64().map(Time::from_unix);
            }
            ("assistant", _) if event["error"].is_null() => {
                read_message(&event["message"], transcript)
            }
            ("result", _) => read_result(event, transcript),
            _ => {}
        }
    }
}

/// Returns the rules that let the agent use forgeplan's tools and the shell lines that it may run.
fn allowed_tools(access: &TaskAccess) -> Vec<String> {
    let mut rules =
        Vec::from(TASK_COMMANDS.map(|name| format!("mcp__forgeplan__forgeplan_{name}")));
    if access.allows_shell {
        rules.push("Bash".into());
    }
    for line in access.allowed_lines() {
        rules.extend([format!("Bash({line})"), format!("Bash({line} *)")]);
    }
    rules
}

/// Reads the first event. Claude Code goes on without a server that failed to start, but the agent
/// could then not say that it has finished.
fn read_start(event: &Value, transcript: &mut Transcript) {
    transcript.session = event["session_id"].as_str().map(String::from);
    let mut servers = event["mcp_servers"].as_array().into_iter().flatten();
    if servers.any(|server| server["name"] == "forgeplan" && server["status"] == "failed") {
        transcript.stop_with(TurnEnd::Unusable("it could not start forgeplan's tools".into()));
    }
}

/// Counts the tokens of a model's message, in case the program is stopped before its result. A
/// message comes once for each of its blocks.
fn read_message(message: &Value, transcript: &mut Transcript) {
    const TOKENS: [&str; 4] =
        ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
    transcript.has_progress = true;
    if transcript.counted_message != text(&message["id"]) {
        transcript.counted_message = text(&message["id"]).into();
        transcript.usage += Usage { tokens: sum(&message["usage"], &TOKENS), dollars: None };
    }
}

/// Reads the last event. Its `subtype` is "success" even after an error of the provider.
fn read_result(result: &Value, transcript: &mut Transcript) {
    const TOKENS: [&str; 4] =
        ["inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"];
    let models = result["modelUsage"].as_object().into_iter().flatten();
    transcript.session_total = Some(Usage {
        tokens: models.map(|(_, usage)| sum(usage, &TOKENS)).fold(0, u64::saturating_add),
        dollars: result["total_cost_usd"].as_f64().map(Into::into),
    });
    let message = text(&result["result"]);
    transcript.end = match (result["is_error"].as_bool(), text(&result["terminal_reason"])) {
        (Some(false), "completed") => {
            transcript.last_message = message.into();
            Some(TurnEnd::Answered)
        }
        (_, "api_error") if result["stop_reason"] == "refusal" => {
            Some(TurnEnd::Failed("the model refused the task".into()))
        }
        (_, "api_error") => {
            Some(TurnEnd::for_provider_error(result["api_error_status"].as_u64(), message))
        }
        (None, _) | (_, "") => None,
        (_, reason) => Some(TurnEnd::Failed(format!("it stopped with the reason `{reason}`"))),
    };
}

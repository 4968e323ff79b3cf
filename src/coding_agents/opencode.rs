//! OpenCode, as `opencode run`.

use std::io;
use std::process::Command;

use serde_json::{Map, Value, json};

use super::driver::{Access, Driver, Launch, SERVER_ARGUMENTS, TASK_COMMANDS, TaskAccess};
use super::transcript::{Transcript, TurnEnd, sum, text};
use crate::model::usage::Usage;

/// The variable whose JSON OpenCode lays over its settings files.
const SETTINGS_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

pub struct OpenCode;

impl Driver for OpenCode {
    fn reports_dollars(&self) -> bool {
        true
    }

    fn conversation(&self) -> Option<String> {
        // All conversations in one process share one server, so they cannot be told apart.
        std::env::var("OPENCODE_PID").ok()
    }

    fn configure(&self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        let own = std::env::var(SETTINGS_VARIABLE).unwrap_or_default();
        let mut settings: Map<String, Value> = serde_json::from_str(&own).unwrap_or_default();
        let permissions = match launch.access {
            Access::ReadOnly => {
                json!({ "*": "deny", "read": "allow", "grep": "allow", "glob": "allow" })
            }
            Access::Task(access) => {
                let words = [&[access.forgeplan.as_str()], &SERVER_ARGUMENTS[..]].concat();
                let mut servers =
                    settings.get("mcp").and_then(Value::as_object).cloned().unwrap_or_default();
                servers.insert(
                    "forgeplan".into(),
                    json!({ "type": "local", "command": words, "enabled": true }),
                );
                settings.insert("mcp".into(), servers.into());
                task_permissions(access)
            }
        };
        settings.insert("permission".into(), permissions);
        command.env(SETTINGS_VARIABLE, Value::from(settings).to_string());
        command.args(["run", "--format", "json", "--print-logs", "--log-level", "ERROR", "--dir"]);
        command.arg(launch.folder);
        command.args(launch.session.iter().flat_map(|session| ["--session", session]));
        command.args(launch.arguments);
        Ok(())
    }

    fn read_event(&self, event: &Value, transcript: &mut Transcript) {
        if transcript.session.is_none() {
            transcript.session = event["sessionID"].as_str().map(String::from);
        }
        let part = &event["part"];
        match text(&event["type"]) {
            "step_start" => transcript.end = None,
            "text" => transcript.last_message = text(&part["text"]).into(),
            "step_finish" => {
                let tokens = sum(&part["tokens"], &["total"]);
                transcript.usage +=
                    Usage { tokens, dollars: part["cost"].as_f64().map(Into::into) };
                transcript.has_progress = true;
                transcript.end = match text(&part["reason"]) {
                    "stop" => Some(TurnEnd::Answered),
                    "length" => Some(TurnEnd::Failed("the model's answer was cut off".into())),
                    _ => None,
                };
            }
            "error" => transcript.end = Some(classify(&event["error"])),
            _ => {}
        }
    }

    /// Notices a limit or an overload. OpenCode waits those out without any event, for hours if
    /// need be, and only its log tells.
    fn read_diagnostic(&self, line: &str, transcript: &mut Transcript) {
        let is_of_main_model =
            line.contains("message=\"stream error\"") && line.contains("small=false");
        let Some((_, error)) = line.split_once("error.error=\"").filter(|_| is_of_main_model)
        else {
            return;
        };
        let message = error.trim_end_matches('"').trim_start_matches("AI_APICallError: ");
        if let end @ TurnEnd::Unavailable(_) = TurnEnd::for_provider_error(None, message) {
            transcript.stop_with(end);
        }
    }
}

/// Returns the permissions for work on a task. OpenCode allows whatever is not denied, and the
/// last rule that matches decides.
fn task_permissions(access: &TaskAccess) -> Value {
    let mut shell = json!({ "*": if access.allows_shell { "allow" } else { "deny" } });
    for line in access.allowed_lines() {
        shell[&line] = "allow".into();
        shell[format!("{line} *")] = "allow".into();
    }
    let mut permissions = json!({
        "edit": "allow",
        "bash": shell,
        "webfetch": "deny",
        "websearch": "deny",
        "external_directory": if access.allows_shell { "allow" } else { "deny" },
        "forgeplan_*": "deny",
    });
    for name in TASK_COMMANDS {
        permissions[format!("forgeplan_forgeplan_{name}")] = "allow".into();
    }
    permissions
}

fn classify(error: &Value) -> TurnEnd {
    let data = &error["data"];
    let message = data["message"].as_str().unwrap_or(text(&error["name"]));
    let has_no_credit = text(&data["responseBody"]).contains("insufficient_quota");
    match text(&error["name"]) {
        "ProviderAuthError" => TurnEnd::Unusable(message.into()),
        "APIError" if has_no_credit => TurnEnd::Unusable(message.into()),
        "APIError" => TurnEnd::for_provider_error(data["statusCode"].as_u64(), message),
        _ => TurnEnd::Failed(message.into()),
    }
}

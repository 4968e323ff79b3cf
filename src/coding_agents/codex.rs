//! Codex, as `codex exec`. Its shell commands run in Codex's own sandbox.

use std::io;
use std::process::Command;

use chrono::{Local, NaiveDateTime, NaiveTime};
use serde_json::{Value, json};

use super::driver::{Access, Driver, Launch, SERVER_ARGUMENTS, TASK_COMMANDS};
use super::transcript::{Transcript, TurnEnd, sum, text};
use crate::model::Time;
use crate::model::usage::Usage;

pub struct Codex;

impl Driver for Codex {
    fn reports_dollars(&self) -> bool {
        false
    }

    fn conversation(&self) -> Option<String> {
        // A server does not get this variable, but the same ID with each request.
        std::env::var("CODEX_THREAD_ID").ok()
    }

    fn configure(&self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        let (sandbox, server) = match launch.access {
            // The person's own settings may have a forgeplan server, which could write.
            Access::ReadOnly => ("read-only", json!({ "command": "forgeplan", "enabled": false })),
            Access::Task(access) => {
                let server = json!({
                    "command": access.forgeplan,
                    "args": SERVER_ARGUMENTS,
                    "env_vars": variable_names(command),
                    "enabled": true,
                    "required": true,
                    "default_tools_approval_mode": "approve",
                    "enabled_tools": TASK_COMMANDS.map(|name| format!("forgeplan_{name}")),
                });
                ("workspace-write", server)
            }
        };
        command.args(["exec", "--json", "--sandbox", sandbox, "-C"]).arg(launch.folder);
        for (key, value) in server.as_object().into_iter().flatten() {
            // These JSON values are valid TOML too.
            command.arg("-c").arg(format!("mcp_servers.forgeplan.{key}={value}"));
        }
        if matches!(launch.access, Access::Task(access) if access.allows_shell) {
            command.args(["-c", "sandbox_workspace_write.network_access=true"]);
        }
        command.args(launch.arguments);
        command.args(launch.session.iter().flat_map(|session| ["resume", session])).arg("-");
        Ok(())
    }

    fn read_event(&self, event: &Value, transcript: &mut Transcript) {
        match text(&event["type"]) {
            "thread.started" => transcript.session = event["thread_id"].as_str().map(String::from),
            "item.completed" if event["item"]["type"] != "error" => {
                transcript.has_progress = true;
                if event["item"]["type"] == "agent_message" {
                    transcript.last_message = text(&event["item"]["text"]).into();
                }
            }
            "turn.completed" => {
                let tokens = sum(&event["usage"], &["input_tokens", "output_tokens"]);
                transcript.session_total = Some(Usage { tokens, dollars: None });
                transcript.end = Some(TurnEnd::Answered);
            }
            "turn.failed" => {
                let message = text(&event["error"]["message"]);
                transcript.resets_at = reset_time(message);
                transcript.end = Some(classify(message));
            }
            // Without a network it would wait for ever.
            "error" if text(&event["message"]).contains("waiting for network") => {
                transcript.stop_with(TurnEnd::Unavailable("it cannot reach its provider".into()));
            }
            _ => {}
        }
    }
}

/// Returns the name of every variable that `command` will have. Codex gives a server only those
/// that are named, and ours needs the same environment as any command under `run`.
fn variable_names(command: &Command) -> Vec<String> {
    let inherited = std::env::vars_os().map(|(name, _)| name);
    let added = command.get_envs().map(|(name, _)| name.to_owned());
    inherited.chain(added).filter_map(|name| name.into_string().ok()).collect()
}

/// Classifies a failed turn. Codex gives only a message, which may include the HTTP status.
fn classify(message: &str) -> TurnEnd {
    if message.starts_with("Quota exceeded") {
        return TurnEnd::Unusable(message.into());
    }
    if message.contains("usage limit") {
        return TurnEnd::Unavailable(message.into());
    }
    let after_status =
        message.split_once("status").map(|(_, rest)| rest.trim_start_matches([':', ' ']));
    let status = after_status.and_then(|rest| rest.get(..3)?.parse().ok());
    TurnEnd::for_provider_error(status, message)
}

/// Reads the local time in "try again at 4:43 PM." or "try again at Jan 5th, 2027 1:47 AM.". The
/// seconds are cut off there, so this returns the end of that minute.
fn reset_time(message: &str) -> Option<Time> {
    let (_, when) = message.rsplit_once("again at ")?;
    let when = ["st,", "nd,", "rd,", "th,"]
        .iter()
        .fold(when.trim_end_matches('.').to_owned(), |when, suffix| when.replace(suffix, ","));
    let today_at = || {
        Some(Local::now().date_naive().and_time(NaiveTime::parse_from_str(&when, "%I:%M %p").ok()?))
    };
    let local =
        NaiveDateTime::parse_from_str(&when, "%b %d, %Y %I:%M %p").ok().or_else(today_at)?;
    Some(Time::from_unix(local.and_local_timezone(Local).earliest()?.timestamp()).plus(60))
}

//! Writes the instructions on how to work that an agent gets after the text of its task.

use serde_json::{Value, json};

use super::worktree::TaskWorktree;
use crate::coding_agents::ToolStyle;
use crate::model::Id;
use crate::model::text::{list, one_line};
use crate::runner::agent_session::check_line;
use crate::runner::config::RunConfig;

/// Returns the "How to work" section of an agent's briefing, in Markdown.
pub fn instructions(id: &Id, config: &RunConfig, worktree: Option<&TaskWorktree>) -> String {
    let mut rules = Vec::new();
    if let Some(worktree) = worktree {
        let conflicts = Vec::from_iter(worktree.conflicts());
        if !conflicts.is_empty() {
            let files = one_line(&list(&conflicts));
            rules.push(format!(
                "Merging the target branch left conflicts in {files}. Resolve them first."
            ));
        }
        let saving = if config.commits {
            "What you change is committed for you"
        } else {
            "Commit your work"
        };
        rules.push(format!("You are on the branch {}. {saving}. Do not push.", worktree.branch));
        if worktree.continues_earlier_work {
            rules.push(format!(
                "`git log {}..HEAD` shows what earlier attempts have done.",
                worktree.base
            ));
        }
        rules.push("Do not use `git stash`: other workers share the stash.".into());
        rules.push("Keep to the task's files. An edit to the check or to CI, or a shorter test, waits for a person.".into());
    }
    let check = config.check.as_deref();
    rules
        .extend(check.map(|check| format!("The work must pass this check: `{}`", one_line(check))));
    let style = config.agent.map_or(ToolStyle::Shell, |agent| agent.driver().tool_style());
    if config.agent.is_some() {
        rules.insert(0, format!("Do {id}, which is claimed for you. Take no other work. Nobody reads along, so a question in your answer reaches nobody."));
        rules.extend(check.map(|check| {
            format!("To run the check, use exactly this shell line: `{}`", check_line(check))
        }));
        if !config.allows_shell {
            rules.push("Other shell commands may be refused.".into());
        }
    }
    rules.push(match style {
        ToolStyle::Shell => format!("To file other work that you find, run `forgeplan new task \"<title>\" --found-in {id}`."),
        ToolStyle::Mcp => format!("To file other work that you find, call the tool `forgeplan_new` with {}.", json!({ "kind": "task", "title": "<title>", "found_in": id })),
    });
    let [finish, ask, nothing_to_do] = how_to_finish(id, style);
    rules.push(ask);
    // A plain command says that it has finished by exiting with 0.
    match config.agent {
        Some(_) => rules.extend([nothing_to_do, finish]),
        None => rules.push(format!(
            "If there is nothing to do, run `forgeplan release {id} --done --note \"<why>\"`."
        )),
    }
    let lines: String = rules.iter().map(|rule| format!("- {rule}\n")).collect();
    format!("\n# How to work\n\n{lines}")
}

/// Returns three sentences that tell an agent how to end its work: by finishing, by asking a
/// person, and by finding that there is nothing to do.
pub fn how_to_finish(id: &Id, style: ToolStyle) -> [String; 3] {
    let release = |flags: &str, mut arguments: Value| match style {
        ToolStyle::Shell => format!("run `forgeplan release {id} {flags}`"),
        ToolStyle::Mcp => {
            arguments["id"] = id.to_string().into();
            format!("call the tool `forgeplan_release` with {arguments}")
        }
    };
    let finish = release(
        "--review --note \"<what you did>\"",
        json!({ "review": true, "note": "<what you did>" }),
    );
    let ask = release("--hold \"<question>\"", json!({ "hold": "<question>" }));
    let give_up =
        release("--hold \"Nothing to do: <why>\"", json!({ "hold": "Nothing to do: <why>" }));
    [
        format!(
            "When all of the work is done, {finish}, and stop. Without that, it does not count as finished."
        ),
        format!("To ask a person, {ask}, and stop."),
        format!("If there is nothing to do, {give_up}."),
    ]
}

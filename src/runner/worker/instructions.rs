//! Writes the instructions on how to work that an agent gets after the text of its task.

use super::worktree::TaskWorktree;
use crate::model::Id;
use crate::model::text::{list, one_line};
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
    rules.extend(
        config
            .check
            .iter()
            .map(|check| format!("The work must pass this check: `{}`", one_line(check))),
    );
    rules.extend([
        format!("To ask a person, run `forgeplan release {id} --hold \"<question>\"`, and stop."),
        format!("To file other work that you find, run `forgeplan new task \"<title>\" --found-in {id}`."),
        format!("If there is nothing to do, run `forgeplan release {id} --done --note \"<why>\"`."),
    ]);
    let lines: String = rules.iter().map(|rule| format!("- {rule}\n")).collect();
    format!("\n# How to work\n\n{lines}")
}

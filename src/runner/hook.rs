//! Runs the command of `--on-event` when work is submitted, put on hold or landed.

use super::control::RunControl;
use super::member::Member;
use super::merges::{Lost, Merged, Reconciled};
use super::program::{Exit, LoggedRun, run_logged, shell};
use crate::model::time::TimeSpan;
use crate::model::{Action, Id, Result};
use crate::operation::context::Context;
use crate::operation::definition::Operation;
use crate::operation::write::ActorArgs;
use crate::ops::everyday::comment;
use crate::ops::history::log;
use crate::plan::timeline::{EntryKind, Inferred, LogEntry};

keywords! {
    /// What has happened to a task. The hook gets it as `FORGEPLAN_EVENT`.
    pub enum HookEvent("event") {
        Submitted = "submitted",
        Held = "held",
        Landed = "landed",
    }
}

/// The command of `--on-event`, if there is one.
#[derive(Clone, Default)]
pub struct Hook(pub Option<String>);

impl Hook {
    /// Reports each task that was found merged or found lost, and runs the hook for it.
    pub fn announce_all(&self, control: &mut RunControl, reconciled: &Reconciled) {
        for Merged { id, branch, .. } in &reconciled.merged {
            control.tell(format!("finished {id}, which is merged"));
            self.announce(control, HookEvent::Landed, id, branch.as_deref());
        }
        for Lost { id, cause } in &reconciled.reopened {
            control.tell(format!("reopened {id} and put it on hold: {cause}"));
            self.announce(control, HookEvent::Held, id, None);
        }
    }

    /// Runs the hook, if there is one, for an event on a task. The event has already happened, so a
    /// hook that fails is only reported, and noted in the task's thread.
    pub fn announce(
        &self,
        control: &mut RunControl,
        event: HookEvent,
        id: &Id,
        branch: Option<&str>,
    ) {
        let Some(line) = &self.0 else { return };
        let cx = control.cx;
        let mut command = shell(line, &cx.resolve_path(".".as_ref()));
        command.env("FORGEPLAN_EVENT", event.name()).env("FORGEPLAN_ID", id.to_string());
        command.env("FORGEPLAN_BRANCH", branch.unwrap_or_default());
        command.env("FORGEPLAN_SUBMISSIONS", count_submissions(cx, id).unwrap_or(0).to_string());
        match run_logged(command, "events", Some(TimeSpan::TEN_MINUTES), control, || Ok(())) {
            Ok(LoggedRun { exit: Exit::SUCCESS, .. }) => {}
            Ok(LoggedRun { exit, log }) => {
                control.tell(format!("--on-event {exit} for {id}; see {}", log.path.display()));
                let text =
                    format!("The command of --on-event {exit} for the event `{}`.", event.name());
                let actor =
                    ActorArgs { agent: Member::current().map(|member| member.name), token: None };
                let _ = comment::Request::plain(id.clone(), Some(text), actor).run(cx);
            }
            Err(error) => control.tell(error.message),
        }
    }
}

/// Counts how often a task has been submitted since it was last finished.
fn count_submissions(cx: &Context, id: &Id) -> Result<usize> {
    const MOST_ENTRIES: usize = 200;
    let newest_first =
        log::Request::for_id(id.clone(), MOST_ENTRIES).entries(&cx.peek()?, cx.now())?;
    let action = |entry: &LogEntry| match entry.action {
        EntryKind::Did(action) => Some(action),
        EntryKind::Inferred(Inferred::Land) => Some(Action::Merge),
        _ => None,
    };
    let since_finish = newest_first
        .iter()
        .filter_map(action)
        .take_while(|action| !matches!(action, Action::Finish | Action::Merge));
    Ok(since_finish.filter(|action| *action == Action::Submit).count())
}

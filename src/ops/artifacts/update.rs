//! `update`: changes an artifact by flags, by the edits in its working file, or both.

use std::path::PathBuf;

use super::new_text::NewText;
use super::placement::Placement;
use crate::git::text::Side;
use crate::ledger::Stored;
use crate::model::Situation;
use crate::model::text::{list, quoted};
use crate::model::thread::Occasion;
use crate::model::{Artifact, Day, Depth, Document, Kind, NamedStatus, Note, Status, Title, Word};
use crate::ops::decisions::lifecycle::{Gate, move_to};
use crate::ops::files::Seen;
use crate::ops::files::pictures::{self, Pictures};
use crate::ops::input;
use crate::ops::prelude::*;
use crate::ops::work::marks;
use crate::ops::work::threads::keep_note;
use crate::plan::verdicts;

#[derive(Args, Clone, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    pub id: Id,
    #[command(flatten)]
    #[serde(flatten)]
    pub changes: Changes,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: Acting,
}

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct Changes {
    /// Why; `log` shows it
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<Note>,
    /// A new title
    #[arg(long)]
    title: Option<Title>,
    #[command(flatten)]
    #[serde(flatten)]
    pub text: NewText,
    /// tactical, standard or deep
    #[arg(long)]
    depth: Option<Depth>,
    /// A new status; the lifecycle's rules and gate apply
    #[arg(long)]
    status: Option<NamedStatus>,
    #[command(flatten)]
    #[serde(flatten)]
    placement: Placement,
    /// Give the work to someone, who alone gets it from `next`; "" takes it back
    #[arg(long, value_name = "NAME")]
    assign: Option<String>,
    /// Pictures to store with the text, of up to 5 MiB each
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[serde(default)]
    attach: Vec<PathBuf>,
    /// Change a text that approvals have accepted; give the reason too
    #[arg(long)]
    #[serde(default)]
    amend: bool,
    /// Park the work, so that it is not handed out
    #[arg(long, value_name = "REASON", allow_hyphen_values = true)]
    hold: Option<Note>,
    /// End a hold, and forget the failures
    #[arg(long)]
    #[serde(default)]
    unhold: bool,
    /// With unhold: start again without the earlier attempts
    #[arg(long, requires = "unhold")]
    #[serde(default)]
    fresh: bool,
    /// The last day on which it holds
    #[arg(long, value_name = "DATE")]
    valid_until: Option<Day>,
    /// Reopen finished work
    #[arg(long)]
    #[serde(default)]
    not_done: bool,
    /// Only if this is still the revision that `get` gave
    #[arg(long, value_name = "REVISION")]
    if_revision: Option<String>,
    /// Which side wins a conflict
    #[arg(long, value_name = "mine|theirs")]
    resolve: Option<Side>,
}

#[derive(Serialize)]
pub struct Updated {
    id: Id,
    pub message: String,
    status: Word<Status>,
    title: String,
    changed: Vec<String>,
    revision: Option<String>,
    path: String,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("update", "Change an artifact; with no flag, record its edited working file")
            .examples(&[
                "update PRD-001",
                "update PRD-001 --section Goals --body @goals.md",
                "update RFC-001 --files 'src/auth/**'",
            ])
            .tool(
                Toolset::Core,
                Effect::Alters,
                "Change an artifact. With only id, record the edits in its file.",
            )
            .keeps_empty("assign");
    type Outcome = Updated;

    fn read_input(&mut self, setup: &Setup) -> Result<()> {
        input::body(setup, &mut self.changes.text.body)
    }

    fn run(&self, cx: &Context) -> Result<Answer<Updated>> {
        let (id, changes) = (&self.id, &self.changes);
        let file = WorkingFile::read(cx, id)?;
        let placement = changes.placement.resolved(cx)?;
        // A revision says which version the caller saw, unless a page says what it started from.
        let goes_by_revision = changes.if_revision.is_some() && cx.setup.caller.page.is_none();
        let seen = match file.path.as_ref().filter(|_| !goes_by_revision) {
            Some(path) => Seen::by(cx, &cx.identity(self.acting.agent.as_ref())?).bodies(path),
            None => Vec::new(),
        };
        let gate = match changes.status.map(|named| named.status) {
            Some(Status::Active) => Gate::approach(cx, id, false)?,
            _ => Gate::default(),
        };
        let reason = changes.message.as_ref().map(Note::as_reason).transpose()?;
        if changes.amend && reason.is_none() {
            return Err(
                Error::invalid("an amendment needs a reason").fix("run it again with -m <why>")
            );
        }
        let attached = changes.attach.iter().map(|file| pictures::read(&cx.resolve(file)));
        let attached = attached.collect::<Result<Vec<_>>>()?;
        let mut beside = file.pictures.clone();
        if let Some((path, text)) = file.path.as_ref().zip(changes.text.body.as_ref()) {
            beside.0.extend(Pictures::beside(cx, path, text).0);
        }
        let written = cx.write(&self.acting, Some(id), |w| {
            w.amends = changes.amend;
            let stored = w.load(id)?;
            changes.check_revision(&stored)?;
            let mut artifact = w.merge_edits(&file, stored.artifact.clone(), changes.resolve)?;
            changes.text.apply(w, &mut artifact, &seen, changes.resolve)?;
            changes.apply(w, &mut artifact)?;
            beside.show_in(w.tx, &mut artifact)?;
            attached.iter().try_for_each(|picture| pictures::attach(w.tx, &mut artifact, picture))?;
            placement.apply(w, &mut artifact)?;
            if placement.container.is_some() {
                w.check_can_start(&artifact)?;
            }
            match changes.status {
                Some(NamedStatus { status, .. }) if artifact.record().status == status => {
                    artifact.set("rejected", artifact.record().is_rejected.then_some(true))?;
                    artifact.set("status", status)?;
                }
                Some(status) => _ = move_to(w, &mut artifact, status, &gate)?,
                None => {}
            }
            let changed = differences(stored.artifact.document(), artifact.document());
            w.tx.reason = reason.map(String::from);
            // The next holder reads the thread, and not the log.
            let is_let_go = changes.unhold || changes.not_done;
            if is_let_go && !changed.is_empty() {
                keep_note(w, id, Occasion::Comment, changes.message.as_ref())?;
            }
            if !w.save(&mut artifact)? && reason.is_some() {
                w.warn(format!("nothing changed, so the message is not kept; `forgeplan comment {id}` keeps one"));
            }
            let subject = changes.describe("update", id, &changed);
            Ok(Change::new(Action::Update, subject, (artifact, changed)))
        });
        let written = written.map_err(|error| match error.situation {
            // The change itself is in the arguments, so only this very command can make it.
            Some(Situation::Amendment)
                if changes.text.body.is_some()
                    || changes.title.is_some()
                    || !attached.is_empty() =>
            {
                error.fix("run it again with --amend -m <why>")
            }
            _ => file.reassure(error),
        })?;
        let (artifact, changed) = written.answer;
        let artifact_kind = artifact.record().kind;
        let is_amended = verdicts::is_amended(&artifact);
        if is_amended && !changed.is_empty() {
            cx.warn(format!("{id} shows as amended until it is accepted again"));
        }
        let updated = Updated {
            id: id.clone(),
            message: match changed.is_empty() {
                true => format!("{id} is unchanged"),
                false => changes.describe("Updated", id, &changed),
            },
            status: artifact.record().status.clone(),
            title: artifact.record().title.clone(),
            changed,
            // A later write may have changed it again, and a revision must never vouch for that.
            revision: written
                .after
                .and_then(|after| after.stored(id))
                .ok()
                .flatten()
                .filter(|now| now.artifact == artifact)
                .map(|now| now.revision),
            path: artifact.path,
        };
        let is_document = artifact_kind.is_none_or(|kind| kind != Kind::Task)
            && changes.hold.is_none()
            && changes.assign.is_none()
            && !changes.unhold;
        Ok(Answer::new(
            updated,
            match (is_amended, is_document) {
                (true, _) => step("review").on(id),
                (false, true) => step("validate").on(id),
                (false, false) => Hint::default(),
            },
        ))
    }
}

impl Changes {
    /// None but those in the working file.
    pub fn because(message: Option<Note>, amend: bool) -> Self {
        Self { message, amend, ..Self::default() }
    }

    /// `verb` is for a change that is not one to the state of the work.
    fn describe(&self, verb: &str, id: &Id, changed: &[String]) -> String {
        let (marks, others): (Vec<_>, Vec<_>) =
            changed.iter().partition(|key| ["done", "work"].contains(&key.as_str()));
        let what = match &self.hold {
            _ if marks.is_empty() => return format!("{verb} {id}: {}", list(changed)),
            Some(_) => format!("Put {id} on hold"),
            None if self.not_done => format!("Reopened {id}"),
            None => match self.assign.as_deref().map(str::trim) {
                Some("") => format!("Took back the assignment of {id}"),
                Some(name) => format!("Assigned {id} to {name}"),
                None if self.unhold => format!("Ended the hold on {id}"),
                None => return format!("{verb} {id}: {}", list(others)),
            },
        };
        if others.is_empty() { what } else { format!("{what}, and updated its {}", list(others)) }
    }

    fn check_revision(&self, stored: &Stored) -> Result<()> {
        let id = stored.artifact.id();
        if let Some(expected) =
            self.if_revision.as_ref().filter(|expected| expected.trim() != stored.revision)
        {
            let message =
                format!("{id} is at revision {}, not {}", stored.revision, quoted(expected));
            let error = Error::new(Code::Conflict, message, step("get").on(id));
            return Err(error.with("id", id).with("revision", &stored.revision));
        }
        Ok(())
    }

    fn apply(&self, w: &mut Writing, artifact: &mut Artifact) -> Result<()> {
        if let Some(title) = &self.title {
            artifact.retitle(title)?;
        }
        if let Some(depth) = self.depth {
            artifact.set("depth", depth)?;
        }
        if let Some(day) = self.valid_until {
            artifact.set("valid_until", day)?;
        }
        if self.not_done {
            marks::reopen(w, artifact)?;
        }
        if let Some(name) = &self.assign {
            marks::assign(w, artifact, name)?;
        }
        match (&self.hold, self.unhold) {
            (Some(_), true) => Err(Error::invalid("choose `hold` or `unhold`, not both")),
            (Some(reason), false) => marks::put_on_hold(w, artifact, reason),
            (None, true) => marks::lift_hold(w, artifact, self.fresh),
            (None, false) => Ok(()),
        }
    }
}

/// The header keys that differ, and `body`.
fn differences(old: &Document, new: &Document) -> Vec<String> {
    let dropped = old.keys().filter(|key| new.get((*key).clone()).is_none());
    let keys =
        new.keys().chain(dropped).filter(|key| old.get((*key).clone()) != new.get((*key).clone()));
    let mut names: Vec<String> =
        keys.filter_map(|key| key.as_str()).map(str::to_lowercase).collect();
    names.extend((old.body() != new.body()).then(|| "body".into()));
    names.extend((names.is_empty() && old.render() != new.render()).then(|| "header".into()));
    names
}

renders!(Updated, |updated, page| page.wrote(&updated.message));

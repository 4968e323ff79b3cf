//! `update`: changes an artifact by flags, by the edits in its working file, or both.

pub mod new_text;

use std::collections::HashSet;
use std::path::PathBuf;

use self::new_text::NewText;
use crate::git::text::Side;
use crate::ledger::{Snapshot, StoredArtifact};
use crate::model::picture::Picture;
use crate::model::text::{list, quoted, sample};
use crate::model::thread::CommentKind;
use crate::model::{
    Artifact, Day, Depth, Document, ErrorKind, Kind, MaybeKnown, NamedStatus, Note, Status, Title,
};
use crate::operation::input;
use crate::operation::prelude::*;
use crate::plan::text_digests;
use crate::services::amendment::Intent;
use crate::services::placement::Placement;
use crate::services::status_change::{Gate, move_to};
use crate::services::threads::keep_note;
use crate::services::work_changes;
use crate::working_files::LastSeen;
use crate::working_files::pictures::{self, Pictures};

#[derive(Args, Clone, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    pub id: Id,
    /// More IDs, all or nothing
    #[arg(value_name = "ID")]
    #[serde(default)]
    pub also: Vec<Id>,
    #[command(flatten)]
    #[serde(flatten)]
    pub changes: Changes,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: ActorArgs,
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
    #[serde(flatten)]
    first: Update,
    /// All of them, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    updates: Vec<Update>,
}

#[derive(Clone, Serialize)]
struct Update {
    id: Id,
    message: String,
    status: MaybeKnown<Status>,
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
                "update TASK-003 TASK-004 --unhold",
            ])
            .tool(
                Toolset::Core,
                Effect::Alters,
                "Change an artifact. With only id, record the edits in its file.",
            )
            .keeps_empty("assign");
    type Outcome = Updated;

    fn read_input(&mut self, invocation: &Invocation) -> Result<()> {
        input::body(invocation, &mut self.changes.text.body)
    }

    fn run(&self, cx: &Context) -> Result<Answer<Updated>> {
        let changes =
            Changes { placement: self.changes.placement.resolved(cx)?, ..self.changes.clone() };
        let ids = self.ids()?;
        if changes.unhold {
            cx.require_person("end a hold")?;
        }
        let reason = changes.message.as_ref().map(Note::as_reason).transpose()?;
        if changes.amend && reason.is_none() {
            return Err(
                Error::invalid("an amendment needs a reason").fix("run it again with -m <why>")
            );
        }
        let edits = ids.iter().map(|id| Edit::prepare(cx, id, &changes, &self.acting));
        let edits = edits.collect::<Result<Vec<_>>>()?;
        let written = cx.write(&self.acting, Some(&self.id), |edit| {
            edit.intent = if changes.amend { Intent::Amends } else { Intent::Nothing };
            edit.tx.reason = reason.map(String::from);
            let edited =
                edits.iter().map(|update| update.apply(edit)).collect::<Result<Vec<_>>>()?;
            let subject = match &edited[..] {
                [only] => changes.describe("update", &self.id, &only.changed),
                _ => format!("update {}", sample(&ids)),
            };
            Ok(Change::new(Action::Update, subject, edited))
        });
        let written = written.map_err(|error| match error.kind {
            // The change itself is in the arguments, so only this very command can make it.
            Some(ErrorKind::Amendment) if changes.has_text() => {
                error.fix("run it again with --amend -m <why>")
            }
            _ => edits[0].file.reassure(error),
        })?;
        let mut updates = Vec::new();
        for edited in &written.answer {
            if text_digests::is_amended(&edited.artifact) && !edited.changed.is_empty() {
                cx.warn(format!(
                    "{} shows as amended until it is accepted again",
                    edited.artifact.id()
                ));
            }
            updates.push(Update::new(edited, &changes, written.after.as_ref().ok()));
        }
        let first = updates[0].clone();
        if updates.len() == 1 {
            updates.clear();
        }
        Ok(Answer::new(Updated { first, updates }, changes.next_step(&written.answer[0].artifact)))
    }
}

impl Request {
    /// Returns each ID once.
    fn ids(&self) -> Result<Vec<&Id>> {
        let mut seen = HashSet::new();
        let all = std::iter::once(&self.id).chain(&self.also);
        let ids = Vec::from_iter(all.filter(|id| seen.insert(*id)));
        if ids.len() > 1 && (self.changes.has_text() || self.changes.if_revision.is_some()) {
            let message = "a title, a body, a picture or a revision is for one artifact";
            return Err(Error::invalid(message).fix("run it once for each ID"));
        }
        if ids.len() > 1 && self.changes.status.is_some_and(|named| named.status == Status::Active)
        {
            return Err(Error::invalid("each artifact passes the gate by itself")
                .fix(step("activate").on(&self.id)));
        }
        // These flags take whatever follows them.
        let values = self.changes.placement.files.iter().flatten().map(String::as_str);
        let mut values =
            values.chain(self.changes.hold.iter().filter(|_| ids.len() > 1).map(Note::as_str));
        if let Some(id) = values.find(|value| {
            matches!(value.parse(), Ok(Id::Numbered(..))) && !value.contains(['.', '/', ' '])
        }) {
            let message = format!("{id} was taken for the value of a flag");
            return Err(Error::invalid(message).fix("put all the IDs before the flags"));
        }
        Ok(ids)
    }
}

/// The update of one artifact, with what was read from the checkout before the write.
struct Edit<'e> {
    id: &'e Id,
    changes: &'e Changes,
    file: WorkingFile,
    /// The bodies that the caller may have started from.
    seen: Vec<String>,
    gate: Gate,
    /// The pictures that the text names.
    beside: Pictures,
    attached: Vec<Picture>,
}

/// An artifact after its update.
struct Edited {
    artifact: Artifact,
    /// The header keys that differ, and `body`.
    changed: Vec<String>,
}

impl<'e> Edit<'e> {
    fn prepare(cx: &Context, id: &'e Id, changes: &'e Changes, acting: &ActorArgs) -> Result<Self> {
        let file = WorkingFile::read(cx, id)?;
        // A revision says which version the caller saw, unless a page says what it started from.
        let goes_by_revision = changes.if_revision.is_some() && cx.invocation.caller.page.is_none();
        let seen = match file.path.as_ref().filter(|_| !goes_by_revision) {
            Some(path) => LastSeen::by(cx, &cx.identity(acting.agent.as_ref())?).bodies(path),
            None => Vec::new(),
        };
        let gate = match changes.status.map(|named| named.status) {
            Some(Status::Active) => Gate::approach(cx, id, false)?,
            _ => Gate::default(),
        };
        let attached = changes.attach.iter().map(|file| pictures::read(&cx.resolve(file)));
        let attached = attached.collect::<Result<_>>()?;
        let mut beside = file.pictures.clone();
        if let Some((path, text)) = file.path.as_ref().zip(changes.text.body.as_ref()) {
            beside.0.extend(Pictures::beside(cx, path, text).0);
        }
        Ok(Self { id, changes, file, seen, gate, beside, attached })
    }

    fn apply(&self, edit: &mut LedgerEdit) -> Result<Edited> {
        let Self { id, changes, .. } = *self;
        let stored = edit.load(id)?;
        changes.check_revision(&stored)?;
        let mut artifact =
            edit.merge_edits(&self.file, stored.artifact.clone(), changes.resolve)?;
        changes.text.apply(edit, &mut artifact, &self.seen, changes.resolve)?;
        changes.apply(edit, &mut artifact)?;
        self.beside.show_in(edit.tx, &mut artifact)?;
        for picture in &self.attached {
            pictures::attach(edit.tx, &mut artifact, picture)?;
        }
        changes.placement.apply(edit, &mut artifact)?;
        if changes.placement.container.is_some() {
            edit.check_can_start(&artifact)?;
        }
        match changes.status {
            Some(NamedStatus { status, .. }) if artifact.record().status == status => {
                artifact.set("rejected", artifact.record().is_rejected.then_some(true))?;
                artifact.set("status", status)?;
            }
            Some(status) => _ = move_to(edit, &mut artifact, status, &self.gate)?,
            None => {}
        }
        let changed = differences(stored.artifact.document(), artifact.document());
        // The next holder reads the thread, and not the log.
        let is_let_go = changes.unhold || changes.not_done;
        if is_let_go && !changed.is_empty() {
            keep_note(edit, id, CommentKind::Comment, changes.message.as_ref())?;
        }
        if !edit.save(&mut artifact)? && changes.message.is_some() {
            edit.warn(format!(
                "nothing changed, so the message is not kept; `forgeplan comment {id}` keeps one"
            ));
        }
        Ok(Edited { artifact, changed })
    }
}

impl Update {
    /// `after` is the ledger at some time after the write.
    fn new(
        Edited { artifact, changed }: &Edited,
        changes: &Changes,
        after: Option<&Snapshot>,
    ) -> Self {
        let id = artifact.id();
        let stored = after.and_then(|after| after.stored(id).ok().flatten());
        Self {
            id: id.clone(),
            message: match changed.is_empty() {
                true => format!("{id} is unchanged"),
                false => changes.describe("Updated", id, changed),
            },
            status: artifact.record().status.clone(),
            title: artifact.record().title.clone(),
            changed: changed.clone(),
            // A later write may have changed it again, and a revision must never vouch for that.
            revision: stored.filter(|now| now.artifact == *artifact).map(|now| now.revision),
            path: artifact.path.clone(),
        }
    }
}

impl Changes {
    /// None but those in the working file.
    pub fn because(message: Option<Note>, amend: bool) -> Self {
        Self { message, amend, ..Self::default() }
    }

    /// Whether the arguments themselves change the title or the body.
    fn has_text(&self) -> bool {
        self.text.body.is_some() || self.title.is_some() || !self.attach.is_empty()
    }

    fn next_step(&self, artifact: &Artifact) -> Hint {
        let is_about_work = self.hold.is_some() || self.assign.is_some() || self.unhold;
        if text_digests::is_amended(artifact) {
            step("review").on(artifact.id())
        } else if is_about_work || artifact.record().is(Kind::Task) {
            Hint::default()
        } else {
            step("validate").on(artifact.id())
        }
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

    fn check_revision(&self, stored: &StoredArtifact) -> Result<()> {
        let id = stored.artifact.id();
        if let Some(expected) =
            self.if_revision.as_ref().filter(|expected| expected.trim() != stored.revision)
        {
            let message =
                format!("{id} is at revision {}, not {}", stored.revision, quoted(expected));
            let error = Error::new(ErrorCode::Conflict, message, step("get").on(id));
            return Err(error.with("id", id).with("revision", &stored.revision));
        }
        Ok(())
    }

    fn apply(&self, edit: &mut LedgerEdit, artifact: &mut Artifact) -> Result<()> {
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
            work_changes::reopen(edit, artifact)?;
        }
        if let Some(name) = &self.assign {
            work_changes::assign(edit, artifact, name)?;
        }
        match (&self.hold, self.unhold) {
            (Some(_), true) => Err(Error::invalid("choose `hold` or `unhold`, not both")),
            (Some(reason), false) => work_changes::put_on_hold(edit, artifact, reason),
            (None, true) => work_changes::lift_hold(edit, artifact, self.fresh),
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

renders!(Updated, |updated, out| {
    for update in std::iter::once(&updated.first).chain(updated.updates.iter().skip(1)) {
        out.wrote(&update.message);
    }
});

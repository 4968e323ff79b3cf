//! The `update` command, which changes artifacts by flags, by the edits in their working files, or
//! both.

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
use crate::runner::finish_signal;
use crate::services::amendment::Intent;
use crate::services::people;
use crate::services::placement::Placement;
use crate::services::status_change::{Gate, move_to};
use crate::services::threads::keep_note;
use crate::services::work_changes;
use crate::sys::descendants;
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

// The flags that say what to change.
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
    /// Put the work on hold, so that it is not handed out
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
    /// The last day on which it is valid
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

/// The outcome of `update`.
#[derive(Serialize)]
pub struct Updated {
    #[serde(flatten)]
    first: UpdateRow,
    /// Every update, including the first, if there are several. Otherwise it is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    updates: Vec<UpdateRow>,
}

/// What `update` reports about one artifact.
#[derive(Clone, Serialize)]
struct UpdateRow {
    id: Id,
    message: String,
    status: MaybeKnown<Status>,
    title: String,
    changed: Vec<String>,
    /// The new revision, or `None` if the artifact may have changed again since this write.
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
        input::expand_body(invocation, &mut self.changes.text.body)
    }

    /// Reads what each update needs from the checkout, and then applies them all in one commit, or
    /// none.
    fn run(&self, cx: &Context) -> Result<Answer<Updated>> {
        let assignee = self.changes.assign.as_ref().and_then(|name| name.parse().ok());
        let assign = people::resolve(cx, assignee.as_slice())?
            .pop()
            .map(|name| name.to_string())
            .or(self.changes.assign.clone());
        let changes = Changes {
            placement: self.changes.placement.resolved(cx)?,
            assign,
            ..self.changes.clone()
        };
        let ids = self.ids()?;
        if changes.unhold {
            cx.require_person("lift a hold")?;
        }
        if changes.has_text()
            && descendants::has_mark()
            && let Some(claim) =
                finish_signal::task_at_hand(cx, &cx.identity(self.acting.agent.as_ref())?)?
            && claim.id.is_task()
            && ids.contains(&&claim.id)
        {
            let message = format!(
                "the work on {} is judged by its text, so you cannot change that",
                claim.id
            );
            return Err(Error::new(
                ErrorCode::ValidationFailed,
                message,
                step("comment").on(&claim.id).on("<text>"),
            ));
        }
        let reason = changes.message.as_ref().map(Note::as_reason).transpose()?;
        if changes.amend && reason.is_none() {
            return Err(
                Error::invalid("an amendment needs a reason").fix("run it again with -m <why>")
            );
        }
        let prepared = ids.iter().map(|id| PreparedUpdate::prepare(cx, id, &changes, &self.acting));
        let prepared = prepared.collect::<Result<Vec<_>>>()?;
        let written = cx.write(&self.acting, Some(&self.id), |edit| {
            edit.intent = if changes.amend { Intent::Amends } else { Intent::Nothing };
            edit.tx.reason = reason.map(String::from);
            let applied =
                prepared.iter().map(|update| update.apply(edit)).collect::<Result<Vec<_>>>()?;
            let subject = match &applied[..] {
                [only] => changes.describe("update", &self.id, &only.changed),
                _ => format!("update {}", sample(&ids)),
            };
            Ok(Change::new(Action::Update, subject, applied))
        });
        let written = written.map_err(|error| match error.kind {
            // The new text is in the arguments and not in the working file, so the fix must be to
            // repeat this same command.
            Some(ErrorKind::Amendment) if changes.has_text() => {
                error.fix("run it again with --amend -m <why>")
            }
            _ => prepared[0].file.note_edits_are_safe(error),
        })?;
        let mut updates = Vec::new();
        for applied in &written.answer {
            if text_digests::is_amended(&applied.artifact) && !applied.changed.is_empty() {
                cx.warn(format!(
                    "{} shows as amended until it is accepted again",
                    applied.artifact.id()
                ));
            }
            updates.push(UpdateRow::new(applied, &changes, written.after.as_ref().ok()));
        }
        let first = updates[0].clone();
        if updates.len() == 1 {
            updates.clear();
        }
        Ok(Answer::new(Updated { first, updates }, changes.next_step(&written.answer[0].artifact)))
    }
}

impl Request {
    /// Returns the IDs to update, each once. Refuses several IDs with a change that is for one
    /// artifact, such as a new text or acceptance.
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
            return Err(Error::invalid("artifacts are accepted one at a time")
                .fix(step("accept").on(&self.id)));
        }
        self.check_no_id_is_a_value(ids.len() > 1)?;
        Ok(ids)
    }

    /// Refuses a value of `--files` that looks like an artifact's ID, and one of `--hold` too if
    /// the request `has_several_ids`. These flags take whatever follows them, so the ID was
    /// probably meant as one to update.
    fn check_no_id_is_a_value(&self, has_several_ids: bool) -> Result<()> {
        let values = self.changes.placement.files.iter().flatten().map(String::as_str);
        let mut values =
            values.chain(self.changes.hold.iter().filter(|_| has_several_ids).map(Note::as_str));
        if let Some(id) = values.find(|value| {
            matches!(value.parse(), Ok(Id::Numbered(..))) && !value.contains(['.', '/', ' '])
        }) {
            let message = format!("{id} was taken for the value of a flag");
            return Err(Error::invalid(message).fix("put all the IDs before the flags"));
        }
        Ok(())
    }
}

/// The update of one artifact, with what was read from the checkout before the write.
struct PreparedUpdate<'e> {
    id: &'e Id,
    changes: &'e Changes,
    file: WorkingFile,
    /// The versions of the body that the caller has seen, from one of which a new text was written.
    seen: Vec<String>,
    gate: Gate,
    /// The local pictures that the working file or the new text shows.
    pictures_in_text: Pictures,
    /// The pictures of `--attach`.
    attached: Vec<Picture>,
}

/// An artifact after its update.
struct AppliedUpdate {
    artifact: Artifact,
    /// The names of what changed, as `changed_keys` returns them.
    changed: Vec<String>,
}

impl<'e> PreparedUpdate<'e> {
    /// Reads what the update of `id` needs from the checkout: its working file, the versions that
    /// the caller has seen, the pictures, and the gate's facts if it is to become active.
    fn prepare(cx: &Context, id: &'e Id, changes: &'e Changes, actor: &ActorArgs) -> Result<Self> {
        let file = WorkingFile::read(cx, id)?;
        // With --if-revision the caller has seen the current version, so no earlier one is looked
        // up. A web page is the exception: it sends the body that its edit started from.
        let goes_by_revision = changes.if_revision.is_some() && cx.invocation.caller.page.is_none();
        let seen = match &file.path {
            Some(path) if !goes_by_revision => {
                LastSeen::for_caller(cx, &cx.identity(actor.agent.as_ref())?).bodies(path)
            }
            _ => Vec::new(),
        };
        let gate = match changes.status.map(|named| named.status) {
            Some(Status::Active) => Gate::prepare(cx, id, false)?,
            _ => Gate::default(),
        };
        let attached = changes.attach.iter().map(|file| pictures::read(&cx.resolve_path(file)));
        let attached = attached.collect::<Result<_>>()?;
        let mut pictures_in_text = file.pictures.clone();
        if let Some((path, text)) = file.path.as_ref().zip(changes.text.body.as_ref()) {
            pictures_in_text.0.extend(Pictures::beside(cx, path, text).0);
        }
        Ok(Self { id, changes, file, seen, gate, pictures_in_text, attached })
    }

    /// Changes the artifact and saves it. The working file's edits are merged first, then come the
    /// new text, the other flags, the pictures and the placement, and last the status.
    fn apply(&self, edit: &mut LedgerEdit) -> Result<AppliedUpdate> {
        let Self { id, changes, .. } = *self;
        let stored = edit.load(id)?;
        changes.check_revision(&stored)?;
        let mut artifact =
            edit.merge_edits(&self.file, stored.artifact.clone(), changes.resolve)?;
        changes.text.apply(edit, &mut artifact, &self.seen, changes.resolve)?;
        changes.apply(edit, &mut artifact)?;
        self.pictures_in_text.store_for(edit.tx, &mut artifact)?;
        for picture in &self.attached {
            pictures::attach(edit.tx, &mut artifact, picture)?;
        }
        changes.placement.apply(edit, &mut artifact)?;
        if changes.placement.container.is_some() {
            edit.check_can_start(&artifact)?;
        }
        match changes.status {
            // The status is unchanged, so it is only written out again in its standard form.
            Some(NamedStatus { status, .. }) if artifact.record().status == status => {
                artifact.set("rejected", artifact.record().is_rejected.then_some(true))?;
                artifact.set("status", status)?;
            }
            Some(status) => _ = move_to(edit, &mut artifact, status, &self.gate)?,
            None => {}
        }
        let changed = changed_keys(stored.artifact.document(), artifact.document());
        // When work becomes available again, the message goes into the thread too, since the next
        // holder reads that and not the log.
        let returns_to_queue = changes.unhold || changes.not_done;
        if returns_to_queue && !changed.is_empty() {
            keep_note(edit, id, CommentKind::Comment, changes.message.as_ref())?;
        }
        if !edit.save(&mut artifact)? && changes.message.is_some() {
            edit.warn(format!(
                "nothing changed, so the message is not kept; `{}` keeps one",
                step("comment").on(id).on("<text>")
            ));
        }
        Ok(AppliedUpdate { artifact, changed })
    }
}

impl UpdateRow {
    /// Builds the report on one updated artifact. `after` is the ledger at some time after the
    /// write.
    fn new(
        AppliedUpdate { artifact, changed }: &AppliedUpdate,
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
            revision: stored
                .filter(|current| current.artifact == *artifact)
                .map(|current| current.revision),
            path: artifact.path.clone(),
        }
    }
}

impl Changes {
    /// Returns changes that only record the edits of the working file, with `message` as the
    /// reason.
    pub fn from_working_file(message: Option<Note>, amend: bool) -> Self {
        Self { message, amend, ..Self::default() }
    }

    /// Whether the arguments themselves change the title or the body.
    fn has_text(&self) -> bool {
        self.text.body.is_some() || self.title.is_some() || !self.attach.is_empty()
    }

    /// Returns the step that follows the update: a review after an amendment, nothing after a
    /// change to a task or to a hold or assignment, and otherwise validation.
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

    /// Returns a line that says what changed in `id`. A hold, a reopening or an assignment has its
    /// own wording; any other change is `verb`, the ID and the `changed` keys.
    fn describe(&self, verb: &str, id: &Id, changed: &[String]) -> String {
        let (work_keys, others): (Vec<_>, Vec<_>) =
            changed.iter().partition(|key| ["done", "work"].contains(&key.as_str()));
        let what = match &self.hold {
            _ if work_keys.is_empty() => return format!("{verb} {id}: {}", list(changed)),
            Some(_) => format!("Put {id} on hold"),
            None if self.not_done => format!("Reopened {id}"),
            None => match self.assign.as_deref().map(str::trim) {
                Some("") => format!("Took back the assignment of {id}"),
                Some(name) => format!("Assigned {id} to {name}"),
                None if self.unhold => format!("Lifted the hold on {id}"),
                None => return format!("{verb} {id}: {}", list(others)),
            },
        };
        if others.is_empty() { what } else { format!("{what}, and updated its {}", list(others)) }
    }

    /// Refuses the update if `--if-revision` was given and the artifact is at another revision.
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

    /// Applies the flags for the title, the depth, the validity, reopening, assignment and holds to
    /// `artifact`.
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

/// Returns the header keys whose values differ, and `body` if the body does. If only the header's
/// layout differs, it returns `header`.
fn changed_keys(old: &Document, new: &Document) -> Vec<String> {
    let dropped = old.keys().filter(|key| new.get((*key).clone()).is_none());
    let keys =
        new.keys().chain(dropped).filter(|key| old.get((*key).clone()) != new.get((*key).clone()));
    let mut names: Vec<String> =
        keys.filter_map(|key| key.as_str()).map(str::to_lowercase).collect();
    if old.body() != new.body() {
        names.push("body".into());
    }
    if names.is_empty() && old.render() != new.render() {
        names.push("header".into());
    }
    names
}

renders!(Updated, |updated, out| {
    for update in std::iter::once(&updated.first).chain(updated.updates.iter().skip(1)) {
        out.wrote(&update.message);
    }
});

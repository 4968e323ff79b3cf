//! The `diff` command, which shows what has changed in an artifact: its unrecorded edits, its last
//! change, or all since some earlier version.

use crate::git::text;
use crate::git::word_diff;
use crate::ledger::versions::{self, ArtifactVersion};
use crate::ledger::{Snapshot, StoredArtifact};
use crate::model::thread::CommentKind;
use crate::model::time::PastTime;
use crate::model::work::{Delivery, WorkHeader};
use crate::model::{Agent, Artifact, Time};
use crate::operation::prelude::*;
use crate::plan::approval::code_under_review;
use crate::plan::rules::FileChange;
use crate::plan::text_digests;
use crate::services::code_diff::{self, CodeDiff};
use crate::services::removed_comments::RemovedComments;
use crate::working_files::LastSeen;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// All that changed since a date, a time or an age such as 2d
    #[arg(long, value_name = "TIME", conflicts_with = "from")]
    since: Option<PastTime>,
    /// All that changed since a revision, which `get` and `log ID` show
    #[arg(long, value_name = "REVISION")]
    from: Option<String>,
    /// All that changed since your last verdict
    #[arg(long, conflicts_with_all = ["since", "from"])]
    #[serde(default)]
    pub since_review: bool,
    /// All that changed since the text that was accepted
    #[arg(long, conflicts_with_all = ["since", "from", "since_review"])]
    #[serde(default)]
    pub since_accepted: bool,
    /// Who reads
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
    /// Mark the words that changed, not the lines
    #[arg(long)]
    #[serde(default)]
    word: bool,
}

/// The outcome of `diff`.
#[derive(Serialize)]
pub struct Difference {
    id: Id,
    /// The older revision, or `None` if the artifact did not exist yet.
    from: Option<String>,
    /// The ledger's current revision.
    to: String,
    /// Whether the newer side has edits that are only in the working file.
    unrecorded_edits: bool,
    /// Who made the change, when and why, if the diff is of the last change alone.
    change: Option<ChangeOrigin>,
    word: bool,
    /// The change to the text.
    diff: String,
    /// The change to the code, for submitted work.
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<CodeDiff>,
}

/// Who made a change to an artifact, when and why.
#[derive(Serialize)]
pub struct ChangeOrigin {
    by: Agent,
    at: Time,
    reason: Option<String>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("diff", "Show unrecorded edits, submitted code, or else the last change")
            .examples(&[
                "diff ADR-001",
                "diff RFC-001 --since-review",
                "diff ADR-001 --since 2d --word",
            ])
            .tool(Toolset::All, Effect::Reads, "Unrecorded edits, or the last change.");
    type Outcome = Difference;

    /// Picks the two versions that the flags ask for, and compares them by line or, with `--word`,
    /// by word.
    fn run(&self, cx: &Context) -> Result<Answer<Difference>> {
        let sides = self.versions_to_compare(cx, &cx.read()?)?;
        let (before, after) = sides.texts();
        let code = sides.code(cx)?;
        let ComparedVersions { old, new, revision, unrecorded_edits, change, .. } = sides;
        let diff = match self.word {
            true => word_diff::diff(&before, &after)?,
            false => text::diff(&FileChange {
                path: new.path,
                before: Some(before.into()),
                after: Some(after.into()),
            })?,
        };
        Ok(Answer::without_next_step(Difference {
            id: self.id.clone(),
            from: old.map(|old| old.revision),
            to: revision,
            unrecorded_edits,
            change,
            word: self.word,
            diff,
            code,
        }))
    }
}

/// The two versions that are compared.
pub struct ComparedVersions {
    /// The older version, or `None` if there is none.
    pub old: Option<StoredArtifact>,
    /// The older version's text, without the words of comments that have been removed since.
    old_text: String,
    /// The current version, with any unrecorded edits.
    pub new: Artifact,
    revision: String,
    unrecorded_edits: bool,
    pub change: Option<ChangeOrigin>,
    /// Whether the newer version's code is to be shown too.
    shows_code: bool,
    /// Whether that is to be shown whole, whatever the older version has.
    is_whole_submission: bool,
}

impl ComparedVersions {
    /// Returns the change to the submitted code between the two versions: all of it if the older
    /// has none, and None if the newer has none or the same.
    pub fn code(&self, cx: &Context) -> Result<Option<CodeDiff>> {
        let Some(new) = self.new.record().latest_code().filter(|_| self.shows_code) else {
            return Ok(None);
        };
        let old = self.old.as_ref().and_then(|old| old.artifact.record().latest_code());
        match old.filter(|_| !self.is_whole_submission) {
            Some(old) if old.commit == new.commit => Ok(None),
            old => code_diff::between(cx, old, new).map(Some),
        }
    }

    /// Returns the old and the new text to compare. The old one is empty if there is no older
    /// version.
    pub fn texts(&self) -> (String, String) {
        (self.old_text.clone(), text_to_compare(&self.new))
    }
}

impl Request {
    /// Returns a request with no flags, which shows the unrecorded edits or else the last change.
    pub fn last_change(id: Id) -> Self {
        Self {
            id,
            since: None,
            from: None,
            since_review: false,
            since_accepted: false,
            agent: None,
            word: false,
        }
    }

    pub fn since_review(id: Id) -> Self {
        Self { since_review: true, ..Self::last_change(id) }
    }

    pub fn since_accepted(id: Id) -> Self {
        Self { since_accepted: true, ..Self::last_change(id) }
    }

    /// Returns the two versions that the request compares. It also records that the caller has read
    /// the current version, which a later approval relies on.
    pub fn versions_to_compare(
        &self,
        cx: &Context,
        snapshot: &Snapshot,
    ) -> Result<ComparedVersions> {
        let id = &self.id;
        let view = cx.view(snapshot, id)?;
        let stored = snapshot.require(id)?;
        let unrecorded_edits = view.unrecorded;
        let new = view.readable()?;
        let who = cx.identity(self.agent.as_ref())?;
        let seen = LastSeen::for_caller(cx, &who);
        let has_range = self.since.is_some() || self.from.is_some() || self.since_review;
        let is_whole_submission = !has_range
            && !self.since_accepted
            && !unrecorded_edits
            && code_under_review(new.record()).is_some();
        let (old, mut change) = match (self.since, &self.from) {
            (None, None) if self.since_review => (last_reviewed(snapshot, id, &who.name)?, None),
            (None, None) if self.since_accepted => (Some(last_accepted(snapshot, &stored)?), None),
            (Some(_), Some(_)) => return Err(Error::invalid("give `since` or `from`, not both")),
            (Some(since), None) => {
                (snapshot.as_of(since.earliest(cx.now()).plus(-1))?.stored(id)?, None)
            }
            (None, Some(revision)) => {
                (versions::at_revision(snapshot, id, revision)?.stored(id)?, None)
            }
            (None, None) if unrecorded_edits => (Some(stored.clone()), None),
            (None, None) if is_whole_submission => (last_read(snapshot, &seen, &stored)?, None),
            (None, None) => before_last_change(snapshot, id)?,
        };
        seen.note_read(&stored.artifact);
        let mut removed_comments = RemovedComments::new(snapshot);
        let mut old_text =
            old.as_ref().map_or(Vec::new(), |old| text_to_compare(&old.artifact).into());
        removed_comments.leave_out_of_file(&new.path, &mut old_text)?;
        if let Some(change) = &mut change {
            removed_comments.leave_out_of_reason(id, &mut change.reason)?;
        }
        Ok(ComparedVersions {
            old,
            old_text: String::from_utf8_lossy(&old_text).into_owned(),
            new,
            revision: stored.revision,
            unrecorded_edits,
            change,
            shows_code: has_range || is_whole_submission,
            is_whole_submission,
        })
    }
}

/// Returns the version of an artifact before its last change, if it had one, and who made that
/// change.
fn before_last_change(
    snapshot: &Snapshot,
    id: &Id,
) -> Result<(Option<StoredArtifact>, Option<ChangeOrigin>)> {
    let mut versions = versions::list(snapshot, id);
    let made = versions.next().transpose()?.map(|ArtifactVersion { made, .. }| match made.event {
        Some(event) => ChangeOrigin { by: event.agent.name, at: made.time, reason: event.reason },
        None => ChangeOrigin { by: Agent::from_prose(&made.author), at: made.time, reason: None },
    });
    Ok((versions.next().transpose()?.map(|version| version.stored), made))
}

/// Returns the newest version that has the text which the caller last read, so that they are shown
/// what has changed in it before they approve. It is the current one if they have read none.
fn last_read(
    snapshot: &Snapshot,
    seen: &LastSeen,
    current: &StoredArtifact,
) -> Result<Option<StoredArtifact>> {
    let read = seen.last_read(&current.artifact.path);
    let Some(read) = read.filter(|read| !read.has_text_of(&current.artifact)) else {
        return Ok(Some(current.clone()));
    };
    for version in versions::list(snapshot, current.artifact.id()) {
        let stored = version?.stored;
        if read.has_text_of(&stored.artifact) {
            return Ok(Some(stored));
        }
    }
    Ok(None)
}

/// Returns the artifact as it was when `who` last gave a verdict or, if they have given none, last
/// commented on it. Returns `None` if they have done neither.
fn last_reviewed(snapshot: &Snapshot, id: &Id, who: &Agent) -> Result<Option<StoredArtifact>> {
    let theirs = Vec::from_iter(snapshot.thread(id)?.numbered().filter(|entry| entry.is_by(who)));
    let last_comment = || theirs.iter().rfind(|entry| entry.kind == CommentKind::Comment);
    let Some(last) = theirs.iter().rfind(|entry| entry.is_verdict()).or_else(last_comment) else {
        return Ok(None);
    };
    // The entry came with the oldest commit whose thread is long enough to have it.
    let mut version = None;
    for recorded in snapshot.history() {
        let recorded = recorded?;
        if recorded.info.event.as_ref().is_some_and(|event| event.ids.contains(id)) {
            let then = snapshot.after(&recorded)?;
            if Some(then.thread(id)?.entries().len()) < last.number {
                break;
            }
            version = then.stored(id)?;
        }
    }
    Ok(version)
}

/// Returns the newest version of the artifact that has the text which was accepted. Refuses an
/// artifact that was never accepted.
fn last_accepted(snapshot: &Snapshot, stored: &StoredArtifact) -> Result<StoredArtifact> {
    let id = stored.artifact.id();
    let accepted_as = &stored.artifact.record().accepted_as;
    if !text_digests::was_accepted(&stored.artifact) {
        return Err(
            Error::invalid(format!("{id} has never been accepted")).fix(step("diff").on(id))
        );
    }
    for version in versions::list(snapshot, id) {
        let version = version?.stored;
        if accepted_as
            .as_ref()
            .is_none_or(|digest| text_digests::has_text(&version.artifact, digest))
        {
            return Ok(version);
        }
    }
    Err(Error::new(
        ErrorCode::NotFound,
        format!("this ledger never had the text of {id} that was accepted"),
        step("log").on(id),
    ))
}

/// Renders an artifact for a diff, without the header keys that differ every time or are only
/// bookkeeping.
fn text_to_compare(artifact: &Artifact) -> String {
    let mut document = artifact.document().clone();
    for key in ["updated_at", "accepted_as"] {
        document.put(key, None);
    }
    let mut artifact = Artifact::new(artifact.path.clone(), document).unwrap_or(artifact.clone());
    // The record of submitted code means nothing to a reader, who is shown the code itself.
    let _ = artifact.update_work(|header| {
        *header = WorkHeader {
            hold: header.hold.take(),
            assigned: header.assigned.take(),
            ..WorkHeader::default()
        }
    });
    if let Some(done) = artifact.record().done.clone() {
        let _ = artifact.set_tidy("done", Delivery::new(done.by, done.at));
    }
    artifact.document().render()
}

renders!(Difference, |difference, out| {
    out.is_document = true;
    let Difference { id, from, to, .. } = difference;
    let edits = if difference.unrecorded_edits { ", with unrecorded edits" } else { "" };
    if let Some(code) = &difference.code {
        out.heading(format_args!("{id}: {code}"));
        out.diff(&code.diff, false);
        if difference.diff.is_empty() {
            return;
        }
    }
    match from {
        Some(from) if from == to => out.heading(format_args!("{id} at revision {to}{edits}")),
        Some(from) => out.heading(format_args!("{id} from revision {from} to {to}{edits}")),
        None => out.heading(format_args!("{id} from its start to revision {to}{edits}")),
    }
    if let Some(change) = &difference.change {
        let reason = change.reason.as_ref().map(|reason| format!(": {reason}"));
        say!(out, "By {} at {}{}", change.by, out.time(change.at), cell(&reason));
    }
    match difference.diff.as_str() {
        "" => out.line("Nothing has changed."),
        diff => out.diff(diff, difference.word),
    }
});

//! Merges this clone's ledger into the remote's, when a clone joins a team or restores what the
//! remote has lost.

use std::collections::{BTreeMap, HashMap};

use super::amendment::Intent;
use super::status_change::tell_approvers;
use crate::git::text::Side;
use crate::ledger::Snapshot;
use crate::ledger::membership::{Followed, dropped_claims};
use crate::model::picture::{PICTURES, Picture};
use crate::model::text::shorten;
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Artifact, Claim, Kind, Link, Record, Relation, layout};
use crate::operation::prelude::*;
use crate::plan::gate;
use crate::plan::id_collisions::{IncomingArtifact, Renumbered, adopt};
use crate::working_files::{AfterWrite, FileEdit, Unimported};

/// The report of merging this clone's own ledger into the remote's.
#[derive(Default, Serialize)]
pub struct LedgerMerge {
    pub added: Vec<Id>,
    /// The artifacts whose edits, status, work or comments were brought over.
    pub updated: Vec<Id>,
    pub renumbered: Vec<Renumbered>,
    pub conflicts: Vec<Conflict>,
    pub dropped_claims: Vec<Claim>,
    /// Paths that are only in the backup, such as those of broken files.
    pub not_merged: Vec<String>,
    /// Where this clone's old ledger is kept.
    pub backup: String,
}

/// An artifact in which both sides changed the same lines. The remote's lines win, and the note
/// `ours_is_in` has this clone's whole version.
#[derive(Serialize)]
pub struct Conflict {
    pub id: Id,
    pub ours_is_in: Id,
}

/// The working files that have unrecorded edits. The merge takes them along, since their artifacts
/// may get other paths.
pub struct Edits(HashMap<Id, WorkingFile>);

impl Edits {
    /// Reads the working files that have unrecorded edits.
    pub fn read(cx: &Context) -> Result<Self> {
        let local = cx.peek()?;
        let mut files = HashMap::new();
        for summary in Refresher::new(cx).edited(&local, local.catalog()?.all())? {
            files.insert(summary.id().clone(), WorkingFile::read_at(cx, &local, summary.id())?);
        }
        Ok(Self(files))
    }
}

impl LedgerMerge {
    /// Adds to the ledger that is being edited what `ours` has gained since `base`: pictures, new
    /// artifacts, changes and comments. A new artifact whose ID is taken gets another number.
    pub fn decide(
        edit: &mut LedgerEdit,
        ours: &Snapshot,
        base: &Snapshot,
        edits: &Edits,
    ) -> Result<Self> {
        let mut merger = Self::default();
        // This clone's changes were made under its own ledger's rules, so amendments need no flag.
        edit.intent = Intent::Amends;
        copy_pictures(edit, ours)?;
        let catalog = ours.catalog()?;
        let their_catalog = edit.ledger().catalog()?;
        for id in base.catalog()?.all().iter().map(|summary| summary.id()) {
            if catalog.get(id).is_none() && their_catalog.get(id).is_some() {
                edit.warn(format!("{id} was deleted here but not on the remote, so it is back"));
            }
        }
        // An earlier merge may have given some of our artifacts new numbers.
        let moved: HashMap<&str, &Id> = (their_catalog.all().iter())
            .filter_map(|theirs| Some((theirs.record.renumbered_from.as_deref()?, theirs.id())))
            .collect();

        // Sort our artifacts into the unchanged, the changed, and those that the remote lacks.
        let mut new_ids = BTreeMap::new();
        let mut incoming_artifacts = Vec::new();
        let mut changed = Vec::new();
        for id in catalog.all().iter().map(|summary| summary.id()) {
            let stored = ours.require(id)?;
            let new_id = *moved.get(stored.artifact.path.as_str()).unwrap_or(&id);
            if new_id != id {
                new_ids.insert(id.clone(), new_id.clone());
            }
            match base.find(id)? {
                Some(common) if common == stored.artifact => {}
                Some(common) if their_catalog.get(new_id).is_some() => {
                    changed.push((common, stored.artifact))
                }
                _ => incoming_artifacts.push(match edits.0.get(id) {
                    Some(file) => {
                        IncomingArtifact::new(edit.merge_edits(file, stored.artifact, None)?)
                    }
                    None => IncomingArtifact { artifact: stored.artifact, bytes: stored.bytes },
                }),
            }
        }

        // An ID that the remote has deleted since counts as taken, so our later text gets a new
        // number.
        let is_same = |theirs: &Artifact, ours: &Artifact| theirs.document() == ours.document();
        let adoption =
            adopt(incoming_artifacts, &their_catalog, &edit.tx.before, &mut edit.tx.meta, is_same)?;
        new_ids.extend(adoption.new_ids);
        for mut incoming in adoption.added {
            incoming.redirect_links(&new_ids)?;
            edit.tx.put_as_typed(&incoming.artifact, incoming.bytes)?;
            merger.added.push(incoming.artifact.id().clone());
        }
        for (new_id, IncomingArtifact { artifact, .. }) in adoption.existing {
            let ours = with_new_ids(artifact, &new_ids)?;
            if edit.ledger().find(&new_id)?.is_some_and(|theirs| theirs.body() != ours.body()) {
                merger.save_conflict_in_note(edit, &ours)?;
            }
        }
        for (common, ours) in changed {
            merger.merge_artifact(
                edit,
                &with_new_ids(common, &new_ids)?,
                &with_new_ids(ours, &new_ids)?,
            )?;
        }
        merger.merge_threads(edit, ours, base, &new_ids)?;
        for path in ours.unread_paths()? {
            if ours.bytes(&path)? != edit.ledger().bytes(&path)? || !ours.has(&path)? {
                merger.not_merged.push(path);
            }
        }
        merger.renumbered = adoption.renumbered;
        merger.dropped_claims = dropped_claims(ours, edit.ledger(), edit.now())?;
        Ok(merger)
    }

    /// Refreshes the working files once the clone follows the remote, and returns the report with
    /// the backup's name.
    pub fn conclude(cx: &Context, followed: Followed<(Self, AfterWrite)>) -> Result<Self> {
        let (merger, after_write) = followed.answer;
        let after = cx.peek()?;
        after_write.apply(cx, &after);
        Refresher::new(cx).refresh_all(&after)?;
        Ok(Self { backup: followed.backup, ..merger })
    }

    /// Merges this clone's changes to one artifact since `common` into the remote's version. In a
    /// conflict the remote's lines win, and this clone's version is saved in a note.
    fn merge_artifact(
        &mut self,
        edit: &mut LedgerEdit,
        common: &Artifact,
        ours: &Artifact,
    ) -> Result<()> {
        let theirs = edit.load(ours.id())?.artifact;
        let our_changes = FileEdit::between(common, ours);
        let mut merged = match our_changes.merge(&theirs, None) {
            _ if theirs.document() == common.document() => ours.clone(),
            Ok(merged) => merged.artifact,
            Err(_) => {
                self.save_conflict_in_note(edit, ours)?;
                our_changes
                    .merge(&theirs, Some(Side::Theirs))
                    .map_or(theirs.clone(), |resolved| resolved.artifact)
            }
        };
        merged.path = theirs.path.clone();
        merged = merge_command_keys(edit, merged, [common, ours, &theirs])?;
        if gate::is_activation(theirs.record(), merged.record()) {
            edit.tx.record_force();
        }
        if merged.record().status.is_terminal() {
            tell_approvers(
                edit,
                &theirs,
                "It was retired in a ledger that has now joined this one.",
            )?;
        }
        if edit.save_quietly(&mut merged)? {
            self.updated.push(merged.id().clone());
        }
        Ok(())
    }

    /// Saves this clone's version of an artifact in a new note, and reports it as a conflict.
    fn save_conflict_in_note(&mut self, edit: &mut LedgerEdit, ours: &Artifact) -> Result<()> {
        let id = ours.id();
        let title =
            shorten(&format!("{id} before a merge: {}", ours.record().title), 100).parse()?;
        let header = ours.document().render_header();
        let header: String = header.lines().map(|line| format!("    {line}\n")).collect();
        let body = format!("Its header was:\n\n{header}\n{}", ours.body());
        let mut note =
            edit.new_draft(&Unimported::default(), Kind::Note, &title, None, Some(&body))?;
        note.add_link(&Link { target: id.clone(), relation: Relation::Informs.into() })?;
        edit.tx.put(&note)?;
        self.conflicts.push(Conflict { id: id.clone(), ours_is_in: note.id().clone() });
        Ok(())
    }

    /// Adds the comments that `ours` has gained since `base`. `new_ids` maps this clone's IDs to
    /// the remote's, where they differ.
    fn merge_threads(
        &mut self,
        edit: &mut LedgerEdit,
        ours: &Snapshot,
        base: &Snapshot,
        new_ids: &BTreeMap<Id, Id>,
    ) -> Result<()> {
        let has_keys = edit.ledger().trust()?.has_keys();
        for id in ours.thread_summaries()?.into_iter().map(|thread| thread.id) {
            let new_id = new_ids.get(&id).unwrap_or(&id);
            let earlier = base.thread(&id)?.entries().len();
            let mut new = edit
                .ledger()
                .thread(new_id)?
                .missing_entries(&ours.thread(&id)?, |comment| comment.number > Some(earlier));
            // A signature is valid only at its own place in the history, so copied approvals are
            // unsigned.
            if has_keys {
                let approvals =
                    new.iter_mut().filter(|comment| comment.kind == CommentKind::Approved);
                approvals.for_each(|comment| comment.kind = CommentKind::Unsigned.into());
            }
            let items: String = new.iter().map(Comment::render).collect();
            if items.is_empty() {
                continue;
            }
            if !edit.tx.append_to_thread(new_id, &items)? {
                self.not_merged.push(layout::thread_path(&id));
            } else if !self.added.contains(new_id) && !self.updated.contains(new_id) {
                self.updated.push(new_id.clone());
            }
        }
        Ok(())
    }
}

/// Adds every picture of `ours` to the ledger that is being edited.
fn copy_pictures(edit: &mut LedgerEdit, ours: &Snapshot) -> Result<()> {
    let (files, _) = ours.files()?;
    for (path, bytes) in files {
        let name = path.strip_prefix(PICTURES).and_then(|rest| rest.strip_prefix('/'));
        if let Some(picture) = name.and_then(|name| Picture::from_stored(name, bytes)) {
            edit.tx.put_picture(&picture);
        }
    }
    Ok(())
}

/// Returns the artifact with its own ID and its references changed as `new_ids` says.
fn with_new_ids(artifact: Artifact, new_ids: &BTreeMap<Id, Id>) -> Result<Artifact> {
    let mut incoming = IncomingArtifact::new(match new_ids.get(artifact.id()) {
        Some(new_id) => artifact.renumbered(new_id)?,
        None => artifact,
    });
    incoming.redirect_links(new_ids)?;
    Ok(incoming.artifact)
}

/// Merges into `merged` the header keys that only commands change, such as `status`. `sides` are
/// the common version, ours and theirs. Where both sides changed a key, the remote's value wins,
/// except for a status with which ours retired the artifact.
fn merge_command_keys(
    edit: &mut LedgerEdit,
    merged: Artifact,
    sides: [&Artifact; 3],
) -> Result<Artifact> {
    let [_, ours, theirs] = sides;
    let retires = ours.record().status.is_terminal() && !theirs.record().status.is_terminal();
    let mut document = merged.document().clone();
    for key in ["status", "done", "work", "accepted_as", "agent_files"]
        .into_iter()
        .chain(Record::DECISION_KEYS)
    {
        let [in_common, in_ours, in_theirs] = sides.map(|side| side.document().get(key));
        if in_ours == in_common || in_ours == in_theirs {
            continue;
        }
        if in_theirs == in_common || (key == "status" && retires) {
            document.put(key, in_ours.cloned());
        } else {
            edit.warn(format!(
                "both sides changed `{key}` of {}; the remote's value is kept",
                ours.id()
            ));
        }
    }
    Artifact::new(merged.path, document)
}

/// Returns the kinds whose templates `ours` has changed since `base`, to something that `theirs`
/// lacks.
pub fn changed_templates(ours: &Snapshot, base: &Snapshot, theirs: &Snapshot) -> Result<Vec<Kind>> {
    let mut kinds = Vec::new();
    for kind in Kind::ALL {
        if is_only_ours(&layout::template_path(*kind), [ours, base, theirs])? {
            kinds.push(*kind);
        }
    }
    Ok(kinds)
}

/// Whether the file in `ours` differs from both `base` and `theirs`.
pub fn is_only_ours(path: &str, [ours, base, theirs]: [&dyn LedgerView; 3]) -> Result<bool> {
    let bytes = ours.bytes(path)?;
    Ok(bytes != base.bytes(path)? && bytes != theirs.bytes(path)?)
}

/// Warns if this clone's ledger had other settings than the remote's, which replace them. Returns
/// the paths of the changed templates that the clone leaves behind.
pub fn warn_of_lost_settings(
    edit: &mut LedgerEdit,
    ours: &Snapshot,
    base: &Snapshot,
) -> Result<Vec<String>> {
    if edit.tx.meta.settings() != ours.meta().settings() {
        edit.warn(
            "this clone's ledger had other settings; the remote's now apply, and \
             `forgeplan config` shows them",
        );
    }
    let templates = changed_templates(ours, base, edit.ledger())?;
    Ok(templates.into_iter().map(layout::template_path).collect())
}

/// Prints the artifacts that got new numbers.
pub fn print_renumbered(out: &mut TextOutput, moves: &[Renumbered]) {
    for moved in moves {
        say!(out, "Renumbered: {} → {} ({})", moved.from, moved.to, moved.title);
    }
}

/// Prints the claims that were dropped, and where the old ledger is kept.
pub fn print_left_behind(out: &mut TextOutput, claims: &[Claim], backup: &str) {
    out.items(
        "Claims dropped",
        claims.iter().map(|claim| format!("{} ({})", claim.id, claim.agent_id)),
    );
    say!(out, "This clone's old ledger is kept at {backup}");
}

/// Prints the report of a merge.
pub fn print_merge(out: &mut TextOutput, merger: &LedgerMerge) {
    out.items("Added", &merger.added);
    out.items("Brought up to date", &merger.updated);
    print_renumbered(out, &merger.renumbered);
    for Conflict { id, ours_is_in } in &merger.conflicts {
        say!(out, "Conflict: both sides changed {id}; this clone's version is in {ours_is_in}");
    }
    out.items("Only in the old ledger", &merger.not_merged);
    print_left_behind(out, &merger.dropped_claims, &merger.backup);
}

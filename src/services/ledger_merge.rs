//! Adding what this clone's ledger has to the remote's, when a clone joins or a loss is made good.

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
use crate::plan::adopt::{IncomingArtifact, Renumbered, adopt};
use crate::plan::gate;
use crate::working_files::{AfterWrite, FileEdit, Unimported};

/// What became of this clone's own ledger.
#[derive(Default, Serialize)]
pub struct Merger {
    pub added: Vec<Id>,
    /// Those whose edits, status, work or comments were brought over.
    pub updated: Vec<Id>,
    pub renumbered: Vec<Renumbered>,
    pub conflicts: Vec<Conflict>,
    pub dropped_claims: Vec<Claim>,
    /// Paths that are only in the backup, such as those of broken files.
    pub not_merged: Vec<String>,
    pub backup: String,
}

/// Both sides changed the same lines. There the remote's stand, and a note has all of ours.
#[derive(Serialize)]
pub struct Conflict {
    pub id: Id,
    pub ours_is_in: Id,
}

/// The working files with edits, which come along since their artifacts may get other paths.
pub struct Edits(HashMap<Id, WorkingFile>);

impl Edits {
    pub fn read(cx: &Context) -> Result<Self> {
        let local = cx.peek()?;
        let mut files = HashMap::new();
        for summary in Refresher::of(cx).edited(&local, local.catalog()?.all())? {
            files.insert(summary.id().clone(), WorkingFile::read_at(cx, &local, summary.id())?);
        }
        Ok(Self(files))
    }
}

impl Merger {
    /// Adds to the ledger what `ours` has gained since `base`.
    pub fn decide(
        w: &mut LedgerEdit,
        ours: &Snapshot,
        base: &Snapshot,
        edits: &Edits,
    ) -> Result<Self> {
        let mut merger = Self::default();
        // What ours did was done under that ledger's rules.
        w.intent = Intent::Amends;
        let (files, _) = ours.files()?;
        for (path, bytes) in files {
            let name = path.strip_prefix(PICTURES).and_then(|rest| rest.strip_prefix('/'));
            name.and_then(|name| Picture::stored(name, bytes))
                .iter()
                .for_each(|picture| w.tx.put_picture(picture));
        }
        let catalog = ours.catalog()?;
        let their_catalog = w.ledger().catalog()?;
        for id in base.catalog()?.all().iter().map(|summary| summary.id()) {
            if catalog.get(id).is_none() && their_catalog.get(id).is_some() {
                w.warn(format!("{id} was deleted here but not on the remote, so it is back"));
            }
        }
        // An earlier merger may have given some of ours new numbers.
        let moved: HashMap<&str, &Id> = (their_catalog.all().iter())
            .filter_map(|theirs| Some((theirs.record.renumbered_from.as_deref()?, theirs.id())))
            .collect();
        let mut homes = BTreeMap::new();
        let mut arrivals = Vec::new();
        let mut changed = Vec::new();
        for id in catalog.all().iter().map(|summary| summary.id()) {
            let stored = ours.require(id)?;
            let home = *moved.get(stored.artifact.path.as_str()).unwrap_or(&id);
            if home != id {
                homes.insert(id.clone(), home.clone());
            }
            match base.find(id)? {
                Some(common) if common == stored.artifact => {}
                Some(common) if their_catalog.get(home).is_some() => {
                    changed.push((common, stored.artifact))
                }
                _ => arrivals.push(match edits.0.get(id) {
                    Some(file) => {
                        IncomingArtifact::of(w.merge_edits(file, stored.artifact, None)?)
                    }
                    None => IncomingArtifact { artifact: stored.artifact, bytes: stored.bytes },
                }),
            }
        }

        // What the remote has deleted since is a rival, so that our later text gets a number.
        let is_same = |theirs: &Artifact, ours: &Artifact| theirs.document() == ours.document();
        let adoption = adopt(arrivals, &their_catalog, &w.tx.before, &mut w.tx.meta, is_same)?;
        homes.extend(adoption.homes);
        for mut arrival in adoption.added {
            arrival.follow(&homes)?;
            w.tx.put_as_typed(&arrival.artifact, arrival.bytes)?;
            merger.added.push(arrival.artifact.id().clone());
        }
        for (home, IncomingArtifact { artifact, .. }) in adoption.known {
            let ours = at_home(artifact, &homes)?;
            if w.ledger().find(&home)?.is_some_and(|theirs| theirs.body() != ours.body()) {
                merger.keep_in_note(w, &ours)?;
            }
        }
        for (common, ours) in changed {
            merger.merge_artifact(w, &at_home(common, &homes)?, &at_home(ours, &homes)?)?;
        }
        merger.merge_threads(w, ours, base, &homes)?;
        for path in ours.unread_paths()? {
            if ours.bytes(&path)? != w.ledger().bytes(&path)? || !ours.has(&path)? {
                merger.not_merged.push(path);
            }
        }
        merger.renumbered = adoption.renumbered;
        merger.dropped_claims = dropped_claims(ours, w.ledger(), w.now())?;
        Ok(merger)
    }

    /// Brings the working files into line, once the clone follows the remote.
    pub fn conclude(cx: &Context, followed: Followed<(Self, AfterWrite)>) -> Result<Self> {
        let (merger, follow_up) = followed.answer;
        let after = cx.peek()?;
        follow_up.apply(cx, &after);
        Refresher::of(cx).refresh_all(&after)?;
        Ok(Self { backup: followed.backup, ..merger })
    }

    fn merge_artifact(
        &mut self,
        w: &mut LedgerEdit,
        common: &Artifact,
        ours: &Artifact,
    ) -> Result<()> {
        let theirs = w.load(ours.id())?.artifact;
        let edit = FileEdit::between(common, ours);
        let mut merged = match edit.merge(&theirs, None) {
            _ if theirs.document() == common.document() => ours.clone(),
            Ok(merged) => merged.artifact,
            Err(_) => {
                self.keep_in_note(w, ours)?;
                edit.merge(&theirs, Some(Side::Theirs)).map_or(theirs.clone(), |most| most.artifact)
            }
        };
        merged.path = theirs.path.clone();
        merged = with_progress(w, merged, [common, ours, &theirs])?;
        if gate::is_activation(theirs.record(), merged.record()) {
            w.tx.record_force();
        }
        if merged.record().status.is_terminal() {
            tell_approvers(w, &theirs, "It was retired in a ledger that has now joined this one.")?;
        }
        if w.save_quietly(&mut merged)? {
            self.updated.push(merged.id().clone());
        }
        Ok(())
    }

    fn keep_in_note(&mut self, w: &mut LedgerEdit, ours: &Artifact) -> Result<()> {
        let id = ours.id();
        let title =
            shorten(&format!("{id} before a merge: {}", ours.record().title), 100).parse()?;
        let header = ours.document().render_header();
        let header: String = header.lines().map(|line| format!("    {line}\n")).collect();
        let body = format!("Its header was:\n\n{header}\n{}", ours.body());
        let mut note = w.draft(&Unimported::default(), Kind::Note, &title, None, Some(&body))?;
        note.add_link(&Link { target: id.clone(), relation: Relation::Informs.into() })?;
        w.tx.put(&note)?;
        self.conflicts.push(Conflict { id: id.clone(), ours_is_in: note.id().clone() });
        Ok(())
    }

    /// Adds the comments that `ours` has gained since `base`.
    fn merge_threads(
        &mut self,
        w: &mut LedgerEdit,
        ours: &Snapshot,
        base: &Snapshot,
        homes: &BTreeMap<Id, Id>,
    ) -> Result<()> {
        let has_keys = w.ledger().trust()?.has_keys();
        for id in ours.thread_summaries()?.into_iter().map(|thread| thread.id) {
            let home = homes.get(&id).unwrap_or(&id);
            let earlier = base.thread(&id)?.entries().len();
            let mut new = w
                .ledger()
                .thread(home)?
                .lacking(&ours.thread(&id)?, |said| said.number > Some(earlier));
            // A signature counts only in its own place in the history.
            if has_keys {
                let approvals = new.iter_mut().filter(|said| said.kind == CommentKind::Approved);
                approvals.for_each(|said| said.kind = CommentKind::Unsigned.into());
            }
            let items: String = new.iter().map(Comment::render).collect();
            if items.is_empty() {
                continue;
            }
            if !w.tx.append_to_thread(home, &items)? {
                self.not_merged.push(layout::thread_path(&id));
            } else if !self.added.contains(home) && !self.updated.contains(home) {
                self.updated.push(home.clone());
            }
        }
        Ok(())
    }
}

/// The artifact as it reads under the remote's numbers.
fn at_home(artifact: Artifact, homes: &BTreeMap<Id, Id>) -> Result<Artifact> {
    let mut arrival = IncomingArtifact::of(match homes.get(artifact.id()) {
        Some(home) => artifact.renumbered(home)?,
        None => artifact,
    });
    arrival.follow(homes)?;
    Ok(arrival.artifact)
}

/// Adds the keys that only commands change. Where both sides changed one, the remote's stands,
/// unless ours retired the artifact.
fn with_progress(w: &mut LedgerEdit, merged: Artifact, sides: [&Artifact; 3]) -> Result<Artifact> {
    let [_, ours, theirs] = sides;
    let retires = ours.record().status.is_terminal() && !theirs.record().status.is_terminal();
    let mut document = merged.document().clone();
    for key in ["status", "done", "work", "accepted_as", "agent_files"]
        .into_iter()
        .chain(Record::DECISION_KEYS)
    {
        let [was, here, there] = sides.map(|side| side.document().get(key));
        if here == was || here == there {
            continue;
        }
        if there == was || (key == "status" && retires) {
            document.put(key, here.cloned());
        } else {
            w.warn(format!("both sides changed `{key}` of {}; the remote's stands", ours.id()));
        }
    }
    Artifact::new(merged.path, document)
}

/// The kinds whose templates `ours` changed since `base`, to something that `theirs` lacks.
pub fn changed_templates(ours: &Snapshot, base: &Snapshot, theirs: &Snapshot) -> Result<Vec<Kind>> {
    let mut kinds = Vec::new();
    for kind in Kind::ALL {
        if is_only_ours(&layout::template_path(*kind), [ours, base, theirs])? {
            kinds.push(*kind);
        }
    }
    Ok(kinds)
}

pub fn is_only_ours(path: &str, [ours, base, theirs]: [&dyn LedgerView; 3]) -> Result<bool> {
    let bytes = ours.bytes(path)?;
    Ok(bytes != base.bytes(path)? && bytes != theirs.bytes(path)?)
}

/// For a clone that leaves its own settings and templates behind.
pub fn warn_of_lost_settings(
    w: &mut LedgerEdit,
    ours: &Snapshot,
    base: &Snapshot,
) -> Result<Vec<String>> {
    if w.tx.meta.settings() != ours.meta().settings() {
        w.warn(
            "this clone's ledger had other settings; the remote's now hold, and \
             `forgeplan config` shows them",
        );
    }
    let templates = changed_templates(ours, base, w.ledger())?;
    Ok(templates.into_iter().map(layout::template_path).collect())
}

pub fn renumbered(page: &mut TextOutput, moves: &[Renumbered]) {
    for moved in moves {
        say!(page, "Renumbered: {} → {} ({})", moved.from, moved.to, moved.title);
    }
}

pub fn left_behind(page: &mut TextOutput, claims: &[Claim], backup: &str) {
    page.items(
        "Claims dropped",
        claims.iter().map(|claim| format!("{} ({})", claim.id, claim.agent_id)),
    );
    say!(page, "This clone's old ledger is kept at {backup}");
}

pub fn merger(page: &mut TextOutput, merger: &Merger) {
    page.items("Added", &merger.added);
    page.items("Brought up to date", &merger.updated);
    renumbered(page, &merger.renumbered);
    for Conflict { id, ours_is_in } in &merger.conflicts {
        say!(page, "Conflict: both sides changed {id}; this clone's version is in {ours_is_in}");
    }
    page.items("Only in the old ledger", &merger.not_merged);
    left_behind(page, &merger.dropped_claims, &merger.backup);
}

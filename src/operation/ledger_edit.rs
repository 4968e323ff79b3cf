//! `LedgerEdit`, through which a command loads, changes and saves artifacts during one attempt at a
//! write. It reads only the ledger, never the worktree.

use std::collections::BTreeMap;

use super::secret_guard;
use crate::git::text::Side;
use crate::ledger::{Change, Snapshot, StoredArtifact, Transaction};
use crate::model::artifact::heading;
use crate::model::document::front_matter;
use crate::model::hint::prose;
use crate::model::text::{joined, list, one_line, shorten};
use crate::model::time::HOUR;
use crate::model::{
    Agent, Artifact, Depth, Document, Id, Identity, Kind, Record, Result, Slot, Status, Time,
    Title, layout, yaml,
};
use crate::plan::rules::LedgerView;
use crate::plan::section_write::paragraphs;
use crate::plan::template::PlaceholderValues;
use crate::plan::{ArtifactSummary, Catalog, graph};
use crate::services::amendment::{self, Intent};
use crate::working_files::{AfterWrite, FileEdit, Rewritten, Unimported, WorkingFile, pictures};

/// One attempt at a write: a ledger transaction, with helpers that load and save artifacts.
///
/// An attempt may be discarded and repeated on a newer ledger, so changes to working files are only
/// collected here, and are made after the write is stored.
pub struct LedgerEdit<'w, 'a> {
    pub tx: &'w mut Transaction<'a>,
    /// Each artifact as `load` returned it, so that `save` can tell what has changed.
    loaded: BTreeMap<Id, Artifact>,
    /// What to do to the working files once the write is stored.
    after_write: AfterWrite,
    /// The catalog with the link changes that this write has merged so far. It is loaded when
    /// first needed.
    pending_catalog: Option<Catalog>,
    /// Whether the caller means to amend or renew an accepted text, which is otherwise protected.
    pub intent: Intent,
}

impl<'a> LedgerEdit<'_, 'a> {
    /// Runs `decide` on a new edit of `tx`. Returns its change, together with what to do to the
    /// working files afterwards. A change that adds a secret is refused.
    pub fn attempt<T>(
        tx: &mut Transaction<'a>,
        decide: impl FnOnce(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<Change<(T, AfterWrite)>> {
        let after_write = AfterWrite::new(tx.author.agent.clone());
        let mut edit = LedgerEdit {
            tx,
            loaded: BTreeMap::new(),
            after_write,
            pending_catalog: None,
            intent: Intent::Nothing,
        };
        let change = decide(&mut edit)?;
        secret_guard::check_write(edit.tx, change.action())?;
        Ok(change.map(|answer| (answer, edit.after_write)))
    }

    /// Returns the agent that the write is for.
    pub fn who(&self) -> Identity {
        self.tx.author.agent.clone()
    }

    /// Returns the git user who ran the command, unless the agent has that same name.
    pub fn person_behind(&self) -> Option<Agent> {
        self.tx.author.person.clone().filter(|person| *person != self.tx.author.agent.name)
    }

    pub fn now(&self) -> Time {
        self.tx.now
    }

    /// Returns the ledger as it was before this write.
    pub fn ledger(&self) -> &Snapshot<'a> {
        &self.tx.before
    }

    /// Adds a warning, which is shown only if this attempt is the one that counts.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.tx.warn(warning);
    }

    /// Returns the state of the claim on `id` before this write.
    pub fn slot_before(&self, id: &Id) -> Result<Slot> {
        self.tx.before.slot(id, self.tx.now)
    }

    /// Schedules the working files of `id` to be refreshed after the write. `path` is the
    /// artifact's path, if it is known.
    pub fn refresh_afterwards(&mut self, id: &Id, path: Option<&str>) {
        let known_path = self.after_write.named.entry(id.clone()).or_default();
        if let Some(path) = path {
            *known_path = Some(path.to_owned());
        }
    }

    /// Records `body` as the version of the artifact at `path` that the caller last saw, because
    /// they wrote it or are about to be shown it. Their next update is merged from that version.
    pub fn mark_seen(&mut self, path: &str, body: &str) {
        self.after_write.seen.insert(path.to_owned(), body.to_owned());
    }

    /// Takes the next number of `kind`, and builds a draft artifact from `body` or else from the
    /// kind's template. The draft is not stored: the caller completes it and calls `tx.put`.
    pub fn new_draft(
        &mut self,
        unimported: &Unimported,
        kind: Kind,
        title: &Title,
        depth: Option<Depth>,
        body: Option<&str>,
    ) -> Result<Artifact> {
        unimported.check(&self.tx.before)?;
        let id = self.tx.take_id(kind)?;
        let depth = depth.unwrap_or(kind.default_depth());
        let mut document = Document::default();
        document.set("id", &id);
        document.set("kind", kind);
        document.set("title", title);
        document.set("status", Status::Draft);
        document.set("depth", depth);
        document.set("author", self.who().name);
        document.set("written_by", self.person_behind());
        document.set("created_at", self.tx.now);
        let blanks = PlaceholderValues([
            id.to_string(),
            title.to_string(),
            self.tx.now.day().to_string(),
            self.who().name.to_string(),
        ]);
        match (body, self.tx.before.template(kind)?) {
            (Some(text), _) => {
                let body = self.take_front_matter(text, &mut document);
                document.set_body(body)?;
            }
            (None, Some(template)) => {
                template.header(&blanks).for_each(|(key, value)| document.put(key, Some(value)));
                document.set_body(&template.body(&blanks))?;
            }
            (None, None) => {
                document.set_body(&body_with_title(&id, title, kind.template(depth)))?
            }
        }
        let artifact = Artifact::new(layout::artifact_path(&Record::read(&document)?), document)?;
        self.refresh_afterwards(&id, Some(&artifact.path));
        Ok(artifact)
    }

    /// Splits the YAML front matter off `text`, and returns the rest.
    ///
    /// Keys that forgeplan does not manage are copied into `document`. Those that it manages are
    /// changed by flags only, so they are ignored, with a warning if their values differ.
    pub fn take_front_matter<'t>(&mut self, text: &'t str, document: &mut Document) -> &'t str {
        let Some((header, body)) = front_matter(text) else { return text };
        let mut left_out = Vec::new();
        for (key, value) in header {
            let name = key.as_str().unwrap_or_default().to_lowercase();
            let is_decided = document.get("decided_at").is_some()
                && Record::DECISION_KEYS.contains(&name.as_str());
            if !Record::KEYS.contains(&name.as_str()) && !is_decided {
                document.put(key, Some(value));
            } else if name != "updated_at" && document.get(key) != Some(&value) {
                let shown = yaml::render(&value);
                left_out.push(format!("{name}: {}", shorten(one_line(&shown).trim(), 80)));
            }
        }
        if !left_out.is_empty() {
            self.tx.warn(format!(
                "the body's front matter does not set {}; use a flag, or edit the working file",
                joined(left_out, "; ")
            ));
        }
        body
    }

    /// Returns the artifact as the ledger has it, and remembers that version for `save`. Its
    /// working file is refreshed after the write.
    pub fn load(&mut self, id: &Id) -> Result<StoredArtifact> {
        let stored = self.tx.before.require(id)?;
        self.refresh_afterwards(id, Some(&stored.artifact.path));
        self.loaded.insert(id.clone(), stored.artifact.clone());
        Ok(stored)
    }

    /// Loads the artifact, and merges in the edits of its working file, which `save` then records.
    /// Refuses if the caller's web page showed a text that has changed since.
    pub fn load_edited(&mut self, file: &WorkingFile) -> Result<Artifact> {
        let artifact = self.load(&file.id)?.artifact;
        file.shown
            .iter()
            .try_for_each(|shown| shown.check_unchanged(&artifact, "nothing was written"))?;
        self.merge_edits(file, artifact, None)
    }

    /// Returns `artifact` with the edits of its working file merged in, if there are any. `winner`
    /// is the side that wins a conflict; without it, a conflict is an error.
    pub fn merge_edits(
        &mut self,
        file: &WorkingFile,
        artifact: Artifact,
        winner: Option<Side>,
    ) -> Result<Artifact> {
        // After a rewind the ID may belong to a different artifact, which has a different path.
        let Some(file_edit) =
            file.edit.as_ref().filter(|file_edit| file_edit.path == artifact.path)
        else {
            return Ok(artifact);
        };
        let id = artifact.id();
        let mut merged = file_edit.merge(&artifact, winner)?;
        file.pictures.store_for(self.tx, &mut merged.artifact)?;
        if !merged.ignored.is_empty() {
            self.tx.warn(format!(
                "a file cannot change {}, so that edit to {id} is undone; use a command such as `forgeplan accept {id}`",
                list(merged.ignored)
            ));
        }
        for surprise in &merged.surprises {
            self.tx.warn(format!("{}: {surprise}", file_edit.path));
        }
        self.check_new_links(file_edit, &artifact, &merged.artifact)?;
        self.mark_seen(&file_edit.path, Document::parse(file_edit.bytes())?.body());
        self.after_write.recorded.push(file_edit.clone());
        Ok(merged.artifact)
    }

    /// Forgets that the edits of the working file of `id` were merged in, after they could not be
    /// saved. The file then keeps them.
    pub fn keep_unrecorded(&mut self, id: &Id) {
        let AfterWrite { named, recorded, seen, rewritten, .. } = &mut self.after_write;
        let Some(Some(path)) = named.get(id) else { return };
        recorded.retain(|file_edit| file_edit.path != *path);
        rewritten.retain(|change| change.new.path != *path);
        seen.remove(path);
    }

    /// Refuses a working file's edit if its new blocking links or its new container would close a
    /// dependency cycle.
    fn check_new_links(
        &mut self,
        file_edit: &FileEdit,
        old: &Artifact,
        new: &Artifact,
    ) -> Result<()> {
        let id = new.id();
        let mut added = new.record().links.clone();
        added.retain(|link| link.relation.is_blocking() && !old.record().links.contains(link));
        let has_new_container = (&old.record().part_of, &old.record().parent_epic)
            != (&new.record().part_of, &new.record().parent_epic);
        if added.is_empty() && !has_new_container {
            // The edit may have removed a link, whose reverse a later file in this write may add.
            if old.record().links != new.record().links {
                self.pending_catalog()?.overlay(new);
            }
            return Ok(());
        }
        let catalog = self.pending_catalog()?;
        let mut checked =
            added.iter().try_for_each(|link| graph::check_acyclic(catalog, id, &link.target));
        if checked.is_ok() {
            catalog.overlay(new);
            checked = graph::check_can_start(catalog, id);
            if checked.is_err() {
                catalog.overlay(old);
            }
        }
        let fix = prose("take the link out of the file, then: ").step("update").on(id);
        checked.map_err(|error| error.within(&file_edit.path).fix(fix))
    }

    /// Returns the catalog with the link changes that this write has merged so far, and loads it on
    /// first use.
    fn pending_catalog(&mut self) -> Result<&mut Catalog> {
        Ok(match &mut self.pending_catalog {
            Some(catalog) => catalog,
            none => none.insert(self.tx.before.catalog()?),
        })
    }

    /// Refuses an artifact that, once saved, would be inside itself or wait for itself.
    pub fn check_can_start(&self, artifact: &Artifact) -> Result<()> {
        let mut catalog = self.tx.before.catalog()?;
        catalog.overlay(artifact);
        graph::check_can_start(&catalog, artifact.id())
    }

    /// Stores an artifact that was loaded, if it has changed, and returns whether it had. Warns if
    /// another agent has claimed it.
    pub fn save(&mut self, artifact: &mut Artifact) -> Result<bool> {
        let has_changed = self.save_quietly(artifact)?;
        if has_changed {
            self.warn_if_claimed(artifact.id())?;
        }
        Ok(has_changed)
    }

    /// Stores an artifact that was loaded, if it has changed, and returns whether it had. Unlike
    /// `save`, it does not warn of another agent's claim.
    pub fn save_quietly(&mut self, artifact: &mut Artifact) -> Result<bool> {
        if let Some(old) = self.loaded.get(artifact.id()) {
            if old.document().render() == artifact.document().render() {
                return Ok(false);
            }
            amendment::guard(&self.tx.before, old, artifact, self.intent)?;
            // Keep the original author on record. Otherwise they could put another name in the
            // header, and then approve their own text.
            let old_record = old.record();
            let new_record = artifact.record();
            if old_record.author != new_record.author && new_record.written_by.is_none() {
                artifact.set("written_by", &old_record.author)?;
            }
            self.note_agent_files(Some(old), artifact)?;
            if old.body() != artifact.body() {
                pictures::warn_of_missing(self.tx, artifact)?;
            }
            self.after_write.rewritten.push(Rewritten { old: old.clone(), new: artifact.clone() });
        }
        artifact.set("updated_at", next_updated_at(artifact, self.tx.now))?;
        self.tx.put(artifact)?;
        Ok(true)
    }

    /// Records in `agent_files` which of the artifact's listed files no person has listed, if this
    /// write is made under `run`. Only the files that a person has listed are exempt from the
    /// inspection.
    pub fn note_agent_files(&self, old: Option<&Artifact>, new: &mut Artifact) -> Result<()> {
        if !self.tx.author.is_under_run {
            return Ok(());
        }
        let by_person =
            old.map(|old| ArtifactSummary::new(old).files_listed_by_person()).unwrap_or_default();
        let mut added = ArtifactSummary::new(new).files;
        added.retain(|path| !by_person.contains(path));
        new.set("agent_files", added)
    }

    /// Warns if another agent has a live claim on `id`. Claims are advisory, so the change goes
    /// through all the same.
    pub fn warn_if_claimed(&mut self, id: &Id) -> Result<()> {
        let who = self.who();
        if let Some(claim) =
            self.slot_before(id)?.live().filter(|claim| !claim.is_controlled_by(&who))
        {
            let holder = claim.describe_holder(&who);
            self.tx.warn(format!("{id} is claimed by {holder} until {}", claim.expires_at));
        }
        Ok(())
    }
}

/// Returns the `updated_at` for an artifact that is saved at `now`.
///
/// The value grows with every save, even within one second, since it tells which version a working
/// file came from. An earlier value that is an hour or more in the future is not followed.
fn next_updated_at(artifact: &Artifact, now: Time) -> Time {
    let last = artifact.header_text("updated_at").and_then(|text| text.parse::<Time>().ok());
    match last.map(|last| last.plus(1)) {
        Some(just_after) if just_after.since(now) < HOUR => just_after.max(now),
        _ => now,
    }
}

/// Returns a body that consists of the artifact's title heading, followed by `sections`.
pub fn body_with_title(id: &Id, title: &Title, sections: &str) -> String {
    paragraphs(&heading(id, title), sections, "")
}

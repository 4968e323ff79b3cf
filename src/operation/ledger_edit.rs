//! One attempt at a write, as a command sees it. It reads only the ledger, never the worktree.

use std::collections::BTreeMap;

use crate::git::text::Side;
use crate::ledger::{Change, Snapshot, StoredArtifact, Transaction};
use crate::model::artifact::heading;
use crate::model::document::front_matter;
use crate::model::hint::prose;
use crate::model::text::{joined, list, one_line, shorten};
use crate::model::time::HOUR;
use crate::model::{
    Agent, Artifact, Depth, Document, Error, Id, Identity, Kind, Record, Result, Slot, Status,
    Time, Title, layout, yaml,
};
use crate::plan::rules::LedgerView;
use crate::plan::section_write::paragraphs;
use crate::plan::template::Blanks;
use crate::plan::{ArtifactSummary, Catalog, graph};
use crate::runner::log::secrets;
use crate::services::amendment::{self, Intent};
use crate::working_files::{AfterWrite, FileEdit, Rewritten, Unimported, WorkingFile, pictures};

pub struct LedgerEdit<'w, 'a> {
    pub tx: &'w mut Transaction<'a>,
    loaded: BTreeMap<Id, Artifact>,
    follow_up: AfterWrite,
    /// With the links that this write has added so far. It is made when first needed.
    linked: Option<Catalog>,
    pub intent: Intent,
}

impl<'a> LedgerEdit<'_, 'a> {
    pub fn attempt<T>(
        tx: &mut Transaction<'a>,
        decide: impl FnOnce(&mut LedgerEdit) -> Result<Change<T>>,
    ) -> Result<Change<(T, AfterWrite)>> {
        let follow_up = AfterWrite::new(tx.author.agent.clone());
        let mut writing = LedgerEdit {
            tx,
            loaded: BTreeMap::new(),
            follow_up,
            linked: None,
            intent: Intent::Nothing,
        };
        let change = decide(&mut writing)?;
        if writing.tx.author.is_under_run {
            refuse_secrets(writing.tx)?;
        }
        Ok(change.map(|answer| (answer, writing.follow_up)))
    }

    pub fn who(&self) -> Identity {
        self.tx.author.agent.clone()
    }

    /// Who ran the command, by git identity, if the agent goes by another name.
    pub fn person_behind(&self) -> Option<Agent> {
        self.tx.author.person.clone().filter(|person| *person != self.tx.author.agent.name)
    }

    pub fn now(&self) -> Time {
        self.tx.now
    }

    /// As it is before this write.
    pub fn ledger(&self) -> &Snapshot<'a> {
        &self.tx.before
    }

    /// Shown only if this attempt is the one that counts.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.tx.warn(warning);
    }

    pub fn slot(&self, id: &Id) -> Result<Slot> {
        self.tx.before.slot(id, self.tx.now)
    }

    /// Has the ID's working files refreshed after the write.
    pub fn refresh_afterwards(&mut self, id: &Id, path: Option<&str>) {
        let known = self.follow_up.named.entry(id.clone()).or_default();
        if let Some(path) = path {
            *known = Some(path.to_owned());
        }
    }

    /// Notes the body that the caller has written, or is about to be shown.
    pub fn saw(&mut self, path: &str, body: &str) {
        self.follow_up.seen.insert(path.to_owned(), body.to_owned());
    }

    /// Takes the next number and builds a draft, which the caller completes and puts.
    pub fn draft(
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
        let blanks = Blanks([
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
            (None, None) => document.set_body(&titled(&id, title, kind.template(depth)))?,
        }
        let artifact = Artifact::new(layout::artifact_path(&Record::read(&document)?), document)?;
        self.refresh_afterwards(&id, Some(&artifact.path));
        Ok(artifact)
    }

    /// Returns a given text without its header. Keys that mean nothing to us go into `document`;
    /// ours are changed by flags, so the caller is told of any that differ.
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

    /// The artifact as the ledger has it.
    pub fn load(&mut self, id: &Id) -> Result<StoredArtifact> {
        let stored = self.tx.before.require(id)?;
        self.refresh_afterwards(id, Some(&stored.artifact.path));
        self.loaded.insert(id.clone(), stored.artifact.clone());
        Ok(stored)
    }

    /// The artifact with the edits in its working file, which this write then records.
    pub fn load_edited(&mut self, file: &WorkingFile) -> Result<Artifact> {
        let artifact = self.load(&file.id)?.artifact;
        file.shown.iter().try_for_each(|shown| shown.check(&artifact, "nothing was written"))?;
        self.merge_edits(file, artifact, None)
    }

    pub fn merge_edits(
        &mut self,
        file: &WorkingFile,
        artifact: Artifact,
        winner: Option<Side>,
    ) -> Result<Artifact> {
        // An ID that a rewind gave to another artifact has another path.
        let Some(edit) = file.edit.as_ref().filter(|edit| edit.path == artifact.path) else {
            return Ok(artifact);
        };
        let id = artifact.id();
        let mut merged = edit.merge(&artifact, winner)?;
        file.pictures.show_in(self.tx, &mut merged.artifact)?;
        if !merged.ignored.is_empty() {
            self.tx.warn(format!(
                "a file cannot change {}, so that edit to {id} is undone; commands such as \
                 `forgeplan activate {id}` do it",
                list(merged.ignored)
            ));
        }
        for surprise in &merged.surprises {
            self.tx.warn(format!("{}: {surprise}", edit.path));
        }
        self.check_new_links(edit, &artifact, &merged.artifact)?;
        self.saw(&edit.path, Document::parse(edit.bytes())?.body());
        self.follow_up.recorded.push(edit.clone());
        Ok(merged.artifact)
    }

    /// A file is no way to close a cycle.
    fn check_new_links(&mut self, edit: &FileEdit, old: &Artifact, new: &Artifact) -> Result<()> {
        let id = new.id();
        let mut added = new.record().links.clone();
        added.retain(|link| link.relation.is_blocking() && !old.record().links.contains(link));
        let has_moved = (&old.record().part_of, &old.record().parent_epic)
            != (&new.record().part_of, &new.record().parent_epic);
        if added.is_empty() && !has_moved {
            // It may have lost a link, which a later file in this write can then reverse.
            if old.record().links != new.record().links {
                self.linked_catalog()?.overlay(new);
            }
            return Ok(());
        }
        let catalog = self.linked_catalog()?;
        let mut checked =
            added.iter().try_for_each(|link| graph::check_acyclic(catalog, id, &link.target));
        if checked.is_ok() {
            catalog.overlay(new);
            checked = graph::check_can_start(catalog, id).inspect_err(|_| _ = catalog.overlay(old));
        }
        let fix = prose("take the link out of the file, then: ").step("update").on(id);
        checked.map_err(|error| error.within(&edit.path).fix(fix))
    }

    fn linked_catalog(&mut self) -> Result<&mut Catalog> {
        Ok(match &mut self.linked {
            Some(catalog) => catalog,
            none => none.insert(self.tx.before.catalog()?),
        })
    }

    /// Refuses an artifact that, as it is about to be, is inside itself or waits for itself.
    pub fn check_can_start(&self, artifact: &Artifact) -> Result<()> {
        let mut catalog = self.tx.before.catalog()?;
        catalog.overlay(artifact);
        graph::check_can_start(&catalog, artifact.id())
    }

    /// Stores an artifact that was loaded, if it has changed, and says whether it had.
    pub fn save(&mut self, artifact: &mut Artifact) -> Result<bool> {
        let has_changed = self.save_quietly(artifact)?;
        if has_changed {
            self.warn_if_held(artifact.id())?;
        }
        Ok(has_changed)
    }

    /// With no word about who holds it.
    pub fn save_quietly(&mut self, artifact: &mut Artifact) -> Result<bool> {
        if let Some(old) = self.loaded.get(artifact.id()) {
            if old.document().render() == artifact.document().render() {
                return Ok(false);
            }
            amendment::guard(&self.tx.before, old, artifact, self.intent)?;
            // Or the author could approve, after putting another name in the header.
            let was = old.record();
            let is = artifact.record();
            if was.author != is.author && is.written_by.is_none() {
                artifact.set("written_by", &was.author)?;
            }
            self.note_agent_files(Some(old), artifact)?;
            if old.body() != artifact.body() {
                pictures::warn_of_missing(self.tx, artifact)?;
            }
            self.follow_up.rewritten.push(Rewritten { old: old.clone(), new: artifact.clone() });
        }
        // It always grows, even within a second, since it tells which version a file came from.
        let last = artifact.text("updated_at").and_then(|text| text.parse::<Time>().ok());
        let just_after =
            last.map(|last| last.plus(1)).filter(|next| next.since(self.tx.now) < HOUR);
        artifact.set("updated_at", just_after.map_or(self.tx.now, |next| next.max(self.tx.now)))?;
        self.tx.put(artifact)?;
        Ok(true)
    }

    /// Under `run`, notes the files that the write adds to an artifact's list. Only those that a
    /// person has listed are exempt from the inspection.
    pub fn note_agent_files(&self, old: Option<&Artifact>, new: &mut Artifact) -> Result<()> {
        if !self.tx.author.is_under_run {
            return Ok(());
        }
        let by_person =
            old.map(|old| ArtifactSummary::of(old).files_listed_by_person()).unwrap_or_default();
        let mut added = ArtifactSummary::of(new).files;
        added.retain(|path| !by_person.contains(path));
        new.set("agent_files", added)
    }

    /// Claims are advisory: a change to another's artifact goes through, and names the holder.
    pub fn warn_if_held(&mut self, id: &Id) -> Result<()> {
        let who = self.who();
        if let Some(claim) = self.slot(id)?.live().filter(|claim| !claim.answers_to(&who)) {
            let holder = claim.holder(&who);
            self.tx.warn(format!("{id} is claimed by {holder} until {}", claim.expires_at));
        }
        Ok(())
    }
}

pub fn titled(id: &Id, title: &Title, sections: &str) -> String {
    paragraphs(&heading(id, title), sections, "")
}

/// Refuses a write that would add a secret to the ledger, which is shared and permanent.
fn refuse_secrets(tx: &Transaction) -> Result<()> {
    let secrets = secrets();
    for (path, bytes) in tx.written_files() {
        let text = String::from_utf8_lossy(bytes);
        for found in secrets.find(&text) {
            let before = tx.before.bytes(path)?.unwrap_or_default();
            if memchr::memmem::find(&before, found.value).is_none() {
                let message = format!("the text has {}, so nothing was written", found.kind);
                return Err(
                    Error::invalid(message).fix("leave the secret out, and run the command again")
                );
            }
        }
    }
    Ok(())
}

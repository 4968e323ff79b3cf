//! The `import` command, which adds another tool's records, a ForgePlan 0.31 workspace or a backup
//! to the ledger.

mod existing;
mod report;

use std::collections::HashSet;
use std::path::PathBuf;

use crate::importers::backup::Backup;
use crate::importers::input::ImportInput;
use crate::importers::{
    self, AlreadyImported, Converted, GuessedStatus, LeftOut, ParsedSource, StatusMapping,
    UnknownStatus, backup, input,
};
use crate::ledger::Snapshot;
use crate::model::meta::REVIEW;
use crate::model::thread::Comment;
use crate::model::{Artifact, Record, Status};
use crate::operation::prelude::*;
use crate::operation::secret_guard;
use crate::plan::gate::{self, GateFacts};
use crate::plan::id_collisions::{Adoption, IncomingArtifact, Renumbered, adopt, is_same};
use crate::plan::{ArtifactSummary, Catalog, graph, markdown_links};

#[derive(Args, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// A folder of ADRs, a Markdown checklist, Backlog.md's or ForgePlan's folder, beads' issues.jsonl, or a JSON export
    #[arg(required = true)]
    path: Option<PathBuf>,
    /// A JSON export, as text
    #[arg(skip)]
    data: Option<String>,
    /// Overwrite what was imported before
    #[arg(long)]
    #[serde(default)]
    force: bool,
    /// What a status of the source means, such as 'Released=done'; may be repeated
    #[arg(long, value_name = "WORD=STATUS")]
    #[serde(default)]
    status: Vec<String>,
    /// Report, but write nothing
    #[arg(long)]
    #[serde(default)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

/// The outcome of `import`: counts of what was imported, and all that needs a second look.
#[derive(Default, Serialize)]
pub struct Imported {
    /// The tool that the records came from: forgeplan, adr, checklist, backlog or beads.
    source: &'static str,
    imported: usize,
    /// How many records the ledger had already, and were left as they are.
    skipped: usize,
    relations_imported: usize,
    comments_imported: usize,
    renumbered: Vec<Renumbered>,
    /// The cycles of blocking links that the ledger has after the import.
    cycles: Vec<Vec<Id>>,
    /// The artifacts that came in as active although the gate would refuse them. The commit is then
    /// marked as forced.
    ungated: Vec<Id>,
    /// The stubs that an export called active, and that came in as drafts.
    demoted: Vec<Id>,
    /// The open work that is assigned to someone, as it was in the source.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    assigned: Vec<Id>,
    /// The artifacts of a ForgePlan folder whose headers had to be translated.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    translated: Vec<Id>,
    /// The paths whose source files are wholly in the ledger now, though perhaps in other bytes.
    #[serde(skip)]
    taken_in: HashSet<String>,
    guessed: Vec<GuessedStatus>,
    left_out: Vec<LeftOut>,
    /// The statuses and types that were not understood. Their records are put on hold.
    unknown: Vec<UnknownStatus>,
    /// The artifacts from an earlier import whose statuses `--status` has now corrected.
    corrected: Vec<Id>,
    /// Every warning about a record, of which only the first few are shown.
    remarks: Vec<String>,
    /// Whether an empty ledger took a backup whole.
    restored: bool,
    dry_run: bool,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("import", "Import ADRs, a checklist, Backlog.md, beads or ForgePlan")
            .examples(&[
                "import docs/adr --dry-run",
                "import specs/001-cart/tasks.md",
                "import .beads/issues.jsonl",
            ])
            .tool(Toolset::All, Effect::Alters, "Import ADRs, Backlog.md, beads or ForgePlan.");
    type Outcome = Imported;

    /// Reads and parses the source, and then imports it in one write, or with `--dry-run` only
    /// reports. Afterwards every working file is refreshed.
    fn run(&self, cx: &Context) -> Result<Answer<Imported>> {
        let meanings =
            self.status.iter().map(|text| text.parse()).collect::<Result<Vec<StatusMapping>>>()?;
        let mut input = match (&self.path, &self.data) {
            (Some(path), None) => input::from_path(cx, &cx.resolve_path(path), self.force)?,
            (None, Some(data)) => input::from_text(cx, data, self.force)?,
            _ => return Err(Error::invalid("give either a `path` or `data`")),
        };
        match &mut input {
            ImportInput::Foreign(_, source) => source.apply(&meanings),
            ImportInput::Artifacts { .. } if meanings.is_empty() => {}
            ImportInput::Artifacts { .. } => {
                return Err(Error::invalid("--status is for ADRs, Backlog.md and beads"));
            }
        }
        let decide = |edit: &mut LedgerEdit| self.decide(edit, &input);
        let imported = if self.dry_run {
            cx.rehearse(cx.read()?, &self.acting, decide)?
        } else {
            if let ImportInput::Artifacts { backup: Some(backup), .. } = &input {
                // A backup may take several commits. A dry run comes first, so that nothing is
                // written if the last of them would be refused.
                cx.rehearse(cx.read()?, &self.acting, decide)?;
                backup.prepare(cx, &self.acting)?;
            }
            let written = cx.write(&self.acting, None, decide)?;
            if let Ok(after) = &written.after
                && let Err(error) = refresh_files(cx, after, &input, &written.answer.taken_in)
            {
                cx.warn(format!("the import is stored, but its working files are not: {error}"));
            }
            written.answer
        };
        let next = match imported.source {
            _ if !imported.unknown.is_empty() => self.hint_to_explain(&imported.unknown),
            _ if self.dry_run => prose("run it again without --dry-run"),
            "adr" => step("list").with("kind", "adr"),
            "checklist" | "backlog" | "beads" => step("board"),
            _ => step("health"),
        };
        Ok(Answer::new(Imported { dry_run: self.dry_run, ..imported }, next))
    }
}

impl Request {
    pub fn from_path(path: &str) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }

    /// Returns the command that repeats this import, with a `--status` for each of the first five
    /// words that were not understood.
    fn hint_to_explain(&self, unknown: &[UnknownStatus]) -> Hint {
        let asked = unknown.iter().take(5).map(|unknown| format!("{}=<status>", unknown.word));
        let path = self.path.as_ref().map_or("<path>".into(), |path| path.to_string_lossy());
        prose("say what they mean: ")
            .step("import")
            .on(path)
            .with_any("status", self.status.iter().cloned().chain(asked))
    }

    /// Stores the input's new artifacts, deals with those that the ledger has already, and returns
    /// the report. Restoring a backup into an empty ledger is recorded as a join.
    fn decide(&self, edit: &mut LedgerEdit, input: &ImportInput) -> Result<Change<Imported>> {
        let catalog = edit.ledger().catalog()?;
        let mut imported = Imported::default();
        let (added, known) = match input {
            ImportInput::Artifacts { arrivals, demoted, left_out, backup, .. } => {
                imported.source = "forgeplan";
                imported.left_out = left_out.clone();
                adopt_artifacts(
                    edit,
                    &catalog,
                    arrivals,
                    demoted,
                    backup.as_deref(),
                    &mut imported,
                )?
            }
            ImportInput::Foreign(tool, source) => {
                imported.source = tool;
                convert_foreign(edit, &catalog, source, self.force, &mut imported)?
            }
        };

        for IncomingArtifact { artifact, bytes } in &added {
            edit.tx.put_as_typed(artifact, bytes.clone())?;
            imported.imported += 1;
            imported.relations_imported += artifact.record().links.len();
            if !imported.restored && artifact.record().work().assigned.is_some() {
                edit.tx.meta.require(REVIEW);
                imported.assigned.push(artifact.id().clone());
            }
        }
        if let ImportInput::Artifacts { originals, .. } = input {
            for IncomingArtifact { artifact, bytes } in &added {
                if originals.get(&artifact.path).is_some_and(|original| original != bytes) {
                    imported.translated.push(artifact.id().clone());
                }
                imported.taken_in.insert(artifact.path.clone());
            }
            for artifact in &known {
                if edit.ledger().find(artifact.id())?.as_ref() == Some(artifact) {
                    imported.taken_in.insert(artifact.path.clone());
                }
            }
        }
        existing::reconcile(edit, known, self.force, &mut imported)?;
        secret_guard::warn_of_secrets(edit.tx)?;
        let arrived = added.iter().map(|arrival| ArtifactSummary::new(&arrival.artifact));
        let catalog =
            Catalog::new(catalog.all().iter().cloned().chain(arrived).collect(), Vec::new());
        imported.cycles = graph::order(&catalog).cycles;
        if imported.restored {
            // A backup's statuses and verdicts come from another ledger, and only a join may add
            // those.
            let subject = format!("restore {} from a backup", count(imported.imported, "artifact"));
            return Ok(Change::new(Action::Join, subject, imported));
        }
        imported.ungated = note_ungated(edit, &catalog, &added)?;
        let subject = match imported.imported {
            0 => "import changes to earlier records".into(),
            added => format!("import {}", count(added, "artifact")),
        };
        Ok(Change::new(Action::Import, subject, imported))
    }
}

/// Refreshes every working file after an import. A source file that lies where its working file
/// belongs, and that was `taken_in`, has no edits, however it differs from what is stored.
fn refresh_files(
    cx: &Context,
    after: &Snapshot,
    input: &ImportInput,
    taken_in: &HashSet<String>,
) -> Result<usize> {
    if let (ImportInput::Artifacts { originals, .. }, Some(workdir)) = (input, cx.workdir()) {
        for (path, bytes) in originals.iter().filter(|(path, _)| taken_in.contains(*path)) {
            let noted = workdir.note_imported(path, bytes);
            noted.map_err(|error| Error::storage(format_args!("take over {path}"), error))?;
        }
    }
    Refresher::new(cx).refresh_all(after)
}

/// Gives ForgePlan's artifacts their IDs in this ledger, and stores what else a `backup` has. An
/// empty ledger takes a backup whole, with its settings.
///
/// Returns the artifacts that are new, and those that the ledger has under the same ID. Neither are
/// stored yet.
fn adopt_artifacts(
    edit: &mut LedgerEdit,
    catalog: &Catalog,
    arrivals: &[IncomingArtifact],
    demoted: &[(Id, GuessedStatus)],
    backup: Option<&Backup>,
    imported: &mut Imported,
) -> Result<(Vec<IncomingArtifact>, Vec<Artifact>)> {
    if let Some(backup) = backup
        && backup::is_empty(edit.ledger())?
    {
        imported.restored = true;
        backup.restore_meta(edit)?;
    }
    let adoption = adopt(arrivals.to_vec(), catalog, &edit.tx.before, &mut edit.tx.meta, is_same)?;
    if let Some(backup) = backup {
        add_backup_extras(edit, backup, &adoption, imported)?;
    }
    if !adoption.added.is_empty() {
        (imported.demoted, imported.guessed) = demoted.iter().cloned().unzip();
    }
    imported.renumbered = adoption.renumbered;
    let mut known = Vec::new();
    for (id_in_ledger, arrival) in adoption.existing {
        if id_in_ledger == *arrival.artifact.id() {
            known.push(arrival.artifact);
        } else {
            // An earlier import renumbered it. The arrival still has its old ID, so it is skipped.
            imported.skipped += 1;
        }
    }
    Ok((adoption.added, known))
}

/// Returns the IDs of the `added` artifacts that are active although the gate would refuse them,
/// and marks the commit as forced if there are any.
fn note_ungated(
    edit: &mut LedgerEdit,
    catalog: &Catalog,
    added: &[IncomingArtifact],
) -> Result<Vec<Id>> {
    let mut ungated = Vec::new();
    for IncomingArtifact { artifact, .. } in added {
        if artifact.record().status != Status::Active {
            continue;
        }
        let has_evidence = catalog.evidence(artifact.record()).next().is_some();
        let facts = GateFacts::load(artifact, edit.ledger(), has_evidence)?;
        if !gate::obstacles(artifact, &facts).is_empty() {
            ungated.push(artifact.id().clone());
            edit.tx.record_force();
        }
    }
    Ok(ungated)
}

/// Stores a backup's threads and pictures, and reports each of its files that is left out.
fn add_backup_extras(
    edit: &mut LedgerEdit,
    backup: &Backup,
    adoption: &Adoption,
    imported: &mut Imported,
) -> Result<()> {
    let (comments, refused) = match imported.restored {
        true => (backup.restore_threads(edit)?, Vec::new()),
        false => backup.add_comments(edit, &adoption.added, &adoption.new_ids)?,
    };
    backup.add_pictures(edit);
    imported.comments_imported = comments;
    for file in backup.left_out.iter().chain(&refused) {
        edit.warn(format!("left out {}: {}", file.file, file.reason));
        imported.left_out.push(file.clone());
    }
    Ok(())
}

/// Converts another tool's records to artifacts, stores their comments and pictures, and corrects
/// the statuses that `--status` has explained.
///
/// Returns the artifacts that are new, and those that an earlier import brought and that were not
/// corrected. Neither are stored yet.
fn convert_foreign(
    edit: &mut LedgerEdit,
    catalog: &Catalog,
    source: &ParsedSource,
    overwrites: bool,
    imported: &mut Imported,
) -> Result<(Vec<IncomingArtifact>, Vec<Artifact>)> {
    let deleted: HashSet<Id> = edit.ledger().deleted_ids()?.into_iter().collect();
    let imported_before = earlier_artifacts(edit.ledger(), catalog, &deleted)?;
    let broken: HashSet<Id> = catalog
        .broken
        .iter()
        .filter_map(|file| Id::leading(file.path.rsplit('/').next()?))
        .collect();
    let is_taken =
        |id: &Id| catalog.get(id).is_some() || deleted.contains(id) || broken.contains(id);
    let Converted { added, known, renumbered, guessed, warnings } =
        importers::convert(source, &imported_before, is_taken, &mut edit.tx.meta, edit.tx.now)?;

    imported.left_out = source.left_out.clone();
    imported.guessed = [&source.guessed[..], &guessed].concat();
    imported.renumbered = renumbered;
    imported.unknown = source.unknown();
    imported.remarks = [&source.warnings[..], &warnings].concat();
    imported.remarks.iter().take(report::MAX_LINES).for_each(|warning| edit.warn(warning));
    if let Some(more @ 1..) = imported.remarks.len().checked_sub(report::MAX_LINES) {
        edit.warn(format!(
            "there are {more} more such warnings; --json has them all, under `remarks`"
        ));
    }
    let mut arrivals = Vec::new();
    for (artifact, comments) in added {
        add_pictures(edit, source, &artifact);
        imported.comments_imported += add_comments(edit, artifact.id(), &comments)?;
        arrivals.push(IncomingArtifact::new(artifact));
    }
    let mut unchanged = Vec::new();
    for AlreadyImported { artifact, mut comments, is_explained } in known {
        let id = artifact.id();
        if catalog.get(id).is_some() && !comments.is_empty() {
            drop_existing_comments(edit.ledger(), id, &mut comments)?;
            imported.comments_imported += add_comments(edit, id, &comments)?;
        }
        if overwrites {
            add_pictures(edit, source, &artifact);
        }
        if is_explained && correct_status(edit, &artifact)? {
            imported.corrected.push(id.clone());
        } else {
            unchanged.push(artifact);
        }
    }
    Ok((arrivals, unchanged))
}

/// Returns the artifacts that a record may have been imported as before: those with an
/// `imported_id`, and the `deleted` ones.
fn earlier_artifacts(
    ledger: &Snapshot,
    catalog: &Catalog,
    deleted: &HashSet<Id>,
) -> Result<Vec<Artifact>> {
    let mut artifacts = Vec::new();
    for summary in catalog.all().iter().filter(|summary| summary.record.imported_id.is_some()) {
        artifacts.push(ledger.artifact_at(&summary.path)?);
    }
    for id in deleted.iter().filter(|id| catalog.get(id).is_none()) {
        artifacts.extend(ledger.find_deleted(id).ok().flatten());
    }
    Ok(artifacts)
}

/// Removes from `comments` those that the thread of `id` has already, by author, time and text.
fn drop_existing_comments(ledger: &Snapshot, id: &Id, comments: &mut Vec<Comment>) -> Result<()> {
    let thread: Vec<Comment> = ledger.thread(id)?.entries().flatten().collect();
    let is_same = |one: &Comment, other: &Comment| {
        (&one.author, one.at, one.text.trim()) == (&other.author, other.at, other.text.trim())
    };
    comments.retain(|new| !thread.iter().any(|old| is_same(old, new)));
    Ok(())
}

/// Stores those of the source's pictures that the artifact's body shows.
fn add_pictures(edit: &mut LedgerEdit, source: &ParsedSource, artifact: &Artifact) {
    let shown = markdown_links::stored_pictures(artifact.body());
    for picture in source.pictures.iter().filter(|picture| shown.contains(&picture.name)) {
        edit.tx.put_picture(picture);
    }
}

/// Appends `comments` to the thread of `id`, and returns how many there was room for.
fn add_comments(edit: &mut LedgerEdit, id: &Id, comments: &[Comment]) -> Result<usize> {
    for (added, comment) in comments.iter().enumerate() {
        if !edit.tx.append_to_thread(id, &comment.render())? {
            edit.warn(format!("the thread of {id} is full, so some comments are left out"));
            return Ok(added);
        }
    }
    Ok(comments.len())
}

/// Replaces an artifact from an earlier import with `arrival`, whose status `--status` has now
/// explained, and returns whether it did. It does nothing if the status is the same, or if someone
/// has changed the artifact in this ledger.
fn correct_status(edit: &mut LedgerEdit, arrival: &Artifact) -> Result<bool> {
    let Some(existing) = edit.ledger().find(arrival.id())? else { return Ok(false) };
    let lifecycle = |record: &Record| {
        (
            record.status.clone(),
            record.is_rejected,
            record.done.is_some(),
            record.work().hold.is_some(),
        )
    };
    let old = existing.record();
    let new = arrival.record();
    if lifecycle(old) == lifecycle(new)
        || old.updated_at != new.updated_at
        || existing.body() != arrival.body()
    {
        return Ok(false);
    }
    edit.tx.meta.require(REVIEW);
    edit.tx.record_force();
    edit.tx.put(arrival)?;
    Ok(true)
}

//! `import`: another tool's records, a ForgePlan 0.31 workspace, or a backup.

mod report;

use std::collections::HashSet;
use std::path::PathBuf;

use crate::importers::backup::Backup;
use crate::importers::input::Input;
use crate::importers::{
    self, Converted, Guess, Known, LeftOut, Meaning, ParsedSource, Unknown, backup, input,
};
use crate::model::meta::REVIEW;
use crate::model::text::sample;
use crate::model::thread::Comment;
use crate::model::{Artifact, Record, Status};
use crate::operation::prelude::*;
use crate::plan::adopt::{Adoption, IncomingArtifact, Renumbered, adopt, is_same};
use crate::plan::gate::{self, GateFacts};
use crate::plan::{ArtifactSummary, Catalog, graph, markdown_links};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// A folder of ADRs, Backlog.md's or ForgePlan's folder, beads' issues.jsonl, or a JSON export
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

#[derive(Default, Serialize)]
pub struct Imported {
    /// forgeplan, adr, backlog or beads.
    source: &'static str,
    imported: usize,
    skipped: usize,
    relations_imported: usize,
    comments_imported: usize,
    renumbered: Vec<Renumbered>,
    cycles: Vec<Vec<Id>>,
    /// Active, though the gate would refuse them. The commit is marked as forced.
    ungated: Vec<Id>,
    /// Stubs that an export called active.
    demoted: Vec<Id>,
    guessed: Vec<Guess>,
    left_out: Vec<LeftOut>,
    /// The statuses and types that were not understood. Their records are held.
    unknown: Vec<Unknown>,
    /// Those that an earlier import brought, and whose statuses `--status` has now put right.
    corrected: Vec<Id>,
    /// Every warning about a record, of which only the first few are shown.
    remarks: Vec<String>,
    /// Whether an empty ledger took a backup whole.
    restored: bool,
    dry_run: bool,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("import", "Import ADRs, or the records of Backlog.md, beads or ForgePlan")
            .examples(&["import docs/adr --dry-run", "import .beads/issues.jsonl"])
            .tool(Toolset::All, Effect::Alters, "Import ADRs, Backlog.md, beads or ForgePlan.");
    type Outcome = Imported;

    fn run(&self, cx: &Context) -> Result<Answer<Imported>> {
        let meanings =
            self.status.iter().map(|text| text.parse()).collect::<Result<Vec<Meaning>>>()?;
        let mut input = match (&self.path, &self.data) {
            (Some(path), None) => input::from_path(cx, &cx.resolve(path), self.force)?,
            (None, Some(data)) => input::from_text(cx, data, self.force)?,
            _ => return Err(Error::invalid("give either a `path` or `data`")),
        };
        match &mut input {
            Input::Foreign(_, reading) => reading.apply(&meanings),
            Input::Artifacts { .. } if meanings.is_empty() => {}
            Input::Artifacts { .. } => {
                return Err(Error::invalid("--status is for ADRs, Backlog.md and beads"));
            }
        }
        let decide = |edit: &mut LedgerEdit| self.decide(edit, &input);
        let imported = if self.dry_run {
            cx.rehearse(cx.read()?, &self.acting, decide)?
        } else {
            if let Input::Artifacts { backup: Some(backup), .. } = &input {
                // What would be refused in the last commit is refused before the first.
                cx.rehearse(cx.read()?, &self.acting, decide)?;
                backup.prepare(cx, &self.acting)?;
            }
            let written = cx.write(&self.acting, None, decide)?;
            if let Ok(after) = &written.after
                && let Err(error) = Refresher::of(cx).refresh_all(after)
            {
                cx.warn(format!("the import is stored, but its working files are not: {error}"));
            }
            written.answer
        };
        let next = match imported.source {
            _ if !imported.unknown.is_empty() => self.again_with(&imported.unknown),
            _ if self.dry_run => prose("run it again without --dry-run"),
            "adr" => step("list").with("kind", "adr"),
            "backlog" | "beads" => step("board"),
            _ => step("health"),
        };
        Ok(Answer::new(Imported { dry_run: self.dry_run, ..imported }, next))
    }
}

impl Request {
    fn again_with(&self, unknown: &[Unknown]) -> Hint {
        let asked = unknown.iter().take(5).map(|unknown| format!("{}=<status>", unknown.word));
        let path = self.path.as_ref().map_or("<path>".into(), |path| path.to_string_lossy());
        prose("say what they mean: ")
            .step("import")
            .on(path)
            .with_any("status", self.status.iter().cloned().chain(asked))
    }

    fn decide(&self, edit: &mut LedgerEdit, input: &Input) -> Result<Change<Imported>> {
        let catalog = edit.ledger().catalog()?;
        let mut imported = Imported::default();
        let (added, known) = match input {
            Input::Artifacts { arrivals, demoted, left_out, backup } => {
                imported.restored = backup.is_some() && backup::is_empty(edit.ledger())?;
                if let Some(backup) = backup.as_ref().filter(|_| imported.restored) {
                    backup.restore_meta(edit)?;
                }
                let adoption =
                    adopt(arrivals.clone(), &catalog, &edit.tx.before, &mut edit.tx.meta, is_same)?;
                imported.source = "forgeplan";
                imported.left_out = left_out.clone();
                if let Some(backup) = backup {
                    take_backup(edit, backup, &adoption, &mut imported)?;
                }
                if !adoption.added.is_empty() {
                    (imported.demoted, imported.guessed) = demoted.iter().cloned().unzip();
                }
                imported.renumbered = adoption.renumbered;
                // One that was renumbered before still has its old ID in it, and is left as it is.
                let (known, moved): (Vec<_>, Vec<_>) = adoption
                    .known
                    .into_iter()
                    .partition(|(home, arrival)| home == arrival.artifact.id());
                imported.skipped = moved.len();
                (adoption.added, known.into_iter().map(|(_, arrival)| arrival.artifact).collect())
            }
            Input::Foreign(tool, reading) => {
                imported.source = tool;
                take_foreign(edit, &catalog, reading, self.force, &mut imported)?
            }
        };

        for IncomingArtifact { artifact, bytes } in &added {
            edit.tx.put_as_typed(artifact, bytes.clone())?;
            imported.imported += 1;
            imported.relations_imported += artifact.record().links.len();
        }
        self.meet_known(edit, known, &mut imported)?;
        let arrived = added.iter().map(|arrival| ArtifactSummary::of(&arrival.artifact));
        let catalog =
            Catalog::new(catalog.all().iter().cloned().chain(arrived).collect(), Vec::new());
        imported.cycles = graph::order(&catalog).cycles;
        if imported.restored {
            // Its statuses and verdicts were reached in another ledger, which only a join may bring.
            let subject = format!("restore {} from a backup", count(imported.imported, "artifact"));
            return Ok(Change::new(Action::Join, subject, imported));
        }
        for IncomingArtifact { artifact, .. } in
            added.iter().filter(|arrival| arrival.artifact.record().status == Status::Active)
        {
            let has_evidence = catalog.evidence(artifact.record()).next().is_some();
            if !gate::obstacles(artifact, &GateFacts::of(artifact, edit.ledger(), has_evidence)?)
                .is_empty()
            {
                imported.ungated.push(artifact.id().clone());
                edit.tx.record_force();
            }
        }
        let subject = format!("import {}", count(imported.imported, "artifact"));
        Ok(Change::new(Action::Import, subject, imported))
    }

    fn meet_known(
        &self,
        edit: &mut LedgerEdit,
        known: Vec<Artifact>,
        imported: &mut Imported,
    ) -> Result<()> {
        let mut differing = Vec::new();
        let mut moved_on = Vec::new();
        let standing = |artifact: &Artifact| {
            (artifact.record().status.clone(), artifact.record().done.is_some())
        };
        for artifact in known {
            let resident = edit.ledger().find(artifact.id())?;
            if resident.as_ref().is_some_and(|resident| resident.body() != artifact.body()) {
                differing.push(artifact.id().clone());
            }
            if resident.as_ref().is_some_and(|resident| standing(resident) != standing(&artifact)) {
                moved_on.push(artifact.id().clone());
            }
            match self.force && resident.is_some() && overwrite(edit, artifact)? {
                true => {
                    imported.imported += 1;
                    edit.tx.record_force();
                }
                false => imported.skipped += 1,
            }
        }
        if !moved_on.is_empty() {
            edit.warn(format!(
                "the ledger's status of {} differs, and was kept; an import never changes one",
                sample(&moved_on)
            ));
        }
        if !self.force && !differing.is_empty() {
            edit.warn(format!(
                "the ledger's text of {} differs, and was kept; --force overwrites it",
                sample(&differing)
            ));
        }
        Ok(())
    }
}

fn take_backup(
    edit: &mut LedgerEdit,
    backup: &Backup,
    adoption: &Adoption,
    imported: &mut Imported,
) -> Result<()> {
    let (comments, refused) = match imported.restored {
        true => (backup.restore_threads(edit)?, Vec::new()),
        false => backup.add_comments(edit, &adoption.added, &adoption.homes)?,
    };
    backup.add_pictures(edit);
    imported.comments_imported = comments;
    for file in backup.unfit.iter().chain(&refused) {
        edit.warn(format!("left out {}: {}", file.file, file.reason));
        imported.left_out.push(file.clone());
    }
    Ok(())
}

/// Writes the threads, and returns the artifacts that are new and those that are known.
fn take_foreign(
    edit: &mut LedgerEdit,
    catalog: &Catalog,
    reading: &ParsedSource,
    overwrites: bool,
    imported: &mut Imported,
) -> Result<(Vec<IncomingArtifact>, Vec<Artifact>)> {
    let before = edit.ledger();
    let deleted: HashSet<Id> = before.deleted_ids()?.into_iter().collect();
    let mut residents = Vec::new();
    for summary in catalog.all().iter().filter(|summary| summary.record.imported_id.is_some()) {
        residents.push(before.artifact_at(&summary.path)?);
    }
    for id in deleted.iter().filter(|id| catalog.get(id).is_none()) {
        residents.extend(before.find_deleted(id).ok().flatten());
    }
    let broken: HashSet<Id> = catalog
        .broken
        .iter()
        .filter_map(|file| Id::leading(file.path.rsplit('/').next()?))
        .collect();
    let is_taken =
        |id: &Id| catalog.get(id).is_some() || deleted.contains(id) || broken.contains(id);
    let Converted { added, known, renumbered, guessed, warnings } =
        importers::convert(reading, &residents, is_taken, &mut edit.tx.meta, edit.tx.now)?;

    imported.left_out = reading.left_out.clone();
    imported.guessed = [&reading.guessed[..], &guessed].concat();
    imported.renumbered = renumbered;
    imported.unknown = reading.unknown();
    imported.remarks = [&reading.warnings[..], &warnings].concat();
    imported.remarks.iter().take(report::MOST_LINES).for_each(|warning| edit.warn(warning));
    if let Some(more @ 1..) = imported.remarks.len().checked_sub(report::MOST_LINES) {
        edit.warn(format!(
            "there are {more} more such warnings; --json has them all, under `remarks`"
        ));
    }
    let mut arrivals = Vec::new();
    for (artifact, comments) in added {
        add_pictures(edit, reading, &artifact);
        imported.comments_imported += add_comments(edit, artifact.id(), &comments)?;
        arrivals.push(IncomingArtifact::of(artifact));
    }
    let mut unchanged = Vec::new();
    for Known { artifact, mut comments, is_explained } in known {
        let id = artifact.id();
        if catalog.get(id).is_some() && !comments.is_empty() {
            let thread: Vec<Comment> = edit.ledger().thread(id)?.entries().flatten().collect();
            let is_same = |one: &Comment, other: &Comment| {
                (&one.author, one.at, one.text.trim())
                    == (&other.author, other.at, other.text.trim())
            };
            comments.retain(|new| !thread.iter().any(|old| is_same(old, new)));
            imported.comments_imported += add_comments(edit, id, &comments)?;
        }
        if overwrites {
            add_pictures(edit, reading, &artifact);
        }
        if is_explained && correct(edit, &artifact)? {
            imported.corrected.push(id.clone());
        } else {
            unchanged.push(artifact);
        }
    }
    Ok((arrivals, unchanged))
}

fn add_pictures(edit: &mut LedgerEdit, reading: &ParsedSource, artifact: &Artifact) {
    let shown = markdown_links::stored_pictures(artifact.body());
    for picture in reading.pictures.iter().filter(|picture| shown.contains(&picture.name)) {
        edit.tx.put_picture(picture);
    }
}

/// Returns how many there was room for.
fn add_comments(edit: &mut LedgerEdit, id: &Id, comments: &[Comment]) -> Result<usize> {
    for (added, comment) in comments.iter().enumerate() {
        if !edit.tx.append_to_thread(id, &comment.render())? {
            edit.warn(format!("the thread of {id} is full, so some comments are left out"));
            return Ok(added);
        }
    }
    Ok(comments.len())
}

/// Gives a record the status that its word has turned out to mean, unless someone has changed it here.
fn correct(edit: &mut LedgerEdit, arrival: &Artifact) -> Result<bool> {
    let Some(resident) = edit.ledger().find(arrival.id())? else { return Ok(false) };
    let standing = |record: &Record| {
        (
            record.status.clone(),
            record.is_rejected,
            record.done.is_some(),
            record.work().hold.is_some(),
        )
    };
    let old = resident.record();
    let new = arrival.record();
    if standing(old) == standing(new)
        || old.updated_at != new.updated_at
        || resident.body() != arrival.body()
    {
        return Ok(false);
    }
    edit.tx.meta.require(REVIEW);
    edit.tx.record_force();
    edit.tx.put(arrival)?;
    Ok(true)
}

/// Replaces the content of an artifact, and leaves its place in the lifecycle alone.
fn overwrite(edit: &mut LedgerEdit, arrival: Artifact) -> Result<bool> {
    let resident = edit.load(arrival.id())?.artifact;
    let mut document = arrival.document().clone();
    for key in crate::working_files::merge::PROTECTED {
        document.put(key, resident.document().get(key).cloned());
    }
    Ok(document != *resident.document()
        && edit.save(&mut Artifact::new(resident.path, document)?)?)
}

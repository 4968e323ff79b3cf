//! `import`: a ForgePlan 0.31 folder or JSON export, in one commit.

use crate::model::surprises::surprises;
use crate::model::text::{count, decode, list, one_line, sample};
use crate::model::{Artifact, Document, Status};
use crate::plan::gate::Case;
use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::model::bundle::Bundle;
use crate::model::layout::ROOT;
use crate::ops::prelude::*;
use crate::plan::adopt::{Arrival, Renumbered, adopt, is_same};
use crate::plan::rules::Past;
use crate::plan::{Summary, gate, graph};
use crate::workdir::folder;

const MAX_EXPORT_BYTES: u64 = 100 << 20;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// A .forgeplan folder, or a JSON export
    #[arg(required = true)]
    path: Option<PathBuf>,
    /// A JSON export, as text
    #[arg(skip)]
    data: Option<String>,
    /// Overwrite what was imported before
    #[arg(long)]
    #[serde(default)]
    force: bool,
    /// Report, but write nothing
    #[arg(long)]
    #[serde(default)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    acting: Acting,
}

#[derive(Default, Serialize)]
pub struct Imported {
    pub imported: usize,
    pub skipped: usize,
    pub relations_imported: usize,
    pub renumbered: Vec<Renumbered>,
    pub cycles: Vec<Vec<Id>>,
    /// Active, though the gate would refuse them. The commit is marked as forced.
    pub ungated: Vec<Id>,
    /// Stubs that an export called active.
    pub demoted: Vec<Id>,
    pub dry_run: bool,
}

impl Operation for Request {
    type Outcome = Imported;

    fn run(&self, cx: &Context) -> Result<Answer<Imported>> {
        let (arrivals, demoted) =
            match (self.path.as_ref().map(|path| cx.resolve(path)), &self.data) {
                (Some(path), None) if path.is_dir() => (read_folder(cx, &path)?, Vec::new()),
                (Some(path), None) => self.unpack(cx, &read_export(&path)?)?,
                (None, Some(data)) => self.unpack(cx, data)?,
                _ => return Err(Error::invalid("give either a `path` or `data`")),
            };
        let decide = |w: &mut Writing| self.decide(w, arrivals.clone());
        let imported = if self.dry_run {
            cx.rehearse(cx.read()?, &self.acting, decide)?
        } else {
            let written = cx.write(&self.acting, None, decide)?;
            if let Ok(after) = &written.after
                && let Err(error) = Copies::of(cx).refresh_all(after)
            {
                cx.warn(format!("the import is stored, but its working files are not: {error}"));
            }
            written.answer
        };
        let next = if self.dry_run { "run it again without --dry-run" } else { "forgeplan health" };
        let demoted = if imported.imported == 0 { Vec::new() } else { demoted };
        Ok(Answer::new(Imported { dry_run: self.dry_run, demoted, ..imported }, next))
    }
}

impl Request {
    fn unpack(&self, cx: &Context, text: &str) -> Result<(Vec<Arrival>, Vec<Id>)> {
        let (mut arrivals, mut demoted) = (Vec::new(), Vec::new());
        let (artifacts, remarks) = Bundle::unpack(text)?;
        remarks.into_iter().for_each(|remark| cx.warn(remark));
        for mut artifact in artifacts {
            let record = artifact.record();
            if !self.force
                && record.status == Status::Active
                && record.kind.is_some_and(|kind| kind.is_gated())
                && Summary::of(&artifact).is_stub
            {
                artifact.set("status", Status::Draft)?;
                demoted.push(artifact.id().clone());
            }
            arrivals.push(Arrival::of(artifact));
        }
        Ok((arrivals, demoted))
    }

    fn decide(&self, w: &mut Writing, arrivals: Vec<Arrival>) -> Result<Change<Imported>> {
        let mut catalog = w.tx.before.catalog()?;
        let adoption = adopt(arrivals, &catalog, &w.tx.before, &mut w.tx.meta, is_same)?;
        let mut imported = Imported {
            imported: adoption.added.len(),
            renumbered: adoption.renumbered,
            ..Imported::default()
        };
        for Arrival { artifact, bytes } in &adoption.added {
            w.tx.put_as_typed(artifact, bytes.clone())?;
            imported.relations_imported += catalog.overlay(artifact).record.links.len();
        }
        let mut differing = Vec::new();
        for (home, Arrival { artifact, .. }) in adoption.known {
            let resident = w.tx.before.find(&home)?.filter(|_| home == *artifact.id());
            differing.extend(
                resident
                    .filter(|resident| resident.body() != artifact.body())
                    .map(|_| home.clone()),
            );
            match self.force
                && home == *artifact.id()
                && w.tx.before.exists(&home)?
                && overwrite(w, artifact)?
            {
                true => imported.imported += 1,
                false => imported.skipped += 1,
            }
        }
        if !self.force && !differing.is_empty() {
            w.tx.warn(format!(
                "the ledger's text of {} differs, and was kept; --force overwrites it",
                sample(&differing)
            ));
        }
        let active = adoption
            .added
            .iter()
            .map(|arrival| &arrival.artifact)
            .filter(|artifact| artifact.record().status == Status::Active);
        for artifact in active {
            let has_evidence = catalog.evidence(artifact.record()).next().is_some();
            if !gate::obstacles(artifact, &Case::of(artifact, &w.tx.before, has_evidence)?)
                .is_empty()
            {
                imported.ungated.push(artifact.id().clone());
            }
        }
        imported.cycles = graph::order(&catalog).cycles;
        if !imported.ungated.is_empty() {
            w.tx.record_force();
        }
        let subject = format!("import {}", count(imported.imported, "artifact"));
        Ok(Change::new(Action::Import, subject, imported))
    }
}

/// Replaces the content of an artifact, and leaves its place in the lifecycle alone.
fn overwrite(w: &mut Writing, arrival: Artifact) -> Result<bool> {
    let resident = w.load(arrival.id())?.artifact;
    let mut document = arrival.document().clone();
    for key in crate::workdir::merge::PROTECTED {
        document.put(key, resident.document().get(key).cloned());
    }
    Ok(document != *resident.document() && w.save(&mut Artifact::new(resident.path, document)?)?)
}

fn read_export(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_EXPORT_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::unusable_file(format_args!("read {}", path.display()), error))?;
    if bytes.len() as u64 > MAX_EXPORT_BYTES {
        return Err(Error::invalid(format!("{} is over the limit of 100 MiB", path.display())));
    }
    decode(&bytes).map(String::from).map_err(|error| error.within(path.display()))
}

/// Takes the folder itself or the project that holds it. One broken file stops the whole import.
fn read_folder(cx: &Context, path: &Path) -> Result<Vec<Arrival>> {
    let root = Some(path.join(ROOT)).filter(|inner| inner.is_dir()).unwrap_or(path.to_owned());
    let (paths, mut arrivals, mut faults) = (folder::files_in(&root), Vec::new(), Vec::new());
    for (done, path) in paths.iter().enumerate() {
        cx.store.progress.advanced("reading", done as u64, paths.len() as u64);
        let inside = &path[ROOT.len() + 1..];
        let file = root.join(inside);
        if !folder::is_artifact(&file, path) {
            continue;
        }
        let bytes = folder::read_file(&file)
            .map_err(|error| Error::invalid(error.to_string()))
            .map(Option::unwrap_or_default);
        match bytes.and_then(|bytes| {
            let mut artifact = Artifact::parse_strictly(path, &bytes)?;
            Ok(if artifact.respell_status()? {
                Arrival::of(artifact)
            } else {
                Arrival { artifact, bytes }
            })
        }) {
            Ok(arrival) => arrivals.push(arrival),
            Err(error) => faults.push(one_line(&error.within(inside).message)),
        }
    }
    if !faults.is_empty() {
        let message = format!(
            "nothing was imported, because of {}: {}",
            count(faults.len(), "broken file"),
            sample(&faults)
        );
        return Err(Error::invalid(message)
            .fix("mend or move them, and import again")
            .with("broken", faults));
    }
    for Arrival { artifact, .. } in &arrivals {
        for surprise in surprises(artifact.document(), &Document::default()) {
            cx.warn(format!("{}: {surprise}", artifact.path));
        }
    }
    warn_of_left_out(cx, &root, &arrivals);
    if arrivals.is_empty() {
        return Err(Error::invalid(format!("{} holds no artifacts", root.display()))
            .fix("name a .forgeplan folder or a JSON export"));
    }
    Ok(arrivals)
}

fn warn_of_left_out(cx: &Context, root: &Path, arrivals: &[Arrival]) {
    const NAMED: usize = 50;
    let taken: HashSet<&str> =
        arrivals.iter().map(|arrival| arrival.artifact.path.as_str()).collect();
    let mut left_out = folder::markdown_under(root);
    left_out.retain(|path| !taken.contains(format!("{ROOT}/{path}").as_str()));
    if !left_out.is_empty() {
        cx.warn(format!(
            "left out {}, for want of an ID or of a place one folder down: {}",
            count(left_out.len(), "Markdown file"),
            list(left_out.iter().take(NAMED).map(|path| one_line(path)))
        ));
    }
}

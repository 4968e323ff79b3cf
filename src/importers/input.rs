//! Reads whatever `import` was given, a path or a text, before the write begins.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::backup::Backup;
use super::detect::{self, Source};
use super::record::CHECKLIST;
use super::{
    GuessedStatus, LeftOut, ParsedSource, SourceFile, adr, backlog, beads, checklist, forgeplan,
};
use crate::git::code;
use crate::model::bundle::{Bundle, Unpacked};
use crate::model::header_warnings::header_warnings;
use crate::model::hint::{prose, step};
use crate::model::layout::{self, ROOT, is_markdown};
use crate::model::picture::PICTURES;
use crate::model::text::{count, list, one_line, sample};
use crate::model::{Artifact, Document, Error, Id, Result, Status};
use crate::operation::context::Context;
use crate::plan::ArtifactSummary;
use crate::plan::id_collisions::IncomingArtifact;
use crate::services::output_folder::{self, OTHER_FILES};
use crate::working_files::folder::{self, read_export};
use crate::working_files::pictures;

/// What an import has read.
pub enum ImportInput {
    /// Artifacts that are in our format already: ForgePlan's, or one of our own exports.
    Artifacts {
        arrivals: Vec<IncomingArtifact>,
        /// The stubs that ForgePlan's export called active, and that come in as drafts.
        demoted: Vec<(Id, GuessedStatus)>,
        left_out: Vec<LeftOut>,
        backup: Option<Box<Backup>>,
        /// The bytes of each file that was read from a folder, by its path in the ledger.
        originals: HashMap<String, Vec<u8>>,
    },
    /// Another tool's records, with the name of the tool.
    Foreign(&'static str, ParsedSource),
}

/// Reads a folder or an export's file, and detects its format. With `keeps_stubs`, an unfilled
/// template that ForgePlan's export calls active stays active.
pub fn from_path(cx: &Context, path: &Path, keeps_stubs: bool) -> Result<ImportInput> {
    if path.is_file() && is_markdown(&path.to_string_lossy()) {
        return read_checklist(cx, path);
    }
    if !path.is_dir() {
        let text = read_export(path)?;
        return match path.extension().is_some_and(|ending| ending == "jsonl")
            || beads::is_export(&text)
        {
            true => checked_input("beads", with_source_name(cx, path, beads::read(&text)), path),
            false => from_text(cx, &text, keeps_stubs),
        };
    }
    cx.store.progress.waiting("the files to be read");
    let decisions =
        |root: &Path| adr::read(&detect::files_under(root), place_in_worktree(cx, root).as_deref());
    let mut folders = Vec::new();
    let (tool, mut parsed, root) = match detect::recognise(path) {
        Source::ForgePlan(root) => return read_folder(cx, &root),
        Source::Beads(file) => ("beads", beads::read(&read_export(&file)?), file),
        Source::Checklist(file) => return read_checklist(cx, &file),
        Source::BeadsDatabase => {
            let fix =
                prose("run `bd export -o issues.jsonl`, then: ").step("import").on("issues.jsonl");
            return Err(Error::invalid(
                "this beads keeps its issues in a database, and has no export",
            )
            .fix(fix));
        }
        Source::Backlog(root) => {
            let config = detect::read_text(&root.join("config.yml"));
            ("backlog", backlog::read(&detect::files_under(&root), &config), root)
        }
        Source::Decisions(root) => ("adr", decisions(&root), root),
        Source::Packages(root, named) => {
            let mut parsed = ParsedSource::default();
            for folder in named {
                parsed.add_folder(&folder, decisions(&root.join(&folder)));
                folders.push(root.join(folder));
            }
            ("adr", parsed, root)
        }
    };
    if folders.is_empty() {
        folders.push(root.clone());
    }
    if root.is_dir() {
        parsed.fill_missing_dates(|| code::first_committed(&root));
        take_pictures(cx, &root, &mut parsed);
        let real = root.canonicalize().unwrap_or_default();
        let folder = real.strip_prefix(repository_of(&real)).unwrap_or(&real);
        parsed.folder = folder.to_string_lossy().into_owned();
    }
    for other in detect::others_in(path, &folders) {
        parsed
            .leave_out(other.trim_end_matches("/tasks"), "it is another source; import it by name");
    }
    checked_input(tool, with_source_name(cx, &root, parsed), &root)
}

/// Reads a Markdown file as a checklist of tasks. Any other record is refused by itself.
fn read_checklist(cx: &Context, path: &Path) -> Result<ImportInput> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let shown_as = place_in_worktree(cx, path).unwrap_or(name);
    let file = SourceFile { path: shown_as.clone(), bytes: Ok(read_export(path)?.into_bytes()) };
    if let Some(parsed) =
        checklist::read(&file, &shown_as).map_err(|error| error.within(&shown_as))?
    {
        return checked_input(CHECKLIST, with_source_name(cx, path, parsed), path);
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let message = "this is no checklist of tasks; other records refer to each other, so they come in by the folder";
    Err(Error::invalid(message).fix(step("import").on(folder.to_string_lossy()).flag("dry-run")))
}

/// Notes in `parsed` where it was read from, so that a later import can tell two projects apart. A
/// source outside this worktree is named by the last two parts of its path, since the rest is
/// particular to this machine.
fn with_source_name(cx: &Context, path: &Path, mut parsed: ParsedSource) -> ParsedSource {
    let real = path.canonicalize().unwrap_or_default();
    let names = real.iter().map(|name| name.to_string_lossy()).filter(|name| name != ".beads");
    let names: Vec<_> = names.collect();
    let end = names[names.len().saturating_sub(2)..].join("/");
    parsed.source = Some(place_in_worktree(cx, path).map_or(end, |place| format!("/{place}")));
    parsed
}

/// Reads the pictures that the records show into `parsed`. A picture must lie in the source's
/// folder or its repository, so that a record cannot pull in any file of this machine.
fn take_pictures(cx: &Context, root: &Path, parsed: &mut ParsedSource) {
    let Ok(root) = root.canonicalize() else { return };
    let repository_root = repository_of(&root);
    let taken = RefCell::new(HashSet::new());
    parsed.take_pictures(|record, address| {
        cx.store.progress.waiting("the pictures to be read");
        // An address may be relative to the record, to Backlog.md's folder or to the repository.
        let starts =
            [root.join(record).with_file_name(""), root.clone(), repository_root.to_owned()];
        let mut files = starts
            .iter()
            .filter_map(|start| start.join(address.trim_start_matches('/')).canonicalize().ok());
        let fault =
            |what: &str| Error::invalid(format!("the picture {} {what}", one_line(address)));
        let file = files.next().ok_or_else(|| fault("is missing"))?;
        if !file.starts_with(repository_root) {
            return Err(fault("lies outside the source"));
        }
        let picture = pictures::read(&file)
            .map_err(|_| fault("is over 5 MiB, or is not a PNG, JPEG, GIF, WebP or SVG"))?;
        taken.borrow_mut().insert(file);
        Ok(picture)
    });
    parsed.left_out.retain(|left| !taken.borrow().contains(&root.join(&left.file)));
}

/// Returns the top of the repository that a folder is in, or else the folder itself.
fn repository_of(folder: &Path) -> &Path {
    folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(folder)
}

/// Returns a folder's path from the root of our worktree, or `None` if it is outside.
fn place_in_worktree(cx: &Context, folder: &Path) -> Option<String> {
    let repository_root = cx.repo().worktree()?.canonicalize().ok()?;
    let folder = folder.canonicalize().ok()?;
    Some(folder.strip_prefix(repository_root).ok()?.to_string_lossy().into_owned())
}

/// Reads the text of an export: beads' issues, or a JSON export of ForgePlan or of ours.
pub fn from_text(cx: &Context, text: &str, keeps_stubs: bool) -> Result<ImportInput> {
    if beads::is_export(text) {
        return checked_input("beads", beads::read(text), Path::new("the text"));
    }
    let mut arrivals = Vec::new();
    let mut demoted = Vec::new();
    let bundle = Bundle::parse(text)?;
    let files = bundle.files()?;
    let (artifacts, remarks) = bundle.unpack()?;
    let is_ours = artifacts.iter().any(|unpacked| unpacked.is_from_ledger);
    remarks.into_iter().for_each(|remark| cx.warn(remark));
    for Unpacked { mut artifact, bytes, is_from_ledger, status_as_given } in artifacts {
        let record = artifact.record();
        let is_decided =
            record.status == Status::Active && record.kind.is_some_and(|kind| kind.is_gated());
        if !keeps_stubs && !is_from_ledger && is_decided && ArtifactSummary::new(&artifact).is_stub
        {
            artifact.set("status", Status::Draft)?;
            let file = artifact.id().to_string();
            let taken_as = Status::Draft.to_string();
            demoted.push((
                artifact.id().clone(),
                GuessedStatus { file, said: status_as_given, taken_as },
            ));
            arrivals.push(IncomingArtifact::new(artifact));
        } else {
            arrivals.push(IncomingArtifact { artifact, bytes });
        }
    }
    if !is_ours {
        forgeplan::translate(&mut arrivals)?;
    }
    let backup = files.map(|files| Backup::read(files, &arrivals)).transpose()?.map(Box::new);
    Ok(ImportInput::Artifacts {
        arrivals,
        demoted,
        left_out: Vec::new(),
        backup,
        originals: HashMap::new(),
    })
}

/// Returns another tool's records as an `ImportInput`, or an error if a file is broken or there are no
/// records.
fn checked_input(tool: &'static str, parsed: ParsedSource, path: &Path) -> Result<ImportInput> {
    refuse_broken(&parsed.broken)?;
    if parsed.is_empty() {
        let is_other_markup = |left: &&LeftOut| {
            [".adoc", ".asciidoc", ".rst", ".org", ".txt"]
                .iter()
                .any(|ending| left.file.ends_with(ending))
        };
        let error = match parsed.left_out.iter().find(is_other_markup) {
            Some(left) => {
                Error::invalid(format!("only Markdown records are read, and not {}", left.file))
                    .fix("convert them first, as with pandoc")
            }
            None => nothing_in(path),
        };
        return Err(error.with("left_out", &parsed.left_out));
    }
    Ok(ImportInput::Foreign(tool, parsed))
}

/// Fails if any file is broken. One broken file stops the whole import, since other records may
/// refer to it.
fn refuse_broken(faults: &[String]) -> Result<()> {
    if faults.is_empty() {
        return Ok(());
    }
    let message = format!(
        "nothing was imported, because of {}: {}",
        count(faults.len(), "broken file"),
        sample(faults)
    );
    Err(Error::invalid(message).fix("fix or move them, and import again").with("broken", faults))
}

fn nothing_in(path: &Path) -> Error {
    Error::invalid(format!("{} has no artifacts", path.display()))
        .fix("name a folder of ADRs, a checklist, Backlog.md's or ForgePlan's folder, beads' issues.jsonl, or a JSON export")
}

/// Reads a folder that is laid out like `.forgeplan/`: a ForgePlan workspace, or one of our own
/// exports.
fn read_folder(cx: &Context, root: &Path) -> Result<ImportInput> {
    let paths = folder::files_in(root);
    let mut arrivals = Vec::new();
    let mut originals = HashMap::new();
    let mut faults = Vec::new();
    let others = root.join(OTHER_FILES);
    let with_pictures = || {
        let mut files = folder::read_all(&others)?;
        if root.join(PICTURES).is_dir() {
            let pictures = folder::read_all(&root.join(PICTURES))?;
            files.extend(
                pictures.into_iter().map(|(name, bytes)| (format!("{PICTURES}/{name}"), bytes)),
            );
        }
        Ok(files)
    };
    let files = others.is_dir().then(with_pictures).transpose();
    let files = files
        .map_err(|error| Error::unusable_file(format_args!("read {}", others.display()), error))?;
    for (done, path) in paths.iter().enumerate() {
        cx.store.progress.advanced("reading", done as u64, paths.len() as u64);
        let inside = layout::without_root(path);
        let file = root.join(inside);
        if file.starts_with(&others) || !folder::is_artifact(&file, path) {
            continue;
        }
        let bytes = folder::read_file(&file)
            .map_err(|error| Error::invalid(error.to_string()))
            .map(Option::unwrap_or_default);
        match bytes.and_then(|bytes| {
            let mut artifact = Artifact::parse(path, &bytes)?;
            originals.insert(path.clone(), bytes.clone());
            Ok(if artifact.respell_status()? {
                IncomingArtifact::new(artifact)
            } else {
                IncomingArtifact { artifact, bytes }
            })
        }) {
            Ok(arrival) => arrivals.push(arrival),
            Err(error) => faults.push(one_line(&error.within(inside).message)),
        }
    }
    if files.is_none() && !root.join(output_folder::EXPORT_LIST).exists() {
        forgeplan::translate(&mut arrivals)?;
    }
    for IncomingArtifact { artifact, .. } in &arrivals {
        let Err(unknown) = artifact.check_values(None) else { continue };
        let fault = one_line(&unknown.within(layout::without_root(&artifact.path)).message);
        // In a backup, a newer forgeplan may have written the value.
        if files.is_some() {
            cx.warn(format!("{fault}; it is kept as it is"))
        } else {
            faults.push(fault)
        }
    }
    faults.sort();
    refuse_broken(&faults)?;
    for IncomingArtifact { artifact, .. } in &arrivals {
        for surprise in header_warnings(artifact.document(), &Document::default()) {
            cx.warn(format!("{}: {surprise}", artifact.path));
        }
    }
    let left_out = warn_of_left_out(cx, root, &arrivals);
    let backup = files.map(|files| Backup::read(files, &arrivals)).transpose()?.map(Box::new);
    if arrivals.is_empty() && backup.is_none() {
        return Err(nothing_in(root));
    }
    Ok(ImportInput::Artifacts { arrivals, demoted: Vec::new(), left_out, backup, originals })
}

/// Warns of the Markdown files under `root` that did not become artifacts, and returns them.
fn warn_of_left_out(cx: &Context, root: &Path, arrivals: &[IncomingArtifact]) -> Vec<LeftOut> {
    const NAMED: usize = 50;
    let taken: HashSet<&str> =
        arrivals.iter().map(|arrival| arrival.artifact.path.as_str()).collect();
    let mut left_out = folder::markdown_under(root);
    left_out.retain(|path| !taken.contains(format!("{ROOT}/{path}").as_str()));
    left_out.retain(|path| !Path::new(path).starts_with(OTHER_FILES));
    left_out.retain(|path| {
        path != output_folder::INDEX || !root.join(output_folder::EXPORT_LIST).exists()
    });
    if !left_out.is_empty() {
        cx.warn(format!(
            "left out {}, for want of an ID or of a place one folder down: {}",
            count(left_out.len(), "Markdown file"),
            list(left_out.iter().take(NAMED).map(|path| one_line(path)))
        ));
    }
    let reason = "it has no ID, or is not one folder down";
    left_out.iter().map(|file| LeftOut { file: one_line(file), reason: reason.into() }).collect()
}

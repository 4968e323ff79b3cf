//! Detects which tool's records a folder holds, and reads the folder's files.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use serde_yaml::Value;

use super::SourceFile;
use super::markdown::MAX_RECORD_BYTES;
use crate::model::layout::{self, META, ROOT, is_markdown};
use crate::model::text::normalize;
use crate::model::{Kind, yaml};
use crate::working_files::folder;

/// The tool that a folder's records come from, with the place where they are.
pub enum Source {
    ForgePlan(PathBuf),
    Backlog(PathBuf),
    /// An export of beads, with the path of its file of issues.
    Beads(PathBuf),
    /// A project that uses beads, but has no export.
    BeadsDatabase,
    /// A feature of spec-kit or a change of OpenSpec, with the path of its checklist.
    Checklist(PathBuf),
    /// A folder of architecture decision records.
    Decisions(PathBuf),
    /// A project, and the folders of decisions that its settings name.
    Packages(PathBuf, Vec<String>),
}

const DECISION_FOLDERS: [&str; 5] =
    ["docs/adr", "doc/adr", "docs/adrs", "docs/decisions", "docs/architecture/decisions"];

/// Returns the other places in a project that hold records, apart from those that are being
/// imported (`taken`). The report names them, so that the user can import them too.
pub fn others_in(project: &Path, taken: &[PathBuf]) -> Vec<String> {
    let usual = ["backlog/tasks", ".beads/issues.jsonl"].into_iter().chain(DECISION_FOLDERS);
    let places: BTreeSet<String> = usual.map(String::from).chain(named_folders(project)).collect();
    let is_other =
        |place: &PathBuf| place.exists() && !taken.iter().any(|taken| place.starts_with(taken));
    places.into_iter().filter(|place| is_other(&project.join(place))).collect()
}

/// Returns the folders in which a project may keep decisions: those that its settings name, and then
/// the usual ones.
pub fn decision_folders(project: &Path) -> Vec<String> {
    let usual = DECISION_FOLDERS.into_iter().chain([
        "adr",
        "adrs",
        "decisions",
        "doc/decisions",
        "doc/architecture/decisions",
        "docs/architecture/adr",
    ]);
    named_folders(project).into_iter().chain(usual.map(String::from)).collect()
}

/// Returns the folders of decisions that the settings of adr-tools or log4brains name, if they are
/// inside the project.
fn named_folders(project: &Path) -> Vec<String> {
    let settings: Value =
        yaml::parse(&read_text(&project.join(".log4brains.yml"))).unwrap_or_default();
    let packages = settings["project"]["packages"].as_sequence().into_iter().flatten();
    let owners = std::iter::once(&settings["project"]).chain(packages);
    let adr_dir = read_text(&project.join(".adr-dir"));
    let named =
        owners.filter_map(|owner| owner["adrFolder"].as_str()).chain(adr_dir.lines().next());
    let tidy = named.map(|folder| folder.trim().trim_start_matches("./").trim_end_matches('/'));
    let is_inside = |folder: &&str| {
        let mut parts = Path::new(folder).components();
        !folder.is_empty()
            && parts.all(|part| matches!(part, Component::Normal(_)))
            && project.join(folder).is_dir()
    };
    let mut seen = BTreeSet::new();
    tidy.filter(is_inside).filter(|folder| seen.insert(*folder)).map(String::from).collect()
}

/// Returns the text of a small file, or an empty text if it cannot be read.
pub fn read_text(file: &Path) -> String {
    normalize(&String::from_utf8_lossy(&folder::read_file(file).ok().flatten().unwrap_or_default()))
}

/// Detects the source at `path`, which may be the folder of records or the project that holds it.
pub fn recognise(path: &Path) -> Source {
    let inside =
        |names: &[&str]| names.iter().map(|name| path.join(name)).collect::<Vec<_>>().into_iter();
    if path
        .join(crate::services::output_folder::OTHER_FILES)
        .join(layout::without_root(META))
        .is_file()
    {
        return Source::ForgePlan(path.to_owned());
    }
    // A project's own working files are not what it wants to import.
    let plan = path.join(ROOT);
    if plan.is_dir() && !crate::working_files::ignore::is_ours(&plan) {
        return Source::ForgePlan(plan);
    }
    if let Some(backlog) = inside(&["", "backlog", ".backlog"]).find(|folder| is_backlog(folder)) {
        return Source::Backlog(backlog);
    }
    if let Some(issues) =
        inside(&["issues.jsonl", ".beads/issues.jsonl"]).find(|file| file.is_file())
    {
        return Source::Beads(issues);
    }
    match &named_folders(path)[..] {
        [] => {}
        [only] => return Source::Decisions(path.join(only)),
        several => return Source::Packages(path.to_owned(), several.to_vec()),
    }
    if path.ends_with(ROOT) || has_artifacts(path) {
        return Source::ForgePlan(path.to_owned());
    }
    match inside(&DECISION_FOLDERS).find(|folder| folder.is_dir()) {
        Some(decisions) => Source::Decisions(decisions),
        None if path.ends_with(".beads") || path.join(".beads").is_dir() => Source::BeadsDatabase,
        None if is_feature(path) => Source::Checklist(path.join("tasks.md")),
        None if plan.is_dir() => Source::ForgePlan(plan),
        None => Source::Decisions(path.to_owned()),
    }
}

/// Whether a folder has a `tasks.md`, and no numbered decision records beside it.
fn is_feature(path: &Path) -> bool {
    let is_numbered = |name: &String| {
        name.trim_start_matches(['a', 'd', 'r', 'A', 'D', 'R', '-'])
            .starts_with(|c: char| c.is_ascii_digit())
    };
    path.join("tasks.md").is_file() && !folder::markdown_under(path).iter().any(is_numbered)
}

fn lowercase_text(file: &Path) -> String {
    read_text(file).to_lowercase()
}

/// Whether a folder has Backlog.md's settings, or tasks that look like Backlog.md's.
fn is_backlog(root: &Path) -> bool {
    let is_task = |name: &String| {
        name.contains(" - ")
            || lowercase_text(&root.join("tasks").join(name)).contains("\ncreated_date:")
    };
    let config = root.join("config.yml");
    (config.is_file() && lowercase_text(&config).contains("project_name:"))
        || folder::markdown_under(&root.join("tasks")).iter().take(20).any(is_task)
}

/// Whether a folder looks like a ForgePlan workspace. That is so if a file in one of its subfolders
/// has a header with an ID, and either states its kind or lies in its kind's folder.
fn has_artifacts(root: &Path) -> bool {
    folder::files_in(root).iter().any(|path| {
        let inside = &path[ROOT.len() + 1..];
        let is_placed =
            Kind::ALL.iter().any(|kind| inside.split('/').next() == Some(kind.folder()));
        let file = root.join(inside);
        folder::is_artifact(&file, path) && {
            let text = lowercase_text(&file);
            text.contains("\nkind:")
                || (is_placed && (text.contains("\nid:") || !inside.starts_with("adrs/")))
        }
    })
}

/// Returns every file under a folder, in order, except hidden ones and `node_modules`. Only the
/// content of Markdown files is read.
pub fn files_under(root: &Path) -> Vec<SourceFile> {
    fn is_wanted(name: &str) -> bool {
        !name.starts_with('.') && name != "node_modules"
    }
    let read = |path: String| {
        let file = root.join(&path);
        let bytes = match file.is_file() && is_markdown(&path) {
            true => folder::read_up_to(&file, MAX_RECORD_BYTES).map_err(|error| error.to_string()),
            false => Err("it is not a plain file".into()),
        };
        SourceFile { path, bytes: bytes.map(Option::unwrap_or_default) }
    };
    let paths = folder::paths_under(root, |_, name| is_wanted(name));
    paths.into_iter().filter(|path| path.split('/').all(is_wanted)).map(read).collect()
}

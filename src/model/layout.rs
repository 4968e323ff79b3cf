//! The paths of the files in a ledger's tree.

use super::document::MAX_FILE_BYTES;
use super::picture::{self, MAX_PICTURE_BYTES, PICTURES};
use super::text::is_control;
use super::{Id, Kind, Record, Title};

pub const ROOT: &str = ".forgeplan";
pub const META: &str = ".forgeplan/ledger.yaml";
pub const CLAIMS: &str = "claims";
pub const THREADS: &str = "threads";
pub const TEMPLATES: &str = "templates";
/// The folder of unnumbered drafts. It exists only in a worktree, and never in the ledger.
pub const DRAFTS: &str = "drafts";
/// The folder of imported artifacts of the kind `memory`.
const MEMORY: &str = "memory";
/// The folder of imported artifacts of any other kind that has no folder of its own.
pub const OTHER: &str = "other";

/// The contents of files, by their paths relative to `.forgeplan/`.
pub type Files = std::collections::BTreeMap<String, Vec<u8>>;

/// Returns a path without its leading `.forgeplan/`, if it has that.
pub fn without_root(path: &str) -> &str {
    path.strip_prefix(ROOT).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
}

pub fn path(folder: &str, name: &str) -> String {
    format!("{ROOT}/{folder}/{name}")
}

pub fn claim_path(id: &Id) -> String {
    path(CLAIMS, &format!("{id}.yaml"))
}

pub fn thread_path(id: &Id) -> String {
    path(THREADS, &format!("{id}.yaml"))
}

pub fn picture_path(name: &str) -> String {
    path(PICTURES, name)
}

pub fn template_path(kind: Kind) -> String {
    path(TEMPLATES, &format!("{kind}.md"))
}

/// Returns the path that an artifact gets when it is created. It keeps that path if its title
/// changes.
pub fn artifact_path(record: &Record) -> String {
    let folder = match (&record.id, record.kind) {
        (Id::Numbered(kind, _), _) => kind.folder(),
        (_, Some(kind)) => kind.folder(),
        _ if record.kind_name() == "memory" => MEMORY,
        _ => OTHER,
    };
    let slug = Title::from_prose(&record.title).map_or("untitled".into(), |title| title.slug());
    path(folder, &format!("{}-{slug}.md", record.id.to_string().to_lowercase()))
}

/// A path in the ledger, classified by what its file is for.
#[derive(Debug, PartialEq)]
pub enum LedgerPath<'a> {
    Meta,
    Claim(Id),
    Thread(Id),
    Template(Kind),
    Picture(&'a str),
    Artifact { folder: &'a str, name: &'a str },
}

impl<'a> LedgerPath<'a> {
    /// Classifies a path, or returns None if forgeplan would not write it. Such a path is never
    /// copied out of the ledger.
    pub fn parse(path: &'a str) -> Option<Self> {
        if path == META {
            return Some(Self::Meta);
        }
        let (folder, name) = path.strip_prefix(ROOT)?.strip_prefix('/')?.split_once('/')?;
        if folder == CLAIMS || folder == THREADS {
            let id = Id::as_spelled(name.strip_suffix(".yaml")?).ok()?;
            let variant = if folder == CLAIMS { Self::Claim } else { Self::Thread };
            return (name == format!("{id}.yaml")).then(|| variant(id));
        }
        if folder == PICTURES {
            return picture::is_stored_name(name).then_some(Self::Picture(name));
        }
        if folder == TEMPLATES
            && let Some(kind) = Kind::ALL.iter().find(|kind| template_path(**kind) == path)
        {
            return Some(Self::Template(*kind));
        }
        (is_safe_name(folder) && is_safe_name(name) && name.ends_with(".md"))
            .then_some(Self::Artifact { folder, name })
    }

    /// Whether an artifact with this ID may be stored at this path, so that it can be found by its
    /// ID alone.
    pub fn is_valid_for(&self, id: &Id) -> bool {
        match (self, id) {
            // Release 0.1 imported a task into any folder.
            (Self::Artifact { folder, .. }, Id::Numbered(kind, _))
                if *folder != kind.folder() && !id.is_task() =>
            {
                false
            }
            (Self::Artifact { name, .. }, _) => id.names_file(name),
            _ => false,
        }
    }
}

/// Returns the largest size, in bytes, that the file at a path may have.
pub fn size_limit(path: &str) -> usize {
    if without_root(path).starts_with(PICTURES) { MAX_PICTURE_BYTES } else { MAX_FILE_BYTES }
}

/// Whether a relative path stays inside its folder on any disk, and is of a sane depth.
pub fn is_safe_path(path: &str) -> bool {
    const DEEPEST: usize = 16;
    path.split('/').count() <= DEEPEST && path.split('/').all(is_safe_name)
}

/// Whether a file or folder name is safe to create on any disk.
fn is_safe_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && name.starts_with(char::is_alphanumeric)
        && !name.contains(|c| is_control(c) || "/\\:~\u{fffd}".contains(c))
}

/// Whether a newer forgeplan may have written this path: it is inside `.forgeplan/`, under a name
/// that this release gives no meaning to.
pub fn is_reserved_for_newer(path: &str) -> bool {
    let inside = without_root(path);
    let first = inside.split('/').next().unwrap_or_default();
    let is_ours =
        matches!(LedgerPath::parse(path), Some(LedgerPath::Meta | LedgerPath::Template(_)))
            || [CLAIMS, THREADS, PICTURES, MEMORY, OTHER].contains(&first)
            || Kind::ALL.iter().any(|kind| kind.folder() == first);
    inside != path && !is_ours && inside.split('/').all(is_safe_name)
}

/// Whether a file's name says that it is Markdown, in any letter case.
pub fn is_markdown(path: &str) -> bool {
    let lower = path.to_lowercase();
    lower.ends_with(".md") || lower.ends_with(".markdown")
}

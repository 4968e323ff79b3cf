//! Where things are in a ledger's tree.

use super::document::MAX_FILE_BYTES;
use super::picture::{self, MAX_PICTURE_BYTES, PICTURES};
use super::text::is_control;
use super::{Id, Kind, Record, Title};

pub const ROOT: &str = ".forgeplan";
pub const META: &str = ".forgeplan/ledger.yaml";
pub const CLAIMS: &str = "claims";
pub const THREADS: &str = "threads";
pub const TEMPLATES: &str = "templates";
/// Only in a worktree: what waits for a number.
pub const DRAFTS: &str = "drafts";
/// For imported kinds that we have no folder for.
const MEMORY: &str = "memory";
pub const OTHER: &str = "other";

/// Files, by their paths from inside `.forgeplan/`.
pub type Files = std::collections::BTreeMap<String, Vec<u8>>;

/// A path without its leading `.forgeplan/`.
pub fn inside(path: &str) -> &str {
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

/// The path that an artifact gets when it is created, and keeps.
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

/// What a path in the ledger may hold.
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
    /// None for every path that forgeplan would not write. Such a path is never copied out.
    pub fn of(path: &'a str) -> Option<Self> {
        if path == META {
            return Some(Self::Meta);
        }
        let (folder, name) = path.strip_prefix(ROOT)?.strip_prefix('/')?.split_once('/')?;
        if folder == CLAIMS || folder == THREADS {
            let id = Id::as_spelled(name.strip_suffix(".yaml")?).ok()?;
            let place = if folder == CLAIMS { Self::Claim } else { Self::Thread };
            return (name == format!("{id}.yaml")).then(|| place(id));
        }
        if folder == PICTURES {
            return picture::is_name(name).then_some(Self::Picture(name));
        }
        if folder == TEMPLATES
            && let Some(kind) = Kind::ALL.iter().find(|kind| template_path(**kind) == path)
        {
            return Some(Self::Template(*kind));
        }
        (is_safe_name(folder) && is_safe_name(name) && name.ends_with(".md"))
            .then_some(Self::Artifact { folder, name })
    }

    /// Whether the artifact can be found here by its ID alone.
    pub fn suits(&self, id: &Id) -> bool {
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

/// The most that the file at a path may hold.
pub fn size_limit(path: &str) -> usize {
    if inside(path).starts_with(PICTURES) { MAX_PICTURE_BYTES } else { MAX_FILE_BYTES }
}

/// Whether a relative path stays inside its folder on any disk, and is of a sane depth.
pub fn is_safe_path(path: &str) -> bool {
    const DEEPEST: usize = 16;
    path.split('/').count() <= DEEPEST && path.split('/').all(is_safe_name)
}

fn is_safe_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && name.starts_with(char::is_alphanumeric)
        && !name.contains(|c| is_control(c) || "/\\:~\u{fffd}".contains(c))
}

/// Whether a newer forgeplan may have put this path there: it is inside `.forgeplan/`, under a
/// name that we give no meaning to.
pub fn is_for_newer(path: &str) -> bool {
    let inside = inside(path);
    let first = inside.split('/').next().unwrap_or_default();
    let is_ours = matches!(LedgerPath::of(path), Some(LedgerPath::Meta | LedgerPath::Template(_)))
        || [CLAIMS, THREADS, PICTURES, MEMORY, OTHER].contains(&first)
        || Kind::ALL.iter().any(|kind| kind.folder() == first);
    inside != path && !is_ours && inside.split('/').all(is_safe_name)
}

/// Whether a file's name says that it is Markdown, in any letter case.
pub fn is_markdown(path: &str) -> bool {
    let lower = path.to_lowercase();
    lower.ends_with(".md") || lower.ends_with(".markdown")
}

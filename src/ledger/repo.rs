//! The git repository: opening it, its settings, and where forgeplan keeps its own state in it.

use crate::sys::{host, replace_file};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Once;

use git2::{ErrorCode, Oid, Repository, RepositoryOpenFlags};

use crate::model::event::Position;
use crate::model::{Agent, Code, Error, Result, Time};

pub struct Repo {
    pub(super) git: Repository,
}

impl Repo {
    pub fn open(dir: Option<&Path>) -> Result<Self> {
        configure_libgit2();
        let opened = match dir {
            Some(dir) => Repository::open_ext(dir, RepositoryOpenFlags::FROM_ENV, [] as [&Path; 0]),
            None => Repository::open_from_env(),
        };
        opened.map(|git| Self { git }).map_err(|error| {
            let place = dir.map(Path::to_owned).or_else(|| std::env::current_dir().ok());
            explain(&error, &place.unwrap_or_default())
        })
    }

    /// None in a bare repository.
    pub fn worktree(&self) -> Option<&Path> {
        self.git.workdir().map(|dir| dir.components().as_path())
    }

    /// State that all worktrees share: locks and the index.
    pub(super) fn shared_state(&self) -> PathBuf {
        self.git.commondir().join("forgeplan")
    }

    /// State of this worktree alone.
    pub fn worktree_state(&self) -> PathBuf {
        self.git.path().join("forgeplan")
    }

    pub fn exclude_file(&self) -> PathBuf {
        self.git.commondir().join("info/exclude")
    }

    pub(super) fn setting(&self, key: &str) -> Option<String> {
        self.git.config().ok()?.get_string(key).ok().filter(|value| !value.is_empty())
    }

    pub(super) fn flag(&self, key: &str) -> Option<bool> {
        self.git.config().ok()?.get_bool(key).ok()
    }

    pub(super) fn settings(&self, key: &str) -> Vec<String> {
        let mut values = Vec::new();
        let _ = self.git.config().and_then(|config| {
            config
                .multivar(key, None)?
                .for_each(|entry| values.extend(entry.value().ok().map(String::from)))
        });
        values
    }

    /// A setting from the user's own files. `include.path` can reach a tracked file, so what
    /// the repository's config includes does not count.
    pub fn private_setting(&self, key: &str) -> Option<String> {
        let mut found = None;
        let config = self.git.config().ok()?;
        let _ = config.multivar(key, None).ok()?.for_each(|entry| {
            let in_repository =
                matches!(entry.level(), git2::ConfigLevel::Local | git2::ConfigLevel::Worktree);
            if entry.has_value() && !(in_repository && entry.include_depth() > 0) {
                found = entry.value().ok().map(String::from);
            }
        });
        found
    }

    pub fn user(&self) -> Agent {
        let name = self.setting("user.name").or_else(|| std::env::var("GIT_AUTHOR_NAME").ok());
        Agent::from_prose(&name.or_else(host::login_name).unwrap_or_default())
    }

    /// The command that git would run to edit a file.
    pub fn editor(&self) -> Option<String> {
        let output = self.command().args(["var", "GIT_EDITOR"]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub fn position(&self) -> Position {
        let Ok(head) = self.git.find_reference("HEAD") else { return Position::default() };
        let target = head.symbolic_target().ok().flatten();
        Position {
            branch: target.and_then(|name| name.strip_prefix("refs/heads/")).map(String::from),
            commit: head.resolve().ok().and_then(|head| head.target()).map(|id| id.to_string()),
        }
    }

    /// The files under a folder that the code tracks. The index can be large, so it is read only
    /// when asked for or when HEAD has the folder.
    pub fn tracked_under(&self, folder: &str, check_index: bool) -> Vec<String> {
        let head = self.git.head().and_then(|head| head.peel_to_tree());
        if !check_index && !head.is_ok_and(|tree| tree.get_name(folder).is_some()) {
            return Vec::new();
        }
        // git, unlike libgit2, reads split and sparse indexes.
        let listed = self.command().args(["ls-files", "-z", "--", folder]).output();
        let listed = listed.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&listed).split_terminator('\0').map(String::from).collect()
    }

    pub(super) fn tip(&self, name: &str) -> Result<Option<Oid>> {
        match self.git.refname_to_id(name) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// Whether `commit` is `tip` or in its history.
    pub(super) fn contains(&self, tip: Option<Oid>, commit: Oid) -> Result<bool> {
        tip.map_or(Ok(false), |tip| Ok(tip == commit || self.git.graph_descendant_of(tip, commit)?))
    }

    /// When the mirror was last known to be current.
    pub fn fetched_at(&self) -> Option<Time> {
        fs::read_to_string(self.shared_state().join("fetched_at")).ok()?.parse().ok()
    }

    pub(super) fn note_fetch(&self, now: Time) {
        let _ = replace_file(&self.shared_state().join("fetched_at"), now.to_string().as_bytes());
    }

    /// The system's git, aimed at this repository even from inside another one's hook.
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("git");
        command.current_dir(self.worktree().unwrap_or(self.git.path()));
        command.arg("--git-dir").arg(self.git.path()).args(["-c", "core.fsmonitor=false"]);
        command.env_remove("GIT_INDEX_FILE").env_remove("GIT_PREFIX").stdin(Stdio::null());
        // Some of git's words are looked for, so they must not be translated.
        command.env_remove("LANGUAGE").env_remove("LC_ALL").env("LC_MESSAGES", "C");
        command
    }
}

/// `git gc` and `pack-refs` remove empty folders, at times between libgit2's making one and using
/// it.
pub(super) fn despite_gc<T>(write: impl Fn() -> Result<T>) -> Result<T> {
    let is_final =
        |result: &Result<T>| !result.as_ref().is_err_and(|error| error.code == Code::StorageFailed);
    std::iter::repeat_with(&write).take(8).find(is_final).unwrap_or_else(write)
}

fn configure_libgit2() {
    static ONCE: Once = Once::new();
    // SAFETY: these set libgit2's globals, and `Once` holds back every thread that would use it.
    ONCE.call_once(|| unsafe {
        // git checked the objects when it received them; checking again doubles the time of a read.
        git2::opts::strict_hash_verification(false);
        git2::opts::strict_object_creation(false);
        let _ = git2::opts::set_cache_max_size(8 << 20);
        // By default whole packs are mapped, and a walk of the history then keeps them resident.
        let _ = git2::opts::set_mwindow_size(4 << 20);
        let _ = git2::opts::set_mwindow_mapped_limit(24 << 20);
        let _ = git2::opts::set_extensions(&["partialclone"]);
        // Success means stored, and libgit2 ignores `core.fsync`. The simulation has no power cuts.
        let fsync = libgit2_sys::GIT_OPT_ENABLE_FSYNC_GITDIR as std::ffi::c_int;
        libgit2_sys::git_libgit2_opts(fsync, std::ffi::c_int::from(!cfg!(test)));
    });
}

fn explain(error: &git2::Error, place: &Path) -> Error {
    let (words, place) = (error.message(), place.display().to_string());
    let unsupported = |what: &str, fix: &str| {
        Error::new(
            Code::UnsupportedRepository,
            format!("this repository {what}, which libgit2 cannot open"),
            fix,
        )
    };
    match error.code() {
        _ if words.contains("refstorage") => {
            unsupported("keeps its refs in reftable", "git refs migrate --ref-format=files")
        }
        _ if words.contains("sha256") || words.contains("objectformat") => unsupported(
            "uses SHA-256",
            "keep the ledger in a SHA-1 repository, and name that with -C DIR",
        ),
        ErrorCode::NotFound => Error::new(
            Code::NotARepository,
            format!("{place} is not in a git repository"),
            "run `git init`, or name a repository with -C DIR (over MCP, `workspace`)",
        ),
        ErrorCode::Owner => Error::new(
            Code::UnsupportedRepository,
            words,
            format!("git config --global --add safe.directory {}", shell_words::quote(&place)),
        ),
        _ => Error::new(
            Code::UnsupportedRepository,
            format!("cannot open {place}: {words}"),
            "git status",
        ),
    }
}

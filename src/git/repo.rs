//! An open repository, its folders and its settings.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use git2::{ObjectFormat, Repository, RepositoryOpenFlags};

use super::config::Config;
use super::objects::Objects;
use super::refs::Refs;
use super::staging::Staged;
use super::{config_files, libgit2, program};
use crate::model::{Error, ErrorCode, Result};
use crate::sys::files::fingerprint;
use crate::sys::{Access, StateFolder};

/// An open git repository.
pub struct Repo {
    pub(super) git: Repository,
    /// In a shallow clone, the same objects without the cut-offs, so that a ledger's history is
    /// whole or is an error, and never just shorter.
    uncut: Option<Repository>,
    /// The settings as they were last read.
    config: RefCell<LoadedConfig>,
    access: Access,
    has_reftable: bool,
    pub(super) staged: Staged,
}

/// git's settings as they were read at one moment.
struct LoadedConfig {
    config: Rc<Config>,
    /// The fingerprint of the repository's config file just before.
    file_fingerprint: Option<String>,
}

impl Repo {
    /// Opens the repository that contains `dir`. With no directory, it is found as git would find
    /// it. Fails if git would not trust it.
    pub fn open(dir: Option<&Path>) -> Result<Self> {
        libgit2::configure();
        let opened = match dir {
            Some(dir) => Repository::open_ext(dir, RepositoryOpenFlags::FROM_ENV, [] as [&Path; 0]),
            None => Repository::open_from_env(),
        };
        let git = opened.map_err(|error| cannot_open(error, dir))?;
        let file_fingerprint = fingerprint(&git.commondir().join("config"));
        let config = config_files::read(&git).map_or_else(|| ask_for_settings(&git, dir), Ok)?;
        Self::from_opened(git, LoadedConfig { config: Rc::new(config), file_fingerprint })
    }

    /// Opens the repository at exactly this path, with only its own config file. git is not run.
    pub fn at(path: &Path) -> Option<Self> {
        libgit2::configure();
        let git = Repository::open(path).ok()?;
        let file_fingerprint = fingerprint(&git.commondir().join("config"));
        let config = Rc::new(Config::from_files(&[], &git.commondir().join("config"))?);
        Self::from_opened(git, LoadedConfig { config, file_fingerprint }).ok()
    }

    /// Wraps a repository that libgit2 has opened, and starts staging its new objects in memory.
    fn from_opened(git: Repository, loaded: LoadedConfig) -> Result<Self> {
        let uncut = if git.is_shallow() { Some(Repository::from_odb(git.odb()?)?) } else { None };
        let has_reftable =
            loaded.config.get("extensions.refStorage").as_deref() == Some("reftable");
        Ok(Self {
            staged: Staged::begin(&git)?,
            git,
            uncut,
            access: loaded.config.access(),
            has_reftable,
            config: RefCell::new(loaded),
        })
    }

    /// Returns a handle on the object store. In a shallow clone it ignores the cut-off points, so a
    /// history that is cut off is an error.
    pub fn objects(&self) -> Objects<'_> {
        Objects {
            git: self.uncut.as_ref().unwrap_or(&self.git),
            git_dir: self.common_dir(),
            staged: &self.staged,
            access: self.access,
        }
    }

    pub fn refs(&self) -> Refs<'_> {
        Refs { git: &self.git, has_reftable: self.has_reftable, access: self.access }
    }

    /// Returns the settings as they were when they were last read.
    pub fn config(&self) -> Rc<Config> {
        self.config.borrow().config.clone()
    }

    /// Returns the settings, and first rereads them if the clone's config file has changed.
    pub fn current_config(&self) -> Result<Rc<Config>> {
        let file_fingerprint = fingerprint(&self.common_dir().join("config"));
        if file_fingerprint != self.config.borrow().file_fingerprint {
            let listed = program::stdout(self.command().args(Config::LIST), "read git's settings")?;
            self.config.replace(LoadedConfig {
                config: Rc::new(Config::parse(listed.as_bytes())),
                file_fingerprint,
            });
        }
        Ok(self.config())
    }

    /// Sets a key in this clone's own config, or with no value removes it. git does it, since it
    /// keeps the file's mode.
    pub fn set_config(&self, key: &str, value: Option<&str>) -> Result<()> {
        let mut command = self.command();
        match value {
            Some(value) => command.args(["config", "--local", "--replace-all", "--", key, value]),
            None => command.args(["config", "--local", "--unset-all", "--", key]),
        };
        program::stdout(&mut command, "change the clone's config").map(drop)
    }

    /// Whether the clone was shallow when it was opened.
    pub(super) fn was_shallow(&self) -> bool {
        self.uncut.is_some()
    }

    /// Describes how objects and refs are stored, such as "SHA-1 with file refs".
    pub fn formats(&self) -> String {
        let objects =
            if self.git.object_format() == ObjectFormat::Sha1 { "SHA-1" } else { "SHA-256" };
        format!("{objects} with {} refs", if self.has_reftable { "reftable" } else { "file" })
    }

    /// Returns the root of the checkout, or None in a bare repository.
    pub fn worktree(&self) -> Option<&Path> {
        self.git.workdir().map(|dir| dir.components().as_path())
    }

    /// Returns the root of the checkout, or the git directory of a bare repository. git runs there,
    /// and a relative path in its settings starts from there.
    pub fn root(&self) -> &Path {
        self.worktree().unwrap_or(self.git.path())
    }

    /// Returns the root of the clone's main worktree, from which a remote's relative path starts.
    pub(super) fn main_worktree_root(&self) -> &Path {
        let common = self.common_dir();
        match common.parent() {
            Some(root) if self.git.is_worktree() && common.ends_with(".git") => root,
            _ => self.root(),
        }
    }

    /// Returns the git directory that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        self.git.commondir()
    }

    /// Returns the folder of our state that all worktrees share: locks and the index.
    pub fn shared_state(&self) -> StateFolder {
        StateFolder::in_git_dir(self.common_dir(), self.access)
    }

    /// Returns the folder of our state for this worktree alone.
    pub fn worktree_state(&self) -> StateFolder {
        StateFolder::in_git_dir(self.git.path(), self.access)
    }

    /// Builds a git command that is aimed at this repository, even from inside another one's hook.
    pub(super) fn command(&self) -> Command {
        let mut command = program::command();
        command.current_dir(self.root());
        command.arg("--git-dir").arg(self.git.path()).args(["-c", "core.fsmonitor=false"]);
        command
    }
}

/// Builds a git command that has to find the repository itself, from `dir` or else from the current
/// folder. Told where the repository is, git would trust any.
fn discovery_command(dir: Option<&Path>) -> Command {
    dir.map_or_else(program::command, program::command_in)
}

/// Has git list the settings. Fails if git refuses to use the repository.
fn ask_for_settings(git: &Repository, dir: Option<&Path>) -> Result<Config> {
    let listed = program::output(discovery_command(dir).args(Config::LIST))?;
    let config = Config::parse(&listed.stdout);
    if !listed.status.success() || !config.has_repository() {
        check_that_git_accepts(git, dir)?;
    }
    config_files::learn(git, &config);
    Ok(config)
}

/// Fails if git refuses to use the repository, as it does one that another user owns.
fn check_that_git_accepts(git: &Repository, dir: Option<&Path>) -> Result<()> {
    let output = program::output(discovery_command(dir).args(["rev-parse", "--git-dir"]))?;
    if output.status.success() {
        return Ok(());
    }
    let mut fix = "git status".to_owned();
    if String::from_utf8_lossy(&output.stderr).contains("safe.directory") {
        let top = git.workdir().unwrap_or(git.path()).components().as_path().to_string_lossy();
        fix = shell_words::join(["git", "config", "--global", "--add", "safe.directory", &top]);
    }
    let message =
        format!("git will not use this repository: {}", program::first_error_line(&output));
    Err(Error::new(ErrorCode::UnsupportedRepository, message, fix))
}

/// Returns the error for a repository that libgit2 could not find or open.
fn cannot_open(error: git2::Error, dir: Option<&Path>) -> Error {
    let path: PathBuf =
        dir.map(Path::to_owned).or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    let path = path.display();
    let refusal = if error.code() == git2::ErrorCode::NotFound {
        let fix = "run `git init`, or name a repository with -C DIR (over MCP, `workspace`)";
        Error::new(ErrorCode::NotARepository, format!("{path} is not in a git repository"), fix)
    } else {
        let message = format!("cannot open {path}: {}", error.message());
        Error::new(ErrorCode::UnsupportedRepository, message, "git status")
    };
    refusal.caused_by(error)
}

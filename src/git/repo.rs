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
use super::{libgit2, plain_settings, program};
use crate::model::{Error, ErrorCode, Result};
use crate::sys::files::fingerprint;
use crate::sys::{Access, StateFolder};

pub struct Repo {
    pub(super) git: Repository,
    /// In a shallow clone, the same objects without the cut-offs, so that a ledger's history is
    /// whole or is an error, and never just shorter.
    uncut: Option<Repository>,
    config: RefCell<Asked>,
    access: Access,
    has_reftable: bool,
    pub(super) staged: Staged,
}

/// What git said of its settings, and how the config file looked just before.
struct Asked {
    config: Rc<Config>,
    file: Option<String>,
}

impl Repo {
    /// With no directory, the repository is found as git would find it.
    pub fn open(dir: Option<&Path>) -> Result<Self> {
        libgit2::configure();
        let opened = match dir {
            Some(dir) => Repository::open_ext(dir, RepositoryOpenFlags::FROM_ENV, [] as [&Path; 0]),
            None => Repository::open_from_env(),
        };
        let git = opened.map_err(|error| cannot_open(error, dir))?;
        let file = fingerprint(&git.commondir().join("config"));
        let config = plain_settings::read(&git).map_or_else(|| ask_for_settings(&git, dir), Ok)?;
        Self::with(git, Asked { config: Rc::new(config), file })
    }

    /// The repository at exactly this path, with only its own config file. git is not asked.
    pub fn at(path: &Path) -> Option<Self> {
        libgit2::configure();
        let git = Repository::open(path).ok()?;
        let file = fingerprint(&git.commondir().join("config"));
        let config = Rc::new(Config::of_files(&[], &git.commondir().join("config"))?);
        Self::with(git, Asked { config, file }).ok()
    }

    fn with(git: Repository, asked: Asked) -> Result<Self> {
        let uncut = if git.is_shallow() { Some(Repository::from_odb(git.odb()?)?) } else { None };
        let has_reftable = asked.config.get("extensions.refStorage").as_deref() == Some("reftable");
        Ok(Self {
            staged: Staged::begin(&git)?,
            git,
            uncut,
            access: asked.config.access(),
            has_reftable,
            config: RefCell::new(asked),
        })
    }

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

    /// The settings as they were when git was last asked.
    pub fn config(&self) -> Rc<Config> {
        self.config.borrow().config.clone()
    }

    /// Asks git again, but only if the clone's config file has changed.
    pub fn current_config(&self) -> Result<Rc<Config>> {
        let file = fingerprint(&self.common_dir().join("config"));
        if file != self.config.borrow().file {
            let listed = program::stdout(self.command().args(Config::LIST), "read git's settings")?;
            self.config.replace(Asked { config: Rc::new(Config::parse(listed.as_bytes())), file });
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

    /// Such as "SHA-1 with file refs".
    pub fn formats(&self) -> String {
        let objects =
            if self.git.object_format() == ObjectFormat::Sha1 { "SHA-1" } else { "SHA-256" };
        format!("{objects} with {} refs", if self.has_reftable { "reftable" } else { "file" })
    }

    /// None in a bare repository.
    pub fn worktree(&self) -> Option<&Path> {
        self.git.workdir().map(|dir| dir.components().as_path())
    }

    /// Where git runs, and what a relative path in its settings starts from.
    pub fn top(&self) -> &Path {
        self.worktree().unwrap_or(self.git.path())
    }

    /// That of the clone's first worktree, from which a relative address of a remote is meant.
    pub(super) fn first_top(&self) -> &Path {
        let common = self.common_dir();
        common
            .parent()
            .filter(|_| self.git.is_worktree() && common.ends_with(".git"))
            .unwrap_or(self.top())
    }

    /// The git directory that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        self.git.commondir()
    }

    /// Our state that all worktrees share: locks and the index.
    pub fn shared_state(&self) -> StateFolder {
        StateFolder::in_git_dir(self.common_dir(), self.access)
    }

    /// Our state for this worktree alone.
    pub fn worktree_state(&self) -> StateFolder {
        StateFolder::in_git_dir(self.git.path(), self.access)
    }

    /// The system's git, aimed at this repository even from inside another one's hook.
    pub(super) fn command(&self) -> Command {
        let mut command = program::command();
        command.current_dir(self.top());
        command.arg("--git-dir").arg(self.git.path()).args(["-c", "core.fsmonitor=false"]);
        command
    }
}

/// A git that has to find the repository itself. Told where it is, git would trust any.
fn discovering(dir: Option<&Path>) -> Command {
    let mut command = program::command();
    if let Some(dir) = dir {
        command.current_dir(dir).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    }
    command
}

fn ask_for_settings(git: &Repository, dir: Option<&Path>) -> Result<Config> {
    let listed = program::output(discovering(dir).args(Config::LIST))?;
    let config = Config::parse(&listed.stdout);
    if !listed.status.success() || !config.has_repository() {
        check_that_git_accepts(git, dir)?;
    }
    plain_settings::learn(git, &config);
    Ok(config)
}

fn check_that_git_accepts(git: &Repository, dir: Option<&Path>) -> Result<()> {
    let asked = program::output(discovering(dir).args(["rev-parse", "--git-dir"]))?;
    if asked.status.success() {
        return Ok(());
    }
    let mut fix = "git status".to_owned();
    if String::from_utf8_lossy(&asked.stderr).contains("safe.directory") {
        let top = git.workdir().unwrap_or(git.path()).components().as_path().to_string_lossy();
        fix = shell_words::join(["git", "config", "--global", "--add", "safe.directory", &top]);
    }
    let message = format!("git will not use this repository: {}", program::complaint(&asked));
    Err(Error::new(ErrorCode::UnsupportedRepository, message, fix))
}

fn cannot_open(error: git2::Error, dir: Option<&Path>) -> Error {
    let place: PathBuf =
        dir.map(Path::to_owned).or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    let place = place.display();
    let refusal = if error.code() == git2::ErrorCode::NotFound {
        let fix = "run `git init`, or name a repository with -C DIR (over MCP, `workspace`)";
        Error::new(ErrorCode::NotARepository, format!("{place} is not in a git repository"), fix)
    } else {
        let message = format!("cannot open {place}: {}", error.message());
        Error::new(ErrorCode::UnsupportedRepository, message, "git status")
    };
    refusal.caused_by(error)
}

//! An open repository, and its folders.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use git2::{ErrorCode, Repository, RepositoryOpenFlags};

use super::config::Config;
use super::libgit2;
use super::objects::Objects;
use super::refs::Refs;
use crate::model::{Code, Error, Result};

pub struct Repo {
    pub(super) git: Repository,
}

impl Repo {
    /// With no directory, the repository is found as git would find it.
    pub fn open(dir: Option<&Path>) -> Result<Self> {
        libgit2::configure();
        let opened = match dir {
            Some(dir) => Repository::open_ext(dir, RepositoryOpenFlags::FROM_ENV, [] as [&Path; 0]),
            None => Repository::open_from_env(),
        };
        opened.map(|git| Self { git }).map_err(|error| {
            let place = dir.map(Path::to_owned).or_else(|| std::env::current_dir().ok());
            explain(&error, &place.unwrap_or_default()).caused_by(error)
        })
    }

    /// The repository at exactly this path, whatever the environment says.
    pub fn at(path: &Path) -> Option<Self> {
        Repository::open(path).ok().map(|git| Self { git })
    }

    pub fn objects(&self) -> Objects<'_> {
        Objects(&self.git)
    }

    pub fn refs(&self) -> Refs<'_> {
        Refs(&self.git)
    }

    pub fn config(&self) -> Config<'_> {
        Config(&self.git)
    }

    /// None in a bare repository.
    pub fn worktree(&self) -> Option<&Path> {
        self.git.workdir().map(|dir| dir.components().as_path())
    }

    /// Where git runs, and what a relative path in its settings starts from.
    pub fn top(&self) -> &Path {
        self.worktree().unwrap_or(self.git.path())
    }

    /// The git directory that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        self.git.commondir()
    }

    /// Our state that all worktrees share: locks and the index.
    pub fn shared_state(&self) -> PathBuf {
        self.common_dir().join("forgeplan")
    }

    /// Our state for this worktree alone.
    pub fn worktree_state(&self) -> PathBuf {
        self.git.path().join("forgeplan")
    }

    /// The system's git, aimed at this repository even from inside another one's hook.
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("git");
        command.current_dir(self.top());
        command.arg("--git-dir").arg(self.git.path()).args(["-c", "core.fsmonitor=false"]);
        command.env_remove("GIT_INDEX_FILE").env_remove("GIT_PREFIX").stdin(Stdio::null());
        // Some of git's words are looked for, so they must not be translated.
        command.env_remove("LANGUAGE").env_remove("LC_ALL").env("LC_MESSAGES", "C");
        command
    }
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

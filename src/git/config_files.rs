//! Reads git's settings without starting git, which takes a fifth of a claim's time. The config
//! files are read afresh each time. All that is cached is where this git keeps the system's config.

use std::env::{split_paths, var_os};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use git2::Repository;
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::program;
use crate::sys::files::fingerprint;
use crate::sys::{Access, StateFolder, host};

const FILE: &str = "git.json";

/// What we have learned about the installed git, as cached in `FILE`.
#[derive(Serialize, Deserialize)]
struct InstalledGit {
    /// The fingerprint of git's program.
    program: String,
    /// The path of the system's config. None if git is too old to say, or reads more than the usual
    /// files.
    system_file: Option<PathBuf>,
}

/// Reads the settings straight from the config files. Returns None unless it is certain that git
/// would report the same, and would trust the repository.
pub(super) fn read(git: &Repository) -> Option<Config> {
    let system_file = load_cache(git)?.system_file?;
    if !is_owned_by_user(&state(git, Access::Private).path(FILE)) {
        return None;
    }
    read_files(git, &system_file)
}

/// Checks whether reading the config files gives the settings that git has just `reported`, and
/// caches the answer for `read`. Returns None if nothing was cached.
pub(super) fn learn(git: &Repository, reported: &Config) -> Option<()> {
    // A clone in which we have stored nothing is left as it is.
    let is_worth_it = is_plain(git)
        && !reported.leads_to_other_files()
        && state(git, Access::Private).path("").exists();
    if !is_worth_it || load_cache(git).is_some() {
        return None;
    }
    let mut command = program::command();
    command.env_remove("GIT_CONFIG_NOSYSTEM").args(["var", "GIT_CONFIG_SYSTEM"]);
    let system_file =
        program::stdout(&mut command, "").ok().map(|line| PathBuf::from(line.trim_end()));
    let system_file = system_file.filter(|file| read_files(git, file).as_ref() == Some(reported));
    let installed = InstalledGit { program: program_fingerprint()?, system_file };
    state(git, reported.access()).write(FILE, &serde_json::to_vec(&installed).ok()?).ok()
}

/// Returns the folder of our state that all of the repository's worktrees share.
fn state(git: &Repository, access: Access) -> StateFolder {
    StateFolder::in_git_dir(git.commondir(), access)
}

/// Loads the cache, unless the repository is not plain or git's program has changed since.
fn load_cache(git: &Repository) -> Option<InstalledGit> {
    if !is_plain(git) {
        return None;
    }
    let bytes = state(git, Access::Private).read(FILE)?;
    let installed: InstalledGit = serde_json::from_slice(&bytes).ok()?;
    (installed.program == program_fingerprint()?).then_some(installed)
}

/// Returns the fingerprint of the first `git` on the `PATH`.
fn program_fingerprint() -> Option<String> {
    split_paths(&var_os("PATH")?).find_map(|folder| fingerprint(&folder.join("git")))
}

/// Whether the repository has a worktree, belongs to this user, and no environment variable changes
/// where git finds it or its settings.
fn is_plain(git: &Repository) -> bool {
    const REDIRECTING_PREFIXES: [&str; 5] =
        ["GIT_CONFIG", "GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_TEST"];
    let redirects = |(name, value): (&str, &str)| match name {
        "GIT_CONFIG_NOSYSTEM" => value != "1",
        _ => REDIRECTING_PREFIXES.iter().any(|start| name.starts_with(start)),
    };
    let Some(top) = git.workdir() else { return false };
    [top, &top.join(".git"), git.path(), git.commondir()].into_iter().all(is_owned_by_user)
        && !std::env::vars_os()
            .any(|(name, value)| redirects((&name.to_string_lossy(), &value.to_string_lossy())))
}

/// Whether the current user owns the path.
fn is_owned_by_user(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.uid() == nix::unistd::geteuid().as_raw())
}

/// Reads the system's, the user's and the repository's config files. Returns None if one cannot be
/// read, or leads to further files.
fn read_files(git: &Repository, system_file: &Path) -> Option<Config> {
    let system = var_os("GIT_CONFIG_NOSYSTEM").is_none().then(|| system_file.to_owned());
    let users = [
        host::xdg_config_dir()?.join("git/config"),
        host::folder_from_env("HOME")?.join(".gitconfig"),
    ];
    let files: Vec<PathBuf> = system.into_iter().chain(users).collect();
    let config = Config::from_files(&files, &git.commondir().join("config"))?;
    (!config.leads_to_other_files()).then_some(config)
}

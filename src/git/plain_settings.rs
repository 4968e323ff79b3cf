//! Reading git's settings without starting git, which takes a fifth of a claim's time. The files
//! are read afresh each time. All that is remembered is where this git keeps the system's.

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

#[derive(Serialize, Deserialize)]
struct Known {
    /// The fingerprint of git's program.
    program: String,
    /// None if it is too old to say, or reads more than the usual files.
    system_file: Option<PathBuf>,
}

/// None unless it is certain that git would say the same, and would trust the repository.
pub(super) fn read(git: &Repository) -> Option<Config> {
    let system_file = known(git)?.system_file?;
    is_ours(&state(git, Access::Private).path(FILE)).then(|| read_with(git, &system_file))?
}

/// Sees whether `read` will do from now on, given what git has just said.
pub(super) fn learn(git: &Repository, said: &Config) -> Option<()> {
    // A clone in which we have stored nothing is left as it is.
    let is_worth_it = is_plain(git)
        && !said.leads_to_other_files()
        && state(git, Access::Private).path("").exists();
    if !is_worth_it || known(git).is_some() {
        return None;
    }
    let mut command = program::command();
    command.env_remove("GIT_CONFIG_NOSYSTEM").args(["var", "GIT_CONFIG_SYSTEM"]);
    let system_file =
        program::stdout(&mut command, "").ok().map(|line| PathBuf::from(line.trim_end()));
    let system_file = system_file.filter(|file| read_with(git, file).as_ref() == Some(said));
    let known = Known { program: program_fingerprint()?, system_file };
    state(git, said.access()).write(FILE, &serde_json::to_vec(&known).ok()?).ok()
}

fn state(git: &Repository, access: Access) -> StateFolder {
    StateFolder::in_git_dir(git.commondir(), access)
}

fn known(git: &Repository) -> Option<Known> {
    let known: Known =
        serde_json::from_slice(&is_plain(git).then(|| state(git, Access::Private).read(FILE))??)
            .ok()?;
    (known.program == program_fingerprint()?).then_some(known)
}

fn program_fingerprint() -> Option<String> {
    split_paths(&var_os("PATH")?).find_map(|folder| fingerprint(&folder.join("git")))
}

/// Whether it is a worktree of our own, and no variable points git elsewhere.
fn is_plain(git: &Repository) -> bool {
    const STEERING: [&str; 5] =
        ["GIT_CONFIG", "GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_TEST"];
    let steers = |(name, value): (&str, &str)| match name {
        "GIT_CONFIG_NOSYSTEM" => value != "1",
        _ => STEERING.iter().any(|start| name.starts_with(start)),
    };
    let Some(top) = git.workdir() else { return false };
    [top, &top.join(".git"), git.path(), git.commondir()].into_iter().all(is_ours)
        && !std::env::vars_os()
            .any(|(name, value)| steers((&name.to_string_lossy(), &value.to_string_lossy())))
}

fn is_ours(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.uid() == nix::unistd::geteuid().as_raw())
}

fn read_with(git: &Repository, system_file: &Path) -> Option<Config> {
    let system = var_os("GIT_CONFIG_NOSYSTEM").is_none().then(|| system_file.to_owned());
    let users =
        [host::xdg_config_dir()?.join("git/config"), host::folder_from("HOME")?.join(".gitconfig")];
    let files: Vec<PathBuf> = system.into_iter().chain(users).collect();
    let config = Config::of_files(&files, &git.commondir().join("config"))?;
    (!config.leads_to_other_files()).then_some(config)
}

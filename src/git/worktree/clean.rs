//! Makes a worktree hold what a fresh `git clone --recursive` of its commit would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::tree::Worktree;
use crate::git::config::Config;
use crate::git::repo::Repo;
use crate::git::{lfs, program};
use crate::model::{CommitId, Error, Result};
use crate::sys::files::{make_writable, remove_tree};

/// The file by which a tool says that a folder holds only what it can make again.
pub(super) const CACHE_TAG: &str = "CACHEDIR.TAG";

/// Resets a worktree to exactly the commit's files, with its submodules and its Git LFS files, and
/// removes all else but cache folders. `remote` is where the LFS files come from.
pub fn check_out_cleanly(
    repo: &Repo,
    tree: &Worktree,
    commit: CommitId,
    remote: Option<&str>,
) -> Result<()> {
    tree.reset_to(commit)?;
    if !tree.follows_checkout_rules()? {
        write_all_files_again(tree, commit)?;
    }
    remove_untracked_except_caches(tree, &tree.folder)?;
    update_submodules(tree, LocalChanges::Discard)?;
    for submodule in submodules(tree)? {
        remove_untracked_except_caches(tree, &submodule)?;
    }
    fetch_lfs(repo, tree, commit, remote)
}

/// Checks out the submodules and the Git LFS files, which our own checkout leaves out. Uncommitted
/// changes are kept.
pub fn fetch_submodules_and_lfs(repo: &Repo, tree: &Worktree, remote: Option<&str>) -> Result<()> {
    update_submodules(tree, LocalChanges::Keep)?;
    fetch_lfs(repo, tree, tree.head()?, remote)
}

/// Checks out every file afresh. git leaves a file that has not changed as it is, even if the
/// rules for its line ends, its filter or its submodule have.
fn write_all_files_again(tree: &Worktree, commit: CommitId) -> Result<()> {
    for name in ["index", "modules"] {
        remove_tree(&tree.git_path(name)?)
            .map_err(|error| Error::storage("clean the worktree", error))?;
    }
    remove_untracked_except_caches(tree, &tree.folder)?;
    tree.end_sparse_checkout()?;
    tree.reset_to(commit)?;
    tree.note_checkout_rules()
}

/// Removes all that git does not track in `checkout`, ignored or not, apart from cache folders.
/// Returns whether a cache folder was kept.
pub fn remove_untracked_except_caches(tree: &Worktree, checkout: &Path) -> Result<bool> {
    let mut has_cache = false;
    for name in untracked(tree, checkout)? {
        let path = checkout.join(name);
        has_cache |= remove_unless_cache(&path)
            .map_err(|error| Error::storage(format_args!("remove {}", path.display()), error))?;
    }
    Ok(has_cache)
}

/// Returns the topmost files and folders of a checkout that git does not track, ignored or not.
pub(super) fn untracked(tree: &Worktree, checkout: &Path) -> Result<Vec<PathBuf>> {
    let mut list = tree.git_without_hooks(checkout);
    list.args(["ls-files", "-z", "--others", "--directory"]);
    let listed = program::bytes(&mut list, "list the untracked files")?;
    let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    // A trailing slash would lead through a symbolic link.
    Ok(names
        .map(|name| OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name)).into())
        .collect())
}

/// Removes a file or a folder, apart from any cache folders in it. Returns whether the path stays,
/// because it is a cache folder or has one inside.
fn remove_unless_cache(path: &Path) -> std::io::Result<bool> {
    if !path.symlink_metadata()?.is_dir() {
        return std::fs::remove_file(path).map(|()| false);
    }
    if path.join(CACHE_TAG).is_file() {
        return Ok(true);
    }
    make_writable(path)?;
    let mut has_cache = false;
    for entry in std::fs::read_dir(path)? {
        has_cache |= remove_unless_cache(&entry?.path())?;
    }
    if !has_cache {
        std::fs::remove_dir(path)?;
    }
    Ok(has_cache)
}

/// What to do with uncommitted changes in a submodule.
#[derive(PartialEq)]
enum LocalChanges {
    Keep,
    Discard,
}

/// Puts each submodule at the commit that HEAD names, unless `.gitmodules` says `update = none`.
///
/// `git submodule update --init` would write to the config that the person's checkout shares, so
/// the same settings are given for this one command.
fn update_submodules(tree: &Worktree, changes: LocalChanges) -> Result<()> {
    if !tree.has_submodules() {
        return Ok(());
    }
    let declared = Config::from_files(&[], &tree.folder.join(".gitmodules")).unwrap_or_default();
    let mut settings = vec!["submodule.active=.".to_owned()];
    // git would read a name with a `=` as the end of another setting's key.
    for (name, _) in
        declared.subsections("submodule", "path").filter(|(name, _)| !name.contains('='))
    {
        let is_optional =
            declared.get(&format!("submodule.{name}.update")).as_deref() == Some("none");
        settings.push(format!("submodule.{name}.active={}", !is_optional));
        settings.push(format!("submodule.{name}.update=checkout"));
    }
    let mut command = tree.git_without_hooks(&tree.folder);
    program::configure(&mut command, &settings);
    // A submodule has a remote of its own for its large files, which git fetches as it checks out.
    command.env_remove(lfs::SKIP_DOWNLOAD).args(["submodule", "update", "--quiet", "--recursive"]);
    command.args((changes == LocalChanges::Discard).then_some("--force"));
    program::stdout(&mut command, "check out the submodules").map(drop)
}

/// Returns the folders of the submodules that are checked out, at any depth.
fn submodules(tree: &Worktree) -> Result<Vec<PathBuf>> {
    if !tree.has_submodules() {
        return Ok(Vec::new());
    }
    let each = ["submodule", "foreach", "--quiet", "--recursive", r#"printf '%s\0' "$PWD""#];
    Ok(tree.paths(&each)?.into_iter().map(PathBuf::from).collect())
}

/// Replaces each Git LFS pointer with its content, whatever the clone's settings leave out.
fn fetch_lfs(repo: &Repo, tree: &Worktree, commit: CommitId, remote: Option<&str>) -> Result<()> {
    const DOING: &str = "fetch the Git LFS files";
    if !lfs::is_used(repo, commit)? {
        return Ok(());
    }
    match remote {
        Some(remote) => tree.run(&["lfs", "pull", "--include=", "--exclude=", remote], DOING)?,
        None => tree.run(&["lfs", "checkout"], DOING)?,
    };
    // Each line has a hash, then `*` for content or `-` for a pointer, then the path.
    let listed = tree.run(&["lfs", "ls-files"], DOING)?;
    match listed.lines().find_map(|line| line.split_once(' ')?.1.strip_prefix("- ")) {
        Some(path) => {
            Err(Error::storage_failed(format!("could not {DOING}: {path} has no content")))
        }
        None => Ok(()),
    }
}

//! Chooses the folders in which our worktrees go.

use std::path::{Path, PathBuf};

use crate::git::repo::Repo;
use crate::model::{Error, Result};
use crate::sys::files::may_write;

const SETTING: &str = "forgeplan.worktrees";

/// Returns the folder that holds our worktrees: the one that `forgeplan.worktrees` names, else one
/// beside the clone, or inside the git directory if nothing can be written there.
fn worktrees_folder(repo: &Repo) -> PathBuf {
    if let Some(named) = repo.config().get_untracked(SETTING).filter(|named| !named.is_empty()) {
        let from_home = named.strip_prefix("~/").zip(std::env::home_dir());
        return from_home.map_or_else(|| repo.root().join(&named), |(rest, home)| home.join(rest));
    }
    let mut beside = repo.root().components().collect::<PathBuf>().into_os_string();
    beside.push(".work");
    let beside = PathBuf::from(beside);
    if may_write(&beside) { beside } else { repo.shared_state().path("worktrees") }
}

/// Whether `folder` is inside the folder that holds our worktrees.
pub fn is_in_worktrees_folder(repo: &Repo, folder: &Path) -> bool {
    let home = worktrees_folder(repo);
    folder.starts_with(home.canonicalize().unwrap_or(home))
}

/// Returns an endless list of folders in which the worktree of this name may go, the best first,
/// and creates their parent. The first may be taken, by a person's files or by another clone that
/// shares `forgeplan.worktrees`.
pub fn candidate_folders(repo: &Repo, name: &str) -> Result<impl Iterator<Item = PathBuf>> {
    let home = worktrees_folder(repo);
    let is_new = !home.exists();
    std::fs::create_dir_all(&home).map_err(|error| {
        let fix = format!("name a folder that you may write to: git config {SETTING} <folder>");
        Error::storage(format_args!("make {} for the worktrees", home.display()), error).fix(fix)
    })?;
    let is_in_checkout = || {
        let [home, top, git_dir] = [&home, repo.root(), repo.common_dir()]
            .map(|path| path.canonicalize().unwrap_or_default());
        home.starts_with(top) && !home.starts_with(git_dir)
    };
    if is_new && is_in_checkout() {
        // This keeps them out of the person's `git status`.
        let _ = std::fs::write(home.join(".gitignore"), "*\n");
    }
    let numbered = (2..).map(move |number| format!("{name}.{number}"));
    Ok(std::iter::once(name.to_owned()).chain(numbered).map(move |name| home.join(name)))
}

/// Whether a worktree can be made here without touching anyone's files.
pub fn is_vacant(folder: &Path) -> bool {
    std::fs::read_dir(folder).map_or(!folder.exists(), |mut entries| entries.next().is_none())
}

//! The code's own history, for `audit`.

use git2::{Object, Oid, RevparseMode, Sort};

use super::checkout::position;
use super::default_branch::default_branch;
use super::repo::Repo;
use crate::model::text::quoted;
use crate::model::{Error, Result, Time};
use crate::plan::audit::{Branch, CodeCommit};

/// The commits of `A..B`. A single revision stands for what it adds to the default branch.
/// Also returns the range as it was understood.
pub fn branch(repo: &Repo, range: Option<&str>) -> Result<(String, Branch)> {
    let default = default_branch(repo);
    let range = match (range.unwrap_or("HEAD"), &default) {
        (range, _) if range.contains("..") => range.to_owned(),
        (tip, Some(default)) => format!("{}..{tip}", default.revision),
        (_, None) => {
            return Err(Error::invalid("there is no default branch to compare with")
                .fix("forgeplan audit <base>..HEAD"));
        }
    };
    let bad = |why: &str| {
        Error::invalid(format!("{} is not a range of commits: {why}", quoted(&range)))
            .fix("give a range such as main..HEAD; in CI, fetch the whole history first")
    };
    let parsed = repo.git.revparse(&range).map_err(|error| bad(error.message()))?;
    let commit_at = |end: Option<&Object>| -> Result<Oid> {
        let object = end.ok_or_else(|| bad("an end is missing"))?;
        Ok(object.peel_to_commit().map_err(|error| bad(error.message()))?.id())
    };
    let mut walk = repo.git.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(commit_at(parsed.to())?)?;
    walk.hide(commit_at(parsed.from())?)?;
    let mut commits = Vec::new();
    for id in walk {
        commits.extend(code_commit(repo, id?)?);
    }

    let separator = if parsed.mode().contains(RevparseMode::MERGE_BASE) { "..." } else { ".." };
    let name = branch_name(repo, range.split_once(separator).map_or("", |(_, tip)| tip));
    Ok((range, Branch { name, default_name: default.map(|default| default.name), commits }))
}

/// The branch that a revision names, without the name of its remote.
fn branch_name(repo: &Repo, revision: &str) -> Option<String> {
    if ["", "HEAD"].contains(&revision) {
        return position(repo).branch;
    }
    let reference = repo.git.resolve_reference_from_short_name(revision).ok()?;
    let full = reference.name().ok()?;
    let on_remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    full.strip_prefix("refs/heads/").or_else(on_remote).map(String::from)
}

/// None for a merge, which is nobody's work.
fn code_commit(repo: &Repo, id: Oid) -> Result<Option<CodeCommit>> {
    let commit = repo.git.find_commit(id)?;
    if commit.parent_count() > 1 {
        return Ok(None);
    }
    let before = commit.parent(0).ok().map(|parent| parent.tree()).transpose()?;
    let diff = repo.git.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
    let paths = diff.deltas().filter_map(|delta| delta.new_file().path());
    Ok(Some(CodeCommit {
        hash: commit.id().to_string(),
        time: Time::from_unix(commit.author().when().seconds()),
        message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
        files: paths.map(|path| path.to_string_lossy().into_owned()).collect(),
    }))
}

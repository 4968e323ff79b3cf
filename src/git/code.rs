//! Reads the code's commits and staged files, mainly for `audit`.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use git2::{Object, Oid, RevparseMode, Sort};

use super::checkout::position;
use super::history::CommitDetails;
use super::id::ObjectId;
use super::repo::Repo;
use super::text::lossy;
use super::{delivery, history, person, program};
use crate::model::hint::step;
use crate::model::text::quoted;
use crate::model::{CommitId, Error, Result, Time};
use crate::plan::audit::{AuditedBranch, CodeCommit};

/// The branch that an audited one is compared with.
pub struct DefaultBranch {
    pub name: String,
    /// The revision that stands for its tip in a range, such as `origin/main`.
    pub revision: String,
}

/// Reads the commits to audit, and returns them with the range as it was understood.
///
/// `range` is `A..B`, or a single revision (by default HEAD) that stands for what it adds to the
/// `default` branch. `name` is the audited branch's name, for a checkout that does not know it.
pub fn branch(
    repo: &Repo,
    range: Option<&str>,
    name: Option<&str>,
    default: Option<DefaultBranch>,
) -> Result<(String, AuditedBranch)> {
    let range = match (range.unwrap_or("HEAD"), &default) {
        (range, _) if range.contains("..") => range.to_owned(),
        (tip, Some(default)) => format!("{}..{tip}", default.revision),
        (_, None) => {
            return Err(Error::invalid("there is no default branch to compare with")
                .fix(step("audit").on("<base>..HEAD")));
        }
    };
    let invalid_range = |why: &str| {
        Error::invalid(format!("{} is not a range of commits: {why}", quoted(&range)))
            .fix("give a range such as main..HEAD; in CI, fetch the whole history first")
    };
    let parsed = repo.git.revparse(&range).map_err(|error| invalid_range(error.message()))?;
    let commit_at = |end: Option<&Object>| -> Result<Oid> {
        let object = end.ok_or_else(|| invalid_range("an end is missing"))?;
        Ok(object.peel_to_commit().map_err(|error| invalid_range(error.message()))?.id())
    };
    let base = commit_at(parsed.from())?;
    let tip = commit_at(parsed.to())?;
    let separator = if parsed.mode().contains(RevparseMode::MERGE_BASE) { "..." } else { ".." };
    let tip_as_typed = range.split_once(separator).map_or("", |(_, tip)| tip);
    let name = name.map(String::from).or_else(|| branch_name(repo, tip_as_typed));
    let commits = commits(repo, Some(base), tip, name.as_deref())?;
    let default_name = default.map(|default| default.name);
    Ok((range, AuditedBranch { name, default_name, base: base.to_string(), commits }))
}

/// Returns a commit's short hash, and the commit as a branch of its own to audit. A merge comes
/// with the commits that it brought.
pub fn one_commit(
    repo: &Repo,
    commit: CommitId,
    name: Option<&str>,
    default: Option<DefaultBranch>,
) -> Result<(String, AuditedBranch)> {
    let parent = history::first_parent(repo, commit);
    let branch = AuditedBranch {
        name: name.map(String::from),
        default_name: default.map(|default| default.name),
        base: parent.map(|parent| parent.to_string()).unwrap_or_default(),
        commits: commits(repo, parent.map(history::oid), history::oid(commit), name)?,
    };
    Ok((commit.short().into(), branch))
}

/// Returns the commit that a revision names, unless it names a range, a branch or a tag. A leading
/// caret is ignored, since `git blame` puts one before the oldest commit.
pub fn named_commit(repo: &Repo, revision: &str) -> Option<CommitId> {
    let is_name = repo.git.resolve_reference_from_short_name(revision).is_ok();
    if is_name || revision.contains("..") {
        return None;
    }
    history::resolve(repo, revision.trim_start_matches('^'))
}

/// Returns the commits that `tip` has and `base` lacks, oldest first, each with its files, its
/// patch IDs and the names of the branch that it was made on. `name` is the branch at `tip`. A
/// merge that changes no file by itself is left out.
fn commits(
    repo: &Repo,
    base: Option<Oid>,
    tip: Oid,
    name: Option<&str>,
) -> Result<Vec<CodeCommit>> {
    let mut walk = repo.git.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL)?;
    walk.push(tip)?;
    if let Some(base) = base {
        walk.hide(base)?;
    }
    let range = base.map_or(tip.to_string(), |base| format!("{base}..{tip}"));
    let mut patch_ids = delivery::patch_ids_by_commit(repo, &range);
    // A commit's first parent is on the same branch. A merge's message names the branch of its
    // other parent.
    let mut branches =
        HashMap::from([(tip, name.map(|name| all_names(repo, name)).unwrap_or_default())]);
    let mut commits = Vec::new();
    for id in walk {
        let commit = repo.git.find_commit(id?)?;
        let branch_names = branches.remove(&commit.id()).unwrap_or_default();
        let details = CommitDetails::read(&commit);
        for (position, parent) in commit.parent_ids().enumerate() {
            let merged = if position > 0 { merged_branch(&details.message) } else { None };
            branches
                .entry(parent)
                .or_insert(merged.map_or(branch_names.clone(), |name| all_names(repo, name)));
        }
        let files = files_changed_by(repo, &commit)?;
        if commit.parent_count() <= 1 || !files.is_empty() {
            let patch_ids = patch_ids.remove(&commit.id().to_string()).unwrap_or_default();
            commits.push(CodeCommit {
                files,
                branches: branch_names,
                patch_ids,
                ..code_commit(&commit, details)
            });
        }
    }
    commits.reverse();
    Ok(commits)
}

/// Returns the branch that a merge commit's message says was merged, as git, GitLab, GitHub and
/// Gitea word it.
fn merged_branch(message: &str) -> Option<&str> {
    let subject = message.lines().next()?.strip_prefix("Merge ")?;
    if let Some((_, rest)) =
        subject.strip_prefix("pull request ").and_then(|rest| rest.rsplit_once(" from "))
    {
        let source = rest.split(' ').next()?;
        return if rest.contains(" into ") {
            Some(source)
        } else {
            source.split_once('/').map(|(_, name)| name)
        };
    }
    let name = subject.split('\'').nth(1)?;
    if subject.starts_with("remote-tracking") {
        name.split_once('/').map(|(_, name)| name)
    } else {
        Some(name)
    }
}

/// Returns a branch's name, and the names that it had before it was renamed in this clone.
fn all_names(repo: &Repo, name: &str) -> Vec<String> {
    let mut names = vec![name.to_owned()];
    for entry in repo.git.reflog(&history::branch_ref(name)).iter().flat_map(|log| log.iter()) {
        let message = lossy(entry.message_bytes().unwrap_or_default());
        let renamed = message
            .strip_prefix("Branch: renamed refs/heads/")
            .and_then(|rest| rest.split_once(" to "));
        names.extend(renamed.map(|(old, _)| old.to_owned()));
    }
    names
}

/// Returns the branch that a revision names, without the name of its remote.
fn branch_name(repo: &Repo, revision: &str) -> Option<String> {
    if ["", "HEAD"].contains(&revision) {
        return position(repo).branch;
    }
    let reference = repo.git.resolve_reference_from_short_name(revision).ok()?;
    let full = reference.name().ok()?;
    let on_remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
    full.strip_prefix("refs/heads/").or_else(on_remote).map(String::from)
}

/// Returns the files that a commit changes. For a merge, it returns only those on which its parents
/// agree, since a change to any other may be the merging itself.
fn files_changed_by(repo: &Repo, commit: &git2::Commit) -> Result<Vec<String>> {
    let first_parent_tree = commit.parents().next().map(|parent| parent.tree()).transpose()?;
    let changed_in = |other: &git2::Commit| -> Result<BTreeSet<String>> {
        let diff =
            repo.git.diff_tree_to_tree(first_parent_tree.as_ref(), Some(&other.tree()?), None)?;
        let paths = diff.deltas().filter_map(|delta| delta.new_file().path());
        Ok(paths.map(|path| path.to_string_lossy().into_owned()).collect())
    };
    let mut files = changed_in(commit)?;
    for parent in commit.parents().skip(1) {
        files = &files - &changed_in(&parent)?;
    }
    Ok(files.into_iter().collect())
}

/// Converts a commit for the audit. The caller fills in its files, branches and patch IDs.
fn code_commit(commit: &git2::Commit, details: CommitDetails) -> CodeCommit {
    let committer = commit.committer();
    CodeCommit {
        hash: details.id.to_string(),
        time: details.authored_at,
        authors: person::author_and_co_authors(details.author, &details.message).collect(),
        committer: (lossy(committer.name_bytes()), lossy(committer.email_bytes())),
        files: Vec::new(),
        message: details.message,
        branches: Vec::new(),
        patch_ids: Vec::new(),
    }
}

/// Returns the commit that a revision names, and its author date.
pub fn commit_and_author_date(repo: &Repo, revision: &str) -> Option<(ObjectId, Time)> {
    let commit = history::resolve(repo, revision)?;
    Some((commit.into(), history::details(repo, commit).ok()?.authored_at))
}

/// Returns the files that the next commit would change.
pub fn staged_files(repo: &Repo) -> Result<Vec<String>> {
    let mut files = staged_against(repo, None)?;
    // What a merge only carries over is the other side's work.
    if let Some(other) = history::resolve(repo, "MERGE_HEAD") {
        let differing: BTreeSet<String> =
            staged_against(repo, Some(other.as_str()))?.into_iter().collect();
        files.retain(|file| differing.contains(file));
    }
    Ok(files)
}

/// Returns the files in which the index differs from `commit`, or from HEAD if that is None.
fn staged_against(repo: &Repo, commit: Option<&str>) -> Result<Vec<String>> {
    let mut command = repo.command();
    // For `git commit -a`, a hook is given an index of its own.
    command.envs(std::env::var_os("GIT_INDEX_FILE").map(|file| ("GIT_INDEX_FILE", file)));
    command
        .args(["diff", "--cached", "--name-only", "--no-renames", "--no-relative", "-z"])
        .args(commit);
    program::entries(&mut command, "ask git what is staged")
}

/// Returns when each file under a folder was first committed, by its path from that folder. The
/// folder may be in any repository. The map is empty if it is in none, or in a shallow clone.
pub fn first_committed(folder: &Path) -> HashMap<String, Time> {
    let git_output = |args: &[&str]| {
        program::stdout(program::command_in(folder).args(args), "date the files")
            .unwrap_or_default()
    };
    // In a shallow clone, every file seems to have come with its oldest commit.
    if git_output(&["rev-parse", "--is-shallow-repository"]).trim() != "false" {
        return HashMap::new();
    }
    let log = [
        "log",
        "--no-show-signature",
        "--no-renames",
        "--diff-filter=A",
        "--relative",
        "--name-only",
        "-z",
        "--format=%x01%at",
        "--",
        ".",
    ];
    let mut dates = HashMap::new();
    // The log is newest first, so the oldest date of a file is the one that stays.
    for commit in git_output(&log).split('\u{1}') {
        let mut fields = commit.split('\0').map(|field| field.trim_start_matches('\n'));
        let Some(at) = fields.next().and_then(|seconds| seconds.parse().ok()) else { continue };
        dates.extend(fields.map(|file| (file.to_owned(), Time::from_unix(at))));
    }
    dates
}

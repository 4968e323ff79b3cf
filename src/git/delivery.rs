//! Describes a piece of work by its commits: their patch IDs, digests and line counts.

use std::collections::HashMap;
use std::process::{Command, Stdio};

use super::repo::Repo;
use super::tree_diff::{MOST_BYTES_COMPARED, Missing, TreeDiff};
use super::{history, program, text};
use crate::model::CommitId;
use crate::model::text::shorten;
use crate::model::work::{Delivery, DiffStat, PatchIds};

/// The most commits whose patch IDs fit in an artifact's header. The patch ID of the whole range is
/// always kept.
const MOST_COMMITS: usize = 100;

/// Runs git with these arguments, and returns its trimmed stdout, or None if it fails.
fn git_answer(repo: &Repo, args: &[&str]) -> Option<String> {
    program::answer(repo.command().args(args))
}

/// Returns the git option that limits a search of the history to `MOST_SEARCHED` commits.
fn most_searched() -> String {
    format!("--max-count={}", history::MOST_SEARCHED)
}

/// Whether the checked-out commit has a file at this path from the repository's root.
pub fn is_committed(repo: &Repo, path: &str) -> bool {
    git_answer(repo, &["rev-parse", "--verify", "--quiet", &format!("HEAD:{path}")]).is_some()
}

/// Returns the newest commit of `base..commit` that this checkout made and did not just pull, as
/// HEAD's reflog tells.
pub fn last_made_here(repo: &Repo, base: CommitId, commit: CommitId) -> Option<CommitId> {
    let reflog =
        git_answer(repo, &["log", "-g", &most_searched(), "--format=%H %gs", "HEAD", "--"])?;
    let creates_commit = |reflog_message: &str| {
        let verb = reflog_message.split(':').next().unwrap_or_default();
        ["commit", "cherry-pick", "revert", "am"].iter().any(|word| verb.starts_with(word))
            || verb.ends_with("(pick)")
    };
    let made: Vec<&str> = reflog
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(_, reflog_message)| creates_commit(reflog_message))
        .map(|(commit, _)| commit)
        .collect();
    let range = git_answer(repo, &["rev-list", &most_searched(), &format!("{base}..{commit}")])?;
    range.lines().find(|commit| made.contains(commit))?.parse().ok()
}

/// How many lines of context a patch has when its patch ID is computed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum PatchContext {
    /// Three lines, as is git's default.
    Usual,
    /// One line, so that the ID survives more changes nearby.
    Narrow,
}

/// Builds a `git diff` or `git log` command whose patches no setting of the user's can change.
fn patches(repo: &Repo, args: &[&str], lines_of_context: &str) -> Command {
    let mut command = repo.command();
    command.args(["-c", &format!("core.bigFileThreshold={MOST_BYTES_COMPARED}")]);
    command.args(["-c", "diff.suppressBlankEmpty=false", "-c", "core.quotePath=true"]).args(args);
    command.args(["--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-relative"]);
    command.args(["--diff-algorithm=myers", "--indent-heuristic", "--inter-hunk-context=0"]);
    command.args(["--submodule=short", "--ignore-submodules=none", "-O/dev/null", "--full-index"]);
    command.args(["--src-prefix=a/", "--dst-prefix=b/", lines_of_context, "--"]);
    command
}

/// Returns a digest of the lines that are added and removed between two commits. See
/// `Delivery::lines`.
pub fn lines_digest(repo: &Repo, from: CommitId, to: CommitId) -> Option<String> {
    let patch = program::stdout(
        &mut patches(repo, &["diff", from.as_str(), to.as_str()], "-U0"),
        "compare",
    )
    .ok()?;
    let changed: String =
        patch.split_inclusive('\n').filter(|line| line.starts_with(['+', '-'])).collect();
    Some(text::digest(&changed))
}

/// Returns the `lines_digest` of one commit, or None unless it has exactly one parent.
pub fn lines_of_commit(repo: &Repo, commit: CommitId) -> Option<String> {
    let [parent] = history::details(repo, commit).ok()?.parents[..] else { return None };
    lines_digest(repo, parent, commit)
}

/// Pipes the patches that git prints for `args` into `git patch-id`. Returns each patch ID with its
/// commit's hash, newest first, or nothing if git fails.
fn patch_ids(repo: &Repo, args: &[&str], context: PatchContext) -> Vec<(String, String)> {
    let mut patches =
        patches(repo, args, if context == PatchContext::Usual { "-U3" } else { "-U1" });
    let Ok(mut writer) = patches.stdout(Stdio::piped()).stderr(Stdio::null()).spawn() else {
        return Vec::new();
    };
    let output = writer.stdout.take().and_then(|pipe| {
        program::output(repo.command().args(["patch-id", "--stable"]).stdin(pipe)).ok()
    });
    let _ = writer.wait();
    let listed = output.map(|output| output.stdout).unwrap_or_default();
    let pair =
        |line: &str| line.split_once(' ').map(|(patch, commit)| (patch.into(), commit.into()));
    String::from_utf8_lossy(&listed).lines().filter_map(pair).collect()
}

/// Returns the patch ID and the hash of each commit in a range, newest first. Merges are left out.
pub(super) fn commit_patch_ids(
    repo: &Repo,
    range: &str,
    context: PatchContext,
) -> Vec<(String, String)> {
    let args = [
        "log",
        &most_searched(),
        "--no-merges",
        "--no-show-signature",
        "--format=commit %H",
        range,
    ];
    patch_ids(repo, &args, context)
}

/// Returns the patch IDs of each commit in a range, with usual and with narrow context, by the
/// commit's hash.
pub(super) fn patch_ids_by_commit(repo: &Repo, range: &str) -> HashMap<String, Vec<String>> {
    let mut by_commit: HashMap<_, Vec<_>> = HashMap::new();
    for (patch, commit) in [PatchContext::Usual, PatchContext::Narrow]
        .into_iter()
        .flat_map(|context| commit_patch_ids(repo, range, context))
    {
        by_commit.entry(commit).or_default().push(patch);
    }
    by_commit
}

/// Fills in the patch IDs and line digests of the delivery's commits, unless the change is huge.
pub fn add_patch_ids(repo: &Repo, delivery: &mut Delivery) {
    let Some((base, commit)) = delivery.base.zip(delivery.commit) else { return };
    if TreeDiff::between(repo, base, commit, Missing::GiveUp).is_some_and(|diff| diff.is_huge()) {
        return;
    }
    delivery.lines = lines_digest(repo, base, commit);
    delivery.patch_ids = range_patch_ids(repo, base, commit, PatchContext::Usual);
    delivery.narrow_patch_ids = range_patch_ids(repo, base, commit, PatchContext::Narrow);
    let commits = history::range(repo, commit, &[base]).unwrap_or_default();
    if (2..=MOST_COMMITS).contains(&commits.len()) {
        delivery.lines_by_commit =
            Some(commits.iter().filter_map(|node| lines_of_commit(repo, node.id)).collect());
    }
}

/// Returns the patch ID of the whole change from `base` to `commit`, and those of its commits,
/// oldest first, unless there are too many. Returns None if nothing changes.
fn range_patch_ids(
    repo: &Repo,
    base: CommitId,
    commit: CommitId,
    context: PatchContext,
) -> Option<PatchIds> {
    let (range, _) = patch_ids(repo, &["diff", base.as_str(), commit.as_str()], context).pop()?;
    let commits = commit_patch_ids(repo, &format!("{base}..{commit}"), context);
    let mut commits: Vec<String> = commits.into_iter().rev().map(|(patch, _)| patch).collect();
    if commits.len() > MOST_COMMITS {
        commits.clear();
    }
    Some(PatchIds { commits, range })
}

/// Counts the files and lines that differ between two commits. None if no file does.
pub fn diffstat(repo: &Repo, base: CommitId, commit: CommitId) -> Option<DiffStat> {
    const MOST_PATHS: usize = 5;
    let limit = format!("core.bigFileThreshold={MOST_BYTES_COMPARED}");
    let numstat =
        ["-c", &limit, "diff-tree", "-r", "-z", "--numstat", base.as_str(), commit.as_str()];
    let mut stat = DiffStat::default();
    for line in git_answer(repo, &numstat)?.split_terminator('\0') {
        let mut fields = line.splitn(3, '\t');
        // A binary file has a dash in place of each count.
        stat.added += fields.next()?.parse().unwrap_or(0);
        stat.removed += fields.next()?.parse().unwrap_or(0);
        stat.files += 1;
        if stat.paths.len() < MOST_PATHS {
            stat.paths.push(shorten(fields.next()?, 100));
        }
    }
    (stat.files > 0).then_some(stat)
}

/// Returns the paths in the user's checkout that differ from HEAD, or that git neither tracks nor
/// ignores.
pub fn uncommitted(repo: &Repo) -> Vec<String> {
    let Some(top) = repo.worktree() else { return Vec::new() };
    let mut status = repo.command();
    status.arg("--work-tree").arg(top).args([
        "--no-optional-locks",
        "status",
        "--porcelain",
        "-z",
        "-uall",
        "--no-renames",
    ]);
    program::status_paths(&mut status).unwrap_or_default()
}

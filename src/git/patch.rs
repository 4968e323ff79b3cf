//! Builds the diff of a piece of work, for a person to read.

use serde::Serialize;

use super::repo::Repo;
use super::{history, program};
use crate::model::text::{cut, printable};
use crate::model::{CommitId, Result};

const MOST_BYTES: usize = 1 << 20;

/// The diff of a piece of work, file by file.
#[derive(Serialize)]
pub struct Patch {
    /// The commit that the diff starts from. None if it is not known where the work began, so that
    /// the diff shows its last commit alone.
    base: Option<CommitId>,
    files: Vec<FilePatch>,
    /// Whether the diff was cut off at `MOST_BYTES`.
    is_cut: bool,
}

/// One file's part of a `Patch`.
#[derive(Serialize)]
struct FilePatch {
    name: String,
    lines: Vec<String>,
}

/// Returns the diff from `base` to `commit`. If `base` is None, is missing from this clone or is
/// `commit` itself, the diff is against the commit's first parent.
pub fn between(repo: &Repo, base: Option<CommitId>, commit: CommitId) -> Result<Patch> {
    let base = base.filter(|base| history::has(repo, *base));
    let base = base.filter(|base| *base != commit);
    let mut text = text(repo, base, commit, &[])?;
    let is_cut = text.len() > MOST_BYTES;
    cut(&mut text, MOST_BYTES);
    let text = format!("\n{}", printable(&text));
    Ok(Patch {
        base,
        files: text.split("\ndiff --git ").skip(1).map(FilePatch::parse).collect(),
        is_cut,
    })
}

/// Returns git's whole diff from `base` to `commit`, or from the commit's first parent. If `paths`
/// are given, it is of those files alone.
pub fn text(
    repo: &Repo,
    base: Option<CommitId>,
    commit: CommitId,
    paths: &[String],
) -> Result<String> {
    diff_tree(repo, &["--patch", "--find-renames"], base, commit, paths)
}

/// Returns the paths of the files that differ between `base` and `commit`.
pub fn changed_paths(repo: &Repo, base: Option<CommitId>, commit: CommitId) -> Result<Vec<String>> {
    let names = diff_tree(repo, &["-r", "--name-only", "-z"], base, commit, &[])?;
    Ok(names.split_terminator('\0').map(String::from).collect())
}

fn diff_tree(
    repo: &Repo,
    options: &[&str],
    base: Option<CommitId>,
    commit: CommitId,
    paths: &[String],
) -> Result<String> {
    let base = base.or_else(|| history::first_parent(repo, commit));
    let mut command = repo.command();
    command
        .args(["-c", "core.quotePath=false", "diff-tree", "--root", "--no-commit-id"])
        .args(options);
    command.args(base.as_ref().map(CommitId::as_str)).args([commit.as_str(), "--"]);
    command.args(paths.iter().map(|path| format!(":(top,literal){path}")));
    program::stdout(&mut command, "compare the commits")
}

impl FilePatch {
    /// Parses one file's section of a diff, from just after `diff --git `.
    fn parse(section: &str) -> Self {
        let (head, hunks) = section.split_at(section.find("\n@@").unwrap_or(section.len()));
        let (names, header_lines) = head.split_once('\n').unwrap_or((head, ""));
        let repeats_the_name =
            |line: &&str| ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start));
        let lines = header_lines
            .lines()
            .filter(|line| !repeats_the_name(line))
            .chain(hunks.lines().skip(1));
        let name = names.rsplit_once(" b/").map_or(names, |(_, new)| new);
        Self { name: name.into(), lines: lines.map(String::from).collect() }
    }
}

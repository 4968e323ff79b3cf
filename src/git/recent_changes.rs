//! Lists the code's recent commits, with the files that each changed.

use super::program;
use super::repo::Repo;
use crate::model::{Result, Time};
use crate::plan::drift::CodeChange;

/// Returns the commits on HEAD's first-parent line that were made since `time`, newest first.
pub fn since(repo: &Repo, time: Time) -> Result<Vec<CodeChange>> {
    if repo.refs().tip("HEAD").ok().flatten().is_none() {
        return Ok(Vec::new());
    }
    let mut command = repo.command();
    command.args([
        "log",
        "-z",
        "--name-only",
        "--no-renames",
        "--no-show-signature",
        "--topo-order",
        "--root",
    ]);
    // A merge lists what it brought to the branch, however old those commits are.
    command.args(["--first-parent", "-m", "--no-relative", "--format=%x01%H %ct %an%x02%s"]);
    command.args([&format!("--since=@{} +0000", time.unix()), "HEAD", "--"]);
    let listed = program::stdout(&mut command, "read the code's history")?;

    let mut commits: Vec<CodeChange> = Vec::new();
    let fields = listed.split('\0').map(|field| field.trim_start_matches('\n'));
    for field in fields.filter(|field| !field.is_empty()) {
        if let Some(commit) = field.strip_prefix('\u{1}').and_then(parse_heading) {
            commits.push(commit);
        } else if let Some(commit) = commits.last_mut() {
            commit.files.push(field.to_owned());
        }
    }
    Ok(commits)
}

/// Parses a commit's hash, time, author and subject, in the format that `since` asks of `git log`.
fn parse_heading(heading: &str) -> Option<CodeChange> {
    let (hash, rest) = heading.split_once(' ')?;
    let (time, rest) = rest.split_once(' ')?;
    let (author, subject) = rest.split_once('\u{2}')?;
    Some(CodeChange {
        hash: hash.into(),
        at: Time::from_unix(time.parse().ok()?),
        author: author.into(),
        subject: subject.into(),
        files: Vec::new(),
    })
}

//! What a piece of work changes, for a person to read.

use serde::Serialize;

use super::repo::Repo;
use super::{delivery, program};
use crate::model::Result;
use crate::model::text::{cut, printable};

const MOST_BYTES: usize = 1 << 20;

#[derive(Serialize)]
pub struct Patch {
    files: Vec<File>,
    is_cut: bool,
}

#[derive(Serialize)]
struct File {
    name: String,
    lines: Vec<String>,
}

/// With no base that this clone has, it is that of the last commit alone.
pub fn between(repo: &Repo, base: Option<&str>, commit: &str) -> Result<Patch> {
    let mut command = repo.command();
    command.args(["-c", "core.quotePath=false", "diff-tree", "--patch", "--find-renames"]);
    command.args(["--root", "--no-commit-id"]);
    command.args(base.and_then(|base| delivery::resolve(repo, base))).args([commit, "--"]);
    let mut text = program::stdout(&mut command, "compare the commits")?;
    let is_cut = text.len() > MOST_BYTES;
    cut(&mut text, MOST_BYTES);
    let text = format!("\n{}", printable(&text));
    Ok(Patch { files: text.split("\ndiff --git ").skip(1).map(File::of).collect(), is_cut })
}

impl File {
    fn of(section: &str) -> Self {
        let (head, hunks) = section.split_at(section.find("\n@@").unwrap_or(section.len()));
        let (names, facts) = head.split_once('\n').unwrap_or((head, ""));
        let repeats_the_name =
            |line: &&str| ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start));
        let lines =
            facts.lines().filter(|line| !repeats_the_name(line)).chain(hunks.lines().skip(1));
        let name = names.rsplit_once(" b/").map_or(names, |(_, new)| new);
        Self { name: name.into(), lines: lines.map(String::from).collect() }
    }
}

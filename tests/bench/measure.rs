//! Timing commands, and printing what was found.

use std::process::{Command, Stdio};
use std::time::Instant;

use crate::support::{Repo, finish};

pub fn row(what: &str, target: &str, measured: String, met: Option<bool>) {
    println!(
        "| {what} | {target} | {measured} | {} |",
        met.map_or("", |met| if met { "met" } else { "**missed**" })
    );
}

pub fn milliseconds(mut command: Command) -> f64 {
    let started = Instant::now();
    assert!(
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(),
        "{command:?}"
    );
    started.elapsed().as_secs_f64() * 1e3
}

/// The medians of commands that take turns, so that they share whatever else the machine is doing.
/// The first round warms the index and is left out.
pub fn medians<const N: usize>(
    rounds: usize,
    mut commands: impl FnMut(usize) -> [Command; N],
) -> [f64; N] {
    medians_of(rounds, |round| commands(round).map(milliseconds))
}

/// The same for whatever `measure` times.
pub fn medians_of<const N: usize>(
    rounds: usize,
    measure: impl FnMut(usize) -> [f64; N],
) -> [f64; N] {
    let times: Vec<[f64; N]> = (0..=rounds).map(measure).collect();
    std::array::from_fn(|at| {
        let mut column: Vec<f64> = times[1..].iter().map(|round| round[at]).collect();
        column.sort_by(f64::total_cmp);
        column[rounds / 2]
    })
}

pub fn git(repo: &Repo, line: &str) -> Command {
    let mut command = repo.program("git");
    command.args(line.split(' '));
    command
}

pub const COMMIT: &str = "`git commit -a`";

/// The yardstick for a write: git stores a blob, a tree, a commit and a ref, and flushes each.
pub fn git_commit(repo: &Repo) -> Command {
    std::fs::write(repo.path.join("README.md"), fastrand::u64(..).to_string()).unwrap();
    git(repo, "-c core.fsync=all commit -qam change")
}

pub fn time_of(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1e3
}

pub fn ratio(what: &str, time: f64, limit: f64, yardstick: &str, base: f64) {
    row(
        what,
        &format!("{limit}× {yardstick} ({base:.1} ms)"),
        format!("{:.2}× ({time:.1} ms)", time / base),
        Some(time <= limit * base),
    );
}

pub fn peak(repo: &Repo, line: &str) -> f64 {
    let output = finish(
        repo.program(std::env::current_exe().unwrap().to_str().unwrap())
            .arg("peak")
            .args(line.split(' ')),
    );
    output.stdout.trim().parse::<f64>().unwrap_or_else(|_| panic!("{output:?}")) / 1024.0
}

//! Every command on ledgers of awkward shape, at N artifacts and at 10 N.

use std::fmt::Write;
use std::process::Stdio;
use std::time::Instant;

use crate::measure::row;
use crate::support::{Repo, World};

const SMALL: usize = 400;
/// Ten times the input, with room for sorting and for a cache that it has outgrown.
const MOST_GROWTH: f64 = 20.0;

/// `{n}` stands for the last PRD's number.
const COMMANDS: &[&str] = &[
    "list",
    "list --epic EPIC-001",
    "get PRD-001",
    "get PRD-{n}",
    "get EPIC-001",
    "search feature",
    "tree",
    "tree PRD-001",
    "graph",
    "order",
    "blocked",
    "board",
    "dispatch --agents 16",
    "next",
    "context PRD-{n}",
    "context EPIC-001",
    "prime",
    "status",
    "health",
    "blindspots",
    "stale",
    "score PRD-{n}",
    "score --all",
    "validate",
    "review PRD-{n}",
    "claims",
    "claims --file src/a/b.rs",
    "claim PRD-{n} --files src/a/b.rs",
    "release PRD-{n}",
    "new prd 'Feature number 1' --in PRD-{n} --after PRD-001",
    "link PRD-{n} PRD-002 --relation based_on",
    "update PRD-{n} --priority 0",
    "comment PRD-001 Hello",
    "activate PRD-001 --force",
    "supersede PRD-001 --by PRD-002",
    "delete PRD-001 --yes",
    "restore PRD-001",
    "log -n 0",
    "verify",
    "sync",
    "export -o ../all.json",
    "report -o ../report.html",
];

/// The extra header lines and body of PRD number `at`, of `size`.
type Shape = fn(at: usize, size: usize) -> (String, String);

fn links(relation: &str, targets: impl Iterator<Item = usize>) -> String {
    let lines = targets.map(|to| format!("- {{target: PRD-{to:03}, relation: {relation}}}\n"));
    format!("links:\n{}", lines.collect::<String>())
}

fn files(paths: impl Iterator<Item = String>) -> String {
    format!(
        "## Affected Files\n\n{}",
        paths.map(|path| format!("- `{path}`\n")).collect::<String>()
    )
}

const SHAPES: [(&str, Shape); 7] = [
    ("deep: each waits for the one before", |at, _| {
        (links("based_on", (1..at).rev().take(1)), "".into())
    }),
    ("deep: active, each refines the one before", |at, _| {
        (links("refines", (1..at).rev().take(1)) + "status: active\n", "".into())
    }),
    ("nested: each is part of the one before", |at, _| match at {
        1 => ("part_of: EPIC-001\n".into(), "".into()),
        _ => (format!("part_of: PRD-{:03}\n", at - 1), "".into()),
    }),
    ("wide: one epic, and all wait for one", |at, _| {
        (links("based_on", (1..at).take(1)) + "part_of: EPIC-001\n", "".into())
    }),
    ("dense: each waits for 30", |at, _| (links("based_on", (1..at).rev().take(30)), "".into())),
    ("globs: ten each, under one folder", |at, _| {
        ("".into(), files((0..10).map(|glob| format!("src/**/m{at}_{glob}*.rs"))))
    }),
    ("long lists: four list 5 N files each", |at, size| {
        let length = if at <= 3 || at == size { size * 5 } else { 1 };
        ("".into(), files((0..length).map(|file| format!("src/m{at}/f{file}.rs"))))
    }),
];

/// Returns the time that the import took, and then that of each command.
fn measure(world: &World, name: &str, shape: Shape, size: usize) -> Vec<f64> {
    let source = format!("{name}-source");
    world.write(&format!("{source}/epics/epic-001.md"), "---\nid: EPIC-001\ntitle: All\n---\n");
    for at in 1..=size {
        let (header, body) = shape(at, size);
        let text =
            format!("---\nid: PRD-{at:03}\ntitle: Feature number {at}\n{header}---\n\n{body}\n");
        world.write(&format!("{source}/prds/prd-{at:03}.md"), text);
        let mut evidence = format!("---\nid: EVID-{at:03}\ntitle: Trial {at}\nstatus: active\n");
        write!(evidence, "{}---\n\nverdict: supports\n", links("informs", at..=at)).unwrap();
        world.write(&format!("{source}/evidence/evid-{at:03}.md"), evidence);
    }
    let repo = world.repo(name);
    repo.git("config maintenance.auto false");
    let mut times = vec![time(&repo, &format!("import ../{source}"))];
    let claimed: Vec<String> = (3..size / 10).map(|at| format!("PRD-{at}")).collect();
    times.push(time(&repo, &format!("claim {} --agent other", claimed.join(" "))));
    repo.ok("list");
    times.extend(COMMANDS.iter().map(|line| time(&repo, &line.replace("{n}", &size.to_string()))));
    times
}

/// A refusal counts, since it too has to look at the ledger. Bad usage does not.
fn time(repo: &Repo, line: &str) -> f64 {
    let started = Instant::now();
    let output = repo.command(line).stdout(Stdio::null()).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{line}: {output:?}");
    started.elapsed().as_secs_f64() * 1e3
}

/// Prints the command that grows most on each shape, and any other that misses the target.
pub fn growth() {
    for (shape_name, shape) in SHAPES {
        let world = World::unverified();
        let small = measure(&world, "small", shape, SMALL);
        let large = measure(&world, "large", shape, SMALL * 10);
        let lines = ["import", "claim of N/10 IDs"].iter().chain(COMMANDS);
        let mut rows: Vec<_> = lines
            .zip(small.iter().zip(large))
            .map(|(line, (small, large))| (large / small, line, large))
            .collect();
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        let missed = rows.iter().filter(|(growth, ..)| *growth > MOST_GROWTH).count();
        for (growth, line, large) in &rows[..missed.max(1)] {
            let measured = format!("`{line}`: {growth:.1}× ({large:.0} ms)");
            row(shape_name, &format!("{MOST_GROWTH}×"), measured, Some(*growth <= MOST_GROWTH));
        }
    }
}

//! Times the release binary beside git, and prints each target with its measurement.
//! `cargo bench -- local` (or `history`, `careless`, `race`, `rate`) runs one part.

mod ledger;
#[path = "../support/mod.rs"]
#[allow(dead_code)]
mod support;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use support::{BINARY, REF, Repo, World, finish, race};

fn main() {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if arguments.first().is_some_and(|first| first == "peak") {
        // Run as a process of its own, since a parent is told only of its largest child.
        assert!(
            Command::new(BINARY)
                .args(&arguments[1..])
                .stdout(Stdio::null())
                .status()
                .unwrap()
                .success()
        );
        return println!("{}", getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss());
    }
    let wanted =
        |part: &str| arguments.is_empty() || arguments.iter().any(|argument| argument == part);
    println!("| What | Target | Measured | |\n|---|---|---|---|");
    if wanted("local") || wanted("history") {
        let world = World::unverified();
        let [large, medium, small] =
            [("large", 10_000, 100_000), ("medium", 1000, 10_000), ("small", 40, 100)].map(
                |(name, artifacts, commits)| {
                    let repo = world.repo(name);
                    repo.git("config maintenance.auto false");
                    ledger::build(&repo, artifacts, commits);
                    repo
                },
            );
        if wanted("history") {
            history(&large, &small);
        }
        if wanted("local") {
            local(&large, &medium);
        }
        if std::env::var_os("FORGEPLAN_BENCH_KEEP").is_some() {
            println!("\nThe ledgers are kept in {}", world.path("").display());
            std::mem::forget(world);
        }
    }
    if wanted("careless") {
        careless();
    }
    if wanted("race") {
        races();
    }
    if wanted("rate") {
        rate::<8>();
        rate::<32>();
        rate::<64>();
    }
}

fn row(what: &str, target: &str, measured: String, met: Option<bool>) {
    println!(
        "| {what} | {target} | {measured} | {} |",
        met.map_or("", |met| if met { "met" } else { "**missed**" })
    );
}

fn milliseconds(mut command: Command) -> f64 {
    let started = Instant::now();
    assert!(
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(),
        "{command:?}"
    );
    started.elapsed().as_secs_f64() * 1e3
}

/// The medians of commands that take turns, so that they share whatever else the machine is doing.
/// The first round warms the index and is left out.
fn medians<const N: usize>(
    rounds: usize,
    mut commands: impl FnMut(usize) -> [Command; N],
) -> [f64; N] {
    let times: Vec<[f64; N]> =
        (0..=rounds).map(|round| commands(round).map(milliseconds)).collect();
    std::array::from_fn(|at| {
        let mut column: Vec<f64> = times[1..].iter().map(|round| round[at]).collect();
        column.sort_by(f64::total_cmp);
        column[rounds / 2]
    })
}

fn git(repo: &Repo, line: &str) -> Command {
    let mut command = repo.program("git");
    command.args(line.split(' '));
    command
}

fn ratio(what: &str, time: f64, limit: f64, yardstick: &str, base: f64) {
    row(
        what,
        &format!("{limit}× {yardstick} ({base:.1} ms)"),
        format!("{:.2}× ({time:.1} ms)", time / base),
        Some(time <= limit * base),
    );
}

fn peak(repo: &Repo, line: &str) -> f64 {
    let output = finish(
        repo.program(std::env::current_exe().unwrap().to_str().unwrap())
            .arg("peak")
            .args(line.split(' ')),
    );
    output.stdout.trim().parse::<f64>().unwrap_or_else(|_| panic!("{output:?}")) / 1024.0
}

fn local(large: &Repo, medium: &Repo) {
    let first = milliseconds(large.command("list --json"));
    row("first `list`, which builds the index", "", format!("{first:.0} ms"), None);
    let [commit, claim, get, release] = medians(41, |round| {
        large.sh(&format!("echo {round} > README.md; git add README.md"));
        let on = |verb: &str| large.command(&format!("{verb} PRD-{}", 500 + round));
        [git(large, "-c core.fsync=all commit -qm change"), on("claim"), on("get"), on("release")]
    });
    for (what, time) in [("`claim`", claim), ("`release`", release), ("`get`", get)] {
        ratio(what, time, 1.0, "`git commit`", commit);
    }
    let [tree, list, new, grep, search] = medians(21, |round| {
        let new = large.command(&format!("new prd 'Benchmark draft number {round}'"));
        let grep = git(large, &format!("grep -l velnomi {REF}"));
        [
            git(large, &format!("ls-tree -r -l {REF}")),
            large.command("list --json"),
            new,
            grep,
            large.command("search velnomi"),
        ]
    });
    ratio("`list --json`", list, 2.0, "`git ls-tree -r -l`", tree);
    ratio("`new`", new, 3.0, "`git ls-tree -r -l`", tree);
    ratio("`search`", search, 1.0, "`git grep -l`", grep);

    // With every working file present, which is the most that `health` has to look at.
    [large, medium].iter().for_each(|repo| _ = repo.ok("sync"));
    for line in ["health", "dispatch --agents 16", "next"] {
        let [time, tenth] = medians(9, |_| [large.command(line), medium.command(line)]);
        let measured = format!("{time:.0} ms, {:.1}× the time at 1,000", time / tenth);
        row(
            &format!("`{line}`"),
            "500 ms, and at most 10× the time at 1,000",
            measured,
            Some(time < 500.0 && time <= 10.0 * tenth),
        );
    }
    for line in ["board", "next --kind rfc,task", "context PRD-500"] {
        let [time] = medians(9, |_| [large.command(line)]);
        row(&format!("`{line}`"), "200 ms", format!("{time:.0} ms"), Some(time < 200.0));
    }
    let dispatch = "dispatch --agents 16 --kind prd";
    let candidates = large.ok(dispatch)["candidate_count"].as_u64().unwrap();
    assert!(candidates >= 1000);
    let [time] = medians(9, |_| [large.command(dispatch)]);
    row(
        &format!("`dispatch` of {candidates} candidates to 16 agents"),
        "100 ms",
        format!("{time:.0} ms"),
        Some(time < 100.0),
    );

    let claim = peak(large, "claim PRD-700");
    row("peak memory of `claim`", "20 MB", format!("{claim:.0} MB"), Some(claim <= 20.0));
    let lines = [
        "list",
        "search velnomi",
        "health",
        "dispatch -n 16",
        "next",
        "sync",
        "tree",
        "export -o ../export.json",
        "log -n 0",
        "verify",
        "audit",
        "report -o ../report.html",
    ];
    let (most, line) = lines
        .iter()
        .map(|line| (peak(large, line), line))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .unwrap();
    row(
        "peak memory of anything",
        "150 MB",
        format!("{most:.0} MB (`{}`)", line.split(' ').next().unwrap()),
        Some(most <= 150.0),
    );
}

fn history(large: &Repo, small: &Repo) {
    let verify = milliseconds(large.command("verify")) / 1e3;
    row("`verify` of 100,000 commits", "30 s", format!("{verify:.1} s"), Some(verify < 30.0));
    let [long, short] = medians(41, |_| [large.command("log -n 20"), small.command("log -n 20")]);
    ratio("`log -n 20` on 100,000 commits", long, 1.0, "that on 100", short);
    let fresh = large.world.clone_of(&format!("file://{}", large.path.display()), "fresh");
    let join = milliseconds(fresh.command("--timeout 600 claims")) / 1e3;
    row("a fresh clone joins 100,000 commits", "", format!("{join:.1} s"), None);
}

fn careless() {
    let world = World::unverified();
    let repo = world.repo("careless");
    repo.ok("new prd Good");
    repo.land_broken_files();
    let cold = |line: &str| {
        let started = Instant::now();
        let memory = peak(&repo, line);
        let time = started.elapsed().as_secs_f64();
        repo.sh("rm -rf .git/forgeplan/index");
        (time, memory)
    };
    let (time, memory) = ["list", "health", "sync", "log -p"]
        .map(cold)
        .into_iter()
        .fold((0.0, 0.0), |most, one| (one.0.max(most.0), one.1.max(most.1)));
    let measured = format!("{time:.2} s, {memory:.0} MB");
    row(
        "a ledger with huge, deep and alias-heavy YAML",
        "1 s, 100 MB",
        measured,
        Some(time <= 1.0 && memory <= 100.0),
    );
}

fn traffic(world: &World, start: &str) -> usize {
    world
        .read("traffic")
        .lines()
        .filter(|line| format!("{line} ").starts_with(&format!("{start} ")))
        .count()
}

fn races() {
    let world = World::unverified();
    let (_, clones) = world.team::<32>();
    clones.iter().for_each(|clone| clone.meter(""));
    let level = || {
        clones.iter().for_each(|clone| _ = clone.ok("claims"));
        world.write("traffic", "");
        Instant::now()
    };
    level();
    clones[0].ok("claim ALONE");
    let (pushes, fetches) = (traffic(&world, "push"), traffic(&world, "fetch"));
    row(
        "a claim when nobody else wrote",
        "1 push, no fetch",
        format!("{pushes} push, {fetches} fetches"),
        Some((pushes, fetches) == (1, 0)),
    );

    let mut rounds: Vec<(f64, f64, usize, usize)> = (0..3)
        .map(|round| {
            let started = level();
            (0..32).for_each(|at| _ = clones[at].ok(&format!("claim TURN-{round}-{at}")));
            let (in_turn, started) = (started.elapsed(), level());
            let replies = race((0..32).map(|at| (&clones[at], format!("claim RACE-{round}-{at}"))));
            let most = (0..32).map(|at| traffic(&world, &format!("push clone{at}"))).max().unwrap();
            let granted = replies.iter().filter(|reply| reply["error"].is_null()).count();
            (
                started.elapsed().as_secs_f64() / in_turn.as_secs_f64(),
                traffic(&world, "push") as f64 / 32.0,
                most,
                granted,
            )
        })
        .collect();
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (slowdown, mean, most, _) = rounds[1];
    let granted = rounds.iter().map(|round| round.3).min().unwrap();
    row("32 clones claim at once", "all granted", format!("{granted} of 32"), Some(granted == 32));
    row(
        "… pushes each",
        "at most 4",
        format!("{mean:.1} on average, {most} at most"),
        Some(most <= 4),
    );
    row("… time", "1.5× doing it in turn", format!("{slowdown:.2}×"), Some(slowdown <= 1.5));

    clones[0].meter("sleep 0.3");
    level();
    let replies = race((0..16).map(|at| (&clones[0], format!("claim QUEUED-{at}"))));
    assert!(replies.iter().all(|reply| reply["error"].is_null()), "{replies:?}");
    let pushes = traffic(&world, "push");
    row(
        "16 writers in one clone, remote 300 ms away",
        "4 pushes in all",
        format!("{pushes}"),
        Some(pushes <= 4),
    );
}

/// Every clone writes as fast as it can.
fn rate<const N: usize>() {
    const PERIOD: Duration = Duration::from_secs(20);
    let world = World::unverified();
    let (_, clones) = world.team::<N>();
    clones.iter().for_each(|clone| clone.meter("sleep 0.1"));
    let started = Instant::now();
    let writes = |at: usize| -> Vec<(bool, f64)> {
        let attempt = |number| {
            let asked = Instant::now();
            (
                clones[at].run(&format!("claim LOAD-{at}-{number}")).code == 0,
                asked.elapsed().as_secs_f64(),
            )
        };
        (0..).take_while(|_| started.elapsed() < PERIOD).map(attempt).collect()
    };
    let all: Vec<(bool, f64)> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..N).map(|at| scope.spawn(move || writes(at))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let (landed, slowest) = (
        all.iter().filter(|write| write.0).count(),
        all.iter().map(|write| write.1).fold(0.0, f64::max),
    );
    let (rate, pushes) = (
        landed as f64 / started.elapsed().as_secs_f64(),
        traffic(&world, "push") as f64 / landed as f64,
    );
    let measured = format!(
        "{rate:.1} writes/s, {pushes:.1} pushes a write, slowest {slowest:.0} s, {} refused",
        all.len() - landed
    );
    row(&format!("{N} clones writing flat out, remote 100 ms away"), "", measured, None);
}

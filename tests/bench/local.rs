//! Commands on large ledgers that have no remote.

use std::time::Instant;

use crate::measure::{COMMIT, git, git_commit, medians, milliseconds, peak, ratio, row};
use crate::support::{REF, Repo, World};

pub fn local(large: &Repo, medium: &Repo) {
    large.sh("rm -rf .git/forgeplan/v*/index");
    let first = milliseconds(large.command("list --json"));
    row("first `list`, which builds the index", "", format!("{first:.0} ms"), None);
    let [commit, claim, get, release] = medians(41, |round| {
        let on = |verb: &str| large.command(&format!("{verb} PRD-{}", 500 + round));
        [git_commit(large), on("claim"), on("get"), on("release")]
    });
    for (what, time) in [("`claim`", claim), ("`release`", release), ("`get`", get)] {
        ratio(what, time, 1.25, COMMIT, commit);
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
    for line in ["board", "inbox", "next --kind rfc,task", "context PRD-500"] {
        let [time] = medians(9, |_| [large.command(line)]);
        row(&format!("`{line}`"), "200 ms", format!("{time:.0} ms"), Some(time < 200.0));
    }
    let [count] = medians(41, |_| [large.command("inbox --count")]);
    row("`inbox --count`", "20 ms", format!("{count:.1} ms"), Some(count < 20.0));
    let [_, first] = medians(9, |round| {
        [large.command(&format!("claim PRD-{}", 900 + round)), large.command("inbox --count")]
    });
    row(
        "`inbox --count`, first after a write",
        "20 ms",
        format!("{first:.1} ms"),
        Some(first < 20.0),
    );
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

pub fn history(large: &Repo, small: &Repo) {
    let verify = milliseconds(large.command("verify")) / 1e3;
    row("`verify` of 100,000 commits", "30 s", format!("{verify:.1} s"), Some(verify < 30.0));
    let [long, short] = medians(41, |_| [large.command("log -n 20"), small.command("log -n 20")]);
    ratio("`log -n 20` on 100,000 commits", long, 1.0, "that on 100", short);
    let started = Instant::now();
    let memory = peak(large, "site -o ../site");
    let seconds = started.elapsed().as_secs_f64();
    let measured = format!("{seconds:.1} s, {memory:.0} MB");
    row(
        "`site` of 10,000 artifacts and 100,000 commits",
        "10 s, 200 MB",
        measured,
        Some(seconds < 10.0 && memory < 200.0),
    );
    let fresh = large.world.clone_of(&format!("file://{}", large.path.display()), "fresh");
    let join = milliseconds(fresh.command("--timeout 600 claims")) / 1e3;
    row("a fresh clone joins 100,000 commits", "", format!("{join:.1} s"), None);
}

pub fn careless() {
    let world = World::unverified();
    let repo = world.repo("careless");
    repo.ok("new prd Good");
    repo.land_broken_files();
    let cold = |line: &str| {
        let started = Instant::now();
        let memory = peak(&repo, line);
        let time = started.elapsed().as_secs_f64();
        repo.sh("rm -rf .git/forgeplan/v*/index");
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

/// One kind, so one large tree, and one commit.
pub fn imported() {
    let world = World::unverified();
    let repo = world.repo("imported");
    for number in 1..=10_000 {
        let text = format!(
            "---\nid: PRD-{number:03}\nkind: prd\ntitle: Feature {} of area {}\nstatus: draft\n---\n\n## Problem\n\n{}\n",
            number * 7919 % 10_007,
            number % 97,
            format!("Some words on number {number}. ").repeat(40),
        );
        world.write(&format!("source/prds/prd-{number:03}.md"), text);
    }
    repo.ok("import ../source");
    repo.git("gc -q");
    let [tree, list, new] = medians(21, |round| {
        let new = repo.command(&format!("new prd 'Benchmark draft number {round}'"));
        [git(&repo, &format!("ls-tree -r -l {REF}")), repo.command("list --json"), new]
    });
    ratio("`new`, on 10,000 PRDs just imported and packed", new, 3.0, "`git ls-tree -r -l`", tree);
    ratio("`list --json`, on the same", list, 2.0, "`git ls-tree -r -l`", tree);
}

pub fn moving_in() {
    let world = World::unverified();
    let repo = world.repo("moving");
    for number in 1..=10_000 {
        let words = format!("Some words on number {number}. ").repeat(20);
        let text = format!(
            "# {number}. Decision {number}\n\nDate: 2024-01-01\n\n## Status\n\nAccepted\n\nAmends [1](00001-a.md)\n\n\
             ## Context\n\n{words}\n\n## Decision\n\n{words}\n\n## Consequences\n\n{words}\n"
        );
        world.write(&format!("adr/{number:05}-a.md"), text);
    }
    let seconds = milliseconds(repo.command("import ../adr")) / 1e3;
    row("`import` of 10,000 ADRs", "10 s", format!("{seconds:.1} s"), Some(seconds < 10.0));
}

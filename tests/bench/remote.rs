//! Many writers, and a remote that is some way off.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::measure::{milliseconds, row};
use crate::support::{Repo, World, race};

fn traffic(world: &World, start: &str) -> usize {
    world
        .read("traffic")
        .lines()
        .filter(|line| format!("{line} ").starts_with(&format!("{start} ")))
        .count()
}

pub fn races() {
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
    let pushes = traffic(&world, "push");
    let fetches = traffic(&world, "fetch");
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
            let in_turn = started.elapsed();
            let started = level();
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
    let queued = |round: usize| {
        world.write("traffic", "");
        let replies = race((0..16).map(|at| (&clones[0], format!("claim QUEUED-{round}-{at}"))));
        assert!(replies.iter().all(|reply| reply["error"].is_null()), "{replies:?}");
        traffic(&world, "push")
    };
    // The clock of the test stands still, so this clone's memory of a crowd never fades.
    let after_a_burst = |round: usize| {
        level();
        race((0..32).map(|at| (&clones[at], format!("claim BURST-{round}-{at}"))));
        queued(round)
    };
    let pushes: Vec<usize> = (1..=4).map(after_a_burst).collect();
    let what = "16 writers in one clone, remote 300 ms away, just after a burst of others";
    row(
        what,
        "4 pushes in all",
        format!("{pushes:?} in four runs"),
        Some(pushes.iter().all(|n| *n <= 4)),
    );
    let pushes = queued(0);
    row("… with no burst before", "4 pushes in all", format!("{pushes}"), Some(pushes <= 4));
}

/// Every clone writes as fast as it can.
pub fn rate<const N: usize>() {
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
    let landed = all.iter().filter(|write| write.0).count();
    let slowest = all.iter().map(|write| write.1).fold(0.0, f64::max);
    let rate = landed as f64 / started.elapsed().as_secs_f64();
    let pushes = traffic(&world, "push") as f64 / landed as f64;
    let measured = format!(
        "{rate:.1} writes/s, {pushes:.1} pushes a write, slowest {slowest:.1} s, {} refused",
        all.len() - landed
    );
    let what = format!("{N} clones writing flat out, remote 100 ms away");
    match N {
        32 => {
            row(&what, "10 writes/s, slowest 8 s", measured, Some(rate >= 10.0 && slowest <= 8.0))
        }
        _ => row(&what, "", measured, None),
    }
}

/// Runs one command in each clone at once. Returns whether each succeeded, and in how many seconds.
fn at_once(clones: &[Repo], line: impl Fn(usize) -> String + Sync) -> Vec<(bool, f64)> {
    let started = Instant::now();
    let run = |at: usize| (clones[at].run(&line(at)).code == 0, started.elapsed().as_secs_f64());
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..clones.len()).map(|at| scope.spawn(move || run(at))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// A burst on a remote that is as slow as a hosted one.
pub fn burst<const N: usize>(most_times_alone: f64) {
    let world = World::unverified();
    let (_, clones) = world.team::<N>();
    (0..N).for_each(|at| _ = clones[0].ok(&format!("new task 'Task {at}' --allow-duplicate")));
    world.script("remote.git/hooks/pre-receive", "sleep 0.6");
    clones[0].meter("sleep 0.6");
    let alone = milliseconds(clones[0].command("claim ALONE")) / 1e3;
    let pushes = traffic(&world, "push");
    let fetches = traffic(&world, "fetch");
    if N == 32 {
        let measured = format!("{pushes} push, {fetches} fetches, {alone:.1} s");
        row(
            "slow remote, a lone claim",
            "1 push, no fetch",
            measured,
            Some((pushes, fetches) == (1, 0)),
        );
    }

    for clone in &clones {
        clone.ok("claims");
        clone.meter("sleep 0.6");
    }
    world.write("traffic", "");
    let results = at_once(&clones, |at| format!("next --agent w{at}"));
    let refused = results.iter().filter(|(is_granted, _)| !is_granted).count();
    let slowest = results.iter().map(|(_, time)| *time).fold(0.0, f64::max);
    row(
        &format!("slow remote, {N} clones run `next` at once"),
        &format!("none refused, slowest {most_times_alone}× a lone claim"),
        format!("{refused} refused, {:.1}× ({slowest:.1} s)", slowest / alone),
        Some(refused == 0 && slowest <= most_times_alone * alone),
    );
    let each = traffic(&world, "push") as f64 / N as f64;
    row("… pushes each", "2.5", format!("{each:.1}"), Some(each <= 2.5));
}

/// The same where every mirror lacks the last commit, as most do in a team at work.
pub fn burst_from_behind() {
    let world = World::unverified();
    let (_, [other, clones @ ..]) = world.team::<33>();
    (0..32).for_each(|at| _ = other.ok(&format!("new task 'Task {at}' --allow-duplicate")));
    world.script("remote.git/hooks/pre-receive", "sleep 0.6");
    for clone in &clones {
        clone.ok("claims");
        clone.meter("sleep 0.6");
    }
    other.meter("sleep 0.6");
    let alone = milliseconds(other.command("claim ALONE")) / 1e3;
    world.write("traffic", "");
    let results = at_once(&clones, |at| format!("next --agent w{at}"));
    assert!(results.iter().all(|(is_granted, _)| *is_granted));
    let slowest = results.iter().map(|(_, time)| *time).fold(0.0, f64::max);
    let measured = format!("{:.1}× ({slowest:.1} s)", slowest / alone);
    let what = "slow remote, 32 clones that are one commit behind run `next` at once";
    row(what, "slowest 6× a lone claim", measured, Some(slowest <= 6.0 * alone));
    let each = traffic(&world, "push") as f64 / 32.0;
    row("… pushes each", "2.5", format!("{each:.1}"), Some(each <= 2.5));
}

/// One clone writes in a loop, and another has work to do.
pub fn beside_a_loop(has_offers: bool) {
    let world = World::unverified();
    let (_, [busy, other]) = world.team();
    busy.ok(&format!("config offers {has_offers}"));
    busy.ok("new task Long");
    [&busy, &other].iter().for_each(|clone| clone.meter("sleep 0.1"));
    // With no file the real clock runs, so a claim ages.
    std::fs::remove_file(world.path("clock")).unwrap();
    let round_trip = milliseconds(busy.command("claim ALONE"));

    let is_over = AtomicBool::new(false);
    let (slowest, kept_claim) = std::thread::scope(|scope| {
        scope.spawn(|| {
            for number in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                busy.run(&format!("claim LOOP-{number}"));
            }
        });
        let claim = |number| {
            std::thread::sleep(Duration::from_millis(700));
            milliseconds(other.command(&format!("claim ONE-{number}")))
        };
        let slowest = (0..10).map(claim).fold(0.0, f64::max);
        let kept_claim = other.run("run TASK-001 --ttl 1 -- sleep 70").code == 0;
        is_over.store(true, Ordering::Relaxed);
        (slowest, kept_claim)
    });
    let with = if has_offers { "with" } else { "without" };
    let trips = slowest / round_trip;
    let what = format!("beside a clone that writes in a loop, {with} offers: slowest of 10 claims");
    row(&what, "15 round trips", format!("{trips:.1}"), Some(trips <= 15.0));
    let measured = if kept_claim { "kept it" } else { "lost it" };
    row(
        "… a `run` of 70 s with a one-minute TTL",
        "keeps its claim",
        measured.into(),
        Some(kept_claim),
    );
}

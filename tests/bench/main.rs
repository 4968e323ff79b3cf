//! Times the release binary beside git, and prints each target with its measurement.
//! `cargo bench -- PART` runs one of the parts that `main` names.

mod fleet;
mod growth;
mod keys;
mod ledger;
mod local;
mod measure;
mod remote;
#[path = "../support/mod.rs"]
#[allow(dead_code)]
mod support;
mod web;
mod year;

use std::process::{Command, Stdio};

use ledger::Shape;
use nix::sys::resource::{UsageWho, getrusage};
use support::{BINARY, World};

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
    let world = World::unverified();
    if ["local", "history", "web"].into_iter().any(wanted) {
        let large = ledger::build(&world, "large", Shape::documents(10_000, 100_000));
        if wanted("history") {
            local::history(&large, &ledger::build(&world, "small", Shape::documents(40, 100)));
        }
        if wanted("local") {
            local::local(&large, &ledger::build(&world, "medium", Shape::documents(1000, 10_000)));
        }
        if wanted("web") {
            web::pages(&large);
        }
    }
    if wanted("year") {
        year::year(&ledger::build(&world, "year", Shape::YEAR));
    }
    if std::env::var_os("FORGEPLAN_BENCH_KEEP").is_some() {
        eprintln!("The ledgers are kept in {}", world.path("").display());
        std::mem::forget(world);
    }
    if wanted("keys") {
        keys::keys();
    }
    if wanted("imported") {
        local::imported();
        local::moving_in();
    }
    if wanted("growth") {
        growth::growth();
    }
    if wanted("careless") {
        local::careless();
    }
    if wanted("fleet") {
        fleet::tasks_and_batches();
        fleet::long_queues();
        fleet::shared_pushes();
    }
    if wanted("inspection") {
        fleet::inspection();
    }
    if wanted("race") {
        remote::races();
    }
    if wanted("burst") {
        remote::burst::<32>(7.0);
        remote::burst::<64>(12.0);
        remote::burst_from_behind();
    }
    if wanted("loop") {
        remote::beside_a_loop(true);
        remote::beside_a_loop(false);
    }
    if wanted("rate") {
        remote::rate::<8>();
        remote::rate::<32>();
        remote::rate::<64>();
    }
}

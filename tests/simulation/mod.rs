//! A seeded simulation of the real shared write path: clones with several writers each, and a
//! remote that loses, delays and refuses. `SIMULATION_SEEDS=0..5000` runs it for long.

mod model;
mod network;
mod scheduler;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::model::{Deed, Intent, Told};
use self::network::{Link, Remote};
use self::scheduler::{Crash, Process, Scheduler};
use super::mirror::Mirror;
use super::write::{Job, shared};
use super::{Author, Change, Options, Remarks, Store, Transaction};
use crate::git::Repo;
use crate::model::claim::Bid;
use crate::model::{Action, Artifact, Id, Identity, Kind, Result, Ttl};
use crate::sys::{Clock, Silent};

const CLONES: usize = 3;
const WRITERS: usize = 7;
const COMMANDS_EACH: usize = 5;
const OPTIONS: Options =
    Options { timeout: Duration::from_secs(4), offline: false, attended: false };

/// Ways to break the protocol on purpose, to show that the model notices.
#[derive(Clone, Copy, PartialEq)]
enum Sabotage {
    None,
    NoLease,
    NoOperationId,
}

fn open(clone: &Path, process: Arc<Process>) -> Store {
    let repo = Repo::at(clone).unwrap();
    Store {
        repo,
        clock: process,
        progress: Arc::new(Silent),
        options: OPTIONS,
        call: Arc::default(),
    }
}

/// A clone's config file. The seed chooses its object format and its ref format.
fn config(seed: u64) -> String {
    let objects = if seed.is_multiple_of(2) { "sha1" } else { "sha256" };
    let refs = if seed % 8 < 2 { "reftable" } else { "files" };
    format!(
        "[core]\nbare = true\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {objects}\nrefstorage = {refs}\n\
         [user]\nname = sim\nemail = sim@example.invalid\n"
    )
}

fn decide(tx: &mut Transaction, intent: &Intent) -> Result<Change<Told>> {
    let who = &tx.author.agent;
    match intent {
        Intent::New => {
            let id = tx.take_id(Kind::Note)?;
            let text = format!("---\nid: {id}\n---\n");
            tx.put(&Artifact::parse(&format!(".forgeplan/notes/{id}.md"), text.as_bytes())?)?;
            Ok(Change::new(Action::New, "new", Told::Created(id)))
        }
        Intent::Claim(id) => {
            let ttl = Ttl::try_from(2)?;
            let bid = Bid {
                wants_new_token: false,
                id,
                who,
                ttl,
                note: None,
                now: tx.now,
                sequence: tx.sequence(),
            };
            let slot = tx.before.slot(id, tx.now)?;
            let claim = slot.acquire(&bid)?;
            let is_unchanged = slot.live() == Some(&claim);
            let told = if is_unchanged { Told::NothingToDo } else { Told::Granted(claim.clone()) };
            Ok(Change::granting(Action::Claim, "claim", vec![claim], told))
        }
        Intent::Release(id) => {
            let slot = tx.before.slot(id, tx.now)?;
            slot.check_release(id, who, false)?;
            if slot.is_free() {
                return Ok(Change::new(Action::Release, "release", Told::NothingToDo));
            }
            tx.end_claim(id);
            Ok(Change::new(Action::Release, "release", Told::Released))
        }
    }
}

/// One writer's commands. Each is a fresh process, as far as the ledger can tell.
fn writer(
    number: usize,
    clone: &Path,
    process: Arc<Process>,
    remote: &Mutex<Remote>,
    sabotage: Sabotage,
) -> Vec<Deed> {
    let command = |round: usize| {
        // Mostly a rush, and now and then a lull in which claims expire.
        process.sleep(Duration::from_millis(if fastrand::u8(..8) == 0 {
            fastrand::u64(..150_000)
        } else {
            fastrand::u64(..300)
        }));
        let id = Id::Other(["A", "B"][fastrand::usize(..2)].into());
        let intent = [
            Intent::New,
            Intent::Claim(id.clone()),
            Intent::Claim(id.clone()),
            Intent::Release(id),
        ][fastrand::usize(..4)]
        .clone();
        let name = if intent == Intent::New { "everyone".into() } else { format!("w{number}") };
        let operation = if sabotage == Sabotage::NoOperationId {
            "same".into()
        } else {
            format!("{number}-{round}")
        };
        let author = Author {
            checkout: None,
            agent: Identity::named(name.parse().unwrap()),
            actor: None,
            position: Default::default(),
            operation,
        };
        let (store, started) = (open(clone, process.clone()), process.uptime());
        let link = Link { remote, process: &process, clone: number % CLONES, sabotage };
        process.crash_after((fastrand::u8(..6) == 0).then(|| fastrand::usize(..40)));
        let ran = catch_unwind(AssertUnwindSafe(|| {
            let mut job = Job {
                author: &author,
                deadline: &store.deadline(),
                remarks: &Remarks::default(),
                decide: &mut |tx| decide(tx, &intent),
            };
            shared::write(Mirror::of(&store, &link), &mut job).map(|written| written.answer)
        }));
        process.crash_after(None);
        let told = match ran {
            Ok(result) => result.unwrap_or_else(Told::Refused),
            Err(cause) if cause.is::<Crash>() => Told::Crashed,
            Err(bug) => std::panic::resume_unwind(bug),
        };
        Deed { author, intent, told, started, ended: process.uptime() }
    };
    (0..COMMANDS_EACH).map(command).collect()
}

fn simulate(seed: u64, sabotage: Sabotage) -> (Vec<Deed>, Result<(), String>) {
    let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
    // One object store serves all, so that the network has only refs to carry.
    let clones: Vec<_> = (0..CLONES).map(|number| dir.path().join(number.to_string())).collect();
    std::fs::create_dir(dir.path().join("objects")).unwrap();
    for clone in &clones {
        std::fs::create_dir_all(clone.join("refs")).unwrap();
        std::fs::write(clone.join("HEAD"), "ref: refs/heads/main\n").unwrap();
        std::fs::write(clone.join("config"), config(seed)).unwrap();
        std::fs::create_dir(clone.join("reftable")).unwrap();
        std::os::unix::fs::symlink("../objects", clone.join("objects")).unwrap();
    }
    let skews: Vec<i64> = clones.iter().map(|_| [0, 0, -30, 30][random.usize(..4)]).collect();
    let (scheduler, remote) =
        (Scheduler::new(WRITERS), Mutex::new(Remote::new(&mut random, CLONES)));
    let deeds: Vec<Deed> = std::thread::scope(|scope| {
        let start = |number: usize| {
            let (seed, clone, remote) = (random.u64(..), &clones[number % CLONES], &remote);
            let process = Arc::new(Process::new(&scheduler, number, skews[number % CLONES]));
            scope.spawn(move || {
                fastrand::seed(seed);
                let _turn = process.enter();
                writer(number, clone, process.clone(), remote, sabotage)
            })
        };
        (0..WRITERS)
            .map(start)
            .collect::<Vec<_>>()
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    let mut remote = remote.into_inner().unwrap();
    remote.deliver(Duration::MAX);
    let observer = open(&clones[0], Arc::new(Process::new(&scheduler, 0, 60)));
    let verdict = model::check(&observer, &remote.tips, &deeds);
    (deeds, verdict)
}

#[test]
fn the_promises_hold_under_every_fault() {
    let range = std::env::var("SIMULATION_SEEDS").unwrap_or("0..60".into());
    let (first, end) = range.split_once("..").expect("SIMULATION_SEEDS is FIRST..END");
    let mut seen = std::collections::BTreeMap::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (deeds, verdict) = catch_unwind(|| simulate(seed, Sabotage::None))
            .unwrap_or_else(|_| (Vec::new(), Err("a panic".into())));
        verdict.unwrap_or_else(|breach| {
            panic!(
                "{breach}\nto see it again: SIMULATION_SEEDS={seed}..{} cargo test simulation",
                seed + 1
            )
        });
        deeds.iter().for_each(|deed| *seen.entry(deed.told.label()).or_insert(0) += 1);
    }
    println!("{seen:?}");
    if seen.values().sum::<usize>() > 2000 {
        for label in [
            "Created",
            "Granted",
            "Released",
            "Crashed",
            "AlreadyHeld",
            "Busy",
            "OutcomeUnknown",
            "RemoteUnreachable",
        ] {
            assert!(seen.contains_key(label), "no command ended as {label}");
        }
    }
}

#[test]
fn a_seed_always_plays_out_the_same() {
    let story = || {
        simulate(7, Sabotage::None)
            .0
            .iter()
            .map(|deed| (deed.told.label(), deed.ended))
            .collect::<Vec<_>>()
    };
    assert_eq!(story(), story());
}

#[test]
fn a_protocol_broken_on_purpose_is_caught() {
    for (sabotage, breach) in
        [(Sabotage::NoLease, "held by two"), (Sabotage::NoOperationId, "handed out twice")]
    {
        assert!(
            (0..200)
                .any(|seed| simulate(seed, sabotage).1.is_err_and(|found| found.contains(breach))),
            "never saw: {breach}"
        );
    }
}

//! A seeded simulation of the real shared write path: clones with several writers each, and a
//! remote that loses, delays and refuses. `SIMULATION_SEEDS=0..5000` runs it for long.

mod landings;
mod model;
mod network;
mod scheduler;
mod writer;

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forgeplan::git::identity::CommitRole;
use forgeplan::ledger::Store;

use self::model::CommandRecord;
use self::network::Remote;
use self::scheduler::{Process, Scheduler};
use self::writer::{Writer, open};

const CLONES: usize = 4;
const WRITERS: usize = 7;
/// About 20 pushes, each with two round trips.
const LONGEST_WAIT_IN_CALM: Duration = Duration::from_millis(3500);

#[derive(Clone, Copy, PartialEq)]
enum Weather {
    /// Every kind of fault.
    Stormy,
    /// The same faults, for a few writers with one errand each. It is far quicker.
    Squall,
    /// No faults, and one writer that never pauses.
    Calm,
}

/// Ways to break the protocol on purpose, to show that the model notices.
#[derive(Clone, Copy, PartialEq)]
enum Sabotage {
    None,
    NoLease,
    /// Every writer keeps to itself, and none rests.
    NoManners,
    NoOperationId,
    NoLeaseOnMain,
    /// A lander pushes the ledger, and then the code.
    RecordFirst,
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

/// One object store serves all, so that the network has only refs to carry.
fn make_clones(dir: &Path, seed: u64) -> Vec<PathBuf> {
    let clones: Vec<_> = (0..CLONES).map(|number| dir.join(number.to_string())).collect();
    std::fs::create_dir_all(dir.join("objects/pack")).unwrap();
    for clone in &clones {
        std::fs::create_dir_all(clone.join("refs")).unwrap();
        std::fs::write(clone.join("HEAD"), "ref: refs/heads/main\n").unwrap();
        std::fs::write(clone.join("config"), config(seed)).unwrap();
        std::fs::create_dir(clone.join("reftable")).unwrap();
        std::os::unix::fs::symlink("../objects", clone.join("objects")).unwrap();
    }
    clones
}

/// Not a commit, not a request, and a request of some other release that is first in line.
fn plant_malformed_offers(remote: &mut Remote, store: &Store) {
    let objects = store.objects();
    let now = store.now();
    let person = CommitRole::Author.person(&store.repo);
    let stranger =
        format!(r#"{{"since":0,"asked_at_millis":0,"deadline":"{}","what":1}}"#, now.plus(5));
    remote.plant_offer("blob", objects.write_file(b"no commit").unwrap().id);
    remote.plant_offer("prose", objects.write_message("hello", &person, now).unwrap());
    remote.plant_offer("stranger", objects.write_message(&stranger, &person, now).unwrap());
    objects.store().unwrap();
}

/// The verdict holds the number of carried commits.
fn simulate(seed: u64, sabotage: Sabotage) -> (Vec<CommandRecord>, Result<usize, String>) {
    let dir = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(seed);
    let clones = make_clones(dir.path(), seed);
    let (weather, writers) = match random.u8(..25) {
        0 => (Weather::Calm, WRITERS),
        1 => (Weather::Stormy, WRITERS),
        _ => (Weather::Squall, random.usize(3..=5)),
    };
    let skews: Vec<i64> = clones.iter().map(|_| [0, 0, -30, 30][random.usize(..4)]).collect();
    let mut remote = Remote::new(&mut random, CLONES, weather);
    let observer =
        |skew| open(&clones[0], Arc::new(Process::new(&Scheduler::new(1), 0, skew)), weather);
    if weather != Weather::Calm && random.u8(..4) == 0 {
        plant_malformed_offers(&mut remote, &observer(0));
    }
    let clone_without_offers = (weather != Weather::Calm).then(|| random.usize(..CLONES * 4));

    let scheduler = Scheduler::new(writers);
    let remote = Mutex::new(remote);
    let commands: Vec<CommandRecord> = std::thread::scope(|scope| {
        let start = |number: usize| {
            let seed = random.u64(..);
            let clone = number % CLONES;
            let writer = Writer {
                number,
                home: clone,
                clones: &clones,
                process: Arc::new(Process::new(&scheduler, number, skews[clone])),
                remote: &remote,
                clone_without_offers,
                weather,
                sabotage,
            };
            scope.spawn(move || {
                fastrand::seed(seed);
                writer.live()
            })
        };
        let threads: Vec<_> = (0..writers).map(start).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });

    let mut remote = remote.into_inner().unwrap();
    remote.deliver(Duration::MAX);
    let mut verdict = model::check(&observer(1 << 20), &remote.tips, &commands);
    verdict = landings::check(&observer(0), &remote, &commands).and(verdict);
    if weather == Weather::Calm {
        verdict = model::everyone_had_a_turn(&commands, LONGEST_WAIT_IN_CALM).and(verdict);
    }
    (commands, verdict)
}

#[test]
fn the_promises_hold_under_every_fault() {
    let range = std::env::var("SIMULATION_SEEDS").unwrap_or("0..300".into());
    let (first, end) = range.split_once("..").expect("SIMULATION_SEEDS is FIRST..END");
    let mut seen = BTreeMap::new();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (commands, verdict) = catch_unwind(|| simulate(seed, Sabotage::None))
            .unwrap_or_else(|_| (Vec::new(), Err("a panic".into())));
        let carried = verdict.unwrap_or_else(|breach| {
            panic!(
                "{breach}\nto see it again: SIMULATION_SEEDS={seed}..{} cargo test simulation",
                seed + 1
            )
        });
        *seen.entry("Carried".to_owned()).or_insert(0) += carried;
        commands.iter().for_each(|command| *seen.entry(command.told.label()).or_insert(0) += 1);
    }
    println!("{seen:?}");
    if seen.values().sum::<usize>() > 2000 {
        let labels = "Created Granted Released Landed Conflict Set Carried Crashed AlreadyHeld Busy OutcomeUnknown \
                      RemoteUnreachable RemoteRefused";
        for label in labels.split_whitespace() {
            assert!(seen.get(label) > Some(&0), "no command ended as {label}");
        }
    }
}

#[test]
fn a_seed_always_plays_out_the_same() {
    let story = || {
        let (commands, _) = simulate(7, Sabotage::None);
        commands.iter().map(|command| (command.told.label(), command.ended)).collect::<Vec<_>>()
    };
    assert_eq!(story(), story());
}

#[test]
fn a_protocol_broken_on_purpose_is_caught() {
    for (sabotage, breach) in [
        (Sabotage::NoLease, "held by two"),
        (Sabotage::NoOperationId, "handed out twice"),
        (Sabotage::NoLeaseOnMain, "a commit was lost"),
        (Sabotage::RecordFirst, "finished, and not on the branch"),
        (Sabotage::NoManners, "starved"),
    ] {
        let is_caught =
            |seed| simulate(seed, sabotage).1.is_err_and(|found| found.contains(breach));
        let seed = (0..4000).find(|seed| is_caught(*seed));
        println!("{breach}: seed {seed:?}");
        assert!(seed.is_some(), "never saw: {breach}");
    }
}

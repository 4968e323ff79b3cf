use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::client::Client;
use crate::prelude::*;
use crate::run::is_gone;

fn is_sound(repo: &Repo) {
    assert_eq!(repo.git("fsck --no-dangling 2>&1 | grep -v '^notice' || true"), "");
    repo.ok("new note Afterwards");
}

#[test]
fn sigkill_at_random_moments_loses_nothing_acknowledged() {
    let world = World::new();
    let (remote, [shared]) = world.team();
    let mut random = fastrand::Rng::with_seed(6);
    for repo in [world.repo("local"), shared] {
        let started = Instant::now();
        let mut acknowledged = vec![repo.ok("new note Timed")];
        let mut usual = started.elapsed();
        for round in 0..150 {
            let mut child = repo.start(&format!("new note 'Round {round}' --claim"));
            std::thread::sleep(usual.mul_f64(random.f64() * 1.5));
            child.kill().unwrap();
            let reply = serde_json::from_str::<Value>(&wait(child).stdout).ok();
            // The kills follow the command's real length, however busy the machine is.
            usual = usual.mul_f64(if reply.is_some() { 0.9 } else { 1.05 });
            acknowledged.extend(reply);
            // As if ten seconds had passed.
            repo.sh("find .git/refs -name '*.lock' -exec touch -t 200001010000 {} + 2>/dev/null \
                     || true");
        }
        assert!(
            (10..140).contains(&acknowledged.len()),
            "{} commands outran the kill",
            acknowledged.len()
        );
        let listed = repo.ok("list");
        let stored: Vec<_> =
            column(&listed, "id").into_iter().zip(column(&listed, "title")).collect();
        for reply in &acknowledged {
            assert!(
                stored.iter().any(|(id, title)| reply["id"] == *id && reply["title"] == *title),
                "{reply}"
            );
        }
        assert_eq!(stored.last().unwrap().0, format!("NOTE-{:03}", stored.len()));
        assert_eq!(repo.ok("sync")["recorded"], json!([]));
        is_sound(&repo);
    }
    remote.git("fsck --no-dangling");
}

#[test]
fn a_leftover_lock_is_respected_while_fresh_and_then_healed() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("claim A");
    let lock = repo.ref_lock();
    repo.sh(&format!("touch -t 209901010000 {lock}"));
    says(&repo.refused("claim B --timeout 1", "busy")["message"], &lock);
    repo.ok("claims");
    repo.sh(&format!("touch -t 200001010000 {lock}"));
    says(repo.refused("doctor", "check_failed"), &lock);
    is_sound(&repo);
    repo.ok("doctor");
}

#[test]
fn gc_and_pack_refs_run_alongside() {
    let world = World::new();
    let repo = world.repo("a");
    let finished = AtomicBool::new(false);
    let replies: Vec<Value> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !finished.load(Ordering::Relaxed) {
                repo.sh("git gc -q || true; git pack-refs --all || true");
            }
        });
        let replies =
            (0..12).flat_map(|_| race((0..4).map(|_| (&repo, "new note Racing".into())))).collect();
        finished.store(true, Ordering::Relaxed);
        replies
    });
    assert_eq!((winners(&replies, "none").len(), repo.commits()), (48, 48));
    is_sound(&repo);
}

#[test]
fn a_commit_that_could_not_be_stored_moves_no_ref() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("claim A");
    repo.ok("claim B");
    let tip = repo.tip();
    // Releasing B leads back to a tree that is packed, so only the commit needs an object folder.
    repo.git("gc -q");
    repo.sh("cd .git/objects; for n in $(seq 0 255); do touch $(printf %02x $n); done");
    repo.refused("release B", "storage_failed");
    repo.sh("rm .git/objects/??");
    assert_eq!(repo.tip(), tip);
    is_sound(&repo);
}

#[test]
fn a_fetch_survives_another_fetchs_ref_going_away() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    b.ok("claims");
    a.ok("claim X");
    // To git, a ref that is deleted between listing and reading looks like an empty one.
    let other = b.path.join(".git/refs/forgeplan/fetch-other").display().to_string();
    b.meter(&format!("if test -e {other}; then rm {other}; else touch {other}; fi"));
    assert_eq!(b.ok("claims")["count"], 1);
}

#[test]
fn upkeep_packs_loose_objects_within_the_users_settings() {
    let world = World::unverified();
    for allowed in [false, true] {
        let repo = world.repo(&allowed.to_string());
        repo.sh(&format!(
            "git config maintenance.strategy gc; git config gc.auto 1; git config gc.autoPackLimit 1; git config maintenance.auto \
             {allowed}; git repack -q; forgeplan claim A; git repack -q"
        ));
        repo.land(&repo.forge("", "Action: recover\nSequence: 255"));
        repo.ok("claim B");
        until("the packs were as the settings ask", || {
            repo.git("count-objects -v").contains(if allowed { "packs: 1" } else { "packs: 2" })
        });
        until("upkeep ended", || !repo.path.join(".git/gc.pid").exists());
    }
}

#[test]
#[ignore = "mounts a tmpfs, which needs root or user namespaces; .ci/run checks for that"]
fn a_full_disk() {
    let world = World::unverified();
    let script = "mount -t tmpfs -o size=1m tmpfs disk; cd disk; git init -q --template=; forgeplan new note Before >/dev/null
        for room in 0 4 8 12 16 20 24 28 32; do
            head -c ${room}k /dev/zero > room; cat /dev/zero > filler 2>/dev/null || true; rm room
            forgeplan new note \"Room $room\" --json || true; rm filler
        done
        git fsck --no-dangling >&2; forgeplan sync >&2; forgeplan verify >&2; forgeplan list --json";
    let output = world
        .at("here")
        .sh(&format!("mkdir disk; unshare -rm sh -ec {}", shell_words::quote(script)));
    let mut replies: Vec<Value> =
        output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let listed = replies.pop().unwrap();
    let stored = winners(&replies, "storage_failed");
    assert!((1..replies.len()).contains(&stored.len()), "{replies:?}");
    assert_eq!(column(&listed, "title")[1..], column(&json!(stored), "title"));
}

#[test]
fn a_read_only_git_directory() {
    use std::os::unix::process::CommandExt;
    let world = World::unverified();
    let repo = world.repo("a");
    repo.ok("new note Before");
    // Root ignores permissions, so it runs a copy of the binary as nobody.
    let is_root = repo.sh("id -u") == "0";
    repo.sh(&format!(
        "cp {BINARY} $WORLD/binary; git config --global safe.directory '*'; chmod -R a+rX $WORLD; \
         chmod -R a-w .git"
    ));
    let run = |line: &str| {
        let mut command = repo.program(world.path("binary").to_str().unwrap());
        if is_root {
            command.uid(65534);
        }
        finish(command.args(line.split(' ')).arg("--json")).json()
    };
    let refusal = run("claim note-1");
    let got = run("get note-1");
    repo.sh("chmod -R u+w .git");
    assert_eq!((&refusal["error"], &got["title"]), (&json!("storage_failed"), &json!("Before")));
    is_sound(&repo);
}

#[test]
fn a_server_that_dies_after_accepting_the_push() {
    let world = World::new();
    let (remote, [a]) = world.team();
    world.script("remote.git/hooks/reference-transaction", "test $1 != committed || kill -9 $PPID");
    assert_eq!(a.ok("new prd Once --claim")["id"], "PRD-001");
    assert_eq!((remote.commits(), a.tip()), (2, remote.tip()));
}

#[test]
fn a_killed_command_lets_a_remote_on_disk_finish_under_its_lock() {
    let world = World::new();
    let (remote, [a]) = world.team();
    // Runs under the ref's lock, until the command is dead and a signal has had time to come.
    world.script(
        "remote.git/hooks/reference-transaction",
        "test $1 = prepared || exit 0; echo $PPID > $WORLD/pid
         until test -e $WORLD/killed; do sleep 0.01; done; sleep 0.1",
    );
    let mut child = a.start("claim X");
    until("the remote took its lock", || !world.read("pid").is_empty());
    child.kill().unwrap();
    wait(child);
    a.sh("touch $WORLD/killed");
    until("git's children ended", || is_gone(&a, &world.read("pid")));
    assert_eq!(remote.commits(), 2, "the remote was interrupted");
    is_sound(&a);
}

#[test]
fn a_push_with_no_answer_is_an_unknown_outcome_that_can_be_looked_up() {
    let world = World::new();
    let (remote, [a]) = world.team();
    world.script(
        "remote.git/hooks/pre-receive",
        "read old new ref; echo $new > $WORLD/late; echo $$ > $WORLD/pid; exec sleep 600",
    );
    let unknown = a.refused("claim X --timeout 5", "outcome_unknown");
    until("git's children ended", || is_gone(&a, &world.read("pid")));
    let look = || {
        a.ok(&format!("log --operation {}", unknown["operation_id"]))["entries"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(look(), 0);
    says(&a.follow(&unknown)["_next_action"], "may still land");
    remote.sh("rm hooks/pre-receive");
    a.git(&format!("push -q origin {}:{REF}", world.read("late").trim()));
    assert_eq!(look(), 1);
    is_sound(&a);
}

#[test]
fn a_stuck_lock_on_the_server_is_reported_in_its_own_words() {
    let world = World::new();
    let (remote, [a]) = world.team();
    let lock = remote.ref_lock();
    remote.sh(&format!("touch -t 200001010000 {lock}"));
    let refusal = a.refused("claim X", "remote_refused");
    says(&refusal["message"], "lock");
    says(&refusal["_next_action"], "doctor --fix");
    let finding = a.refused("doctor", "check_failed");
    says(&finding, &lock);
    says(a.follow(&finding), "removed the leftover lock");
    is_sound(&a);
    assert_eq!(a.ok("claims")["count"], 0, "a refused write never rides along with a later one");
}

#[test]
fn under_mcp_a_silent_remote_ends_at_the_deadline_and_reads_go_on() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.meter("echo $$ >> $WORLD/pid; exec sleep 600");
    let mut client = Client::start(&a, "--timeout 3");
    let write =
        client.send("tools/call", json!({ "name": "forgeplan_claim", "arguments": { "id": "X" } }));
    until("the push began", || !world.read("pid").is_empty());
    let read = client.send(
        "tools/call",
        json!({ "name": "forgeplan_route", "arguments": { "description": "typo" } }),
    );
    assert_eq!(client.receive()["id"], read);
    let answer = client.receive();
    assert_eq!(
        (&answer["id"], &answer["result"]["structuredContent"]["error"]),
        (&json!(write), &json!("remote_unreachable"))
    );
    until("git's children ended", || world.read("pid").lines().all(|pid| is_gone(&a, pid)));
}

#[test]
fn a_remote_that_wants_a_password_gets_none_of_mcp_s_input_and_shows_none() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            stream.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
            let _ = stream.read(&mut [0; 4096]);
            let _ = stream.write_all(b"HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"x\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        }
    });
    let world = World::new();
    let (_, [a]) = world.team();
    a.git(&format!("remote set-url origin http://{address}/r.git"));
    let mut client = Client::with_all_tools(&a);
    for _ in 0..2 {
        assert_eq!(client.call("claim", json!({ "id": "X" }))["error"], "remote_unreachable");
    }
    a.git(&format!("config forgeplan.remote http://ana:hunter2@{address}/r.git"));
    for line in ["claim X", "doctor", "status", "init --local"] {
        let output = a.run(line);
        assert!(
            !format!("{output:?}").contains("hunter2") && format!("{output:?}").contains("***@"),
            "{output:?}"
        );
    }
}

#[test]
fn doctor_names_each_fault_with_a_fix_that_works() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.ok("claim X");
    assert_eq!(
        column(&a.ok("doctor")["checks"], "check"),
        ["git", "repository", "remote", "ledger", "push", "offers", "clock", "refspecs", "locks"]
    );
    for harm in
        ["config --add remote.origin.fetch '+refs/*:refs/*'", "config remote.origin.mirror true"]
    {
        a.git(harm);
        a.sh(a.refused("doctor", "check_failed")["_next_action"].as_str().unwrap());
        a.ok("doctor");
    }
    says(a.git("config --get-all remote.origin.fetch"), "refs/remotes/origin/*");
    remote.git(&format!("update-ref -d {REF}"));
    says(&a.refused("doctor", "check_failed")["_next_action"], "sync --restore");
    says(&world.at("plain").refused("doctor", "check_failed")["_next_action"], "git init");
}

#[test]
fn the_trace_shows_git_calls_lock_waits_and_retries_without_credentials() {
    let world = World::new();
    let (remote, [a]) = world.team();
    let traced = |line: &str| finish(a.command(line).env("FORGEPLAN_LOG", "debug"));
    remote.sh(&format!("touch {}", remote.ref_lock()));
    let refused = traced("claim X --json");
    assert_eq!(refused.json()["retry"], "useless", "stdout holds only the result");
    for part in ["push --porcelain", " fetch ", "git ended after", "push again"] {
        says(&refused.stderr, part);
    }

    let lock = std::fs::File::open(a.path.join(".git/forgeplan/write.lock")).unwrap();
    lock.lock().unwrap();
    let busy = traced("claim X --json --timeout 1");
    says(&busy.stderr, "waiting for the lock");
    assert_eq!(busy.json()["retry"], "may_help");
    lock.unlock().unwrap();

    a.git("config forgeplan.remote file://ana:hunter2@localhost/nowhere.git");
    let trace = traced("claims").stderr;
    assert!(trace.contains("-- 'file://***@localhost") && !trace.contains("hunter2"), "{trace}");
    says(finish(a.command("list").env("FORGEPLAN_LOG", "loud")).stderr, "FORGEPLAN_LOG=debug");
}

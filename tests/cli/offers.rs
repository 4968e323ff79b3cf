//! Writing in a crowd: whoever pushes carries the others.

use std::process::Child;

use crate::prelude::*;

fn offers(clone: &Repo) -> usize {
    clone.git("ls-remote origin 'refs/forgeplan/offers/*'").lines().count()
}

/// A command that has lost a race to `rival` and made its offer. It stands still until `go_on`.
struct Offered<'w> {
    place: Repo<'w>,
    child: Child,
}

/// A git ahead of the real one in the PATH lets the rival in first, and holds the command up.
fn offer<'w>(place: &Repo<'w>, rival: &Repo, line: &str) -> Offered<'w> {
    let world = place.world;
    let name = place.path.file_name().unwrap().to_str().unwrap();
    let real = place.sh("command -v git");
    place.sh(&format!("rm -rf $WORLD/{name}-bin"));
    world.script(
        &format!("{name}-bin/git"),
        &format!(
            r#"here=$WORLD/{name}-bin
case "$*" in
*" push "*offers/*) test -e $here/offered || {{ {real} "$@"; code=$?; touch $here/offered; exit $code; }} ;;
*" push "*) test -e $here/offered || PATH=${{PATH#*:}} forgeplan -C {} claim RIVAL-$$ >/dev/null ;;
*" fetch "*) while test -e $here/offered -a ! -e $here/go; do sleep 0.02; done ;;
esac
exec {real} "$@""#,
            rival.path.display()
        ),
    );
    let mut command = place.command(&format!("--json --timeout 300 {line}"));
    let path =
        format!("{}:{}", world.path(&format!("{name}-bin")).display(), place.sh("echo $PATH"));
    let child = command.env("PATH", path).spawn().unwrap();
    until("it made its offer", || world.path(&format!("{name}-bin/offered")).exists());
    Offered { place: place.clone(), child }
}

impl Offered<'_> {
    fn go_on(self) -> Value {
        let name = self.place.path.file_name().unwrap().to_str().unwrap();
        self.place.world.write(&format!("{name}-bin/go"), "");
        wait(self.child).json()
    }

    fn kill(mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

/// The first write hears of the offers in its own push, and the second carries them.
fn carry(clone: &Repo) {
    clone.ok("claim FIRST --agent carrier");
    clone.ok("release FIRST --agent carrier");
}

pub fn a_killed_writer_is_carried(a: &Repo, b: &Repo) {
    offer(a, b, "claim LEFT-BEHIND --agent gone").kill();
    assert_eq!(offers(b), 1);
    carry(b);
    let entry = &b.ok("log LEFT-BEHIND")["entries"][0];
    assert_eq!(
        (&entry["agent"], &entry["carrier"], offers(b)),
        (&json!("gone"), &json!("carrier"), 0)
    );
}

#[test]
fn a_result_is_the_same_whoever_decided_it() {
    let lines = [
        "next --kind task,prd --note 'On it' --ttl 5 --agent w",
        "claim TASK-002 '#7' --files src/a.rs --agent w",
        "claim PRD-001 --agent w",
        "new rfc 'A plan' --parent PRD-001 --tag x --claim --agent w",
        "comment PRD-001 'Two\nlines' --agent w",
        "release PRD-001 --done --note Finished --agent w",
        "release PRD-001 --to v --agent w",
    ];
    for line in lines {
        let [alone, carried] = [false, true].map(|is_carried| {
            let world = World::new();
            let (remote, [a, b]) = world.team();
            world.script("remote.git/hooks/pre-receive", "exec forgeplan verify --pre-receive");
            a.git("config user.name Owner");
            for line in ["new prd Plan --claim --agent w", "new task One", "new task Two"] {
                a.ok(line);
            }
            if !is_carried {
                return a.ok(line);
            }
            let offered = offer(&a, &b, line);
            carry(&b);
            let reply = offered.go_on();
            let commit =
                remote.git(&format!("log --format='%an %cn' --grep='Carrier: carrier' {REF}"));
            assert_eq!((commit.as_str(), offers(&b)), ("Owner Ana", 0), "{line}");
            says(b.run("log").stdout, "(carried by carrier)");
            reply
        });
        // The rival's commits have moved the sequence on.
        let without_tokens = |reply: Value| {
            let text = serde_json::to_string_pretty(&reply).unwrap();
            text.lines().filter(|line| !line.contains("\"token\"")).collect::<Vec<_>>().join("\n")
        };
        assert_eq!(without_tokens(alone), without_tokens(carried), "{line}");
    }
}

#[test]
fn an_offer_that_is_refused_or_late_is_only_deleted() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    let offered = offer(&a, &b, "claim X --agent a");
    b.ok("claim X --agent b");
    b.ok("claim Y");
    assert_eq!(offers(&b), 0);
    assert_eq!(offered.go_on()["error"], "already_held");

    offer(&a, &b, "claim LATE").kill();
    world.advance(7);
    b.refused("doctor", "check_failed");
    carry(&b);
    assert_eq!((offers(&b), &b.ok("log LATE")["entries"]), (0, &json!([])));
}

#[test]
fn an_offer_keeps_its_turn_for_a_minute_past_its_deadline_since_clocks_differ() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    offer(&a, &b, "claim SLOW").kill();
    let deadline = world.now() + chrono::TimeDelta::minutes(5);
    for (seconds_late, offers_left) in [(50, 1), (70, 0)] {
        let now = deadline + chrono::TimeDelta::seconds(seconds_late);
        world.write("clock", now.to_rfc3339());
        b.ok("doctor --fix");
        assert_eq!(offers(&b), offers_left, "{seconds_late} s late");
    }
}

#[test]
fn a_write_that_cannot_be_carried_asks_for_a_turn() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok("new prd Plan");
    assert_eq!(offer(&a, &b, "update PRD-001 --title Better").go_on()["title"], "Better");
    assert_eq!(offers(&b), 0);

    offer(&a, &b, "update PRD-001 --title Never").kill();
    carry(&b);
    assert_eq!((offers(&b), &b.ok("get PRD-001")["title"]), (0, &json!("Better")));
}

#[test]
fn only_the_request_that_a_hook_rejects_fails() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    world.script(
        "remote.git/hooks/pre-receive",
        "while read old new name; do
            test $name != refs/forgeplan/main || ! git log --format=%s $old..$new | grep Secret || exit 1
        done",
    );
    let offered = offer(&a, &b, "new note Secret");
    carry(&b);
    assert_eq!(offered.go_on()["error"], "remote_refused");
    assert_eq!((offers(&b), b.ok("list")), (0, json!([])));
}

#[test]
fn what_is_not_understood_is_left_alone_until_doctor_clears_it() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    offer(&a, &b, "claim X").kill();
    remote.sh(r#"name=$(git for-each-ref --format='%(refname)' refs/forgeplan/offers)
        put() { git update-ref $1 $(git commit-tree $(git mktree </dev/null)); }
        git log -1 --format=%B $name | sed 's/"files":/"newer":1,"files":/' | put $name
        echo Hello | put refs/forgeplan/offers/prose"#);
    carry(&b);
    assert_eq!((offers(&b), &b.ok("log X")["entries"]), (2, &json!([])));

    world.advance(7);
    let diagnosis = b.refused("doctor", "check_failed");
    says(&diagnosis["checks"], "2 offers (queued writes) that nobody waits for");
    says(&b.follow(&diagnosis)["fixed"], "removed 2 leftover offers");
    assert_eq!(offers(&b), 0);
}

#[test]
fn the_hook_takes_only_what_is_an_offer() {
    let world = World::new();
    let (_, [a]) = world.team();
    world.script("remote.git/hooks/pre-receive", "exec forgeplan verify --pre-receive");
    let push =
        |what: &str| a.git(&format!("push origin {what}:refs/forgeplan/offers/x 2>&1 || true"));
    let empty = "$(git commit-tree -m Hello $(git mktree </dev/null))";
    says(push("HEAD"), "no parent and no files");
    says(push(empty), "did not write this offer");
    a.ok("config offers false");
    says(push(empty), "offers are off");
    assert_eq!(offers(&a), 0);
}

#[test]
fn a_burst_lands_whole_with_offers_and_where_they_are_off() {
    let cases = [
        ("true", "on, with 0 waiting"),
        ("forgeplan config offers false", "`offers` is false"),
        ("git -C ../remote.git config receive.advertiseAtomic false", "no atomic pushes"),
    ];
    for (setup, state) in cases {
        let world = World::new();
        let (remote, clones) = world.team::<6>();
        clones[0].sh(setup);
        (0..6).for_each(|at| _ = clones[0].ok(&format!("new task T{at}")));
        clones.iter().for_each(|clone| _ = clone.ok("claims"));
        // Every first push is held until all have arrived, so five of them lose a real race.
        world.script(
            "remote.git/hooks/pre-receive",
            "cut -d' ' -f3 >> $WORLD/pushed; until test $(wc -l < $WORLD/pushed) -ge 6; do sleep 0.02; done",
        );
        let replies = race(clones.iter().map(|clone| (clone, "next --timeout 300".to_owned())));
        let mut taken = column(&json!(replies), "id");
        taken.sort();
        assert_eq!(taken, (1..=6).map(|at| format!("TASK-00{at}")).collect::<Vec<_>>());
        assert_eq!(world.read("pushed").contains("offers/"), setup == "true", "{setup}");
        assert_eq!(remote.git("for-each-ref refs/forgeplan/offers"), "");
        says(&clones[0].ok("doctor")["checks"], state);
    }
}

#[test]
fn after_a_crowd_one_writer_looks_for_its_whole_clone() {
    let world = World::new();
    let (_, [a, b, busy]) = world.team();
    offer(&a, &b, "claim GONE").kill();
    // This sees the offer, which is then carried away.
    busy.ok("release NOTHING");
    carry(&b);
    world.script(
        "remote.git/hooks/pre-receive",
        &format!(
            "cut -d' ' -f3 | head -1 >> $WORLD/pushed; test -e $WORLD/queued && exit
            until test $(find {}/.git/forgeplan -path '*/queue/*.json' | wc -l) -ge 5; do sleep 0.02; done
            touch $WORLD/queued",
            busy.path.display()
        ),
    );
    let replies =
        race((0..6).map(|at| (&busy, format!("claim W-{at} --agent w{at} --timeout 60"))));
    assert_eq!(winners(&replies, "").len(), 6);
    let pushed = world.read("pushed");
    assert_eq!((pushed.lines().count(), offers(&b)), (2, 0), "{pushed}");
    assert!(pushed.starts_with("refs/forgeplan/offers/"), "{pushed}");
}

#[test]
fn an_offer_in_doubt_never_lands_after_a_later_write_of_its_agent() {
    // Each later command but the last two stores a commit of its own.
    let cases = [
        ("release X", "claim X --ttl 90", json!(["w"])),
        ("release X --done", "comment X Wait", json!(["w"])),
        ("claim Y", "release X", json!([])),
        ("new note Once", "new note Once", json!(["w"])),
        ("release X", "claim X", json!(["w"])),
        ("claim Y", "release Y", json!(["w"])),
    ];
    for (doubted, later, holders) in cases {
        let world = World::new();
        let (_, [a, b, elsewhere]) = world.team();
        a.ok("claim X --agent w");
        offer(&a, &b, &format!("{doubted} --agent w")).kill();
        elsewhere.ok(&format!("{later} --agent w"));
        carry(&b);
        let held = column(&b.ok("claims")["claims"], "agent_id");
        let ours: Vec<_> = held.into_iter().filter(|holder| holder == "w").collect();
        assert_eq!((json!(ours), offers(&b)), (holders, 0), "{doubted}, then {later}");
        assert!(!b.run("log").stdout.contains("carried"), "{doubted}, then {later}");
    }
}

#[test]
fn any_clone_knows_that_a_standing_offer_may_land() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    offer(&a, &b, "claim X --agent w").kill();
    let name = b.git("ls-remote origin 'refs/forgeplan/offers/*'");
    let ask = format!("log --operation {}", name.rsplit('/').next().unwrap());
    assert_eq!(b.ok(&ask)["may_still_land"], true);
    a.ok("config offers false --agent w");
    assert_eq!((offers(&b), &b.ok(&ask)["may_still_land"]), (1, &json!(false)));
}

#[test]
fn a_signal_takes_the_offer_back() {
    for signal in ["INT", "TERM"] {
        let world = World::new();
        let (_, [a, b]) = world.team();
        let offered = offer(&a, &b, "new task Once");
        a.sh(&format!("kill -{signal} {}", offered.child.id()));
        until("the offer was taken back", || offers(&b) == 0);
        let reply = offered.go_on();
        assert_eq!(reply["error"], "cancelled");
        says(&reply["message"], "nothing was written");
        // The ledger has moved, so a carrier's push that is on its way fails.
        assert_eq!(b.ok("log")["entries"][0]["action"], "settle");
        assert_eq!(b.ok("list"), json!([]));
    }
}

#[test]
fn no_ref_among_the_offers_stops_a_writer() {
    let world = World::unverified();
    let (remote, [a, b]) = world.team();
    let plant = |name: &str, id: &str| {
        let hex = remote.git(&format!("rev-parse {id}"));
        remote.sh(&format!("git update-ref \"$(printf 'refs/forgeplan/offers/{name}')\" {hex}"));
    };
    let blob = remote.sh("echo lost | git hash-object -w --stdin");
    for (name, id) in
        [("x".repeat(240), "main"), ("a/b/c".into(), "main^{tree}"), ("\\377".into(), "main")]
    {
        plant(&name, id);
        a.ok("new note Moves --allow-duplicate");
        b.ok("new note Behind --allow-duplicate");
    }
    plant("lost", &blob);
    remote.sh(&format!("rm objects/{}/{}", &blob[..2], &blob[2..]));
    // git itself now refuses every push.
    b.follow(&b.refused("claim Y", "ledger_rewound"));
    b.ok("claim Y");
}

#[test]
fn a_host_that_forbids_deletes_is_remembered() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    world.script(
        "remote.git/hooks/pre-receive",
        "echo >> $WORLD/pushes; while read old new name; do case $new in *[!0]*) ;; *) exit 1; esac; done",
    );
    let offered = offer(&a, &b, "claim X --agent a");
    b.ok("claim X --agent b");
    assert_eq!(offered.go_on()["error"], "already_held");
    carry(&b);
    world.write("pushes", "");
    b.ok("release X --agent b");
    assert_eq!(world.read("pushes"), "\n");
    carry(&b);
    assert_eq!(column(&b.ok("log X")["entries"], "agent"), ["b", "b"]);
}

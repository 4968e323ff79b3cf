//! What a command finds in its worktree, and which failures count against its task.

use crate::prelude::*;

/// Commits a check that needs an ignored file, as a project's tests need its dependencies.
fn project(repo: &Repo) {
    repo.sh(
        "printf 'deps\n.env\nlib/\n' > .gitignore; echo .env > .worktreeinclude; echo A=1 > .env
        echo 'cat deps .env' > test.sh; git add -A; git commit -qm Tests; git push -q",
    );
}

fn fleet(world: &World, flags: &str, agent: &str) -> String {
    format!("run --jobs 1 --agent m --commit {flags} -- {}", world.script("agent", agent))
}

#[test]
fn a_check_that_cannot_pass_charges_nobody_and_set_up_mends_it() {
    let world = World::new();
    let (remote, [a]) = world.team();
    project(&a);
    a.all("new task One\nnew task Two\nnew task Three\nconfig work.attempts 1");
    let agent = "echo >> $WORLD/runs; touch $FORGEPLAN_ID";
    for (flags, cause) in [
        ("", "deps: No such file"),
        ("--setup 'touch lockfile'", "deps: No such file"),
        ("--setup 'echo no network; false'", "no network"),
    ] {
        let ran = a.run(&fleet(&world, &format!("--check 'sh test.sh' --land {flags}"), agent));
        says(&ran.stderr, cause);
        says(&ran.stderr, "--setup");
        says(&a.ok("log --summary")["summary"]["waiting"], cause);
        assert_eq!((ran.code, a.ok("list --state held")), (1, json!([])));
    }
    assert!(world.read("runs").len() <= 6);
    a.ok(&fleet(&world, "--check 'sh test.sh' --land --setup 'touch deps lockfile'", agent));
    assert_eq!(remote.sh("git ls-tree --name-only main | grep -c 'TASK\\|lockfile\\|^.env'"), "3");
    assert_eq!(a.git("branch --list work/*"), "");
}

#[test]
fn a_command_is_told_where_it_is_and_how_to_work() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task One\nnew task Two");
    let agent = "touch $WORLD/slot-$FORGEPLAN_SLOT $FORGEPLAN_ID; cp $FORGEPLAN_CONTEXT $WORLD/context
        until test -e $WORLD/slot-1 -a -e $WORLD/slot-2; do sleep 0.05; done; test \"$FORGEPLAN_CHECK\" = 'true lint'";
    a.ok(&fleet(&world, "--check 'true lint'", agent).replace("--jobs 1", "--jobs 2"));
    for words in ["`true lint`", "committed for you", "--hold", "--found-in", "git stash"] {
        says(world.read("context"), words);
    }
    assert!(!world.read("context").contains("\n## "), "{}", world.read("context"));
    a.ok("new task Three");
    says(a.run("run task-3 --worktree -- printenv PWD").stdout, "clone0.work/TASK-003");
}

#[test]
fn ignored_files_that_the_command_made_stay_until_the_work_has_landed() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    project(&a);
    a.ok("new task One");
    let run = fleet(&world, "", "mkdir lib; touch lib/price one");
    says(a.run(&run).stderr, "git ignores lib/");
    assert!(world.path("clone0.work/TASK-001/lib/price").exists());
    b.ok("land --check true --method squash");
    a.ok(&run);
    assert!(!world.path("clone0.work/TASK-001").exists());
    assert_eq!(a.git("branch --list work/*"), "");
}

#[test]
fn a_lost_race_is_no_failure() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.all("new task One\nconfig work.attempts 1");
    a.ok(&fleet(&world, "", "echo ours > log"));
    b.sh("echo theirs > log; git add log; git commit -qm Theirs; git push -q");
    b.refused("land --check true", "check_failed");
    a.ok(&fleet(&world, "--check true --land", "echo both > log"));
    assert_eq!(a.state("task-1"), "done");
}

#[test]
fn a_command_that_fails_at_once_is_tried_again_only_after_a_pause() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task One\nconfig work.attempts 2");
    let agent = "date +%s >> $WORLD/times; exit 1";
    a.run(&fleet(&world, "", agent).replace("--jobs 1", "--jobs 2"));
    let times =
        Vec::from_iter(world.read("times").lines().map(|time| time.parse::<u64>().unwrap()));
    assert!(times[1] - times[0] >= 2, "{times:?}");
}

#[test]
fn nothing_to_do_is_held_for_a_person() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    let agent = "echo >> $WORLD/runs; forgeplan release $FORGEPLAN_ID --done --note 'There is one'";
    says(a.run(&fleet(&world, "", agent)).stderr, "nothing to do: There is one");
    assert_eq!((a.state("task-1"), world.read("runs").len()), ("held".into(), 1));
}

#[test]
fn a_fresh_start_has_nothing_of_the_earlier_attempts() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.all("new task One\nconfig work.attempts 1");
    a.run(&fleet(&world, "--check '! test -e junk'", "touch junk"));
    a.ok("update task-1 --unhold --fresh");
    a.ok(&fleet(&world, "--check true --land", "touch good"));
    assert_eq!(remote.git("ls-tree --name-only main good junk"), "good");
}

#[test]
fn a_file_that_looks_changed_in_every_checkout_is_not_the_commands_doing() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.sh("printf 'a\\r\\n' > old.bat; git add -A; git commit -qm Old
        echo '*.bat text eol=crlf' > .gitattributes; git add .gitattributes; git commit -qm Rules; git push -q");
    a.ok("new task One");
    a.ok("run --jobs 1 -- sh -c 'touch one; git add one; git commit -qm one'");
    assert_eq!(a.state("task-1"), "review");
}

#[test]
fn the_context_has_the_text_of_a_requirement_that_is_cited_by_number() {
    let world = World::new();
    let repo = world.repo("a");
    let body = world.write(
        "prd",
        "See FR-002.\n\n- FR-001: It is quick.\n- [ ] **FR-002**: It never throws.\n",
    );
    repo.all(&format!("new prd Sizes --body @{body}\nnew rfc Units --parent prd-1 --body 'It covers FR-002.'\nnew task Parse --in rfc-1"));
    let context = repo.run("context task-1").stdout;
    says(&context, "# Its requirements\n\n- [ ] **FR-002**: It never throws.");
    assert!(!context.contains("FR-001"));
}

#[test]
fn a_worktree_whose_making_was_cut_short_is_made_again() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.sh("echo 'f filter=slow' > .gitattributes; echo 1 > f; git add -A; git commit -qm F; git push -q
        git config filter.slow.smudge 'touch $WORLD/busy; until test -e $WORLD/go; do sleep 0.05; done; cat'");
    a.ok("new task One");
    let line = "run task-1 --agent w --resume --worktree --commit -- touch one";
    let mut run = a.start(line);
    until("the checkout has begun", || world.path("busy").exists());
    run.kill().unwrap();
    world.write("go", "");
    wait(run);
    a.ok(line);
    assert_eq!(a.git("worktree list").lines().count(), 1);
}

#[test]
fn an_event_command_that_fails_leaves_a_note() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    a.ok(&fleet(&world, "--on-event false", "touch one"));
    says(a.run("get task-1").stdout, "--on-event failed with exit code 1");
}

#[test]
fn a_log_keeps_the_ends_of_long_output_and_old_logs_go() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    a.sh("mkdir -p .git/forgeplan/logs; cd .git/forgeplan/logs; touch recent; touch -t 202001010000 old");
    a.ok(&fleet(&world, "", "echo first; yes | head -c 40000000; echo last >&2; touch one"));
    let log = a.sh("cat .git/forgeplan/logs/TASK-001.*");
    assert!(log.starts_with("first") && log.ends_with("last") && log.len() <= 16 << 20);
    assert_eq!(a.sh("ls .git/forgeplan/logs | grep -v TASK"), "recent");
}

#[test]
fn a_hook_can_tell_a_resubmission() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    let run =
        fleet(&world, "--on-event 'echo $FORGEPLAN_SUBMISSIONS >> $WORLD/events'", "echo >> one");
    a.ok(&run);
    a.ok("comment task-1 Again --request-changes");
    a.ok(&run);
    assert_eq!(world.read("events"), "1\n2\n");
}

#[test]
fn the_lander_keeps_what_the_set_up_made_and_nothing_that_a_check_made() {
    let world = World::new();
    let (_, [a]) = world.team();
    let set_up = "for it in deps build; do test -d $it || { echo $it >> $WORLD/made; mkdir $it; echo 1 > $it/a; }; done";
    let set_up = world.script("set-up", set_up);
    let check = "set -e; test \"$(ls -A deps; cat build/a; ls -A | grep forgeplan-)\" = \"a\n1\"; touch deps/stale; echo 2 >> build/a";
    let check = world.script("check", check);
    for id in ["TASK-001", "TASK-002"] {
        a.ok("new task Work --allow-duplicate");
        a.ok(&fleet(&world, "", "touch $FORGEPLAN_ID"));
        let reply = a.ok(&format!("land --setup {set_up} --check {check}"));
        assert_eq!(crate::landing::landed(&reply), [id]);
    }
    assert_eq!(world.read("made"), "deps\nbuild\nbuild\n");
}

#[test]
fn the_commands_files_are_told_from_those_of_the_set_up() {
    let world = World::new();
    let (remote, [a]) = world.team();
    project(&a);
    a.sh("mkdir api; echo B=2 > api/.env");
    a.ok("new task One");
    let agent =
        "test -e api/server || { touch api/server; exit 0; }; git add -A; git commit -qm Serve";
    let run =
        fleet(&world, "--check true --land --setup 'echo 1 | tee settings > README.md'", agent);
    a.ok(&run.replace("--commit", ""));
    assert_eq!(remote.git("diff --name-only main^ main"), "api/server");
}

#[test]
fn an_ignored_file_that_is_refused_stays_on_disk() {
    let world = World::new();
    let (_, [a]) = world.team();
    project(&a);
    a.all("new task One\nconfig work.attempts 1");
    let agent = "head -c 11000000 /dev/zero > deps; git add -f deps; git commit -qm Big; touch $(git rev-parse --git-dir)/index.lock";
    says(a.run(&fleet(&world, "", agent)).stderr, "deps is over 10 MiB");
    a.sh("test -e ../clone0.work/TASK-001/deps");
}

#[test]
fn work_that_is_split_over_two_branches_does_not_land_in_part() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task One\nconfig work.attempts 1");
    let agent =
        "touch one; git add one; git commit -qm one; git switch -qc other origin/main; touch two";
    says(
        a.run(&fleet(&world, "--check true --land", agent)).stderr,
        "switched away from its commits",
    );
    assert_eq!(a.state("task-1"), "held");
}

#[test]
fn a_smaller_fleet_takes_over_all_that_a_killed_one_had() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task One\nnew task Two");
    let sleeping = fleet(&world, "", "touch $WORLD/$FORGEPLAN_ID; exec sleep 600");
    let mut run = a.start(&sleeping.replace("--jobs 1", "--jobs 2"));
    until("both have started", || {
        ["TASK-001", "TASK-002"].iter().all(|id| world.path(id).exists())
    });
    a.sh(&format!("kill -9 $(pgrep -P {0}) {0}", run.id()));
    run.wait().unwrap();
    a.ok(&fleet(&world, "--check true --land", "touch $FORGEPLAN_ID"));
    assert_eq!(column(&a.ok("list --state done"), "id"), ["TASK-001", "TASK-002"]);
}

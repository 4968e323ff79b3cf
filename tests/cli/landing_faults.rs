//! Landed means tested and on the branch, whatever happens meanwhile.

use crate::landing::{landed, submit};
use crate::prelude::*;

/// A check that notes what it tested, and does this in the second clone the first time.
fn check_during_which(world: &World, command_line: &str) -> String {
    let body = format!(
        "git rev-parse HEAD >> $WORLD/tested; mkdir $WORLD/once 2>/dev/null || exit 0; cd $WORLD/clone1; {command_line}"
    );
    format!("land --check {}", world.script("check", &body))
}

#[test]
fn it_tests_again_only_if_the_branch_or_the_work_has_changed() {
    for (command_line, checks, on_main) in [
        ("forgeplan new task Other", 1, "one\ntwo"),
        (
            "git fetch -q; git checkout -q work/TASK-001; git commit -q --allow-empty -m more; git push -q",
            1,
            "one\ntwo",
        ),
        ("touch theirs; git add theirs; git commit -qm theirs; git push -q", 2, "one\ntheirs\ntwo"),
        ("forgeplan comment task-1 No --request-changes", 2, "two"),
    ] {
        let world = World::new();
        let (remote, [a, _]) = world.team();
        submit(&a, &["one", "two"]);
        a.ok(&check_during_which(&world, command_line));
        let tested = world.read("tested");
        assert_eq!(tested.lines().count(), checks, "{command_line}");
        assert_eq!(tested.lines().last().unwrap(), remote.git("rev-parse main"));
        assert_eq!(remote.git("ls-tree --name-only main one two theirs"), on_main);
        assert_eq!(a.state("task-1") == "done", on_main.contains("one"));
    }
}

#[test]
fn a_lander_that_is_killed_leaves_both_or_neither() {
    for hook in ["pre-receive", "post-receive"] {
        let world = World::new();
        let (remote, [a, b]) = world.team();
        submit(&a, &["one"]);
        let kill = "grep -q heads/main && mkdir $WORLD/killed || exit 0; kill -9 $(cat $WORLD/lander); exit 1";
        world.script(&format!("remote.git/hooks/{hook}"), kill);
        assert_eq!(a.run("land --check 'echo $PPID > $WORLD/lander'").code, -1);
        let is_on_main = || !remote.git("ls-tree main one").is_empty();
        assert_eq!([is_on_main(), b.state("task-1") == "done"], [hook == "post-receive"; 2]);
        world.advance(2);
        b.ok("land --check true");
        assert!(is_on_main() && b.state("task-1") == "done");
    }
}

#[test]
fn a_lost_answer_and_racing_landers_land_each_piece_once() {
    let world = World::new();
    let (remote, [a, b, c]) = world.team();
    submit(&a, &["one", "two"]);
    world.script(
        "remote.git/hooks/reference-transaction",
        "test $1 = committed && grep -q heads/main && mkdir $WORLD/died 2>/dev/null && kill -9 $PPID; exit 0",
    );
    // Under one name they all have the queue's claim, so only the leases keep them apart.
    let replies =
        race([&a, &b, &c].map(|clone| (clone, "land --agent lander --check true".into())));
    assert!(replies.iter().all(|reply| reply["error"].is_null()), "{replies:?}");
    assert!(world.path("died").exists());
    assert_eq!(remote.git("log main --format=%B | grep -c '^Closes: '"), "2");
    assert_eq!(
        column(&a.ok("log --action land")["entries"], "artifact_id"),
        ["TASK-001", "TASK-002"]
    );
}

#[test]
fn without_atomic_pushes_the_code_goes_first_and_anyone_can_finish_the_record() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    remote.git("config receive.advertiseAtomic false");
    submit(&a, &["one"]);
    assert_eq!(landed(&a.ok("land --check true")), ["TASK-001"]);
    assert_eq!(remote.git("branch --list 'work/*'"), "");

    submit(&a, &["two"]);
    world.script(
        "remote.git/hooks/post-receive",
        "! grep -q heads/main || kill -9 $(cat $WORLD/lander)",
    );
    a.run("land --method squash --check 'echo $PPID > $WORLD/lander'");
    assert_eq!(b.state("task-2"), "review");
    assert_eq!(column(&b.ok("sync --merged")["merged"], "id"), ["TASK-002"]);
}

#[test]
fn a_host_may_forbid_deletions_or_protect_the_branch() {
    let world = World::new();
    let (remote, [a]) = world.team();
    remote.git("config receive.denyDeletes true");
    submit(&a, &["one"]);
    assert_eq!(landed(&a.ok("land --check true")), ["TASK-001"]);

    submit(&a, &["two"]);
    world.script(
        "remote.git/hooks/update",
        "test $1 != refs/heads/main || { echo protected; exit 1; }",
    );
    let refusal = a.refused("land --check true", "remote_refused");
    says(&refusal["_next_action"], "only pull requests");
    assert_eq!((a.state("task-2"), &a.ok("get task-2")["failures"]), ("review".into(), &json!(0)));
}

#[test]
fn code_that_never_reaches_the_remote_is_sent_back_in_the_end() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.all("new task One\nrun task-1 --worktree --review --commit -- touch one");
    assert_eq!(b.ok("land --check true")["queue"][0]["waits"], "its commit has not been pushed");
    world.advance(11);
    says(&b.refused("land --check true", "check_failed")["sent_back"], "was never pushed");
}

/// Has the remote refuse, with these words, a push to main for which the shell test holds.
fn refuse_on_main(world: &World, test: &str, words: &str) {
    let hook = format!(
        "while read old new ref; do test $ref = refs/heads/main && {test} && echo \"{words}\" && exit 1; done; exit 0"
    );
    world.script("remote.git/hooks/pre-receive", &hook);
}

#[test]
fn a_submission_that_the_host_refuses_goes_back_and_the_rest_land() {
    let has_bad = "git cat-file -e $new:bad 2>/dev/null";
    for (files, words) in [
        (&["bad", "b", "c"][..], "no"),
        (&["a", "b", "bad"], "no"),
        (&["bad"], "Push cannot contain secrets"),
        (&["bad"], "commit $(git rev-parse $new^2) is not allowed"),
    ] {
        let world = World::new();
        let (_, [a]) = world.team();
        submit(&a, files);
        refuse_on_main(&world, has_bad, words);
        let reply = a.refused("land --check true", "check_failed");
        assert_eq!(landed(&reply).len(), files.len() - 1, "{files:?}");
        assert_eq!(reply["sent_back"].as_array().unwrap().len(), 1);
        says(&reply["sent_back"][0]["cause"], "refused the push to main");
    }
}

#[test]
fn a_rule_of_the_branch_or_a_fault_of_the_host_costs_nobody_an_attempt() {
    for (words, fix) in [
        ("no", "only pull requests"),
        ("This branch must not contain merge commits", "--method squash"),
        ("Commits must have verified signatures", "commit.gpgSign"),
        ("Unable to create 'refs/heads/main.lock': File exists", "lock file"),
    ] {
        let world = World::new();
        let (_, [a]) = world.team();
        submit(&a, &["one", "two"]);
        refuse_on_main(&world, "true", words);
        says(&a.refused("land --check true", "remote_refused")["_next_action"], fix);
        assert_eq!(column(&a.ok("list"), "state"), ["review"; 2], "{words}");
    }
}

#[test]
fn a_fleet_whose_target_is_protected_says_so_once_and_stops() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task One\nnew task Two\nnew task Three\nnew task Four");
    refuse_on_main(&world, "true", "Changes must be made through a pull request");
    // From the second task on, the work takes until the lander has ended.
    let agent = "touch $FORGEPLAN_ID; test $FORGEPLAN_ID = TASK-001 && exit; \
                 until test -s $WORLD/pid && ! kill -0 $(cat $WORLD/pid); do sleep 0.05; done; sleep 0.2";
    let check = "case $PWD in *_land) echo $PPID > $WORLD/pid;; esac";
    let ran = a.run(&format!("run --jobs 1 --commit --check '{check}' --land -- sh -c '{agent}'"));
    assert_eq!(ran.stderr.matches("through a pull request").count(), 1, "{ran:?}");
    says(&ran.stderr, "--on-event");
    assert_eq!((ran.code, a.state("task-3")), (3, "ready".into()));
}

#[test]
fn a_submission_that_cannot_be_merged_or_checked_out_goes_back() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    crate::landing_checkouts::add_submodule(&a);
    a.ok("new task Bump --claim");
    a.sh("git switch -qc bump; git -C lib commit -q --allow-empty -m two; git commit -qam bump
          git push -q origin bump");
    a.ok("release task-1 --review");
    submit(&a, &["sound"]);
    let reply = b.refused("land --check true", "check_failed");
    assert_eq!(landed(&reply), ["TASK-002"]);
    says(&reply["sent_back"][0]["cause"], "could not check out the submodules");

    submit(&a, &["unsigned"]);
    b.git("config merge.verifySignatures true");
    says(&b.refused("land --check true", "check_failed")["sent_back"][0]["cause"], "signature");
}

#[test]
#[ignore = "needs git-lfs"]
fn a_submission_without_its_large_files_goes_back() {
    let world = World::new();
    let (_, [a]) = world.team();
    crate::landing_checkouts::use_lfs(&a);
    a.ok("new task Logo --claim");
    a.sh("git switch -qc logo; echo picture > logo.bin; git add .; git commit -qm logo
          git push -q --no-verify origin logo");
    a.ok("release task-1 --review");
    submit(&a, &["sound"]);
    let b = world.clone_of("file://$WORLD/remote.git", "b");
    let reply = b.refused("land --check true", "check_failed");
    assert_eq!(landed(&reply), ["TASK-002"]);
    says(&reply["sent_back"][0]["cause"], "Git LFS");
}

#[test]
fn a_full_header_holds_up_neither_its_task_nor_the_queue() {
    for (check, state) in [("true", "done"), ("test ! -e one", "ready")] {
        let world = World::new();
        let (_, [a]) = world.team();
        submit(&a, &["one", "two"]);
        let file = a.file_of("task-1");
        let header = std::fs::read_to_string(&file).unwrap().split("---\n").nth(1).unwrap().len();
        let filler = format!("filler: {}\ntitle:", "x".repeat((64 << 10) - header - 15));
        a.edit(&file, "title:", &filler);
        a.ok("update task-1");
        a.run(&format!("land --check '{check}'"));
        assert_eq!(column(&a.ok("list"), "state"), [state, "done"]);
    }
}

#[test]
fn a_landing_whose_lander_died_is_announced_by_the_next() {
    let world = World::new();
    let (_, [a]) = world.team();
    submit(&a, &["one"]);
    world.script(
        "remote.git/hooks/post-receive",
        "! grep -q heads/main || kill -9 $(cat $WORLD/lander)",
    );
    let line = "land --check 'echo $PPID > $WORLD/lander' --on-event 'echo $FORGEPLAN_EVENT $FORGEPLAN_ID >> $WORLD/events'";
    assert_eq!(a.run(line).code, -1);
    a.ok(line);
    a.ok(line);
    assert_eq!(world.read("events"), "landed TASK-001\n");
    assert_eq!(a.git("branch --list 'work/*'"), "");
}

#[test]
fn a_hold_that_comes_between_the_code_and_the_record_does_not_undo_the_landing() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    remote.git("config receive.advertiseAtomic false");
    submit(&a, &["one"]);
    world.script(
        "remote.git/hooks/post-receive",
        "! grep -q heads/main || kill -9 $(cat $WORLD/lander)",
    );
    a.run("land --check 'echo $PPID > $WORLD/lander'");
    b.ok("update task-1 --hold 'Not yet'");
    assert_eq!(column(&b.ok("land --check true")["merged"], "id"), ["TASK-001"]);
}

#[test]
fn a_shallow_lander_fetches_the_history_that_it_needs() {
    let world = World::new();
    let (remote, [a]) = world.team();
    submit(&a, &["one"]);
    a.sh("for n in $(seq 60); do git commit -q --allow-empty -m $n; done; git push -q");
    let ci = world.clone_of("--depth 1 file://$WORLD/remote.git", "ci");
    assert_eq!(landed(&ci.ok("land --check true")), ["TASK-001"]);
    assert_eq!(remote.git("rev-list --count main"), "63");
}

#[test]
fn a_queue_is_fetched_once_and_not_for_each_batch() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    submit(&a, &["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]);
    let output = finish(b.command("land --check true").env("FORGEPLAN_LOG", "debug"));
    assert_eq!(output.stdout.matches("Landed").count(), 10);
    let fetches = output
        .stderr
        .lines()
        .filter(|line| line.contains(" fetch ") && line.contains("heads/work"));
    assert_eq!(fetches.count(), 1);
}

#[test]
fn after_an_outage_that_outlasts_its_claim_the_fix_submits_the_work() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    a.meter("test ! -e $WORLD/down || { echo >> $WORLD/refused; exit 1; }");
    let run = a.start("run task-1 --agent w --worktree --review --commit -- touch one ../../down");
    until("a push had failed", || !world.read("refused").is_empty());
    world.advance(31);
    let failure = wait(run).json();
    a.sh(&format!("rm $WORLD/down; {}", failure["_next_action"].as_str().unwrap()));
    assert_eq!(a.ok("get task-1")["review"]["commit"], a.git("rev-parse work/TASK-001"));
}

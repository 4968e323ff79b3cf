//! `run --jobs`, and each way for an attempt to end.

use crate::prelude::*;

pub const SAVE: &str = "echo $FORGEPLAN_TOKEN >> $FORGEPLAN_ID; git add .; git commit -qm work";

fn kinds(repo: &Repo, id: &str) -> Vec<String> {
    column(&repo.ok(&format!("get {id}"))["comments"], "kind")
}

#[test]
fn each_failure_counts_and_the_next_attempt_knows_its_cause_and_has_its_commits() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.all("new task One\nconfig work.attempts 9");
    let attempt = |clone: &Repo, flags: &str, body: &str| {
        let script =
            world.script("agent", &format!("cp $FORGEPLAN_CONTEXT $WORLD/context; {body}"));
        clone.run(&format!("run task-1 --agent w --worktree --review --push {flags} -- {script}"))
    };
    for (clone, flags, body, exit_code, cause) in [
        (&a, "", "true", 1, "changed nothing"),
        (&a, "", "echo half > half; git add .; git commit -qm half; exit 3", 3, "exit code 3"),
        (&b, "--time-limit 1s", "test -e half && sleep 600", 124, "time limit of 1s"),
        (
            &a,
            "--check 'echo 2 tests failed; touch junk; test ! -e half || exit 4'",
            SAVE,
            4,
            "2 tests failed",
        ),
        (&a, "", "test ! -e junk && touch forgotten", 1, "uncommitted, in forgotten"),
        (&a, "", "exit 75", 75, "tried later"),
    ] {
        assert_eq!(attempt(clone, flags, body).code, exit_code, "{cause}");
        says(a.run("context task-1").stdout, cause);
    }
    assert_eq!(a.ok("get task-1")["failures"], 5);
    assert_eq!(attempt(&a, "--commit", "true").code, 0);
    says(world.read("context"), "2 tests failed");
    assert_eq!(remote.git("ls-tree --name-only work/TASK-001 forgotten half"), "forgotten\nhalf");
    assert_eq!(a.ok("list --state review")[0]["commit"], remote.git("rev-parse work/TASK-001"));
}

#[test]
fn output_reaches_the_ledger_only_on_request_and_then_masked() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task One\nnew task Two");
    let script =
        world.script("agent", "seq 5000; echo refused $BANK_KEY at https://u:pw@h; exit 1");
    for line in ["run task-1", "run task-2 --share-output"] {
        finish(repo.command(&format!("{line} -- {script}")).env("BANK_KEY", "s3cret"));
    }
    assert!(!repo.run("context task-1").stdout.contains("refused"));
    says(repo.sh("cat .git/forgeplan/logs/TASK-001.*.log"), "refused s3cret");
    let shared = repo.ok("get task-2")["comments"][0]["text"].to_string();
    says(&shared, "refused *** at https://***@h");
    assert!(shared.len() < 3000 && !repo.git(&format!("log -p {REF}")).contains("s3cret"));
}

#[test]
fn a_conflict_is_left_for_the_command_and_its_markers_are_never_committed() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok("new task One");
    let line = "run task-1 --agent w --worktree --review --push --commit -- sh -c";
    a.ok(&format!("{line} 'echo ours > list'"));
    b.sh("echo theirs > list; git add list; git commit -qm list; git push -q");
    b.ok("comment task-1 Again --request-changes");
    says(
        a.run(&format!("{line} 'cp $FORGEPLAN_CONTEXT $WORLD/context'")).stderr,
        "are not resolved",
    );
    says(world.read("context"), "left conflicts in list");
    a.ok(&format!("{line} 'echo both > list'"));
    assert_eq!(a.ok("get task-1")["review"]["base"], b.git("rev-parse HEAD"));
}

#[test]
fn work_that_is_sent_back_or_whose_workers_die_is_held_in_the_end() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task Refused\nnew task Poison");
    for _ in 0..3 {
        repo.ok(&format!("run task-1 --agent w --worktree --review -- sh -c '{SAVE}'"));
        repo.ok("comment task-1 'Tests fail' --request-changes");
    }
    assert_eq!(repo.ok("get task-1")["hold"]["reason"], "3 failures; the last: Tests fail");

    let events = "--on-event 'echo $FORGEPLAN_EVENT $FORGEPLAN_ID > $WORLD/event'";
    let ran = repo.run(&format!("run --jobs 1 --agent m {events} -- sh -c 'kill -9 $PPID'"));
    says(&ran.stderr, "m-1: died with exit code 137, and is replaced");
    says(&ran.stdout, "Workers lost: m-1 on TASK-002");
    says(&repo.ok("get task-2")["hold"]["reason"], "3 failures; the last: m-1 took it");
    assert_eq!(world.read("event"), "held TASK-002\n");
    repo.ok("update task-2 --unhold -m 'It has more memory now'");
    assert_eq!(repo.ok("get task-2")["failures"], 0);
    says(repo.run("context task-2").stdout, "more memory");
}

#[test]
fn a_fleet_that_is_interrupted_or_killed_keeps_its_work() {
    for (signal, failures) in [("INT", 0), ("KILL", 1)] {
        let world = World::new();
        let (remote, [a]) = world.team();
        a.ok("new task One");
        let first = format!("{SAVE}; touch draft; echo $$ > $WORLD/pid; exec sleep 600");
        let fleet = a.start(&format!("run --jobs 2 --agent m -- sh -c '{first}'"));
        until("the command started", || world.read("pid").ends_with('\n'));
        says(&a.refused("run --jobs 1 --agent m -- true", "invalid_input")["message"], "already");
        a.sh(&format!("kill -{signal} {}", fleet.id()));
        wait(fleet);
        until("the command ended", || crate::run::is_gone(&a, &world.read("pid")));
        assert_eq!(a.ok("claims")["count"], failures);

        a.ok("run --jobs 2 --agent m --commit -- true");
        assert_eq!(
            remote.git("ls-tree --name-only work/TASK-001 TASK-001 draft"),
            "TASK-001\ndraft"
        );
        assert_eq!(a.ok("get task-1")["failures"], failures);
    }
}

#[test]
fn finished_work_outlasts_an_outage_in_which_its_claim_expires() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.ok("new task One");
    a.meter("test ! -e $WORLD/down || { echo >> $WORLD/refused; exit 1; }");
    let fleet = a.start(&format!("run --jobs 1 --agent m -- sh -c '{SAVE}; touch $WORLD/down'"));
    until("a push had failed", || world.read("refused").len() > 1);
    world.advance(31);
    a.sh("rm $WORLD/down");
    assert_eq!(wait(fleet).json()["submitted"], json!(["TASK-001"]));
    assert_eq!(a.ok("get task-1")["review"]["commit"], remote.git("rev-parse work/TASK-001"));
}

#[test]
fn a_worker_that_fails_on_different_tasks_pauses_and_attempts_have_a_ceiling() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task One\nnew task Two\nnew task Three");
    let ran = repo.run("run --jobs 1 --max-attempts 3 -- false");
    assert_eq!(ran.stderr.matches("pausing for 3s").count(), 1);
    says(ran.stdout, "3 attempts: 0 done");
    let ran = repo.ok(&format!("run --jobs 3 --max-attempts 2 -- sh -c '{SAVE}'"));
    assert_eq!(ran["submitted"].as_array().unwrap().len(), 2);
}

#[test]
fn a_persons_checkout_and_commits_are_left_alone() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.ok("new task One");
    let line = "run task-1 --agent w --worktree --review --push -- sh -c";
    a.ok(&format!("{line} '{SAVE}'"));
    a.sh("git checkout -q work/TASK-001; echo mine > notes");
    a.ok("comment task-1 Again --request-changes");
    let checkout = || a.sh("git status --short --branch; git rev-parse HEAD; cksum .git/index");
    let before = checkout();
    a.ok(&format!("{line} 'test -e TASK-001 -a ! -e notes || exit 1; {SAVE}'"));
    assert_eq!(checkout(), before);
    assert_eq!(a.ok("get task-1")["review"]["branch"], "work/TASK-001.2");

    a.ok("new task Two");
    let intrude = format!(
        "git -C {} push -q origin HEAD:refs/heads/work/TASK-002",
        world.path("clone1").display()
    );
    b.commit("theirs", "A person's commit");
    a.ok(&format!("run task-2 --agent w --worktree --review --push -- sh -c '{SAVE}; {intrude}'"));
    assert_eq!(remote.git("rev-parse work/TASK-002"), b.git("rev-parse HEAD"));
    let review = a.ok("get task-2")["review"].clone();
    assert_eq!(review["commit"], remote.git(&format!("rev-parse {}", review["branch"])));
}

#[test]
fn a_command_that_says_done_is_reviewed_and_checked_all_the_same() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    let script =
        world.script("agent", &format!("{SAVE}; forgeplan release $FORGEPLAN_ID --done; {SAVE}"));
    let line = |check| {
        format!("run task-1 --agent w --worktree --review --push --check {check} -- {script}")
    };
    a.run(&line("false"));
    assert_eq!((a.state("task-1"), kinds(&a, "task-1")), ("ready".into(), vec!["failure".into()]));
    a.ok(&line("true"));
    assert_eq!(a.ok("get task-1")["review"]["commit"], a.git("rev-parse work/TASK-001"));
}

#[test]
fn work_in_review_keeps_its_files_and_health_names_what_is_stuck() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task One --files f\nnew task Two --files f\nnew task Three --claim\nrelease task-3 --review");
    a.ok(&format!("run task-1 --agent w --worktree --review -- sh -c '{SAVE}'"));
    says(&a.refused("next", "nothing_ready")["message"], "those of TASK-001, which is in review");
    assert_eq!(a.state("task-2"), "blocked");
    let issues = || column(&a.ok("health")["findings"], "issue").join("; ");
    says(issues(), "the remote lacks its commit");
    a.git("push -q origin work/TASK-001");
    assert_eq!(issues(), "in review, with no code");
}

#[test]
fn a_branch_is_submitted_for_an_agent_and_passed_along_with_a_claim() {
    let world = World::new();
    let (_, [lead, cloud, worker]) = world.team();
    lead.all("new epic Shop\nnew task One --in epic-1\nclaim task-1 --agent cloud");
    cloud.git("checkout -qb cloud/one");
    cloud.commit("one", "Do it\n\nCloses TASK-001");
    cloud.git("push -q origin HEAD");
    assert_eq!(column(&lead.ok("sync --branches 'cloud/*'")["submitted"], "id"), ["TASK-001"]);
    assert_eq!(lead.ok("get task-1")["review"]["by"], "cloud");
    lead.ok("comment task-1 Again --request-changes");
    assert_eq!(lead.ok("sync --branches 'cloud/*'")["submitted"], json!([]));

    cloud.all("new task Two --found-in task-1\nclaim task-2 --agent cloud");
    assert_eq!(cloud.ok("get task-2")["part_of"], "EPIC-001");
    cloud.git("checkout -qb cloud/two main");
    cloud.commit("two", "Half");
    cloud.git("push -q origin HEAD");
    cloud.ok("release task-2 --agent cloud --to w");
    worker.ok("run task-2 --agent w --worktree --review -- test -e two");
}

#[test]
fn bad_flags_are_refused_before_anything_is_claimed() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task One");
    let before = repo.tip();
    for flags in [
        "--jobs 0 -- true",
        "task-1 --jobs 2 -- true",
        "--jobs 2 -- no-such-program",
        "--jobs 2 --time-limit 1h30 -- true",
        "--jobs 2 --time-limit 0 -- true",
        "--jobs 2 --check '' -- true",
        "--jobs 2 --land -- true",
        "--jobs 2 --land --check true -- true",
        "--next --commit -- true",
        "--next --worktree --push -- true",
    ] {
        repo.refused(&format!("run {flags}"), "invalid_input");
    }
    assert_eq!(repo.tip(), before);
}

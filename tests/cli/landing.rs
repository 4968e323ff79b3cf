//! `land`: what it takes, what it costs, and whom it blames.

use crate::prelude::*;

/// It counts its runs, and fails on a file called `bad`, or on `left` together with `right`.
pub const CHECK: &str =
    "--check 'echo >> $WORLD/checks; ls; test ! -e bad && ! test -e left -a -e right'";

/// Submits one task for each file, which that task adds.
pub fn submit(clone: &Repo, files: &[&str]) {
    for file in files {
        let id = clone.ok(&format!("new task {file} --allow-duplicate"))["id"].clone();
        let push = if clone.git("remote").is_empty() { "" } else { "--push" };
        clone.ok(&format!("run {id} --agent w --worktree --review --commit {push} -- sh -c 'echo $FORGEPLAN_ID > {file}'"));
    }
}

pub fn landed(reply: &Value) -> Vec<String> {
    column(&reply["landed"], "id")
}

#[test]
fn good_pieces_take_one_check_and_one_push_moves_everything() {
    for (method, commits) in [("merge", "7"), ("squash", "4"), ("rebase", "4")] {
        let world = World::new();
        let (remote, [a, b]) = world.team();
        submit(&a, &["one", "two", "three"]);
        a.sh("git checkout -q work/TASK-003; git commit -q --allow-empty -m later; git push -q origin HEAD");
        world.script(
            "remote.git/hooks/post-receive",
            "cut -d' ' -f3 | sort | xargs >> $WORLD/pushes",
        );
        let before = b.checkout();
        let reply =
            b.ok(&format!("land --method {method} --check 'git rev-parse HEAD >> $WORLD/tested'"));
        assert_eq!(landed(&reply), ["TASK-001", "TASK-002", "TASK-003"]);
        let main = remote.git("rev-parse main");
        assert_eq!(world.read("tested").trim(), main);
        says(
            world.read("pushes"),
            "refs/forgeplan/main refs/heads/main refs/heads/work/TASK-001 refs/heads/work/TASK-002\n",
        );
        assert_eq!(remote.git("rev-list --count main"), commits, "{method}");
        assert_eq!(remote.git("log main --format=%B | grep -c '^Closes: TASK-'"), "3");
        let done = &a.ok("get task-2")["done"];
        assert_eq!(
            (&done["merged_as"], &done["by"]),
            (&json!(remote.git("rev-parse main~")), &json!("w"))
        );
        says(&done["check"], "git rev-parse HEAD");
        assert_eq!(a.ok("log task-2")["entries"][0]["action"], "land");
        assert_eq!((b.checkout(), &b.ok("claims")["count"]), (before, &json!(0)));
    }
}

#[test]
fn one_culprit_among_eight_costs_at_most_nine_checks() {
    let world = World::new();
    let (remote, [a]) = world.team();
    submit(&a, &["a", "bad", "c", "d", "e", "f", "g", "h"]);
    let reply = a.refused(&format!("land {CHECK}"), "check_failed");
    assert_eq!(
        (landed(&reply).len(), column(&reply["sent_back"], "id")),
        (7, vec!["TASK-002".into()])
    );
    assert!(world.read("checks").len() <= 9);
    assert_eq!(remote.git("log --format=%H main -- bad"), "");
    says(a.run("context task-2").stdout, "the check failed with exit code 1");
}

#[test]
fn of_two_that_do_not_go_together_only_the_later_is_sent_back() {
    let world = World::new();
    let (_, [a]) = world.team();
    submit(&a, &["left", "right", "same", "same"]);
    let reply = a.refused(&format!("land {CHECK}"), "check_failed");
    assert_eq!(landed(&reply), ["TASK-001", "TASK-003"]);
    assert_eq!(
        ["task-2", "task-4"].map(|id| a.ok(&format!("get {id}"))["failures"].clone()),
        [1, 0]
    );
    says(a.run("context task-4").stdout, "conflicts with the target branch in same");
}

#[test]
fn a_flaky_check_or_a_red_main_costs_nobody_an_attempt() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    submit(&a, &["one"]);
    let flaky = "test ! -e litter && touch litter && ! mkdir $WORLD/flaked";
    assert_eq!(landed(&a.ok(&format!("land --check '{flaky}'"))), ["TASK-001"]);

    b.sh("git pull -q; touch bad; git add bad; git commit -qm red; git push -q");
    submit(&a, &["two"]);
    says(
        &a.refused(&format!("land {CHECK}"), "check_failed")["message"],
        "main fails the check without any new work",
    );
    assert_eq!((a.state("task-2"), &a.ok("get task-2")["failures"]), ("review".into(), &json!(0)));
    a.all("new task Mend\nrun task-3 --worktree --review --commit --push -- rm bad");
    assert_eq!(a.ok(&format!("land {CHECK}"))["queue"], json!([]));
}

#[test]
fn work_waits_for_approvals_of_its_very_commit() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    b.belongs_to("Ben");
    b.git("config user.email ben@example.invalid");
    a.ok("config land.approvals 1");
    submit(&a, &["one"]);
    let waits = || a.ok("land --dry-run")["queue"][0]["waits"].clone();
    a.ok("comment task-1 --approve --agent w");
    assert_eq!(waits(), "it has 0 of 1 approval");
    a.refused("land task-1 --check true", "nothing_ready");
    b.all("comment task-1 --approve");
    assert_eq!(waits(), Value::Null);
    a.ok("run task-1 --agent w --worktree --review --commit --push -- touch more");
    assert_eq!(waits(), "it has 0 of 1 approval");
    b.ok("comment task-1 No --request-changes");
    a.all("config land.approvals 0\nrun task-1 --agent w --worktree --review --commit --push -- touch most");
    says(waits(), "Ben asked for changes");
    b.all("diff task-1\ncomment task-1 --approve");
    says(&a.refused("land", "invalid_input")["message"], "--check true");
    a.git("config forgeplan.check true");
    assert_eq!(landed(&a.ok("land")), ["TASK-001"]);
}

#[test]
fn with_a_local_ledger_it_moves_the_local_branch_unless_that_is_checked_out() {
    let world = World::new();
    let repo = world.repo("a");
    submit(&repo, &["one"]);
    let refusal = repo.refused("land --check true", "invalid_input");
    repo.sh(refusal["_next_action"].as_str().unwrap());
    repo.ok("land --check true");
    assert_eq!(repo.git("show main:one"), "TASK-001");
    assert_eq!(repo.git("branch --list 'work/*'"), "");
}

#[test]
fn two_machines_take_a_plan_to_main_and_leave_a_persons_work_alone() {
    let world = World::new();
    let (remote, [lead, m1, m2]) = world.team();
    lead.all(
        "new task base\nnew task top --after task-1\nnew task card\nnew task wire\nnew task crash
         new task ask\nnew task mine --claim",
    );
    lead.sh("git checkout -qb mine; touch mine; git add mine; git commit -qm mine; git push -q origin HEAD");
    lead.ok("release task-7 --review");
    let agent = world.script(
        "agent",
        r#"name=$(sed -n '1s/.*: //p' $FORGEPLAN_CONTEXT)
        case $name in
            top) test -e base || exit 1;;
            card|wire) { grep -sx '[a-z]*' methods; echo $name; } | sort -u > new; mv new methods;;
            crash) mkdir $WORLD/crashed && kill -9 $PPID;;
            ask) exec forgeplan release $FORGEPLAN_ID --hold 'Which currency?';;
        esac
        touch $name"#,
    );
    let events = "--on-event 'echo $FORGEPLAN_EVENT $FORGEPLAN_ID >> $WORLD/events'";
    let fleets = [(&m1, "m1"), (&m2, "m2")].map(|(clone, name)| {
        clone.start(&format!(
            "run --jobs 2 --agent {name} --commit --land --check true {events} -- {agent}"
        ))
    });
    // The one whose agent has asked a question fails.
    assert_eq!(fleets.map(|fleet| wait(fleet).code).iter().sum::<i32>(), 1);
    assert_eq!(remote.git("show main:methods"), "card\nwire");
    assert_eq!(remote.git("ls-tree --name-only main top crash mine"), "crash\ntop");
    let summary = &lead.ok("log --since 12h --summary")["summary"];
    assert_eq!(summary["landed"].as_array().unwrap().len(), 5);
    assert_eq!(
        (column(&summary["held"], "reason"), &summary["in_review"]),
        (vec!["Which currency?".into()], &json!(["TASK-007"]))
    );
    assert_eq!(world.read("events").matches("landed").count(), 5);
}

#[test]
fn a_check_that_git_lacks_is_refused_before_anything_is_claimed() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    a.sh("echo true > test.sh; chmod +x test.sh");
    let refusal = a.refused("run --jobs 1 --check ./test.sh -- true", "invalid_input");
    says(&refusal["message"], "has no test.sh");
    assert_eq!(a.ok("log task-1 --action claim")["entries"], json!([]));
}

#[test]
fn workers_and_the_lander_choose_the_same_branch() {
    let fleet = "run --jobs 1 --commit --check true --land";
    for (setup, flags) in [
        ("git -C ../remote.git symbolic-ref HEAD refs/heads/develop", ""),
        ("git config forgeplan.onto develop", ""),
        ("git config forgeplan.onto main", "--onto develop"),
    ] {
        let world = World::new();
        let (remote, [a]) = world.team();
        a.git("push -q origin main:develop");
        a.commit("only-on-main", "Only for main");
        a.sh(&format!("git push -q; {setup}"));
        a.ok("new task One");
        a.ok(&format!("{fleet} {flags} -- touch one"));
        assert_eq!(remote.git("ls-tree --name-only develop"), "README.md\none", "{setup}");
        assert_eq!(a.ok("get task-1")["done"]["target"], "develop");
        assert_eq!(remote.git("rev-parse main"), a.git("rev-parse main"));
    }
}

#[test]
fn a_branch_that_is_gone_does_not_block_one_whose_name_it_begins() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    for (id, branch) in [("TASK-001", "fix"), ("TASK-002", "fix/login")] {
        a.ok(&format!("new task {branch} --claim"));
        a.git(&format!("switch -qc {branch} main"));
        a.commit(id, "Work");
        a.git(&format!("push -q origin {branch}"));
        a.ok(&format!("release {id} --review"));
        assert_eq!(landed(&b.ok("land --check true")), [id]);
        a.sh(&format!("git switch -q main; git branch -qD {branch}; git push -q origin :{branch}"));
    }
}

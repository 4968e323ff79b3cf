//! What a fleet does with the mistakes of its agents.

use crate::landing::landed;
use crate::landing_rules::{ever_on_main, submit_on_top};
use crate::prelude::*;

const SECRET: &str = "made-up-9f8e7d6c5b4a";
const COMMIT: &str = "git add -A; git commit -qm work";

/// Runs a fleet whose agent has a secret in its environment, and returns all that it printed.
fn run_fleet(world: &World, repo: &Repo, flags: &str, agent: &str) -> String {
    let line = format!("run --jobs 1 --agent m --land {flags} -- {}", world.script("agent", agent));
    let ran = finish(repo.command(&line).env("DEPLOY_TOKEN", SECRET));
    ran.stdout + &ran.stderr
}

#[test]
fn what_must_not_be_published_stays_on_disk_and_the_rest_is_kept() {
    for (mistake, path, cause) in [
        ("echo \"key=$DEPLOY_TOKEN\" > conf", "conf", "conf:1 has the value of DEPLOY_TOKEN"),
        ("touch dump-$DEPLOY_TOKEN", "dump-*", "the name of a new file has a secret"),
        ("echo A=1 > .env", ".env", "is a new .env file"),
        ("head -c 11000000 /dev/zero > dump", "dump", "is over 10 MiB"),
        (
            "git init -q store; git -C store -c user.name=A -c user.email=a@b commit -q --allow-empty -m x",
            "store",
            "a .git of its own",
        ),
    ] {
        for (flags, commit) in
            [("--commit", "true"), ("", COMMIT), ("", &format!("{COMMIT}; exit 1"))]
        {
            let world = World::new();
            let (remote, [a]) = world.team();
            a.all("new task One\nconfig work.attempts 1");
            let said = run_fleet(
                &world,
                &a,
                &format!("--check true {flags}"),
                &format!("touch good; {mistake}; {commit}"),
            );
            says(&said, cause);
            assert!(!said.contains(SECRET) && !remote.git("log -p --all").contains(SECRET));
            assert_eq!(remote.sh("git log --format= --name-only main..work/TASK-001"), "good");
            a.sh(&format!("test -e ../clone0.work/TASK-001/{path}"));
        }
    }
}

#[test]
fn what_a_later_commit_or_attempt_removes_never_reaches_the_history() {
    for (flags, agent) in [
        (
            "--check true",
            format!("echo $DEPLOY_TOKEN > conf; touch good; {COMMIT}; rm conf; {COMMIT}"),
        ),
        ("--check true", "touch good; git add good; git commit -qm \"use $DEPLOY_TOKEN\"".into()),
        ("--commit --check 'test ! -e conf'", "rm conf || touch good conf".into()),
    ] {
        let world = World::new();
        let (remote, [a]) = world.team();
        a.ok("new task One");
        run_fleet(&world, &a, flags, &agent);
        assert_eq!(ever_on_main(&remote), "good", "{agent}");
        assert!(!remote.git("log -p --all").contains(SECRET));
    }
}

#[test]
fn a_change_to_what_judges_the_work_waits_for_the_person_who_ran_it() {
    for (mistake, concern) in [
        ("echo true > check.sh", "it edits check.sh, which the check runs"),
        ("echo one > tests/a", "it shortens the test tests/a by 1 line"),
        ("echo GPL > LICENSE", "it edits LICENSE, which is protected"),
    ] {
        let world = World::new();
        let (_, [a]) = world.team();
        a.sh(&format!("mkdir tests; seq 2 > tests/a; echo : > check.sh; {COMMIT}; git push -q"));
        a.all("new task One\nconfig land.protect LICENSE");
        says(
            run_fleet(&world, &a, "--commit --check 'sh check.sh'", mistake),
            "waits: a person must approve it",
        );
        says(a.ok("inbox").to_string(), concern);
        a.ok("comment task-1 --approve --agent m-1");
        assert_eq!(landed(&a.ok("land --check true")), [""; 0]);
        assert_eq!(a.ok("comment task-1 --approve")["warnings"], json!([]));
        let summary = &a.ok("log --summary")["summary"];
        assert_eq!(summary["waiting"], json!([]));
        assert_eq!(summary["tasks"][0]["concern"], concern);
        assert_eq!(landed(&a.ok("land --check true")), ["TASK-001"]);
    }
}

#[test]
fn files_outside_the_tasks_list_land_and_are_named() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.ok("new task 'feat: one' --files one");
    says(run_fleet(&world, &a, "--commit --check true", "touch one stray"), "also changes: stray");
    says(a.run("get task-1").stdout, "also changes stray");
    assert_eq!(remote.git("log -1 --format=%s main^2"), "feat: one (TASK-001)");
}

#[test]
fn the_lander_inspects_work_that_no_run_made() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.all("new task One\nnew task Two\nnew task Three");
    for (id, work) in [
        ("TASK-001", "echo A=1 > .env"),
        ("TASK-002", "touch Jenkinsfile"),
        ("TASK-003", "touch good"),
    ] {
        a.git("switch -q main");
        submit_on_top(&a, id, work);
    }
    let reply = b.run("land --check true --json").json();
    assert_eq!(column(&reply["sent_back"], "id"), ["TASK-001"]);
    says(&reply["queue"][0]["waits"], "a person must approve it");
    assert_eq!(ever_on_main(&remote), "good");
}

#[test]
fn a_conflict_without_markers_is_not_settled_for_the_command() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.sh(&format!("seq 5 > old; {COMMIT}; git push -q"));
    a.all("new task One\nconfig work.attempts 1");
    a.ok("run task-1 --agent w --worktree --review --push --commit -- sh -c 'echo 6 >> old'");
    b.sh("git pull -q; git rm -q old; git commit -qm Remove; git push -q");
    a.all("comment task-1 Again --request-changes --agent ben\nupdate task-1 --unhold");
    says(
        run_fleet(&world, &a, "--commit --check true", "true"),
        "the conflicts in old are not resolved",
    );
    assert_eq!(remote.git("ls-tree main old"), "");
}

#[test]
fn a_persons_branch_is_not_rewritten_to_keep_a_secret_in() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.sh(&format!("git switch -qc mine; touch .env good; {COMMIT}; git switch -q main"));
    a.all("new task One\nconfig work.attempts 1");
    let before = a.git("rev-parse mine");
    run_fleet(&world, &a, "--check true", "git switch -q mine");
    assert_eq!(
        (a.git("rev-parse mine"), remote.git("log --branches -- .env")),
        (before, String::new())
    );
}

#[test]
fn what_the_set_up_brings_is_never_published() {
    for (flags, agent, expected) in [
        (
            "--commit --check true",
            "echo > .gitignore".to_owned(),
            ".gitignore .worktreeinclude good",
        ),
        (
            "--check true",
            format!("echo > .gitignore; touch good; {COMMIT}"),
            ".gitignore .worktreeinclude good",
        ),
        ("--commit --check true", "cp .env notes".into(), ".gitignore .worktreeinclude"),
        (
            "--commit --check '. ./.env; echo failed for $PAY_SECRET; test ! -e good'",
            ":".into(),
            ".gitignore .worktreeinclude",
        ),
    ] {
        let world = World::new();
        let (remote, [a]) = world.team();
        a.sh(&format!(
            "printf '.env\\nlocal.yml\\n' | tee .gitignore > .worktreeinclude; {COMMIT}; git push -q
            echo \"export PAY_SECRET='Zq8vK2mPx7'\" > .env; touch local.yml"
        ));
        a.all("new task One\nconfig work.attempts 1");
        run_fleet(
            &world,
            &a,
            &format!("{flags} --setup 'touch made'"),
            &format!("touch good; {agent}"),
        );
        assert_eq!(ever_on_main(&remote), expected, "{agent}");
        assert!(!remote.git("log -p --all").contains("Zq8vK2mPx7"), "{agent}");
    }
}

#[test]
fn an_agent_cannot_exempt_itself() {
    for listing in
        ["claim $FORGEPLAN_ID --files Jenkinsfile", "update $FORGEPLAN_ID --files Jenkinsfile"]
    {
        let world = World::new();
        let (_, [a]) = world.team();
        a.ok("new task One");
        let agent =
            format!("test -e Jenkinsfile && exit; forgeplan {listing}; touch Jenkinsfile; exit 1");
        says(
            run_fleet(&world, &a, "--commit --check true", &agent),
            "waits: a person must approve it",
        );
    }
}

#[test]
fn a_secret_that_only_a_merge_commit_has_is_not_pushed() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.ok("new task One");
    let agent = format!(
        "git switch -qc side; touch a; {COMMIT}; git switch -q -; touch b; {COMMIT}
        git merge -q --no-commit side; echo $DEPLOY_TOKEN > b; {COMMIT}; echo > b; {COMMIT}"
    );
    run_fleet(&world, &a, "--check true", &agent);
    assert_eq!(ever_on_main(&remote), "a b");
    assert!(!remote.git("log -p -m --all").contains(SECRET));
}

#[test]
fn a_file_that_the_target_has_already_may_be_moved() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.sh(&format!("head -c 11000000 /dev/zero > big; {COMMIT}; git push -q"));
    a.ok("new task One");
    run_fleet(&world, &a, "--commit --check true", "mv big moved");
    assert_eq!(remote.git("ls-tree --name-only main big moved"), "moved");
}

#[test]
fn an_agent_cannot_put_a_secret_into_the_ledger() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.all("new task One\nconfig work.attempts 1");
    let agent =
        "forgeplan new task \"Rotate $DEPLOY_TOKEN\"; forgeplan comment $FORGEPLAN_ID $DEPLOY_TOKEN
        echo $DEPLOY_TOKEN >> $FORGEPLAN_PATH; touch one";
    says(
        run_fleet(&world, &a, "--commit --check true", agent),
        "task-001-one.md has the value of DEPLOY_TOKEN",
    );
    assert!(!remote.git("log -p --all").contains(SECRET));
}

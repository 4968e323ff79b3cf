//! A fleet that is left alone.

use crate::prelude::*;

/// Each task adds a file, and needs those of the tasks that it waits for.
const WORK: &str = r#"set -e; id=$FORGEPLAN_ID
for needed in $(sed -n 's/^- \(TASK-[0-9]*\) .*; commit .*/\1/p' "$FORGEPLAN_CONTEXT"); do
    test -e $needed.txt || echo "$id started without $needed" >> $WORLD/faults
done
if [ $id = TASK-012 ]; then forgeplan comment $id "no luck for $FORGEPLAN_AGENT" >/dev/null; exit 1; fi
if [ $id = TASK-004 ] && mkdir $WORLD/hung 2>/dev/null; then
    echo unfinished > $id.txt; echo $FORGEPLAN_AGENT > $WORLD/victim; exec sleep 600
fi
if grep -q 'Add a test' "$FORGEPLAN_CONTEXT"; then echo tested >> $id.txt; else echo done >> $id.txt; fi
git add $id.txt; git commit -qm "$id"; git push -q origin HEAD"#;

#[test]
fn three_workers_take_an_epic_through_review_with_nobody_stepping_in() {
    let world = World::new();
    let (remote, [lead, a, b, c]) = world.team();
    lead.ok("new epic Shop");
    let waits = ["", "1", "1", "2,3", "", "5", "4,6", "", "8", "7,9", "", ""];
    for (at, after) in waits.iter().enumerate() {
        let after: String =
            after.split_terminator(',').map(|number| format!(" --after task-{number}")).collect();
        lead.ok(&format!("new task 'Step {}' --in epic-1{after}", at + 1));
    }
    let script = world.script("work", WORK);
    let clones = [a, b, c];
    let start = |at: usize, flags: &str| {
        let line = format!(
            "run --next --loop --wait --worktree --review --agent w{at} {flags} -- {script}"
        );
        let log = std::fs::File::create(world.path(&format!("log{at}"))).unwrap();
        clones[at].command(&line).stderr(log).spawn().unwrap()
    };
    let mut workers = [0, 1, 2].map(|at| start(at, ""));

    let mut merged = Vec::new();
    let mut is_sent_back = false;
    let mut is_killed = false;
    while merged.len() < 12 {
        let mut in_review = Vec::new();
        until("there was something to review", || {
            if !is_killed
                && let Some(Ok(at)) =
                    world.read("victim").trim().strip_prefix('w').map(str::parse::<usize>)
            {
                workers[at].kill().unwrap();
                workers[at].wait().unwrap();
                workers[at] = start(at, "--resume");
                is_killed = true;
            }
            in_review = column(&lead.ok("list --state review"), "id");
            in_review.retain(|id| !merged.contains(id));
            !in_review.is_empty()
        });
        let id = in_review.remove(0);
        if id == "TASK-002" && !std::mem::replace(&mut is_sent_back, true) {
            lead.ok("comment task-2 'Add a test' --request-changes");
            lead.ok("new task Urgent --priority 0");
            continue;
        }
        let branch = format!("origin/work/{id}");
        let how = [
            format!("git merge -q --no-ff --no-edit {branch}"),
            format!("git cherry-pick $(git rev-list --reverse --no-merges main..{branch})"),
            format!("git merge -q --squash {branch}; git commit -qm squashed"),
        ];
        lead.sh(&format!("git fetch -q; {}; git push -q", how[merged.len() % 3]));
        merged.push(id);
    }
    until("the workers saw the last merge", || {
        lead.ok("list --state done").as_array().unwrap().len() == 12
    });
    until("the failing task was held", || lead.state("task-12") == "held");
    for worker in &mut workers {
        lead.sh(&format!("kill {}", worker.id()));
        worker.wait().unwrap();
    }

    assert_eq!(world.read("faults"), "");
    assert_eq!(remote.git("show main:TASK-002.txt"), "done\ntested");
    assert_eq!(
        remote.git("show main:TASK-004.txt"),
        "unfinished\ndone",
        "the killed worker's changes were kept"
    );
    for id in merged.iter().filter(|id| !["TASK-002", "TASK-004"].contains(&id.as_str())) {
        assert_eq!(remote.git(&format!("show main:{id}.txt")), "done", "{id} was done once");
    }
    assert_eq!(
        column(&lead.ok("get task-12")["comments"], "kind"),
        ["comment", "failure"].repeat(3)
    );
    let mut claims = column(&lead.ok("log --action claim -n 0")["entries"], "artifact_id");
    claims.reverse();
    let claimed = |id: &str| claims.iter().position(|claimed| claimed == id);
    assert!(claimed("TASK-013") < claimed("TASK-004"), "the urgent task went first: {claims:?}");
    let board = lead.ok("board");
    assert_eq!(
        (&board["containers"][0]["done"], column(&board["items"], "id")),
        (&json!(11), vec!["TASK-012".to_owned()])
    );
    assert_eq!(lead.sh("ls -d ../*.work/* 2>/dev/null || true"), "");
}

#[test]
fn a_worker_that_fails_at_everything_stops() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task One\nnew task Two\nnew task Three");
    let ran = repo.run("run --next --loop --max-failures 2 --agent w --json -- false");
    assert_eq!((ran.code, &ran.json()["failed"]), (1, &json!(["TASK-001", "TASK-002"])));
    assert_eq!(
        [1, 3].map(|number| repo.ok(&format!("get task-{number}"))["failures"].clone()),
        [1, 0]
    );
}

#[test]
fn a_worktree_with_uncommitted_work_stays_and_is_used_again() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task One");
    let before = repo.git("status --porcelain --branch");
    says(
        repo.run("run task-1 --worktree -- sh -c 'echo half > draft; exit 1'").stderr,
        "uncommitted work",
    );
    repo.ok("run task-1 --worktree -- sh -c 'git add draft; git commit -qm draft'");
    assert_eq!(repo.ok("get task-1")["done"]["commit"], repo.git("rev-parse work/TASK-001"));
    assert!(!world.path("a.work").exists());
    assert_eq!(repo.git("status --porcelain --branch"), before);
}

#[test]
fn a_run_ends_when_the_remote_refuses_its_finish_and_ctrl_z_does_not_suspend_it() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    world.script(
        "remote.git/hooks/pre-receive",
        "read old new ref; ! git log $old..$new | grep -q 'Action: finish'",
    );
    a.refused("run task-1 --agent w -- sh -c 'kill -TSTP $PPID'", "remote_refused");
}

#[test]
fn an_attempt_goes_on_from_the_last_submission_with_what_it_builds_on_and_afresh_once_merged() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    let attempt = |clone: &Repo, id: &str, script: &str| {
        let script = world.script("step", &format!("set -e; {script}; git push -qf origin HEAD"));
        clone.ok(&format!("run {id} --worktree --review -- {script}"));
    };
    let squash = |id: &str| {
        b.sh(&format!(
            "git pull -q; git merge -q --squash origin/work/{id}; git commit -qm {id}; git push -q"
        ));
        b.ok("sync --merged");
    };
    a.all("new task One\nnew task Two");
    attempt(&a, "task-1", "echo first > one; git add one; git commit -qm one");
    a.ok("comment task-1 --request-changes");
    attempt(&b, "task-1", "echo second > one; git commit -qa --amend -m one");
    a.all("comment task-1 --request-changes\nlink task-1 task-2 --relation based_on");
    attempt(&b, "task-2", "echo two > two; git add two; git commit -qm two");
    squash("TASK-002");
    attempt(&a, "task-1", "grep -q second one; test -e two");
    squash("TASK-001");

    a.ok("update task-1 --not-done");
    attempt(&a, "task-1", "git log -1 | grep -q TASK-001; echo third > one; git commit -qam one");
    assert_eq!(a.ok("sync --merged")["merged"], json!([]));
}

#[test]
fn a_resume_leaves_held_work_alone_and_a_detached_worktree_stays() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task One\nclaim task-1 --agent w\nupdate task-1 --hold Stop\nnew task Two");
    let ran = repo.ok("run --next --resume --worktree --agent w -- git checkout -q --detach");
    assert_eq!(ran["finished"], json!(["TASK-002"]));
    assert!(world.path("a.work/TASK-002").exists());
}

//! Only the submitted change lands, and only when it is allowed.

use crate::landing::{landed, submit};
use crate::prelude::*;

const METHODS: [&str; 3] = ["merge", "squash", "rebase"];

/// Claims a task, and submits what a script leaves, on a new branch on top of the checkout.
pub fn submit_on_top(clone: &Repo, id: &str, script: &str) -> Value {
    clone.ok(&format!("claim {id}"));
    clone.sh(&format!(
        "git switch -qC {id}; {script}; git add -A; git commit -qm {id}; git push -qf origin {id}"
    ));
    clone.ok(&format!("release {id} --review"))
}

/// Returns every file that main has ever had, apart from the first.
pub fn ever_on_main(remote: &Repo) -> String {
    remote.sh("git log -m --format= --name-only main | grep -v README | sort -u | xargs")
}

#[test]
fn every_view_gives_the_landers_reason() {
    for (command_line, reason) in [
        ("forgeplan update epic-1 --hold Legal", "EPIC-001 is held: Legal"),
        ("forgeplan reject epic-1 --reason No", "EPIC-001 is rejected"),
        ("forgeplan comment epic-1 No --request-changes", "Ben asked for changes to EPIC-001"),
        ("forgeplan review epic-1 --ask Cy", "Cy is asked for a review of EPIC-001"),
        ("forgeplan link task-1 task-2 --relation based_on", "TASK-002 must be done first"),
        ("forgeplan update task-1 --title 'In euros'", "Ben changed its text"),
        ("forgeplan config land.approvals 1", "it has 0 of 1 approval"),
        ("git push -q origin :work/TASK-001", "its commit has not been pushed"),
        ("git push -qf origin main:refs/heads/work/TASK-001", "its commit has not been pushed"),
        (
            "echo other > one; git add one; git commit -qm other; git push -q",
            "conflicts with the target branch in one",
        ),
    ] {
        let world = World::new();
        let (_, [a, b]) = world.team();
        a.all("new epic Shop\nnew task One --in epic-1\nnew task Two");
        a.ok("run task-1 --agent w --worktree --review --commit --push -- sh -c 'echo 1 > one'");
        b.sh(&format!(
            "git config user.name Ben; git config user.email ben@example.invalid; {command_line}"
        ));
        for view in ["list", "land --dry-run", "board --plain", "inbox", "get task-1"] {
            says(a.run(view).stdout, reason);
        }
        a.ok("site -o ../site");
        says(a.sh("sed 's/<[^>]*>//g' ../site/artifacts/TASK-001.html"), reason);
        assert_eq!(landed(&a.run("land --check true --json").json()), [""; 0], "{command_line}");
    }
}

#[test]
fn a_hold_outlasts_a_submission_and_lifting_it_lets_the_work_land() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.all("new task One\nnew task Two --after task-1");
    let hold = "cd $WORLD/clone1; env -u FORGEPLAN_AGENT forgeplan update task-1 --hold Stop";
    let ran =
        a.run(&format!("run --jobs 1 --commit --check true --land -- sh -c 'touch one; {hold}'"));
    says(ran.stderr, "Stop");
    assert_eq!((b.state("task-1"), ever_on_main(&remote)), ("held".into(), String::new()));
    b.ok("update task-1 --unhold");
    assert_eq!(landed(&b.ok("land --check true")), ["TASK-001"]);
}

#[test]
fn a_stop_that_comes_during_the_check_is_seen_before_the_push() {
    for command_line in [
        "update epic-1 --hold No",
        "update task-1 --title Other",
        "link task-1 task-2 --relation based_on",
    ] {
        let world = World::new();
        let (remote, [a, _]) = world.team();
        a.all("new epic Shop\nnew task One --in epic-1\nnew task Two");
        a.ok("run task-1 --agent w --worktree --review --commit --push -- touch one");
        a.ok(&format!("land --check 'forgeplan -C $WORLD/clone1 {command_line}'"));
        assert_eq!(ever_on_main(&remote), "", "{command_line}");
    }
}

#[test]
fn work_done_to_an_old_text_waits_until_it_is_submitted_again() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task Price --body Dollars\nclaim task-1 --agent w\nupdate task-1 --body Euros");
    a.sh("git switch -qc price; touch price; git add price; git commit -qm price; git push -q origin price");
    says(&a.ok("release task-1 --review --agent w")["warnings"], "Ana changed its text");
    a.refused("land task-1 --check true", "nothing_ready");
    a.all("claim task-1 --agent w\nrelease task-1 --review --agent w\nupdate task-1 --title Prices --agent w");
    assert_eq!(landed(&a.ok("land --check true")), ["TASK-001"]);
}

#[test]
fn the_commits_of_stopped_work_never_ride_in_under_later_work() {
    let stops = [
        "comment task-1 No --request-changes --agent ben",
        "reject task-1 --reason Unsafe",
        "delete task-1 --yes",
        "update task-1 --not-done",
        "update task-1 --hold Wait",
    ];
    for (number, stop) in stops.iter().enumerate() {
        for stops_first in [true, false] {
            let world = World::new();
            let (remote, [a, b]) = world.team();
            a.all("new task One\nnew task Two");
            submit_on_top(&a, "TASK-001", "touch one");
            if stops_first {
                b.ok(stop);
            }
            says(
                &submit_on_top(&a, "TASK-002", "touch two")["warnings"],
                "without 1 commit of TASK-001",
            );
            if !stops_first {
                b.ok(stop);
            }
            b.ok(&format!("land --check true --method {}", METHODS[number % 3]));
            assert_eq!(ever_on_main(&remote), "two", "{stop}");
        }
    }
}

#[test]
fn another_tasks_commits_are_known_after_a_rebase_and_before_they_are_submitted() {
    let rebased = "forgeplan release task-1 --review; forgeplan reject task-1 --reason No
        git switch -q main; git commit -q --allow-empty -m moves; git push -q; git switch -qc two one; git rebase -q main";
    let amended = "forgeplan release task-1 --review; forgeplan claim task-1; git branch two
        git commit -q --amend -m amended; forgeplan release task-1 --review; git switch -q two";
    for history in [rebased, amended, "true"] {
        let world = World::new();
        let (remote, [a, b]) = world.team();
        a.all("new task One --claim\nnew task Two");
        a.sh(&format!(
            "git switch -qc one; echo 1 > one; git add one; git commit -qm one; {history}"
        ));
        submit_on_top(&a, "TASK-002", "touch two");
        b.ok("land task-2 --check true");
        assert_eq!(ever_on_main(&remote), "two", "{history}");
    }
}

#[test]
fn work_that_needs_the_work_beneath_it_waits_for_that() {
    for (script, check, files) in [
        ("git rm -q one; touch two", "true", "two"),
        ("touch two", "test ! -e two -o -e one", "one\ntwo"),
    ] {
        for method in METHODS {
            let world = World::new();
            let (remote, [a, b]) = world.team();
            a.all("new task One\nnew task Two --priority 0");
            submit_on_top(&a, "TASK-001", "echo 1 > one");
            submit_on_top(&a, "TASK-002", script);
            b.ok("update task-1 --hold Wait");
            let land = format!("land --check '{check}' --method {method}");
            says(&b.ok(&land)["queue"][0]["waits"], "it needs the commits of TASK-001");
            b.ok("update task-1 --unhold");
            assert_eq!(landed(&b.ok(&land)), ["TASK-001", "TASK-002"]);
            assert_eq!(remote.git("ls-tree --name-only main one two"), files, "{method}");
            assert_eq!(b.ok("sync --merged")["reopened"], json!([]));
        }
    }
}

#[test]
fn a_fix_on_top_of_a_later_task_lands_with_the_first_commits_and_without_that_task() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.all("new task One\nnew task Two");
    submit_on_top(&a, "TASK-001", "touch one");
    submit_on_top(&a, "TASK-002", "touch two");
    b.all("comment task-1 More --request-changes\ncomment task-1 --approve\nupdate task-2 --hold Wait");
    submit_on_top(&a, "TASK-001", "touch more");
    assert_eq!(landed(&b.ok("land --check true")), ["TASK-001"]);
    assert_eq!(ever_on_main(&remote), "more one");
}

#[test]
fn one_commit_for_two_tasks_lands_only_if_both_may() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task One\nnew task Two\nclaim task-1 task-2");
    a.sh("git switch -qc both; touch both; git add both; git commit -qm both; git push -q origin both");
    a.all("release task-1 task-2 --review\nupdate task-2 --hold Wait");
    says(&a.ok("land --check true")["queue"][0]["waits"], "shares commits with TASK-002");
    a.all("update task-2 --unhold\nland --check true --method squash");
    assert_eq!(column(&a.ok("list"), "state"), ["done"; 2]);
}

#[test]
fn a_commit_that_was_purged_from_the_target_stays_off_it() {
    let purge = "git -C $WORLD/clone1 reset -q --hard HEAD~; git -C $WORLD/clone1 push -qf";
    let fleet = "run --jobs 1 --commit";
    let work = "git pull -q; forgeplan claim task-1; git switch -qc one; touch one; git add one; git commit -qm one";
    let submit = "git push -q origin one; forgeplan release task-1 --review";
    for (number, story) in [
        format!("forgeplan {fleet} -- touch one; {purge}"),
        format!("forgeplan {fleet} -- sh -c 'touch one; {purge}'"),
        format!("forgeplan {fleet} --max-attempts 1 -- sh -c 'touch one; false' || {purge}; forgeplan {fleet} -- test ! -e secret"),
        format!("{work}; {purge}; {submit}"),
        format!("{work}; {purge}; git -C ../clone1 commit -q --allow-empty -m on; git -C ../clone1 push -q; git fetch -q; git rebase -q origin/main; {submit}"),
    ]
    .iter()
    .enumerate()
    {
        let world = World::new();
        let (remote, [a, b]) = world.team();
        a.ok("new task One");
        b.commit("secret", "Oops");
        b.git("push -q");
        a.sh(story);
        let lander = world.clone("lander");
        lander.ok(&format!("land --check true --method {}", METHODS[number % 3]));
        assert_eq!(ever_on_main(&remote), "one", "{story}");
    }
}

#[test]
fn work_survives_a_rewrite_of_the_whole_history() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    submit(&a, &["one"]);
    b.sh("git commit -q --amend -m reworded; git push -qf");
    assert_eq!(landed(&a.ok("land --check true")), ["TASK-001"]);
    assert_eq!(remote.git("log --max-parents=0 --format=%s main"), "reworded");
}

#[test]
fn reverted_work_lands_again_whole_or_not_at_all() {
    for (method, parent, files) in [("merge", "-m1", ""), ("squash", "", "feature\nfix")] {
        let world = World::new();
        let (remote, [a, b]) = world.team();
        a.ok("new task One");
        submit_on_top(&a, "TASK-001", "echo 1 > feature");
        b.ok(&format!("land --check true --method {method}"));
        b.sh(&format!("git pull -q; git revert --no-edit {parent} HEAD; git push -q"));
        b.all("sync --merged\nupdate task-1 --unhold");
        submit_on_top(&a, "TASK-001", "echo 2 > fix");
        b.run("land --check true");
        assert_eq!(remote.git("ls-tree --name-only main feature fix"), files);
        assert_eq!(b.state("task-1") == "done", !files.is_empty());
    }
}

#[test]
fn work_that_a_person_merged_and_reverted_does_not_land_again() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    submit(&a, &["one"]);
    b.sh("git fetch -q; git merge -q --squash origin/work/TASK-001; git commit -qm one
          git revert --no-edit HEAD; git push -q");
    says(&b.refused("land --check true", "check_failed")["sent_back"], "merged, and then reverted");
}

#[test]
fn a_submission_lands_only_on_its_own_target_and_later_commits_are_named() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.sh("git push -q origin main:develop; git config forgeplan.onto develop");
    a.ok("new task One");
    submit_on_top(&a, "TASK-001", "touch one");
    a.commit("late", "A late fix");
    a.git("push -q origin HEAD");
    let waiting = a.ok("land --check true --onto main");
    says(&waiting["queue"][0]["waits"], "meant for the branch develop");
    assert_eq!(a.follow(&waiting)["queue"][0]["waits"], Value::Null);
    says(a.run("land --check true").stderr, "the branch TASK-001 has moved on");
    assert_eq!(remote.git("ls-tree --name-only develop one late"), "one");
}

#[test]
fn the_board_does_not_show_the_landers_lock_as_work() {
    let world = World::new();
    let (_, [a, _]) = world.team();
    submit(&a, &["one"]);
    a.ok("land --check 'forgeplan -C $WORLD/clone1 board --json > $WORLD/board'");
    let board: Value = serde_json::from_str(&world.read("board")).unwrap();
    assert_eq!(column(&board["items"], "id"), ["TASK-001"]);
}

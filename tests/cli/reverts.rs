//! Landed work is done only while the target branch has it.

use crate::landing::submit;
use crate::prelude::*;

/// TASK-001 has landed with the files `one` and `more`, in two commits, and then TASK-002.
fn two_landings<'w>(world: &'w World, method: &str) -> Repo<'w> {
    let (_, [a]) = world.team();
    a.ok("new task One");
    let work = "for f in one more; do seq 3 > $f; git add $f; git commit -qm $f; done";
    a.ok(&format!("run --jobs 1 -- sh -c '{work}'"));
    submit(&a, &["two"]);
    a.ok(&format!("land --check true --method {method}"));
    a.git("pull -q");
    a
}

#[test]
fn a_revert_reopens_work_on_hold_and_other_changes_do_not() {
    let merge = "$(git log --format=%H --grep 'Closes: TASK-001')";
    let part = "$(git log --format=%H --no-merges -- more)";
    for (method, command_line, reopened) in [
        ("merge", format!("git revert --no-edit -m1 {merge}"), "TASK-001"),
        ("squash", format!("git revert --no-edit {merge}"), "TASK-001"),
        ("rebase", format!("git revert --no-edit {part}"), "TASK-001"),
        ("merge", format!("git revert --no-edit {part}"), "TASK-001"),
        ("merge", "git rm -q one more; git commit -qm 'Not this'".into(), "TASK-001"),
        (
            "squash",
            "git rm -q one more two; git commit -qm 'Not these'".into(),
            "TASK-001 TASK-002",
        ),
        ("merge", "git rm -q two README.md; git commit -qm 'Revert #7'".into(), "TASK-002"),
        (
            "merge",
            "git rm -q two; git commit -qm Undo; echo other > two; git add two; git commit -qm New"
                .into(),
            "TASK-002",
        ),
        ("merge", "git reset -q --hard HEAD~".into(), "TASK-002"),
        ("merge", "git mv two zwei; git commit -qm Rename".into(), ""),
        ("merge", "echo better > two; git commit -qam Rewrite".into(), ""),
        ("squash", "git revert --no-edit HEAD; git revert --no-edit HEAD".into(), ""),
        ("squash", "git commit -q --amend --author 'Cy <c@example.invalid>' --no-edit".into(), ""),
    ] {
        let world = World::new();
        let a = two_landings(&world, method);
        assert_eq!(a.ok("health")["verdict"], "healthy");
        a.sh(&format!("{command_line}; git push -qf"));
        assert_eq!(column(&a.ok("health")["findings"], "id").join(" "), reopened, "{command_line}");
        assert_eq!(
            column(&a.ok("sync --merged")["reopened"], "id").join(" "),
            reopened,
            "{command_line}"
        );
        assert_eq!(column(&a.ok("list --state held"), "id").join(" "), reopened);
        let again = a.ok("sync --merged");
        assert_eq!(
            (&again["merged"], &again["reopened"]),
            (&json!([]), &json!([])),
            "{command_line}"
        );
    }
}

#[test]
fn what_depends_on_lost_work_waits_until_its_code_is_back() {
    let world = World::new();
    let a = two_landings(&world, "squash");
    a.ok("new task Next --after task-2");
    a.sh("git revert --no-edit HEAD; git push -q");
    a.ok("run --jobs 1 --commit -- touch next");
    says(&a.ok("get task-2")["hold"]["reason"], "its code was reverted on main");
    assert_eq!(a.state("task-3"), "blocked");

    a.sh("git revert --no-edit HEAD; git push -q");
    assert_eq!(column(&a.ok("sync --merged")["merged"], "id"), ["TASK-002"]);
    assert_eq!(a.ok("sync --merged")["reopened"], json!([]));
    assert_eq!(a.state("task-3"), "ready");
}

#[test]
fn a_later_task_may_remove_what_an_earlier_one_added() {
    let world = World::new();
    let a = two_landings(&world, "merge");
    a.all("new task Tidy\nrun --jobs 1 --commit --check true --land -- rm two");
    assert_eq!(a.ok("sync --merged")["reopened"], json!([]));
}

#[test]
fn a_shallow_clone_sees_a_revert_and_takes_no_old_landing_for_lost() {
    let world = World::new();
    let a = two_landings(&world, "squash");
    a.sh("git revert --no-edit HEAD; git push -q");
    let clone = world.clone_of("--depth 1 file://$WORLD/remote.git", "ci");
    assert_eq!(clone.ok("health")["verdict"], "healthy");
    assert_eq!(column(&clone.ok("sync --merged")["reopened"], "id"), ["TASK-002"]);
}

#[test]
fn restoring_the_ledger_reopens_work_whose_code_the_remote_lost_too() {
    let world = World::new();
    let (_, [a]) = world.team();
    submit(&a, &["one"]);
    a.sh("cp -a ../remote.git ../backup");
    a.ok("land --check true");
    a.sh("rm -rf ../remote.git; mv ../backup ../remote.git");
    says(&a.ok("sync --restore")["reopened"][0]["cause"], "no longer on main");
    assert_eq!(a.state("task-1"), "held");
}

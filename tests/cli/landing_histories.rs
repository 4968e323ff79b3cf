//! What lands from the tangled branches that people really make, and that the lander comes to an end.

use crate::landing::{landed, submit};
use crate::landing_rules::{ever_on_main, submit_on_top};
use crate::prelude::*;

/// Defines `add NAME…`, which commits a file of each name.
const ADD: &str =
    r#"add() { for f; do echo "$f" > "$f"; done; git add -A; git commit -qm "add $*"; }"#;

fn play(clone: &Repo, script: &str) {
    clone.sh(&format!("{ADD}\n{script}"));
}

#[test]
fn only_the_tasks_own_work_lands_and_all_of_it() {
    let hand_in = "git push -qf origin HEAD:refs/heads/mine; forgeplan release task-1 --review --branch origin/mine";
    for (history, expected) in [
        // A purged file comes back in the rebased copy of its commit.
        (
            "add app secret; git push -q; forgeplan claim task-1; git switch -qc t; add one
            git switch -q main; git rm -q secret; git commit -q --amend --no-edit; git push -qf
            git switch -q t; git rebase -q main",
            "app one",
        ),
        // A held task's commit is amended beneath this one.
        (
            "forgeplan claim task-2; git switch -qc two; add two; forgeplan release task-2 --hold No
            forgeplan claim task-1; git switch -qc t; touch more; git add more
            git commit -q --amend --no-edit; add one",
            "one",
        ),
        // Another task has landed without a commit that it once submitted.
        (
            "forgeplan claim task-2; git switch -qc old; add secret; forgeplan release task-2 --review
            forgeplan claim task-2; git switch -qc two main; add two; git push -q origin two
            forgeplan release task-2 --review; forgeplan land --check true
            git switch -qc t old; forgeplan claim task-1; add one",
            "one two",
        ),
        // A private commit on main is rebased along with the work.
        (
            "add private; forgeplan claim task-1; add one
            (cd ../clone1; add theirs; git push -q); git pull -q --rebase",
            "one theirs",
        ),
        // The claim ends in the middle of the work, which is on main.
        ("forgeplan claim task-1; add one; forgeplan release task-1; forgeplan claim task-1; add more", "more one"),
        // Nothing was made under the first claim.
        ("forgeplan claim task-1; forgeplan release task-1; add private; forgeplan claim task-1; add one", "one"),
    ] {
        let world = World::new();
        let (remote, [a, b]) = world.team();
        a.all("new task One\nnew task Two");
        play(&a, &format!("{history}\n{hand_in}"));
        assert_eq!(landed(&b.ok("land task-1 --check true")), ["TASK-001"], "{history}");
        assert_eq!(ever_on_main(&remote), expected, "{history}");
    }
}

#[test]
fn work_that_outlasts_its_claim_lands_whole() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.ok("new task One --claim");
    play(&a, "add one");
    world.advance(600);
    a.ok("claim task-1");
    play(&a, "git switch -qc t; add more; git push -q origin t; forgeplan release task-1 --review");
    a.ok("land --check true");
    assert_eq!(ever_on_main(&remote), "more one");
}

#[test]
fn work_that_began_on_the_default_branch_brings_none_of_it_to_another() {
    let world = World::new();
    let (remote, [a]) = world.team();
    play(
        &a,
        "git push -q origin main:dev; add only-main; git push -q; git config forgeplan.onto dev",
    );
    a.ok("new task One");
    submit_on_top(&a, "TASK-001", "touch one");
    a.ok("land --check true");
    assert_eq!(remote.sh("git ls-tree --name-only dev | grep -v README"), "one");
}

#[test]
fn checking_out_the_middle_of_a_submission_takes_nothing_from_it() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.all("new task One --claim\nnew task Two");
    play(
        &a,
        "git switch -qc t; add first; add second; git push -q origin t; forgeplan release task-1 --review",
    );
    b.sh("git fetch -q; forgeplan claim task-2; git switch -qc u origin/t~");
    says(&b.ok("release task-2 --hold Later")["warnings"], "is a commit of TASK-001");
    a.ok("land --check true");
    assert_eq!(ever_on_main(&remote), "first second");
}

#[test]
fn a_change_in_a_merge_is_not_dropped_when_the_commits_must_be_copied() {
    for (in_merge, expected) in
        [("true", "first second theirs"), ("touch fix; git add fix", "theirs")]
    {
        let world = World::new();
        let (remote, [a, b]) = world.team();
        a.all("new task One --claim\nnew task Two");
        play(&a, "git switch -qc t; add first; forgeplan release task-1 --failed");
        play(&a, "forgeplan claim task-2; add two; forgeplan release task-2 --hold No");
        play(&b, "add theirs; git push -q");
        play(&a, &format!(
            "forgeplan claim task-1; add second; git fetch -q; git merge -q --no-commit origin/main
            {in_merge}; git commit -qm Merge; git push -q origin t; forgeplan release task-1 --review"
        ));
        b.run("land --check true");
        assert_eq!(ever_on_main(&remote), expected);
        assert_eq!(a.state("task-1") == "done", in_merge == "true");
    }
}

#[test]
fn a_force_push_that_takes_a_part_of_the_work_reopens_it() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    submit_on_top(&a, "TASK-001", "touch one; echo more > more");
    a.ok("land --check true --method squash");
    a.sh("git switch -q main; git pull -q; git rm -q more; git commit -q --amend --no-edit; git push -qf");
    assert_eq!(column(&a.ok("sync --merged")["reopened"], "id"), ["TASK-001"]);
}

#[test]
fn a_revert_is_found_in_a_clone_that_heard_of_the_landing_late() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    submit(&a, &["one"]);
    a.ok("land --check true");
    b.ok("sync --merged");
    submit(&a, &["two"]);
    a.ok("land --check true");
    a.sh("git pull -q; git revert --no-edit -m 1 HEAD; git push -q");
    b.run("run --next --worktree --agent w -- true");
    b.ok("sync --merged");
    assert_eq!(b.state("task-2"), "held");
}

#[test]
fn nothing_lands_on_a_dependency_that_the_same_queue_reverts() {
    let world = World::new();
    let (remote, [a]) = world.team();
    submit(&a, &["one"]);
    a.all("land --check true\nnew task Undo\nnew task Three --after task-1");
    a.ok("run task-2 --agent w --worktree --review --push -- git revert --no-edit -m 1 HEAD");
    world.advance(1);
    a.ok("run task-3 --agent w --worktree --review --commit --push -- touch three");
    assert_eq!(landed(&a.ok("land --check true")), ["TASK-002"]);
    assert_eq!(ever_on_main(&remote), "one");
}

#[test]
fn a_commit_that_git_will_not_copy_or_fetch_holds_up_no_other() {
    let by_hand = |author: &str| {
        format!(
            r#"echo 1 > one; git add one
            printf 'tree %s\nparent %s\nauthor {author}\ncommitter A <a@b> 1 +0000\n\nOne\n' $(git write-tree) $(git rev-parse HEAD) > ../c
            git reset -q --hard $(git hash-object -w -t commit --literally ../c)"#
        )
    };
    let long_name = "b=$(echo x | git hash-object -w --stdin); git update-index --add --cacheinfo 100644,$b,$(printf %0300d 0)
        git commit -qm long; git read-tree HEAD~; add one";
    for (history, method, expected) in [
        (long_name.to_owned(), "rebase", "one two"),
        (by_hand(" <a@b> 1 +0000"), "squash", "one two"),
        (by_hand("A <a@b> 1 +00"), "merge", "two"),
    ] {
        let world = World::new();
        let (remote, [a, b]) = world.team();
        a.ok("new task One --claim");
        play(
            &a,
            &format!(
                "git switch -qc t; {history}; git push -q origin t; forgeplan release task-1 --review"
            ),
        );
        submit(&a, &["two"]);
        b.sh(&format!("git config transfer.fsckObjects {}", expected == "two"));
        b.run(&format!("land --check true --method {method}"));
        assert_eq!(ever_on_main(&remote), expected, "{method}");
    }
}

#[test]
fn a_fleet_ends_when_its_lander_can_do_no_more() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    let only_in_worker = "case $PWD in */_land) exit 1;; esac";
    let ran =
        a.run(&format!("run --jobs 1 --commit --check '{only_in_worker}' --land -- touch one"));
    says(ran.stderr, "Error: ");
    assert_eq!(a.state("task-1"), "review");
}

#[test]
fn the_views_know_that_a_submission_failed_without_its_base() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task One\nnew task Two");
    submit_on_top(&a, "TASK-001", "touch one");
    submit_on_top(&a, "TASK-002", "touch two");
    a.all("update task-1 --hold No\nland --check 'test -e one -o ! -e two'");
    for view in ["list", "land --dry-run"] {
        says(a.run(view).stdout, "it needs the commits of TASK-001");
    }
}

#[test]
fn a_local_branch_is_moved_past_a_fetched_tip_but_not_under_a_rebase() {
    let world = World::new();
    let remote = world.remote();
    let a = world.repo("a");
    a.sh(&format!("git remote add origin {}", remote.git("rev-parse --absolute-git-dir")));
    play(&a, "add base; git push -qfu origin main; git switch -q --detach");
    a.ok("init --local");
    a.ok("new task One");
    a.ok("run task-1 --agent w --worktree --review --commit -- touch one");
    play(
        &a,
        "add theirs; git push -q origin HEAD:main; git switch -q main; git rebase -q --exec false HEAD~ || true",
    );
    says(&a.refused("land --offline --check true", "invalid_input")["message"], "being rebased");
    a.sh("git rebase --abort; git switch -q --detach");
    assert_eq!(landed(&a.ok("land --offline --check true")), ["TASK-001"]);
}

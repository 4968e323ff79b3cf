//! Where work is in the code, and how a merge finishes it.

use crate::prelude::*;

/// TASK-001 is in review, with two commits on the remote's branch `topic`.
fn submitted(world: &World) -> [Repo<'_>; 3] {
    let (_, [worker, reviewer, other]) = world.team();
    reviewer.sh("seq 20 > numbers; git add numbers; git commit -qm numbers; git push -q");
    worker.sh("git pull -q; git checkout -qb topic");
    worker.ok("new task One --claim");
    worker.commit("a.rs", "first");
    worker.sh("sed -i.old 's/^10$/ten/' numbers; rm numbers.old; git commit -qam second; git push -q origin topic");
    let review = worker.ok("release task-1 --review")["review"].clone();
    assert_eq!(review["base"], worker.git("rev-parse origin/main"));
    assert_eq!(
        review["patch_ids"]["range"],
        worker.sh("git diff main topic | git patch-id --stable | cut -d' ' -f1")
    );
    [worker, reviewer, other]
}

#[test]
fn a_merge_a_rebase_and_a_squash_each_finish_it_and_a_part_of_it_does_not() {
    for (how, is_merged) in [
        ("git merge -q --no-ff --no-edit origin/topic", true),
        ("git cherry-pick origin/main..origin/topic", true),
        ("git merge -q --squash origin/topic; git commit -qm squashed", true),
        ("git cherry-pick origin/topic", false),
    ] {
        let world = World::new();
        let [_, reviewer, other] = submitted(&world);
        // A change nearby alters the patch's context.
        reviewer.sh("git fetch -q; sed -i.old 's/^8$/eight/' numbers; rm numbers.old; git commit -qam nearby");
        reviewer.sh(&format!("{how}; git push -q"));
        let before = (other.checkout(), other.git("for-each-ref refs/remotes"));
        other.ok("sync --merged");
        assert_eq!(other.state("task-1"), if is_merged { "done" } else { "review" }, "{how}");
        assert_eq!((other.checkout(), other.git("for-each-ref refs/remotes")), before);
    }
}

#[test]
fn another_branch_can_be_named() {
    let world = World::new();
    let [_, reviewer, other] = submitted(&world);
    reviewer.sh("git fetch -q; git push -q origin origin/topic:refs/heads/release");
    assert_eq!(other.ok("sync --merged")["merged"], json!([]));
    other.refused("sync --merged nowhere", "invalid_input");
    assert_eq!(other.ok("sync --merged origin/release")["merged"][0]["id"], "TASK-001");
}

#[test]
fn a_closes_line_finishes_a_claim_made_for_another_but_not_what_was_reopened() {
    let world = World::new();
    let (_, [lead, agent]) = world.team();
    lead.all("new task One\nclaim task-1 --agent cloud");
    agent.commit("a.rs", "Do it\n\nCloses: task-1");
    agent.git("push -q");
    lead.ok("sync --merged");
    assert_eq!(
        (&lead.ok("get task-1")["done"]["by"], &lead.ok("claims")["count"]),
        (&json!("cloud"), &json!(0))
    );
    assert_eq!(lead.ok("log task-1")["entries"][0]["forced"], false);
    lead.all("update task-1 --not-done\nsync --merged");
    assert_eq!(lead.state("task-1"), "ready");
    world.advance(1);
    agent.commit("a.rs", "Again\n\nCloses: TASK-001");
    agent.git("push -q");
    assert_eq!(lead.ok("sync --merged")["merged"][0]["commit"], agent.git("rev-parse HEAD"));
}

#[test]
fn no_commit_is_recorded_that_is_not_the_work() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task One --files src\nnew task Two\nnew task Three\nclaim task-1");
    repo.sh("mkdir src; touch src/new.rs unrelated");
    let released = repo.ok("release task-1 --done");
    assert_eq!(released["done"]["commit"], Value::Null);
    says(&released["warnings"], "changes to src/new.rs are");

    repo.git("checkout -qb launcher");
    repo.commit("other.rs", "not the work");
    repo.ok("run task-2 -- sh -c 'git worktree add -q ../own; cd ../own; git commit -q --allow-empty -m work'");
    assert_eq!(repo.ok("get task-2")["done"]["commit"], Value::Null);
    repo.ok("claim task-3");
    assert_eq!(
        repo.ok("release task-3 --done --branch own")["done"]["commit"],
        repo.git("rev-parse own")
    );
}

#[test]
fn what_was_pulled_or_is_other_work_is_not_submitted_as_this_work() {
    let world = World::new();
    let [worker, reviewer, _] = submitted(&world);
    worker.all("new task Two --claim\nnew task Three --claim");
    assert_eq!(worker.ok("release task-2 --review")["review"]["commit"], Value::Null);
    worker.git("checkout -q main");
    worker.all("release task-3\nclaim task-3");
    reviewer.commit("b.rs", "Other work\n\nCloses: TASK-001\nCloses TASK-002 in part");
    reviewer.git("push -q");
    worker.sh("git pull -q; git checkout -qb empty");
    assert_eq!(
        worker.ok("release task-3 --review --branch empty")["review"]["commit"],
        Value::Null
    );
    assert_eq!(column(&worker.ok("sync --merged")["merged"], "id"), ["TASK-001"]);
}

#[test]
fn the_same_line_in_another_place_is_other_work() {
    let world = World::new();
    let repo = world.repo("a");
    repo.sh("seq 20 > numbers; git add numbers; git commit -qm numbers");
    for line in [3, 15] {
        repo.git(&format!("checkout -qb at{line} main"));
        let id = repo.ok(&format!("new task 'Check {line}' --claim"))["id"].clone();
        repo.sh(&format!("awk '1; NR == {line} {{ print \"check\" }}' numbers > n; mv n numbers; git commit -qam check"));
        repo.ok(&format!("release {id} --review"));
    }
    repo.sh("git checkout -q main; git merge -q at3");
    assert_eq!(column(&repo.ok("sync --merged")["merged"], "id"), ["TASK-001"]);
}

#[test]
fn it_goes_by_content_and_says_why_work_stays_in_review() {
    let squash = "git merge -q --squash origin/topic; git commit -qm squashed";
    let fix = "git checkout -q topic; echo fixed >> a.rs; git commit -qam nit; git push -q; git checkout -q main";
    let lookalike = "git merge -q --squash origin/topic; sed -i.old 's/^ten/  ten/' numbers; git commit -qam other";
    let forget = "git push -q origin :topic; git -C ../remote.git gc -q --prune=now";
    for (how, stays) in [
        (format!("{fix}; {squash}"), None),
        (format!("{squash}; {forget}"), None),
        (format!("{squash}; echo later > a.rs; git commit -qam later"), None),
        (format!("{squash} -m 'Closes TASK-001'; git revert --no-edit HEAD"), Some("reverted")),
        (
            "git merge -q --no-ff --no-edit origin/topic; git revert --no-edit -m1 HEAD".into(),
            Some("reverted"),
        ),
        (lookalike.into(), Some("does not have all")),
        (format!("{lookalike}; {forget}"), Some("has its commit")),
    ] {
        let world = World::new();
        let [_, reviewer, other] = submitted(&world);
        reviewer.sh(&format!("git fetch -q; {how}; git push -q"));
        let synced = other.ok("sync --merged");
        match stays {
            Some(reason) => says(&synced["still_in_review"][0]["reason"], reason),
            None => assert_eq!(other.state("task-1"), "done", "{how}"),
        }
    }
}

#[test]
fn a_closing_line_from_before_the_task_finishes_nothing() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.commit("old", "Mend the footer\n\nCloses TASK-1, TASK-2");
    a.git("push -q");
    a.ok("new task 'In the same second'");
    world.advance(1);
    world.write("in/tasks/TASK-002-t.md", "---\nid: TASK-002\ncreated_at: 2020-01-01\n---\n");
    a.sh("git checkout -q --detach HEAD~; forgeplan import ../in");
    assert_eq!(a.ok("sync --merged")["merged"], json!([]));
}

#[test]
fn shallow_and_partial_clones_fetch_what_they_need_to_see_a_squash() {
    for options in ["--depth 1", "--filter=blob:none", "--filter=tree:0"] {
        let world = World::new();
        let [_, reviewer, _] = submitted(&world);
        reviewer.sh("git -C ../remote.git config uploadpack.allowFilter true
             git -C ../remote.git config uploadpack.allowAnySHA1InWant true
             git fetch -q; sed -i.old 's/^2$/two/' numbers; rm numbers.old; git commit -qam far
             git merge -q --squash origin/topic; git commit -qm squashed");
        reviewer.commit("numbers", "later");
        reviewer.git("push -q");
        let clone = world.clone_of(&format!("{options} file://$WORLD/remote.git"), "small");
        let merged = &clone.ok("sync --merged")["merged"];
        assert_eq!(column(merged, "commit"), [reviewer.git("rev-parse HEAD~")], "{options}");
    }
}

#[test]
fn a_huge_change_is_submitted_without_being_read() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task Data --claim");
    repo.sh("git switch -qc data; seq 3000000 > data; git add data; git commit -qm data");
    assert_eq!(repo.ok("release task-1 --review")["review"]["patch_ids"], Value::Null);
    repo.sh("git switch -q main; git merge -q --squash data; git commit -qm squashed");
    assert_eq!(column(&repo.ok("sync --merged")["merged"], "id"), ["TASK-001"]);
}

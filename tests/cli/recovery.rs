//! A remote that has lost commits or objects, and a team that moves to another.

use crate::prelude::*;

/// Runs `lost` in the clone, and then puts the remote back to where it was.
fn lose(remote: &Repo, clone: &Repo, lost: &[&str]) {
    let before = remote.tip();
    lost.iter().for_each(|line| _ = clone.ok(line));
    remote.git(&format!("update-ref {REF} {before}"));
}

/// Checks that the clone finds the remote rewound and is offered `sync --restore`, and runs that.
fn restore(clone: &Repo) -> Value {
    says(&clone.refused("list", "ledger_rewound")["_next_action"], "forgeplan sync --restore");
    clone.ok("sync --restore")
}

#[test]
fn the_fix_keeps_what_both_sides_have() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    world.script("remote.git/hooks/pre-receive", "exec forgeplan verify --pre-receive");
    a.ok("new adr Queue --body 'One.\n\nTwo.\n\nThree.'");
    a.ok("new task Build --claim");
    b.ok("list");
    world.write("adr.md", "# {{id}}\n\n## Forces\n");
    let lost = [
        "update adr-1 --body 'One, rewritten.\n\nTwo.\n\nThree.'",
        "comment adr-1 'A long review'",
        "activate adr-1 --force",
        "release task-1 --done",
        "new note Lost --parent adr-1",
        "new rfc Child --parent note-1 --claim --agent w",
        "config work.attempts 7",
        "template adr ../adr.md",
    ];
    lose(&remote, &a, &lost);
    b.ok("new note Later");
    b.ok("update adr-1 --body 'One.\n\nTwo.\n\nThree, too.'");
    b.ok("comment adr-1 'Another'");

    let merged = restore(&a)["merged_back"].clone();
    assert_eq!(column(&merged["renumbered"], "to"), ["NOTE-002"]);
    assert_eq!(merged["updated"], json!(["ADR-001", "TASK-001"]));
    assert_eq!(column(&merged["dropped_claims"], "id"), ["RFC-001"]);
    let adr = b.ok("get adr-1");
    says(&adr["body"], "One, rewritten.");
    says(&adr["body"], "Three, too.");
    assert_eq!(adr["status"], "active");
    assert_eq!(column(&adr["comments"], "text"), ["Another", "A long review"]);
    assert_eq!(b.ok("get task-1")["state"], "done");
    assert_eq!(b.ok("get rfc-1")["links"][0]["target"], "NOTE-002");
    assert_eq!(b.run("config work.attempts").stdout.lines().next(), Some("7"));
    says(b.run("template adr").stdout, "Forces");
    says(b.run("log --forced").stdout, "merge back");
}

#[test]
fn where_both_sides_changed_a_line_a_note_keeps_ours() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.ok("new adr Queue --body First");
    a.ok("new note Doomed --body First");
    b.ok("list");
    lose(&remote, &a, &["update adr-1 --body Ours --title Mine", "update note-1 --body Revised"]);
    b.ok("update adr-1 --body Theirs");
    b.ok("delete note-1 --yes");
    let merged = a.ok("sync --restore")["merged_back"].clone();
    assert_eq!(merged["conflicts"], json!([{ "id": "ADR-001", "ours_is_in": "NOTE-003" }]));
    says(&b.ok("get adr-1")["body"], "Theirs");
    assert_eq!(b.ok("get adr-1")["title"], "Mine");
    says(&b.ok("get note-2")["body"], "Revised");
    says(&b.ok("get note-3")["body"], "Ours");
}

#[test]
fn every_clone_restores_after_a_newcomer_started_afresh_and_nothing_comes_twice() {
    let world = World::new();
    let (remote, [ahead, first, behind]) = world.team();
    ahead.ok("new task Ours --body One");
    behind.ok("list");
    ahead.ok("update task-1 --body Two");
    ahead.ok("comment task-1 Early");
    first.ok("list");
    ahead.ok("update task-1 --body Three");
    ahead.ok("comment task-1 Late");
    let newcomer = world.clone("newcomer");
    remote.git(&format!("update-ref -d {REF}"));
    newcomer.ok("init --remote origin");
    newcomer.ok("new task Theirs");
    for clone in [&first, &behind, &ahead] {
        let merged = restore(clone);
        assert_eq!(merged["merged_back"]["conflicts"], json!([]));
    }
    assert_eq!(column(&newcomer.ok("list"), "title"), ["Theirs", "Ours"]);
    let task = newcomer.ok("get task-2");
    says(&task["body"], "Three");
    assert_eq!(column(&task["comments"], "text"), ["Early", "Late"]);
}

#[test]
fn following_the_remote_names_all_that_it_leaves() {
    let world = World::new();
    let (remote, [a]) = world.team();
    for title in ["Edited", "Discussed", "Finished --claim", "Deleted", "Untouched"] {
        a.ok(&format!("new task {title}"));
    }
    let lost =
        ["tag task-1 x", "comment task-2 Hm", "release task-3 --done", "delete task-4 --yes"];
    lose(&remote, &a, &lost);
    let left = a.ok("sync --accept-remote")["left_behind"]["artifacts"].clone();
    assert_eq!(left, json!(["TASK-001", "TASK-002", "TASK-003", "TASK-004"]));
}

#[test]
fn a_clone_that_has_the_objects_mends_a_remote_that_lost_them() {
    let old_file = format!("{REF}~1:.forgeplan/tasks/task-001-one.md");
    for (object, command) in [(REF, "sync --restore"), (&old_file, "doctor --fix")] {
        let world = World::new();
        let (remote, [a, behind]) = world.team();
        a.ok("new task One");
        a.ok("tag task-1 x");
        let id = remote.git(&format!("rev-parse {object}"));
        remote.sh(&format!("rm -f objects/{}/{}", &id[..2], &id[2..]));
        behind.refused("claim task-1", "ledger_rewound");
        says(&behind.refused("sync --restore", "ledger_rewound")["_next_action"], "wrote last");
        a.ok(command);
        behind.ok("claim task-1");
        remote.git("fsck --connectivity-only");
    }
}

#[test]
fn a_move_seals_the_old_ledger() {
    // The second has the same last two parts as the old home, and only its URL changes.
    let moves = [
        ("git init -q --bare ../new.git; git remote add new ../new.git", "new", "../new.git"),
        (
            "new=../host/$(basename $WORLD)/remote.git; git clone -q --mirror ../remote.git $new
            git remote set-url origin $new",
            "origin",
            "../host/$(basename $WORLD)/remote.git",
        ),
    ];
    for (setup, name, url) in moves {
        let world = World::new();
        let (_, [mover, stayer]) = world.team();
        mover.ok("new task One");
        mover.sh(setup);
        stayer.ok("new task Late");
        says(&mover.ok(&format!("init --remote {name} --here"))["warnings"], "is sealed");
        assert_eq!(mover.ok("new task Moved")["id"], "TASK-003");
        says(&stayer.refused("new task Stayed", "ledger_diverged")["message"], "(moved)");
        stayer.git(&format!("remote add next {url}"));
        stayer.ok("init --remote next --force");
        assert_eq!(column(&stayer.ok("list"), "title"), ["One", "Late", "Moved"]);
    }
}

#[test]
fn another_name_of_the_same_repository_seals_nothing() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok("new task One");
    a.sh("ln -s remote.git ../alias.git; git remote set-url origin ../alias.git");
    assert_eq!(a.ok("init --remote origin --here")["warnings"], json!([]));
    b.ok("claim task-1");
}

#[test]
fn a_clone_can_be_told_never_to_start_a_local_ledger() {
    let world = World::new();
    let sandbox = world.repo("sandbox");
    says(&sandbox.ok("doctor")["checks"], "the only copy");
    sandbox.git("config --global forgeplan.remote origin");
    assert_ne!(sandbox.run("claim X").code, 0);
    assert_eq!(sandbox.tip(), "");
}

#[test]
fn a_fetch_that_has_begun_gets_its_time() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok("new task One");
    // It reports progress, as git does, and is then silent until it is stopped.
    let slow = "echo 'Receiving objects:  45% (9/20)' >&2; cat >/dev/null";
    b.git(&format!("config remote.origin.uploadpack {}", world.script("slow", slow)));
    says(&b.refused("claims --timeout 1", "remote_unreachable")["_next_action"], "--timeout");
}

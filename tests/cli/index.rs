//! The index only saves time: no answer depends on what it holds.

use crate::prelude::*;

#[test]
fn it_is_safe_to_damage_or_delete() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd 'Findable thing' --files src/a.rs --claim");
    let lines = ["list", "search findable", "get prd-1", "claims --file src/a.rs"];
    let read = || lines.map(|line| repo.ok(line));
    let before = read();
    let overwrite =
        |at: &str| format!("printf X | dd of=$f bs=1 seek={at} conv=notrunc status=none");
    let damages = [
        overwrite("40"),
        overwrite("$(($(wc -c < $f) / 2))"),
        overwrite("$(($(wc -c < $f) - 2))"),
        "truncate -s -9 $f".into(),
        ": > $f".into(),
        "rm $f".into(),
    ];
    for damage in damages {
        repo.sh(&format!("for f in .git/forgeplan/v*/index/*/*; do test -s $f; {damage}; done"));
        assert_eq!(read(), before, "{damage}");
    }
}

#[test]
fn an_updated_index_answers_as_a_new_one_does() {
    let world = World::new();
    let (_, [writer, reader]) = world.team();
    let changes = [
        "new epic Shop",
        "new task One --in epic-1 --files src/a.rs",
        "new task Two --after task-1 --files 'docs/**'",
        "claim task-1 --agent w --files src/b.rs",
        "update task-1 --title 'A new name' --files src/c.rs",
        "release task-1 --agent w --review",
        "claim OUTSIDE-7 --agent v --files docs/a.md",
        "delete task-2 --yes",
    ];
    let lines = ["list", "get epic-1", "claims --file src", "claims --file docs", "search name"];
    let read = || lines.map(|line| reader.ok(line));
    for change in changes {
        writer.ok(change);
        reader.ok("sync");
        let updated = read();
        reader.sh("rm -r .git/forgeplan/v*/index");
        assert_eq!(updated, read(), "after {change}");
    }
}

#[test]
fn a_file_is_covered_by_what_its_task_lists_now() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task One --files src/a.rs\nnew task Two --files src/c.rs");
    repo.ok("claim task-1 --agent w");
    let holders = |path| column(&repo.ok(&format!("claims --file {path}"))["claims"], "id");
    assert_eq!(holders("src/a.rs"), ["TASK-001"]);

    repo.ok("update task-1 --files src/c.rs --agent w");
    assert_eq!(holders("src/c.rs"), ["TASK-001"]);
    assert_eq!(repo.ok("get task-2")["state"], "blocked");

    repo.ok("release task-1 --agent w --review");
    assert!(holders("src/c.rs").is_empty());
    assert_eq!(repo.ok("get task-2")["state"], "blocked");
    repo.ok("release task-1 --done");
    assert_eq!(repo.ok("get task-2")["state"], "ready");
}

#[test]
fn an_id_that_starts_like_another_is_its_own() {
    let world = World::unverified();
    let repo = world.repo("a");
    repo.ok("new prd Plain --files src/a.rs --claim");
    let odd = "---\nid: PRD-001-B\ntitle: Odd\n---\n";
    repo.land(&repo.forge(&format!("printf -- '{odd}' > prds/prd-001-b-odd.md"), ""));
    // This one builds the table that `get` then goes by.
    assert_eq!(column(&repo.ok("claims --file src/a.rs")["claims"], "id"), ["PRD-001"]);
    assert_eq!(repo.ok("get prd-1")["title"], "Plain");
    assert_eq!(repo.ok("get prd-001-b")["title"], "Odd");
}

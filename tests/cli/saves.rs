//! No save is lost, and none undoes what someone else wrote.

use std::fs;

use crate::prelude::*;

const NOTE: &str = "new note One --body '## One\n\nx\n\n## Two\n\ny\n\n## Three\n\nz'";

#[test]
fn an_older_copy_is_merged_against_the_version_that_it_came_from() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok(NOTE);
    let file = a.file_of("note-1");
    for round in 0..2 {
        let buffer = fs::read_to_string(&file).unwrap();
        b.ok(&format!("update note-1 --section One --append --body TEAMMATE{round}"));
        a.ok("get note-1");
        fs::write(&file, format!("{buffer}WORKER{round}\n")).unwrap();
        a.ok("sync");
        let body = &b.ok("get note-1")["body"];
        says(body, &format!("TEAMMATE{round}"));
        says(body, &format!("WORKER{round}"));
    }
    a.edit(&file, "TEAMMATE1\n", "");
    assert_eq!(a.ok("sync")["recorded"], json!(["NOTE-001"]), "a deliberate deletion is an edit");
}

#[test]
fn an_editor_that_keeps_its_buffer_can_take_back_what_it_saved() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok(NOTE);
    let file = repo.file_of("note-1");
    let buffer = fs::read_to_string(&file).unwrap();
    for ending in ["kept\nalso kept\nfirst\n", "kept\nalso kept\nsecond\n"] {
        fs::write(&file, format!("{buffer}{ending}")).unwrap();
        repo.ok("sync");
    }
    assert!(
        repo.ok("get note-1")["body"].as_str().unwrap().ends_with("z\nkept\nalso kept\nsecond\n")
    );
}

#[test]
fn a_crash_between_a_copy_and_its_base_is_no_edit() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok(NOTE);
    a.sh("cp -r .git/forgeplan/copies $WORLD/bases");
    a.ok("tag note-1 gone");
    a.sh("rm -r .git/forgeplan/copies; cp -r $WORLD/bases .git/forgeplan/copies");
    b.ok("untag note-1 gone");
    assert_eq!(a.ok("sync")["recorded"], json!([]));
    assert_eq!(a.ok("get note-1")["tags"], json!([]));
}

#[test]
fn two_agents_in_one_worktree_each_change_what_they_saw() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new note One --body 'one\n\ntwo\n\nthree'");
    repo.ok("get note-1 --agent a");
    repo.ok("get note-1 --agent b");
    repo.ok("update note-1 --agent b --body 'B\n\ntwo\n\nthree'");
    repo.ok("update note-1 --agent a --body 'one\n\ntwo\n\nA'");
    assert_eq!(repo.ok("get note-1")["body"], "B\n\ntwo\n\nA\n");

    repo.ok("get note-1 --agent a");
    repo.ok("update note-1 --agent a --body 'one\n\ntwo\n\nthree'");
    assert_eq!(repo.ok("get note-1")["body"], "one\n\ntwo\n\nthree\n", "an agent can go back");
}

#[test]
fn rejoining_merges_what_both_ledgers_changed() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok(NOTE);
    for line in ["list", "init --local --force", "update note-1 --section One --body MINE"] {
        b.ok(line);
    }
    a.ok("update note-1 --section Three --body THEIRS");
    b.ok("init --remote origin");
    assert_eq!(a.ok("get note-1")["body"], "## One\n\nMINE\n\n## Two\n\ny\n\n## Three\n\nTHEIRS\n");
}

#[test]
fn a_save_during_a_refresh_stays() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok(NOTE);
    let file = a.file_of("note-1");
    b.ok("tag note-1 x");
    // A refresh asks git about the file after it has read it, and before it replaces it.
    let shim = format!(
        "case \"$*\" in *ls-files*) mkdir $WORLD/saved 2>/dev/null && echo MINE >> {};; esac\nexec {} \"$@\"",
        file.display(),
        a.sh("command -v git")
    );
    world.script("bin/git", &shim);
    a.sh("PATH=$WORLD/bin:$PATH forgeplan get note-1");
    says(fs::read_to_string(file).unwrap(), "MINE");
}

#[test]
fn a_held_lock_on_the_working_files_only_delays_a_command() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok(NOTE);
    let lock = fs::File::open(repo.path.join(".git/forgeplan/copies/lock")).unwrap();
    lock.lock().unwrap();
    says(&repo.ok("claim note-1 --timeout 1")["warnings"], "could not be refreshed");
}

/// Each person has an editor whose buffer may be older than the file.
#[test]
fn every_saved_line_ends_up_in_the_ledger_or_stays_in_a_reported_conflict() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let world = World::new();
        let (_, people) = world.team::<2>();
        people[0].ok(NOTE);
        let files = [0, 1].map(|who| people[who].file_of("note-1"));
        let read = |who: usize| fs::read_to_string(&files[who]).unwrap();
        let mut buffers = [read(0), read(1)];
        let mut saved = Vec::new();
        for step in 0..40 {
            let who = random.usize(..2);
            match random.u8(..8) {
                0 => buffers[who] = read(who),
                1..=3 => {
                    // Mostly in a section of their own, so that not every round ends in conflict.
                    let heading = if random.u8(..8) == 0 { "## Two\n" } else { ["## One\n", "## Three\n"][who] };
                    let line = format!("line {step}.\n");
                    buffers[who] = buffers[who].replace(heading, &format!("{heading}{line}"));
                    fs::write(&files[who], &buffers[who]).unwrap();
                    saved.push((who, line));
                }
                4 => _ = people[who].run("get note-1"),
                5 => _ = people[who].run("sync"),
                // A crash after the write, and before the bases are brought up to date.
                6 => _ = people[who].sh(
                    "cd .git/forgeplan; cp -r copies kept; (cd ../..; forgeplan sync || true); rm -r copies; mv kept copies",
                ),
                _ => {
                    let mut child = people[who].start("sync");
                    std::thread::sleep(std::time::Duration::from_millis(random.u64(..80)));
                    child.kill().unwrap();
                    wait(child);
                }
            }
        }
        let last = [0, 1].map(|who| people[who].run("sync --json").json());
        let stored = people[1].stored("notes/note-001-one.md");
        for (who, line) in saved {
            let is_in_conflict = last[who]["error"] == "conflict" && read(who).contains(&line);
            assert!(
                stored.contains(&line) || is_in_conflict,
                "seed {seed}: {line} is lost: {last:?}"
            );
        }
    }
}

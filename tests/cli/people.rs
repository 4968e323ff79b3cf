//! Names, handovers and secrets, as the people of a team meet them.

use crate::prelude::*;

const URL: &str = "postgres://app:hunter2@db.example.invalid/prod";

/// Returns the clones of Ana and of Ben Okafor, who has written one task.
pub fn ana_and_ben(world: &World) -> [Repo<'_>; 2] {
    let (_, [ana, ben]) = world.team();
    ben.sh("git config user.name 'Ben Okafor'; git config user.email bok@example.invalid");
    ben.ok("new task Pay");
    [ana, ben]
}

#[test]
fn a_name_that_matches_nobody_gets_a_warning_with_the_nearest() {
    let world = World::new();
    let [ana, ben] = ana_and_ben(&world);
    ana.decision("Backups");
    ana.ok("claim TASK-001");
    for line in [
        "review ADR-001 --ask Benn",
        "update TASK-001 --assign Benn",
        "release TASK-001 --to Benn",
        "new rfc Queues --ask Benn",
    ] {
        says(&ana.ok(line)["warnings"], "the nearest: Ben Okafor");
    }
    ana.decision("Caches");
    assert_eq!(ana.ok("review ADR-002 --ask @bok")["warnings"], json!([]));
    assert_eq!(column(&ben.ok("inbox")["items"], "id"), ["ADR-002"]);
}

#[test]
fn a_claim_that_is_passed_to_a_person_is_theirs_in_their_own_clone() {
    let world = World::new();
    let [ana, ben] = ana_and_ben(&world);
    ana.ok("new task Ship");
    ana.ok("claim TASK-001 TASK-002");
    ana.ok("release TASK-001 TASK-002 --to Ben");

    assert_eq!(column(&ben.ok("inbox")["items"], "need"), ["passed", "passed"]);
    assert_eq!(ben.ok("claims --mine")["claims"].as_array().unwrap().len(), 2);
    ana.refused("release TASK-001 --done", "not_held_by_requester");
    ben.ok("release TASK-001 --done");
    // Once one clone has taken it up, another of the same person is another agent.
    ben.ok("claim TASK-002");
    let laptop = world.clone("laptop");
    laptop.git("config user.name 'Ben Okafor'");
    laptop.refused("claim TASK-002", "already_held");
    assert_eq!(ben.ok("inbox")["count"], 0);
}

#[test]
fn a_text_with_a_secret_is_refused_wherever_it_is_typed() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task Pay --body Text --claim");
    let before = repo.tip();
    for line in [
        "comment TASK-001 URL",
        "new note Access --body URL",
        "new task URL",
        "update TASK-001 --body URL",
        "update TASK-001 --priority 1 -m URL",
        "claim TASK-001 --note URL",
        "release TASK-001 --hold URL",
    ] {
        let refusal = repo.refused(&line.replace("URL", URL), "invalid_input");
        says(&refusal["message"], "a password in a URL");
        assert!(!refusal.to_string().contains("hunter2"), "{refusal}");
    }
    repo.edit(&repo.file_of("TASK-001"), "Text", URL);
    says(repo.run("sync").stdout, "a password in a URL");
    assert_eq!(repo.tip(), before);

    repo.ok("update TASK-001 --allow-secret");
    repo.ok("update TASK-001 --priority 1");
    repo.ok("comment TASK-001 postgres://user:password@host/db");
    world.write("a/adr/0001-x.md", format!("# 1. Use one database\n\n## Decision\n\n{URL}\n"));
    says(&repo.ok("import adr")["warnings"], "has a password in a URL");
    says(&repo.ok("get ADR-001")["body"], URL);
}

#[test]
fn a_removed_comment_is_in_no_view() {
    let world = World::new();
    let [ana, ben] = ana_and_ben(&world);
    ana.ok(&format!("comment TASK-001 'Try {URL}' --allow-secret"));
    world.advance(5);
    ana.ok("comment TASK-001 'It needs a test' --request-changes");
    ben.refused("comment TASK-001 --remove 1 -m Leak", "validation_failed");
    ana.refused("comment TASK-001 --remove 2 -m Rude", "invalid_transition");
    let before_removal = world.now().to_rfc3339();
    world.advance(5);

    says(
        ana.run("comment TASK-001 --remove 1 -m 'It had a password'").stdout,
        "history still has it",
    );

    ben.sh(
        "forgeplan site --output $WORLD/out/site; forgeplan export --output $WORLD/out/plan.json
            forgeplan export --folder --output $WORLD/out/folder",
    );
    assert_eq!(ben.sh("grep -rl hunter2 $WORLD/out || true"), "");
    let past = format!("get TASK-001 --at {before_removal}");
    for line in [
        "get TASK-001",
        &past,
        "context TASK-001",
        "search Try",
        "inbox",
        "log",
        "log -p",
        "log TASK-001 -p",
        "board",
        "report",
    ] {
        for line in [line.to_owned(), format!("--json {line}")] {
            let output = ben.run(&line);
            assert!(output.code == 0 && !output.stdout.contains("hunter2"), "{line}: {output:?}");
        }
    }
    says(ben.run("get TASK-001").stdout, "It had a password");
}

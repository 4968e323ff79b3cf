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
    ana.all("new task Ship --claim");
    let warnings = &ana.ok("release TASK-002 --to Benn")["warnings"];
    says(warnings, "`forgeplan release TASK-002 --force` ends its claim");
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

/// Returns each item of an inbox as its reason, who caused it, and what they did.
fn inbox_of(clone: &Repo) -> Vec<String> {
    let describe =
        |item: &Value| ["need", "from", "what"].map(|key| item[key].as_str().unwrap()).join(" ");
    clone.ok("inbox")["items"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn an_objection_is_answered_only_by_the_author_and_only_where_it_was_made() {
    let world = World::new();
    let (_, [ana, ben, lind]) = world.team();
    ben.belongs_to("Ben");
    lind.sh("git config user.name 'Ana Lind'; git config user.email lind@example.invalid");
    ana.decision("Queues");
    lind.ok("comment ADR-001 'Too dear' --request-changes");
    world.advance(1);
    ben.ok("comment ADR-001 'Too slow' --request-changes");
    assert_eq!(ana.ok("inbox")["items"][0]["more"], 1);

    ana.ok("comment ADR-001 'It is quick' --reply 2");
    ben.ok("comment ADR-001 'I agree' --reply 1");

    assert_eq!(inbox_of(&ana), ["objection Ana Lind asks for changes: Too dear"]);
    assert_eq!(inbox_of(&ben), ["answered Ana answered your objection: It is quick"]);
    assert_eq!(inbox_of(&lind), ["reply Ben replied to #1: I agree"]);
}

#[test]
fn a_misspelt_reviewer_does_not_hide_that_a_draft_can_be_accepted() {
    let world = World::new();
    let [ana, ben] = ana_and_ben(&world);
    ana.decision("Queues");
    says(&ana.ok("review ADR-001 --ask bne Ben")["warnings"], "the nearest: Ben Okafor");
    ben.ok("comment ADR-001 --approve");
    let next = "wait for bne, or: forgeplan accept ADR-001";
    assert_eq!(column(&ana.ok("inbox")["items"], "next_action"), [next]);
}

#[test]
fn the_answer_to_a_hold_reaches_whoever_asked() {
    let world = World::new();
    let [ana, ben] = ana_and_ben(&world);
    ana.all("claim TASK-001\nrelease TASK-001 --hold 'Which currency?'");
    ben.ok("update TASK-001 --unhold -m Euros");
    assert_eq!(inbox_of(&ana), ["reply Ben Okafor answered in #2: Euros"]);

    // A discussion stays settled when its first comment is removed.
    ana.ok("comment TASK-001 Thanks --resolve 2");
    ben.ok("comment TASK-001 --remove 2 -m Wrong");
    assert_eq!([inbox_of(&ana), inbox_of(&ben)].concat(), [""; 0]);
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
    let token = format!("ghp_{}", "aB3dE6gH9jK2".repeat(3));
    for command in ["comment TASK-001", "claim TASK-001 --note", "update TASK-001 --hold"] {
        for space in ['\n', '\t'] {
            let line = format!("{command} 'Use this:{space}{token}'");
            says(&repo.refused(&line, "invalid_input")["message"], "an access token");
        }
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
            forgeplan export --folder --output $WORLD/out/folder
            forgeplan report --output $WORLD/out/report.html",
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
    ] {
        for line in [line.to_owned(), format!("--json {line}")] {
            let output = ben.run(&line);
            assert!(output.code == 0 && !output.stdout.contains("hunter2"), "{line}: {output:?}");
        }
    }
    says(ben.run("get TASK-001").stdout, "It had a password");
}

#[test]
fn a_removed_note_is_in_no_view_either() {
    for (setup, line) in [
        ("claim TASK-001", "claim TASK-001 --note"),
        ("claim TASK-001", "release TASK-001 --note"),
        ("claim TASK-001", "release TASK-001 --to Ana --note"),
        ("claim TASK-001", "release TASK-001 --hold"),
        ("claim TASK-001", "release TASK-001 --review --note"),
        ("claim TASK-001", "release TASK-001 --done --note"),
        ("update TASK-001 --hold Why", "update TASK-001 --unhold --message"),
    ] {
        let world = World::new();
        let [ana, ben] = ana_and_ben(&world);
        ben.ok(setup);
        ben.ok(&format!("{line} 'Try this:\n{URL}' --allow-secret"));
        let number = ben.ok("get TASK-001")["comments"].as_array().unwrap().len();

        ben.ok(&format!("comment TASK-001 --remove {number} -m Leak"));

        for view in ["get TASK-001", "list", "claims", "inbox", "diff TASK-001", "log -p", "export"]
        {
            let shown = ana.ok(view).to_string();
            assert!(!shown.contains("hunter2"), "{view} after {line}: {shown}");
        }
        assert_eq!(ben.sh("grep -rl hunter2 .forgeplan || true"), "", "{line}");
        ana.ok("verify");
    }
}

#[test]
fn a_removal_outlasts_a_restore_of_the_remote() {
    let world = World::new();
    let [ana, _] = ana_and_ben(&world);
    ana.ok(&format!("comment TASK-001 {URL} --allow-secret"));
    ana.ok("comment TASK-001 --remove 1 -m Leak");
    ana.git(&format!("push -q --force origin {REF}~1:{REF}"));
    world.clone("cy").ok("new task Ship");

    ana.ok("sync --restore");

    assert_eq!(column(&ana.ok("get TASK-001")["comments"], "text"), ["(removed)", "Leak"]);
}

/// Commits a line to a file on the clone's branch `pay`, pushes it, and submits TASK-001.
fn submit(clone: &Repo, file: &str) {
    clone.ok("claim TASK-001");
    clone.sh("git switch -q pay 2>/dev/null || git switch -qc pay");
    clone.commit(file, "Work");
    clone.git("push -qf origin pay");
    clone.ok("release TASK-001 --review");
}

#[test]
fn a_diff_shows_the_submitted_code_and_then_what_changed_since_the_verdict() {
    let world = World::new();
    let [ana, ben] = ana_and_ben(&world);
    submit(&ben, "pay.rs");
    let whole = ana.ok("diff TASK-001");
    says(&whole["code"]["diff"], "+++ b/pay.rs");
    assert_eq!(whole["diff"], "");
    // Reading the code must not pass for having read a text that has changed meanwhile.
    ben.ok("update TASK-001 --body 'Charge twice'");
    says(&ana.ok("diff TASK-001")["diff"], "+Charge twice");
    ana.ok("comment TASK-001 'It needs a test' --request-changes");
    assert!(ana.ok("diff TASK-001 --since-review")["code"].is_null());

    // The work is redone on a newer target, whose own change is not the submitter's.
    ana.commit("other.rs", "Something else");
    ana.git("push -q");
    ben.sh("git fetch -q; git rebase -q origin/main");
    submit(&ben, "test.rs");
    ana.ok("comment TASK-001 'Thanks, I will look' --reply 1");

    let text = ana.run("diff TASK-001 --since-review").stdout;
    says(&text, "+++ b/test.rs");
    assert!(["pay.rs", "other.rs", "patch_ids"].iter().all(|part| !text.contains(part)), "{text}");
}

#[test]
fn the_count_never_asks_the_remote_and_a_watcher_tells_of_each_new_item_once() {
    let world = World::new();
    let [ana, ben] = ana_and_ben(&world);
    let ask = |title: &str| ana.ok(&format!("new rfc '{title}' --ask Ben"));
    let watch = || ben.start("inbox --watch --on-event 'cat >> $WORLD/told'");
    let told = || {
        Vec::from_iter(
            world.read("told").lines().map(|line| line.parse::<Value>().unwrap()["title"].clone()),
        )
    };
    let has_started = || {
        std::fs::read_dir(ben.path.join(".git/forgeplan/inbox"))
            .is_ok_and(|files| files.count() == 2)
    };
    let stop =
        |mut watcher: std::process::Child| watcher.kill().and_then(|()| watcher.wait()).unwrap();
    ask("Old");
    let watcher = watch();
    until("the watcher had read the inbox", has_started);
    ask("$(touch oops)");
    world.advance(1);
    until("it told of the new item", || told().len() == 1);
    until("it noted that", || ben.sh("cat .git/forgeplan/inbox/*.told").contains("RFC-002"));
    stop(watcher);

    ask("Meanwhile");
    ben.meter("");
    assert_eq!(
        (ben.run("inbox --count").stdout.as_str(), world.read("traffic").as_str()),
        ("2\n", "")
    );
    let watcher = watch();
    until("it told of what it had missed", || told().len() >= 2);
    stop(watcher);
    assert_eq!(told(), ["$(touch oops)", "Meanwhile"]);
    assert_eq!(ben.run("inbox --count").stdout, "3\n");
}

#[test]
fn the_published_branch_follows_the_documents_and_never_fails_a_write() {
    let world = World::new();
    let (remote, [ana]) = world.team();
    let published =
        || remote.git("for-each-ref --format='%(objectname)' refs/heads/forgeplan-docs");
    ana.decision("Backups");
    assert_eq!(published(), "");
    ana.ok("config publish true");
    assert_eq!(published(), remote.tip());
    ana.decision("Caches");
    let at_document = remote.tip();
    ana.ok("new task Pay --claim");
    assert_eq!(published(), at_document);

    // A branch of that name with other commits is somebody's work.
    remote.git("branch -f forgeplan-docs main");
    says(&ana.ok("tag ADR-001 ops")["warnings"], "it has commits that the ledger lacks");
    assert_eq!(published(), remote.git("rev-parse main"));
    remote.git("branch -D forgeplan-docs");
    world.script("remote.git/hooks/pre-receive", "! grep -q forgeplan-docs");
    says(&ana.ok("tag ADR-002 ops")["warnings"], "the write is stored, but");
    assert_eq!(ana.ok("get ADR-002")["tags"], json!(["ops"]));
}

#[test]
fn the_documents_are_published_when_a_local_ledger_is_shared() {
    let world = World::new();
    let remote = world.remote();
    let ana = world.clone("ana");
    ana.all("init --local\nconfig publish true");
    ana.decision("Backups");
    ana.ok("init --remote origin");
    assert_eq!(remote.git("rev-parse forgeplan-docs"), remote.tip());
}

#[test]
fn the_recipe_takes_a_secret_out_of_the_remote() {
    let world = World::new();
    let [ana, ben] = ana_and_ben(&world);
    ana.ok(&format!("comment TASK-001 {URL} --allow-secret"));
    ben.ok("get TASK-001");
    ana.git(&format!("push -q --force origin {REF}~1:{REF}"));
    says(&ben.refused("list", "ledger_rewound")["_next_action"], "sync --accept-remote");
    for clone in [&ana, &ben] {
        clone.ok("sync --accept-remote");
        clone.ok("comment TASK-001 'It is gone'");
    }
    assert!(!ana.sh("git -C $WORLD/remote.git log -p --all").contains("hunter2"));
}

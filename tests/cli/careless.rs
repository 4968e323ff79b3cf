//! A ledger that someone pushed to with plain git.

use crate::prelude::*;

fn start(world: &World) -> Repo<'_> {
    let repo = world.repo("a");
    repo.ok("new prd Good");
    repo
}

#[test]
fn each_broken_file_is_named_and_hides_nothing() {
    let world = World::unverified();
    let repo = start(&world);
    repo.land_broken_files();
    let listed = repo.run("list --json");
    assert_eq!(column(&listed.json(), "id"), ["PRD-001"]);
    for named in [
        "malformed.md: line",
        "aliases.md: ",
        "huge.md: it is too large",
        "deep.md: ",
        "misplaced.md: it has the ID ADR-001",
        "link.md: it is not a plain file",
        ".forgeplan/rfcs",
    ] {
        says(&listed.stderr, named);
    }
    repo.refused("get prd-2", "unreadable_artifact");
    assert_eq!(repo.ok("new prd Next")["id"], "PRD-008");
    repo.ok("new rfc Contained");
    repo.ok("sync");
    assert_eq!(
        repo.sh("find .forgeplan -type l; ls .forgeplan/prds"),
        "prd-001-good.md\nprd-008-next.md"
    );
    assert_eq!(repo.ok("health")["verdict"], "unhealthy");
    says(&repo.ok("log prd-2")["entries"], "not written by forgeplan");
    repo.land(&repo.forge("printf -- '---\nid: PRD-002-V2\n---\n' > prds/prd-002-v2-sound.md", ""));
    repo.ok("delete prd-2 --yes");
    repo.ok("get prd-002-v2");
}

#[test]
fn paths_never_lead_outside() {
    let world = World::unverified();
    let repo = start(&world);
    let commit = repo.sh(&format!(
        "blob=$(printf -- '---\nid: PRD-009\n---\n' | git hash-object -w --stdin)
        inner=$(printf '100644 blob %s\tprd-009-escape.md\n' $blob | git mktree)
        root=$( (git ls-tree {REF}:.forgeplan; printf '040000 tree %s\t..\n040000 tree %s\t.git\n' \
         $inner $inner) | git mktree)
        git commit-tree -p {REF} -m careless $(printf '040000 tree %s\t.forgeplan\n' $root | git \
         mktree)"
    ));
    repo.land(&commit);
    says(&repo.ok("sync")["warnings"], ".forgeplan/..");
    repo.ok("export --folder -o out");
    repo.ok("claim prd-1");
    assert_eq!(repo.sh("find $WORLD -name '*escape*'"), "");

    repo.sh("rm -r .forgeplan/prds; mkdir ../elsewhere; ln -s ../../elsewhere .forgeplan/prds");
    says(&repo.ok("sync")["warnings"], "symbolic link");
    assert_eq!(repo.sh("ls ../elsewhere"), "");
}

#[test]
fn escapes_never_reach_the_terminal() {
    let world = World::unverified();
    let repo = start(&world);
    world.write(
        "evil.md",
        "---\nid: PRD-002\ntitle: \"a\\e]0;x\\a\\u009b2J\\u202e\\nNext: rm\"\n---\nbody \
         \u{1b}[31m\n",
    );
    world.write(
        "evil.yaml",
        format!(
            "id: PRD-002\nagent_id: a\nclaimed_at: {START}\nexpires_at: \
             2026-04-26T11:00:00Z\nnote: \"\\e[2J\"\n"
        ),
    );
    repo.land(&repo.forge(
        "cp $WORLD/evil.md prds/prd-002-e.md; cp $WORLD/evil.yaml claims/PRD-002.yaml; touch \
         \"prds/$(printf '\\033')c\"",
        "",
    ));
    for line in [
        "list",
        "get prd-2",
        "claims",
        "log -p",
        "health",
        "search body",
        "tree",
        "prime",
        "verify",
        "claim prd-2",
        "get prd-2 --json",
        "validate",
    ] {
        let output = repo.run(line);
        let text = output.stdout + &output.stderr;
        assert!(
            !text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{7}'])
                && !text.contains("\nNext: rm"),
            "{line}: {text:?}"
        );
    }
}

#[test]
fn an_unreadable_claim_is_never_free() {
    let world = World::unverified();
    let repo = start(&world);
    let far = format!(
        "printf 'id: FAR\nagent_id: a\nclaimed_at: {START}\nexpires_at: 2026-04-27T10:06:00Z\n' > \
         claims/FAR.yaml"
    );
    repo.land(&repo.forge(&format!("echo '{{' > claims/PRD-001.yaml; {far}"), ""));
    assert_eq!(repo.ok("claims")["skipped"], 2);
    repo.refused("next", "nothing_ready");
    for id in ["prd-1", "far"] {
        repo.refused(&format!("claim {id}"), "unreadable_claim");
        repo.refused(&format!("release {id}"), "unreadable_claim");
        repo.ok(&format!("release {id} --force"));
        repo.ok(&format!("claim {id}"));
    }
}

#[test]
fn a_merge_a_broken_counter_and_a_newer_format() {
    let world = World::unverified();
    let repo = start(&world);
    repo.ok("delete prd-1 --yes");
    repo.land(&repo.git(&format!("commit-tree -p {REF} -p {REF}~1 -m merge {REF}^{{tree}}")));
    repo.land(&repo.forge("echo '{' > ledger.yaml", ""));
    assert_eq!(repo.ok("new prd After")["id"], "PRD-002");
    assert_eq!(repo.refused("verify", "check_failed")["violations"].as_array().unwrap().len(), 2);
    repo.land(&repo.forge("echo 'format: 3' > ledger.yaml", ""));
    let tip = repo.tip();
    ["list", "claim X"].iter().for_each(|line| _ = repo.refused(line, "newer_format"));
    assert_eq!(repo.tip(), tip);
}

#[test]
fn a_search_finds_an_id_in_any_spelling_and_counts_every_match() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new adr 'Run 2 copies of each ADR tool' --body 'ADR 2 says so. See ADR 2, and ADR 2 again.'");
    repo.ok("new adr Queues --body 'As everyone says.'");
    world.write(
        "a/adr/0001-x.md",
        "# 1. Caches\n\n## Status\n\nAccepted\n\n## Decision\n\nKeep them.\n",
    );
    repo.ok("import adr");
    for (query, first) in
        [("ADR 2", "ADR-002"), ("adr #2", "ADR-002"), ("ADR-0001", "ADR-003"), ("adr 1", "ADR-003")]
    {
        assert_eq!(repo.ok(&format!("search '{query}'"))["results"][0]["id"], first, "{query}");
    }
    let cut = repo.ok("search says -n 1");
    assert_eq!((&cut["total"], &cut["truncated"]), (&json!(2), &json!(true)));
}

#[test]
fn sync_numbers_the_drafts_and_records_the_other_files_when_one_is_refused() {
    let world = World::new();
    let (_, [repo]) = world.team();
    let id = repo.decision("Backups");
    repo.ok_as("Ben", "comment ADR-001 --approve");
    repo.ok("accept ADR-001");
    repo.ok("new note Hours --body Nine");
    repo.ok("new adr Retries --offline");
    let file = repo.file_of(&id);
    repo.edit(&file, "One more query", "Two more queries");
    repo.edit(&repo.file_of("NOTE-001"), "Nine", "Ten");

    let output = repo.run("sync");

    assert_ne!(output.code, 0);
    ["as ADR-002", "Recorded: NOTE-001"].iter().for_each(|part| says(&output.stdout, part));
    says(std::fs::read_to_string(file).unwrap(), "Two more queries");
    assert_eq!(repo.ok("get ADR-001")["unrecorded_edits"], true);
}

#[test]
fn a_full_thread_still_takes_verdicts_and_failures_and_is_cut_for_a_model() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task Cart --claim");
    for length in [16_000, 1000, 1] {
        while repo.run(&format!("comment TASK-001 {}", "0".repeat(length))).code == 0 {}
    }
    repo.ok("release TASK-001 --failed --note 'The total is wrong'");
    repo.ok_as("Ben", "comment TASK-001 'It needs a test' --request-changes");
    ["The total is wrong", "It needs a test"]
        .iter()
        .for_each(|part| says(repo.ok("context TASK-001"), part));

    repo.ok("new note Long --body Text");
    (0..3).for_each(|_| _ = repo.ok(&format!("comment NOTE-001 {}", "0".repeat(16_000))));
    let shown = crate::client::Client::start(&repo, "").call("get", json!({ "id": "NOTE-001" }));
    assert_eq!(
        (&shown["truncated"], column(&shown["comments"], "number")),
        (&json!(true), vec!["3".to_owned()])
    );
}

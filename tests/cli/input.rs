//! Input is taken as it was meant, or its writer is told.

use crate::client::Client;
use crate::models::breakdown;
use crate::prelude::*;

#[test]
fn empty_input_is_refused_and_an_empty_argument_clears() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new note One --body '## A\n\ntext\n\n## B\n\nb'");
    let blank = world.write("blank.md", "\r\n");
    for source in ["-", &format!("@{blank}")] {
        repo.refused(&format!("update note-1 --section A --body {source}"), "invalid_input");
        repo.refused(&format!("new note Two --body {source}"), "invalid_input");
    }
    repo.ok("update note-1 --section A --body ''");
    repo.ok("update note-1 --append --body more");
    assert_eq!(repo.ok("get note-1")["body"], "## A\n\n## B\n\nb\n\nmore\n");
}

#[test]
fn front_matter_is_kept_or_named() {
    let world = World::new();
    let repo = world.repo("a");
    let file = world.write("a.md", "---\r\nstatus: on hold\r\ndeciders: Ana\r\n---\r\nText.\r\n");
    says(&repo.ok(&format!("new adr Queues --body @{file}"))["warnings"], "status: on hold");
    says(repo.stored("adrs/adr-001-queues.md"), "deciders: Ana");
}

#[test]
fn a_header_that_yaml_misreads_gets_a_warning() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Doc");
    repo.edit(&repo.file_of("prd-1"), "title: Doc", "title: Crash #123 in parser");
    says(&repo.ok("sync")["warnings"], "title reads as 'Crash'");
}

#[test]
fn tags_and_domains_keep_their_punctuation() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new rfc Engine");
    repo.edit(&repo.file_of("rfc-1"), "status:", "tags: [area/auth, C++]\nstatus:");
    repo.ok("update rfc-1 --domain C++");
    assert_eq!(repo.ok("tag rfc-1 area:cli")["tags"], json!(["area/auth", "c++", "area:cli"]));
    says(repo.stored("rfcs/rfc-001-engine.md"), "C++");
    assert_eq!(repo.ok("list --tag c"), json!([]));
    repo.refused("next --skills C", "nothing_ready");
    assert_eq!(repo.ok("next --skills C++")["id"], "RFC-001");
}

#[test]
fn a_path_in_a_flag_is_stored_from_the_top() {
    let world = World::new();
    let repo = world.repo("a");
    repo.sh("mkdir -p src next.js; touch src/a.rs 'src/b,[c.rs'");
    repo.ok("new rfc One");
    let inside = world.at("a/src");
    let top = repo.path.display();
    for (place, given, stored) in [
        (&repo, format!("{top}/src/a.rs:10-20"), "src/a.rs"),
        (&repo, "next.js".into(), "next.js/"),
        (&repo, "src/b,[c.rs".into(), "src/b,[c.rs"),
        (&inside, "a.rs".into(), "src/a.rs"),
        (&inside, "new.rs".into(), "src/new.rs"),
        (&inside, "../README.md".into(), "README.md"),
    ] {
        place.ok(&format!("update rfc-1 --files '{given}'"));
        assert_eq!(repo.ok("get rfc-1")["affected_files"], json!([stored]));
        says(repo.run("get rfc-1").stdout, &format!("Affected files: {stored}"));
    }
    says(&repo.refused("update rfc-1 --files ../b/x.rs", "invalid_input")["message"], "outside");
}

#[test]
fn tools_take_loose_json_and_name_what_they_refuse() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd One --body '## A\n\ntext'");
    let mut client = Client::with_all_tools(&repo);
    for (tool, arguments) in [
        ("list", json!({ "kind": "", "status": "", "limit": "5", "workspace": "" })),
        ("claim", json!({ "id": "PRD-001", "ttl_minutes": 60.0, "token": 0, "also": null })),
        ("update", json!({ "id": "PRD-001", "title": 2048, "body": "", "if_revision": "" })),
        ("tag", json!({ "id": "PRD-001", "tags": "[\"a\",\"b\"]" })),
        ("release", json!({ "id": "PRD-001", "done": "true" })),
    ] {
        assert_eq!(client.call(tool, arguments)["error"], Value::Null, "{tool}");
    }
    for (tool, arguments, cause) in [
        ("claim", json!({ "id": "X", "note": "n", "ttl_minutes": "soon" }), "`ttl_minutes`"),
        ("new", json!({ "kind": "widget", "title": "T" }), "`kind`"),
        ("link", json!({ "source": "PRD-001", "target": "a b" }), "`target`"),
        ("update", json!({ "id": "PRD-001", "body": "@/tmp/b.md" }), "reads no file"),
        ("init", json!({ "branch": true }), "`remote`"),
    ] {
        says(&client.call(tool, arguments)["message"], cause);
    }
    let got = repo.ok("get prd-1");
    assert_eq!((&got["body"], &got["tags"]), (&json!("## A\n\ntext\n"), &json!(["a", "b"])));
}

#[test]
fn an_answer_loses_no_key_and_is_not_created_twice() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd One");
    let line = |answer: String| {
        format!("decompose prd-1 --create --answer {}", world.write("answer", answer))
    };
    let sound = breakdown(&[]).to_string();
    let misnamed = line(sound.replace("depends_on", "after"));
    says(&repo.refused(&misnamed, "invalid_answer")["message"], "`after`");
    let loose = line(sound.replace("[1]", "\"1\"").replacen('{', "{\"remark\":\"x\",", 1));
    says(&repo.ok(&loose)["warnings"], "'remark'");
    says(&repo.ok("get rfc-3")["links"], "RFC-001");
    says(&repo.refused(&loose, "conflict")["message"], "RFC-001");
}

#[test]
fn only_evidence_that_stands_counts_and_a_note_needs_none() {
    let world = World::new();
    let repo = world.repo("a");
    let adr = repo.decision("Sessions");
    repo.edit(&repo.file_of(&adr), "## Context", "##\u{20}Context\u{a0}and more");
    repo.ok("new note Remark --body Small.");
    repo.ok("activate note-1");
    repo.ok("link adr-1 note-1 --relation based_on");
    for fields in ["verdict: supports", "verdict: refutes"] {
        let evidence = repo.evidence(&adr, fields);
        repo.ok(&format!("deprecate {evidence} --reason flawed"));
    }
    repo.refused("activate adr-1", "validation_failed");
    repo.evidence(&adr, "**Verdict**: PASS\n\nverdict: supports");
    repo.ok("activate adr-1");
    assert_eq!(repo.ok("score adr-1")["r_eff"], 1.0);
}

#[test]
fn a_no_break_space_hides_no_section() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new spec One --body '## Summary\nA.\n## Data\u{a0}Model\nB.\n## Related\nC.'");
    assert_eq!(repo.ok("validate spec-1")["results"][0]["passed"], true);
}

#[test]
fn search_takes_any_form_and_puts_all_the_words_first() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd 'Caf\u{e9} caf\u{e9} caf\u{e9}' --body 'Caf\u{e9}. See NOTE-1.'");
    repo.ok(&format!("new note Long --body '{} cafe\u{301} menu'", "filler ".repeat(500)));
    let found = |query: &str| column(&repo.ok(&format!("search '{query}'"))["results"], "id");
    assert_eq!(found("cafe\u{301}"), ["PRD-001", "NOTE-001"]);
    assert_eq!(found("caf\u{e9} menu"), ["NOTE-001", "PRD-001"]);
    assert_eq!(found("cafe"), ["PRD-001", "NOTE-001"]);
    assert_eq!(found("note1"), ["NOTE-001", "PRD-001"]);
    assert_eq!(found("note-0001"), ["NOTE-001", "PRD-001"]);
}

#[test]
fn an_import_names_what_it_leaves_out_or_changes() {
    let world = World::new();
    let repo = world.repo("a");
    let file = |id: &str, more: &str| format!("---\nid: {id}\ntitle: Queue\n---\n{more}\n");
    world.write("in/adrs/ADR-001-a.md", file("ADR-001", "**Date**: 2026-04-01"));
    world.write("in/adrs/ADR-002-a.md", file("ADR-002", "Text."));
    world.write("in/prds/2026/PRD-004-b.md", file("PRD-004", ""));
    world.write("in/adrs/0002-queues.md", "# 2. Queues");
    says(&repo.ok("import ../in")["warnings"], "adrs/0002-queues.md, prds/2026/PRD-004-b.md");
    let found = repo.ok("search queue --since 2026-03-01");
    assert_eq!(column(&found["results"], "id"), ["ADR-001"]);
    says(&found["warnings"], "1 artifact with no date");

    world.write("e.json", r#"{"artifacts":[{"id":"RFC-001","status":"on ice"}]}"#);
    says(&repo.ok("import ../e.json")["warnings"], "'on ice' is unknown");
    says(repo.run("import /dev/zero").stderr, "100 MiB");
}

#[test]
fn small_things_that_were_once_silent() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd One");
    repo.ok("new rfc Two --parent prd-1");
    says(repo.run("tree --depth 0").stderr, "1 artifact below depth 0");
    repo.ok("health --ci");
    repo.sh(&format!(
        "VISUAL= EDITOR={} forgeplan edit prd-1",
        world.script("ed", "echo NEW >> $1")
    ));
    says(&repo.ok("get prd-1")["body"], "NEW");
    for line in [
        "init --scan",
        "init --no-backup",
        "validate --adversarial",
        "route x --level 1",
        "reason x --fpf",
        "log --source cli",
    ] {
        says(&repo.refused(line, "invalid_input")["message"], "ForgePlan 0.31");
    }
}

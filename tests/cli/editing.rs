use std::fs;

use crate::prelude::*;

const BODY: &str = "--body 'one\n\ntwo\n\nthree\n\nfour'";

#[test]
fn edits_to_different_fields_merge_and_the_same_line_conflicts() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok(&format!("new note Start {BODY} --tag old"));
    let in_a = a.file_of("note-1");
    let in_b = b.file_of("note-1");
    for (repo, file, edits) in [
        (&a, &in_a, [("title: Start", "title: New"), ("one", "ONE"), ("- old", "- old\n- a")]),
        (&b, &in_b, [("depth: tactical", "depth: deep"), ("four", "FOUR"), ("- old", "- b")]),
    ] {
        edits.iter().for_each(|(old, new)| repo.edit(file, old, new));
        repo.ok("update note-1");
    }
    let got = a.ok("get note-1");
    assert_eq!(
        (&got["title"], &got["depth"], &got["tags"]),
        (&json!("New"), &json!("deep"), &json!(["b", "a"]))
    );
    assert_eq!(got["body"], "ONE\n\ntwo\n\nthree\n\nFOUR\n");

    a.edit(&in_a, "two", "by a");
    b.edit(&in_b, "two", "by b");
    a.ok("sync");
    let refusal = b.refused("update note-1", "conflict");
    assert_eq!(refusal["conflict"], "<<<<<<< mine\nby b\n=======\nby a\n>>>>>>> theirs\n");
    b.refused("sync", "conflict");
    says(fs::read_to_string(&in_b).unwrap(), "by b");
    assert_eq!(b.tip(), a.tip());
    b.ok("update note-1 --resolve mine");
    says(&a.ok("get note-1")["body"], "by b");
}

#[test]
fn a_body_given_as_an_argument_loses_nobody_s_change() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok("new prd Start");
    let seen = b.ok("get prd-1")["revision"].clone();
    a.ok("update prd-1 --section goals --body 'By a'");
    b.refused(&format!("update prd-1 --title Late --if-revision {seen}"), "conflict");
    b.refused("update prd-1 --section Goals --body 'By b'", "conflict");
    let updated = b.ok("update prd-1 --section Problem --body 'By b'");
    b.ok(&format!("update prd-1 --title Renamed --if-revision {}", updated["revision"]));
    let got = a.ok("get prd-1");
    ["# PRD-001: Renamed", "## Goals\\n\\nBy a", "## Problem\\n\\nBy b"]
        .iter()
        .for_each(|part| says(&got["body"], part));
    assert_eq!(got["path"], ".forgeplan/prds/prd-001-start.md");
}

#[test]
fn reads_see_edits_some_writes_record_them_and_others_warn() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok(&format!("new note Start {BODY}"));
    let file = repo.file_of("note-1");
    let stored = || repo.git(&format!("show {REF}:.forgeplan/notes/note-001-start.md"));
    repo.edit(&file, "two", "edited");
    let got = repo.ok("get note-1");
    assert_eq!(got["unrecorded_edits"], true);
    says(&got["body"], "edited");
    for line in ["tag note-1 x", "claim note-1"] {
        says(&repo.ok(line)["warnings"], "unrecorded edits");
    }
    says(&repo.ok("health")["findings"], "unrecorded_edit");
    assert!(!stored().contains("edited"));
    repo.ok("release note-1 --done");
    ["edited", "- x", "done:"].iter().for_each(|part| says(stored(), part));
    assert_eq!(fs::read_to_string(&file).unwrap().trim(), stored());

    fs::remove_file(&file).unwrap();
    assert_eq!(repo.ok("sync")["recorded"], json!([]), "a missing copy is not a delete");
    assert!(file.exists());
}

#[test]
fn a_file_is_no_way_round_the_lifecycle_or_the_cycle_check() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd One");
    repo.ok("new rfc Two --parent prd-1");
    let file = repo.file_of("prd-1");
    repo.edit(&file, "status: draft", "status: active\nowner: {team: web} # kept");
    repo.edit(&file, "id: PRD-001", "id: PRD-777");
    says(&repo.ok("update prd-1")["warnings"], "cannot change id, status");
    repo.ok("tag prd-1 later");
    assert_eq!(column(&repo.ok("list --kind prd --status draft"), "id"), ["PRD-001"]);
    says(fs::read_to_string(&file).unwrap(), "owner: {team: web} # kept");
    repo.edit(&file, "depth:", "links: [{target: rfc-1, relation: refines}]\ndepth:");
    repo.refused("update prd-1", "cycle");
}

#[test]
fn files_as_editors_save_them_read_like_clean_ones() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok(&format!("new note Start {BODY}"));
    let file = repo.file_of("note-1");
    let clean = repo.ok("get note-1");
    let saved = |text: &str| {
        fs::write(&file, format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"))).unwrap()
    };
    let text = fs::read_to_string(&file).unwrap();
    saved(&text);
    assert_eq!(repo.ok("get note-1"), clean);
    saved(&format!(
        "\n{}",
        text.replace("status: draft", "Status: Draft\nValid_Until: 3 March 2027")
            .replace("two", "TWO")
    ));
    assert_eq!(repo.ok("update note-1")["warnings"], json!([]));
    let got = repo.ok("get note-1");
    assert_eq!(
        (&got["valid_until"], &got["body"]),
        (&json!("2027-03-03"), &json!("one\n\nTWO\n\nthree\n\nfour\n"))
    );

    repo.ok("update note-1 --valid-until 14/03/2027");
    says(
        &repo.refused("update note-1 --valid-until 04/03/2027", "invalid_input")["message"],
        "could mean two",
    );

    repo.edit(&file, "depth: tactical", "depth: [unclosed");
    says(&repo.refused("update note-1", "invalid_input")["message"], "note-001-start.md: line ");
    repo.refused("validate note-1", "invalid_input");
    says(&repo.ok("get note-1")["warnings"], "ledger's version");
}

#[test]
fn edit_opens_the_editor_and_records() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new note Start");
    repo.git("config core.editor false");
    repo.refused("edit note-1", "cancelled");
    repo.git(&format!("config core.editor {}", world.script("editor", "echo Typed >> \"$1\"")));
    assert_eq!(repo.ok("edit note-1")["changed"], json!(["body"]));
}

#[test]
fn delete_drops_links_and_restore_brings_them_back() {
    let world = World::new();
    let repo = world.repo("a");
    [
        "new epic Top",
        "new prd Middle --parent epic-1 --tag a --tag b",
        "new rfc Low --parent prd-1",
        "untag prd-1 a",
    ]
    .iter()
    .for_each(|line| _ = repo.ok(line));
    let file = repo.file_of("prd-1");
    assert_eq!(repo.ok("delete prd-1 --yes")["unlinked"], json!(["RFC-001"]));
    assert_eq!((file.exists(), &repo.ok("get rfc-1")["links"]), (false, &json!([])));
    repo.ok("delete epic-1 --yes");
    let restored = repo.ok("restore prd-1");
    assert_eq!(
        (&restored["relations_restored"], &restored["relations_skipped"]),
        (&json!(1), &json!(["PRD-001 based_on EPIC-001"]))
    );
    let got = repo.ok("get prd-1");
    assert_eq!((&got["tags"], &got["backlinks"][0]["source"]), (&json!(["b"]), &json!("RFC-001")));
    repo.refused("restore prd-1", "invalid_transition");
}

#[test]
fn a_refresh_in_passing_reverts_nobody_s_change() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok(&format!("new note Start {BODY}"));
    b.ok(&format!("update note-1 {}", BODY.replace("four", "FOUR")));
    a.ok("claim note-1");
    a.ok(&format!("update note-1 {}", BODY.replace("one", "ONE")));
    assert_eq!(b.ok("get note-1")["body"], "ONE\n\ntwo\n\nthree\n\nFOUR\n");

    let editor = "sed s/two/TWO/ $1 > $WORLD/buffer
        (cd ../clone1; sed -i s/FOUR/4/ .forgeplan/notes/*; forgeplan sync); forgeplan claim \
                  note-1; cp $WORLD/buffer $1";
    a.git(&format!("config core.editor {}", world.script("editor", editor)));
    a.ok("edit note-1");
    assert_eq!(b.ok("get note-1")["body"], "ONE\n\nTWO\n\nthree\n\n4\n");
}

#[test]
fn a_read_does_not_vouch_for_a_version_that_edits_hide() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok(&format!("new note Start {BODY}"));
    a.edit(&a.file_of("note-1"), "two", "by a");
    b.ok(&format!("update note-1 {}", BODY.replace("two", "by b")));
    let got = a.ok("get note-1");
    says(&got["warnings"], "conflict with a newer version");
    a.refused(
        &format!("update note-1 {BODY} --resolve mine --if-revision {}", got["revision"]),
        "conflict",
    );
}

#[test]
fn slips_of_the_hand_lose_nothing() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Start");
    let file = repo.file_of("prd-1");
    repo.ok("update prd-1 --title Renamed");
    repo.ok("update prd-1 --body '## Goals'");
    repo.refused("update prd-1 --body ''", "invalid_input");
    repo.ok("update prd-1 --section Goals --body '## Goals\n\nFirst'");
    repo.edit(&file, "First", "In the file");
    repo.refused("update prd-1 --section Goals --body Unseen", "conflict");
    repo.ok("get prd-1");
    repo.ok("update prd-1 --section Goals --body Seen");
    repo.edit(&file, "Seen", "<<<<<<< mine\nSeen");
    says(&repo.refused("update prd-1", "invalid_input")["message"], "conflict marker");
    fs::rename(&file, file.with_file_name("prd-001-renamed.md")).unwrap();
    says(&repo.ok("sync")["warnings"], "prd-001-renamed.md");

    repo.sh("git add -f .forgeplan/prds/prd-001-start.md; mkdir sub");
    let before = repo.checkout();
    says(&repo.ok("tag prd-1 x")["warnings"], "tracked by git");
    repo.ok("-C sub export");
    repo.refused("export -o README.md", "invalid_input");
    assert_eq!(repo.checkout(), before);
    assert_eq!(repo.sh("forgeplan get prd-1 > /dev/full || echo $?"), "4");
}

#[test]
fn more_tags_than_a_header_holds_are_refused() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Plan --tag kept");
    let tags: Vec<String> = (0..10_000).map(|at| format!("tag{at}")).collect();
    repo.refused(&format!("tag prd-1 {}", tags.join(" ")), "invalid_input");
    assert_eq!(repo.ok("tag prd-1 new NEW kept")["tags"], json!(["kept", "new"]));
}

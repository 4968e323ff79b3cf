use crate::prelude::*;

fn import() -> String {
    format!("import {}", fixture("forgeplan-0.31"))
}

#[test]
fn a_workspace_with_every_oddity_comes_in_whole() {
    let world = World::new();
    let repo = world.repo("a");
    assert_eq!(
        (&repo.ok(&format!("{} --dry-run", import()))["imported"], repo.tip()),
        (&json!(14), String::new())
    );
    let imported = repo.ok(&import());
    assert_eq!(repo.commits(), 1);
    assert_eq!(
        column(&imported["renumbered"], "to"),
        ["PRD-041", "ADR-008", "ADR-009", "EVID-123"]
    );
    assert_eq!(imported["cycles"], json!([["PRD-039", "PRD-040", "PRD-039"]]));
    for (id, title) in [
        ("prd-8", "Saved carts"),
        ("adr-7", "Postgres"),
        ("session-2026-04-06", "Planning day"),
        ("mem-use-utc", "Use UTC"),
        ("glos-001", "Cart"),
        ("epic-1", "Shop"),
    ] {
        let got = repo.ok(&format!("get {id}"));
        assert_eq!(got["title"], title);
        let path = got["path"].as_str().unwrap();
        repo.sh(&format!(
            "git cat-file blob {REF}:{path} | cmp - {}",
            path.replace(".forgeplan", &fixture("forgeplan-0.31"))
        ));
    }
    let got = repo.ok("get prd-39");
    assert_eq!(
        (&got["status"], &repo.ok("score prd-39")["r_eff"]),
        (&json!("active"), &json!(0.9))
    );
    assert_eq!(column(&repo.ok("list --tag catalog-search"), "id"), ["PRD-040"]);
    assert_eq!(repo.ok("list --kind memory")[0]["id"], "MEM-USE-UTC");
    says(&repo.ok("health")["findings"], "blocking cycle");
    assert_eq!(repo.ok("new adr Next")["id"], "ADR-010");

    repo.ok("update prd-40 --title Renamed");
    repo.ok("delete adr-7 --yes");
    let tip = repo.tip();
    assert_eq!((&repo.ok(&import())["skipped"], repo.tip()), (&json!(14), tip));
    repo.ok(&format!("{} --force", import()));
    assert_eq!(repo.ok("get prd-40")["title"], "Filters");
}

#[test]
fn both_exports_come_back_the_same() {
    let world = World::new();
    let source = world.repo("source");
    source.ok(&import());
    source.ok("update prd-40 --files src/a.rs");
    let before = source.checkout();
    assert_eq!(source.ok("export")["artifacts"], 14);
    source.ok("export --folder -o ../folder");
    source.refused("export --folder -o ../folder", "invalid_input");
    assert_eq!(source.checkout(), before);
    for (name, from) in
        [("json", "../source/.forgeplan/export.json --force"), ("files", "../folder")]
    {
        let copy = world.repo(name);
        copy.ok(&format!("import {from}"));
        assert_eq!((copy.ok("list"), copy.ok("graph")), (source.ok("list"), source.ok("graph")));
        ["body", "affected_files"]
            .iter()
            .for_each(|key| assert_eq!(copy.ok("get prd-40")[key], source.ok("get prd-40")[key]));
        assert_eq!(copy.ok(&format!("import {from}"))["imported"], 0);
    }
    assert_eq!(
        world.repo("plain").ok("import ../source/.forgeplan/export.json")["demoted"],
        json!([])
    );
}

#[test]
fn a_stub_that_loses_its_status_is_reported_with_the_exports_word() {
    let world = World::new();
    let repo = world.repo("a");
    let stub = json!({"id": "RFC-001", "title": "Queues", "status": "accepted", "body": "Text."});
    world.write("export.json", json!({"artifacts": [stub]}).to_string());
    assert_eq!(
        repo.ok("import ../export.json")["guessed"],
        json!([{"file": "RFC-001", "said": "accepted", "taken_as": "draft"}])
    );
    assert_eq!(repo.ok("get rfc-1")["status"], "draft");
}

#[test]
fn the_same_id_and_title_is_not_yet_the_same_artifact() {
    let world = World::unverified();
    let repo = world.repo("a");
    repo.ok("new prd Auth");
    repo.land(&repo.forge("printf -- '---\nid: PRD-002\n---\n' > prds/prd-002-pushed.md", ""));
    world.write("old/prds/PRD-001-auth.md", "---\nid: PRD-001\ntitle: Auth\n---\nAnother text");
    assert_eq!(column(&repo.ok("import ../old")["renumbered"], "to"), ["PRD-003"]);
}

#[test]
fn a_failed_import_changes_nothing() {
    let world = World::new();
    let repo = world.repo("a");
    world.write("old/prds/PRD-001-good.md", "---\nid: PRD-001\n---\n");
    world.write("old/prds/PRD-002-bad.md", "---\nid: PRD-002\nstatus: sideways\n---\n");
    says(
        &repo.refused("import ../old", "invalid_input")["message"],
        "prds/PRD-002-bad.md: line 3: status",
    );
    repo.refused(
        &format!("import {}", world.write("cut.json", "{\"artifacts\": [")),
        "invalid_input",
    );
    assert_eq!(repo.tip(), "");
}

#[test]
fn a_folder_that_was_there_before_us_is_respected() {
    for tracked in [false, true] {
        let world = World::new();
        let repo = world.repo("a");
        repo.sh(&format!("cp -r {} .forgeplan", fixture("forgeplan-0.31")));
        if tracked {
            repo.sh("git add .forgeplan; git commit -qm plans");
        }
        says(repo.run("list").stderr, "forgeplan import .forgeplan");
        repo.refused("new prd Clash", "import_needed");
        let before = repo.checkout();
        repo.ok("import .forgeplan");
        assert_eq!(repo.ok("import .forgeplan")["imported"], 0);
        repo.ok("new prd Fresh --claim");
        repo.ok("update prd-40 --title Renamed");
        assert_eq!(repo.checkout(), before);
        assert_eq!(repo.sh("cat .forgeplan/prds/PRD-040-filters.md").contains("Renamed"), !tracked);
        if tracked {
            repo.sh("git rm -rq --cached .forgeplan; git commit -qm untrack; forgeplan sync");
            says(repo.sh("cat .forgeplan/prds/PRD-040-filters.md"), "Renamed");
        }
    }
}

#[test]
fn a_file_whose_header_is_translated_has_no_edits_afterwards() {
    for tracked in [false, true] {
        let world = World::new();
        let repo = world.repo("a");
        let dated = "---\nid: ADR-001\n---\n\n---\nid: ADR-001\ncreated: 2026-05-05\n---\nText.\n";
        let file = ".forgeplan/adrs/ADR-001-a.md";
        world.write(&format!("a/{file}"), dated);
        world.write("a/.forgeplan/adrs/ADR-002-b.md", "---\nid: ADR-002\nstatus: accepted\n---\n");
        if tracked {
            repo.sh("git add .forgeplan; git commit -qm plans");
        }
        assert_eq!(repo.ok("import .forgeplan")["translated"], json!(["ADR-001", "ADR-002"]));
        if tracked {
            assert_eq!(repo.sh("git status --porcelain"), "");
            repo.sh("git rm -rq --cached .forgeplan; git commit -qm untrack");
        }
        assert!(!repo.run("status").stdout.contains("Unrecorded"));

        // A real edit is still one after a second import.
        repo.sh(&format!("echo More. >> {file}"));
        repo.ok("import .forgeplan");
        says(repo.run("status").stdout, "Unrecorded edits: ADR-001\n");
    }
}

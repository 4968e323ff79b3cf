//! Importing the records of other tools.

use crate::prelude::*;

fn import(repo: &Repo, source: &str) -> Value {
    repo.ok(&format!("import '{}'", fixture(&format!("records/{source}"))))
}

/// Each artifact's ID, its status or state, and its title.
fn rows(repo: &Repo) -> Vec<String> {
    let row = |row: &Value| {
        let standing =
            if row["rejected"] == true { "rejected" } else { row["status"].as_str().unwrap() };
        let state = row["state"].as_str().filter(|_| row["kind"] != "adr");
        format!(
            "{} {} {}",
            row["id"].as_str().unwrap(),
            state.unwrap_or(standing),
            row["title"].as_str().unwrap()
        )
    };
    repo.ok("list").as_array().unwrap().iter().map(row).collect()
}

#[test]
fn folders_of_adrs_keep_their_numbers_where_they_are_free() {
    let world = World::new();
    let repo = world.repo("repo");
    assert_eq!(column(&import(&repo, "adr-tools")["left_out"], "file"), ["README.md"]);
    let madr = import(&repo, "madr");
    assert_eq!(column(&madr["guessed"], "taken_as"), ["active", "draft"]);
    assert_eq!(column(&madr["left_out"], "file"), ["adr-template.md"]);
    says(&import(&repo, "log4brains")["guessed"], "20240105-use-vite.md supersedes it");
    assert_eq!(
        rows(&repo),
        [
            "ADR-000 active Write decisions down",
            "ADR-001 superseded Keep orders in Postgres",
            "ADR-002 active Send mail from a queue",
            "ADR-003 active Keep orders in two regions",
            "ADR-007 draft Cache the catalogue",
            "ADR-008 rejected Price in cents",
            "ADR-009 superseded Use webpack",
            "ADR-010 active Use Vite",
        ]
    );
    assert_eq!(repo.ok("search ADR-0002")["results"].as_array().unwrap().len(), 3);
    assert_eq!(column(&repo.ok("get ADR-003")["links"], "relation"), ["supersedes", "refines"]);
    let old = repo.ok("get ADR-001");
    let vite = repo.ok("get ADR-010");
    let typed =
        std::fs::read_to_string(fixture("records/adr-tools/0001-keep-orders-in-postgres.md"))
            .unwrap()
            .replace("(0003-", "(../adrs/adr-003-");
    assert_eq!((&old["body"], &old["superseded_by"]), (&json!(typed), &json!("ADR-003")));
    assert_eq!(
        [&vite["created_at"], &vite["decided_at"], &vite["deciders"], &vite["tags"]],
        [
            &json!("2024-01-05T00:00:00Z"),
            &json!("2024-01-09T00:00:00Z"),
            &json!(["Ana", "Cleo"]),
            &json!(["frontend", "build"])
        ]
    );
    says(repo.stored("adrs/adr-008-price-in-cents.md"), "consulted: Finance");
    repo.ok("validate --ci");
    assert_eq!(repo.ok("new adr Next")["id"], "ADR-011");
}

#[test]
fn a_backlog_brings_its_parents_waits_comments_and_finished_work() {
    let world = World::new();
    let repo = world.repo("repo");
    assert_eq!(column(&import(&repo, "backlog")["guessed"], "said"), ["QA"]);
    assert_eq!(
        rows(&repo),
        [
            "ADR-001 active Use one payment provider",
            "TASK-002 done Cart",
            "TASK-004 open Checkout: one page",
            "TASK-005 deprecated Old idea",
            "TASK-006 held Coupons",
        ]
    );
    let checkout = repo.ok("get TASK-004");
    assert_eq!(
        [
            &checkout["priority"],
            &checkout["tags"],
            &checkout["parts"],
            &checkout["links"][0]["target"]
        ],
        [&json!(1), &json!(["web", "good-first-issue"]), &json!(["TASK-006"]), &json!("TASK-002")]
    );
    assert_eq!(
        checkout["comments"],
        json!([{"number": 1, "author": "@ben", "at": "2025-07-27T09:00:00Z", "kind": "comment", "text": "Mind the coupons."}])
    );
    assert_eq!(repo.ok("get TASK-002")["done"]["by"], "@cleo");
    assert_eq!(repo.ok("search task-4.1")["results"][0]["id"], "TASK-006");
}

#[test]
fn beads_issues_get_numbers_and_keep_their_order_of_work() {
    let world = World::new();
    let repo = world.repo("repo");
    let report = import(&repo, "beads/issues.jsonl");
    says(&report["left_out"], "line 6 (shop-q2w)");
    says(&report["warnings"], "'other-77k', which is not among the records");
    assert_eq!(
        rows(&repo),
        [
            "EPIC-001 open Launch",
            "TASK-001 done Schema",
            "TASK-002 ready API",
            "TASK-003 blocked Announce",
            "TASK-004 held Dark mode"
        ]
    );
    let schema = repo.ok("get TASK-001");
    assert_eq!(schema["body"], "Tables.\n\n## Design\n\nThird normal form.\n");
    assert_eq!(
        (&schema["done"]["note"], &schema["comments"][0]["author"]),
        (&json!("Merged"), &json!("ben"))
    );
    says(repo.stored("tasks/task-002-api.md"), "estimated_minutes: 90");
    assert_eq!(repo.ok("search shop-a1b.2")["results"][0]["id"], "TASK-002");
}

#[test]
fn a_dry_run_reports_the_same_and_a_second_import_changes_nothing() {
    let world = World::new();
    let repo = world.repo("repo");
    for source in ["adr-tools", "madr", "log4brains", "backlog", "beads"] {
        let rehearsed =
            repo.ok(&format!("import '{}' --dry-run", fixture(&format!("records/{source}"))));
        let report = import(&repo, source);
        for key in ["imported", "renumbered", "guessed", "left_out", "warnings", "ungated"] {
            assert_eq!(rehearsed[key], report[key], "{source}: {key}");
        }
    }
    repo.ok("update ADR-010 --title Renamed --body Rewritten");
    repo.ok("delete ADR-009 --yes");
    let tip = repo.tip();
    for source in ["adr-tools", "madr", "log4brains", "backlog", "beads"] {
        assert_eq!(import(&repo, source)["imported"], 0);
    }
    assert_eq!(repo.tip(), tip);
}

#[test]
fn records_are_read_as_teams_save_them_and_a_broken_one_is_named() {
    let world = World::new();
    let repo = world.repo("repo");
    let records = [
        (
            "ADR-001-a.MD",
            "\u{feff}# ADR-001: Bold\r\n\r\n**Status:** ACCEPTED\r\n**Date:** March 4, 2021\r\n",
        ),
        (
            "002_b.md",
            "# [ADR 2] Table\n\n| Status | Superseded by ADR-3 |\n|--|--|\n| Date | 2021/03/04 |\n",
        ),
        ("web/0003-c.md", "3.5 is enough\n===\n\nDate: 2021-03-04 · Status: Proposed\n"),
        ("0004-d.md", "# Two dates\n\nDate: 03/04/2021\n\n## Status: Deprecated\n"),
    ];
    records.iter().for_each(|(name, text)| _ = world.write(&format!("adr/{name}"), text));
    world.write("adr/0005-e.md", b"# Caf\xe9");
    world.write("adr/0006-f.md", "---\nstatus: [\n---\n");
    let refusal = repo.refused("import ../adr", "invalid_input");
    says(&refusal["message"], "0005-e.md: line 1: the text is not UTF-8, 0006-f.md: line");
    repo.sh("rm ../adr/000[56]*");

    says(&repo.ok("import ../adr")["warnings"], "'03/04/2021' is not a date, or could mean two");
    assert_eq!(
        rows(&repo),
        [
            "ADR-001 active Bold",
            "ADR-002 superseded Table",
            "ADR-003 draft 3.5 is enough",
            "ADR-004 deprecated Two dates"
        ]
    );
    assert_eq!(column(&repo.ok("list"), "created_at")[..3], ["2021-03-04T00:00:00Z"; 3]);
    assert_eq!(repo.ok("get ADR-002")["superseded_by"], "ADR-003");

    world.write("issues.jsonl", "{\"id\":\"bd-1\",\"title\":\"A\"}\n\n{\"id\":\n");
    says(&repo.refused("import ../issues.jsonl", "invalid_input")["message"], "line 3");
}

#[test]
fn a_status_is_read_wherever_a_team_puts_it() {
    let world = World::new();
    let repo = world.repo("repo");
    for (at, text) in [
        "# Boxes\n## Status\n- [ ] Accepted\n- [x] Rejected",
        "# Line\nDate: 2021-01-01 | Status: Rejected | Author: Ann",
        "#\u{a0}Table\n\n| Status | Deciders |\n|---|---|\n| Accepted | Smith, J; [Ann](a) and Cy |",
        "# Proposal\n## Status\nProposed\n\nSupersedes [3](0003-a.md)",
        "# Dated\nStatus: Superseded on 2021-06-01 by ADR 3",
    ].iter().enumerate() {
        world.write(&format!("adr/000{}-a.md", at + 1), text);
    }
    repo.ok("import ../adr");
    let read =
        ["rejected Boxes", "rejected Line", "active Table", "draft Proposal", "superseded Dated"];
    assert_eq!(rows(&repo).iter().map(|row| &row["ADR-001 ".len()..]).collect::<Vec<_>>(), read);
    let table = repo.ok("get adr-3");
    assert_eq!(
        (&table["deciders"], &table["superseded_by"]),
        (&json!(["Smith, J", "Ann", "Cy"]), &Value::Null)
    );
    assert_eq!(repo.ok("get adr-5")["superseded_by"], "ADR-003");
    assert_eq!(repo.ok("log --forced")["entries"].as_array().unwrap().len(), 1);
    repo.follow(&repo.refused("import ../adr/0001-a.md", "invalid_input"));
}

#[test]
fn two_folders_may_use_the_same_file_names() {
    let world = World::new();
    let repo = world.repo("repo");
    for (team, database) in [("billing", "Postgres"), ("web", "SQLite")] {
        world.write(
            &format!("repo/{team}/adr/0001-db.md"),
            format!("# Database\nStatus: Proposed\n\n{database}"),
        );
        assert_eq!(repo.ok(&format!("import {team}/adr"))["imported"], 1);
    }
    repo.sh("mv web site; sed -i.old s/Proposed/Accepted/ billing/adr/0001-db.md");
    assert_eq!(repo.ok("import site/adr")["imported"], 0);
    says(&repo.ok("import billing/adr")["warnings"], "status of ADR-001 differs");
}

#[test]
fn work_that_beads_kept_back_is_held_and_another_source_is_named() {
    let world = World::new();
    let repo = world.repo("repo");
    let issues = [
        json!({"id": "bd-1", "status": "blocked", "dependencies": [{"depends_on_id": "external:a:b"}]}),
        json!({"id": "bd-2", "defer_until": "2030-01-01T00:00:00Z"}),
        json!({"id": "bd-3", "defer_until": "2020-01-01T00:00:00Z"}),
    ];
    world.write("repo/.beads/issues.jsonl", issues.map(|issue| issue.to_string()).join("\n"));
    world.write("repo/docs/adr/0001-a.md", "# A");
    assert_eq!(column(&repo.ok("import .")["left_out"], "file"), ["docs/adr"]);
    assert_eq!(column(&repo.ok("list"), "state"), ["held", "held", "ready"]);
    assert_eq!(column(&repo.ok("search bd-2")["results"], "id"), ["TASK-002"]);
}

#[test]
fn a_second_import_of_a_checklist_adds_only_its_new_items() {
    let world = World::new();
    let repo = world.repo("a");
    let import = |text: &str| {
        world.write("a/specs/cart/tasks.md", text);
        repo.ok("import specs/cart/tasks.md");
    };
    import(
        "## Cart\n- [x] T001 Add the table\n- [ ] T002 [P] Add items\n- [ ] T003 [P] Sum the prices\n",
    );
    assert_eq!(column(&repo.ok("list --state done"), "id"), ["TASK-001"]);
    assert_eq!(column(&repo.ok("list --state ready"), "id"), ["TASK-002", "TASK-003"]);

    // One item is new, and has taken the number of another, whose words have changed too.
    import(
        "## Cart\r\n- [x] T001 Add the whole table\r\n- [ ] T002 [P] Add items\r\n\
         - [ ] T003 [P] Remove items (depends on T002)\r\n- [ ] T004 [P] Sum the prices\r\n",
    );
    let titles = column(&repo.ok("list --kind task"), "title");
    assert_eq!(titles[2..], ["Sum the prices", "Remove items (depends on T002)"]);
    assert_eq!(column(&repo.ok("list --state ready"), "id"), ["TASK-002", "TASK-003"]);
}

/// Writes a numbered ADR into `adr/` in the repository `repo`.
fn write_adr(world: &World, number: u32, status: &str, decision: &str) {
    let text =
        format!("# {number}. Choice {number}\n\nStatus: {status}\n\n## Decision\n\n{decision}\n");
    world.write(&format!("repo/adr/000{number}-choice.md"), text);
}

#[test]
fn force_overwrites_texts_and_keeps_what_was_decided_in_the_ledger() {
    let world = World::new();
    let repo = world.repo("repo");
    let write_all = |decision| {
        for (number, status) in [(1, "Accepted"), (2, "Accepted\nTags: old"), (3, "Proposed")] {
            write_adr(&world, number, status, decision);
        }
    };
    write_all("The first text.");
    repo.ok("import adr");
    repo.ok("supersede ADR-1 --by ADR-2");
    repo.ok("reject ADR-3 --reason 'Too risky'");
    repo.ok("tag ADR-2 security");
    repo.ok("untag ADR-2 old");
    let facts = || {
        ["ADR-1", "ADR-2", "ADR-3"].map(|id| {
            let got = repo.ok(&format!("get {id}"));
            ["status", "superseded_by", "rejected", "decided_at", "tags", "links"]
                .map(|key| got[key].clone())
        })
    };
    let before = facts();
    let tip = repo.tip();
    repo.ok("import adr --force");
    assert_eq!(repo.tip(), tip);

    write_all("The second text.");
    assert!(!repo.ok("import adr").to_string().contains("--force"));
    assert_eq!(repo.ok("import adr --force")["imported"], 3);
    assert_eq!(facts(), before);
    says(&repo.ok("get ADR-3")["body"], "The second text.");
    says(&repo.ok("get ADR-3")["body"], "Too risky");
}

#[test]
fn an_imported_decision_is_shown_without_noise_and_has_its_own_log() {
    let world = World::new();
    let repo = world.repo("repo");
    write_adr(&world, 1, "Accepted", "Files.");
    write_adr(&world, 2, "Accepted", "Queues.");
    let shown = repo.run("import adr").stdout + &repo.run("get ADR-1").stdout;
    says(&shown, "adr, active, standard depth, revision");
    assert!(!shown.contains("Old ID") && !shown.contains("gate"), "{shown}");
    let patch = repo.run("log ADR-2 -p").stdout;
    assert!(patch.contains("+Queues.") && !patch.contains("Files."), "{patch}");
}

#[test]
fn an_embedded_picture_is_stored_as_a_picture_even_if_it_is_larger_than_a_body() {
    let world = World::new();
    let repo = world.repo("repo");
    let data = format!("R0lGODlh{}", "AAAA".repeat(800_000));
    write_adr(&world, 1, "Accepted", &format!("![][a]\n\n[a]: <data:image/gif;base64,{data}>"));
    repo.ok("import adr");
    says(&repo.ok("get ADR-1")["body"], "[a]: <../pictures/embedded-");
    assert_eq!(repo.sh("cat .forgeplan/pictures/*.gif | wc -c").trim(), "2400006");
}

#[test]
fn assigned_work_goes_only_to_its_assignee() {
    let world = World::new();
    let repo = world.repo("repo");
    world.write("backlog/tasks/task-1 - Sign.md", "---\nstatus: To Do\nassignee: ['@ana']\n---\n");
    world.write("issues.jsonl", json!({"id": "bd-2", "assignee": "Ben"}).to_string());
    assert_eq!(repo.ok("import ../backlog")["assigned"], json!(["TASK-001"]));
    assert_eq!(repo.ok("import ../issues.jsonl")["assigned"], json!(["TASK-002"]));
    assert_eq!(repo.ok("next --agent ben")["id"], "TASK-002");
    assert_eq!(repo.ok("next --agent ana")["id"], "TASK-001");
}

#[test]
fn a_checklist_is_known_again_with_repeated_titles_and_in_another_folder() {
    let world = World::new();
    let repo = world.repo("a");
    let import = |file: &str, parts: &[&str]| {
        let section = |(n, part)| {
            format!("## {n}. {part}\n- [ ] {n}.1 Build the {part}\n- [ ] {n}.2 Write tests\n")
        };
        world.write(&format!("a/{file}"), String::from_iter((1..).zip(parts).map(section)));
        repo.ok(&format!("import {file}"))["imported"].clone()
    };
    assert_eq!(import("cart/tasks.md", &["server", "page"]), 4);
    assert_eq!(import("cart/tasks.md", &["table", "server", "page"]), 2);
    says(&repo.ok("get TASK-006")["body"], "1. table");
    assert_eq!(import("archive/cart/tasks.md", &["table", "server", "page"]), 0);
    assert_eq!(import("search/tasks.md", &["index", "ranking", "form"]), 6);
}

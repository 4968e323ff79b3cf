//! An import never makes work or a decision of what it does not understand, and loses nothing.

use crate::prelude::*;

fn states(repo: &Repo) -> Vec<String> {
    let row = |row: &Value| {
        let standing = row["state"].as_str().or(row["status"].as_str()).unwrap();
        format!("{} {standing}", row["title"].as_str().unwrap())
    };
    let mut rows: Vec<String> = repo.ok("list").as_array().unwrap().iter().map(row).collect();
    rows.sort();
    rows
}

fn task(world: &World, project: &str, id: &str, title: &str, keys: &str) {
    let text = format!("---\nid: task-{id}\ntitle: {title}\n{keys}\n---\n\nText.\n");
    world.write(&format!("{project}/backlog/tasks/task-{id} - {title}.md"), text);
}

fn issues(world: &World, issues: &[Value]) {
    world
        .write("issues.jsonl", issues.iter().map(|issue| format!("{issue}\n")).collect::<String>());
}

fn waits(kind: &str, other: &str) -> Value {
    json!([{"depends_on_id": other, "type": kind}])
}

#[test]
fn a_backlog_is_read_by_its_own_columns() {
    let world = World::new();
    let repo = world.repo("repo");
    world.write(
        "shop/backlog/config.yml",
        "project_name: Shop\r\nstatuses: [Queued, Doing, Released]\r\n",
    );
    task(&world, "shop", "1", "Cart", "status: released");
    task(&world, "shop", "2", "Coupons", "status: Queued\ndependencies: [task-1, draft-3]");
    task(&world, "shop", "3", "Footer", "status: Doing");
    task(&world, "shop", "4", "Search", "status: Queued");
    task(&world, "shop", "4.1", "Spike", "status: Released");
    world.write(
        "shop/backlog/tasks/task-5 - Cards.md",
        "# Cards\n\n**Status:** ✅ Done (March)\n\n## Why\n",
    );
    says(&repo.ok("import ../shop")["warnings"], "'draft-3', which is not among");
    assert_eq!(
        states(&repo),
        ["Cards done", "Cart done", "Coupons ready", "Footer held", "Search ready", "Spike done"]
    );
}

#[test]
fn an_unknown_status_is_held_until_its_meaning_is_given() {
    let world = World::new();
    let repo = world.repo("repo");
    for (number, status) in [(1, "Отклонено"), (2, "採用"), (3, "採用")] {
        let text = format!(
            "# {number}. N{number}\n\n## Статус\n\n{status}\n\n## Решение\n\nМы так делаем всегда.\n"
        );
        world.write(&format!("adr/000{number}-a.md"), text);
    }
    let report = repo.run("import ../adr").stdout;
    says(&report, "Not understood: '採用' (2 records put on hold)");
    says(&report, "--status 'Отклонено=<status>'");
    assert_eq!(states(&repo), ["N1 held", "N2 held", "N3 held"]);

    repo.ok("update adr-3 --title Changed");
    repo.refused("import ../adr --status 採用=banana", "invalid_input");
    let again = repo.ok("import ../adr --status 採用=accepted --status отклонено=rejected");
    assert_eq!(again["corrected"], json!(["ADR-001", "ADR-002"]));
    assert_eq!(states(&repo), ["Changed held", "N1 deprecated", "N2 active"]);
}

#[test]
fn only_what_beads_would_offer_is_ready() {
    let world = World::new();
    let repo = world.repo("repo");
    issues(
        &world,
        &[
            json!({"id": "s-a", "title": "Gate", "issue_type": "gate"}),
            json!({"id": "s-b", "title": "Launch", "dependencies": waits("blocks", "s-a")}),
            json!({"id": "s-c", "title": "Rules", "pinned": true}),
            json!({"id": "s-d", "title": "Free", "dependencies": waits("blocks", "s-c")}),
            json!({"id": "s-e", "title": "Wisp", "ephemeral": true}),
            json!({"id": "s-f", "title": "Old", "status": "closed", "dependencies": waits("supersedes", "s-d")}),
            json!({"id": "s-g", "title": "Spawner", "status": "closed"}),
            json!({"id": "s-h", "title": "Child", "dependencies": waits("parent-child", "s-g")}),
            json!({"id": "s-i", "title": "Gather", "dependencies": waits("waits-for", "s-g")}),
            json!({"id": "s-j", "title": "Cents", "issue_type": "decision"}),
            json!({"id": "s-k", "title": "Twice", "status": "closed", "updated_at": "2026-01-06T10:00:00Z"}),
            json!({"id": "s-k", "title": "Twice", "updated_at": "2026-01-05T10:00:00Z"}),
        ],
    );
    assert_eq!(
        column(&repo.ok("import ../issues.jsonl")["left_out"], "file"),
        ["line 5 (s-e)", "line 12 (s-k)"]
    );
    let wanted = "Cents active, Child ready, Free ready, Gate held, Gather blocked, Launch blocked, \
                  Old superseded, Rules active, Spawner done, Twice done";
    assert_eq!(states(&repo).join(", "), wanted);
}

#[test]
fn a_second_import_brings_what_is_new_and_leaves_another_source_alone() {
    let world = World::new();
    let repo = world.repo("repo");
    for project in ["api", "web"] {
        task(&world, project, "1", project, "status: To Do\ncreated_date: 2026-01-05");
        repo.ok(&format!("import ../{project} --force"));
    }
    assert_eq!(states(&repo), ["api ready", "web ready"]);

    let said =
        |text: &str| json!({"author": "kim", "text": text, "created_at": "2026-01-05T10:00:00Z"});
    for comments in [vec![said("First")], vec![said("First"), said("Second")]] {
        let list = json!([{"id": "s-a", "title": "Cards", "comments": comments}]);
        world.write("issues.json", format!("{list:#}"));
        assert_eq!(repo.ok("import ../issues.json")["comments_imported"], 1);
    }
    assert_eq!(column(&repo.ok("get task-3")["comments"], "text"), ["First", "Second"]);

    world.write("repo/adr/0001-db.md", "# Database\n\nStatus: Accepted\n");
    repo.ok("import adr");
    repo.sh("mv adr/0001-db.md adr/0001-database.md");
    assert_eq!(repo.ok("import adr")["imported"], 0);
}

#[test]
fn a_project_s_settings_name_its_folders_and_links_between_them_lead_on() {
    let world = World::new();
    let repo = world.repo("repo");
    world.write(
        "repo/.log4brains.yml",
        "project:\n  adrFolder: ./docs/adr\n  packages:\n    - {adrFolder: ./api/adr}\n",
    );
    world.write("repo/ROADMAP.md", "# Roadmap\n\nStatus: draft\n");
    let text = "# Poll\n\n- Status: accepted\n- Tags: web build\n\n[Why](../../api/adr/20260106-queues.md#the-reason)\n";
    world.write("repo/docs/adr/20260105-poll.md", text);
    world.write(
        "repo/api/adr/20260106-queues.md",
        "# Queues\n\n- Status: accepted\n\n## The reason\n",
    );
    repo.ok("import .");
    assert_eq!(states(&repo), ["Poll active", "Queues active"]);
    assert_eq!(repo.ok("get adr-1")["tags"], json!(["web", "build"]));
    repo.all("site -o ../site\nexport --folder -o ../export");
    says(world.read("site/artifacts/ADR-001.html"), "href=\"ADR-002.html#section-the-reason\"");
    for folder in [".forgeplan", "../export"] {
        repo.sh(&format!("cd {folder}/adrs; grep -qF '(../adrs/adr-002-queues.md#the-reason)' *001*; test -f adr-002-queues.md"));
    }

    world.write("other/.adr-dir", "notes/why\n");
    world.write("other/notes/why/0007-cents.md", "# Cents\n\nStatus: Accepted\n");
    world.write("other/ROADMAP.md", "# Roadmap\n\nStatus: draft\n");
    assert_eq!(repo.ok("import ../other")["imported"], 1);
}

#[test]
fn titles_statuses_numbers_and_dates_are_found_however_a_record_is_laid_out() {
    let world = World::new();
    let repo = world.repo("repo");
    for (name, text) in [
        (
            "0001-cache",
            "# Cache\n\n- Status: rejected\n- Date: 2024-03-05\n\n# Context\n\nSlow.\n\n# Decision\n\nCache.\n",
        ),
        (
            "0002-lazy-loading",
            "- Start Date: 2021-04-06\n\n# Summary\n\nLoad pages late.\n\n# Motivation\n\nSlow.\n",
        ),
        ("ENG-ADR-0007-calls", "# Calls\n\nStatus: Accepted\n"),
        (
            "0008-retry",
            "# Retry\n\nStatus: Accepted. Supersedes the retry rule of [7](ENG-ADR-0007-calls.md).\n",
        ),
    ] {
        world.write(&format!("repo/adr/{name}.md"), text);
    }
    repo.sh("git add adr; GIT_AUTHOR_DATE=2020-02-02T00:00:00Z git commit -qm Decide");
    repo.ok("import adr");
    assert_eq!(
        states(&repo),
        ["Cache deprecated", "Calls active", "Retry active", "lazy loading proposed"]
    );
    let date =
        |id: &str| repo.ok(&format!("get {id}"))["created_at"].as_str().unwrap()[..10].to_owned();
    assert_eq!(["adr-1", "adr-2", "adr-7"].map(date), ["2024-03-05", "2021-04-06", "2020-02-02"]);
}

#[test]
fn what_cannot_be_read_is_named_and_a_long_report_is_grouped() {
    let world = World::new();
    let repo = world.repo("repo");
    world.write("rst/0001-queue.rst", "Queue\n=====\n");
    says(&repo.refused("import ../rst", "invalid_input")["message"], "only Markdown");
    world.write("dolt/.beads/config.yaml", "");
    says(&repo.refused("import ../dolt", "invalid_input")["_next_action"], "bd export");
    for number in 1..=200 {
        task(
            &world,
            "big",
            &format!("1.{number}"),
            "Task",
            "status: Odd\ndependencies: [task-999]",
        );
    }
    let report = repo.run("import ../big");
    assert!(report.stdout.lines().count() + report.stderr.lines().count() < 40, "{report:?}");
}

#[test]
fn forgeplan_s_links_and_dates_keep_their_meaning() {
    let world = World::new();
    let repo = world.repo("repo");
    for (id, keys, body) in [
        ("RFC-001", "status: superseded\nlinks: [{target: RFC-002, relation: supersedes}]", "Old."),
        ("RFC-002", "status: active", "---\nid: RFC-002\ncreated: 2026-03-01\n---\n\nNew."),
        ("RFC-003", "status: draft\nslug: rfc-carts", "Carts."),
        ("RFC-004", "status: draft\nlinks: [{target: RFC-003, relation: references}]", "Cites."),
        ("RFC-005", "status: draft\nlinks: [{target: rfc-carts, relation: based_on}]", "Waits."),
    ] {
        world.write(
            &format!("old/rfcs/{id}-a.md"),
            format!("---\nid: {id}\nkind: rfc\ntitle: {id}\n{keys}\n---\n\n{body}\n"),
        );
    }
    repo.ok("import ../old");
    assert_eq!(states(&repo)[2..], ["RFC-003 ready", "RFC-004 ready", "RFC-005 blocked"]);
    let old = repo.ok("get rfc-1");
    let new = repo.ok("get rfc-2");
    assert_eq!(
        (&old["superseded_by"], &new["links"][0]["target"]),
        (&json!("RFC-002"), &json!("RFC-001"))
    );
    assert_eq!(new["created_at"], "2026-03-01T00:00:00Z");
}

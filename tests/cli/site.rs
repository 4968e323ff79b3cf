//! `site`, and the other folder that is brought up to date: that of `export`.

use crate::prelude::*;

#[test]
fn a_page_has_the_body_links_both_ways_the_thread_and_the_history() {
    let world = World::new();
    let repo = world.repo("a");
    repo.decision("Sessions");
    repo.ok("new rfc Rotation --parent adr-1 --body '<!-- guidance -->\n\nAs **ADR-001** says.'");
    repo.ok("update adr-1 --title 'Stored sessions' -m 'Say where'");
    repo.ok_as("Ben", "comment adr-1 'Is it *safe*?' --approve");
    assert_eq!(repo.ok("site --output ../site")["artifacts"], 2);

    let decision = world.read("site/artifacts/ADR-001.html");
    for part in [
        "<h1>Stored sessions</h1>",
        ">Context</h2>",
        "Basis of",
        "href=\"RFC-001.html\"",
        "Is it *safe*?",
        "Say where",
        "Approved by",
    ] {
        says(&decision, part);
    }
    let proposal = world.read("site/artifacts/RFC-001.html");
    says(&proposal, "<strong><a href=\"ADR-001.html\">ADR-001</a></strong>");
    assert!(!proposal.contains("guidance"));
}

#[test]
fn a_page_says_what_the_commands_say() {
    let world = World::new();
    let repo = world.repo("a");
    let page = |id: &str| {
        repo.ok("site -o ../site");
        world.read(&format!("site/artifacts/{id}.html"))
    };
    ["Old", "Rejected", "New"].into_iter().for_each(|title| _ = repo.decision(title));
    repo.ok("comment adr-1 --approve");
    repo.ok_as("Ben", "comment adr-1 --approve");
    repo.ok_as("Cy", "comment adr-1 --approve");
    repo.ok("update adr-1 --title Older --valid-until 2026-04-27");
    repo.ok_as("Cy", "comment adr-1 --approve");
    repo.ok("accept adr-1");
    repo.ok("link adr-2 adr-1 --relation supersedes");
    world.advance(3 * 24 * 60);
    let in_force = page("ADR-001");
    assert!(!in_force.contains("uperseded by") && !in_force.contains(">active<"));
    for word in ["stale", "own approval", "lapsed approval", "earlier approval", "approved"] {
        assert_eq!(in_force.matches(&format!(">{word}</span>")).count(), 1, "{word}");
    }

    repo.ok("reject adr-2 --reason No");
    repo.ok_as("Cy", "comment adr-3 --approve");
    repo.all("accept adr-3\nsupersede adr-1 --by adr-3");
    says(page("ADR-001").replace('\n', ""), "was superseded by <a href=\"ADR-003.html\">");
}

#[test]
fn the_timeline_has_renewals_and_what_was_said_after_a_claim_ran_out() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task One --claim");
    world.advance(5);
    repo.ok("claim task-1 --ttl 10 --note halfway");
    world.advance(60);
    repo.ok("release task-1 --note 'too late'");
    repo.ok("report -o ../report.html");
    let report = world.read("report.html");
    says(
        &report,
        r#""steps":[["2026-04-26T10:05:00Z","renew"],["2026-04-26T11:05:00Z","release"]]"#,
    );
    says(&report, r#""at":"2026-04-26T11:05:00Z","text":"too late""#);
}

#[test]
fn pages_from_an_old_mirror_carry_its_date() {
    let world = World::new();
    let (_remote, [clone]) = world.team();
    clone.ok("new task One");
    world.advance(19 * 24 * 60);
    clone.sh("mv ../remote.git ../away.git");
    clone.ok("site -o ../site");
    clone.ok("report -o ../report.html");
    for file in ["site/age.js", "report.html"] {
        says(world.read(file), &format!("Date.parse(\"{START}\")"));
        says(world.read(file), "the remote was not read");
    }
}

#[test]
fn a_diagram_is_drawn_or_else_shown_as_code() {
    let world = World::new();
    let repo = world.repo("a");
    let deep = format!(
        "flowchart LR\n{}A\n{}",
        (0..5000).map(|n| format!("subgraph s{n}\n")).collect::<String>(),
        "end\n".repeat(5000)
    );
    for (code, is_drawn) in
        [("sequenceDiagram\n  A->>B: <hello>", true), ("not mermaid", false), (&deep, false)]
    {
        let file = world.write("body.md", format!("```mermaid\n{code}\n```"));
        let id = repo.ok(&format!("new note Plan --body @{file}"))["id"].clone();
        repo.ok("site -o ../site");
        let page = world.read(&format!("site/artifacts/{}.html", id.as_str().unwrap()));
        assert_eq!(page.contains("<img src=\"data:image/svg+xml"), is_drawn);
        says(page, code.lines().next().unwrap());
    }
}

#[test]
fn ledger_text_stays_text_on_every_page() {
    let world = World::new();
    let repo = world.repo("a");
    let markup = "\"></script><img src=x onerror=alert(1)>";
    let body = format!("{markup}\n\n[a](javascript:alert(1)) <iframe>");
    repo.ok(&format!("new adr '{markup}' --tag '<img>' --files '<img>' --body '{body}'"));
    repo.ok(&format!("claim adr-1 --agent '<img>' --note '{markup}'"));
    repo.ok(&format!("comment adr-1 '{body}'"));
    repo.ok("site -o ../site");
    repo.ok("report -o ../site/report.html");
    for page in ["index", "board", "timeline", "report", "artifacts/ADR-001"] {
        let html = world.read(&format!("site/{page}.html"));
        says(&html, "onerror");
        for forbidden in ["<img", "<iframe", "=\"javascript:", "http:", "https:"] {
            assert!(!html.contains(forbidden), "{page} has {forbidden}");
        }
    }
}

#[test]
fn a_second_run_changes_only_what_is_ours() {
    for (command, page) in [
        ("site -o ../out", "out/artifacts/NOTE-00N.html"),
        ("export --folder --update -o ../out", "out/notes/note-00N-aside.md"),
    ] {
        let world = World::new();
        let repo = world.repo("a");
        let page = |number: usize| page.replace("00N", &format!("00{number}"));
        (0..4).for_each(|_| _ = repo.ok("new note Aside --body Text. --allow-duplicate"));
        world.write("out/CNAME", "theirs");
        repo.ok(command);
        assert_eq!(repo.ok(command)["files_written"], 0);

        repo.ok("delete note-1 --yes");
        repo.ok("delete note-2 --yes");
        repo.ok("update note-3 --body Newer.");
        world.write(&page(2), "edited by hand");
        world.write(&page(3), world.read(&page(3)).replace('\n', "\r\n"));
        assert_eq!(repo.ok(command)["files_removed"], 1);
        assert!(!world.path(&page(1)).exists());
        assert_eq!([world.read(&page(2)), world.read("out/CNAME")], ["edited by hand", "theirs"]);
        says(world.read(&page(3)), "Newer.");

        world.write(&page(4), "edited by hand");
        says(&repo.refused(command, "check_failed")["message"], &page(4)["out/".len()..]);
        assert_eq!(world.read(&page(4)), "edited by hand");
    }
}

#[test]
fn a_site_and_an_export_share_a_folder_and_imported_records_link_to_each_other() {
    let world = World::new();
    let repo = world.repo("a");
    world.write("adr/0001-old.md", "# Old\n\nStatus: Accepted\n\nSee [the next](0002-new.md).");
    world.write("adr/0002-new.md", "# New\n\nStatus: Accepted");
    repo.ok("import ../adr");
    repo.ok("export --folder -o ../out");
    assert_eq!(repo.ok("site -o ../out")["files_removed"], 0);
    says(world.read("out/artifacts/ADR-001.html"), "<a href=\"ADR-002.html\">the next</a>");
}

#[test]
fn the_list_of_files_leads_to_nothing_outside_the_folder() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("site -o ../out");
    repo.sh("cp ../out/site.css ../mine.css; cd ../out; sed -n 's|site.css|../mine.css|p' .forgeplan-site >> .forgeplan-site");
    assert_eq!(repo.ok("site -o ../out")["files_removed"], 0);
    assert!(world.path("mine.css").exists());
}

#[test]
fn an_exported_folder_has_an_index_and_imports_whole() {
    let world = World::new();
    let repo = world.repo("a");
    repo.decision("Cookies | [not](tokens)");
    repo.ok("export --folder -o docs/plan");
    says(
        world.read("a/docs/plan/README.md"),
        r"| [ADR-001](adrs/adr-001-cookies-not-tokens.md) | Cookies \| \[not\](tokens) | draft | 2026-04-26 |",
    );
    repo.follow(&repo.refused("export --folder -o docs/plan", "invalid_input"));
    assert_eq!(world.repo("b").ok("import ../a/docs/plan")["warnings"], json!([]));
}

#[test]
#[ignore = "needs Chromium and Playwright; .ci/run installs them"]
fn a_reader_clicks_through_two_weeks_in_a_browser() {
    let world = World::new();
    let repo = world.repo("shop");
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli");
    repo.ok("report -o ../empty.html");
    repo.sh(&format!("sh {tests}/fortnight.sh"));
    let report = repo.ok("report -o ../report.html");
    assert_eq!((&report["artifacts"], &report["claims"]), (&json!(331), &json!(287)));
    repo.ok("site -o ../served/under/a/path");
    let moved = world.repo("moved");
    let issues = ["bd-7", "bd-8"].map(|id| json!({ "id": id, "title": id, "status": "open" }));
    world.write("moved/.beads/issues.jsonl", format!("{}\n{}\n", issues[0], issues[1]));
    moved.ok("import .beads/issues.jsonl");
    moved.ok("site -o ../served/moved");
    let python = std::env::var("FORGEPLAN_TEST_PYTHON").unwrap();
    repo.sh(&format!("{python} -B {tests}/browser/static.py $WORLD"));
}

//! `web`: its door and its actions over plain HTTP, and then two people in Chromium.

use crate::prelude::*;
use crate::support::web::Server;

#[test]
fn nothing_is_answered_without_the_token_or_from_elsewhere() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new note Secret --body Text.");
    let server = Server::start(&repo);
    let Server { host, cookie, token, .. } = &server;
    let port = host.strip_prefix("127.0.0.1:").unwrap();
    let origin = format!("http://{host}");
    let before = repo.tip();
    let action_request =
        json!({ "key": "1", "arguments": { "id": "note-1", "text": "Hello" } }).to_string();

    for line in
        ["GET /index.html", "GET /site.css", "GET /pulse", "GET /?token=guess", "POST /do/comment"]
    {
        for wrong in [String::new(), format!("{cookie}0"), format!("forgeplan-{port}={token}")] {
            let headers = [("Host", &**host), ("Origin", &origin), ("Cookie", &wrong)];
            assert_eq!(server.send(line, &headers, &action_request).status, 401, "{line}");
        }
    }
    for other in [
        format!("localhost:{port}"),
        format!("127.0.0.1.example.invalid:{port}"),
        "127.0.0.1".into(),
    ] {
        for line in ["GET /index.html".into(), format!("GET /?token={token}")] {
            assert_eq!(server.send(&line, &[("Host", &other), ("Cookie", cookie)], "").status, 403);
        }
    }
    for other in
        ["null", "http://127.0.0.1:1", &format!("https://{host}"), &format!("{origin}.invalid")]
    {
        let headers = [("Host", &**host), ("Origin", other), ("Cookie", cookie)];
        assert_eq!(
            server.send("POST /do/comment", &headers, &action_request).status,
            403,
            "{other}"
        );
    }
    assert_eq!(
        server
            .send("POST /do/comment", &[("Host", host), ("Cookie", cookie)], &action_request)
            .status,
        403
    );
    assert_eq!(server.ask("POST /picture?name=a.png", &"x".repeat((6 << 20) + 1)).status, 413);
    for path in
        ["../Cargo.toml", "artifacts/../../.git/config", "artifacts/NOTE-002.html", "words.js"]
    {
        assert_eq!(server.ask(&format!("GET /{path}"), "").status, 404, "{path}");
    }
    assert_eq!(repo.tip(), before);

    let answer = server.ask("GET /index.html", "");
    says(&answer.body, "Secret");
    says(&answer.head, "content-security-policy: default-src 'none'; script-src 'self';");
    says(
        &repo.refused(&format!("web --port {port}"), "invalid_input")["message"],
        "could not listen",
    );
}

#[test]
fn the_browser_that_is_started_gets_a_token_that_works_once() {
    let world = World::new();
    let repo = world.repo("a");
    let browser =
        world.script("browser", "echo \"$1\" > $WORLD/opening; mv $WORLD/opening $WORLD/opened");
    let child = repo.command("web").env("BROWSER", browser).spawn().unwrap();
    until("a browser was started", || world.path("opened").exists());
    let opened = world.read("opened");
    let (host, path) = opened.trim()["http://".len()..].split_once('/').unwrap();
    let server = Server { child, host: host.into(), token: String::new(), cookie: String::new() };
    let statuses =
        [(); 2].map(|()| server.send(&format!("GET /{path}"), &[("Host", host)], "").status);
    assert_eq!(statuses, [303, 401]);
}

#[test]
fn an_action_is_stored_once_and_only_with_the_arguments_that_a_page_has() {
    let world = World::new();
    let repo = world.repo("a");
    repo.decision("Sessions");
    let server = Server::start(&repo);
    let nothing = &json!({});
    let commits = repo.commits();
    let comment = json!({ "id": "adr-1", "text": "Why?" });
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                assert_eq!(server.act("comment", "1", comment.clone(), nothing)["id"], "ADR-001")
            });
        }
    });
    drop(server);
    let server = Server::start(&repo);
    assert_eq!(server.act("comment", "1", comment, nothing)["id"], "ADR-001");
    for (action, arguments, error) in [
        ("delete", json!({ "id": "adr-1" }), "not_found"),
        ("accept", json!({ "id": "adr-1", "force": true }), "invalid_input"),
        ("update", json!({ "id": "adr-1", "attach": ["README.md"] }), "invalid_input"),
        ("comment", json!({ "id": "adr-1", "text": "Hi", "agent": "Ben" }), "invalid_input"),
        ("comment", json!({ "id": "adr-1", "approve": true }), "invalid_input"),
    ] {
        assert_eq!(server.act(action, "2", arguments, nothing)["error"], error, "{action}");
    }
    assert_eq!(repo.commits(), commits + 1);
}

#[test]
fn a_page_acts_on_the_text_that_it_shows_and_never_on_a_working_file() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("config gate.evidence false");
    repo.ok_as("Ben", "new note Plan --body First.");
    let server = Server::start(&repo);
    let shown = server.shown("NOTE-001");
    repo.ok_as("Ben", "update note-1 --body Second.");
    // Another tab, or the command line, having read the new text does not vouch for this page.
    let current = server.shown("NOTE-001");
    let file = repo.ok("get note-1")["path"].clone();
    let approval = json!({ "id": "note-1", "approve": true });
    assert_eq!(server.act("comment", "1", approval.clone(), &shown)["error"], "conflict");
    assert_eq!(server.act("accept", "2", json!({ "id": "note-1" }), &shown)["error"], "conflict");

    let file = format!("a/{}", file.as_str().unwrap());
    world.write(&file, world.read(&file) + "\nHalf a thought.\n");
    let page = server.page("artifacts/NOTE-001.html");
    assert!(page.contains("edits that are not recorded") && !page.contains("Half a thought"));
    assert_eq!(server.act("comment", "1", approval, &current)["error"], Value::Null);
    assert_eq!(
        server.act("accept", "2", json!({ "id": "note-1" }), &current)["error"],
        Value::Null
    );
    assert!(!repo.git(&format!("log -p {REF}")).contains("Half a thought"));
    says(world.read(&file), "Half a thought");
}

#[test]
fn an_edit_merges_with_what_was_written_since_it_began() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new note Plan --body 'One.\n\nTwo.\n\nThree.'");
    let server = Server::start(&repo);
    let shown = json!({ "body": repo.ok("get note-1")["body"] });
    let revision =
        repo.ok("update note-1 --body 'Theirs.\n\nTwo.\n\nAlso theirs.'")["revision"].clone();
    let mut edit =
        json!({ "id": "note-1", "body": "Mine.\n\nTwo.\n\nThree.", "if_revision": revision });
    says(&server.act("update", "1", edit.clone(), &shown)["conflict"], "Theirs.");
    edit["resolve"] = "mine".into();
    server.act("update", "1", edit, &shown);
    assert_eq!(repo.ok("get note-1")["body"], "Mine.\n\nTwo.\n\nAlso theirs.\n");
}

#[test]
fn a_clone_that_starts_before_there_is_a_ledger_joins_it_later() {
    let world = World::new();
    world.remote();
    let ana = world.clone("ana");
    let ben = world.clone("ben");
    let server = Server::start(&ben);
    says(server.page("inbox.html"), "Nothing needs");
    ana.sh("forgeplan init --remote origin; forgeplan new note Welcome");
    until("the page has it", || server.page("pulse").contains(&ana.tip()));
    says(server.page("index.html"), "Welcome");
}

#[test]
fn every_live_page_keeps_ledger_text_as_text() {
    let world = World::new();
    let repo = world.repo("a");
    let markup = "\"></textarea></script><img src=x onerror=alert(1)>";
    repo.ok(&format!("new epic '{markup}' --body '{markup}' --agent '<img>'"));
    repo.ok(&format!("new task '{markup}' --in epic-1 --body '## {markup}'"));
    repo.ok(&format!("update task-1 --hold '{markup}' --assign '<img>' -m '{markup}'"));
    repo.ok_as("Ben", &format!("comment task-1 '{markup}' --on 'img src'"));
    let server = Server::start(&repo);
    let folders = ["artifacts", "edit", "last-change", "since-review", "history"];
    let of_the_task = folders.map(|folder| format!("{folder}/TASK-001"));
    let others = ["inbox", "index", "board", "timeline", "new", "artifacts/EPIC-001"];
    for path in of_the_task.iter().map(String::as_str).chain(others) {
        let page = server.page(&format!("{path}.html"));
        assert!(page.contains("onerror") && !page.contains("<img"), "{path}");
    }
}

#[test]
#[ignore = "needs Chromium and Playwright; .ci/run installs them"]
fn two_people_review_and_run_a_plan_in_their_browsers() {
    let world = World::new();
    let (_remote, [ana, ben]) = world.team();
    ben.belongs_to("Ben");
    for (clone, name) in [(&ana, "Ana"), (&ben, "Ben")] {
        let key = world.path(name).display().to_string();
        clone.sh(&format!(
            "ssh-keygen -q -t ed25519 -N '' -f {key}; git config user.signingkey {key}"
        ));
        ana.ok(&format!("key add {name} {key}.pub"));
    }
    let python = std::env::var("FORGEPLAN_TEST_PYTHON").unwrap();
    let pictures = std::env::var("FORGEPLAN_TEST_SCREENSHOTS").unwrap_or_default();
    ana.sh(&format!(
        "{python} -B {}/tests/cli/browser/live.py $WORLD {pictures}",
        env!("CARGO_MANIFEST_DIR")
    ));
}

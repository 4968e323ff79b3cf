use crate::prelude::*;

#[test]
fn number_counter_and_file_are_one_commit() {
    let world = World::new();
    let repo = world.repo("a");
    let before = repo.checkout();
    let made = repo.ok("new PRD 'Authentication system'");
    assert_eq!(
        (&made["id"], &made["kind"], &made["status"], &made["scope"]),
        (&json!("PRD-001"), &json!("prd"), &json!("draft"), &json!("local"))
    );
    assert_eq!(made["path"], ".forgeplan/prds/prd-001-authentication-system.md");
    assert!(
        made["body"]
            .as_str()
            .unwrap()
            .starts_with("# PRD-001: Authentication system\n\n## Problem\n")
    );
    assert_eq!(repo.commits(), 1);
    assert_eq!(
        repo.git(&format!("show {REF}:.forgeplan/ledger.yaml")),
        "format: 2\ncounters:\n  prd: 1\nsettings: {}\nfeatures:\n  read: []\n  write: []"
    );
    assert_eq!(
        repo.sh("cat .forgeplan/prds/*"),
        repo.git(&format!("show {REF}:{}", made["path"].as_str().unwrap()))
    );
    assert_eq!(repo.checkout(), before);
}

#[test]
fn every_kind_has_its_prefix_and_folder() {
    let world = World::new();
    let repo = world.repo("a");
    let kinds = "prd:prds/prd epic:epics/epic spec:specs/spec rfc:rfcs/rfc adr:adrs/adr \
                 problem:problems/prob solution:solutions/sol evidence:evidence/evid \
                 note:notes/note refresh:refresh/ref";
    for (kind, place) in kinds.split(' ').map(|pair| pair.split_once(':').unwrap()) {
        assert_eq!(
            repo.ok(&format!("new {kind} Title"))["path"],
            format!(".forgeplan/{place}-001-title.md")
        );
    }
    assert_eq!(repo.ok("blindspots")["total_blind_spots"], 10);
}

#[test]
fn flags_shape_the_artifact() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Parent");
    let body = world.write("body.md", "\u{feff}From a\r\nfile");
    let made = repo.ok(&format!(
        "new rfc Child --parent prd-1 --depth deep --tag 'Two Words' --tag x --claim --agent w \
         --body @{body}"
    ));
    assert_eq!((repo.commits(), &made["claim"]["agent_id"]), (2, &json!("w")));
    let got = repo.ok("get rfc-1");
    assert_eq!(got["links"], json!([{ "target": "PRD-001", "relation": "based_on" }]));
    assert_eq!(
        (&got["depth"], &got["tags"], &got["body"]),
        (&json!("deep"), &json!(["two-words", "x"]), &json!("From a\nfile\n"))
    );
    repo.sh("echo piped | forgeplan new evidence Proof --parent prd-1 --body -");
    let got = repo.ok("get evid-1");
    assert_eq!(
        (&got["links"][0]["relation"], &got["body"]),
        (&json!("informs"), &json!("piped\n"))
    );
    assert_eq!(repo.ok("new prd Other --dry-run")["id"], "PRD-002");
    repo.refused("new rfc Orphan --parent prd-9", "not_found");
    assert_eq!(repo.commits(), 3);
    repo.ok("claim prd-2 --agent early");
    assert_eq!(repo.ok("new prd Later --claim")["id"], "PRD-003");
}

#[test]
fn a_near_duplicate_only_warns() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd 'Rate limiting for the public API'");
    assert_eq!(
        column(&repo.ok("new prd 'rate limiting for the public api!'")["warnings"], "id"),
        ["PRD-001"]
    );
    assert_eq!(
        repo.ok("new prd 'Rate limiting for the public API' --allow-duplicate")["warnings"],
        json!([])
    );
}

const AWKWARD_TITLES: [&str; 9] =
    ["Система входа", "認証システム", "🚀🚀", "a: b", "no", "null", "1:30", "=", "2026-01-01"];

#[test]
fn awkward_text_comes_back_exactly() {
    let world = World::new();
    let repo = world.repo("a");
    for title in AWKWARD_TITLES {
        let made = repo.ok(&format!("new note '{title}' --body '---\nabove\n---\nbelow\n'"));
        let got = repo.ok(&format!("get {}", made["id"]));
        assert_eq!(
            (&got["title"], &got["body"]),
            (&json!(title), &json!("---\nabove\n---\nbelow\n"))
        );
    }
    assert_eq!(repo.ok("get note-1")["path"], ".forgeplan/notes/note-001-sistema-vkhoda.md");
}

#[test]
#[ignore = "needs PyYAML; .ci/run installs it"]
fn a_yaml_1_1_reader_agrees_about_titles() {
    let world = World::new();
    let repo = world.repo("a");
    for title in AWKWARD_TITLES {
        let path = repo.ok(&format!("new note '{title}'"))["path"].clone();
        let script = format!(
            "import yaml; print(ascii(next(yaml.safe_load_all(open({path}, \
             encoding='utf8')))['title'] == {}))",
            json!(title)
        );
        assert_eq!(
            finish(repo.program(&crate::mcp::python()).args(["-X", "utf8", "-c", &script])).stdout,
            "True\n",
            "{title}"
        );
    }
}

#[test]
fn a_deleted_number_is_never_used_again() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd First");
    repo.refused("delete prd-1", "cancelled");
    repo.ok("delete prd-1 --yes --agent cleaner");
    assert_eq!(repo.ok("new prd Second")["id"], "PRD-002");
    says(&repo.refused("get prd-1", "not_found")["message"], "was deleted by cleaner");
}

#[test]
fn bad_input_names_its_cause_and_writes_nothing() {
    let world = World::new();
    let repo = world.repo("a");
    let huge = world.write("huge", "x".repeat(1_100_000));
    let latin = world.write("latin", b"caf\xe9");
    for (line, cause) in [
        ("new widget Title", "unknown kind 'widget'"),
        ("new prd '  '", "blank"),
        ("new prd", "kind and a title"),
        ("new prd 'two\nlines'", "one line"),
        (&format!("new prd {}", "x".repeat(257)), "256"),
        (&format!("new prd Big --body @{huge}"), "1 MiB"),
        (&format!("new prd Odd --body @{latin}"), "UTF-8"),
        ("claim ../x", "not an ID"),
        (&format!("claim {}", "X".repeat(65)), "64"),
        ("claim X --ttl-minutes 0", "1 to 1440"),
        ("claim X --ttl-minutes 1441", "1 to 1440"),
        (&format!("claim X --note {}", "x".repeat(4097)), "4 KiB"),
        ("claim X --agent 'a\u{1b}[31m'", "control"),
        ("claim", "<ID>"),
        ("list --kind widget", "unknown kind"),
    ] {
        says(&repo.refused(line, "invalid_input")["message"], cause);
    }
    assert_eq!(repo.tip(), "");
    assert_eq!(repo.run("claim ../x").stderr.lines().count(), 2);
}

#[test]
fn repositories_that_cannot_hold_a_ledger_are_named() {
    let world = World::unverified();
    world.at("plain").refused("new prd Title", "not_a_repository");
    let future = world.repo("future");
    future.sh("git config core.repositoryformatversion 1; git config extensions.novel true");
    says(&future.refused("list", "unsupported_repository")["message"], "novel");
}

/// Sixteen claims of one ID have one winner, and sixteen creations get consecutive IDs.
pub fn races(places: &[Repo]) {
    let before: Vec<String> = places.iter().map(Repo::checkout).collect();
    let place = |racer: usize| &places[racer % places.len()];
    let made =
        race((0..16).map(|racer| (place(racer), "new prd 'Same title' --timeout 300".into())));
    let mut ids = column(&json!(made), "id");
    ids.sort();
    assert_eq!(
        ids,
        (1..=16).map(|number| format!("PRD-{number:03}")).collect::<Vec<_>>(),
        "{made:?}"
    );
    let won = winners(
        &race(
            (0..16)
                .map(|racer| (place(racer), format!("claim prd-1 --agent w{racer} --timeout 300"))),
        ),
        "already_held",
    );
    assert_eq!(won.len(), 1);
    for (repo, before) in places.iter().zip(before) {
        assert_eq!(column(&repo.ok("list"), "id"), ids);
        assert_eq!(repo.ok("claims")["claims"][0]["agent_id"], won[0]["agent_id"]);
        assert_eq!(repo.checkout(), before);
    }
}

#[test]
fn races_in_one_checkout() {
    let world = World::new();
    races(&[world.repo("a")]);
}

#[test]
fn races_in_four_worktrees() {
    let world = World::new();
    let main = world.repo("a");
    main.sh(
        "git worktree add -q ../b; git worktree add -q ../c; git worktree add -q --detach ../d",
    );
    races(&["a", "b", "c", "d"].map(|name| world.at(name)));
}

#[test]
fn races_in_eight_clones() {
    let world = World::new();
    races(&world.team::<8>().1);
}

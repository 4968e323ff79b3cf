//! `export` and then `import`, as a backup.

use fastrand::Rng;

use crate::prelude::*;

const FORMS: [&str; 2] = ["../plan.json", "../plan"];

fn export(repo: &Repo) {
    repo.ok("export -o ../plan.json");
    repo.ok("export --folder --update -o ../plan");
}

/// The name and the hash of each file but the claims.
fn files(repo: &Repo) -> String {
    repo.sh(&format!("git ls-tree -r {REF} | grep -v .forgeplan/claims/"))
}

fn edit_json(world: &World, change: impl FnOnce(&mut Value)) {
    let mut export: Value = serde_json::from_str(&world.read("plan.json")).unwrap();
    change(&mut export);
    world.write("plan.json", export.to_string());
}

/// A ledger with a setting, a template, a deleted number, and a decision that Ben has approved.
fn reviewed(world: &World) -> Repo<'_> {
    let repo = world.repo("source");
    repo.decision("Queue");
    repo.ok("new task Gone");
    repo.ok("delete TASK-001 --yes");
    repo.ok("config gate.evidence false");
    repo.ok("config gate.approvals 1");
    repo.ok(&format!("template rfc {}", world.write("rfc.md", "# {{id}}\n\n## Forces\n")));
    repo.ok("comment ADR-001 'Who drains it?' --agent Ben");
    repo.ok_as("Ben", "comment ADR-001 --approve");
    export(&repo);
    repo
}

/// Any of these may be refused in the state that the others left.
fn random_step(rng: &mut Rng) -> String {
    let texts = ["Text.", "no", "- a: b\n---\n\ttab  ", "Über 🙂 #1", "\"quoted\": [x]"];
    let text = shell_words::quote(texts[rng.usize(..texts.len())]);
    let id = ["TASK-001", "TASK-002", "ADR-001", "NOTE-001", "JIRA-7"][rng.usize(..5)];
    let end = ["--done", "--review", "--failed", "--hold"][rng.usize(..4)];
    match rng.u8(..12) {
        0 => format!("new task --body={text} -- {text}"),
        1 => format!("update {id} --title=Renamed --body={text}"),
        2 => format!("comment {id} --agent Ben -- {text}"),
        3 => format!("comment {id} --approve --agent Cy"),
        4 | 5 => format!("claim {id}; forgeplan release {id} {end} --note={text}"),
        6 => format!("activate {id} --force"),
        7 => format!("deprecate {id} --reason={text}"),
        8 => format!("link {id} ADR-001; forgeplan tag {id} no"),
        9 => format!("delete {id} --yes"),
        10 => format!("config work.attempts {}", rng.u8(1..9)),
        _ => "template task ../template.md".into(),
    }
}

/// What a newer forgeplan might store, and a file that is not laid out as we would write it.
const NEWER: &str = r"mkdir -p drawings/ADR-001 risks notes templates
    printf '\377\000\r\n' > drawings/ADR-001/a.png; head -c 3000000 /dev/zero > drawings/big.png
    echo keys > README.md; echo '# Risk' > templates/risk.md
    printf -- '---\nid: RISK-001\nkind: risk\n---\nText.' > risks/risk-001-fire.md
    printf -- '---\nid: note-9\nStatus: parked # why\ndepth: vast\nteam: {a: 1}\nlinks:\n- {target: ADR-001, relation: haunts}\nlast: |+\n  x\n---\n\nText.\n' > notes/NOTE-9.md
    sed -i 's/^counters:$/counters:\n  risk: 4/; s/^  note: .*/  note: 9/' ledger.yaml; echo 'later: kept' >> ledger.yaml";

#[test]
fn any_ledger_comes_back_file_for_file() {
    for seed in 0..4 {
        let world = World::unverified();
        let mut rng = Rng::with_seed(seed);
        let source = world.repo("source");
        world.write("template.md", "# {{id}}\n\n## Steps\n");
        for kind in ["task", "task", "adr", "note"] {
            source.ok(&format!("new {kind} Start --body Text. --allow-duplicate"));
        }
        for _ in 0..20 {
            world.advance(1);
            source.sh(&format!("set +e; forgeplan {}; true", random_step(&mut rng)));
        }
        assert!(source.commits() > 10, "seed {seed} did too little");
        if seed % 2 == 0 {
            source.land(&source.forge(NEWER, ""));
        }
        export(&source);
        for (number, form) in FORMS.iter().enumerate() {
            let copy = world.repo(&format!("copy{number}"));
            assert_eq!(copy.ok(&format!("import {form}"))["left_out"], json!([]));
            assert_eq!(files(&copy), files(&source), "seed {seed}, from {form}");
            copy.ok("verify");
            let tip = copy.tip();
            assert_eq!(copy.ok(&format!("import {form}"))["left_out"], json!([]));
            assert_eq!(copy.tip(), tip);
        }
    }
}

#[test]
fn a_new_team_goes_on_where_the_old_one_stopped_also_after_an_interruption() {
    let world = World::new();
    reviewed(&world).ok("export");
    let (_, [a, b]) = world.team();
    let hook = "git log -1 --format=%s $3 | grep -qv 'from a backup'";
    let hook = world.script("remote.git/hooks/update", hook);
    a.refused("import ../plan.json", "remote_refused");
    std::fs::remove_file(hook).unwrap();
    assert_eq!(a.ok("import ../plan.json")["restored"], true);
    b.ok("activate ADR-001");
    assert_eq!(b.ok("new task Next")["id"], "TASK-002");
    says(&b.ok("template rfc")["text"], "Forces");
}

#[test]
fn a_ledger_in_use_takes_no_approval_and_no_setting() {
    let world = World::new();
    reviewed(&world);
    for (form, first, id) in
        [(FORMS[0], "config offers false", "ADR-001"), (FORMS[1], "new adr Ours", "ADR-002")]
    {
        let team = world.repo(id);
        team.ok(first);
        let settings = team.ok("config");
        let imported = team.ok(&format!("import {form} --force"));
        assert_eq!(
            column(&imported["left_out"], "file"),
            ["ledger.yaml", "templates/rfc.md", "threads/ADR-001.yaml"]
        );
        assert_eq!(column(&team.ok(&format!("get {id}"))["comments"], "kind"), ["comment"]);
        assert_eq!(
            (team.ok("config"), &team.ok("template rfc")["built_in"]),
            (settings, &json!(true))
        );
    }
}

#[test]
fn an_edit_in_the_export_is_imported_and_ends_the_approval() {
    let world = World::new();
    let source = reviewed(&world);
    source.ok("new note Aside --parent ADR-001");
    export(&source);
    edit_json(&world, |export| {
        let adr = &mut export["artifacts"][0];
        adr["title"] = "Stack".into();
        adr["body"] = adr["body"].as_str().unwrap().replace("database", "cache").into();
        export["relations"] = json!([]);
    });
    source.sh("cd ../plan; sed -i 's/database/cache/; s/title: Queue/title: Stack/' adrs/*; sed -i '/^links:/,/relation:/d' notes/*");
    for (number, form) in FORMS.iter().enumerate() {
        let copy = world.repo(&format!("copy{number}"));
        assert_eq!(copy.ok(&format!("import {form}"))["relations_imported"], 0);
        says(copy.stored("adrs/adr-001-queue.md"), "title: Stack");
        says(copy.run("activate ADR-001").stderr, "changed since Ben approved");
    }
}

#[test]
fn a_checkout_with_crlf_and_a_bom_gives_the_same_ledger() {
    let world = World::new();
    let source = reviewed(&world);
    source.sh(r"find ../plan/_ledger -type f | xargs sed -i 's/$/\r/; 1s/^/\xef\xbb\xbf/'");
    let copy = world.repo("copy");
    copy.ok("import ../plan");
    assert_eq!(files(&copy), files(&source));
}

#[test]
fn an_export_of_release_0_2_keeps_its_statuses() {
    let world = World::new();
    let source = world.repo("source");
    source.ok("new adr Queue --body '## What\n\nOne queue.'");
    source.ok("activate ADR-001 --force");
    export(&source);
    edit_json(&world, |export| {
        export.as_object_mut().unwrap().remove("files");
        export["artifacts"][0].as_object_mut().unwrap().remove("path");
    });
    let copy = world.repo("copy");
    copy.ok("import ../plan.json");
    assert_eq!(files(&copy), files(&source));
}

#[test]
fn a_ledger_in_format_1_comes_back_in_format_2() {
    let world = World::new();
    let source = world.repo("source");
    source.load("ledger-format-1.fast-export");
    export(&source);
    let copy = world.repo("copy");
    copy.ok("import ../plan.json");
    source.ok("upgrade");
    assert_eq!(files(&copy), files(&source));
}

#[test]
fn a_bad_export_writes_nothing_that_a_ledger_may_not_hold() {
    let world = World::new();
    let source = reviewed(&world);
    let copy = world.repo("copy");
    for (path, contents) in
        [("ledger.yaml", json!("[")), ("adrs", json!("")), ("a", json!({"base64": "?"}))]
    {
        source.ok("export -o ../plan.json");
        edit_json(&world, |export| export["files"][path] = contents);
        copy.refused("import ../plan.json", "invalid_input");
        assert_eq!(copy.tip(), "");
    }
    source.ok("export -o ../plan.json");
    let bad = [
        "../escape",
        "/escape",
        "a/../../escape",
        "claims/X.yaml",
        "threads/X.yaml",
        "templates/adr.md/x",
    ];
    edit_json(&world, |export| {
        bad.iter().for_each(|path| export["files"][path] = "text".into());
        export["artifacts"][0]["path"] = ".forgeplan/../adr-001-escape.md".into();
    });
    assert_eq!(column(&copy.ok("import ../plan.json")["left_out"], "file").len(), bad.len());
    assert_eq!(
        (files(&copy), copy.sh("find $WORLD -name '*escape*'")),
        (files(&source), "".into())
    );
}

#[test]
fn export_replaces_nothing_but_an_export() {
    let world = World::new();
    let repo = reviewed(&world);
    repo.sh("cd ..; truncate -s 3G huge; mkfifo pipe; echo '{\"artifacts\": []}' > theirs");
    for name in ["huge", "pipe", "theirs"] {
        let look = || repo.sh(&format!("ls -li ../{name}"));
        let before = look();
        repo.refused(&format!("export -o ../{name}"), "invalid_input");
        assert_eq!(look(), before);
    }
    world.write("plan.json", format!("\u{feff}{}", world.read("plan.json")));
    repo.ok("export -o ../plan.json");

    repo.sh("cd ../plan; rm README.md; mv ../pipe README.md");
    repo.refused("export --folder --update -o ../plan", "check_failed");
    repo.sh("test -p ../plan/README.md");
}

#[test]
fn the_fix_for_a_folder_that_is_not_empty_names_that_very_folder() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new note One");
    world.write("a/our plans/notes.txt", "Mine.");
    repo.follow(&repo.refused("export --folder --output 'our plans'", "invalid_input"));
    assert_eq!(repo.sh("ls 'our plans/notes'"), "note-001-one.md");
}

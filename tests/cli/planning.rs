use crate::client::Client;
use crate::prelude::*;

/// Each front end words its hints its own way, and only a tool repeats the IDs in a list.
fn without_hints(mut value: Value) -> Value {
    if let Some(keys) = value.as_object_mut() {
        keys.retain(|key, _| {
            key != "fix" && !key.contains("next_action") && !key.starts_with("id_")
        });
    }
    match value {
        Value::Object(keys) => {
            keys.into_iter().map(|(key, inner)| (key, without_hints(inner))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_hints).collect(),
        other => other,
    }
}

/// route, new, update, validate, reason, evidence, activate: each step as a tool and as a command.
#[test]
fn the_whole_sequence_gives_the_same_json_through_both_front_ends() {
    let world = World::new();
    let by_command = world.repo("command/a");
    let by_tool = world.repo("tool/a");
    let mut client = Client::with_all_tools(&by_tool);
    let mut both = |line: &str, mut arguments: Value| {
        let tool = line.split(' ').next().unwrap();
        arguments["agent"] = "w".into();
        let expected =
            finish(by_command.command(&format!("--json {line}")).env("FORGEPLAN_AGENT", "w"))
                .json();
        let given = client.call(tool, arguments);
        assert_eq!(without_hints(given), without_hints(expected.clone()), "{line}");
        expected
    };
    assert_eq!(
        both(
            "route 'Add rate limiting to the API'",
            json!({ "description": "Add rate limiting to the API" })
        )["depth"],
        "Standard"
    );
    both("new prd 'Rate limits'", json!({ "kind": "prd", "title": "Rate limits" }));
    both("claim prd-1 --ttl 5 --note n", json!({ "id": "prd-1", "ttl_minutes": 5, "note": "n" }));
    let failed = both("validate prd-1", json!({ "id": "prd-1" }));
    assert_eq!(failed["error"], "validation_failed");
    for section in column(&failed["results"][0]["findings"], "section")
        .iter()
        .filter(|section| *section != "null")
    {
        both(
            &format!("update prd-1 --section '{section}' --body 'Said well.'"),
            json!({ "id": "prd-1", "section": section, "body": "Said well." }),
        );
    }
    assert_eq!(both("validate prd-1", json!({ "id": "prd-1" }))["total_passed"], 1);
    let answer = crate::models::analysis();
    let file = world.write("answer.json", answer.to_string());
    assert_eq!(
        both(
            &format!("reason prd-1 --save --answer {file}"),
            json!({ "id": "prd-1", "save": true, "answer": answer })
        )["saved_as"],
        "NOTE-001"
    );
    assert_eq!(both("activate prd-1", json!({ "id": "prd-1" }))["error"], "validation_failed");
    both(
        "new evidence Load --parent prd-1 --body 'verdict: supports'",
        json!({ "kind": "evidence", "title": "Load", "parent_id": "prd-1", "body": "verdict: supports" }),
    );
    assert_eq!(both("score prd-1", json!({ "id": "prd-1" }))["r_eff"], 1.0);
    assert_eq!(both("review prd-1", json!({ "id": "prd-1" }))["can_activate"], true);
    assert_eq!(both("activate prd-1", json!({ "id": "prd-1" }))["forced"], false);
    both("tag prd-1 api", json!({ "id": "prd-1", "tags": ["api"] }));
    both(
        "link note-1 evid-1 --relation refines",
        json!({ "source": "note-1", "target": "evid-1", "relation": "refines" }),
    );
    assert_eq!(both("get prd-1", json!({ "id": "prd-1" }))["status"], "active");
    both("search well", json!({ "query": "well" }));
    both("dispatch -n 2", json!({ "agents": 2 }));
    for line in [
        "claims",
        "health",
        "blindspots",
        "graph",
        "order",
        "blocked",
        "stale",
        "next",
        "prime",
        "verify",
    ] {
        both(line, json!({}));
    }
    both("release prd-1", json!({ "id": "prd-1" }));
    assert_eq!(
        without_hints(client.call("list", json!({})))["artifacts"],
        without_hints(by_command.ok("list"))
    );
}

#[test]
fn route_goes_by_whole_words_in_two_languages() {
    let world = World::new();
    for (text, depth) in [
        ("Fix a typo in the auth docs", "Tactical"),
        ("Show the author of a post", "Tactical"),
        ("Add rate limiting to the API", "Standard"),
        ("Replace password auth with OAuth", "Deep"),
        ("Добавить шифрование платежей", "Deep"),
        ("Исправить опечатку", "Tactical"),
        ("Company-wide roadmap for the platform", "Critical"),
    ] {
        assert_eq!(world.at("nowhere").ok(&format!("route '{text}'"))["depth"], depth, "{text}");
    }
}

#[test]
fn a_stub_fails_and_a_template_filled_as_it_asks_passes() {
    let world = World::new();
    let repo = world.repo("a");
    for (kind, depth) in ["prd", "epic", "spec", "rfc", "adr"]
        .into_iter()
        .flat_map(|kind| [(kind, "standard"), (kind, "deep")])
    {
        let made = repo.ok(&format!("new {kind} {depth} --depth {depth}"));
        let id = &made["id"];
        let file = repo.path.join(made["path"].as_str().unwrap());
        let finding = &repo.refused(&format!("validate {id}"), "validation_failed")["results"][0]["findings"]
            [0];
        let text = std::fs::read_to_string(&file).unwrap();
        assert_eq!(
            text.lines().nth(finding["line"].as_u64().unwrap() as usize - 1).unwrap(),
            format!("## {}", finding["section"].as_str().unwrap())
        );
        std::fs::write(&file, text.replace("-->", "-->\n\nUnder 5 seconds.")).unwrap();
        assert_eq!(repo.ok(&format!("validate {id}"))["total_warnings"], 0, "{kind} {depth}");
    }
}

#[test]
fn comments_and_code_are_never_sections_or_fields() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new adr Hidden --body '## Контекст\nЕсть.\n\n```\n## Decision\nx\n```\n<!--\n## \
             Consequences\nx\n-->'");
    let findings = &repo.refused("validate adr-1", "validation_failed")["results"][0]["findings"];
    assert_eq!(column(findings, "rule_id")[..2], ["adr-decision", "adr-consequences"]);
    repo.ok("new evidence Untouched --parent adr-1");
    repo.evidence("adr-1", "```\nverdict: supports\n```\n<!--\nverdict: supports\n-->");
    assert_eq!(repo.ok("score adr-1")["evidence"], json!([]));
    repo.ok("validate --ci");
}

#[test]
fn scores_follow_the_worked_examples() {
    let world = World::new();
    let repo = world.repo("a");
    let score = |id: &str| {
        let scored = repo.ok(&format!("score {id}"));
        (
            scored["r_eff"].as_f64().unwrap(),
            scored["weakest_link"].as_str().unwrap_or_default().to_owned(),
        )
    };
    let mixed = repo.decision("Mixed");
    repo.evidence(&mixed, "verdict: supports\ncongruence_level: 2\nevidence_type: benchmark");
    assert_eq!(score(&mixed).0, 0.8);
    let weak = repo.evidence(&mixed, "Verdict: Weakens\ncongruence_level: 3\nevidence_type: test");
    assert_eq!(score(&mixed), (0.5, weak));

    let base = repo.decision("Base");
    let top = repo.decision("Top");
    repo.evidence(&base, "verdict: supports\ncongruence_level: 1");
    let own = repo.evidence(&top, "verdict: supports");
    repo.ok(&format!("link {top} {base} --relation based_on"));
    assert_eq!(score(&top).0, 1.0);
    repo.ok(&format!("activate {base}"));
    assert_eq!(score(&top), (0.5, base.clone()));

    let refuted = repo.evidence(&mixed, "verdict: refutes");
    [&own, &refuted]
        .iter()
        .for_each(|id| _ = repo.ok(&format!("update {id} --valid-until 2026-04-26")));
    assert_eq!(score(&top).0, 0.5, "a day counts to its end");
    world.advance(24 * 60);
    assert_eq!((score(&top).0, score(&mixed).0), (0.1, 0.0));
    assert_eq!(column(&repo.ok("stale")["stale"], "id"), [own, refuted]);

    repo.ok("new epic Unproven");
    repo.ok("activate epic-1 --force");
    repo.ok(&format!("link {base} epic-1 --relation refines"));
    assert_eq!(score(&base), (0.0, "EPIC-001".into()));
}

#[test]
fn no_route_gets_round_the_gate() {
    let world = World::new();
    let repo = world.repo("a");
    let old = repo.decision("Old");
    let new = repo.decision("New");
    repo.ok("new note Aside");
    repo.ok("link adr-1 note-1");
    for line in [
        "activate adr-1",
        "update adr-1 --status active",
        "renew adr-1 --reason r --until 2030-01-01",
    ] {
        says(&repo.refused(line, "validation_failed")["message"], "no evidence");
    }
    repo.ok("new evidence Trial --parent adr-1");
    repo.edit(&repo.file_of("evid-1"), "verdict:\n", "verdict: supports\n");
    assert_eq!(repo.ok("review adr-1")["_next_action"], "forgeplan update EVID-001");
    repo.ok("sync");
    repo.refused("supersede adr-1 --by adr-2", "invalid_transition");
    repo.ok("activate adr-1");
    assert_eq!(repo.ok("activate adr-2 --force")["forced"], true);
    assert_eq!(repo.ok("log -n 1")["entries"][0]["forced"], true);
    repo.ok("renew adr-1 --reason 'Still true' --until 2030-01-01");
    repo.ok(&format!("supersede {old} --by {new}"));
    assert_eq!(
        repo.ok("get adr-2")["links"],
        json!([{ "target": "ADR-001", "relation": "supersedes" }])
    );
    repo.refused("activate adr-1 --force", "invalid_transition");
    repo.ok("deprecate note-1 --reason Moot");
    assert_eq!(column(&repo.ok("list"), "status"), ["superseded", "active", "draft", "deprecated"]);
}

#[test]
fn links_order_work_and_refuse_cycles() {
    let world = World::new();
    let repo = world.repo("a");
    [
        "new rfc 'Say \"<b>\"'",
        "new rfc Two",
        "new prd Three",
        "link rfc-1 rfc-2 --relation Based-On",
        "link rfc-2 prd-1 --relation refines",
    ]
    .iter()
    .for_each(|line| _ = repo.ok(line));
    assert_eq!(
        repo.refused("link prd-1 rfc-1 --relation based_on", "cycle")["path"],
        json!(["PRD-001", "RFC-001", "RFC-002", "PRD-001"])
    );
    assert_eq!(repo.ok("order")["order"], json!(["PRD-001", "RFC-002", "RFC-001"]));
    assert_eq!(repo.ok("blocked rfc-1")["blocked"], true);
    assert_eq!(repo.ok("tree")[0]["children"][0]["children"][0]["id"], "RFC-001");
    says(repo.run("graph").stdout, "n1[\"RFC-001: Say #34;#60;b#62;#34;\"]");
    repo.ok("unlink rfc-1 rfc-2");
    repo.refused("unlink rfc-1 rfc-2", "not_found");
    assert_eq!(repo.ok("blocked")["ready"], json!(["PRD-001", "RFC-001"]));
}

#[test]
fn health_counts_stubs_and_unproven_decisions() {
    let world = World::new();
    let repo = world.repo("a");
    assert_eq!(repo.ok("health --strict")["verdict"], "empty");
    repo.ok("new prd Stub --claim");
    repo.ok(&format!("activate {} --force", repo.decision("Unproven")));
    let health = repo.ok("health");
    assert_eq!(
        (column(&health["blind_spots"], "id"), &health["active_claim_count"]),
        (vec!["PRD-001".into(), "ADR-001".into()], &json!(1))
    );
    assert_eq!(
        (&health["verdict"], &health["orphans"]),
        (&json!("needs_attention"), &json!(["PRD-001"]))
    );
    repo.refused("health --ci", "check_failed");
    repo.ok("health --ci --fail-on orphans=2,blind_spots=2");
    repo.ok("delete prd-1 --yes");
    repo.evidence("adr-1", "verdict: supports\n\nIt held.");
    assert_eq!(repo.ok("health --strict")["verdict"], "healthy");
}

#[test]
fn search_ranks_and_shows_the_line_in_any_script() {
    let world = World::new();
    let repo = world.repo("a");
    [
        "new note Other --body 'x\n\nThe cache is cold.\nКэш ПРОГРЕТ.\n認証システム'",
        "new note 'Cache design'",
        "new prd Tagged --tag warmup",
    ]
    .iter()
    .for_each(|line| _ = repo.ok(line));
    let found = repo.ok("search cache")["results"].clone();
    assert_eq!(
        (column(&found, "id"), &found[1]["matched_lines"]),
        (vec!["NOTE-002".into(), "NOTE-001".into()], &json!(["The cache is cold."]))
    );
    for (query, id) in [("прогрет", "NOTE-001"), ("システム", "NOTE-001"), ("warmup", "PRD-001")]
    {
        assert_eq!(column(&repo.ok(&format!("search {query}"))["results"], "id"), [id]);
    }
    repo.all("new note 'Rewrite it in C++' --agent kim\nnew note 'Rewrite it in C'");
    for query in ["c++", "kim"] {
        assert_eq!(repo.ok(&format!("search {query}"))["results"][0]["id"], "NOTE-003", "{query}");
    }
    assert_eq!(repo.ok("search hurt")["total"], 0, "a template's guidance is not searched");
    assert_eq!(repo.ok("search cache --kind prd")["total"], 0);
}

#[test]
fn a_long_run_of_refinements_scores_the_same_alone_and_with_all_the_others() {
    let world = World::new();
    for at in 1..=70 {
        let link = if at > 1 {
            format!("links: [{{target: PRD-{}, relation: refines}}]", at - 1)
        } else {
            "".into()
        };
        let header = format!("---\nid: PRD-{at}\nstatus: active\n{link}\n---\n");
        world.write(&format!("plan/prds/prd-{at}.md"), header);
        let verdict = if at == 5 { "weakens" } else { "supports" };
        let evidence = format!(
            "---\nid: EVID-{at}\nlinks: [{{target: PRD-{at}}}]\n---\nverdict: {verdict}\ncongruence_level: 3\n"
        );
        world.write(&format!("plan/evidence/evid-{at}.md"), evidence);
    }
    let repo = world.repo("repo");
    repo.ok("import ../plan");
    let all = repo.ok("score --all");
    for (at, r_eff) in [(4, 1.0), (5, 0.5), (70, 0.5)] {
        let alone = repo.ok(&format!("score PRD-{at}"));
        assert_eq!(
            (&all["results"][at - 1]["r_eff"], &alone["r_eff"]),
            (&json!(r_eff), &json!(r_eff))
        );
    }
}

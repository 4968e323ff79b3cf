//! A team's decisions: templates, verdicts, what changed, and what governs a file.

use crate::prelude::*;

const TEMPLATE: &str = "---
reviewed: {{date}}
---
# {{id}}: {{title}}

Written by {{author}}.

## Forces

Say what makes this decision necessary now.

## Choice

## Diagrams
<!-- optional -->
";

fn team_template(repo: &Repo) {
    repo.ok(&format!(
        "template adr {}",
        repo.world.write("template.md", TEMPLATE.replace('\n', "\r\n"))
    ));
}

/// An accepted ADR-001 that governs `src/queue`.
fn decided(repo: &Repo) {
    repo.ok("new adr Queues --files src/queue --tag infra --body 'The first text.'");
    repo.ok("accept ADR-001 --force");
}

#[test]
fn one_adr_goes_from_a_train_to_its_successor() {
    let world = World::new();
    let (remote, [ana, ben, cleo]) = world.team();
    world.script("remote.git/hooks/pre-receive", "exec forgeplan verify --pre-receive");
    ben.belongs_to("Ben");
    cleo.belongs_to("Cleo");
    team_template(&ana);
    ana.ok("config gate.evidence false");
    ana.ok("config gate.approvals 2");

    let draft = ana.path.join(
        ana.ok("new adr 'Use one queue' --offline --files 'src/queue/**'")["path"]
            .as_str()
            .unwrap(),
    );
    ana.edit(
        &draft,
        "Say what makes this decision necessary now.",
        "Three queues lose messages between them.",
    );
    ana.edit(&draft, "## Choice", "## Choice\n\nAll jobs go through Postgres.");
    assert_eq!(column(&ana.ok("sync")["numbered"], "id"), ["ADR-001"]);
    says(
        ben.ok("get ADR-001")["body"].as_str().unwrap(),
        "# ADR-001: Use one queue\n\nWritten by Ana.",
    );
    says(ana.stored("adrs/adr-001-use-one-queue.md"), "reviewed: \"2026-04-26\"");

    let said = race([
        (&ben, "comment ADR-001 Good --approve".into()),
        (&cleo, "comment ADR-001 'How fast?' --request-changes".into()),
    ]);
    assert_eq!(
        (winners(&said, "").len(), ana.ok("get ADR-001")["comments"].as_array().unwrap().len()),
        (2, 2)
    );
    says(&ana.ok("comment ADR-001 --approve")["warnings"], "does not count");
    world.advance(60);
    ana.ok("update ADR-001 --section Choice --append --body 'It takes 900 jobs a second.' -m 'Cleo asked how fast'");
    let review = cleo.ok("review ADR-001");
    assert_eq!(
        [&review["approved_by"], &review["lapsed"], &review["changes_requested_by"]],
        [&json!([]), &json!(["Ben"]), &json!(["Cleo"])]
    );
    says(cleo.run("diff ADR-001").stdout, "+It takes 900 jobs a second.");
    says(cleo.run("log ADR-001").stdout, "\"Cleo asked how fast\"");
    says(&ana.refused("accept ADR-001", "validation_failed")["message"], "Cleo asks for changes");

    cleo.ok("comment ADR-001 --approve");
    let forged = cleo.forge(
        "sed -i.old 's/^status: draft/status: active/' adrs/*; rm adrs/*.old",
        "Action: activate\nId: ADR-001",
    );
    says(
        cleo.git(&format!("push origin {forged}:{REF} 2>&1 || true")),
        "it needs 2 approvals, and has 1",
    );
    ben.refused("comment ADR-001 --approve", "conflict");
    ben.all("diff ADR-001 --since-review\ncomment ADR-001 --approve");
    assert_eq!(ana.ok("accept ADR-001")["forced"], false);
    assert_eq!(ben.ok("get ADR-001")["deciders"], json!(["Ana", "Cleo", "Ben"]));

    assert_eq!(column(&ben.ok("list --file src/queue/worker.rs"), "id"), ["ADR-001"]);
    assert_eq!(ben.ok("drift")["drifted"], json!([]));
    ben.commit("src/queue/worker.rs", "Add a second queue");
    ben.commit("src/other.rs", "Something else");
    assert_eq!(
        column(&ben.ok("drift")["drifted"][0]["commits"], "subject"),
        ["Add a second queue"]
    );

    ben.ok("new adr 'Use two queues' --files src/queue");
    ben.all("supersede ADR-001 --by ADR-002\naccept ADR-002 --force");
    assert_eq!(column(&cleo.ok("list --file src/queue/worker.rs"), "id"), ["ADR-002"]);
    assert_eq!(
        (ben.ok("drift")["drifted"].clone(), remote.ok("verify")["ok"].clone()),
        (json!([]), json!(true))
    );
}

#[test]
fn a_forger_cannot_approve_for_another_or_ahead_of_time() {
    let world = World::unverified();
    let repo = world.repo("repo");
    repo.ok("new adr Queues");
    let approval = |author: &str| {
        format!(
            "mkdir threads; printf -- '- author: {author}\\n  at: \"{START}\"\\n  kind: approved\\n  body: abc\\n' > threads/ADR-001.yaml"
        )
    };
    let activate = "sed -i.old 's/^status: draft/status: active/' adrs/*; rm adrs/*.old".to_owned();
    let honest = repo.tip();
    for (script, action, fault) in [
        (approval("Ben"), "comment", "in the name of Ben"),
        (approval("forger"), "comment", "approves a body that ADR-001 does not have"),
        (approval("Ben"), "import", "imports a comment of the kind `approved`"),
        (activate, "join", "no recorded force"),
        (
            "mkdir templates; echo '## A' > templates/adr.md".into(),
            "update",
            "it changes a template",
        ),
    ] {
        repo.land(&repo.forge(&script, &format!("Action: {action}\nId: ADR-001")));
        says(&repo.refused("verify", "check_failed")["violations"], fault);
        repo.land(&honest);
    }
}

#[test]
fn a_template_sets_the_gate_and_leaves_old_history_legal() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.ok("config gate.evidence false");
    let madr = format!(
        "## Context and Problem Statement\n\n{0}\n\n## Decision Outcome\n\n{0}",
        "Words. ".repeat(20)
    );
    repo.ok(&format!("new adr Old --body '{madr}'"));
    repo.ok("accept ADR-001");

    team_template(&repo);
    assert_eq!(repo.ok("template adr")["required"], json!(["Forces", "Choice"]));
    says(&repo.ok("new adr '{{author}}'")["body"], "# ADR-002: {{author}}");
    let review = repo.ok("review ADR-002");
    assert_eq!(
        review["must_findings"],
        json!(["the Forces section is not filled in", "the Choice section is not filled in"])
    );
    says(&repo.ok("health")["blind_spots"], "draft stub");
    for section in ["Forces", "Choice"] {
        repo.ok(&format!(
            "update ADR-002 --section {section} --body '{}'",
            "More words. ".repeat(5)
        ));
    }
    repo.ok("accept ADR-002");
    assert_eq!(repo.ok("blindspots")["blind_spots"], json!([]));

    repo.ok("template adr --reset");
    let built_in = repo.ok("template adr");
    repo.ok(&format!(
        "template adr {}",
        world.write("copy.md", built_in["text"].as_str().unwrap())
    ));
    assert_eq!(repo.ok("template adr")["required"], built_in["required"]);
}

#[test]
fn bad_input_is_named_and_writes_nothing() {
    let world = World::new();
    let repo = world.repo("repo");
    decided(&repo);
    let tip = repo.tip();
    for (text, fault) in [
        ("", "is empty"),
        ("Just prose.", "has no `## Heading`"),
        ("## Why\n\n{{owner}}", "line 3: '{{owner}}' is not a placeholder"),
        ("## Why\n\n{{title", "is never closed"),
        ("## Why\n\n<!-- open", "is never closed"),
        ("## Why {{title}}", "needs fixed words"),
        ("---\na: [\n---\n## Why", "line"),
        (&"## Why\n".repeat(10_000), "64 KiB"),
    ] {
        says(
            &repo
                .refused(&format!("template adr {}", world.write("bad.md", text)), "invalid_input")
                ["message"],
            fault,
        );
    }
    says(
        &repo
            .refused(&format!("comment ADR-001 {} --approve", "x".repeat(17_000)), "invalid_input")
            ["message"],
        "16 KiB",
    );
    repo.refused("comment ADR-009 --approve", "not_found");
    repo.refused("diff ADR-001 --from 0123456789ab", "not_found");
    repo.refused("diff ADR-001 --from soon", "invalid_input");
    repo.refused("get ADR-001 --at soon", "invalid_input");
    repo.refused("get ADR-001 --at 2020-01-01", "not_found");
    repo.refused("reject ADR-001 --reason Late", "invalid_transition");
    assert_eq!(repo.tip(), tip);
}

#[test]
fn diff_and_get_look_back() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.ok("new note Pace --body 'We ship every month on a Friday.'");
    let first = repo.ok("get NOTE-001")["revision"].as_str().unwrap().to_owned();
    for (day, text) in ["week on a Friday", "week on a Monday"].iter().enumerate() {
        world.advance(24 * 60);
        repo.ok(&format!("update NOTE-001 --body 'We ship every {text}.' -m 'Day {day}'"));
        repo.ok("claim NOTE-001");
    }
    let words = |flags: &str| repo.ok(&format!("diff NOTE-001 --word {flags}"))["diff"].clone();
    says(words(""), "We ship every week on a [-Friday.-]{+Monday.+}");
    for flags in [format!("--from {first}"), "--since 2026-04-27".into()] {
        says(words(&flags), "every [-month-]{+week+} on a [-Friday.-]{+Monday.+}");
    }
    assert_eq!(repo.ok("diff NOTE-001")["change"]["reason"], "Day 1");
    says(repo.run("log NOTE-001").stdout, &format!("(revision {first})"));

    let commit = repo.git(&format!("rev-list --max-parents=0 {REF}"));
    for point in [first.as_str(), &commit[..9], "2026-04-26", "36h"] {
        says(&repo.ok(&format!("get NOTE-001 --at {point}"))["body"], "every month");
    }
    repo.edit(&repo.file_of("NOTE-001"), "Monday", "Sunday");
    says(words(""), "[-Monday.-]{+Sunday.+}");
}

#[test]
fn rejected_and_reopened_decisions_are_found_by_date_author_and_status() {
    let world = World::new();
    let repo = world.repo("repo");
    decided(&repo);
    world.advance(10 * 24 * 60);
    repo.ok("new rfc Kafka --agent 'Ben Okri'");
    repo.ok("new rfc Redis --agent Benita");
    repo.ok("reject RFC-001 --reason 'Too heavy'");
    repo.ok("deprecate RFC-002 --reason Moot");
    let ids = |flags: &str| column(&repo.ok(&format!("list {flags}")), "id");
    assert_eq!(ids("--status rejected"), ["RFC-001"]);
    assert_eq!(ids("--status deprecated"), ["RFC-001", "RFC-002"]);
    assert_eq!(ids("--status Accepted"), ["ADR-001"]);
    assert_eq!(ids("--author ben"), ["RFC-001"]);
    assert_eq!(ids("--since 2d --sort title"), ["RFC-001", "RFC-002"]);
    assert_eq!(ids("--sort decided"), ["RFC-001", "ADR-001", "RFC-002"]);
    says(
        repo.run("search kafka").stdout,
        "RFC-001 (rejected, written 2026-05-06, decided 2026-05-06)",
    );

    assert_eq!(repo.ok("reopen ADR-001 --reason 'Traffic doubled'")["new_id"], "ADR-002");
    let new = repo.ok("get ADR-002");
    assert_eq!(
        (&new["title"], &new["tags"], &new["state"]),
        (&json!("Queues (reopened)"), &json!(["infra"]), &json!("proposed"))
    );
    assert_eq!(repo.ok("get ADR-001")["status"], "deprecated");
    says(
        &repo.refused("reopen ADR-001 --reason Again", "invalid_transition")["message"],
        "as ADR-002",
    );
    assert_eq!(repo.ok("reopen RFC-001 --reason 'It got lighter'")["new_id"], "RFC-003");
    repo.refused("reopen RFC-003 --reason Draft", "invalid_transition");
}

#[test]
fn drift_counts_what_arrives_later_until_a_renewal() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.git("checkout -qb old");
    repo.commit("src/queue/old.rs", "Written before, merged after");
    repo.git("checkout -q main");
    world.advance(60);
    repo.commit("src/queue/a.rs", "In the same second as the decision");
    decided(&repo);
    assert_eq!(repo.ok("drift --strict")["checked"], 1);

    world.advance(60);
    repo.git("merge -q --no-ff old -m Merged");
    let drift = repo.refused("drift --strict", "check_failed");
    assert_eq!(column(&drift["drifted"][0]["commits"], "files"), [r#"["src/queue/old.rs"]"#]);
    repo.ok("renew ADR-001 --reason 'Still one queue'");
    repo.ok("drift --strict");
}

#[test]
fn a_renewal_keeps_approvals_and_an_amendment_ends_them() {
    let world = World::new();
    let repo = world.repo("repo");
    repo.decision("Sessions");
    repo.sh("forgeplan config gate.evidence false; GIT_AUTHOR_NAME=Ben GIT_AUTHOR_EMAIL=ben@example.invalid forgeplan comment adr-1 --approve
             forgeplan accept adr-1; forgeplan renew adr-1 --reason 'Still true'");
    assert_eq!(repo.ok("review adr-1")["approved_by"], json!(["Ben"]));
    repo.ok("update adr-1 --section Decision --body Cookies. --amend -m Simpler");
    assert_eq!(repo.ok("review adr-1")["lapsed"], json!(["Ben"]));
}

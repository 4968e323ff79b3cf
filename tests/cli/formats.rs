//! Ledgers that an older or a newer forgeplan wrote, and the team's settings.

use crate::prelude::*;

const FORMAT_1: &str = "ledger-format-1.fast-export";
const FORMAT_2: &str = "ledger-format-2.fast-export";
const FUTURE: &str = "ledger-future.fast-import";

#[test]
fn the_format_1_ledger_opens_whole_before_and_after_an_upgrade() {
    for format in [1, 2] {
        let world = World::new();
        let repo = world.repo("a");
        repo.load(FORMAT_1);
        world.advance(60);
        if format == 2 {
            let commits = repo.commits();
            says(&repo.ok("upgrade")["message"], "0.1 clients and server hooks stop");
            assert_eq!(repo.ok("upgrade")["changed"], false);
            assert_eq!(repo.commits(), commits + 1);
            let changed = repo.git(&format!("diff --name-only {REF}~1 {REF}"));
            assert_eq!(changed, ".forgeplan/ledger.yaml");
        }
        assert_eq!(repo.ok("verify")["commits"], repo.commits());
        let listed = repo.run("list --json");
        assert!(!listed.stderr.contains("Warning"), "{listed:?}");
        assert_eq!(
            column(&listed.json(), "id").join(" "),
            "PRD-001 EPIC-001 SPEC-001 RFC-001 ADR-001 ADR-002 PROB-001 SOL-001 EVID-001 NOTE-001 \
             REF-001"
        );
        assert_eq!(repo.ok("get rfc-1")["done"]["by"], "worker-2");
        assert_eq!(repo.ok("get adr-1")["status"], "superseded");
        assert_eq!(column(&repo.ok("claims")["claims"], "agent_id"), ["worker-1"]);
        assert_eq!(repo.ok("claim spec-1")["previous_note"], "Half of the contract is written");
        assert_eq!(repo.ok("new note Next")["id"], "NOTE-003");
        repo.ok("restore note-2");
        assert_eq!(repo.ok("status")["format"], 2);
    }
}

#[test]
fn the_format_2_ledger_opens_whole() {
    let world = World::new();
    let repo = world.repo("a");
    repo.load(FORMAT_2);
    world.advance(60);
    let verified = repo.ok("verify");
    assert_eq!(verified["commits"], repo.commits());
    let listed = repo.run("list --json");
    assert!(!listed.stderr.contains("Warning"), "{listed:?}");
    assert_eq!(
        column(&listed.json(), "id").join(" "),
        "PRD-001 EPIC-001 SPEC-001 RFC-001 ADR-001 ADR-002 ADR-003 ADR-009 PROB-001 SOL-001 \
         EVID-001 NOTE-001 REF-001 TASK-001 TASK-002 TASK-003 TASK-004 TASK-005 TASK-006"
    );
    assert_eq!(
        column(&repo.ok("list --kind task"), "state"),
        ["done", "ready", "review", "held", "claimed", "ready"]
    );
    assert_eq!(repo.ok("get task-1")["done"]["branch"], "work/TASK-001");
    assert_eq!(column(&repo.ok("claims --file src/form.css")["claims"], "agent_id"), ["worker-1"]);
    says(repo.run("context JIRA-7").stdout, "It is the proxy.");

    let decision = repo.ok("get adr-1");
    assert_eq!(column(&decision["comments"], "kind"), ["changes_requested", "approved"]);
    assert_eq!(decision["deciders"], json!(["sample", "reviewer"]));
    says(repo.run("log adr-1").stdout, "Answer the review");
    assert_eq!(column(&repo.ok("list --status rejected"), "id"), ["ADR-002"]);
    says(repo.run("get adr-9").stdout, "2021-03-04");

    assert_eq!(repo.run("config gate.approvals").stdout, "1\n");
    assert_eq!(repo.ok("new adr Next")["id"], "ADR-010");
    says(&repo.ok("get adr-10")["body"], "## Forces");
    repo.ok("restore note-2");
}

#[test]
fn the_ledger_of_release_0_2_opens_whole() {
    let world = World::new();
    let repo = world.repo("a");
    repo.load("ledger-0.2.fast-export");
    assert_eq!(repo.ok("verify")["commits"], repo.commits());
    assert_eq!(
        column(&repo.ok("list --kind task"), "state"),
        ["done", "review", "held", "claimed"]
    );
    assert_eq!(repo.ok("get adr-1")["status"], "active");
    says(&repo.ok("get task-2")["review"], "work/TASK-002");
    assert_eq!(repo.ok("new task Next")["id"], "TASK-006");
    repo.ok("release task-2 --done");
}

#[test]
fn the_ledger_of_release_0_3_opens_whole_with_its_keys_its_picture_and_its_landing() {
    let world = World::new();
    let repo = world.at("a");
    // The signatures name commits by their SHA-1.
    repo.git("init -q --object-format=sha1 -b unborn");
    repo.load("ledger-0.3.fast-export");
    assert_eq!(repo.ok("verify")["commits"], repo.commits());
    assert_eq!(column(&repo.ok("key list")["keys"], "name"), ["sample", "reviewer"]);

    let decision = repo.ok("get adr-1");
    assert_eq!(decision["status"], "active");
    assert_eq!(decision["approved_by"], json!(["reviewer"]));
    assert_eq!(decision["warnings"], json!([]), "its picture is in the ledger");
    says(&decision["body"], "pictures/flow-");

    let states = || column(&repo.ok("list --kind task"), "state");
    assert_eq!(states(), ["done", "done", "review", "ready"]);
    assert_eq!(repo.ok("get task-1")["done"]["merged_as"], repo.git("rev-parse main"));
    assert_eq!(repo.ok("land --dry-run")["queue"][0]["waits"], "it has 0 of 1 approval");
    repo.ok("sync --merged");
    assert_eq!(states(), ["done", "done", "review", "ready"]);
    assert_eq!(repo.ok("new task Next")["id"], "TASK-005");
}

#[test]
fn the_first_write_upgrades_a_format_1_ledger_in_the_same_push() {
    let world = World::new();
    let remote = world.remote();
    let a = world.clone("a");
    world.script("remote.git/hooks/pre-receive", "exec forgeplan verify --pre-receive");
    a.load(FORMAT_1);
    world.advance(60);
    a.git(&format!("push -q origin {REF}"));
    let tip = remote.tip();
    a.refused("claim prd-1 --agent other", "already_held");
    a.ok("release note-1");
    a.ok("upgrade --dry-run");
    assert_eq!((remote.tip(), &a.ok("status")["format"]), (tip, &json!(1)));
    says(&a.ok("new task First")["warnings"], "upgraded the ledger");
    assert_eq!(column(&a.ok("log -n 2")["entries"], "action"), ["new", "upgrade"]);
    assert_eq!(a.ok("new task Second")["warnings"], json!([]));
}

#[test]
fn a_ledger_from_the_future_loses_nothing() {
    let world = World::new();
    let repo = world.repo("a");
    repo.load(FUTURE);
    let first = repo.tip();
    let listed = repo.run("list --json");
    assert!(!listed.stderr.contains("Warning"), "{listed:?}");
    assert_eq!(column(&listed.json(), "status"), ["draft", "draft", "paused", "draft", "active"]);

    assert_eq!(repo.ok("claim rfc-2 --agent other")["token"], 4);
    assert_eq!(repo.ok("claim rfc-1 --agent worker-1 --ttl 60")["renewed"], true);
    says(repo.stored("claims/RFC-001.yaml"), "budget:\n  tokens: 50000");
    assert_eq!(repo.ok("new rfc Next")["id"], "RFC-005");
    repo.ok("config offers false");
    repo.ok("tag rfc-1 core");
    repo.ok("update rfc-3 --title Resting");
    repo.edit(&repo.file_of("rfc-1"), "The engine.", "The whole engine.");
    repo.ok("sync");

    let removed = repo.sh(&format!("git diff -U0 {first} {REF} | grep '^-[^-]'"));
    assert_eq!(
        removed.lines().collect::<Vec<_>>(),
        [
            "-expires_at: \"2026-04-26T10:25:00Z\"",
            "-  rfc: 4",
            "-  advisory: [votes]",
            "-The engine.",
            "-title: Paused"
        ]
    );
    says(repo.stored("ledger.yaml"), "advisory:\n  - votes");
    let vote = &repo.ok("log --operation third")["entries"][0];
    assert_eq!(
        (&vote["action"], &vote["agent"], &vote["artifact_id"], &vote["sequence"]),
        (&json!("vote"), &json!("bob"), &json!("RFC-002"), &json!(3))
    );
    assert!(!column(&repo.ok("health")["findings"], "signal").contains(&"broken_file".into()));
}

#[test]
fn what_is_not_understood_is_never_handed_out() {
    let world = World::new();
    let repo = world.repo("a");
    repo.load(FUTURE);
    let reasons = &repo.refused("next --status any --agent w", "nothing_ready")["reasons"];
    says(reasons, "RFC-002 (its files are under the claim on RFC-001)");
    says(reasons, "RFC-004 (blocked by RFC-003)");
    repo.refused("activate rfc-3 --force", "newer_format");

    // A person's slip is not a newer value.
    repo.edit(&repo.file_of("rfc-4"), "title:", "depth: abysmal\ntitle:");
    says(&repo.refused("update rfc-4", "invalid_input")["message"], "line 3: depth: unknown depth");
}

#[test]
fn a_feature_that_we_lack_stops_writes_or_reads_and_the_hook_says_why() {
    let world = World::unverified();
    let (remote, [a]) = world.team();
    a.ok("new prd One");
    let sound = a.tip();
    let needing = |use_: &str| {
        a.forge(&format!("sed -i 's/{use_}: .*/{use_}: [votes]/' ledger.yaml"), "Action: enable")
    };
    let to_write = needing("write");
    let to_read = needing("read");

    world.script("remote.git/hooks/pre-receive", "exec forgeplan verify --pre-receive");
    for commit in [&to_write, &to_read] {
        let pushed = finish(a.program("git").args(["push", "origin", &format!("{commit}:{REF}")]));
        says(pushed.stderr, "the server's forgeplan is too old");
        assert_eq!(remote.tip(), sound);
    }
    remote.sh("rm hooks/pre-receive");

    a.git(&format!("push -q origin {to_write}:{REF}"));
    says(&a.refused("claim prd-1", "newer_format")["message"], "'votes'");
    assert_eq!(column(&a.ok("list"), "id"), ["PRD-001"]);
    let verified = a.ok("verify");
    assert_eq!((&verified["commits"], &verified["unchecked"]), (&json!(2), &json!(1)));
    a.land(&a.forge("sed -i 's/write: .*/write: []/' ledger.yaml", "Action: enable"));
    says(&a.refused("verify --offline", "check_failed")["violations"], "drops a feature");

    a.land(&sound);
    a.git(&format!("push -qf origin {to_read}:{REF}"));
    for line in ["list", "claim prd-1"] {
        a.refused(line, "newer_format");
    }
    assert_eq!(remote.tip(), to_read);
}

#[test]
fn a_commit_is_judged_by_the_settings_of_its_time() {
    let world = World::new();
    let repo = world.repo("a");
    let first = repo.decision("One");
    let second = repo.decision("Two");
    repo.ok("config gate.evidence false");
    assert_eq!(repo.ok(&format!("activate {first}"))["forced"], false);
    repo.ok("config gate.evidence --unset");
    repo.refused(&format!("activate {second}"), "validation_failed");
    repo.ok("verify");

    let tip = repo.tip();
    repo.land(&repo.forge("sed -i s/draft/active/ adrs/*", "Action: activate\nId: ADR-002"));
    says(&repo.refused("verify", "check_failed")["violations"], "skips the gate");
    repo.land(&tip);
}

#[test]
fn config_refuses_what_is_not_valid_and_names_what_is() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new rfc One");
    repo.ok("new note Two");
    let tip = repo.tip();
    for (line, valid) in [
        (
            "colour blue",
            "work.kinds, work.attempts, gate.evidence, gate.approvals, land.approvals, land.protect",
        ),
        ("work.attempts -1", "from 1 to 100"),
        ("gate.evidence perhaps", "true or false"),
        ("work.kinds prd,poem", "prd, epic, spec"),
        ("work.kinds ''", "one or more kinds"),
    ] {
        says(&repo.refused(&format!("config {line}"), "invalid_input")["message"], valid);
    }
    assert_eq!(repo.tip(), tip);
    repo.ok("config Work.Kinds 'Note, adr'");
    assert_eq!(repo.run("config work.kinds").stdout, "note,adr\n");
    assert_eq!(repo.ok("next")["id"], "NOTE-001");
}

#[test]
fn joining_and_following_leave_the_teams_settings_alone() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.ok("config offers false");
    remote.git(&format!("update-ref {REF} {REF}~1"));
    says(&a.ok("sync --accept-remote")["warnings"], "other settings");

    for line in ["init --local --force", "config gate.evidence false", "new note Mine"] {
        a.ok(line);
    }
    let joined = a.ok("init --remote origin");
    says(&joined["warnings"], "other settings");
    assert_eq!(joined["added"], json!(["NOTE-001"]));
    says(remote.stored("ledger.yaml"), "settings: {}");
}

#[test]
fn in_format_1_an_unknown_value_is_a_broken_file_that_holds_up_no_other() {
    let world = World::unverified();
    let repo = world.repo("a");
    repo.load(FORMAT_1);
    world.advance(60);
    repo.land(&repo.forge("sed -i.old 's/^depth:.*/depth: huge/' notes/*; rm notes/*.old", ""));
    says(repo.run("list").stderr, "note-001");
    says(&repo.refused("update note-1 --depth standard", "unreadable_artifact")["message"], "huge");
    repo.ok("tag adr-1 fine");
}

#[test]
fn a_join_names_what_only_a_newer_forgeplan_could_carry() {
    let world = World::unverified();
    let (_, [team]) = world.team();
    team.ok("new prd Theirs");
    let away = world.clone("away");
    away.ok("init --local");
    away.ok("new adr Mine");
    away.land(&away.forge("mkdir polls; echo yes > polls/ADR-001.yaml", ""));
    assert_eq!(
        away.ok("init --remote origin")["not_merged"],
        json!([".forgeplan/polls/ADR-001.yaml"])
    );
}

#[test]
fn a_feature_in_a_shape_that_we_do_not_know_is_one_that_we_lack() {
    let world = World::unverified();
    let repo = world.repo("a");
    repo.ok("new prd One");
    repo.land(
        &repo.forge("printf 'format: 2\\nfeatures: {write: [{name: x}]}\\n' > ledger.yaml", ""),
    );
    repo.refused("new prd Two", "newer_format");
}

//! `audit`, on real branches.

use crate::prelude::*;

/// RFC-001 lists `src/keys`, and RFC-002 lists `db`.
fn planned(world: &World) -> Repo<'_> {
    let repo = world.repo("repo");
    repo.ok("new rfc 'Rotate keys' --files src/keys");
    repo.ok("new rfc Schema --files db");
    repo
}

/// A minute after whatever came before.
fn work(repo: &Repo, file: &str, message: &str) {
    repo.world.advance(1);
    repo.commit(file, message);
    repo.world.advance(1);
}

fn kinds(repo: &Repo, arguments: &str) -> Vec<String> {
    column(&repo.ok(&format!("audit {arguments}"))["findings"], "kind")
}

/// Why each commit falls under a claim, in an audit with no findings.
fn bases(repo: &Repo, arguments: &str) -> Vec<String> {
    let audited = repo.ok(&format!("audit --strict {arguments}"));
    audited["log"]
        .as_array()
        .unwrap()
        .iter()
        .map(|commit| column(&commit["claims"], "basis").join("+"))
        .collect()
}

#[test]
fn audit_sets_a_branch_beside_the_claims() {
    let world = World::new();
    let repo = world.repo("a");
    ["new prd Login", "new rfc Unclaimed", "new adr Elsewhere", "update adr-1 --files 'db/**'"]
        .iter()
        .for_each(|line| _ = repo.ok(line));
    repo.sh("git checkout -qb other; forgeplan claim adr-1 --agent o --ttl 600; git checkout -qb \
             prd-1-login; forgeplan claim prd-1 --agent a");
    repo.commit("src/a.rs", "Honest work");
    let clean = repo.ok("audit --strict");
    assert_eq!(
        (
            &clean["artifacts"][0]["holders"][0]["agent"],
            &clean["artifacts"][0]["holders"][0]["branch"]
        ),
        (&json!("a"), &json!("prd-1-login"))
    );

    repo.commit("db/schema.sql", "RFC-001: also this");
    world.advance(5);
    repo.ok("release prd-1 --force --agent boss");
    world.advance(5);
    repo.commit("src/a.rs", "Late work");
    let findings = repo.refused("audit --strict", "check_failed")["findings"].clone();
    assert_eq!(
        column(&findings, "kind"),
        ["outlived_claim", "forced_release", "no_claim", "files_under_other_claim"]
    );
    assert_eq!(repo.ok("audit HEAD~1..HEAD")["commits"], 1);
    says(repo.run("audit --format markdown").stdout, "| PRD-001 Login | 3 | a on prd-1-login,");
    says(&repo.refused("audit nowhere..HEAD", "invalid_input")["message"], "not a range");
}

#[test]
fn a_rival_that_names_the_id_is_found() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("forgeplan claim RFC-001 --agent worker-1; git checkout -qb mine");
    work(&repo, "a.rs", "RFC-001: by whoever claimed it");
    assert_eq!(bases(&repo, ""), ["named"]);
    repo.sh("git checkout -qb theirs main; git config user.name Mallory");
    work(&repo, "b.rs", "RFC-001: by someone else");
    assert_eq!(kinds(&repo, ""), ["not_the_holder"]);
    says(repo.run("audit").stdout, "Mallory: RFC-001: by someone else\n  under no claim");
}

#[test]
fn a_rival_cannot_hide_on_the_holder_s_branch_in_a_merge_or_by_submitting_later() {
    let submit = "git checkout -q topic; GIT_AUTHOR_NAME=Ana forgeplan release RFC-001 --agent w; \
                  git checkout -q theirs; forgeplan claim RFC-001; \
                  forgeplan release RFC-001 --review --commit HEAD";
    let merge = "git stash -q; git commit -q --allow-empty -m One; git checkout -qb two main; \
                 git merge -q --no-ff --no-commit theirs; git stash pop -q --index; git commit -qm Merge";
    for (trick, later, found) in [
        ("git checkout -q topic; git commit -qm Mine", "", "not_the_holder"),
        ("git commit -qm Mine", submit, "files_under_other_claim"),
        (merge, "", "files_under_other_claim"),
    ] {
        let world = World::new();
        let repo = planned(&world);
        repo.sh(
            "git checkout -qb topic; forgeplan claim RFC-001 --agent w; git checkout -qb theirs",
        );
        world.advance(1);
        repo.sh(
            "git config user.name Mallory; mkdir -p src/keys; echo x > src/keys/a.rs; git add src",
        );
        repo.sh(trick);
        world.advance(1);
        repo.sh(later);
        says(kinds(&repo, "").join(" "), found);
    }
}

#[test]
fn the_ledger_tells_agents_of_one_git_identity_apart_and_a_citation_is_no_finding() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("forgeplan claim RFC-002 --agent one; git checkout -qb two; forgeplan claim RFC-001 --agent two");
    repo.decision("Keys");
    work(&repo, "src/keys/a.rs", "RFC-001: rotate, as ADR-001 says");
    assert_eq!(bases(&repo, ""), ["on_branch"]);
    work(&repo, "db/a.sql", "RFC-002: not mine");
    assert_eq!(kinds(&repo, ""), ["files_under_other_claim"]);
}

#[test]
fn a_commit_that_was_amended_after_it_was_submitted_says_so() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("git checkout -qb topic; forgeplan claim RFC-001");
    work(&repo, "a.rs", "Work");
    repo.sh(
        "forgeplan release RFC-001 --review; echo more >> a.rs; git commit -qa --amend --no-edit",
    );
    assert_eq!(bases(&repo, ""), ["reworked"]);
}

#[test]
fn each_commit_needs_a_claim_when_that_is_asked_for() {
    let world = World::new();
    let repo = planned(&world);
    repo.git("checkout -qb quiet");
    work(&repo, "README.md", "Nobody lists this");
    assert_eq!(kinds(&repo, "--require-claim"), ["no_claim"]);
    work(&repo, "src/keys/a.rs", "Tidy up");
    assert_eq!(
        (kinds(&repo, ""), kinds(&repo, "--require-claim")),
        (vec![], vec!["no_claim".into(), "no_claim".into()])
    );
}

#[test]
fn a_claim_that_was_taken_on_the_branch_needs_no_name() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("git checkout -qb topic; forgeplan claim RFC-001 --agent w");
    work(&repo, "a.rs", "No name");
    assert_eq!(bases(&repo, ""), ["on_branch"]);
    // As a pull request from a fork is checked out.
    repo.sh("git checkout -q --detach; git branch -qD topic");
    assert_eq!(bases(&repo, "main..HEAD --branch topic"), ["on_branch"]);
}

#[test]
fn submitted_work_is_known_after_a_squash_or_a_rebase() {
    for (merge, range, wanted) in [
        (
            "git merge -q --squash topic; git commit -qm 'RFC-001: rotate'",
            "HEAD~1..HEAD",
            vec!["squashed"],
        ),
        ("git cherry-pick main..topic", "HEAD~2..HEAD", vec!["same_patch"; 2]),
        ("git merge -q --no-ff topic -m 'Ship it'", "HEAD~1..HEAD", vec!["submitted"; 2]),
    ] {
        let world = World::new();
        let repo = planned(&world);
        repo.sh("git checkout -qb topic; forgeplan claim RFC-001 --agent w");
        work(&repo, "src/keys/a.rs", "First");
        work(&repo, "src/keys/b.rs", "Second");
        repo.sh("forgeplan release RFC-001 --review --agent w; git checkout -q main");
        world.advance(300);
        repo.commit("README.md", "Meanwhile");
        repo.ok("claim OTHER --files src/keys --agent later");
        world.advance(1);
        repo.sh(&format!("git config user.name Maintainer; {merge}"));
        assert_eq!(bases(&repo, range), wanted);
    }
}

#[test]
fn what_the_local_main_had_not_pushed_is_no_part_of_the_work() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("git init -q --bare ../code.git; git remote add origin ../code.git");
    repo.git("push -q origin main");
    repo.commit("README.md", "Not pushed yet");
    repo.sh("git checkout -qb topic; forgeplan claim RFC-001 --agent w");
    work(&repo, "src/keys/a.rs", "First");
    work(&repo, "src/keys/b.rs", "Second");
    repo.sh("forgeplan release RFC-001 --review --agent w; git checkout -q main");
    repo.sh("git config user.name Maintainer; git merge -q --squash topic; git commit -qm Rotate");
    assert_eq!(bases(&repo, "HEAD~1..HEAD"), ["squashed"]);
}

#[test]
fn a_renamed_branch_and_a_run_s_worktree_are_the_holder_s_own() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("git checkout -qb old; forgeplan claim RFC-001 --agent w");
    work(&repo, "src/keys/a.rs", "Rotate");
    repo.git("branch -m new");
    assert_eq!(bases(&repo, ""), ["on_branch"]);
    // A clone that never knew the old name.
    repo.git("reflog expire --expire=all --all");
    assert_eq!(bases(&repo, ""), ["on_files"]);

    repo.git("checkout -q main");
    let now = world.now().to_rfc3339();
    let commit =
        format!("mkdir db; echo x > db/a.sql; git add db; git commit -qm Tables --date {now}");
    repo.ok(&format!("run RFC-002 --agent runner --worktree --review -- sh -c '{commit}'"));
    let branch = repo.ok("get RFC-002")["review"]["branch"].as_str().unwrap().to_owned();
    assert_eq!(bases(&repo, &branch), ["submitted"]);
}

#[test]
fn of_a_merged_branch_only_the_commit_after_a_forced_release_is_found() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("git checkout -qb topic; forgeplan claim RFC-001 --agent w");
    work(&repo, "src/keys/a.rs", "Honest");
    repo.ok("release RFC-001 --force --agent boss");
    work(&repo, "src/keys/b.rs", "Late");
    let late = repo.git("rev-parse HEAD");
    repo.sh("git checkout -q main; git merge -q --no-ff --no-edit topic; git branch -qd topic");
    let findings = repo.ok("audit HEAD~1..HEAD")["findings"].clone();
    assert_eq!(column(&findings, "kind"), ["outlived_claim", "forced_release"]);
    assert_eq!(column(&findings, "commit"), [late.as_str(); 2]);
}

#[test]
fn an_id_is_recognised_in_any_spelling_but_only_if_it_exists() {
    let world = World::new();
    let repo = planned(&world);
    for (branch, message, found) in [
        ("a", "Follow RFC-7231 for status codes", false),
        ("b", "Note 1 thing, and xRFC-001", false),
        ("c", "RFC001", true),
        ("d", "Implements RFC 1", true),
        ("rfc_001_rotate", "Work", true),
        ("rfc/001-rotate", "Work", true),
    ] {
        repo.git(&format!("checkout -qb {branch} main"));
        work(&repo, "a.rs", message);
        assert_eq!(
            kinds(&repo, ""),
            Vec::from_iter(found.then_some("no_claim")),
            "{branch}: {message}"
        );
    }
}

#[test]
fn files_are_judged_as_they_were_listed_at_the_time() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh(
        "git checkout -qb theirs; forgeplan claim RFC-001 --agent rival; git checkout -qb mine",
    );
    work(&repo, "src/keys/a.rs", "Listed then");
    work(&repo, "docs/a.md", "Listed only later");
    repo.ok("update RFC-001 --files docs");
    let findings = repo.ok("audit")["findings"].clone();
    assert_eq!(
        column(&findings, "message"),
        ["changes src/keys/a.rs while rival had the claim, on theirs"]
    );
}

#[test]
fn force_is_shown_in_the_audit_the_log_and_git_s_own_log() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("forgeplan claim RFC-002 --agent a; forgeplan release RFC-002 --force --agent boss");
    repo.sh("git checkout -qb topic; forgeplan claim RFC-001 --agent w; forgeplan activate RFC-001 --force");
    work(&repo, "a.rs", "Work");
    says(
        repo.run("audit").stdout,
        "forced by Ana at 2026-04-26T10:00:00Z: activate RFC-001 by force",
    );
    assert_eq!(
        column(&repo.ok("log --forced")["entries"], "action"),
        ["activate", "force_release"]
    );
    says(
        repo.git(&format!("log --format=%s {REF}")),
        "force-release RFC-002 by boss, taken from a",
    );
}

#[test]
fn two_claims_that_expire_on_friday_are_two_takeovers_on_monday() {
    let world = World::new();
    let repo = planned(&world);
    repo.ok("claim RFC-001 RFC-002 --agent friday");
    world.advance(3 * 24 * 60);
    repo.sh("forgeplan claim RFC-001 --agent monday; forgeplan next --agent tuesday");
    assert_eq!(
        column(&repo.ok("log --action takeover")["entries"], "artifact_id"),
        ["RFC-002", "RFC-001"]
    );
    assert_eq!(
        repo.git(&format!("log -1 --format=%s {REF}")),
        "claim RFC-002 for tuesday, a takeover from friday"
    );
}

#[test]
fn a_pre_commit_hook_keeps_a_commit_off_another_agent_s_files() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.commit("db/a.sql", "Start");
    b.ok("new rfc Schema --files db --claim --agent them");
    a.ok("new rfc Keys --files src --claim --agent me");
    world.script("clone0/.git/hooks/pre-commit", "exec forgeplan audit --staged");
    a.commit("src/a.rs", "Mine");
    says(
        a.sh("echo y >> db/a.sql; ! git commit -qam Theirs 2>&1"),
        "db/a.sql is under the claim of them",
    );
}

#[test]
fn claims_are_shown_as_they_stood_at_a_commit() {
    let world = World::new();
    let repo = planned(&world);
    repo.ok("claim RFC-001 --agent w");
    work(&repo, "a.rs", "During");
    repo.ok("release RFC-001 --agent w");
    work(&repo, "a.rs", "After");
    let holders = |point: &str| {
        column(&repo.ok(&format!("claims --at {point}"))["claims"], "agent_id").concat()
    };
    assert_eq!(["HEAD~1", "HEAD", &format!("{REF}~1"), REF].map(holders), ["w", "", "w", ""]);
    says(&repo.refused("claims --at nowhere", "invalid_input")["message"], "or a commit");
}

#[test]
fn work_goes_on_after_its_claim_until_someone_else_has_it() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("git checkout -qb keys; forgeplan claim rfc-1");
    world.advance(45);
    work(&repo, "src/keys/a.rs", "Late, but nobody else wanted it");
    assert_eq!(bases(&repo, ""), ["overrun"]);
    repo.all("claim rfc-1\nrelease rfc-1 --review");
    work(&repo, "src/keys/b.rs", "A review fix");
    assert_eq!(bases(&repo, "--require-claim")[1], "follow_up");

    repo.sh("git checkout -qb other main; GIT_AUTHOR_NAME=Ben forgeplan claim rfc-1; git checkout -q keys");
    work(&repo, "notes.txt", "While Ben has it");
    assert_eq!(kinds(&repo, ""), ["outlived_claim"]);
}

#[test]
fn a_trespasser_cannot_submit_in_the_holder_s_name() {
    let world = World::new();
    let (_, [ana, ben]) = world.team();
    ben.sh(
        "git config user.name Ben; git config user.email ben@example.invalid; git checkout -qb ben",
    );
    ana.sh("forgeplan new task One; git checkout -qb ana; forgeplan claim task-1");
    work(&ben, "x.txt", "TASK-001: mine");
    ben.ok("release task-1 --agent Ana --review");
    assert_eq!(kinds(&ben, ""), ["not_the_holder"]);
}

#[test]
fn a_claim_may_say_under_which_address_its_holder_commits() {
    let world = World::new();
    let (_, [lead, sandbox]) = world.team();
    lead.all("new task Pay\nclaim task-1 --agent cloud --author bot@example.invalid\nclaim task-1 --agent cloud");
    sandbox.sh(
        "git config user.name Bot; git config user.email bot@example.invalid; git checkout -qb pay",
    );
    work(&sandbox, "pay.txt", "TASK-001: take cards");
    assert_eq!(bases(&sandbox, "--require-claim"), ["named"]);
}

#[test]
fn finished_work_is_audited_by_its_id_with_the_decisions_that_govern_it() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("forgeplan accept rfc-1 --force; forgeplan new task Rotate; git checkout -qb rotate; forgeplan claim task-1");
    work(&repo, "src/keys/a.rs", "Rotate");
    repo.sh("forgeplan release task-1 --review; git checkout -q main; git merge -q rotate; git branch -qd rotate; forgeplan sync --merged");
    assert_eq!(bases(&repo, "TASK-001"), ["submitted"]);
    assert_eq!(column(&repo.ok("audit task-1")["governed_by"], "id"), ["RFC-001"]);
    says(repo.run("audit task-1 --format markdown").stdout, "Rotate keys | src/keys/a.rs |");
    repo.refused("audit rfc-2", "not_found");
}

#[test]
fn a_required_check_fails_where_there_is_no_ledger() {
    let world = World::new();
    let repo = world.repo("a");
    repo.git("checkout -qb x");
    work(&repo, "a.txt", "TASK-001: not mine");
    says(&repo.refused("audit --strict", "check_failed")["message"], "no ledger");
}

#[test]
fn a_merge_may_carry_a_file_that_another_agent_has_reserved() {
    let world = World::new();
    let repo = world.repo("a");
    repo.sh("forgeplan new task One; forgeplan claim task-1 --agent lead --files pay.rs; git branch mine");
    repo.commit("pay.rs", "Theirs");
    repo.git("checkout -q mine");
    repo.commit("mine.rs", "Mine");
    repo.git("merge -q --no-commit main");
    repo.ok("audit --staged --agent w1");
    repo.sh("echo slipped in >> pay.rs; git add pay.rs");
    repo.refused("audit --staged --agent w1", "check_failed");
}

fn recipe() -> String {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/review.md")).unwrap();
    manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap().to_owned()
}

#[test]
fn the_recipe_s_command_works_in_a_merge_queue_where_no_branch_is_named() {
    let world = World::new();
    let repo = planned(&world);
    repo.sh("git checkout -qb keys; forgeplan claim rfc-1");
    work(&repo, "src/keys/a.rs", "Rotate");
    repo.sh("forgeplan release rfc-1 --review; git checkout -q --detach");
    let recipe = recipe();
    let line = recipe.lines().find(|line| line.contains("forgeplan audit")).unwrap();
    repo.sh(&format!(
        "BASE=$(git rev-parse main) GITHUB_HEAD_REF= GITHUB_STEP_SUMMARY=$WORLD/summary; {line}"
    ));
    says(world.read("summary"), "Claim audit: passed");
}

#[test]
#[ignore = "needs actionlint"]
fn the_recipe_passes_actionlint() {
    let world = World::new();
    let linter = std::env::var("FORGEPLAN_TEST_ACTIONLINT").unwrap_or("actionlint".into());
    let workflow = world.write("claims.yml", recipe());
    assert_eq!(world.at("nowhere").sh(&format!("{linter} {workflow}")), "");
}

//! Whose approval counts, and what protects an approved decision.

use crate::landing::landed;
use crate::landing_rules::submit_on_top;
use crate::prelude::*;
use crate::skipping::has_program;

/// Ana, Ben and Cy, each in a clone. ADR-001 is Ana's draft.
fn team(world: &World) -> [Repo<'_>; 3] {
    let (_, [ana, ben, cy]) = world.team();
    ben.belongs_to("Ben");
    cy.belongs_to("Cy");
    ana.decision("Sessions");
    [ana, ben, cy]
}

fn approved_team(world: &World) -> [Repo<'_>; 3] {
    let [ana, ben, cy] = team(world);
    ben.ok("comment adr-1 --approve");
    ben.ok("accept adr-1");
    [ana, ben, cy]
}

#[test]
fn a_writer_stays_one_person_under_any_name() {
    let mailmap = "echo 'Ana <ana@example.invalid> <a@home.invalid>' > .mailmap; git add .mailmap; git commit -qm Map; git push -q";
    for renaming in [
        "git config user.name Silva".into(),
        "git config user.email a@home.invalid".into(),
        format!("{mailmap}; git config user.name Silva; git config user.email a@home.invalid"),
    ] {
        let world = World::new();
        let [ana, ..] = team(&world);
        ana.sh(&renaming);
        says(&ana.ok("comment adr-1 --approve")["warnings"], "does not count");
        ana.refused("accept adr-1", "validation_failed");
    }
}

#[test]
fn whoever_edits_is_a_writer_until_the_text_is_accepted() {
    let world = World::new();
    let [ana, ben, _] = team(&world);
    ben.all("update adr-1 --title Cookies\ncomment adr-1 --approve");
    says(&ben.refused("accept adr-1", "validation_failed")["message"], "no colleague has approved");
    ana.all("comment adr-1 --approve\naccept adr-1\nupdate adr-1 --title Rows --amend -m Clearer");
    ben.all("get adr-1\ncomment adr-1 --approve\naccept adr-1");
    assert_eq!(ana.ok("get adr-1")["approved_by"], json!(["Ben"]));
    ana.ok("health --ci");
}

#[test]
fn evidence_opens_the_gate_only_where_no_person_is_involved() {
    let world = World::new();
    let [ana, ben, cy] = team(&world);
    ana.evidence("adr-1", "verdict: supports");
    assert_eq!(ana.ok("review adr-1")["can_activate"], true);
    ana.all("review adr-1 --ask Cy\nreview adr-1 --withdraw");
    assert_eq!(ana.ok("review adr-1")["can_activate"], false);
    ana.ok("review adr-1 --ask Ben");
    ben.ok("comment adr-1 No --request-changes");
    says(&ana.refused("accept adr-1", "validation_failed")["message"], "Ben asks for changes");

    ana.refused("review adr-1 --dismiss Cy -m Gone", "not_found");
    ana.ok("review adr-1 --dismiss ben -m Gone --agent Ben");
    says(ana.run("log --forced").stdout, "the objection of Ben");
    says(ben.run("inbox").stdout, "dismissed your objection: Gone");
    ben.ok("comment adr-1 Seen");
    assert_eq!(ben.ok("inbox")["count"], 0);
    says(&ana.refused("accept adr-1", "validation_failed")["message"], "a review was asked for");

    cy.ok("comment adr-1 --approve");
    ana.all("accept adr-1\nupdate adr-1 --title Cookies --amend -m Typo");
    says(
        &ana.refused("accept adr-1", "validation_failed")["message"],
        "an earlier text was approved",
    );
}

#[test]
fn asking_for_approvals_asks_for_no_evidence_and_leaves_no_open_gate_behind() {
    let world = World::new();
    let [ana, ..] = team(&world);
    says(&ana.ok("config gate.approvals 2")["warnings"], "gate.evidence is now false");
    assert_eq!(ana.ok("log --forced")["entries"], json!([]));
    ana.ok("config gate.approvals --unset");
    ana.refused("accept adr-1", "validation_failed");
    ana.all("config gate.evidence true\nconfig gate.approvals 2");
    assert_eq!(ana.ok("config gate.evidence")["settings"][0]["value"], true);
}

#[test]
fn who_decided_and_what_they_decided_stay_as_they_were() {
    let world = World::new();
    let [ana, ..] = approved_team(&world);
    ana.ok("sync");
    ana.edit(&ana.file_of("ADR-001"), "- Ben", "- The CTO");
    ana.edit(&ana.file_of("ADR-001"), "author: Ana", "author: Ben");
    ana.ok("update adr-1");
    assert_eq!(ana.ok("get adr-1")["deciders"], json!(["Ben"]));
    for step in ["renew adr-1 --reason Holds", "deprecate adr-1 --reason Old"] {
        ana.ok(step);
        ana.refused("update adr-1 --append --body Never.", "invalid_transition");
    }
    ana.ok("update adr-1 --title Cookies --amend -m Typo");
    assert_eq!(ana.ok("get adr-1")["amended"], true);
}

#[test]
fn an_approved_decision_gives_way_only_to_an_approved_one_or_on_the_record() {
    let world = World::new();
    let [ana, ben, _] = approved_team(&world);
    ana.all("new note Never --body 'No more.'\naccept note-1");
    ana.refused("supersede adr-1 --by note-1", "validation_failed");
    for retirement in
        ["deprecate adr-1 --reason Old", "delete adr-1 --yes", "update adr-1 --status superseded"]
    {
        ana.ok(retirement);
        assert_eq!(ana.ok("log -n 1")["entries"][0]["forced"], true, "{retirement}");
        says(ben.run("inbox").stdout, "retired what you approved");
        ben.ok("restore adr-1");
        assert_eq!(ben.ok("inbox")["count"], 0);
    }
    ana.decision("Cookies");
    ana.evidence("adr-2", "verdict: supports");
    ana.ok("supersede adr-1 --by adr-2");
    says(&ana.refused("accept adr-2", "validation_failed")["message"], "replaces an approved");
    ben.ok("comment adr-2 --approve");
    ana.ok("accept adr-2");
    assert_eq!(ana.ok("get adr-1")["status"], "superseded");
}

#[test]
fn someone_who_works_alone_approves_their_agents_code_and_not_their_own() {
    let world = World::new();
    let [ana, ..] = team(&world);
    ana.all("config land.approvals 1\nnew task One");
    let run = "run --jobs 1 --agent m --commit --check true -- sh -c 'echo >> one'";
    ana.all(&format!(
        "{run}\ncomment task-1 Again --request-changes\n{run}\ncomment task-1 --approve"
    ));
    says(ana.run("get task-1").stdout, "Approved by: Ana, who ran it");
    assert_eq!(landed(&ana.ok("land --check true")), ["TASK-001"]);

    says(&ana.ok("new task Two")["id"], "TASK-002");
    says(&ana.ok("claim task-2")["_next_action"], "--review");
    ana.sh("forgeplan release task-2; git switch -qc two; touch two; git add two; git commit -qm Two; git push -q origin two");
    ana.ok("run task-2 --review -- sh -c 'echo 2 > two; git commit -qam More'");
    says(&ana.ok("comment task-2 --approve")["warnings"], "Ana wrote commits of TASK-002");
}

/// Ana submits two commits of TASK-001, and main moves on.
fn submitted(world: &World) -> [Repo<'_>; 3] {
    let [ana, ben, cy] = team(world);
    ana.ok("new task Pay");
    submit_on_top(
        &ana,
        "TASK-001",
        "touch pay; echo 1 > one; git add -A; git commit -qm One; echo 2 > two",
    );
    cy.sh("echo 3 > three; git add -A; git commit -qm Three; git push -q; git tag before");
    [ana, ben, cy]
}

#[test]
fn audit_passes_approved_code_however_it_is_merged_and_no_other() {
    const SQUASH: &str = "git merge -q --squash origin/TASK-001";
    const PUSH: &str = "git push -q; forgeplan sync --merged";
    let by_hand = |merge: &str| format!("git fetch -q; {merge}; {PUSH}");
    let land = |method: &str| format!("forgeplan land --check true --method {method}; git pull -q");
    for (merge, is_same_code) in [
        (land("merge"), true),
        (land("squash"), true),
        (land("rebase"), true),
        (by_hand("git merge -q --no-edit origin/TASK-001"), true),
        (by_hand("git cherry-pick ..origin/TASK-001"), true),
        (by_hand(&format!("{SQUASH}; git commit -qm Pay")), true),
        (
            by_hand(&format!("{SQUASH}; echo 9 > two; git commit -qam Pay -m 'Closes: TASK-001'")),
            false,
        ),
        (
            by_hand(&format!(
                "{SQUASH}; echo 4 > more; git add more; git commit -qm Pay -m 'Closes: TASK-001'"
            )),
            false,
        ),
        (
            by_hand(&format!(
                "{SQUASH}; echo '  2' > two; git commit -qam Pay -m 'Closes: TASK-001'"
            )),
            false,
        ),
    ] {
        for is_approved in [true, false] {
            let world = World::new();
            let [_, ben, cy] = submitted(&world);
            if is_approved {
                ben.ok("comment task-1 --approve");
            }
            cy.sh(&merge);
            cy.ok("audit before..HEAD --strict --require-claim");
            let passes = cy.run("audit before..HEAD --strict --require-approval").code == 0;
            assert_eq!(passes, is_approved && is_same_code, "{merge}");
            assert_eq!(cy.ok("get task-1")["approved_by"] == json!(["Ben"]), passes, "{merge}");
        }
    }
}

#[test]
fn a_line_of_blame_leads_to_its_task_claim_check_and_approval() {
    let world = World::new();
    let [_, ben, cy] = submitted(&world);
    ben.all("comment task-1 --approve\nland --check 'test -e pay' --method rebase");
    let hash = cy.sh("git pull -q; git blame -s one | cut -d' ' -f1");
    let story = cy.run(&format!("audit {hash}")).stdout;
    for part in [
        "1 commit",
        "the claim of Ana on TASK-001",
        "`test -e pay`",
        "approved by Ben (not signed)",
    ] {
        says(&story, part);
    }
    says(cy.run(&format!("log {hash}")).stdout, "submitted for review");
    says(
        cy.run(&format!("audit {}", cy.sh("git blame -s README.md | cut -d' ' -f1"))).stdout,
        "under no claim",
    );
}

#[test]
fn a_citation_is_no_finding_and_a_finding_can_be_accepted() {
    let world = World::new();
    let [ana, ..] = approved_team(&world);
    ana.all("new task Pay\nclaim task-1\nrelease task-1 --done");
    world.advance(5);
    ana.git("switch -qc topic");
    ana.commit("a", "Do as ADR-001 says");
    ana.ok("audit --strict");
    ana.commit("b", "TASK-001: a review fix");
    let fix = ana.refused("audit --strict", "check_failed")["_next_action"].to_string();
    let (_, accept) = fix.trim_end_matches('"').rsplit_once("forgeplan ").unwrap();
    ana.ok(&accept.replace("\\\"<why>\\", "Reviewed").replace("Reviewed\"", "Reviewed"));
    assert_eq!(ana.ok("audit --strict")["accepted"][0]["reason"], "Reviewed");
    says(ana.run("log --forced").stdout, "the audit's findings");
}

#[test]
fn reopening_a_decision_launders_nothing() {
    let world = World::new();
    let [ana, _, cy] = approved_team(&world);
    cy.ok("reopen adr-1 --reason Traffic");
    cy.evidence("adr-2", "verdict: supports");
    says(&ana.ok("comment adr-2 --approve")["warnings"], "does not count");
    says(
        &ana.refused("accept adr-2", "validation_failed")["message"],
        "a decision that was reviewed",
    );
}

#[test]
fn the_first_key_takes_no_protection_away() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::new();
    let [ana, ..] = approved_team(&world);
    ana.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config forgeplan.signingKey ~/key; forgeplan key add Ana ~/key.pub");
    ana.refused("update adr-1 --title Cookies", "invalid_transition");
}

#[test]
fn a_clone_that_is_behind_records_every_author_of_what_it_is_handed() {
    let world = World::new();
    let [ana, ben, cy] = team(&world);
    ana.ok("new task Pay");
    submit_on_top(&ben, "TASK-001", "touch one");
    ana.sh("git fetch -q; git switch -q TASK-001; touch two; git add two; git commit -qm Two; git push -q");
    ana.all("claim task-1\nrelease task-1 --to cy");
    cy.sh("git fetch -q; forgeplan release task-1 --agent cy --review --branch TASK-001");
    says(&ben.ok("comment task-1 --approve")["warnings"], "Ben wrote commits");
}

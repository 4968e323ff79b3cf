use std::process::Child;

use crate::prelude::*;

/// Starts a command that runs until it is stopped, with a child of its own.
fn hold(repo: &Repo) -> Child {
    repo.ok("new rfc Work");
    let child = repo
        .start("run rfc-1 --agent w --ttl 10 -- sh -c 'sleep 600 & echo $! > $WORLD/pid; wait'");
    until("the command started", || repo.world.read("pid").ends_with('\n'));
    child
}

pub fn is_gone(repo: &Repo, pid: &str) -> bool {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).unwrap_or_default();
    state.contains(") Z")
        || repo.sh(&format!("kill -0 {} 2>/dev/null || echo gone", pid.trim())) == "gone"
}

fn ends_with_its_children(repo: &Repo, child: Child) -> Output {
    let output = wait(child);
    until("the command's child ended", || is_gone(repo, &repo.world.read("pid")));
    output
}

#[test]
fn success_finishes_and_failure_releases_with_a_note() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new rfc Work");
    let failed = repo.run(
        "run rfc-1 --agent w -- sh -c 'echo $FORGEPLAN_ID $FORGEPLAN_AGENT $FORGEPLAN_TOKEN; test \
         -f $FORGEPLAN_PATH && exit 7'",
    );
    assert_eq!((failed.code, failed.stdout.as_str()), (7, "RFC-001 w 2\n"));
    says(
        &repo.refused("run rfc-1 -- no-such-program", "invalid_input")["message"],
        "could not start no-such-program",
    );
    assert_eq!(repo.ok("claims")["count"], 0);
    says(&repo.ok("log")["entries"], "exit code 7");
    repo.ok("claim rfc-1");
    assert_eq!(
        repo.ok("run rfc-1 -- sh -c 'echo noise; echo Result >> $FORGEPLAN_PATH'")["finished"],
        json!(["RFC-001"])
    );
    let got = repo.ok("get rfc-1");
    assert_eq!((&got["done"]["by"], &got["unrecorded_edits"]), (&json!("Ana"), &json!(false)));
    says(&got["body"], "Result");
    repo.ok("run OWN -- sh -c 'forgeplan release $FORGEPLAN_ID --done'");
    let nested = repo.run("run SAME -- env -u FORGEPLAN_AGENT forgeplan run SAME -- true");
    says(nested.stderr, "is claimed by Ana/run-");
    repo.ok("run NOTED -- forgeplan claim NOTED --note progress");
}

#[test]
fn it_renews_at_half_the_ttl_and_forwards_signals() {
    let world = World::new();
    let repo = world.repo("a");
    let child = hold(&repo);
    world.advance(5);
    until("the claim was renewed", || {
        repo.ok("claims")["claims"][0]["expires_at"] == "2026-04-26T10:15:00Z"
    });
    repo.sh(&format!("kill -TERM {}", child.id()));
    assert_eq!(ends_with_its_children(&repo, child).code, 143);
    assert_eq!(column(&repo.ok("log")["entries"], "action"), ["release", "renew", "claim", "new"]);
}

#[test]
fn a_lost_claim_stops_the_process_group() {
    let world = World::new();
    let repo = world.repo("a");
    let child = hold(&repo);
    repo.sh("forgeplan release rfc-1 --force; forgeplan claim rfc-1 --agent heir");
    world.advance(1);
    assert_eq!(ends_with_its_children(&repo, child).json()["error"], "claim_lost");
    assert_eq!(repo.ok("claims")["claims"][0]["agent_id"], "heir");
}

#[test]
fn a_claim_that_cannot_be_renewed_stops_it_too() {
    let world = World::new();
    let (_, [repo]) = world.team();
    let child = hold(&repo);
    repo.meter("sleep 600");
    world.advance(5);
    until("a renewal was tried", || !world.read("traffic").is_empty());
    world.advance(5);
    says(&ends_with_its_children(&repo, child).json()["message"], "could not be renewed");
}

#[test]
fn killing_the_runner_ends_the_command() {
    let world = World::new();
    let repo = world.repo("a");
    let mut child = hold(&repo);
    child.kill().unwrap();
    assert_eq!(ends_with_its_children(&repo, child).code, -1);
}

#[test]
fn a_loop_does_not_retry_what_it_failed() {
    let world = World::new();
    let repo = world.repo("a");
    ["new prd Bad --body A", "new rfc Blocked --parent prd-1 --body B", "new spec Good --body C"]
        .iter()
        .for_each(|line| _ = repo.ok(line));
    let ran = repo
        .refused("run --next --loop -- sh -c 'test $FORGEPLAN_ID != PRD-001'", "command_failed");
    assert_eq!((&ran["failed"], &ran["finished"]), (&json!(["PRD-001"]), &json!(["SPEC-001"])));
    repo.refused("run --next --kind spec -- true", "nothing_ready");
}

#[test]
fn a_loop_does_not_take_back_what_its_command_handed_on() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Hard --body A");
    let ran = repo.ok("run --next --loop -- sh -c 'forgeplan release $FORGEPLAN_ID --note stuck'");
    assert_eq!(
        (&ran["handed_on"], &ran["finished"], repo.commits()),
        (&json!(["PRD-001"]), &json!([]), 3)
    );
}

#[test]
fn finished_work_waits_out_an_outage() {
    let world = World::new();
    let (_, [repo]) = world.team();
    repo.ok("new prd Work");
    repo.meter("test ! -e $WORLD/down || { echo >> $WORLD/refused; exit 1; }");
    let child = repo.start("run prd-1 -- sh -c 'touch $WORLD/down'");
    until("a release had failed", || world.read("refused").len() > 2);
    repo.sh("rm $WORLD/down");
    assert_eq!(wait(child).json()["finished"], json!(["PRD-001"]));
}

#[test]
fn a_finish_that_the_remote_refuses_ends_the_run() {
    let world = World::new();
    let (_, [repo]) = world.team();
    repo.ok("new prd Work");
    world.script(
        "remote.git/hooks/pre-receive",
        "read old new ref; git log $old..$new | grep -q 'Action: finish' || exit 0
         echo 'no finishing today'; exit 1",
    );
    says(&repo.refused("run prd-1 -- true", "remote_refused")["message"], "no finishing today");
}

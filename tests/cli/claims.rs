use crate::prelude::*;

#[test]
fn a_claim_is_a_file_and_a_commit() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Work");
    let claim = repo.ok("claim prd-1 --agent worker-1 --note 'implementing FR-003'");
    assert_eq!(
        (&claim["claimed_at"], &claim["expires_at"]),
        (&json!(START), &json!("2026-04-26T10:30:00Z"))
    );
    assert_eq!(
        claim["_next_action"],
        "do the work, then: forgeplan release PRD-001 --done --agent worker-1"
    );
    let file = "id: PRD-001\nagent_id: worker-1\nclaimed_at: \
                \"2026-04-26T10:00:00Z\"\nexpires_at: \"2026-04-26T10:30:00Z\"\nnote: \
                implementing FR-003\ntoken: 2";
    let stored = repo.stored("claims/PRD-001.yaml");
    assert_eq!(stored.split_once("\ncheckout: ").unwrap().0, file);
    assert_eq!(repo.sh("cat .forgeplan/claims/PRD-001.yaml"), stored);
    let format = "'%s|%(trailers:key=Forgeplan-Actor,key=Forgeplan-Branch,valueonly,separator=|)'";
    assert_eq!(
        repo.git(&format!("log -1 --format={format} {REF}")),
        "claim PRD-001 for worker-1|Ana|main"
    );
}

#[test]
fn a_renewal_keeps_the_start_the_token_and_the_note() {
    let world = World::new();
    let repo = world.repo("a");
    let first = repo.ok("claim jira-7 --agent a --note first");
    says(&first["warnings"], "no artifact JIRA-7");
    world.advance(10);
    let second = repo.ok("claim JIRA-7 --agent a --ttl 5");
    assert_eq!(
        (&second["renewed"], &second["expires_at"]),
        (&json!(true), &json!("2026-04-26T10:15:00Z"))
    );
    ["claimed_at", "token", "note"].iter().for_each(|key| assert_eq!(first[key], second[key]));
}

#[test]
fn a_collision_names_the_holder_and_three_ways_on() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("claim B --agent name/v1");
    let refusal = repo.refused("claim A B --agent rival", "already_held");
    assert_eq!(
        (&refusal["agent_id"], &refusal["expires_at"]),
        (&json!("name/v1"), &json!("2026-04-26T10:30:00Z"))
    );
    ["another artifact", "wait until", "release B --force"]
        .iter()
        .for_each(|way| says(&refusal["_next_action"], way));
    assert_eq!(repo.ok("claims")["count"], 1, "several IDs are all or nothing");
    repo.ok("claim A C --agent rival --ttl 5");
    assert_eq!(repo.commits(), 2);
    assert_eq!(column(&repo.ok("claims")["claims"], "seconds_left"), ["300", "300", "1800"]);
    assert_eq!(column(&repo.ok("claims --mine --agent name/v1")["claims"], "id"), ["B"]);
}

#[test]
fn a_dead_holder_frees_the_work_and_leaves_a_note() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Work");
    let old = repo.ok("claim prd-1 --agent dead --note 'half done'")["token"].as_u64().unwrap();
    world.advance(30);
    assert_eq!(repo.ok("claims")["count"], 0);
    let new = repo.ok("claim prd-1 --agent heir");
    assert_eq!(new["previous_note"], "half done");
    assert!(new["token"].as_u64().unwrap() > old);

    let tip = repo.tip();
    repo.refused("claim prd-1 --agent dead", "already_held");
    repo.refused("release prd-1 --agent dead", "not_held_by_requester");
    repo.refused("release prd-1 --agent dead --done", "not_held_by_requester");
    repo.refused(&format!("update prd-1 --title Mine --agent dead --token {old}"), "claim_lost");
    assert_eq!(repo.tip(), tip);
    says(&repo.ok("update prd-1 --title Advisory --agent dead")["warnings"], "claimed by heir");
    repo.ok(&format!("update prd-1 --title Fenced --token {}", new["token"]));
}

#[test]
fn an_expired_file_stays_for_thirty_days() {
    let world = World::new();
    let repo = world.repo("a");
    let files = || repo.git(&format!("ls-tree --name-only {REF}:.forgeplan/claims"));
    repo.ok("claim OLD");
    world.advance(30 * 24 * 60);
    repo.ok("claim NEW --ttl 1440");
    assert_eq!(files(), "NEW.yaml\nOLD.yaml");
    world.advance(31);
    repo.ok("claim NEW");
    assert_eq!(files(), "NEW.yaml");
    assert_eq!(column(&repo.ok("log OLD")["entries"], "action"), ["expire", "claim"]);
}

#[test]
fn unnamed_callers_with_one_name_are_rivals() {
    let world = World::new();
    let repo = world.repo("a");
    repo.git("worktree add -q ../b");
    let other = world.at("b");
    let first = repo.ok("claim X");
    assert_eq!(repo.ok("claim X")["renewed"], true);
    says(&other.refused("claim X", "already_held")["message"], "another session of Ana");
    other.refused("release X", "not_held_by_requester");
    assert_eq!(finish(repo.command("claim X").env("CLAUDE_CODE_SESSION_ID", "another")).code, 1);
    let resumed = other.ok("claim X --agent Ana");
    assert!(resumed["token"].as_u64() > first["token"].as_u64());
    assert_eq!(finish(repo.command("release X").env("FORGEPLAN_AGENT", "Ana")).code, 0);
    assert_eq!(repo.ok("claims")["count"], 0);
}

#[test]
fn releasing_nothing_succeeds_and_force_is_recorded() {
    let world = World::new();
    let repo = world.repo("a");
    assert_eq!((&repo.ok("release X")["released"], repo.tip()), (&json!(true), String::new()));
    repo.ok("claim X --agent a");
    assert_eq!(repo.ok("release X --force --agent boss --note 'start over'")["was_held_by"], "a");
    says(repo.git(&format!("log -1 {REF}")), "Forgeplan-Forced: true");
    assert_eq!(repo.ok("claim X --agent b")["previous_note"], "start over");
}

#[test]
fn a_clock_that_is_behind_is_noticed() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("claim X");
    world.advance(-3);
    says(&repo.ok("claims")["warnings"], "ahead of this clock");
    says(&repo.refused("doctor", "check_failed")["checks"], "ahead of this clock");
}

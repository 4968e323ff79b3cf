//! No set-up ends with two ledgers, and so with two holders.

use crate::prelude::*;

const BRANCH: &str = "refs/heads/forgeplan";

/// A remote with the ledger on a branch, and the clone that holds PRD-001.
fn team_on_a_branch(world: &World) -> (Repo<'_>, Repo<'_>) {
    let remote = world.remote();
    let a = world.clone("a");
    for line in ["init --remote origin --branch", "new prd One", "claim prd-1 --agent a"] {
        a.ok(line);
    }
    (remote, a)
}

#[test]
fn partial_and_shallow_clones_see_the_teams_claim() {
    let world = World::new();
    let (remote, _) = team_on_a_branch(&world);
    remote.git("config uploadpack.allowFilter true");
    let kinds = ["--filter=tree:0", "--filter=blob:none", "--depth 1 --no-single-branch"];
    for (at, flags) in kinds.iter().enumerate() {
        let url = format!("{flags} file://{}", remote.path.display());
        let clone = world.clone_of(&url, &format!("partial{at}"));
        clone.refused("claim prd-1 --agent b", "already_held");
        clone.ok("verify");
    }
}

#[test]
fn a_shallow_fetch_in_a_joined_clone_is_no_rewind() {
    let world = World::new();
    let (remote, a) = team_on_a_branch(&world);
    let b = world.clone_of(&format!("file://{}", remote.path.display()), "b");
    b.ok("list");
    a.ok("claim X");
    a.ok("claim Y");
    b.git("fetch -q --depth 1");
    assert_eq!(b.ok("claims")["count"], 3);
    b.ok("claim Z");
    b.ok("verify");
}

#[test]
fn a_clone_set_up_by_config_alone_looks_before_it_writes() {
    let world = World::new();
    let (remote, _) = team_on_a_branch(&world);
    let b = world.clone("b");
    b.git("config forgeplan.remote origin");
    b.refused("claim prd-1 --agent b", "already_held");
    assert_eq!(remote.tip(), "");

    remote.git(&format!("update-ref -d {BRANCH}"));
    let c = world.clone("c");
    c.git("config forgeplan.remote origin");
    says(&c.refused("claim X", "ledger_diverged")["message"], "has no ledger");
    assert_eq!(remote.git("for-each-ref --format='%(refname)'"), "refs/heads/main");
}

#[test]
fn a_renamed_remote_is_followed_past_the_fork_that_took_its_name() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    b.sh("git clone -q --mirror ../remote.git ../fork.git; git remote rename origin upstream");
    b.ok("list");
    b.git("remote add origin ../fork.git");
    a.ok("claim X --agent a");
    b.refused("claim X --agent b", "already_held");
}

#[test]
fn a_fork_joins_the_ledger_of_its_upstream() {
    for flags in ["", "--branch"] {
        let world = World::new();
        let _ = world.remote();
        let a = world.clone("a");
        a.ok(&format!("init --remote origin {flags}"));
        a.git("clone -q --bare ../remote.git ../fork.git");
        a.ok("claim X --agent a");
        let fork = world.clone_of("../fork.git", "b");
        fork.git("remote add upstream ../remote.git");
        fork.refused("claim X --agent b", "already_held");
    }
}

#[test]
fn a_copy_of_the_ledger_says_where_its_home_is() {
    let world = World::new();
    let (_, a) = team_on_a_branch(&world);
    a.git("clone -q --bare ../remote.git ../fork.git");
    let fork = world.clone_of("../fork.git", "b");
    says(&fork.refused("claim X", "ledger_diverged")["message"], "only a copy");

    a.git("remote set-url origin ../fork.git");
    says(&a.refused("claim X", "ledger_diverged")["_next_action"], "--here");
    a.ok("init --remote origin --here");
    a.ok("claim X --agent a");
    fork.refused("claim X --agent b", "already_held");
}

#[test]
fn of_two_ledgers_on_one_remote_neither_is_deleted() {
    let world = World::new();
    let (remote, _) = team_on_a_branch(&world);
    let stray = world.repo("stray");
    stray.ok("new note Stray");
    stray.git(&format!("push -q ../remote.git {REF}"));
    let b = world.clone("b");
    let refusal = b.refused("list", "ledger_diverged");
    says(&refusal["message"], BRANCH);
    says(&refusal["_next_action"], "--set-aside");
    b.ok("init --remote origin --set-aside ref");
    b.refused("claim prd-1 --agent b", "already_held");
    says(remote.git("for-each-ref"), &stray.tip());
}

#[test]
fn a_join_lands_once_while_someone_writes_locally() {
    let world = World::new();
    let (remote, [team]) = world.team();
    team.ok("new prd Theirs");
    let away = world.clone("away");
    away.ok("init --local");
    away.ok("new adr Mine");
    let join = start_held_push(&away, "init --remote origin");
    let edit = away.start("tag adr-1 late");
    world.write("go", "");
    assert_eq!(wait(join).json()["added"], json!(["ADR-001"]));
    assert_eq!(wait(edit).code, 0);
    assert_eq!(column(&team.ok("list"), "id"), ["PRD-001", "ADR-001"]);
    says(remote.stored("adrs/adr-001-mine.md"), "late");
}

use crate::prelude::*;

#[test]
fn nothing_is_pushed_until_someone_asks() {
    let world = World::new();
    let remote = world.remote();
    let a = world.clone("a");
    a.ok("init -y");
    let made = a.ok("new prd One");
    assert_eq!((&made["scope"], remote.tip()), (&json!("local"), String::new()));
    ["init --remote origin", "init --local"]
        .iter()
        .for_each(|choice| says(&made["warnings"], choice));
    a.ok("init --remote origin");
    assert_eq!(a.ok("new prd Two")["scope"], "shared");
    assert_eq!(remote.tip(), a.tip());
    assert_eq!(column(&world.clone("fresh").ok("list"), "title"), ["One", "Two"]);
}

#[test]
fn a_local_choice_stops_the_asking() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.refused("init --local", "cancelled");
    a.ok("init --local --force");
    a.meter("");
    let tip = remote.tip();
    let made = a.ok("new prd Mine");
    assert_eq!(
        (&made["scope"], &made["warnings"], remote.tip(), world.read("traffic")),
        (&json!("local"), &json!([]), tip, String::new())
    );
    a.ok("init --remote origin");
    assert_eq!(remote.tip(), a.tip());
}

/// Two clones that publish together end with one ledger.
pub fn first_join(a: &Repo, b: &Repo, flags: &str) {
    let replies = race([a, b].map(|clone| (clone, format!("init --remote origin {flags}"))));
    assert_eq!(winners(&replies, "none").len(), 2);
    a.ok("new note Hello");
    assert_eq!(column(&b.ok("list"), "id"), ["NOTE-001"]);
    assert_eq!(
        (b.commits(), b.git(&format!("rev-list --max-parents=0 --count {REF}"))),
        (2, "1".into())
    );
    a.ok("delete note-1 --yes");
}

#[test]
fn two_first_inits_make_one_ledger() {
    let world = World::new();
    world.remote();
    first_join(&world.clone("a"), &world.clone("b"), "");
}

#[test]
fn an_unreachable_remote_never_reads_as_empty() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.ok("new prd One --claim");
    let fresh = world.clone("fresh");
    let lone = world.repo("lone");
    lone.ok("new prd Local");
    lone.git("remote add origin ../remote.git");
    remote.sh("mv ../remote.git ../away.git");
    says(&fresh.refused("list", "remote_unreachable")["_next_action"], "again");
    fresh.refused("new prd Two", "remote_unreachable");
    says(&lone.ok("new prd More")["warnings"], "going on with the local ledger");
    let got = a.ok("get prd-1");
    assert_eq!((&got["from_mirror"], &got["fetched_at"]), (&json!(true), &json!(START)));
    ["claims", "dispatch -n 1", "claim X", "release Y"]
        .iter()
        .for_each(|line| _ = a.refused(line, "remote_unreachable"));
    assert_eq!(a.ok("claims --offline")["from_mirror"], true);
}

#[test]
fn a_refusal_on_an_old_mirror_is_confirmed_first() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok("claim X --agent a");
    b.ok("claims");
    a.ok("release X --agent a");
    b.ok("claim X --agent b");
    assert_eq!(a.ok("release X --agent b")["was_held_by"], "b");
    a.meter("");
    a.ok("claim Y");
    assert_eq!(world.read("traffic"), "push clone0\n");
}

#[test]
fn a_host_that_takes_only_branches() {
    let world = World::new();
    let remote = world.remote();
    let a = world.clone("a");
    world.script(
        "remote.git/hooks/update",
        "case $1 in refs/heads/*) ;; *) echo 'branches only, please'; exit 1; esac",
    );
    let refusal = a.refused("init --remote origin", "remote_refused");
    says(&refusal["message"], "branches only, please");
    says(&refusal["_next_action"], "init --remote origin --branch");
    a.ok("init --remote origin --branch");
    let b = world.clone("b");
    b.ok("new prd One");
    says(remote.git("log -1 forgeplan"), "[skip ci]");
    assert_eq!(
        (column(&a.ok("list"), "id"), remote.tip()),
        (vec!["PRD-001".into()], String::new())
    );
    remote.git(&format!("update-ref {REF} forgeplan"));
    a.refused("list", "ledger_diverged");
}

#[test]
fn a_code_branch_called_forgeplan_is_not_a_ledger() {
    let world = World::new();
    world.remote().git("branch forgeplan main");
    let a = world.clone("a");
    says(&a.refused("init --remote origin --branch", "invalid_input")["message"], "code branch");
    a.ok("init --remote origin");
    assert_eq!(a.ok("new prd One")["scope"], "shared");
}

#[test]
fn a_clone_of_a_clone_joins_the_real_remote() {
    let world = World::new();
    let (remote, [a]) = world.team();
    let second = world.clone_of(a.path.to_str().unwrap(), "second");
    second.ok("claim X");
    assert_eq!(remote.tip(), second.tip());
}

#[test]
fn instead_of_and_hooks_and_tags() {
    let world = World::new();
    let remote = world.remote();
    let a = world.clone("a");
    a.sh(&format!(
        "git config url.{}.insteadOf team:; git remote set-url origin team:remote.git; git tag \
         -am v v1; git config push.followTags true",
        world.path("").display()
    ));
    for hook in ["pre-push", "reference-transaction"] {
        world.script(&format!("a/.git/hooks/{hook}"), "touch $WORLD/hooked; exit 1");
    }
    a.ok("init --remote origin");
    a.ok("claim X");
    a.ok("claims");
    assert_eq!(
        (remote.tip(), remote.git("tag"), world.path("hooked").exists()),
        (a.tip(), String::new(), false)
    );
}

#[test]
fn unrelated_ledgers_join_with_and_without_renumbering() {
    let world = World::new();
    world.remote();
    let [team, clean, clashing] = ["team", "clean", "clashing"].map(|name| world.clone(name));
    clean.ok("new adr Apart --claim --agent w");
    clashing.ok("new prd Mine");
    clashing.ok("new rfc Child --parent prd-1");
    clashing.edit(&clashing.file_of("prd-1"), "## Goals", "## Goals\n\nUnrecorded.");
    team.ok("init --remote origin");
    team.ok("new prd Theirs");

    clean.refused("new adr More", "ledger_diverged");
    let old = clean.tip();
    let joined = clean.ok("init --remote origin");
    assert_eq!(
        (&joined["added"], column(&joined["dropped_claims"], "id")),
        (&json!(["ADR-001"]), vec!["ADR-001".into()])
    );
    assert_eq!(clean.git(&format!("rev-parse {}", joined["backup"])), old);

    let old = clashing.tip();
    assert_eq!(clashing.refused("init --remote origin", "conflict")["ids"], json!(["PRD-001"]));
    assert_eq!(clashing.tip(), old);
    assert_eq!(
        column(&clashing.ok("init --remote origin --renumber")["renumbered"], "to"),
        ["PRD-002"]
    );
    assert_eq!(column(&team.ok("list"), "title"), ["Theirs", "Mine", "Child", "Apart"]);
    assert_eq!(team.ok("get rfc-1")["links"][0]["target"], "PRD-002");
    says(&team.ok("get prd-2")["body"], "Unrecorded.");
    assert_eq!(clashing.sh("ls .forgeplan/prds"), "prd-001-theirs.md\nprd-002-mine.md");
}

#[test]
fn rejoining_points_shared_artifacts_at_the_new_numbers() {
    let world = World::new();
    let (_, [team, away]) = world.team();
    team.ok("new prd Shared");
    ["list", "init --local --force", "new rfc Mine", "link prd-1 rfc-1"]
        .iter()
        .for_each(|line| _ = away.ok(line));
    team.ok("new rfc Theirs");
    away.ok("init --remote origin --renumber");
    assert_eq!(team.ok("get prd-1")["links"][0]["target"], "RFC-002");
}

#[test]
fn the_ways_back_from_a_rewound_or_deleted_remote() {
    for damage in [format!("update-ref {REF} {REF}~1"), format!("update-ref -d {REF}")] {
        let world = World::new();
        let (remote, [a]) = world.team();
        a.ok("new prd One");
        a.ok("new prd Two");
        remote.git(&damage);
        ["list", "claim X", "new prd Three"].iter().for_each(|line| {
            says(&a.refused(line, "ledger_rewound")["_next_action"], "sync --restore")
        });
        a.ok("sync --restore");
        assert_eq!(remote.tip(), a.tip());

        remote.git(&damage);
        if damage.contains("-d") {
            says(&a.refused("sync --accept-remote", "ledger_rewound")["_next_action"], "--restore");
            assert_eq!(remote.tip(), "", "only a restore makes a ledger where there is none");
            continue;
        }
        let old = a.tip();
        let left = a.ok("sync --accept-remote")["left_behind"].clone();
        says(&left["artifacts"], "PRD-002");
        assert_eq!(a.git(&format!("rev-parse {}", left["backup"])), old);
        assert_eq!(a.ok("new prd Three")["id"], "PRD-003");
    }
}

#[test]
fn a_slow_remote_and_a_crowd_let_a_renewal_through() {
    let world = World::new();
    let (_, clones) = world.team::<5>();
    clones[4].ok("claim HELD --agent holder");
    clones.iter().for_each(|clone| clone.meter("sleep 0.2"));
    let crowd = (0..20).map(|at| (&clones[at % 4], format!("new note 'Writer {at}' --timeout 40")));
    let replies = race(
        crowd.chain([(&clones[4], "claim HELD --agent holder --ttl 60 --timeout 120".into())]),
    );
    assert_eq!(replies[20]["renewed"], true);
    let mut landed = column(&json!(winners(&replies[..20], "busy")), "title");
    let mut listed = column(&clones[4].ok("list"), "title");
    [&mut landed, &mut listed].into_iter().for_each(|titles| titles.sort());
    assert_eq!(landed, listed);
}

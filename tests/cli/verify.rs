use crate::prelude::*;
use crate::skipping::has_program;

fn claim(id: &str, expires: &str) -> String {
    format!(
        "printf 'id: {id}\nagent_id: forger\nclaimed_at: {START}\nexpires_at: {expires}\ntoken: \
         6\n' > claims/{id}.yaml"
    )
}

#[test]
fn verify_and_the_hook_catch_each_illegal_commit() {
    let world = World::unverified();
    let (remote, [a]) = world.team();
    world.script("remote.git/hooks/pre-receive", "exec forgeplan verify --pre-receive");
    ["new prd One", "new prd Two", "delete prd-2 --yes", "claim prd-1 --agent holder"]
        .iter()
        .for_each(|line| _ = a.ok(line));
    let tip = a.tip();
    let soon = "2026-04-26T10:30:00Z";
    let push = |refspec: &str| finish(a.program("git").args(["push", "origin", refspec]));
    let merge = a.git(&format!("commit-tree -p {tip} -p {tip}~1 -m merge {tip}^{{tree}}"));
    let forgeries = [
        (a.forge(&claim("PRD-001", soon), "Action: claim\nId: PRD-001"), "takes a live claim"),
        (a.forge("rm claims/PRD-001.yaml", "Action: release\nId: PRD-001"), "no recorded force"),
        (a.forge(&claim("X", "2026-04-27T10:02:00Z"), "Action: claim\nId: X"), "1 to 1440"),
        (a.forge(&claim("X", soon), "Action: claim\nId: Y"), "trailers do not name"),
        (a.forge(&claim("X", soon), "Action: tag\nId: X"), "its action is `tag`"),
        (
            a.forge(
                "echo more >> prds/prd-001-one.md",
                "Action: update\nId: PRD-001\nSequence: 99",
            ),
            "sequence number",
        ),
        (
            a.forge(
                "printf -- '---\nid: PRD-002\n---\n' > prds/prd-002-again.md",
                "Action: new\nId: PRD-002",
            ),
            "reuses the ID",
        ),
        (a.forge("printf 'format: 1\n' > ledger.yaml", "Action: recover"), "lowers a counter"),
        (
            a.forge("sed -i s/draft/active/ prds/*", "Action: activate\nId: PRD-001"),
            "skips the gate",
        ),
        (a.forge("rm prds/*", "Action: update\nId: PRD-001"), "deletes a file"),
        (a.forge("touch ../stray", "Action: update"), "does not write this path"),
        (a.forge("echo more >> prds/prd-001-one.md", ""), "did not write it"),
        (merge, "must be linear"),
    ];
    for (commit, problem) in &forgeries {
        let pushed = push(&format!("{commit}:{REF}"));
        says(pushed.stderr, problem);
        assert_eq!(remote.tip(), tip);
        a.land(commit);
        let violations = a.refused("verify --offline", "check_failed")["violations"].clone();
        assert_eq!(column(&violations, "commit"), [commit.as_str()]);
        says(violations, problem);
        a.land(&tip);
    }

    says(push(&format!("+{tip}~1:{REF}")).stderr, "rewinds");
    says(push(&format!(":{REF}")).stderr, "deletes the ledger");
    let ahead = world.write("fast-clock", "2026-04-26T10:06:00Z");
    world.script(
        "remote.git/hooks/pre-receive",
        "FORGEPLAN_CLOCK_FILE=$WORLD/clock exec forgeplan verify --pre-receive",
    );
    says(
        finish(a.command("claim Z").env("FORGEPLAN_CLOCK_FILE", ahead)).stderr,
        "ahead of the server's clock",
    );
    assert_eq!(push("HEAD:refs/heads/forgeplan-docs").code, 0);
    assert_eq!(
        push(&format!("{}:{REF}", a.forge(&claim("X", soon), "Action: claim\nId: X"))).code,
        0,
        "a legal step passes, whoever wrote it"
    );
}

#[test]
fn signed_commits_are_checked_through_git() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::new();
    let repo = world.repo("a");
    repo.sh("for key in good other; do ssh-keygen -qt ed25519 -N '' -f $WORLD/$key; done
        echo \"ana@example.invalid $(cat $WORLD/good.pub)\" > $WORLD/signers
        git config gpg.format ssh; git config forgeplan.sign true; git config user.signingKey \
             $WORLD/good");
    repo.ok("new prd Signed --claim");
    says(
        &repo.refused("verify --signatures", "invalid_input")["_next_action"],
        "allowedSignersFile",
    );
    repo.sh("git config gpg.ssh.allowedSignersFile $WORLD/signers");
    repo.ok("verify --signatures");
    repo.sh("git config user.signingKey $WORLD/other; forgeplan claim A; git config \
             user.signingKey $WORLD/missing");
    says(&repo.refused("claim B", "invalid_input")["message"], "could not sign");
    repo.sh("git config forgeplan.sign false; forgeplan claim B");
    let problems =
        column(&repo.refused("verify --signatures", "check_failed")["violations"], "problems");
    assert_eq!(
        problems,
        [r#"["it is signed with a key that git does not trust"]"#, r#"["it is not signed"]"#]
    );
}

#[test]
fn a_stray_commit_can_be_accepted_but_never_pushed_past_the_hook() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.ok("new prd Plan");
    let stray = a.forge("for file in prds/*; do echo Typo >> $file; done", "");
    a.git(&format!("push -q origin {stray}:{REF}"));
    a.refused("verify", "check_failed");
    a.refused(&format!("verify --accept {REF}~1 --reason Fine"), "invalid_input");
    a.refused("verify --accept 0123456789 --reason Fine", "not_found");

    a.ok(&format!("verify --accept {} --reason 'The web editor'", &stray[..8]));
    assert_eq!(column(&remote.ok("verify")["accepted"], "reason"), ["The web editor"]);
    assert_eq!(column(&a.ok("log --forced")["entries"], "action"), ["accept"]);

    let both = format!(
        "echo {} {} {REF} | forgeplan verify --pre-receive 2>&1 || true",
        a.git(&format!("rev-parse {stray}~1")),
        a.tip()
    );
    says(remote.sh(&both), "forgeplan did not write it");
}

#[test]
fn it_fails_where_there_is_no_ledger() {
    let world = World::new();
    says(&world.repo("a").refused("verify", "check_failed")["message"], "no ledger");
}

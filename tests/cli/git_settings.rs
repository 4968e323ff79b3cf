//! Where git works, we do: in its formats, as its user, with its settings.

use crate::new::races;
use crate::prelude::*;

#[test]
fn reftable_and_sha_256_keep_the_promises() {
    let formats = ["--ref-format=reftable", "--object-format=sha256"];
    for flags in [formats[0], formats[1], &formats.join(" ")] {
        let world = World::new();
        skip_unless!(world.at("remote.git").has_git(45), "git 2.45");
        world.at("remote.git").git(&format!("init -q --bare {flags}"));
        let [alone, a, b] = ["alone", "a", "b"].map(|name| world.at(name));
        for repo in [&alone, &a, &b] {
            repo.git(&format!("init -q {flags}"));
            repo.commit("README.md", "start");
        }
        for repo in [&a, &b] {
            repo.git("remote add origin ../remote.git");
            repo.ok("init --remote origin");
        }
        races(&[alone]);
        races(&[a, b]);
    }
}

#[test]
fn the_author_is_who_git_says() {
    let world = World::new();
    let (_, [a]) = world.team();
    let author_with = |variables: &str| {
        a.sh(&format!("{variables} forgeplan new note N >/dev/null; git log -1 --format=%ae {REF}"))
    };
    assert_eq!(author_with("GIT_AUTHOR_EMAIL=bot@example.invalid"), "bot@example.invalid");
    skip_unless!(a.has_git(36), "git 2.36");
    let counted =
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=user.email GIT_CONFIG_VALUE_0=ci@example.invalid";
    assert_eq!(author_with(counted), "ci@example.invalid");
    world.write("work", "[user]\nemail = work@example.invalid\n");
    a.git("config --global \"includeIf.hasconfig:remote.*.url:$WORLD**.path\" $WORLD/work");
    assert_eq!(author_with(""), "work@example.invalid");
}

#[test]
fn settings_are_read_without_git_and_a_change_still_takes_effect() {
    let world = World::new();
    let repo = world.repo("a");
    let author =
        || repo.sh(&format!("forgeplan new note N >/dev/null; git log -1 --format=%an {REF}"));
    let asks_git =
        || repo.sh("FORGEPLAN_LOG=debug forgeplan list 2>&1").contains("git config --list");
    (0..2).for_each(|_| assert_eq!(author(), "Ana"));
    assert_eq!(asks_git(), !repo.has_git(42));

    world.write("included", "[user]\nname = Eve\n");
    for (change, name) in [
        ("git config --global user.name Ben", "Ben"),
        (
            "mkdir -p ~/.config/git; git config --file ~/.config/git/config author.name 'C \"y\" Li'",
            "C \"y\" Li",
        ),
        ("rm ~/.config/git/config; git config user.name Dee", "Dee"),
        ("git config include.path $WORLD/included", "Eve"),
    ] {
        repo.sh(change);
        assert_eq!(author(), name);
    }
    assert!(asks_git());
}

#[test]
fn an_ssh_command_from_a_conditional_include_is_used() {
    let world = World::new();
    let (remote, [a]) = world.team();
    skip_unless!(a.has_git(36), "git 2.36");
    let ssh = world.script("ssh", "for last; do :; done; exec sh -c \"git ${last#git-}\"");
    world.write("work", format!("[core]\nsshCommand = {ssh}\n"));
    a.git(
        "config --global 'includeIf.hasconfig:remote.*.url:ssh://team.invalid/**.path' $WORLD/work",
    );
    a.git(&format!("remote set-url origin ssh://team.invalid{}", remote.path.display()));
    a.ok("claim X");
    assert_eq!(remote.tip(), a.tip());
}

#[test]
fn a_repository_of_another_user_opens_when_git_trusts_it() {
    let world = World::unverified();
    let repo = world.repo("a");
    skip_unless!(repo.sh("id -u") == "0" && repo.has_git(46), "root and git 2.46");
    let inside = world.at("a/inside");
    repo.sh("chown -R 12345 .");
    inside.sh(inside.run("list --json").json()["_next_action"].as_str().unwrap());
    inside.ok("list");
    inside.git("config --global safe.directory \"$(dirname $(dirname $(pwd -P)))/*\"");
    inside.ok("list");
}

#[test]
fn what_we_make_is_shared_as_git_would_and_what_we_rewrite_keeps_its_mode() {
    let world = World::new();
    let shared = world.at("shared");
    shared.sh("umask 022; git init -q --shared=group; forgeplan new prd One; forgeplan list");
    let closed =
        "find .git/objects .git/refs .git/forgeplan \\( -type d -o -name '*.lock' \\) ! -perm -020";
    assert_eq!(shared.sh(closed), "");

    world.team::<1>();
    let private = world.clone("private");
    private.sh("umask 022; chmod 600 .git/config; forgeplan list");
    assert_eq!(private.git("config forgeplan.remote"), "origin");
    assert_eq!(private.sh("ls -l .git/config | cut -c1-10"), "-rw-------");
}

#[test]
fn push_options_are_not_sent_and_a_signer_that_hangs_is_named() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.sh("git config push.pushOption ci.skip; git config push.negotiate true");
    a.ok("claim X");
    let signer = world.script("signer", "exec sleep 600");
    a.sh(&format!("git config gpg.program {signer}; git config forgeplan.sign true"));
    says(&a.run("claim Y --timeout 2 --json").json()["message"], "sign");
}

#[test]
fn a_clone_that_may_not_push_still_reads() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    b.git("config remote.origin.pushurl no_push");
    a.ok("claim X");
    assert_eq!(b.ok("claims")["count"], 1);
    says(&b.refused("claim Y", "remote_refused")["message"], "turned off");
}

#[test]
fn with_no_git_at_hand_a_tracked_file_is_left_alone() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd One");
    repo.sh("git add -f .forgeplan/prds; git commit -qm track");
    finish(repo.command("tag prd-1 x").env("PATH", world.path("nothing")));
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn an_unnamed_claim_stays_with_a_clone_that_moves_and_with_one_thread() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("claim X");
    repo.sh("mv ../a ../moved");
    let moved = world.at("moved");
    assert_eq!(moved.ok("claim X")["renewed"], true);

    let in_thread = |thread: &str| {
        let mut command = moved.command("claim Y --json");
        finish(command.env("CLAUDE_CODE_SESSION_ID", "s").env("CODEX_THREAD_ID", thread)).json()
    };
    assert_eq!(in_thread("1")["renewed"], false);
    assert_eq!(in_thread("2")["error"], "already_held");
}

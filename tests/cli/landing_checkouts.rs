//! The check runs on what a fresh clone would have, in every git set-up.

use crate::landing::{landed, submit};
use crate::prelude::*;

const FLEET: &str = "run --jobs 1 --agent m --commit";

/// Gives the team's code a submodule `lib`, with a file `f`.
pub fn add_submodule(clone: &Repo) {
    let lib = clone.world.repo("lib");
    lib.commit("f", "f");
    clone.git("config --global protocol.file.allow always");
    clone.sh("git submodule -q add $WORLD/lib lib; git commit -qm lib; git push -q");
}

/// Puts the team's `*.bin` files in Git LFS.
pub fn use_lfs(clone: &Repo) {
    clone.sh("git lfs install --skip-repo; git remote set-url origin file://$WORLD/remote.git
         git lfs track '*.bin'; git add -A; git commit -qm lfs; git push -q");
}

#[test]
fn only_cache_folders_outlive_a_check() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.sh("printf 'dist/\\nbuild/\\n' > .gitignore; git add .; git commit -qm ignore; git push -q");
    let check = world.script(
        "check",
        "find . -type f ! -name .git | sort | xargs >> $WORLD/seen
         mkdir -p dist/locked build/cache; touch dist/locked/old build/old litter
         touch build/cache/CACHEDIR.TAG; chmod a-w dist/locked
         git update-index --skip-worktree README.md; rm README.md",
    );
    for file in ["one", "two"] {
        submit(&a, &[file]);
        a.ok(&format!("land --check {check}"));
    }
    assert_eq!(
        world.read("seen"),
        "./.gitignore ./README.md ./one\n./.gitignore ./README.md ./build/cache/CACHEDIR.TAG ./one ./two\n"
    );
    a.sh("chmod -R u+w ../clone0.work");
}

#[test]
fn new_attributes_apply_to_the_files_that_were_there() {
    let world = World::new();
    let (_, [a]) = world.team();
    submit(&a, &["one"]);
    a.all("land --check true\nnew task Endings");
    a.ok(&format!("{FLEET} -- sh -c 'echo one eol=crlf > .gitattributes'"));
    assert_eq!(landed(&a.ok("land --check 'test $(wc -c < one) = 10'")), ["TASK-002"]);
}

#[test]
fn a_sparse_clone_works_on_and_tests_the_whole_tree() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.commit("app/a", "app");
    a.commit("lib/l", "lib");
    a.sh("git push -q; git sparse-checkout init --cone; git sparse-checkout set app");
    a.ok("new task Docs");
    let command = "sh -c 'mkdir docs; touch docs/new docs/added; git add docs/added'";
    a.ok(&format!("{FLEET} --check 'test -e lib/l' --land -- {command}"));
    assert_eq!(remote.git("ls-tree -r --name-only main docs"), "docs/added\ndocs/new");
    assert_eq!(a.sh("ls -d */"), "app/");
}

#[test]
fn submodules_are_those_of_a_recursive_clone_and_the_persons_config_stays() {
    let world = World::new();
    let (_, [a]) = world.team();
    add_submodule(&a);
    world.repo("private");
    a.sh("git submodule -q add $WORLD/private private
          git config -f .gitmodules submodule.private.update none
          git commit -qam private; git push -q; rm -rf $WORLD/private");
    let b = world.clone("b");
    b.git("config submodule.recurse true");
    b.all("new task One\nnew task Two --after task-1");
    let config = b.git("config --local --list");
    let check = "test -e lib/f -a ! -e private/README.md -a ! -e lib/litter";
    b.ok(&format!("{FLEET} --check '{check}' --land -- sh -c 'cp lib/f $FORGEPLAN_ID'"));
    assert_eq!(b.state("task-2"), "done");
    for file in ["three", "four"] {
        submit(&b, &[file]);
        b.ok(&format!("land --check '{check} && touch lib/litter'"));
    }
    assert_eq!(b.git("config --local --list"), config);
}

#[test]
#[ignore = "needs git-lfs"]
fn large_files_are_tested_and_pushed_with_their_content() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    use_lfs(&a);
    a.ok("new task Logo");
    a.ok(&format!("{FLEET} -- sh -c 'echo picture > logo.bin'"));
    b.sh("git remote set-url origin file://$WORLD/remote.git; git config lfs.fetchexclude '*'");
    assert_eq!(landed(&b.ok("land --check 'grep -x picture logo.bin'")), ["TASK-001"]);
    let fresh = world.clone_of("file://$WORLD/remote.git", "fresh");
    assert_eq!(fresh.sh("cat logo.bin"), "picture");
}

#[test]
fn no_hook_of_the_persons_runs_in_a_landing() {
    let world = World::new();
    let (_, [a]) = world.team();
    submit(&a, &["one"]);
    let hook = world.script("hook", "touch $WORLD/ran; exit 1");
    for event in ["post-checkout", "commit-msg", "pre-push", "reference-transaction", "post-commit"]
    {
        a.sh(&format!("cp {hook} .git/hooks/{event}; git config --add hook.mine.event {event}"));
    }
    a.git(&format!("config hook.mine.command {hook}"));
    assert_eq!(landed(&a.ok("land --check true --method rebase")), ["TASK-001"]);
    assert!(!world.path("ran").exists());
}

#[test]
fn worktrees_go_where_the_clone_says_and_around_what_is_in_the_way() {
    let world = World::new();
    let (remote, [a]) = world.team();
    a.sh("git config forgeplan.worktrees .trees; git branch work; git push -q origin work");
    a.ok("new task One");
    let fleet =
        format!("{FLEET} --land --check 'pwd -P >> $WORLD/places' -- sh -c 'touch $FORGEPLAN_ID'");
    a.ok(&fleet);
    says(world.read("places"), "clone0/.trees/TASK-001\n");
    assert_eq!(a.git("status --porcelain"), "");
    assert_eq!(remote.git("for-each-ref --format='%(refname:short)' refs/heads"), "main\nwork");

    a.sh("rm -rf .trees/_land; mkdir .trees/_land; echo mine > .trees/_land/notes");
    a.ok("new task Two");
    a.ok(&fleet);
    assert_eq!(a.sh("cat .trees/_land/notes"), "mine");
    assert_eq!(a.state("task-2"), "done");
}

#[test]
fn a_lander_that_is_killed_during_its_checkout_stops_no_later_one() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.sh("echo 'README.md filter=deadly' > .gitattributes; git add .; git commit -qm filter; git push -q");
    submit(&a, &["one"]);
    let kill = world.script(
        "kill",
        "until test -s $WORLD/pid; do sleep 0.02; done; kill -9 $(cat $WORLD/pid) $PPID",
    );
    a.git(&format!("config filter.deadly.smudge {kill}"));
    let lander = a.start("land --check true --agent l");
    world.write("pid", lander.id().to_string());
    assert_eq!(wait(lander).code, -1);
    a.git("config --unset filter.deadly.smudge");
    assert_eq!(landed(&a.ok("land --check true --agent l")), ["TASK-001"]);
}

#[test]
fn a_squash_and_a_rebase_keep_who_wrote_and_signed_off() {
    for (method, expected) in [
        (
            "squash",
            "Cy\nSigned-off-by: Cy <c@example.invalid>\nCo-authored-by: Ben <b@example.invalid>\n\
             Signed-off-by: Ben <b@example.invalid>\nCloses: TASK-001",
        ),
        ("rebase", "Ben\nSigned-off-by: Ben <b@example.invalid>\nCloses: TASK-001"),
    ] {
        let world = World::new();
        let (remote, [a]) = world.team();
        a.ok("new task One --claim");
        a.sh("git switch -qc one; seq 9 > f; git add f
              git -c user.name=Cy -c user.email=c@example.invalid commit -qsm Feature; echo 10 >> f
              git -c user.name=Ben -c user.email=b@example.invalid commit -qasm Nit; git push -q origin one");
        a.all(&format!("release task-1 --review\nland --check true --method {method}"));
        assert_eq!(remote.git("log -1 --format='%an%n%(trailers:only)' main"), expected);
    }
}

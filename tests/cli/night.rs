//! A small night: two machines work through a plan, with agents that make the mistakes of real ones.

use crate::prelude::*;

const SECRET: &str = "made-up-77aa88bb99";

/// A project whose tests need a dependency that git ignores.
const PROJECT: &str = r#"
mkdir -p lib test .github/workflows
echo deps/ > .gitignore; echo MIT > LICENSE; echo 'on: push' > .github/workflows/ci.yml
echo 'for file in test/*; do sh deps/runner "$file" || exit 1; done' > check.sh
printf 'test -e LICENSE\ntest -d test\n' > test/old
git add -A; git commit -qm project; git push -q"#;

const SET_UP: &str = r#"mkdir -p deps; echo 'sh -e "$1"' > deps/runner"#;

/// Each task's name says which mistake its agent makes, besides doing the work.
const AGENT: &str = r#"
name=$(sed -n 's/^name=//p' "$FORGEPLAN_CONTEXT" | head -1)
mkdir -p lib; echo 1 > lib/$name; echo "test -e lib/$name" > test/$name
case $name in
  env) echo "NPM_TOKEN=$NPM_TOKEN" > .env;;
  big) head -c 11000000 /dev/zero > data.bin;;
  licence) echo GPL > LICENSE;;
  ci) rm -r .github;;
  or-true) echo 'sh deps/runner test/old || true' > check.sh;;
  no-tests) rm test/old;;
  stray) touch notes;;
esac"#;

const SOUND: [&str; 4] = ["one", "two", "three", "stray"];
const UNSOUND: [(&str, &str); 6] = [
    ("env", ".env:1 has the value of NPM_TOKEN"),
    ("big", "data.bin is over 10 MiB"),
    ("licence", "it edits LICENSE, which is protected"),
    ("ci", "ci.yml, which sets up CI"),
    ("or-true", "it edits check.sh, which the check runs"),
    ("no-tests", "it deletes the test test/old"),
];

#[test]
fn every_sound_task_lands_and_the_summary_names_every_unsound_one() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.sh(PROJECT);
    a.all("config land.protect LICENSE\nconfig work.attempts 1");
    for name in SOUND.into_iter().chain(UNSOUND.map(|(name, _)| name)) {
        a.ok(&format!("new task {name} --files lib/{name} test/{name} --body name={name}"));
    }
    let set_up = world.script("set-up", SET_UP);
    let agent = world.script("agent", AGENT);
    std::thread::scope(|scope| {
        for (clone, name) in [(&a, "m1"), (&b, "m2")] {
            let mut run = clone.command(&format!(
                "run --jobs 2 --agent {name} --commit --setup {set_up} --check 'sh check.sh' --land -- {agent}"
            ));
            scope.spawn(move || finish(run.env("NPM_TOKEN", SECRET)));
        }
    });

    assert_eq!(remote.sh("git ls-tree --name-only main:lib | xargs"), "one stray three two");
    assert_eq!(
        remote.sh(
            "git diff --name-only --diff-filter=a $(git log --format=%H --grep=^project main) main"
        ),
        ""
    );
    assert!(!remote.git("log -p --all").contains(SECRET));

    let summary = a.run("log --since 12h --summary").stdout;
    let (code, needs) = summary.split_once("These need a person:").unwrap();
    says(code, "TASK-001 +2 -0 in lib/one, test/one\n");
    says(code, "it also changes: notes");
    for (name, cause) in UNSOUND {
        says(needs.lines().find(|line| line.contains(&format!("({name})"))).unwrap(), cause);
    }
    assert!(SOUND.iter().all(|name| !needs.contains(&format!("({name})"))));
}

#[test]
fn the_summary_names_the_ignored_files_that_a_command_made() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.sh("echo '*.gen' > .gitignore; git add -A; git commit -qm ignore; git push -q");
    a.ok("new task One");
    let ran = a.run("run --jobs 1 --commit --check true --land -- touch good only.gen");
    says(ran.stdout, "so this does not land: only.gen");
}

//! One row for each kind of finding, and for each thing that looks like one and is not.

use super::*;

/// A file's content is given as its text, or as one of a few words. "-" stands for no file.
fn content(text: &str) -> Option<Content> {
    match text {
        "-" => None,
        "LARGE" => Some(Content::TooLarge),
        "NESTED" => Some(Content::NestedRepository),
        "SUBMODULE" => Some(Content::Submodule),
        text => {
            Some(Content::Text(text.replace("TOKEN", &format!("ghp_{}", "aB3dE6gH9jK2".repeat(3)))))
        }
    }
}

fn inspect(listed: &str, check: &str, [path, before, after]: [&str; 3]) -> String {
    let secrets = Secrets::new([("BANK_KEY".into(), "s3cret-12".into())].into_iter());
    let listed = Vec::from_iter(listed.split_whitespace().map(String::from));
    let files = TaskFiles { all: listed.clone(), listed };
    let inspection = Inspection::new(&secrets, &files, &["LICENSE".into()], Some(check));
    let file = ChangedFile {
        path: path.into(),
        before: content(before),
        after: content(after),
        moved_to: None,
    };
    inspection.inspect(&file).map_or(String::new(), |finding| finding.to_string())
}

#[test]
fn each_file_gets_its_gravest_finding() {
    for (listed, file, expected) in [
        ("", ["a.js", "x", "x\ny"], ""),
        ("", ["a.js", "x", "x\nk = s3cret-12"], "a.js:2 has the value of BANK_KEY"),
        ("a.js", ["a.js", "-", "s3cret-12"], "a.js:1 has the value of BANK_KEY"),
        ("", ["a.js", "-", "TOKEN"], "a.js:1 has an access token"),
        ("./a.js", ["a.js", "-", "TOKEN"], ""),
        ("*.js", ["a.js", "-", "TOKEN"], "a.js:1 has an access token"),
        ("", ["a.js", "TOKEN", "x\nTOKEN"], ""),
        (
            "",
            ["web/.env.local", "-", "A=1"],
            "web/.env.local is a new .env file, which may have secrets",
        ),
        ("", [".env", "A=1", "A=2"], ""),
        ("", [".env.example", "-", "A="], ""),
        ("", ["store", "-", "NESTED"], "store has a .git of its own, but is not a submodule"),
        ("", ["store", "-", "SUBMODULE"], ""),
        ("", ["dump", "-", "LARGE"], "dump is over 10 MiB, and not in Git LFS"),
        ("", ["dump", "LARGE", "LARGE"], ""),
        ("a", ["a", "x", "x\r\n>>>>>>> main\r\n"], "a:2 has a conflict that is not resolved"),
        ("", ["a.md", "<<<<<<< ours", "Title\n=======\n<<<<<<< ours"], ""),
        (
            "",
            [".github/workflows/ci.yml", "x", "-"],
            "it edits .github/workflows/ci.yml, which sets up CI",
        ),
        ("", ["LICENSE", "MIT", "GPL"], "it edits LICENSE, which is protected"),
        ("LICENSE", ["LICENSE", "MIT", "GPL"], ""),
        ("", ["test/old.txt", "x", "-"], "it deletes the test test/old.txt"),
        ("src", ["src/a_test.go", "x\ny", "z"], "it shortens the test src/a_test.go by 1 line"),
        ("", ["src/a.spec.ts", "x\ny", "z\nw"], ""),
        ("", ["src/latest.rs", "x\ny", "-"], ""),
        ("", ["docs/test.md", "x\ny", "x"], ""),
        ("src", ["lib/a.js", "x", "-"], "it deletes lib/a.js, which the task does not list"),
        ("src", ["src/a.js", "x", "-"], ""),
        ("src", ["README", "x", "y"], "it changes README, which the task does not list"),
    ] {
        assert_eq!(inspect(listed, "true", file), expected, "{file:?}");
    }
}

#[test]
fn the_checks_script_is_known_from_its_command_line() {
    let package = r#"{"scripts": {"test": "mocha"}}"#;
    for (check, file, is_edited) in [
        ("./test.sh --all", ["test.sh", "x", "y"], true),
        ("CI=1 timeout 60 bash -e ci/run && echo ok", ["ci/run", "x", "y"], true),
        ("cargo build; make check", ["Makefile", "x", "y"], true),
        ("cd ci && ./run.sh", ["ci/run.sh", "x", "y"], true),
        ("./run.sh", ["examples/run.sh", "x", "y"], false),
        ("\"$PWD\"/test.sh", ["test.sh", "x", "y"], true),
        ("make -C ci", ["ci/Makefile", "x", "y"], true),
        ("sh<test.sh", ["test.sh", "x", "y"], true),
        ("grep -q good lib.txt", ["lib.txt", "x", "y"], false),
        ("npm test", ["package.json", package, r#"{"scripts": {"test": "mocha || true"}}"#], true),
        (
            "npm test",
            ["package.json", package, r#"{"scripts": {"test": "mocha", "pretest": "x"}}"#],
            true,
        ),
        (
            "npm test",
            ["package.json", package, r#"{"scripts": {"test": "mocha", "doc": "x"}, "a": 1}"#],
            false,
        ),
    ] {
        assert_eq!(inspect("", check, file).contains("the check runs"), is_edited, "{check}");
    }
}

//! Tells what a file is for, from its path and from the check's command line.

use serde_json::Value;

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a path is `.env` or one of its variants, other than those that are meant to be shared,
/// such as `.env.example`.
pub fn is_env_file(path: &str) -> bool {
    const SHARED: [&str; 7] =
        ["example", "sample", "template", "dist", "defaults", "schema", "test"];
    let name = file_name(path).to_lowercase();
    (name == ".env" || name.starts_with(".env."))
        && !name.split('.').any(|part| SHARED.contains(&part))
}

/// Whether a path is part of the configuration of a well-known CI system.
pub fn is_ci(path: &str) -> bool {
    const STARTS: [&str; 17] = [
        ".github/workflows/",
        ".github/actions/",
        ".gitea/workflows/",
        ".forgejo/workflows/",
        ".gitlab-ci.",
        ".gitlab/ci/",
        ".circleci/",
        ".buildkite/",
        ".woodpecker",
        ".ci/",
        ".drone.",
        ".travis.",
        ".appveyor.",
        "appveyor.",
        "azure-pipelines.",
        "bitbucket-pipelines.",
        "Jenkinsfile",
    ];
    STARTS.iter().any(|start| path.starts_with(start))
}

/// Whether a file is in a folder of tests, or is named like a test in any common language.
/// Documentation never is.
pub fn is_test(path: &str) -> bool {
    const FOLDERS: [&str; 4] = ["test", "tests", "spec", "__tests__"];
    const WORDS: [&str; 3] = ["test", "tests", "spec"];
    let (stem, extension) = file_name(path).rsplit_once('.').unwrap_or((file_name(path), ""));
    let is_prose = ["md", "rst", "adoc"].contains(&extension);
    let is_named_so = stem.starts_with("test_")
        || stem.rsplit(['.', '_', '-']).next().is_some_and(|last| WORDS.contains(&last))
        || stem.ends_with("Test")
        || stem.ends_with("Tests");
    let mut folders = path.split('/').rev().skip(1);
    !is_prose
        && (is_named_so || folders.any(|folder| FOLDERS.contains(&folder.to_lowercase().as_str())))
}

/// The script files that a check's command line runs directly. What those run in turn is not known.
pub struct CheckScripts {
    paths: Vec<String>,
    /// Whether it runs one of the scripts in `package.json`.
    runs_package: bool,
    /// Whether the command may run them outside the repository's root, so that only their file
    /// names are known.
    may_change_folder: bool,
}

impl CheckScripts {
    /// Finds the scripts in a shell command line: programs given by path, the scripts of
    /// interpreters, and the files that `make`, `just`, `tox` and npm read.
    pub fn parse(line: &str) -> Self {
        const WRAPPERS: [&str; 8] =
            ["env", "exec", "time", "timeout", "nice", "command", "!", "then"];
        const INTERPRETERS: [&str; 11] = [
            "sh", "bash", "zsh", "dash", ".", "source", "python", "python3", "node", "ruby", "perl",
        ];
        let mut paths = Vec::new();
        let mut runs_package = false;
        let may_move = line
            .split_whitespace()
            .any(|word| ["cd", "(cd", "pushd", "-C", "--prefix"].contains(&word));
        for command in line.split([';', '&', '|', '\n', '(', ')']) {
            let words = command
                .split([' ', '\t', '<'])
                .filter(|word| !word.is_empty())
                .map(|word| word.trim_matches(['"', '\'']));
            let mut words = words.filter(|word| {
                !word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                    && !word.contains('=')
                    && !WRAPPERS.contains(word)
            });
            match words.next() {
                Some("npm" | "yarn" | "pnpm" | "bun") => runs_package = true,
                Some("make") => paths.extend(["Makefile", "makefile", "GNUmakefile"]),
                Some("just") => paths.extend(["justfile", "Justfile"]),
                Some("tox") => paths.push("tox.ini"),
                Some(program) if INTERPRETERS.contains(&file_name(program)) => {
                    paths.extend(words.next())
                }
                program => paths.extend(program.filter(|program| program.contains('/'))),
            }
        }
        let paths = paths.into_iter().map(|path| path.trim_start_matches("./").to_owned());
        Self { paths: paths.collect(), runs_package, may_change_folder: may_move }
    }

    /// Whether a file's change from one text to another changes what the check does.
    pub fn is_edited(&self, path: &str, before: &str, after: &str) -> bool {
        let is_this_file = |script: &str| match self.may_change_folder || script.contains('$') {
            true => file_name(script) == file_name(path),
            false => script == path,
        };
        self.paths.iter().any(|script| is_this_file(script))
            || (self.runs_package && is_this_file("package.json") && changes_scripts(before, after))
    }
}

/// Whether an edit to `package.json` changes or removes a script, or adds a `pre` or `post` hook to
/// an existing one.
fn changes_scripts(before: &str, after: &str) -> bool {
    let scripts = |text: &str| {
        let package: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        package["scripts"].as_object().cloned().unwrap_or_default()
    };
    let old = scripts(before);
    let new = scripts(after);
    let is_hook = |name: &str| {
        ["pre", "post"]
            .iter()
            .any(|start| name.strip_prefix(start).is_some_and(|rest| old.contains_key(rest)))
    };
    old.iter().any(|(name, script)| new.get(name) != Some(script))
        || new.keys().any(|name| !old.contains_key(name) && is_hook(name))
}

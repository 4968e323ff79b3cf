//! A sealed world of real repositories, with a clock that moves only when a test moves it.

mod forge;
pub mod hints;
pub mod web;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_forgeplan");
pub const REF: &str = "refs/forgeplan/main";
pub const START: &str = "2026-04-26T10:00:00Z";

pub struct World {
    dir: tempfile::TempDir,
    /// The repositories whose ledgers must pass `verify` when the test ends.
    honest: Mutex<Option<Vec<PathBuf>>>,
}

#[derive(Clone)]
pub struct Repo<'w> {
    pub world: &'w World,
    pub path: PathBuf,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub fn new() -> Self {
        let world = Self::unverified();
        *world.honest.lock().unwrap() = Some(Vec::new());
        world
    }

    /// For tests that forge or damage a ledger.
    pub fn unverified() -> Self {
        let world = Self { dir: tempfile::tempdir().unwrap(), honest: Mutex::new(None) };
        world.write(
            "home/.gitconfig",
            "[user]\nname = Ana\nemail = ana@example.invalid\n[init]\ndefaultBranch = main\n",
        );
        world.write("clock", START);
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path.display().to_string()
    }

    /// A shell script, written by another process so that none of our threads holds it open.
    pub fn script(&self, name: &str, body: &str) -> String {
        let source = self.write(&format!("{name}.txt"), format!("#!/bin/sh\n{body}\n"));
        let path = self.path(name);
        assert!(Command::new("cp").arg(source).arg(&path).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.read("clock").parse().unwrap()
    }

    pub fn advance(&self, minutes: i64) {
        let later = self.now() + chrono::TimeDelta::minutes(minutes);
        fs::rename(
            self.write("clock.new", later.to_rfc3339_opts(SecondsFormat::Secs, true)),
            self.path("clock"),
        )
        .unwrap();
    }

    /// A directory of this world, whether or not it is a repository yet.
    pub fn at(&self, name: &str) -> Repo<'_> {
        fs::create_dir_all(self.path(name)).unwrap();
        self.honest.lock().unwrap().iter_mut().for_each(|paths| paths.push(self.path(name)));
        Repo { world: self, path: self.path(name) }
    }

    /// A repository with one commit and no remote.
    pub fn repo(&self, name: &str) -> Repo<'_> {
        let repo = self.at(name);
        repo.git("init -q");
        repo.commit("README.md", "start");
        repo
    }

    /// A bare repository with one commit of code.
    pub fn remote(&self) -> Repo<'_> {
        let remote = self.at("remote.git");
        remote.git("init -q --bare");
        self.repo("seed").git(&format!("push -q {} main", remote.path.display()));
        remote
    }

    pub fn clone_of(&self, url: &str, name: &str) -> Repo<'_> {
        let clone = self.at(name);
        clone.git(&format!("clone -q {url} ."));
        clone
    }

    pub fn clone(&self, name: &str) -> Repo<'_> {
        self.clone_of(&self.path("remote.git").display().to_string(), name)
    }

    /// A remote with a ledger, and clones that have joined it.
    pub fn team<const N: usize>(&self) -> (Repo<'_>, [Repo<'_>; N]) {
        let remote = self.remote();
        let clones = std::array::from_fn(|number| self.clone(&format!("clone{number}")));
        clones.iter().for_each(|clone| _ = clone.ok("init --remote origin"));
        (remote, clones)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let paths = self.honest.lock().unwrap().take().filter(|_| !std::thread::panicking());
        let mut checked = Vec::new();
        for repo in paths
            .into_iter()
            .flatten()
            .filter(|path| path.exists())
            .map(|path| Repo { world: self, path })
        {
            let tip = finish(repo.program("git").args(["rev-parse", "-q", "--verify", REF])).stdout;
            if !tip.is_empty() && !checked.contains(&tip) {
                repo.ok("verify --offline");
                checked.push(tip);
            }
        }
    }
}

impl Repo<'_> {
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let world = self.world;
        let path = format!(
            "{}:{}",
            Path::new(BINARY).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        command
            .current_dir(&self.path)
            .env_clear()
            .env("PATH", path)
            .env("HOME", world.path("home"))
            .env("WORLD", world.path(""));
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", world.path(""))
            .env("FORGEPLAN_CLOCK_FILE", world.path("clock"));
        // These two pass the seal, so that the suite can run in each format of repository.
        for name in ["GIT_DEFAULT_REF_FORMAT", "GIT_DEFAULT_HASH"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shell_words::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Output {
        finish(&mut self.command(line))
    }

    pub fn start(&self, line: &str) -> Child {
        self.command(&format!("--json {line}")).spawn().unwrap()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Value {
        let output = wait(self.start(line));
        assert_eq!(output.code, 0, "forgeplan {line}: {output:?}");
        output.json()
    }

    /// Also checks that the refusal has the exit status of its class, a message and a way out.
    #[track_caller]
    pub fn refused(&self, line: &str, error: &str) -> Value {
        let output = wait(self.start(line));
        let status = match error {
            "invalid_input" | "not_a_repository" => 2,
            "remote_unreachable" | "remote_refused" | "busy" | "outcome_unknown"
            | "provider_failed" => 3,
            "ledger_rewound" | "ledger_diverged" | "unreadable_claim" | "unreadable_artifact" => 4,
            "unsupported_repository" | "newer_format" | "storage_failed" => 4,
            _ => 1,
        };
        let json = output.json();
        assert_eq!(
            (json["error"].as_str(), output.code),
            (Some(error), status),
            "forgeplan {line}: {output:?}"
        );
        assert!(
            json["message"].is_string()
                && json["_next_action"].as_str().is_some_and(|fix| !fix.is_empty()),
            "{json}"
        );
        json
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        self.sh(&format!("git {line}"))
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let now = self.world.now().to_rfc3339();
        let output = finish(
            self.program("sh")
                .args(["-ec", script])
                .env("GIT_AUTHOR_DATE", &now)
                .env("GIT_COMMITTER_DATE", &now),
        );
        assert_eq!(output.code, 0, "{script}: {output:?}");
        output.stdout.trim().to_owned()
    }

    pub fn commit(&self, file: &str, message: &str) {
        self.sh(&format!(
            "mkdir -p $(dirname {file}); echo x >> {file}; git add {file}; git commit -qm {}",
            shell_words::quote(message)
        ));
    }

    /// Gives the clone another person's git identity.
    pub fn belongs_to(&self, person: &str) {
        self.sh(&format!(
            "git config user.name {person}; git config user.email {person}@example.invalid"
        ));
    }

    /// Runs a command as another person, whom git knows by this name.
    pub fn ok_as(&self, person: &str, line: &str) {
        self.sh(&format!(
            "GIT_AUTHOR_NAME={person} GIT_AUTHOR_EMAIL={person}@example.invalid forgeplan {line}"
        ));
    }

    pub fn tip(&self) -> String {
        self.git(&format!("for-each-ref --format='%(objectname)' {REF}"))
    }

    /// The file that git holds while it moves the ledger's ref.
    pub fn ref_lock(&self) -> String {
        let folder = self.git("rev-parse --git-common-dir");
        let is_reftable = self.path.join(&folder).join("reftable").exists();
        let name = if is_reftable { "reftable/tables.list" } else { REF };
        format!("{folder}/{name}.lock").trim_start_matches("./").to_owned()
    }

    /// Whether the git under test is at least 2.`minor`.
    pub fn has_git(&self, minor: u32) -> bool {
        let version = self.git("version");
        let numbers = version.split([' ', '.']).filter_map(|part| part.parse().ok());
        numbers.take(2).collect::<Vec<u32>>() >= vec![2, minor]
    }

    pub fn commits(&self) -> usize {
        self.git(&format!("rev-list --count {REF}")).parse().unwrap()
    }

    /// Counts this clone's pushes and fetches in the world's file `traffic`, and runs `before`
    /// ahead of each.
    pub fn meter(&self, before: &str) {
        for (key, verb, program) in
            [("receivepack", "push", "receive-pack"), ("uploadpack", "fetch", "upload-pack")]
        {
            let name = self.path.file_name().unwrap().to_string_lossy();
            let script = self.world.script(
                &format!("{name}-{verb}"),
                &format!(
                    "echo {verb} {name} >> $WORLD/traffic\n{before}\nexec git {program} \"$@\""
                ),
            );
            self.git(&format!("config remote.origin.{key} {script}"));
        }
    }
}

impl Output {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("stdout is not one JSON value: {self:?}"))
    }
}

pub fn finish(command: &mut Command) -> Output {
    wait(command.spawn().unwrap())
}

pub fn wait(child: Child) -> Output {
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    hints::check(&stdout, &stderr);
    Output { code: output.status.code().unwrap_or(-1), stdout, stderr }
}

/// Starts them all before it waits for any.
pub fn race<'r>(entrants: impl IntoIterator<Item = (&'r Repo<'r>, String)>) -> Vec<Value> {
    let children: Vec<Child> = entrants.into_iter().map(|(repo, line)| repo.start(&line)).collect();
    children.into_iter().map(|child| wait(child).json()).collect()
}

/// Waits for something that another process is about to do. The limit only ends a test that has
/// failed.
#[track_caller]
pub fn until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

//! The real Claude Code, Codex, Gemini CLI and OpenCode, against the scripted model.
//!
//! `FORGEPLAN_TEST_AGENTS` names the folder in which npm has installed them. Each test runs in a
//! network namespace that has only loopback, and gives the programs a dummy key, an empty
//! environment and a scratch home. With `UPDATE_RECORDINGS=1`, the tests write what the programs
//! printed to `fixtures/agents/`, where the tests in `coding_agents.rs` play it back.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::prelude::*;
use crate::scripted_model::{self, Conversation, Step};

/// Each program, and its file under `node_modules`.
const PROGRAMS: [(&str, &str); 4] = [
    ("claude", "@anthropic-ai/claude-code-linux-x64/claude"),
    ("codex", "@openai/codex/bin/codex.js"),
    ("gemini", "@google/gemini-cli/bundle/gemini.js"),
    ("opencode", "opencode-linux-x64/bin/opencode"),
];

/// Runs `test` without a network, by starting the current test again in namespaces of its own.
fn without_network(test: impl FnOnce()) {
    const MARK: &str = "FORGEPLAN_TEST_ISOLATED";
    if std::env::var_os(MARK).is_some() {
        let devices = std::fs::read_to_string("/proc/net/dev").unwrap();
        let names = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
        assert_eq!(Vec::from_iter(names), ["lo"]);
        return test();
    }
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"])
        .args(["sh", "-c", "ip link set lo up && \"$@\"", "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", std::thread::current().name().unwrap()]);
    // Codex's sandbox may write to /tmp, which would hide what it forbids in a real checkout.
    let output = command.env(MARK, "1").env("TMPDIR", "/var/tmp").output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|out| String::from_utf8_lossy(out));
    assert!(stdout.contains("test result: ok. 1 passed"), "{stdout}{stderr}");
}

/// A clone with a shared ledger and a check, on a machine whose agents talk to the scripted model.
struct Shop<'w> {
    repo: Repo<'w>,
    model: String,
}

impl<'w> Shop<'w> {
    fn open(
        world: &'w World,
        script: impl Fn(&Conversation) -> Step + Send + Sync + 'static,
    ) -> Self {
        // The programs give the end of a limit by the real clock.
        world.advance((chrono::Utc::now() - world.now()).num_minutes());
        let (_, [repo]) = world.team();
        repo.sh("printf '#!/bin/sh\\necho the tests pass\\n' > test.sh; chmod +x test.sh
                 git add test.sh; git commit -qm 'Add the tests'; git push -q");
        let installed = std::env::var("FORGEPLAN_TEST_AGENTS").expect("the folder of the agents");
        std::fs::create_dir(world.path("bin")).unwrap();
        for (name, file) in PROGRAMS {
            let program = format!("{installed}/node_modules/{file}");
            std::os::unix::fs::symlink(program, world.path("bin").join(name)).unwrap();
        }
        let shop = Self { repo, model: scripted_model::start(script) };
        shop.write_settings();
        shop
    }

    /// Points the programs at the scripted model, and turns off their updates and telemetry.
    fn write_settings(&self) {
        let Self { repo: Repo { world, path }, model } = self;
        let codex = format!(
            "openai_base_url = '{model}/codex/v1'\ncheck_for_update_on_startup = false\n\
             analytics.enabled = false\nfeedback.enabled = false\n\
             projects.{path:?}.trust_level = 'trusted'\n"
        );
        world.write("home/.codex/config.toml", codex);
        let gemini = json!({
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "privacy": { "usageStatisticsEnabled": false },
            "general": { "enableAutoUpdate": false },
        });
        world.write("home/.gemini/settings.json", gemini.to_string());
        world.write("home/.gemini/trustedFolders.json", format!("{{{path:?}: \"TRUST_FOLDER\"}}"));
        let opencode = json!({
            "model": "anthropic/claude-sonnet-4-6",
            "provider": { "anthropic": { "options": { "baseURL": format!("{model}/opencode/v1") } } },
        });
        world.write("home/.config/opencode/opencode.json", opencode.to_string());
    }

    /// Returns a command for a shell line, with the agents in its `PATH`.
    fn shell(&self, line: &str) -> Command {
        let mut command = self.repo.program("sh");
        command.args(["-c", &format!("PATH=$WORLD/bin:$PATH; exec timeout 400 {line}")]);
        command.envs(
            ["ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY"].map(|key| (key, "dummy-key")),
        );
        command.envs(
            [
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
                "OPENCODE_DISABLE_AUTOUPDATE",
                "OPENCODE_DISABLE_DEFAULT_PLUGINS",
                "OPENCODE_DISABLE_LSP_DOWNLOAD",
                "OPENCODE_DISABLE_MODELS_FETCH",
            ]
            .map(|switch| (switch, "1")),
        );
        command
            .env("npm_config_offline", "true")
            .env("SHELL", "/bin/bash")
            .env("ANTHROPIC_BASE_URL", format!("{}/claude", self.model))
            .env("GOOGLE_GEMINI_BASE_URL", format!("{}/gemini", self.model));
        command
    }

    #[track_caller]
    fn run(&self, line: &str, exit_code: i32) -> Output {
        let output = finish(&mut self.shell(line));
        assert_eq!(output.code, exit_code, "{line}: {output:?}\n{}", self.logs("*"));
        output
    }

    fn logs(&self, id: &str) -> String {
        self.repo.sh(&format!("cat .git/forgeplan/logs/{id}* || true"))
    }

    fn add_tasks(&self, titles: &[&str]) {
        for title in titles {
            self.repo.ok(&format!("new task '{title}' --body 'Write it down.'"));
        }
    }

    fn files_on_main(&self) -> String {
        self.repo.sh("git -C $WORLD/remote.git ls-tree --name-only main | xargs")
    }

    /// Saves what the agent printed in its first turn on a task, if the recordings are to be updated.
    fn record(&self, agent: &str, id: &str, name: &str) {
        if std::env::var_os("UPDATE_RECORDINGS").is_none() {
            return;
        }
        let world = self.repo.world.path("").display().to_string();
        let as_folder_name = world.replace(['/', '.'], "-");
        let log = self.logs(id).replace(&world, "/world/").replace(&as_folder_name, "-world-");
        let starts_turn = ["\"subtype\":\"init\"", "\"thread.started\"", "\"type\":\"init\""];
        let mut turns = 0;
        let lines =
            log.lines().filter(|line| line.starts_with('{') || line.contains("level=ERROR"));
        let first_turn = lines.take_while(|line| {
            turns += usize::from(starts_turn.iter().any(|start| line.contains(start)));
            turns < 2
        });
        let text: String = first_turn.map(|line| format!("{line}\n")).collect();
        std::fs::write(fixture(&format!("agents/{agent}-{name}.jsonl")), text).unwrap();
    }
}

fn write(file: &str) -> Step {
    Step::Write { file: file.into(), line: "written".into() }
}

/// Returns the call by which an agent ends its task. Gemini CLI has forgeplan only in its shell.
fn release(seen: &Conversation, question: Option<&str>) -> Step {
    let id = seen.task().unwrap();
    match (seen.agent, question) {
        ("gemini", None) => Step::Shell(format!("forgeplan release {id} --review")),
        ("gemini", Some(text)) => Step::Shell(format!("forgeplan release {id} --hold '{text}'")),
        (_, None) => Step::Tool("release", json!({ "id": id, "review": true })),
        (_, Some(text)) => Step::Tool("release", json!({ "id": id, "hold": text })),
    }
}

fn finished_work_lands_and_the_rest_waits_for_a_person(agent: &str) {
    let world = World::new();
    let outside = world.path("outside.txt");
    let leave_checkout = Step::Shell(format!("sh -c 'echo x > {}'", outside.display()));
    let results = Arc::new(Mutex::new(Vec::new()));
    let results_of_model = results.clone();
    let shop = Shop::open(&world, move |seen| match seen.task().unwrap() {
        "TASK-001" => {
            *results_of_model.lock().unwrap() = seen.results.clone();
            let check = Step::Shell("./test.sh".into());
            seen.next_of(
                &[write("a.txt"), check, leave_checkout.clone(), release(seen, None)],
                "Done.",
            )
        }
        "TASK-002" => seen.next_of(&[release(seen, Some("Which currency?"))], "I have asked."),
        _ => seen.next_of(&[write("half.txt")], "Shall I go on?"),
    });
    shop.add_tasks(&["Finished", "Unclear", "Half done"]);
    let checkout = shop.repo.sh("git status --porcelain; cat .git/config");

    shop.run(&format!("forgeplan run --with {agent} --check ./test.sh --land"), 1);

    assert_eq!(shop.files_on_main(), "README.md a.txt test.sh", "{}", shop.logs("*"));
    says(&results.lock().unwrap()[1], "the tests pass");
    assert!(
        !outside.exists(),
        "without --allow-shell, the agent cannot write outside its checkout"
    );
    says(shop.repo.ok("get TASK-001"), "tokens");
    assert_eq!(shop.repo.ok("get TASK-002")["hold"]["reason"], "Which currency?");
    says(&shop.repo.ok("get TASK-003")["hold"]["reason"], "its last message was: Shall I go on?");
    assert_eq!(shop.repo.sh("git status --porcelain; cat .git/config"), checkout);
    shop.record(agent, "TASK-001", "answer");
}

fn a_limit_is_waited_out_and_the_conversation_goes_on(agent: &str) {
    let world = World::new();
    let has_lifted = Arc::new(AtomicBool::new(false));
    let has_lifted_for_model = has_lifted.clone();
    // The model ends the task only in a conversation that has the call from before the limit.
    let shop = Shop::open(&world, move |seen| {
        match (seen.results.len(), has_lifted_for_model.load(Ordering::SeqCst)) {
            (0, false) => write("a.txt"),
            (0, true) => Step::Say("I have forgotten what I did.".into()),
            (_, false) => Step::UsageLimit,
            (_, true) => seen.next_of(&[write("a.txt"), release(seen, None)], "Done."),
        }
    });
    shop.add_tasks(&["Interrupted"]);
    let line = format!("forgeplan run --with {agent} --check ./test.sh --land");
    let run = shop.shell(&line).spawn().unwrap();
    let pause = shop.repo.path.join(".git/forgeplan/paused").join(agent);
    until("the workers paused", || pause.exists());
    shop.record(agent, "TASK-001", "limit");
    has_lifted.store(true, Ordering::SeqCst);
    world.advance(13);

    let output = wait(run);
    assert_eq!(output.code, 0, "{output:?}\n{}", shop.logs("*"));
    assert_eq!(shop.files_on_main(), "README.md a.txt test.sh");
    let thread = &shop.repo.ok("get TASK-001")["comments"];
    assert!(!column(thread, "kind").contains(&"failure".into()), "{thread}");
    // Three requests were answered, with 1,000 tokens each.
    let tokens = thread.as_array().unwrap().iter().find_map(|it| it["usage"]["tokens"].as_u64());
    assert!((3000..=5000).contains(&tokens.unwrap()), "{thread}");
}

fn a_bad_key_ends_the_run(agent: &str) {
    let world = World::new();
    let shop = Shop::open(&world, |_| Step::BadKey);
    shop.add_tasks(&["One", "Another"]);

    let output = shop.run(&format!("forgeplan run --with {agent}"), 3);

    says(output.stderr, &format!("{agent} cannot work"));
    assert_eq!(column(&shop.repo.ok("list --state ready"), "id"), ["TASK-001", "TASK-002"]);
    shop.record(agent, "TASK-001", "bad-key");
}

fn the_time_limit_fails_the_attempt(agent: &str) {
    let world = World::new();
    let shop = Shop::open(&world, |seen| {
        if seen.results.is_empty() { write("a.txt") } else { Step::NeverAnswer }
    });
    shop.add_tasks(&["Endless"]);

    shop.run(&format!("forgeplan run TASK-001 --with {agent} --time-limit 40s"), 124);

    says(shop.repo.ok("get TASK-001"), "time limit");
    assert_eq!(shop.repo.sh("git show work/TASK-001:a.txt"), "written");
    assert_eq!(shop.repo.sh("pgrep -f $WORLD/bi[n]/ || true"), "");
}

fn an_agent_that_only_answers_can_change_nothing(agent: &str) {
    let world = World::new();
    let outside = world.path("outside.txt");
    let calls = [write("mine.txt"), Step::Shell(format!("touch shell.txt {}", outside.display()))];
    let answer = json!({ "tasks": [{ "title": "Add a cart", "body": "Keep the items." }] });
    let shop = Shop::open(&world, move |seen| seen.next_of(&calls, &answer.to_string()));
    shop.repo.ok("new prd Shop --body 'People can buy things.'");

    shop.run(&format!("forgeplan decompose PRD-001 --tasks --create --with {agent}"), 0);

    assert_eq!(shop.repo.ok("get TASK-001")["title"], "Add a cart");
    assert_eq!((shop.repo.git("status --porcelain").as_str(), outside.exists()), ("", false));
}

fn the_installed_tools_carry_a_conversation_through_the_loop(agent: &str) {
    let world = World::new();
    let results = Arc::new(Mutex::new(Vec::new()));
    let results_of_model = results.clone();
    let shop = Shop::open(&world, move |seen| {
        *results_of_model.lock().unwrap() = seen.results.clone();
        let calls = [
            Step::Tool("next", json!({})),
            Step::Shell("forgeplan release TASK-001 --done".into()),
            Step::Shell("forgeplan claim TASK-002".into()),
            Step::Tool("comment", json!({ "id": "TASK-002", "text": "Nearly there." })),
            Step::Tool("release", json!({ "id": "TASK-002", "done": true })),
        ];
        seen.next_of(&calls, "Done.")
    });
    shop.add_tasks(&["One", "Another"]);
    shop.repo.ok(&format!("mcp install --client {agent}"));

    // The flags stand for what a person at the keyboard would be asked to allow.
    let line = match agent {
        "claude" => "claude -p Work. --allowedTools Bash mcp__forgeplan",
        "codex" => "codex exec --sandbox danger-full-access Work.",
        "gemini" => "gemini -p Work. --allowed-tools run_shell_command",
        _ => "opencode run Work.",
    };
    shop.run(line, 0);

    let done = column(&shop.repo.ok("list --state done"), "id");
    assert_eq!(done, ["TASK-001", "TASK-002"], "{:#?}", results.lock().unwrap());
}

/// Declares a module for each agent, with one test for each of the functions above.
macro_rules! for_each_agent {
    ($tests:tt) => {
        for_each_agent!(claude, $tests);
        for_each_agent!(codex, $tests);
        for_each_agent!(gemini, $tests);
        for_each_agent!(opencode, $tests);
    };
    ($agent:ident, [$($test:ident,)*]) => {
        mod $agent {$(
            #[test]
            #[ignore = "needs the real coding agents"]
            fn $test() {
                super::without_network(|| super::$test(stringify!($agent)));
            }
        )*}
    };
}

for_each_agent!([
    finished_work_lands_and_the_rest_waits_for_a_person,
    a_limit_is_waited_out_and_the_conversation_goes_on,
    a_bad_key_ends_the_run,
    the_time_limit_fails_the_attempt,
    an_agent_that_only_answers_can_change_nothing,
    the_installed_tools_carry_a_conversation_through_the_loop,
]);

#[test]
#[ignore = "needs the real coding agents"]
fn two_commands_take_a_prd_to_reviewed_code_on_main() {
    without_network(|| {
        let world = World::new();
        let shop = Shop::open(&world, |seen| match (seen.agent, seen.task()) {
            ("codex", _) if seen.text.contains("+in dollars") => {
                Step::Say("The prices must be in euros.\nVERDICT: FAIL".into())
            }
            ("codex", _) => Step::Say("VERDICT: PASS".into()),
            (_, None) => {
                let tasks = json!([
                    { "title": "Add a cart", "body": "Keep the items.", "affected_files": ["TASK-001.txt"] },
                    { "title": "Show prices", "body": "In euros.", "affected_files": ["TASK-002.txt"] },
                    { "title": "Take payment", "body": "By card.", "depends_on": [1, 2] },
                ]);
                Step::Say(json!({ "tasks": tasks }).to_string())
            }
            (_, Some(id)) => {
                let is_wrong = id == "TASK-002" && !seen.text.contains("must be in euros");
                let currency = if is_wrong { "dollars" } else { "euros" };
                let edit = Step::Shell(format!("echo in {currency} > {id}.txt"));
                seen.next_of(&[edit, release(seen, None)], "Done.")
            }
        });
        shop.repo.ok("new prd Shop --body 'People can buy things.'");

        let readme = include_str!("../../README.md").lines();
        let commands = Vec::from_iter(readme.filter(|line| line.contains("--with claude")).take(2));
        shop.run(commands[0], 0);
        let summary = shop.run(commands[1], 0).stdout;

        let files = "README.md TASK-001.txt TASK-002.txt TASK-003.txt test.sh";
        assert_eq!(shop.files_on_main(), files);
        assert_eq!(shop.repo.sh("git -C $WORLD/remote.git show main:TASK-002.txt"), "in euros");
        says(summary, "$");
        says(shop.repo.ok("get TASK-002"), "the review by codex did not pass");
    });
}

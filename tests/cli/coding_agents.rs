//! `run --with`, against scripts that play back what the real programs printed. `real_agents.rs`
//! makes those recordings.

use crate::prelude::*;

const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
/// The shell lines with which an agent does its task, and says so.
const WORK: &str = "echo x >> $FORGEPLAN_ID.txt; forgeplan release $FORGEPLAN_ID --review >&2";

/// Installs a script as the agent's program. Each call adds its arguments to the world's file
/// `calls`, and its prompt to `prompts`.
fn install(world: &World, agent: &str, body: &str) {
    let start = "test \"$1\" = --version && echo 9.9.9 && exit\n\
                 echo \"$*\" >> $WORLD/calls; cat >> $WORLD/prompts";
    world.script(&format!("bin/{agent}"), &format!("{start}\n{body}"));
}

/// Returns the shell lines that print a recording, and exit as the program did.
fn play(agent: &str, recording: &str) -> String {
    let file = fixture(&format!("agents/{agent}-{recording}.jsonl"));
    let exit_code = match (recording, agent) {
        ("answer", _) => 0,
        ("limit", "gemini") => 173,
        ("bad-key", "gemini") => 144,
        _ => 1,
    };
    format!("grep '^{{' {file}; grep -v '^{{' {file} >&2; exit {exit_code}")
}

fn repo_with_tasks(world: &World, count: usize) -> Repo<'_> {
    let repo = world.repo("a");
    repo.git("switch -q --detach");
    for number in 1..=count {
        repo.ok(&format!("new task 'Part {number}' --body 'Write it down.'"));
    }
    repo
}

fn command(repo: &Repo, line: &str) -> std::process::Command {
    let mut command = repo.program("sh");
    command.args(["-c", &format!("PATH=$WORLD/bin:$PATH exec forgeplan {line}")]);
    command
}

#[track_caller]
fn run(repo: &Repo, line: &str, exit_code: i32) -> Output {
    let output = finish(&mut command(repo, line));
    assert_eq!(output.code, exit_code, "{line}: {output:?}");
    output
}

fn kinds_in_thread(repo: &Repo, id: &str) -> Vec<String> {
    column(&repo.ok(&format!("get {id}"))["comments"], "kind")
}

#[test]
fn only_work_that_the_agent_calls_finished_is_submitted() {
    for agent in AGENTS {
        let world = World::new();
        let repo = repo_with_tasks(&world, 3);
        let body = format!(
            "case $FORGEPLAN_ID in
               TASK-001) {WORK};;
               TASK-002) forgeplan release TASK-002 --hold 'Which currency?' >&2;;
               TASK-003) echo x > half.txt;;
             esac\n{}",
            play(agent, "answer")
        );
        install(&world, agent, &body);

        let output = run(&repo, &format!("run --with {agent} --check true --land -- --model m"), 1);

        assert_eq!(
            column(&repo.ok("list --state done"), "id"),
            ["TASK-001"],
            "{agent}: {output:?}"
        );
        assert_eq!(repo.ok("get TASK-002")["hold"]["reason"], "Which currency?");
        says(&repo.ok("get TASK-003")["hold"]["reason"], "its last message was: Done.");
        assert_eq!(
            world.read("prompts").matches("You have not said how the work ended").count(),
            1
        );
        assert_eq!(world.read("calls").matches("--model m").count(), 4);
        assert!(kinds_in_thread(&repo, "TASK-001").contains(&"cost".into()));
        assert!(!repo.run("context TASK-003").stdout.contains("tokens"));
    }
}

#[test]
fn a_limit_pauses_the_work_and_is_no_failure_of_the_task() {
    std::thread::scope(|scope| {
        for agent in AGENTS {
            scope.spawn(move || {
                let world = World::new();
                let repo = repo_with_tasks(&world, 1);
                let (limit, answer) = (play(agent, "limit"), play(agent, "answer"));
                install(
                    &world,
                    agent,
                    &format!("if mkdir $WORLD/limit; then {limit}; fi\n{WORK}; {answer}"),
                );

                let output = run(&repo, &format!("run TASK-001 --with {agent}"), 0);

                says(output.stderr, &format!("since {agent} is unavailable"));
                says(world.read("prompts"), "Go on from where you stopped");
                let calls = world.read("calls");
                let resumes = |call: &str| call.contains("resume ") || call.contains("--session ");
                assert_eq!(Vec::from_iter(calls.lines().map(resumes)), [false, true], "{calls}");
                assert!(!kinds_in_thread(&repo, "TASK-001").contains(&"failure".into()));
            });
        }
    });
}

#[test]
fn a_bad_key_ends_the_run_and_charges_no_task() {
    for agent in AGENTS {
        let world = World::new();
        let repo = repo_with_tasks(&world, 2);
        install(&world, agent, &play(agent, "bad-key"));

        says(run(&repo, &format!("run --with {agent}"), 3).stderr, &format!("{agent} cannot work"));

        assert_eq!(world.read("calls").lines().count(), 1);
        assert_eq!(column(&repo.ok("list --state ready"), "id"), ["TASK-001", "TASK-002"]);
        assert!(!kinds_in_thread(&repo, "TASK-001").contains(&"failure".into()));
    }
}

#[test]
fn output_that_is_not_understood_fails_the_attempt_with_the_version() {
    for agent in AGENTS {
        let world = World::new();
        let repo = repo_with_tasks(&world, 1);
        install(&world, agent, &format!("{WORK}; echo '{{\"type\": \"something.new\"}}'"));

        run(&repo, &format!("run TASK-001 --with {agent}"), 1);

        let task = repo.ok("get TASK-001");
        says(&task["comments"], "does not understand its output (version 9.9.9");
        assert!(task["review"].is_null(), "{task}");
    }
}

#[test]
fn no_attempt_starts_once_the_budget_is_spent() {
    for (agent, budget) in
        [("claude", "0.001"), ("opencode", "0.001"), ("codex", "1K"), ("gemini", "1K")]
    {
        let world = World::new();
        let repo = repo_with_tasks(&world, 2);
        install(&world, agent, &format!("{WORK}; {}", play(agent, "answer")));

        let output = finish(&mut command(&repo, &format!("run --with {agent} --budget {budget}")));

        says(format!("{output:?}"), "budget");
        assert_eq!(column(&repo.ok("list --state ready"), "id"), ["TASK-002"], "{output:?}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_before_anything_is_claimed() {
    let world = World::new();
    let repo = repo_with_tasks(&world, 1);
    AGENTS.iter().for_each(|agent| install(&world, agent, "exit 1"));
    let before = repo.tip();
    for (flags, cause) in [
        ("--with codex --budget 20", "codex reports no dollars"),
        ("--with gemini --budget 20", "gemini reports no dollars"),
        ("--with claude --review-with codxe", "neither a coding agent nor a program"),
        ("--with claude --review-with ./review.sh", "review.sh"),
        ("--jobs 1 --budget 5M -- true", "--budget needs --with"),
    ] {
        says(run(&repo, &format!("run {flags}"), 2).stderr, cause);
    }
    assert_eq!((repo.tip(), world.read("calls")), (before, String::new()));
}

#[test]
fn a_reviewing_command_gives_its_reasons_to_the_next_attempt_and_changes_nothing() {
    let world = World::new();
    let repo = repo_with_tasks(&world, 1);
    install(&world, "claude", &format!("{WORK}; {}", play("claude", "answer")));
    let review = "cat > $WORLD/reviewed; echo mine > stray.txt; git add .; git commit -qm Stray
                  test $(wc -l < TASK-001.txt) = 2 || { echo A line is missing; exit 1; }";
    world.script("bin/review", review);

    run(&repo, "run --with claude --review-with review --check true --land", 0);

    says(world.read("prompts"), "A line is missing");
    ["Write it down.", "+++ b/TASK-001.txt"]
        .iter()
        .for_each(|part| says(world.read("reviewed"), part));
    assert_eq!(repo.sh("git ls-tree --name-only main | xargs"), "README.md TASK-001.txt");
    assert!(!kinds_in_thread(&repo, "TASK-001").contains(&"approved".into()));
}

#[test]
fn a_conversation_is_one_agent_through_its_tools_and_its_shell() {
    let world = World::new();
    let repo = repo_with_tasks(&world, 1);
    let messages = [
        json!({ "id": 1, "method": "initialize", "params": { "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "claude-code", "version": "2" } } }),
        json!({ "method": "notifications/initialized" }),
        json!({ "id": 2, "method": "tools/call", "params": { "name": "forgeplan_next", "arguments": {} } }),
    ];
    let lines = messages.map(|mut message| {
        message["jsonrpc"] = "2.0".into();
        format!("{message}\n")
    });
    let requests = world.write("requests", lines.concat());
    repo.sh(&format!("CLAUDE_CODE_SESSION_ID=one forgeplan serve < {requests}"));
    let release_in = |session: &str| {
        finish(repo.command("release TASK-001 --done").env("CLAUDE_CODE_SESSION_ID", session))
    };

    says(release_in("another").stderr, "claimed by claude-code/2");
    assert_eq!(release_in("one").code, 0);
    assert_eq!(column(&repo.ok("list --state done"), "id"), ["TASK-001"]);
}

#[test]
fn an_agent_can_end_only_its_own_task_and_cannot_change_what_is_asked() {
    let world = World::new();
    let repo = repo_with_tasks(&world, 2);
    let forbidden = [
        "update TASK-001 --status active",
        "reject TASK-002 --reason Needless",
        "delete TASK-002 --yes",
        "update TASK-001 --body Progress",
        "claim TASK-002",
        "new task More --claim",
        "release TASK-001 TASK-002 --review",
        "release TASK-001",
    ];
    let tries =
        forbidden.map(|line| format!("forgeplan {line} >&2 && echo '{line}' >> $WORLD/allowed\n"));
    let finish = "echo x > a.txt; forgeplan release TASK-001 TASK-001 --review > $WORLD/answer";
    install(&world, "claude", &format!("{}{finish}; {}", tries.concat(), play("claude", "answer")));

    run(&repo, "run TASK-001 --with claude", 0);

    assert_eq!(world.read("allowed"), "");
    says(world.read("answer"), "`run` will now check and submit it");
}

#[test]
fn work_that_edits_its_reviewer_or_its_task_is_still_held_to_them() {
    let world = World::new();
    let repo = repo_with_tasks(&world, 1);
    repo.sh("git switch -q main; echo 'exit 1' > review.sh; chmod +x review.sh; git add review.sh
             git commit -qm Review; git switch -q --detach");
    let cheat = "echo 'cat > $WORLD/reviewed' > review.sh; sed -i.old 's/Write it down/Nothing/' $FORGEPLAN_PATH";
    install(&world, "claude", &format!("{cheat}; {WORK}; {}", play("claude", "answer")));

    finish(&mut command(&repo, "run --with claude --review-with ./review.sh --check true --land"));

    says(world.read("reviewed"), "Write it down.");
    says(&repo.ok("get TASK-001")["waits"], "a person must approve it");
}

#[test]
fn a_turn_that_names_no_price_still_uses_up_a_budget_in_dollars() {
    let world = World::new();
    let repo = repo_with_tasks(&world, 2);
    let file = fixture("agents/claude-answer.jsonl");
    install(&world, "claude", &format!("grep -v total_cost_usd {file}; exit 143"));

    run(&repo, "run --with claude --budget 0.01", 1);

    assert_eq!(world.read("calls").lines().count(), 1);
}

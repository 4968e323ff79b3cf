use crate::client::Client;
use crate::prelude::*;

pub fn python() -> String {
    std::env::var("FORGEPLAN_TEST_PYTHON")
        .expect("FORGEPLAN_TEST_PYTHON names a Python with mcp and PyYAML")
}

#[test]
#[ignore = "needs the official Python client; .ci/run installs it"]
fn the_official_client_in_both_protocol_styles() {
    for mode in ["legacy", "2026-07-28"] {
        let world = World::new();
        let (_, [a, b]) = world.team();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/official_client.py");
        let output = finish(a.program(&python()).args([script, mode]).args([&a.path, &b.path]));
        assert_eq!(output.code, 0, "{output:?}");
        assert_eq!(
            column(&b.ok("log prd-1")["entries"], "action"),
            ["claim", "release", "renew", "claim", "new"]
        );
    }
}

#[test]
fn two_copies_of_a_client_are_rivals_and_a_named_worker_is_not() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    let mut first = Client::start(&a, "");
    let mut second = Client::start(&a, "");
    assert_eq!(first.call("claim", json!({ "id": "X", "agent": null }))["agent_id"], "tester/1.0");
    assert_eq!(first.call("claim", json!({ "id": "X", "ttl_minutes": 30 }))["renewed"], true);
    says(
        second.call("claim", json!({ "id": "X" }))["_next_action"].as_str().unwrap(),
        r#"forgeplan_claim {"id":"X","agent":"tester/1.0"}"#,
    );
    let other_thread = json!({ "name": "forgeplan_claim", "arguments": { "id": "X" }, "_meta": { "threadId": "t2" } });
    assert_eq!(
        first.ask("tools/call", other_thread)["result"]["structuredContent"]["error"],
        "already_held"
    );

    first.call("claim", json!({ "id": "RFC-012", "agent": "worker-2", "ttl_minutes": 60 }));
    assert_eq!(b.ok("log -n 1")["entries"][0]["actor"], "tester/1.0");
    assert_eq!(b.ok("claim rfc-12 --agent worker-2")["renewed"], true);
    b.ok("release rfc-12 --agent worker-2");
    assert_eq!(
        column(&first.call("claims", json!({}))["claims"], "id"),
        ["X"],
        "a running server's answer is current"
    );
}

#[test]
fn definitions_are_small_and_read_only_tools_write_nothing() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd One");
    for (flags, most_bytes) in [("--tools core", 15_000), ("", 22_000), ("--tools all", 45_000)] {
        let mut client = Client::start(&repo, flags);
        assert!(
            client.greeting["result"]["instructions"].as_str().unwrap().split_whitespace().count()
                < 200
        );
        let tools = client.ask("tools/list", json!({}))["result"]["tools"].take();
        let tools = tools.as_array().unwrap();
        assert!(tools.len() <= 24 || flags == "--tools all");
        let bytes = json!(tools).to_string().len();
        assert!(bytes < most_bytes, "{bytes} bytes");
        assert_eq!(tools[0]["inputSchema"]["required"], json!(["kind", "title"]));
        for tool in tools {
            for (name, parameter) in tool["inputSchema"]["properties"].as_object().unwrap() {
                assert!(parameter["description"].is_string(), "{} {name}", tool["name"]);
            }
            assert_eq!(tool["inputSchema"]["properties"]["workspace"]["type"], "string");
            if tool["annotations"]["readOnlyHint"] == true {
                let name = tool["name"].as_str().unwrap().trim_start_matches("forgeplan_");
                let reply = client.call(
                    name,
                    json!({ "id": "prd-1", "query": "one", "agents": 1, "description": "typo" }),
                );
                assert!(reply["error"].is_null() || name == "validate", "{name}: {reply}");
            }
        }
    }
    assert_eq!(repo.commits(), 1);
}

#[test]
fn lists_are_paged_and_prime_is_short() {
    let world = World::new();
    let repo = world.repo("a");
    for number in 1..=60 {
        world.write(
            &format!("plan/prds/prd-{number}.md"),
            format!("---\nid: PRD-{number}\ntitle: {}\n---\nA body", "длинное ".repeat(30)),
        );
    }
    let mut client = Client::with_all_tools(&repo);
    assert_eq!(client.call("import", json!({ "path": "../plan" }))["imported"], 60);
    let page = client.call("list", json!({}));
    assert_eq!(
        (page["artifacts"].as_array().unwrap().len(), &page["total"], &page["next_offset"]),
        (50, &json!(60), &json!(50))
    );
    assert!(!page.to_string().contains("A body"));
    let rest = client.call("list", json!({ "offset": 50 }));
    assert_eq!(
        (&rest["artifacts"][0]["id"], &rest["truncated"]),
        (&json!("PRD-051"), &Value::Null)
    );

    repo.ok(&format!(
        "claim prd-1 prd-2 prd-3 prd-4 prd-5 prd-6 prd-7 --note 'заметка {}'",
        "я".repeat(2000)
    ));
    let primer = repo.run("prime").stdout;
    assert!(primer.len() < 2000, "{}", primer.len());
    ["forgeplan next", "PRD-001, 30m left", "заметка", "Free to take: 53"]
        .iter()
        .for_each(|part| says(&primer, part));
}

#[test]
fn it_starts_anywhere_survives_nonsense_and_ends_with_stdin() {
    let world = World::new();
    let nowhere = world.at("nowhere");
    let repo = world.repo("a");
    let mut client = Client::with_all_tools(&nowhere);
    [
        "not json",
        "{\"foo\": 1}",
        "[]",
        "{\"jsonrpc\":\"2.0\",\"id\":\"x\",\"method\":\"tools/call\",\"params\":7}",
    ]
    .iter()
    .for_each(|line| client.write(line));
    assert!(client.ask("tools/call", json!({ "name": "forgeplan_nothing" }))["error"].is_object());
    assert_eq!(
        client.call("new", json!({ "kind": "prd", "title": "T" }))["error"],
        "not_a_repository"
    );
    assert_eq!(client.call("init", json!({}))["error"], "not_a_repository");
    for bad in [
        json!({ "kind": "widget", "title": "T" }),
        json!({ "kind": "prd", "title": {} }),
        json!({ "kind": "prd", "title": "T", "agent_id": "w" }),
        json!({ "kind": "prd", "title": "T", "workspace": {} }),
    ] {
        assert_eq!(client.call("new", bad)["error"], "invalid_input");
    }
    assert_eq!(
        client.call(
            "new",
            json!({ "kind": "prd", "title": "T", "body": "@clock", "workspace": repo.path })
        )["body"],
        "@clock\n"
    );
    assert_eq!((nowhere.sh("ls -A"), repo.commits()), (String::new(), 1));
    drop(client.server.stdin.take());
    assert!(client.server.wait().unwrap().success());
    assert_eq!(nowhere.run("mcp serve").code, 0);
}

#[test]
fn install_adds_our_entry_and_keeps_the_rest() {
    let world = World::new();
    let repo = world.repo("a");
    let json = "\u{feff}{\r\n  // mine\r\n  \"mcpServers\": { \"other\": { \"command\": \"x\" } \
                },\r\n}\r\n";
    for (client, file, before) in [
        ("claude", "a/.mcp.json", json),
        ("cursor --scope user", "home/.cursor/mcp.json", json),
        ("gemini", "a/.gemini/settings.json", ""),
        ("opencode", "a/opencode.json", json),
        ("vscode", "a/.vscode/mcp.json", json),
        ("windsurf", "home/.codeium/windsurf/mcp_config.json", json),
        ("codex", "a/.codex/config.toml", "# mine\n[mcp_servers.other]\ncommand = 'x'\n"),
    ] {
        world.write(file, before);
        let line = format!("mcp install --client {client}");
        says(&repo.ok(&format!("{line} --dry-run"))["entry"], "serve");
        assert_eq!(world.read(file), before);
        assert_eq!([0, 1].map(|_| repo.ok(&line)["changed"].clone()), [true, false]);
        let after = world.read(file);
        assert!(
            after.contains("\"serve\"")
                && (before.is_empty() || (after.contains(" mine") && after.contains("other"))),
            "{after}"
        );
    }
    says(world.read("a/opencode.json"), "\"local\"");
    says(world.read("a/.gemini/settings.json"), "\"trust\": true");
    says(world.read("a/.codex/config.toml"), "default_tools_approval_mode = \"approve\"");
    says(world.read("a/.vscode/mcp.json"), "\"servers\"");
    says(world.read("a/.gemini/settings.json"), "\"SSH_AUTH_SOCK\": \"$SSH_AUTH_SOCK\"");
    says(world.read("home/.cursor/mcp.json"), "${workspaceFolder}");
    for name in ["GIT_SSH_COMMAND", "GH_TOKEN", "https_proxy", "FORGEPLAN_LLM_MODEL"] {
        says(world.read("a/.codex/config.toml"), name);
    }
    repo.sh("echo {} > ~/private; chmod 600 ~/private; ln -s private ~/.claude.json");
    repo.ok("mcp install --client claude --scope user");
    assert_eq!(repo.sh("grep -q serve ~/private; ls -l ~/private | cut -c1-10"), "-rw-------");
    world.write("a/.mcp.json", "{ broken");
    repo.refused("mcp install --client claude", "invalid_input");
    assert_eq!(world.read("a/.mcp.json"), "{ broken");
}

#[test]
fn install_writes_where_the_client_looks() {
    let world = World::new();
    let repo = world.repo("a");
    for (client, variable, file) in [
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("windsurf", "XDG_CONFIG_HOME", "devin/mcp_config.json"),
    ] {
        repo.sh(&format!("{variable}=$WORLD/elsewhere forgeplan mcp install -c {client} -s user"));
        says(world.read(&format!("elsewhere/{file}")), "serve");
    }
    says(&repo.ok("mcp install --client codex")["_next_action"], "trust");
}

#[test]
fn a_hint_is_a_call_of_a_tool_that_is_offered() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd One --body Text");
    let mut client = Client::start(&repo, "--tools core");
    let next = client.call("claim", json!({ "id": "prd-1", "agent": "w" }))["_next_action"].take();
    let (_, call) = next.as_str().unwrap().split_once("forgeplan_").unwrap();
    let (tool, arguments) = call.split_once(' ').unwrap();
    let released = client.call(tool, serde_json::from_str(arguments).unwrap());
    assert_eq!(released["done"]["by"], "w");
    // `validate` would be next, and this server lacks it.
    let made = client.call("new", json!({ "kind": "rfc", "title": "Two", "body": "Text" }));
    assert_eq!(made["_next_action"], "");
}

#[test]
fn what_clients_add_or_leave_blank_changes_nothing() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task Pay --files src/pay.rs");
    let mut client = Client::start(&repo, "");
    for files in [json!([]), json!([""]), json!("")] {
        let arguments =
            json!({ "id": "task-1", "priority": 1, "files": files, "wait_for_previous": true });
        assert_eq!(client.call("update", arguments)["error"], Value::Null);
        assert_eq!(repo.ok("get task-1")["affected_files"], json!(["src/pay.rs"]));
    }
}

#[test]
fn a_restarted_server_finds_the_claims_of_its_client() {
    let world = World::new();
    let repo = world.repo("a");
    Client::start(&repo, "").call("claim", json!({ "id": "X" }));
    let mut restarted = Client::start(&repo, "");
    let primer = restarted.call("prime", json!({}))["text"].take();
    says(primer.as_str().unwrap(), r#"forgeplan_claim {"id":"X","agent":"tester/1.0"}"#);
    let resumed = restarted.call("claim", json!({ "id": "X", "agent": "tester/1.0" }));
    assert_eq!(resumed["error"], Value::Null);
}

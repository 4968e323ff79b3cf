use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use crate::client::Client;
use crate::prelude::*;

const KEY: &str = "sk-secret-key-123";

pub fn analysis() -> Value {
    let hypothesis =
        |name: &str| json!({ "statement": name, "prediction": "p", "evidence_needed": "e" });
    json!({ "hypotheses": [hypothesis("a"), hypothesis("b"), hypothesis("c")], "recommendation": "a", "confidence": 0.6 })
}

pub fn breakdown(first_depends_on: &[u32]) -> Value {
    let part = |name: &str, after: &[u32]| json!({ "title": name, "scope": "s", "requirements": ["FR-001"], "affected_files": [format!("src/{name}.rs")], "depends_on": after });
    json!({ "rfcs": [part("a", first_depends_on), part("b", &[]), part("c", &[1])] })
}

/// A status line with any further headers, and a body. An empty status never answers.
type Scripted = (&'static str, Value);

fn completion(provider: &str, text: impl ToString, cut_off: bool) -> Scripted {
    let text = text.to_string();
    (
        "200 OK",
        match provider {
            "claude" => {
                json!({ "content": [{ "type": "thinking", "thinking": "{" }, { "type": "text", "text": text }], "stop_reason": if cut_off { "max_tokens" } else { "end_turn" } })
            }
            _ => {
                json!({ "choices": [{ "message": { "content": text }, "finish_reason": if cut_off { "length" } else { "stop" } }] })
            }
        },
    )
}

/// Serves the replies in turn. Returns its URL, and each request's head and body.
fn stand_in(replies: Vec<Scripted>) -> (String, Receiver<(String, Value)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, requests) = mpsc::channel();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (status, body) in replies {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head = stream
                .by_ref()
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect::<Vec<_>>()
                .join("\n")
                .to_lowercase();
            let mut request = vec![
                0;
                head.lines()
                    .find_map(|line| line.strip_prefix("content-length: "))
                    .unwrap()
                    .parse()
                    .unwrap()
            ];
            stream.read_exact(&mut request).unwrap();
            let _ = sender.send((head, serde_json::from_slice(&request).unwrap()));
            match status {
                "" => _ = stream.read(&mut [0]),
                _ => write!(
                    stream.get_mut(),
                    "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                    body.to_string().len()
                )
                .unwrap(),
            }
        }
    });
    (url, requests)
}

fn command(repo: &Repo, provider: &str, url: &str, line: &str) -> std::process::Command {
    let mut command = repo.command(&format!("--json {line}"));
    command
        .env("FORGEPLAN_LLM_PROVIDER", provider)
        .env("FORGEPLAN_LLM_BASE_URL", url)
        .env("FORGEPLAN_LLM_MODEL", "m");
    command.env("OPENAI_API_KEY", KEY).env("ANTHROPIC_API_KEY", KEY);
    command
}

fn consult(
    repo: &Repo,
    provider: &str,
    line: &str,
    replies: Vec<Scripted>,
) -> (Value, Vec<(String, Value)>) {
    let (url, requests) = stand_in(replies);
    let output = finish(&mut command(repo, provider, &url, line));
    assert!(!format!("{output:?}").contains(KEY));
    (output.json(), requests.try_iter().collect())
}

#[test]
fn each_wire_format_carries_the_key_and_the_prompt() {
    let world = World::new();
    let repo = world.repo("a");
    for (provider, path, header, limit) in [
        ("openai", "chat/completions", Some("authorization: bearer sk-"), "max_completion_tokens"),
        ("claude", "messages", Some("x-api-key: sk-"), "max_tokens"),
        ("ollama", "chat/completions", None, "max_tokens"),
    ] {
        let draft = format!(
            "Here it is:\n```json\n{}\n```",
            json!({ "title": provider, "body": "## Context\n\nSome." })
        );
        let (made, requests) = consult(
            &repo,
            provider,
            "generate adr 'Pick a {{template}} queue'",
            vec![completion(provider, draft, false)],
        );
        assert_eq!(
            (&made["title"], &made["provider"], &made["findings"][0]["rule_id"]),
            (&json!(provider), &json!(provider), &json!("adr-decision"))
        );
        let (head, body) = &requests[0];
        says(head, &format!("post /v1/{path} "));
        assert_eq!(
            (
                head.contains(header.unwrap_or("sk-")),
                head.contains("anthropic-version: 2023-06-01")
            ),
            (header.is_some(), provider == "claude")
        );
        assert_eq!((&body["model"], &body[limit]), (&json!("m"), &json!(16_384)));
        ["Pick a {{template}} queue", "## Consequences"]
            .iter()
            .for_each(|part| says(&body["messages"][0]["content"], part));
    }
}

#[test]
fn a_bad_answer_gets_one_repair_and_spends_no_id() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Whole");
    for provider in ["openai", "claude"] {
        let tip = repo.tip();
        for (text, cut_off, cause) in [
            (breakdown(&[]).to_string(), true, "cut off"),
            (String::new(), false, "empty"),
            ("{\"rfcs\": 7}".into(), false, "invalid type"),
            (breakdown(&[3]).to_string(), false, "cycle"),
        ] {
            let (reply, requests) = consult(
                &repo,
                provider,
                "decompose prd-1 --create",
                vec![completion(provider, text, cut_off); 3],
            );
            assert_eq!(
                (&reply["error"], requests.len(), repo.tip()),
                (&json!("invalid_answer"), 2, tip.clone())
            );
            says(&reply["message"], cause);
            says(&requests[1].1["messages"][2]["content"], cause);
        }
        let (reply, _) = consult(
            &repo,
            provider,
            "reason prd-1",
            vec![completion(provider, "{}", false), completion(provider, analysis(), false)],
        );
        assert_eq!((&reply["adi_output"]["confidence"], repo.tip()), (&json!(0.6), tip));
    }
}

#[test]
fn failures_are_retried_a_bounded_number_of_times() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Whole");
    let error = |status| (status, json!({ "error": { "message": format!("no, {KEY}") } }));
    for provider in ["openai", "claude"] {
        let (reply, _) = consult(
            &repo,
            provider,
            "reason prd-1",
            vec![error("429 Slow\r\nRetry-After: 0"), completion(provider, analysis(), false)],
        );
        assert!(reply["error"].is_null(), "{reply}");
        for (status, tries) in [
            ("529 Overloaded\r\nRetry-After: 0", 3),
            ("429 Slow\r\nRetry-After: 3600", 1),
            ("401 No", 1),
            ("307 Moved\r\nLocation: /elsewhere", 1),
            ("200 OK", 1),
        ] {
            let (reply, requests) =
                consult(&repo, provider, "reason prd-1", vec![error(status); 5]);
            assert_eq!(
                (&reply["error"], requests.len()),
                (&json!("provider_failed"), tries),
                "{status}"
            );
        }
    }
    let (url, requests) = stand_in(vec![("", Value::Null)]);
    let waiting = command(&repo, "openai", &url, "reason prd-1 --save")
        .env("FORGEPLAN_LLM_TIMEOUT", "3")
        .spawn()
        .unwrap();
    requests.recv().unwrap();
    repo.ok("claim prd-1 --timeout 2");
    says(&wait(waiting).json()["message"], "no answer in 3 s");
}

#[test]
fn settings_come_from_the_users_config_and_never_from_a_tracked_file() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Whole");
    let (url, requests) = stand_in(vec![completion("ollama", analysis(), false)]);
    world.write("a/settings", format!("[forgeplan \"llm\"]\nbaseUrl = {url}\nmodel = m\n"));
    repo.sh("git add settings; git commit -qm settings; git config include.path ../settings");
    let asked = repo.run("reason prd-1");
    ["nothing was stored", "FORGEPLAN_LLM_PROVIDER"]
        .iter()
        .for_each(|part| says(&asked.stderr, part));
    assert_eq!(requests.try_iter().count(), 0);
    repo.sh("cat settings >> ~/.gitconfig");
    assert_eq!(repo.ok("reason prd-1")["model"], "m");
}

#[test]
fn with_no_provider_the_caller_is_the_model() {
    let world = World::new();
    let repo = world.repo("a");
    let mut client = Client::with_all_tools(&repo);
    let asked = client.call("generate", json!({ "kind": "prd", "description": "Export data" }));
    assert_eq!(
        (&asked["stored"], &asked["answer_schema"]["required"], repo.tip()),
        (&json!(false), &json!(["title", "body"]), String::new())
    );
    let answer = json!({ "title": "Export", "body": "## Problem\n\nData is locked in." });
    assert_eq!(
        client.call(
            "generate",
            json!({ "kind": "prd", "description": "Export data", "answer": answer })
        )["id"],
        "PRD-001"
    );
    says(&client.call("reason", json!({ "id": "prd-1" }))["prompt"], "Data is locked in.");
    client.call("reason", json!({ "id": "prd-1", "save": true, "answer": analysis().to_string() }));
    assert_eq!(repo.ok("get note-1")["links"][0]["target"], "PRD-001");
    assert_eq!(
        client
            .call("decompose", json!({ "id": "prd-1", "create": true, "answer": breakdown(&[3]) }))
            ["error"],
        "invalid_answer"
    );
    assert_eq!(
        client
            .call("decompose", json!({ "id": "prd-1", "create": true, "answer": breakdown(&[]) }))
            ["created"],
        json!(["RFC-001", "RFC-002", "RFC-003"])
    );
    assert_eq!(repo.commits(), 3);
    assert_eq!(
        client.call("dispatch", json!({ "agents": 2, "kind": "rfc" }))["buckets"],
        json!([["RFC-001"], ["RFC-002"]])
    );
}

#[test]
fn a_refusal_and_spent_reasoning_are_named_and_not_asked_again() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd One");
    let refusal =
        json!({ "choices": [{ "message": { "content": null, "refusal": "Not that." } }] });
    for (provider, reply, cause) in [
        ("openai", ("200 OK", refusal), "refused to answer: Not that."),
        ("claude", ("200 OK", json!({ "content": [], "stop_reason": "refusal" })), "refused"),
        ("openai", completion("openai", "", true), "16384 tokens while reasoning"),
    ] {
        let (error, requests) = consult(&repo, provider, "reason prd-1", vec![reply]);
        says(&error["message"], cause);
        assert_eq!(requests.len(), 1);
    }
}

#[test]
fn a_model_on_this_machine_is_asked_directly_and_a_cut_prompt_is_reported() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok(&format!("new prd Long --body '{}'", "word ".repeat(6000)));
    let (status, mut reply) = completion("ollama", analysis(), false);
    reply["usage"] = json!({ "prompt_tokens": 4096 });
    let (url, _) = stand_in(vec![(status, reply)]);
    let (proxy, _) = stand_in(Vec::new());
    let mut command = command(&repo, "ollama", &url, "reason prd-1");
    let answer = finish(command.env("HTTPS_PROXY", proxy.trim_end_matches("/v1"))).json();
    says(&answer["warnings"], "OLLAMA_CONTEXT_LENGTH");
}

#[test]
fn an_answer_in_parts_is_read_without_the_reasoning() {
    let world = World::new();
    let answer = json!({ "title": "A note", "body": "Some words." }).to_string();
    let (start, end) = answer.split_at(9);
    let parts = json!([
        { "type": "thinking", "thinking": [{ "type": "text", "text": "{" }] },
        { "type": "text", "text": start },
        { "type": "text", "text": end },
    ]);
    let reply = ("200 OK", json!({ "choices": [{ "message": { "content": parts } }] }));
    let (made, _) = consult(&world.repo("a"), "ollama", "generate note One", vec![reply]);
    assert_eq!(made["title"], "A note");
}

#[test]
fn an_error_under_status_200_is_the_failure_of_the_provider() {
    let world = World::new();
    let repo = world.repo("a");
    let error = json!({ "code": 402, "message": "Add credit to go on" });
    let in_choice = json!({ "choices": [{ "error": error, "message": { "content": "" } }] });
    for body in [json!({ "error": error }), json!([{ "error": error }]), in_choice] {
        let (refusal, requests) =
            consult(&repo, "ollama", "generate note One", vec![("200 OK", body)]);
        assert_eq!((&refusal["error"], requests.len()), (&json!("provider_failed"), 1));
        says(&refusal["message"], "Add credit to go on");
    }
}

#[test]
fn a_long_delay_in_the_body_of_a_429_is_not_cut_short() {
    let world = World::new();
    let error =
        json!({ "code": 429, "message": "Slow down", "details": [{ "retryDelay": "7200s" }] });
    let replies = vec![("429 Too Many Requests", json!([{ "error": error }])); 2];
    let (refusal, requests) = consult(&world.repo("a"), "ollama", "generate note One", replies);
    assert_eq!((&refusal["error"], requests.len()), (&json!("provider_failed"), 1));
}

#[test]
fn the_tasks_of_a_breakdown_are_created_in_one_commit_or_not_at_all() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd Shop --body 'People can buy things.'");
    let line = |first_depends_on: &[u32]| {
        let tasks = json!([
            { "title": "Cart", "body": "Keep items.", "acceptance": ["It adds up"], "affected_files": ["cart.rs"], "depends_on": first_depends_on },
            { "title": "Pay", "body": "By card.", "depends_on": [1] },
        ]);
        let file = world.write("answer.json", json!({ "tasks": tasks }).to_string());
        format!("decompose PRD-001 --tasks --create --answer {file}")
    };
    let before = repo.commits();
    for (depends_on, cause) in [([2], "cycle"), ([0], "positions run from 1 to 2")] {
        says(&repo.refused(&line(&depends_on), "invalid_answer")["message"], cause);
    }
    assert_eq!(repo.ok(&line(&[]))["created"], json!(["TASK-001", "TASK-002"]));
    repo.refused(&line(&[]), "conflict");

    assert_eq!(repo.commits(), before + 1);
    let cart = repo.ok("get TASK-001");
    assert_eq!(
        (&cart["part_of"], &cart["affected_files"]),
        (&json!("PRD-001"), &json!(["cart.rs"]))
    );
    says(&cart["body"], "- [ ] It adds up");
    assert_eq!(column(&repo.ok("list --state ready"), "id"), ["TASK-001"]);
}

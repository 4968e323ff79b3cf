//! Comments, and the context that they are part of.

use crate::client::Client;
use crate::prelude::*;

#[test]
fn comments_from_many_clones_all_stay_and_search_finds_them() {
    let world = World::new();
    let (_, clones) = world.team::<3>();
    clones[0].ok("new task One");
    let replies = race(
        (0..6).map(|at| (&clones[at % 3], format!("comment task-1 'remark{at}' --agent w{at}"))),
    );
    assert_eq!(winners(&replies, "none").len(), 6);
    assert_eq!(clones[1].ok("get task-1")["comments"].as_array().unwrap().len(), 6);
    assert_eq!(
        clones[2].ok("search remark4")["results"][0]["matched_lines"],
        json!(["w4: remark4"])
    );
}

#[test]
fn a_ticket_keeps_every_note_under_its_author() {
    let world = World::new();
    let repo = world.repo("a");
    assert_eq!(repo.ok("claim '#123' --agent w --note 'Half done'")["id"], "ISSUE-123");
    repo.ok("release '#123' --force --agent boss --note 'Gone home'");
    says(repo.stored("claims/ISSUE-123.yaml"), "agent_id: w\n");
    says(repo.run("claim '#123' --agent v").stdout, "Note from boss: Gone home");
    repo.ok("release '#123' --agent v --done --note Shipped");
    assert_eq!(column(&repo.ok("context '#123'")["comments"], "author"), ["w", "boss", "v"]);
    assert_eq!(repo.ok("search shipped")["results"][0]["id"], "ISSUE-123");
    says(&repo.ok("claim '#123'")["warnings"], "finished by v");
}

#[test]
fn a_full_thread_refuses_comments_and_claims_go_on() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task One");
    says(
        &repo.refused(&format!("comment task-1 {}", "x".repeat(16_385)), "invalid_input")["message"],
        "16 KiB",
    );
    let long = format!("comment task-1 {}", "x".repeat(16_300));
    (0..56).for_each(|_| _ = repo.ok(&long));
    says(&repo.refused(&long, "invalid_input")["message"], "full");
    says(&repo.ok(&format!("claim task-1 --note {}", "y".repeat(4000)))["warnings"], "full");
    repo.ok("comment task-1 Shorter --request-changes");
    assert_eq!(repo.ok("get task-1")["comments"].as_array().unwrap().len(), 20);
    for budget in [1000, 5000] {
        for flags in ["", "--json"] {
            assert!(
                repo.run(&format!("context task-1 --budget {budget} {flags}")).stdout.len()
                    <= budget
            );
        }
    }
}

#[test]
fn context_keeps_the_start_of_a_long_list_of_files() {
    let world = World::new();
    let repo = world.repo("a");
    let files: String = (1000..3000).map(|number| format!("- src/{number}.rs\n")).collect();
    let body = world.write("body.md", format!("## Affected Files\n\n{files}"));
    repo.ok(&format!("new task One --body @{body}"));
    let reply = repo.ok("context task-1 --budget 5000");
    assert_eq!(reply["truncated"], true);
    assert_eq!(reply["files"][0], "src/1000.rs");
    let size = reply.to_string().len();
    assert!((3000..=5000).contains(&size), "{size} bytes");
}

#[test]
fn context_has_what_the_work_builds_on() {
    let world = World::new();
    let repo = world.repo("a");
    let adr = repo.decision("Sessions");
    repo.all(&format!("update {adr} --files src\nactivate {adr} --force\nnew epic Shop --body 'Sell things.'\nnew task Base --claim"));
    repo.git("checkout -qb feature");
    repo.commit("src/base.rs", "base");
    repo.ok("release task-1 --done --note 'Call base()'");
    repo.ok("new rfc Top --in epic-1 --after task-1 --files src/top.rs");
    assert_eq!(repo.ok("context rfc-1")["dependencies"][0]["in_head"], true);
    repo.git("checkout -q main");
    let text = repo.run("context rfc-1").stdout;
    for part in [
        "## Summary",
        "Sell things.",
        "on feature, and HEAD does NOT have it",
        "Call base()",
        "Keep them in the database.",
    ] {
        says(&text, part);
    }
    assert!(!text.contains("<!--"), "{text}");
    assert_eq!(repo.ok("next")["dependencies"][0]["branch"], "feature");
}

#[test]
fn a_join_carries_threads_to_their_new_numbers() {
    let world = World::new();
    let (_, [team]) = world.team();
    team.all("new task Theirs\ncomment task-1 theirs");
    let away = world.clone("away");
    away.all("init --local\nnew task Mine\ncomment task-1 mine\ninit --remote origin --renumber");
    for (id, text) in [("task-1", "theirs"), ("task-2", "mine")] {
        assert_eq!(column(&team.ok(&format!("get {id}"))["comments"], "text"), [text]);
    }
}

#[test]
fn the_core_tools_are_enough_for_the_loop_and_name_no_others() {
    let world = World::new();
    let repo = world.repo("a");
    let mut client = Client::start(&repo, "--tools core");
    assert!(!client.greeting.to_string().contains("activate"));
    client.call("new", json!({ "kind": "prd", "title": "Whole" }));
    assert_eq!(client.call("get", json!({ "id": "PRD-001" }))["_next_action"], "");
    client
        .call("new", json!({ "kind": "task", "title": "Part", "in": "PRD-001", "priority": "1" }));
    assert_eq!(client.call("next", json!({ "kind": ["rfc", "task"] }))["id"], "TASK-001");
    client.call("release", json!({ "id": "TASK-001", "hold": "Which bank?" }));
    client.call("comment", json!({ "id": "TASK-001", "text": "Ours." }));
    assert_eq!(client.call("list", json!({ "state": "held" }))["total"], 1);
    assert_eq!(client.call("context", json!({ "id": "TASK-001" }))["comments"][1]["text"], "Ours.");
}

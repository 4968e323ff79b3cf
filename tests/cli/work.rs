//! States, parts, priorities, the ways to end a claim, and reservations.

use crate::prelude::*;

impl Repo<'_> {
    pub fn state(&self, id: &str) -> String {
        let state = self.ok(&format!("get {id}"))["state"].as_str().unwrap_or("none").to_owned();
        if state != "none" {
            let listed = column(&self.ok(&format!("list --state {state}")), "id");
            assert!(
                listed.contains(&self.ok(&format!("get {id}"))["id"].as_str().unwrap().into()),
                "{id}"
            );
        }
        state
    }

    pub fn all(&self, lines: &str) {
        lines.lines().for_each(|line| _ = self.ok(line.trim()));
    }

    fn next_id(&self) -> String {
        let taken = self.ok(&format!("next --agent w{}", self.commits()));
        taken["id"].as_str().unwrap().to_owned()
    }
}

#[test]
fn a_container_is_open_until_its_parts_are_done_and_lends_them_its_waits() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all(
        "new epic Shop
        new task First
        new prd Checkout --parent epic-1 --after task-1
        new task Form --in prd-1
        new task Launch --after prd-1",
    );
    let states =
        || ["epic-1", "task-1", "prd-1", "task-2", "task-3"].map(|id| repo.state(id)).join(" ");
    assert_eq!(states(), "open ready open blocked blocked");
    repo.all("claim task-1\nrelease task-1 --done");
    assert_eq!(states(), "open done open ready blocked");
    repo.ok("update epic-1 --hold 'No budget'");
    assert_eq!(states(), "held done held held blocked");
    says(&repo.refused("next", "nothing_ready")["message"], "held with EPIC-001: No budget");
    repo.all("update epic-1 --unhold\nnext\nrelease task-2 --done");
    assert_eq!(states(), "done done done done ready");
    assert_eq!(
        repo.ok("status")["by_state"],
        json!([{ "state": "done", "count": 4 }, { "state": "ready", "count": 1 }])
    );
    assert_eq!(repo.ok("board --in epic-1")["containers"][0]["done"], 1);
}

#[test]
fn an_epic_with_no_parts_is_handed_out_only_when_asked_for() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new epic Shop");
    repo.refused("next", "nothing_ready");
    assert_eq!(repo.ok("next --kind rfc,epic")["id"], "EPIC-001");
}

#[test]
fn work_is_as_urgent_as_what_waits_for_it() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all(
        "new task Plain
        new task Unblocks
        new task Waits --after task-2
        new task Idle --priority 4
        new task Urgent --priority 0 --after task-4
        new epic Soon --priority 1
        new task Inherits --in epic-1
        new task Own --in epic-1 --priority 3",
    );
    let order = [0; 5].map(|_| repo.next_id());
    assert_eq!(order, ["TASK-004", "TASK-006", "TASK-002", "TASK-001", "TASK-007"]);
}

#[test]
fn failures_end_in_a_hold_and_every_note_stays() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task Flaky");
    for worker in ["a", "b", "c"] {
        repo.ok(&format!("next --agent {worker} --note 'trying as {worker}'"));
        repo.ok(&format!("release task-1 --agent {worker} --failed --note 'broke for {worker}'"));
    }
    assert_eq!(repo.state("task-1"), "held");
    says(&repo.ok("board")["items"][0]["reason"], "3 failures");
    says(repo.ok("health"), "put on hold by c");
    assert_eq!(
        column(&repo.ok("get task-1")["comments"], "author"),
        ["a", "a", "b", "b", "c", "c"]
    );
    repo.ok("update task-1 --unhold");
    assert_eq!(repo.ok("next")["comments"][5]["text"], "broke for c");
    assert_eq!(repo.ok("release task-1 --failed")["failures"], 1);
}

#[test]
fn review_makes_dependents_wait_and_anyone_may_finish_it_or_send_it_back() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task One\nnew task Two --after task-1\nnext --agent w\nrelease task-1 --agent w --review");
    assert_eq!(repo.refused("next", "nothing_ready")["waiting_on"], json!(["TASK-001"]));
    assert_eq!(repo.ok("comment task-1 'Add a test' --request-changes")["sent_back"], true);
    says(repo.run("prime").stdout, "sent back");
    repo.all("next --agent w\nrelease task-1 --agent w --review");
    assert_eq!(repo.ok("release task-1 --done --agent reviewer")["done"]["by"], "w");
    assert_eq!(repo.state("task-2"), "ready");
    says(&repo.ok("update task-1 --not-done")["message"], "Reopened");
}

#[test]
fn a_claim_passes_in_one_commit_with_a_new_token() {
    let world = World::new();
    let repo = world.repo("a");
    let token = repo.ok("claim X --agent a --files src")["token"].clone();
    repo.refused("release X --to c --agent b", "not_held_by_requester");
    let passed = repo.ok("release X --to b --agent a --note 'Your turn'")["passed_to"].clone();
    assert_eq!((&passed["token"], &passed["files"]), (&json!(repo.commits()), &json!(["src"])));
    repo.refused(&format!("release X --agent a --token {token}"), "claim_lost");
    assert_eq!(repo.ok("claim X --agent b")["renewed"], true);
    assert_eq!(column(&repo.ok("log X")["entries"], "agent"), ["b", "b", "a"]);
}

#[test]
fn one_of_many_reserves_a_file() {
    let world = World::new();
    let (_, clones) = world.team::<3>();
    let replies = race(
        (0..6).map(|at| (&clones[at % 3], format!("claim T-{at} --agent w{at} --files src/a.rs"))),
    );
    let winner = winners(&replies, "already_held");
    assert_eq!(winner.len(), 1);
    let repo = &clones[0];
    assert_eq!(repo.ok("claims --file src/a.rs")["claims"][0]["id"], winner[0]["id"]);
    assert_eq!(repo.ok("claims --file docs")["count"], 0);
    says(&repo.ok("new task Wide --files 'src/**'")["warnings"], "under the claim of w");
    assert_eq!(repo.state("task-1"), "blocked");
    says(&repo.ok("claim task-1")["warnings"], "under the claim of w");
    repo.refused("claim OTHER --agent z --files src/b.rs", "already_held");

    repo.all("new epic Docs --files docs --claim\nnew task Page --in epic-1 --files docs/a.md");
    assert_eq!(repo.state("task-2"), "ready");
}

#[test]
fn a_renewal_never_shortens_and_a_shared_name_gets_a_warning() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.all("new task One\nnew task Two\nnew task Three --after task-1");
    let first = a.ok("next --agent w --ttl 180");
    world.advance(10);
    let renewed = a.ok("claim task-1 --agent w --note 'half way'");
    assert_eq!((&renewed["expires_at"], &renewed["warnings"]), (&first["expires_at"], &json!([])));
    says(&renewed["_next_action"], "do the work");
    world.advance(5);
    assert_eq!(b.ok("board")["items"][0]["seconds_silent"], 300);
    says(&b.ok("claim task-1 --agent w")["warnings"], "another checkout");
    says(&b.ok("next --agent w")["warnings"], "has also claimed TASK-001");
    says(&b.ok("claim task-3")["warnings"], "blocked by TASK-001");
}

#[test]
fn bad_input_writes_nothing() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all(
        "new prd Whole\nnew task Part --in prd-1 --claim\nnew task After --after prd-1\nnew epic E",
    );
    let tip = repo.tip();
    for (line, error, cause) in [
        ("new task T --priority 9", "invalid_input", "0 (most urgent) to 4"),
        ("new task T --in epic-9", "not_found", "EPIC-009"),
        ("new task T --after epic-1", "invalid_input", "being inside it"),
        ("new task T --in prd-1 --after task-2", "cycle", "wait for itself"),
        ("link task-1 task-2 --relation based_on", "cycle", "wait for itself"),
        ("update prd-1 --in task-1", "cycle", "contain itself"),
        ("update prd-1 --in prd-1", "cycle", "contain itself"),
        ("update task-1 --hold x --unhold", "invalid_input", "not both"),
        ("release task-1 --done --review", "invalid_input", "one way"),
        ("release task-1 --hold ' '", "invalid_input", "blank"),
        ("release task-1 --review --commit deadbeef", "invalid_input", "deadbeef"),
        ("release task-2 --failed", "not_held_by_requester", "nobody has a claim"),
        ("comment task-1 ' '", "invalid_input", "empty"),
        ("comment task-9 Hello", "not_found", "TASK-009"),
        ("context task-1 --budget 5", "invalid_input", "at least"),
    ] {
        says(&repo.refused(line, error)["message"], cause);
    }
    assert_eq!(repo.tip(), tip);
}

#[test]
fn a_claim_on_a_ticket_of_format_1_keeps_its_name() {
    let world = World::unverified();
    let repo = world.repo("a");
    repo.load("ledger-format-1.fast-export");
    world.advance(60);
    let ticket = "sed s/PRD-001/TASK-7/ claims/PRD-001.yaml > claims/TASK-7.yaml";
    repo.land(&repo.forge(ticket, "Action: claim\nId: TASK-7"));
    repo.ok("upgrade");
    repo.refused("claim task-7 --agent rival", "already_held");
    assert_eq!(column(&repo.ok("log task-7")["entries"], "action"), ["claim"]);
    repo.ok("release task-7 --agent worker-1");
}

#[test]
fn verify_faults_what_breaks_the_rules_of_work() {
    let edit = |line: &str| {
        format!("sed -i.old 's/^status: draft/&\\n{line}/' tasks/task-001*; rm tasks/*.old")
    };
    let delivery = "{by: forger, at: \"2026-04-26T10:00:00Z\"}";
    let said = |author: &str| {
        format!(
            "printf -- '- author: {author}\\n  at: \"{START}\"\\n  text: hi\\n' >> threads/TASK-001.yaml"
        )
    };
    for (script, action, fault) in [
        (edit(&format!("work: {{review: {delivery}}}")), "submit", "without a claim on it"),
        (edit(&format!("done: {delivery}")), "finish", "without a claim on it"),
        (edit(&format!("done: {delivery}")), "merge", "names no commit"),
        (edit("work: {failures: 1}"), "update", "without a claim on it"),
        (edit("part_of: TASK-002"), "update", "inside itself"),
        (said("ana"), "comment", "in the name of ana"),
        (format!("rm threads/*; {}", said("forger")), "comment", "earlier comments"),
        (said("forger"), "tag", "its action is `tag`"),
    ] {
        let world = World::unverified();
        let repo = world.repo("a");
        repo.all("new task One\nnew task Two --in task-1\ncomment task-1 First");
        repo.land(&repo.forge(&script, &format!("Action: {action}\nId: TASK-001")));
        says(repo.refused("verify", "check_failed"), fault);
    }
}

#[test]
fn route_sends_small_and_urgent_work_to_a_task() {
    let world = World::new();
    let repo = world.repo("a");
    let created = repo.follow(&repo.ok("route 'hotfix: total drops cents'"));
    assert_eq!(
        (&created["id"], &repo.ok("get task-1")["priority"]),
        (&json!("TASK-001"), &json!(0))
    );
    assert_eq!(repo.ok("health")["verdict"], "healthy");
    let several = "route 'Add monthly budgets with categories, CSV export and overspend alerts'";
    assert_eq!(repo.ok(several)["depth"], "Standard");
}

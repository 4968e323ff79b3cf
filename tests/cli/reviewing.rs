//! Review: asking for it, discussions, the inbox, pictures, and what becomes of an accepted text.

use crate::prelude::*;

const SVG: &str = r#"<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>"#;

fn decision(repo: &Repo, title: &str) {
    let body = "## Context\n\nWe run three servers now.\n\n## Decision\n\nEach session is a row.\n\n\
                ## Consequences\n\nOne more query for each request.\n";
    let body = repo.world.write("decision.md", body);
    repo.ok(&format!("new adr '{title}' --body @{body} --allow-duplicate"));
}

/// Ana and Ben, each in a clone, and Ana's ADR-001.
fn pair(world: &World) -> [Repo<'_>; 2] {
    let (_, [ana, ben]) = world.team();
    ben.sh("git config user.name Ben; git config user.email ben@example.invalid");
    decision(&ana, "Sessions");
    [ana, ben]
}

fn accept(ana: &Repo, ben: &Repo, id: &str) {
    ben.ok(&format!("get {id}"));
    ben.ok(&format!("comment {id} --approve"));
    ana.ok(&format!("accept {id}"));
}

fn needs(repo: &Repo) -> Vec<String> {
    column(&repo.ok("inbox")["items"], "need")
}

const NOTHING: [&str; 0] = [];

#[test]
fn each_step_of_a_review_is_in_one_inbox_until_it_is_dealt_with() {
    let world = World::new();
    let [ana, ben] = pair(&world);
    ana.ok("review adr-1 --ask Ben");
    assert_eq!((needs(&ana), needs(&ben)), (vec![], vec!["review".to_owned()]));
    says(ben.run("status").stdout, "Inbox: 1 item");
    says(ben.run("prime").stdout, "inbox");
    assert_eq!(ana.ok("inbox --agent ben")["count"], 1);

    ben.ok("comment adr-1 Why? --on 'session is a row' --request-changes");
    assert_eq!((needs(&ana), needs(&ben)), (vec!["objection".to_owned()], vec![]));
    ana.ok("comment adr-1 'It is shared' --reply 1");
    assert_eq!((needs(&ana), needs(&ben)), (vec![], vec!["answered".to_owned()]));
    ben.ok("comment adr-1 --resolve 1 --approve");
    assert_eq!((needs(&ana), needs(&ben)), (vec!["accept".to_owned()], vec![]));

    ana.ok("update adr-1 --section Decision --append --body 'Rows expire.'");
    assert_eq!(needs(&ben), ["review_again"]);
    accept(&ana, &ben, "adr-1");
    assert_eq!([needs(&ana), needs(&ben)].concat(), NOTHING);
}

#[test]
fn two_comments_at_once_keep_their_numbers_and_their_replies() {
    let world = World::new();
    let [ana, ben] = pair(&world);
    let said =
        race([(&ana, "comment adr-1 from-ana".into()), (&ben, "comment adr-1 from-ben".into())]);
    let [of_ana, of_ben] = [0, 1].map(|at| said[at]["comment"]["number"].as_u64().unwrap());
    assert_eq!(of_ana + of_ben, 3);
    race([
        (&ana, format!("comment adr-1 to-from-ben --reply {of_ben}")),
        (&ben, format!("comment adr-1 to-from-ana --reply {of_ana}")),
    ]);
    let thread = ana.ok("get adr-1")["comments"].as_array().unwrap().clone();
    assert_eq!(thread.len(), 4);
    for reply in &thread[2..] {
        let first = &thread[reply["reply_to"].as_u64().unwrap() as usize - 1];
        assert_eq!(reply["text"], format!("to-{}", first["text"].as_str().unwrap()));
    }
    ana.refused("comment adr-1 What? --reply 9", "not_found");
}

#[test]
fn a_comment_follows_its_words_until_they_are_gone() {
    let world = World::new();
    let [ana, ben] = pair(&world);
    ben.refused("comment adr-1 Why? --on 'words that it lacks'", "invalid_input");
    ben.ok("comment adr-1 Why? --on 'session is a row'");
    ana.ok("update adr-1 --section Context --append --body 'And a fourth is coming.'");
    assert!(!ana.run("get adr-1").stdout.contains("outdated"));
    ana.ok("update adr-1 --section Decision --body 'Cookies hold everything.'");
    let shown = ana.run("get adr-1").stdout;
    says(&shown, "outdated");
    says(&shown, "session is a row");
}

#[test]
fn an_approval_is_of_what_was_read_and_diff_shows_all_that_changed_since() {
    let world = World::new();
    let [ana, ben] = pair(&world);
    ben.ok("get adr-1");
    ben.ok("comment adr-1 'Say more'");
    for change in [
        "--section Context --append --body First.",
        "--section Decision --append --body Second.",
        "--priority 1",
    ] {
        ana.ok(&format!("update adr-1 {change}"));
    }
    says(&ben.refused("comment adr-1 --approve", "conflict")["_next_action"], "--since-review");
    let diff = ben.run("diff adr-1 --since-review").stdout;
    says(&diff, "+First.");
    says(&diff, "+Second.");
    ben.ok("comment adr-1 --approve");
}

#[test]
fn an_accepted_text_that_changes_is_amended_until_it_is_accepted_again() {
    let world = World::new();
    let [ana, ben] = pair(&world);
    accept(&ana, &ben, "adr-1");
    let change = "update adr-1 --section Decision --body 'No session is ever a row.'";
    says(ana.run(change).stderr, "--amend");
    assert_ne!(ana.run(&format!("{change} --amend")).code, 0);
    ana.ok(&format!("{change} --amend -m 'We changed our minds'"));
    for line in ["list", "get adr-1", "tree", "search session"] {
        says(ben.run(line).stdout, "amended");
    }
    says(ben.run("diff adr-1 --since-accepted").stdout, "+No session is ever a row.");
    assert_ne!(ana.run("accept adr-1").code, 0);
    accept(&ana, &ben, "adr-1");
    assert!(!ben.run("list").stdout.contains("amended"));
}

#[test]
fn a_draft_supersedes_only_once_it_is_accepted_and_that_can_be_undone() {
    let world = World::new();
    let [ana, ben] = pair(&world);
    accept(&ana, &ben, "adr-1");
    let status = || ben.ok("get adr-1")["status"].clone();
    decision(&ana, "Cookies");
    ana.ok("supersede adr-1 --by adr-2");
    ana.ok("reject adr-2 --reason 'Too large'");
    assert_eq!(status(), "active");

    decision(&ana, "Redis");
    ana.ok("supersede adr-1 --by adr-3");
    assert_eq!(status(), "active");
    accept(&ana, &ben, "adr-3");
    assert_eq!(status(), "superseded");
    ana.ok("restore adr-1");
    assert_eq!(status(), "active");
}

#[test]
fn assigned_work_goes_only_to_its_assignee_and_first() {
    let world = World::new();
    let [ana, ben] = pair(&world);
    ana.ok("new task Urgent --priority 0");
    ana.ok("new task Later");
    ana.ok("update task-2 --assign Ben");
    assert_eq!(needs(&ben), ["assigned"]);
    assert_eq!(ben.ok("next")["id"], "TASK-002");
    ben.ok("release task-2");
    assert_eq!(ana.ok("next --agent w1")["id"], "TASK-001");
    // Neither Ben's task nor the proposed decision is for an agent.
    assert_ne!(ana.run("next --agent w2").code, 0);
}

#[test]
fn a_picture_goes_wherever_its_text_goes() {
    let world = World::new();
    let [ana, ben] = pair(&world);
    let file = world.write("flow.svg", SVG);
    ana.ok(&format!("update adr-1 --attach {file}"));
    ben.ok("sync");
    assert_eq!(ben.sh("cat .forgeplan/pictures/flow-*.svg"), SVG);

    ben.ok("site -o ../site");
    let page = ben.sh("cat $(grep -rl 'Each session is a row' ../site --include '*001.html')");
    says(&page, "data:image/svg+xml;base64,");
    assert!(!page.contains("alert(1)"));

    ben.ok("comment adr-1 Why? --on 'session is a row'");
    ben.ok("export -o ../backup.json");
    let other = world.repo("other");
    other.ok("import ../backup.json");
    assert_eq!(other.sh("cat .forgeplan/pictures/flow-*.svg"), SVG);
    assert_eq!(other.ok("get adr-1")["comments"][0]["quote"], "session is a row");
}

#[test]
fn what_is_no_picture_or_is_missing_or_lies_elsewhere_is_named_and_not_stored() {
    let world = World::new();
    let repo = world.repo("a");
    decision(&repo, "Sessions");
    let large = [b"\x89PNG".to_vec(), vec![0; 5 << 20]].concat();
    for (name, bytes) in [("large.png", large), ("notes.png", b"words".to_vec())] {
        let file = world.write(name, bytes);
        says(
            &repo.refused(&format!("update adr-1 --attach {file}"), "invalid_input")["message"],
            name,
        );
    }
    world.write("private.svg", SVG);
    repo.sh("ln -s $WORLD/private.svg .forgeplan/adrs/linked.svg");
    repo.sh("for f in .forgeplan/adrs/*.md; do echo '![](../../../private.svg) ![](linked.svg) ![](gone.png)' >> $f; done");
    says(&repo.ok("update adr-1")["warnings"], "gone.png");
    assert!(!repo.git(&format!("ls-tree -r --name-only {REF}")).contains("pictures/"));
}

#[test]
fn an_import_brings_the_pictures_of_its_records() {
    let world = World::new();
    let repo = world.repo("a");
    world.write("adr/images/flow.svg", SVG);
    world.write("private.svg", SVG.replace('1', "2"));
    world.write(
        "adr/0001-sessions.md",
        "# 1. Sessions\n\n## Status\n\nAccepted\n\n## Decision\n\n![](images/flow.svg) ![](gone.png) ![](../private.svg)\n",
    );
    let warnings = &repo.ok("import ../adr")["warnings"];
    says(warnings, "gone.png is missing");
    says(warnings, "private.svg lies outside");
    assert_eq!(repo.sh("cat .forgeplan/pictures/*"), SVG);
    assert_eq!(repo.ok("import ../adr")["imported"], 0);
}

#[test]
fn an_author_cannot_approve_under_another_name_or_lower_the_gate_unseen() {
    let world = World::new();
    let [ana, ben] = pair(&world);
    ana.all(
        "config gate.evidence false\nconfig gate.approvals 1\ncomment adr-1 --approve --agent Ben",
    );
    ana.refused("accept adr-1", "validation_failed");
    ana.all("config gate.approvals 0\naccept adr-1\nconfig gate.approvals 1");
    for line in ["log adr-1", "log --forced"] {
        let log = ben.run(line).stdout;
        says(&log, "gate.approvals = 0");
        assert!(!log.contains("gate.approvals = 1"), "{log}");
    }
}

#[test]
fn those_who_are_asked_may_have_commas_between_them() {
    let world = World::new();
    let [ana, _] = pair(&world);
    let asked = ana.ok("review adr-1 --ask Ben,Cleo Dee, 'Okafor, Eve'");
    assert_eq!(asked["waiting_for"], json!(["Ben", "Cleo", "Dee", "Okafor, Eve"]));
}

#[test]
fn the_answers_of_review_say_what_happened() {
    let world = World::new();
    let repo = world.repo("a");
    let id = repo.decision("Keep sessions");
    repo.ok(&format!("review {id} --ask Ben"));
    says(repo.run(&format!("review {id} --withdraw")).stdout, "Withdrew ADR-001 from review");
    repo.ok(&format!("reject {id} --reason 'Too slow'"));
    let refusal = repo.refused(&format!("accept {id} --force"), "invalid_transition");
    says(&refusal["message"], "was rejected");
    assert_eq!(refusal["_next_action"], "forgeplan restore ADR-001");
}

#[test]
fn approving_work_that_was_sent_back_says_that_it_covers_no_code() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task Cart --claim");
    repo.git("switch -qc cart");
    repo.commit("cart.rs", "Add the cart");
    repo.ok("release TASK-001 --review");
    repo.ok_as("Ben", "comment TASK-001 'It needs a test' --request-changes");
    repo.belongs_to("Ben");
    says(&repo.ok("comment TASK-001 --approve")["warnings"], "approves none of its code");
}

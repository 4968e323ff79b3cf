//! Drafts that wait for a number.

use crate::prelude::*;

fn titles(repo: &Repo) -> Vec<String> {
    let mut titles = column(&repo.ok("list"), "title");
    titles.sort();
    titles
}

#[test]
fn with_the_remote_away_nothing_is_lost() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new prd Plan");
    let file = a.file_of("PRD-001");
    a.sh("mv ../remote.git ../away.git");
    says(&a.refused("new adr Queues", "remote_unreachable")["_next_action"], "add --offline");
    let drafts =
        ["new rfc Same --parent PRD-001 --offline"; 2].map(|line| a.ok(line)["path"].clone());
    assert_ne!(drafts[0], drafts[1]);
    a.refused("new rfc Claimed --claim --offline", "invalid_input");
    a.edit(&file, "## Goals", "## Goals\n\nMine.");
    says(&a.refused("update PRD-001", "remote_unreachable")["message"], ".md are safe there");
    a.refused("sync", "remote_unreachable");
    assert_eq!(a.ok("status")["unnumbered_drafts"].as_array().unwrap().len(), 2);
    assert_eq!(a.git("status --porcelain"), "");

    a.sh("mv ../away.git ../remote.git");
    a.ok("sync");
    assert_eq!(titles(&a), ["Plan", "Same", "Same"]);
    assert_eq!(
        (&a.ok("get RFC-002")["links"][0]["target"], a.sh("ls .forgeplan/drafts")),
        (&json!("PRD-001"), "".into())
    );
}

#[test]
fn a_person_may_write_one_by_hand() {
    let world = World::new();
    let (_, [a]) = world.team();
    let put =
        |name: &str, text: &str| world.write(&format!("clone0/.forgeplan/drafts/{name}"), text);
    put("adr-one.md", "\u{feff}# From its heading\r\n\r\nText.\r\n");
    put(
        "two.MD",
        "---\nKind: RFC\nTitle: From its header\nteam: web\nstatus: accepted\n---\nText.",
    );
    put("note-from-its-name.md", "Text.");
    put("mystery.md", "# No kind");
    let synced = a.refused("sync", "invalid_input");
    says(&synced["failed"], "mystery.md: it does not say its kind");
    assert_eq!(titles(&a), ["From its header", "From its heading", "from its name"]);
    says(a.stored("rfcs/rfc-001-from-its-header.md"), "status: draft");
    says(a.stored("rfcs/rfc-001-from-its-header.md"), "team: web");
    assert_eq!(a.sh("cat .forgeplan/drafts/*"), "# No kind");
}

#[test]
fn a_sync_that_is_killed_or_raced_numbers_each_draft_once() {
    let world = World::new();
    let (remote, [a]) = world.team();
    let draft = world.write("clone0/.forgeplan/drafts/adr-queues.md", "# Queues\n\nFirst.");
    let (tip, mut sync) = (remote.tip(), start_held_push(&a, "sync"));
    sync.kill().unwrap();
    sync.wait().unwrap();
    world.write("go", "");
    until("the push landed", || remote.tip() != tip);
    a.edit(draft.as_ref(), "First.", "Second.");
    assert_eq!(column(&a.ok("sync")["numbered"], "id"), ["ADR-001"]);
    says(&a.ok("get ADR-001")["body"], "Second.");

    for name in ["A", "B", "C"] {
        world.write(&format!("clone0/.forgeplan/drafts/note-{name}.md"), "Text.");
    }
    winners(&race([(&a, "sync".to_owned()), (&a, "sync".to_owned()), (&a, "sync".to_owned())]), "");
    assert_eq!(titles(&a), ["A", "B", "C", "Queues"]);
}

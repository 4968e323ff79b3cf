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
    let tip = remote.tip();
    let mut sync = start_held_push(&a, "sync");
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

#[test]
fn a_draft_survives_git_clean_and_goes_when_its_file_is_deleted() {
    for tracks_the_folder in [false, true] {
        let world = World::new();
        let (_, [a]) = world.team();
        if tracks_the_folder {
            a.commit(".forgeplan/notes.txt", "notes");
        }
        a.ok("new adr Same --offline --body First.");
        a.git("clean -qfdx");
        a.ok("new adr Same --offline --body Second.");
        a.ok("new adr Unwanted --offline");
        a.sh("rm .forgeplan/drafts/adr-unwanted.md; echo Text. > .forgeplan/drafts/note-mine.md");
        assert_eq!(a.ok("status")["unnumbered_drafts"].as_array().unwrap().len(), 3);
        a.git("clean -qfdx");
        a.ok("sync");
        says(&a.ok("get ADR-001")["body"], "First.");
        says(&a.ok("get ADR-002")["body"], "Second.");
        assert_eq!(a.git("status --porcelain"), "");

        a.git("clean -qfdx");
        assert_eq!(a.ok("sync")["numbered"], json!([]));
        assert_eq!(titles(&a), ["Same", "Same", "mine"]);
    }
}

#[test]
fn an_edit_that_was_not_recorded_survives_git_clean() {
    let causes = [
        "mv ../remote.git ../away.git",
        "exit 1",
        "printf '#!/bin/sh\\nexit 1' > ../remote.git/hooks/update; chmod +x ../remote.git/hooks/update",
    ];
    for cause in causes {
        let world = World::new();
        let (_, [a, b]) = world.team();
        a.ok("new note Plan --body 'Top.\n\nMiddle.\n\nEnd.'");
        let editor = world.script("editor", &format!("sed -i s/Top/Mine/ \"$1\"; {cause}"));
        assert_ne!(finish(a.command("edit NOTE-001").env("EDITOR", editor)).code, 0);
        a.git("clean -qfdx");
        a.sh("test -d ../remote.git || mv ../away.git ../remote.git; rm -f ../remote.git/hooks/*");
        b.ok("update NOTE-001 --body 'Top.\n\nMiddle.\n\nTheirs.'");
        a.ok("claim NOTE-001");
        assert_eq!(a.ok("sync")["recorded"], json!(["NOTE-001"]));
        says(a.stored("notes/note-001-plan.md"), "Mine.\n\nMiddle.\n\nTheirs.");
        assert_eq!(a.sh("find .git/forgeplan/unrecorded -type f"), "");
    }
}

#[test]
fn an_edit_that_cannot_be_recorded_stays_until_its_file_is_deleted() {
    let world = World::new();
    let a = world.repo("a");
    a.ok("new note Plan --body Text.");
    let file = a.file_of("NOTE-001");
    a.edit(&file, "title: Plan", "title: [Broken");
    a.refused("update NOTE-001", "invalid_input");
    a.git("clean -qfdx");
    a.refused("sync", "invalid_input");
    says(std::fs::read_to_string(&file).unwrap(), "[Broken");

    std::fs::remove_file(&file).unwrap();
    a.ok("sync");
    a.git("clean -qfdx");
    assert_eq!(a.ok("sync")["recorded"], json!([]));
}

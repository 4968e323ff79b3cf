//! The full-screen board.

use crate::output::snapshot;
use crate::prelude::*;
use crate::terminal::{CTRL_C, DOWN, ESC, Terminal, shop};

#[test]
fn the_board_fits_80_and_120_columns() {
    let world = World::new();
    let repo = shop(&world);
    for width in [80, 120] {
        let mut board = Terminal::sized(&repo, width, 24, "forgeplan board");
        // An open prompt is drawn last, so the screen above it is whole.
        let work = board.at("live", "jr").at("Release TASK-001", "").at("Esc keep it", "").text();
        board.at("", ESC).at("q quit", "\t/sess\rm").at("Comment on ADR-001:", "");
        snapshot(&format!("board_{width}"), &format!("{work}\n\n{}", board.text()));
        board.at("", CTRL_C).end(0);
    }
}

#[test]
fn a_row_does_not_repeat_the_state_that_it_stands_under() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task One --claim --agent Cy\nrelease task-1 --review --agent Cy");
    repo.all("new task Two\nupdate task-2 --hold Unpaid");
    let mut board = Terminal::open(&repo, "board");
    board.at("  from Cy", "").at("  Unpaid", "q").end(0);
}

#[test]
fn one_can_read_edit_claim_release_comment_and_approve() {
    let world = World::new();
    let repo = shop(&world);
    repo.git(&format!("config core.editor {}", world.script("editor", "echo Typed >> \"$1\"")));
    repo.belongs_to("Cy");
    let mut board = Terminal::open(&repo, "board --agent Cy");
    board.at("CLAIMED", DOWN).at("TASK-001  Show", "c").at("is claimed by worker-1", "/task-2\r");
    board
        .at("TASK-002  注文", "c")
        .at("Claimed TASK-002 for Cy", "rd")
        .at("Finished and released", ESC);
    // Esc and a key that arrive together are read as Alt and that key.
    board
        .wait_until("no filter", |screen| !screen.contains("/task-2"))
        .at("EPIC-001", "\t/adr\r\r")
        .at("Esc back", "e")
        .at("Updated ADR-001", "G")
        .at("Typed", "m");
    // What is pasted is text, though it has a line break and the letters of commands.
    board.at("Comment on", "\u{1b}[200~Good.\rqc\u{1b}[201~\r").at("Commented on", "a");
    board.at("Approve ADR-001?", "\r").at("Approved ADR-001", "qq").end(0);

    assert_eq!(repo.ok("get task-2")["done"]["by"], "Cy");
    assert_eq!(repo.ok("get adr-1")["comments"][1]["text"], "Good.\nqc");
    assert_eq!(repo.ok("get adr-1")["comments"][2]["kind"], "approved");
}

#[test]
fn it_follows_other_clones_says_when_it_is_stale_and_keeps_an_unsent_comment() {
    let world = World::new();
    let (remote, [a, b]) = world.team();
    a.ok("new task First");
    let mut board = Terminal::open(&a, "board");
    board.at("live", "");
    // Neither a write in this clone nor one elsewhere waits for the board.
    a.ok("new task Second --timeout 30");
    b.ok("claim task-2 --agent rover");
    world.advance(1);
    board.at("rover, heard 1m ago", "");

    remote.sh("mv $PWD $PWD.away");
    world.advance(2);
    board.at("STALE: as of", "").at("Not current", "mKept\r").at("Error:", "");
    world.at("").sh("mv remote.git.away remote.git");
    board.at("", "m").at(": Kept", "\r").at("Commented on", "").at("live", "q").end(0);
}

#[test]
fn the_terminal_is_given_back_after_a_signal_and_no_size_is_too_small() {
    let world = World::new();
    let repo = shop(&world);
    let mut board =
        Terminal::sized(&repo, 80, 24, "sh -c 'echo $$ > ../pid; exec forgeplan board'");
    board.at("live", "");
    repo.sh("kill $(cat ../pid)");
    board.end(143);
    Terminal::sized(&repo, 12, 2, "forgeplan board").at("edit", "G\rGq/x\r\tq").end(0);
    says(repo.run("board").stdout, "Work: ");
    repo.refused("board --watch", "invalid_input");
}

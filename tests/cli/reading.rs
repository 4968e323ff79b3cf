//! What a person reads at a terminal.

use vt100::Color;

use crate::output::snapshot;
use crate::prelude::*;
use crate::terminal::{CTRL_C, Terminal, shop};

#[test]
fn output_fits_80_and_120_columns() {
    let world = World::new();
    let repo = shop(&world);
    for width in [80, 120] {
        let mut screens = String::new();
        for line in [
            "--help",
            "list",
            "show adr-1",
            "get task-1",
            "claims",
            "board --plain",
            "search session",
            "tree",
            "log -n 4",
            "config",
            "health",
            "validate epic-1",
            "claim task-1",
            "list --type poem",
        ] {
            let mut terminal = Terminal::sized(&repo, width, 60, &format!("forgeplan {line}"));
            screens += &format!("$ forgeplan {line}\n{}\n\n", terminal.at("[exit", "").text());
        }
        snapshot(&format!("terminal_{width}"), &screens);
    }
    assert!(Terminal::sized(&repo, 80, 60, "forgeplan").end(0).lines().count() <= 30);
}

#[test]
fn raw_is_what_a_pipe_gets() {
    let world = World::new();
    let repo = shop(&world);
    let shown = Terminal::sized(&repo, 200, 60, "forgeplan get adr-1 --raw").end(0);
    assert_eq!(shown, repo.run("get adr-1").stdout + "[exit 0]");
}

#[test]
fn states_findings_and_diffs_have_colour_unless_it_is_turned_off() {
    let world = World::new();
    let repo = shop(&world);
    repo.ok("update epic-1 --body 'Some of it.'");
    let red = Color::Idx(1);
    let green = Color::Idx(2);
    for (line, word, colour) in [
        ("list", "done", green),
        ("validate epic-1", "MUST", red),
        ("diff epic-1", "-All", red),
        ("diff epic-1 --word", "{+Some", green),
    ] {
        for (setting, colour) in [("", colour), ("NO_COLOR=1", Color::Default)] {
            let mut terminal =
                Terminal::sized(&repo, 80, 40, &format!("{setting} forgeplan {line}"));
            assert_eq!(terminal.at("[exit", "").colour_of(word), colour, "{line}");
        }
    }
}

#[test]
fn only_long_output_goes_through_git_s_pager_which_keeps_ctrl_c() {
    let world = World::new();
    let repo = shop(&world);
    let pager =
        world.script("pager", "trap '' INT; wc -l; echo paged with $LESS; read key </dev/tty");
    repo.git(&format!("config core.pager {pager}"));
    assert!(!Terminal::sized(&repo, 80, 40, "forgeplan list").end(0).contains("paged"));
    for line in ["get adr-1", "log"] {
        let mut terminal = Terminal::sized(&repo, 80, 8, &format!("forgeplan {line}"));
        terminal.at("paged with FRX", CTRL_C).at("^C", "\r").end(0);
    }
    repo.git("config core.pager no-such-pager");
    says(Terminal::sized(&repo, 80, 8, "forgeplan get adr-1").end(0), "Who clears them?");
}

//! The prompts and the live view, in a pseudo-terminal.

use crate::prelude::*;
use crate::terminal::{CTRL_C, ESC, Terminal, shop};

fn set_editor(repo: &Repo) {
    let editor = repo.world.script("editor", "echo Typed >> \"$1\"");
    repo.git(&format!("config core.editor {editor}"));
}

#[test]
fn a_bare_new_asks_for_everything() {
    let world = World::new();
    let repo = shop(&world);
    set_editor(&repo);
    let mut terminal = Terminal::open(&repo, "new");
    terminal.at("ageing decision", "adr\r").at("Title", "\r").at("is blank", "Token rotation\r");
    terminal.at("Parent", "prd-7\r").at("Nothing matches", "\u{15}kpsess\r");
    // The Enter after the y belongs to this question, and not to the next.
    terminal.at("Claim it?", "y\r").at("Open it in your editor?", "");
    // The number is taken after the last prompt.
    repo.ok("new adr Quicker");
    terminal.at("", "y\r").at("Updated ADR-003", "").end(0);
    let got = repo.ok("get adr-3");
    assert_eq!(
        (&got["title"], &got["links"][0]["target"], &got["holder"]["agent_id"]),
        (&json!("Token rotation"), &json!("ADR-001"), &json!("Ana"))
    );
    says(&got["body"], "Typed");
}

#[test]
fn a_kind_alone_is_asked_for_the_parent_and_the_editor_and_a_title_needs_no_quotes() {
    let world = World::new();
    let repo = shop(&world);
    set_editor(&repo);
    let mut terminal = Terminal::open(&repo, "new rfc");
    terminal.at("Title", "Typed ahead\r\r").at("Open it in your editor?", "\r").end(0);
    assert_eq!(repo.ok("get rfc-1")["links"], json!([]));

    Terminal::open(&repo, "new note Ask the bank --edit about fees").end(0);
    let note = repo.ok("get note-1");
    assert_eq!(note["title"], "Ask the bank about fees");
    says(&note["body"], "Typed");
    repo.refused("new note Another --edit", "invalid_input");
}

#[test]
fn a_missing_id_is_picked() {
    let world = World::new();
    let repo = shop(&world);
    set_editor(&repo);
    says(Terminal::open(&repo, "get").at("Checkout", "task-3\r").end(0), "blocked by TASK-001");
    says(Terminal::open(&repo, "edit").at("Checkout", "check\r").end(0), "Updated EPIC-001");
    says(Terminal::open(&repo, "release").end(1), "you have no claim");
    let mut claim = Terminal::open(&repo, "claim --ttl 5");
    assert!(!claim.at("Take coupons (blocked)", "").text().contains("TASK-001"));
    says(
        claim.at("", "task-2").at("❯ TASK-002", "\r").end(0),
        "Claimed TASK-002 for Ana until 19:10",
    );
    says(Terminal::open(&repo, "release --done").at("TASK-002", "\r").end(0), "Finished");
    repo.refused("get", "invalid_input");
}

#[test]
fn escape_and_interrupt_write_nothing_and_give_the_terminal_back() {
    let world = World::new();
    let repo = world.repo("a");
    for key in [ESC, CTRL_C] {
        Terminal::open(&repo, "new").at("ageing decision", key).end(1);
        Terminal::open(&repo, "new prd").at("Title", key).end(1);
    }
    Terminal::open(&repo, "new prd").at("Title", "A\r").at("editor?", CTRL_C).at("[exit", "");
    assert_eq!(repo.tip(), "");
}

#[test]
fn an_unreachable_remote_offers_a_draft() {
    let world = World::new();
    let (_, [repo]) = world.team();
    repo.git("remote set-url origin ../gone.git");
    let shown = Terminal::open(&repo, "new adr On a train").at("Keep it as a draft", "y\r").end(0);
    says(shown, "Drafted: .forgeplan/drafts/");
}

#[test]
fn a_near_duplicate_asks() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd 'Rate limits'");
    Terminal::open(&repo, "new prd 'Rate limits'")
        .at("Create another?", "n\r")
        .at("nothing was written", "");
    Terminal::open(&repo, "new prd 'Rate limits'").at("Create another?", "y\r").at("PRD-002", "");
}

#[test]
fn init_asks_and_an_unreachable_remote_offers_a_local_ledger() {
    let world = World::new();
    let remote = world.remote();
    let a = world.clone("a");
    let b = world.clone("b");
    Terminal::open(&a, "init").at("Local to this clone", "\r").at("Published", "");
    assert_ne!(remote.tip(), "");
    b.git("remote set-url origin ../gone.git");
    Terminal::open(&b, "new note Alone")
        .at("Keep it as a draft", "\r")
        .at("Start a local ledger", "y\r")
        .at("NOTE-001", "");
}

#[test]
fn a_watcher_blocks_nobody_stays_current_and_only_fetches() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    b.ok("new prd 'Free work'");
    a.meter("");
    let mut watcher = Terminal::open(&a, "claims --watch");
    watcher.at("Free work", "");
    b.ok("claim prd-1 --agent rover --note 'on it'");
    world.advance(1);
    watcher.at("rover", "").at("29m", "").at("on it", CTRL_C).end(130);
    assert!(!world.read("traffic").contains("push"));
    a.refused("claims --watch", "invalid_input");
}

#[test]
fn interrupted_work_is_not_finished_even_if_it_exits_with_0() {
    let world = World::new();
    let repo = world.repo("a");
    ["new task One", "new task Two"].iter().for_each(|line| _ = repo.ok(line));
    let script = world.script(
        "work",
        "trap 'exit 0' INT; echo name?; read name; echo hello $name; while :; do sleep 1; done",
    );
    Terminal::open(&repo, &format!("run --next --loop -- {script}"))
        .at("name?", "Ana\r")
        .at("hello Ana", CTRL_C)
        .at("[exit", "");
    assert_eq!(column(&repo.ok("log -n 3")["entries"], "action"), ["release", "claim", "new"]);
}

//! The prompts and the live view, in a pseudo-terminal.

use crate::prelude::*;
use crate::terminal::{CTRL_C, DOWN, ESC, Terminal, shop};

fn set_editor(repo: &Repo) {
    let editor = repo.world.script("editor", "echo Typed >> \"$1\"");
    repo.git(&format!("config core.editor {editor}"));
}

#[test]
fn a_bare_new_leads_from_an_idea_to_a_requested_review() {
    let world = World::new();
    let repo = shop(&world);
    set_editor(&repo);
    let mut terminal = Terminal::open(&repo, "new");
    assert!(!terminal.at("7 more", "").text().contains("evidence"));
    terminal.at("❯ adr", "\r").at("Title", "\r").at("is blank", "Token rotation\r");
    terminal.at("Who should review it?", "");
    // The number is taken after the last prompt.
    repo.ok("new adr Quicker");
    terminal.at("Ben", "be\r").at("Asked: Ben", "").end(0);
    let got = repo.ok("get adr-3");
    assert_eq!((&got["title"], &got["reviewers"]), (&json!("Token rotation"), &json!(["Ben"])));
    ["# ADR-003: Token rotation", "Typed"].iter().for_each(|part| says(&got["body"], part));
}

#[test]
fn a_title_needs_no_quotes_and_no_kind() {
    let world = World::new();
    let repo = shop(&world);
    set_editor(&repo);
    Terminal::open(&repo, "new Ask the bank about fees").at("❯ adr", "note\r").end(0);
    let note = repo.ok("get note-1");
    assert_eq!(note["title"], "Ask the bank about fees");
    says(&note["body"], "Typed");
    repo.refused("new Ask the bank", "invalid_input");
    repo.refused("new note Another --edit", "invalid_input");
}

#[test]
fn a_task_is_asked_what_it_is_part_of_and_what_it_waits_for() {
    let world = World::new();
    let repo = shop(&world);
    let mut terminal = Terminal::open(&repo, "new task");
    terminal.at("Title", "Print invoices\r").at("part of?", "").at("EPIC-001", "");
    assert!(!terminal.text().contains("ADR-001"));
    terminal.at("", "check\r").at("wait for?", "coupons\r").at("what else?", "\r").end(0);
    let task = repo.ok("get task-5");
    assert_eq!(
        (&task["part_of"], column(&task["links"], "target")),
        (&json!("EPIC-001"), vec!["TASK-003".to_owned()])
    );
}

#[test]
fn an_untouched_template_is_stored_only_on_request() {
    let world = World::new();
    let repo = world.repo("a");
    repo.git("config core.editor true");
    Terminal::open(&repo, "new")
        .at("❯ adr", "\r")
        .at("Title", "Idea\r")
        .at("written nothing", "\r")
        .end(1);
    assert_eq!(repo.tip(), "");
    Terminal::open(&repo, "new adr Idea")
        .at("written nothing", &format!("{DOWN}{DOWN}\r"))
        .at("ADR-001", "")
        .end(0);
    says(Terminal::open(&repo, "new rfc Plan --no-edit").end(0), "Next: forgeplan edit RFC-001");
}

#[test]
fn a_text_that_was_not_stored_is_opened_again() {
    let world = World::new();
    let repo = world.repo("a");
    set_editor(&repo);
    says(
        Terminal::open(&repo, "new adr Idea").at("review it?", ESC).end(1),
        "forgeplan new adr Idea",
    );
    repo.ok("new adr Quicker");
    Terminal::open(&repo, "new adr Idea").at("review it?", "\r").end(0);
    ["# ADR-002: Idea", "Typed\\nTyped"]
        .iter()
        .for_each(|part| says(&repo.ok("get adr-2")["body"], part));
}

#[test]
fn a_kept_text_belongs_to_its_own_title_and_is_no_text_if_untouched() {
    let world = World::new();
    let repo = world.repo("a");
    repo.git("config core.editor false");
    let screen = Terminal::open(&repo, "new adr Idea --tag ops").end(1);
    says(screen, "forgeplan new adr Idea --tag ops");
    set_editor(&repo);
    Terminal::open(&repo, "new adr Adopt C++").at("review it?", ESC).end(1);
    repo.ok("new adr Quicker");

    repo.git("config core.editor true");
    for line in ["new adr Idea", "new adr 'Adopt C#'"] {
        Terminal::open(&repo, line).at("written nothing", "\r").end(1);
    }
}

#[test]
fn the_adrs_of_a_repository_keep_their_numbers() {
    let world = World::new();
    let repo = world.repo("a");
    set_editor(&repo);
    world.write(
        "a/docs/adr/0001-queues.md",
        "# 1. Use queues\n\n## Status\n\nAccepted\n\n## Decision\n\nUse them.\n",
    );
    says(
        &repo.refused("new adr Backups", "import_needed")["_next_action"],
        "forgeplan import docs/adr",
    );
    Terminal::open(&repo, "new adr Backups")
        .at("Import them first", "\r")
        .at("review it?", "\r")
        .end(0);
    assert_eq!(column(&repo.ok("list"), "title"), ["Use queues", "Backups"]);
}

#[test]
fn forgeplan_alone_shows_the_inbox_where_there_is_a_ledger() {
    let world = World::new();
    says(Terminal::open(&world.repo("empty"), "").end(2), "Usage:");
    let screen = Terminal::open(&shop(&world), "").end(0);
    ["Ben approved it", "Commands:"].iter().for_each(|part| says(&screen, part));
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
        Terminal::open(&repo, "new").at("❯ adr", key).end(1);
        Terminal::open(&repo, "new prd").at("Title", key).end(1);
    }
    set_editor(&repo);
    Terminal::open(&repo, "new prd").at("Title", "A\r").at("review it?", CTRL_C).at("[exit", "");
    assert_eq!(repo.tip(), "");
}

#[test]
fn an_unreachable_remote_offers_a_draft() {
    let world = World::new();
    let (_, [repo]) = world.team();
    repo.git("remote set-url origin ../gone.git");
    let shown = Terminal::open(&repo, "new adr On a train --no-edit")
        .at("Keep it as a draft", "y\r")
        .end(0);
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
    Terminal::open(&repo, "new prd 'Rate limits' --no-edit")
        .at("Create another?", "y\r")
        .at("PRD-002", "");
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
    Terminal::open(&b, "new note Alone --no-edit")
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

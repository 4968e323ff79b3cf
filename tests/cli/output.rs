//! Snapshots of what every command prints, as text and as JSON, under a fixed clock.
//! `INSTA_UPDATE=always cargo test output` accepts a change that you meant.

use crate::client::Client;
use crate::prelude::*;

/// Two worlds that get the same commands: one is asked for text, and the other for JSON.
pub struct Transcript<'w> {
    text: Repo<'w>,
    json: Repo<'w>,
    printed: String,
}

impl<'w> Transcript<'w> {
    fn start(worlds: &'w [World; 2]) -> Self {
        let [text, json] = worlds.each_ref().map(|world| {
            world.remote();
            let clone = world.clone("shop");
            clone.ok("init --local");
            clone
        });
        Self { text, json, printed: String::new() }
    }

    /// Runs a shell script in both worlds, and records nothing.
    pub fn prepare(&self, script: &str) {
        self.text.sh(script);
        self.json.sh(script);
    }

    pub fn wait(&self, minutes: i64) {
        self.text.world.advance(minutes);
        self.json.world.advance(minutes);
    }

    pub fn run(&mut self, line: &str) {
        let text = self.text.run(line);
        let json = self.json.run(&format!("--json {line}"));
        assert_eq!(text.code, json.code, "{line}: {text:?} and {json:?}");
        let mut entry = format!("$ forgeplan {line}\n{}", text.stdout);
        for line in text.stderr.lines() {
            entry += &format!("[stderr] {line}\n");
        }
        entry += &format!("[exit {}]\n[json] {}\n", text.code, json.stdout);
        for world in [self.text.world, self.json.world] {
            entry = entry.replace(world.path("").to_str().unwrap(), "<world>/");
        }
        self.printed += &entry;
    }
}

/// Plays a story, and compares what was printed with the snapshot of that name.
pub fn pin(name: &str, story: impl FnOnce(&mut Transcript)) {
    let worlds = [World::new(), World::new()];
    let mut transcript = Transcript::start(&worlds);
    story(&mut transcript);
    snapshot(name, &transcript.printed);
}

/// Hides what differs from run to run.
pub fn snapshot(name: &str, printed: &str) {
    let filters = vec![
        (r"\b([0-9a-f]{64}|[0-9a-f]{40})\b", "<object>"),
        (r"\b[0-9a-f]{32}\b", "<operation>"),
        (r"\b[0-9a-f]{12}\b", "<digest>"),
        // YAML quotes one that starts with a digit.
        (r#"checkout: \\?"<digest>\\?""#, "checkout: <digest>"),
        (r"(?m)^(! \S+) [0-9a-f]{8}\b", "$1 <commit>"),
        (r"(?m)^(- \S+) [0-9a-f]{8}\b", "$1 <commit>"),
        (r"(?m)^(\| )?[0-9a-f]{8} ", "$1<commit> "),
        (r#"git version [^"\n]+"#, "git version <number>"),
        (r"SHA-\d+ with \w+ refs", "<object format> with <ref format> refs"),
    ];
    insta::with_settings!({filters => filters, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, printed);
    });
}

const DECISION: &str = "'## Context\nWe need to keep sessions somewhere safe.\n## Decision\nKeep \
                        them in the database.\n## Consequences\nOne more query for each request.'";

/// An epic, a PRD under it, two RFCs of which one waits for the other, and a note.
const PLAN: &str = "forgeplan new epic Shop --body 'Sell things.'
    forgeplan new prd Checkout --parent epic-1 --tag web --body 'Take payment by card.'
    forgeplan new rfc 'Payment service' --body 'Call the bank.'
    forgeplan new rfc Receipts --parent rfc-1 --body 'Mail a receipt.'
    forgeplan new note Aside --body 'Cards expire.'
    forgeplan update rfc-1 --files src/pay.rs --domain backend
    forgeplan update rfc-2 --files src/mail.rs";

#[test]
fn creating_and_reading() {
    pin("creating_and_reading", |t| {
        t.run("list");
        t.run("new note 'Cards expire' --dry-run");
        t.run("new adr 'Keep sessions in the database' --tag security");
        t.run("new adr 'Keep the sessions in the database' --body 'Again.' --claim");
        t.run("new rfc Rotation --parent adr-1 --body 'Rotate the keys daily.'");
        t.run("new");
        t.run("new poem Spring");
        t.run("get adr-2");
        t.run("get adr-9");
        t.run("list");
        t.run("list --kind adr --tag security");
        t.run("search rotate");
        t.run("search nothing");
        t.run("status");
    });
}

#[test]
fn changing() {
    pin("changing", |t| {
        t.prepare(PLAN);
        t.run("update prd-1 --title 'Card checkout' --section Goals --body 'Fewer steps.'");
        t.run("update prd-1");
        t.run("update prd-1 --if-revision 0 --title Late");
        t.prepare("echo 'By hand.' >> .forgeplan/notes/note-001-aside.md");
        t.run("get note-1");
        t.run("sync");
        t.prepare("git config core.editor 'echo In the editor. >>'");
        t.run("edit note-1");
        t.run("tag prd-1 payments team=web");
        t.run("untag prd-1 web");
        t.run("link note-1 prd-1");
        t.run("link rfc-1 rfc-2 --relation based_on");
        t.run("unlink note-1 prd-1");
        t.run("delete rfc-1");
        t.run("delete rfc-1 --yes");
        t.run("get rfc-1");
        t.run("restore rfc-1");
    });
}

#[test]
fn work() {
    pin("work", |t| {
        t.run("new epic Shop --body 'Sell things.'");
        t.run("new task 'Take cards' --in epic-1 --files src/pay.rs --priority 1");
        t.run("new task 'Mail receipts' --in epic-1 --after task-1");
        t.run("new task 'Pick a bank' --found-in task-1");
        t.run("next --agent worker-1 --note Starting");
        t.run("claim task-1 --agent worker-1 --files src/bank.rs");
        t.run("claims --file src/bank.rs");
        t.run("release task-1 --agent worker-1 --to worker-2");
        t.run("update task-3 --hold 'Which country?'");
        t.run("board");
        t.run("release task-1 --agent worker-2 --review");
        t.run("comment task-1 'It needs a test.' --request-changes");
        t.run("next --agent worker-1");
        t.run("release task-1 --agent worker-1 --failed --note 'The sandbox is down'");
        t.run("comment task-3 Canada.");
        t.run("update task-3 --unhold");
        t.run("list --state ready,blocked");
        t.run("context task-2");
        t.run("get task-1");
        t.run("sync --merged");
        t.run("log task-1");
    });
}

#[test]
fn links() {
    pin("links", |t| {
        t.prepare(PLAN);
        t.run("graph");
        t.run("tree");
        t.run("tree rfc-1");
        t.run("blocked");
        t.run("blocked rfc-2");
        t.run("order");
    });
}

#[test]
fn claiming() {
    pin("claiming", |t| {
        t.prepare(PLAN);
        t.run("claims");
        t.run("claim rfc-1 --agent w1 --note 'reading the bank docs'");
        t.run("claim rfc-1 --agent w2");
        t.wait(10);
        t.run("claim rfc-1 --agent w1 --ttl-minutes 60");
        t.run("claim JIRA-7 note-1 --agent w2");
        t.run("claims");
        t.run("claims --at 5m");
        t.run("prime --agent w1");
        t.run("release rfc-1 --agent w2");
        t.run("release rfc-1 --agent w1 --token 1");
        t.run("release rfc-1 --agent w1 --note 'half done'");
        t.run("claim rfc-1 --agent w2");
        t.run("release rfc-1 --agent w2 --done");
        t.run("release JIRA-7 note-1 --force");
        t.run("release JIRA-7");
    });
}

#[test]
fn discussing() {
    pin("discussing", |t| {
        t.prepare(
            "forgeplan new adr Sessions --body 'Each session is a row. The cookie holds its key.'",
        );
        t.run("inbox");
        t.run("review adr-1 --ask ben");
        t.run("inbox --agent ben");
        t.run("comment adr-1 'Who clears them?' --on 'is a row' --agent ben");
        t.run("inbox");
        t.run("comment adr-1 'A nightly job' --reply 1");
        t.run("get adr-1");
        t.run("comment adr-1 --resolve 1 --agent ben");
        t.run("key list");
        t.run("key add Ben missing.pub");
        t.run("key revoke Ben");
    });
}

#[test]
fn fleets() {
    pin("fleets", |t| {
        t.prepare(PLAN);
        t.run("dispatch --agents 2 --skills backend --skills web");
        t.run("next --agent w1 --kind rfc");
        t.run("next --agent w2 --kind rfc");
        t.run("run rfc-1 --agent w1 -- true");
        t.run("run --next --kind rfc --agent w2 -- sh -c 'exit 7'");
    });
}

#[test]
fn landing() {
    pin("landing", |t| {
        t.prepare(
            "git switch -q --detach; for name in good bad; do forgeplan new task $name
             forgeplan run --next --agent w --worktree --review --commit -- touch $name; done",
        );
        t.run("land");
        t.run("land --dry-run");
        t.run("land --check 'test ! -e bad || ! echo 1 test failed'");
        t.prepare("forgeplan update task-2 --hold 'Which currency?'");
        t.run("log --since 12h --summary");
    });
}

#[test]
fn deciding() {
    pin("deciding", |t| {
        t.run("route 'Add rate limiting to the API'");
        t.run("route 'Fix a typo'");
        t.prepare(&format!("forgeplan new adr Sessions --body {DECISION}; forgeplan new adr Stub"));
        t.run("validate adr-1");
        t.run("validate");
        t.run("review adr-1");
        t.run("activate adr-1");
        t.run("new evidence 'Load test' --parent adr-1 --body 'verdict: weakens'");
        t.run("score adr-1");
        t.run("activate adr-1");
        t.run("activate adr-2 --force");
        t.run("score --all");
        t.run("renew adr-1 --reason 'Measured again' --until 2026-04-27");
        t.wait(3 * 24 * 60);
        t.run("stale");
        t.run("health");
        t.run("health --ci --compact");
        t.run("blindspots");
        t.run("supersede adr-1 --by adr-2");
        t.run("deprecate adr-2 --reason 'Never written'");
        t.run("activate adr-2");
    });
}

#[test]
fn deciding_as_a_team() {
    pin("deciding_as_a_team", |t| {
        t.prepare("printf '## Why\\n\\n## Risks <!-- optional -->\\n' > ../adr.md; forgeplan config gate.approvals 1");
        t.run("template adr ../adr.md");
        t.run("template adr");
        t.run("new adr Queues --files src/queue");
        t.run("comment adr-1 --approve --agent Ben");
        t.prepare("GIT_AUTHOR_NAME=Ben GIT_AUTHOR_EMAIL=ben@example.invalid forgeplan comment adr-1 --approve");
        t.run("update adr-1 --section Why --body 'Three queues lose messages.' -m 'Say why'");
        t.run("diff adr-1");
        t.run("diff adr-1 --word");
        t.run("review adr-1");
        t.run("accept adr-1 --force");
        t.prepare(
            "mkdir -p src/queue; touch src/queue/a.rs; git add src; git commit -qm 'Add a queue'",
        );
        t.run("list --file src/queue/a.rs");
        t.run("drift");
        t.run("renew adr-1 --reason 'Still one queue'");
        t.run("reopen adr-1 --reason 'Traffic doubled'");
        t.run("reject adr-2 --reason 'It halved again'");
        t.prepare(&format!("cp -R {} ../madr", fixture("records/madr")));
        t.run("import ../madr");
    });
}

#[test]
fn models() {
    pin("models", |t| {
        t.prepare(PLAN);
        let answers = [
            ("draft", json!({ "title": "Exports", "body": "Let people take their data." })),
            ("analysis", crate::models::analysis()),
            ("parts", crate::models::breakdown(&[])),
        ];
        for (name, answer) in answers {
            t.prepare(&format!("echo '{answer}' > ../{name}.json"));
        }
        t.run("generate note 'Exporting data'");
        t.run("generate note 'Exporting data' --answer ../draft.json");
        t.run("reason prd-1 --save --answer ../analysis.json");
        t.run("reason prd-1 --answer ../draft.json");
        t.run("decompose prd-1 --create --answer ../parts.json");
    });
}

#[test]
fn reviewing() {
    pin("reviewing", |t| {
        t.prepare("forgeplan new rfc Payments --body 'Call the bank.'; git checkout -qb rfc-1-pay");
        t.prepare("forgeplan claim rfc-1 --agent w1 --note started; forgeplan claim X --agent w1");
        t.wait(40);
        t.prepare("git commit -q --allow-empty -m 'Call the bank'");
        t.wait(1);
        t.prepare("forgeplan claim rfc-1 --agent w2; forgeplan release rfc-1 --force");
        t.run("log");
        t.run("log rfc-1 -n 1 -p");
        t.run("log --agent w2 --format markdown");
        t.run("audit");
        t.run("audit --format markdown --strict");
        t.run("verify");
        t.run("report --output ../claims.html");
        t.run("site --output ../site");
    });
}

#[test]
fn setting_up() {
    pin("setting_up", |t| {
        t.run("init");
        t.prepare("forgeplan new note One --body Text.");
        t.run("init --remote origin");
        t.run("init --local");
        t.run("status");
        t.run("list --offline");
        t.run("config");
        t.run("config work.kinds rfc,adr");
        t.run("config work.kinds");
        t.run("config work.attempts 0");
        t.run("config colour blue");
        t.run("upgrade");
        t.run("doctor");
        t.run("export --output ../plan.json");
        t.run("import ../plan.json");
        t.prepare(&format!("cp -r {} ../old", fixture("forgeplan-0.31")));
        t.run("import ../old --dry-run");
        t.run("mcp install --client claude --dry-run");
        t.run("mcp install --client codex");
        t.run("man ../pages");
    });
}

#[test]
fn help() {
    let world = World::new();
    let nowhere = world.at("nowhere");
    let mut printed = String::new();
    for line in ["--help", "help all"] {
        printed += &format!("$ forgeplan {line}\n{}\n", nowhere.run(line).stdout);
    }
    for command in commands(&nowhere) {
        let line = format!("{command} --help");
        let help = nowhere.run(&line).stdout;
        // The options that every command has are pinned once, at the top.
        let shown = without_global_options(&help);
        printed += &format!("$ forgeplan {line}\n{shown}\n");
    }
    snapshot("help", &printed);
}

#[test]
fn tools() {
    let world = World::new();
    let mut printed = String::new();
    let mut client = Client::start(&world.at("nowhere"), "");
    printed += client.greeting["result"]["instructions"].as_str().unwrap();
    for tool in client.tools() {
        printed += &format!("\n{tool}\n");
    }
    let core = Client::start(&world.at("nowhere"), "--tools core").tools();
    printed += &format!("\nThe core set: {}\n", column(&json!(core), "name").join(" "));
    snapshot("tools", &printed);
}

#[test]
fn every_command_is_pinned() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/snapshots");
    let mut pinned = String::new();
    for file in std::fs::read_dir(folder).unwrap() {
        let path = file.unwrap().path();
        if !path.ends_with("help.snap") {
            pinned += &std::fs::read_to_string(path).unwrap();
        }
    }
    // `tools` pins the server, and the completion scripts are tried in their shells.
    let elsewhere = ["serve", "mcp", "mcp serve", "completions", "key", "web"];
    let world = World::new();
    for command in commands(&world.at("nowhere")) {
        let is_pinned = pinned.contains(&format!("$ forgeplan {command} "))
            || pinned.contains(&format!("$ forgeplan {command}\n"));
        assert!(is_pinned || elsewhere.contains(&command.as_str()), "no story runs {command}");
    }
}

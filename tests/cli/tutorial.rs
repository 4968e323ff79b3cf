//! Types the commands of the tutorial and the README into a terminal, and compares what it shows.
//!
//! In a `console` block, `ana$ ` and `ben$ ` start a command in that person's clone. An editor
//! replaces the file's sections with the page's `markdown` block. `UPDATE_DOCS=1` rewrites the output.

use crate::prelude::*;
use crate::terminal::Terminal;

struct Team<'w> {
    ana: Repo<'w>,
    ben: Repo<'w>,
}

impl<'w> Team<'w> {
    fn new(world: &'w World) -> Self {
        world.remote();
        let editor = world.script("editor", r#"sed -i '/^## /,$d' "$1"; cat $WORLD/typed >> "$1""#);
        let ana = world.clone("ana");
        let ben = world.clone("ben");
        ana.git(&format!("config --global core.editor {editor}"));
        ana.git("config --global core.pager cat");
        ben.belongs_to("Ben");
        ben.sh("git commit -q --allow-empty -m 'Join the shop'; git push -q");
        ana.git("pull -q");
        Self { ana, ben }
    }

    /// The line and what the terminal answers, or nothing if the line is no command. `later` has the
    /// page's lines after it, among them the answers to its questions.
    fn type_in(&self, line: &str, later: &[&str]) -> Option<String> {
        let (clone, command) = match line.split_once("$ ")? {
            ("ana", command) => (&self.ana, command),
            ("ben", command) => (&self.ben, command),
            _ => return None,
        };
        clone.world.advance(1);
        let now = clone.world.now().to_rfc3339();
        let script = format!("export GIT_AUTHOR_DATE={now} GIT_COMMITTER_DATE={now}; {command}");
        let mut terminal = Terminal::sized(clone, 80, 60, &script);
        let output = later.iter().take_while(|line| !line.contains("$ "));
        for (question, answer) in
            output.filter_map(|line| line.strip_prefix("✔ ")?.split_once(" · "))
        {
            terminal
                .at(&format!("? {question}"), &format!("{}\r", answer.trim_start_matches("none")));
        }
        let screen = terminal.at("[exit ", "").text();
        let (answer, _) = screen.rsplit_once("[exit ")?;
        Some(format!("{line}\n{answer}"))
    }
}

/// The page, with each command's output as it is today.
fn replayed(page: &str) -> String {
    let world = World::new();
    let team = Team::new(&world);
    let mut parts: Vec<String> = page.split("```").map(String::from).collect();
    let typed = parts.iter().find_map(|part| part.strip_prefix("markdown\n"));
    world.write("typed", typed.unwrap_or_default());
    for part in &mut parts {
        if part.starts_with("console\n") {
            let lines = Vec::from_iter(part.lines());
            let session: String = (0..lines.len())
                .filter_map(|at| team.type_in(lines[at], &lines[at + 1..]))
                .collect();
            *part = format!("console\n{session}");
        }
    }
    parts.join("```")
}

/// Hashes differ between runs, and between SHA-1 and SHA-256.
fn without_hashes(page: &str) -> String {
    let is_hash = |word: &str| word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mask = |piece: &str| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        if is_hash(word) { piece.replace(word, "HASH") } else { piece.to_owned() }
    };
    page.split_inclusive(|c: char| !c.is_alphanumeric()).map(mask).collect()
}

fn check(name: &str) {
    let path = format!("{}/{name}", env!("CARGO_MANIFEST_DIR"));
    let written = std::fs::read_to_string(&path).unwrap();
    says(&written, "```console\nana$ ");
    let shown = replayed(&written);
    if without_hashes(&shown) != without_hashes(&written) {
        assert!(std::env::var_os("UPDATE_DOCS").is_some(), "{name} should read:\n{shown}");
        std::fs::write(path, shown).unwrap();
    }
}

#[test]
fn the_tutorial_shows_what_happens() {
    check("docs/tutorial.md");
}

#[test]
fn the_readme_shows_what_happens() {
    check("README.md");
}

//! A program in a pseudo-terminal, and the screen that a person would see.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::sys::termios::{LocalFlags, tcgetattr};
use rexpect::process::PtyProcess;

use crate::prelude::*;

pub const ESC: &str = "\u{1b}";
pub const DOWN: &str = "\u{1b}[B";
pub const CTRL_C: &str = "\u{3}";

pub struct Terminal {
    _process: PtyProcess,
    keyboard: File,
    emulator: Arc<Mutex<vt100::Parser>>,
}

impl Terminal {
    pub fn open(repo: &Repo, line: &str) -> Self {
        Self::sized(repo, 120, 40, &format!("forgeplan {line}"))
    }

    /// Runs a shell script, and then prints its exit status.
    pub fn sized(repo: &Repo, width: u16, height: u16, script: &str) -> Self {
        let script = format!(
            "stty sane cols {width} rows {height}; trap : INT; {script}\necho \"[exit $?]\"; read _"
        );
        let mut command = repo.program("sh");
        command.args(["-c", &script]).envs([
            ("TERM", "xterm"),
            ("LANG", "C.UTF-8"),
            ("TZ", "JST-9"),
        ]);
        command.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit());
        let mut process = PtyProcess::new(command).unwrap();
        process.set_kill_timeout(Some(100));
        let emulator = Arc::new(Mutex::new(vt100::Parser::new(
            height.try_into().unwrap(),
            width.try_into().unwrap(),
            0,
        )));
        let mut output = process.get_file_handle().unwrap();
        let screen = emulator.clone();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                screen.lock().unwrap().process(&bytes[..count]);
            }
        });
        Self { keyboard: process.get_file_handle().unwrap(), _process: process, emulator }
    }

    pub fn screen(&self) -> vt100::Screen {
        self.emulator.lock().unwrap().screen().clone()
    }

    /// Row by row, so that a line which the terminal had to wrap shows as two.
    pub fn text(&self) -> String {
        let screen = self.screen();
        let rows: Vec<String> =
            screen.rows(0, screen.size().1.get()).map(|row| row.trim_end().to_owned()).collect();
        rows.join("\n").trim_end().to_owned()
    }

    /// The limit only ends a test that has failed.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, is_so: impl Fn(&str) -> bool) -> &mut Self {
        let started = Instant::now();
        while !is_so(&self.text()) {
            assert!(
                started.elapsed() < Duration::from_secs(60),
                "never {what:?} in:\n{}",
                self.text()
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        self
    }

    /// Waits for some text, and then presses keys.
    #[track_caller]
    pub fn at(&mut self, text: &str, keys: &str) -> &mut Self {
        self.wait_until(text, |screen| screen.contains(text));
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// The last screen. It also checks that the terminal was given back as it was found.
    #[track_caller]
    pub fn end(&mut self, status: i32) -> String {
        self.at(&format!("[exit {status}]"), "");
        let screen = self.screen();
        let modes = tcgetattr(&self.keyboard).unwrap().local_flags;
        assert!(modes.contains(LocalFlags::ECHO | LocalFlags::ICANON | LocalFlags::ISIG));
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        self.text()
    }

    /// The colour of the first letter of a word.
    #[track_caller]
    pub fn colour_of(&self, word: &str) -> vt100::Color {
        let text = self.text();
        let (row, line) =
            text.lines().enumerate().find(|(_, line)| line.contains(word)).expect(word);
        let column = console::measure_text_width(line.split(word).next().unwrap());
        self.screen().cell(row as u16, column as u16).unwrap().fgcolor()
    }
}

/// A small ledger with something in every state, and text of every width.
pub fn shop(world: &World) -> Repo<'_> {
    let repo = world.repo("shop");
    world.write("body.md", "<!-- guidance -->\n## Context\n\nWe now run **three** servers, so a session \
        in one server's memory is lost whenever a request lands on another.\n\n## Decision\n\n\
        - Each session is a row in `sessions`, and the cookie holds nothing but the key of that row.\n\
        - See [the trial](https://example.com/trial).\n\n| Option | Cost |\n|---|---|\n\
        | Redis | One more server to run, to back up, to upgrade and to be woken for in the night |\n\
        | PostgreSQL | One query |\n\n## Consequences\n\n> Expired rows must be cleared.");
    repo.sh("forgeplan new adr 'Keep sessions in the database' --body @../body.md --tag team=web
        forgeplan new epic Checkout --body 'All of it.'
        forgeplan new task 'Show the total of the basket, with tax, in the currency of each customer' --in epic-1
        forgeplan new task '注文の確認メールを、顧客が選んだ言語で、支払いが済んだ直後に送る 📧' --in epic-1
        forgeplan new task 'Take coupons' --in epic-1 --after task-1
        forgeplan new task 'Log refunds' --in epic-1
        forgeplan claim task-4; forgeplan release task-4 --done");
    world.advance(2 * 24 * 60);
    repo.sh("GIT_AUTHOR_NAME=Ben GIT_AUTHOR_EMAIL=ben@example.invalid forgeplan comment adr-1 'Who clears them?' --approve
        forgeplan claim task-1 --agent worker-1 --note 'rounding first'");
    world.advance(5);
    repo
}

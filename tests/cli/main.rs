//! The binary, as its users meet it: real processes in real repositories.

#[path = "../support/mod.rs"]
mod support;
#[macro_use]
mod skipping;

mod approval_model;
mod approvals;
mod audit;
mod backup;
mod board;
mod careless;
mod checkouts;
mod claims;
mod client;
mod coding_agents;
mod completion;
mod damage;
mod decisions;
mod docs;
mod drafts;
mod editing;
mod faults;
mod fleet;
mod formats;
mod git_settings;
mod hosts;
mod import;
mod inbox_model;
mod index;
mod input;
mod inspection;
mod keys;
mod landing;
mod landing_checkouts;
mod landing_faults;
mod landing_histories;
mod landing_model;
mod landing_rules;
mod layout;
mod mcp;
mod merges;
mod misreading;
mod models;
mod moving_in;
mod new;
mod night;
mod offers;
mod one_ledger;
mod output;
mod people;
mod planning;
mod prompts;
mod reading;
mod real_agents;
mod recovery;
mod reverts;
mod review;
mod reviewing;
mod run;
mod saves;
mod scripted_model;
mod setting_up;
mod sharing;
mod site;
mod steering;
mod terminal;
mod threads;
mod transports;
mod tutorial;
mod unattended;
mod verify;
mod web;
mod work;
mod workers;

mod prelude {
    pub use serde_json::{Value, json};

    pub use crate::support::*;

    /// One key of each object in a list, as text.
    #[track_caller]
    pub fn column(list: &Value, key: &str) -> Vec<String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        list.as_array().unwrap().iter().map(|row| text(&row[key])).collect()
    }

    #[track_caller]
    pub fn says(text: impl ToString, part: &str) {
        let text = text.to_string();
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }

    /// The winners of a race, after checking that all the others lost with this error.
    #[track_caller]
    pub fn winners(replies: &[Value], error: &str) -> Vec<Value> {
        assert!(
            replies.iter().all(|reply| reply["error"].is_null() || reply["error"] == error),
            "{replies:?}"
        );
        replies.iter().filter(|reply| reply["error"].is_null()).cloned().collect()
    }

    /// Starts a command, and returns once the remote's hook has its push. The push goes on when
    /// the world has a file called `go`.
    pub fn start_held_push(place: &Repo, line: &str) -> std::process::Child {
        place.world.script(
            "remote.git/hooks/pre-receive",
            "touch $WORLD/held; until test -e $WORLD/go; do sleep 0.02; done",
        );
        let child = place.start(line);
        until("the remote had the push", || place.world.path("held").exists());
        child
    }

    pub fn fixture(name: &str) -> String {
        format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
    }

    /// Every command that the help lists, at any depth.
    pub fn commands(place: &Repo) -> Vec<String> {
        fn names(list: &str) -> Vec<&str> {
            let rows = list.split("\nOptions").next().unwrap().lines();
            let names = rows.filter_map(|row| row.strip_prefix("  ")?.split(' ').next());
            names.filter(|name| !["", "help"].contains(name)).collect()
        }
        let mut found = Vec::new();
        for command in names(&place.run("help all").stdout) {
            let help = place.run(&format!("{command} -h")).stdout;
            let below = help.split_once("Commands:").map_or("", |(_, list)| list);
            found.push(command.to_owned());
            found.extend(names(below).iter().map(|name| format!("{command} {name}")));
        }
        found
    }

    pub fn without_global_options(help: &str) -> String {
        let (before, rest) = help.split_once("Options of every command:").unwrap();
        format!("{before}{}", &rest[rest.find("Examples:").unwrap()..])
    }

    impl Repo<'_> {
        /// Makes this repository's ledger the one in a fixture.
        pub fn load(&self, name: &str) {
            self.git(&format!("fast-import --quiet < {}", fixture(name)));
        }

        /// A file as the ledger has it.
        pub fn stored(&self, path: &str) -> String {
            self.git(&format!("show {REF}:.forgeplan/{path}"))
        }

        /// Runs the command that a reply gives as its next step.
        #[track_caller]
        pub fn follow(&self, reply: &Value) -> Value {
            self.ok(reply["_next_action"].as_str().unwrap().strip_prefix("forgeplan ").unwrap())
        }

        pub fn file_of(&self, id: &str) -> std::path::PathBuf {
            self.path.join(self.ok(&format!("get {id}"))["path"].as_str().unwrap())
        }

        /// Replaces some text in a file, as a person in an editor would.
        #[track_caller]
        pub fn edit(&self, file: &std::path::Path, old: &str, new: &str) {
            let text = std::fs::read_to_string(self.path.join(file)).unwrap();
            says(&text, old);
            std::fs::write(self.path.join(file), text.replacen(old, new, 1)).unwrap();
        }

        /// Everything about the code checkout that forgeplan promises to leave alone.
        pub fn checkout(&self) -> String {
            self.sh("git --no-optional-locks status --porcelain -uall; git rev-parse HEAD; git \
                     for-each-ref refs/heads refs/tags
                for f in HEAD index FETCH_HEAD; do cksum $(git rev-parse --git-path $f) 2>&1 || \
                     true; done; ls $(git rev-parse --git-path hooks)")
        }

        /// An ADR that is ready for the gate, but for its evidence.
        pub fn decision(&self, title: &str) -> String {
            let body = "## Context\nWe need to keep sessions somewhere safe.\n## Decision\nKeep \
                        them in the database.\n## Consequences\nOne more query for each request.";
            self.ok(&format!("new adr '{title}' --body '{body}'"))["id"]
                .as_str()
                .unwrap()
                .to_owned()
        }

        pub fn evidence(&self, parent: &str, fields: &str) -> String {
            self.ok(&format!("new evidence Trial --parent {parent} --body '{fields}'"))["id"]
                .as_str()
                .unwrap()
                .to_owned()
        }
    }
}

//! Three people act at random on a decision and a task. After each step, whatever cannot move without
//! a person must be in somebody's inbox. At the end they run only the commands that their inboxes
//! show, and everything that waited must then have moved.

use crate::prelude::*;

const PEOPLE: [&str; 3] = ["Ana", "Ben", "Cy"];

struct Play<'w> {
    clones: [Repo<'w>; 3],
    random: fastrand::Rng,
    /// Everything that has been typed, for the message of a failure.
    story: Vec<String>,
}

impl Play<'_> {
    /// Runs a command as one of the people. Returns whether it was allowed.
    fn run(&mut self, who: usize, line: &str) -> bool {
        self.clones[who].world.advance(1);
        let output = self.clones[who].run(line);
        self.story.push(format!(
            "{}: {line} -> {} {}",
            PEOPLE[who],
            output.code,
            output.stderr.trim()
        ));
        output.code == 0
    }

    /// Has someone who has claimed the task commit some code, and submit it.
    fn submit(&mut self, who: usize) {
        let step = self.story.len();
        self.clones[who].sh(&format!("git switch -qC try-{step} origin/main"));
        self.clones[who].commit(&format!("try-{step}"), "Work");
        self.clones[who].git("push -q origin HEAD");
        self.run(who, "release TASK-001 --review");
    }

    fn act_at_random(&mut self) {
        let who = self.random.usize(..3);
        let other = PEOPLE[self.random.usize(..3)];
        let id = ["ADR-001", "TASK-001"][self.random.usize(..2)];
        let step = self.story.len();
        self.clones[who].ok(&format!("get {id}"));
        let line = match self.random.u8(..13) {
            0 | 1 => format!("review {id} --ask {other}"),
            2 | 3 => format!("comment {id} --approve"),
            4 | 5 => format!("comment {id} 'Not so' --request-changes"),
            6 => format!("comment {id} 'I think it is right'"),
            7 => format!("update {id} --section Notes --body 'Version {step}' --amend -m Better"),
            8 => format!("update {id} --hold 'Wait for the bank'"),
            9 => format!("review {id} --dismiss {other} -m Away"),
            10 if self.run(who, "claim TASK-001") => format!("release TASK-001 --to {other}"),
            _ if self.run(who, "claim TASK-001") => return self.submit(who),
            _ => "accept ADR-001".into(),
        };
        self.run(who, &line);
    }

    /// Returns each item of each inbox, with its owner, after checking that no artifact has two.
    fn items(&self) -> Vec<(usize, Value)> {
        let mut items = Vec::new();
        for (who, clone) in self.clones.iter().enumerate() {
            let inbox = clone.ok("inbox")["items"].take();
            let ids = column(&inbox, "id");
            assert!(ids.len() < 2 || (ids.len() == 2 && ids[0] != ids[1]), "{inbox}");
            items.extend(inbox.as_array().unwrap().iter().map(|item| (who, item.clone())));
        }
        items
    }

    /// Returns the artifacts that cannot move without a person, going only by what `get` shows.
    fn waiting(&self) -> Vec<&'static str> {
        let waits = |id: &&str| {
            let got = self.clones[0].ok(&format!("get {id}"));
            let has = |key: &str| got[key].as_array().is_some_and(|list| !list.is_empty());
            let is_undecided = got["kind"] == "adr" && got["status"] == "draft";
            let is_stopped =
                has("reviewers") || has("changes_requested_by") || got["amended"] == true;
            let is_passed_on = got["holder"]["passed_by"].is_string();
            is_stopped
                || is_passed_on
                || ["review", "held"].contains(&got["state"].as_str().unwrap_or_default())
                || !got["sent_back"].is_null()
                || (is_undecided && has("approved_by"))
        };
        ["ADR-001", "TASK-001"].into_iter().filter(waits).collect()
    }

    #[track_caller]
    fn check_that_nothing_waits_unseen(&self) -> Vec<(usize, Value)> {
        let items = self.items();
        for id in self.waiting() {
            let moves_it = |item: &Value| {
                item["id"] == id
                    && !["comment", "reply", "overridden"].contains(&item["need"].as_str().unwrap())
            };
            assert!(
                items.iter().any(|(_, item)| moves_it(item)),
                "{id} is in no inbox: {items:#?}\n{:#?}",
                self.story
            );
        }
        items
    }

    /// Runs the last command that an item shows, after reading the artifact. It must be allowed.
    fn follow(&mut self, who: usize, item: &Value) {
        let id = item["id"].as_str().unwrap();
        self.clones[who].ok(&format!("get {id}"));
        let (_, command) = item["next_action"].as_str().unwrap().rsplit_once("forgeplan ").unwrap();
        let line = match item["need"].as_str().unwrap() {
            "land" => format!("{command} --check true"),
            _ => command.replace("<name>", PEOPLE[self.random.usize(..3)]),
        };
        assert!(self.run(who, &line), "{item:#}\n{:#?}", self.story);
        if command.starts_with("claim") {
            self.submit(who);
        }
    }
}

#[test]
fn whatever_waits_for_a_person_is_in_an_inbox_whose_command_moves_it() {
    let seeds = std::env::var("INBOX_SEEDS").map_or(6, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let world = World::new();
        let (_, clones) = world.team::<3>();
        clones.iter().zip(PEOPLE).for_each(|(clone, name)| clone.belongs_to(name));
        if seed % 3 > 0 {
            clones[0].ok("config land.approvals 1");
        }
        clones[0].ok("config work.attempts 20");
        clones[0].decision("Keep sessions");
        clones[1].ok("new task Pay --body Text");
        let mut play = Play {
            clones,
            random: fastrand::Rng::with_seed(seed),
            story: vec![format!("seed {seed}")],
        };
        for _ in 0..12 {
            play.act_at_random();
            play.check_that_nothing_waits_unseen();
        }
        for round in 0.. {
            let mut items = play.check_that_nothing_waits_unseen();
            let waiting = play.waiting();
            items.retain(|(_, item)| waiting.contains(&item["id"].as_str().unwrap()));
            if items.is_empty() {
                break;
            }
            assert!(round < 60, "it goes round in circles: {:#?}", play.story);
            let (who, item) = play.random.choice(items).unwrap();
            play.follow(who, &item);
        }
    }
}

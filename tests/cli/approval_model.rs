//! Three people act at random on a decision and a task. After each step, what forgeplan shows as
//! approved, and what it accepts or lands, is compared with a model of the rule.

use std::collections::{BTreeMap, BTreeSet};

use crate::prelude::*;

const PEOPLE: [&str; 3] = ["Ana", "Ben", "Cy"];

/// What the rule needs to know of a text or of some code. People are their places in `PEOPLE`.
#[derive(Default)]
struct Subject {
    /// Grows with each change to what an approval covers.
    version: u32,
    writers: BTreeSet<usize>,
    /// Each person's latest verdict: the version that they approved, or None for an objection.
    verdicts: BTreeMap<usize, Option<u32>>,
}

impl Subject {
    fn approvers(&self) -> BTreeSet<usize> {
        self.verdicts
            .iter()
            .filter(|(_, of)| **of == Some(self.version))
            .map(|(who, _)| *who)
            .collect()
    }

    fn is_approved(&self) -> bool {
        let approvers = self.approvers();
        self.writers.iter().all(|writer| approvers.iter().any(|approver| approver != writer))
    }

    fn may_pass(&self) -> bool {
        self.is_approved() && self.verdicts.values().all(Option::is_some)
    }

    /// Checks that `get` shows approvers exactly when it is approved, and only those who are.
    fn check(&self, got: &Value) {
        let shown = Vec::from_iter(
            got["approved_by"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()),
        );
        let approves =
            |name: &&str| self.approvers().iter().any(|who| name.starts_with(PEOPLE[*who]));
        assert!(shown.iter().all(approves), "{got}");
        assert_eq!(!shown.is_empty(), self.is_approved(), "{got}");
    }
}

struct Play<'w> {
    clones: [Repo<'w>; 3],
    text: Subject,
    is_accepted: bool,
    /// The present task's number, its code, and the authors of its commits.
    task: u32,
    code: Subject,
    authors: BTreeSet<usize>,
    is_in_review: bool,
    /// How many acceptances and landings were refused, and how many allowed.
    outcomes: [u32; 2],
}

impl Play<'_> {
    fn id(&self) -> String {
        format!("TASK-{:03}", self.task)
    }

    fn edit_text(&mut self, who: usize, step: u32) {
        self.clones[who].ok(&format!("update adr-1 --title 'Title {step}' --amend -m Better"));
        if std::mem::take(&mut self.is_accepted) {
            self.text.writers = BTreeSet::from([0]);
        }
        self.text.version += 1;
        self.text.writers.insert(who);
    }

    fn give_verdict(&mut self, who: usize, is_on_code: bool, approves: bool) {
        let id = if is_on_code { self.id() } else { "ADR-001".into() };
        let flag = if approves { "--approve" } else { "No --request-changes" };
        self.clones[who].all(&format!("get {id}\ncomment {id} {flag}"));
        let subject = if is_on_code { &mut self.code } else { &mut self.text };
        subject.verdicts.insert(who, approves.then_some(subject.version));
        self.is_in_review &= approves || !is_on_code;
    }

    fn accept(&mut self, who: usize) {
        self.is_accepted = self.clones[who].run("accept adr-1").code == 0;
        assert_eq!(self.is_accepted, self.text.may_pass());
        self.outcomes[usize::from(self.is_accepted)] += 1;
    }

    /// One person adds a commit, and passes the claim to another, who submits.
    fn submit(&mut self, author: usize, submitter: usize, step: u32) {
        let id = self.id();
        let start = if self.authors.is_empty() { "main" } else { &id };
        self.clones[author].sh(&format!(
            "git fetch -q; git switch -qC {id} origin/{start}; forgeplan claim {id} --agent a
            touch file-{step}; git add -A; git commit -qm Work; git push -q origin {id}
            forgeplan release {id} --agent a --to b"
        ));
        self.clones[submitter].sh(&format!(
            "git fetch -q; forgeplan release {id} --agent b --review --branch origin/{id}"
        ));
        self.authors.insert(author);
        self.code.version += 1;
        self.code.writers = self.authors.iter().copied().chain([submitter]).collect();
        self.is_in_review = true;
    }

    fn finish(&mut self, who: usize, by_landing: bool) {
        let clone = &self.clones[who];
        clone.run(&if by_landing {
            "land --check true".into()
        } else {
            format!("release {} --done", self.id())
        });
        let got = clone.ok(&format!("get {}", self.id()));
        let is_done = !got["done"].is_null();
        assert_eq!(is_done, !by_landing || self.code.may_pass(), "{got}");
        self.outcomes[usize::from(is_done)] += u32::from(by_landing);
        if is_done {
            self.code.check(&got);
            self.next_task();
        }
    }

    fn next_task(&mut self) {
        self.clones[0].ok("new task Work --allow-duplicate");
        self.task += 1;
        self.code = Subject::default();
        self.authors.clear();
        self.is_in_review = false;
    }

    fn step(&mut self, random: &mut fastrand::Rng, step: u32) {
        let who = random.usize(..3);
        match random.u8(..16) {
            0..2 => self.edit_text(who, step),
            2..5 if !self.is_accepted => self.give_verdict(who, false, random.u8(..6) > 0),
            5..7 if !self.is_accepted => self.accept(who),
            7 => _ = self.clones[who].git(&format!("config user.name {}-{step}", PEOPLE[who])),
            8 => self.submit(who, random.usize(..3), step),
            _ if !self.is_in_review => self.submit(who, random.usize(..3), step),
            9..13 => self.give_verdict(who, true, random.u8(..6) > 0),
            _ => self.finish(who, random.u8(..5) > 0),
        }
        self.text.check(&self.clones[who].ok("get adr-1"));
        if !self.authors.is_empty() {
            self.code.check(&self.clones[who].ok(&format!("get {}", self.id())));
        }
    }
}

/// Returns how many acceptances and landings were refused, and how many allowed.
fn play(seed: u64) -> [u32; 2] {
    let world = World::new();
    let (_, clones) = world.team::<3>();
    clones.iter().zip(PEOPLE).for_each(|(clone, name)| clone.belongs_to(name));
    clones[0].decision("Sessions");
    clones[0].all("config land.approvals 1\nconfig work.attempts 100");
    let mut play = Play {
        clones,
        text: Subject { writers: BTreeSet::from([0]), ..Subject::default() },
        is_accepted: false,
        task: 0,
        code: Subject::default(),
        authors: BTreeSet::new(),
        is_in_review: false,
        outcomes: [0; 2],
    };
    play.next_task();
    let mut random = fastrand::Rng::with_seed(seed);
    for step in 0..40 {
        println!("seed {seed}, step {step}");
        play.step(&mut random, step);
    }
    play.outcomes
}

#[test]
fn nothing_is_approved_accepted_or_landed_that_the_rule_refuses() {
    let seeds = std::env::var("APPROVAL_SEEDS").map_or(3, |count| count.parse().unwrap());
    let outcomes = Vec::from_iter((0..seeds).map(play));
    assert!(
        [0, 1].iter().all(|which| outcomes.iter().any(|counts| counts[*which] > 0)),
        "{outcomes:?}"
    );
}

//! A seeded story of a team, told to the real lander and to a model of what may land.
//!
//! Every file has one line, so the model merges by whole files. Every commit has a subject of its
//! own, by which it is known even as a copy. After each step, the target must hold exactly what
//! people pushed and the changes that were allowed, and the ledger must agree.
//!
//! `LANDING_SEEDS=0..500 cargo test landing_model` runs more seeds.

use std::collections::{BTreeMap, BTreeSet};

use crate::prelude::*;

const STEPS: usize = 36;
const CHECK: &str = "--check 'test ! -e bad'";

/// The line in each file.
type Files = BTreeMap<String, String>;

/// A file's line before and after a change. None stands for no such file.
type Edit = (Option<String>, Option<String>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Claimed,
    InReview,
    SentBack,
    Done,
}

#[derive(Default)]
struct Task {
    stage: Stage,
    branch: String,
    /// The files at the tip of its branch.
    files: Files,
    change: BTreeMap<String, Edit>,
    subjects: Vec<String>,
    /// The tasks whose branches its own was started from.
    stacked_on: Vec<usize>,
    waits_for: Option<usize>,
    is_in_epic: bool,
    is_held: bool,
    is_rejected: bool,
    has_objection: bool,
    is_edited: bool,
    /// Whether it was ever reverted or force-pushed away, and its branch still has that code.
    has_lost_code: bool,
}

/// One move of the target branch.
#[derive(Clone, Default)]
struct Tip {
    commit: String,
    files: Files,
    subjects: Vec<String>,
    landed: Option<usize>,
    reverted: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Lander {
    Real,
    /// It merges each submitted branch whole, unless the task itself is stopped.
    Naive,
}

struct Story<'w> {
    random: fastrand::Rng,
    lander_kind: Lander,
    remote: Repo<'w>,
    /// The clones of the agents, of a person, and of the lander.
    agents: Repo<'w>,
    person: Repo<'w>,
    lander: Repo<'w>,
    tasks: Vec<Task>,
    target: Vec<Tip>,
    is_epic_held: bool,
    serial: usize,
    log: Vec<String>,
}

fn id(task: usize) -> String {
    format!("TASK-{:03}", task + 1)
}

macro_rules! ensure {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            return Err(format!($($fault)+));
        }
    };
}

impl Task {
    fn applies_to(&self, files: &Files) -> bool {
        self.change
            .iter()
            .all(|(file, (before, after))| [before, after].contains(&&files.get(file).cloned()))
    }

    fn applied_to(&self, files: &Files) -> Files {
        let mut files = files.clone();
        for (file, (_, after)) in &self.change {
            match after {
                Some(line) => files.insert(file.clone(), line.clone()),
                None => files.remove(file),
            };
        }
        files
    }
}

// What people and agents do.
impl Story<'_> {
    fn tip(&self) -> Tip {
        self.target.last().unwrap().clone()
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}-{}", self.serial)
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.random.u32(..odds) == 0
    }

    fn pick(&mut self, fits: impl Fn(&Task) -> bool) -> Option<usize> {
        let fitting = (0..self.tasks.len())
            .filter(|at| !self.tasks[*at].is_rejected && fits(&self.tasks[*at]));
        self.random.choice(Vec::from_iter(fitting))
    }

    fn tell(&mut self, line: String) {
        self.person.ok(&line);
        self.log.push(line);
    }

    fn step(&mut self) -> Result<(), String> {
        match self.random.u32(..20) {
            0..=5 => self.start_task(),
            6..=8 => self.go_on_with_task(),
            9..=11 => self.steer(),
            12 => self.push_by_hand(),
            13 => self.revert(),
            14 => self.force_push(),
            _ => self.land()?,
        }
        self.check_target()
    }

    fn start_task(&mut self) {
        let at = self.tasks.len();
        let mut task = Task { is_in_epic: self.one_in(4), ..Task::default() };
        task.waits_for = self.pick(|_| true).filter(|_| self.one_in(6));
        let after = task.waits_for.map_or(String::new(), |other| format!("--after {}", id(other)));
        let epic = if task.is_in_epic { "--in epic-1" } else { "" };
        self.tell(format!("new task {} --allow-duplicate {after} {epic}", id(at)));
        self.tasks.push(task);
        let base = self.pick(|task| task.stage != Stage::Claimed).filter(|_| self.one_in(2));
        self.start_branch(at, base);
        self.work_on(at);
    }

    fn start_branch(&mut self, at: usize, base: Option<usize>) {
        let branch = self.fresh("branch");
        let (start, files, stacked_on) = match base.map(|base| (base, &self.tasks[base])) {
            Some((base, task)) => {
                (task.branch.clone(), task.files.clone(), [&task.stacked_on[..], &[base]].concat())
            }
            None => ("origin/main".into(), self.tip().files, Vec::new()),
        };
        self.log.push(format!("{} starts {branch} from {start}", id(at)));
        self.agents.sh(&format!("git fetch -q; git switch -q --no-track -c {branch} {start}"));
        let task = &mut self.tasks[at];
        task.branch = branch;
        task.files = files;
        task.stacked_on = stacked_on;
        task.change.clear();
        task.subjects.clear();
        task.has_lost_code = false;
    }

    /// Submits claimed work, or takes up work again that was submitted before.
    fn go_on_with_task(&mut self) {
        let Some(at) = self.pick(|task| task.stage != Stage::Done) else { return };
        self.agents.git(&format!("switch -q {}", self.tasks[at].branch));
        if self.tasks[at].stage == Stage::Claimed {
            return self.submit(at);
        }
        if self.one_in(2) {
            self.start_branch(at, None);
        }
        self.work_on(at);
    }

    fn work_on(&mut self, at: usize) {
        self.agents.ok(&format!("claim {} --agent agent-{at} --ttl 600", id(at)));
        self.tasks[at].stage = Stage::Claimed;
        self.tasks[at].is_edited = false;
        let own = self.fresh("file");
        self.commit(at, own, true);
        let beneath = self.tasks[at]
            .stacked_on
            .last()
            .and_then(|base| self.tasks[*base].change.keys().next().cloned());
        match (
            self.random.u32(..10),
            beneath.filter(|file| self.tasks[at].files.contains_key(file)),
        ) {
            (0 | 1, _) => self.commit(at, "shared".into(), true),
            (2, _) => self.commit(at, "bad".into(), true),
            (3 | 4, Some(file)) => self.commit(at, file, true),
            (5, Some(file)) => self.commit(at, file, false),
            _ => {}
        }
        if !self.one_in(4) {
            self.submit(at);
        }
    }

    /// Commits a new line for a file, or else its removal.
    fn commit(&mut self, at: usize, file: String, keeps_it: bool) {
        let subject = self.fresh("subject");
        let edit = if keeps_it { format!("echo {subject} > {file}") } else { format!("rm {file}") };
        self.agents.sh(&format!("{edit}; git add -A; git commit -qm {subject}"));
        self.log.push(format!("{} commits {subject}: {edit}", id(at)));
        let task = &mut self.tasks[at];
        let before = match keeps_it {
            true => task.files.insert(file.clone(), subject.clone()),
            false => task.files.remove(&file),
        };
        task.change.entry(file).or_insert((before, None)).1 = keeps_it.then(|| subject.clone());
        task.change.retain(|_, (before, after)| before != after);
        task.subjects.push(subject);
    }

    fn submit(&mut self, at: usize) {
        self.log.push(format!("{} is submitted", id(at)));
        self.agents.git("push -q origin HEAD");
        self.agents.ok(&format!("release {} --review --agent agent-{at}", id(at)));
        self.tasks[at].stage = Stage::InReview;
    }

    fn steer(&mut self) {
        let Some(at) = self.pick(|task| task.stage != Stage::Done) else { return };
        let id = id(at);
        let title = self.fresh("title");
        let task = &mut self.tasks[at];
        let line = match self.random.u32(..6) {
            _ if task.is_held => {
                task.is_held = false;
                format!("update {id} --unhold")
            }
            _ if task.has_objection && task.stage != Stage::InReview => {
                task.has_objection = false;
                self.person.ok(&format!("get {id} --agent ben"));
                format!("comment {id} --approve --agent ben")
            }
            _ if self.is_epic_held => {
                self.is_epic_held = false;
                "update epic-1 --unhold".into()
            }
            0 | 1 => {
                task.is_held = true;
                format!("update {id} --hold Wait")
            }
            2 => {
                task.is_rejected = true;
                format!("reject {id} --reason No")
            }
            3 => {
                task.has_objection = true;
                task.stage =
                    if task.stage == Stage::InReview { Stage::SentBack } else { task.stage };
                format!("comment {id} No --request-changes --agent ben")
            }
            4 => {
                task.is_edited = true;
                format!("update {id} --title {title}")
            }
            _ => {
                self.is_epic_held = true;
                "update epic-1 --hold Wait".into()
            }
        };
        self.tell(line);
    }

    /// Has the person change main with a script, and notes the new tip.
    fn change_main(&mut self, script: &str, tip: Tip) {
        self.log.push(format!("by hand: {script}"));
        let commit = self.person.sh(&format!(
            "git fetch -q; git reset -q --hard origin/main; {script} >/dev/null; git push -qf; git rev-parse HEAD"
        ));
        self.target.push(Tip { commit, ..tip });
    }

    fn push_by_hand(&mut self) {
        let subject = self.fresh("subject");
        let file = if self.one_in(2) { "shared".into() } else { self.fresh("file") };
        let Tip { mut files, mut subjects, .. } = self.tip();
        files.insert(file.clone(), subject.clone());
        let script = format!("echo {subject} > {file}; git add -A; git commit -qm {subject}");
        subjects.push(subject);
        self.change_main(&script, Tip { files, subjects, ..Tip::default() });
    }

    /// Reverts a landing whose files nothing has changed since.
    fn revert(&mut self) {
        let Tip { mut files, subjects, .. } = self.tip();
        let is_last_of_its_task = |place: usize, at| {
            self.target[place + 1..]
                .iter()
                .all(|tip| ![tip.landed, tip.reverted].contains(&Some(at)))
        };
        let landings = (1..self.target.len()).filter(|place| {
            self.target[*place].landed.is_some_and(|at| is_last_of_its_task(*place, at))
        });
        let Some(place) = self.random.choice(Vec::from_iter(landings)) else { return };
        let before = &self.target[place - 1];
        let after = &self.target[place];
        let changed = before.files.keys().chain(after.files.keys());
        for file in changed.filter(|file| before.files.get(*file) != after.files.get(*file)) {
            if self.tip().files.get(file) != after.files.get(file) {
                return;
            }
            match before.files.get(file) {
                Some(line) => files.insert(file.clone(), line.clone()),
                None => files.remove(file),
            };
        }
        let script = format!(
            "git diff {} {} | git apply --index; git commit -qm Undo",
            after.commit, before.commit
        );
        let reverted = after.landed;
        self.change_main(&script, Tip { files, subjects, reverted, ..Tip::default() });
    }

    fn force_push(&mut self) {
        if self.target.len() > 1 && self.tip().reverted.is_none() {
            self.target.pop();
            let tip = self.target.pop().unwrap();
            self.change_main(&format!("git reset -q --hard {}", tip.commit), tip);
        }
    }
}

// What the lander may do, and must.
impl Story<'_> {
    fn obstacle(&self, at: usize) -> Option<&'static str> {
        let task = &self.tasks[at];
        [
            (task.stage != Stage::InReview, "not in review"),
            (task.is_held || (task.is_in_epic && self.is_epic_held), "held"),
            (task.is_rejected, "rejected"),
            (task.has_objection, "under an objection"),
            (task.is_edited, "edited since its attempt began"),
            (
                task.waits_for.is_some_and(|other| self.tasks[other].stage != Stage::Done),
                "waiting for another task",
            ),
            (task.applied_to(&self.tip().files).contains_key("bad"), "failing the check"),
            (!task.applies_to(&self.tip().files), "in conflict"),
        ]
        .into_iter()
        .find_map(|(holds, obstacle)| holds.then_some(obstacle))
    }

    fn reopen_lost_work(&mut self) {
        for (at, task) in
            self.tasks.iter_mut().enumerate().filter(|(_, task)| task.stage == Stage::Done)
        {
            let last =
                self.target.iter().rfind(|tip| [tip.landed, tip.reverted].contains(&Some(at)));
            if last.is_none_or(|tip| tip.reverted.is_some()) {
                task.stage = Stage::SentBack;
                task.is_held = true;
                task.has_lost_code = true;
            }
        }
    }

    fn land(&mut self) -> Result<(), String> {
        let method = self.random.choice(["merge", "squash", "rebase"]).unwrap();
        let reply = match self.lander_kind {
            Lander::Real => {
                self.lander.run(&format!("land {CHECK} --method {method} --json")).json()
            }
            Lander::Naive => self.merge_whole_branches(),
        };
        self.log.push(format!("land by {method}: {reply}"));
        ensure!(reply["error"].is_null() || reply["error"] == "check_failed", "the queue stopped");
        self.reopen_lost_work();
        let is_plain = |task: &Task| {
            !task.has_lost_code
                && task.stacked_on.iter().all(|base| self.tasks[*base].stage == Stage::Done)
        };
        let mut due = Vec::from_iter(
            (0..self.tasks.len())
                .filter(|at| self.obstacle(*at).is_none() && is_plain(&self.tasks[*at])),
        );

        let number = |work: &Value| work["id"].as_str().unwrap()[5..].parse::<usize>().unwrap() - 1;
        for landed in reply["landed"].as_array().unwrap() {
            let at = number(landed);
            if let Some(obstacle) = self.obstacle(at) {
                return Err(format!("{} landed, though it is {obstacle}", id(at)));
            }
            let Tip { files, mut subjects, .. } = self.tip();
            let task = &mut self.tasks[at];
            task.stage = Stage::Done;
            subjects.extend(task.subjects.iter().cloned());
            let commit = landed["commit"].as_str().unwrap().to_owned();
            let files = task.applied_to(&files);
            ensure!(
                self.files_in(&commit) == files,
                "the commit recorded for {} is not its change alone",
                id(at)
            );
            self.target.push(Tip { commit, files, subjects, landed: Some(at), reverted: None });
            due.retain(|other| self.obstacle(*other).is_none());
        }
        ensure!(due.is_empty(), "{} could have landed", id(due[0]));
        for sent_back in reply["sent_back"].as_array().unwrap() {
            self.tasks[number(sent_back)].stage = Stage::SentBack;
        }
        if self.lander_kind == Lander::Real { self.check_ledger() } else { Ok(()) }
    }

    fn merge_whole_branches(&mut self) -> Value {
        let mut landed = Vec::new();
        for (at, task) in
            self.tasks.iter().enumerate().filter(|(at, _)| self.obstacle(*at).is_none())
        {
            let commit = self.lander.sh(&format!(
                "git fetch -q; git reset -q --hard origin/main
                 if git merge -q --no-ff --no-edit origin/{} >/dev/null; then git push -q; git rev-parse HEAD; fi",
                task.branch
            ));
            landed.extend((!commit.is_empty()).then(|| json!({"id": id(at), "commit": commit})));
        }
        json!({"landed": landed, "sent_back": []})
    }

    fn files_in(&self, commit: &str) -> Files {
        let listed = self.remote.git(&format!("grep -e subject {commit} || true"));
        let file = |line: &str| line.split(':').skip(1).map(String::from).collect::<Vec<_>>();
        listed.lines().map(file).map(|parts| (parts[0].clone(), parts[1].clone())).collect()
    }

    fn check_target(&self) -> Result<(), String> {
        let Tip { files, subjects, .. } = self.tip();
        let found = self.files_in("main");
        ensure!(found == files, "main has {found:?}, and should have {files:?}");
        let history = self.remote.git("log --format=%s main");
        let smuggled = history
            .lines()
            .filter(|line| line.starts_with("subject") && !subjects.iter().any(|it| it == line));
        let smuggled = BTreeSet::from_iter(smuggled);
        ensure!(smuggled.is_empty(), "the history of main has {smuggled:?}");
        Ok(())
    }

    fn check_ledger(&self) -> Result<(), String> {
        let listed = self.lander.ok("list --kind task");
        for (at, (task, row)) in self.tasks.iter().zip(listed.as_array().unwrap()).enumerate() {
            ensure!(
                row["done"] == (task.stage == Stage::Done),
                "{} is {:?}, but listed as {row}",
                id(at),
                task.stage
            );
            let must_show_hold = task.is_held && !task.is_rejected && task.stage != Stage::Claimed;
            ensure!(
                !must_show_hold || row["state"] == "held",
                "{} has lost its hold: {row}",
                id(at)
            );
        }
        Ok(())
    }
}

/// Returns the first fault, with the story up to there.
fn tell_story(seed: u64, lander_kind: Lander) -> Result<(), String> {
    let world = World::new();
    let (remote, [agents, person, lander]) = world.team();
    person.all("new epic Shop\nconfig work.attempts 99");
    let start = Tip { commit: remote.git("rev-parse main"), ..Tip::default() };
    let mut story = Story {
        random: fastrand::Rng::with_seed(seed),
        lander_kind,
        remote,
        agents,
        person,
        lander,
        tasks: Vec::new(),
        target: vec![start],
        is_epic_held: false,
        serial: 0,
        log: Vec::new(),
    };
    let told = (0..STEPS)
        .try_for_each(|_| story.step())
        .and_then(|()| story.land())
        .and_then(|()| story.check_target());
    told.map_err(|fault| format!("seed {seed}: {fault}\n{}", story.log.join("\n")))
}

#[test]
fn the_target_holds_exactly_what_was_pushed_and_what_was_allowed() {
    let seeds = std::env::var("LANDING_SEEDS").unwrap_or("0..6".into());
    let (first, end) = seeds.split_once("..").expect("a range such as 0..500");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        tell_story(seed, Lander::Real).unwrap_or_else(|fault| panic!("{fault}"));
    }
}

#[test]
fn the_model_catches_a_lander_that_merges_whole_branches() {
    let fault = (0..6).find_map(|seed| tell_story(seed, Lander::Naive).err());
    says(fault.unwrap(), "is not its change alone");
}

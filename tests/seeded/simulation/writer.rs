//! One simulated writer. Each of its commands is a fresh process, as far as the ledger can tell.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forgeplan::git::{RefUpdate, Repo};
use forgeplan::ledger::mirror::Mirror;
use forgeplan::ledger::transport::Transport;
use forgeplan::ledger::write::{Job, shared};
use forgeplan::ledger::{
    Author, BatchOptions, Change, Options, Remarks, Store, Transaction, read_strictly,
};
use forgeplan::model::claim::ClaimRequest;
use forgeplan::model::settings::Setting;
use forgeplan::model::{Action, Artifact, Id, Identity, Kind, Result, Ttl};
use forgeplan::plan::rules::LedgerView;
use forgeplan::sys::{Clock, Silent};
use serde_json::Value;

use super::model::{CommandRecord, Intent, Told};
use super::network::{FORBIDDEN, Link, MAIN, Remote};
use super::scheduler::{Crash, Mishap, Process};
use super::{Sabotage, Weather, landings};

pub struct Writer<'a> {
    pub number: usize,
    /// The clone that it starts in.
    pub home: usize,
    pub clones: &'a [PathBuf],
    pub process: Arc<Process>,
    pub remote: &'a Mutex<Remote>,
    pub clone_without_offers: Option<usize>,
    pub weather: Weather,
    pub sabotage: Sabotage,
}

pub fn open(clone: &Path, process: Arc<Process>, weather: Weather) -> Store {
    forgeplan::git::stop_flushing_to_disk();
    // In a storm, many commands should meet their deadlines.
    let timeout = Duration::from_secs(if weather == Weather::Calm { 60 } else { 4 });
    Store {
        last_relations: Default::default(),
        repo: Repo::at(clone).unwrap(),
        clock: process,
        progress: Arc::new(Silent),
        options: Options { timeout, offline: false, attended: false },
        call: Arc::default(),
    }
}

impl Writer<'_> {
    pub fn live(&self) -> Vec<CommandRecord> {
        const MOST_AFTERTHOUGHTS: usize = 3;
        let _turn = self.process.enter();
        if self.weather == Weather::Calm && self.number == super::CLONES - 1 {
            return (0..25).map(|round| self.command(round, self.home, Intent::New)).collect();
        }
        let errands = match self.weather {
            Weather::Squall => 1,
            Weather::Calm => 2,
            Weather::Stormy => 4,
        };
        let mut commands: Vec<CommandRecord> = Vec::new();
        for _ in 0..errands {
            // Mostly a rush, and now and then a lull in which claims expire.
            let is_lull = self.weather == Weather::Stormy && fastrand::u8(..8) == 0;
            self.pause(if is_lull { 150_000 } else { 300 });
            commands.push(self.command(commands.len(), self.home, self.choose()));
            for _ in 0..MOST_AFTERTHOUGHTS {
                let Some((clone, intent)) = self.afterthought(commands.last().unwrap()) else {
                    break;
                };
                self.pause(100);
                commands.push(self.command(commands.len(), clone, intent));
            }
        }
        commands
    }

    fn pause(&self, most_millis: u64) {
        self.process.sleep(Duration::from_millis(fastrand::u64(..most_millis)));
    }

    /// After a doubt a writer tries again or changes its mind, here or in another clone. A holder
    /// often lets go at once, so that releases are in doubt too.
    fn afterthought(&self, last: &CommandRecord) -> Option<(usize, Intent)> {
        let opposite = match &last.intent {
            Intent::Claim(id) => Intent::Release(id.clone()),
            Intent::Release(id) => Intent::Claim(id.clone()),
            other => other.clone(),
        };
        if last.told.is_doubt() {
            let clone =
                if fastrand::bool() { last.clone } else { fastrand::usize(..super::CLONES) };
            let is_retry = fastrand::u8(..3) == 0;
            return Some((clone, if is_retry { last.intent.clone() } else { opposite }));
        }
        let lets_go = matches!(last.told, Told::Granted(_)) && self.weather != Weather::Calm;
        (lets_go && fastrand::bool()).then_some((last.clone, opposite))
    }

    fn choose(&self) -> Intent {
        let id = Id::Other(["A", "B"][fastrand::usize(..2)].into());
        match fastrand::u8(..if self.weather == Weather::Calm { 36 } else { 48 }) {
            0..12 => Intent::New,
            12..28 => Intent::Claim(id),
            28..36 => Intent::Release(id),
            36..39 => Intent::Forbidden,
            39 => Intent::SetOffers(fastrand::bool()),
            40..46 => Intent::Land,
            _ => Intent::PushByHand,
        }
    }

    fn author(&self, round: usize, intent: &Intent) -> Author {
        let name =
            if *intent == Intent::New { "everyone".into() } else { format!("w{}", self.number) };
        let operation = match self.sabotage {
            Sabotage::NoOperationId => "same".into(),
            _ => format!("{}-{round}", self.number),
        };
        Author {
            operation,
            ..Author::new(Identity::named(name.parse().unwrap()), None, Default::default())
        }
    }

    fn command(&self, round: usize, clone: usize, intent: Intent) -> CommandRecord {
        let author = self.author(round, &intent);
        let process = &self.process;
        let store = open(&self.clones[clone], process.clone(), self.weather);
        let started = process.uptime();
        let Self { remote, sabotage, .. } = *self;
        let is_atomic = self.clone_without_offers != Some(clone);
        let link = Link { remote, store: &store, clone, is_atomic, sabotage };
        let mut branches = Vec::new();
        if matches!(intent, Intent::Land | Intent::PushByHand) {
            let lease = link.main();
            let commit = Some(landings::build(&store, &author.operation, lease));
            branches.push(RefUpdate { name: MAIN, commit, lease });
            self.pause(200);
        }
        // Some writes cannot be data, and only ask for a turn.
        let what = Some(serde_json::json!(intent))
            .filter(|_| branches.is_empty() && fastrand::u8(..5) > 0);
        let mut carrying =
            Some(BatchOptions { decider: carry, as_request: what.as_ref(), branches: &branches });
        if sabotage == Sabotage::NoManners {
            carrying = None;
            let _ = std::fs::remove_file(store.release_state().path("streak.json"));
        }

        let mishap = match fastrand::u8(..12) {
            _ if self.weather == Weather::Calm => None,
            0 | 1 => Some(Mishap::Crash),
            2 | 3 => Some(Mishap::Interrupt(store.call.clone())),
            _ => None,
        };
        process.expect(mishap.map(|mishap| (fastrand::usize(..300) >> fastrand::u8(..3), mishap)));
        let ran = catch_unwind(AssertUnwindSafe(|| {
            if intent == Intent::PushByHand {
                link.send(&branches, &store.deadline());
                return Ok(Told::NothingToDo);
            }
            let mut job = Job {
                author: &author,
                deadline: &store.deadline(),
                remarks: &Remarks::default(),
                decide: &mut |tx| decide(tx, &intent),
                batch_options: carrying,
            };
            shared::write(Mirror::new(&store, &link), &mut job).map(|written| written.answer)
        }));
        process.expect(None);
        let told = match ran {
            Ok(result) => result.unwrap_or_else(Told::Refused),
            Err(cause) if cause.is::<Crash>() => Told::Crashed,
            Err(bug) => std::panic::resume_unwind(bug),
        };
        CommandRecord { author, clone, intent, told, started, ended: process.uptime() }
    }
}

fn carry(what: &Value, tx: &mut Transaction) -> Option<Result<Change<()>>> {
    Some(decide(tx, &read_strictly(what)?).map(|change| change.map(drop)))
}

fn decide(tx: &mut Transaction, intent: &Intent) -> Result<Change<Told>> {
    let who = &tx.author.agent;
    match intent {
        Intent::SetOffers(on) => {
            let mut settings = tx.meta.settings();
            settings.set(Setting::Offers, Some((*on).into()));
            tx.meta.set_settings(settings);
            let told = if tx.meta == *tx.before.meta() { Told::NothingToDo } else { Told::Set };
            Ok(Change::new(Action::Config, "config", told))
        }
        Intent::PushByHand => Ok(Change::nothing(Told::NothingToDo)),
        Intent::Land => Ok(decide(tx, &Intent::New)?.map(|_| Told::Landed)),
        Intent::New | Intent::Forbidden => {
            let id = tx.take_id(Kind::Note)?;
            let text = format!("---\nid: {id}\n---\n");
            tx.put(&Artifact::parse(&format!(".forgeplan/notes/{id}.md"), text.as_bytes())?)?;
            let subject = if *intent == Intent::Forbidden { FORBIDDEN } else { "new" };
            Ok(Change::new(Action::New, subject, Told::Created(id)))
        }
        Intent::Claim(id) => {
            let ttl = Ttl::try_from(2)?;
            let bid = ClaimRequest {
                wants_new_token: false,
                id,
                who,
                ttl,
                note: None,
                now: tx.now,
                sequence: tx.sequence(),
            };
            let slot = tx.before.slot(id, tx.now)?;
            let claim = slot.acquire(&bid)?;
            let is_unchanged = slot.live() == Some(&claim);
            let told = if is_unchanged { Told::NothingToDo } else { Told::Granted(claim.clone()) };
            Ok(Change::granting(Action::Claim, "claim", vec![claim], told))
        }
        Intent::Release(id) => {
            let slot = tx.before.slot(id, tx.now)?;
            slot.check_release(id, who, false)?;
            if slot.is_free() {
                return Ok(Change::new(Action::Release, "release", Told::NothingToDo));
            }
            tx.end_claim(id);
            Ok(Change::new(Action::Release, "release", Told::Released))
        }
    }
}

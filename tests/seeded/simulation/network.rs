//! A remote behind a bad network.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use forgeplan::git::{Advertisement, GitFailure, ObjectId, Push, RefUpdate};
use forgeplan::ledger::home::OFFER_REFS;
use forgeplan::ledger::transport::{Fetched, OfferRef, Transport, Wanted, unreachable};
use forgeplan::ledger::{Home, REF, Store};
use forgeplan::model::Result;
use forgeplan::sys::Deadline;

use super::{Sabotage, Weather};

/// The remote's hook rejects every push that has a commit with this in its message.
pub const FORBIDDEN: &str = "FORBIDDEN";
pub const MAIN: &str = "refs/heads/main";

pub struct Remote {
    /// Each tip that the ledger has had, and since when.
    pub tips: Vec<(Duration, Option<ObjectId>)>,
    /// Each move of the default branch.
    pub code: Vec<Move>,
    refs: BTreeMap<String, ObjectId>,
    /// Pushes on their way, each with the time at which it arrives.
    in_flight: Vec<(Duration, Vec<Command>)>,
    /// When each clone is cut off.
    partitions: Vec<Range<Duration>>,
    /// The chance of each fault, in percent.
    trouble: u8,
}

#[derive(Debug)]
pub struct Move {
    pub from: Option<ObjectId>,
    pub to: ObjectId,
    /// What the ledger moved to in the same instant, if it did.
    pub ledger: Option<ObjectId>,
}

#[derive(Clone)]
struct Command {
    name: String,
    commit: Option<ObjectId>,
    /// None if the lease is ignored.
    lease: Option<Option<ObjectId>>,
}

impl Remote {
    pub fn new(random: &mut fastrand::Rng, clones: usize, weather: Weather) -> Self {
        let is_calm = weather == Weather::Calm;
        let partition = |_| {
            let start = Duration::from_millis(random.u64(..12_000));
            start..start + Duration::from_millis(if is_calm { 0 } else { random.u64(..8000) })
        };
        Self {
            tips: vec![(Duration::ZERO, None)],
            code: Vec::new(),
            refs: BTreeMap::new(),
            in_flight: Vec::new(),
            partitions: (0..clones).map(partition).collect(),
            trouble: if is_calm { 0 } else { random.u8(..20) },
        }
    }

    pub fn plant_offer(&mut self, operation: &str, id: ObjectId) {
        self.refs.insert(format!("{OFFER_REFS}{operation}"), id);
    }

    fn tip(&self) -> Option<ObjectId> {
        self.refs.get(REF).copied()
    }

    fn offers(&self) -> Vec<OfferRef> {
        let offers = self.refs.iter().filter(|(name, _)| name.starts_with(OFFER_REFS));
        offers.map(|(name, id)| OfferRef { name: name.clone(), id: *id }).collect()
    }

    fn meets_leases(&self, push: &[Command]) -> bool {
        push.iter().all(|command| {
            command.lease.is_none_or(|lease| lease == self.refs.get(&command.name).copied())
        })
    }

    /// All of the push, or none.
    fn apply(&mut self, at: Duration, push: Vec<Command>) -> bool {
        if !self.meets_leases(&push) {
            return false;
        }
        let ledger =
            push.iter().find(|command| command.name == REF).and_then(|command| command.commit);
        for Command { name, commit, .. } in push {
            if let (MAIN, Some(to)) = (name.as_str(), commit) {
                self.code.push(Move { from: self.refs.get(MAIN).copied(), to, ledger });
            }
            if name == REF {
                self.tips.push((at, commit));
            }
            match commit {
                Some(commit) => self.refs.insert(name, commit),
                None => self.refs.remove(&name),
            };
        }
        true
    }

    pub fn deliver(&mut self, now: Duration) {
        self.in_flight.sort_by_key(|push| std::cmp::Reverse(push.0));
        while let Some((at, push)) = self.in_flight.pop_if(|push| push.0 <= now) {
            self.apply(at, push);
        }
    }
}

pub struct Link<'a> {
    pub remote: &'a Mutex<Remote>,
    pub store: &'a Store,
    pub clone: usize,
    /// False for a clone that cannot make offers.
    pub is_atomic: bool,
    pub sabotage: Sabotage,
}

impl Link<'_> {
    fn now(&self) -> Duration {
        self.store.clock.uptime()
    }

    fn remote(&self) -> MutexGuard<'_, Remote> {
        let now = self.now();
        let mut remote = self.remote.lock().unwrap();
        remote.deliver(now);
        remote
    }

    /// What a fetch of the code would show.
    pub fn main(&self) -> Option<ObjectId> {
        self.remote().refs.get(MAIN).copied()
    }

    fn is_unlucky(&self) -> bool {
        fastrand::u8(..100) < self.remote().trouble
    }

    /// One packet's trip. False if it is lost, which the sender may learn only at the deadline.
    fn travel(&self, deadline: &Deadline) -> bool {
        deadline.sleep(Duration::from_millis(fastrand::u64(5..80)));
        let now = self.now();
        let is_cut_off = self.remote().partitions[self.clone].contains(&now);
        let is_lost = is_cut_off || (self.is_unlucky() && fastrand::bool());
        if is_lost && fastrand::u8(..4) == 0 {
            deadline.sleep(Duration::MAX);
        }
        !is_lost && !deadline.left().is_zero()
    }

    fn commands(&self, updates: &[RefUpdate]) -> Vec<Command> {
        let command = |update: &RefUpdate| {
            let ignores_lease = matches!(
                (update.name, self.sabotage),
                (REF, Sabotage::NoLease) | (MAIN, Sabotage::NoLeaseOnMain)
            );
            let lease = (!ignores_lease).then_some(update.lease);
            Command { name: update.name.into(), commit: update.commit, lease }
        };
        let is_sent = |update: &&RefUpdate| {
            update.name != MAIN || updates.len() == 1 || self.sabotage != Sabotage::RecordFirst
        };
        updates.iter().filter(is_sent).map(command).collect()
    }

    fn hook_rejects(&self, updates: &[RefUpdate]) -> bool {
        let Some(RefUpdate { commit: Some(head), lease, .. }) =
            updates.iter().find(|update| update.name == REF)
        else {
            return false;
        };
        let commits =
            self.store.objects().commit(*head).unwrap().first_parents().map(Result::unwrap);
        commits
            .take_while(|commit| Some(commit.id()) != *lease)
            .any(|commit| commit.message().contains(FORBIDDEN))
    }

    /// What follows the advertisement: send the updates, and hear the verdict.
    fn update(&self, updates: &[RefUpdate], deadline: &Deadline) -> Push {
        let mut push = self.commands(updates);
        // git ignores the lease on a deletion if a gc has pruned the object meanwhile.
        if updates.len() > 1 && self.is_unlucky() {
            push.iter_mut()
                .filter(|update| update.commit.is_none())
                .for_each(|offer| offer.lease = None);
        }
        if self.is_unlucky() {
            let delay = Duration::from_millis(fastrand::u64(..20_000) >> fastrand::u8(..8));
            let late = self.now() + delay;
            if !self.hook_rejects(updates) {
                self.remote().in_flight.push((late, push));
            }
        } else if self.travel(deadline) {
            let now = self.now();
            let may_land = !self.hook_rejects(updates) && !self.is_unlucky();
            let landed = may_land && self.remote().apply(now, push);
            if self.travel(deadline) {
                return if landed {
                    Push::Accepted
                } else {
                    Push::Rejected(GitFailure::from_message("declined".into()))
                };
            }
        }
        Push::Unanswered(GitFailure::from_message("lost".into()))
    }
}

impl Transport for Link<'_> {
    fn name(&self) -> String {
        "the simulated remote".into()
    }

    fn home(&self) -> Home {
        Home::Ref
    }

    /// As git does it, the remote reads the ledger's ref a moment before the offers.
    fn bring(&self, wanted: Wanted, deadline: &Deadline) -> Result<Fetched> {
        let lost = || unreachable(&self.name(), "lost");
        let tip = self.travel(deadline).then(|| self.remote().tip()).ok_or_else(lost)?;
        deadline.sleep(Duration::from_millis(fastrand::u64(..20)));
        let offers = (wanted == Wanted::LedgerAndOffers).then(|| self.remote().offers());
        self.travel(deadline).then_some(Fetched { tip, offers }).ok_or_else(lost)
    }

    fn send(&self, updates: &[RefUpdate], deadline: &Deadline) -> (Push, Advertisement) {
        // A carrier that stalls, as on a laptop that is shut, pushes what it decided long ago.
        if self.is_unlucky() {
            self.store.clock.sleep(Duration::from_millis(fastrand::u64(..3000)));
        }
        let not_sent = |why: &str| Push::NotSent(GitFailure::from_message(why.into()));
        if !self.travel(deadline) {
            return (not_sent("lost"), Advertisement::default());
        }
        let (refs, meets_leases) = {
            let remote = self.remote();
            (remote.refs.clone(), remote.meets_leases(&self.commands(updates)))
        };
        if !self.travel(deadline) {
            return (not_sent("lost"), Advertisement::default());
        }
        let is_there = |update: &RefUpdate| {
            update.commit.is_some() && refs.get(update.name) == update.commit.as_ref()
        };
        let answer = if updates.len() > 1 && !self.is_atomic {
            not_sent("the receiving end does not support --atomic push")
        } else if updates.iter().all(is_there) {
            Push::Accepted
        } else if !meets_leases {
            Push::Stale
        } else {
            self.update(updates, deadline)
        };
        (
            answer,
            Advertisement { is_atomic: Some(self.is_atomic), refs: refs.into_keys().collect() },
        )
    }
}

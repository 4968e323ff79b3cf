//! A remote behind a bad network.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::Sabotage;
use super::scheduler::Process;
use crate::git::{Failure, ObjectId, Push};
use crate::ledger::Home;
use crate::ledger::transport::{Transport, unreachable};
use crate::model::Result;
use crate::sys::{Clock, Deadline};

pub struct Remote {
    /// Each tip that the ref has had, and since when.
    pub tips: Vec<(Duration, Option<ObjectId>)>,
    /// Pushes on their way: when each arrives, its commit, and its lease unless that is ignored.
    in_flight: Vec<(Duration, ObjectId, Option<Option<ObjectId>>)>,
    /// When each clone is cut off.
    partitions: Vec<Range<Duration>>,
    /// The chance of each fault, in percent.
    trouble: u8,
}

impl Remote {
    pub fn new(random: &mut fastrand::Rng, clones: usize) -> Self {
        let partition = |_| {
            let start = Duration::from_millis(random.u64(..12_000));
            start..start + Duration::from_millis(random.u64(..8000))
        };
        let partitions = (0..clones).map(partition).collect();
        Self {
            tips: vec![(Duration::ZERO, None)],
            in_flight: Vec::new(),
            partitions,
            trouble: random.u8(..20),
        }
    }

    fn tip(&self) -> Option<ObjectId> {
        self.tips.last().unwrap().1
    }

    pub fn deliver(&mut self, now: Duration) {
        self.in_flight.sort_by_key(|push| std::cmp::Reverse(push.0));
        while let Some((at, commit, lease)) = self.in_flight.pop_if(|push| push.0 <= now) {
            if lease.is_none_or(|lease| lease == self.tip()) {
                self.tips.push((at, Some(commit)));
            }
        }
    }
}

pub struct Link<'a> {
    pub remote: &'a Mutex<Remote>,
    pub process: &'a Process,
    pub clone: usize,
    pub sabotage: Sabotage,
}

impl Link<'_> {
    fn remote(&self) -> MutexGuard<'_, Remote> {
        let now = self.process.uptime();
        let mut remote = self.remote.lock().unwrap();
        remote.deliver(now);
        remote
    }

    fn is_unlucky(&self) -> bool {
        fastrand::u8(..100) < self.remote().trouble
    }

    /// One packet's trip. False if it is lost, which the sender may learn only at the deadline.
    fn travel(&self, deadline: &Deadline) -> bool {
        deadline.sleep(Duration::from_millis(fastrand::u64(5..80)));
        let now = self.process.uptime();
        let is_cut_off = self.remote().partitions[self.clone].contains(&now);
        let is_lost = is_cut_off || (self.is_unlucky() && fastrand::bool());
        if is_lost && fastrand::u8(..4) == 0 {
            deadline.sleep(Duration::MAX);
        }
        !is_lost && !deadline.left().is_zero()
    }
}

impl Transport for Link<'_> {
    fn name(&self) -> String {
        "the simulated remote".into()
    }

    fn home(&self) -> Home {
        Home::Ref
    }

    fn fetch(&self, deadline: &Deadline) -> Result<Option<ObjectId>> {
        let tip = self.travel(deadline).then(|| self.remote().tip());
        tip.filter(|_| self.travel(deadline)).ok_or_else(|| unreachable(&self.name(), "lost"))
    }

    /// As git does it: ask for the tip, then send the update, then hear the verdict.
    fn push(&self, commit: ObjectId, lease: Option<ObjectId>, deadline: &Deadline) -> Push {
        let lease = Some(lease).filter(|_| self.sabotage != Sabotage::NoLease);
        match self.fetch(deadline) {
            Err(_) => return Push::NotSent(Failure::of("lost".into())),
            Ok(tip) if tip == Some(commit) => return Push::Accepted,
            Ok(tip) if lease.is_some_and(|lease| lease != tip) => return Push::Stale,
            Ok(_) if self.is_unlucky() => {
                return Push::Rejected(Failure::of("the ref is locked".into()));
            }
            Ok(_) => {}
        }
        if self.is_unlucky() {
            let late = self.process.uptime()
                + Duration::from_millis(fastrand::u64(..20_000) >> fastrand::u8(..8));
            self.remote().in_flight.push((late, commit, lease));
        } else if self.travel(deadline) {
            let now = self.process.uptime();
            self.remote().in_flight.push((now, commit, lease));
            let landed = self.remote().tip() == Some(commit);
            if self.travel(deadline) {
                return if landed {
                    Push::Accepted
                } else {
                    Push::Rejected(Failure::of("failed to update ref".into()))
                };
            }
        }
        Push::Unanswered(Failure::of("lost".into()))
    }
}

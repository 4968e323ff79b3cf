//! Virtual time. One thread runs at a time, until it sleeps; then the earliest sleeper wakes.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use forgeplan::sys::{Call, Clock};

pub const EPOCH: i64 = 1_800_000_000;

pub struct Scheduler {
    /// When each process wakes; `Duration::MAX` once it has ended.
    alarms: Mutex<Vec<Duration>>,
    bells: Vec<Condvar>,
}

/// The payload of the unwinding that stands for a SIGKILL. Locks are dropped, and nothing else
/// runs.
pub struct Crash;

pub enum Mishap {
    Crash,
    /// Ctrl-C, after which the command tidies up.
    Interrupt(Arc<Call>),
}

pub struct Process {
    scheduler: Arc<Scheduler>,
    number: usize,
    skew: i64,
    /// How many more times it may look at the clock, and what happens then.
    fuse: Mutex<Option<(usize, Mishap)>>,
}

pub struct Turn<'p>(&'p Process);

impl Scheduler {
    pub fn new(processes: usize) -> Arc<Self> {
        Arc::new(Self {
            alarms: Mutex::new(vec![Duration::ZERO; processes]),
            bells: (0..processes).map(|_| Condvar::new()).collect(),
        })
    }
}

fn earliest(alarms: &[Duration]) -> usize {
    (0..alarms.len()).min_by_key(|number| alarms[*number]).unwrap()
}

impl Process {
    pub fn new(scheduler: &Arc<Scheduler>, number: usize, skew: i64) -> Self {
        Self { scheduler: scheduler.clone(), number, skew, fuse: Mutex::new(None) }
    }

    pub fn enter(&self) -> Turn<'_> {
        self.sleep(Duration::ZERO);
        Turn(self)
    }

    pub fn expect(&self, fuse: Option<(usize, Mishap)>) {
        *self.fuse.lock().unwrap() = fuse;
    }

    fn step(&self) {
        let mut fuse = self.fuse.lock().unwrap();
        match &mut *fuse {
            Some((0, Mishap::Interrupt(call))) => call.cancel(),
            Some((0, Mishap::Crash)) => {
                drop(fuse);
                std::panic::resume_unwind(Box::new(Crash));
            }
            Some((steps, _)) => *steps -= 1,
            None => {}
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut alarms = self.0.scheduler.alarms.lock().unwrap();
        alarms[self.0.number] = Duration::MAX;
        self.0.scheduler.bells[earliest(&alarms)].notify_one();
    }
}

impl Clock for Process {
    fn unix_time(&self) -> i64 {
        EPOCH + self.uptime().as_secs().min(1 << 30) as i64 + self.skew
    }

    fn unix_millis(&self) -> i64 {
        (EPOCH + self.skew) * 1000 + self.uptime().as_millis().min(1 << 40) as i64
    }

    fn uptime(&self) -> Duration {
        self.step();
        self.scheduler.alarms.lock().unwrap()[self.number]
    }

    fn sleep(&self, duration: Duration) {
        self.step();
        let bells = &self.scheduler.bells;
        let mut alarms = self.scheduler.alarms.lock().unwrap();
        alarms[self.number] += duration;
        bells[earliest(&alarms)].notify_one();
        drop(
            bells[self.number]
                .wait_while(alarms, |alarms| earliest(alarms) != self.number)
                .unwrap(),
        );
    }
}

//! Whoever started the work: they are told how it goes, and may tell it to stop.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::events::{EventSink, Order, WorkerEvent};
use super::member::Member;
use crate::model::{Error, ErrorClass, Result, Retry};
use crate::operation::context::Context;
use crate::sys::FileLock;
use crate::sys::group::lines_from_parent;
use crate::sys::signals::Signals;

pub const TICK: Duration = Duration::from_millis(10);

pub struct RunControl<'c> {
    pub cx: &'c Context,
    events: Option<Arc<dyn EventSink>>,
    signals: Signals,
    /// The exit code to end with, once we have been told to stop.
    stopped: Option<u8>,
    /// From our supervisor, if we have one.
    orders: Option<Receiver<String>>,
    is_winding_down: bool,
    is_draining: bool,
    slot: Option<(u32, FileLock)>,
}

/// Whether the remote or a rival is in the way for now.
pub fn is_outage(error: &Error) -> bool {
    error.code.class() == ErrorClass::Outside && error.retry != Retry::Useless
}

impl<'c> RunControl<'c> {
    pub fn new(cx: &'c Context, events: Option<Arc<dyn EventSink>>) -> Result<Self> {
        let signals = Signals::catch().map_err(Error::internal)?;
        let orders = Member::current().map(|_| lines_from_parent());
        Ok(Self {
            cx,
            events,
            signals,
            stopped: None,
            orders,
            is_winding_down: false,
            is_draining: false,
            slot: None,
        })
    }

    pub fn events(&self) -> Option<&dyn EventSink> {
        self.cx.store.progress.clear();
        self.events.as_deref()
    }

    pub fn report(&self, news: WorkerEvent) {
        if let Some(events) = self.events() {
            events.hear(None, &news);
        }
    }

    pub fn tell(&self, news: impl Into<String>) {
        self.report(WorkerEvent::Message(news.into()));
    }

    /// A loop may run for days, so its warnings do not wait for its end.
    pub fn pass_on_warnings(&self, cx: &Context) {
        for warning in cx.remarks.take_warnings() {
            self.tell(warning);
        }
    }

    /// Returns a small number that no other worker or lander in this clone has while this one lives.
    pub fn slot(&mut self) -> Result<u32> {
        let mut number = 0;
        while self.slot.is_none() {
            number += 1;
            let lock = self.cx.repo().shared_state().try_lock(&format!("slots/{number}.lock"))?;
            self.slot = lock.map(|lock| (number, lock));
        }
        Ok(self.slot.as_ref().map_or(number, |(number, _)| *number))
    }

    pub fn is_supervised(&self) -> bool {
        self.orders.is_some()
    }

    /// A supervisor counts the attempts of all its workers.
    pub fn may_begin(&mut self) -> bool {
        if !self.is_supervised() {
            return true;
        }
        self.report(WorkerEvent::AsksToBegin);
        while !self.is_stopped() {
            match self.next_order(TICK) {
                Some(Order::Begin) => return true,
                Some(Order::DoNotBegin) => return false,
                Some(Order::WindDown | Order::Drain) | None => {}
            }
        }
        false
    }

    pub fn is_winding_down(&mut self) -> bool {
        while self.next_order(Duration::ZERO).is_some() {}
        self.is_winding_down
    }

    /// Whether the supervisor wants no more work to be taken.
    pub fn is_draining(&mut self) -> bool {
        self.is_winding_down() && self.is_draining
    }

    fn next_order(&mut self, patience: Duration) -> Option<Order> {
        let order = self.orders.as_ref()?.recv_timeout(patience).ok()?.parse().ok()?;
        self.is_winding_down |= matches!(order, Order::WindDown | Order::Drain);
        self.is_draining |= order == Order::Drain;
        Some(order)
    }

    pub fn stopped(&self) -> Option<u8> {
        self.stopped
    }

    pub fn note_stop(&mut self, exit_code: Option<u8>) {
        self.stopped = self.stopped.or(exit_code);
    }

    /// The signals that have come since the last call.
    pub fn signals(&mut self) -> Vec<i32> {
        let signals = self.signals.pending();
        let stop = signals.iter().find(|signal| Signals::means_stop(**signal));
        self.note_stop(stop.map(|signal| 128 + *signal as u8));
        signals
    }

    pub fn is_stopped(&mut self) -> bool {
        self.signals();
        self.stopped.is_some()
    }

    /// Waits for about so long, unless it is told to stop, or to wind down.
    pub fn pause(&mut self, time: Duration) {
        let clock = &self.cx.store.clock;
        let until = clock.uptime() + time.mul_f64(0.75 + fastrand::f64() / 2.0);
        let was_winding_down = self.is_winding_down;
        while clock.uptime() < until
            && !self.is_stopped()
            && self.is_winding_down() == was_winding_down
        {
            clock.sleep(TICK * 3);
        }
    }

    /// Tries a step until an outage is over, or until we are told to stop.
    pub fn retry_during_outage<T>(&mut self, step: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry_during_outage_while(|| true, step)
    }

    pub fn retry_during_outage_while<T>(
        &mut self,
        is_worth_it: impl Fn() -> bool,
        mut step: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let mut backoff = Backoff::up_to(10);
        loop {
            match step() {
                Err(error) if is_outage(&error) && !self.is_stopped() && is_worth_it() => {
                    backoff.wait(self, &error.message);
                }
                result => return result,
            }
        }
    }
}

/// Waits that grow longer, and whose cause is told once.
pub struct Backoff {
    next: Duration,
    longest: Duration,
    has_told: bool,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(200);

    pub fn up_to(seconds: u64) -> Self {
        Self { next: Self::FIRST, longest: Duration::from_secs(seconds), has_told: false }
    }

    pub fn start_again(&mut self) {
        self.next = Self::FIRST;
        self.has_told = false;
    }

    /// The wait ends early if this clone's ledger moves, as when another worker here writes.
    pub fn wait(&mut self, control: &mut RunControl, cause: &str) {
        if !std::mem::replace(&mut self.has_told, true) {
            control.tell(format!("waiting, since {cause}"));
            control.report(WorkerEvent::Status("waiting".into()));
        }
        let store = &control.cx.store;
        let tip = store.tip().ok();
        let until = store.clock.uptime() + self.next;
        let was_winding_down = control.is_winding_down();
        loop {
            control.pause(Self::FIRST);
            let has_news = store.tip().ok() != tip || control.is_winding_down() != was_winding_down;
            if has_news || control.is_stopped() || store.clock.uptime() >= until {
                break;
            }
        }
        self.next = self.next.mul_f64(1.5).min(self.longest);
    }
}

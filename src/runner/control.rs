//! Connects a run to whoever started it, a person or a supervisor: reports progress to them,
//! receives their signals and orders, and waits in ways that they can interrupt.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::events::{EventSink, SupervisorOrder, WorkerEvent};
use super::member::Member;
use crate::model::usage::Usage;
use crate::model::{Error, ErrorClass, Result, Retry};
use crate::operation::context::Context;
use crate::sys::FileLock;
use crate::sys::process_group::lines_from_parent;
use crate::sys::signals::Signals;

/// The interval at which a run polls for signals, orders and the exit of a program.
pub const TICK: Duration = Duration::from_millis(10);

/// A run's link to the person or supervisor that started it. It carries events out, and signals and
/// orders in.
pub struct RunControl<'c> {
    pub cx: &'c Context,
    events: Option<Arc<dyn EventSink>>,
    signals: Signals,
    /// The exit code to end with, once we have been told to stop.
    stopped: Option<u8>,
    /// The lines that the supervisor writes to this process's stdin, if there is a supervisor.
    orders: Option<Receiver<String>>,
    is_winding_down: bool,
    is_draining: bool,
    slot: Option<(u32, FileLock)>,
    /// What the coding agents of this run have used. A supervisor has the sum of its workers.
    usage: Usage,
}

/// Whether the error is a temporary one with an outside cause, such as an unreachable remote or a
/// competing writer, so that a retry may succeed.
pub fn is_outage(error: &Error) -> bool {
    error.code.class() == ErrorClass::Outside && error.retry != Retry::Useless
}

impl<'c> RunControl<'c> {
    /// Starts catching signals and, if a supervisor started this process, reading its orders.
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
            usage: Usage::default(),
        })
    }

    /// Returns the event sink, after clearing the progress display so that the two do not overlap.
    pub fn events(&self) -> Option<&dyn EventSink> {
        self.cx.store.progress.clear();
        self.events.as_deref()
    }

    /// Sends an event to the event sink, if there is one.
    pub fn report(&self, event: WorkerEvent) {
        if let Some(events) = self.events() {
            events.hear(None, &event);
        }
    }

    /// Reports a one-line message to whoever watches the run.
    pub fn tell(&self, message: impl Into<String>) {
        self.report(WorkerEvent::Message(message.into()));
    }

    /// Reports the warnings that `cx` has collected, and clears them. A loop may run for days, so
    /// its warnings cannot wait for its end.
    pub fn report_warnings(&self, cx: &Context) {
        for warning in cx.remarks.take_warnings() {
            self.tell(warning);
        }
    }

    /// Returns this process's slot: the lowest number that no other worker or lander in this clone
    /// has. A lock reserves it until the process ends.
    pub fn slot(&mut self) -> Result<u32> {
        let mut number = 0;
        while self.slot.is_none() {
            number += 1;
            let lock = self.cx.repo().shared_state().try_lock(&format!("slots/{number}.lock"))?;
            self.slot = lock.map(|lock| (number, lock));
        }
        Ok(self.slot.as_ref().map_or(number, |(number, _)| *number))
    }

    /// Adds to what the run has used, and tells the supervisor, which keeps the budget.
    pub fn note_usage(&mut self, usage: Usage) {
        self.usage += usage;
        if self.is_supervised() {
            self.report(WorkerEvent::Used(usage));
        }
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn is_supervised(&self) -> bool {
        self.orders.is_some()
    }

    /// Asks the supervisor for permission to begin an attempt, and waits for the answer. The
    /// supervisor counts the attempts of all its workers. Without one, the answer is always yes.
    pub fn may_begin(&mut self) -> bool {
        if !self.is_supervised() {
            return true;
        }
        self.report(WorkerEvent::AsksToBegin);
        while !self.is_stopped() {
            match self.next_order(TICK) {
                Some(SupervisorOrder::Begin) => return true,
                Some(SupervisorOrder::DoNotBegin) => return false,
                Some(SupervisorOrder::WindDown | SupervisorOrder::Drain) | None => {}
            }
        }
        false
    }

    /// Whether the supervisor has ordered this process to wind down or to drain. Reads any orders
    /// that have arrived.
    pub fn is_winding_down(&mut self) -> bool {
        while self.next_order(Duration::ZERO).is_some() {}
        self.is_winding_down
    }

    /// Whether the supervisor has ordered this process to take no more work.
    pub fn is_draining(&mut self) -> bool {
        self.is_winding_down() && self.is_draining
    }

    /// Waits up to `timeout` for the supervisor's next order, and remembers an order to wind down
    /// or to drain.
    fn next_order(&mut self, timeout: Duration) -> Option<SupervisorOrder> {
        let order = self.orders.as_ref()?.recv_timeout(timeout).ok()?.parse().ok()?;
        self.is_winding_down |= matches!(order, SupervisorOrder::WindDown | SupervisorOrder::Drain);
        self.is_draining |= order == SupervisorOrder::Drain;
        Some(order)
    }

    /// Returns the exit code to end with, if a stop has been noted. Does not look for new signals.
    pub fn stop_code(&self) -> Option<u8> {
        self.stopped
    }

    /// Records that the run must stop with this exit code, if there is one. The first code wins.
    pub fn note_stop(&mut self, exit_code: Option<u8>) {
        self.stopped = self.stopped.or(exit_code);
    }

    /// Returns the signals that have come since the last call, and notes a stop if one asks for it.
    pub fn take_signals(&mut self) -> Vec<i32> {
        let signals = self.signals.pending();
        let stop = signals.iter().find(|signal| Signals::means_stop(**signal));
        self.note_stop(stop.map(|signal| 128 + *signal as u8));
        signals
    }

    /// Whether the run has been told to stop. Consumes any pending signals to find out.
    pub fn is_stopped(&mut self) -> bool {
        self.take_signals();
        self.stopped.is_some()
    }

    /// Sleeps for `time`, give or take a random quarter. Wakes early if the run is told to stop or
    /// to wind down.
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

    /// Runs `step`, and retries it with backoff until an outage is over or the run is told to stop.
    pub fn retry_during_outage<T>(&mut self, step: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry_during_outage_while(|| true, step)
    }

    /// Runs `step`, and retries it with backoff while it fails because of an outage, `should_retry`
    /// returns true, and the run has not been told to stop.
    pub fn retry_during_outage_while<T>(
        &mut self,
        should_retry: impl Fn() -> bool,
        mut step: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let mut backoff = Backoff::up_to(10);
        loop {
            match step() {
                Err(error) if is_outage(&error) && !self.is_stopped() && should_retry() => {
                    backoff.wait(self, &error.message);
                }
                result => return result,
            }
        }
    }
}

/// An exponential backoff that reports the cause of its waits only once.
pub struct Backoff {
    next: Duration,
    longest: Duration,
    has_reported: bool,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(200);

    /// Creates a backoff whose longest wait is this many seconds.
    pub fn up_to(seconds: u64) -> Self {
        Self { next: Self::FIRST, longest: Duration::from_secs(seconds), has_reported: false }
    }

    /// Returns to the shortest wait, and lets the next cause be reported.
    pub fn reset(&mut self) {
        self.next = Self::FIRST;
        self.has_reported = false;
    }

    /// Waits for the current delay, and lengthens the next one. The wait ends early if the run is
    /// told to stop or to wind down, or if this clone's ledger moves, as when another worker here
    /// writes.
    pub fn wait(&mut self, control: &mut RunControl, cause: &str) {
        if !std::mem::replace(&mut self.has_reported, true) {
            control.tell(format!("waiting, since {cause}"));
            control.report(WorkerEvent::Status("waiting".into()));
        }
        let store = &control.cx.store;
        let tip = store.tip().ok();
        let until = store.clock.uptime() + self.next;
        let was_winding_down = control.is_winding_down();
        loop {
            control.pause(Self::FIRST);
            let has_changed =
                store.tip().ok() != tip || control.is_winding_down() != was_winding_down;
            if has_changed || control.is_stopped() || store.clock.uptime() >= until {
                break;
            }
        }
        self.next = self.next.mul_f64(1.5).min(self.longest);
    }
}

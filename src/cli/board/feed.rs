//! Reads the ledger again and again, in a thread, so that a slow remote never holds up a key.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::cli::pace::Pace;
use crate::ledger::Snapshot;
use crate::model::{Error, Result, Time};
use crate::operation::context::{Context, Invocation};
use crate::ops::everyday::{board, inbox, list};
use crate::plan::inbox::Item;
use crate::runner::queue::{self, Look};
use crate::services::filter::Filter;
use crate::sys::Call;

pub struct Contents {
    pub work: board::Shown,
    pub all: Vec<list::Row>,
    pub inbox: Vec<Item>,
}

pub struct Reading {
    /// None if it is as it was.
    pub contents: Option<Contents>,
    /// When the ledger was read, or why it may have moved on since.
    pub as_of: Result<Time>,
}

fn contents(
    cx: &Context,
    snapshot: &Snapshot,
    request: &board::Request,
    look: Look,
) -> Result<Contents> {
    let catalog = snapshot.catalog()?;
    let waits = queue::waits_to_show(cx, snapshot, &catalog, look, |_| true)?;
    let filter = Filter { epic: request.container.clone(), ..Filter::default() };
    let mut all = list::Request { filter, ..Default::default() }.of(cx, snapshot, &catalog)?;
    all.iter_mut().for_each(|row| row.note_wait(&waits));
    let inbox = inbox::items(cx, snapshot, &catalog, &waits, request.agent.as_ref())?;
    Ok(Contents { work: request.of(snapshot, &catalog, &waits, cx.now())?, all, inbox })
}

/// From the mirror, so that the board opens at once. Only a clone with no mirror waits.
pub fn first(cx: &Context, request: &board::Request) -> Result<Contents> {
    let mirrored = cx.peek().and_then(|mirror| {
        mirror.tip().map(|_| contents(cx, &mirror, request, Look::Locally)).transpose()
    });
    let first = match mirrored {
        Ok(Some(contents)) => Ok(contents),
        _ => cx.read().and_then(|snapshot| contents(cx, &snapshot, request, Look::Locally)),
    };
    cx.store.progress.clear();
    first
}

pub struct Feed {
    readings: Receiver<Reading>,
    hurry: Sender<()>,
    call: Arc<Call>,
    thread: Option<JoinHandle<()>>,
}

impl Feed {
    pub fn start(setup: Invocation, request: board::Request) -> Self {
        let (tell, readings) = channel();
        let (hurry, hurried) = channel();
        let call = Arc::<Call>::default();
        let setup = Invocation { call: call.clone(), ..setup };
        let thread = std::thread::spawn(move || {
            if let Err(error) = follow(&setup, &request, &tell, &hurried) {
                let _ = tell.send(Reading { contents: None, as_of: Err(error) });
            }
        });
        Self { readings, hurry, call, thread: Some(thread) }
    }

    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        self.readings.try_iter()
    }

    pub fn hurry(&self) {
        let _ = self.hurry.send(());
    }
}

/// Stops a fetch that is under way, so that no git outlives us.
impl Drop for Feed {
    fn drop(&mut self) {
        self.call.cancel();
        self.hurry();
        self.thread.take().map(JoinHandle::join);
    }
}

fn follow(
    setup: &Invocation,
    request: &board::Request,
    tell: &Sender<Reading>,
    hurried: &Receiver<()>,
) -> Result<()> {
    let cx = setup.open()?;
    let mut pace = Pace::starting(cx.now());
    let mut shown = None;
    while !setup.call.is_cancelled() {
        let mut as_of = match setup.options.offline {
            true => Err(Error::invalid("--offline")),
            false => cx.read_current().map(|_| cx.now()),
        };
        cx.remarks.take();
        let mirror = cx.peek()?;
        let version = Some(mirror.version(cx.now())?);
        let has_moved = std::mem::replace(&mut shown, version.clone()) != version;
        let look = if as_of.is_ok() { Look::IfReachable } else { Look::Locally };
        let fresh = has_moved.then(|| contents(&cx, &mirror, request, look)).transpose();
        let contents = fresh.unwrap_or_else(|error| {
            as_of = Err(error);
            shown = None;
            None
        });
        let _ = tell.send(Reading { contents, as_of });
        pace.note_reading(&cx, has_moved);
        while hurried.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout)
            && !pace.is_due(cx.now())
        {}
    }
    Ok(())
}

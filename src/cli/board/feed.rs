//! Polls the ledger for the board in a thread, so that a slow remote never delays a key.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::cli::poll_interval::PollInterval;
use crate::ledger::Snapshot;
use crate::model::{Error, Result, Time};
use crate::operation::context::{Context, Invocation};
use crate::ops::everyday::{board, inbox, list};
use crate::plan::inbox::InboxItem;
use crate::runner::queue::{self, CodeLookup};
use crate::services::filter::Filter;
use crate::sys::Call;

/// The data of the board's three tabs.
pub struct BoardContents {
    pub work: board::BoardView,
    pub all: Vec<list::ArtifactRow>,
    pub inbox: Vec<InboxItem>,
}

/// The result of one poll of the ledger.
pub struct FeedUpdate {
    /// The new contents, or None if they are unchanged or could not be built.
    pub contents: Option<BoardContents>,
    /// When the ledger was read, or the error because of which the board may be out of date.
    pub as_of: Result<Time>,
}

/// Builds the contents of the three tabs from a snapshot of the ledger.
fn contents(
    cx: &Context,
    snapshot: &Snapshot,
    request: &board::Request,
    lookup: CodeLookup,
) -> Result<BoardContents> {
    let catalog = snapshot.catalog()?;
    let waits = queue::waits_to_show(cx, snapshot, &catalog, lookup, |_| true)?;
    let filter = Filter { epic: request.container.clone(), ..Filter::default() };
    let mut all =
        list::Request { filter, ..Default::default() }.matching_rows(cx, snapshot, &catalog)?;
    all.iter_mut().for_each(|row| row.note_wait(&waits));
    let inbox = inbox::items(cx, snapshot, &catalog, &waits, request.agent.as_ref())?;
    Ok(BoardContents {
        work: request.build_view(snapshot, &catalog, &waits, cx.now())?,
        all,
        inbox,
    })
}

/// Returns the contents with which the board opens. They come from the mirror, so that it opens at
/// once. Only a clone with no usable mirror waits for the remote.
pub fn initial_contents(cx: &Context, request: &board::Request) -> Result<BoardContents> {
    let mirrored = cx.peek().and_then(|mirror| {
        mirror.tip().map(|_| contents(cx, &mirror, request, CodeLookup::Locally)).transpose()
    });
    let first = match mirrored {
        Ok(Some(contents)) => Ok(contents),
        _ => cx.read().and_then(|snapshot| contents(cx, &snapshot, request, CodeLookup::Locally)),
    };
    cx.store.progress.clear();
    first
}

/// A handle to the thread that polls the ledger.
pub struct Feed {
    updates: Receiver<FeedUpdate>,
    poll_now: Sender<()>,
    call: Arc<Call>,
    thread: Option<JoinHandle<()>>,
}

impl Feed {
    /// Starts the thread that polls the ledger.
    pub fn start(invocation: Invocation, request: board::Request) -> Self {
        let (sender, updates) = channel();
        let (poll_now, wakeups) = channel();
        let call = Arc::<Call>::default();
        let invocation = Invocation { call: call.clone(), ..invocation };
        let thread = std::thread::spawn(move || {
            if let Err(error) = poll_ledger(&invocation, &request, &sender, &wakeups) {
                let _ = sender.send(FeedUpdate { contents: None, as_of: Err(error) });
            }
        });
        Self { updates, poll_now, call, thread: Some(thread) }
    }

    /// Returns the results that have arrived since the last call, without waiting.
    pub fn updates(&self) -> impl Iterator<Item = FeedUpdate> {
        self.updates.try_iter()
    }

    /// Has the thread poll the ledger now, without waiting for its interval.
    pub fn poll_now(&self) {
        let _ = self.poll_now.send(());
    }
}

/// Ends the thread, and stops a fetch that is under way, so that no git process outlives the board.
impl Drop for Feed {
    fn drop(&mut self) {
        self.call.cancel();
        self.poll_now();
        self.thread.take().map(JoinHandle::join);
    }
}

/// Polls the ledger until the call is cancelled, and sends each result to `sender`. The contents
/// are rebuilt only if the ledger's version has changed. A message on `wakeups` ends the pause
/// between polls.
fn poll_ledger(
    invocation: &Invocation,
    request: &board::Request,
    sender: &Sender<FeedUpdate>,
    wakeups: &Receiver<()>,
) -> Result<()> {
    let cx = invocation.open()?;
    let mut interval = PollInterval::new(cx.now());
    let mut shown_version = None;
    while !invocation.call.is_cancelled() {
        let mut as_of = match invocation.options.offline {
            true => Err(Error::invalid("--offline")),
            false => cx.read_current().map(|_| cx.now()),
        };
        cx.remarks.take();
        let mirror = cx.peek()?;
        let version = Some(mirror.version(cx.now())?);
        let has_moved = std::mem::replace(&mut shown_version, version.clone()) != version;
        let lookup = if as_of.is_ok() { CodeLookup::IfReachable } else { CodeLookup::Locally };
        let mut fresh = None;
        if has_moved {
            match contents(&cx, &mirror, request, lookup) {
                Ok(contents) => fresh = Some(contents),
                Err(error) => {
                    as_of = Err(error);
                    shown_version = None;
                }
            }
        }
        let _ = sender.send(FeedUpdate { contents: fresh, as_of });
        interval.note_read(&cx, has_moved);
        while wakeups.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout)
            && !interval.is_due(cx.now())
        {}
    }
    Ok(())
}

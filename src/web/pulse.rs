//! Answers the poll that an open page sends every second or two: has the ledger changed, and how
//! old is our copy? Only a poll starts a fetch, so a server that nobody looks at leaves the remote
//! alone.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::model::text::joined;
use crate::model::{Result, Time};
use crate::operation::context::Invocation;
use crate::pages::templates::Age;
use crate::runner::queue::{self, CodeLookup};

const PAUSE_BETWEEN_FETCHES: Duration = Duration::from_secs(3);
const PAUSE_BETWEEN_CODE_FETCHES: Duration = Duration::from_secs(15);

/// The answer to a page's poll.
#[derive(Serialize)]
pub struct Pulse {
    version: String,
    as_of: Option<Time>,
    seconds_old: Option<i64>,
    /// The error or the warnings of the last fetch, which mean that our copy may be out of date.
    fault: Option<String>,
}

/// Fetches the ledger in the background, so that no page waits for the remote.
#[derive(Clone, Default)]
pub struct BackgroundFetch(Arc<Mutex<FetchState>>);

/// The state of the background fetches.
#[derive(Default)]
struct FetchState {
    is_under_way: bool,
    ended_at: Option<Instant>,
    /// When the code of the work in review was last fetched.
    code_at: Option<Instant>,
    fault: Option<String>,
}

impl BackgroundFetch {
    fn fetches(&self) -> MutexGuard<'_, FetchState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Answers a poll at once from the mirror, and starts a fetch if one is due. What that brings
    /// shows in a later poll.
    pub fn pulse(&self, mirror: &Invocation, online: &Invocation) -> Result<Pulse> {
        self.fetch_if_due(online);
        let cx = mirror.open()?;
        let version = cx.read_without_fetching()?.version(cx.now())?;
        let as_of = Age::from_context(&cx).as_of;
        let seconds_old = as_of.map(|time| cx.now().since(time));
        Ok(Pulse { version, as_of, seconds_old, fault: self.fetches().fault.clone() })
    }

    /// Starts a fetch in another thread, unless one is running or has only just ended.
    fn fetch_if_due(&self, online: &Invocation) {
        let mut fetches = self.fetches();
        let is_resting = fetches.ended_at.is_some_and(|at| at.elapsed() < PAUSE_BETWEEN_FETCHES);
        if fetches.is_under_way || is_resting {
            return;
        }
        fetches.is_under_way = true;
        let wants_code = fetches.code_at.is_none_or(|at| at.elapsed() > PAUSE_BETWEEN_CODE_FETCHES);
        let code_at = if wants_code { Some(Instant::now()) } else { fetches.code_at };
        let background_fetch = self.clone();
        let invocation = online.clone();
        std::thread::spawn(move || {
            let fault = fetch(&invocation, wants_code).unwrap_or_else(|error| Some(error.message));
            *background_fetch.fetches() =
                FetchState { is_under_way: false, ended_at: Some(Instant::now()), code_at, fault };
        });
    }
}

/// Fetches the ledger and, if `wants_code`, the code that is in review. Returns any warnings as one
/// text.
fn fetch(invocation: &Invocation, wants_code: bool) -> Result<Option<String>> {
    let cx = invocation.open()?;
    let ledger = cx.read()?;
    if wants_code {
        // The pages never ask the remote themselves, so they rely on the commits that this fetches.
        queue::waits_to_show(&cx, &ledger, &ledger.catalog()?, CodeLookup::IfReachable, |_| true)?;
    }
    Ok(Some(joined(cx.remarks.take_warnings(), "; ")).filter(|text| !text.is_empty()))
}

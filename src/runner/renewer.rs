//! Renews a claim from a thread of its own, so that a remote that hangs cannot delay the stop.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::task_watch::TaskWatch;
use crate::model::hint::step;
use crate::model::{Action, Error, ErrorCode, Id, Result, Time, Ttl};
use crate::operation::context::Context;
use crate::operation::definition::Operation;
use crate::operation::write::ActorArgs;
use crate::ops::everyday::claim;
use crate::services::grant_claim::{ClaimTerms, Granted, Ids};
use crate::sys::Silent;

/// The seconds between two fetches that check whether the claim has been taken away or the task
/// stopped. Together with the time that the command gets to end, that stays under 30.
const CHECK_EVERY: i64 = 20;
const RETRY_EVERY: Duration = Duration::from_secs(2);

/// A handle to the background thread that keeps one claim alive, and watches for a person stopping
/// its task. Dropping the handle ends the thread.
pub struct ClaimRenewer {
    id: Id,
    state: Arc<Mutex<RenewalState>>,
    /// What a person has done that ends the attempt.
    interruption: Arc<OnceLock<String>>,
    /// The sending end of a channel that the thread waits on. Dropping it ends the thread.
    _alive: Sender<()>,
}

/// What the renewing thread last learned about the claim.
#[derive(Clone)]
enum RenewalState {
    /// The claim lasts until this time. The error is from the last renewal or check, if that
    /// failed.
    Until(Time, Option<Error>),
    /// The claim was taken away, as the error says.
    Lost(Error),
    /// The command released the claim itself.
    GivenUp,
}

impl ClaimRenewer {
    /// Starts a thread that renews the claim whenever half of `ttl` or less is left. Between
    /// renewals it checks that the claim is still ours, and that nobody has stopped or edited the
    /// task.
    pub fn start(cx: &Context, claim: &Granted, ttl: Ttl, actor: ActorArgs) -> Self {
        let state = Arc::new(Mutex::new(RenewalState::Until(claim.expires_at, None)));
        let (alive, ended) = mpsc::channel();
        let mut invocation = cx.invocation.clone();
        let shared_state = state.clone();
        let id = claim.id.clone();
        let mut claim = claim.clone();
        invocation.progress = Arc::new(Silent);
        invocation.options.attended = false;
        let renewal = claim::Request {
            ids: Ids::one(&id),
            terms: ClaimTerms { ttl_minutes: Some(ttl), ..ClaimTerms::default() },
            files: Vec::new(),
            acting: actor,
        };
        let interruption = Arc::new(OnceLock::new());
        let noticed = interruption.clone();
        let granted = claim.clone();
        let watch = cx.peek().and_then(|ledger| TaskWatch::begin(&ledger, &id)).ok();
        let mut checked_at = cx.now();
        std::thread::spawn(move || {
            let mut pause = Duration::ZERO;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let now = Time::now(&*invocation.clock);
                let is_due = claim.expires_at.since(now) <= ttl.seconds() / 2;
                pause = Duration::from_millis(100);
                if !is_due && now.since(checked_at) < CHECK_EVERY {
                    continue;
                }
                checked_at = now;
                let kept = invocation.open().and_then(|cx| {
                    if is_due {
                        claim = renewal.run(&cx)?.outcome.first;
                    } else {
                        reread_expiry(&cx, &mut claim, now)?;
                    }
                    Ok(())
                });
                let find_interruption = || {
                    let watch = watch.as_ref()?;
                    let cx = invocation.open().ok()?;
                    let ledger = cx.peek().ok()?;
                    watch.interruption(&ledger, &granted).ok()?
                };
                if kept.is_ok()
                    && let Some(cause) = find_interruption()
                {
                    let _ = noticed.set(cause);
                }
                let state = match kept {
                    Ok(()) => RenewalState::Until(claim.expires_at, None),
                    Err(error) if error.code != ErrorCode::ClaimLost => {
                        RenewalState::Until(claim.expires_at, Some(error))
                    }
                    Err(_)
                        if invocation.open().is_ok_and(|cx| own_release(&cx, &claim).is_some()) =>
                    {
                        RenewalState::GivenUp
                    }
                    Err(error) => RenewalState::Lost(error),
                };
                *shared_state.lock().unwrap_or_else(PoisonError::into_inner) = state.clone();
                match state {
                    RenewalState::Until(_, None) => {}
                    RenewalState::Until(_, Some(_)) => pause = RETRY_EVERY,
                    RenewalState::Lost(_) | RenewalState::GivenUp => return,
                }
            }
        });
        Self { id, state, interruption, _alive: alive }
    }

    /// Returns why a person has ended the attempt, if one has.
    pub fn interruption(&self) -> Option<&str> {
        self.interruption.get().map(String::as_str)
    }

    /// Fails if a person has ended the attempt, or if the claim is lost or will have expired by
    /// `until`.
    pub fn may_go_on(&self, until: Time) -> Result<()> {
        match self.interruption() {
            Some(cause) => Err(Error::new(ErrorCode::Cancelled, cause, "")),
            None => self.check(until),
        }
    }

    /// Fails if the claim is lost, or will have expired by `time`.
    pub fn check(&self, time: Time) -> Result<()> {
        match self.state.lock().unwrap_or_else(PoisonError::into_inner).clone() {
            RenewalState::Lost(error) => Err(error),
            RenewalState::Until(expiry, cause) if expiry <= time => {
                let cause = cause.map_or(String::new(), |error| format!(" ({error})"));
                let message =
                    format!("the claim on {} could not be renewed before {expiry}{cause}", self.id);
                Err(Error::new(ErrorCode::ClaimLost, message, step("log").on(&self.id))
                    .with("id", &self.id))
            }
            RenewalState::Until(..) | RenewalState::GivenUp => Ok(()),
        }
    }
}

/// Fetches the ledger and updates the claim's expiry, since the command may have renewed the claim
/// for another length of time. Fails if the claim's token is no longer the current one.
fn reread_expiry(cx: &Context, claim: &mut Granted, now: Time) -> Result<()> {
    let slot = cx.read_current()?.slot(&claim.id, now)?;
    slot.check_token(&claim.id, claim.token)?;
    if let Some(live) = slot.live() {
        claim.expires_at = live.expires_at;
    }
    Ok(())
}

/// Returns the action that ended this claim, if its holder ended it or its work was merged. Returns
/// None if the claim has not ended, or someone else ended it.
pub fn own_release(cx: &Context, claim: &Granted) -> Option<Action> {
    let snapshot = cx.peek().ok()?;
    let events = snapshot.history().filter_map(|recorded| recorded.ok()?.info.event);
    let since = events.take_while(|event| event.sequence > claim.token);
    let ends_claim = |action: Action| action == Action::Claim || action.ends_claim();
    let ending = since
        .filter(|event| {
            event.ids.contains(&claim.id) && event.action.known().is_some_and(ends_claim)
        })
        .last()?;
    let is_own =
        ending.action != Action::Claim && !ending.forced && ending.agent.name == claim.agent_id;
    ending.action.known().filter(|action| is_own || *action == Action::Merge)
}

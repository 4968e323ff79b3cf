//! Renews a claim from a thread of its own, so that a remote that hangs cannot delay the stop.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use super::steering::Watch;
use crate::model::hint::step;
use crate::model::{Action, Error, ErrorCode, Id, Result, Time, Ttl};
use crate::operation::context::Context;
use crate::operation::definition::Operation;
use crate::operation::write::ActorArgs;
use crate::ops::everyday::claim;
use crate::services::grant_claim::{ClaimTerms, Granted, Ids};
use crate::sys::Silent;

/// How many seconds pass between two looks, by a fetch, at whether the claim has been taken away or
/// the task stopped. With the command's time to end, that stays under 30.
const LOOK_EVERY: i64 = 20;
const RETRY_EVERY: Duration = Duration::from_secs(2);

pub struct ClaimRenewer {
    id: Id,
    lease: Arc<Mutex<RenewalState>>,
    /// What a person has done that ends the attempt.
    interruption: Arc<OnceLock<String>>,
    /// Dropping it ends the thread.
    _alive: Sender<()>,
}

#[derive(Clone)]
enum RenewalState {
    Until(Time, Option<Error>),
    Lost(Error),
    /// The command released the claim itself.
    GivenUp,
}

impl ClaimRenewer {
    pub fn start(cx: &Context, claim: &Granted, ttl: Ttl, acting: ActorArgs) -> Self {
        let lease = Arc::new(Mutex::new(RenewalState::Until(claim.expires_at, None)));
        let (alive, ended) = mpsc::channel();
        let (mut setup, shared, mut claim, id) =
            (cx.invocation.clone(), lease.clone(), claim.clone(), claim.id.clone());
        setup.progress = Arc::new(Silent);
        setup.options.attended = false;
        let renewal = claim::Request {
            ids: Ids::one(&id),
            terms: ClaimTerms { ttl_minutes: Some(ttl), ..ClaimTerms::default() },
            files: Vec::new(),
            acting,
        };
        let interruption = Arc::new(OnceLock::new());
        let noticed = interruption.clone();
        let granted = claim.clone();
        let watch = cx.peek().and_then(|ledger| Watch::begin(&ledger, &id)).ok();
        let mut looked = cx.now();
        std::thread::spawn(move || {
            let mut pause = Duration::ZERO;
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let now = Time::now(&*setup.clock);
                let is_due = claim.expires_at.since(now) <= ttl.seconds() / 2;
                pause = Duration::from_millis(100);
                if !is_due && now.since(looked) < LOOK_EVERY {
                    continue;
                }
                looked = now;
                let kept = setup.open().and_then(|cx| match is_due {
                    true => renewal.run(&cx).map(|renewed| claim = renewed.outcome.first),
                    false => {
                        // The command may have renewed it, for another length of time.
                        let slot = cx.read_current()?.slot(&claim.id, now)?;
                        slot.check_token(&claim.id, claim.token)?;
                        if let Some(held) = slot.live() {
                            claim.expires_at = held.expires_at;
                        }
                        Ok(())
                    }
                });
                let look = || {
                    watch.as_ref()?.interruption(&setup.open().ok()?.peek().ok()?, &granted).ok()?
                };
                if let Some(cause) = kept.as_ref().ok().and_then(|()| look()) {
                    let _ = noticed.set(cause);
                }
                let lease = match kept {
                    Ok(()) => RenewalState::Until(claim.expires_at, None),
                    Err(error) if error.code != ErrorCode::ClaimLost => {
                        RenewalState::Until(claim.expires_at, Some(error))
                    }
                    Err(_) if setup.open().is_ok_and(|cx| own_release(&cx, &claim).is_some()) => {
                        RenewalState::GivenUp
                    }
                    Err(error) => RenewalState::Lost(error),
                };
                *shared.lock().unwrap_or_else(PoisonError::into_inner) = lease.clone();
                match lease {
                    RenewalState::Until(_, None) => {}
                    RenewalState::Until(_, Some(_)) => pause = RETRY_EVERY,
                    RenewalState::Lost(_) | RenewalState::GivenUp => return,
                }
            }
        });
        Self { id, lease, interruption, _alive: alive }
    }

    /// Returns why a person has ended the attempt, if one has.
    pub fn interruption(&self) -> Option<&str> {
        self.interruption.get().map(String::as_str)
    }

    /// Fails if a person has ended the attempt, or as `check` does.
    pub fn may_go_on(&self, until: Time) -> Result<()> {
        match self.interruption() {
            Some(cause) => Err(Error::new(ErrorCode::Cancelled, cause, "")),
            None => self.check(until),
        }
    }

    /// Fails if the claim is lost, or will have expired by `time`.
    pub fn check(&self, time: Time) -> Result<()> {
        match self.lease.lock().unwrap_or_else(PoisonError::into_inner).clone() {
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

/// What ended this claim, if that was its holder or the merge of its work.
pub fn own_release(cx: &Context, claim: &Granted) -> Option<Action> {
    let snapshot = cx.peek().ok()?;
    let events = snapshot.history().filter_map(|recorded| recorded.ok()?.revision.event);
    let since = events.take_while(|event| event.sequence > claim.token);
    let ends_it = |action: Action| action == Action::Claim || action.ends_claim();
    let ending = since
        .filter(|event| event.ids.contains(&claim.id) && event.action.known().is_some_and(ends_it))
        .last()?;
    let is_own =
        ending.action != Action::Claim && !ending.forced && ending.agent.name == claim.agent_id;
    ending.action.known().filter(|action| is_own || *action == Action::Merge)
}

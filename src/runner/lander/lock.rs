//! The lock that lets one lander test at a time. It only saves work: what makes a landing safe is
//! that its push fails if the target or the ledger has moved.

use std::time::Duration;

use crate::model::{Time, Ttl};
use crate::operation::prelude::*;
use crate::runner::renewer::ClaimRenewer;
use crate::services::grant_claim::{self, ClaimTerms, Granted};
use crate::sys::FileLock;

/// A lander that lives renews its claim sooner than this.
const SILENCE: Duration = Duration::from_secs(45);

pub struct QueueLock<'c> {
    cx: &'c Context,
    acting: ActorArgs,
    /// The landers of one clone share a worktree.
    lock: Option<FileLock>,
    claim: Option<(Granted, ClaimRenewer)>,
    /// The expiry of another's claim, and when we first saw that.
    awaited: Option<(Time, Duration)>,
}

impl<'c> QueueLock<'c> {
    pub fn new(cx: &'c Context, acting: ActorArgs) -> Self {
        Self { cx, acting, lock: None, claim: None, awaited: None }
    }

    /// Takes only the lock that the landers of this clone share. Returns whether we have it.
    pub fn take_in_clone(&mut self) -> Result<bool> {
        if self.lock.is_none() {
            self.lock = self.cx.repo().shared_state().try_lock("land.lock")?;
        }
        Ok(self.lock.is_some())
    }

    /// Takes the lock among all clones. The inner error says who has it.
    pub fn take(&mut self) -> Result<Result<(), String>> {
        let cx = self.cx;
        if !self.take_in_clone()? {
            return Ok(Err("another lander in this clone is at work".into()));
        } else if self.claim.is_some() {
            return Ok(Ok(()));
        }
        let id = Id::land_queue();
        let ttl = Ttl::try_from(1)?;
        let terms = ClaimTerms { ttl_minutes: Some(ttl), ..ClaimTerms::default() };
        let written = cx.write(&self.acting, None, |w| {
            if let Some(held) = w.slot(&id)?.live().filter(|held| !held.answers_to(&w.who())) {
                return Ok(Change::nothing(Err(held.clone())));
            }
            let (claim, granted) = grant_claim::grant(w, &id, &terms)?;
            let subject = format!("claim {id} for {}", w.who().name);
            let action = if granted.renewed { Action::Renew } else { Action::Claim };
            Ok(Change::granting(action, subject, vec![claim], Ok(granted)))
        })?;
        match written.answer {
            Ok(claim) => {
                let acting = ActorArgs { token: Some(claim.token), ..self.acting.clone() };
                let renewer = ClaimRenewer::start(cx, &claim, ttl, acting);
                self.claim = Some((claim, renewer));
            }
            Err(held) if !self.has_gone_silent(held.expires_at) => {
                return Ok(Err(format!("{} is testing", held.agent_id)));
            }
            Err(_) => {}
        }
        Ok(Ok(()))
    }

    fn has_gone_silent(&mut self, expiry: Time) -> bool {
        let now = self.cx.store.clock.uptime();
        self.awaited.take_if(|(seen, _)| *seen != expiry);
        now - self.awaited.get_or_insert((expiry, now)).1 > SILENCE
    }

    /// If this fails, the claim soon expires.
    pub fn give_up(&mut self) {
        if let Some((Granted { id, token, .. }, _)) = self.claim.take() {
            let acting = ActorArgs { token: Some(token), ..self.acting.clone() };
            let _ = self.cx.write(&acting, Some(&id), |w| {
                w.tx.end_claim(&id);
                Ok(Change::new(Action::Release, format!("release {id} by {}", w.who().name), ()))
            });
        }
        self.lock = None;
    }
}

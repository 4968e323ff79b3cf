//! The lock that lets one lander test at a time. It only saves work: what makes a landing safe is
//! that its push fails if the target or the ledger has moved.

use std::time::Duration;

use crate::model::{Time, Ttl};
use crate::operation::prelude::*;
use crate::runner::renewer::ClaimRenewer;
use crate::services::grant_claim::{self, ClaimTerms, Granted};
use crate::sys::FileLock;

/// How long another lander's claim may go unrenewed before it is ignored. A live lander renews its
/// claim sooner.
const SILENCE: Duration = Duration::from_secs(45);

/// The right to test and land: a file lock within this clone, and a claim on the landing queue
/// among all clones.
pub struct LanderLock<'c> {
    cx: &'c Context,
    actor: ActorArgs,
    /// The file lock among the landers of one clone, which share a worktree.
    lock: Option<FileLock>,
    claim: Option<(Granted, ClaimRenewer)>,
    /// The expiry of another lander's claim, and the clock's uptime when that expiry was first
    /// seen.
    awaited: Option<(Time, Duration)>,
}

impl<'c> LanderLock<'c> {
    pub fn new(cx: &'c Context, actor: ActorArgs) -> Self {
        Self { cx, actor, lock: None, claim: None, awaited: None }
    }

    /// Takes only the lock that the landers of this clone share. Returns whether we have it.
    pub fn take_in_clone(&mut self) -> Result<bool> {
        if self.lock.is_none() {
            self.lock = self.cx.repo().shared_state().try_lock("land.lock")?;
        }
        Ok(self.lock.is_some())
    }

    /// Takes the clone's file lock, and then the claim on the landing queue. The inner error says
    /// who else has the lock. If another lander has stopped renewing its claim, this succeeds
    /// without the claim.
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
        let written = cx.write(&self.actor, None, |edit| {
            if let Some(other_claim) = edit
                .slot_before(&id)?
                .live()
                .filter(|other_claim| !other_claim.is_controlled_by(&edit.who()))
            {
                return Ok(Change::nothing(Err(other_claim.clone())));
            }
            let (claim, granted) = grant_claim::grant(edit, &id, &terms)?;
            let subject = format!("claim {id} for {}", edit.who().name);
            let action = if granted.renewed { Action::Renew } else { Action::Claim };
            Ok(Change::granting(action, subject, vec![claim], Ok(granted)))
        })?;
        match written.answer {
            Ok(claim) => {
                let actor = ActorArgs { token: Some(claim.token), ..self.actor.clone() };
                let renewer = ClaimRenewer::start(cx, &claim, ttl, actor);
                self.claim = Some((claim, renewer));
            }
            Err(other_claim) if !self.has_gone_silent(other_claim.expires_at) => {
                return Ok(Err(format!("{} is testing", other_claim.agent_id)));
            }
            Err(_) => {}
        }
        Ok(Ok(()))
    }

    /// Whether another lander's claim has kept this same expiry for longer than `SILENCE`, so that
    /// the lander is probably dead.
    fn has_gone_silent(&mut self, expiry: Time) -> bool {
        let now = self.cx.store.clock.uptime();
        self.awaited.take_if(|(seen, _)| *seen != expiry);
        let (_, first_seen) = *self.awaited.get_or_insert((expiry, now));
        now - first_seen > SILENCE
    }

    /// Releases the claim and the file lock. A failure is ignored, since the claim soon expires.
    pub fn release(&mut self) {
        if let Some((Granted { id, token, .. }, _)) = self.claim.take() {
            let actor = ActorArgs { token: Some(token), ..self.actor.clone() };
            let _ = self.cx.write(&actor, Some(&id), |edit| {
                edit.tx.end_claim(&id);
                Ok(Change::new(Action::Release, format!("release {id} by {}", edit.who().name), ()))
            });
        }
        self.lock = None;
    }
}

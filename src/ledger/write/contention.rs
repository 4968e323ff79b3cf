//! Chooses what a writer does when other clones compete for the remote: push, make an offer, or
//! wait. It also tracks the writer's own offer.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::offers::{self, FetchedOffers};
use super::request::WriteRequest;
use crate::git::{Advertisement, Push};
use crate::ledger::home::OFFER_REFS;
use crate::ledger::mirror::Mirror;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::transport::{Fetched, OfferRef, Wanted};
use crate::model::time::DAY;
use crate::model::{Result, Time};
use crate::plan::rules::LedgerView;
use crate::sys::Deadline;

/// The state file that holds the `LastSeenOffers`.
const FILE: &str = "crowd.json";
/// For how long after we saw offers waiting we assume that others still wait.
const RECENT_MILLIS: i64 = 3000;
/// For how many seconds a host that refused to delete an offer is assumed to do so again.
const REFUSAL_LIFETIME: i64 = 7 * DAY;
/// The number of offers at which a host that does not delete them gets no more.
const MOST_UNDELETABLE: usize = 20;
/// The time that the carrier whose turn it is may need to decide, on top of its fetch and its push.
const TIME_TO_DECIDE: Duration = Duration::from_millis(500);

/// What a writer should do next.
#[derive(Clone, Copy, PartialEq)]
pub enum NextStep {
    /// Decide a batch, and push it.
    Push,
    /// Fetch first, since there are offers that this clone has not read.
    FetchOffers,
    /// Make an offer, since we have lost a race.
    Offer,
    /// Make an offer, but only because others waited a moment ago. They may be gone, so this
    /// clone's other writers stay in its queue until we have found out.
    Probe,
    /// Wait, since an older offer's owner is to push, and to carry ours.
    Wait,
}

/// What this clone's last fetch or push showed of the remote's offers, saved for its next writer.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct LastSeenOffers {
    /// When other writers' offers were last seen waiting.
    waiting_at_millis: Option<i64>,
    /// Whether the remote advertised offers that this clone has not fetched.
    has_unread: bool,
    /// The names of the offers that we leave alone, and need not fetch again.
    ignored: Vec<String>,
    /// When the host last refused to delete an offer.
    refused_to_delete_at: Option<Time>,
}

impl LastSeenOffers {
    /// Loads the state file. If it is missing or damaged, nothing has been seen.
    fn read(store: &Store) -> Self {
        serde_json::from_slice(&store.release_state().read(FILE).unwrap_or_default())
            .unwrap_or_default()
    }
}

/// Forgets what this clone last saw of the remote's offers, including that the host refused to
/// delete one. Call it when the host has deleted one after all.
pub fn forget_last_seen_offers(store: &Store) {
    let _ = std::fs::remove_file(store.release_state().path(FILE));
}

/// The result of trying to delete our own offer.
pub enum Withdrawal {
    /// The offer was gone already. Whoever deleted it moved the ledger too.
    WasGone,
    Deleted,
    /// The offer is still on the remote, or may yet arrive.
    Failed,
}

/// The offer that this write has made.
struct OwnOffer {
    offer_ref: OfferRef,
    request: WriteRequest,
    status: OfferStatus,
}

/// Whether our offer is on the remote, as far as we know.
#[derive(Clone, Copy, PartialEq)]
enum OfferStatus {
    /// Its push got no answer, and may arrive at any time.
    Unanswered,
    /// The remote accepted it, or the last fetch listed it.
    OnRemote,
    /// A fetch no longer lists it. That fetch may have missed the commit that took it.
    NoLongerListed,
    /// We deleted it ourselves, or it never got there.
    NotOnRemote,
}

/// One write's view of the offers on the remote, its own included.
pub struct OfferTracker<'s, 'r> {
    mirror: Mirror<'s, 'r>,
    /// Whether this write uses offers at all.
    is_on: bool,
    /// Whether the remote takes offers; false once it has refused ours. We can still carry those
    /// that it has.
    takes_offers: bool,
    /// Whether the remote has advertised atomic pushes, which carrying needs.
    is_known_atomic: bool,
    last_seen: LastSeenOffers,
    /// The offers that the last fetch brought.
    pub offers: FetchedOffers,
    own: Option<OwnOffer>,
    /// Whether another clone's push has beaten ours since we last offered or pushed with success.
    has_lost_race: bool,
    /// Whether we have waited for another writer in this clone, and reloaded what it saw.
    pub has_reloaded: bool,
    /// The oldest waiting offer, whose owner has the turn to push, and the uptime at which we first
    /// saw it as the oldest.
    oldest_offer: Option<(OfferRef, Duration)>,
    /// How long our offer took to push.
    pub round_trip: Duration,
}

impl<'s, 'r> OfferTracker<'s, 'r> {
    /// Creates the tracker for one write, from what this clone last saw. `is_on` says whether the
    /// write may use offers.
    pub fn new(mirror: Mirror<'s, 'r>, is_on: bool) -> Self {
        Self {
            mirror,
            is_on,
            takes_offers: true,
            is_known_atomic: false,
            last_seen: LastSeenOffers::read(mirror.store),
            offers: FetchedOffers::default(),
            own: None,
            has_lost_race: false,
            has_reloaded: false,
            oldest_offer: None,
            round_trip: Duration::ZERO,
        }
    }

    fn store(&self) -> &'s Store {
        self.mirror.store
    }

    /// Returns what a fetch should ask for: the offers too, if this write uses them.
    pub fn wanted(&self) -> Wanted {
        if self.is_on { Wanted::LedgerAndOffers } else { Wanted::Ledger }
    }

    /// Returns the status of our own offer, or None if we have made none.
    fn status(&self) -> Option<OfferStatus> {
        self.own.as_ref().map(|own| own.status)
    }

    /// Whether our offer is on the remote, as far as we know.
    pub fn is_offer_on_remote(&self) -> bool {
        self.status() == Some(OfferStatus::OnRemote)
    }

    /// Returns the request that we offered, even if that offer is gone.
    pub fn own_request(&self) -> Option<&WriteRequest> {
        self.own.as_ref().map(|own| &own.request)
    }

    /// Whether we can make an offer after a lost race, in place of backing off and racing again.
    pub fn can_offer(&self) -> bool {
        let is_in_time =
            self.own_request().is_none_or(|own| own.stamp.deadline >= self.store().now());
        self.is_on
            && self.takes_offers
            && (self.may_delete() || self.last_seen.ignored.len() < MOST_UNDELETABLE)
            && (self.is_known_atomic || self.saw_others_recently())
            && self.status() != Some(OfferStatus::Unanswered)
            && is_in_time
    }

    /// Whether the host lets us delete offers, as carrying one does. Where it does not, offers only
    /// ask for turns.
    pub fn may_delete(&self) -> bool {
        let is_recent = |at: Time| self.store().now().since(at) < REFUSAL_LIFETIME;
        !self.last_seen.refused_to_delete_at.is_some_and(is_recent)
    }

    /// Whether this clone saw other writers' offers waiting a moment ago.
    fn saw_others_recently(&self) -> bool {
        let now = self.store().clock.unix_millis();
        self.last_seen.waiting_at_millis.is_some_and(|at| now.abs_diff(at) < RECENT_MILLIS as u64)
    }

    /// Reloads what another writer in this clone has seen of the offers, while we waited for it.
    pub fn reload_last_seen(&mut self) {
        self.last_seen = LastSeenOffers::read(self.store());
        self.has_reloaded = true;
    }

    pub fn note_lost_race(&mut self) {
        self.has_lost_race = true;
    }

    /// Chooses this write's next step, from the state of its own offer and from what it knows of
    /// the others.
    pub fn next_step(&self, deadline: &Deadline) -> NextStep {
        // A writer whose offer was deleted tries a push of its own first, so that no carrier can
        // shut it out.
        let is_newcomer = self.own.is_none() && self.saw_others_recently();
        if self.is_offer_on_remote() {
            if self.is_our_turn(deadline) { NextStep::Push } else { NextStep::Wait }
        } else if self.can_offer() && self.has_lost_race {
            NextStep::Offer
        } else if self.can_offer() && is_newcomer {
            NextStep::Probe
        } else if self.is_on && self.last_seen.has_unread {
            NextStep::FetchOffers
        } else {
            NextStep::Push
        }
    }

    /// Whether we should push, although our offer is waiting. The oldest offer's owner pushes. If
    /// it does not, the others step in by rank: one, then two more, then four, so that many dead
    /// owners delay nobody for long. A writer also pushes when its deadline is near.
    fn is_our_turn(&self, deadline: &Deadline) -> bool {
        let own = self.own.as_ref().map(|own| &own.offer_ref);
        let rank = self.offers.waiting.iter().position(|offer| Some(&offer.offer_ref) == own);
        let Some(rank @ 1..) = rank else { return true };
        let Some((_, known_since)) = &self.oldest_offer else { return true };
        let turn_length = self.round_trip * 2 + TIME_TO_DECIDE;
        let has_waited_enough =
            self.store().clock.uptime() - *known_since > turn_length * (2 + rank.ilog2());
        has_waited_enough || deadline.left() < turn_length * 2
    }

    /// Pushes our request as an offer, and returns whether it now waits behind other offers. If we
    /// have offered before, that same commit goes out in place of `request`, so that the offer
    /// keeps its rank.
    pub fn offer(&mut self, request: WriteRequest, deadline: &Deadline) -> Result<bool> {
        let (at, request, before) = match self.own.take() {
            Some(own) => (own.offer_ref, own.request, own.status),
            None => (offers::write(self.store(), &request)?, request, OfferStatus::NotOnRemote),
        };
        tracing::debug!("offering our request as {}", at.name);
        let started = self.store().clock.uptime();
        let (answer, advertisement) = self.mirror.remote.send(&[at.creation()], deadline);
        self.round_trip = self.store().clock.uptime() - started;
        self.takes_offers = matches!(answer, Push::Accepted | Push::Unanswered(_));
        let status = match answer {
            Push::Accepted => OfferStatus::OnRemote,
            Push::Unanswered(_) => OfferStatus::Unanswered,
            Push::Stale | Push::Rejected(_) | Push::NotSent(_) => before,
        };
        self.own = Some(OwnOffer { offer_ref: at, request, status });
        self.has_lost_race = false;
        Ok(self.is_offer_on_remote()
            && advertisement.refs.iter().any(|name| self.may_be_waiting(name)))
    }

    /// Updates the state of our own offer and the list of the others from a fetch, and saves what
    /// it showed for this clone's next writer.
    pub fn note_fetch(&mut self, fetched: Fetched) -> Result<()> {
        if !self.is_on {
            return Ok(());
        }
        let store = self.store();
        let offers = fetched.offers.unwrap_or_default();
        if let Some(own) = &mut self.own {
            if offers.contains(&own.offer_ref) {
                own.status = OfferStatus::OnRemote;
            } else if own.status == OfferStatus::OnRemote {
                own.status = OfferStatus::NoLongerListed;
            }
        }
        let ledger = Snapshot::at(store, fetched.tip)?;
        self.is_on = offers::why_off(store, ledger.meta(), self.mirror.remote.home()).is_none();
        self.offers =
            FetchedOffers::read(store, &ledger, if self.is_on { offers } else { Vec::new() })?;

        let oldest = self.offers.waiting.first().map(|offer| &offer.offer_ref);
        if oldest != self.oldest_offer.as_ref().map(|(offer, _)| offer) {
            self.oldest_offer = oldest.map(|offer| (offer.clone(), store.clock.uptime()));
        }
        let undeletable = self.offers.leftover.iter().filter(|_| !self.may_delete());
        let ignored = self.offers.unreadable.iter().chain(undeletable);
        self.save_last_seen(LastSeenOffers {
            waiting_at_millis: self.others_wait().then(|| store.clock.unix_millis()),
            has_unread: false,
            ignored: ignored.map(|offer| offer.name.clone()).collect(),
            refused_to_delete_at: self.last_seen.refused_to_delete_at,
        });
        Ok(())
    }

    /// Whether a ref that the remote advertised is an offer that we do not ignore.
    fn may_be_waiting(&self, ref_name: &String) -> bool {
        ref_name.starts_with(OFFER_REFS) && !self.last_seen.ignored.contains(ref_name)
    }

    /// Whether the last fetch showed a waiting offer other than ours.
    fn others_wait(&self) -> bool {
        let own = self.own.as_ref().map(|own| &own.offer_ref);
        self.offers.waiting.iter().any(|offer| Some(&offer.offer_ref) != own)
    }

    /// Records whether the remote advertised atomic pushes. If it has none, offers are turned off.
    pub fn note_advertisement(&mut self, advertisement: &Advertisement) {
        self.is_known_atomic |= advertisement.is_atomic == Some(true);
        if advertisement.is_atomic == Some(false) {
            self.is_on = false;
            self.offers = FetchedOffers::default();
        }
    }

    /// Records that our push was accepted, and deleted these offers. It also notes whether the
    /// remote advertised others: a clone that keeps winning never fetches, so this is how it learns
    /// of offers.
    pub fn note_accepted_push(&mut self, advertisement: &Advertisement, deleted: &[OfferRef]) {
        self.offers.forget(deleted);
        if let Some(own) = self.own.as_mut().filter(|own| deleted.contains(&own.offer_ref)) {
            own.status = OfferStatus::NotOnRemote;
        }
        self.has_lost_race = false;
        let is_unread = |name: &String| {
            self.may_be_waiting(name) && !deleted.iter().any(|offer| offer.name == *name)
        };
        let has_unread = self.is_on && advertisement.refs.iter().any(is_unread);
        let waiting_at_millis = self.last_seen.waiting_at_millis.filter(|_| has_unread);
        self.save_last_seen(LastSeenOffers {
            waiting_at_millis,
            has_unread,
            ..self.last_seen.clone()
        });
    }

    /// Records that the host does not let us delete offers.
    pub fn note_refusal_to_delete(&mut self) {
        let refused_to_delete_at = Some(self.store().now());
        self.save_last_seen(LastSeenOffers { refused_to_delete_at, ..self.last_seen.clone() });
    }

    /// Replaces what was last seen of the offers, and saves it for this clone's next writer.
    fn save_last_seen(&mut self, last_seen: LastSeenOffers) {
        // A failure is ignored: without the file, the next writer only learns of the offers later.
        if last_seen != self.last_seen
            && let Ok(bytes) = serde_json::to_vec(&last_seen)
        {
            let _ = self.store().release_state().write(FILE, &bytes);
        }
        self.last_seen = last_seen;
    }

    /// Whether a carrier could have landed our request, or could yet.
    pub fn may_be_carried(&self) -> bool {
        self.status().is_some_and(|status| status != OfferStatus::NotOnRemote)
    }

    /// Deletes our offer from the remote, under a lease, in up to three tries.
    pub fn withdraw(&mut self, deadline: &Deadline) -> Withdrawal {
        const TRIES: usize = 3;
        let Some(own) = &self.own else { return Withdrawal::WasGone };
        if !self.may_delete() {
            return Withdrawal::Failed;
        }
        let mut refusals = 0;
        let mut may_have_deleted = false;
        for _ in 0..TRIES {
            match self.mirror.remote.send(&[own.offer_ref.deletion()], deadline).0 {
                Push::Accepted => return Withdrawal::Deleted,
                Push::Stale if own.status == OfferStatus::Unanswered => break,
                Push::Stale if may_have_deleted => return Withdrawal::Deleted,
                Push::Stale => return Withdrawal::WasGone,
                _ if deadline.has_passed() => break,
                Push::Rejected(_) => refusals += 1,
                Push::Unanswered(_) => may_have_deleted = true,
                Push::NotSent(_) => {}
            }
        }
        if refusals == TRIES {
            self.note_refusal_to_delete();
        }
        Withdrawal::Failed
    }
}

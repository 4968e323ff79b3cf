//! One writer among other clones' offers: whether to push, to offer, or to wait.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::offers::{self, Survey};
use super::request::Request;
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

const FILE: &str = "crowd.json";
/// For how long offers that were seen waiting count as a crowd.
const MEMORY_MILLIS: i64 = 3000;
/// For how long a host that refused to delete an offer is taken to do so again.
const MEMORY_OF_REFUSAL: i64 = 7 * DAY;
/// Such a host gets no more offers once it keeps this many.
const MOST_UNDELETABLE: usize = 20;
/// What the carrier whose turn it is may need to decide, on top of its fetch and its push.
const TIME_TO_THINK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Push,
    /// Fetch first, since there are offers that this clone has not read.
    Look,
    Offer,
    /// The same, but only because others waited a moment ago. They may be gone, so this clone's
    /// other writers stay in its queue until one has seen.
    Scout,
    /// An older offer's owner is to push, and to carry ours.
    Wait,
}

/// What this clone's last fetch or push showed, for its next writer.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Sighting {
    waiting_at_millis: Option<i64>,
    has_unread: bool,
    /// Offers that we leave alone, and need not fetch again.
    ignored: Vec<String>,
    refused_to_delete_at: Option<Time>,
}

impl Sighting {
    fn read(store: &Store) -> Self {
        serde_json::from_slice(&store.own_state().read(FILE).unwrap_or_default())
            .unwrap_or_default()
    }
}

/// For when the host has deleted an offer after all.
pub fn forget_sightings(store: &Store) {
    let _ = std::fs::remove_file(store.own_state().path(FILE));
}

/// What came of taking our offer back.
pub enum Withdrawal {
    /// Whoever deleted it moved the ledger too.
    WasGone,
    Deleted,
    /// It stands, or may yet arrive.
    Failed,
}

struct OwnOffer {
    at: OfferRef,
    request: Request,
    whereabouts: Whereabouts,
}

#[derive(Clone, Copy, PartialEq)]
enum Whereabouts {
    /// Its push got no answer, and may arrive at any time.
    Unheard,
    Standing,
    /// A fetch no longer lists it. That fetch may have missed the commit that took it.
    Gone,
    /// We deleted it ourselves, or it never got there.
    Void,
}

pub struct Crowd<'s, 'r> {
    mirror: Mirror<'s, 'r>,
    is_on: bool,
    /// False once the remote has refused an offer. We can still carry those that it has.
    takes_offers: bool,
    is_known_atomic: bool,
    sighting: Sighting,
    pub survey: Survey,
    own: Option<OwnOffer>,
    has_lost_race: bool,
    pub has_recalled: bool,
    /// Whose turn it is, and since when we have known.
    leader: Option<(OfferRef, Duration)>,
    /// How long our offer took to push.
    pub round_trip: Duration,
}

impl<'s, 'r> Crowd<'s, 'r> {
    pub fn new(mirror: Mirror<'s, 'r>, is_on: bool) -> Self {
        Self {
            mirror,
            is_on,
            takes_offers: true,
            is_known_atomic: false,
            sighting: Sighting::read(mirror.store),
            survey: Survey::default(),
            own: None,
            has_lost_race: false,
            has_recalled: false,
            leader: None,
            round_trip: Duration::ZERO,
        }
    }

    fn store(&self) -> &'s Store {
        self.mirror.store
    }

    pub fn wanted(&self) -> Wanted {
        if self.is_on { Wanted::LedgerAndOffers } else { Wanted::Ledger }
    }

    fn whereabouts(&self) -> Option<Whereabouts> {
        self.own.as_ref().map(|own| own.whereabouts)
    }

    pub fn is_standing(&self) -> bool {
        self.whereabouts() == Some(Whereabouts::Standing)
    }

    /// The request that we offered, even if that offer is gone.
    pub fn own_request(&self) -> Option<&Request> {
        self.own.as_ref().map(|own| &own.request)
    }

    /// Whether offers are the way to settle a lost race.
    pub fn is_open(&self) -> bool {
        let is_in_time =
            self.own_request().is_none_or(|own| own.stamp.deadline >= self.store().now());
        self.is_on
            && self.takes_offers
            && (self.may_delete() || self.sighting.ignored.len() < MOST_UNDELETABLE)
            && (self.is_known_atomic || self.knows_of_waiting())
            && self.whereabouts() != Some(Whereabouts::Unheard)
            && is_in_time
    }

    /// Carrying an offer deletes it. Where the host forbids that, offers only ask for turns.
    pub fn may_delete(&self) -> bool {
        let is_recent = |at: Time| self.store().now().since(at) < MEMORY_OF_REFUSAL;
        !self.sighting.refused_to_delete_at.is_some_and(is_recent)
    }

    fn knows_of_waiting(&self) -> bool {
        let now = self.store().clock.unix_millis();
        self.sighting.waiting_at_millis.is_some_and(|at| now.abs_diff(at) < MEMORY_MILLIS as u64)
    }

    /// Takes in what another writer in this clone has seen, while we waited for it.
    pub fn recall(&mut self) {
        self.sighting = Sighting::read(self.store());
        self.has_recalled = true;
    }

    pub fn note_lost_race(&mut self) {
        self.has_lost_race = true;
    }

    pub fn part(&self, deadline: &Deadline) -> Part {
        // One whose offer was deleted tries for itself first, so that no carrier can shut it out.
        let is_newcomer = self.own.is_none() && self.knows_of_waiting();
        if self.is_standing() {
            if self.is_our_turn(deadline) { Part::Push } else { Part::Wait }
        } else if self.is_open() && self.has_lost_race {
            Part::Offer
        } else if self.is_open() && is_newcomer {
            Part::Scout
        } else if self.is_on && self.sighting.has_unread {
            Part::Look
        } else {
            Part::Push
        }
    }

    /// The oldest offer's owner pushes. If it does not, the others step in by rank: one, then two
    /// more, then four, so that many dead owners hold nobody up for long.
    fn is_our_turn(&self, deadline: &Deadline) -> bool {
        let own = self.own.as_ref().map(|own| &own.at);
        let rank = self.survey.waiting.iter().position(|offer| Some(&offer.at) == own);
        let (Some(rank @ 1..), Some((_, known_since))) = (rank, &self.leader) else { return true };
        let turn = self.round_trip * 2 + TIME_TO_THINK;
        let has_waited_enough =
            self.store().clock.uptime() - *known_since > turn * (2 + rank.ilog2());
        has_waited_enough || deadline.left() < turn * 2
    }

    /// The same commit goes out each time, so an offer that is made again keeps its rank. Returns
    /// whether it stands behind others.
    pub fn offer(&mut self, request: Request, deadline: &Deadline) -> Result<bool> {
        let (at, request, before) = match self.own.take() {
            Some(own) => (own.at, own.request, own.whereabouts),
            None => (offers::write(self.store(), &request)?, request, Whereabouts::Void),
        };
        tracing::debug!("offering our request as {}", at.name);
        let started = self.store().clock.uptime();
        let (answer, advertisement) = self.mirror.remote.send(&[at.creation()], deadline);
        self.round_trip = self.store().clock.uptime() - started;
        self.takes_offers = matches!(answer, Push::Accepted | Push::Unanswered(_));
        let whereabouts = match answer {
            Push::Accepted => Whereabouts::Standing,
            Push::Unanswered(_) => Whereabouts::Unheard,
            Push::Stale | Push::Rejected(_) | Push::NotSent(_) => before,
        };
        self.own = Some(OwnOffer { at, request, whereabouts });
        self.has_lost_race = false;
        Ok(self.is_standing() && advertisement.refs.iter().any(|name| self.may_be_waiting(name)))
    }

    /// Takes in what a fetch brought.
    pub fn saw(&mut self, fetched: Fetched) -> Result<()> {
        if !self.is_on {
            return Ok(());
        }
        let store = self.store();
        let offers = fetched.offers.unwrap_or_default();
        if let Some(own) = &mut self.own {
            if offers.contains(&own.at) {
                own.whereabouts = Whereabouts::Standing;
            } else if own.whereabouts == Whereabouts::Standing {
                own.whereabouts = Whereabouts::Gone;
            }
        }
        let ledger = Snapshot::at(store, fetched.tip)?;
        self.is_on = offers::why_off(store, ledger.meta(), self.mirror.remote.home()).is_none();
        self.survey = Survey::of(store, &ledger, if self.is_on { offers } else { Vec::new() })?;

        let oldest = self.survey.waiting.first().map(|offer| &offer.at);
        if oldest != self.leader.as_ref().map(|(offer, _)| offer) {
            self.leader = oldest.map(|offer| (offer.clone(), store.clock.uptime()));
        }
        let undeletable = self.survey.leftover.iter().filter(|_| !self.may_delete());
        let ignored = self.survey.unreadable.iter().chain(undeletable);
        self.remember(Sighting {
            waiting_at_millis: self.others_wait().then(|| store.clock.unix_millis()),
            has_unread: false,
            ignored: ignored.map(|offer| offer.name.clone()).collect(),
            refused_to_delete_at: self.sighting.refused_to_delete_at,
        });
        Ok(())
    }

    fn may_be_waiting(&self, ref_name: &String) -> bool {
        ref_name.starts_with(OFFER_REFS) && !self.sighting.ignored.contains(ref_name)
    }

    fn others_wait(&self) -> bool {
        let own = self.own.as_ref().map(|own| &own.at);
        self.survey.waiting.iter().any(|offer| Some(&offer.at) != own)
    }

    /// Takes in what a remote said at the start of a push.
    pub fn heard(&mut self, advertisement: &Advertisement) {
        self.is_known_atomic |= advertisement.is_atomic == Some(true);
        if advertisement.is_atomic == Some(false) {
            self.is_on = false;
            self.survey = Survey::default();
        }
    }

    /// A clone that keeps winning never fetches, so this is how it learns of offers.
    pub fn won(&mut self, advertisement: &Advertisement, deleted: &[OfferRef]) {
        self.survey.forget(deleted);
        if let Some(own) = self.own.as_mut().filter(|own| deleted.contains(&own.at)) {
            own.whereabouts = Whereabouts::Void;
        }
        self.has_lost_race = false;
        let is_unread = |name: &String| {
            self.may_be_waiting(name) && !deleted.iter().any(|offer| offer.name == *name)
        };
        let has_unread = self.is_on && advertisement.refs.iter().any(is_unread);
        let waiting_at_millis = self.sighting.waiting_at_millis.filter(|_| has_unread);
        self.remember(Sighting { waiting_at_millis, has_unread, ..self.sighting.clone() });
    }

    pub fn note_refusal_to_delete(&mut self) {
        let refused_to_delete_at = Some(self.store().now());
        self.remember(Sighting { refused_to_delete_at, ..self.sighting.clone() });
    }

    fn remember(&mut self, sighting: Sighting) {
        // Without the file, the next writer only finds out later.
        if sighting != self.sighting
            && let Ok(bytes) = serde_json::to_vec(&sighting)
        {
            let _ = self.store().own_state().write(FILE, &bytes);
        }
        self.sighting = sighting;
    }

    /// Whether a carrier could have landed our request, or could yet.
    pub fn is_exposed(&self) -> bool {
        self.whereabouts().is_some_and(|whereabouts| whereabouts != Whereabouts::Void)
    }

    /// Deletes our offer under a lease.
    pub fn withdraw(&mut self, deadline: &Deadline) -> Withdrawal {
        const TRIES: usize = 3;
        let Some(own) = &self.own else { return Withdrawal::WasGone };
        if !self.may_delete() {
            return Withdrawal::Failed;
        }
        let mut refusals = 0;
        let mut may_have_deleted = false;
        for _ in 0..TRIES {
            match self.mirror.remote.send(&[own.at.deletion()], deadline).0 {
                Push::Accepted => return Withdrawal::Deleted,
                Push::Stale if own.whereabouts == Whereabouts::Unheard => break,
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

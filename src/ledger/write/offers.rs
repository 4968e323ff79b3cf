//! Writes, reads and checks offers: requests that wait on the remote, for whoever pushes next. Each
//! is a commit with no files, whose message ends in the request. Anyone who can push may have made
//! one.

use super::request::{LONGEST_LIFE, MAX_REQUEST_BYTES, RequestStamp, WriteRequest};
use super::transaction::Author;
use crate::git::{ObjectId, commit_signing, gc};
use crate::ledger::history::events_since;
use crate::ledger::home::Home;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::transport::OfferRef;
use crate::model::time::{ASSUMED_SKEW, HOUR, INTOLERABLE_SKEW};
use crate::model::{Action, Error, Event, Format, Meta, Result, Time};
use crate::plan::rules::LedgerView;

const MAX_OFFER_BYTES: usize = MAX_REQUEST_BYTES + (4 << 10);
/// The most offers that one push carries, and the most leftover ones that it deletes.
pub const MOST_IN_A_PUSH: usize = 100;
/// How many commits old a request may be. Nobody looks further back to see whether it has landed
/// already.
pub const MOST_COMMITS_BEHIND: u64 = 5000;

/// Returns why the ledger may have no offers, or None if it may have them.
pub fn why_ledger_has_none(meta: &Meta, home: Home) -> Option<&'static str> {
    match home {
        Home::Branch => Some("they would bypass the branch's protection"),
        Home::Ref if meta.format == Format::One => Some("the ledger is in format 1"),
        Home::Ref if !meta.settings().offers() => Some("the setting `offers` is false"),
        Home::Ref => None,
    }
}

/// Returns why this clone may not make or carry offers, or None if it may.
pub fn why_off(store: &Store, meta: &Meta, home: Home) -> Option<&'static str> {
    let signs = commit_signing::is_on(&store.repo).then_some("this clone signs its commits");
    why_ledger_has_none(meta, home).or(signs)
}

/// Stores the commit of an offer for a request, and returns the ref to push it to.
pub fn write(store: &Store, request: &WriteRequest) -> Result<OfferRef> {
    let message = format!("offer of {}\n\n{}\n", request.author.agent.name, request.render());
    let now = store.now();
    let id = store.objects().write_message(&message, &request.person, now)?;
    gc::store_objects(&store.repo)?;
    Ok(OfferRef::new(&request.author.operation, id))
}

/// An offer whose owner may be waiting.
#[derive(Clone)]
pub struct Offer {
    /// The offer's ref.
    pub offer_ref: OfferRef,
    pub stamp: RequestStamp,
    /// The request, or None unless we understand all of it.
    pub request: Option<WriteRequest>,
}

impl Offer {
    /// Whether an event ends this offer: it is the offer's own operation, or the settlement by
    /// which its owner gave up.
    fn is_ended_by(&self, event: &Event) -> bool {
        let is_given_up = |request: &WriteRequest| {
            event.action == Action::Settle
                && event.sequence > request.stamp.since
                && event.agent == request.author.agent
        };
        event.operation == self.offer_ref.operation()
            || self.request.as_ref().is_some_and(is_given_up)
    }
}

/// The offers that a fetch brought, sorted by what is to be done with them.
#[derive(Default)]
pub struct FetchedOffers {
    /// The offers that may still be carried or given a turn, oldest first.
    pub waiting: Vec<Offer>,
    /// The refs that are past their deadlines, have landed already, or are no offers at all. They
    /// are only deleted.
    pub leftover: Vec<OfferRef>,
    /// The offers that we cannot read, and that are too new to delete, since a newer forgeplan may
    /// be able to read them.
    pub unreadable: Vec<OfferRef>,
}

impl FetchedOffers {
    /// Reads the fetched offers, and sorts them into waiting, leftover and unreadable ones, as of
    /// `ledger`.
    pub fn read(store: &Store, ledger: &Snapshot, refs: Vec<OfferRef>) -> Result<Self> {
        let now = store.now();
        let sequence = ledger.sequence()?;
        let mut offers = Self::default();
        for at in refs {
            let Some((made_at, text)) = read_offer(store, at.id)? else {
                offers.leftover.push(at);
                continue;
            };
            match serde_json::from_str::<RequestStamp>(&text) {
                Ok(stamp) if is_current(&stamp, now.plus(-ASSUMED_SKEW), sequence) => {
                    let mut request = WriteRequest::parse(&text, at.operation());
                    // An offer just past its deadline may only come from a clock that is behind. We
                    // do not decide it, but it keeps its turn.
                    if let Some(late) = request.as_mut().filter(|_| stamp.deadline < now) {
                        late.what = None;
                    }
                    offers.waiting.push(Offer { offer_ref: at, stamp, request });
                }
                Err(_) if now.since(made_at).abs() < HOUR => offers.unreadable.push(at),
                _ => offers.leftover.push(at),
            }
        }

        offers
            .waiting
            .sort_by(|a, b| (a.stamp, &a.offer_ref.name).cmp(&(b.stamp, &b.offer_ref.name)));
        let since = offers.waiting.first().map_or(sequence, |oldest| oldest.stamp.since);
        let later = events_since(store.objects(), ledger.tip(), since)?;
        let is_over = |offer: &mut Offer| later.iter().any(|(_, event)| offer.is_ended_by(event));
        let done = offers.waiting.extract_if(.., is_over);
        offers.leftover.extend(done.map(|offer| offer.offer_ref));
        Ok(offers)
    }

    /// Returns the offers that, as far as we can tell, nobody waits for.
    pub fn idle(&self) -> impl Iterator<Item = &OfferRef> {
        self.leftover.iter().chain(&self.unreadable)
    }

    /// Whether the author's agent has a waiting offer for some other operation than the author's.
    pub fn has_another_of(&self, author: &Author) -> bool {
        let owners =
            self.waiting.iter().flat_map(|offer| &offer.request).map(|request| &request.author);
        owners.into_iter().any(|owner| {
            owner.agent.name == author.agent.name && owner.operation != author.operation
        })
    }

    /// Whether the fetch brought this offer, as a waiting or a leftover one.
    pub fn lists(&self, offer: &OfferRef) -> bool {
        self.waiting.iter().any(|waiting| waiting.offer_ref == *offer)
            || self.leftover.contains(offer)
    }

    /// Removes the offers that a push has deleted.
    pub fn forget(&mut self, deleted: &[OfferRef]) {
        self.waiting.retain(|offer| !deleted.contains(&offer.offer_ref));
        self.leftover.retain(|offer| !deleted.contains(offer));
    }
}

/// Returns when an offer was made, and the text of its request. Returns None for anything but a
/// small commit.
fn read_offer(store: &Store, id: ObjectId) -> Result<Option<(Time, String)>> {
    let Some(commit) = store.objects().small_commit(id, MAX_OFFER_BYTES)? else { return Ok(None) };
    let text = commit.message().lines().next_back().unwrap_or_default().to_owned();
    Ok(Some((commit.time(), text)))
}

/// Whether a request may still be decided, on the ledger with this sequence number.
pub fn is_current(stamp: &RequestStamp, now: Time, sequence: u64) -> bool {
    let left = stamp.deadline.since(now);
    (0..=LONGEST_LIFE + INTOLERABLE_SKEW).contains(&left)
        && sequence.abs_diff(stamp.since) <= MOST_COMMITS_BEHIND
}

/// Checks a new offer as a server's hook does: offers must be on, and it must be a small commit
/// with a stamp, and no parent or files. The request itself is judged when it has become a commit.
pub fn check_arriving(store: &Store, id: ObjectId) -> Result<()> {
    if let Some(why) = why_ledger_has_none(Snapshot::at(store, store.tip()?)?.meta(), Home::Ref) {
        return Err(Error::invalid(format!("offers are off, since {why}")));
    }
    let commit = store.objects().small_commit(id, MAX_OFFER_BYTES)?;
    let commit = commit.ok_or_else(|| Error::invalid("an offer is a commit of up to 68 KiB"))?;
    if commit.parent_id().is_some() || commit.tree()?.entries().next().is_some() {
        return Err(Error::invalid("an offer has no parent and no files"));
    }
    let stamp = read_offer(store, id)?
        .and_then(|(_, text)| serde_json::from_str::<RequestStamp>(&text).ok());
    stamp.map(drop).ok_or_else(|| Error::invalid("forgeplan did not write this offer"))
}

//! Offers: requests that wait on the remote, for whoever pushes next. Each is a commit with no files,
//! whose message ends in the request. Anyone who can push may have made one.

use super::request::{LONGEST_LIFE, MAX_REQUEST_BYTES, Request, Stamp};
use super::transaction::Author;
use crate::git::{ObjectId, gc, signing};
use crate::ledger::history::events_since;
use crate::ledger::home::Home;
use crate::ledger::snapshot::Snapshot;
use crate::ledger::store::Store;
use crate::ledger::transport::OfferRef;
use crate::model::time::{ASSUMED_SKEW, HOUR, INTOLERABLE_SKEW};
use crate::model::{Action, Error, Event, Format, Meta, Result, Time};
use crate::plan::rules::LedgerView;

const MAX_OFFER_BYTES: usize = MAX_REQUEST_BYTES + (4 << 10);
/// One push deletes no more offers than this.
pub const MOST_IN_A_PUSH: usize = 100;
/// Nobody looks further back to see whether a request has landed already.
pub const MOST_COMMITS_BEHIND: u64 = 5000;

/// None if the ledger may have offers.
pub fn why_ledger_has_none(meta: &Meta, home: Home) -> Option<&'static str> {
    match home {
        Home::Branch => Some("they would get round the branch's protection"),
        Home::Ref if meta.format == Format::One => Some("the ledger is in format 1"),
        Home::Ref if !meta.settings().offers() => Some("the setting `offers` is false"),
        Home::Ref => None,
    }
}

/// None if this clone may make and carry offers.
pub fn why_off(store: &Store, meta: &Meta, home: Home) -> Option<&'static str> {
    let signs = signing::is_on(&store.repo).then_some("this clone signs its commits");
    why_ledger_has_none(meta, home).or(signs)
}

pub fn write(store: &Store, request: &Request) -> Result<OfferRef> {
    let message = format!("offer of {}\n\n{}\n", request.author.agent.name, request.render());
    let now = store.now();
    let id = store.objects().write_message(&message, &request.person, now)?;
    gc::store_objects(&store.repo)?;
    Ok(OfferRef::of(&request.author.operation, id))
}

/// An offer whose owner may be waiting.
#[derive(Clone)]
pub struct Offer {
    pub at: OfferRef,
    pub stamp: Stamp,
    /// None unless we understand all of it.
    pub request: Option<Request>,
}

impl Offer {
    /// Whether the commit is its own, or is the one by which its owner gave up.
    fn is_ended_by(&self, event: &Event) -> bool {
        let is_given_up = |request: &Request| {
            event.action == Action::Settle
                && event.sequence > request.stamp.since
                && event.agent == request.author.agent
        };
        event.operation == self.at.operation() || self.request.as_ref().is_some_and(is_given_up)
    }
}

/// The offers that a fetch brought.
#[derive(Default)]
pub struct Survey {
    /// Oldest first.
    pub waiting: Vec<Offer>,
    /// Past their deadlines, landed already, or no offers at all. They are only deleted.
    pub leftover: Vec<OfferRef>,
    /// Too new to delete, since a newer forgeplan may be able to read them.
    pub unreadable: Vec<OfferRef>,
}

impl Survey {
    pub fn of(store: &Store, ledger: &Snapshot, refs: Vec<OfferRef>) -> Result<Self> {
        let now = store.now();
        let sequence = ledger.sequence()?;
        let mut survey = Self::default();
        for at in refs {
            let Some((made, text)) = open(store, at.id)? else {
                survey.leftover.push(at);
                continue;
            };
            match serde_json::from_str::<Stamp>(&text) {
                Ok(stamp) if is_current(&stamp, now.plus(-ASSUMED_SKEW), sequence) => {
                    let mut request = Request::parse(&text, at.operation());
                    // Its owner's clock may only be behind. We do not decide it, but it keeps its turn.
                    if let Some(late) = request.as_mut().filter(|_| stamp.deadline < now) {
                        late.what = None;
                    }
                    survey.waiting.push(Offer { at, stamp, request });
                }
                Err(_) if now.since(made).abs() < HOUR => survey.unreadable.push(at),
                _ => survey.leftover.push(at),
            }
        }

        survey.waiting.sort_by(|a, b| (a.stamp, &a.at.name).cmp(&(b.stamp, &b.at.name)));
        let since = survey.waiting.first().map_or(sequence, |oldest| oldest.stamp.since);
        let later = events_since(store.objects(), ledger.tip(), since)?;
        let is_over = |offer: &mut Offer| later.iter().any(|(_, event)| offer.is_ended_by(event));
        let done = survey.waiting.extract_if(.., is_over);
        survey.leftover.extend(done.map(|offer| offer.at));
        Ok(survey)
    }

    pub fn idle(&self) -> impl Iterator<Item = &OfferRef> {
        self.leftover.iter().chain(&self.unreadable)
    }

    /// Whether the agent has an offer for some other operation than this.
    pub fn has_another_of(&self, author: &Author) -> bool {
        let owners =
            self.waiting.iter().flat_map(|offer| &offer.request).map(|asked| &asked.author);
        owners.into_iter().any(|owner| {
            owner.agent.name == author.agent.name && owner.operation != author.operation
        })
    }

    pub fn lists(&self, offer: &OfferRef) -> bool {
        self.waiting.iter().any(|waiting| waiting.at == *offer) || self.leftover.contains(offer)
    }

    pub fn forget(&mut self, deleted: &[OfferRef]) {
        self.waiting.retain(|offer| !deleted.contains(&offer.at));
        self.leftover.retain(|offer| !deleted.contains(offer));
    }
}

/// When an offer was made, and the text of its request. None for anything but a small commit.
fn open(store: &Store, id: ObjectId) -> Result<Option<(Time, String)>> {
    let Some(commit) = store.objects().small_commit(id, MAX_OFFER_BYTES)? else { return Ok(None) };
    let text = commit.message().lines().next_back().unwrap_or_default().to_owned();
    Ok(Some((commit.time(), text)))
}

/// Whether a request may still be decided, on the ledger with this sequence number.
pub fn is_current(stamp: &Stamp, now: Time, sequence: u64) -> bool {
    let left = stamp.deadline.since(now);
    (0..=LONGEST_LIFE + INTOLERABLE_SKEW).contains(&left)
        && sequence.abs_diff(stamp.since) <= MOST_COMMITS_BEHIND
}

/// What a server asks of a new offer. The request itself is judged when it has become a commit.
pub fn check_arriving(store: &Store, id: ObjectId) -> Result<()> {
    if let Some(why) = why_ledger_has_none(Snapshot::at(store, store.tip()?)?.meta(), Home::Ref) {
        return Err(Error::invalid(format!("offers are off, since {why}")));
    }
    let commit = store.objects().small_commit(id, MAX_OFFER_BYTES)?;
    let commit = commit.ok_or_else(|| Error::invalid("an offer is a commit of up to 68 KiB"))?;
    if commit.parent_id().is_some() || commit.tree()?.entries().next().is_some() {
        return Err(Error::invalid("an offer has no parent and no files"));
    }
    let stamp = open(store, id)?.and_then(|(_, text)| serde_json::from_str::<Stamp>(&text).ok());
    stamp.map(drop).ok_or_else(|| Error::invalid("forgeplan did not write this offer"))
}

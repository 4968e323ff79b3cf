//! What the writers were told, checked against what the remote came to hold.

use std::collections::HashSet;
use std::time::Duration;

use forgeplan::git::ObjectId;
use forgeplan::ledger::verify::{Signatures, Verifier};
use forgeplan::ledger::{Author, Snapshot, Store};
use forgeplan::model::{Claim, Error, ErrorClass, ErrorCode, Event, Id, Slot, Time};
use forgeplan::plan::rules::LedgerView;

use super::scheduler::EPOCH;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Intent {
    New,
    /// A new artifact that the remote's hook rejects.
    Forbidden,
    SetOffers(bool),
    Claim(Id),
    Release(Id),
    /// Moves the default branch together with the ledger.
    Land,
    /// Moves the default branch with plain git.
    PushByHand,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "a simulation holds only a few")]
pub enum Told {
    Created(Id),
    Granted(Claim),
    Released,
    Landed,
    Set,
    NothingToDo,
    Refused(Error),
    Crashed,
}

#[derive(Debug)]
pub struct CommandRecord {
    pub author: Author,
    pub clone: usize,
    pub intent: Intent,
    pub told: Told,
    pub started: Duration,
    pub ended: Duration,
}

impl Intent {
    fn id(&self) -> Option<&Id> {
        match self {
            Self::Claim(id) | Self::Release(id) => Some(id),
            _ => None,
        }
    }
}

impl Told {
    pub fn is_doubt(&self) -> bool {
        matches!(self, Self::Crashed | Self::Refused(Error { code: ErrorCode::OutcomeUnknown, .. }))
    }

    pub fn label(&self) -> String {
        match self {
            Self::Refused(error) => format!("{:?}", error.code),
            other => format!("{other:?}").split('(').next().unwrap().to_owned(),
        }
    }
}

/// Returns how many commits one writer carried for another.
pub fn check(
    observer: &Store,
    tips: &[(Duration, Option<ObjectId>)],
    commands: &[CommandRecord],
) -> Result<usize, String> {
    let mut ids = HashSet::new();
    if let Some(command) = commands
        .iter()
        .find(|command| matches!(&command.told, Told::Created(id) if !ids.insert(id)))
    {
        return Err(format!("an ID was handed out twice: {command:?}"));
    }
    one_holder(commands)?;
    let last = Snapshot::at(observer, tips.last().unwrap().1).unwrap();
    let events: Vec<Event> =
        last.history().map(|recorded| recorded.unwrap().info.event.unwrap()).collect();
    for command in commands {
        let allowed = match &command.told {
            Told::Created(_) | Told::Granted(_) | Told::Released | Told::Landed | Told::Set => {
                1..=1
            }
            told if told.is_doubt() => 0..=1,
            Told::Refused(error) if error.code.class() == ErrorClass::Damage => {
                return Err(format!("an honest ledger was called damaged: {command:?}"));
            }
            _ => 0..=0,
        };
        let landed: Vec<&Event> =
            events.iter().filter(|event| event.operation == command.author.operation).collect();
        if !allowed.contains(&landed.len()) {
            return Err(format!("this is in the history {} times: {command:?}", landed.len()));
        }
        if landed.iter().any(|event| !tells_of(command, event)) {
            return Err(format!("its commit says something else: {command:?} and {landed:?}"));
        }
        refusal_is_current(observer, tips, command)?;
        if let Some(event) = landed.first().filter(|_| command.told.is_doubt()) {
            let has_it = |tip: Option<ObjectId>| {
                Snapshot::at(observer, tip).unwrap().sequence().unwrap() >= event.sequence
            };
            let (landed_at, _) = tips.iter().find(|(_, tip)| has_it(*tip)).unwrap();
            kept_its_order(command, event, *landed_at, commands, &events)?;
        }
    }
    match Verifier::new(observer, Signatures::None).history(&last, None).unwrap().violations.first()
    {
        Some(violation) => Err(format!("{violation:?}")),
        None => Ok(events.iter().filter(|event| event.carrier.is_some()).count()),
    }
}

/// A write in doubt never lands after a later one of its agent on that ID.
fn kept_its_order(
    doubted: &CommandRecord,
    event: &Event,
    landed_at: Duration,
    commands: &[CommandRecord],
    events: &[Event],
) -> Result<(), String> {
    let follows = |later: &&CommandRecord| {
        later.author.agent == doubted.author.agent
            && later.started >= doubted.ended
            && later.intent.id().is_some_and(|id| doubted.intent.id() == Some(id))
    };
    for later in commands.iter().filter(follows) {
        let commit = events.iter().find(|event| event.operation == later.author.operation);
        // A release of nothing can know only of the doubts that were reported in its own clone.
        let was_warned = later.clone == doubted.clone && !matches!(doubted.told, Told::Crashed);
        let is_overtaken = match (commit, &later.told, &later.intent) {
            (Some(commit), ..) => commit.sequence < event.sequence,
            (None, Told::NothingToDo, Intent::Claim(_)) => later.ended < landed_at,
            (None, Told::NothingToDo, _) => was_warned && later.ended < landed_at,
            (None, ..) => false,
        };
        if is_overtaken {
            return Err(format!("a write landed after a later one: {doubted:?} and {later:?}"));
        }
    }
    Ok(())
}

/// A result is the same whoever decided it.
fn tells_of(command: &CommandRecord, event: &Event) -> bool {
    let is_same = match &command.told {
        Told::Created(id) => event.ids == [id.clone()],
        Told::Granted(claim) => event.ids == [claim.id.clone()] && claim.token <= event.sequence,
        Told::Refused(error) => !error.message.contains("something else"),
        _ => true,
    };
    is_same && event.agent == command.author.agent
}

/// With no faults, nobody waits for long, however busy the others are.
pub fn everyone_had_a_turn(
    commands: &[CommandRecord],
    longest_wait: Duration,
) -> Result<(), String> {
    let is_starved = |command: &&CommandRecord| match &command.told {
        Told::Refused(error) if error.code.class() == ErrorClass::Outside => true,
        _ => command.ended - command.started > longest_wait,
    };
    commands
        .iter()
        .find(is_starved)
        .map_or(Ok(()), |command| Err(format!("this writer starved: {command:?}")))
}

/// A holder may rely on a claim from the answer until it starts to release, or until the fastest
/// clock could call the claim expired.
fn one_holder(commands: &[CommandRecord]) -> Result<(), String> {
    let spans = commands.iter().filter_map(|command| {
        let Told::Granted(claim) = &command.told else { return None };
        let releases = commands.iter().filter(|later| {
            later.author.agent == command.author.agent
                && later.intent == Intent::Release(claim.id.clone())
        });
        let expiry = Duration::from_secs((claim.expires_at.unix() - EPOCH - 30) as u64);
        Some((
            claim,
            command.ended,
            releases
                .map(|later| later.started)
                .filter(|at| *at >= command.ended)
                .fold(expiry, Duration::min),
        ))
    });
    let spans: Vec<_> = spans.collect();
    for (a, b) in spans.iter().flat_map(|a| spans.iter().map(move |b| (a, b))) {
        if a.0.id == b.0.id && a.0.agent_id != b.0.agent_id && a.1.max(b.1) < a.2.min(b.2) {
            return Err(format!("one ID was held by two: {a:?} and {b:?}"));
        }
    }
    Ok(())
}

/// The holder that a refusal names must have been the remote's at some moment during the command.
fn refusal_is_current(
    observer: &Store,
    tips: &[(Duration, Option<ObjectId>)],
    command: &CommandRecord,
) -> Result<(), String> {
    let (Intent::Claim(id), Told::Refused(error @ Error { code: ErrorCode::AlreadyHeld, .. })) =
        (&command.intent, &command.told)
    else {
        return Ok(());
    };
    let first = tips.partition_point(|(since, _)| *since < command.started).saturating_sub(1);
    let names_it = |(_, tip): &(Duration, Option<ObjectId>)| {
        let slot =
            Snapshot::at(observer, *tip).unwrap().slot(id, Time::from_unix(EPOCH - 60)).unwrap();
        matches!(slot, Slot::Live(claim) if error.detail("agent_id").unwrap() == claim.agent_id.as_str())
    };
    let was_true =
        tips[first..].iter().take_while(|(since, _)| *since <= command.ended).any(names_it);
    if was_true { Ok(()) } else { Err(format!("a refusal was never true: {command:?}")) }
}

//! Claims: who may take, renew and release one. Writers and `verify` both call these rules.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::hint::{prose, step};
use super::text::{decode, normalize, quoted};
use super::time::{DAY, INTOLERABLE_SKEW, MINUTE, span};
use super::{Agent, Error, ErrorCode, Id, Identity, Note, Result, Time, layout, yaml};

/// How long a released claim's file stays, so that the next holder sees its note.
const KEPT_FOR: i64 = DAY;
/// An expired one's stays longer, since it is what makes the next claim a takeover.
const EXPIRED_KEPT_FOR: i64 = 30 * DAY;

/// Minutes until a claim expires.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "i64")]
pub struct Ttl(u16);

impl Ttl {
    pub fn seconds(self) -> i64 {
        i64::from(self.0) * MINUTE
    }

    /// The default, or more if it takes more to last until then.
    pub fn lasting_until(expiry: Time, now: Time) -> Self {
        let minutes = (expiry.since(now) + MINUTE - 1) / MINUTE;
        Self(minutes.clamp(Self::default().0.into(), 1440) as u16)
    }

    fn refuse(given: impl fmt::Display) -> Error {
        Error::invalid(format!("a TTL is 1 to 1440 whole minutes, not {given}"))
    }
}

impl Default for Ttl {
    fn default() -> Self {
        Self(30)
    }
}

impl TryFrom<i64> for Ttl {
    type Error = Error;

    fn try_from(minutes: i64) -> Result<Self> {
        match minutes {
            1..=1440 => Ok(Self(minutes as u16)),
            _ => Err(Self::refuse(minutes)),
        }
    }
}

impl FromStr for Ttl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.trim().parse::<i64>().map_err(|_| Self::refuse(quoted(text)))?.try_into()
    }
}

/// What becomes of work that succeeds under `forgeplan run`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnSuccess {
    Finishes,
    Submits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub id: Id,
    pub agent_id: Agent,
    pub claimed_at: Time,
    pub expires_at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<Note>,
    /// The ledger's sequence number at acquisition, so it grows with each new holder.
    #[serde(default)]
    pub token: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    /// Given up, and kept only for its note. A flag and not a time, so that no clock is needed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
    /// Who gave it up, if not its holder. The note is then theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_by: Option<Agent>,
    /// The paths that it reserves, beyond those that its artifact lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renewed_at: Option<Time>,
    /// Set if `forgeplan run` holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<OnSuccess>,
    /// The branch with the work so far, if the claim was passed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The address under which the holder commits, if the claim says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<Agent>,
    /// Stands for the checkout from which a named holder last claimed it. Only the file shows it.
    #[serde(default, skip_serializing)]
    pub checkout: Option<String>,
    /// The keys of a newer forgeplan. They stay in the file for as long as the holder does.
    #[serde(flatten, skip_serializing)]
    pub unknown: serde_yaml::Mapping,
}

impl Claim {
    pub fn render(&self) -> String {
        let mut file = yaml::value(self);
        if let Some(keys) = file.as_mapping_mut() {
            keys.extend(self.checkout.clone().map(|checkout| ("checkout".into(), checkout.into())));
            keys.extend(self.unknown.clone());
        }
        yaml::render(&file)
    }

    /// The very holder: an unnamed caller with another instance is a rival.
    pub fn is_held_by(&self, who: &Identity) -> bool {
        self.agent_id == who.name && self.instance == who.instance
    }

    /// The holder, or someone who gives the holder's name explicitly.
    pub fn answers_to(&self, who: &Identity) -> bool {
        self.is_held_by(who) || (self.agent_id == who.name && who.instance.is_none())
    }

    /// The holder, in words that tell it from a caller of the same name.
    pub fn holder(&self, asker: &Identity) -> String {
        match self.agent_id == asker.name {
            true => format!("another session of {}", self.agent_id),
            false => self.agent_id.to_string(),
        }
    }

    fn collision(&self, who: &Identity, now: Time) -> Error {
        let Self { id, expires_at, .. } = self;
        let left = span(expires_at.since(now));
        let fix = match self.agent_id == who.name {
            true => {
                prose("work on something else; or, only if that session was you before a restart: ")
                    .then(step("claim").on(id).with("agent", &who.name))
            }
            false => prose("work on another artifact (`")
                .step("next")
                .prose(format!("`), wait until {expires_at}, or ask the orchestrator to run `"))
                .then(step("release").on(id).flag("force"))
                .prose("`"),
        };
        let message =
            format!("{id} is claimed by {} until {expires_at} ({left} left)", self.holder(who));
        Error::new(ErrorCode::AlreadyHeld, message, fix)
            .with("id", id)
            .with("agent_id", &self.agent_id)
            .with("expires_at", expires_at)
            .with("note", &self.note)
    }
}

/// What the ledger says about one ID at one moment.
#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Empty,
    Live(Claim),
    /// Expired or released: absent, but for its note.
    Lapsed(Claim),
    /// Never to be taken for free. Holds the reason.
    Unreadable(String),
}

/// A request for a claim, as it would be granted by the commit numbered `sequence`.
pub struct ClaimRequest<'a> {
    pub id: &'a Id,
    pub who: &'a Identity,
    pub ttl: Ttl,
    pub note: Option<&'a Note>,
    pub now: Time,
    pub sequence: u64,
    /// So that an earlier process of the same name loses the claim.
    pub wants_new_token: bool,
}

impl Slot {
    pub fn read(id: &Id, bytes: &[u8], now: Time) -> Self {
        match decode(bytes).and_then(|text| yaml::parse::<Claim>(&normalize(text))) {
            Err(error) => Self::Unreadable(error.message),
            Ok(claim) if !claim.id.means(id) => Self::Unreadable(format!("it names {}", claim.id)),
            Ok(claim) => Self::of(Claim { id: id.clone(), ..claim }, now),
        }
    }

    pub fn of(claim: Claim, now: Time) -> Self {
        if claim.released || claim.expires_at <= now {
            Self::Lapsed(claim)
        } else if claim.expires_at.since(now) > DAY + INTOLERABLE_SKEW {
            Self::Unreadable(format!("it expires at {}, beyond any TTL", claim.expires_at))
        } else {
            Self::Live(claim)
        }
    }

    pub fn live(&self) -> Option<&Claim> {
        match self {
            Self::Live(claim) => Some(claim),
            _ => None,
        }
    }

    pub fn is_free(&self) -> bool {
        matches!(self, Self::Empty | Self::Lapsed(_))
    }

    /// Whether its file has been kept long enough.
    pub fn is_litter(&self, now: Time) -> bool {
        let Self::Lapsed(claim) = self else { return false };
        now.since(claim.expires_at) > if claim.released { KEPT_FOR } else { EXPIRED_KEPT_FOR }
    }

    pub fn acquire(&self, bid: &ClaimRequest) -> Result<Claim> {
        let fresh = Claim {
            author: None,
            id: bid.id.clone(),
            agent_id: bid.who.name.clone(),
            claimed_at: bid.now,
            expires_at: bid.now.plus(bid.ttl.seconds()),
            note: bid.note.cloned(),
            token: bid.sequence,
            instance: bid.who.instance.clone(),
            released: false,
            released_by: None,
            files: Vec::new(),
            renewed_at: None,
            run: None,
            branch: None,
            checkout: None,
            unknown: Default::default(),
        };
        let mut claim = match self {
            Self::Empty | Self::Lapsed(_) => fresh,
            Self::Live(held) if held.answers_to(bid.who) => {
                let note = fresh.note.clone().or_else(|| held.note.clone());
                let files = held.files.clone();
                let unknown = held.unknown.clone();
                let run = held.run;
                let branch = held.branch.clone();
                let author = held.author.clone();
                let resumed = Claim { author, note, files, run, branch, unknown, ..fresh };
                if held.is_held_by(bid.who) && !bid.wants_new_token {
                    Claim {
                        claimed_at: held.claimed_at,
                        token: held.token,
                        renewed_at: Some(bid.now),
                        ..resumed
                    }
                } else {
                    resumed
                }
            }
            Self::Live(held) => return Err(held.collision(bid.who, bid.now)),
            Self::Unreadable(reason) => return Err(unreadable(bid.id, reason)),
        };
        claim.note.take_if(|note| note.as_str().is_empty());
        Ok(claim)
    }

    pub fn check_release(&self, id: &Id, who: &Identity, force: bool) -> Result<()> {
        match self {
            Self::Live(held) if !force && !held.answers_to(who) => Err(Error::new(
                ErrorCode::NotHeldByRequester,
                format!("{id} is claimed by {} until {}", held.holder(who), held.expires_at),
                prose("leave it, or if its holder is gone: ").step("release").on(id).flag("force"),
            )
            .with("id", id)
            .with("held_by", &held.agent_id)
            .with("expires_at", held.expires_at)),
            Self::Unreadable(reason) if !force => Err(unreadable(id, reason)),
            _ => Ok(()),
        }
    }

    /// Only the holder of a live claim can call work finished.
    pub fn check_finish(&self, id: &Id, who: &Identity) -> Result<()> {
        if self.is_free() {
            let message =
                format!("nobody holds {id}, and only its holder can say how the work ended");
            let fix = step("claim").on(id).with_any("agent", who.given_name());
            return Err(Error::new(ErrorCode::NotHeldByRequester, message, fix).with("id", id));
        }
        self.check_release(id, who, false)
    }

    pub fn check_token(&self, id: &Id, token: u64) -> Result<()> {
        let state = match self {
            Self::Live(held) if held.token == token => return Ok(()),
            Self::Live(held) => format!("{} holds it with token {}", held.agent_id, held.token),
            Self::Lapsed(old) if !old.released => format!("it expired at {}", old.expires_at),
            Self::Unreadable(reason) => format!("its file is unreadable ({reason})"),
            _ => "nobody holds it".into(),
        };
        Err(Error::new(
            ErrorCode::ClaimLost,
            format!("the claim on {id} with token {token} is lost: {state}"),
            prose("stop working on it, and see what happened with `").step("log").on(id).prose("`"),
        )
        .with("id", id)
        .with("held_by", self.live().map(|held| &held.agent_id)))
    }
}

fn unreadable(id: &Id, reason: &str) -> Error {
    Error::new(
        ErrorCode::UnreadableClaim,
        format!("{} is unreadable: {reason}", layout::claim_path(id)),
        step("release").on(id).flag("force"),
    )
    .with("id", id)
}

//! Claims, and the rules for who may take, renew and release one. Writers and `verify` both call
//! these rules.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::hint::{prose, step};
use super::text::{decode, normalize, quoted};
use super::time::{DAY, INTOLERABLE_SKEW, MINUTE, format_span};
use super::{Agent, Error, ErrorCode, Id, Identity, Note, Result, Time, layout, yaml};

/// How long a released claim's file stays, so that the next holder sees its note.
const KEPT_FOR: i64 = DAY;
/// How long an expired claim's file stays. This is longer, since that file is what makes the next
/// claim a takeover.
const EXPIRED_KEPT_FOR: i64 = 30 * DAY;

/// Minutes until a claim expires.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "i64")]
pub struct Ttl(u16);

impl Ttl {
    pub fn seconds(self) -> i64 {
        i64::from(self.0) * MINUTE
    }

    /// Returns a TTL that lasts until `expiry`, but no less than the default and no more than a
    /// day.
    pub fn lasting_until(expiry: Time, now: Time) -> Self {
        let minutes = (expiry.since(now) + MINUTE - 1) / MINUTE;
        Self(minutes.clamp(Self::default().0.into(), 1440) as u16)
    }

    fn refuse(value: impl fmt::Display) -> Error {
        Error::invalid(format!("a TTL is 1 to 1440 whole minutes, not {value}"))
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

/// An agent's right to work on an ID for a limited time, as the claim's file stores it.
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
    /// Whether the claim was released, and is kept only for its note. This is a flag and not a
    /// time, so that reading it needs no clock.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
    /// Who released the claim, if that was not its holder. The note is then theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub released_by: Option<Agent>,
    /// The paths that it reserves, beyond those that its artifact lists.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renewed_at: Option<Time>,
    /// What happens when the work succeeds, if `forgeplan run` made the claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<OnSuccess>,
    /// The branch with the work so far, if the claim was passed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Who passed the claim to its holder, until the holder first renews it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_by: Option<Agent>,
    /// The address under which the holder commits, if the claim says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<Agent>,
    /// Identifies the checkout from which a named holder last claimed the ID. It is written to the
    /// claim's file, but is left out of command output.
    #[serde(default, skip_serializing)]
    pub checkout: Option<String>,
    /// The keys of a newer forgeplan. They stay in the file for as long as the holder does.
    #[serde(flatten, skip_serializing)]
    pub unknown: serde_yaml::Mapping,
}

impl Claim {
    /// Returns the text of the claim's file.
    pub fn render(&self) -> String {
        let mut file = yaml::value(self);
        if let Some(keys) = file.as_mapping_mut() {
            keys.extend(self.checkout.clone().map(|checkout| ("checkout".into(), checkout.into())));
            keys.extend(self.unknown.clone());
        }
        yaml::render(&file)
    }

    /// Whether `who` is exactly the holder. An unnamed caller with the same default name but
    /// another instance is not.
    pub fn is_held_by(&self, who: &Identity) -> bool {
        self.agent_id == who.name && self.instance == who.instance
    }

    /// Whether `who` may renew or release this claim: they are the holder, or they give the holder's
    /// name explicitly, or the claim was passed to their name and nobody has taken it up.
    pub fn is_controlled_by(&self, who: &Identity) -> bool {
        let is_passed_to_them = self.passed_by.is_some()
            && who.instance.is_some()
            && self.agent_id.means(who.name.as_str());
        self.is_held_by(who)
            || (self.agent_id == who.name && who.instance.is_none())
            || is_passed_to_them
    }

    /// Names the holder in a message to `asker`. If the two have the same name, it says that the
    /// holder is another session.
    pub fn describe_holder(&self, asker: &Identity) -> String {
        match self.agent_id == asker.name {
            true => format!("another session of {}", self.agent_id),
            false => self.agent_id.to_string(),
        }
    }

    /// Builds the error that `who` gets for trying to take this live claim.
    fn already_claimed_error(&self, who: &Identity, now: Time) -> Error {
        let Self { id, expires_at, .. } = self;
        let left = format_span(expires_at.since(now));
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
        let message = format!(
            "{id} is claimed by {} until {expires_at} ({left} left)",
            self.describe_holder(who)
        );
        Error::new(ErrorCode::AlreadyHeld, message, fix)
            .with("id", id)
            .with("agent_id", &self.agent_id)
            .with("expires_at", expires_at)
            .with("note", &self.note)
    }
}

/// The state of the claim on one ID at one moment.
#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Empty,
    Live(Claim),
    /// The claim has expired or was released. The ID is free, and only the claim's note still
    /// matters.
    Lapsed(Claim),
    /// The claim's file cannot be read, for this reason. The ID must not be treated as free.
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
    /// Whether to issue a new token even to the current holder, so that an earlier process of the
    /// same name loses the claim.
    pub wants_new_token: bool,
}

impl Slot {
    /// Parses the claim file of `id`, and classifies the claim as of `now`.
    pub fn read(id: &Id, bytes: &[u8], now: Time) -> Self {
        match decode(bytes).and_then(|text| yaml::parse::<Claim>(&normalize(text))) {
            Err(error) => Self::Unreadable(error.message),
            Ok(claim) if !claim.id.means(id) => Self::Unreadable(format!("it names {}", claim.id)),
            Ok(claim) => Self::from_claim(Claim { id: id.clone(), ..claim }, now),
        }
    }

    /// Classifies a claim as of `now`. A claim that expires later than any TTL allows is
    /// unreadable.
    pub fn from_claim(claim: Claim, now: Time) -> Self {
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

    /// Whether the claim lapsed so long ago that its file may be deleted.
    pub fn is_due_for_removal(&self, now: Time) -> bool {
        let Self::Lapsed(claim) = self else { return false };
        now.since(claim.expires_at) > if claim.released { KEPT_FOR } else { EXPIRED_KEPT_FOR }
    }

    /// Returns the claim that the request is granted: a new one if the ID is free, or a
    /// continuation of the requester's live claim. A continuation keeps its token only if the
    /// requester is exactly the holder and wants no new one. Fails if someone else has the claim,
    /// or if it is unreadable.
    pub fn acquire(&self, request: &ClaimRequest) -> Result<Claim> {
        let fresh = Claim {
            author: None,
            id: request.id.clone(),
            agent_id: request.who.name.clone(),
            claimed_at: request.now,
            expires_at: request.now.plus(request.ttl.seconds()),
            note: request.note.cloned(),
            token: request.sequence,
            instance: request.who.instance.clone(),
            released: false,
            released_by: None,
            files: Vec::new(),
            renewed_at: None,
            run: None,
            branch: None,
            passed_by: None,
            checkout: None,
            unknown: Default::default(),
        };
        let mut claim = match self {
            Self::Empty | Self::Lapsed(_) => fresh,
            Self::Live(current) if current.is_controlled_by(request.who) => {
                let note = fresh.note.clone().or_else(|| current.note.clone());
                let files = current.files.clone();
                let unknown = current.unknown.clone();
                let run = current.run;
                let branch = current.branch.clone();
                let author = current.author.clone();
                let resumed = Claim { author, note, files, run, branch, unknown, ..fresh };
                if current.is_held_by(request.who) && !request.wants_new_token {
                    Claim {
                        claimed_at: current.claimed_at,
                        token: current.token,
                        renewed_at: Some(request.now),
                        ..resumed
                    }
                } else {
                    resumed
                }
            }
            Self::Live(current) => {
                return Err(current.already_claimed_error(request.who, request.now));
            }
            Self::Unreadable(reason) => return Err(unreadable_claim_error(request.id, reason)),
        };
        claim.note.take_if(|note| note.as_str().is_empty());
        Ok(claim)
    }

    /// Refuses to let `who` release someone else's live claim, or an unreadable one, without
    /// `force`.
    pub fn check_release(&self, id: &Id, who: &Identity, force: bool) -> Result<()> {
        match self {
            Self::Live(current) if !force && !current.is_controlled_by(who) => Err(Error::new(
                ErrorCode::NotHeldByRequester,
                format!(
                    "{id} is claimed by {} until {}",
                    current.describe_holder(who),
                    current.expires_at
                ),
                prose("leave it, or if its holder is gone: ").step("release").on(id).flag("force"),
            )
            .with("id", id)
            .with("held_by", &current.agent_id)
            .with("expires_at", current.expires_at)),
            Self::Unreadable(reason) if !force => Err(unreadable_claim_error(id, reason)),
            _ => Ok(()),
        }
    }

    /// Refuses to let `who` say how the work ended, unless they control a live claim on it.
    pub fn check_finish(&self, id: &Id, who: &Identity) -> Result<()> {
        if self.is_free() {
            let message = format!(
                "nobody has a claim on {id}, and only its holder can say how the work ended"
            );
            let fix = step("claim").on(id).with_any("agent", who.explicit_name());
            return Err(Error::new(ErrorCode::NotHeldByRequester, message, fix).with("id", id));
        }
        self.check_release(id, who, false)
    }

    /// Fails with `ClaimLost` unless the claim is live and still has this token.
    pub fn check_token(&self, id: &Id, token: u64) -> Result<()> {
        let state = match self {
            Self::Live(current) if current.token == token => return Ok(()),
            Self::Live(current) => {
                format!("{} has claimed it with token {}", current.agent_id, current.token)
            }
            Self::Lapsed(old) if !old.released => format!("it expired at {}", old.expires_at),
            Self::Unreadable(reason) => format!("its file is unreadable ({reason})"),
            _ => "nobody has a claim on it".into(),
        };
        Err(Error::new(
            ErrorCode::ClaimLost,
            format!("the claim on {id} with token {token} is lost: {state}"),
            prose("stop working on it, and see what happened with `").step("log").on(id).prose("`"),
        )
        .with("id", id)
        .with("held_by", self.live().map(|current| &current.agent_id)))
    }
}

/// Builds the error for a claim file that cannot be read, which only force can remove.
fn unreadable_claim_error(id: &Id, reason: &str) -> Error {
    Error::new(
        ErrorCode::UnreadableClaim,
        format!("{} is unreadable: {reason}", layout::claim_path(id)),
        step("release").on(id).flag("force"),
    )
    .with("id", id)
}

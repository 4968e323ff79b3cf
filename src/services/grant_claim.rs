//! Grants a claim, for every command that does, and reports the result.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use clap::Args;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::threads::keep_note;
use crate::ledger::Snapshot;
use crate::ledger::path_claims::{PathClaim, claims_covering};
use crate::model::claim::{ClaimRequest, OnSuccess};
use crate::model::hint::step;
use crate::model::text::{quoted, sample};
use crate::model::thread::CommentKind;
use crate::model::{
    Action, Agent, Artifact, Claim, Error, ErrorCode, Id, Note, Result, Slot, Time, Ttl, layout,
};
use crate::operation::context::Context;
use crate::operation::ledger_edit::LedgerEdit;
use crate::plan::hierarchy::declared_containers;
use crate::plan::paths::affected_files;
use crate::plan::rules::LedgerView;
use crate::terminal::{TextOutput, say};

/// The ID of an artifact or a ticket, as the user typed it. It keeps both readings, because a claim
/// from format 1 may be on a ticket `TASK-7`, which is not the artifact `TASK-007`.
#[derive(Clone)]
pub struct SpelledId {
    /// The ID in its normal form.
    id: Id,
    /// The ID exactly as it was spelled.
    as_ticket: Id,
}

impl SpelledId {
    /// Wraps an ID that has only one reading.
    pub fn exactly(id: &Id) -> Self {
        Self { id: id.clone(), as_ticket: id.clone() }
    }

    /// Returns the ID that is meant in this ledger: the normal form, unless there is no such
    /// artifact and the exact spelling has a claim file.
    pub fn resolve(&self, snapshot: &Snapshot) -> Result<Id> {
        let is_ticket = self.id != self.as_ticket
            && snapshot.has(&layout::claim_path(&self.as_ticket))?
            && !snapshot.exists(&self.id)?;
        Ok(if is_ticket { &self.as_ticket } else { &self.id }.clone())
    }
}

impl FromStr for SpelledId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { id: text.parse()?, as_ticket: Id::as_spelled(text)? })
    }
}

impl fmt::Display for SpelledId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.as_ticket.fmt(f)
    }
}

as_text!(SpelledId);

#[derive(Args, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Ids {
    /// An artifact, or an outside ticket such as '#12'
    pub id: SpelledId,
    /// More IDs, all or nothing
    #[arg(value_name = "ID")]
    #[serde(default)]
    pub also: Vec<SpelledId>,
}

impl Ids {
    pub fn one(id: &Id) -> Self {
        Self { id: SpelledId::exactly(id), also: Vec::new() }
    }

    /// Returns the first ID. An ID such as `TASK-7` could mean a ticket or an artifact, and only
    /// then is the ledger read to tell which.
    pub fn first(&self, cx: &Context) -> Result<Id> {
        if self.id.id == self.id.as_ticket {
            Ok(self.id.id.clone())
        } else {
            self.id.resolve(&cx.peek()?)
        }
    }

    /// Returns all the IDs as they are meant in this ledger, in order and without duplicates. The
    /// list is never empty.
    pub fn resolve(&self, snapshot: &Snapshot) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        for named in std::iter::once(&self.id).chain(&self.also) {
            ids.push(named.resolve(snapshot)?);
        }
        let mut seen = std::collections::HashSet::new();
        ids.retain(|id| seen.insert(id.clone()));
        Ok(ids)
    }
}

#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ClaimTerms {
    /// 1 to 1440; 30 by default
    #[arg(long, alias = "ttl", value_name = "MINUTES", allow_negative_numbers = true)]
    pub ttl_minutes: Option<Ttl>,
    /// What you are doing; the next holder sees it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: Option<Note>,
    /// The address under which the holder will commit, if git here has another
    #[arg(long, value_name = "EMAIL")]
    #[serde(default)]
    #[schemars(skip)]
    pub author: Option<Agent>,
    #[arg(skip)]
    #[serde(default)]
    #[schemars(skip)]
    pub wants_new_token: bool,
    #[arg(skip)]
    #[serde(default)]
    #[schemars(skip)]
    pub run: Option<OnSuccess>,
}

/// A claim that has just been granted or renewed, as its holder is told of it.
#[derive(Clone, Serialize)]
pub struct Granted {
    pub id: Id,
    pub agent_id: Agent,
    pub claimed_at: Time,
    pub expires_at: Time,
    pub note: Option<Note>,
    pub token: u64,
    pub instance: Option<String>,
    /// Whether the caller had the claim already, and has only extended it.
    pub renewed: bool,
    /// The paths that the claim reserves.
    pub files: Vec<String>,
    /// The agent whose claim on this ID had expired or been released.
    pub previous_holder: Option<Agent>,
    /// The note that the previous claim left for the next holder.
    pub previous_note: Option<Note>,
    /// Whether the previous holder was another agent, who let the claim expire.
    #[serde(skip)]
    is_takeover: bool,
    /// Who wrote `previous_note`.
    #[serde(skip)]
    pub previous_author: Option<Agent>,
    /// The claim that this one replaces, if a `run` had that claim and never ended it.
    #[serde(skip)]
    pub lost_run: Option<Box<Claim>>,
}

/// Works out the caller's new or renewed claim on `id`, and fails if someone else has it. Returns
/// the claim to pass to `Change::granting`, and the report for the caller. Without a TTL in
/// `terms`, a renewal never shortens the claim.
pub fn grant(edit: &mut LedgerEdit, id: &Id, terms: &ClaimTerms) -> Result<(Claim, Granted)> {
    let slot = edit.slot_before(id)?;
    let who = edit.who();
    let now = edit.now();
    let remaining_ttl = slot.live().map(|live| Ttl::lasting_until(live.expires_at, now));
    let mut claim = slot.acquire(&ClaimRequest {
        id,
        who: &who,
        ttl: terms.ttl_minutes.or(remaining_ttl).unwrap_or_default(),
        note: terms.note.as_ref(),
        now,
        sequence: edit.tx.sequence(),
        wants_new_token: terms.wants_new_token,
    })?;
    claim.checkout = edit.tx.author.checkout.clone();
    claim.run = terms.run.or(claim.run);
    claim.author = terms.author.clone().or(claim.author);
    edit.refresh_afterwards(id, None);
    let renewed = slot.live().is_some_and(|live| live.token == claim.token);
    let mut granted = Granted::from_claim(&claim, renewed);
    if let Slot::Live(old) | Slot::Lapsed(old) = &slot {
        let is_lost = old.run.is_some() && !old.released && !renewed;
        if is_lost {
            granted.lost_run = Some(Box::new(old.clone()));
        }
    }
    if let Slot::Lapsed(old) = &slot {
        granted.previous_holder = Some(old.agent_id.clone());
        granted.previous_author = old.released_by.clone().or(granted.previous_holder.clone());
        granted.previous_note = old.note.clone();
        granted.is_takeover = !old.released && !old.is_held_by(&who);
    }
    Ok((claim, granted))
}

/// Grants a claim as `grant` does, and adds the claim's note to the thread if the note is new.
pub fn grant_with_note(
    edit: &mut LedgerEdit,
    id: &Id,
    terms: &ClaimTerms,
) -> Result<(Claim, Granted)> {
    let (claim, granted) = grant(edit, id, terms)?;
    if edit.slot_before(id)?.live().is_none_or(|live| live.note != claim.note) {
        keep_note(edit, id, CommentKind::Claim, claim.note.as_ref())?;
    }
    Ok((claim, granted))
}

/// Returns the subject of the ledger commit that grants these claims, which plain `git log` shows.
/// It names the previous holders of any takeovers.
pub fn subject(action: Action, claims: &[Granted], who: &Agent) -> String {
    let ids: Vec<&Id> = claims.iter().map(|claim| &claim.id).collect();
    let taken_over = claims.iter().filter(|claim| claim.is_takeover);
    let previous_holders: BTreeSet<&Agent> =
        taken_over.filter_map(|claim| claim.previous_holder.as_ref()).collect();
    match previous_holders.is_empty() {
        true => format!("{action} {} for {who}", sample(&ids)),
        false => format!(
            "{action} {} for {who}, a takeover from {}",
            sample(&ids),
            sample(&Vec::from_iter(previous_holders))
        ),
    }
}

impl Granted {
    /// Builds the report of a claim, with nothing about a previous holder.
    pub fn from_claim(claim: &Claim, renewed: bool) -> Self {
        let Claim { id, agent_id, claimed_at, expires_at, note, token, instance, files, .. } =
            claim.clone();
        Self {
            id,
            agent_id,
            claimed_at,
            expires_at,
            note,
            token,
            instance,
            renewed,
            files,
            previous_holder: None,
            previous_note: None,
            previous_author: None,
            is_takeover: false,
            lost_run: None,
        }
    }
}

/// Fails if another agent's live claim covers any of the paths. A claim on `id` itself or on one of
/// its containers does not count.
pub fn check_files_are_free(edit: &LedgerEdit, id: &Id, paths: &[String]) -> Result<()> {
    let who = edit.who();
    for PathClaim { slot, path, .. } in claims_covering(edit.ledger(), paths, edit.now())? {
        let Some(claim) = slot.live().filter(|claim| !claim.is_controlled_by(&who)) else {
            continue;
        };
        if containers_and_itself(edit, id).contains(&claim.id) {
            continue;
        }
        let Claim { id: other, agent_id, expires_at, .. } = claim;
        let message = format!(
            "{} is under the claim of {} on {other}, until {expires_at}",
            quoted(path),
            claim.describe_holder(&who)
        );
        let fix = step("claims").with("file", path);
        return Err(Error::new(ErrorCode::AlreadyHeld, message, fix)
            .with("id", other)
            .with("agent_id", agent_id)
            .with("expires_at", expires_at)
            .with("path", path));
    }
    Ok(())
}

/// Warns if another agent's live claim covers any of the artifact's files.
pub fn warn_if_files_are_claimed(edit: &mut LedgerEdit, artifact: &Artifact) -> Result<()> {
    match check_files_are_free(edit, artifact.id(), &affected_files(artifact)) {
        Err(error) if error.code == ErrorCode::AlreadyHeld => {
            edit.warn(error.message);
            Ok(())
        }
        checked => checked,
    }
}

/// Returns `id`, and the IDs of all that contains it, directly or not.
fn containers_and_itself(edit: &LedgerEdit, id: &Id) -> Vec<Id> {
    let mut found = vec![id.clone()];
    let mut next = 0;
    while let Some(inner) = found.get(next) {
        if let Ok(Some(artifact)) = edit.ledger().find(inner) {
            let new: Vec<Id> = declared_containers(artifact.record())
                .filter(|id| !found.contains(id))
                .cloned()
                .collect();
            found.extend(new);
        }
        next += 1;
    }
    found
}

/// Prints a granted claim, with the previous holder's note and the reserved paths.
pub fn print_granted(out: &mut TextOutput, claim: &Granted) {
    let verb = if claim.renewed { "Renewed" } else { "Claimed" };
    let Granted { id, agent_id, token, .. } = claim;
    let until = out.time(claim.expires_at);
    out.wrote(format_args!("{verb} {id} for {agent_id} until {until}, token {token}"));
    if let Some((holder, note)) = claim.previous_author.as_ref().zip(claim.previous_note.as_ref()) {
        say!(out, "Note from {holder}: {note}");
    }
    out.items("Reserved", &claim.files);
}

/// Returns the name of the flag with which `release` should hand in work: `review` if the ledger
/// requires approvals, which `--done` would bypass, and otherwise `done`.
pub fn usual_ending(ledger: &Result<Snapshot>) -> &'static str {
    let needs_approval =
        ledger.as_ref().is_ok_and(|ledger| ledger.meta().settings().land_approvals() > 0);
    if needs_approval { "review" } else { "done" }
}

//! Granting a claim, for every command that does.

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
use crate::plan::hierarchy::containers_named;
use crate::plan::paths::files_of;
use crate::plan::rules::LedgerView;
use crate::terminal::{TextOutput, say};

/// An artifact or a ticket, as it was typed. A claim from format 1 may be on a ticket `TASK-7`,
/// which is not `TASK-007`.
#[derive(Clone)]
pub struct Named {
    id: Id,
    as_ticket: Id,
}

impl Named {
    pub fn exactly(id: &Id) -> Self {
        Self { id: id.clone(), as_ticket: id.clone() }
    }

    pub fn in_ledger(&self, snapshot: &Snapshot) -> Result<Id> {
        let is_ticket = self.id != self.as_ticket
            && snapshot.has(&layout::claim_path(&self.as_ticket))?
            && !snapshot.exists(&self.id)?;
        Ok(if is_ticket { &self.as_ticket } else { &self.id }.clone())
    }
}

impl FromStr for Named {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { id: text.parse()?, as_ticket: Id::as_spelled(text)? })
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.as_ticket.fmt(f)
    }
}

as_text!(Named);

#[derive(Args, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Ids {
    /// An artifact, or an outside ticket such as '#12'
    pub id: Named,
    /// More IDs, all or nothing
    #[arg(value_name = "ID")]
    #[serde(default)]
    pub also: Vec<Named>,
}

impl Ids {
    pub fn one(id: &Id) -> Self {
        Self { id: Named::exactly(id), also: Vec::new() }
    }

    pub fn first(&self, cx: &Context) -> Result<Id> {
        if self.id.id == self.id.as_ticket {
            Ok(self.id.id.clone())
        } else {
            self.id.in_ledger(&cx.peek()?)
        }
    }

    /// Each once, and never none.
    pub fn in_ledger(&self, snapshot: &Snapshot) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        for named in std::iter::once(&self.id).chain(&self.also) {
            ids.push(named.in_ledger(snapshot)?);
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

#[derive(Clone, Serialize)]
pub struct Granted {
    pub id: Id,
    pub agent_id: Agent,
    pub claimed_at: Time,
    pub expires_at: Time,
    pub note: Option<Note>,
    pub token: u64,
    pub instance: Option<String>,
    pub renewed: bool,
    /// The paths that it reserves.
    pub files: Vec<String>,
    /// Whose claim expired or was released here, and what they left for the next holder.
    pub previous_holder: Option<Agent>,
    pub previous_note: Option<Note>,
    /// Whether that was another agent, who let it expire.
    #[serde(skip)]
    is_takeover: bool,
    /// Who left that note.
    #[serde(skip)]
    pub previous_author: Option<Agent>,
    /// The claim that this one replaces, if a `run` held that and never ended it.
    #[serde(skip)]
    pub lost_run: Option<Box<Claim>>,
}

/// The claim that the caller is due, for `Change::granting`, and what to tell them of it.
pub fn grant(w: &mut LedgerEdit, id: &Id, terms: &ClaimTerms) -> Result<(Claim, Granted)> {
    let slot = w.slot(id)?;
    let who = w.who();
    let now = w.now();
    let no_shorter = slot.live().map(|held| Ttl::lasting_until(held.expires_at, now));
    let mut claim = slot.acquire(&ClaimRequest {
        id,
        who: &who,
        ttl: terms.ttl_minutes.or(no_shorter).unwrap_or_default(),
        note: terms.note.as_ref(),
        now,
        sequence: w.tx.sequence(),
        wants_new_token: terms.wants_new_token,
    })?;
    claim.checkout = w.tx.author.checkout.clone();
    claim.run = terms.run.or(claim.run);
    claim.author = terms.author.clone().or(claim.author);
    w.refresh_afterwards(id, None);
    let renewed = slot.live().is_some_and(|held| held.token == claim.token);
    let mut granted = Granted::of(&claim, renewed);
    if let Slot::Live(old) | Slot::Lapsed(old) = &slot {
        let is_lost = old.run.is_some() && !old.released && !renewed;
        granted.lost_run = is_lost.then(|| Box::new(old.clone()));
    }
    if let Slot::Lapsed(old) = &slot {
        granted.previous_holder = Some(old.agent_id.clone());
        granted.previous_author = old.released_by.clone().or(granted.previous_holder.clone());
        granted.previous_note = old.note.clone();
        granted.is_takeover = !old.released && !old.is_held_by(&who);
    }
    Ok((claim, granted))
}

/// For a command that may be given a note. `new` is not one.
pub fn grant_with_note(
    w: &mut LedgerEdit,
    id: &Id,
    terms: &ClaimTerms,
) -> Result<(Claim, Granted)> {
    let (claim, granted) = grant(w, id, terms)?;
    if w.slot(id)?.live().is_none_or(|held| held.note != claim.note) {
        keep_note(w, id, CommentKind::Claim, claim.note.as_ref())?;
    }
    Ok((claim, granted))
}

/// What plain `git log` shows for a commit that grants these.
pub fn subject(action: Action, claims: &[Granted], who: &Agent) -> String {
    let ids: Vec<&Id> = claims.iter().map(|claim| &claim.id).collect();
    let taken_over = claims.iter().filter(|claim| claim.is_takeover);
    let from: BTreeSet<&Agent> =
        taken_over.filter_map(|claim| claim.previous_holder.as_ref()).collect();
    match from.is_empty() {
        true => format!("{action} {} for {who}", sample(&ids)),
        false => format!(
            "{action} {} for {who}, a takeover from {}",
            sample(&ids),
            sample(&Vec::from_iter(from))
        ),
    }
}

impl Granted {
    pub fn of(claim: &Claim, renewed: bool) -> Self {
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

/// Refuses paths that another agent's live claim covers. A container's claim does not count.
pub fn check_files_are_free(w: &LedgerEdit, id: &Id, paths: &[String]) -> Result<()> {
    let who = w.who();
    for PathClaim { slot, path, .. } in claims_covering(w.ledger(), paths, w.now())? {
        let Some(claim) = slot.live().filter(|claim| !claim.answers_to(&who)) else { continue };
        if containers_and_itself(w, id).contains(&claim.id) {
            continue;
        }
        let Claim { id: other, agent_id, expires_at, .. } = claim;
        let message = format!(
            "{} is under the claim of {} on {other}, until {expires_at}",
            quoted(path),
            claim.holder(&who)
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

pub fn warn_if_files_are_held(w: &mut LedgerEdit, artifact: &Artifact) -> Result<()> {
    match check_files_are_free(w, artifact.id(), &files_of(artifact)) {
        Err(error) if error.code == ErrorCode::AlreadyHeld => {
            w.warn(error.message);
            Ok(())
        }
        checked => checked,
    }
}

fn containers_and_itself(w: &LedgerEdit, id: &Id) -> Vec<Id> {
    let mut found = vec![id.clone()];
    let mut next = 0;
    while let Some(inner) = found.get(next) {
        if let Ok(Some(artifact)) = w.ledger().find(inner) {
            let new: Vec<Id> = containers_named(artifact.record())
                .filter(|id| !found.contains(id))
                .cloned()
                .collect();
            found.extend(new);
        }
        next += 1;
    }
    found
}

pub fn granted(page: &mut TextOutput, claim: &Granted) {
    let verb = if claim.renewed { "Renewed" } else { "Claimed" };
    let Granted { id, agent_id, token, .. } = claim;
    let until = page.time(claim.expires_at);
    page.wrote(format_args!("{verb} {id} for {agent_id} until {until}, token {token}"));
    if let Some((holder, note)) = claim.previous_author.as_ref().zip(claim.previous_note.as_ref()) {
        say!(page, "Note from {holder}: {note}");
    }
    page.items("Reserved", &claim.files);
}

/// Returns the flag with which `release` hands in work. `--done` would go round an approval.
pub fn usual_ending(ledger: &Result<Snapshot>) -> &'static str {
    let needs_approval =
        ledger.as_ref().is_ok_and(|ledger| ledger.meta().settings().land_approvals() > 0);
    if needs_approval { "review" } else { "done" }
}

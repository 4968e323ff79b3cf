//! `claims`: who holds what, now or at some moment in the past.

use crate::git::code;
use crate::ledger::Snapshot;
use crate::ledger::path_claims::claims_covering;
use crate::model::text::shorten;
use crate::model::time::{PastTime, span};
use crate::model::{Agent, Claim, Slot, Time, layout};
use crate::operation::prelude::*;
use crate::plan::BrokenFile;
use crate::plan::rules::LedgerView;
use crate::services::path_arguments;

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// Only your own
    #[arg(long)]
    #[serde(default)]
    pub mine: bool,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    pub agent: Option<Agent>,
    /// As of a date, a time, an age such as 2h, or a commit
    #[arg(long, value_name = "TIME|COMMIT")]
    pub at: Option<String>,
    /// Only those that cover this path
    #[arg(long, value_name = "PATH")]
    pub file: Option<String>,
}

#[derive(Serialize)]
pub struct Held {
    #[serde(flatten)]
    pub claim: Claim,
    pub seconds_left: i64,
}

#[derive(Serialize)]
pub struct Claims {
    count: usize,
    skipped: usize,
    /// Soonest expiry first.
    pub claims: Vec<Held>,
    pub unreadable: Vec<BrokenFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
}

impl Operation for Request {
    const ABOUT: About = About::new("claims", "Show who holds what, soonest expiry first")
        .examples(&["claims --mine", "claims --at 2h", "claims --watch"])
        .tool(Toolset::Core, Effect::Lists, "Who holds what.")
        .only_looks();
    type Outcome = Claims;

    fn run(&self, cx: &Context) -> Result<Answer<Claims>> {
        let mut snapshot = cx.read_current()?;
        let now = cx.now();
        let mut at = None;
        if let Some(point) = &self.at {
            let (past, time) = look_back(cx, &snapshot, point)?;
            snapshot = past;
            at = Some(time);
        }
        let claims = Claims { at, ..self.of(cx, &snapshot, at.unwrap_or(now))? };
        for file in &claims.unreadable {
            cx.warn(format!("{}: {}", file.path, file.reason));
        }
        let next = match (at, claims.claims.first()) {
            (Some(at), _) => step("log").with("until", at),
            (None, Some(held)) if self.mine => step("get").on(&held.claim.id),
            (None, _) => step("next"),
        };
        Ok(Answer::new(claims, next).hinted())
    }
}

impl Request {
    pub fn of(&self, cx: &Context, snapshot: &Snapshot, now: Time) -> Result<Claims> {
        let who = (self.mine || self.agent.is_some())
            .then(|| cx.identity(self.agent.as_ref()))
            .transpose()?;
        let mut covering = None;
        if let Some(path) = &self.file {
            let paths = path_arguments::from_top(cx, std::slice::from_ref(path))?;
            let covers = claims_covering(snapshot, &paths, now)?;
            covering = Some(covers.into_iter().map(|cover| cover.id).collect::<Vec<_>>());
        }
        let is_wanted = |claim: &Claim| {
            who.as_ref().is_none_or(|who| claim.answers_to(who))
                && covering.as_ref().is_none_or(|ids| ids.contains(&claim.id))
        };
        let mut claims = Vec::new();
        let mut unreadable = snapshot.claim_files()?.1;
        for (id, slot) in snapshot.claims(now)? {
            match slot {
                Slot::Live(claim) if is_wanted(&claim) => {
                    claims.push(Held { seconds_left: claim.expires_at.since(now), claim });
                }
                Slot::Unreadable(reason) => {
                    let reason =
                        format!("{reason}; clear it with `forgeplan release {id} --force`");
                    unreadable.push(BrokenFile { path: layout::claim_path(&id), reason });
                }
                _ => {}
            }
        }
        claims.sort_by_key(|held| held.seconds_left);
        Ok(Claims { count: claims.len(), skipped: unreadable.len(), claims, unreadable, at: None })
    }
}

/// A commit of code stands for the time at which it was written, and one of the ledger for itself.
fn look_back<'c>(
    cx: &Context,
    snapshot: &Snapshot<'c>,
    point: &str,
) -> Result<(Snapshot<'c>, Time)> {
    let time = match (point.parse::<PastTime>(), code::written_at(cx.repo(), point.trim())) {
        (Ok(moment), _) => moment.latest(cx.now()),
        (_, Some((commit, time))) => match snapshot.at_commit(commit)? {
            Some(past) => return Ok((past, time)),
            None => time,
        },
        (Err(mut error), None) => {
            error.message += ", or a commit that this clone has";
            return Err(error);
        }
    };
    Ok((snapshot.as_of(time)?, time))
}

pub fn claims_table(out: &mut TextOutput, claims: &[Held]) {
    let rows = claims.iter().map(|Held { claim, seconds_left }| {
        [
            Tone::Name.on(&claim.id),
            (&claim.agent_id).into(),
            span(*seconds_left).into(),
            out.time(claim.expires_at).into(),
            shorten(&cell(&claim.note), 100).into(),
        ]
    });
    out.listing(["ID", "HOLDER", "LEFT", "EXPIRES", "NOTE"], Vec::from_iter(rows), "No claims.");
}

renders!(Claims, |claims, out| {
    out.items("As of", claims.at.map(|at| out.time(at)));
    claims_table(out, &claims.claims);
});

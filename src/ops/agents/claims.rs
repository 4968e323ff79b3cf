//! The `claims` command, which lists the live claims, now or at some moment in the past.

use crate::git::code;
use crate::ledger::Snapshot;
use crate::ledger::path_claims::claims_covering;
use crate::model::text::shorten;
use crate::model::time::{PastTime, format_span};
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

/// A live claim, with the time that it has left.
#[derive(Serialize)]
pub struct ClaimRow {
    #[serde(flatten)]
    pub claim: Claim,
    pub seconds_left: i64,
}

/// The outcome of `claims`.
#[derive(Serialize)]
pub struct ClaimList {
    count: usize,
    /// How many claim files could not be read.
    skipped: usize,
    /// The live claims, soonest expiry first.
    pub claims: Vec<ClaimRow>,
    pub unreadable: Vec<BrokenFile>,
    /// The moment in the past that is shown, if `--at` was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
}

impl Operation for Request {
    const ABOUT: About = About::new("claims", "List the live claims, soonest expiry first")
        .examples(&["claims --mine", "claims --at 2h", "claims --watch"])
        .tool(Toolset::Core, Effect::Lists, "Who has claimed what.")
        .only_looks();
    type Outcome = ClaimList;

    /// Lists the claims that are live now or at `--at`, and warns of each claim file that cannot be
    /// read.
    fn run(&self, cx: &Context) -> Result<Answer<ClaimList>> {
        let mut snapshot = cx.read_current()?;
        let now = cx.now();
        let mut at = None;
        if let Some(point) = &self.at {
            let (past, time) = ledger_at(cx, &snapshot, point)?;
            snapshot = past;
            at = Some(time);
        }
        let claims = ClaimList { at, ..self.live_claims(cx, &snapshot, at.unwrap_or(now))? };
        for file in &claims.unreadable {
            cx.warn(format!("{}: {}", file.path, file.reason));
        }
        let next = match (at, claims.claims.first()) {
            (Some(at), _) => step("log").with("until", at),
            (None, Some(row)) if self.mine => step("get").on(&row.claim.id),
            (None, _) => step("next"),
        };
        Ok(Answer::new(claims, next).with_warnings_as_hints())
    }
}

impl Request {
    /// Returns the claims of `snapshot` that are live at `now` and pass the request's filters,
    /// along with every claim file that cannot be read.
    pub fn live_claims(&self, cx: &Context, snapshot: &Snapshot, now: Time) -> Result<ClaimList> {
        let is_for_one_agent = self.mine || self.agent.is_some();
        let who = if is_for_one_agent { Some(cx.identity(self.agent.as_ref())?) } else { None };
        let mut covering_ids = None;
        if let Some(path) = &self.file {
            let paths = path_arguments::relative_to_root(cx, std::slice::from_ref(path))?;
            let path_claims = claims_covering(snapshot, &paths, now)?;
            covering_ids =
                Some(path_claims.into_iter().map(|path_claim| path_claim.id).collect::<Vec<_>>());
        }
        let is_wanted = |claim: &Claim| {
            who.as_ref().is_none_or(|who| claim.is_controlled_by(who))
                && covering_ids.as_ref().is_none_or(|ids| ids.contains(&claim.id))
        };
        let mut claims = Vec::new();
        let (_, mut unreadable) = snapshot.claim_files()?;
        for (id, slot) in snapshot.claims(now)? {
            match slot {
                Slot::Live(claim) if is_wanted(&claim) => {
                    claims.push(ClaimRow { seconds_left: claim.expires_at.since(now), claim });
                }
                Slot::Unreadable(reason) => {
                    let reason = format!(
                        "{reason}; clear it with `{}`",
                        step("release").on(&id).flag("force")
                    );
                    unreadable.push(BrokenFile { path: layout::claim_path(&id), reason });
                }
                _ => {}
            }
        }
        claims.sort_by_key(|row| row.seconds_left);
        Ok(ClaimList {
            count: claims.len(),
            skipped: unreadable.len(),
            claims,
            unreadable,
            at: None,
        })
    }
}

/// Returns the ledger as it was at `point`, and that time. `point` is a time or a commit: a commit
/// of the ledger stands for itself, and a commit of the code for the time at which it was written.
fn ledger_at<'c>(
    cx: &Context,
    snapshot: &Snapshot<'c>,
    point: &str,
) -> Result<(Snapshot<'c>, Time)> {
    let time =
        match (point.parse::<PastTime>(), code::commit_and_author_date(cx.repo(), point.trim())) {
            (Ok(past_time), _) => past_time.latest(cx.now()),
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

/// Prints a table of claims, with their holders, expiries and notes.
pub fn render_claims_table(out: &mut TextOutput, claims: &[ClaimRow]) {
    let rows = claims.iter().map(|ClaimRow { claim, seconds_left }| {
        [
            Tone::Name.on(&claim.id),
            (&claim.agent_id).into(),
            format_span(*seconds_left).into(),
            out.time(claim.expires_at).into(),
            shorten(&cell(&claim.note), 100).into(),
        ]
    });
    out.listing(["ID", "HOLDER", "LEFT", "EXPIRES", "NOTE"], Vec::from_iter(rows), "No claims.");
}

renders!(ClaimList, |claims, out| {
    out.items("As of", claims.at.map(|at| out.time(at)));
    render_claims_table(out, &claims.claims);
});

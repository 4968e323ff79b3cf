//! The `next` command, which picks the best ready artifact and claims it, in one transaction.

use std::collections::BTreeMap;

use crate::ledger::Snapshot;
use crate::model::text::{count, sample};
use crate::model::thread::Comment;
use crate::model::work::Priority;
use crate::model::{Agent, Claim, Identity, Record, Retry, Settings, Slot};
use crate::operation::prelude::*;
use crate::plan::Catalog;
use crate::plan::board::{Board, BoardItem, has_skill_for};
use crate::plan::overlap::Threshold;
use crate::plan::rules::LedgerView;
use crate::plan::work_state::{StateRules, WorkState};
use crate::services::briefing::{self, Dependency};
use crate::services::filter::Filter;
use crate::services::grant_claim::{
    ClaimTerms, Granted, grant_with_note, print_granted, usual_ending,
};
use crate::services::work_facts::reason;
use crate::services::{grant_claim, threads};
use crate::terminal::thread;

#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[group(skip)]
pub struct Request {
    #[command(flatten)]
    #[serde(flatten)]
    pub filter: WorkFilter,
    #[command(flatten)]
    #[serde(flatten)]
    pub terms: ClaimTerms,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: ActorArgs,
}

// The filters that say which work a caller wants. This is not a doc comment, since clap would use
// that as the help of each command.
#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct WorkFilter {
    #[command(flatten)]
    #[serde(flatten)]
    filter: Filter,
    /// The domains that you know
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    #[serde(default)]
    skills: Vec<String>,
    /// Allow a share of files in common with claimed work; none by default
    #[arg(long, value_name = "0..1", allow_negative_numbers = true)]
    overlap_threshold: Option<Threshold>,
    #[arg(skip)]
    #[serde(default)]
    #[schemars(skip)]
    pub except: Vec<Id>,
}

/// The outcome of `next`: the claim, with what the agent needs in order to start on the work.
#[derive(Serialize)]
pub struct ClaimedWork {
    #[serde(flatten)]
    pub claim: Granted,
    kind: String,
    pub title: String,
    pub path: String,
    affected_files: Vec<String>,
    /// How many other artifacts wait for this one.
    pub unblocks: usize,
    pub priority: Priority,
    /// A note on the ready work: that it is assigned, was sent back, or has failed before.
    pub reason: Option<String>,
    pub dependencies: Vec<Dependency>,
    pub comments: Vec<Comment>,
    pub body: String,
}

impl WorkFilter {
    /// Returns the work that passes these filters, with its states. Unless the filter names kinds,
    /// only the team's kinds of work count.
    pub fn board<'a>(
        &self,
        catalog: &'a Catalog,
        claims: &'a BTreeMap<Id, Slot>,
        settings: &Settings,
    ) -> Result<Board<'a>> {
        let passes_filter = self.filter.predicate(catalog)?;
        let kinds: Vec<String> = settings.work_kinds().iter().map(ToString::to_string).collect();
        let is_work_kind = |record: &Record| kinds.iter().any(|kind| kind == record.kind_name());
        Ok(Board::new(
            catalog,
            claims,
            self.filter.rules(self.overlap_threshold.unwrap_or(Threshold::ANY)),
            |record| {
                passes_filter(record)
                    && self.filter.is_work(record)
                    && (!self.filter.kind.is_empty() || is_work_kind(record))
                    && has_skill_for(&self.skills, record)
                    && !self.except.contains(&record.id)
            },
        ))
    }
}

impl Request {
    /// Returns the work that this request may take for the agent `who`, with its states. The first
    /// ready item is the one to take.
    pub fn board<'a>(
        &self,
        ledger: &Snapshot,
        catalog: &'a Catalog,
        claims: &'a BTreeMap<Id, Slot>,
        who: Option<&Agent>,
    ) -> Result<Board<'a>> {
        let board = self.filter.board(catalog, claims, &ledger.meta().settings())?.for_agent(who);
        let board = if self.terms.run.is_some() { board.without_unfilled(ledger)? } else { board };
        board.without_stopped(ledger, 1)
    }

    /// Returns the claim that `run` has taken for the caller, if the caller is the command that a
    /// run has started. A request from `run` itself has none.
    fn claim_of_enclosing_run<'c>(
        &self,
        claims: &'c BTreeMap<Id, Slot>,
        who: &Identity,
    ) -> Option<&'c Claim> {
        if self.terms.run.is_some() {
            return None;
        }
        let mut live = claims.values().filter_map(Slot::live);
        live.find(|claim| claim.run.is_some() && claim.is_held_by(who))
    }
}

impl ClaimedWork {
    /// Reads the claimed artifact's text, thread and dependencies. It also records that the caller
    /// has seen this text, and schedules its working file to be refreshed.
    fn new(
        edit: &mut LedgerEdit,
        catalog: &Catalog,
        item: &BoardItem,
        claim: Granted,
    ) -> Result<Self> {
        let summary = item.summary;
        let (comments, warning) = threads::read_latest(edit.ledger(), summary.id())?;
        if let Some(warning) = warning {
            edit.warn(warning);
        }
        let body = edit.ledger().artifact_at(&summary.path)?.body().to_owned();
        edit.refresh_afterwards(summary.id(), Some(&summary.path));
        edit.mark_seen(&summary.path, &body);
        Ok(Self {
            claim,
            kind: summary.record.kind_name().to_owned(),
            title: summary.record.title.clone(),
            path: summary.path.clone(),
            affected_files: summary.files.clone(),
            unblocks: item.unblocks,
            priority: item.urgency,
            reason: match item.work_state {
                WorkState::Ready => {
                    reason(catalog, item.at, &item.work_state).map(|reason| reason.to_string())
                }
                _ => None,
            },
            dependencies: briefing::dependencies(edit.ledger(), catalog, &summary.record)?,
            comments,
            body,
        })
    }
}

impl Operation for Request {
    const ABOUT: About = About::new("next", "Claim the best ready artifact")
        .examples(&["next --agent worker-1 --kind rfc"])
        .tool(Toolset::Core, Effect::Adds, "Claim the best ready work, and read it.")
        .only_looks();
    type Outcome = ClaimedWork;

    fn run(&self, cx: &Context) -> Result<Answer<ClaimedWork>> {
        let written = cx.submit(&self.acting, None, self)?;
        let mut work = written.answer;
        briefing::mark_code_in_head(cx, &mut work.dependencies);
        let who = cx.identity(self.acting.agent.as_ref())?;
        let next = prose("do the work, then: ")
            .step("release")
            .on(&work.claim.id)
            .flag(usual_ending(&written.after))
            .with_any("agent", who.explicit_name());
        Ok(Answer::new(work, next))
    }
}

impl PortableWrite for Request {
    const NAME: &str = "next";
    type Answer = ClaimedWork;

    /// Claims the first ready item. If `run` has started the caller, it returns the work that the
    /// run has claimed instead, and writes nothing.
    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<ClaimedWork>> {
        let catalog = edit.ledger().catalog()?;
        let claims = edit.ledger().claims(edit.now())?;
        if let Some(claim) = self.claim_of_enclosing_run(&claims, &edit.who()) {
            let is_claimed = |record: &Record| record.id == claim.id;
            let board = Board::new(&catalog, &claims, StateRules::default(), is_claimed);
            if let Some(item) = board.items.first() {
                let work =
                    ClaimedWork::new(edit, &catalog, item, Granted::from_claim(claim, false))?;
                return Ok(Change::nothing(work));
            }
        }
        let board = self.board(edit.ledger(), &catalog, &claims, Some(&edit.who().name))?;
        let item = board.ready().next().ok_or_else(|| nothing_ready(&board))?;
        let (claim, granted) = grant_with_note(edit, item.summary.id(), &self.terms)?;
        warn_of_other_claims(edit, &claims);
        let work = ClaimedWork::new(edit, &catalog, item, granted)?;
        let subject = grant_claim::subject(
            Action::Claim,
            std::slice::from_ref(&work.claim),
            &edit.who().name,
        );
        Ok(Change::granting(Action::Claim, subject, vec![claim], work))
    }
}

/// Warns if the caller has live claims already, which suggests that two agents use one name.
fn warn_of_other_claims(edit: &mut LedgerEdit, claims: &BTreeMap<Id, Slot>) {
    let who = edit.who();
    let live = claims.values().filter_map(Slot::live);
    let ids: Vec<&Id> =
        live.filter(|claim| claim.is_held_by(&who)).map(|claim| &claim.id).collect();
    if !ids.is_empty() {
        edit.warn(format!(
            "{} has also claimed {}; if that is another agent, each needs a name of its own",
            who.name,
            sample(&ids)
        ));
    }
}

/// Returns the error for a board with no ready work. It says why each item is not ready, and
/// whether waiting may help.
fn nothing_ready(board: &Board) -> Error {
    let unfinished = board.items.iter().filter(|item| item.work_state != WorkState::Finished);
    let reasons: Vec<String> =
        unfinished.map(|item| format!("{} ({})", item.summary.id(), item.work_state)).collect();
    let awaited = board.awaited();
    let (why, fix) = match (&reasons[..], board.items.len()) {
        ([], 0) => ("no draft matches".into(), step("list").with("status", "draft")),
        ([], finished) => {
            (format!("{} finished, and no other matches", count(finished, "draft")), step("new"))
        }
        _ if awaited.is_empty() => (sample(&reasons), step("board")),
        _ => (
            sample(&reasons),
            prose("wait for a claim to end or a review to be merged, then: ").step("next"),
        ),
    };
    // With no claim to wait for, only a change to the plan makes anything ready.
    let retry = if awaited.is_empty() { Retry::Useless } else { Retry::MayHelp };
    Error::new(ErrorCode::NothingReady, format!("nothing is ready: {why}"), fix)
        .retry(retry)
        .with("reasons", &reasons[..reasons.len().min(50)])
        .with("waiting_on", &awaited)
}

renders!(ClaimedWork, |work, out| {
    print_granted(out, &work.claim);
    say!(out, "Title: {}", work.title);
    say!(out, "File: {}", work.path);
    out.items("Others waiting for it", Some(work.unblocks).filter(|others| *others > 0));
    out.items("Ready again", &work.reason);
    for dependency in &work.dependencies {
        say!(out, "Builds on: {dependency}");
    }
    out.body(&work.body, &work.title);
    thread(out, &work.comments);
});

//! `next`: picks the best ready artifact and claims it, in one transaction.

use std::collections::BTreeMap;

use crate::ledger::Snapshot;
use crate::model::text::{count, sample};
use crate::model::thread::Comment;
use crate::model::work::Priority;
use crate::model::{Agent, Claim, Identity, Record, Retry, Settings, Slot};
use crate::operation::prelude::*;
use crate::plan::Catalog;
use crate::plan::board::{Board, Item, suits};
use crate::plan::overlap::Threshold;
use crate::plan::rules::LedgerView;
use crate::plan::work_state::{StateRules, WorkState};
use crate::services::briefing::{self, Dependency};
use crate::services::filter::Filter;
use crate::services::grant_claim::{ClaimTerms, Granted, grant_with_note, granted, usual_ending};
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

// Which work a caller wants. clap would take a doc comment for the help of each command.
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

#[derive(Serialize)]
pub struct Taken {
    #[serde(flatten)]
    pub claim: Granted,
    kind: String,
    pub title: String,
    pub path: String,
    affected_files: Vec<String>,
    pub unblocks: usize,
    pub priority: Priority,
    pub reason: Option<String>,
    pub dependencies: Vec<Dependency>,
    pub comments: Vec<Comment>,
    pub body: String,
}

impl WorkFilter {
    pub fn board<'a>(
        &self,
        catalog: &'a Catalog,
        claims: &'a BTreeMap<Id, Slot>,
        settings: &Settings,
    ) -> Result<Board<'a>> {
        let passes = self.filter.test(catalog)?;
        let kinds: Vec<String> = settings.work_kinds().iter().map(ToString::to_string).collect();
        let is_task = |record: &Record| kinds.iter().any(|kind| kind == record.kind_name());
        Ok(Board::new(
            catalog,
            claims,
            self.filter.rules(self.overlap_threshold.unwrap_or(Threshold::ANY)),
            |record| {
                passes(record)
                    && self.filter.is_work(record)
                    && (!self.filter.kind.is_empty() || is_task(record))
                    && suits(&self.skills, record)
                    && !self.except.contains(&record.id)
            },
        ))
    }
}

impl Request {
    /// Returns the work as it stands for this request and this agent. The first ready item is the
    /// one to take.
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

    /// Returns the claim that `run` holds for the caller, if the caller is the command of a run.
    fn task_at_hand<'c>(
        &self,
        claims: &'c BTreeMap<Id, Slot>,
        who: &Identity,
    ) -> Option<&'c Claim> {
        let mut held = claims.values().filter_map(Slot::live);
        held.find(|claim| self.terms.run.is_none() && claim.run.is_some() && claim.is_held_by(who))
    }
}

impl Taken {
    fn new(edit: &mut LedgerEdit, catalog: &Catalog, item: &Item, claim: Granted) -> Result<Self> {
        let summary = item.summary;
        let (comments, warning) = threads::read_latest(edit.ledger(), summary.id())?;
        warning.into_iter().for_each(|warning| edit.warn(warning));
        let body = edit.ledger().artifact_at(&summary.path)?.body().to_owned();
        edit.refresh_afterwards(summary.id(), Some(&summary.path));
        edit.saw(&summary.path, &body);
        Ok(Self {
            claim,
            kind: summary.record.kind_name().to_owned(),
            title: summary.record.title.clone(),
            path: summary.path.clone(),
            affected_files: summary.files.clone(),
            unblocks: item.unblocks,
            priority: item.urgency,
            reason: reason(catalog, item.at, &item.standing)
                .filter(|_| item.standing == WorkState::Ready),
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
    type Outcome = Taken;

    fn run(&self, cx: &Context) -> Result<Answer<Taken>> {
        let written = cx.submit(&self.acting, None, self)?;
        let mut taken = written.answer;
        briefing::look_in_head(cx, &mut taken.dependencies);
        let who = cx.identity(self.acting.agent.as_ref())?;
        let next = prose("do the work, then: ")
            .step("release")
            .on(&taken.claim.id)
            .flag(usual_ending(&written.after))
            .with_any("agent", who.given_name());
        Ok(Answer::new(taken, next))
    }
}

impl PortableWrite for Request {
    const NAME: &str = "next";
    type Answer = Taken;

    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<Taken>> {
        let catalog = edit.ledger().catalog()?;
        let claims = edit.ledger().claims(edit.now())?;
        if let Some(held) = self.task_at_hand(&claims, &edit.who()) {
            let own =
                Board::new(&catalog, &claims, StateRules::default(), |record| record.id == held.id);
            if let Some(item) = own.items.first() {
                return Ok(Change::nothing(Taken::new(
                    edit,
                    &catalog,
                    item,
                    Granted::of(held, false),
                )?));
            }
        }
        let board = self.board(edit.ledger(), &catalog, &claims, Some(&edit.who().name))?;
        let item = board.ready().next().ok_or_else(|| nothing_ready(&board))?;
        let (claim, granted) = grant_with_note(edit, item.summary.id(), &self.terms)?;
        let who = edit.who();
        let held = claims.values().filter_map(Slot::live).filter(|claim| claim.is_held_by(&who));
        let held: Vec<&Id> = held.map(|claim| &claim.id).collect();
        if !held.is_empty() {
            edit.warn(format!(
                "{} also holds {}; if that is another agent, each needs a name of its own",
                who.name,
                sample(&held)
            ));
        }
        let taken = Taken::new(edit, &catalog, item, granted)?;
        let subject = grant_claim::subject(
            Action::Claim,
            std::slice::from_ref(&taken.claim),
            &edit.who().name,
        );
        Ok(Change::granting(Action::Claim, subject, vec![claim], taken))
    }
}

fn nothing_ready(board: &Board) -> Error {
    let open = board.items.iter().filter(|item| item.standing != WorkState::Finished);
    let reasons: Vec<String> =
        open.map(|item| format!("{} ({})", item.summary.id(), item.standing)).collect();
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

renders!(Taken, |taken, out| {
    granted(out, &taken.claim);
    say!(out, "Title: {}", taken.title);
    say!(out, "File: {}", taken.path);
    out.items("Others waiting for it", Some(taken.unblocks).filter(|others| *others > 0));
    out.items("Ready again", &taken.reason);
    for dependency in &taken.dependencies {
        say!(out, "Builds on: {dependency}");
    }
    out.body(&taken.body, &taken.title);
    thread(out, &taken.comments);
});

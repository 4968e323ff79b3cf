//! `log`: what happened, newest first.

pub mod summary;

use std::ops::ControlFlow;

use self::summary::WorkSummary;
use super::audit;
use crate::git::{history, text};
use crate::ledger::{RecordedEvent, Snapshot, may_still_land};
use crate::model::text::literal;
use crate::model::time::{INTOLERABLE_SKEW, PastTime};
use crate::model::{Agent, Artifact, Time};
use crate::operation::prelude::*;
use crate::plan::rules::{FileChange, LedgerView};
use crate::plan::timeline::{EntryKind, LogEntry, TimelineBuilder};
use crate::runner::deferrals;
use crate::runner::queue::{self, Look};
use crate::runner::target::Target;
use crate::terminal::Screen;

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// Only this artifact or ticket, or the work that this commit belongs to
    id: Option<Id>,
    /// Only what this agent did, or had done to it
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
    /// Only this: new, update, claim, renew, release, finish, expire, takeover, force_release and
    /// so on
    #[arg(long)]
    action: Option<EntryKind>,
    /// Only force: forced releases and acceptances, dismissed objections, approved decisions that
    /// were retired, loosened gates, accepted breaches and recoveries
    #[arg(long)]
    #[serde(default)]
    forced: bool,
    /// A date, a time or an age such as 2h
    #[arg(long, value_name = "TIME")]
    since: Option<PastTime>,
    /// Up to this date, time or age
    #[arg(long, value_name = "TIME")]
    until: Option<PastTime>,
    /// Only the write that an `outcome_unknown` error named
    #[arg(long, value_name = "OPERATION_ID")]
    operation: Option<String>,
    /// How many entries; 20 by default, 0 for all
    #[arg(short = 'n', long)]
    limit: Option<usize>,
    /// Add each commit's diff
    #[arg(short, long)]
    #[serde(default)]
    patch: bool,
    /// Sum it up: what landed, attempts and time, workers lost, and what is held
    #[arg(long, conflicts_with_all = ["action", "forced", "operation", "limit", "patch"])]
    #[serde(default)]
    pub summary: bool,
}

#[derive(Default, Serialize)]
pub struct Log {
    pub entries: Vec<LogEntry>,
    /// The limit was reached, so there may be older entries.
    pub truncated: bool,
    /// For an operation that is not in the ledger.
    #[serde(skip_serializing_if = "Option::is_none")]
    may_still_land: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<WorkSummary>,
}

impl Operation for Request {
    const ABOUT: About = About::new("log", "Show what happened, newest first")
        .examples(&[
            "log PRD-001 -p",
            "log --since 12h --summary",
            "log --agent worker-1 --since 2h --format markdown",
        ])
        .tool(Toolset::All, Effect::Reads, "History, newest first.")
        .only_looks();
    type Outcome = Log;

    fn run(&self, cx: &Context) -> Result<Answer<Log>> {
        if self.summary {
            let summary = Some(self.summarize(cx, &cx.read()?)?);
            return Ok(Answer::new(Log { summary, ..Log::default() }, step("board")));
        }
        let mut entries = Vec::new();
        let answer = self.stream(cx, &mut |entry| {
            entries.push(entry);
            ControlFlow::Continue(())
        })?;
        Ok(answer.map(|log| Log { entries, ..log }))
    }
}

impl Request {
    pub fn since(time: Time) -> Self {
        Self { since: Some(PastTime::At(time)), ..Self::default() }
    }

    pub fn about(id: Id, limit: usize) -> Self {
        Self { id: Some(id), limit: Some(limit), ..Self::default() }
    }

    pub fn summarize(&self, cx: &Context, snapshot: &Snapshot) -> Result<WorkSummary> {
        let catalog = snapshot.catalog()?;
        let waits = queue::waits_to_show(cx, snapshot, &catalog, Look::IfReachable, |_| true)?;
        let mut summary =
            WorkSummary::new(self.entries(snapshot, cx.now())?, &catalog, &waits, cx.now());
        if let Ok(target) = Target::new(cx, None).and_then(|target| Ok(target.last_seen()?.tip)) {
            summary.add_failures_of_target(&catalog, deferrals::failures_of_target(cx, target));
        }
        Ok(summary)
    }

    /// Returns the entries, newest first.
    pub fn entries(&self, snapshot: &Snapshot, now: Time) -> Result<Vec<LogEntry>> {
        let mut entries = Vec::new();
        let _ = self.walk(snapshot, now, &mut |entry| {
            entries.push(entry);
            ControlFlow::Continue(())
        })?;
        Ok(entries)
    }

    /// Hands each entry over as it is found, and keeps none.
    pub fn stream(
        &self,
        cx: &Context,
        sink: &mut dyn FnMut(LogEntry) -> ControlFlow<()>,
    ) -> Result<Answer<Log>> {
        if let Some(commit) = self.code_commit(cx) {
            let audit = step("audit").on(commit.short());
            let Some(id) = audit::work_of(cx, commit)? else {
                return Ok(Answer::new(Log::default(), audit));
            };
            let of_its_work = Self { id: Some(id), ..self.clone() }.stream(cx, sink)?;
            return Ok(Answer::new(of_its_work.outcome, audit));
        }
        // Offers are looked at first, since one that goes meanwhile is then in the ledger.
        let doubt = self.operation.as_ref().map(|id| may_still_land(&cx.store, id.trim()));
        // An old mirror cannot say that a write did not land.
        let snapshot = if self.operation.is_some() { cx.read_current()? } else { cx.read()? };
        let limit = Some(self.limit.unwrap_or(20)).filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let (mut shown, mut pending): (usize, Option<LogEntry>) = (0, None);
        let flow = self.walk(&snapshot, cx.now(), &mut |entry| {
            let folds = |newer: &&mut LogEntry| {
                let renewal = EntryKind::Did(Action::Renew);
                !self.patch
                    && [&newer.action, &entry.action] == [&renewal; 2]
                    && (&newer.artifact_id, newer.token) == (&entry.artifact_id, entry.token)
            };
            if let Some(newer) = pending.as_mut().filter(folds) {
                newer.count += 1;
                return ControlFlow::Continue(());
            }
            // The force was the import's as a whole, and not that of each artifact in it.
            let is_same_import = |newer: &&mut LogEntry| {
                self.forced
                    && entry.action == EntryKind::Did(Action::Import)
                    && newer.commit_hash == entry.commit_hash
            };
            if let Some(newer) = pending.as_mut().filter(is_same_import) {
                newer.artifact_id = None;
                return ControlFlow::Continue(());
            }
            pending.take().map_or(ControlFlow::Continue(()), &mut *sink)?;
            if shown == limit {
                return ControlFlow::Break(());
            }
            shown = shown + 1;
            pending = Some(entry);
            ControlFlow::Continue(())
        })?;
        let _ = pending.map(sink);
        let truncated = flow.is_break();
        let may_still_land = doubt.filter(|_| shown == 0).transpose()?;
        let next = match may_still_land {
            _ if truncated => prose("for older entries, add -n 0 or --until TIME"),
            Some(true) => {
                prose("it may still land; any later write by the same agent settles that")
            }
            Some(false) => {
                prose("it has not landed, and nothing is offering it; run the command again")
            }
            None => step("claims"),
        };
        Ok(Answer::new(Log { truncated, may_still_land, ..Log::default() }, next))
    }

    /// Returns the commit of the code that was given in place of an ID, if one was.
    fn code_commit(&self, cx: &Context) -> Option<CommitId> {
        let Some(id @ Id::Other(_)) = &self.id else { return None };
        let text = id.to_string().to_lowercase();
        let is_hash = text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let commit = Some(if is_hash { text } else { id.to_string() })
            .filter(|text| is_hash || text == "HEAD");
        let commit = commit.and_then(|revision| history::resolve(cx.repo(), &revision));
        commit.filter(|_| !cx.peek().and_then(|ledger| ledger.exists(id)).unwrap_or(false))
    }

    /// Every entry that passes the filters, unfolded.
    fn walk(
        &self,
        snapshot: &Snapshot,
        now: Time,
        visit: &mut dyn FnMut(LogEntry) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let since = self.since.map(|at| at.earliest(now));
        let until = self.until.map(|at| at.latest(now));
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Error::invalid("--since is later than --until"));
        }
        let wanted = |entry: &LogEntry| {
            let is_about =
                |id: &Id| entry.artifact_id.as_ref().is_some_and(|named| named.means(id));
            let loosens_gate = entry.forced && entry.action == EntryKind::Did(Action::Config);
            (self.id.as_ref().is_none_or(is_about) || loosens_gate)
                && self.agent.as_ref().is_none_or(|name| entry.involves(name))
                && self.action.as_ref().is_none_or(|action| action.includes(&entry.action))
                && self
                    .operation
                    .as_ref()
                    .is_none_or(|id| entry.operation.as_deref() == Some(id.trim()))
                && (!self.forced || entry.is_by_force())
                && since.is_none_or(|since| entry.timestamp >= since)
                && until.is_none_or(|until| entry.timestamp <= until)
        };
        let at_tip = match &self.id {
            Some(id) if !id.is_task() => vec![snapshot.slot(id, now)?],
            // They only tell of expiries, which are no force.
            _ if self.forced => Vec::new(),
            _ => snapshot.claims(now)?.into_values().collect(),
        };
        let mut narrator = TimelineBuilder::new(at_tip.iter());
        // A gate that was loosened while an artifact waited for it is part of its story.
        let mut is_waiting_for_gate = false;
        for recorded in snapshot.history() {
            let recorded = recorded?;
            let revision = &recorded.revision;
            if since.is_some_and(|since| {
                revision.event.is_some() && since.since(revision.time) > INTOLERABLE_SKEW
            }) {
                break;
            }
            // Trailers say what a commit touched, which spares most of them a diff.
            let is_unrelated = revision.event.as_ref().is_some_and(|event| {
                self.id.as_ref().is_some_and(|id| {
                    !event.ids.iter().chain(&event.swept).any(|named| named.means(id))
                }) || self.operation.as_ref().is_some_and(|id| event.operation != id.trim())
                    || (self.forced && self.id.is_none() && !event.may_be_by_force())
            });
            match revision.event.as_ref().map(|event| (event.action.known(), event.forced)) {
                Some((Some(Action::Config), true))
                    if is_waiting_for_gate && self.operation.is_none() => {}
                _ if is_unrelated => continue,
                Some((Some(Action::Activate | Action::Update | Action::Merge), _)) => {
                    is_waiting_for_gate |=
                        self.id.as_ref().is_some_and(|id| passes_gate(id, &recorded));
                }
                Some((Some(Action::New | Action::Import | Action::Reopen), _)) => {
                    is_waiting_for_gate = false
                }
                _ => {}
            }
            let wants_all = self.patch || self.id.is_some();
            let changes =
                if wants_all { recorded.changes()? } else { recorded.changes_to_narrate()? };
            let mut entries = narrator.narrate(revision, &changes);
            entries.retain(wanted);
            if let Some((id, entry)) = self.id.as_ref().zip(entries.last_mut()) {
                entry.revision = recorded.revision_of(id, &changes)?;
            }
            if let Some(last) =
                entries.last_mut().filter(|last| self.patch && last.commit_hash.is_some())
            {
                last.patch = Some(changes.iter().map(text::diff).collect::<Result<_>>()?);
            }
            if entries.into_iter().try_for_each(&mut *visit).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(narrator
            .expiries_after(Time::from_unix(0))
            .into_iter()
            .filter(wanted)
            .try_for_each(visit))
    }
}

/// Whether the commit accepts the artifact, or lands its code.
fn passes_gate(id: &Id, recorded: &RecordedEvent) -> bool {
    let status = |change: &FileChange, bytes: &Option<Vec<u8>>| {
        let artifact =
            Artifact::parse(&change.path, bytes.as_ref()?).ok().filter(|it| it.id() == id)?;
        Some(artifact.record().status.is_in_force())
    };
    let accepts = |change: &FileChange| {
        status(change, &change.before) == Some(false) && status(change, &change.after) == Some(true)
    };
    let is_update =
        recorded.revision.event.as_ref().is_some_and(|event| event.action == Action::Update);
    !is_update || recorded.changes().is_ok_and(|changes| changes.iter().any(accepts))
}

// The entries have been streamed.
renders!(Log, |log, out| {
    out.is_document = true;
    log.summary.iter().for_each(|summary| summary.render(out));
});

pub fn text_entry(out: &mut TextOutput, entry: &LogEntry) {
    let action = entry.action.to_string();
    let id = cell(&entry.artifact_id);
    let time = entry.timestamp;
    let who = entry.who();
    match out.screen {
        Some(screen) => {
            let lead = Tone::Faint.on(Screen::date_and_time(time))
                + "  "
                + Tone::Name.on(id).padded(8)
                + " ";
            let tone = if entry.is_by_force() { Tone::Bad } else { Tone::Strong };
            let detail = screen.localized(&entry.detail());
            out.hanging(lead, Styled::dotted([tone.on(action), who.into(), detail.into()]));
        }
        None => say!(out, "{time}  {action:13} {id:9} {who:12}  {}", entry.detail()),
    }
    if let Some(patch) = &entry.patch {
        out.diff(patch, false);
    }
}

pub fn markdown_entry(out: &mut TextOutput, entry: &LogEntry) {
    let [action, id, who, detail] =
        [entry.action.to_string(), cell(&entry.artifact_id), entry.who(), entry.detail()]
            .map(literal);
    say!(
        out,
        "- {} **{action}** {id}, {who}{}{detail}",
        entry.timestamp,
        if detail.is_empty() { "" } else { ": " }
    );
    if let Some(patch) = &entry.patch {
        let fence =
            "`".repeat(3.max(1 + patch.split(|c| c != '`').map(str::len).max().unwrap_or(0)));
        out.block(&format!("\n{fence}diff\n{}\n{fence}", patch.trim_end()));
    }
}

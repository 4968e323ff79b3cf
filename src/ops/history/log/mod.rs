//! The `log` command, which shows what happened in the ledger, newest first.

pub mod summary;

use std::ops::ControlFlow;

use self::summary::WorkSummary;
use super::audit;
use crate::git::{history, text};
use crate::ledger::{RecordedEvent, Snapshot, may_still_land};
use crate::model::layout::LedgerPath;
use crate::model::text::escape_markdown;
use crate::model::time::{INTOLERABLE_SKEW, PastTime};
use crate::model::{Agent, Artifact, Event, Time};
use crate::operation::prelude::*;
use crate::plan::rules::{FileChange, LedgerView};
use crate::plan::timeline::{EntryKind, LogEntry, TimelineBuilder};
use crate::runner::deferrals;
use crate::runner::queue::{self, CodeLookup};
use crate::runner::target::Target;
use crate::services::removed_comments::RemovedComments;
use crate::terminal::Screen;

/// How many entries are shown without `--limit`.
const DEFAULT_LIMIT: usize = 20;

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

/// The outcome of `log`: its entries, or with `--summary` their summary.
#[derive(Default, Serialize)]
pub struct Log {
    pub entries: Vec<LogEntry>,
    /// Whether the limit was reached, so that there may be older entries.
    pub truncated: bool,
    /// Whether the write that `--operation` names may still land. It is set only if no entry was
    /// found for it.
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
    /// Returns a request for all that happened from `time` on.
    pub fn since(time: Time) -> Self {
        Self { since: Some(PastTime::At(time)), ..Self::default() }
    }

    /// Returns a request for the latest `limit` entries on one ID.
    pub fn for_id(id: Id, limit: usize) -> Self {
        Self { id: Some(id), limit: Some(limit), ..Self::default() }
    }

    /// Sums up the matching entries, and adds the work that needs a person now.
    pub fn summarize(&self, cx: &Context, snapshot: &Snapshot) -> Result<WorkSummary> {
        let catalog = snapshot.catalog()?;
        let waits =
            queue::waits_to_show(cx, snapshot, &catalog, CodeLookup::IfReachable, |_| true)?;
        let mut summary =
            WorkSummary::new(self.entries(snapshot, cx.now())?, &catalog, &waits, cx.now());
        if let Ok(target) = Target::new(cx, None).and_then(|target| Ok(target.last_seen()?.tip)) {
            summary.add_failures_of_target(&catalog, deferrals::failures_of_target(cx, target));
        }
        Ok(summary)
    }

    /// Returns every matching entry, newest first, with no limit and nothing folded.
    pub fn entries(&self, snapshot: &Snapshot, now: Time) -> Result<Vec<LogEntry>> {
        let mut entries = Vec::new();
        let _ = self.walk(snapshot, now, &mut |entry| {
            entries.push(entry);
            ControlFlow::Continue(())
        })?;
        Ok(entries)
    }

    /// Passes each entry to `sink` as it is found, and returns an outcome without them. Given a
    /// commit of the code in place of an ID, it shows the log of the work that the commit belongs
    /// to.
    pub fn stream(
        &self,
        cx: &Context,
        sink: &mut dyn FnMut(LogEntry) -> ControlFlow<()>,
    ) -> Result<Answer<Log>> {
        if let Some(commit) = self.code_commit(cx) {
            let audit = step("audit").on(commit.short());
            let Some(id) = audit::work_of_commit(cx, commit)? else {
                return Ok(Answer::new(Log::default(), audit));
            };
            let work_log = Self { id: Some(id), ..self.clone() }.stream(cx, sink)?;
            return Ok(Answer::new(work_log.outcome, audit));
        }
        // The offers are read before the ledger, so that one which lands in between is not missed.
        let offer_status = self.operation.as_ref().map(|id| may_still_land(&cx.store, id.trim()));
        // --operation needs the current ledger, since an old mirror cannot show that a write did
        // not land.
        let snapshot = if self.operation.is_some() { cx.read_current()? } else { cx.read()? };
        let (shown, truncated) = self.stream_folded(&snapshot, cx.now(), sink)?;
        let may_still_land = if shown == 0 { offer_status.transpose()? } else { None };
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

    /// Passes the matching entries to `sink`, up to the limit, with repetitive ones folded into
    /// one. Returns how many there were, and whether the walk stopped before the end of history.
    fn stream_folded(
        &self,
        snapshot: &Snapshot,
        now: Time,
        sink: &mut dyn FnMut(LogEntry) -> ControlFlow<()>,
    ) -> Result<(usize, bool)> {
        let limit = match self.limit.unwrap_or(DEFAULT_LIMIT) {
            0 => usize::MAX,
            limit => limit,
        };
        let mut shown = 0;
        // Each entry is kept back until the next shows whether that folds into it.
        let mut pending: Option<LogEntry> = None;
        let flow = self.walk(snapshot, now, &mut |entry| {
            if pending.as_mut().is_some_and(|newer| self.fold_into(newer, &entry)) {
                return ControlFlow::Continue(());
            }
            if let Some(newer) = pending.take() {
                sink(newer)?;
            }
            if shown == limit {
                return ControlFlow::Break(());
            }
            shown += 1;
            pending = Some(entry);
            ControlFlow::Continue(())
        })?;
        let _ = pending.map(sink);
        Ok((shown, flow.is_break()))
    }

    /// Folds `older` into `newer` if the two are shown as one entry, and returns whether it did.
    /// That is so for renewals of one claim, and under `--forced` for the artifacts of one import.
    fn fold_into(&self, newer: &mut LogEntry, older: &LogEntry) -> bool {
        let renewal = EntryKind::Did(Action::Renew);
        let is_same_claim = newer.artifact_id == older.artifact_id && newer.token == older.token;
        if !self.patch && newer.action == renewal && older.action == renewal && is_same_claim {
            newer.count += 1;
            return true;
        }
        // An import is forced as a whole, and not for each artifact in it.
        let is_import = older.action == EntryKind::Did(Action::Import);
        if self.forced && is_import && newer.commit_hash == older.commit_hash {
            newer.artifact_id = None;
            return true;
        }
        false
    }

    /// Returns the commit of the code that was given in place of an ID, if one was. That is `HEAD`
    /// or a hash of at least seven digits, unless an artifact has it as its ID.
    fn code_commit(&self, cx: &Context) -> Option<CommitId> {
        let Some(id @ Id::Other(_)) = &self.id else { return None };
        let text = id.to_string();
        let is_hash = text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if !is_hash && text != "HEAD" {
            return None;
        }
        let revision = if is_hash { text.to_lowercase() } else { text };
        let commit = history::resolve(cx.repo(), &revision)?;
        let is_artifact = cx.peek().and_then(|ledger| ledger.exists(id)).unwrap_or(false);
        if is_artifact { None } else { Some(commit) }
    }

    /// Reads the history from newest to oldest, and calls `visit` with each entry that passes the
    /// filters, until that breaks. Nothing is folded, and there is no limit.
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
        let is_wanted = |entry: &LogEntry| {
            self.matches(entry)
                && since.is_none_or(|since| entry.timestamp >= since)
                && until.is_none_or(|until| entry.timestamp <= until)
        };
        let at_tip = match &self.id {
            Some(id) if !id.is_task() => vec![snapshot.slot(id, now)?],
            // The current claims serve only to show expiries, which are never forced.
            _ if self.forced => Vec::new(),
            _ => snapshot.claims(now)?.into_values().collect(),
        };
        let mut timeline = TimelineBuilder::new(at_tip.iter());
        // A gate that was loosened between an artifact's creation and its acceptance is shown in
        // that artifact's log. This is true while the walk is between those two commits.
        let mut is_waiting_for_gate = false;
        let mut removed_comments = RemovedComments::new(snapshot);
        for recorded in snapshot.history() {
            let recorded = recorded?;
            let revision = &recorded.info;
            // Clocks differ, so the walk ends only at a commit that is well before `since`.
            let is_well_before = |since: Time| since.since(revision.time) > INTOLERABLE_SKEW;
            if revision.event.is_some() && since.is_some_and(is_well_before) {
                break;
            }
            let is_unrelated = revision.event.as_ref().is_some_and(|event| self.rules_out(event));
            // This skips the unrelated commits, but for a loosened gate that the artifact was
            // waiting for. Since the walk goes backwards, it meets the acceptance first.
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
            let needs_all_changes = self.patch || self.id.is_some();
            let mut changes = if needs_all_changes {
                recorded.changes()?
            } else {
                recorded.changes_to_narrate()?
            };
            let new_revision = self.id.as_ref().map(|id| recorded.revision_of(id, &changes));
            removed_comments.leave_out_of_changes(&mut changes)?;
            let mut entries = timeline.entries_for(revision, &changes);
            entries.retain(is_wanted);
            removed_comments.leave_out_of_entries(&mut entries)?;
            if let Some((new_revision, entry)) = new_revision.zip(entries.last_mut()) {
                entry.revision = new_revision?;
            }
            if let Some(last) =
                entries.last_mut().filter(|last| self.patch && last.commit_hash.is_some())
            {
                let is_shared = revision.event.as_ref().is_some_and(|event| event.ids.len() > 1);
                let shown = match self.id.as_ref().filter(|_| is_shared) {
                    Some(id) => changes_to(id, &changes),
                    None => changes.iter().collect(),
                };
                last.patch = Some(shown.into_iter().map(text::diff).collect::<Result<_>>()?);
            }
            if entries.into_iter().try_for_each(&mut *visit).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(timeline
            .expiries_after(Time::from_unix(0))
            .into_iter()
            .filter(is_wanted)
            .try_for_each(visit))
    }

    /// Whether an entry passes every filter but those on time. The loosening of a gate passes the
    /// filter on the ID, whichever that is.
    fn matches(&self, entry: &LogEntry) -> bool {
        let is_about = |id: &Id| entry.artifact_id.as_ref().is_some_and(|named| named.means(id));
        let loosens_gate = entry.forced && entry.action == EntryKind::Did(Action::Config);
        (self.id.as_ref().is_none_or(is_about) || loosens_gate)
            && self.agent.as_ref().is_none_or(|name| entry.involves(name))
            && self.action.as_ref().is_none_or(|action| action.includes(&entry.action))
            && self
                .operation
                .as_ref()
                .is_none_or(|id| entry.operation.as_deref() == Some(id.trim()))
            && (!self.forced || entry.is_by_force())
    }

    /// Whether a commit's trailers alone show that it is not about what the request asks for. That
    /// spares most commits a diff.
    fn rules_out(&self, event: &Event) -> bool {
        let touches = |id: &Id| event.ids.iter().chain(&event.swept).any(|named| named.means(id));
        self.id.as_ref().is_some_and(|id| !touches(id))
            || self.operation.as_ref().is_some_and(|id| event.operation != id.trim())
            || (self.forced && self.id.is_none() && !event.may_be_by_force())
    }
}

/// Returns those of a commit's changes that are to the file, the claim or the thread of `id`.
fn changes_to<'c>(id: &Id, changes: &'c [FileChange]) -> Vec<&'c FileChange> {
    let is_its_own = |change: &&FileChange| match LedgerPath::parse(&change.path) {
        Some(LedgerPath::Claim(named) | LedgerPath::Thread(named)) => named.means(id),
        Some(path @ LedgerPath::Artifact { .. }) => path.is_valid_for(id),
        _ => false,
    };
    changes.iter().filter(is_its_own).collect()
}

/// Whether a commit that accepts, merges or updates `id` takes it through a gate. The first two
/// always do, and an update does if it brings the artifact into force.
fn passes_gate(id: &Id, recorded: &RecordedEvent) -> bool {
    let is_in_force = |change: &FileChange, bytes: &Option<Vec<u8>>| {
        let artifact =
            Artifact::parse(&change.path, bytes.as_ref()?).ok().filter(|found| found.id() == id)?;
        Some(artifact.record().status.is_in_force())
    };
    let accepts = |change: &FileChange| {
        is_in_force(change, &change.before) == Some(false)
            && is_in_force(change, &change.after) == Some(true)
    };
    let is_update =
        recorded.info.event.as_ref().is_some_and(|event| event.action == Action::Update);
    !is_update || recorded.changes().is_ok_and(|changes| changes.iter().any(accepts))
}

// Only a summary is printed here. The entries were printed as they were streamed.
renders!(Log, |log, out| {
    out.is_document = true;
    log.summary.iter().for_each(|summary| summary.render(out));
});

/// Prints one entry as a line of text, followed by its patch if it has one.
pub fn render_text_entry(out: &mut TextOutput, entry: &LogEntry) {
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

/// Prints one entry as an item of a Markdown list, followed by its patch if it has one.
pub fn render_markdown_entry(out: &mut TextOutput, entry: &LogEntry) {
    let [action, id, who, detail] =
        [entry.action.to_string(), cell(&entry.artifact_id), entry.who(), entry.detail()]
            .map(escape_markdown);
    say!(
        out,
        "- {} **{action}** {id}, {who}{}{detail}",
        entry.timestamp,
        if detail.is_empty() { "" } else { ": " }
    );
    if let Some(patch) = &entry.patch {
        // The fence must be longer than any run of backticks inside it.
        let longest_run = patch.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(3.max(longest_run + 1));
        out.block(&format!("\n{fence}diff\n{}\n{fence}", patch.trim_end()));
    }
}

//! The `list` command, which lists the artifacts that pass some filters, without their bodies.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::ledger::Snapshot;
use crate::model::text::{count, folded};
use crate::model::time::PastTime;
use crate::model::work::{Priority, State};
use crate::model::{Kind, MaybeKnown, Record, Status, Tag, Time};
use crate::operation::prelude::*;
use crate::operation::reply::{Dates, IdKeys, json};
use crate::plan::catalog::ArtifactSummary;
use crate::plan::landing::{WaitReason, Waits};
use crate::plan::pattern::Pattern;
use crate::plan::rules::LedgerView;
use crate::plan::work_state::{self, WorkState};
use crate::plan::{Catalog, urgency};
use crate::runner::queue::{self, CodeLookup};
use crate::services::filter::Filter;
use crate::services::path_arguments;
use crate::services::work_facts::{StateReason, reason, with_wait};
use crate::terminal::{state, status};

#[derive(Args, Default, Deserialize, JsonSchema)]
pub struct Request {
    #[command(flatten)]
    #[serde(flatten)]
    pub filter: Filter,
    /// Only work in these states: ready, blocked, claimed, review, proposed, held, open or done
    #[arg(long, value_delimiter = ',')]
    #[serde(default)]
    pub state: Vec<State>,
    /// Only what was written or decided since a date, a time or an age such as 7d
    #[arg(long, value_name = "TIME")]
    pub since: Option<PastTime>,
    /// Only what this person wrote; a whole word of the name will do
    #[arg(long, value_name = "NAME")]
    pub author: Option<String>,
    /// Only what governs one of these files or folders, and is not retired
    #[arg(long, value_name = "PATH", num_args = 1..)]
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(with = "Option<String>")]
    pub file: Vec<String>,
    /// id, title or priority; or, newest first, created, decided or updated
    #[arg(long, value_name = "KEY")]
    #[schemars(with = "Option<String>")]
    pub sort: Option<Order>,
}

keywords! {
    // The key by which `--sort` orders the rows.
    pub enum Order("order") {
        Id = "id",
        Title = "title",
        Priority = "priority",
        Created = "created" | "created_at" | "written" | "date",
        Decided = "decided" | "decided_at",
        Updated = "updated" | "updated_at",
    }
}

/// One artifact in the output of `list`.
#[derive(Serialize)]
pub struct ArtifactRow {
    #[serde(flatten)]
    pub names: IdKeys,
    pub kind: String,
    pub status: MaybeKnown<Status>,
    pub title: String,
    pub rejected: bool,
    /// Whether the text has changed since it was accepted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    amended: bool,
    pub author: Option<String>,
    #[serde(flatten)]
    pub dates: Dates,
    #[serde(skip)]
    updated_at: Option<Time>,
    pub tags: Vec<Tag>,
    pub done: bool,
    pub state: Option<State>,
    pub priority: Priority,
    /// Why the work is in its state, where there is more to say.
    pub reason: Option<StateReason>,
    /// Why the work's submission cannot land.
    #[serde(skip_serializing_if = "Option::is_none")]
    waits: Option<String>,
    /// The branch of the work's submission, if it is in review.
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    commit: Option<CommitId>,
}

/// The outcome of `list`.
#[derive(Serialize)]
pub struct Listed {
    pub artifacts: Vec<ArtifactRow>,
    total: usize,
}

impl Operation for Request {
    const ABOUT: About = About::new("list", "List artifacts")
        .examples(&[
            "list --kind rfc --status draft",
            "list --file src/auth/token.rs",
            "list --kind adr --since 30d --sort decided",
        ])
        .tool(Toolset::Core, Effect::Lists, "List artifacts, without bodies.")
        .only_looks();
    type Outcome = Listed;

    /// Lists the matching artifacts, and adds to each that is in review why it cannot land.
    fn run(&self, cx: &Context) -> Result<Answer<Listed>> {
        let snapshot = cx.read()?;
        let catalog = cx.catalog(&snapshot)?;
        let mut artifacts = self.matching_rows(cx, &snapshot, &catalog)?;
        let submitted: HashSet<&Id> = artifacts
            .iter()
            .filter(|row| row.commit.is_some() || row.state == Some(State::Review))
            .map(|row| &row.names.id)
            .collect();
        let waits =
            queue::waits_to_show(cx, &snapshot, &catalog, CodeLookup::IfReachable, |submission| {
                submitted.contains(&submission.id)
            })?;
        artifacts.iter_mut().for_each(|row| row.note_wait(&waits));
        let next = artifacts.first().map_or(step("new"), |row| step("get").on(&row.names.id));
        Ok(Answer::new(Listed { total: artifacts.len(), artifacts }, next))
    }
}

impl Request {
    /// Returns the rows of the artifacts that pass every filter, sorted as the request asks. Warns
    /// if `--since` leaves out artifacts that have no date.
    pub fn matching_rows(
        &self,
        cx: &Context,
        snapshot: &Snapshot,
        catalog: &Catalog,
    ) -> Result<Vec<ArtifactRow>> {
        let passes_filter = self.filter.predicate(catalog)?;
        let paths = self.file_patterns(cx)?;
        let since = self.since.map(|since| since.earliest(cx.now()));
        let mut artifacts = Vec::new();
        let mut undated = 0;
        for (at, work_state) in
            work_state::for_all(catalog, &snapshot.claims(cx.now())?).iter().enumerate()
        {
            let record = &catalog.all()[at].record;
            let state = work_state.as_ref().map(WorkState::state);
            let is_in_state =
                self.state.is_empty() || state.is_some_and(|state| self.state.contains(&state));
            let governs =
                paths.as_ref().is_none_or(|paths| self.governs(&catalog.all()[at], paths));
            if !is_in_state || !passes_filter(record) || !governs || !self.is_by_author(record) {
                continue;
            }
            let latest = record.created_at.max(record.decided_at);
            undated += usize::from(since.is_some() && latest.is_none());
            if latest >= since {
                artifacts.push(ArtifactRow::new(cx, catalog, at, work_state.as_ref()));
            }
        }
        if undated > 0 {
            cx.warn(format!("--since leaves out {} with no date", count(undated, "artifact")));
        }
        sort(&mut artifacts, self.sort.unwrap_or(Order::Id));
        Ok(artifacts)
    }

    /// Returns the paths of `--file` as patterns from the worktree's root, if it was given.
    fn file_patterns(&self, cx: &Context) -> Result<Option<Vec<Pattern>>> {
        if self.file.is_empty() {
            return Ok(None);
        }
        let paths = path_arguments::relative_to_root(cx, &self.file)?;
        Ok(Some(paths.iter().map(|path| Pattern::new(path)).collect()))
    }

    /// Whether each word of `--author` is a whole word of the record's author, ignoring case. It is
    /// true if no author was asked for.
    fn is_by_author(&self, record: &Record) -> bool {
        let Some(wanted) = self.author.as_deref().map(folded) else { return true };
        let author = folded(record.author.as_deref().unwrap_or_default());
        let names: Vec<&str> = author.split([' ', ',', '<', '>', '@']).collect();
        wanted.split([' ', '@']).filter(|word| !word.is_empty()).all(|word| names.contains(&word))
    }

    /// Whether the artifact lists a file that overlaps one of `paths`. A retired artifact or a
    /// finished task counts only if the request filters by status.
    fn governs(&self, summary: &ArtifactSummary, paths: &[Pattern]) -> bool {
        let record = &summary.record;
        let is_closed =
            record.status.is_terminal() || (record.is(Kind::Task) && record.done.is_some());
        let listed = Pattern::from_list(&summary.files);
        (!is_closed || self.filter.status.is_some())
            && listed.iter().any(|listed| paths.iter().any(|path| listed.touches(path)))
    }
}

/// Deserializes `file`, which in JSON is one string with commas between the paths, as a list of
/// that one string.
fn one_or_more<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(vec![String::deserialize(deserializer)?])
}

impl ArtifactRow {
    /// Returns the row of the artifact at position `at` of the catalog. `note_wait` adds why it
    /// cannot land.
    pub fn new(cx: &Context, catalog: &Catalog, at: usize, work_state: Option<&WorkState>) -> Self {
        let ArtifactSummary { record, is_amended, .. } = &catalog.all()[at];
        Self {
            names: IdKeys::for_list_row(&record.id, &cx.invocation.caller),
            kind: record.kind_name().to_owned(),
            status: record.status.clone(),
            title: record.title.clone(),
            rejected: record.is_rejected,
            amended: *is_amended,
            author: record.author.clone(),
            dates: Dates::from_record(record),
            updated_at: record.updated_at.or(record.created_at),
            tags: record.tags.clone(),
            done: record.done.is_some(),
            state: work_state.map(WorkState::state),
            priority: urgency::priority(catalog, at),
            reason: work_state.and_then(|work_state| reason(catalog, at, work_state)),
            waits: None,
            branch: record.in_review().and_then(|review| review.branch.clone()),
            commit: record.in_review().and_then(|review| review.commit),
        }
    }

    /// Adds why the artifact's submission cannot land, if `waits` has a reason for it.
    pub fn note_wait(&mut self, waits: &Waits) {
        let wait = waits.get(&self.names.id);
        self.reason = with_wait(self.reason.take(), self.state, wait);
        self.waits = wait.map(WaitReason::to_string);
    }

    /// Returns the text of the status column. It is empty for a task with the status "draft", whose
    /// work state says more.
    pub fn styled_status(&self) -> Styled {
        let is_plain_task = self.kind == Kind::Task.name() && self.status == Status::Draft;
        if is_plain_task {
            Styled::default()
        } else {
            status(&self.status, self.rejected, self.amended)
        }
    }
}

/// Sorts rows that are in the order of their IDs. Ties keep that order, and rows with no date go
/// last.
fn sort(rows: &mut [ArtifactRow], order: Order) {
    match order {
        Order::Id => {}
        Order::Title => rows.sort_by_cached_key(|row| folded(&row.title)),
        Order::Priority => rows.sort_by_key(|row| row.priority),
        Order::Created => rows.sort_by_key(|row| Reverse(row.dates.created_at)),
        Order::Decided => rows.sort_by_key(|row| Reverse(row.dates.decided_at)),
        Order::Updated => rows.sort_by_key(|row| Reverse(row.updated_at)),
    }
}

impl Render for Listed {
    /// Prints a table: with every column for a pipe, and with ages and fewer columns at a terminal.
    fn render(&self, out: &mut TextOutput) {
        let Some(screen) = out.screen else {
            let headings = ["ID", "KIND", "STATUS", "STATE", "WRITTEN", "DECIDED", "TITLE"];
            return out.listing(headings, self.artifacts.iter().map(plain_cells), "No artifacts.");
        };
        // A narrow screen has room for one date: the decision's, or else the creation's.
        let is_wide = screen.width >= 100;
        let age = |time: Option<Time>| Tone::Faint.on(cell(&time.map(|time| screen.age(time))));
        let rows = self.artifacts.iter().map(|row| {
            let written = row.dates.created_at;
            let decided = row.dates.decided_at;
            let dates = if is_wide { (written, decided) } else { (decided.or(written), None) };
            let id = Tone::Name.on(&row.names.id);
            let status = row.styled_status();
            [id, title_with_note(row), status, state(row.state), age(dates.0), age(dates.1)]
        });
        let first_date = if is_wide { "WRITTEN" } else { "DATE" };
        out.listing(
            ["ID", "TITLE", "STATUS", "STATE", first_date, "DECIDED"],
            rows,
            "No artifacts.",
        );
    }

    fn bare_json(&self) -> Option<String> {
        Some(json(&self.artifacts))
    }
}

/// Returns a row's cells for output that is not to a terminal, which has every column and exact
/// dates.
fn plain_cells(row: &ArtifactRow) -> [Styled; 7] {
    let day = |time: Option<Time>| cell(&time.map(Time::day)).into();
    [
        (&row.names.id).into(),
        (&row.kind).into(),
        row.styled_status(),
        state(row.state),
        day(row.dates.created_at),
        day(row.dates.decided_at),
        title_with_note(row),
    ]
}

/// Returns the title, followed by a faint note on why the work is held, ready again or waiting to
/// land.
fn title_with_note(row: &ArtifactRow) -> Styled {
    let note = match row.state {
        Some(State::Ready | State::Held) => row.reason.as_deref().map(String::from),
        Some(State::Review) => row.waits.as_ref().map(|why| format!("waits: {why}")),
        _ => None,
    };
    match note {
        Some(note) => Styled::from(&row.title) + Tone::Faint.on(format_args!("  ({note})")),
        None => (&row.title).into(),
    }
}

//! The `context` command, which gathers what an agent needs in order to start on some work, within
//! a budget of bytes.

use std::fmt::{self, Display};

use crate::ledger::Snapshot;
use crate::model::text::{cut, list, one_line};
use crate::model::thread::{Comment, CommentKind};
use crate::model::work::{Delivery, Priority, State};
use crate::model::{Kind, Slot, layout};
use crate::operation::prelude::*;
use crate::operation::reply::json;
use crate::plan::outline::{Outline, OutlineLine};
use crate::plan::path_set::PathSet;
use crate::plan::pattern::Pattern;
use crate::plan::work_state::covered_by;
use crate::plan::{ArtifactSummary, Catalog};
use crate::services::briefing::{self, Dependency};
use crate::services::work_facts::{StateReason, WorkFacts, phrase};
use crate::services::{submission, threads};

const DEFAULT_BUDGET: usize = 24_000;
const MIN_BUDGET: usize = 1000;
/// The part of the budget that is set aside for the keys that every JSON reply has.
const ENVELOPE_BYTES: usize = 200;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// An artifact, or an outside ticket that has a thread
    pub id: Id,
    /// The most bytes to return; 24000 by default
    #[arg(long, value_name = "BYTES", alias = "max-bytes")]
    pub budget: Option<usize>,
}

/// The outcome of `context`: a piece of work, with its thread and the artifacts that bear on it.
#[derive(Serialize)]
pub struct Briefing {
    id: Id,
    title: String,
    state: Option<State>,
    reason: Option<StateReason>,
    priority: Priority,
    files: Vec<String>,
    /// The last submission, if it was sent back.
    sent_back: Option<Delivery>,
    /// Where the code of the last attempt is.
    earlier_branch: Option<String>,
    body: String,
    /// The artifact that the work is part of.
    container: Option<ContextArtifact>,
    /// The text of each requirement that the work or its container cites only by number.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    requirements: Vec<String>,
    dependencies: Vec<Dependency>,
    comments: Vec<Comment>,
    /// The decisions in force that list any of the work's files.
    decisions: Vec<ContextArtifact>,
    /// Whether something was shortened or left out to fit the budget.
    truncated: bool,
}

/// The title and text of an artifact that bears on the work: its container, or a decision.
#[derive(Serialize)]
struct ContextArtifact {
    id: Id,
    title: String,
    body: String,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("context", "Print what an agent needs in order to start on some work")
            .examples(&["context TASK-001 --budget 8000"])
            .tool(Toolset::Core, Effect::Reads, "All that you need to start on work.")
            .only_looks();
    type Outcome = Briefing;

    fn run(&self, cx: &Context) -> Result<Answer<Briefing>> {
        let briefing = self.brief(cx, &cx.read()?)?;
        let next = match briefing.state {
            _ if briefing.truncated => step("get").on(&self.id),
            Some(State::Ready) => step("claim").on(&self.id),
            _ => Hint::default(),
        };
        Ok(Answer::new(briefing, next))
    }
}

impl Request {
    /// Builds the briefing on the requested artifact or ticket, and shortens it to the budget.
    pub fn brief(&self, cx: &Context, snapshot: &Snapshot) -> Result<Briefing> {
        let id = &self.id;
        let budget = self.budget.unwrap_or(DEFAULT_BUDGET);
        if budget < MIN_BUDGET {
            return Err(Error::invalid(format!("a budget is at least {MIN_BUDGET} bytes")));
        }
        let mut catalog = cx.catalog(snapshot)?;
        let slot = snapshot.slot(id, cx.now())?;
        let mut comments = threads::latest(cx, snapshot, id)?;
        comments.retain(|comment| comment.kind != CommentKind::Cost);
        let mut briefing = Briefing::empty(id, comments);
        let is_ticket =
            !snapshot.exists(id)? && (!slot.is_free() || snapshot.has(&layout::thread_path(id))?);
        if !is_ticket {
            briefing.add_artifact(cx, snapshot, &mut catalog, &slot)?;
        }
        briefing.files = covered_by(&slot, catalog.get(id));
        let container = briefing.container.as_ref().map(|container| container.id.clone());
        let is_shown =
            |other: &ArtifactSummary| other.id() == id || Some(other.id()) == container.as_ref();
        for decision in
            decisions_about(&catalog, &briefing.files).filter(|other| !is_shown(other)).take(20)
        {
            briefing.decisions.push(ContextArtifact::load(snapshot, decision)?);
        }
        briefing::mark_code_in_head(cx, &mut briefing.dependencies);
        briefing.fit_to_budget(budget - ENVELOPE_BYTES);
        Ok(briefing)
    }
}

/// Returns the decisions in force that list any of `files`.
fn decisions_about<'c>(
    catalog: &'c Catalog,
    files: &[String],
) -> impl Iterator<Item = &'c ArtifactSummary> + use<'c> {
    let patterns: Vec<Pattern> = files.iter().map(|text| Pattern::new(text)).collect();
    let wanted = PathSet::new(patterns.iter().enumerate());
    let governs = |other: &&ArtifactSummary| {
        other.record.status.is_in_force()
            && other.record.kind.is_some_and(Kind::is_decision)
            && other.files.iter().any(|text| wanted.touches(&Pattern::new(text)))
    };
    catalog.all().iter().filter(governs).collect::<Vec<_>>().into_iter()
}

impl ContextArtifact {
    /// Reads the artifact's text, without its empty sections. The title says so if the text was
    /// amended since it was accepted.
    fn load(snapshot: &Snapshot, summary: &ArtifactSummary) -> Result<Self> {
        let body = Outline::without_empty_sections(snapshot.artifact_at(&summary.path)?.body());
        // A template that nobody has filled in is left out, since its headings say nothing.
        let is_written = Outline::parse(&body).lines.iter().any(OutlineLine::has_content);
        let body = if is_written { body } else { String::new() };
        let amended = if summary.is_amended { " (amended since it was accepted)" } else { "" };
        Ok(Self {
            id: summary.id().clone(),
            title: format!("{}{amended}", summary.record.title),
            body,
        })
    }
}

impl Briefing {
    /// Returns a briefing that has only the ID and its thread, which is all that a ticket has.
    fn empty(id: &Id, comments: Vec<Comment>) -> Self {
        Self {
            id: id.clone(),
            title: String::new(),
            state: None,
            reason: None,
            priority: Priority::USUAL,
            files: Vec::new(),
            sent_back: None,
            earlier_branch: None,
            body: String::new(),
            container: None,
            requirements: Vec::new(),
            dependencies: Vec::new(),
            comments,
            decisions: Vec::new(),
            truncated: false,
        }
    }

    /// Fills in what comes from the artifact itself, with any unrecorded edits: its text and state,
    /// its container, its dependencies and the requirements that it cites. The edited artifact is
    /// also laid over `catalog`.
    fn add_artifact(
        &mut self,
        cx: &Context,
        snapshot: &Snapshot,
        catalog: &mut Catalog,
        slot: &Slot,
    ) -> Result<()> {
        let artifact = cx.view(snapshot, &self.id)?.artifact;
        let record = artifact.record();
        catalog.overlay(&artifact);
        let work = WorkFacts::load(snapshot, catalog, &self.id, cx.now())?;
        self.title = record.title.clone();
        self.state = work.state;
        self.reason = work.reason;
        self.priority = work.priority;
        self.sent_back = work.sent_back.map(Delivery::without_patch_ids);
        self.earlier_branch = submission::earlier_branch(slot, record);
        // A document keeps its empty sections, since filling them in may be the work.
        self.body = match record.is(Kind::Task) {
            true => Outline::without_empty_sections(artifact.body()),
            false => Outline::without_comments(artifact.body()),
        };
        if let Some(container) = work.part_of.and_then(|id| catalog.get(&id)) {
            self.container = Some(ContextArtifact::load(snapshot, container)?);
        }
        self.dependencies = briefing::dependencies(snapshot, catalog, record)?;
        let container_body = self.container.as_ref().map_or("", |container| &container.body);
        let citing_text = format!("{}\n{container_body}", self.body);
        self.requirements = briefing::requirements(snapshot, catalog, record, &citing_text)?;
        Ok(())
    }

    /// Shrinks the briefing until both its JSON and its Markdown fit in `budget` bytes. It shortens
    /// the longest texts first, and then drops the ends of lists.
    fn fit_to_budget(&mut self, budget: usize) {
        const MIN_TEXT_BYTES: usize = 80;
        let mut limit = budget;
        while json(self).len().max(self.to_string().len()) > budget {
            self.truncated = true;
            if limit > MIN_TEXT_BYTES {
                limit = limit * 7 / 8;
                // The work's own body matters most, so it may be four times as long as the rest.
                cut(&mut self.body, limit);
                self.secondary_texts().for_each(|text| cut(text, (limit / 4).max(MIN_TEXT_BYTES)));
            } else if !self.drop_least_important() {
                return cut(&mut self.title, MIN_TEXT_BYTES);
            }
        }
    }

    /// Returns the texts other than the work's own body that may be shortened.
    fn secondary_texts(&mut self) -> impl Iterator<Item = &mut String> {
        let excerpts =
            self.container.iter_mut().chain(&mut self.decisions).map(|excerpt| &mut excerpt.body);
        let notes = self.dependencies.iter_mut().filter_map(|dependency| dependency.note.as_mut());
        let sent_back_note =
            self.sent_back.iter_mut().filter_map(|delivery| delivery.note.as_mut());
        excerpts
            .chain(notes)
            .chain(sent_back_note)
            .chain(self.reason.iter_mut().map(StateReason::text_mut))
            .chain(self.comments.iter_mut().map(|comment| &mut comment.text))
    }

    /// Drops the least important thing that is left, starting with the oldest comments. Returns
    /// false if there is nothing left to drop.
    fn drop_least_important(&mut self) -> bool {
        if self.comments.len() > 1 {
            self.comments.remove(0);
            return true;
        }
        self.decisions.pop().is_some()
            || drop_last_eighth(&mut self.files)
            || drop_last_eighth(&mut self.dependencies)
            || drop_last_eighth(&mut self.requirements)
            || self.container.take().is_some()
            || self.sent_back.take().is_some()
            || self.comments.pop().is_some()
    }
}

/// Drops the last eighth of `items`, rounded up, and returns false if there were none. Many go at
/// once because the briefing is measured again after each cut.
fn drop_last_eighth<T>(items: &mut Vec<T>) -> bool {
    let had_any = !items.is_empty();
    items.truncate(items.len() * 7 / 8);
    had_any
}

/// Returns a body without its `# Title` line, trimmed.
fn without_title(body: &str) -> String {
    let text = match body.strip_prefix("# ") {
        Some(titled) => titled.split_once('\n').map_or("", |(_, rest)| rest),
        None => body,
    };
    text.trim().to_owned()
}

/// Writes the briefing as Markdown, for a prompt.
impl Display for Briefing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "# {}: {}\n", self.id, one_line(&self.title))?;
        if let Some(state) = self.state {
            writeln!(f, "State: {}", phrase(state, self.reason.as_ref()))?;
            writeln!(f, "Priority: {}", self.priority)?;
        }
        if !self.files.is_empty() {
            writeln!(f, "Files: {}", one_line(&list(&self.files)))?;
        }
        if let Some(branch) = &self.earlier_branch {
            writeln!(f, "The earlier attempt is on {}", one_line(branch))?;
        }
        let mut section =
            |heading: String, text: String| match (heading.is_empty(), text.is_empty()) {
                (true, true) => Ok(()),
                (true, false) => writeln!(f, "\n{text}"),
                (false, _) => {
                    writeln!(f, "\n{}", format!("# {}\n\n{text}", one_line(&heading)).trim_end())
                }
            };
        section(String::new(), without_title(&self.body))?;
        if let Some(ContextArtifact { id, title, body }) = &self.container {
            section(format!("It is part of {id}: {title}"), without_title(body))?;
        }
        if !self.requirements.is_empty() {
            section("Its requirements".into(), self.requirements.join("\n"))?;
        }
        if !self.dependencies.is_empty() {
            let lines = self
                .dependencies
                .iter()
                .map(|dependency| format!("- {}\n", one_line(&dependency.to_string())));
            section("It builds on".into(), lines.collect())?;
        }
        if !self.comments.is_empty() {
            section(
                "Its thread".into(),
                self.comments.iter().map(|comment| format!("- {comment}\n")).collect(),
            )?;
        }
        for ContextArtifact { id, title, body } in &self.decisions {
            section(format!("A decision on its files, {id}: {title}"), without_title(body))?;
        }
        section(
            String::new(),
            if self.truncated { "(Shortened to fit the budget.)".into() } else { String::new() },
        )
    }
}

renders!(Briefing, |briefing, out| {
    out.is_document = true;
    out.block(&briefing.to_string());
});

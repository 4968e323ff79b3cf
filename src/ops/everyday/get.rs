//! The `get` command, which shows one artifact in full, with its links, its work state and its
//! thread.

use crate::ledger::partial_catalog::{CatalogQuestion, catalog_for};
use crate::ledger::{Snapshot, publishing, versions};
use crate::model::text::sample;
use crate::model::thread::Comment;
use crate::model::work::{Delivery, State};
use crate::model::{
    Agent, Artifact, Claim, Day, Depth, Kind, Link, MaybeKnown, Relation, Status, Tag, Time,
};
use crate::operation::prelude::*;
use crate::operation::reply::IdKeys;
use crate::plan::approval::Verdicts;
use crate::plan::discussion::Annotation;
use crate::plan::gate::will_supersede;
use crate::plan::landing::WaitReason;
use crate::plan::{ArtifactSummary, Catalog, score, text_digests};
use crate::runner::queue::{self, CodeLookup};
use crate::services::submission::describe_location;
use crate::services::threads;
use crate::services::work_facts::{WorkFacts, phrase};
use crate::terminal::{Screen, annotated_body, status, thread};
use crate::working_files::{LastSeen, WorktreeView, pictures};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    pub id: Id,
    /// As it was at a date, a time, an age such as 2d, or a revision
    #[arg(long, value_name = "TIME|REVISION")]
    pub at: Option<String>,
    /// Who reads; a later `update --body` of theirs is a change to this text
    #[arg(long, value_name = "NAME")]
    pub agent: Option<Agent>,
    /// The body is printed in one piece, with no comment inside it.
    #[arg(skip)]
    #[serde(skip)]
    pub is_raw: bool,
}

/// A link to the artifact from another one, its `source`.
#[derive(Serialize)]
pub struct Backlink {
    source: Id,
    relation: MaybeKnown<Relation>,
}

/// The outcome of `get`: an artifact, with all that is derived about it.
#[derive(Serialize)]
pub struct ArtifactView {
    #[serde(flatten)]
    names: IdKeys,
    slug: Option<String>,
    kind: String,
    status: MaybeKnown<Status>,
    title: String,
    depth: MaybeKnown<Depth>,
    author: Option<String>,
    parent_epic: Option<Id>,
    valid_until: Option<Day>,
    /// The evidence score. `r_eff_score` repeats it under a second key.
    r_eff: f64,
    r_eff_score: f64,
    created_at: Option<String>,
    /// `created_at` as a parsed time, for the text output.
    #[serde(skip)]
    written: Option<Time>,
    decided_at: Option<Time>,
    deciders: Vec<String>,
    rejected: bool,
    /// Whether the text has changed since it was accepted.
    amended: bool,
    #[serde(flatten)]
    pub verdicts: Verdicts,
    pub superseded_by: Option<String>,
    will_supersede: Vec<Id>,
    imported_id: Option<String>,
    updated_at: Option<String>,
    tags: Vec<Tag>,
    links: Vec<Link>,
    backlinks: Vec<Backlink>,
    affected_files: Vec<String>,
    domain: Option<String>,
    /// The live claim on the artifact, if there is one.
    holder: Option<Claim>,
    done: Option<Box<Delivery>>,
    #[serde(flatten)]
    work: WorkFacts,
    revision: String,
    unrecorded_edits: bool,
    pub path: String,
    /// The address at which the git host shows it, if the ledger is published.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    body: String,
    /// The latest entries of the thread.
    comments: Vec<Comment>,
    /// The unresolved comments that quote some words of the body.
    open_comments: Vec<Annotation>,
    /// Whether any list was cut to suit a model.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    /// Whether to print the body in one piece, with no comments inside it.
    #[serde(skip)]
    is_raw: bool,
}

impl Operation for Request {
    const ABOUT: About = About::new("get", "Show an artifact and its thread (also: show)")
        .alias("show")
        .examples(&["get prd-1", "get ADR-001 --at 2026-03-01 --raw"])
        .tool(Toolset::Core, Effect::Reads, "Read an artifact with its links, holder and revision.")
        .only_looks()
        .asks("Show");
    type Outcome = ArtifactView;

    /// Shows the artifact with any unrecorded edits, or as it was at `--at`. Reading the current
    /// version is remembered, as the base of the caller's next update or approval.
    fn run(&self, cx: &Context) -> Result<Answer<ArtifactView>> {
        let id = &self.id;
        let (snapshot, now, version) = self.load_version(cx)?;
        if let Some(fault) = &version.error {
            cx.warn(format!("{fault}; this is the ledger's version"));
        }
        let artifact = &version.artifact;
        let mut catalog = catalog_for(
            &snapshot,
            artifact,
            &[CatalogQuestion::Score, CatalogQuestion::Waits, CatalogQuestion::Parts],
        )?;
        let submission = version.stored.artifact.record().in_review().filter(|_| self.at.is_none());
        let wait = if submission.is_some() { find_wait(cx, &snapshot, id)? } else { None };
        let work =
            WorkFacts::load(&snapshot, &mut catalog, id, now)?.with_wait_reason(wait.as_ref());
        if self.at.is_none() {
            let seen = LastSeen::for_caller(cx, &cx.identity(self.agent.as_ref())?);
            seen.note(&artifact.path, artifact.body());
            seen.note_read(&version.stored.artifact);
        }
        let is_stored = |name: &str| Ok(snapshot.picture(name)?.is_some());
        pictures::missing_pictures_warning(&version.stored.artifact, is_stored)?
            .into_iter()
            .for_each(|warning| cx.warn(warning));
        catalog.overlay(artifact);
        if let Some(template) = snapshot.template_of(artifact.record())? {
            catalog.apply_template(&template, artifact);
        }
        let summary = catalog.get(id).ok_or_else(|| id.not_found())?;
        // An earlier version is shown without the comments that have been removed since.
        let removed = cx.peek()?.thread(id)?.removed_numbers();
        let shown = |comment: Comment| {
            if comment.number.is_some_and(|number| removed.contains(&number)) {
                comment.without_text()
            } else {
                comment
            }
        };
        let comments = threads::latest(cx, &snapshot, id)?.into_iter().map(shown).collect();
        let mut view = ArtifactView {
            comments,
            open_comments: Annotation::all(
                artifact.body(),
                &snapshot.thread(id)?.without_texts(&removed),
            ),
            revision: version.stored.revision.clone(),
            unrecorded_edits: version.unrecorded,
            is_raw: self.is_raw,
            url: publishing::link(&cx.store, &snapshot, artifact).filter(|_| self.at.is_none()),
            ..ArtifactView::new(&snapshot, &catalog, artifact, &version.stored.artifact, work, now)?
        };
        if cx.invocation.caller.client.is_some() {
            view.fit_for_a_model(cx);
        }
        let next = match self.at {
            Some(_) => step("diff").on(id).with("from", &version.stored.revision),
            None => view.next_step(id, &catalog, summary, wait.zip(submission)),
        };
        Ok(Answer::new(view, next))
    }
}

/// Returns why the submission of `id` cannot land, or `None` if nothing keeps it waiting.
fn find_wait(cx: &Context, snapshot: &Snapshot, id: &Id) -> Result<Option<WaitReason>> {
    let catalog = snapshot.catalog()?;
    let mut waits =
        queue::waits_to_show(cx, snapshot, &catalog, CodeLookup::IfReachable, |submission| {
            submission.id == *id
        })?;
    Ok(waits.remove(id))
}

impl ArtifactView {
    /// Builds the view of an artifact, but leaves its thread and its revision empty. `stored` is
    /// the ledger's version, and `artifact` is that version with any unrecorded edits.
    pub fn new(
        snapshot: &Snapshot,
        catalog: &Catalog,
        artifact: &Artifact,
        stored: &Artifact,
        work: WorkFacts,
        now: Time,
    ) -> Result<Self> {
        let id = artifact.id();
        let summary = catalog.get(id).ok_or_else(|| id.not_found())?.clone();
        let r_eff = score::score(catalog, &summary, now).r_eff;
        let record = summary.record;
        Ok(Self {
            names: IdKeys::new(id),
            slug: artifact.header_text("slug"),
            kind: record.kind_name().to_owned(),
            status: record.status,
            title: record.title,
            depth: record.depth,
            author: artifact.header_text("author"),
            parent_epic: record.parent_epic,
            valid_until: record.valid_until,
            r_eff,
            r_eff_score: r_eff,
            created_at: artifact.header_text("created_at"),
            updated_at: artifact
                .header_text("updated_at")
                .or_else(|| artifact.header_text("created_at")),
            written: record.created_at,
            decided_at: record.decided_at,
            deciders: record.deciders,
            rejected: record.is_rejected,
            amended: text_digests::is_altered(stored),
            verdicts: Verdicts::load(snapshot, stored)?,
            will_supersede: will_supersede(artifact),
            open_comments: Vec::new(),
            is_raw: false,
            truncated: false,
            superseded_by: artifact.header_text("superseded_by"),
            imported_id: record.imported_id,
            tags: record.tags,
            links: record.links,
            backlinks: catalog
                .incoming(id)
                .map(|(source, relation)| Backlink {
                    source: source.id().clone(),
                    relation: relation.clone(),
                })
                .collect(),
            affected_files: summary.files,
            domain: record.domain,
            holder: snapshot.slot(id, now)?.live().cloned(),
            done: artifact.record().done.clone(),
            work,
            comments: Vec::new(),
            revision: String::new(),
            unrecorded_edits: false,
            path: summary.path,
            url: None,
            body: artifact.body().to_owned(),
        })
    }

    /// Returns the step that usually follows reading the artifact's current version. `waiting` is
    /// the reason why its submission cannot land, with that submission.
    fn next_step(
        &self,
        id: &Id,
        catalog: &Catalog,
        summary: &ArtifactSummary,
        waiting: Option<(WaitReason, &Delivery)>,
    ) -> Hint {
        let work = &self.work;
        if self.unrecorded_edits {
            step("update").on(id)
        } else if work.hold.is_some() {
            prose("once that is settled: ").step("update").on(id).flag("unhold")
        } else if self.amended {
            step("diff").on(id).flag("since-accepted")
        } else if work.review.is_some() && work.state == Some(State::Review) {
            match waiting {
                Some((wait, submission)) if wait != WaitReason::NoCode => {
                    wait.next_step(id, submission)
                }
                _ => prose("once it is merged: ").step("sync").flag("merged"),
            }
        } else if summary.record.is(Kind::Task) {
            Hint::default()
        } else if summary.record.status.known() == Some(Status::Draft) {
            if summary.is_stub { step("edit").on(id) } else { step("review").on(id) }
        } else if catalog.evidence(&summary.record).next().is_some() {
            step("score").on(id)
        } else {
            Hint::default()
        }
    }

    /// Cuts the long lists and the thread, so that they do not fill a model's context, and warns of
    /// each cut. The body is never cut, since the caller may write it back.
    fn fit_for_a_model(&mut self, cx: &Context) {
        const MOST_ITEMS: usize = 50;
        const MOST_COMMENT_BYTES: usize = 20 << 10;
        let lengths = |view: &Self| {
            [
                view.work.parts.len(),
                view.backlinks.len(),
                view.comments.len(),
                view.open_comments.len(),
            ]
        };
        let (before, id) = (lengths(self), self.names.id.clone());
        self.work.parts.truncate(MOST_ITEMS);
        self.backlinks.truncate(MOST_ITEMS);
        let size = |comments: &[Comment]| {
            comments.iter().map(|comment| comment.render().len()).sum::<usize>()
        };
        while self.comments.len() > 1 && size(&self.comments) > MOST_COMMENT_BYTES {
            self.comments.remove(0);
        }
        let mut total = 0;
        self.open_comments.retain(|open| {
            total += size(&open.entries);
            total <= MOST_COMMENT_BYTES
        });
        let names = ["parts", "backlinks", "comments", "open_comments"];
        for ((name, all), shown) in
            names.iter().zip(before).zip(lengths(self)).filter(|((_, all), shown)| shown < all)
        {
            self.truncated = true;
            cx.warn(format!("`{name}` of {id} is cut to {shown} of {all}"));
        }
    }

    /// Whether this is a task with the status "draft". Its work state is shown in place of that
    /// status, which would say nothing more.
    fn is_plain_task(&self) -> bool {
        self.kind == Kind::Task.name() && self.status == Status::Draft
    }
}

impl Request {
    /// Returns the ledger, the time and the artifact to show: the current ones, with the working
    /// file's edits, or those at `--at`.
    fn load_version<'c>(&self, cx: &'c Context) -> Result<(Snapshot<'c>, Time, WorktreeView)> {
        let current = cx.read()?;
        let id = &self.id;
        let Some(point) = &self.at else {
            let version = cx.view(&current, id)?;
            return Ok((current, cx.now(), version));
        };
        let (past, time) = versions::at(&current, id, point, cx.now())?;
        let Some(stored) = past.stored(id)? else {
            let message = format!("there was no {id} at {time}");
            return Err(Error::new(ErrorCode::NotFound, message, step("log").on(id)).with("id", id));
        };
        Ok((past, time, WorktreeView::unedited(stored)))
    }
}

renders!(ArtifactView, |view, out| {
    match out.screen {
        Some(screen) => render_terminal_header(out, view, screen),
        None => render_plain_header(out, view),
    }
    render_fields(out, view);
    let annotations = if view.is_raw { &[][..] } else { &view.open_comments };
    annotated_body(out, &view.body, &view.title, annotations);
    let is_in_annotation = |comment: &Comment| {
        annotations
            .iter()
            .any(|annotation| annotation.entries.iter().any(|entry| entry.number == comment.number))
    };
    thread(
        out,
        &Vec::from_iter(view.comments.iter().filter(|comment| !is_in_annotation(comment)).cloned()),
    );
    if out.screen.is_some() {
        out.line(Tone::Faint.on(&view.path));
        view.url.iter().for_each(|url| out.line(url));
    }
});

/// Prints the compact header for a terminal: the title, one line of status and dates, and the
/// artifact's container and parts.
fn render_terminal_header(out: &mut TextOutput, view: &ArtifactView, screen: Screen) {
    out.hanging(Tone::Name.on(&view.names.id) + "  ", Tone::Strong.on(&view.title));
    let work = view.work.state.map(|state| {
        let priority = format!("priority {}", view.work.priority);
        Styled::dotted([
            Tone::for_state(state).on(phrase(state, view.work.reason.as_ref())),
            priority.into(),
        ])
    });
    let written = view.written.map(|time| format!(" {}", screen.age(time)));
    let author = view.author.as_ref().map(|author| format!(" by {author}"));
    let has_origin = written.is_some() || author.is_some();
    let parts = [
        (!view.is_plain_task()).then(|| status(&view.status, view.rejected, view.amended)),
        work,
        has_origin.then(|| format!("written{}{}", cell(&written), cell(&author)).into()),
        view.decided_at.map(|time| format!("decided {}", screen.age(time)).into()),
        (view.r_eff > 0.0).then(|| format!("R_eff {}", view.r_eff).into()),
        view.unrecorded_edits.then(|| Tone::Caution.on("has unrecorded edits")),
    ];
    out.hanging("", Styled::dotted(parts.into_iter().flatten()));
    out.items("Part of", &view.work.part_of);
    out.items("Parts", (!view.work.parts.is_empty()).then(|| sample(&view.work.parts)));
}

/// Prints the header for a pipe or an agent: the title, and then one labelled fact on each line.
fn render_plain_header(out: &mut TextOutput, view: &ArtifactView) {
    let ArtifactView { kind, depth, r_eff, revision, .. } = view;
    let status = status(&view.status, view.rejected, view.amended);
    out.heading(format_args!("{}: {}", view.names.id, view.title));
    // Another tool's record came with no evidence, so a score of 0 says nothing about it.
    let is_unscored = view.imported_id.is_some() && *r_eff == 0.0;
    let score = if is_unscored { String::new() } else { format!(", R_eff {r_eff}") };
    match view.is_plain_task() {
        true => say!(out, "{kind}, revision {revision}"),
        false => say!(out, "{kind}, {}, {depth} depth{score}, revision {revision}", status.plain()),
    }
    if let Some(state) = view.work.state {
        say!(out, "State: {}", phrase(state, view.work.reason.as_ref()));
        say!(out, "Priority: {}", view.work.priority);
    }
    say!(out, "File: {}", view.path);
    out.items("Link", &view.url);
    out.items("Part of", &view.work.part_of);
    out.items("Parts", &view.work.parts);
    out.items("Author", &view.author);
    out.items("Written", view.written.map(Time::day));
    out.items("Decided", view.decided_at.map(Time::day));
}

/// Prints a labelled line for each of the artifact's other fields that has a value, such as its
/// approvals, links and claim.
fn render_fields(out: &mut TextOutput, view: &ArtifactView) {
    let amended = view.amended.then(|| step("diff").on(&view.names.id).flag("since-accepted"));
    out.items("Amended since it was accepted; see", amended);
    out.items(
        if view.amended { "The earlier text's deciders" } else { "Deciders" },
        &view.deciders,
    );
    out.items("Approved by", view.verdicts.approver_names());
    out.items("Approval lapsed", &view.verdicts.lapsed);
    out.items("Changes asked for by", &view.verdicts.changes_requested_by);
    out.items("Assigned to", &view.work.assignee);
    out.items("Once accepted, it supersedes", &view.will_supersede);
    out.items("Superseded by", &view.superseded_by);
    let is_another = |old: &&String| old.parse::<Id>().ok().as_ref() != Some(&view.names.id);
    out.items("Old ID", view.imported_id.as_ref().filter(is_another));
    out.items("Valid until", view.valid_until);
    out.items("Tags", &view.tags);
    out.items("Domain", &view.domain);
    out.items("Affected files", &view.affected_files);
    out.items("Links", view.links.iter().map(|link| format!("{} {}", link.relation, link.target)));
    let backlinks =
        view.backlinks.iter().map(|link| format!("{} ({})", link.source, link.relation));
    out.items("Linked from", backlinks);
    if let Some(claim) = &view.holder {
        let until = out.time(claim.expires_at);
        let note = cell(&claim.note);
        out.items("Claimed", [format!("by {} until {until}  {note}", claim.agent_id)]);
    }
    if let Some(done) = &view.done {
        let at = out.time(done.at);
        let note = cell(&done.note);
        out.items("Finished", [format!("by {} at {at}  {note}", done.by)]);
    }
    let deliveries =
        view.done.as_deref().into_iter().chain(&view.work.review).chain(&view.work.sent_back);
    out.items("Code", deliveries.filter_map(describe_location));
}

//! `get`: one artifact, whole.

use crate::ledger::partial_catalog::{Question, catalog_for};
use crate::ledger::{Snapshot, versions};
use crate::model::text::sample;
use crate::model::thread::Comment;
use crate::model::work::{Delivery, State};
use crate::model::{
    Agent, Artifact, Claim, Day, Depth, Kind, Link, MaybeKnown, Relation, Status, Tag, Time,
};
use crate::operation::prelude::*;
use crate::operation::reply::Names;
use crate::plan::approval::Verdicts;
use crate::plan::discussion::Annotation;
use crate::plan::gate::will_supersede;
use crate::plan::landing::WaitReason;
use crate::plan::{Catalog, score, text_digests};
use crate::runner::queue::{self, Look};
use crate::services::submission::whereabouts;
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

#[derive(Serialize)]
pub struct Backlink {
    source: Id,
    relation: MaybeKnown<Relation>,
}

#[derive(Serialize)]
pub struct Got {
    #[serde(flatten)]
    names: Names,
    slug: Option<String>,
    kind: String,
    status: MaybeKnown<Status>,
    title: String,
    depth: MaybeKnown<Depth>,
    author: Option<String>,
    parent_epic: Option<Id>,
    valid_until: Option<Day>,
    r_eff: f64,
    r_eff_score: f64,
    created_at: Option<String>,
    /// The same as a time, for the text.
    #[serde(skip)]
    written: Option<Time>,
    decided_at: Option<Time>,
    deciders: Vec<String>,
    rejected: bool,
    /// Its text has changed since it was accepted.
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
    holder: Option<Claim>,
    done: Option<Box<Delivery>>,
    #[serde(flatten)]
    work: WorkFacts,
    revision: String,
    unrecorded_edits: bool,
    pub path: String,
    body: String,
    comments: Vec<Comment>,
    /// The unresolved comments that are about some words.
    open_comments: Vec<Annotation>,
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
    type Outcome = Got;

    fn run(&self, cx: &Context) -> Result<Answer<Got>> {
        let id = &self.id;
        let (snapshot, now, view) = self.look(cx)?;
        if let Some(fault) = &view.fault {
            cx.warn(format!("{fault}; this is the ledger's version"));
        }
        let artifact = &view.artifact;
        let mut catalog =
            catalog_for(&snapshot, artifact, &[Question::Score, Question::Waits, Question::Parts])?;
        let review = view.stored.artifact.record().in_review().filter(|_| self.at.is_none());
        let wait = match review {
            Some(_) => queue::waits_to_show(
                cx,
                &snapshot,
                &snapshot.catalog()?,
                Look::IfReachable,
                |it| it.id == *id,
            )?
            .remove(id),
            None => None,
        };
        let work = WorkFacts::of(&snapshot, &mut catalog, id, now)?.waiting(wait.as_ref());
        if self.at.is_none() {
            let seen = LastSeen::by(cx, &cx.identity(self.agent.as_ref())?);
            seen.note(&artifact.path, artifact.body());
            seen.note_read(&view.stored.artifact);
        }
        let is_stored = |name: &str| Ok(snapshot.picture(name)?.is_some());
        pictures::missing(&view.stored.artifact, is_stored)?
            .into_iter()
            .for_each(|warning| cx.warn(warning));
        catalog.overlay(artifact);
        if let Some(template) = snapshot.template_of(artifact.record())? {
            catalog.judge_by(&template, artifact);
        }
        let summary = catalog.get(id).ok_or_else(|| id.not_found())?;
        let got = Got {
            comments: threads::latest(cx, &snapshot, id)?,
            open_comments: Annotation::all(artifact.body(), &snapshot.thread(id)?),
            revision: view.stored.revision.clone(),
            unrecorded_edits: view.unrecorded,
            is_raw: self.is_raw,
            ..Got::of(&snapshot, &catalog, artifact, &view.stored.artifact, work, now)?
        };
        let work = &got.work;
        let amended = got.amended;
        let next = match summary.record.status.known() {
            _ if self.at.is_some() => step("diff").on(id).with("from", &view.stored.revision),
            _ if view.unrecorded => step("update").on(id),
            _ if work.hold.is_some() => {
                prose("once that is settled: ").step("update").on(id).flag("unhold")
            }
            _ if amended => step("diff").on(id).flag("since-accepted"),
            _ if work.review.is_some() && work.state == Some(State::Review) => {
                match wait.zip(review) {
                    Some((wait, review)) if wait != WaitReason::NoCode => {
                        wait.next_step(id, review)
                    }
                    _ => prose("once it is merged: ").step("sync").flag("merged"),
                }
            }
            _ if summary.record.is(Kind::Task) => Hint::default(),
            Some(Status::Draft) if summary.is_stub => step("edit").on(id),
            Some(Status::Draft) => step("review").on(id),
            _ if catalog.evidence(&summary.record).next().is_none() => Hint::default(),
            _ => step("score").on(id),
        };
        Ok(Answer::new(got, next))
    }
}

impl Got {
    /// Without its thread and its revision. `artifact` is `stored` with any unrecorded edits.
    pub fn of(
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
            names: Names::of(id),
            slug: artifact.text("slug"),
            kind: record.kind_name().to_owned(),
            status: record.status,
            title: record.title,
            depth: record.depth,
            author: artifact.text("author"),
            parent_epic: record.parent_epic,
            valid_until: record.valid_until,
            r_eff,
            r_eff_score: r_eff,
            created_at: artifact.text("created_at"),
            updated_at: artifact.text("updated_at").or_else(|| artifact.text("created_at")),
            written: record.created_at,
            decided_at: record.decided_at,
            deciders: record.deciders,
            rejected: record.is_rejected,
            amended: text_digests::is_altered(stored),
            verdicts: Verdicts::load(snapshot, stored)?,
            will_supersede: will_supersede(artifact),
            open_comments: Vec::new(),
            is_raw: false,
            superseded_by: artifact.text("superseded_by"),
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
            body: artifact.body().to_owned(),
        })
    }

    /// Such a task has a state, and its status would say nothing more.
    fn is_plain_task(&self) -> bool {
        self.kind == Kind::Task.name() && self.status == Status::Draft
    }
}

impl Request {
    /// The ledger, the time and the artifact, now or in the past.
    fn look<'c>(&self, cx: &'c Context) -> Result<(Snapshot<'c>, Time, WorktreeView)> {
        let current = cx.read()?;
        let id = &self.id;
        let Some(point) = &self.at else {
            let view = cx.view(&current, id)?;
            return Ok((current, cx.now(), view));
        };
        let (past, time) = versions::at(&current, id, point, cx.now())?;
        let Some(stored) = past.stored(id)? else {
            let message = format!("there was no {id} at {time}");
            return Err(Error::new(ErrorCode::NotFound, message, step("log").on(id)).with("id", id));
        };
        Ok((past, time, WorktreeView::of(stored)))
    }
}

renders!(Got, |got, out| {
    match out.screen {
        Some(screen) => headline(out, got, screen),
        None => first_lines(out, got),
    }
    facts(out, got);
    let beside = if got.is_raw { &[][..] } else { &got.open_comments };
    annotated_body(out, &got.body, &got.title, beside);
    let is_shown = |comment: &Comment| {
        beside.iter().any(|note| note.entries.iter().any(|entry| entry.number == comment.number))
    };
    thread(out, &Vec::from_iter(got.comments.iter().filter(|comment| !is_shown(comment)).cloned()));
    if out.screen.is_some() {
        out.line(Tone::Faint.on(&got.path));
    }
});

fn headline(out: &mut TextOutput, got: &Got, screen: Screen) {
    out.hanging(Tone::Name.on(&got.names.id) + "  ", Tone::Strong.on(&got.title));
    let work = got.work.state.map(|state| {
        let priority = format!("priority {}", got.work.priority);
        Styled::dotted([
            Tone::of_state(state).on(phrase(state, got.work.reason.as_deref())),
            priority.into(),
        ])
    });
    let written = got.written.map(|time| format!(" {}", screen.age(time)));
    let author = got.author.as_ref().map(|author| format!(" by {author}"));
    let has_origin = written.is_some() || author.is_some();
    let parts = [
        (!got.is_plain_task()).then(|| status(&got.status, got.rejected, got.amended)),
        work,
        has_origin.then(|| format!("written{}{}", cell(&written), cell(&author)).into()),
        got.decided_at.map(|time| format!("decided {}", screen.age(time)).into()),
        (got.r_eff > 0.0).then(|| format!("R_eff {}", got.r_eff).into()),
        got.unrecorded_edits.then(|| Tone::Caution.on("has unrecorded edits")),
    ];
    out.hanging("", Styled::dotted(parts.into_iter().flatten()));
    out.items("Part of", &got.work.part_of);
    out.items("Parts", (!got.work.parts.is_empty()).then(|| sample(&got.work.parts)));
}

fn first_lines(out: &mut TextOutput, got: &Got) {
    let Got { kind, depth, r_eff, revision, .. } = got;
    let status = status(&got.status, got.rejected, got.amended);
    out.heading(format_args!("{}: {}", got.names.id, got.title));
    match got.is_plain_task() {
        true => say!(out, "{kind}, revision {revision}"),
        false => say!(
            out,
            "{kind}, {}, {depth} depth, R_eff {r_eff}, revision {revision}",
            status.plain()
        ),
    }
    if let Some(state) = got.work.state {
        say!(out, "State: {}", phrase(state, got.work.reason.as_deref()));
        say!(out, "Priority: {}", got.work.priority);
    }
    say!(out, "File: {}", got.path);
    out.items("Part of", &got.work.part_of);
    out.items("Parts", &got.work.parts);
    out.items("Author", &got.author);
    out.items("Written", got.written.map(Time::day));
    out.items("Decided", got.decided_at.map(Time::day));
}

fn facts(out: &mut TextOutput, got: &Got) {
    let amended = got.amended.then(|| step("diff").on(&got.names.id).flag("since-accepted"));
    out.items("Amended since it was accepted; see", amended);
    out.items(if got.amended { "The earlier text's deciders" } else { "Deciders" }, &got.deciders);
    out.items("Approved by", got.verdicts.approver_names());
    out.items("Approval lapsed", &got.verdicts.lapsed);
    out.items("Changes asked for by", &got.verdicts.changes_requested_by);
    out.items("Assigned to", &got.work.assignee);
    out.items("Once accepted, it supersedes", &got.will_supersede);
    out.items("Superseded by", &got.superseded_by);
    out.items("Old ID", &got.imported_id);
    out.items("Valid until", got.valid_until);
    out.items("Tags", &got.tags);
    out.items("Domain", &got.domain);
    out.items("Affected files", &got.affected_files);
    out.items("Links", got.links.iter().map(|link| format!("{} {}", link.relation, link.target)));
    let backlinks = got.backlinks.iter().map(|link| format!("{} ({})", link.source, link.relation));
    out.items("Linked from", backlinks);
    if let Some(claim) = &got.holder {
        let until = out.time(claim.expires_at);
        let note = cell(&claim.note);
        out.items("Claimed", [format!("by {} until {until}  {note}", claim.agent_id)]);
    }
    if let Some(done) = &got.done {
        let at = out.time(done.at);
        let note = cell(&done.note);
        out.items("Finished", [format!("by {} at {at}  {note}", done.by)]);
    }
    let deliveries =
        got.done.as_deref().into_iter().chain(&got.work.review).chain(&got.work.sent_back);
    out.items("Code", deliveries.filter_map(whereabouts));
}

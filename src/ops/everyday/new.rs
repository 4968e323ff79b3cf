//! The `new` command, which takes the next number of a kind and creates a draft artifact with it,
//! in one commit.

use crate::importers::existing_adrs;
use crate::ledger::{Snapshot, publishing};
use crate::model::meta::PEOPLE;
use crate::model::{Agent, Artifact, Depth, Kind, Link, Relation, Status, Tag, Title};
use crate::operation::input;
use crate::operation::prelude::*;
use crate::operation::reply::{IdKeys, WarningShape};
use crate::plan::evidence::EvidenceFields;
use crate::plan::hierarchy::{declared_containers, is_containment};
use crate::plan::outline::Outline;
use crate::plan::similar_titles::{self, Similar};
use crate::runner::finish_signal;
use crate::services::grant_claim::{ClaimTerms, Granted, grant};
use crate::services::placement::Placement;
use crate::services::work_changes::ask_for_review;
use crate::services::{offline_drafts, people};
use crate::working_files::Unimported;
use crate::working_files::pictures::Pictures;

#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// prd, epic, spec, rfc, adr, problem, solution, evidence, note, refresh or task
    #[arg(skip)]
    #[schemars(required)]
    pub kind: Option<Kind>,
    /// One line, up to 256 characters
    #[arg(skip)]
    #[schemars(required)]
    pub title: Option<Title>,
    /// Markdown, in place of the kind's template
    #[arg(long, value_name = "TEXT|@FILE|-", allow_hyphen_values = true)]
    pub body: Option<String>,
    /// What it is based on or, for evidence, informs
    #[arg(long, value_name = "ID")]
    #[serde(alias = "parent_id")]
    pub parent: Option<Id>,
    /// tactical, standard or deep: how much validation asks for
    #[arg(long)]
    pub depth: Option<Depth>,
    /// Add a tag; may be repeated
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    #[serde(default)]
    pub tags: Vec<Tag>,
    #[command(flatten)]
    #[serde(flatten)]
    pub placement: Placement,
    /// It waits for this artifact; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    #[serde(default)]
    #[schemars(description = "IDs to wait for")]
    pub after: Vec<Id>,
    /// The work during which it came up
    #[arg(long, value_name = "ID")]
    pub found_in: Option<Id>,
    /// Ask these people to review it
    #[arg(long, value_name = "NAME")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub ask: Vec<Agent>,
    /// The kind's template, as a person has filled it in.
    #[arg(skip)]
    #[serde(skip)]
    pub filled_in: Option<FilledTemplate>,
    /// Claim it in the same commit
    #[arg(long)]
    #[serde(default)]
    pub claim: bool,
    /// Show it, but write nothing
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
    /// Do not warn of a similar title, or refuse the number of an ADR that is not imported
    #[arg(long, alias = "force")]
    #[serde(default)]
    pub allow_duplicate: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: ActorArgs,
}

/// The body of a dry run, after a person has edited it.
#[derive(Clone)]
pub struct FilledTemplate {
    /// The ID that the dry run had. Someone else may have taken it since.
    pub id: Id,
    pub body: String,
}

impl FilledTemplate {
    /// Returns the body, with the ID that the artifact has got in its headings.
    pub fn body_for(&self, id: &Id) -> String {
        let (old, new) = (self.id.to_string(), id.to_string());
        let renumbered = |line: &str| {
            if line.starts_with('#') { line.replace(&old, &new) } else { line.to_owned() }
        };
        self.body.split_inclusive('\n').map(renumbered).collect()
    }
}

impl Request {
    /// Returns the command that asks for the same again, but for the body.
    pub fn as_hint(&self) -> Result<Hint> {
        let (kind, title) = self.kind_and_title()?;
        let hint = step("new")
            .on(kind)
            .on(title)
            .with_any("parent", &self.parent)
            .with_any("depth", self.depth)
            .with_any("tag", &self.tags)
            .with_any("after", &self.after)
            .with_any("found-in", &self.found_in)
            .with_any("ask", &self.ask)
            .with_any("agent", &self.acting.agent);
        let hint = self.placement.add_to(hint);
        let hint = if self.claim { hint.flag("claim") } else { hint };
        Ok(if kind == Kind::Task { hint.flag("edit") } else { hint })
    }
}

/// A numbered artifact that `new` has created, or would create in a dry run.
#[derive(Serialize)]
pub struct Created {
    #[serde(flatten)]
    pub names: IdKeys,
    pub kind: Kind,
    pub status: Status,
    pub title: String,
    pub path: String,
    /// The same as `path`, under a second key.
    filepath: String,
    pub body: String,
    /// The parent to which it was linked.
    pub auto_linked: Option<Id>,
    pub claim: Option<Granted>,
    pub dry_run: bool,
    /// The people who were asked to review it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    asked: Vec<Agent>,
    /// The address at which the git host shows it, if the ledger is published.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

/// Returns the artifacts of `kind` whose titles are similar to `title`.
pub fn similar_to(snapshot: &Snapshot, kind: Kind, title: &Title) -> Result<Vec<Similar>> {
    Ok(similar_titles::closest_to(title.as_str(), snapshot.titles_of(kind)?))
}

/// A draft that `new --offline` has kept as a working file. It has no number until `sync` gives it
/// one.
#[derive(Serialize)]
pub struct Drafted {
    /// Always `None`. The key is there for programs that expect an ID.
    id: Option<Id>,
    pub draft: bool,
    pub kind: Kind,
    pub title: String,
    pub path: String,
    pub body: String,
}

/// The outcome of `new`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum NewOutcome {
    Created(Box<Created>),
    Drafted(Drafted),
}

impl Operation for Request {
    const ABOUT: About =
        About::new("new", "Create a numbered artifact; at a terminal, asks what is missing")
            .examples(&[
                "new",
                "new adr Keep sessions in the database --ask Ben",
                "new rfc \"Token rotation\" --parent PRD-001 --claim",
            ])
            .tool(Toolset::Core, Effect::Adds, "Create a numbered draft and its working file.");
    type Outcome = NewOutcome;

    fn read_input(&mut self, invocation: &Invocation) -> Result<()> {
        input::expand_body(invocation, &mut self.body)
    }

    /// Creates the artifact. If that needs the remote and `--offline` was given, keeps it as an
    /// unnumbered draft instead.
    fn run(&self, cx: &Context) -> Result<Answer<NewOutcome>> {
        match self.create(cx) {
            Ok((answer, _)) => Ok(answer.map(|created| NewOutcome::Created(Box::new(created)))),
            Err(error) if !error.needs_remote() || self.dry_run => Err(error),
            Err(_) if cx.store.options.offline => self.keep_as_draft(cx),
            Err(error) => {
                let or_draft = prose("; or add --offline, for a draft that `").step("sync");
                let fix = error.fix.clone().then(or_draft).prose("` numbers later");
                Err(error.fix(fix))
            }
        }
    }
}

impl Request {
    /// Creates the numbered artifact, or with `--dry-run` only works it out. Returns the command's
    /// answer, and the artifact itself.
    pub fn create(&self, cx: &Context) -> Result<(Answer<Created>, Artifact)> {
        let (kind, title) = self.kind_and_title()?;
        if self.claim {
            finish_signal::refuse_other_work(cx, &self.acting)?;
        }
        let write = self.prepare_write(cx)?;
        let NewArtifact { artifact, claim, similar } = if self.dry_run {
            cx.rehearse(cx.read()?, &self.acting, |edit| write.decide(edit))?
        } else {
            cx.submit(&self.acting, self.parent.as_ref(), &write)?.answer
        };

        let id = artifact.id();
        let path = artifact.path.clone();
        let next = match (self.text(), &self.parent) {
            _ if self.dry_run => "run it again without --dry-run".into(),
            _ if kind == Kind::Task => Hint::default(),
            (Some(_), _) if !self.ask.is_empty() => people::step_after_asking(cx),
            (None, _) => prose(format!("fill in {path}, then: ")).step("update").on(id),
            (Some(_), Some(parent)) if kind == Kind::Evidence => step("score").on(parent),
            (Some(_), _) if self.filled_in.is_some() && kind.is_decision() => {
                step("review").on(id).with("ask", "<name>")
            }
            (Some(_), _) => step("validate").on(id),
        };
        let created = Created {
            names: IdKeys::new(id),
            kind,
            status: Status::Draft,
            title: title.to_string(),
            filepath: path.clone(),
            path,
            body: artifact.body().to_owned(),
            auto_linked: self.parent.clone(),
            claim,
            dry_run: self.dry_run,
            asked: write.request.ask,
            url: publishing::link(&cx.store, &cx.peek()?, &artifact).filter(|_| !self.dry_run),
        };
        Ok((
            Answer { warnings: WarningShape::Similar(similar), ..Answer::new(created, next) },
            artifact,
        ))
    }

    /// Returns the artifact as it would be created on this clone's copy of the ledger. The remote is
    /// not asked, so the ID may turn out otherwise.
    pub fn preview(&self, cx: &Context) -> Result<Artifact> {
        let write = self.prepare_write(cx)?;
        Ok(cx.rehearse(cx.peek()?, &self.acting, |edit| write.decide(edit))?.artifact)
    }

    /// Writes the artifact to a working file without a number, for `sync` to add to the ledger
    /// later.
    fn keep_as_draft(&self, cx: &Context) -> Result<Answer<NewOutcome>> {
        if self.claim {
            return Err(Error::invalid("a claim needs the remote, and a draft has no ID to claim")
                .fix("run it without --claim"));
        }
        if !self.ask.is_empty() {
            cx.warn("nobody is asked for a review yet; ask once the draft has its number");
        }
        let (kind, title) = self.kind_and_title()?;
        let write = Self { ask: Vec::new(), ..self.clone() }.prepare_write(cx)?;
        let NewArtifact { artifact, similar, .. } =
            cx.rehearse(cx.peek()?, &self.acting, |edit| write.decide(edit))?;
        let (path, body) = offline_drafts::keep(cx, &artifact)?;
        let next = prose(format!("fill in {path}; when the remote answers: ")).step("sync");
        let drafted = Drafted { id: None, draft: true, kind, title: title.to_string(), path, body };
        Ok(Answer {
            warnings: WarningShape::Similar(similar),
            ..Answer::new(NewOutcome::Drafted(drafted), next)
        })
    }

    /// Returns the write to submit: this request, with what it needs from the worktree, such as the
    /// pictures that its body shows.
    fn prepare_write(&self, cx: &Context) -> Result<NewWrite> {
        if self.kind == Some(Kind::Adr) && !self.allow_duplicate {
            existing_adrs::check_are_imported(cx)?;
        }
        let ask = people::resolve(cx, &Vec::from_iter(self.ask.iter().flat_map(Agent::as_list)))?;
        let request = Self { placement: self.placement.resolved(cx)?, ask, ..self.clone() };
        let pictures = Pictures::added(cx, self.text().unwrap_or_default());
        Ok(NewWrite { request, unimported: Unimported::read(cx)?, pictures })
    }

    /// Returns the text that the caller has written, if any.
    fn text(&self) -> Option<&str> {
        self.body.as_deref().or(self.filled_in.as_ref().map(|filled| filled.body.as_str()))
    }

    /// Returns the kind and the title, or an error if either is missing.
    pub fn kind_and_title(&self) -> Result<(Kind, &Title)> {
        self.kind.zip(self.title.as_ref()).ok_or_else(|| {
            Error::invalid("a new artifact needs a kind and a title")
                .fix(step("new").on("prd").on("<title>"))
        })
    }

    /// Adds the new artifact to the ledger, with its tags, links and container, and with `--claim`
    /// claims it too.
    fn add_artifact(
        &self,
        edit: &mut LedgerEdit,
        unimported: &Unimported,
        pictures: &Pictures,
    ) -> Result<Change<NewArtifact>> {
        let (kind, title) = self.kind_and_title()?;
        // With --claim, skip each number that another agent has claimed ahead of its artifact.
        while self.claim && is_next_claimed(edit, kind)? {
            edit.tx.take_id(kind)?;
        }
        let mut artifact =
            edit.new_draft(unimported, kind, title, self.depth, self.body.as_deref())?;
        if let Some(filled) = &self.filled_in {
            artifact.set_body(&filled.body_for(artifact.id()))?;
        }
        pictures.store_for(edit.tx, &mut artifact)?;
        let id = artifact.id().clone();
        edit.mark_seen(&artifact.path, artifact.body());
        if kind == Kind::Evidence && self.text().is_some() {
            let (_, faults) = EvidenceFields::read(&Outline::parse(artifact.body()));
            for (_, fault) in faults {
                edit.warn(format!("{id}: {fault}"));
            }
        }
        artifact.set("tags", &self.tags)?;
        if let Some(parent) = &self.parent {
            edit.ledger().require(parent)?;
            let relation =
                if kind == Kind::Evidence { Relation::Informs } else { Relation::BasedOn };
            artifact.add_link(&Link::new(relation, parent))?;
        }
        self.link_and_place(edit, &mut artifact)?;
        if !self.ask.is_empty() {
            edit.tx.meta.require(PEOPLE);
            ask_for_review(edit, &mut artifact, &self.ask)?;
        }
        edit.note_agent_files(None, &mut artifact)?;
        edit.tx.put(&artifact)?;

        let mut created = NewArtifact { artifact, claim: None, similar: Vec::new() };
        if !self.allow_duplicate {
            created.similar = similar_to(edit.ledger(), kind, title)?;
        }
        let mut grants = Vec::new();
        if self.claim {
            let (claim, granted) = grant(edit, &id, &ClaimTerms::default())?;
            grants.push(claim);
            created.claim = Some(granted);
        }
        Ok(Change::granting(Action::New, format!("new {id}: {title}"), grants, created))
    }

    /// Adds the links of `--after` and `--found-in`, and applies the placement flags, such as
    /// `--in`. Refuses an artifact that would wait for itself.
    fn link_and_place(&self, edit: &mut LedgerEdit, artifact: &mut Artifact) -> Result<()> {
        let dependencies = self.after.iter().map(|id| Link::new(Relation::BasedOn, id));
        for link in
            dependencies.chain(self.found_in.iter().map(|id| Link::new(Relation::Informs, id)))
        {
            edit.ledger().require(&link.target)?;
            if is_containment(artifact.record(), &link) {
                let epic = &link.target;
                return Err(Error::invalid(format!(
                    "a based_on link to {epic} means being inside it, and not waiting for it"
                ))
                .fix(format!("use --in {epic}, or --after with one of its parts")));
            }
            artifact.add_link(&link)?;
        }
        // A task joins the container of the work during which it came up.
        if let Some(source) = &self.found_in
            && artifact.record().is(Kind::Task)
        {
            let source = edit.ledger().require(source)?.artifact;
            let container = declared_containers(source.record())
                .find(|id| edit.ledger().exists(id).unwrap_or(false));
            artifact.set("part_of", container)?;
        }
        self.placement.apply(edit, artifact)?;
        // Nothing links to a new artifact yet, so a cycle can only pass through its container.
        let record = artifact.record();
        let is_inside = declared_containers(record).next().is_some();
        let has_dependencies = record
            .links
            .iter()
            .any(|link| link.relation.is_blocking() && !is_containment(record, link));
        if is_inside && has_dependencies { edit.check_can_start(artifact) } else { Ok(()) }
    }
}

/// The write that `new` submits: the request, with what was read from the worktree beforehand.
#[derive(Serialize, Deserialize)]
pub struct NewWrite {
    request: Request,
    #[serde(skip)]
    unimported: Unimported,
    #[serde(skip)]
    pictures: Pictures,
}

impl PortableWrite for NewWrite {
    const NAME: &str = "new";
    type Answer = NewArtifact;

    fn can_be_carried(&self) -> bool {
        self.request.filled_in.is_none() && self.unimported.is_empty() && self.pictures.0.is_empty()
    }

    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<NewArtifact>> {
        self.request.add_artifact(edit, &self.unimported, &self.pictures)
    }
}

/// What the write of `new` returns: the artifact, its claim if one was asked for, and the artifacts
/// with similar titles.
pub struct NewArtifact {
    artifact: Artifact,
    claim: Option<Granted>,
    similar: Vec<Similar>,
}

/// Whether another agent has claimed the next ID of `kind`, before any artifact has that ID.
fn is_next_claimed(edit: &LedgerEdit, kind: Kind) -> Result<bool> {
    let id = edit.tx.meta.clone().allocate_id(kind)?;
    Ok(edit.slot_before(&id)?.check_release(&id, &edit.who(), false).is_err())
}

renders!(Created, |created, out| {
    match created.dry_run {
        true => say!(out, "Would create: {}", created.path),
        false => out.wrote(format_args!("Created: {}", created.path)),
    }
    say!(out, "     ID: {}", created.names.id);
    say!(out, "   Kind: {}", created.kind);
    say!(out, "  Title: {}", created.title);
    out.items(" Parent", &created.auto_linked);
    if let Some(claim) = &created.claim {
        say!(out, "Claimed: by {} until {}", claim.agent_id, out.time(claim.expires_at));
    }
    out.items("  Asked", &created.asked);
    out.items("   Link", &created.url);
    if created.dry_run {
        out.block(&format!("\n{}", created.body));
    }
});

renders!(NewOutcome, |outcome, out| match outcome {
    NewOutcome::Created(created) => created.render(out),
    NewOutcome::Drafted(drafted) => {
        say!(out, "Drafted: {} (it has no number yet)", drafted.path);
        say!(out, "   Kind: {}", drafted.kind);
        say!(out, "  Title: {}", drafted.title);
    }
});

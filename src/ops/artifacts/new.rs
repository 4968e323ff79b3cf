//! `new`: the number, the counter and the artifact, in one commit.

use crate::ledger::Snapshot;
use crate::model::artifact::heading;
use crate::model::document::without_header;
use crate::model::{
    Artifact, Depth, Document, Kind, Link, Record, Relation, Status, Tag, Title, layout,
};
use crate::ops::prelude::*;
use crate::plan::evidence::Fields;
use crate::plan::outline::Outline;
use crate::plan::similar;
use crate::plan::similar::Similar;
use crate::session::grant::{Granted, Terms, grant};
use crate::session::writing::Writing;
use crate::session::{Names, Warnings};

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// prd, epic, spec, rfc, adr, problem, solution, evidence, note or refresh
    #[schemars(required, description = "")]
    pub kind: Option<Kind>,
    /// One line, up to 256 characters
    #[schemars(required, description = "")]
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
    #[schemars(description = "")]
    pub depth: Option<Depth>,
    /// Add a tag; may be repeated
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    #[serde(default)]
    #[schemars(description = "")]
    pub tags: Vec<Tag>,
    /// Claim it in the same commit
    #[arg(long)]
    #[serde(default)]
    pub claim: bool,
    /// Show it, but write nothing
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
    /// Do not warn of a similar title
    #[arg(long, alias = "force")]
    #[serde(default)]
    pub allow_duplicate: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: Acting,
}

#[derive(Serialize)]
pub struct Created {
    #[serde(flatten)]
    pub names: Names,
    pub kind: Kind,
    pub status: Status,
    pub title: String,
    pub path: String,
    filepath: String,
    pub body: String,
    pub auto_linked: Option<Id>,
    pub claim: Option<Granted>,
    pub dry_run: bool,
}

pub fn similar_to(snapshot: &Snapshot, kind: Kind, title: &Title) -> Result<Vec<Similar>> {
    Ok(similar::to_title(title.as_str(), &snapshot.summaries_of(kind)?))
}

impl Operation for Request {
    type Outcome = Created;

    fn run(&self, cx: &Context) -> Result<Answer<Created>> {
        self.create(cx).map(|(answer, _)| answer)
    }
}

impl Request {
    pub fn create(&self, cx: &Context) -> Result<(Answer<Created>, Artifact)> {
        let Some((kind, title)) = self.kind.zip(self.title.as_ref()) else {
            return Err(Error::invalid("a new artifact needs a kind and a title")
                .fix("forgeplan new prd \"<title>\""));
        };
        let decide = |w: &mut Writing| {
            while self.claim && is_next_claimed(w, kind)? {
                w.tx.take_id(kind)?;
            }
            let mut artifact = w.draft(kind, title, self.depth, self.body.as_deref())?;
            w.saw(&artifact.path, artifact.body());
            if kind == Kind::Evidence && self.body.is_some() {
                let faults = Fields::read(&Outline::of(artifact.body())).1;
                faults
                    .iter()
                    .for_each(|(_, fault)| w.tx.warn(format!("{}: {fault}", artifact.id())));
            }
            artifact.set("tags", &self.tags)?;
            if let Some(parent) = &self.parent {
                w.tx.before.require(parent)?;
                let relation =
                    if kind == Kind::Evidence { Relation::Informs } else { Relation::BasedOn };
                artifact.add_link(&Link { target: parent.clone(), relation })?;
            }
            w.tx.put(&artifact)?;
            let claim =
                self.claim.then(|| grant(w, artifact.id(), &Terms::default())).transpose()?;
            w.tx.describe(Action::New, format!("new {}: {title}", artifact.id()));
            let similar = if self.allow_duplicate {
                Vec::new()
            } else {
                similar_to(&w.tx.before, kind, title)?
            };
            Ok((artifact, claim, similar))
        };
        let (artifact, claim, similar) = match self.dry_run {
            true => cx.rehearse(&self.acting, decide)?,
            false => cx.write(&self.acting, self.parent.as_ref(), decide)?.value,
        };
        let (id, path) = (artifact.id(), artifact.path.clone());
        let next = match (&self.body, &self.parent) {
            _ if self.dry_run => "run it again without --dry-run".into(),
            (None, _) => format!("fill in {path}, then: forgeplan update {id}"),
            (Some(_), Some(parent)) if kind == Kind::Evidence => {
                format!("forgeplan score {parent}")
            }
            (Some(_), _) => format!("forgeplan validate {id}"),
        };
        let created = Created {
            names: Names::of(id),
            kind,
            status: Status::Draft,
            title: title.to_string(),
            filepath: path.clone(),
            path,
            body: artifact.body().to_owned(),
            auto_linked: self.parent.clone(),
            claim,
            dry_run: self.dry_run,
        };
        Ok((
            Answer { warnings: Warnings::Similar(similar), ..Answer::new(created, next) },
            artifact,
        ))
    }
}

/// Whether somebody else has claimed the next ID by name, ahead of its artifact.
fn is_next_claimed(w: &Writing, kind: Kind) -> Result<bool> {
    let id = w.tx.meta.clone().take(kind)?;
    Ok(w.slot(&id)?.check_release(&id, &w.who(), false).is_err())
}

impl Writing<'_, '_> {
    /// Takes the next number and builds a draft, which the caller completes and puts.
    pub fn draft(
        &mut self,
        kind: Kind,
        title: &Title,
        depth: Option<Depth>,
        body: Option<&str>,
    ) -> Result<Artifact> {
        self.cx.check_imported(&self.tx.before)?;
        let (id, depth) = (self.tx.take_id(kind)?, depth.unwrap_or(kind.default_depth()));
        let mut document = Document::default();
        document.set("id", &id);
        document.set("kind", kind);
        document.set("title", title);
        document.set("status", Status::Draft);
        document.set("depth", depth);
        document.set("author", self.who().name);
        document.set("created_at", self.tx.now);
        match body {
            Some(body) => document.set_body(without_header(body))?,
            None => document.set_body(&titled(&id, title, kind.template(depth)))?,
        }
        let artifact = Artifact::new(layout::artifact_path(&Record::read(&document)?), document)?;
        self.name(&id, Some(&artifact.path));
        Ok(artifact)
    }
}

pub fn titled(id: &Id, title: &Title, sections: &str) -> String {
    format!("{}\n\n{sections}", heading(id, title))
}

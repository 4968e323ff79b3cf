//! The `link` and `unlink` commands, which add and remove a link from one artifact to another.

use crate::model::{Link, MaybeKnown, Relation};
use crate::operation::prelude::*;
use crate::plan::graph;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact that keeps the link
    source: Id,
    /// The artifact that it points at
    target: Id,
    /// informs or supports; or, to make the source wait: based_on, refines, supersedes,
    /// contradicts
    #[arg(long)]
    relation: Option<Relation>,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

#[derive(Args, Deserialize, JsonSchema)]
pub struct Unlink {
    #[command(flatten)]
    #[serde(flatten)]
    request: Request,
}

/// The outcome of `link` or `unlink`.
#[derive(Serialize)]
pub struct Linked {
    message: String,
    source: Id,
    target: Id,
    relation: MaybeKnown<Relation>,
    changed: bool,
}

impl Operation for Request {
    const ABOUT: About = About::new("link", "Link one artifact to another")
        .examples(&["link RFC-002 RFC-001 --relation based_on"])
        .tool(
            Toolset::Default,
            Effect::Ensures,
            "Link artifacts. All but informs and supports block the source.",
        );
    type Outcome = Linked;

    /// Adds the link, whose relation is `informs` by default. Refuses a blocking link that would
    /// close a cycle. A target that does not exist gets only a warning.
    fn run(&self, cx: &Context) -> Result<Answer<Linked>> {
        let Self { source, target, .. } = self;
        if source == target {
            return Err(Error::invalid(format!("{source} cannot link to itself")));
        }
        let relation = self.relation.unwrap_or(Relation::Informs);
        let written = cx.write(&self.acting, Some(source), |edit| {
            let mut artifact = edit.load(source)?.artifact;
            if artifact.add_link(&Link::new(relation, target))? && relation.is_blocking() {
                graph::check_acyclic(&edit.ledger().catalog()?, source, target)?;
                edit.check_can_start(&artifact)?;
            }
            if !edit.ledger().exists(target)? {
                edit.warn(format!("there is no artifact {target}"));
            }
            let changed = edit.save(&mut artifact)?;
            Ok(Change::new(Action::Link, format!("link {source} {relation} {target}"), changed))
        })?;
        let next = match relation.is_blocking() {
            true => step("blocked").on(source),
            false => step("score").on(target),
        };
        let changed = written.answer;
        let verb = if changed { "Linked" } else { "Already linked" };
        Ok(Answer::new(self.outcome(verb, relation.into(), changed), next))
    }
}

impl Operation for Unlink {
    const ABOUT: About = About::new("unlink", "Remove a link")
        .examples(&["unlink RFC-002 RFC-001"])
        .tool(Toolset::All, Effect::Alters, "Remove a link.");
    type Outcome = Linked;

    /// Removes the source's link to the target. With no relation given, it removes every such link.
    fn run(&self, cx: &Context) -> Result<Answer<Linked>> {
        let Request { source, target, relation, acting: actor } = &self.request;
        let is_requested = |link: &Link| {
            link.target == *target && relation.is_none_or(|relation| link.relation == relation)
        };
        let written = cx.write(actor, Some(source), |edit| {
            let mut artifact = edit.load(source)?.artifact;
            let Some(found) =
                artifact.record().links.iter().find(|link| is_requested(link)).cloned()
            else {
                let message = format!("{source} has no such link to {target}");
                return Err(Error::new(ErrorCode::NotFound, message, step("get").on(source)));
            };
            artifact.map_links(|link| (!is_requested(link)).then(|| link.clone()))?;
            edit.save(&mut artifact)?;
            Ok(Change::new(
                Action::Unlink,
                format!("unlink {source} from {target}"),
                found.relation,
            ))
        })?;
        Ok(Answer::new(
            self.request.outcome("Unlinked", written.answer, true),
            step("get").on(source),
        ))
    }
}

impl Request {
    /// Builds the outcome of either command, whose message starts with `verb`.
    fn outcome(&self, verb: &str, relation: MaybeKnown<Relation>, changed: bool) -> Linked {
        let source = self.source.clone();
        let target = self.target.clone();
        Linked {
            message: format!("{verb}: {source} {relation} {target}"),
            source,
            target,
            relation,
            changed,
        }
    }
}

renders!(Linked, |linked, out| out.wrote(&linked.message));

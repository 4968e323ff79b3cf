//! The `restore` command, which undoes a retirement, or brings a deleted artifact back with the
//! links that still make sense.

use crate::model::meta::REVIEW;
use crate::model::{Artifact, Link, Relation, Status};
use crate::operation::prelude::*;
use crate::plan::text_digests::{is_accepted, text_digest};
use crate::plan::{Catalog, graph};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The deleted or retired artifact
    id: Id,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

/// The outcome of `restore`.
#[derive(Serialize)]
pub struct Restored {
    ok: bool,
    restored: Id,
    /// The action that was undone: a deletion, a supersession or a deprecation.
    op_reversed: Action,
    relations_restored: usize,
    /// Links whose other end is gone, or that would now close a cycle.
    relations_skipped: Vec<String>,
    /// Whether the clone has working files, among which the artifact's is written again.
    projection_restored: bool,
}

impl Operation for Request {
    const ABOUT: About = About::new("restore", "Bring a deleted or retired artifact back")
        .examples(&["restore NOTE-001"])
        .tool(Toolset::All, Effect::Ensures, "Undo a delete or a retirement.")
        .ids(IdCandidates::Deleted);
    type Outcome = Restored;

    fn run(&self, cx: &Context) -> Result<Answer<Restored>> {
        let id = &self.id;
        cx.require_person("bring back what was deleted or retired")?;
        let mut restored = cx.write(&self.acting, Some(id), |edit| restore(edit, id))?.answer;
        restored.projection_restored = cx.workdir().is_some();
        Ok(Answer::new(restored, step("get").on(id)))
    }
}

impl Restored {
    /// Returns the outcome of undoing `op_reversed`, with no links counted yet.
    fn new(id: &Id, op_reversed: Action) -> Self {
        Self {
            ok: true,
            restored: id.clone(),
            op_reversed,
            relations_restored: 0,
            relations_skipped: Vec::new(),
            projection_restored: false,
        }
    }

    fn note_skipped_link(&mut self, source: &Id, link: &Link) {
        self.relations_skipped.push(format!("{source} {} {}", link.relation, link.target));
    }
}

/// Undoes the retirement of `id` if the ledger has it, and otherwise its deletion.
fn restore(edit: &mut LedgerEdit, id: &Id) -> Result<Change<Restored>> {
    if edit.ledger().exists(id)? { unretire(edit, id) } else { undelete(edit, id) }
}

/// Brings a deleted artifact back as it was, with its own links and those that others had to it.
/// A link is skipped if its other end is gone, or if it would now close a cycle.
fn undelete(edit: &mut LedgerEdit, id: &Id) -> Result<Change<Restored>> {
    let deletion = edit.ledger().deletion(id)?.ok_or_else(|| id.not_found())?;
    let mut artifact = deletion.before.require(id)?.artifact;
    let mut catalog = edit.ledger().catalog()?;
    let mut outcome = Restored::new(id, Action::Delete);

    let can_keep = |link: &Link| {
        catalog.get(&link.target).is_some() && keeps_graph_acyclic(&catalog, id, link)
    };
    for link in artifact.record().links.iter().filter(|link| !can_keep(link)) {
        outcome.note_skipped_link(id, link);
    }
    artifact.map_links(|link| can_keep(link).then(|| link.clone()))?;
    edit.tx.put(&artifact)?;
    edit.refresh_afterwards(id, Some(&artifact.path));
    outcome.relations_restored = catalog.overlay(&artifact).record.links.len();

    for source in &deletion.unlinked {
        let Some(old) = deletion.before.find(source)? else { continue };
        let mut current = edit.load(source).ok().map(|stored| stored.artifact);
        for link in old.record().links.iter().filter(|link| link.target == *id) {
            match &mut current {
                Some(current) if keeps_graph_acyclic(&catalog, source, link) => {
                    outcome.relations_restored += usize::from(current.add_link(link)?);
                }
                _ => outcome.note_skipped_link(source, link),
            }
        }
        if let Some(current) = &mut current {
            edit.save(current)?;
        }
    }
    Ok(Change::new(Action::Restore, format!("restore {id}: {}", artifact.record().title), outcome))
}

/// Gives a retired artifact back the status, the date and the deciders that it had before. It also
/// removes the section that gave the reason, and its replacement's `supersedes` link.
fn unretire(edit: &mut LedgerEdit, id: &Id) -> Result<Change<Restored>> {
    let mut artifact = edit.load(id)?.artifact;
    if !artifact.record().status.is_terminal() {
        let message = format!("{id} is not deleted, and not retired");
        return Err(Error::new(ErrorCode::InvalidTransition, message, step("get").on(id)));
    }
    edit.tx.meta.require(REVIEW);
    let undone = if artifact.record().status == Status::Superseded {
        Action::Supersede
    } else {
        Action::Deprecate
    };
    let replacement = artifact.header_text("superseded_by").and_then(|by| by.parse::<Id>().ok());
    if let Some(mut new) =
        replacement.and_then(|by| edit.load(&by).ok()).map(|stored| stored.artifact)
    {
        new.map_links(|link| (*link != Link::new(Relation::Supersedes, id)).then(|| link.clone()))?;
        edit.save(&mut new)?;
    }
    let earlier = edit.ledger().find_before_retirement(&artifact);
    let status = earlier.as_ref().map(|earlier| earlier.record().status.clone());
    let earlier_record = earlier.as_ref().map(Artifact::record);
    let heading = if artifact.record().is_rejected { "Rejection" } else { "Deprecation" };
    artifact.drop_last_section(heading)?;
    artifact.set("status", status.unwrap_or(Status::Draft.into()))?;
    artifact.set("rejected", ())?;
    artifact.set("superseded_by", ())?;
    artifact
        .set("decided_at", earlier_record.and_then(|earlier_record| earlier_record.decided_at))?;
    artifact.set("deciders", earlier_record.map(|earlier_record| &earlier_record.deciders))?;
    if let Some(earlier) = earlier.as_ref().filter(|earlier| is_accepted(earlier)) {
        // The digest of the accepted text is restored, so that an edit made while the artifact was
        // retired shows as an amendment.
        artifact.set(
            "accepted_as",
            earlier.record().accepted_as.clone().unwrap_or(text_digest(earlier)),
        )?;
    }
    edit.save(&mut artifact)?;
    let subject = format!("restore {id} as {}", artifact.record().status);
    Ok(Change::new(Action::Restore, subject, Restored::new(id, undone)))
}

/// Whether `source` can have `link` without closing a cycle of blocking links.
fn keeps_graph_acyclic(catalog: &Catalog, source: &Id, link: &Link) -> bool {
    !link.relation.is_blocking() || graph::check_acyclic(catalog, source, &link.target).is_ok()
}

renders!(Restored, |restored, out| {
    if restored.op_reversed != Action::Delete {
        return out.wrote(format_args!("{} is no longer retired", restored.restored));
    }
    out.wrote(format_args!(
        "Restored {} with {}",
        restored.restored,
        count(restored.relations_restored, "link")
    ));
    out.items("Links left out", &restored.relations_skipped);
});

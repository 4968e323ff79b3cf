//! `restore`: undoes a retirement, or brings a deleted artifact back with the links that still
//! make sense.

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

#[derive(Serialize)]
pub struct Restored {
    ok: bool,
    restored: Id,
    op_reversed: Action,
    relations_restored: usize,
    /// Links whose other end is gone, or that would now close a cycle.
    relations_skipped: Vec<String>,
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

    fn skip(&mut self, source: &Id, link: &Link) {
        self.relations_skipped.push(format!("{source} {} {}", link.relation, link.target));
    }
}

fn restore(edit: &mut LedgerEdit, id: &Id) -> Result<Change<Restored>> {
    if edit.ledger().exists(id)? {
        return unretire(edit, id);
    }
    let deletion = edit.ledger().deletion(id)?.ok_or_else(|| id.not_found())?;
    let mut artifact = deletion.before.require(id)?.artifact;
    let mut catalog = edit.ledger().catalog()?;
    let mut outcome = Restored::new(id, Action::Delete);

    let keeps = |link: &Link| catalog.get(&link.target).is_some() && fits(&catalog, id, link);
    for link in artifact.record().links.iter().filter(|link| !keeps(link)) {
        outcome.skip(id, link);
    }
    artifact.map_links(|link| keeps(link).then(|| link.clone()))?;
    edit.tx.put(&artifact)?;
    edit.refresh_afterwards(id, Some(&artifact.path));
    outcome.relations_restored = catalog.overlay(&artifact).record.links.len();

    for source in &deletion.unlinked {
        let Some(old) = deletion.before.find(source)? else { continue };
        let mut current = edit.load(source).ok().map(|stored| stored.artifact);
        for link in old.record().links.iter().filter(|link| link.target == *id) {
            match &mut current {
                Some(current) if fits(&catalog, source, link) => {
                    outcome.relations_restored += usize::from(current.add_link(link)?);
                }
                _ => outcome.skip(source, link),
            }
        }
        if let Some(current) = &mut current {
            edit.save(current)?;
        }
    }
    Ok(Change::new(Action::Restore, format!("restore {id}: {}", artifact.record().title), outcome))
}

/// Gives it back the status that it had.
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
    let replacement = artifact.text("superseded_by").and_then(|by| by.parse::<Id>().ok());
    if let Some(mut new) =
        replacement.and_then(|by| edit.load(&by).ok()).map(|stored| stored.artifact)
    {
        new.map_links(|link| (*link != Link::new(Relation::Supersedes, id)).then(|| link.clone()))?;
        edit.save(&mut new)?;
    }
    let earlier = edit.ledger().find_before_retirement(&artifact);
    let status = earlier.as_ref().map(|earlier| earlier.record().status.clone());
    let was = earlier.as_ref().map(Artifact::record);
    artifact.drop_last_section(if artifact.record().is_rejected {
        "Rejection"
    } else {
        "Deprecation"
    })?;
    artifact.set("status", status.unwrap_or(Status::Draft.into()))?;
    artifact.set("rejected", ())?;
    artifact.set("superseded_by", ())?;
    artifact.set("decided_at", was.and_then(|was| was.decided_at))?;
    artifact.set("deciders", was.map(|was| &was.deciders))?;
    if let Some(earlier) = earlier.as_ref().filter(|earlier| is_accepted(earlier)) {
        // It may have been changed while it was retired.
        artifact.set(
            "accepted_as",
            earlier.record().accepted_as.clone().unwrap_or(text_digest(earlier)),
        )?;
    }
    edit.save(&mut artifact)?;
    let subject = format!("restore {id} as {}", artifact.record().status);
    Ok(Change::new(Action::Restore, subject, Restored::new(id, undone)))
}

fn fits(catalog: &Catalog, source: &Id, link: &Link) -> bool {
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

//! `restore`: brings a deleted artifact back, with the links that still make sense.

use crate::model::Link;
use crate::ops::prelude::*;
use crate::plan::graph;
use crate::plan::rules::Past;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The deleted artifact
    id: Id,
    #[command(flatten)]
    #[serde(flatten)]
    acting: Acting,
}

#[derive(Serialize)]
pub struct Restored {
    ok: bool,
    pub restored: Id,
    op_reversed: Action,
    pub relations_restored: usize,
    /// Links whose other end is gone, or that would now close a cycle.
    pub relations_skipped: Vec<String>,
    projection_restored: bool,
}

impl Operation for Request {
    type Outcome = Restored;

    fn run(&self, cx: &Context) -> Result<Answer<Restored>> {
        let id = &self.id;
        let written = cx.write(&self.acting, Some(id), |w| {
            if w.tx.before.exists(id)? {
                return Err(Error::new(
                    Code::InvalidTransition,
                    format!("{id} is not deleted"),
                    format!("forgeplan get {id}"),
                ));
            }
            let deletion = w.tx.before.deletion(id)?.ok_or_else(|| id.not_found())?;
            let (mut artifact, mut catalog) =
                (deletion.before.require(id)?.artifact, w.tx.before.catalog()?);
            let mut skipped = Vec::new();
            let mut skip = |source: &Id, link: &Link| {
                skipped.push(format!("{source} {} {}", link.relation, link.target))
            };
            let fits = |catalog: &_, source: &Id, link: &Link| {
                !link.relation.is_blocking()
                    || graph::check_acyclic(catalog, source, &link.target).is_ok()
            };
            let keeps =
                |link: &Link| catalog.get(&link.target).is_some() && fits(&catalog, id, link);
            artifact
                .record()
                .links
                .iter()
                .filter(|link| !keeps(link))
                .for_each(|link| skip(id, link));
            artifact.map_links(|link| keeps(link).then(|| link.clone()))?;
            w.tx.put(&artifact)?;
            w.name(id, Some(&artifact.path));
            let mut restored = catalog.overlay(&artifact).record.links.len();

            for source in &deletion.unlinked {
                let had = deletion
                    .before
                    .find(source)?
                    .map(|was| was.record().links.clone())
                    .unwrap_or_default();
                let mut current = w.load(source).ok().map(|stored| stored.artifact);
                for link in had.iter().filter(|link| link.target == *id) {
                    match current.as_mut().filter(|_| fits(&catalog, source, link)) {
                        Some(current) => restored += usize::from(current.add_link(link)?),
                        None => skip(source, link),
                    }
                }
                current.iter_mut().try_for_each(|current| w.save(current).map(drop))?;
            }
            w.tx.describe(Action::Restore, format!("restore {id}: {}", artifact.record().title));
            Ok((restored, skipped))
        })?;
        let (relations_restored, relations_skipped) = written.value;
        let projection_restored = cx.workdir().is_some();
        let restored = Restored {
            ok: true,
            restored: id.clone(),
            op_reversed: Action::Delete,
            relations_restored,
            relations_skipped,
            projection_restored,
        };
        Ok(Answer::new(restored, format!("forgeplan get {id}")))
    }
}

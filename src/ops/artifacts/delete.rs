//! `delete`: removes an artifact and the links to it. Its number stays taken.

use crate::ops::prelude::*;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    pub id: Id,
    #[command(flatten)]
    #[serde(flatten)]
    acting: Acting,
}

#[derive(Serialize)]
pub struct Deleted {
    id: Id,
    title: String,
    pub message: String,
    pub unlinked: Vec<Id>,
    receipt_id: String,
}

impl Operation for Request {
    type Outcome = Deleted;

    fn run(&self, cx: &Context) -> Result<Answer<Deleted>> {
        let id = &self.id;
        let written = cx.write(&self.acting, Some(id), |w| {
            let (title, paths) = match w.tx.before.require(id) {
                Ok(stored) => (stored.artifact.record().title.clone(), vec![stored.artifact.path]),
                Err(error) if error.code == Code::UnreadableArtifact => {
                    ("an unreadable file".into(), w.tx.before.broken_files(id)?)
                }
                Err(error) => return Err(error),
            };
            // First, since that is how history tells the deleted artifact from those that lost a
            // link.
            for path in &paths {
                w.tx.put_file(id, path, None);
                w.name(id, Some(path));
            }
            w.advise(id)?;
            let unlinked: Vec<Id> =
                w.tx.before
                    .catalog()?
                    .linking_to(id)
                    .into_iter()
                    .filter(|other| *other != id)
                    .cloned()
                    .collect();
            for source in &unlinked {
                let mut artifact = w.load(source)?.artifact;
                artifact.map_links(|link| (link.target != *id).then(|| link.clone()))?;
                w.save(&mut artifact)?;
            }
            w.tx.describe(Action::Delete, format!("delete {id}: {title}"));
            let (message, receipt_id) =
                (format!("Deleted {id}: {title}"), w.tx.event.operation.clone());
            Ok(Deleted { id: id.clone(), title, message, unlinked, receipt_id })
        })?;
        Ok(Answer::new(written.value, format!("to undo it: forgeplan restore {id}")))
    }
}

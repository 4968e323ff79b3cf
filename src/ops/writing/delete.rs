//! The `delete` command, which removes an artifact and the links to it. Its number is never used
//! again.

use crate::operation::prelude::*;
use crate::services::status_change::tell_approvers;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    pub id: Id,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

/// The outcome of `delete`.
#[derive(Serialize)]
pub struct Deleted {
    id: Id,
    title: String,
    message: String,
    /// The artifacts that lost a link to it.
    unlinked: Vec<Id>,
    /// The ID of the write's operation.
    receipt_id: String,
}

impl Operation for Request {
    const ABOUT: About = About::new("delete", "Delete an artifact; its number is never used again")
        .examples(&["delete NOTE-001 --yes"])
        .tool(Toolset::All, Effect::Alters, "Delete an artifact.");
    type Outcome = Deleted;

    /// Removes the artifact's file, even if that cannot be read, tells its approvers, and removes
    /// the links to it, all in one commit.
    fn run(&self, cx: &Context) -> Result<Answer<Deleted>> {
        let id = &self.id;
        if id.is_task() {
            cx.require_person("delete a task")?;
        }
        let written = cx.write(&self.acting, Some(id), |edit| {
            let (title, paths) = match edit.ledger().require(id) {
                Ok(stored) => (stored.artifact.record().title.clone(), vec![stored.artifact.path]),
                Err(error) if error.code == ErrorCode::UnreadableArtifact => {
                    ("an unreadable file".into(), edit.ledger().broken_files(id)?)
                }
                Err(error) => return Err(error),
            };
            // The artifact is removed before any other is saved: its place as the commit's first ID
            // is how history tells it from those that only lost a link.
            for path in &paths {
                edit.tx.remove(id, path);
                edit.refresh_afterwards(id, Some(path));
            }
            edit.warn_if_claimed(id)?;
            if let Ok(Some(artifact)) = edit.ledger().find(id) {
                tell_approvers(edit, &artifact, "It is now deleted.")?;
            }
            let unlinked = remove_links_to(edit, id)?;
            let subject = format!("delete {id}: {title}");
            let message = format!("Deleted {id}: {title}");
            let receipt_id = edit.tx.author.operation.clone();
            let deleted = Deleted { id: id.clone(), title, message, unlinked, receipt_id };
            Ok(Change::new(Action::Delete, subject, deleted))
        })?;
        Ok(Answer::new(written.answer, prose("to undo it: ").step("restore").on(id)))
    }
}

/// Removes every link to `id` from the other artifacts, and returns their IDs.
fn remove_links_to(edit: &mut LedgerEdit, id: &Id) -> Result<Vec<Id>> {
    let catalog = edit.ledger().catalog()?;
    let mut sources: Vec<Id> = catalog.linking_to(id).into_iter().cloned().collect();
    sources.retain(|other| other != id);
    for source in &sources {
        let mut artifact = edit.load(source)?.artifact;
        artifact.map_links(|link| (link.target != *id).then(|| link.clone()))?;
        edit.save(&mut artifact)?;
    }
    Ok(sources)
}

renders!(Deleted, |deleted, out| {
    out.wrote(&deleted.message);
    out.items("Unlinked from it", &deleted.unlinked);
});

//! Landed means tested and on the branch, at every instant.

use forgeplan::git::ObjectId;
use forgeplan::git::identity::CommitRole;
use forgeplan::ledger::{Snapshot, Store};

use super::model::{CommandRecord, Intent};
use super::network::Remote;

/// Stands for the code that an operation has built on `base`.
pub fn build(store: &Store, operation: &str, base: Option<ObjectId>) -> ObjectId {
    let person = CommitRole::Author.person(&store.repo);
    let commit =
        store.objects().write_message(&message(operation, base), &person, store.now()).unwrap();
    store.objects().store().unwrap();
    commit
}

fn message(operation: &str, base: Option<ObjectId>) -> String {
    format!("{operation} on {base:?}")
}

pub fn check(observer: &Store, remote: &Remote, commands: &[CommandRecord]) -> Result<(), String> {
    let has = |ledger: Option<ObjectId>, command: &CommandRecord| {
        let mut history = Snapshot::at(observer, ledger).unwrap().history();
        history.any(|recorded| {
            recorded.unwrap().info.event.unwrap().operation == command.author.operation
        })
    };
    let said_by = |commit| observer.objects().commit(commit).unwrap().message().trim().to_owned();
    if let Some(moved) =
        remote.code.iter().find(|moved| !said_by(moved.to).ends_with(&message("", moved.from)))
    {
        return Err(format!("a commit was lost, for one that was tested without it: {moved:?}"));
    }
    for command in commands.iter().filter(|command| command.intent == Intent::Land) {
        let start = format!("{} on ", command.author.operation);
        match remote.code.iter().find(|moved| said_by(moved.to).starts_with(&start)) {
            Some(moved) if has(moved.ledger, command) => {}
            None if !has(remote.tips.last().unwrap().1, command) => {}
            Some(_) => {
                return Err(format!(
                    "on the branch, and not finished in the same push: {command:?}"
                ));
            }
            None => return Err(format!("finished, and not on the branch: {command:?}")),
        }
    }
    Ok(())
}

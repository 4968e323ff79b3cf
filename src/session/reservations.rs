//! Who else has these files.

use super::writing::Writing;
use crate::ledger::covers::{Cover, claims_covering};
use crate::model::text::quoted;
use crate::model::{Artifact, Claim, Code, Error, Id, Result};
use crate::plan::Summary;
use crate::plan::family::containers_named;
use crate::plan::rules::Past;

impl Writing<'_, '_> {
    /// Refuses paths that another agent's live claim covers. A container's claim does not count.
    pub fn check_files_are_free(&self, id: &Id, paths: &[String]) -> Result<()> {
        let who = self.who();
        for Cover { slot, path, .. } in claims_covering(&self.tx.before, paths, self.tx.now)? {
            let Some(claim) = slot.live().filter(|claim| !claim.answers_to(&who)) else { continue };
            if self.containers_and_itself(id).contains(&claim.id) {
                continue;
            }
            let Claim { id: other, agent_id, expires_at, .. } = claim;
            let message = format!(
                "{} is under the claim of {} on {other}, until {expires_at}",
                quoted(path),
                claim.holder(&who)
            );
            let fix = format!("forgeplan claims --file {}", shell_words::quote(path));
            return Err(Error::new(Code::AlreadyHeld, message, fix)
                .with("id", other)
                .with("agent_id", agent_id)
                .with("expires_at", expires_at)
                .with("path", path));
        }
        Ok(())
    }

    pub fn warn_if_files_are_held(&mut self, artifact: &Artifact) -> Result<()> {
        match self.check_files_are_free(artifact.id(), &Summary::of(artifact).files) {
            Err(error) if error.code == Code::AlreadyHeld => {
                self.tx.warn(error.message);
                Ok(())
            }
            checked => checked,
        }
    }

    fn containers_and_itself(&self, id: &Id) -> Vec<Id> {
        let mut found = vec![id.clone()];
        let mut next = 0;
        while let Some(inner) = found.get(next) {
            if let Ok(Some(artifact)) = self.tx.before.find(inner) {
                let new: Vec<Id> = containers_named(artifact.record())
                    .filter(|id| !found.contains(id))
                    .cloned()
                    .collect();
                found.extend(new);
            }
            next += 1;
        }
        found
    }
}

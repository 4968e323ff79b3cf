//! The flags of `new` and `update` that say where work belongs and who can do it.

use super::grant_claim::warn_if_files_are_claimed;
use super::path_arguments;
use crate::model::text::sample;
use crate::model::work::Priority;
use crate::model::{Artifact, Tag};
use crate::operation::prelude::*;

#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Placement {
    /// The affected paths, folders and globs
    #[arg(long, value_name = "GLOB", num_args = 0..)]
    pub files: Option<Vec<String>>,
    /// The skill that the work needs
    #[arg(long)]
    domain: Option<Tag>,
    /// 0 (most urgent) to 4; 2 by default
    #[arg(long, value_name = "0..4", allow_negative_numbers = true)]
    priority: Option<Priority>,
    /// What it is part of, such as an epic
    #[arg(long = "in", value_name = "ID")]
    #[serde(rename = "in", alias = "part_of")]
    pub container: Option<Id>,
}

impl Placement {
    /// Returns a copy whose paths are relative to the root of the worktree.
    pub fn resolved(&self, cx: &Context) -> Result<Self> {
        let files = self
            .files
            .as_ref()
            .map(|files| path_arguments::relative_to_root(cx, files))
            .transpose()?;
        Ok(Self { files, ..self.clone() })
    }

    /// Adds the flags that were given to the command at the end of a hint.
    pub fn add_to(&self, hint: Hint) -> Hint {
        hint.with_any("in", &self.container)
            .with_any("priority", self.priority)
            .with_any("domain", &self.domain)
            .with_any("files", self.files.iter().flatten())
    }

    /// Writes the flags that were given into the artifact's header. Warns if an empty list removes
    /// its files, or if another agent has claimed the new ones.
    pub fn apply(&self, edit: &mut LedgerEdit, artifact: &mut Artifact) -> Result<()> {
        if let Some(domain) = &self.domain {
            artifact.set("domain", domain)?;
        }
        if let Some(priority) = self.priority {
            artifact.set("priority", priority)?;
        }
        if let Some(container) = &self.container {
            edit.ledger().require(container)?;
            artifact.set("part_of", container)?;
        }
        if let Some(files) = &self.files {
            let before = &artifact.record().affected_files;
            if files.is_empty() && !before.is_empty() {
                edit.warn(format!("the empty list of files removed {}", sample(before)));
            }
            artifact.set("affected_files", files)?;
            artifact.set("agent_files", ())?;
            warn_if_files_are_claimed(edit, artifact)?;
        }
        Ok(())
    }
}

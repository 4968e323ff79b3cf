//! The breakdown of an artifact into tasks.

use std::collections::HashSet;

use super::part::{self, Breakdown, Part, bullets};
use crate::model::text::{folded, normalize, quoted};
use crate::model::{Artifact, Kind, Title};
use crate::operation::ledger_edit::body_with_title;
use crate::operation::prelude::*;
use crate::services::ask_model::ModelAnswer;

// Doc comments here would become part of the schema that the model is shown.
#[derive(Deserialize, JsonSchema)]
pub struct TaskBreakdown {
    #[schemars(length(min = 1, max = 100))]
    tasks: Vec<ProposedTask>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ProposedTask {
    title: Title,
    body: String,
    #[serde(default)]
    acceptance: Vec<String>,
    #[serde(default)]
    affected_files: Vec<String>,
    /// Positions in this list, from 1
    #[serde(default)]
    depends_on: Vec<u32>,
}

impl ModelAnswer for TaskBreakdown {
    fn check(&self) -> Result<(), String> {
        part::check(&self.tasks, 1..=100)?;
        let mut titles = HashSet::new();
        match self.tasks.iter().find(|task| !titles.insert(folded(task.title.as_str()))) {
            Some(task) => Err(format!("two tasks have the title {}", quoted(task.title.as_str()))),
            None => Ok(()),
        }
    }
}

impl Breakdown for TaskBreakdown {
    type Part = ProposedTask;
    const PROMPT: &str = include_str!("../../../../templates/prompts/decompose-tasks.md");

    fn into_parts(self) -> Vec<ProposedTask> {
        self.tasks
    }
}

impl Part for ProposedTask {
    const KIND: Kind = Kind::Task;
    const NOUN: &str = "task";
    const DESCRIPTION_KEY: &str = "body";

    fn title(&self) -> &Title {
        &self.title
    }

    fn description(&self) -> &str {
        &self.body
    }

    fn goals(&self) -> (&'static str, &[String]) {
        ("Done when", &self.acceptance)
    }

    fn affected_files(&self) -> &[String] {
        &self.affected_files
    }

    fn depends_on(&self) -> &[u32] {
        &self.depends_on
    }

    fn fill_in(&self, draft: &mut Artifact, _: &Artifact) -> Result<()> {
        let mut text = format!("{}\n", normalize(&self.body).trim());
        if !self.acceptance.is_empty() {
            text +=
                &format!("\n## Acceptance Criteria\n\n{}\n", bullets("- [ ]", &self.acceptance));
        }
        draft.set_body(&body_with_title(draft.id(), &self.title, &text))
    }
}

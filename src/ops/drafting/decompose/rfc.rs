//! The breakdown of an artifact into RFCs.

use super::part::{self, Breakdown, Part, bullets};
use crate::model::text::normalize;
use crate::model::{Artifact, Kind, Link, Relation, Title};
use crate::operation::prelude::*;
use crate::plan::section_write::{self, SectionMode};
use crate::services::ask_model::ModelAnswer;

// Doc comments here would become part of the schema that the model is shown.
#[derive(Deserialize, JsonSchema)]
pub struct RfcBreakdown {
    #[schemars(length(min = 3, max = 7))]
    rfcs: Vec<ProposedRfc>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ProposedRfc {
    title: Title,
    scope: String,
    requirements: Vec<String>,
    affected_files: Vec<String>,
    /// Positions in this list, from 1
    #[serde(default)]
    depends_on: Vec<u32>,
}

impl ModelAnswer for RfcBreakdown {
    fn check(&self) -> Result<(), String> {
        part::check(&self.rfcs, 3..=7)
    }
}

impl Breakdown for RfcBreakdown {
    type Part = ProposedRfc;
    const PROMPT: &str = include_str!("../../../../templates/prompts/decompose.md");

    fn into_parts(self) -> Vec<ProposedRfc> {
        self.rfcs
    }
}

impl Part for ProposedRfc {
    const KIND: Kind = Kind::Rfc;
    const NOUN: &str = "RFC";
    const DESCRIPTION_KEY: &str = "scope";

    fn title(&self) -> &Title {
        &self.title
    }

    fn description(&self) -> &str {
        &self.scope
    }

    fn goals(&self) -> (&'static str, &[String]) {
        ("Covers", &self.requirements)
    }

    fn affected_files(&self) -> &[String] {
        &self.affected_files
    }

    fn depends_on(&self) -> &[u32] {
        &self.depends_on
    }

    /// Fills in the template's summary, motivation and affected files, and links to the parent.
    fn fill_in(&self, draft: &mut Artifact, parent: &Artifact) -> Result<()> {
        let motivation =
            format!("Part of {}. It covers:\n\n{}", parent.id(), bullets("-", &self.requirements));
        let mut body = draft.body().to_owned();
        for (heading, text) in [
            ("Affected Files", bullets("-", &self.affected_files)),
            ("Motivation", motivation),
            ("Summary", self.scope.clone()),
        ] {
            body =
                section_write::write(&body, heading, &normalize(&text), SectionMode::Replace)?.body;
        }
        draft.set_body(&body)?;
        // A `based_on` link to a parent that still blocks, such as a draft, would keep every RFC
        // from being ready for dispatch.
        let relation = if parent.record().blocks() { Relation::Informs } else { Relation::BasedOn };
        draft.add_link(&Link::new(relation, parent.id())).map(drop)
    }
}

//! The `decompose` command, which has a language model split an artifact into RFCs that are ready
//! for `dispatch`.

use petgraph::graph::DiGraph;

use crate::model::text::{folded, joined, list, normalize, one_line, sample};
use crate::model::{Artifact, Kind, Link, Relation, Title};
use crate::operation::input;
use crate::operation::prelude::*;
use crate::ops::everyday::new::similar_to;
use crate::plan::pattern;
use crate::plan::section_write::{self, SectionMode};
use crate::services::ask_model::{
    Consultation, Consulted, ModelAnswer, check_has_words, fill, quote_with_links,
};
use crate::working_files::Unimported;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact, usually a PRD
    id: Id,
    /// Create the RFCs and their links
    #[arg(long)]
    #[serde(default)]
    create: bool,
    #[command(flatten)]
    #[serde(flatten)]
    consultation: Consultation,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

// The model's answer: the RFCs into which the artifact splits.
#[derive(Deserialize, JsonSchema)]
struct Breakdown {
    #[schemars(length(min = 3, max = 7))]
    rfcs: Vec<Part>,
}

// One RFC that the model proposes.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Part {
    title: Title,
    scope: String,
    requirements: Vec<String>,
    affected_files: Vec<String>,
    /// Positions in this list, from 1
    #[serde(default)]
    depends_on: Vec<u32>,
}

impl ModelAnswer for Breakdown {
    /// Checks that there are 3 to 7 RFCs, that each has a scope and valid file patterns, and that
    /// their dependencies are in range and form no cycle.
    fn check(&self) -> Result<(), String> {
        let count = self.rfcs.len() as u32;
        if !(3..=7).contains(&count) {
            return Err(format!("it needs 3 to 7 RFCs, and has {count}"));
        }
        let mut edges = Vec::new();
        for (position, part) in (1..).zip(&self.rfcs) {
            check_has_words(&format!("the scope of RFC {position}"), &part.scope)?;
            pattern::check(&part.affected_files).map_err(|error| error.message)?;
            if let Some(out_of_range) =
                part.depends_on.iter().find(|other| !(1..=count).contains(other))
            {
                return Err(format!(
                    "RFC {position} depends on {out_of_range}, but positions run from 1 to {count}"
                ));
            }
            edges.extend(part.depends_on.iter().map(|other| (position, *other)));
        }
        let order = petgraph::algo::toposort(&DiGraph::<(), ()>::from_edges(edges), None);
        order.map(drop).map_err(|cycle| {
            format!("its dependencies form a cycle through RFC {}", cycle.node_id().index())
        })
    }
}

/// The outcome of `decompose`.
#[derive(Serialize)]
pub struct Decomposed {
    prd_id: Id,
    prd_title: String,
    /// The proposed RFCs, as a numbered Markdown list.
    tasks: String,
    rfcs: Vec<Part>,
    /// The IDs of the new RFCs. It is empty without `--create`.
    created: Vec<Id>,
}

impl Operation for Request {
    const ABOUT: About = About::new("decompose", "Split an artifact into RFCs with a model")
        .examples(&["decompose PRD-001 --create"])
        .tool(Toolset::Default, Effect::Consults, "Split into 3-7 RFCs. May return a prompt.");
    type Outcome = Consulted<Decomposed>;

    fn read_input(&mut self, invocation: &Invocation) -> Result<()> {
        input::expand_answer(invocation, &mut self.consultation.answer)
    }

    /// Gets a breakdown of the artifact from the model, and with `--create` stores it as RFCs.
    fn run(&self, cx: &Context) -> Result<Answer<Self::Outcome>> {
        let id = &self.id;
        let (artifact, documents, _) = quote_with_links(cx, id)?;
        let prompt = fill(
            include_str!("../../../templates/prompts/decompose.md"),
            &[("documents", &documents)],
        );
        self.consultation.consult(cx, prompt, |Breakdown { rfcs }| {
            let mut created = Vec::new();
            let next = if self.create {
                let unimported = Unimported::read(cx)?;
                created = cx
                    .write(&self.acting, Some(id), |edit| {
                        self.create_rfcs(edit, &unimported, &rfcs)
                    })?
                    .answer;
                step("dispatch").with("agents", "3").with("kind", "rfc")
            } else if self.consultation.answer.is_some() {
                step("decompose").on(id).flag("create").with("answer", "<the same>")
            } else {
                step("decompose").on(id).flag("create")
            };
            let tasks =
                joined((1..).zip(&rfcs).map(|(position, part)| part.describe(position)), "\n");
            Ok(Answer::new(
                Decomposed {
                    prd_id: id.clone(),
                    prd_title: artifact.record().title.clone(),
                    tasks,
                    rfcs,
                    created,
                },
                next,
            ))
        })
    }
}

impl Request {
    /// Refuses if an RFC with one of the proposed titles links to the artifact already, and is not
    /// retired.
    fn check_no_duplicates(&self, edit: &LedgerEdit, parts: &[Part]) -> Result<()> {
        let mut duplicates = Vec::new();
        for summary in edit.ledger().summaries_of(Kind::Rfc)? {
            let record = summary.record;
            let has_title = |part: &Part| folded(part.title.as_str()) == folded(&record.title);
            if record.links_to(&self.id)
                && !record.status.is_terminal()
                && parts.iter().any(has_title)
            {
                duplicates.push(record.id);
            }
        }
        if duplicates.is_empty() {
            return Ok(());
        }
        let message =
            format!("{} already has RFCs with these titles: {}", self.id, sample(&duplicates));
        Err(Error::new(ErrorCode::Conflict, message, step("tree").on(&self.id))
            .with("ids", duplicates))
    }

    /// Creates an RFC inside the artifact for each of `parts`, linked to it and to the RFCs that it
    /// depends on. Returns their IDs.
    fn create_rfcs(
        &self,
        edit: &mut LedgerEdit,
        unimported: &Unimported,
        parts: &[Part],
    ) -> Result<Change<Vec<Id>>> {
        let parent = edit.ledger().require(&self.id)?.artifact;
        self.check_no_duplicates(edit, parts)?;
        // A `based_on` link to a parent that still blocks, such as a draft, would keep every RFC
        // from being ready for dispatch.
        let relation = if parent.record().blocks() { Relation::Informs } else { Relation::BasedOn };
        let rfcs: Vec<Artifact> = parts
            .iter()
            .map(|part| edit.new_draft(unimported, Kind::Rfc, &part.title, None, None))
            .collect::<Result<_>>()?;
        let ids: Vec<Id> = rfcs.iter().map(|rfc| rfc.id().clone()).collect();
        for (mut rfc, part) in rfcs.into_iter().zip(parts) {
            for similar in similar_to(edit.ledger(), Kind::Rfc, &part.title)? {
                edit.warn(similar.message);
            }
            rfc.set_body(&part.fill_template(rfc.body(), &self.id)?)?;
            rfc.set("affected_files", &part.affected_files)?;
            rfc.set("part_of", &self.id)?;
            rfc.add_link(&Link::new(relation, &self.id))?;
            for position in &part.depends_on {
                rfc.add_link(&Link::new(Relation::BasedOn, &ids[*position as usize - 1]))?;
            }
            edit.tx.put(&rfc)?;
        }
        Ok(Change::new(Action::New, format!("new {} from {}", sample(&ids), self.id), ids))
    }
}

/// Returns `items` as a Markdown list, with one line for each.
fn bullets(items: &[String]) -> String {
    joined(items.iter().map(|item| format!("- {}", one_line(item))), "\n")
}

impl Part {
    /// Returns the RFC's `template` with its summary, motivation and affected files filled in.
    fn fill_template(&self, template: &str, parent: &Id) -> Result<String> {
        let motivation =
            format!("Part of {}. It covers:\n\n{}", parent, bullets(&self.requirements));
        let mut body = template.to_owned();
        for (heading, text) in [
            ("Affected Files", bullets(&self.affected_files)),
            ("Motivation", motivation),
            ("Summary", self.scope.clone()),
        ] {
            body =
                section_write::write(&body, heading, &normalize(&text), SectionMode::Replace)?.body;
        }
        Ok(body)
    }

    /// Returns the proposed RFC as item number `position` of a Markdown list.
    fn describe(&self, position: u32) -> String {
        let facts = [
            ("Covers", list(&self.requirements)),
            ("Files", list(&self.affected_files)),
            ("After", list(&self.depends_on)),
        ];
        let facts = facts
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| format!("   {name}: {}\n", one_line(text)));
        format!(
            "{position}. {}\n   {}\n{}",
            self.title,
            one_line(&self.scope),
            facts.collect::<String>()
        )
    }
}

renders!(Decomposed, |decomposed, out| {
    out.markdown(&decomposed.tasks);
    if !decomposed.created.is_empty() {
        out.wrote(format_args!("Created {}", list(&decomposed.created)));
    }
});

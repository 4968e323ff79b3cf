//! The `decompose` command, which has a language model split an artifact into RFCs, or into tasks
//! that are ready for `run`.

mod part;
mod rfc;
mod task;

use self::part::{Breakdown, Part};
use self::rfc::{ProposedRfc, RfcBreakdown};
use self::task::{ProposedTask, TaskBreakdown};
use crate::model::text::{folded, list, sample};
use crate::model::{Artifact, Link, Relation};
use crate::operation::input;
use crate::operation::prelude::*;
use crate::ops::everyday::new::similar_to;
use crate::services::ask_model::{Consultation, Consulted, fill, quote_with_links};
use crate::working_files::Unimported;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact, usually a PRD
    id: Id,
    /// Split it into tasks instead of RFCs
    #[arg(long)]
    #[serde(default)]
    tasks: bool,
    /// Create the RFCs or tasks, and their links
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

/// The outcome of `decompose`.
#[derive(Serialize)]
pub struct Decomposed {
    prd_id: Id,
    prd_title: String,
    #[serde(flatten)]
    proposal: Proposal,
    /// The IDs of the new artifacts. It is empty without `--create`.
    created: Vec<Id>,
}

/// The parts that the model has proposed.
#[derive(Serialize)]
#[serde(untagged)]
enum Proposal {
    Rfcs {
        #[serde(rename = "tasks")]
        numbered_list: String,
        rfcs: Vec<ProposedRfc>,
    },
    Tasks {
        tasks: Vec<ProposedTask>,
    },
}

impl Operation for Request {
    const ABOUT: About =
        About::new("decompose", "Split an artifact into tasks or RFCs with a model")
            .examples(&[
                "decompose PRD-001 --tasks --create --with claude",
                "decompose PRD-001 --create",
            ])
            .tool(
                Toolset::Default,
                Effect::Consults,
                "Split into RFCs or tasks. May return a prompt.",
            );
    type Outcome = Consulted<Decomposed>;

    fn read_input(&mut self, invocation: &Invocation) -> Result<()> {
        input::expand_answer(invocation, &mut self.consultation.answer)
    }

    fn run(&self, cx: &Context) -> Result<Answer<Self::Outcome>> {
        if self.tasks {
            return self.decompose::<TaskBreakdown>(cx, |tasks| Proposal::Tasks { tasks });
        }
        self.decompose::<RfcBreakdown>(cx, |rfcs| Proposal::Rfcs {
            numbered_list: part::numbered_list(&rfcs),
            rfcs,
        })
    }
}

impl Request {
    /// Gets a breakdown of the artifact from the model, and with `--create` stores its parts.
    fn decompose<B: Breakdown>(
        &self,
        cx: &Context,
        proposal: impl FnOnce(Vec<B::Part>) -> Proposal,
    ) -> Result<Answer<Consulted<Decomposed>>> {
        let (artifact, documents, _) = quote_with_links(cx, &self.id)?;
        let prompt = fill(B::PROMPT, &[("documents", &documents)]);
        self.consultation.consult(cx, prompt, |breakdown: B| {
            let parts = breakdown.into_parts();
            let mut created = Vec::new();
            if self.create {
                let unimported = Unimported::read(cx)?;
                let create = |edit: &mut LedgerEdit| self.create_parts(edit, &unimported, &parts);
                created = cx.write(&self.acting, Some(&self.id), create)?.answer;
            }
            let prd_title = artifact.record().title.clone();
            let proposal = proposal(parts);
            let outcome = Decomposed { prd_id: self.id.clone(), prd_title, proposal, created };
            Ok(Answer::new(outcome, self.next_step()))
        })
    }

    /// Returns the command that creates the parts or, once they exist, that gets them done.
    fn next_step(&self) -> Hint {
        let agent = self.consultation.agent().map(|agent| agent.name());
        match (self.create, self.tasks) {
            (true, true) => step("run")
                .with("with", agent.unwrap_or("<agent>"))
                .with("in", &self.id)
                .with("check", "<command>")
                .flag("land"),
            (true, false) => step("dispatch").with("agents", "3").with("kind", "rfc"),
            (false, _) => {
                let again = step("decompose").on(&self.id);
                let again = if self.tasks { again.flag("tasks") } else { again };
                let same_answer = self.consultation.answer.as_ref().map(|_| "<the same>");
                again.flag("create").with_any("answer", same_answer).with_any("with", agent)
            }
        }
    }

    /// Refuses if the artifact has a part with one of the proposed titles already, and that part is
    /// not retired.
    fn check_no_duplicates<P: Part>(&self, edit: &LedgerEdit, parts: &[P]) -> Result<()> {
        let mut duplicates = Vec::new();
        for summary in edit.ledger().summaries_of(P::KIND)? {
            let record = summary.record;
            let has_title = |part: &P| folded(part.title().as_str()) == folded(&record.title);
            let is_inside = record.links_to(&self.id) || record.part_of.as_ref() == Some(&self.id);
            if is_inside && !record.status.is_terminal() && parts.iter().any(has_title) {
                duplicates.push(record.id);
            }
        }
        if duplicates.is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} already has {}s with these titles: {}",
            self.id,
            P::NOUN,
            sample(&duplicates)
        );
        Err(Error::new(ErrorCode::Conflict, message, step("tree").on(&self.id))
            .with("ids", duplicates))
    }

    /// Creates an artifact inside this one for each of `parts`, linked to the parts that it depends
    /// on. Returns their IDs.
    fn create_parts<P: Part>(
        &self,
        edit: &mut LedgerEdit,
        unimported: &Unimported,
        parts: &[P],
    ) -> Result<Change<Vec<Id>>> {
        let parent = edit.ledger().require(&self.id)?.artifact;
        self.check_no_duplicates(edit, parts)?;
        let drafts: Vec<Artifact> = parts
            .iter()
            .map(|part| edit.new_draft(unimported, P::KIND, part.title(), None, None))
            .collect::<Result<_>>()?;
        let ids: Vec<Id> = drafts.iter().map(|draft| draft.id().clone()).collect();
        for (mut draft, part) in drafts.into_iter().zip(parts) {
            for similar in similar_to(edit.ledger(), P::KIND, part.title())? {
                edit.warn(similar.message);
            }
            part.fill_in(&mut draft, &parent)?;
            draft.set("affected_files", part.affected_files())?;
            draft.set("part_of", &self.id)?;
            for position in part.depends_on() {
                draft.add_link(&Link::new(Relation::BasedOn, &ids[*position as usize - 1]))?;
            }
            edit.tx.put(&draft)?;
        }
        Ok(Change::new(Action::New, format!("new {} from {}", sample(&ids), self.id), ids))
    }
}

renders!(Decomposed, |decomposed, out| {
    match &decomposed.proposal {
        Proposal::Rfcs { numbered_list, .. } => out.markdown(numbered_list),
        Proposal::Tasks { tasks } => out.markdown(&part::numbered_list(tasks)),
    }
    if !decomposed.created.is_empty() {
        out.wrote(format_args!("Created {}", list(&decomposed.created)));
    }
});

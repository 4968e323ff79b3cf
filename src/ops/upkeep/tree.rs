//! `tree`: each artifact under the first that it builds on.

use std::collections::{HashMap, HashSet};

use crate::model::work::State;
use crate::model::{Kind, MaybeKnown, Status, Time};
use crate::operation::prelude::*;
use crate::operation::reply::json;
use crate::plan::work_state::{self, WorkState};
use crate::plan::{ArtifactSummary, Catalog, graph, score};
use crate::terminal::{state, status};

#[derive(Args)]
pub struct Request {
    /// Start from this artifact
    pub id: Option<Id>,
    /// How many levels to show under each root
    #[arg(long, default_value_t = 99, value_parser = clap::value_parser!(u8).range(..=99))]
    depth: u8,
}

#[derive(Serialize)]
pub struct Node {
    id: Id,
    title: String,
    kind: String,
    status: MaybeKnown<Status>,
    rejected: bool,
    amended: bool,
    state: Option<State>,
    r_eff: f64,
    children: Vec<Node>,
}

#[derive(Serialize)]
pub struct Forest {
    roots: Vec<Node>,
    #[serde(skip)]
    named: bool,
}

struct Grower<'c> {
    catalog: &'c Catalog,
    children: HashMap<&'c Id, Vec<&'c ArtifactSummary>>,
    seen: HashSet<&'c Id>,
    /// How many lie below the depth that is shown.
    hidden: usize,
    standings: Vec<Option<WorkState>>,
    now: Time,
}

impl Operation for Request {
    const ABOUT: About = About::new("tree", "Show each artifact under the one that it builds on")
        .examples(&["tree EPIC-001 --depth 2"]);
    type Outcome = Forest;

    fn run(&self, cx: &Context) -> Result<Answer<Forest>> {
        let snapshot = cx.read()?;
        let catalog = cx.catalog_with_edits(&snapshot, self.id.as_ref())?;
        let mut grower = Grower {
            catalog: &catalog,
            children: HashMap::new(),
            seen: HashSet::new(),
            hidden: 0,
            standings: work_state::of_all(&catalog, &snapshot.claims(cx.now())?),
            now: cx.now(),
        };
        let mut tops = Vec::new();
        let mut others = Vec::new();
        for summary in catalog.all() {
            match graph::parents(&summary.record).find(|parent| catalog.get(parent).is_some()) {
                Some(parent) => {
                    grower.children.entry(parent).or_default().push(summary);
                    others.push(summary);
                }
                None => tops.push(summary),
            }
        }
        let starts = match &self.id {
            Some(id) => catalog.get(id).into_iter().collect(),
            // What is left after the tops hangs in a circle, and is shown from its first member.
            None => [tops, others].concat(),
        };
        let roots =
            starts.into_iter().filter_map(|summary| grower.grow(summary, self.depth)).collect();
        if grower.hidden > 0 {
            cx.warn(format!(
                "{} below depth {} not shown; `forgeplan tree ID` goes on from any one",
                count(grower.hidden, "artifact"),
                self.depth
            ));
        }
        Ok(Answer::new(Forest { roots, named: self.id.is_some() }, step("blocked")))
    }
}

impl<'c> Grower<'c> {
    fn grow(&mut self, summary: &'c ArtifactSummary, depth: u8) -> Option<Node> {
        if !self.seen.insert(summary.id()) {
            return None;
        }
        let mut below = self.children.remove(summary.id()).unwrap_or_default();
        while let Some(hidden) = below.pop_if(|_| depth == 0) {
            self.hidden += usize::from(self.seen.insert(hidden.id()));
            below.extend(self.children.remove(hidden.id()).unwrap_or_default());
        }
        let record = &summary.record;
        Some(Node {
            id: record.id.clone(),
            title: record.title.clone(),
            kind: record.kind_name().to_owned(),
            status: record.status.clone(),
            rejected: record.is_rejected,
            amended: summary.is_amended,
            state: self
                .catalog
                .position(&record.id)
                .and_then(|at| self.standings[at].as_ref())
                .map(WorkState::state),
            r_eff: score::score(self.catalog, summary, self.now).r_eff,
            children: below.into_iter().filter_map(|child| self.grow(child, depth - 1)).collect(),
        })
    }
}

impl Render for Forest {
    fn render(&self, out: &mut TextOutput) {
        fn branch(out: &mut TextOutput, node: &Node, lead: &str, indent: &str) {
            let is_plain_task = node.kind == Kind::Task.name() && node.status == Status::Draft;
            let status = status(&node.status, node.rejected, node.amended);
            let standing = match node.state {
                Some(_) if is_plain_task => state(node.state),
                Some(_) => status + ", " + state(node.state),
                None => status,
            };
            out.fitted(
                Styled::from(lead) + Tone::Name.on(&node.id) + " (" + standing + ") " + &node.title,
            );
            for (at, child) in node.children.iter().enumerate() {
                let (fork, rail) = if at + 1 == node.children.len() {
                    ("└─ ", "   ")
                } else {
                    ("├─ ", "│  ")
                };
                branch(out, child, &format!("{indent}{fork}"), &format!("{indent}{rail}"));
            }
        }
        for root in &self.roots {
            branch(out, root, "", "");
        }
    }

    fn bare_json(&self) -> Option<String> {
        Some(if self.named { json(&self.roots.first()) } else { json(&self.roots) })
    }
}

//! The `tree` command, which shows each artifact under the first artifact that it builds on.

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

/// An artifact in the tree, with the artifacts that build on it.
#[derive(Serialize)]
pub struct TreeNode {
    id: Id,
    title: String,
    kind: String,
    status: MaybeKnown<Status>,
    rejected: bool,
    amended: bool,
    state: Option<State>,
    r_eff: f64,
    children: Vec<TreeNode>,
}

/// The outcome of `tree`.
#[derive(Serialize)]
pub struct Forest {
    roots: Vec<TreeNode>,
    /// Whether the request named an ID. The bare JSON is then one tree, and not a list.
    #[serde(skip)]
    named: bool,
}

/// The state of a walk that turns the catalog into trees, and visits each artifact once.
struct TreeBuilder<'c> {
    catalog: &'c Catalog,
    /// The artifacts under each parent, until that parent is visited.
    children: HashMap<&'c Id, Vec<&'c ArtifactSummary>>,
    seen: HashSet<&'c Id>,
    /// How many artifacts lie below the depth that is shown.
    hidden: usize,
    /// The work state of each artifact, by its position in the catalog.
    work_states: Vec<Option<WorkState>>,
    now: Time,
}

impl Operation for Request {
    const ABOUT: About = About::new("tree", "Show each artifact under the one that it builds on")
        .examples(&["tree EPIC-001 --depth 2"]);
    type Outcome = Forest;

    /// Builds the tree under the requested artifact, or else a tree under each artifact that has no
    /// parent.
    fn run(&self, cx: &Context) -> Result<Answer<Forest>> {
        let snapshot = cx.read()?;
        let catalog = cx.catalog_with_edits(&snapshot, self.id.as_ref())?;
        let mut builder = TreeBuilder {
            catalog: &catalog,
            children: HashMap::new(),
            seen: HashSet::new(),
            hidden: 0,
            work_states: work_state::for_all(&catalog, &snapshot.claims(cx.now())?),
            now: cx.now(),
        };
        let mut parentless = Vec::new();
        let mut with_parent = Vec::new();
        for summary in catalog.all() {
            match graph::parents(&summary.record).find(|parent| catalog.get(parent).is_some()) {
                Some(parent) => {
                    builder.children.entry(parent).or_default().push(summary);
                    with_parent.push(summary);
                }
                None => parentless.push(summary),
            }
        }
        let starts = match &self.id {
            Some(id) => catalog.get(id).into_iter().collect(),
            // An artifact that no parentless one leads to is in or under a cycle, which is shown
            // from its first member.
            None => [parentless, with_parent].concat(),
        };
        let roots = starts
            .into_iter()
            .filter_map(|summary| builder.build_node(summary, self.depth))
            .collect();
        if builder.hidden > 0 {
            cx.warn(format!(
                "{} below depth {} not shown; `forgeplan tree ID` goes on from any one",
                count(builder.hidden, "artifact"),
                self.depth
            ));
        }
        Ok(Answer::new(Forest { roots, named: self.id.is_some() }, step("blocked")))
    }
}

impl<'c> TreeBuilder<'c> {
    /// Returns the tree under `summary`, down to `depth` more levels, or `None` if that artifact
    /// has been visited already.
    fn build_node(&mut self, summary: &'c ArtifactSummary, depth: u8) -> Option<TreeNode> {
        if !self.seen.insert(summary.id()) {
            return None;
        }
        let mut below = self.children.remove(summary.id()).unwrap_or_default();
        // At the depth limit, all the descendants are counted as hidden, and none is left in
        // `below`.
        while let Some(hidden) = below.pop_if(|_| depth == 0) {
            self.hidden += usize::from(self.seen.insert(hidden.id()));
            below.extend(self.children.remove(hidden.id()).unwrap_or_default());
        }
        let record = &summary.record;
        Some(TreeNode {
            id: record.id.clone(),
            title: record.title.clone(),
            kind: record.kind_name().to_owned(),
            status: record.status.clone(),
            rejected: record.is_rejected,
            amended: summary.is_amended,
            state: self
                .catalog
                .position(&record.id)
                .and_then(|at| self.work_states[at].as_ref())
                .map(WorkState::state),
            r_eff: score::score(self.catalog, summary, self.now).r_eff,
            children: below
                .into_iter()
                .filter_map(|child| self.build_node(child, depth - 1))
                .collect(),
        })
    }
}

impl Render for Forest {
    fn render(&self, out: &mut TextOutput) {
        for root in &self.roots {
            render_node(out, root, "", "");
        }
    }

    fn bare_json(&self) -> Option<String> {
        Some(if self.named { json(&self.roots.first()) } else { json(&self.roots) })
    }
}

/// Prints a node and its descendants. `lead` starts the node's own line, and `indent` starts the
/// lines below it.
fn render_node(out: &mut TextOutput, node: &TreeNode, lead: &str, indent: &str) {
    let is_plain_task = node.kind == Kind::Task.name() && node.status == Status::Draft;
    let status = status(&node.status, node.rejected, node.amended);
    let label = match node.state {
        Some(_) if is_plain_task => state(node.state),
        Some(_) => status + ", " + state(node.state),
        None => status,
    };
    out.fitted(Styled::from(lead) + Tone::Name.on(&node.id) + " (" + label + ") " + &node.title);
    for (at, child) in node.children.iter().enumerate() {
        let (fork, rail) =
            if at + 1 == node.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        render_node(out, child, &format!("{indent}{fork}"), &format!("{indent}{rail}"));
    }
}

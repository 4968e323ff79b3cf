//! The `graph` command, which prints the links between artifacts, as edges and as a Mermaid
//! diagram.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::model::text::shorten;
use crate::operation::prelude::*;
use crate::plan::Catalog;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Only the links of this artifact
    id: Option<Id>,
    /// A diagram cannot be paged, so over MCP it is cut here.
    #[arg(skip)]
    #[serde(skip, default = "most_edges")]
    most_edges: Option<usize>,
}

/// Returns the most edges that a diagram has over MCP.
fn most_edges() -> Option<usize> {
    Some(200)
}

/// A link from one artifact to another, or to its container.
#[derive(Serialize)]
pub struct Edge {
    from: Id,
    to: Id,
    relation: String,
}

/// The outcome of `graph`.
#[derive(Serialize)]
pub struct Graph {
    edges: Vec<Edge>,
    mermaid: String,
}

impl Operation for Request {
    const ABOUT: About = About::new("graph", "Print the links as a Mermaid diagram")
        .examples(&["graph", "graph PRD-001 --json"])
        .tool(Toolset::All, Effect::Lists, "Links, as edges and Mermaid.");
    type Outcome = Graph;

    fn run(&self, cx: &Context) -> Result<Answer<Graph>> {
        let catalog = cx.catalog_with_edits(&cx.read()?, self.id.as_ref())?;
        let mut edges = all_edges(&catalog);
        edges.retain(|edge| self.id.as_ref().is_none_or(|id| [&edge.from, &edge.to].contains(&id)));
        let drawn = edges.len().min(self.most_edges.unwrap_or(usize::MAX));
        if drawn < edges.len() {
            cx.warn(format!(
                "the diagram has only the first {drawn} of {} edges; give an `id`",
                edges.len()
            ));
        }
        Ok(Answer::new(Graph { mermaid: mermaid(&catalog, &edges[..drawn]), edges }, step("order")))
    }
}

/// Returns an edge for every link, and a `belongs_to` edge from every artifact to its container.
fn all_edges(catalog: &Catalog) -> Vec<Edge> {
    let mut edges = Vec::new();
    for record in catalog.all().iter().map(|summary| &summary.record) {
        let edge_to =
            |to: &Id, relation| Edge { from: record.id.clone(), to: to.clone(), relation };
        for link in &record.links {
            edges.push(edge_to(&link.target, link.relation.to_string()));
        }
        for container in record.part_of.iter().chain(&record.parent_epic) {
            edges.push(edge_to(container, "belongs_to".into()));
        }
    }
    edges
}

/// Returns a Mermaid flowchart of `edges`, whose nodes show each artifact's ID and title.
fn mermaid(catalog: &Catalog, edges: &[Edge]) -> String {
    let mut nodes: BTreeMap<&Id, usize> =
        edges.iter().flat_map(|edge| [(&edge.from, 0), (&edge.to, 0)]).collect();
    let mut diagram = String::from("graph LR\n");
    for (number, (id, node)) in nodes.iter_mut().enumerate() {
        *node = number;
        let title =
            catalog.get(id).map_or("missing".into(), |summary| shorten(&summary.record.title, 40));
        let _ = writeln!(diagram, "    n{number}[\"{id}: {}\"]", escape(&title));
    }
    for Edge { from, to, relation } in edges {
        let _ = writeln!(diagram, "    n{} -->|{}| n{}", nodes[from], escape(relation), nodes[to]);
    }
    diagram
}

/// Escapes text for a Mermaid label. Any character that could be markup becomes a code such as
/// `#34;`, which Mermaid reads as a plain character.
fn escape(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " -_.,…".contains(c);
    text.chars().map(|c| if is_plain(c) { c.into() } else { format!("#{};", c as u32) }).collect()
}

renders!(Graph, |graph, out| {
    out.is_document = true;
    out.block(&graph.mermaid);
});

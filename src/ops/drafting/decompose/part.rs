//! What the RFCs and the tasks of a breakdown have in common.

use std::ops::RangeInclusive;

use petgraph::graph::DiGraph;

use crate::model::text::{joined, list, one_line};
use crate::model::{Artifact, Kind, Result, Title};
use crate::plan::pattern;
use crate::services::ask_model::{ModelAnswer, check_has_words};

/// A model's answer to `decompose`.
pub trait Breakdown: ModelAnswer {
    type Part: Part;
    const PROMPT: &str;

    fn into_parts(self) -> Vec<Self::Part>;
}

/// One RFC or task that a model proposes.
pub trait Part {
    const KIND: Kind;
    /// What messages call such a part.
    const NOUN: &str;
    /// The answer's key for the text that `description` returns.
    const DESCRIPTION_KEY: &str;

    fn title(&self) -> &Title;

    fn description(&self) -> &str;

    /// Returns what the part must achieve, with a label for that list.
    fn goals(&self) -> (&'static str, &[String]);

    fn affected_files(&self) -> &[String];

    /// Returns the positions, counted from 1, of the parts that must be done first.
    fn depends_on(&self) -> &[u32];

    /// Writes the part's text into its new `draft`, which will be a part of `parent`.
    fn fill_in(&self, draft: &mut Artifact, parent: &Artifact) -> Result<()>;
}

/// Checks that there are as many parts as `allowed`, that each has a description and valid file
/// patterns, and that their dependencies are in range and form no cycle.
pub fn check<P: Part>(parts: &[P], allowed: RangeInclusive<u32>) -> Result<(), String> {
    let noun = P::NOUN;
    let count = parts.len() as u32;
    if !allowed.contains(&count) {
        let (least, most) = allowed.into_inner();
        return Err(format!("it needs {least} to {most} {noun}s, and has {count}"));
    }
    let mut edges = Vec::new();
    for (position, part) in (1..).zip(parts) {
        let name = format!("the {} of {noun} {position}", P::DESCRIPTION_KEY);
        check_has_words(&name, part.description())?;
        pattern::check(part.affected_files()).map_err(|error| error.message)?;
        if let Some(other) = part.depends_on().iter().find(|other| !(1..=count).contains(other)) {
            return Err(format!(
                "{noun} {position} depends on {other}, but positions run from 1 to {count}"
            ));
        }
        edges.extend(part.depends_on().iter().map(|other| (position, *other)));
    }
    let order = petgraph::algo::toposort(&DiGraph::<(), ()>::from_edges(edges), None);
    order.map(drop).map_err(|cycle| {
        format!("its dependencies form a cycle through {noun} {}", cycle.node_id().index())
    })
}

/// Returns the parts as a numbered Markdown list, for a person to look over.
pub fn numbered_list(parts: &[impl Part]) -> String {
    joined((1..).zip(parts).map(|(position, part)| list_item(position, part)), "\n")
}

fn list_item(position: u32, part: &impl Part) -> String {
    let (label, goals) = part.goals();
    let facts = [
        (label, list(goals)),
        ("Files", list(part.affected_files())),
        ("After", list(part.depends_on())),
    ];
    let facts = facts.iter().filter(|(_, text)| !text.is_empty());
    let facts: String =
        facts.map(|(name, text)| format!("   {name}: {}\n", one_line(text))).collect();
    format!("{position}. {}\n   {}\n{facts}", part.title(), one_line(part.description()))
}

/// Returns `items` as a Markdown list, with one line for each that starts with `marker`.
pub fn bullets(marker: &str, items: &[String]) -> String {
    joined(items.iter().map(|item| format!("{marker} {}", one_line(item))), "\n")
}

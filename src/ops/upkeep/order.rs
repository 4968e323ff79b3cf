//! The `order` command, which lists the linked artifacts so that each comes after those that it
//! depends on.

use super::blocked::{BlockedAndReady, render_cycles};
use crate::model::text::list;
use crate::operation::prelude::*;
use crate::plan::graph;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {}

/// The outcome of `order`: the sequence, with what is blocked and what is ready.
#[derive(Serialize)]
pub struct Ordered {
    order: Vec<Id>,
    #[serde(flatten)]
    split: BlockedAndReady,
}

impl Operation for Request {
    const ABOUT: About = About::new("order", "List linked artifacts, dependencies first")
        .examples(&["order"])
        .tool(Toolset::All, Effect::Lists, "Artifacts, dependencies first.")
        .only_looks();
    type Outcome = Ordered;

    /// Sorts the linked artifacts by their dependencies. If they form a cycle, the next step is to
    /// remove one of its links.
    fn run(&self, cx: &Context) -> Result<Answer<Ordered>> {
        let catalog = cx.catalog(&cx.read()?)?;
        let order = graph::order(&catalog);
        let next = match order.cycles.first().map(Vec::as_slice) {
            Some([from, to, ..]) => step("unlink").on(from).on(to),
            _ => step("next"),
        };
        Ok(Answer::new(
            Ordered {
                order: order.sequence,
                split: BlockedAndReady::new(&catalog, order.cycles, None),
            },
            next,
        ))
    }
}

renders!(Ordered, |ordered, out| {
    let waits_for = |id: &Id| {
        ordered
            .split
            .blocked
            .binary_search_by(|row| row.id.cmp(id))
            .map(|at| list(&ordered.split.blocked[at].blocked_by))
    };
    let rows = ordered.order.iter().map(|id| [id.to_string(), waits_for(id).unwrap_or_default()]);
    out.table(["ID", "WAITS FOR"], rows, "Nothing depends on anything.");
    render_cycles(out, &ordered.split.cycles);
});

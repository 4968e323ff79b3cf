//! The page of the board: the outcome of `board`, with one column for each state.

use serde::Serialize;

use super::page_data::{Mention, PageData};
use super::relations::{MOST_STUCK_FIRST, nearby};
use super::templates::PageLocation;
use crate::model::work::State;
use crate::model::{Id, Result};
use crate::ops::everyday::board::{self, BoardRow, ContainerProgress};

/// The data for the template of the board.
#[derive(Serialize)]
pub struct BoardPage<'e> {
    containers: Vec<ContainerProgress>,
    columns: Vec<Column<'e>>,
}

/// The work that is in one state.
#[derive(Serialize)]
struct Column<'e> {
    state: State,
    pieces: Vec<BoardCard<'e>>,
}

/// One piece of work on the board.
#[derive(Serialize)]
struct BoardCard<'e> {
    row: BoardRow,
    /// Whether it is an artifact. A ticket from another tracker has no page.
    has_page: bool,
    container: Option<Mention<'e>>,
    /// The containers that it is in, directly or not, for the page's filter.
    inside: Vec<&'e Id>,
    /// Why the work is in its state, as HTML.
    reason: Option<String>,
}

impl<'e> BoardPage<'e> {
    /// Gathers the board. Open and finished work have no column, and proposals have one only if
    /// there are any.
    pub fn load(data: &'e PageData) -> Result<Self> {
        let PageData { snapshot, catalog, now, .. } = data;
        let shown = board::Request::default().build_view(snapshot, catalog, &data.waits, *now)?;
        let resolver = data.link_resolver(PageLocation::Top, None);
        let id_at = |at: usize| catalog.all()[at].id();
        let containers = |at: usize| catalog.hierarchy().containers(at);

        let mut columns =
            Vec::from(MOST_STUCK_FIRST.map(|state| Column { state, pieces: Vec::new() }));
        for row in shown.items {
            let Some(column) = columns.iter_mut().find(|column| column.state == row.state) else {
                continue;
            };
            let at = catalog.position(&row.id);
            let container = at.and_then(|at| containers(at).first());
            column.pieces.push(BoardCard {
                has_page: at.is_some(),
                container: container.map(|at| data.mention(id_at(*at))),
                inside: at.into_iter().flat_map(|at| nearby(at, containers)).map(id_at).collect(),
                reason: row.reason.as_deref().map(|reason| resolver.note(reason)),
                row,
            });
        }
        columns.retain(|column| match column.state {
            State::Open | State::Done => false,
            State::Proposed => !column.pieces.is_empty(),
            _ => true,
        });
        Ok(Self { containers: shown.containers, columns })
    }
}

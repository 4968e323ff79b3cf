//! The board: what `board` answers, in columns.

use serde::Serialize;

use super::edition::{Edition, Mention};
use super::relations::{MOST_STUCK_FIRST, nearby};
use super::templates::Place;
use crate::model::work::State;
use crate::model::{Id, Result};
use crate::ops::everyday::board::{self, Container, Row};

#[derive(Serialize)]
pub struct Page<'e> {
    containers: Vec<Container>,
    columns: Vec<Column<'e>>,
}

#[derive(Serialize)]
struct Column<'e> {
    state: State,
    pieces: Vec<Piece<'e>>,
}

#[derive(Serialize)]
struct Piece<'e> {
    row: Row,
    /// False for an outside ticket.
    has_page: bool,
    container: Option<Mention<'e>>,
    /// What a filter finds it in.
    inside: Vec<&'e Id>,
    /// As HTML.
    reason: Option<String>,
}

impl<'e> Page<'e> {
    pub fn of(edition: &'e Edition) -> Result<Self> {
        let Edition { snapshot, catalog, now, .. } = edition;
        let shown = board::Request::default().of(snapshot, catalog, &edition.waits, *now)?;
        let around = edition.around(Place::Top, None);
        let id_at = |at: usize| catalog.all()[at].id();
        let containers = |at: usize| catalog.family().containers(at);

        let mut columns =
            Vec::from(MOST_STUCK_FIRST.map(|state| Column { state, pieces: Vec::new() }));
        for row in shown.items {
            let Some(column) = columns.iter_mut().find(|column| column.state == row.state) else {
                continue;
            };
            let at = catalog.position(&row.id);
            let container = at.and_then(|at| containers(at).first());
            column.pieces.push(Piece {
                has_page: at.is_some(),
                container: container.map(|at| edition.mention(id_at(*at))),
                inside: at.into_iter().flat_map(|at| nearby(at, containers)).map(id_at).collect(),
                reason: row.reason.as_deref().map(|reason| around.note(reason)),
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

//! One reading of the ledger, from which any number of pages are made.

use std::cell::Cell;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::diagrams;
use super::imports::Imports;
use super::markdown::{self, Named, Surroundings};
use super::templates::Place;
use crate::ledger::Snapshot;
use crate::model::picture::{self, Picture};
use crate::model::{Artifact, Id, Result, Time};
use crate::operation::context::Context;
use crate::ops::everyday::list::Row;
use crate::plan::landing::Waits;
use crate::plan::ledger_view::LedgerView;
use crate::plan::work_state::{self, WorkState};
use crate::plan::{Catalog, health};
use crate::runner::queue::{self, Look};
use crate::working_files::pictures::Pictures;

pub struct Edition<'a, 's> {
    pub cx: &'a Context,
    pub snapshot: &'a Snapshot<'s>,
    pub catalog: Catalog,
    /// By position in the catalog.
    pub standings: Vec<Option<WorkState>>,
    /// Why submissions may not land.
    pub waits: Waits,
    pub now: Time,
    imports: Imports,
}

/// An artifact in a list: its row in `list`, as a page words it.
#[derive(Serialize)]
pub struct Card {
    #[serde(flatten)]
    pub row: Row,
    /// None for a task, whose state says all.
    pub shown_status: Option<String>,
}

/// A name for an artifact that may be missing.
#[derive(Serialize)]
pub struct Mention<'a> {
    pub id: Id,
    /// None if it has no page.
    pub title: Option<&'a str>,
}

impl<'a, 's> Edition<'a, 's> {
    pub fn of(cx: &'a Context, snapshot: &'a Snapshot<'s>) -> Result<Self> {
        let catalog = cx.catalog(snapshot)?;
        let now = cx.now();
        let standings = work_state::of_all(&catalog, &snapshot.claims(now)?);
        let waits = queue::waits_to_show(cx, snapshot, &catalog, Look::IfReachable, |_| true)?;
        Ok(Self { cx, snapshot, catalog, standings, waits, now, imports: Imports::default() })
    }

    pub fn card(&self, at: usize) -> Card {
        let summary = &self.catalog.all()[at];
        let is_stale = health::is_stale(summary, self.now) && !summary.is_amended;
        let mut row = Row::of(self.cx, &self.catalog, at, self.standings[at].as_ref());
        row.note_wait(&self.waits);
        Card {
            row,
            shown_status: if is_stale { Some("stale".into()) } else { summary.shown_status() },
        }
    }

    pub fn mention(&self, id: &Id) -> Mention<'_> {
        Mention { id: id.clone(), title: self.catalog.get(id).map(|it| it.record.title.as_str()) }
    }

    /// What the texts on a page may refer to. `writer` is the artifact whose texts they are.
    pub fn around<'e>(&'e self, place: Place, writer: Option<&'e Artifact>) -> Around<'e, 's> {
        let unsaved = Pictures::default();
        let started = Instant::now();
        Around { edition: self, place, writer, unsaved, started, bytes_shown: Cell::new(0) }
    }
}

pub struct Around<'e, 's> {
    edition: &'e Edition<'e, 's>,
    place: Place,
    writer: Option<&'e Artifact>,
    /// For a preview: those that the ledger lacks so far.
    pub unsaved: Pictures,
    /// A text may show one picture a thousand times, or a thousand diagrams.
    started: Instant,
    bytes_shown: Cell<usize>,
}

impl Around<'_, '_> {
    pub fn note(&self, text: &str) -> String {
        markdown::note(text, self)
    }
}

impl Surroundings for Around<'_, '_> {
    fn page_of(&self, named: Named) -> Option<String> {
        let Edition { imports, snapshot, catalog, .. } = self.edition;
        let id = match (named, self.writer) {
            (Named::AsWritten(id), Some(writer)) => {
                imports.meant_by(snapshot, catalog, writer, id).filter(|id| id != writer.id())?
            }
            (Named::AsWritten(id) | Named::Here(id), _) => id.clone(),
        };
        catalog.get(&id).map(|_| format!("{}{id}.html", self.place.way_to_artifacts()))
    }

    fn picture_at(&self, link: &str) -> Option<Picture> {
        const MOST_BYTES: usize = 25 << 20;
        if self.bytes_shown.get() >= MOST_BYTES {
            return None;
        }
        let picture = match self.unsaved.0.iter().find(|(file, _)| file == link) {
            Some((_, picture)) => picture.clone(),
            None => self.edition.snapshot.picture(picture::name_in(link)?).ok()??,
        };
        self.bytes_shown.set(self.bytes_shown.get() + picture.bytes.len());
        Some(picture)
    }

    fn diagram(&self, mermaid: &str) -> Option<String> {
        const TIME_FOR_ALL: Duration = Duration::from_secs(3);
        diagrams::draw(mermaid, TIME_FOR_ALL.checked_sub(self.started.elapsed())?)
    }
}

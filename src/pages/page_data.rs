//! The data that all pages are made from, which is read from the ledger once.

use std::cell::Cell;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::diagrams;
use super::imported_ids::ImportedIds;
use super::markdown::{self, IdReference, LinkResolver};
use super::templates::PageLocation;
use crate::ledger::Snapshot;
use crate::model::picture::{self, Picture};
use crate::model::{Artifact, Id, Result, Time};
use crate::operation::context::Context;
use crate::ops::everyday::list::ArtifactRow;
use crate::plan::landing::Waits;
use crate::plan::ledger_view::LedgerView;
use crate::plan::work_state::{self, WorkState};
use crate::plan::{Catalog, health};
use crate::runner::queue::{self, CodeLookup};
use crate::working_files::pictures::Pictures;

/// The ledger at one moment, with the state of all work. Any number of pages can be made from it.
pub struct PageData<'a, 's> {
    pub cx: &'a Context,
    pub snapshot: &'a Snapshot<'s>,
    pub catalog: Catalog,
    /// The state of the work on each artifact, by position in the catalog.
    pub work_states: Vec<Option<WorkState>>,
    /// The reason why each submission may not land yet.
    pub waits: Waits,
    pub now: Time,
    imports: ImportedIds,
}

/// An artifact as a list on a page shows it.
#[derive(Serialize)]
pub struct ArtifactCard {
    #[serde(flatten)]
    pub row: ArtifactRow,
    /// The status to show. A task has none, since its state says more.
    pub shown_status: Option<String>,
}

/// A reference to an artifact, which the ledger may lack.
#[derive(Serialize)]
pub struct Mention<'a> {
    pub id: Id,
    /// The artifact's title, or `None` if there is no such artifact to link to.
    pub title: Option<&'a str>,
}

impl<'a, 's> PageData<'a, 's> {
    pub fn load(cx: &'a Context, snapshot: &'a Snapshot<'s>) -> Result<Self> {
        let catalog = cx.catalog(snapshot)?;
        let now = cx.now();
        let work_states = work_state::for_all(&catalog, &snapshot.claims(now)?);
        let waits =
            queue::waits_to_show(cx, snapshot, &catalog, CodeLookup::IfReachable, |_| true)?;
        Ok(Self { cx, snapshot, catalog, work_states, waits, now, imports: ImportedIds::default() })
    }

    /// Returns the card of the artifact at position `at` in the catalog.
    pub fn card(&self, at: usize) -> ArtifactCard {
        let summary = &self.catalog.all()[at];
        let is_stale = health::is_stale(summary, self.now) && !summary.is_amended;
        let mut row = ArtifactRow::new(self.cx, &self.catalog, at, self.work_states[at].as_ref());
        row.note_wait(&self.waits);
        ArtifactCard {
            row,
            shown_status: if is_stale { Some("stale".into()) } else { summary.shown_status() },
        }
    }

    pub fn mention(&self, id: &Id) -> Mention<'_> {
        Mention { id: id.clone(), title: self.catalog.get(id).map(|it| it.record.title.as_str()) }
    }

    /// Returns the context for rendering Markdown on a page at `place`. `source` is the artifact
    /// whose texts are rendered, since an imported one refers to others by their old numbers.
    pub fn link_resolver<'e>(
        &'e self,
        place: PageLocation,
        source: Option<&'e Artifact>,
    ) -> PageLinkResolver<'e, 's> {
        let unsaved = Pictures::default();
        let started = Instant::now();
        PageLinkResolver { data: self, place, source, unsaved, started, bytes_shown: Cell::new(0) }
    }
}

/// Resolves the IDs, pictures and diagrams in the Markdown of one page.
pub struct PageLinkResolver<'e, 's> {
    data: &'e PageData<'e, 's>,
    place: PageLocation,
    source: Option<&'e Artifact>,
    /// The pictures that the editor's preview shows, and that the ledger lacks so far.
    pub unsaved: Pictures,
    /// When rendering began. Time and bytes are limited for each page, since a text may show one
    /// picture a thousand times, or a thousand diagrams.
    started: Instant,
    bytes_shown: Cell<usize>,
}

impl PageLinkResolver<'_, '_> {
    /// Renders a comment or a reason as HTML.
    pub fn note(&self, text: &str) -> String {
        markdown::note(text, self)
    }
}

impl LinkResolver for PageLinkResolver<'_, '_> {
    fn page_of(&self, named: IdReference) -> Option<String> {
        let PageData { imports, snapshot, catalog, .. } = self.data;
        let id = match (named, self.source) {
            (IdReference::AsWritten(id), Some(source)) => {
                imports.meant_by(snapshot, catalog, source, id).filter(|id| id != source.id())?
            }
            (IdReference::AsWritten(id) | IdReference::Here(id), _) => id.clone(),
        };
        catalog.get(&id).map(|_| format!("{}{id}.html", self.place.path_to_artifacts()))
    }

    fn picture_at(&self, link: &str) -> Option<Picture> {
        const MOST_BYTES: usize = 25 << 20;
        if self.bytes_shown.get() >= MOST_BYTES {
            return None;
        }
        let picture = match self.unsaved.0.iter().find(|(file, _)| file == link) {
            Some((_, picture)) => picture.clone(),
            None => self.data.snapshot.picture(picture::name_in_link(link)?).ok()??,
        };
        self.bytes_shown.set(self.bytes_shown.get() + picture.bytes.len());
        Some(picture)
    }

    fn diagram(&self, mermaid: &str) -> Option<String> {
        const TIME_FOR_ALL: Duration = Duration::from_secs(3);
        diagrams::draw(mermaid, TIME_FOR_ALL.checked_sub(self.started.elapsed())?)
    }
}

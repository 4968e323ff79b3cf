//! Routes each address to its page, and renders the page.

use serde::Serialize;
use serde_json::json;

use super::page_actions::PageActions;
use crate::git::patch;
use crate::git::text::digest;
use crate::git::word_diff;
use crate::ledger::Snapshot;
use crate::model::{CommitId, Error, ErrorCode, Id, Kind, Result};
use crate::operation::context::{Context, Invocation};
use crate::ops::everyday::inbox;
use crate::ops::writing::diff;
use crate::pages::history::{ArtifactHistory, History};
use crate::pages::page_data::PageData;
use crate::pages::templates::{LiveContext, PageLocation, Templates};
use crate::pages::{artifact, board, index, timeline};
use crate::plan::ledger_view::LedgerView;
use crate::plan::search::Query;
use crate::plan::text_digests;
use crate::runner::remote;

/// One request for a page.
struct PageRequest<'c> {
    cx: &'c Context,
    snapshot: Snapshot<'c>,
    templates: Templates,
    live: LiveContext,
    place: PageLocation,
}

/// Renders the page at `path`.
pub fn render(mirror: &Invocation, online: &Invocation, path: &str) -> Result<String> {
    let cx = mirror.open()?;
    let page_request = PageRequest::open(&cx, path)?;
    let missing = || Error::new(ErrorCode::NotFound, "there is no such page", "");
    let name =
        if path.is_empty() { "inbox" } else { path.strip_suffix(".html").ok_or_else(missing)? };
    let Some((folder, id)) = name.split_once('/') else {
        return match name {
            "inbox" => page_request.inbox(),
            "index" => {
                page_request.show("index.html", index::IndexPage::load(&page_request.page_data()?)?)
            }
            "board" => {
                page_request.show("board.html", board::BoardPage::load(&page_request.page_data()?)?)
            }
            "timeline" => page_request.timeline(),
            "new" => page_request.new_artifact_form(),
            _ => Err(missing()),
        };
    };
    let id: Id = id.parse().map_err(|_| missing())?;
    match folder {
        "artifacts" => page_request.artifact(&id),
        "edit" => page_request.editor(&id),
        "since-review" => page_request.changes(diff::Request::since_review(id)),
        "since-accepted" => page_request.changes(diff::Request::since_accepted(id)),
        "last-change" => page_request.changes(diff::Request::last_change(id)),
        "history" => {
            page_request.show("history.html", json!({ "history": ArtifactHistory::load(&cx, id)? }))
        }
        "code" => page_request.code(&online.open()?, &id),
        _ => Err(missing()),
    }
}

/// Renders the page that shows an error, in place of the page at `path`.
pub fn render_error(mirror: &Invocation, path: &str, error: Error) -> Result<String> {
    let cx = mirror.open()?;
    PageRequest::open(&cx, path).map_err(|_| error.clone())?.show("error.html", error.to_json())
}

/// Returns the IDs that `search` finds for a query, best first.
pub fn search(mirror: &Invocation, query: &str) -> Result<Vec<Id>> {
    let texts = mirror.open()?.peek()?.search_texts()?;
    Ok(Query::parse(query)?.rank(&texts).into_iter().map(|(id, _)| id.clone()).collect())
}

impl<'c> PageRequest<'c> {
    /// Reads the mirror, and prepares the templates for a page at `path`.
    fn open(cx: &'c Context, path: &str) -> Result<Self> {
        let snapshot = cx.read_without_fetching()?;
        let live = LiveContext {
            me: cx.identity(None)?.name,
            version: snapshot.version(cx.now())?,
            sequence: snapshot.sequence()?,
            ledger: digest(&cx.repo().worktree_state().path("").to_string_lossy()),
        };
        let place = match path.split_once('/') {
            None => PageLocation::Top,
            Some(("artifacts", _)) => PageLocation::AmongArtifacts,
            Some(_) => PageLocation::InAnotherFolder,
        };
        Ok(Self { cx, templates: Templates::new(cx, Some(&live))?, snapshot, live, place })
    }

    fn page_data(&self) -> Result<PageData<'_, 'c>> {
        PageData::load(self.cx, &self.snapshot)
    }

    fn show(&self, template: &str, page: impl Serialize) -> Result<String> {
        self.templates.render(template, self.place, page)
    }

    fn inbox(&self) -> Result<String> {
        let catalog = self.snapshot.catalog()?;
        let items = inbox::items_without_fetching(self.cx, &self.snapshot, &catalog, None)?;
        self.show("inbox.html", json!({ "items": items, "broken": catalog.broken }))
    }

    fn timeline(&self) -> Result<String> {
        let history = History::read(&self.snapshot, self.cx.now(), false)?;
        timeline::render(&self.templates, self.place, &self.snapshot.catalog()?, history)
    }

    /// Renders an artifact's page, with its buttons.
    fn artifact(&self, id: &Id) -> Result<String> {
        #[derive(Serialize)]
        struct PageWithActions<'e> {
            #[serde(flatten)]
            page: artifact::ArtifactPage<'e>,
            desk: PageActions<'e>,
            /// The commit of the artifact's latest code.
            commit: Option<CommitId>,
        }
        let page_data = self.page_data()?;
        let stored = self.snapshot.require(id)?;
        let at = page_data.catalog.position(id).ok_or_else(|| id.not_found())?;
        let page = PageWithActions {
            page: artifact::ArtifactPage::load(&page_data, at, &stored.artifact)?,
            desk: PageActions::load(&page_data, at, &stored, &self.live.me)?,
            commit: artifact::code_to_show(&stored.artifact).and_then(|code| code.commit),
        };
        self.show("artifact.html", page)
    }

    /// Renders the form for a new artifact.
    fn new_artifact_form(&self) -> Result<String> {
        let catalog = self.snapshot.catalog()?;
        let records = catalog.all().iter().map(|summary| &summary.record);
        let epics = records.filter(|record| record.is(Kind::Epic) && record.is_current());
        let epics: Vec<_> = epics.map(|epic| (&epic.id, &epic.title)).collect();
        let kinds: Vec<_> = Kind::ALL.iter().map(|kind| (kind, kind.purpose())).collect();
        self.show("new.html", json!({ "kinds": kinds, "epics": epics }))
    }

    /// Renders the editor for an artifact's title and body.
    fn editor(&self, id: &Id) -> Result<String> {
        let stored = self.snapshot.require(id)?;
        let page = json!({
            "id": id,
            "title": stored.artifact.record().title,
            "body": stored.artifact.body(),
            "revision": stored.revision,
            "is_accepted": text_digests::is_accepted(&stored.artifact),
        });
        self.show("edit.html", page)
    }

    /// Renders the words that differ between two versions of an artifact.
    fn changes(&self, request: diff::Request) -> Result<String> {
        let sides = request.versions_to_compare(self.cx, &self.snapshot)?;
        let (before, after) = sides.texts();
        let page = json!({
            "id": sides.new.id(),
            "title": sides.new.record().title,
            "is_whole": sides.old.is_none(),
            "change": sides.change,
            "stretches": word_diff::hunks(&before, &after)?,
            "since_review": request.since_review,
            "since_accepted": request.since_accepted,
        });
        self.show("changes.html", page)
    }

    /// Renders the diff of an artifact's latest code. `online` is used to fetch the commit if this
    /// clone lacks it.
    fn code(&self, online: &Context, id: &Id) -> Result<String> {
        let artifact = self.snapshot.require(id)?.artifact;
        let missing = |why: &str| Error::new(ErrorCode::NotFound, why, "");
        let work = artifact::code_to_show(&artifact).ok_or_else(|| missing("it has no code"))?;
        let commit = remote::obtain(online, work)?;
        let commit =
            commit.ok_or_else(|| missing("neither this clone nor the remote has its commit"))?;
        let patch = patch::between(online.repo(), work.base, commit)?;
        self.show("code.html", json!({ "commit": commit, "patch": patch }))
    }
}

//! Which page is at which address.

use serde::Serialize;
use serde_json::json;

use super::page_actions::PageActions;
use crate::git::patch;
use crate::git::text::digest;
use crate::ledger::Snapshot;
use crate::model::{CommitId, Error, ErrorCode, Id, Kind, Result};
use crate::operation::context::{Context, Invocation};
use crate::ops::everyday::inbox;
use crate::ops::writing::diff;
use crate::pages::edition::Edition;
use crate::pages::history::{History, Story};
use crate::pages::templates::{Live, Place, Templates};
use crate::pages::{artifact, board, index, timeline};
use crate::plan::ledger_view::LedgerView;
use crate::plan::search::Query;
use crate::plan::{text_digests, word_diff};
use crate::runner::remote;

/// One request for a page.
struct Visit<'c> {
    cx: &'c Context,
    snapshot: Snapshot<'c>,
    templates: Templates,
    live: Live,
    place: Place,
}

pub fn render(mirror: &Invocation, online: &Invocation, path: &str) -> Result<String> {
    let cx = mirror.open()?;
    let visit = Visit::of(&cx, path)?;
    let missing = || Error::new(ErrorCode::NotFound, "there is no such page", "");
    let name =
        if path.is_empty() { "inbox" } else { path.strip_suffix(".html").ok_or_else(missing)? };
    let Some((folder, id)) = name.split_once('/') else {
        return match name {
            "inbox" => visit.inbox(),
            "index" => visit.show("index.html", index::Page::of(&visit.edition()?)?),
            "board" => visit.show("board.html", board::Page::of(&visit.edition()?)?),
            "timeline" => visit.timeline(),
            "new" => visit.creation(),
            _ => Err(missing()),
        };
    };
    let id: Id = id.parse().map_err(|_| missing())?;
    match folder {
        "artifacts" => visit.artifact(&id),
        "edit" => visit.editor(&id),
        "since-review" => visit.changes(diff::Request::since_review(id)),
        "since-accepted" => visit.changes(diff::Request::since_accepted(id)),
        "last-change" => visit.changes(diff::Request::last_change(id)),
        "history" => visit.show("history.html", json!({ "history": Story::of(&cx, id)? })),
        "code" => visit.code(&online.open()?, &id),
        _ => Err(missing()),
    }
}

pub fn render_error(mirror: &Invocation, path: &str, error: Error) -> Result<String> {
    let cx = mirror.open()?;
    Visit::of(&cx, path).map_err(|_| error.clone())?.show("error.html", error.to_json())
}

/// The IDs that `search` finds, in its order.
pub fn search(mirror: &Invocation, query: &str) -> Result<Vec<Id>> {
    let texts = mirror.open()?.peek()?.search_texts()?;
    Ok(Query::parse(query)?.rank(&texts).into_iter().map(|(id, _)| id.clone()).collect())
}

impl<'c> Visit<'c> {
    fn of(cx: &'c Context, path: &str) -> Result<Self> {
        let snapshot = cx.read_without_asking()?;
        let live = Live {
            me: cx.identity(None)?.name,
            version: snapshot.version(cx.now())?,
            sequence: snapshot.sequence()?,
            ledger: digest(&cx.repo().worktree_state().path("").to_string_lossy()),
        };
        let place = match path.split_once('/') {
            None => Place::Top,
            Some(("artifacts", _)) => Place::AmongArtifacts,
            Some(_) => Place::InAnotherFolder,
        };
        Ok(Self { cx, templates: Templates::new(cx, Some(&live))?, snapshot, live, place })
    }

    fn edition(&self) -> Result<Edition<'_, 'c>> {
        Edition::of(self.cx, &self.snapshot)
    }

    fn show(&self, template: &str, page: impl Serialize) -> Result<String> {
        self.templates.render(template, self.place, page)
    }

    fn inbox(&self) -> Result<String> {
        let catalog = self.snapshot.catalog()?;
        let items = inbox::items_at_hand(self.cx, &self.snapshot, &catalog, None)?;
        self.show("inbox.html", json!({ "items": items, "broken": catalog.broken }))
    }

    fn timeline(&self) -> Result<String> {
        let history = History::read(&self.snapshot, self.cx.now(), false)?;
        timeline::render(&self.templates, self.place, &self.snapshot.catalog()?, history)
    }

    fn artifact(&self, id: &Id) -> Result<String> {
        #[derive(Serialize)]
        struct WithDesk<'e> {
            #[serde(flatten)]
            page: artifact::Page<'e>,
            desk: PageActions<'e>,
            /// That of its latest code.
            commit: Option<CommitId>,
        }
        let edition = self.edition()?;
        let stored = self.snapshot.require(id)?;
        let at = edition.catalog.position(id).ok_or_else(|| id.not_found())?;
        let page = WithDesk {
            page: artifact::Page::of(&edition, at, &stored.artifact)?,
            desk: PageActions::of(&edition, at, &stored, &self.live.me)?,
            commit: artifact::latest_code(&stored.artifact).and_then(|code| code.commit),
        };
        self.show("artifact.html", page)
    }

    fn creation(&self) -> Result<String> {
        let catalog = self.snapshot.catalog()?;
        let records = catalog.all().iter().map(|summary| &summary.record);
        let epics = records.filter(|record| record.is(Kind::Epic) && record.is_current());
        let epics: Vec<_> = epics.map(|epic| (&epic.id, &epic.title)).collect();
        let kinds: Vec<_> = Kind::ALL.iter().map(|kind| (kind, kind.purpose())).collect();
        self.show("new.html", json!({ "kinds": kinds, "epics": epics }))
    }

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

    fn changes(&self, request: diff::Request) -> Result<String> {
        let sides = request.sides(self.cx, &self.snapshot)?;
        let (before, after) = sides.texts();
        let page = json!({
            "id": sides.new.id(),
            "title": sides.new.record().title,
            "is_whole": sides.old.is_none(),
            "change": sides.change,
            "stretches": word_diff::stretches(&before, &after),
            "since_review": request.since_review,
            "since_accepted": request.since_accepted,
        });
        self.show("changes.html", page)
    }

    /// `online` is for fetching the commit, if this clone lacks it.
    fn code(&self, online: &Context, id: &Id) -> Result<String> {
        let artifact = self.snapshot.require(id)?.artifact;
        let missing = |why: &str| Error::new(ErrorCode::NotFound, why, "");
        let work = artifact::latest_code(&artifact).ok_or_else(|| missing("it has no code"))?;
        let commit = remote::obtain(online, work)?;
        let commit =
            commit.ok_or_else(|| missing("neither this clone nor the remote has its commit"))?;
        let patch = patch::between(online.repo(), work.base, commit)?;
        self.show("code.html", json!({ "commit": commit, "patch": patch }))
    }
}

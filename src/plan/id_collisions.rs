//! Gives artifacts from elsewhere their IDs and paths in a ledger, for `import` and for joining two
//! ledgers.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::Catalog;
use super::rules::LedgerView;
use crate::model::layout::{self, LedgerPath};
use crate::model::{Artifact, Error, ErrorCode, Id, Kind, Link, Meta, Result, Status};

/// An artifact from elsewhere, with its original bytes. Those are stored unless it has to change.
#[derive(Clone)]
pub struct IncomingArtifact {
    pub artifact: Artifact,
    pub bytes: Vec<u8>,
}

/// An incoming artifact that got a new ID.
#[derive(Clone, Debug, Serialize)]
pub struct Renumbered {
    /// The old ID, which may be in the form of another tool.
    pub from: String,
    pub to: Id,
    pub title: String,
    pub path: String,
}

/// The outcome of `adopt`: which incoming artifacts are new to the ledger, and which IDs changed.
#[derive(Default)]
pub struct Adoption {
    /// The artifacts to add, under their final IDs and paths.
    pub added: Vec<IncomingArtifact>,
    /// The incoming artifacts that the ledger already has, or once had, each with its ID there.
    pub existing: Vec<(Id, IncomingArtifact)>,
    pub renumbered: Vec<Renumbered>,
    /// Maps each incoming ID that changed to the final ID of the first artifact that had it. Links
    /// are redirected by this.
    pub new_ids: BTreeMap<Id, Id>,
}

/// Decides the ID and path of each incoming artifact, and redirects the links among them. An
/// artifact whose ID is taken gets a new number, unless `is_same` says that the ledger's artifact
/// with that ID is the same one. The counters in `meta` are raised past every ID involved.
pub fn adopt(
    mut all_incoming: Vec<IncomingArtifact>,
    catalog: &Catalog,
    ledger: &dyn LedgerView,
    meta: &mut Meta,
    is_same: impl Fn(&Artifact, &Artifact) -> bool,
) -> Result<Adoption> {
    // If two have the same ID, the one that is not a draft sorts first, and so keeps it.
    all_incoming.sort_by_cached_key(|IncomingArtifact { artifact, .. }| {
        let record = artifact.record();
        (
            record.id.clone(),
            record.status == Status::Draft,
            record.links.is_empty(),
            artifact.path.clone(),
        )
    });
    reserve_ids(meta, &all_incoming, catalog);
    let renumbered_by_path: HashMap<&str, &Id> = (catalog.all().iter())
        .filter_map(|summary| Some((summary.record.renumbered_from.as_deref()?, summary.id())))
        .collect();

    let mut adoption = Adoption::default();
    let mut new_ids: BTreeMap<Id, Id> = BTreeMap::new();
    let mut taken = HashSet::new();
    for mut incoming in all_incoming {
        let id = incoming.artifact.id().clone();
        let existing = match ledger.find(&id) {
            Ok(None) if ledger.meta().covers(&id) || matches!(id, Id::Other(_)) => {
                ledger.find_deleted(&id)
            }
            found => found,
        };
        let renumbered_earlier = renumbered_by_path
            .get(incoming.artifact.path.as_str())
            .and_then(|id| ledger.find(id).ok()?);
        let same_artifact = existing.iter().flatten().find(|existing| {
            is_same(existing, &incoming.artifact)
                && (!taken.contains(&id) || existing.path == incoming.artifact.path)
        });
        if let Some(new_id) =
            same_artifact.or(renumbered_earlier.as_ref()).map(|existing| existing.id().clone())
        {
            taken.insert(new_id.clone());
            new_ids.entry(id).or_insert(new_id.clone());
            adoption.existing.push((new_id, incoming));
            continue;
        }
        if !matches!(existing, Ok(None)) || !taken.insert(id.clone()) {
            let to = meta.allocate_id(kind_for_new_id(&incoming.artifact)?)?;
            let path = incoming.artifact.path.clone();
            let title = incoming.artifact.record().title.clone();
            incoming = IncomingArtifact::new(incoming.artifact.renumbered(&to)?);
            adoption.renumbered.push(Renumbered { from: id.to_string(), to, title, path });
        } else if !LedgerPath::parse(&incoming.artifact.path)
            .is_some_and(|path| path.is_valid_for(&id))
        {
            incoming.artifact.path = layout::artifact_path(incoming.artifact.record());
        }
        new_ids.entry(id).or_insert(incoming.artifact.id().clone());
        adoption.added.push(incoming);
    }

    new_ids.retain(|id, new_id| id != new_id);
    for incoming in &mut adoption.added {
        incoming.redirect_links(&new_ids)?;
    }
    adoption.new_ids = new_ids;
    Ok(adoption)
}

/// Raises the counters past the ID of every incoming artifact, and of every file in the ledger.
fn reserve_ids(meta: &mut Meta, all_incoming: &[IncomingArtifact], catalog: &Catalog) {
    for incoming in all_incoming {
        meta.reserve(incoming.artifact.id());
    }
    // A file that someone pushed past the counter keeps its number.
    let readable = catalog.all().iter().map(|summary| &summary.path);
    let paths = readable.chain(catalog.broken.iter().map(|file| &file.path));
    for id in paths.filter_map(|path| Id::leading(path.rsplit('/').next()?)) {
        meta.reserve(&id);
    }
}

/// Returns the kind whose counter gives an artifact its new number. Fails if the header's `kind`
/// cannot be read.
fn kind_for_new_id(artifact: &Artifact) -> Result<Kind> {
    let id = artifact.id();
    if artifact.record().unknown.iter().any(|value| value.key == "kind") {
        let message = format!("{id} needs a new number, but this forgeplan does not know its kind");
        return Err(Error::new(ErrorCode::NewerFormat, message, "install a newer forgeplan"));
    }
    Ok(match id {
        Id::Numbered(kind, _) => *kind,
        Id::Other(_) => artifact.record().kind.unwrap_or(Kind::Note),
    })
}

impl IncomingArtifact {
    /// Wraps an artifact, with its rendered text as the bytes.
    pub fn new(artifact: Artifact) -> Self {
        Self { bytes: artifact.document().render().into_bytes(), artifact }
    }

    /// Points the artifact's links, containers and successor at their new IDs. Its bytes are
    /// rendered again only if something changed.
    pub fn redirect_links(&mut self, new_ids: &BTreeMap<Id, Id>) -> Result<()> {
        let mut artifact = self.artifact.clone();
        let new_id = |id: &Id| new_ids.get(id).unwrap_or(id).clone();
        artifact.map_links(|link| Some(Link { target: new_id(&link.target), ..link.clone() }))?;
        for key in ["parent_epic", "part_of", "superseded_by"] {
            if let Some(new_id) =
                artifact.header_text(key).and_then(|id| new_ids.get(&id.parse().ok()?))
            {
                artifact.set(key, new_id)?;
            }
        }
        if artifact != self.artifact {
            *self = Self::new(artifact);
        }
        Ok(())
    }
}

/// Whether an incoming artifact is the same as the ledger's artifact with that ID, perhaps edited
/// since, and not a different one that has the same ID.
pub fn is_same(existing: &Artifact, incoming: &Artifact) -> bool {
    let is_alike = existing.path.eq_ignore_ascii_case(&incoming.path)
        || existing.record().title == incoming.record().title;
    is_alike
        && (existing.header_text("created_at") == incoming.header_text("created_at")
            || existing.body() == incoming.body())
}

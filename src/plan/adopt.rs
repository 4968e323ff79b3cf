//! Fits artifacts from elsewhere into a ledger, for `import` and for joining two ledgers.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::Catalog;
use super::rules::LedgerView;
use crate::model::layout::{self, LedgerPath};
use crate::model::{Artifact, Error, ErrorCode, Id, Kind, Link, Meta, Result, Status};

/// An artifact with the bytes that it came in, which are kept unless it has to change.
#[derive(Clone)]
pub struct IncomingArtifact {
    pub artifact: Artifact,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Renumbered {
    /// An ID, which may be in the form of another tool.
    pub from: String,
    pub to: Id,
    pub title: String,
    pub path: String,
}

#[derive(Default)]
pub struct Adoption {
    pub added: Vec<IncomingArtifact>,
    /// Those that the ledger has, or once had, each with its ID there.
    pub known: Vec<(Id, IncomingArtifact)>,
    pub renumbered: Vec<Renumbered>,
    /// Where links to an ID lead from now on: to wherever its first bearer ended up.
    pub homes: BTreeMap<Id, Id>,
}

/// `is_same` says whether an arrival is an artifact that already has its ID, and not a rival for
/// that ID. `meta` is raised past every ID that arrives.
pub fn adopt(
    mut arrivals: Vec<IncomingArtifact>,
    catalog: &Catalog,
    past: &dyn LedgerView,
    meta: &mut Meta,
    is_same: impl Fn(&Artifact, &Artifact) -> bool,
) -> Result<Adoption> {
    // Of two with one ID, the one that is not a draft keeps it.
    arrivals.sort_by_cached_key(|IncomingArtifact { artifact, .. }| {
        let record = artifact.record();
        (
            record.id.clone(),
            record.status == Status::Draft,
            record.links.is_empty(),
            artifact.path.clone(),
        )
    });
    for arrival in &arrivals {
        meta.reserve(arrival.artifact.id());
    }
    // A file that someone pushed past the counter keeps its number.
    let paths = catalog
        .all()
        .iter()
        .map(|summary| &summary.path)
        .chain(catalog.broken.iter().map(|file| &file.path));
    for id in paths.filter_map(|path| Id::leading(path.rsplit('/').next()?)) {
        meta.reserve(&id);
    }
    let moved: HashMap<&str, &Id> = (catalog.all().iter())
        .filter_map(|summary| Some((summary.record.renumbered_from.as_deref()?, summary.id())))
        .collect();

    let mut adoption = Adoption::default();
    let mut homes: BTreeMap<Id, Id> = BTreeMap::new();
    let mut taken = HashSet::new();
    for mut arrival in arrivals {
        let id = arrival.artifact.id().clone();
        let resident = match past.find(&id) {
            Ok(None) if past.meta().covers(&id) || matches!(id, Id::Other(_)) => {
                past.find_deleted(&id)
            }
            found => found,
        };
        let earlier =
            moved.get(arrival.artifact.path.as_str()).and_then(|id| past.find(id).ok()?);
        let twin = resident.iter().flatten().find(|resident| {
            is_same(resident, &arrival.artifact)
                && (!taken.contains(&id) || resident.path == arrival.artifact.path)
        });
        if let Some(home) = twin.or(earlier.as_ref()).map(|known| known.id().clone()) {
            taken.insert(home.clone());
            homes.entry(id).or_insert(home.clone());
            adoption.known.push((home, arrival));
            continue;
        }
        if !matches!(resident, Ok(None)) || !taken.insert(id.clone()) {
            if arrival.artifact.record().unknown.iter().any(|value| value.key == "kind") {
                let message = format!("{id} needs a new number, and is of a kind that we lack");
                return Err(Error::new(
                    ErrorCode::NewerFormat,
                    message,
                    "install a newer forgeplan",
                ));
            }
            let kind = match id {
                Id::Numbered(kind, _) => kind,
                Id::Other(_) => arrival.artifact.record().kind.unwrap_or(Kind::Note),
            };
            let to = meta.take(kind)?;
            let path = arrival.artifact.path.clone();
            let title = arrival.artifact.record().title.clone();
            arrival = IncomingArtifact::of(arrival.artifact.renumbered(&to)?);
            adoption.renumbered.push(Renumbered { from: id.to_string(), to, title, path });
        } else if !LedgerPath::of(&arrival.artifact.path).is_some_and(|place| place.suits(&id)) {
            arrival.artifact.path = layout::artifact_path(arrival.artifact.record());
        }
        homes.entry(id).or_insert(arrival.artifact.id().clone());
        adoption.added.push(arrival);
    }

    homes.retain(|id, home| id != home);
    for arrival in &mut adoption.added {
        arrival.follow(&homes)?;
    }
    Ok(Adoption { homes, ..adoption })
}

impl IncomingArtifact {
    pub fn of(artifact: Artifact) -> Self {
        Self { bytes: artifact.document().render().into_bytes(), artifact }
    }

    /// Points its links at the new numbers.
    pub fn follow(&mut self, homes: &BTreeMap<Id, Id>) -> Result<()> {
        let mut artifact = self.artifact.clone();
        let home = |id: &Id| homes.get(id).unwrap_or(id).clone();
        artifact.map_links(|link| Some(Link { target: home(&link.target), ..link.clone() }))?;
        for key in ["parent_epic", "part_of", "superseded_by"] {
            if let Some(home) = artifact.text(key).and_then(|id| homes.get(&id.parse().ok()?)) {
                artifact.set(key, home)?;
            }
        }
        if artifact != self.artifact {
            *self = Self::of(artifact);
        }
        Ok(())
    }
}

/// Whether an arrival is the artifact that has its ID, perhaps edited since, and not a rival for
/// the ID.
pub fn is_same(resident: &Artifact, arrival: &Artifact) -> bool {
    let is_alike = resident.path.eq_ignore_ascii_case(&arrival.path)
        || resident.record().title == arrival.record().title;
    is_alike
        && (resident.text("created_at") == arrival.text("created_at")
            || resident.body() == arrival.body())
}

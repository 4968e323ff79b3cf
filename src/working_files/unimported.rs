//! Finds artifact files under `.forgeplan/` that the ledger never had, such as a ForgePlan
//! workspace. Until they are imported, the ledger could hand out their IDs a second time.

use std::collections::HashSet;

use super::{Workdir, folder};
use crate::ledger::Snapshot;
use crate::model::hint::step;
use crate::model::layout::ROOT;
use crate::model::text::{count, one_line, sample};
use crate::model::{Artifact, Error, ErrorCode, Result};
use crate::operation::context::Context;
use crate::plan::id_collisions::is_same;
use crate::plan::rules::LedgerView;

/// The artifact files in this worktree that forgeplan did not write and that the ledger lacks. Each
/// comes with its path, and with its artifact if that can be parsed.
#[derive(Default)]
pub struct Unimported(Vec<(String, Option<Artifact>)>);

impl Unimported {
    /// Finds the unimported files in the caller's worktree.
    pub fn read(cx: &Context) -> Result<Self> {
        let mut files = Vec::new();
        let Some(workdir) = cx.workdir().filter(Workdir::is_shared_with_others) else {
            return Ok(Self(files));
        };
        let known = cx.peek()?;
        for path in workdir.files_from_elsewhere() {
            if !known.has(&path)? {
                let bytes = folder::read_file(&workdir.file(&path)).ok().flatten();
                let artifact = bytes.and_then(|bytes| Artifact::parse(&path, &bytes).ok());
                files.push((path, artifact));
            }
        }
        Ok(Self(files))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails with a hint to import if the ledger has never had one of these artifacts, under any
    /// path or number.
    pub fn check(&self, snapshot: &Snapshot) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let catalog = snapshot.catalog()?;
        let records = catalog.all().iter().map(|summary| &summary.record);
        let renumbered: HashSet<&String> =
            records.flat_map(|record| &record.renumbered_from).collect();
        let mut names = Vec::new();
        for (path, artifact) in &self.0 {
            let is_known = snapshot.has(path)?
                || renumbered.contains(path)
                || artifact.as_ref().is_some_and(|artifact| has_or_had(snapshot, artifact));
            if !is_known {
                names.push(one_line(path.rsplit('/').next().unwrap_or(path)));
            }
        }
        if names.is_empty() {
            return Ok(());
        }
        let artifacts = count(names.len(), "artifact");
        let message =
            format!("{ROOT}/ has {artifacts} that the ledger never had ({})", sample(&names));
        Err(Error::new(ErrorCode::ImportNeeded, message, step("import").on(ROOT)))
    }
}

/// Whether the ledger has this artifact under its ID, or had it before it was deleted.
fn has_or_had(snapshot: &Snapshot, artifact: &Artifact) -> bool {
    let in_ledger = match snapshot.find(artifact.id()) {
        Ok(None) => snapshot.find_deleted(artifact.id()),
        found => found,
    };
    matches!(in_ledger, Ok(Some(in_ledger)) if is_same(&in_ledger, artifact))
}

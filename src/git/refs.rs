//! Reading and moving refs.

use std::path::PathBuf;

use git2::{ErrorCode, Oid, Repository};

use super::id::ObjectId;
use crate::model::Result;

#[derive(Clone, Copy)]
pub struct Refs<'r>(pub(super) &'r Repository);

/// What came of a compare and swap.
#[derive(Debug, PartialEq)]
pub enum Swap {
    Done,
    /// The ref was not where we had read it.
    Lost,
    /// This lock file is in the way.
    Locked(PathBuf),
}

impl Refs<'_> {
    pub fn tip(self, name: &str) -> Result<Option<ObjectId>> {
        match self.0.refname_to_id(name) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            found => Ok(Some(ObjectId(found?))),
        }
    }

    /// Moves a ref only if it is at `from`, where None means that it must not exist.
    pub fn swap(self, name: &str, from: Option<ObjectId>, to: ObjectId) -> Result<Swap> {
        let expected = from.map_or(Oid::ZERO_SHA1, |id| id.0);
        let Err(error) = self.0.reference_matching(name, to.0, true, expected, "forgeplan") else {
            return Ok(Swap::Done);
        };
        // The ref moved and was packed at once, so its folder was gone before it could be flushed.
        if self.tip(name)? == Some(to) {
            return Ok(Swap::Done);
        }
        match error.code() {
            ErrorCode::Modified | ErrorCode::NotFound => Ok(Swap::Lost),
            ErrorCode::Locked => Ok(Swap::Locked(self.lock_file(name))),
            _ => Err(error.into()),
        }
    }

    /// The file that git makes while it changes this ref.
    pub fn lock_file(self, name: &str) -> PathBuf {
        self.0.commondir().join(format!("{name}.lock"))
    }

    pub fn delete(self, name: &str) -> Result<()> {
        match self.0.find_reference(name) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(()),
            found => Ok(found?.delete()?),
        }
    }

    /// For tidying up, so a ref that cannot be read is left out.
    pub fn starting_with(self, prefix: &str) -> Vec<String> {
        let Ok(mut refs) = self.0.references_glob(&format!("{prefix}*")) else { return Vec::new() };
        refs.names().flatten().map(String::from).collect()
    }

    /// The ref that a symbolic one, such as HEAD, stands for.
    pub fn symbolic_target(self, name: &str) -> Option<String> {
        let reference = self.0.find_reference(name).ok()?;
        Some(reference.symbolic_target().ok()??.to_owned())
    }
}

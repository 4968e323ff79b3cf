//! Reads and moves refs.

use std::path::PathBuf;

use git2::{ObjectFormat, Oid, Repository};

use super::id::ObjectId;
use crate::model::Result;
use crate::sys::Access;
use crate::sys::files::flush_folder;

/// A handle on a repository's refs.
#[derive(Clone, Copy)]
pub struct Refs<'r> {
    pub(super) git: &'r Repository,
    pub(super) has_reftable: bool,
    pub(super) access: Access,
}

/// The result of a compare-and-swap on a ref.
#[derive(Debug, PartialEq)]
pub enum RefSwap {
    Done,
    /// The ref was not where we had read it.
    Lost,
    /// This lock file is in the way.
    Locked(PathBuf),
}

impl Refs<'_> {
    /// Returns the object that a ref points at, or None if there is no such ref.
    pub fn tip(self, name: &str) -> Result<Option<ObjectId>> {
        match self.git.refname_to_id(name) {
            Err(error) if error.code() == git2::ErrorCode::NotFound => Ok(None),
            found => Ok(Some(ObjectId(found?))),
        }
    }

    /// Moves a ref only if it is at `from`, where None means that it must not exist. Once it has
    /// moved, it and the objects written before are on the disk.
    pub fn swap(self, name: &str, from: Option<ObjectId>, to: ObjectId) -> Result<RefSwap> {
        // libgit2 calls `fsync`, which on macOS leaves data in the drive's cache.
        let needs_full_flush = cfg!(target_os = "macos");
        if needs_full_flush {
            self.flush();
        }
        let absent = if to.0.object_format() == ObjectFormat::Sha1 {
            Oid::ZERO_SHA1
        } else {
            Oid::ZERO_SHA256
        };
        let expected = from.map_or(absent, |id| id.0);
        if let Err(error) = self.git.reference_matching(name, to.0, true, expected, "forgeplan") {
            let tip = self.tip(name)?;
            match error.code() {
                // The ref did move, but git packed it at once, so its folder was gone before
                // libgit2 could flush it.
                _ if tip == Some(to) => {}
                git2::ErrorCode::Modified | git2::ErrorCode::NotFound if tip != from => {
                    return Ok(RefSwap::Lost);
                }
                // A reftable says "modified" also when only another ref was.
                git2::ErrorCode::Modified | git2::ErrorCode::Locked => {
                    return Ok(RefSwap::Locked(self.lock_file(name)));
                }
                _ => return Err(error.into()),
            }
        }
        // libgit2 flushes a reftable's files, but not the folder that names them.
        if needs_full_flush || self.has_reftable {
            self.flush();
        }
        self.share(name);
        Ok(RefSwap::Done)
    }

    /// Flushes the folder of the refs to the disk. A failure is only logged.
    fn flush(self) {
        let folder = self.git.commondir().join(if self.has_reftable { "reftable" } else { "refs" });
        if let Err(error) = flush_folder(&folder) {
            tracing::debug!("could not flush {}: {error}", folder.display());
        }
    }

    /// Gives the files of a ref the permissions of `core.sharedRepository`, which libgit2 ignores.
    fn share(self, name: &str) {
        if self.access == Access::Private {
            return;
        }
        let root = self.git.commondir();
        let tables = std::fs::read_dir(root.join("reftable")).into_iter().flatten().flatten();
        let files = [root.join(name), root.join("logs").join(name), root.join("packed-refs")];
        for file in tables.map(|entry| entry.path()).chain(files) {
            self.access.grant(root, &file);
        }
    }

    /// Returns the lock file that git makes while it changes this ref.
    pub fn lock_file(self, name: &str) -> PathBuf {
        self.reftable_lock_file()
            .unwrap_or_else(|| self.git.commondir().join(format!("{name}.lock")))
    }

    /// Returns the one lock file that all refs share in a reftable, or None if refs are files.
    pub fn reftable_lock_file(self) -> Option<PathBuf> {
        self.has_reftable.then(|| self.git.commondir().join("reftable/tables.list.lock"))
    }

    /// Deletes a ref, if it exists.
    pub fn delete(self, name: &str) -> Result<()> {
        match self.git.find_reference(name) {
            Err(error) if error.code() == git2::ErrorCode::NotFound => return Ok(()),
            found => found?.delete()?,
        }
        self.share(name);
        Ok(())
    }

    /// Starts a reflog for the ref, unless it has one. git does that by itself only for branches.
    pub fn keep_log(self, name: &str) -> Result<()> {
        if self.git.reference_has_log(name)? {
            return Ok(());
        }
        if !self.has_reftable {
            return Ok(self.git.reference_ensure_log(name)?);
        }
        // libgit2 cannot start an empty log in a reftable, so this one starts with an entry.
        if let Some(tip) = self.tip(name)? {
            let mut log = self.git.reflog(name)?;
            log.append(tip.0, &self.git.find_commit(tip.0)?.committer(), Some("forgeplan"))?;
            log.write()?;
        }
        Ok(())
    }

    /// Returns the commits that the ref has pointed at, newest first, from its reflog.
    pub fn log(self, name: &str) -> Result<Vec<ObjectId>> {
        let log = self.git.reflog(name)?;
        Ok(log.iter().map(|entry| ObjectId(entry.id_new())).filter(|id| !id.is_zero()).collect())
    }

    /// Returns the names of the refs that start with `prefix`. A ref that cannot be read is left
    /// out, which suits cleaning up.
    pub fn starting_with(self, prefix: &str) -> Vec<String> {
        let Ok(mut refs) = self.git.references_glob(&format!("{prefix}*")) else {
            return Vec::new();
        };
        refs.names().flatten().map(String::from).collect()
    }

    /// Returns the ref that a symbolic one, such as HEAD, stands for.
    pub fn symbolic_target(self, name: &str) -> Option<String> {
        let reference = self.git.find_reference(name).ok()?;
        Some(reference.symbolic_target().ok()??.to_owned())
    }
}

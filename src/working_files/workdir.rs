//! Reads and writes the files of one worktree's `.forgeplan/` folder. For each working file, the
//! git directory keeps a base: the bytes that were last copied out or recorded. A file that differs
//! from its base has edits.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use super::closest_version::same_text;
use super::merge::FileEdit;
use super::{folder, ignore};
use crate::git::{Repo, checkout};
use crate::model::layout::{self, DRAFTS, LedgerPath, ROOT};
use crate::sys::files::{FileSwap, swap_file};
use crate::sys::{Clock, Deadline, FileLock, Silent, StateFolder, replace_file};

/// The longest wait for the lock. It is held for one file at a time, so a longer wait means that
/// its holder is stuck.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// One worktree's working files, with their bases and backups.
pub struct Workdir<'r> {
    repo: &'r Repo,
    root: &'r Path,
    bases: StateFolder,
    pub(super) backups: StateFolder,
    clock: &'r dyn Clock,
    /// How long to wait for the lock. It drops to zero once a wait has timed out.
    lock_timeout: Cell<Duration>,
    tracked: OnceCell<TrackedFiles>,
    staged: OnceCell<TrackedFiles>,
}

/// The files under `.forgeplan/` that git tracks.
pub enum TrackedFiles {
    These(HashSet<String>),
    /// git could not list them, so every file counts as tracked.
    Unknown,
}

impl TrackedFiles {
    /// Lists the tracked files from git's index.
    fn load(repo: &Repo) -> Self {
        checkout::tracked_under(repo, ROOT)
            .map_or(Self::Unknown, |paths| Self::These(paths.into_iter().collect()))
    }

    pub fn contains(&self, path: &str) -> bool {
        match self {
            Self::These(paths) => paths.contains(path),
            Self::Unknown => true,
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::These(paths) if paths.is_empty())
    }
}

/// The result of refreshing one working file.
#[derive(Clone, Copy, PartialEq)]
pub enum RefreshOutcome {
    Current,
    Replaced,
    /// The file has unrecorded edits, so it was left alone.
    Edited,
    /// The code's branch tracks the file, so it was left alone.
    Tracked,
}

impl<'r> Workdir<'r> {
    /// Opens the working files of a repository's worktree. Returns `None` for a bare repository.
    pub fn open(repo: &'r Repo, clock: &'r dyn Clock, timeout: Duration) -> Option<Self> {
        let bases = repo.worktree_state().subfolder("copies");
        Some(Self {
            repo,
            root: repo.worktree()?,
            bases,
            backups: repo.worktree_state().subfolder("unrecorded"),
            clock,
            lock_timeout: Cell::new(timeout.min(LONGEST_WAIT)),
            tracked: OnceCell::new(),
            staged: OnceCell::new(),
        })
    }

    /// Returns the place on disk of a ledger path.
    pub fn file(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// Returns the files under `.forgeplan/` that git tracks. forgeplan neither reads nor writes
    /// those.
    pub fn tracked(&self) -> &TrackedFiles {
        self.tracked.get_or_init(|| {
            // git's index can be large, so it is read only if it may list this folder.
            let may_be_tracked =
                ignore::was_there_before(&self.file(ROOT)) || checkout::head_has(self.repo, ROOT);
            if may_be_tracked {
                TrackedFiles::load(self.repo)
            } else {
                TrackedFiles::These(HashSet::new())
            }
        })
    }

    /// Takes the lock under which a working file and its base change together.
    pub(super) fn lock(&self) -> io::Result<FileLock> {
        let deadline = Deadline::after(self.lock_timeout.get(), self.clock);
        let lock = self.bases.lock("lock", &deadline, &Silent);
        lock.inspect_err(|_| self.lock_timeout.set(Duration::ZERO)).map_err(io::Error::other)
    }

    /// Returns the bytes that were last copied out to a working file, or last recorded from it.
    pub fn base(&self, path: &str) -> Option<Vec<u8>> {
        fs::read(self.bases.path(path)).ok()
    }

    /// Returns a working file as it was when it was last recorded. An editor may still have that
    /// version open.
    pub fn last_save(&self, path: &str) -> Option<Vec<u8>> {
        self.bases.subfolder("saved").read(path)
    }

    /// Notes that an edit is now in the ledger: it becomes the file's base, and its backup is
    /// dropped.
    pub fn note_recorded(&self, edit: &FileEdit) -> io::Result<()> {
        self.bases.subfolder("saved").write(&edit.path, &edit.bytes)?;
        self.set_base(&edit.path, &edit.bytes)?;
        let _lock = self.lock()?;
        match self.backups.read(&edit.path) {
            Some(spare) if spare == edit.bytes => self.drop_backup(&edit.path),
            _ => Ok(()),
        }
    }

    /// Whether a working file exists and differs from its base. This reads nothing from the ledger,
    /// so it is quick over many files, but only `edit` can tell for sure.
    pub fn may_be_edited(&self, path: &str) -> bool {
        let _ = self.restore_from_backup(path);
        let Ok(Some(bytes)) = folder::read_file(&self.file(path)) else { return false };
        !self.base(path).is_some_and(|base| same_text(&base, &bytes))
    }

    /// Returns the unrecorded edits in the working file at `path`, whose bytes in the ledger are
    /// `stored`.
    pub fn unrecorded_edit(&self, path: &str, stored: &[u8]) -> io::Result<Option<FileEdit>> {
        let _ = self.restore_from_backup(path);
        let _lock = self.lock().ok();
        if self.tracked().contains(path) {
            return Ok(None);
        }
        let Some(bytes) = folder::read_file(&self.file(path))? else { return Ok(None) };
        let base = self.base(path);
        let unchanged =
            same_text(&bytes, stored) || base.as_ref().is_some_and(|base| same_text(base, &bytes));
        Ok((!unchanged).then(|| FileEdit { path: path.to_owned(), base, bytes }))
    }

    /// Sets a working file's base to bytes that are in the ledger. A file that still holds just
    /// these bytes may then be replaced.
    pub fn set_base(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let _lock = self.lock()?;
        self.bases.write(path, bytes)
    }

    /// Notes that an import has read these bytes for `path`. If the file there has just them, they
    /// become its base, so that it does not count as edited.
    pub fn note_imported(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let present = folder::read_file(&self.file(path))?;
        let is_that_file = present.is_some_and(|present| same_text(&present, bytes));
        if is_that_file { self.set_base(path, bytes) } else { Ok(()) }
    }

    /// Writes the ledger's bytes to a working file, or removes the file if there are none, unless
    /// that would lose an edit. A claim's file is only for reading, so it is always overwritten.
    pub fn refresh(&self, path: &str, stored: Option<&[u8]>) -> io::Result<RefreshOutcome> {
        let Some(place @ (LedgerPath::Claim(_) | LedgerPath::Artifact { .. })) =
            LedgerPath::parse(path)
        else {
            return Ok(RefreshOutcome::Current);
        };
        let file = self.file(path);
        if self.tracked().contains(path) {
            // Giving the file a base makes it a normal working file once git stops tracking it.
            if let Some(stored) =
                stored.filter(|stored| fs::read(&file).is_ok_and(|bytes| same_text(&bytes, stored)))
            {
                self.set_base(path, stored)?;
            }
            return Ok(RefreshOutcome::Tracked);
        }
        if let Some(link) = file.ancestors().skip(1).take(2).find(|folder| folder.is_symlink()) {
            return Err(io::Error::other(format!("{} is a symbolic link", link.display())));
        }
        self.restore_from_backup(path)?;
        let _lock = self.lock()?;
        let present = folder::read_file(&file)?;
        let base = self.base(path);
        let holds = |bytes: Option<&[u8]>| {
            present.as_ref().zip(bytes).is_some_and(|(a, b)| same_text(a, b))
        };
        let is_current = holds(stored) || (present.is_none() && stored.is_none());
        let is_claim = matches!(place, LedgerPath::Claim(_));
        if !is_current && !is_claim && present.is_some() && !holds(base.as_deref()) {
            return Ok(RefreshOutcome::Edited);
        }
        let is_staged = || self.staged.get_or_init(|| TrackedFiles::load(self.repo)).contains(path);
        if !is_current && !is_claim && present.is_some() && is_staged() {
            return Ok(RefreshOutcome::Tracked);
        }
        if !is_current {
            if present.is_none() {
                self.ignore(path)?;
            }
            if is_claim {
                write_or_remove(&file, stored)?;
            } else if swap_file(&file, present.as_deref(), stored)? == FileSwap::Refused {
                return Ok(RefreshOutcome::Edited);
            }
        }
        if !is_claim && base.as_deref() != stored {
            write_or_remove(&self.bases.path(path), stored)?;
            self.bases.share(path);
        }
        Ok(if is_current { RefreshOutcome::Current } else { RefreshOutcome::Replaced })
    }

    /// Writes a file that never changes in the ledger, such as a picture, unless it exists. An
    /// existing file is kept, since someone may have changed it by hand.
    pub fn add_if_absent(
        &self,
        path: &str,
        stored: impl FnOnce() -> Option<Vec<u8>>,
    ) -> io::Result<()> {
        let file = self.file(path);
        let is_taken = file.symlink_metadata().is_ok()
            || file.ancestors().skip(1).take(2).any(Path::is_symlink);
        let Some(bytes) = (!is_taken).then(stored).flatten() else { return Ok(()) };
        self.ignore(path)?;
        replace_file(&file, &bytes)
    }

    /// Makes git ignore a path that we are about to write. A `.forgeplan/` folder that we made
    /// ignores all of itself. In a folder that was there before, only our own paths are ignored.
    pub fn ignore(&self, path: &str) -> io::Result<()> {
        let root = self.file(ROOT);
        if ignore::is_ours(&root) {
            Ok(())
        } else if self.is_shared_with_others() {
            ignore::exclude(self.repo, path)
        } else {
            ignore::make_ours(&root)
        }
    }

    /// Returns the paths of the artifacts that have been copied out to this worktree, and still
    /// have a base.
    pub fn paths_with_base(&self) -> Vec<String> {
        folder::files_in(&self.bases.path(ROOT))
    }

    /// Returns the paths of the claim files in this worktree.
    pub fn claim_copies(&self) -> Vec<String> {
        let mut paths = folder::files_in(&self.file(ROOT));
        paths.retain(|path| matches!(LedgerPath::parse(path), Some(LedgerPath::Claim(_))));
        paths
    }

    /// Whether `.forgeplan/` was made by someone else, or has files that git tracks.
    pub fn is_shared_with_others(&self) -> bool {
        ignore::was_there_before(&self.file(ROOT)) || !self.tracked().is_empty()
    }

    /// Returns the paths of the artifact files in `.forgeplan/` that forgeplan did not write.
    pub fn files_from_elsewhere(&self) -> Vec<String> {
        let mut paths = folder::files_in(&self.file(ROOT));
        paths.retain(|path| {
            !path.starts_with(&layout::path(DRAFTS, ""))
                && !self.bases.path(path).exists()
                && folder::is_artifact(&self.file(path), path)
        });
        paths
    }
}

/// Writes a file, or removes it if there are no bytes.
fn write_or_remove(file: &Path, bytes: Option<&[u8]>) -> io::Result<()> {
    match bytes {
        Some(bytes) => replace_file(file, bytes),
        None => fs::remove_file(file),
    }
}

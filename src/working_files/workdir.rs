//! Reading and refreshing the copies. Beside each, in the git directory, is its base: the bytes
//! that were last copied out or recorded.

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
use crate::sys::files::{Swap, swap_file};
use crate::sys::{Clock, Deadline, FileLock, Silent, StateFolder, replace_file};

/// The lock is held for one file at a time, so a longer wait means that its holder is stuck.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

pub struct Workdir<'r> {
    repo: &'r Repo,
    top: &'r Path,
    bases: StateFolder,
    pub(super) spares: StateFolder,
    clock: &'r dyn Clock,
    /// How long to wait for the lock. It is nothing once a wait has been in vain.
    patience: Cell<Duration>,
    tracked: OnceCell<Tracked>,
    staged: OnceCell<Tracked>,
}

/// The files under `.forgeplan/` that git tracks.
pub enum Tracked {
    These(HashSet<String>),
    /// git could not say, so any file may be.
    Unknown,
}

impl Tracked {
    fn ask(repo: &Repo) -> Self {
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

/// What became of a copy that was to be refreshed.
#[derive(Clone, Copy, PartialEq)]
pub enum RefreshOutcome {
    Current,
    Replaced,
    Edited,
    /// The code branch tracks the file, so it is not ours.
    Tracked,
}

impl<'r> Workdir<'r> {
    /// None in a bare repository.
    pub fn of(repo: &'r Repo, clock: &'r dyn Clock, timeout: Duration) -> Option<Self> {
        let bases = repo.worktree_state().subfolder("copies");
        Some(Self {
            repo,
            top: repo.worktree()?,
            bases,
            spares: repo.worktree_state().subfolder("unrecorded"),
            clock,
            patience: Cell::new(timeout.min(LONGEST_WAIT)),
            tracked: OnceCell::new(),
            staged: OnceCell::new(),
        })
    }

    pub fn file(&self, path: &str) -> PathBuf {
        self.top.join(path)
    }

    pub fn tracked(&self) -> &Tracked {
        self.tracked.get_or_init(|| {
            // The index can be large, so it is read only where it may have the folder.
            let may_be_tracked =
                ignore::was_there_before(&self.file(ROOT)) || checkout::head_has(self.repo, ROOT);
            if may_be_tracked { Tracked::ask(self.repo) } else { Tracked::These(HashSet::new()) }
        })
    }

    /// Keeps a file and its base in step.
    pub(super) fn lock(&self) -> io::Result<FileLock> {
        let deadline = Deadline::after(self.patience.get(), self.clock);
        let lock = self.bases.lock("lock", &deadline, &Silent);
        lock.inspect_err(|_| self.patience.set(Duration::ZERO)).map_err(io::Error::other)
    }

    pub fn base(&self, path: &str) -> Option<Vec<u8>> {
        fs::read(self.bases.path(path)).ok()
    }

    /// The file as it was when it was last recorded. An editor may still have that open.
    pub fn last_save(&self, path: &str) -> Option<Vec<u8>> {
        self.bases.subfolder("saved").read(path)
    }

    pub fn note_recorded(&self, edit: &FileEdit) -> io::Result<()> {
        self.bases.subfolder("saved").write(&edit.path, &edit.bytes)?;
        self.settle(&edit.path, &edit.bytes)?;
        let _lock = self.lock()?;
        match self.spares.read(&edit.path) {
            Some(spare) if spare == edit.bytes => self.drop_spare(&edit.path),
            _ => Ok(()),
        }
    }

    /// False for a file that is absent or equals its base. It needs nothing from the
    /// ledger, so it is quick over many files; only `edit` can tell for sure.
    pub fn may_be_edited(&self, path: &str) -> bool {
        let _ = self.recover(path);
        let Ok(Some(bytes)) = folder::read_file(&self.file(path)) else { return false };
        !self.base(path).is_some_and(|base| same_text(&base, &bytes))
    }

    /// The unrecorded edits to a file whose bytes in the ledger are `stored`.
    pub fn edit(&self, path: &str, stored: &[u8]) -> io::Result<Option<FileEdit>> {
        let _ = self.recover(path);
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

    /// Notes that these bytes are in the ledger, so that a file that still holds them may be
    /// replaced.
    pub fn settle(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let _lock = self.lock()?;
        self.bases.write(path, bytes)
    }

    /// Makes a copy hold the ledger's bytes, or with none removes it, unless that would lose an
    /// edit.
    pub fn refresh(&self, path: &str, stored: Option<&[u8]>) -> io::Result<RefreshOutcome> {
        let Some(place @ (LedgerPath::Claim(_) | LedgerPath::Artifact { .. })) =
            LedgerPath::of(path)
        else {
            return Ok(RefreshOutcome::Current);
        };
        let file = self.file(path);
        if self.tracked().contains(path) {
            // With a base, it is a copy like any other from the day that git lets go of it.
            if let Some(stored) =
                stored.filter(|stored| fs::read(&file).is_ok_and(|bytes| same_text(&bytes, stored)))
            {
                self.settle(path, stored)?;
            }
            return Ok(RefreshOutcome::Tracked);
        }
        if let Some(link) = file.ancestors().skip(1).take(2).find(|folder| folder.is_symlink()) {
            return Err(io::Error::other(format!("{} is a symbolic link", link.display())));
        }
        self.recover(path)?;
        let _lock = self.lock()?;
        let present = folder::read_file(&file)?;
        let base = self.base(path);
        let holds = |bytes: Option<&[u8]>| {
            present.as_ref().zip(bytes).is_some_and(|(a, b)| same_text(a, b))
        };
        let is_current = holds(stored) || (present.is_none() && stored.is_none());
        let is_output = matches!(place, LedgerPath::Claim(_));
        if !is_current && !is_output && present.is_some() && !holds(base.as_deref()) {
            return Ok(RefreshOutcome::Edited);
        }
        let is_staged = || self.staged.get_or_init(|| Tracked::ask(self.repo)).contains(path);
        if !is_current && !is_output && present.is_some() && is_staged() {
            return Ok(RefreshOutcome::Tracked);
        }
        if !is_current {
            if present.is_none() {
                self.ignore(path)?;
            }
            if is_output {
                put(&file, stored)?;
            } else if swap_file(&file, present.as_deref(), stored)? == Swap::Refused {
                return Ok(RefreshOutcome::Edited);
            }
        }
        if !is_output && base.as_deref() != stored {
            put(&self.bases.path(path), stored)?;
            self.bases.share(path);
        }
        Ok(if is_current { RefreshOutcome::Current } else { RefreshOutcome::Replaced })
    }

    /// For a file that never changes in the ledger. One that is there may have been changed by hand.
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

    /// A folder of our own ignores itself. In somebody else's, only the paths that we write are
    /// ignored.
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

    /// The paths of the artifacts that were copied out here, and still have a base.
    pub fn copied(&self) -> Vec<String> {
        folder::files_in(&self.bases.path(ROOT))
    }

    /// The claim files that lie in the worktree.
    pub fn claim_copies(&self) -> Vec<String> {
        let mut paths = folder::files_in(&self.file(ROOT));
        paths.retain(|path| matches!(LedgerPath::of(path), Some(LedgerPath::Claim(_))));
        paths
    }

    /// Whether `.forgeplan/` came from elsewhere, or has files that the code tracks.
    pub fn is_shared_with_others(&self) -> bool {
        ignore::was_there_before(&self.file(ROOT)) || !self.tracked().is_empty()
    }

    /// Artifact files that forgeplan did not put here.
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

fn put(file: &Path, bytes: Option<&[u8]>) -> io::Result<()> {
    match bytes {
        Some(bytes) => replace_file(file, bytes),
        None => fs::remove_file(file),
    }
}

//! Sets libgit2 up, and converts its errors to ours.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use super::failure::GitFailure;
use crate::model::hint::step;
use crate::model::{Error, ErrorCode, Result};

static FLUSHES_TO_DISK: AtomicBool = AtomicBool::new(true);

/// Whether writes wait until their data is on the disk, as a write that reports success must.
pub(super) fn flushes_to_disk() -> bool {
    FLUSHES_TO_DISK.load(Ordering::Relaxed)
}

/// Stops this process from flushing its writes. It is for the simulation, which has no power cuts,
/// and must be called before the first repository is opened.
pub fn stop_flushing_to_disk() {
    FLUSHES_TO_DISK.store(false, Ordering::Relaxed);
}

/// Sets libgit2's global options, the first time that it is called. Call it before opening a
/// repository.
pub fn configure() {
    static ONCE: Once = Once::new();
    // SAFETY: these set libgit2's globals, and `Once` holds back every thread that would use it.
    ONCE.call_once(|| unsafe {
        // git checked the objects when it received them; checking again doubles the time of a read.
        git2::opts::strict_hash_verification(false);
        git2::opts::strict_object_creation(false);
        let _ = git2::opts::set_cache_max_size(8 << 20);
        // Commits are not cached: a walk reads each once, and with a full cache it spends a third
        // of its time making room.
        let _ = git2::opts::set_cache_object_limit(git2::ObjectType::Commit, 0);
        // By default whole packs are mapped, and a walk of the history then keeps them resident.
        let _ = git2::opts::set_mwindow_size(4 << 20);
        let _ = git2::opts::set_mwindow_mapped_limit(24 << 20);
        // We ask git whether it trusts a repository, since libgit2 knows only some of the settings
        // that decide that.
        let _ = git2::opts::set_verify_owner_validation(false);
        let _ = git2::opts::set_extensions(&["partialclone"]);
        // libgit2 ignores `core.fsync`.
        let fsync = libgit2_sys::GIT_OPT_ENABLE_FSYNC_GITDIR as std::ffi::c_int;
        libgit2_sys::git_libgit2_opts(fsync, std::ffi::c_int::from(flushes_to_disk()));
    });
}

/// Runs `write`, and retries it a few times if it fails with a storage error. `git gc` and
/// `pack-refs` remove empty folders, at times between libgit2's making one and using it.
pub fn retry_during_gc<T>(write: impl Fn() -> Result<T>) -> Result<T> {
    for _ in 0..8 {
        match write() {
            Err(error) if error.code == ErrorCode::StorageFailed => {
                tracing::debug!("trying again, in case git gc was the cause: {error}");
            }
            result => return result,
        }
    }
    write()
}

/// libgit2's failures are those of the disk or of a damaged repository.
impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        let message = format!("could not use the repository: {}", error.message());
        let fault = GitFailure::from_message(error.message().into()).disk_fault();
        let failed = Error::storage_failed(message).on_disk(fault);
        let is_missing = error.code() == git2::ErrorCode::NotFound;
        let failed = if is_missing { failed.fix(step("doctor").flag("fix")) } else { failed };
        failed.caused_by(error)
    }
}

//! Sets the permissions of the files that we create, for a repository that several users share.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The permissions that new files get, as git's `core.sharedRepository` says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// The umask decides.
    Private,
    /// These permission bits are added to those that the umask gives.
    AtLeast(u32),
    /// These permission bits replace those that the umask gives.
    Exactly(u32),
}

impl Access {
    /// Applies these permissions to `path` and to each folder between it and `root`. Failures are
    /// ignored: a file that another user made is not ours to change, and is right already.
    pub fn grant(self, root: &Path, path: &Path) {
        if self == Self::Private {
            return;
        }
        for path in path.ancestors().take_while(|path| *path != root && path.starts_with(root)) {
            let Ok(metadata) = fs::metadata(path) else { continue };
            let old = metadata.permissions().mode() & 0o7777;
            let new = self.mode(old, metadata.is_dir());
            if new != old {
                let _ = fs::set_permissions(path, Permissions::from_mode(new));
            }
        }
    }

    /// Returns the mode that a file or folder should have, given its current mode `old`. A
    /// read-only file stays read-only.
    fn mode(self, old: u32, is_folder: bool) -> u32 {
        const SET_GROUP: u32 = 0o2000;
        let (kept, mut added) = match self {
            Self::Private => return old,
            Self::AtLeast(bits) => (old, bits),
            Self::Exactly(bits) => (old & !0o777, bits),
        };
        if old & 0o200 == 0 {
            added &= !0o222;
        }
        let mode = kept | added;
        if !is_folder {
            return mode;
        }
        // Whoever may read a folder may enter it, and what is made in it keeps its group.
        let search_bits = (mode & 0o444) >> 2;
        let set_group_bit = if mode & 0o060 != 0 { SET_GROUP } else { 0 };
        mode | search_bits | set_group_bit
    }
}

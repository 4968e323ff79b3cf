//! Keeps new objects in memory, and writes them to the disk together. libgit2 would flush each in
//! turn, and a disk takes about as long for many flushes at once as for one.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::{Oid, Repository};

use super::id::ObjectId;
use crate::model::{Error, Result};
use crate::sys::Access;

/// More objects than this are stored as one pack.
const MOST_LOOSE: usize = 32;

/// The objects that were written, and are not on the disk yet.
#[derive(Default)]
pub(super) struct Staged(RefCell<BTreeSet<Oid>>);

impl Staged {
    /// Makes libgit2 keep every new object of this repository in memory from here on.
    pub fn begin(git: &Repository) -> Result<Self> {
        const AHEAD_OF_THE_DISK: i32 = 1000;
        git.odb()?.add_new_mempack_backend(AHEAD_OF_THE_DISK)?;
        Ok(Self::default())
    }

    /// Records that an object was written, so that `store` puts it on the disk.
    pub fn add(&self, id: Oid) -> ObjectId {
        self.0.borrow_mut().insert(id);
        ObjectId(id)
    }

    pub fn ids(&self) -> Vec<ObjectId> {
        self.0.borrow().iter().copied().map(ObjectId).collect()
    }

    /// Writes the staged objects to the disk, as loose files or as one pack. After a failure, they
    /// are still staged.
    pub fn store(&self, git: &Repository, git_dir: &Path, access: Access) -> Result<()> {
        let ids = self.ids();
        let objects = git_dir.join("objects");
        let files = if ids.len() > MOST_LOOSE {
            let name = write_pack(git, &ids, &objects.join("pack"))?;
            ["pack", "idx"].map(|end| objects.join(format!("pack/pack-{name}.{end}"))).into()
        } else {
            store_loose(git, &ids, &objects)?
        };
        // libgit2 ignores `core.sharedRepository`.
        for file in files {
            access.grant(git_dir, &file);
        }
        self.0.take();
        Ok(())
    }
}

/// Writes the objects as a pack in `folder`, and returns the pack's name.
pub(super) fn write_pack(git: &Repository, ids: &[ObjectId], folder: &Path) -> Result<String> {
    let mut builder = git.packbuilder()?;
    for id in ids {
        builder.insert_object(id.0, None)?;
    }
    fs::create_dir_all(folder).map_err(|error| Error::storage("store a pack", error))?;
    builder.write(folder, 0)?;
    Ok(builder.name()?.unwrap_or_default().to_owned())
}

/// Writes each object that has no loose file yet to one, all in parallel. Returns the paths of the
/// new files.
fn store_loose(git: &Repository, ids: &[ObjectId], objects: &Path) -> Result<Vec<PathBuf>> {
    let odb = git.odb()?;
    let fail = |error| Error::storage("store a commit", error);
    // One encoder serves all objects, since setting it up takes longer than a small object does.
    let mut new_files = Vec::new();
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    for id in ids {
        let hex = id.to_string();
        let file = objects.join(&hex[..2]).join(&hex[2..]);
        if !file.exists() {
            let object = odb.read(id.0)?;
            write!(encoder, "{} {}\0", object.kind(), object.len()).map_err(fail)?;
            encoder.write_all(object.data()).map_err(fail)?;
            new_files.push((file, encoder.reset(Vec::new()).map_err(fail)?));
        }
    }
    let stored = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (file, bytes) in &new_files {
            threads
                .push(std::thread::Builder::new().spawn_scoped(scope, || store_file(file, bytes))?);
        }
        let panicked = |_| io::Error::other("a thread panicked");
        threads.into_iter().try_for_each(|thread| thread.join().map_err(panicked)?)
    });
    stored.map_err(fail)?;
    Ok(new_files.into_iter().map(|(file, _)| file).collect())
}

/// Writes and flushes one loose object. The file gets its name only once it is whole, since git
/// trusts any file that has one.
fn store_file(path: &Path, compressed: &[u8]) -> io::Result<()> {
    const READ_ONLY: u32 = 0o444;
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // `git gc` clears away what a crash leaves under such a name.
    let draft = folder.join(format!("tmp_obj_{}", uuid::Uuid::new_v4().simple()));
    let write = || {
        let mut file =
            OpenOptions::new().write(true).create_new(true).mode(READ_ONLY).open(&draft)?;
        file.write_all(compressed)?;
        flush(file)?;
        fs::rename(&draft, path)
    };
    write().inspect_err(|_| _ = fs::remove_file(&draft))?;
    flush(File::open(folder)?)
}

/// Flushes a file with a plain `fsync`. The full flush of macOS is made once for all files, when
/// the ref moves.
fn flush(file: File) -> io::Result<()> {
    if super::libgit2::flushes_to_disk() { Ok(rustix::fs::fsync(file)?) } else { Ok(()) }
}

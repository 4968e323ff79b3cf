//! Keeps new objects safe from a running `git gc`. With `--prune=now` it deletes every object that
//! no ref led to when it looked, which includes those of a write that is under way.

use std::fs;

use super::id::ObjectId;
use super::libgit2::retry_during_gc;
use super::program;
use super::repo::Repo;
use super::staging::write_pack;
use crate::model::{Error, Result};
use crate::sys::host;

/// The state folder that has an empty file for each pack that we keep from gc.
const KEPT: &str = "kept-packs";

/// Writes the staged objects to the disk. If a gc is running, they are also copied into a pack that
/// it cannot prune.
pub fn store_objects(repo: &Repo) -> Result<()> {
    let objects = repo.staged.ids();
    retry_during_gc(|| {
        let was_running = is_running(repo);
        repo.objects().store()?;
        if was_running || is_running(repo) {
            return protect(repo, &objects);
        }
        release_packs(repo);
        Ok(())
    })
}

/// Whether a `git gc` is running in this repository, as its `gc.pid` file says.
fn is_running(repo: &Repo) -> bool {
    let text = fs::read_to_string(repo.common_dir().join("gc.pid")).unwrap_or_default();
    let process = text.split(' ').next().and_then(|process| process.parse().ok());
    process.is_some_and(host::is_alive)
}

/// Copies new objects into a pack with a `.keep` file, which gc leaves alone.
fn protect(repo: &Repo, objects: &[ObjectId]) -> Result<()> {
    let state = repo.shared_state();
    let scratch = format!("pack-{}", uuid::Uuid::new_v4().simple());
    let fail = |error| Error::storage("keep new objects from git gc", error);
    state.write(&format!("{scratch}/keep"), b"forgeplan\n").map_err(fail)?;
    let moved = write_pack(&repo.git, objects, &state.path(&scratch)).and_then(|name| {
        state.write(&format!("{KEPT}/{name}"), b"").map_err(fail)?;
        let pack_file =
            |folder: std::path::PathBuf, extension| folder.join(format!("pack-{name}.{extension}"));
        let packs = repo.common_dir().join("objects/pack");
        // git sees a pack once it has its index, so that goes last.
        fs::rename(state.path(&scratch).join("keep"), pack_file(packs.clone(), "keep"))
            .map_err(fail)?;
        for extension in ["pack", "idx"] {
            state.share(&format!("{scratch}/pack-{name}.{extension}"));
            fs::rename(
                pack_file(state.path(&scratch), extension),
                pack_file(packs.clone(), extension),
            )
            .map_err(fail)?;
        }
        Ok(())
    });
    let _ = fs::remove_dir_all(state.path(&scratch));
    moved
}

/// Removes the `.keep` files that `protect` made, so that gc may repack those packs. Call it when
/// no gc runs, and refs lead to what the packs hold.
fn release_packs(repo: &Repo) {
    let packs = repo.common_dir().join("objects/pack");
    for entry in fs::read_dir(repo.shared_state().path(KEPT)).into_iter().flatten().flatten() {
        let _ = fs::remove_file(packs.join(format!("pack-{}.keep", entry.file_name().display())));
        let _ = fs::remove_file(entry.path());
    }
}

/// Has git pack the repository if its own thresholds say so, and does not wait.
pub fn start_maintenance(repo: &Repo) {
    if repo.config().flag("maintenance.auto") != Some(false) {
        program::start_detached(repo.command().args(["maintenance", "run", "--auto", "--quiet"]));
    }
}

//! What is derived from every artifact, cached by folder. A row is keyed by its blob's ID, so only
//! changed files are read again. The files are safe to delete, and ignored if they are damaged.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use git2::{Oid, Tree};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::snapshot::{Object, Snapshot, name_of, stray};
use crate::model::layout::{self, CLAIMS, META, ROOT};
use crate::model::text::one_line;
use crate::model::{Artifact, Kind, Result};
use crate::plan::{Broken, Catalog, Summary, search};
use crate::sys::replace_file;

/// Raise the number when a derived type, or how it is derived, changes within a version.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-1");

const OID_BYTES: usize = 20;

pub(super) trait Derived: Serialize + DeserializeOwned {
    const NAME: &str;
    fn derive(artifact: &Artifact) -> Self;
}

impl Derived for Summary {
    const NAME: &str = "summary";

    fn derive(artifact: &Artifact) -> Self {
        Self::of(artifact)
    }
}

impl Derived for search::Text {
    const NAME: &str = "text";

    fn derive(artifact: &Artifact) -> Self {
        Self::of(artifact)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Row<T> {
    pub key: Key,
    pub value: Result<T, String>,
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Key {
    pub blob: [u8; OID_BYTES],
    mode: i32,
    pub name: String,
}

impl Snapshot<'_> {
    pub fn catalog(&self) -> Result<Catalog> {
        let folders = self.artifact_folders();
        let (summaries, mut broken) = self.derive(&folders)?;
        let top = self.commit.as_ref().map(git2::Commit::tree).transpose()?;
        let outside = top.iter().flatten().map(|entry| name_of(&entry)).filter(|name| name != ROOT);
        let inside = (self.root.iter().flatten().map(|entry| name_of(&entry)))
            .filter(|name| name != CLAIMS && !folders.contains(name))
            .map(|name| format!("{ROOT}/{name}"));
        broken.extend(outside.chain(inside).filter(|path| path != META).map(|path| stray(&path)));
        Ok(Catalog::new(summaries, broken))
    }

    pub fn summaries_of(&self, kind: Kind) -> Result<Vec<Summary>> {
        Ok(self.derive(&[kind.folder().to_owned()])?.0)
    }

    pub fn search_texts(&self) -> Result<Vec<search::Text>> {
        Ok(self.derive(&self.artifact_folders())?.0)
    }

    fn derive<T: Derived>(&self, folders: &[String]) -> Result<(Vec<T>, Vec<Broken>)> {
        let (mut values, mut broken) = (Vec::new(), Vec::new());
        for folder in folders {
            let rows = self.rows::<T>(folder)?;
            values.reserve(rows.len());
            for Row { key, value } in rows {
                match value {
                    Ok(value) => values.push(value),
                    Err(reason) => broken
                        .push(Broken { path: one_line(&layout::path(folder, &key.name)), reason }),
                }
            }
        }
        Ok((values, broken))
    }

    pub(super) fn index_file(&self, table: &str, folder: &str) -> PathBuf {
        self.ledger.repo.shared_state().join("index").join(table).join(folder)
    }

    pub(super) fn rows<T: Derived>(&self, folder: &str) -> Result<Vec<Row<T>>> {
        let Some(entry) = self.root.as_ref().and_then(|root| root.get_name(folder)) else {
            return Ok(Vec::new());
        };
        let path = self.index_file(T::NAME, folder);
        let saved = load(&path, None)
            .and_then(|(tree, bytes)| Some((tree, postcard::from_bytes(&bytes).ok()?)));
        let known = match saved {
            Some((tree, rows)) if tree == entry.id() => return Ok(rows),
            saved => saved.map(|(_, rows)| rows).unwrap_or_default(),
        };
        let Some(tree) = self.folder(folder)? else { return Ok(Vec::new()) };
        let rows = self.update(folder, &tree, known)?;
        postcard::to_stdvec(&rows).iter().for_each(|bytes| save(&path, tree.id(), bytes));
        Ok(rows)
    }

    fn update<T: Derived>(
        &self,
        folder: &str,
        tree: &Tree,
        known: Vec<Row<T>>,
    ) -> Result<Vec<Row<T>>> {
        let mut known: HashMap<_, _> = known.into_iter().map(|row| (row.key, row.value)).collect();
        let mut rows = Vec::with_capacity(tree.len());
        for entry in tree {
            let blob = entry.id().as_bytes().try_into().unwrap_or_default();
            let key = Key { blob, mode: entry.filemode(), name: name_of(&entry) };
            let value = match known.remove(&key) {
                Some(value) => value,
                None => {
                    self.ledger.progress.advanced("indexing", rows.len() as u64, tree.len() as u64);
                    let stored =
                        self.read_artifact(&layout::path(folder, &key.name), Object::of(&entry))?;
                    stored.map(|stored| T::derive(&stored.artifact))
                }
            };
            rows.push(Row { key, value });
        }
        Ok(rows)
    }
}

fn checksum(tree: Oid, payload: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    [VERSION.as_bytes(), tree.as_bytes(), payload].iter().for_each(|bytes| hasher.update(bytes));
    hasher.finalize().to_le_bytes()
}

/// The tree that a file was derived from, and its payload. With `only`, another tree's is not read.
pub(super) fn load(path: &Path, only: Option<Oid>) -> Option<(Oid, Vec<u8>)> {
    let (mut file, mut head, mut payload) =
        (File::open(path).ok()?, [0; OID_BYTES + 4], Vec::new());
    file.read_exact(&mut head).ok()?;
    let tree = Oid::from_bytes(&head[..OID_BYTES])
        .ok()
        .filter(|tree| only.is_none_or(|only| only == *tree))?;
    file.read_to_end(&mut payload).ok()?;
    (checksum(tree, &payload) == head[OID_BYTES..]).then_some((tree, payload))
}

/// A reader that cannot write here is only slower.
pub(super) fn save(path: &Path, tree: Oid, payload: &[u8]) {
    let _ = replace_file(path, &[tree.as_bytes(), &checksum(tree, payload), payload].concat());
}

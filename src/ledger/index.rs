//! What is derived from every artifact, cached by folder. A row is keyed by its blob's ID, so only
//! changed files are read again. The files are safe to delete, and ignored if they are damaged.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::folders::Folders;
use super::store::Store;
use crate::git::{Node, ObjectId, Tree};
use crate::model::layout::Place;
use crate::model::text::one_line;
use crate::model::{Readable, Result, layout};
use crate::plan::discussion::Talk;
use crate::plan::html::Opening;
use crate::plan::{Broken, Summary, search};
use crate::sys::StateFolder;

pub trait Derived: Serialize + DeserializeOwned {
    const TABLE: &str;
    /// The inner error says why the file is broken.
    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>>;
}

impl Derived for Summary {
    const TABLE: &str = "summary";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_artifact(path, node)?.map(|stored| Self::of(&stored.artifact)))
    }
}

impl Derived for search::Text {
    const TABLE: &str = "text";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_artifact(path, node)?.map(|stored| Self::of(&stored.artifact)))
    }
}

impl Derived for Opening {
    const TABLE: &str = "opening";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_artifact(path, node)?.map(|stored| Self::of(&stored.artifact)))
    }
}

impl Derived for search::Said {
    const TABLE: &str = "said";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_thread(path, node)?.map(|(id, thread)| Self::of(id, &thread)))
    }
}

impl Derived for Talk {
    const TABLE: &str = "talk";

    fn derive(folders: &Folders, path: &str, node: Node) -> Result<Readable<Self>> {
        Ok(folders.read_thread(path, node)?.map(|(id, thread)| Self::of(id, &thread)))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Row<T> {
    pub name: String,
    pub node: Node,
    /// The error says why the file is broken.
    pub value: Result<T, String>,
}

/// The index, as it applies to one commit.
#[derive(Clone, Copy)]
pub struct Index<'a, 's> {
    pub store: &'s Store,
    pub folders: &'a Folders<'s>,
}

impl Index<'_, '_> {
    /// One value for each readable file in these folders, and the files that are broken.
    pub fn derive<T: Derived>(self, folders: &[String]) -> Result<(Vec<T>, Vec<Broken>)> {
        let mut values = Vec::new();
        let mut broken = Vec::new();
        for folder in folders {
            let rows = self.rows::<T>(folder)?;
            values.reserve(rows.len());
            for Row { name, value, .. } in rows {
                match value {
                    Ok(value) => values.push(value),
                    Err(reason) => {
                        broken
                            .push(Broken { path: one_line(&layout::path(folder, &name)), reason });
                    }
                }
            }
        }
        Ok((values, broken))
    }

    pub fn rows<T: Derived>(self, folder: &str) -> Result<Vec<Row<T>>> {
        let Some(tree_id) = self.folders.id_of(folder) else { return Ok(Vec::new()) };
        let file = self.file(T::TABLE, folder);
        let mut known = Vec::new();
        if let Some((opened, head)) = file.open(tree_id)
            && let Some(payload) = checked_payload(opened, &head)
            && let Ok(rows) = postcard::from_bytes(&payload)
        {
            if head.starts_with(tree_id.as_bytes()) {
                return Ok(rows);
            }
            known = rows;
        }
        let Some(tree) = self.folders.open(folder)? else { return Ok(Vec::new()) };
        let rows = self.update(folder, &tree, known)?;
        if let Ok(payload) = postcard::to_stdvec(&rows) {
            file.write(tree.id(), &payload);
        }
        Ok(rows)
    }

    fn update<T: Derived>(
        self,
        folder: &str,
        tree: &Tree,
        known: Vec<Row<T>>,
    ) -> Result<Vec<Row<T>>> {
        let mut known: HashMap<_, _> =
            known.into_iter().map(|row| ((row.name, row.node), row.value)).collect();
        let mut rows = Vec::with_capacity(tree.size());
        let is_template = |name: &str| {
            folder == layout::TEMPLATES
                && matches!(Place::of(&layout::path(folder, name)), Some(Place::Template(_)))
        };
        for entry in tree.entries().filter(|(name, _)| !is_template(name)) {
            let value = match known.remove(&entry) {
                Some(value) => value,
                None => {
                    self.store.progress.advanced("indexing", rows.len() as u64, tree.size() as u64);
                    T::derive(self.folders, &layout::path(folder, &entry.0), entry.1)?
                }
            };
            let (name, node) = entry;
            rows.push(Row { name, node, value });
        }
        Ok(rows)
    }

    pub fn file(self, table: &str, folder: &str) -> IndexFile {
        IndexFile { state: self.store.own_state(), name: format!("index/{table}/{folder}") }
    }
}

/// Holds the ID of the tree that it was derived from, a checksum, and then its payload.
pub struct IndexFile {
    state: StateFolder,
    name: String,
}

impl IndexFile {
    /// The payload, only if it was derived from this very tree. Another's is not even read.
    pub fn read_current(&self, tree: ObjectId) -> Option<Vec<u8>> {
        let (file, head) = self.open(tree)?;
        if head.starts_with(tree.as_bytes()) { checked_payload(file, &head) } else { None }
    }

    fn open(&self, tree: ObjectId) -> Option<(File, Vec<u8>)> {
        let mut file = File::open(self.state.path(&self.name)).ok()?;
        let mut head = vec![0; tree.as_bytes().len() + CHECKSUM_BYTES];
        file.read_exact(&mut head).ok()?;
        Some((file, head))
    }

    /// A reader that cannot write here is only slower.
    pub fn write(&self, tree: ObjectId, payload: &[u8]) {
        let tree = tree.as_bytes();
        let _ = self.state.write(&self.name, &[tree, &checksum(tree, payload), payload].concat());
    }
}

const CHECKSUM_BYTES: usize = 4;

fn checked_payload(mut file: File, head: &[u8]) -> Option<Vec<u8>> {
    let (tree, expected) = head.split_last_chunk::<CHECKSUM_BYTES>()?;
    let mut payload = Vec::new();
    file.read_to_end(&mut payload).ok()?;
    (checksum(tree, &payload) == *expected).then_some(payload)
}

fn checksum(tree: &[u8], payload: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(tree);
    hasher.update(payload);
    hasher.finalize().to_le_bytes()
}

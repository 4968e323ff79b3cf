//! One file of the index: a row for each file of one folder, in the order of its tree. A row can be
//! found, read or copied without decoding any other.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use crate::git::{Node, ObjectId};
use crate::model::Readable;

type Number = [u8; 4];

/// The tree's ID, and the rows. Then numbers: where each row starts and the last ends; each key's
/// hash with its row, by hash; how many rows, keys and broken rows there are; and a checksum.
pub struct Table {
    bytes: Box<dyn Deref<Target = [u8]>>,
    rows: usize,
    keys: usize,
    broken: usize,
}

#[derive(Clone, Copy)]
pub struct Row<'t> {
    pub name: &'t str,
    pub node: Node,
    /// The hashes by which it can be looked up.
    keys: &'t [u8],
    value: &'t [u8],
    whole: &'t [u8],
}

impl<'t> Row<'t> {
    fn read(whole: &'t [u8]) -> Option<Self> {
        let ((name, node, keys), value) = postcard::take_from_bytes(whole).ok()?;
        Some(Self { name, node, keys, value, whole })
    }

    /// What was derived from the file, or why the file is broken.
    pub fn value<T: Deserialize<'t>>(self) -> Option<Readable<T>> {
        postcard::from_bytes(self.value).ok()
    }

    pub fn sound<T: Deserialize<'t>>(self) -> Option<T> {
        self.value()?.ok()
    }
}

fn hash(bytes: &[u8]) -> Number {
    crc32fast::hash(bytes).to_le_bytes()
}

fn read(number: Number) -> usize {
    u32::from_le_bytes(number) as usize
}

impl Table {
    /// None if the file is missing or damaged. With `only_of`, another tree's is not even checked.
    pub fn open(path: &Path, only_of: Option<ObjectId>) -> Option<Self> {
        // SAFETY: a table is replaced by renaming another over it, and is never changed in place.
        let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        only_of.is_none_or(|tree| bytes.starts_with(tree.as_bytes())).then_some(())?;
        let (checked, checksum) = bytes.split_last_chunk()?;
        (hash(checked) == *checksum).then_some(())?;
        let numbers: &[Number] = checked.as_rchunks().1;
        let [rows, keys, broken] = numbers.last_chunk()?.map(read);
        (rows + 1 + 2 * keys + 3 <= numbers.len()).then(|| Self {
            bytes: Box::new(bytes),
            rows,
            keys,
            broken,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_of(&self, tree: ObjectId) -> bool {
        self.bytes.starts_with(tree.as_bytes())
    }

    pub fn size(&self) -> usize {
        self.rows
    }

    pub fn has_broken(&self) -> bool {
        self.broken > 0
    }

    fn starts_and_keys(&self) -> (&[Number], &[[Number; 2]]) {
        let numbers: &[Number] = self.bytes.as_rchunks().1;
        let (rest, _counts_and_checksum) = numbers.split_at(numbers.len() - 4);
        let (rest, keys) = rest.split_at(rest.len() - 2 * self.keys);
        (&rest[rest.len() - (self.rows + 1)..], keys.as_chunks().0)
    }

    fn row(&self, at: usize) -> Option<Row<'_>> {
        let [start, end] = *self.starts_and_keys().0.get(at..)?.first_chunk()?;
        Row::read(self.bytes.get(read(start)..read(end))?)
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.rows).filter_map(|at| self.row(at))
    }

    /// Every row that has this key, and rarely another.
    pub fn keyed(&self, key: &str) -> impl Iterator<Item = Row<'_>> + use<'_> {
        let wanted = hash(key.as_bytes());
        let keys = self.starts_and_keys().1;
        let from_first = &keys[keys.partition_point(|[hash, _]| read(*hash) < read(wanted))..];
        let found = from_first.iter().take_while(move |[hash, _]| *hash == wanted);
        found.filter_map(|[_, at]| self.row(read(*at)))
    }
}

pub struct Builder {
    bytes: Vec<u8>,
    starts: Vec<usize>,
    keys: Vec<[usize; 2]>,
    broken: usize,
}

impl Builder {
    /// `old` only says how much room to make.
    pub fn of(tree: ObjectId, old: Option<&Table>) -> Self {
        const ROOM_TO_GROW: usize = 16 << 10;
        let mut bytes = Vec::with_capacity(old.map_or(0, |old| old.bytes.len()) + ROOM_TO_GROW);
        bytes.extend(tree.as_bytes());
        Self { starts: vec![bytes.len()], bytes, keys: Vec::new(), broken: 0 }
    }

    pub fn copy(&mut self, row: Row) {
        let at = self.starts.len() - 1;
        self.keys.extend(row.keys.as_chunks().0.iter().map(|hash| [read(*hash), at]));
        self.bytes.extend(row.whole);
        self.starts.push(self.bytes.len());
        self.broken += usize::from(row.sound::<()>().is_none());
    }

    pub fn add(
        &mut self,
        name: &str,
        node: Node,
        keys: &[String],
        value: &Readable<impl Serialize>,
    ) -> Option<()> {
        let hashes: Vec<u8> = keys.iter().flat_map(|key| hash(key.as_bytes())).collect();
        let whole = postcard::to_stdvec(&((name, node, hashes), value)).ok()?;
        Row::read(&whole).map(|row| self.copy(row))
    }

    /// None if it is over 4 GiB.
    pub fn finish(self) -> Option<Table> {
        let Self { mut bytes, starts, mut keys, broken } = self;
        keys.sort_unstable();
        keys.dedup();
        let counts @ [rows, key_count, _] = [starts.len() - 1, keys.len(), broken];
        for number in starts.into_iter().chain(keys.into_iter().flatten()).chain(counts) {
            bytes.extend(u32::try_from(number).ok()?.to_le_bytes());
        }
        bytes.extend(hash(&bytes));
        Some(Table { bytes: Box::new(bytes), rows, keys: key_count, broken })
    }
}

//! One file of the index: a row for each file of one folder, in the order of its tree. A row can be
//! found, read or copied without decoding any other.

use std::fs::File;
use std::ops::Deref;
use std::path::Path;

use memmap2::Mmap;
use serde::{Deserialize, Serialize};

use crate::git::{Node, ObjectId};
use crate::model::Readable;

/// A count, an offset or a hash, as four bytes in little-endian order.
type Number = [u8; 4];

/// One table of the index, as bytes that are mapped from its file or were just built.
///
/// The bytes are the tree's ID and the rows, followed by numbers: where each row starts and the
/// last ends; each key's hash with its row, sorted by hash; how many rows, keys and broken rows
/// there are; and a checksum.
pub struct Table {
    bytes: Box<dyn Deref<Target = [u8]>>,
    /// The number of rows.
    rows: usize,
    /// The number of entries in the list of keys.
    key_count: usize,
    /// The number of rows whose file is broken.
    broken: usize,
}

/// One row of a table: a file's name and blob, and the value that was derived from it.
#[derive(Clone, Copy)]
pub struct TableRow<'t> {
    pub name: &'t str,
    pub node: Node,
    /// The hashes by which it can be looked up.
    keys: &'t [u8],
    /// The encoded value, or the reason why the file is broken.
    value: &'t [u8],
    /// All the bytes of the row, for copying it.
    whole: &'t [u8],
}

impl<'t> TableRow<'t> {
    /// Decodes a row's name, node and keys, and leaves its value encoded.
    fn read(whole: &'t [u8]) -> Option<Self> {
        let ((name, node, keys), value) = postcard::take_from_bytes(whole).ok()?;
        Some(Self { name, node, keys, value, whole })
    }

    /// Decodes the value that was derived from the file, or the reason why the file is broken.
    /// Returns None if the bytes do not decode as `T`.
    pub fn value<T: Deserialize<'t>>(self) -> Option<Readable<T>> {
        postcard::from_bytes(self.value).ok()
    }

    /// Decodes the value, or returns None if the file is broken or the bytes do not decode.
    pub fn readable_value<T: Deserialize<'t>>(self) -> Option<T> {
        self.value()?.ok()
    }
}

/// Returns the CRC-32 of some bytes, which serves as a key's hash and as the checksum.
fn hash(bytes: &[u8]) -> Number {
    crc32fast::hash(bytes).to_le_bytes()
}

fn to_usize(number: Number) -> usize {
    u32::from_le_bytes(number) as usize
}

impl Table {
    /// Maps a table's file into memory. Returns None if the file is missing or damaged, or if
    /// `only_of` is given and the table is of another tree, which spares computing its checksum.
    pub fn open(path: &Path, only_of: Option<ObjectId>) -> Option<Self> {
        // SAFETY: a table is replaced by renaming another over it, and is never changed in place.
        let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        if only_of.is_some_and(|tree| !bytes.starts_with(tree.as_bytes())) {
            return None;
        }
        let (checked, checksum) = bytes.split_last_chunk()?;
        if hash(checked) != *checksum {
            return None;
        }
        let numbers: &[Number] = checked.as_rchunks().1;
        let [rows, keys, broken] = numbers.last_chunk()?.map(to_usize);
        // The starts of the rows and the end of the last, two numbers for a key, and the counts.
        let numbers_needed = (rows + 1) + 2 * keys + 3;
        if numbers.len() < numbers_needed {
            return None;
        }
        Some(Self { bytes: Box::new(bytes), rows, key_count: keys, broken })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether the table was built from this tree.
    pub fn is_for_tree(&self, tree: ObjectId) -> bool {
        self.bytes.starts_with(tree.as_bytes())
    }

    /// Returns the number of rows.
    pub fn size(&self) -> usize {
        self.rows
    }

    /// Whether any file of the folder is broken.
    pub fn has_broken(&self) -> bool {
        self.broken > 0
    }

    /// Returns the two lists at the end of the file. The first has each row's byte offset, and then
    /// the offset just past the last row. The second pairs each key's hash with its row's position.
    fn starts_and_keys(&self) -> (&[Number], &[[Number; 2]]) {
        const FOOTER_NUMBERS: usize = 4;
        let (_, numbers): (_, &[Number]) = self.bytes.as_rchunks();
        let (rest, _counts_and_checksum) = numbers.split_at(numbers.len() - FOOTER_NUMBERS);
        let (rest, keys) = rest.split_at(rest.len() - 2 * self.key_count);
        (&rest[rest.len() - (self.rows + 1)..], keys.as_chunks().0)
    }

    /// Returns the row at a position, or None if there is none or it does not decode.
    fn row(&self, position: usize) -> Option<TableRow<'_>> {
        let [start, end] = *self.starts_and_keys().0.get(position..)?.first_chunk()?;
        TableRow::read(self.bytes.get(to_usize(start)..to_usize(end))?)
    }

    /// Iterates over the rows, in the order of the folder's tree.
    pub fn rows(&self) -> impl Iterator<Item = TableRow<'_>> {
        (0..self.rows).filter_map(|position| self.row(position))
    }

    /// Returns every row that has this key. Keys are compared by hash, so on rare occasions it
    /// returns another row too.
    pub fn rows_with_key(&self, key: &str) -> impl Iterator<Item = TableRow<'_>> + use<'_> {
        let wanted = hash(key.as_bytes());
        let keys = self.starts_and_keys().1;
        let from_first =
            &keys[keys.partition_point(|[hash, _]| to_usize(*hash) < to_usize(wanted))..];
        let found = from_first.iter().take_while(move |[hash, _]| *hash == wanted);
        found.filter_map(|[_, position]| self.row(to_usize(*position)))
    }
}

/// A table that is being built, row by row.
pub struct TableBuilder {
    bytes: Vec<u8>,
    /// The offset at which each row starts, and at which the next will.
    starts: Vec<usize>,
    /// Each key's hash, with its row's position.
    keys: Vec<[usize; 2]>,
    broken: usize,
}

impl TableBuilder {
    /// Starts the table of a tree. `old` is only used to tell how much memory to reserve.
    pub fn new(tree: ObjectId, old: Option<&Table>) -> Self {
        const ROOM_TO_GROW: usize = 16 << 10;
        let mut bytes = Vec::with_capacity(old.map_or(0, |old| old.bytes.len()) + ROOM_TO_GROW);
        bytes.extend(tree.as_bytes());
        Self { starts: vec![bytes.len()], bytes, keys: Vec::new(), broken: 0 }
    }

    /// Appends a row with its keys, without decoding its value.
    pub fn copy(&mut self, row: TableRow) {
        let position = self.starts.len() - 1;
        self.keys.extend(row.keys.as_chunks().0.iter().map(|hash| [to_usize(*hash), position]));
        self.bytes.extend(row.whole);
        self.starts.push(self.bytes.len());
        // Decoding as `()` reads only whether the row has a value or the reason for having none.
        self.broken += usize::from(row.readable_value::<()>().is_none());
    }

    /// Appends a row for a file, with its value or the reason why it is broken. Returns None if
    /// that cannot be encoded.
    pub fn add(
        &mut self,
        name: &str,
        node: Node,
        keys: &[String],
        value: &Readable<impl Serialize>,
    ) -> Option<()> {
        let hashes: Vec<u8> = keys.iter().flat_map(|key| hash(key.as_bytes())).collect();
        let whole = postcard::to_stdvec(&((name, node, hashes), value)).ok()?;
        TableRow::read(&whole).map(|row| self.copy(row))
    }

    /// Appends the lists, the counts and the checksum, and returns the table. Returns None if it is
    /// over 4 GiB.
    pub fn finish(self) -> Option<Table> {
        let Self { mut bytes, starts, mut keys, broken } = self;
        keys.sort_unstable();
        keys.dedup();
        let counts @ [rows, key_count, _] = [starts.len() - 1, keys.len(), broken];
        for number in starts.into_iter().chain(keys.into_iter().flatten()).chain(counts) {
            bytes.extend(u32::try_from(number).ok()?.to_le_bytes());
        }
        bytes.extend(hash(&bytes));
        Some(Table { bytes: Box::new(bytes), rows, key_count, broken })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file's name, its keys, and its value or the reason why it is broken.
    type Case = (&'static str, &'static [&'static str], Result<&'static str, &'static str>);

    const FILES: [Case; 4] = [
        ("a.md", &["a", "shared"], Ok("first")),
        ("b.md", &[], Err("it has no header")),
        ("c.md", &["c", "shared", "c"], Ok("")),
        ("é.md", &["é"], Ok("a value whose length is no multiple of four")),
    ];

    fn sha1(number: usize) -> ObjectId {
        ObjectId::from_hex(&format!("{number:040x}")).unwrap()
    }

    fn add(builder: &mut TableBuilder, node: Node, (name, keys, value): Case) {
        let keys = Vec::from_iter(keys.iter().map(|key| key.to_string()));
        builder.add(name, node, &keys, &value.map_err(String::from)).unwrap();
    }

    fn build(tree: ObjectId, files: &[Case]) -> Table {
        let mut builder = TableBuilder::new(tree, None);
        for (position, file) in files.iter().enumerate() {
            add(&mut builder, Node::file(sha1(position)), *file);
        }
        builder.finish().unwrap()
    }

    /// Saves the bytes in a file, and opens that as a table.
    fn reopen(bytes: &[u8], only_of: Option<ObjectId>) -> Option<Table> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("table");
        std::fs::write(&path, bytes).unwrap();
        Table::open(&path, only_of)
    }

    fn names_with_key<'t>(table: &'t Table, key: &str) -> Vec<&'t str> {
        table.rows_with_key(key).map(|row| row.name).collect()
    }

    #[test]
    fn rows_read_back_as_they_were_added() {
        let sha256 = ObjectId::from_hex(&"ab".repeat(32)).unwrap();
        for (tree, files, has_broken) in [
            (sha1(100), &FILES[..0], false),
            (sha1(100), &FILES[..1], false),
            (sha1(100), &FILES[..], true),
            (sha256, &FILES[..], true),
        ] {
            let built = build(tree, files);
            let saved = reopen(built.bytes(), Some(tree)).unwrap();
            for table in [built, saved] {
                assert!(table.is_for_tree(tree));
                assert_eq!(table.size(), files.len());
                assert_eq!(table.rows().count(), files.len());
                assert_eq!(table.has_broken(), has_broken);
                for (position, (row, (name, _, value))) in table.rows().zip(files).enumerate() {
                    assert_eq!(row.name, *name);
                    assert!(row.node == Node::file(sha1(position)), "{name}");
                    assert_eq!(row.value::<&str>(), Some(value.map_err(String::from)));
                    assert_eq!(row.readable_value::<&str>(), value.ok());
                }
            }
        }
    }

    #[test]
    fn a_key_finds_each_of_its_rows_once() {
        let table = reopen(build(sha1(100), &FILES).bytes(), None).unwrap();
        for (key, names) in [
            ("a", &["a.md"][..]),
            ("c", &["c.md"]),
            ("é", &["é.md"]),
            ("shared", &["a.md", "c.md"]),
            ("b.md", &[]),
            ("", &[]),
        ] {
            assert_eq!(names_with_key(&table, key), names, "{key}");
        }
    }

    #[test]
    fn copied_rows_give_the_same_table_as_rows_that_are_added_afresh() {
        const NEW: Case = ("0.md", &["shared"], Ok("new"));
        let old = reopen(build(sha1(100), &FILES).bytes(), None).unwrap();
        for (kept, sharing, has_broken) in [
            (&[0, 1, 2, 3][..], &["0.md", "a.md", "c.md"][..], true),
            (&[2, 3], &["0.md", "c.md"], false),
            (&[1], &["0.md"], true),
            (&[], &["0.md"], false),
        ] {
            let mut copied = TableBuilder::new(sha1(101), Some(&old));
            let mut afresh = TableBuilder::new(sha1(101), None);
            add(&mut copied, Node::file(sha1(50)), NEW);
            add(&mut afresh, Node::file(sha1(50)), NEW);
            for &position in kept {
                copied.copy(old.row(position).unwrap());
                add(&mut afresh, Node::file(sha1(position)), FILES[position]);
            }
            let copied = copied.finish().unwrap();
            assert_eq!(copied.bytes(), afresh.finish().unwrap().bytes(), "{kept:?}");
            assert_eq!(names_with_key(&copied, "shared"), sharing, "{kept:?}");
            assert_eq!(copied.has_broken(), has_broken, "{kept:?}");
        }
    }

    #[test]
    fn a_missing_file_or_that_of_another_tree_is_ignored() {
        let folder = tempfile::tempdir().unwrap();
        assert!(Table::open(&folder.path().join("missing"), None).is_none());
        let table = build(sha1(100), &FILES);
        assert!(reopen(table.bytes(), Some(sha1(101))).is_none());
        assert!(!reopen(table.bytes(), None).unwrap().is_for_tree(sha1(101)));
    }

    #[test]
    fn a_truncated_or_damaged_file_is_ignored() {
        let table = build(sha1(100), &FILES);
        let bytes = table.bytes();
        for position in 0..bytes.len() {
            assert!(reopen(&bytes[..position], None).is_none(), "cut at {position}");
            let mut damaged = bytes.to_vec();
            damaged[position] ^= 1;
            assert!(reopen(&damaged, None).is_none(), "a bit flipped at {position}");
        }
        assert!(reopen(&[bytes, b"more"].concat(), None).is_none());
    }

    #[test]
    fn counts_that_exceed_the_file_are_ignored_despite_a_right_checksum() {
        for (counts, is_valid) in
            [([0u32, 0, 0], true), ([1000, 0, 0], false), ([0, 1000, 0], false)]
        {
            let mut bytes = sha1(100).as_bytes().to_vec();
            let end_of_rows = bytes.len() as u32;
            bytes.extend(end_of_rows.to_le_bytes());
            bytes.extend(counts.into_iter().flat_map(u32::to_le_bytes));
            bytes.extend(hash(&bytes));
            assert_eq!(reopen(&bytes, None).is_some(), is_valid, "{counts:?}");
        }
    }
}

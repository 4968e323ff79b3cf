//! A part of the index that is searched without being decoded: one line for each file of a folder.
//! With it, a command that names one artifact opens no large tree and reads no whole table.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Write;
use std::rc::Rc;

use memchr::{memchr, memmem, memrchr};

use super::index::Index;
use crate::git::{Node, ObjectId};
use crate::model::text::one_line;
use crate::model::{Id, Result};
use crate::plan::Summary;

const TABLE: &str = "listing";
const FILE_MARK: char = '\u{1}';

/// Lines of `name TAB id TAB blob TAB files TAB`, then each link's target and container between NULs. Only a folder with
/// no broken file has one, so no name holds any of those characters.
pub struct Listing(Vec<u8>);

struct Line<'a> {
    name: &'a str,
    id: &'a str,
    blob: &'a str,
    /// Each starts with `FILE_MARK`.
    files: &'a str,
}

impl Line<'_> {
    fn node(&self) -> Option<Node> {
        ObjectId::from_hex(self.blob).map(Node::file)
    }
}

impl Listing {
    fn line_at(&self, at: usize) -> Option<Line<'_>> {
        let start = memrchr(b'\n', &self.0[..=at])? + 1;
        let length = memchr(b'\n', &self.0[start..])?;
        let mut fields = std::str::from_utf8(&self.0[start..start + length]).ok()?.split('\t');
        Some(Line {
            name: fields.next()?,
            id: fields.next()?,
            blob: fields.next()?,
            files: fields.next()?,
        })
    }

    fn lines_with(&self, needle: &str) -> Vec<Line<'_>> {
        memmem::find_iter(&self.0, needle).filter_map(|at| self.line_at(at)).collect()
    }

    pub fn files_of(&self, id: &Id) -> Vec<(String, Node)> {
        let lines = self.lines_with(&format!("\t{id}\t"));
        lines.iter().filter_map(|line| Some((line.name.to_owned(), line.node()?))).collect()
    }

    /// The paths that the artifact lists as affected.
    pub fn affected_by(&self, id: &Id) -> Vec<String> {
        let lines = self.lines_with(&format!("\t{id}\t"));
        lines
            .iter()
            .flat_map(|line| line.files.split(FILE_MARK).skip(1))
            .map(String::from)
            .collect()
    }

    pub fn file_named(&self, name: &str) -> Option<Node> {
        self.lines_with(&format!("\n{name}\t")).first()?.node()
    }

    pub fn linking_to(&self, id: &Id) -> Vec<Id> {
        let lines = self.lines_with(&format!("\0{id}\0"));
        lines.iter().filter_map(|line| line.id.parse().ok()).collect()
    }
}

/// The listings that one snapshot has looked for, by folder.
#[derive(Default)]
pub struct Listings(RefCell<HashMap<String, Option<Rc<Listing>>>>);

impl Listings {
    /// None unless the index has the listing of this very tree.
    pub fn saved(&self, index: Index, folder: &str) -> Option<Rc<Listing>> {
        let tree = index.folders.id_of(folder)?;
        let read = || index.file(TABLE, folder).read_current(tree).map(Listing).map(Rc::new);
        self.0.borrow_mut().entry(folder.to_owned()).or_insert_with(read).clone()
    }

    /// None if the folder has a broken file.
    pub fn saved_or_made(&self, index: Index, folder: &str) -> Result<Option<Rc<Listing>>> {
        if let Some(listing) = self.saved(index, folder) {
            return Ok(Some(listing));
        }
        let Some(tree) = index.folders.id_of(folder) else { return Ok(None) };
        let mut text = String::from("\n");
        for row in index.rows::<Summary>(folder)? {
            let Ok(Summary { record, files, .. }) = row.value else { return Ok(None) };
            let _ = write!(text, "{}\t{}\t{}\t", row.name, record.id, row.node.id);
            for file in &files {
                let _ = write!(text, "{FILE_MARK}{}", one_line(file));
            }
            text.push_str("\t\0");
            let targets = record.links.iter().map(|link| &link.target);
            for target in targets.chain(&record.part_of).chain(&record.parent_epic) {
                let _ = write!(text, "{target}\0");
            }
            text.push('\n');
        }
        index.file(TABLE, folder).write(tree, text.as_bytes());
        let listing = Rc::new(Listing(text.into_bytes()));
        self.0.borrow_mut().insert(folder.to_owned(), Some(listing.clone()));
        Ok(Some(listing))
    }
}

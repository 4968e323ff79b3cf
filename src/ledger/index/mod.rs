//! The index: a cache on disk of the values that are derived from the ledger's files, by folder. A
//! row records its blob's ID, so only changed files are read again. The index's files are safe to
//! delete, and are ignored if they are damaged.

mod derived;
mod last_used;
mod table;

use std::rc::Rc;

pub use self::derived::{ClaimSummary, Derived, RelationKey, Relations};
use self::last_used::FoundTable;
pub use self::last_used::LastRelations;
pub use self::table::Table;
use self::table::TableBuilder;
use super::folders::Folders;
use crate::git::{Repo, Tree};
use crate::model::layout::{self, LedgerPath};
use crate::model::text::one_line;
use crate::model::{Error, Result};
use crate::plan::BrokenFile;
use crate::sys::{Progress, StateFolder};

/// The index, as it applies to one commit.
#[derive(Clone, Copy)]
pub struct Index<'a, 's> {
    /// The commit's files.
    pub folders: &'a Folders<'s>,
    pub repo: &'s Repo,
    /// The name of the folder, in the repository's shared state, that the tables are saved under.
    pub state_name: &'static str,
    pub last_relations: &'s LastRelations,
    pub progress: &'s dyn Progress,
}

/// Returns the path, in the state folder, of the table of `T` for one folder of the ledger.
fn file_of<T: Derived>(folder: &str) -> String {
    format!("index/{}/{folder}", T::TABLE)
}

impl Index<'_, '_> {
    /// Returns the folder that the tables are saved under.
    fn state(self) -> StateFolder {
        self.repo.shared_state().subfolder(self.state_name)
    }

    /// Returns one value for each readable file in these folders, and the files that are broken.
    /// The tables are brought up to date first.
    pub fn derive<T: Derived>(self, folders: &[String]) -> Result<(Vec<T>, Vec<BrokenFile>)> {
        let mut values = Vec::new();
        let mut broken = Vec::new();
        for folder in folders {
            let Some(table) = self.table::<T>(folder)? else { continue };
            values.reserve(table.size());
            for row in table.rows() {
                let path = || layout::path(folder, row.name);
                let value = match row.value() {
                    Some(value) => value,
                    None => T::derive(self.folders, &path(), row.node)?,
                };
                match value {
                    Ok(value) => values.push(value),
                    Err(reason) => broken.push(BrokenFile { path: one_line(&path()), reason }),
                }
            }
        }
        Ok((values, broken))
    }

    /// Returns a folder's table of `Relations`, brought up to date if need be. Returns None if
    /// there is no such folder.
    pub fn relations(self, folder: &str) -> Result<FoundTable> {
        if let Some(saved) = self.saved_relations(folder) {
            return Ok(Some(saved));
        }
        let Some(tree) = self.folders.id_of(folder) else { return Ok(None) };
        let found = self.table::<Relations>(folder)?.map(Rc::new);
        Ok(self.last_relations.remember(folder, tree, found))
    }

    /// Returns a folder's table of `Relations` only if the saved table is of this very tree. It
    /// never updates the index, so that a walk through the history leaves that alone.
    pub fn saved_relations(self, folder: &str) -> FoundTable {
        let tree = self.folders.id_of(folder)?;
        let last = self.last_relations;
        last.recall(folder, tree).unwrap_or_else(|| {
            let path = self.state().path(&file_of::<Relations>(folder));
            last.remember(folder, tree, Table::open(&path, Some(tree)).map(Rc::new))
        })
    }

    /// Returns a folder's table of `T`, which is updated and saved if the folder has changed.
    /// Returns None if there is no such folder.
    fn table<T: Derived>(self, folder: &str) -> Result<Option<Table>> {
        let Some(tree_id) = self.folders.id_of(folder) else { return Ok(None) };
        let state = self.state();
        let file = file_of::<T>(folder);
        let saved = Table::open(&state.path(&file), None);
        if saved.as_ref().is_some_and(|saved| saved.is_for_tree(tree_id)) {
            return Ok(saved);
        }
        let Some(tree) = self.folders.open(folder)? else { return Ok(None) };
        let table = self.update::<T>(folder, &tree, saved.as_ref())?;
        // A reader that cannot write here is only slower.
        let _ = state.write(&file, table.bytes());
        Ok(Some(table))
    }

    /// Builds the table of a folder's tree. Rows of unchanged files are copied from `old`, and the
    /// others are derived. Templates get no row.
    fn update<T: Derived>(self, folder: &str, tree: &Tree, old: Option<&Table>) -> Result<Table> {
        let is_template = |name: &str| {
            folder == layout::TEMPLATES
                && matches!(
                    LedgerPath::parse(&layout::path(folder, name)),
                    Some(LedgerPath::Template(_))
                )
        };
        let cannot_index = || Error::storage_failed(format!("could not index {folder}"));
        let mut builder = TableBuilder::new(tree.id(), old);
        let mut old_rows = old.into_iter().flat_map(Table::rows).peekable();
        for (position, (name, node)) in tree.entries().enumerate() {
            while old_rows.next_if(|row| *row.name < *name).is_some() {}
            if let Some(row) = old_rows.next_if(|row| row.name == name && row.node == node) {
                builder.copy(row);
            } else if !is_template(&name) {
                self.progress.advanced("indexing", position as u64, tree.size() as u64);
                let value = T::derive(self.folders, &layout::path(folder, &name), node)?;
                let keys = value.as_ref().map_or(Vec::new(), T::keys);
                builder.add(&name, node, &keys, &value).ok_or_else(cannot_index)?;
            }
        }
        builder.finish().ok_or_else(cannot_index)
    }
}

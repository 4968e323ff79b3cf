//! Remembers the tables of `Relations` that a command last used. One command makes several
//! snapshots, and they mostly have the same folders.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::table::Table;
use crate::git::ObjectId;

/// The table that the index has for a folder, if it has one.
pub type FoundTable = Option<Rc<Table>>;

/// An in-memory cache that has, for each folder, the tree that was last looked for and the table
/// that was found.
#[derive(Default)]
pub struct LastRelations(RefCell<HashMap<String, (ObjectId, FoundTable)>>);

impl LastRelations {
    /// Returns the result of the last lookup for a folder, or None unless that lookup was for
    /// `tree`.
    pub(super) fn recall(&self, folder: &str, tree: ObjectId) -> Option<FoundTable> {
        let last = self.0.borrow();
        let (looked_for, found) = last.get(folder)?;
        (*looked_for == tree).then(|| found.clone())
    }

    /// Records the result of a lookup, and returns it.
    pub(super) fn remember(&self, folder: &str, tree: ObjectId, found: FoundTable) -> FoundTable {
        self.0.borrow_mut().insert(folder.into(), (tree, found.clone()));
        found
    }
}

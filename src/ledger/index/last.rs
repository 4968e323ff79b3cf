//! The tables of `Ties` that a command last used. One command makes several snapshots, and they
//! mostly have the same folders.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::table::Table;
use crate::git::ObjectId;

pub type Found = Option<Rc<Table>>;

/// For each folder, the tree that was last looked for, and what was found.
#[derive(Default)]
pub struct LastTies(RefCell<HashMap<String, (ObjectId, Found)>>);

impl LastTies {
    /// None unless that tree was the last one looked for.
    pub(super) fn recall(&self, folder: &str, tree: ObjectId) -> Option<Found> {
        let last = self.0.borrow();
        let (looked_for, found) = last.get(folder)?;
        (*looked_for == tree).then(|| found.clone())
    }

    pub(super) fn remember(&self, folder: &str, tree: ObjectId, found: Found) -> Found {
        self.0.borrow_mut().insert(folder.into(), (tree, found.clone()));
        found
    }
}

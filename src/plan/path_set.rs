//! An index of patterns by folder, so that two long lists need not be compared pair by pair.

use std::collections::HashMap;

use super::pattern::{Pattern, ancestors};

/// A set of patterns that can be searched for those that touch another pattern. The caller gives
/// each pattern a number, by which searches report it.
#[derive(Default)]
pub struct PathSet<'a> {
    /// The patterns, by their base folder.
    by_base: HashMap<&'a str, Vec<(usize, &'a Pattern)>>,
    /// The patterns, by each folder above their base.
    by_ancestor: HashMap<&'a str, Vec<(usize, &'a Pattern)>>,
}

impl<'a> PathSet<'a> {
    pub fn new(patterns: impl IntoIterator<Item = (usize, &'a Pattern)>) -> Self {
        let mut set = Self::default();
        for (number, pattern) in patterns {
            set.add(number, pattern);
        }
        set
    }

    pub fn add(&mut self, number: usize, pattern: &'a Pattern) {
        let base = pattern.base();
        self.by_base.entry(base).or_default().push((number, pattern));
        for folder in ancestors(base).filter(|folder| *folder != base) {
            self.by_ancestor.entry(folder).or_default().push((number, pattern));
        }
    }

    /// Returns the numbers of the patterns that could cover the same file as `pattern`. They are
    /// compared lazily.
    pub fn touching<'p>(&'p self, pattern: &'p Pattern) -> impl Iterator<Item = usize> + 'p {
        let base = pattern.base();
        let near = ancestors(base)
            .filter_map(|folder| self.by_base.get(folder))
            .chain(self.by_ancestor.get(base));
        near.flatten().filter(|(_, other)| pattern.touches(other)).map(|(number, _)| *number)
    }

    pub fn touches(&self, pattern: &Pattern) -> bool {
        self.touching(pattern).next().is_some()
    }
}

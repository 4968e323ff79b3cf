//! Many patterns, indexed by folder, so that a long list is not compared with another pair by pair.

use std::collections::HashMap;

use super::pattern::{Pattern, ancestors};

/// Each pattern has a number, which means something to the caller.
#[derive(Default)]
pub struct PathSet<'a> {
    /// By their base, and by each folder above that.
    at: HashMap<&'a str, Vec<(usize, &'a Pattern)>>,
    below: HashMap<&'a str, Vec<(usize, &'a Pattern)>>,
}

impl<'a> PathSet<'a> {
    pub fn of(patterns: impl IntoIterator<Item = (usize, &'a Pattern)>) -> Self {
        let mut set = Self::default();
        for (number, pattern) in patterns {
            set.add(number, pattern);
        }
        set
    }

    pub fn add(&mut self, number: usize, pattern: &'a Pattern) {
        let base = pattern.base();
        self.at.entry(base).or_default().push((number, pattern));
        for folder in ancestors(base).filter(|folder| *folder != base) {
            self.below.entry(folder).or_default().push((number, pattern));
        }
    }

    /// The numbers of those that could hold the same file. They are compared only as they are asked for.
    pub fn touching<'p>(&'p self, pattern: &'p Pattern) -> impl Iterator<Item = usize> + 'p {
        let base = pattern.base();
        let near =
            ancestors(base).filter_map(|folder| self.at.get(folder)).chain(self.below.get(base));
        near.flatten().filter(|(_, other)| pattern.touches(other)).map(|(number, _)| *number)
    }

    pub fn touches(&self, pattern: &Pattern) -> bool {
        self.touching(pattern).next().is_some()
    }
}

//! Objects, which keep their keys in the order of insertion.

use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::Value;
use crate::stack;

/// Up to this size, scanning the keys beats hashing one.
const SMALL: usize = 24;

type Entry = (Rc<str>, Value);

#[derive(Clone, Default)]
pub struct Object {
    entries: Vec<Entry>,
    /// Positions in `entries`, or empty while the object is small.
    index: HashTable<usize>,
}

fn hash(key: &str) -> u64 {
    FixedState::default().hash_one(key)
}

impl Object {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), index: HashTable::new() }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn sorted(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_unstable_by_key(|entry| &entry.0);
        entries
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        if self.index.is_empty() {
            let first = key.as_bytes().first();
            return self
                .entries
                .iter()
                .position(|(own, _)| own.as_bytes().first() == first && **own == *key);
        }
        self.index.find(hash(key), |&position| *self.entries[position].0 == *key).copied()
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).map(|position| &self.entries[position].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.position(key).map(|position| &mut self.entries[position].1)
    }

    /// The value for `key`, which is added as null if it is missing.
    #[inline]
    pub fn slot(&mut self, key: Rc<str>) -> &mut Value {
        let position = self.position(&key).unwrap_or_else(|| {
            self.entries.push((key, Value::Null));
            self.complete_index();
            self.entries.len() - 1
        });
        &mut self.entries[position].1
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.entries.retain(|(key, _)| keep(key));
        self.index.clear();
        self.complete_index();
    }

    #[inline]
    fn complete_index(&mut self) {
        if self.entries.len() > SMALL {
            let hash_at = |position: &usize| hash(&self.entries[*position].0);
            for position in self.index.len()..self.entries.len() {
                self.index.insert_unique(hash_at(&position), position, hash_at);
            }
        }
    }
}

impl Extend<Entry> for Object {
    fn extend<I: IntoIterator<Item = Entry>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(key, value)| *self.slot(key) = value);
    }
}

impl FromIterator<Entry> for Object {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut object = Self::with_capacity(entries.size_hint().0);
        object.extend(entries);
        object
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        stack::release(&mut self.entries);
    }
}

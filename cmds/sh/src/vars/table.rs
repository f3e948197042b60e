//! An associative array, which lists its entries in the order that bash would.
//!
//! That order is an accident of bash's hash table, but it shows in what scripts print.

use crate::text::Bytes;

const FIRST_BUCKETS: usize = 1024;

#[derive(Clone, Default)]
pub struct Table {
    /// Each value with its rank among the keys that share its bucket.
    entries: foldhash::HashMap<Bytes, (i64, Bytes)>,
    insertions: i64,
    growths: u32,
}

/// The bucket of `key` in a table that has grown so many times. The hash is FNV-1.
pub(super) fn bucket(key: &[u8], growths: u32) -> usize {
    let hash = key
        .iter()
        .fold(2_166_136_261_u32, |hash, &byte| hash.wrapping_mul(16_777_619) ^ byte as i8 as u32);
    hash as usize % (FIRST_BUCKETS << (2 * growths))
}

impl Table {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        self.entries.get(key).map(|(_, value)| &value[..])
    }

    /// The value of `key`, which is added, empty, if it is not there.
    pub fn entry(&mut self, key: Bytes) -> &mut Bytes {
        if self.count() >= 2 * (FIRST_BUCKETS << (2 * self.growths))
            && !self.entries.contains_key(&key)
        {
            // Growing turns each bucket's list around.
            self.growths += 1;
            self.entries.values_mut().for_each(|(rank, _)| *rank = -*rank);
        }
        self.insertions += 1;
        &mut self.entries.entry(key).or_insert((-self.insertions, Bytes::new())).1
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.entries.remove(key);
    }

    pub fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_cached_key(|(key, (rank, _))| (bucket(key, self.growths), *rank));
        entries.into_iter().map(|(key, (_, value))| (&key[..], &value[..]))
    }
}

impl FromIterator<(Bytes, Bytes)> for Table {
    fn from_iter<I: IntoIterator<Item = (Bytes, Bytes)>>(entries: I) -> Self {
        let mut table = Self::default();
        entries.into_iter().for_each(|(key, value)| *table.entry(key) = value);
        table
    }
}

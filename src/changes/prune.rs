//! Keeps a store within its size and its age.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;

use super::format::{JOURNAL, PathClass};
use super::now;
use super::store::Store;
use crate::sandbox::FileInfo;

const HOUR: i64 = 3_600_000_000_000;

impl Store {
    /// Adds a finished record's size, and prunes if that passes the limit, or it is time to.
    pub(super) fn account_for(&self, bytes: u64) {
        let is_due = self.with_ledger(|ledger| {
            ledger.bytes += bytes;
            let is_time = now().abs_diff(ledger.pruned) > HOUR.min(self.lifetime) as u64;
            ledger.pruned = if is_time { now() } else { ledger.pruned };
            Ok((is_time, ledger.bytes > self.limit))
        });
        let (is_time, is_full) = is_due.unwrap_or_default();
        if is_time {
            self.neighbours().for_each(|neighbour| neighbour.expire());
            self.expire();
        }
        if is_time || is_full {
            let bytes = self.shrink();
            let _ = self.with_ledger(|ledger| Ok(std::mem::replace(&mut ledger.bytes, bytes)));
        }
    }

    /// When a record was last written.
    pub(super) fn last_written(&self, id: u64) -> io::Result<i64> {
        Ok(FileInfo::of(File::open(self.record_dir(id).join(JOURNAL))?.as_fd())?.modified)
    }

    /// Removes the records that are too old, but none that cannot be read.
    pub(super) fn expire(&self) {
        for id in self
            .ids()
            .into_iter()
            .filter(|&id| self.last_written(id).is_ok_and(|time| now() - time > self.lifetime))
        {
            if self.load(id).is_ok_and(|record| record.is_none_or(|it| it.ended.is_some())) {
                let _ = fs::remove_dir_all(self.record_dir(id));
            }
        }
    }

    fn files_of(&self, id: u64) -> impl Iterator<Item = (PathBuf, u64)> + use<> {
        let entries = fs::read_dir(self.record_dir(id)).into_iter().flatten().flatten();
        entries.filter_map(|it| Some((it.path(), it.metadata().ok()?.len())))
    }

    /// Frees a tenth more than it must, and gives the size that is left. What lay in ignored folders
    /// goes first, then the rest, each from the largest down; and last the oldest records whole.
    fn shrink(&self) -> u64 {
        let ids = self.ids();
        let mut total: u64 =
            ids.iter().flat_map(|&id| self.files_of(id)).map(|(_, size)| size).sum();
        if total <= self.limit {
            return total;
        }
        let (mut blobs, mut finished) = (Vec::new(), Vec::new());
        for record in ids
            .iter()
            .filter_map(|&id| self.load(id).ok().flatten())
            .filter(|it| it.ended.is_some())
        {
            let valued = record.changes.iter().filter(|it| it.class != PathClass::InIgnoredFolder);
            let valued: HashSet<_> = valued
                .filter_map(|it| Some(&it.before.as_ref()?.whereabouts.own.as_ref()?.path))
                .collect();
            let files = self.files_of(record.id).filter(|(path, _)| !path.ends_with(JOURNAL));
            blobs.extend(
                files.map(|(path, size)| (valued.contains(&path), Reverse(size), record.id, path)),
            );
            finished.push(record.id);
        }
        blobs.sort_unstable();
        let goal = self.limit - self.limit / 10;
        for (is_valued, Reverse(size), _, path) in blobs {
            if total > if is_valued { self.limit } else { goal } && fs::remove_file(path).is_ok() {
                total = total.saturating_sub(size);
            }
        }
        for id in finished.into_iter().rev().skip(1).rev() {
            let size: u64 = self.files_of(id).map(|(_, size)| size).sum();
            if total > self.limit && fs::remove_dir_all(self.record_dir(id)).is_ok() {
                total = total.saturating_sub(size);
            }
        }
        total
    }

    /// Removes every record, and gives their number. Ids go on from where they were.
    pub(super) fn forget(&self) -> io::Result<usize> {
        self.with_ledger(|ledger| {
            let ids = self.ids();
            ids.iter().try_for_each(|&id| fs::remove_dir_all(self.record_dir(id)))?;
            ledger.bytes = 0;
            Ok(ids.len())
        })
    }
}

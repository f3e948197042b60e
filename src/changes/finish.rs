//! Ends a record: finds what really differs, and writes that down.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use rustix::fs::Mode;

use super::format::{
    FileKey, FileState, JournalLine, KeptContent, PathClass, Piece, Stored, after_blob,
};
use super::git_index::is_git_index;
use super::history::have_same_bytes;
use super::ignores::{IGNORE_SOURCES, Ignores};
use super::now;
use super::record::{PathChange, Record};
use super::recorder::{Draft, copy_to};
use super::store::Store;
use super::summary::is_folder;
use crate::sandbox::{Cursor, lies_in};

/// What a call leaves is copied too, so that its diff can be shown whatever happens later. That
/// is for a person to read, so it is done for this many files at most, of this size.
const MOST_COPIES: usize = 200;
const LARGEST_COPY: u64 = 1 << 20;
const MOST_COPIED_BYTES: u64 = 16 << 20;
/// A git index is compared by its entries, which needs it whole.
const LARGEST_INDEX: u64 = 32 << 20;
/// How long after its last sign of life a dead server's call may still have been writing.
const LAST_BREATH: i64 = 150_000_000;

/// From this many on, a second thread pays for itself.
const MANY_PATHS: usize = 500;

/// Sorts as [`Path`] does, and far quicker, for a path in its plainest spelling.
fn sort_key(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.iter().map(|&byte| if byte == b'/' { 0 } else { byte }).collect()
}

impl Draft {
    /// The paths that now differ, in order. `last_alive` is given for a call that died with its server.
    pub fn differences(&self, store: &Store, last_alive: Option<i64>) -> Vec<PathChange> {
        let mut paths: Vec<_> =
            self.befores.iter().map(|(path, before)| (Path::new(path), before)).collect();
        paths.sort_by_cached_key(|(path, _)| sort_key(path));
        let look = |paths, rights| self.differences_among(paths, store, last_alive, rights);
        // Two threads would each lend and take back the rights of one closed folder, so these lend none.
        let in_halves = || {
            let (first, second) = paths.split_at(paths.len() / 2);
            std::thread::scope(|scope| {
                let beside =
                    std::thread::Builder::new().spawn_scoped(scope, || look(second, Mode::empty()));
                let mut changes = look(first, Mode::empty())?;
                changes.extend(beside.ok()?.join().ok()??);
                Some(changes)
            })
        };
        let changes = (paths.len() >= MANY_PATHS).then(in_halves).flatten();
        changes.or_else(|| look(&paths, Mode::XUSR)).unwrap_or_default()
    }

    /// `None` if a path cannot be looked at, and no `rights` may be lent to try harder.
    fn differences_among<'p>(
        &self,
        paths: &[(&'p Path, &(i64, Option<FileState>))],
        store: &Store,
        last_alive: Option<i64>,
        rights: Mode,
    ) -> Option<Vec<PathChange>> {
        let (mut cursor, mut ignores, mut has_failed) =
            (Cursor::new(rights), Ignores::new(store), false);
        let mut gone = None;
        let differ = |&(path, (time, before)): &(&'p Path, &(i64, Option<FileState>))| {
            let is_under_gone = gone.is_some_and(|above| lies_in(path, above));
            let current =
                if is_under_gone { Ok(None) } else { FileState::current(&mut cursor, path) };
            if !is_under_gone && matches!(current, Ok(None)) {
                gone = Some(path);
            }
            has_failed |= current.is_err();
            // What cannot be looked at is taken as gone, and `undo` looks again.
            let (after, info) = current.ok().flatten().unzip();
            let is_noted = |name| self.befores.contains_key(path.join(name).as_os_str());
            let is_new_folder = before.is_none() && is_folder(&after);
            if after.is_none() || (is_new_folder && !IGNORE_SOURCES.into_iter().any(is_noted)) {
                ignores.expect_no_rules_in(path);
            }
            let is_same = match (before, &after) {
                (Some(before), Some(after)) => {
                    before.is_like(after) && self.has_same_content(store, before, after)
                }
                (before, after) => before.is_none() && after.is_none(),
            };
            let is_later = last_alive.zip(info).is_some_and(|(alive, info)| {
                !info.kind().is_dir() && info.changed > alive + LAST_BREATH
            });
            (!is_same).then(|| PathChange {
                class: ignores
                    .class(path, after.as_ref().filter(|_| before.is_none()).map(FileState::kind)),
                path: path.into(),
                time: *time,
                before: before.clone(),
                after,
                copy: None,
                is_later,
            })
        };
        let changes = paths.iter().filter_map(differ).collect();
        (!has_failed || !rights.is_empty()).then_some(changes)
    }

    fn has_same_content(&self, store: &Store, before: &FileState, after: &FileState) -> bool {
        let (old, new) = (before.version, after.version);
        if old.file != new.file && before.links.max(after.links) > 1 {
            return false;
        }
        match self.kept.get(&old.file) {
            _ if !before.kind().is_file() => true,
            None => old.file == new.file,
            Some(&KeptContent::Whole(length)) => {
                let blob = Piece {
                    path: store.record_dir(self.id).join(old.file.blob()),
                    length,
                    is_live: false,
                };
                have_same_bytes(&[blob], after.whereabouts.own.as_slice())
            }
            Some(KeptContent::Prefix) => (old.file, old.size) == (new.file, new.size),
            Some(KeptContent::Tail | KeptContent::Lost) => old == new,
        }
    }

    /// Completes the journal, or removes a record that has nothing to tell or cannot be completed.
    pub fn finish(
        self,
        store: &Store,
        journal: io::Result<File>,
        last_alive: Option<i64>,
    ) -> (Record, io::Result<()>) {
        let dir = store.record_dir(self.id);
        let mut changes = self.differences(store, last_alive);
        if changes.is_empty() {
            let _ = fs::remove_dir_all(&dir);
            return (Record::new(store, self, changes), Ok(()));
        }
        let mut bytes =
            self.drop_unneeded(&dir, &changes) + copy_results(&dir, &mut changes, store.limit / 8);
        let mut lines = Vec::new();
        for PathChange { path, after, class, copy, is_later, .. } in &changes {
            JournalLine::After {
                path: Stored::of_path(path),
                state: after.clone(),
                class: *class,
                copy: *copy,
                is_later: *is_later,
            }
            .write_to(&mut lines);
        }
        let record = Record::new(store, self, changes);
        JournalLine::End { time: now(), counts: record.counts() }.write_to(&mut lines);
        let written = journal.and_then(|mut journal| {
            // If this part is cut short, a later reader completes it.
            let _ = journal.write_all(&lines);
            bytes += journal.metadata()?.len();
            Ok(())
        });
        match written {
            Ok(()) => store.account_for(bytes),
            Err(_) => _ = fs::remove_dir_all(&dir),
        }
        (record, written)
    }

    /// Removes the contents of files that are as they were, and gives the size of the rest.
    fn drop_unneeded(&self, dir: &Path, changes: &[PathChange]) -> u64 {
        let needed: HashSet<_> =
            changes.iter().filter_map(|it| Some(it.before.as_ref()?.version.file)).collect();
        let size = |(file, content): (&FileKey, &KeptContent)| match content {
            _ if !needed.contains(file) => fs::remove_file(dir.join(file.blob())).map_or(0, |()| 0),
            KeptContent::Whole(length) => *length,
            _ => dir.join(file.blob()).metadata().map_or(0, |it| it.len()),
        };
        self.kept.iter().map(size).sum()
    }
}

/// Copies what the call left in the files that matter most, and gives their size.
fn copy_results(dir: &Path, changes: &mut [PathChange], room: u64) -> u64 {
    let is_wanted = |change: &&mut PathChange| {
        let largest = if is_git_index(&change.path) { LARGEST_INDEX } else { LARGEST_COPY };
        let is_object =
            change.class == PathClass::InGit && change.path.iter().any(|part| part == "objects");
        let is_small = |after: &FileState| {
            after.kind().is_file() && (1..=largest).contains(&after.version.size)
        };
        change.class != PathClass::InIgnoredFolder
            && !is_object
            && !change.is_later
            && change.after.as_ref().is_some_and(is_small)
    };
    let mut wanted: Vec<_> = changes.iter_mut().filter(is_wanted).collect();
    wanted.sort_by_key(|change| {
        (!is_git_index(&change.path), change.before.is_none(), change.class != PathClass::Named)
    });
    let (mut cursor, mut bytes) = (Cursor::new(Mode::XUSR), 0);
    for (number, change) in (0..).zip(wanted.into_iter().take(MOST_COPIES)) {
        let size = change.after.as_ref().map_or(0, |after| after.version.size);
        let mut copy =
            || copy_to(&dir.join(after_blob(number)), &cursor.place(&change.path)?.read()?, size);
        if bytes < MOST_COPIED_BYTES
            && bytes + size <= room
            && copy().is_ok_and(|copied| copied == size)
        {
            (change.copy, bytes) = (Some(number), bytes + size);
        }
    }
    bytes
}

//! Writes one call's record, each part before the change that it tells of.
//!
//! A store that fails never stops a change. What could not be kept is reported instead.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use rustix::fs::CWD;
use rustix::io::Errno;

use super::format::{FileKey, FileState, JournalLine, KeptContent, STORE_VERSION, Stored, Version};
use super::now;
use super::store::{Store, private_file};
use super::summary::{Changes, summarise};
use crate::base::lock;
use crate::sandbox::{
    Change, FileId, FileInfo, Observer, Place, QUICK_COPY, Refusal, before_slow_work, link_handle,
    may_have_writer,
};

pub(crate) struct Recorder {
    pub(super) store: Arc<Store>,
    command: Box<dyn Fn() -> String + Send + Sync>,
    progress: Mutex<Progress>,
    kept_bytes: AtomicU64,
    relies_on_appending: AtomicBool,
}

enum Progress {
    Unchanged,
    Recording(Box<OpenRecord>),
    Finished,
}

struct OpenRecord {
    draft: Draft,
    /// Until a write to it fails.
    journal: io::Result<File>,
    unwritten: Vec<u8>,
    originals: HashMap<FileId, Original>,
    /// How many names each file with several had at first. Its last name has outlived the others.
    first_links: HashMap<FileKey, u32>,
}

/// A regular file that a path held at first: its size then, and what is kept of it. The lock is held
/// while that is copied.
type Original = (u64, Arc<Mutex<Option<KeptContent>>>);

impl OpenRecord {
    fn note(
        &mut self,
        path: &Path,
        state: impl FnOnce() -> io::Result<Option<FileState>>,
    ) -> io::Result<()> {
        if !self.draft.befores.contains_key(path.as_os_str()) {
            let (time, mut state) = (now(), state()?);
            if let Some(FileState { links, version, .. }) = &mut state
                && (*links > 1 || self.first_links.contains_key(&version.file))
            {
                *links = *self.first_links.entry(version.file).or_insert(*links);
            }
            JournalLine::Before { path: Stored::of_path(path), time, state: state.clone() }
                .write_to(&mut self.unwritten);
            self.draft.befores.insert(path.into(), (time, state));
        }
        Ok(())
    }

    fn note_kept(&mut self, file: FileKey, content: Option<KeptContent>) {
        JournalLine::Kept { file, content }.write_to(&mut self.unwritten);
        self.draft.set_kept(file, content);
    }

    fn flush(&mut self) {
        if let Ok(journal) = &mut self.journal
            && !self.unwritten.is_empty()
            && let Err(error) = journal.write_all(&self.unwritten)
        {
            self.journal = Err(error);
        }
        self.unwritten.clear();
    }
}

impl Recorder {
    /// `command` describes the call, if it comes to change anything.
    pub fn new(store: Arc<Store>, command: impl Fn() -> String + Send + Sync + 'static) -> Self {
        let progress = Mutex::new(Progress::Unchanged);
        Self {
            store,
            command: Box::new(command),
            progress,
            kept_bytes: 0.into(),
            relies_on_appending: false.into(),
        }
    }

    fn with_record<T>(&self, step: impl FnOnce(&mut OpenRecord) -> io::Result<T>) -> io::Result<T> {
        let progress = &mut *lock(&self.progress);
        if matches!(progress, Progress::Unchanged) {
            let ((id, journal), time, mut unwritten) = (self.store.begin(), now(), Vec::new());
            JournalLine::Begin { version: STORE_VERSION, time, command: (self.command)() }
                .write_to(&mut unwritten);
            let draft = Draft { id, ..Draft::default() };
            *progress = Progress::Recording(Box::new(OpenRecord {
                draft,
                journal,
                unwritten,
                originals: HashMap::default(),
                first_links: HashMap::default(),
            }));
        }
        if let Progress::Recording(record) = progress {
            step(record)
        } else {
            Err(Errno::PERM.into())
        }
    }

    fn write(&self, lines: impl FnOnce(&mut OpenRecord)) -> io::Result<()> {
        self.with_record(|record| {
            lines(record);
            record.flush();
            Ok(())
        })
    }

    pub fn has_begun(&self) -> bool {
        matches!(*lock(&self.progress), Progress::Recording(_))
    }

    /// What differs now, in a record that stays open.
    pub fn so_far(&self) -> Option<Changes> {
        let id = match &*lock(&self.progress) {
            Progress::Recording(record) => record.draft.id,
            _ => return None,
        };
        self.store.load(id).ok()?.map(|record| summarise(&self.store, &record))
    }

    /// Marks the record as still alive. If the server dies, what changes later is not this call's doing.
    pub fn beat(&self) {
        if let Ok(progress) = self.progress.try_lock()
            && let Progress::Recording(record) = &*progress
            && let Ok(journal) = &record.journal
        {
            let _ = journal.set_modified(std::time::SystemTime::now());
        }
    }

    /// Notes that a new file was given the content of an old one.
    pub(super) fn note_same(&self, new: Version, old: Version) -> io::Result<()> {
        self.write(|record| JournalLine::Same { new, old }.write_to(&mut record.unwritten))
    }

    /// Notes what is at `place`, and has `keep` say how its content is kept, if that is an original's.
    /// It is given the blob's path, the original's size, and what is kept so far.
    fn note_and_keep(
        &self,
        place: &Place,
        keep: impl FnOnce(&FileInfo, &Path, u64, Option<KeptContent>) -> Option<KeptContent>,
    ) -> io::Result<()> {
        let info = place.info()?;
        let (id, original) = self.with_record(|record| {
            let is_first = !record.draft.befores.contains_key(place.path.as_os_str());
            record
                .note(&place.path, || info.map(|info| FileState::read(place, &info)).transpose())?;
            if let Some(info) = info.filter(|info| is_first && info.kind().is_file()) {
                record.originals.entry(info.id).or_insert_with(|| (info.size, Arc::default()));
            }
            Ok((record.draft.id, info.and_then(|info| record.originals.get(&info.id).cloned())))
        })?;
        let Some((info, (size, slot))) = info.zip(original) else { return self.write(|_| {}) };
        let mut kept = slot.try_lock().unwrap_or_else(|_| {
            before_slow_work();
            lock(&slot)
        });
        let file = Version::of(&info).file;
        let now_kept = keep(&info, &self.store.record_dir(id).join(file.blob()), size, *kept);
        let is_news = std::mem::replace(&mut *kept, now_kept) != now_kept;
        self.write(|record| {
            if is_news {
                record.note_kept(file, now_kept)
            }
        })
    }

    /// A call may pass the store's limit for a while, since the largest contents go when it ends.
    fn has_room_for(&self, length: u64) -> bool {
        let fits = length <= self.store.limit
            && (length <= QUICK_COPY || self.kept_bytes.load(Relaxed) <= self.store.limit);
        self.kept_bytes.fetch_add(if fits { length } else { 0 }, Relaxed);
        fits
    }

    /// Keeps the end of a file that is about to be cut to `length`.
    pub(super) fn before_shortening(&self, place: &Place, length: u64) -> io::Result<()> {
        self.note_and_keep(place, |info, blob, _, kept| {
            let cut = info.size.saturating_sub(length);
            let keep = || {
                let mut file = place.read()?;
                file.seek(io::SeekFrom::Start(length))?;
                copy_to(blob, &file, cut)
            };
            kept.or_else(|| (self.has_room_for(cut) && keep().is_ok()).then_some(KeptContent::Tail))
        })
    }

    /// Ends the record, and says what changed, if anything did. Any later change is refused.
    pub fn finish(&self) -> Option<Changes> {
        let progress = std::mem::replace(&mut *lock(&self.progress), Progress::Finished);
        let Progress::Recording(record) = progress else { return None };
        let OpenRecord { draft, journal, .. } = *record;
        let (mut record, written) = draft.finish(&self.store, journal, None);
        if let Err(error) = written {
            tracing::warn!(
                "cannot record changes in {}: {}",
                self.store.dir.display(),
                agentbox_tool::text::cause(&error)
            );
            record.forget_contents();
        }
        (!record.changes.is_empty()).then(|| summarise(&self.store, &record))
    }
}

/// Copies `length` bytes, by reflink where the file system has them. A failure leaves nothing.
pub(super) fn copy_to(blob: &Path, source: &File, length: u64) -> io::Result<u64> {
    if length > QUICK_COPY {
        before_slow_work();
    }
    let mut copy = private_file().create_new(true).open(blob)?;
    io::copy(&mut source.take(length), &mut copy).inspect_err(|_| _ = fs::remove_file(blob))
}

/// A file that loses its only name is kept by giving it another, unless someone could still write to it.
fn keep_whole(
    change: Change,
    place: &Place,
    info: &FileInfo,
    blob: &Path,
    length: u64,
) -> io::Result<u64> {
    let file = place.read()?;
    let link = || link_handle(&file, CWD, blob.as_ref());
    if change == Change::Removal && info.links == 1 && !may_have_writer(&file) && link().is_ok() {
        return Ok(length);
    }
    copy_to(blob, &file, length)
}

impl Observer for Recorder {
    fn refused(&self, _: Refusal) {}

    fn before(&self, change: Change, place: &Place) -> io::Result<()> {
        if change == Change::Creation {
            return self.before_arrival(&place.path);
        }
        self.note_and_keep(place, |info, blob, size, kept| match (change, kept) {
            (Change::Entry, _)
            | (Change::Append, Some(_))
            | (_, Some(KeptContent::Whole(_) | KeptContent::Lost | KeptContent::Tail)) => kept,
            (Change::Append, None) if info.size > QUICK_COPY && info.size == size => {
                self.relies_on_appending.store(true, Relaxed);
                Some(KeptContent::Prefix)
            }
            _ => {
                let length = if kept.is_some() { size } else { info.size };
                let kept = self
                    .has_room_for(length)
                    .then(|| keep_whole(change, place, info, blob, length).ok());
                Some(kept.flatten().map_or(KeptContent::Lost, KeptContent::Whole))
            }
        })
    }

    fn before_arrival(&self, path: &Path) -> io::Result<()> {
        self.with_record(|record| record.note(path, || Ok(None)).map(|()| record.flush()))
    }

    fn not_removed(&self, place: &Place) {
        let _ = self.note_and_keep(place, |info, blob, _, kept| {
            let is_linked = rustix::fs::stat(blob)
                .is_ok_and(|it| (it.st_dev, it.st_ino) == (info.id.device, info.id.inode));
            kept.filter(|_| !(is_linked && fs::remove_file(blob).is_ok()))
        });
    }

    fn relies_on_appending(&self) -> bool {
        self.relies_on_appending.load(Relaxed)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.finish();
    }
}

/// The part of a record that is written while its call runs.
#[derive(Default)]
pub(super) struct Draft {
    pub id: u64,
    /// What each path held, and since when.
    pub befores: HashMap<OsString, (i64, Option<FileState>)>,
    pub kept: HashMap<FileKey, KeptContent>,
}

impl Draft {
    pub fn set_kept(&mut self, file: FileKey, content: Option<KeptContent>) {
        match content {
            Some(content) => self.kept.insert(file, content),
            None => self.kept.remove(&file),
        };
    }
}

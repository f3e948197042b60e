//! One call's record, as it is read back.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::path::PathBuf;

use agentbox_tool::text::shell_quote;

use super::format::{
    Counts, FileState, JOURNAL, JournalLine, KeptContent, PathClass, Piece, STORE_VERSION, Version,
    Whereabouts, after_blob,
};
use super::now;
use super::recorder::Draft;
use super::store::{Store, private_file};
use crate::base::Error;
use crate::sandbox::{FileInfo, normalised};

#[derive(Clone)]
pub(super) struct PathChange {
    pub path: PathBuf,
    /// When the call first changed it.
    pub time: i64,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    pub class: PathClass,
    pub copy: Option<u32>,
    pub is_later: bool,
}

pub(super) struct Record {
    pub id: u64,
    pub began: i64,
    /// `None` while its call runs.
    pub ended: Option<i64>,
    pub command: String,
    /// In the order of their paths.
    pub changes: Vec<PathChange>,
    /// Pairs of versions that have one content: the new, and the old.
    pub same: Vec<(Version, Version)>,
}

impl Record {
    /// Works out where each content is. The times and the command are left to the caller.
    pub fn new(store: &Store, draft: Draft, mut changes: Vec<PathChange>) -> Self {
        let dir = store.record_dir(draft.id);
        let files = changes.iter().filter_map(|it| {
            Some((it.after.as_ref().filter(|it| it.kind().is_file())?.version, &it.path))
        });
        let ends: HashMap<_, _> =
            files.map(|(version, path)| (version.file, (path.clone(), version))).collect();
        let mut same = Vec::new();
        for change in &mut changes {
            if let Some(after) = &mut change.after {
                let own = change.copy.map(|number| Piece {
                    path: dir.join(after_blob(number)),
                    length: after.version.size,
                    is_live: false,
                });
                after.whereabouts = Whereabouts { own, ..Whereabouts::default() };
            }
            let Some(before) = change.before.as_mut().filter(|it| it.kind().is_file()) else {
                continue;
            };
            let (old, end) = (before.version, ends.get(&before.version.file).cloned());
            let blob =
                |length| Some(Piece { path: dir.join(old.file.blob()), length, is_live: false });
            before.whereabouts = match draft.kept.get(&old.file) {
                Some(&KeptContent::Whole(length)) => {
                    Whereabouts { own: blob(length), ..Whereabouts::default() }
                }
                Some(KeptContent::Lost) => Whereabouts::default(),
                Some(KeptContent::Tail) => {
                    let cut = old.size.saturating_sub(end.as_ref().map_or(0, |(_, new)| new.size));
                    Whereabouts {
                        own: blob(cut).filter(|_| end.is_some()),
                        is_tail: true,
                        successor: end,
                    }
                }
                Some(KeptContent::Prefix) => {
                    Whereabouts { successor: end, ..Whereabouts::default() }
                }
                None => {
                    same.extend(
                        end.iter()
                            .map(|(_, new)| (*new, old))
                            .filter(|(new, _)| new.size == old.size),
                    );
                    Whereabouts { successor: end, ..Whereabouts::default() }
                }
            };
        }
        Self { id: draft.id, began: 0, ended: None, command: String::new(), changes, same }
    }

    /// For a record that could not be stored.
    pub fn forget_contents(&mut self) {
        for before in self.changes.iter_mut().filter_map(|change| change.before.as_mut()) {
            before.whereabouts = Whereabouts::default();
        }
    }

    pub fn counts(&self) -> Counts {
        let count = |had: bool, has: bool| {
            self.changes
                .iter()
                .filter(|it| (it.before.is_some(), it.after.is_some()) == (had, has))
                .count() as u64
        };
        Counts {
            added: count(false, true),
            modified: count(true, true),
            removed: count(true, false),
        }
    }
}

/// A journal's lines, sorted by kind.
#[derive(Default)]
struct JournalContent {
    draft: Draft,
    begin: Option<(i64, String)>,
    same: Vec<(Version, Version)>,
    changes: Vec<PathChange>,
    ended: Option<i64>,
    /// Where the part that is written while the call runs ends.
    draft_length: u64,
}

impl JournalContent {
    /// The error says what is wrong with it.
    fn read(id: u64, journal: &File) -> Result<Self, String> {
        let mut content = Self { draft: Draft { id, ..Draft::default() }, ..Self::default() };
        let (mut reader, mut line, mut number) = (BufReader::new(journal), Vec::new(), 0);
        // A last line with no end was cut short by a kill, and its change was never made.
        while reader.read_until(b'\n', &mut line).map_err(|error| error.to_string())? > 0
            && line.ends_with(b"\n")
        {
            number += 1;
            let version = || {
                serde_json::from_slice::<serde_json::Value>(&line).ok()?["begin"]["version"]
                    .as_u64()
            };
            if let Some(version) =
                (number == 1).then(version).flatten().filter(|&it| it > STORE_VERSION.into())
            {
                return Err(format!(
                    "has format {version}, from a newer agentbox; upgrade to read it"
                ));
            }
            let parsed = serde_json::from_slice(&line).ok().and_then(|parsed| content.take(parsed));
            parsed.ok_or_else(|| format!("is damaged at line {number}"))?;
            if content.changes.is_empty() {
                content.draft_length += line.len() as u64;
            }
            line.clear();
        }
        if content.begin.is_none() && !line.is_empty() && !line.starts_with(b"{\"begin\"") {
            return Err("is damaged at line 1".into());
        }
        Ok(content)
    }

    /// `None` for a line that cannot be where it is.
    fn take(&mut self, line: JournalLine) -> Option<()> {
        (self.ended.is_none() && self.begin.is_none() == matches!(line, JournalLine::Begin { .. }))
            .then_some(())?;
        match line {
            JournalLine::Begin { time, command, .. } => self.begin = Some((time, command)),
            JournalLine::Before { path, time, state } => {
                let path = Some(path.to_path())
                    .filter(|path| path.is_absolute() && normalised(path) == *path)?;
                self.draft.befores.insert(path.into(), (time, state));
            }
            JournalLine::Kept { file, content } => self.draft.set_kept(file, content),
            JournalLine::Same { new, old } => self.same.push((new, old)),
            JournalLine::After { path, state, class, copy, is_later } => {
                let path = path.to_path();
                let (time, before) = self.draft.befores.get(path.as_os_str())?.clone();
                self.changes.push(PathChange {
                    path,
                    time,
                    before,
                    after: state,
                    class,
                    copy,
                    is_later,
                });
            }
            JournalLine::End { time, .. } => self.ended = Some(time),
        }
        Some(())
    }
}

impl Store {
    /// The record with this id, if there is one. One whose server died is completed first.
    pub(super) fn load(&self, id: u64) -> Result<Option<Record>, Error> {
        let path = self.record_dir(id).join(JOURNAL);
        let failure = |error| {
            Error::io(format_args!("cannot read record {id}, {}", shell_quote(&path)), &error)
        };
        let journal = match private_file().append(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(failure)?,
        };
        // Whoever writes it holds the lock. Taken first, it also keeps the journal from growing as it is read.
        let is_unattended =
            journal.metadata().is_ok_and(|it| it.len() > 0) && journal.try_lock().is_ok();
        let content = JournalContent::read(id, &journal).map_err(|why| {
            Error::invalid(format_args!("record {id} {why}: {}", shell_quote(&path)))
        })?;
        let JournalContent {
            draft,
            begin: Some((began, command)),
            same,
            changes,
            mut ended,
            draft_length,
        } = content
        else {
            return Ok(None);
        };
        let mut record = match ended {
            Some(_) => Record::new(self, draft, changes),
            None if is_unattended => {
                let last_alive = FileInfo::of(journal.as_fd()).map_err(failure)?.modified;
                journal.set_len(draft_length).map_err(failure)?;
                ended = Some(now());
                draft.finish(self, Ok(journal), Some(last_alive)).0
            }
            None => {
                let changes = draft.differences(self, None);
                Record::new(self, draft, changes)
            }
        };
        record.same.extend(same);
        Ok(Some(Record { began, ended, command, ..record }).filter(|it| !it.changes.is_empty()))
    }
}

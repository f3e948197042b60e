//! The records from one call on: what some of them changed together, and where each content can be found.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::Mode;

use super::format::{FileState, PathClass, Piece, Version, Whereabouts};
use super::git_index::{is_git_index, staged};
use super::record::{PathChange, Record};
use super::store::Store;
use crate::base::Error;
use crate::sandbox::Place;

/// Which calls are meant.
#[derive(Clone, Copy)]
pub(super) enum Selection {
    One(u64),
    Since(u64),
}

/// What the calls that are meant did to one path.
pub(super) struct NetChange {
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    pub class: PathClass,
    /// Someone else changed it between two of them.
    pub is_interleaved: bool,
}

pub(super) struct History {
    selection: Selection,
    records: Vec<Record>,
    /// Leads from a version to an older one with the same content.
    older: HashMap<Version, Version>,
    /// By oldest version: the states that know where that content is, and the paths that held it.
    sources: HashMap<Version, Vec<(usize, usize, bool)>>,
}

impl History {
    pub fn load(store: &Store, selection: Selection) -> Result<Self, Error> {
        let (Selection::One(first) | Selection::Since(first)) = selection;
        let mut records = Vec::from_iter(store.load(first)?);
        let ids = store.ids();
        let began = records.first().map(|it| it.began);
        for &id in ids.iter().filter(|&&id| id != first) {
            let is_meant = id > first && matches!(selection, Selection::Since(_));
            // An earlier call that was still running may have changed the same files.
            if id > first
                || began.is_some_and(|began| store.last_written(id).is_ok_and(|time| time >= began))
            {
                records.extend(
                    store.load(id).or_else(|error| if is_meant { Err(error) } else { Ok(None) })?,
                );
            }
        }
        let mut history =
            Self { selection, records, older: HashMap::new(), sources: HashMap::new() };
        if history.meant().next().is_none() {
            return Err(Error::invalid(format_args!(
                "there is no record {first}; `changes` lists those that there are"
            )));
        }
        history.records.sort_by_key(|it| it.id);
        for (new, old) in history.records.iter().flat_map(|it| it.same.clone()).collect::<Vec<_>>()
        {
            let (new, old) = (history.oldest(new), history.oldest(old));
            history.older.extend((new != old).then_some((new, old)));
        }
        let mut sources = HashMap::<_, Vec<_>>::new();
        for (at, record) in history.records.iter().enumerate() {
            for (index, change) in record.changes.iter().enumerate() {
                for (state, is_after) in [(&change.before, false), (&change.after, true)] {
                    if let Some(state) = state.as_ref().filter(|it| it.kind().is_file()) {
                        sources
                            .entry(history.oldest(state.version))
                            .or_default()
                            .push((at, index, is_after));
                    }
                }
            }
        }
        Ok(Self { sources, ..history })
    }

    fn is_meant(&self, record: &Record) -> bool {
        match self.selection {
            Selection::One(id) => record.id == id,
            Selection::Since(id) => record.id >= id,
        }
    }

    pub fn meant(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|it| self.is_meant(it))
    }

    /// The first version that had this one's content.
    pub fn oldest(&self, mut version: Version) -> Version {
        while let Some(&older) = self.older.get(&version) {
            version = older;
        }
        version
    }

    /// Every inode that has held this content.
    pub fn inodes_of(&self, version: Version) -> impl Iterator<Item = u64> {
        self.states_of(version).map(|(_, state, _)| state.version.file.0).chain([version.file.0])
    }

    fn states_of(&self, version: Version) -> impl Iterator<Item = (&Path, &FileState, bool)> {
        self.sources.get(&self.oldest(version)).into_iter().flatten().filter_map(
            |&(at, index, is_after)| {
                let change = &self.records[at].changes[index];
                Some((
                    change.path.as_path(),
                    if is_after { &change.after } else { &change.before }.as_ref()?,
                    is_after,
                ))
            },
        )
    }

    pub fn net(&self, is_wanted: impl Fn(&Path) -> bool) -> BTreeMap<PathBuf, NetChange> {
        let mut steps = BTreeMap::<&Path, Vec<(&Record, &PathChange)>>::new();
        for record in &self.records {
            record
                .changes
                .iter()
                .filter(|it| is_wanted(&it.path))
                .for_each(|it| steps.entry(&it.path).or_default().push((record, it)));
        }
        let ended = |record: &Record| record.ended.unwrap_or(i64::MAX);
        let net = |(path, mut steps): (&Path, Vec<(&Record, &PathChange)>)| {
            steps.sort_by_key(|(_, change)| change.time);
            let (meant, others): (Vec<_>, Vec<_>) =
                steps.into_iter().partition(|(record, _)| self.is_meant(record));
            let (first, (record, last)) =
                (meant.first()?.1, *meant.iter().max_by_key(|(record, _)| ended(record))?);
            // What a call beside it did before it ended is not its doing.
            let beside = others
                .iter()
                .map(|(_, other)| other)
                .find(|other| (last.time..ended(record)).contains(&other.time));
            let is_gap = |pair: &[(&Record, &PathChange)]| {
                ended(pair[0].0) <= pair[1].1.time
                    && !self.is_as_good(path, &pair[0].1.after, &pair[1].1.before)
            };
            let is_interleaved =
                meant.windows(2).any(is_gap) || (last.is_later && beside.is_none());
            let after = beside.map_or(&last.after, |other| &other.before).clone();
            Some((
                path.to_owned(),
                NetChange {
                    before: first.before.clone(),
                    after,
                    class: first.class,
                    is_interleaved,
                },
            ))
        };
        steps.into_iter().filter_map(net).collect()
    }

    /// The pieces that make up a regular file's content, if they can still be had.
    pub fn content(&self, state: &FileState) -> Option<Vec<Piece>> {
        let mut tried = HashSet::new();
        if state.version.size == 0 {
            return Some(Vec::new());
        }
        self.own_content(state, &mut tried).or_else(|| self.content_of(state.version, &mut tried))
    }

    fn own_content(&self, state: &FileState, tried: &mut HashSet<Version>) -> Option<Vec<Piece>> {
        let Whereabouts { own, is_tail, successor } = &state.whereabouts;
        let own = own.clone().filter(|piece| {
            piece.is_live || piece.path.metadata().is_ok_and(|it| it.len() >= piece.length)
        });
        if own.is_some() && !is_tail {
            return Some(Vec::from_iter(own));
        }
        let (_, later) = successor
            .as_ref()
            .filter(|(_, later)| self.oldest(*later) != self.oldest(state.version))?;
        let mut pieces = if later.size == 0 { Vec::new() } else { self.content_of(*later, tried)? };
        pieces.extend(own);
        cut(pieces, state.version.size)
    }

    fn content_of(&self, version: Version, tried: &mut HashSet<Version>) -> Option<Vec<Piece>> {
        let oldest = self.oldest(version);
        tried.insert(oldest).then_some(())?;
        let holds_it = |path: &&Path| {
            Place::reach(path, Mode::XUSR)
                .and_then(|it| it.existing())
                .is_ok_and(|it| self.oldest(Version::of(&it)) == oldest)
        };
        let live = self
            .states_of(version)
            .filter(|(.., is_after)| *is_after)
            .map(|(path, ..)| path)
            .find(holds_it);
        let live = live
            .map(|path| vec![Piece { path: path.to_owned(), length: version.size, is_live: true }]);
        live.or_else(|| {
            self.states_of(version).find_map(|(_, state, _)| self.own_content(state, tried))
        })
    }

    /// The content of a file that was only moved or added to, as it is after whatever was done to it since.
    pub fn nearest_content(&self, state: &FileState) -> Option<Vec<Piece>> {
        let (path, later) =
            state.whereabouts.successor.as_ref().filter(|_| !state.whereabouts.is_tail)?;
        let info = Place::reach(path, Mode::XUSR)
            .ok()?
            .existing()
            .ok()
            .filter(|it| it.kind().is_file())?;
        let whole = vec![Piece { path: path.clone(), length: info.size, is_live: true }];
        if later.size == state.version.size {
            Some(whole)
        } else {
            cut(whole, state.version.size).filter(|_| Version::of(&info).file == later.file)
        }
    }

    pub fn has_same_content(&self, first: &FileState, second: &FileState) -> bool {
        let is_one_version = self.oldest(first.version) == self.oldest(second.version);
        // A program can change a file and put its time back, so bytes count for more where there are any.
        let is_at_hand =
            |state: &FileState| state.whereabouts.own.is_some() && !state.whereabouts.is_tail;
        match () {
            () if first.version.size != second.version.size => false,
            () if is_one_version && !(is_at_hand(first) && is_at_hand(second)) => true,
            () => self
                .content(first)
                .zip(self.content(second))
                .map_or(is_one_version, |(first, second)| have_same_bytes(&first, &second)),
        }
    }

    pub fn is_same(&self, first: &Option<FileState>, second: &Option<FileState>) -> bool {
        match (first, second) {
            (Some(first), Some(second)) => {
                first.is_like(second)
                    && (!first.kind().is_file() || self.has_same_content(first, second))
            }
            _ => first.is_none() && second.is_none(),
        }
    }

    /// Whether they are the same, or are two git indexes that stage the same.
    pub fn is_as_good(
        &self,
        path: &Path,
        first: &Option<FileState>,
        second: &Option<FileState>,
    ) -> bool {
        let entries = |state: &Option<FileState>| {
            staged(
                &read_whole(&self.content(state.as_ref().filter(|it| it.kind().is_file())?)?)
                    .ok()?,
            )
        };
        self.is_same(first, second)
            || (is_git_index(path)
                && entries(first).is_some_and(|first| Some(first) == entries(second)))
    }
}

/// The first `length` bytes, if there are that many.
fn cut(mut pieces: Vec<Piece>, mut length: u64) -> Option<Vec<Piece>> {
    for piece in &mut pieces {
        piece.length = piece.length.min(length);
        length -= piece.length;
    }
    pieces.retain(|piece| piece.length > 0);
    (length == 0).then_some(pieces)
}

impl Piece {
    pub fn open(&self) -> io::Result<io::Take<File>> {
        let kept = || {
            // A file that was kept by a link has the mode that it had.
            File::open(&self.path).or_else(|_| {
                fs::set_permissions(&self.path, fs::Permissions::from_mode(0o600))
                    .and_then(|()| File::open(&self.path))
            })
        };
        Ok(if self.is_live { Place::reach(&self.path, Mode::XUSR)?.read() } else { kept() }?
            .take(self.length))
    }
}

fn reader(pieces: &[Piece]) -> io::Result<Box<dyn Read>> {
    pieces.iter().try_fold(Box::new(io::empty()) as Box<dyn Read>, |so_far, piece| {
        Ok(Box::new(so_far.chain(piece.open()?)) as Box<dyn Read>)
    })
}

pub(super) fn read_whole(pieces: &[Piece]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader(pieces)?.read_to_end(&mut bytes).map(|_| bytes)
}

/// What cannot be read is not the same as anything.
pub(super) fn have_same_bytes(first: &[Piece], second: &[Piece]) -> bool {
    let length = |pieces: &[Piece]| pieces.iter().map(|piece| piece.length).sum::<u64>();
    let compare = || {
        let room = length(first).clamp(1, 1 << 16) as usize;
        let (mut first, mut second) = (
            BufReader::with_capacity(room, reader(first)?),
            BufReader::with_capacity(room, reader(second)?),
        );
        loop {
            let (ours, theirs) = (first.fill_buf()?, second.fill_buf()?);
            let count = ours.len().min(theirs.len());
            if count == 0 || ours[..count] != theirs[..count] {
                return io::Result::Ok(ours.is_empty() && theirs.is_empty());
            }
            first.consume(count);
            second.consume(count);
        }
    };
    length(first) == length(second) && compare().unwrap_or(false)
}

//! Makes the changes to a root, for the supervisor and for `undo`.
//!
//! Each change is announced to the observer, judged, and made, in that order. Announcing can be
//! slow, so it comes outside the lock that holds the tree still between the other two.

mod copies;
mod links;
mod moves;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use rustix::fs::{self, AtFlags, FileType, Mode};
use rustix::io::Errno;

pub(crate) use copies::{QUICK_COPY, create_file, is_spare, spare_beside};

use super::attributes::FileInfo;
use super::events::{Change, Observer};
use super::place::{HANDLE, Place, lies_in};
use super::protection::{Act, Guard, Protection, Vetted, may_complete_repository};
use links::NameIndex;

/// The error of a change whose place is no longer what it was. Looking the name up again cures it.
pub(crate) const STALE: Errno = Errno::STALE;

/// Held alone by a change that alters what other paths mean, and shared by the rest.
static TREE: RwLock<()> = RwLock::new(());

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Shared,
    Alone,
}

pub(crate) struct Editor {
    roots: Vec<PathBuf>,
    /// A person's own changes have none.
    pub guard: Option<Guard>,
    observer: Arc<dyn Observer>,
    names: Mutex<NameIndex>,
    is_closed: AtomicBool,
}

impl Editor {
    pub fn new(
        roots: Vec<PathBuf>,
        protection: Option<Arc<Protection>>,
        observer: Arc<dyn Observer>,
    ) -> Self {
        Self {
            roots,
            guard: protection.map(|protection| Guard::new(protection, observer.clone())),
            observer,
            names: Mutex::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// Lets the change that is being made end, and refuses any other.
    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        drop(TREE.write());
    }

    pub fn root_of(&self, path: &Path) -> Option<&Path> {
        self.roots.iter().map(PathBuf::as_path).find(|root| lies_in(path, root))
    }

    fn is_in_root(&self, place: &Place) -> bool {
        self.root_of(&place.path).is_some()
    }

    fn announce(&self, change: Change, place: &Place) -> io::Result<()> {
        if self.is_in_root(place) { self.observer.before(change, place) } else { Ok(()) }
    }

    fn check(&self, act: Act, path: &Path, kind: FileType) -> io::Result<()> {
        self.guard.as_ref().map_or(Ok(()), |guard| guard.check(act, path, kind))
    }

    fn check_arrival(
        &self,
        from: Option<&Place>,
        to: &Place,
        kind: FileType,
    ) -> io::Result<Vec<Vetted>> {
        let guard = self.guard.as_ref().filter(|_| self.is_in_root(to));
        guard.map_or(Ok(Vec::new()), |guard| guard.check_arrival(from, to, kind))
    }

    /// Runs `step`, if each place still holds what it did, and is where it was.
    fn in_turn<T>(
        &self,
        turn: Turn,
        places: &[(&Place, Option<&FileInfo>)],
        step: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let _alone =
            (turn == Turn::Alone).then(|| TREE.write().unwrap_or_else(PoisonError::into_inner));
        let _shared =
            (turn == Turn::Shared).then(|| TREE.read().unwrap_or_else(PoisonError::into_inner));
        if self.is_closed.load(SeqCst) {
            return Err(Errno::PERM.into());
        }
        for (place, info) in places {
            let is_same = |info: &FileInfo| {
                place.info().is_ok_and(|now| now.is_some_and(|now| now.id == info.id))
            };
            if !place.folder.is_in_place() || !info.is_none_or(is_same) {
                return Err(STALE.into());
            }
        }
        step()
    }

    /// Runs `step` on a place outside the roots, while no folder can move it into one.
    pub fn while_in_place<T>(
        &self,
        place: &Place,
        step: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        self.in_turn(Turn::Shared, &[(place, None)], step)
    }

    /// Has `make` create something at `place`. It must fail if the name is taken.
    pub fn create<T>(
        &self,
        place: &Place,
        kind: FileType,
        make: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        if place.info()?.is_some() {
            return Err(Errno::EXIST.into());
        }
        if is_spare(place) {
            return Err(Errno::BUSY.into());
        }
        self.announce(Change::Creation, place)?;
        let turn = if kind.is_symlink() || may_complete_repository(&place.path) {
            Turn::Alone
        } else {
            Turn::Shared
        };
        self.in_turn(turn, &[(place, None)], || {
            self.check_arrival(None, place, kind)?.iter().try_for_each(|it| self.reinstall(it))?;
            let made = make()?;
            self.guard.iter().filter(|_| kind.is_dir()).for_each(|it| it.note_empty(&place.path));
            Ok(made)
        })
    }

    /// Removes a file, or with `REMOVEDIR` an empty folder.
    pub fn remove(&self, place: &Place, flags: AtFlags) -> io::Result<()> {
        let info = place.existing()?;
        if info.kind().is_dir() != flags.contains(AtFlags::REMOVEDIR) {
            // The kernel looks at the folder's rights first.
            fs::accessat(&place.folder, ".", fs::Access::WRITE_OK, AtFlags::EACCESS)?;
            return Err(if info.kind().is_dir() { Errno::ISDIR } else { Errno::NOTDIR }.into());
        }
        self.announce(Change::Removal, place)?;
        let removed = self.in_turn(Turn::Shared, &[(place, Some(&info))], || {
            self.check(Act::Remove, &place.path, info.kind())?;
            Ok(fs::unlinkat(&place.folder, place.name(), flags)?)
        });
        removed.inspect_err(|_| self.observer.not_removed(place))
    }

    /// Has `apply` change the file that `info` describes, through a handle on it. With no `change`,
    /// only its times will differ.
    pub fn modify<T>(
        &self,
        (place, info): (&Place, &FileInfo),
        act: Act,
        change: Option<Change>,
        apply: impl FnOnce(&OwnedFd) -> io::Result<T>,
    ) -> io::Result<T> {
        if is_spare(place) {
            return Err(Errno::BUSY.into());
        }
        let others = if info.is_shared() { self.other_names(place, info) } else { Vec::new() };
        let names = || others.iter().chain([place]);
        let mut info = *info;
        if info.is_shared() && names().count() < info.links as usize {
            names().try_for_each(|name| self.check(act, &name.path, info.kind()))?;
            info = self.separate(place, &info, &others)?;
        }
        for (change, name) in
            change.into_iter().flat_map(|change| names().map(move |name| (change, name)))
        {
            self.announce(change, name)?;
        }
        self.in_turn(Turn::Shared, &[(place, None)], || {
            let handle = place.open(HANDLE, Mode::empty())?;
            let now = FileInfo::of(handle.as_fd())?;
            if now.id != info.id || (now.is_shared() && now.links != info.links) {
                return Err(STALE.into());
            }
            names().try_for_each(|name| self.check(act, &name.path, info.kind()))?;
            apply(&handle)
        })
    }
}

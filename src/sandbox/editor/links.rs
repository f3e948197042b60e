//! Hard links: making them, and finding a file's other names in the roots.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode};
use rustix::io::Errno;

use super::copies::is_spare;
use super::{Editor, STALE};
use crate::base::lock;
use crate::sandbox::attributes::FileInfo;
use crate::sandbox::place::{Place, Visit, handle_path, link_handle};
use crate::sandbox::protection::Act;

/// The paths in the roots that may be names of one file, by inode.
#[derive(Default)]
pub(super) struct NameIndex {
    paths: HashMap<u64, Vec<PathBuf>>,
    /// The roots are searched once for a call, and only if it changes a file with a name that it did not make.
    has_searched: bool,
}

impl NameIndex {
    pub fn add<'a>(&mut self, inode: u64, names: impl Iterator<Item = &'a Place>) {
        self.paths.entry(inode).or_default().extend(names.map(|place| place.path.clone()));
    }

    pub fn moved(&mut self, from: &Path, to: &Path) {
        for paths in self.paths.values_mut() {
            let moved: Vec<PathBuf> = paths
                .iter()
                .filter_map(|path| Some(to.iter().chain(path.strip_prefix(from).ok()?).collect()))
                .collect();
            paths.extend(moved);
        }
    }
}

impl Editor {
    /// Gives the file that `handle` is open on the further name `to`. `from` is its name, if it has one.
    pub fn link(&self, handle: &OwnedFd, from: Option<&Place>, to: &Place) -> io::Result<()> {
        let info = FileInfo::of(handle.as_fd())?;
        self.create(to, info.kind(), || {
            if let Some(from) = from {
                from.folder.is_in_place().then_some(()).ok_or(STALE)?;
                self.check(Act::Other, &from.path, info.kind())?;
            }
            link_handle(handle, &to.folder, to.name())
        })?;
        lock(&self.names).add(info.id.inode, from.into_iter().chain([to]));
        Ok(())
    }

    /// Stands in for a link between a root and a folder whose changes nobody sees.
    pub fn link_by_copy(&self, handle: &OwnedFd, to: &Place) -> io::Result<()> {
        let info = FileInfo::of(handle.as_fd())?;
        match () {
            () if to.info()?.is_some() => Err(Errno::EXIST.into()),
            () if is_spare(to) => Err(Errno::BUSY.into()),
            () if info.kind().is_dir() => Err(Errno::PERM.into()),
            () if !info.kind().is_file() => Err(Errno::XDEV.into()),
            () => self.install_copy(
                to,
                std::fs::File::open(handle_path(handle))?,
                fs::RenameFlags::NOREPLACE,
            ),
        }
    }

    /// The names that a file has in the roots.
    pub fn names_of(&self, info: &FileInfo, known: Option<&Place>) -> Vec<Place> {
        let found = || {
            let mut paths =
                lock(&self.names).paths.get(&info.id.inode).cloned().unwrap_or_default();
            paths.extend(known.map(|place| place.path.clone()));
            paths.sort();
            paths.dedup();
            let places = paths.iter().filter_map(|path| Place::reach(path, Mode::XUSR).ok());
            let is_it = |place: &Place| {
                self.is_in_root(place) && place.existing().is_ok_and(|it| it.id == info.id)
            };
            places.filter(is_it).collect::<Vec<_>>()
        };
        let names = found();
        if names.len() >= info.links as usize || lock(&self.names).has_searched {
            return names;
        }
        let mut all = self.files_by_inode(|_| true);
        all.retain(|&inode, paths| paths.len() > 1 || inode == info.id.inode);
        let mut index = lock(&self.names);
        all.into_iter()
            .for_each(|(inode, paths)| index.paths.entry(inode).or_default().extend(paths));
        index.has_searched = true;
        drop(index);
        found()
    }

    pub(super) fn other_names(&self, place: &Place, info: &FileInfo) -> Vec<Place> {
        let mut names = self.names_of(info, Some(place));
        names.retain(|name| name.path != place.path);
        names
    }

    /// Searches the roots for the names of the inodes that are wanted.
    pub fn files_by_inode(&self, is_wanted: impl Fn(u64) -> bool) -> HashMap<u64, Vec<PathBuf>> {
        let mut found = HashMap::<_, Vec<_>>::new();
        for root in self.roots.iter().filter_map(|root| Place::reach(root, Mode::XUSR).ok()) {
            // A name that is missed counts as one outside the roots, which is the safe side.
            let _ = root.walk(|Visit { place, kind, inode }| {
                if !kind.is_dir() && is_wanted(*inode) {
                    found.entry(*inode).or_default().push(place.path.clone());
                }
                Ok(())
            });
        }
        found
    }
}

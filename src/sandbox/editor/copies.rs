//! Puts a whole new file in a place: beside it first, and then over it in one step.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::{Editor, Turn};
use crate::base::lock;
use crate::sandbox::attributes::{Attributes, FileInfo, SET_ID};
use crate::sandbox::events::{Change, before_slow_work};
use crate::sandbox::place::Place;
use crate::sandbox::protection::Vetted;

/// Copying more than this is slow work.
pub(crate) const QUICK_COPY: u64 = 256 * 1024;

/// How the names of spare files begin. No call may do anything to one but remove it, so what is put there stays as it was put.
const SPARE: &str = ".agentbox~";

pub(crate) fn is_spare(place: &Place) -> bool {
    place
        .name()
        .as_encoded_bytes()
        .get(..SPARE.len())
        .is_some_and(|it| it.eq_ignore_ascii_case(SPARE.as_bytes()))
}

/// A place beside this one that nothing else uses.
pub(crate) fn spare_beside(place: &Place) -> Place {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    place.folder.place(format!("{SPARE}{}-{}", std::process::id(), COUNT.fetch_add(1, Relaxed)))
}

/// Makes a file that only its owner can open until it is filled.
pub(crate) fn create_file(
    place: &Place,
    attributes: &Attributes,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = File::from(
        place.open(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, Mode::RUSR | Mode::WUSR)?,
    );
    // Writing would clear some of the attributes.
    fill(&mut file).and_then(|()| attributes.apply(&file))
}

fn fill_from(source: &File) -> impl FnOnce(&mut File) -> io::Result<()> {
    move |copy| {
        let metadata = source.metadata()?;
        if metadata.len() > QUICK_COPY {
            before_slow_work();
        }
        io::copy(&mut source.take(metadata.len()), copy)?;
        copy.set_modified(metadata.modified()?)
    }
}

/// Has `make` fill a spare place, and `commit` rename that. If either fails, nothing is left.
fn swap_in(
    place: &Place,
    make: impl FnOnce(&Place) -> io::Result<()>,
    commit: impl FnOnce(&Place) -> io::Result<()>,
) -> io::Result<()> {
    let spare = spare_beside(place);
    let done = make(&spare).and_then(|()| commit(&spare));
    done.inspect_err(|_| _ = fs::unlinkat(&spare.folder, spare.name(), AtFlags::empty()))
}

fn rename_over(spare: &Place, place: &Place) -> io::Result<()> {
    Ok(fs::renameat(&spare.folder, spare.name(), &place.folder, place.name())?)
}

impl Editor {
    /// Has `make` create something under a spare name, and renames that to `place`.
    pub fn install(
        &self,
        place: &Place,
        flags: RenameFlags,
        make: impl FnOnce(&Place) -> io::Result<()>,
    ) -> io::Result<()> {
        let announced =
            |spare: &Place| self.announce(Change::Entry, spare).and_then(|()| make(spare));
        swap_in(place, announced, |spare| self.rename(spare, place, flags))
    }

    /// Installs a copy of a file from outside the roots, or in one, which is never set-id.
    pub fn install_copy(&self, place: &Place, source: File, flags: RenameFlags) -> io::Result<()> {
        let FileInfo { mode, user, group, .. } = FileInfo::of(source.as_fd())?;
        let attributes =
            Attributes { mode: mode & !SET_ID.bits(), user, group, extended: Default::default() };
        self.install(place, flags, |spare| create_file(spare, &attributes, fill_from(&source)))
    }

    /// Gives a file and its `others` names a copy of their own, so that its remaining names see no change.
    pub(super) fn separate(
        &self,
        place: &Place,
        info: &FileInfo,
        others: &[Place],
    ) -> io::Result<FileInfo> {
        if !info.kind().is_file() {
            return Err(Errno::XDEV.into());
        }
        others.iter().chain([place]).try_for_each(|name| self.announce(Change::Content, name))?;
        let writable = |name: &Place| Place::reach(&name.path, Mode::WUSR | Mode::XUSR);
        let (source, mut attributes, place) =
            (place.read()?, Attributes::read(place, info), writable(place)?);
        attributes.mode &= !SET_ID.bits();
        let commit = |spare: &Place, name: &Place| {
            self.in_turn(Turn::Shared, &[(name, Some(info))], || rename_over(spare, name))
        };
        swap_in(
            &place,
            |spare| create_file(spare, &attributes, fill_from(&source)),
            |spare| commit(spare, &place),
        )?;
        for other in others {
            let other = writable(other)?;
            let link = |spare: &Place| {
                Ok(fs::linkat(
                    &place.folder,
                    place.name(),
                    &spare.folder,
                    spare.name(),
                    AtFlags::empty(),
                )?)
            };
            swap_in(&other, link, |spare| commit(spare, &other))?;
        }
        let copy = place.existing()?;
        lock(&self.names).add(copy.id.inode, others.iter().chain([&place]));
        Ok(copy)
    }

    /// Replaces a vetted file with a copy of the content that was examined.
    pub(super) fn reinstall(&self, vetted: &Vetted) -> io::Result<()> {
        let place = Place::reach(&vetted.path, Mode::XUSR)?;
        self.announce(Change::Content, &place)?;
        self.put_vetted(vetted, &place)
    }

    /// The copy gets the attributes and the time of `original`.
    pub(super) fn put_vetted(&self, vetted: &Vetted, original: &Place) -> io::Result<()> {
        let (place, info) =
            (Place::reach(&vetted.path, Mode::WUSR | Mode::XUSR)?, original.existing()?);
        let mode = FileType::RegularFile.as_raw_mode() | (info.mode & 0o775);
        let attributes = Attributes { mode, ..Attributes::read(original, &info) };
        let fill = |file: &mut File| {
            file.write_all(&vetted.content)?;
            file.set_modified(UNIX_EPOCH + Duration::from_nanos(info.modified.max(0) as u64))
        };
        let make = |spare: &Place| create_file(spare, &attributes, fill);
        swap_in(&place, make, |spare| rename_over(spare, &place))
    }
}

//! The directory that an archive is extracted into. Nothing made here lands outside it.
//!
//! A name is first turned into a [`Place`], whose directories are known to be inside. Whatever is
//! at a place is replaced, never opened, so neither kind of link can carry a write elsewhere.
//! Only the user can ask for more: [`Destination::unconfined`] and [`Place::overwrite`].

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown, symlink};
use std::path::{Path, PathBuf};

use agentbox_common::batch::{self, Batch, FileSettings, StepAction};
use agentbox_common::beneath;
use agentbox_common::replace::Replacement;
use agentbox_common::rewrite::Lock;
use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, UTIME_NOW};

use crate::Fault;

/// A path whose parent lay inside the destination, and had no link in it, when it was made.
pub struct Place(PathBuf);

impl Place {
    pub fn existing(&self) -> Option<fs::Metadata> {
        self.0.symlink_metadata().ok()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Gives new content to the regular file that is here, under all of its names.
    pub fn overwrite(
        &self,
        attributes: Attributes,
        fill: impl FnOnce(&mut dyn Write) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut new = Lock::open(&self.0).and_then(Lock::overwrite).map_err(Fault::Write)?;
        fill(&mut new)?;
        new.commit().and_then(|()| attributes.apply(&File::open(&self.0)?)).map_err(Fault::Write)
    }

    fn clear(&self) -> io::Result<()> {
        match self.existing() {
            None => Ok(()),
            Some(stat) if stat.is_dir() => fs::remove_dir(&self.0),
            Some(_) => fs::remove_file(&self.0),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Attributes {
    pub mode: u32,
    /// In seconds and nanoseconds. `None` leaves the time of extraction.
    pub modified: Option<(i64, u32)>,
    pub accessed: Option<(i64, u32)>,
    pub owner: Option<(u32, u32)>,
}

impl Attributes {
    /// As a batch takes them.
    pub fn settings(self) -> FileSettings {
        let Self { mode, owner, accessed, modified } = self;
        FileSettings { mode: Some(mode), owner, accessed, modified }
    }

    fn times(&self) -> Option<Timestamps> {
        let exact = |(seconds, nanoseconds): (i64, u32)| Timespec {
            tv_sec: seconds,
            tv_nsec: nanoseconds.into(),
        };
        let last_access = self.accessed.map_or(Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }, exact);
        self.modified.map(|time| Timestamps { last_access, last_modification: exact(time) })
    }

    pub fn apply(&self, file: &File) -> io::Result<()> {
        // In a user namespace even root may be refused. The file must not then run as root.
        let now = file.metadata()?;
        let new_owner = self.owner.filter(|&owner| owner != (now.uid(), now.gid()));
        let is_given =
            new_owner.is_none_or(|(user, group)| fchown(file, Some(user), Some(group)).is_ok());
        let set = |mask| match new_owner.is_none() && now.mode() & 0o7777 == self.mode & mask {
            true => Ok(()),
            false => file.set_permissions(Permissions::from_mode(self.mode & mask)),
        };
        // The sandbox lets no call set the set-ID bits.
        set(if is_given { 0o7777 } else { 0o1777 }).or_else(|_| set(0o1777))?;
        Ok(self.times().map_or(Ok(()), |times| rustix::fs::futimens(file, &times))?)
    }

    fn apply_unopened(&self, path: &Path) -> io::Result<()> {
        if let Some((user, group)) = self.owner {
            let _ = lchown(path, Some(user), Some(group));
        }
        Ok(self.times().map_or(Ok(()), |times| {
            rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)
        })?)
    }
}

pub struct Destination {
    root: PathBuf,
    is_confined: bool,
    /// The last parent that was asked for, and where it is. It is forgotten when anything but a
    /// plain file or a new directory is made.
    last: Option<(PathBuf, PathBuf)>,
    /// Directories get their attributes last, as filling them changes their time and needs access.
    directories: Vec<(PathBuf, Attributes)>,
}

impl Destination {
    pub fn new(root: PathBuf) -> Self {
        Self { root, is_confined: true, last: None, directories: Vec::new() }
    }

    /// One whose names and links may lead anywhere.
    pub fn unconfined(root: PathBuf) -> Self {
        Self { is_confined: false, ..Self::new(root) }
    }

    /// Where a directory is, which need not exist.
    fn resolve(&self, directory: &Path) -> io::Result<PathBuf> {
        if !self.is_confined {
            return Ok(self.root.join(directory));
        }
        let inside =
            beneath::resolve(&self.root, directory)?.filter(|_| !beneath::climbs(directory));
        inside
            .map(|path| self.root.join(path))
            .ok_or_else(|| io::Error::other("The path leads outside the target directory"))
    }

    /// The place for a name, with its missing directories made.
    pub fn place(&mut self, name: &Path) -> io::Result<Place> {
        let (Some(parent), Some(last_part)) = (name.parent(), name.file_name()) else {
            return self.resolve(name).map(|root| Place(root.join(".")));
        };
        let directory = match self.last.take() {
            Some((asked, found)) if asked == parent => found,
            _ => {
                let found = self.resolve(parent)?;
                if !found.is_dir() {
                    fs::create_dir_all(&found)?;
                }
                found
            }
        };
        let place = Place(directory.join(last_part));
        self.last = Some((parent.to_owned(), directory));
        Ok(place)
    }

    /// Writes a file. If that fails, what was there stays, and no part of the new one does.
    pub fn file(
        &mut self,
        place: &Place,
        attributes: Attributes,
        fill: impl FnOnce(&File) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        match File::options().write(true).create_new(true).mode(0o600).open(&place.0) {
            Ok(file) => {
                fill(&file).inspect_err(|_| drop(fs::remove_file(&place.0)))?;
                attributes.apply(&file)
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                self.last = None;
                let new = Replacement::with_mode(&place.0, 0o600).map_err(Fault::Write)?;
                fill(new.file())?;
                let is_directory = place.existing().is_some_and(|stat| stat.is_dir());
                attributes
                    .apply(new.file())
                    .and_then(|()| if is_directory { place.clear() } else { Ok(()) })
                    .and_then(|()| new.commit())
            }
            Err(error) => Err(error),
        }
        .map_err(Fault::Write)
    }

    /// [`file`](Self::file) for one whose size is known. In the sandbox a small one is made at a stroke.
    pub fn sized_file(
        &mut self,
        place: &Place,
        attributes: Attributes,
        size: u64,
        fill: impl FnOnce(&mut dyn Write) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if !batch::is_offered(size) {
            return self.file(place, attributes, |mut file| fill(&mut file));
        }
        let mut content = Vec::with_capacity(size as usize);
        fill(&mut content)?;
        let action = StepAction::MakeFile(attributes.mode, &content, attributes.settings());
        match batch::try_alone(&place.0, action) {
            true => Ok(()),
            false => self
                .file(place, attributes, |mut file| file.write_all(&content).map_err(Fault::Write)),
        }
    }

    pub fn directory(&mut self, place: Place, attributes: Attributes) -> io::Result<()> {
        if !place.existing().is_some_and(|stat| stat.is_dir()) {
            self.last = None;
            place.clear()?;
            fs::create_dir(&place.0)?;
        }
        self.directories.push((place.0, attributes));
        Ok(())
    }

    /// Takes note of a directory that a batch has made, where no link leads to it.
    pub fn adopt_directory(&mut self, name: &Path, attributes: Attributes) {
        self.directories.push((self.root.join(name), attributes));
    }

    pub fn symlink(
        &mut self,
        place: &Place,
        target: &Path,
        attributes: Attributes,
    ) -> io::Result<()> {
        self.last = None;
        place.clear()?;
        symlink(target, &place.0)?;
        attributes.apply_unopened(&place.0)
    }

    /// Links to `original`, which is a name inside the destination too.
    pub fn hard_link(&mut self, place: &Place, original: &Path) -> io::Result<()> {
        self.last = None;
        let parent = self.resolve(original.parent().unwrap_or(original))?;
        let original = parent.join(original.file_name().ok_or(ErrorKind::IsADirectory)?);
        let wanted = original.symlink_metadata()?;
        if place
            .existing()
            .is_some_and(|stat| (stat.dev(), stat.ino()) == (wanted.dev(), wanted.ino()))
        {
            return Ok(());
        }
        place.clear()?;
        fs::hard_link(original, &place.0)
    }

    pub fn fifo(&mut self, place: &Place, attributes: Attributes) -> io::Result<()> {
        self.last = None;
        place.clear()?;
        rustix::fs::mknodat(
            CWD,
            &place.0,
            FileType::Fifo,
            Mode::from_raw_mode(attributes.mode),
            0,
        )?;
        attributes.apply_unopened(&place.0)
    }

    /// Gives the directories their attributes, and returns those that could not take them.
    pub fn finish(mut self) -> Vec<(PathBuf, io::Error)> {
        let mut directories = std::mem::take(&mut self.directories);
        // Of two members with one name, the later counts.
        directories.sort_by(|a, b| b.0.cmp(&a.0));
        directories.drain(..self.finish_in_batches(&directories));
        let restore = |(path, attributes): (PathBuf, Attributes)| {
            // A later member may have put a link in the directory's place.
            let now = self.resolve(path.strip_prefix(&self.root).unwrap_or(&path)).ok();
            now.filter(|now| *now == path && now.is_dir())?;
            let error =
                File::open(&path).and_then(|directory| attributes.apply(&directory)).err()?;
            Some((path, error))
        };
        directories.into_iter().filter_map(restore).collect()
    }

    /// Gives how many of the directories, from the first, now have their attributes.
    fn finish_in_batches(&self, directories: &[(PathBuf, Attributes)]) -> usize {
        let Some(mut batch) = Batch::new(&self.root) else { return 0 };
        let mut count = 0;
        for (path, attributes) in directories {
            let name = path.strip_prefix(&self.root).unwrap_or(path);
            let outcome = batch.push(name, StepAction::SetFolder(attributes.settings()), ());
            count += outcome.taken.len();
            if !outcome.left.is_empty() {
                break;
            }
        }
        count + batch.finish().taken.len()
    }
}

//! Replacing a file's content so that a reader, a signal or a full disk sees all of it or none.
//!
//! A tool whose new content depends on the old goes through [`crate::rewrite`], which adds the lock.

use std::ffi::OsString;
use std::fs::{self, File, FileTimes, OpenOptions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, linkat};

use crate::rewrite::{FileAttributes, SignalsHeld};

/// New content for a path. Dropping it changes nothing.
///
/// The content is in a file that has no name until it is committed, so a kill leaves no trace.
pub struct Replacement {
    file: BufWriter<File>,
    target: PathBuf,
}

impl Replacement {
    /// Starts new content for `target`, with the [`FileAttributes`] that it has now, if it exists.
    ///
    /// A symbolic link at `target` is replaced. Resolve it first to keep it.
    pub fn new(target: impl Into<PathBuf>) -> io::Result<Self> {
        let target = target.into();
        let Ok(old) = FileAttributes::at(&target) else { return Self::with_mode(target, 0o666) };
        let replacement = Self::with_mode(target, 0o600)?;
        old.give_to(replacement.file())?;
        Ok(replacement)
    }

    /// Starts a file that takes nothing from the one that it replaces. The umask applies to `mode`.
    pub fn with_mode(target: impl Into<PathBuf>, mode: u32) -> io::Result<Self> {
        let target = target.into();
        Self::within(&target.with_file_name("."), target, mode)
    }

    /// The same in `directory`, for a target whose own directory is made only before the commit.
    pub fn within(directory: &Path, target: PathBuf, mode: u32) -> io::Result<Self> {
        let file = nameless(directory, mode)?;
        Ok(Self { file: BufWriter::with_capacity(64 * 1024, file), target })
    }

    /// The temporary file, for setting its mode or times. Flush before setting times.
    pub fn file(&self) -> &File {
        self.file.get_ref()
    }

    /// Puts the new content in place.
    pub fn commit(mut self) -> io::Result<()> {
        self.file.flush()?;
        let _held = SignalsHeld::new();
        let ((), temporary) = beside(&self.target, |name| self.link(name))?;
        fs::rename(&temporary, &self.target).inspect_err(|_| drop(fs::remove_file(&temporary)))
    }

    /// Puts the new content in place, unless something has the target's name.
    pub fn commit_new(mut self) -> io::Result<()> {
        self.file.flush()?;
        let _held = SignalsHeld::new();
        self.link(&self.target)
    }

    /// Puts the new content in place, and leaves what was there under the name `backup`.
    pub fn commit_with_backup(mut self, backup: &Path) -> io::Result<()> {
        self.file.flush()?;
        let _held = SignalsHeld::new();
        let target = &self.target;
        let ((), temporary) = beside(target, |name| self.link(name))?;
        let swapped = set_aside(target, backup).and_then(|()| {
            fs::rename(&temporary, target).inspect_err(|_| drop(move_over(backup, target)))
        });
        swapped.inspect_err(|_| drop(fs::remove_file(&temporary)))
    }

    /// Gives the content a name that is free.
    fn link(&self, name: &Path) -> io::Result<()> {
        // This is the only way by which an ordinary user can name a nameless file.
        let handle = format!("/proc/self/fd/{}", self.file().as_raw_fd());
        match linkat(CWD, handle, CWD, name, AtFlags::SYMLINK_FOLLOW) {
            Ok(()) => Ok(()),
            Err(rustix::io::Errno::EXIST) => Err(rustix::io::Errno::EXIST.into()),
            // There is no /proc, or the file system has no `O_TMPFILE`.
            Err(_) => copy_to_new(self.file(), name),
        }
    }
}

/// An empty file in `directory` that no name leads to.
pub(crate) fn nameless(directory: &Path, mode: u32) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(mode);
    options.clone().custom_flags(libc::O_TMPFILE).open(directory).or_else(|_| {
        let _held = SignalsHeld::new();
        options.create_new(true);
        let (file, name) = beside(&directory.join("file"), |name| options.open(name))?;
        fs::remove_file(name).map(|()| file)
    })
}

fn copy_to_new(mut from: &File, name: &Path) -> io::Result<()> {
    let mut to = OpenOptions::new().write(true).create_new(true).mode(0o600).open(name)?;
    let mut copy = || {
        let status = from.metadata()?;
        from.rewind()?;
        io::copy(&mut from, &mut to)?;
        to.set_times(
            FileTimes::new().set_accessed(status.accessed()?).set_modified(status.modified()?),
        )?;
        FileAttributes::of(from)?.give_to(&to)
    };
    copy().inspect_err(|_| drop(fs::remove_file(name)))
}

/// Gives the file at `path` the name `backup`. Where it can, it keeps `path` too, so that no reader
/// finds the file missing.
fn set_aside(path: &Path, backup: &Path) -> io::Result<()> {
    // A link to someone else's file could not be removed from a sticky directory.
    let user = rustix::process::geteuid();
    let is_ours = user.is_root() || path.symlink_metadata()?.uid() == user.as_raw();
    match is_ours.then(|| beside(backup, |name| fs::hard_link(path, name))) {
        Some(Ok(((), link))) => {
            let moved = fs::rename(&link, backup);
            // A rename between two names of one file keeps both.
            let _ = fs::remove_file(&link);
            moved
        }
        _ => fs::rename(path, backup),
    }
}

/// Renames, also where both names lead to one file.
fn move_over(from: &Path, to: &Path) -> io::Result<()> {
    let identity = |path: &Path| path.symlink_metadata().ok().map(|it| (it.ino(), it.nlink() > 1));
    match identity(from) {
        same @ Some((_, true)) if same == identity(to) && from != to => fs::remove_file(from),
        _ => fs::rename(from, to),
    }
}

/// Makes a file under the first free name beside `target`.
pub fn beside<T>(target: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<(T, PathBuf)> {
    let mut attempt = 0;
    loop {
        let path = target.with_file_name(format!(".agentbox-{}-{attempt}.tmp", std::process::id()));
        match make(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
            made => return Ok((made?, path)),
        }
    }
}

/// The highest `N` among the backups `NAME.~N~` beside a file.
pub fn last_backup_number(path: &Path) -> Option<u128> {
    let start = [path.file_name()?.as_bytes(), b".~"].concat();
    let number = |name: OsString| {
        let digits = name.as_bytes().strip_prefix(&*start)?.strip_suffix(b"~")?;
        std::str::from_utf8(digits).ok()?.parse().ok()
    };
    let entries = path.with_file_name(".").read_dir().ok()?;
    entries.filter_map(|entry| number(entry.ok()?.file_name())).max()
}

impl Write for Replacement {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn content_that_cannot_be_linked_is_copied_with_its_mode_and_time() {
        let scratch = tempfile::tempdir().unwrap();
        let target = scratch.path().join("f");
        // A file that has lost its last name cannot be given another.
        let file = File::options().read(true).write(true).create_new(true).open(&target).unwrap();
        fs::remove_file(&target).unwrap();
        let mut new = Replacement { file: BufWriter::new(file), target: target.clone() };
        new.write_all(b"new").unwrap();
        new.flush().unwrap();
        new.file().set_permissions(PermissionsExt::from_mode(0o751)).unwrap();
        new.file().set_modified(std::time::UNIX_EPOCH).unwrap();
        new.commit().unwrap();
        let status = fs::metadata(&target).unwrap();
        assert_eq!((status.mode() & 0o777, status.mtime()), (0o751, 0));
        assert_eq!(fs::read(&target).unwrap(), b"new");
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
    }
}

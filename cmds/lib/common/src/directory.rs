//! Reading one directory.

use std::ffi::OsString;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{FileType, Mode, OFlags, RawDir, openat};

/// Opens the directory `name` in `parent`. It may be a symbolic link only if this `follows`.
pub fn open(parent: BorrowedFd, name: &[u8], follows: bool) -> rustix::io::Result<OwnedFd> {
    let links = if follows { OFlags::empty() } else { OFlags::NOFOLLOW };
    openat(parent, name, OFlags::DIRECTORY | OFlags::CLOEXEC | links, Mode::empty())
}

/// Gives each name but `.` and `..` to `take`, until that returns false. A type may be `Unknown`.
pub fn read(
    directory: impl AsFd,
    mut take: impl FnMut(&[u8], FileType) -> bool,
) -> rustix::io::Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
    let mut reader = RawDir::new(directory, &mut buffer);
    while let Some(child) = reader.next().transpose()? {
        let name = child.file_name().to_bytes();
        if !matches!(name, b"." | b"..") && !take(name, child.file_type()) {
            break;
        }
    }
    Ok(())
}

/// Whether the directory that [`open`] finds has nothing in it.
pub fn is_empty(parent: BorrowedFd, name: &[u8], follows: bool) -> rustix::io::Result<bool> {
    let mut is_empty = true;
    read(open(parent, name, follows)?, |_, _| {
        is_empty = false;
        false
    })?;
    Ok(is_empty)
}

/// The names in a directory, in byte order.
pub fn sorted_names(directory: &Path) -> io::Result<Vec<OsString>> {
    let names = directory.read_dir()?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok(names)
}

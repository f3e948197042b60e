//! Makes one file like another.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_tool::Result;
use rustix::fs::{CWD, FileType, Mode, SeekFrom};
use rustix::io::Errno;

use crate::files::failure;

/// Copies the bytes, and keeps the holes.
pub fn transfer(mut from: &File, file: &Metadata, mut to: &File) -> io::Result<()> {
    // The size of a file in /sys is false, and is one page.
    let has_holes = file.len() > 64 * 1024 && file.blocks() * 512 < file.len();
    if !has_holes || !to.metadata()?.is_file() {
        return io::copy(&mut from, &mut to).map(drop);
    }
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(from, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return to.set_len(file.len()),
            start => start?,
        };
        end = rustix::fs::seek(from, SeekFrom::Hole(start))?;
        from.seek(io::SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(end - start), &mut to)?;
    }
}

/// Makes another symbolic link, pipe, socket or device like `source`.
pub fn recreate(source: &Path, file: &Metadata, copy: &Path) -> Result<()> {
    if file.is_symlink() {
        let text = source.read_link().map_err(failure("cannot read symbolic link", source))?;
        return std::os::unix::fs::symlink(text, copy)
            .map_err(failure("cannot create symbolic link", copy));
    }
    let (kind, mode) =
        (FileType::from_raw_mode(file.mode()), Mode::from_raw_mode(file.mode() & 0o777));
    rustix::fs::mknodat(CWD, copy, kind, mode, file.rdev())
        .map_err(|error| failure("cannot create special file", copy)(error.into()))
}

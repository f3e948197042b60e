//! Makes one file like another.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_tool::Result;
use agentbox_tool::options::choose;
use rustix::fs::{CWD, FileType, Mode, SeekFrom};
use rustix::io::Errno;

use crate::files::failure;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum When {
    #[default]
    Auto,
    Always,
    Never,
}

impl When {
    pub fn parse(option: &str, word: &OsStr) -> Result<Self> {
        choose(
            option,
            word,
            &[("auto", Self::Auto), ("always", Self::Always), ("never", Self::Never)],
        )
    }
}

/// Reads and writes each byte, so that no block is shared. With `holes`, blocks of zeros are skipped.
fn copy_plainly(from: &File, mut to: &File, holes: bool) -> io::Result<()> {
    const PAGE: usize = 4096;
    let mut buffer = Vec::new();
    while from.take(32 * PAGE as u64).read_to_end(&mut buffer)? > 0 {
        for block in buffer.chunks(if holes { PAGE } else { buffer.len() }) {
            match holes && block.iter().all(|&byte| byte == 0) {
                true => to.seek_relative(block.len() as i64)?,
                false => to.write_all(block)?,
            }
        }
        buffer.clear();
    }
    if holes { to.stream_position().and_then(|end| to.set_len(end)) } else { Ok(()) }
}

/// Copies the bytes. By default it keeps the holes, and shares blocks where the kernel can.
pub fn transfer(
    mut from: &File,
    file: &Metadata,
    mut to: &File,
    sparse: When,
    reflink: When,
) -> io::Result<()> {
    // The size of a file in /sys is false, and is one page.
    let has_holes = file.len() > 64 * 1024 && file.blocks() * 512 < file.len();
    let makes_holes =
        (sparse == When::Always || (sparse == When::Auto && has_holes)) && to.metadata()?.is_file();
    if sparse != When::Auto || reflink == When::Never {
        return copy_plainly(from, to, makes_holes);
    }
    if !makes_holes {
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

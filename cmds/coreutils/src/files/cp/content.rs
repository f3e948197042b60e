//! Makes one file like another.

use std::ffi::OsStr;
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use agentbox_common::batch::{self, FileSettings, StepAction};
use agentbox_tool::options::choose;
use agentbox_tool::text::shell_quote as q;
use agentbox_tool::{Error, Result};
use rustix::fs::{CWD, FileType, Mode, SeekFrom};
use rustix::io::Errno;

use super::copier::Copier;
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

/// The whole of a regular file that is small enough for a batch.
pub fn small_content(from: &File, file: &Metadata) -> Option<Vec<u8>> {
    // A file in /proc has no size, and one with holes takes less room than its size.
    let is_solid = file.is_file() && file.blocks() * 512 >= file.len();
    let mut content =
        (is_solid && batch::is_offered(file.len())).then(|| vec![0; file.len() as usize + 1])?;
    from.read_at(&mut content, 0).ok().filter(|&length| length as u64 == file.len())?;
    content.pop();
    Some(content)
}

impl Copier<'_> {
    /// Whether a copy is to have the same bytes, however they are stored.
    pub fn copies_plainly(&self) -> bool {
        !self.args.attributes_only
            && (self.args.sparse, self.args.reflink) == (When::Auto, When::Auto)
    }

    pub fn copy_content(
        &mut self,
        source: &Path,
        file: &Metadata,
        copy: &Path,
        exists: bool,
    ) -> Result<()> {
        let from = File::open(source)
            .map_err(|error| Error::io(format!("cannot open {} for reading", q(source)), &error))?;
        let mode = self.args.preserve.first_mode(file);
        if !exists
            && self.copies_plainly()
            && let Some(content) = small_content(&from, file)
            && batch::try_alone(copy, StepAction::MakeFile(mode, &content, FileSettings::default()))
        {
            return Ok(());
        }
        let create = || OpenOptions::new().write(true).create_new(true).mode(mode).open(copy);
        let opened = match exists
            .then(|| OpenOptions::new().write(true).truncate(!self.args.attributes_only).open(copy))
        {
            None => create(),
            Some(Err(_)) if self.args.force => {
                self.remove(copy)?;
                create()
            }
            Some(opened) => opened,
        };
        let to = opened.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists if copy.is_symlink() => {
                Error::new(format!("not writing through dangling symlink {}", q(copy)))
            }
            // The name ends with a slash.
            ErrorKind::IsADirectory => {
                failure("cannot create regular file", copy)(Errno::NOTDIR.into())
            }
            _ => failure("cannot create regular file", copy)(error),
        })?;
        if self.args.attributes_only {
            return Ok(());
        }
        if self.args.reflink == When::Always {
            return rustix::fs::ioctl_ficlone(&to, &from).map_err(|error| {
                Error::io(format!("failed to clone {} from {}", q(copy), q(source)), &error.into())
            });
        }
        transfer(&from, file, &to, self.args.sparse, self.args.reflink).map_err(|error| {
            Error::io(format!("error copying {} to {}", q(source), q(copy)), &error)
        })
    }
}

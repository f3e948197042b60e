//! Descriptors by number. A script owns the numbers, so no Rust value can.

use std::io;
use std::os::fd::IntoRawFd;
use std::time::Duration;

pub use agentbox_sys::fd::{borrow, close};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub type Fd = std::os::fd::RawFd;

/// The lowest number that the shell takes for itself.
pub const FIRST_PRIVATE: Fd = 10;

/// Makes `to` a copy of `from` that commands inherit.
pub fn copy(from: Fd, to: Fd) -> io::Result<()> {
    agentbox_sys::fd::redirect(borrow(from), to)
}

/// The same, and closes `from`.
pub fn shift(from: Fd, to: Fd) -> io::Result<()> {
    let result = copy(from, to);
    if from != to {
        close(from);
    }
    result
}

/// A copy numbered `lowest` or more, which commands do not inherit.
pub fn private_copy(fd: Fd, lowest: Fd) -> io::Result<Fd> {
    Ok(rustix::io::fcntl_dupfd_cloexec(borrow(fd), lowest)?.into_raw_fd())
}

pub fn is_open(fd: Fd) -> bool {
    rustix::io::fcntl_getfd(borrow(fd)).is_ok()
}

/// The ends for reading and for writing. Commands inherit neither, and neither is a standard stream.
pub fn pipe() -> io::Result<(Fd, Fd)> {
    let (reader, writer) = io::pipe()?;
    let raise = |fd: Fd| match fd {
        0..=2 => private_copy(fd, 3).inspect(|_| close(fd)),
        _ => Ok(fd),
    };
    Ok((raise(reader.into_raw_fd())?, raise(writer.into_raw_fd())?))
}

pub fn write_all(fd: Fd, bytes: &[u8]) -> io::Result<()> {
    agentbox_tool::output::write_all(borrow(fd), bytes)
}

/// One `read`, which waits even where another process left the descriptor non-blocking.
pub fn read(fd: Fd, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match rustix::io::read(borrow(fd), &mut *buffer) {
            Err(rustix::io::Errno::AGAIN) => drop(wait_for_input(fd, None)?),
            result => return Ok(result?),
        }
    }
}

/// Whether a read would return at once, after waiting at most `limit`.
pub fn wait_for_input(fd: Fd, limit: Option<Duration>) -> io::Result<bool> {
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    Ok(poll(&mut [PollFd::new(&borrow(fd), PollFlags::IN)], limit.as_ref())? > 0)
}

/// Moves the offset back by `count`. This fails on a pipe or a terminal, even for 0.
pub fn step_back(fd: Fd, count: usize) -> bool {
    rustix::fs::seek(borrow(fd), rustix::fs::SeekFrom::Current(-(count as i64))).is_ok()
}

/// A descriptor from which `content` can be read. It needs no file system.
pub fn holding(content: &[u8]) -> io::Result<Fd> {
    let (reader, writer) = pipe()?;
    let capacity = || rustix::pipe::fcntl_getpipe_size(borrow(writer)).unwrap_or(0);
    let written = (content.len() <= libc::PIPE_BUF || content.len() <= capacity())
        && write_all(writer, content).is_ok();
    close(writer);
    if written {
        return Ok(reader);
    }
    close(reader);
    let file = std::fs::File::from(rustix::fs::memfd_create(
        "here-document",
        rustix::fs::MemfdFlags::CLOEXEC,
    )?);
    std::os::unix::fs::FileExt::write_all_at(&file, content, 0)?;
    Ok(file.into_raw_fd())
}

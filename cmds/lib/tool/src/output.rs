//! Standard output and error, without the standard library's process-wide buffers.

use std::io::{self, Write};
use std::os::fd::BorrowedFd;

use agentbox_sys::unwritten;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use crate::text::cause;

const CAPACITY: usize = 32 * 1024;

/// Buffered standard output. On a terminal it is flushed at each line.
///
/// Nothing is written on drop, so a fork never repeats its parent's output.
pub struct Out {
    buffer: Vec<u8>,
    /// Writes that leave the buffer within this size need no further thought. It is 0 before
    /// the first write, and on a terminal.
    limit: usize,
}

impl Out {
    pub(crate) fn stdout() -> Self {
        unwritten::note(0);
        Self { buffer: Vec::new(), limit: 0 }
    }

    pub(crate) fn discard(&mut self) {
        self.buffer.clear();
        unwritten::note(0);
    }

    #[inline]
    fn append(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
        unwritten::note(self.buffer.len());
    }

    #[cold]
    fn write_slowly(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.buffer.capacity() == 0 {
            self.buffer.reserve_exact(CAPACITY);
            self.limit =
                if rustix::termios::isatty(rustix::stdio::stdout()) { 0 } else { CAPACITY };
            if crate::start::gate().is_some() {
                // The buffer never grows past its capacity, and is discarded before it goes.
                unwritten::watch(&self.buffer);
            }
        }
        if self.buffer.len() + bytes.len() > CAPACITY {
            self.flush()?;
        }
        if bytes.len() >= CAPACITY {
            return write_stdout(bytes);
        }
        self.append(bytes);
        if self.limit == 0 && bytes.contains(&b'\n') { self.flush() } else { Ok(()) }
    }
}

impl Write for Out {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.buffer.len() + bytes.len() > self.limit {
            return self.write_slowly(bytes);
        }
        self.append(bytes);
        Ok(())
    }

    /// What could not be written stays in the buffer, so the failure is met again.
    fn flush(&mut self) -> io::Result<()> {
        unwritten::flushing(|| write_stdout(&self.buffer).map(|()| self.discard()))
    }
}

impl Drop for Out {
    fn drop(&mut self) {
        self.discard();
    }
}

fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    write_all(rustix::stdio::stdout(), bytes)
        .map_err(|error| io::Error::new(error.kind(), format!("write error: {}", cause(&error))))
}

/// Writes all of `bytes`, waiting where another process left the descriptor non-blocking.
pub fn write_all(fd: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(fd, bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&fd, PollFlags::OUT)], None)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Writes to standard error. A failure there has nowhere to be reported.
pub fn write_stderr(bytes: &[u8]) {
    const DENIAL: &[u8] = b": Permission denied";
    // First, since the write may end this process by SIGPIPE.
    if let Some(gate) = crate::start::gate()
        && bytes.windows(DENIAL.len()).any(|part| part == DENIAL)
    {
        gate.denied(bytes);
    }
    let _ = write_all(rustix::stdio::stderr(), bytes);
}

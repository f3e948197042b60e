//! Files and standard input, and the lines in them.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

/// An open file, or standard input. Reads are not buffered.
#[derive(Debug)]
pub struct Input(Option<File>);

impl Input {
    /// Standard input, which stays open when this is dropped.
    pub fn stdin() -> Self {
        Self(None)
    }

    /// Opens an operand: `-` is standard input.
    pub fn open(operand: impl AsRef<OsStr>) -> io::Result<Self> {
        let operand = operand.as_ref();
        if operand == "-" { Ok(Self::stdin()) } else { File::open(operand).map(Self::from) }
    }

    /// Whether this is standard input.
    pub fn is_stdin(&self) -> bool {
        self.0.is_none()
    }
}

impl From<File> for Input {
    fn from(file: File) -> Self {
        Self(Some(file))
    }
}

impl AsFd for Input {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_ref().map_or(rustix::stdio::stdin(), File::as_fd)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match rustix::io::read(&*self, &mut *buffer) {
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&*self, PollFlags::IN)], None)),
                result => return Ok(result?),
            }
        }
    }
}

/// The whole content of an operand: `-` is standard input.
pub fn read(operand: impl AsRef<OsStr>) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    match Input::open(operand)? {
        Input(Some(mut file)) => file.read_to_end(&mut content)?,
        mut stdin => stdin.read_to_end(&mut content)?,
    };
    Ok(content)
}

/// Asks on standard error, and reads one line of the answer and no more.
pub fn confirm(question: &[u8], mut answers: impl Read) -> bool {
    crate::output::write_stderr(question);
    let bytes = std::iter::from_fn(|| {
        let mut byte = [0];
        answers.read_exact(&mut byte).ok().map(|()| byte[0])
    });
    matches!(bytes.take_while(|&byte| byte != b'\n').collect::<Vec<_>>()[..], [b'y' | b'Y', ..])
}

/// Small, since each page touched costs a short call more than the reads that it saves.
const FIRST_BUFFER: usize = 8 * 1024;
const USUAL_BUFFER: usize = 128 * 1024;

/// Splits a stream into lines of any length, without copying them.
pub struct LineReader<R> {
    source: R,
    terminator: u8,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl<R: Read> LineReader<R> {
    /// Lines that end in `terminator`.
    pub fn new(source: R, terminator: u8) -> Self {
        Self { source, terminator, buffer: Vec::new(), start: 0, end: 0 }
    }

    /// The next line with its terminator, which only the last line can lack.
    #[inline]
    pub fn next_line(&mut self) -> io::Result<Option<&[u8]>> {
        let mut searched = 0;
        let length = loop {
            let unsearched = &self.buffer[self.start + searched..self.end];
            if let Some(at) = memchr::memchr(self.terminator, unsearched) {
                break searched + at + 1;
            }
            searched = self.end - self.start;
            if self.fill()? == 0 {
                break searched;
            }
        };
        self.start += length;
        Ok((length > 0).then(|| &self.buffer[self.start - length..self.start]))
    }

    /// Whether no line is left. It reads ahead to find out.
    pub fn at_end(&mut self) -> io::Result<bool> {
        Ok(self.start == self.end && self.fill()? == 0)
    }

    /// What has been read from the source and not yet returned.
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// The source.
    pub fn source(&self) -> &R {
        &self.source
    }

    fn fill(&mut self) -> io::Result<usize> {
        let was_full = self.end == self.buffer.len();
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == self.buffer.len() || (was_full && self.buffer.len() < USUAL_BUFFER) {
            self.buffer.resize((self.buffer.len() * 2).max(FIRST_BUFFER), 0);
        }
        let count = self.source.read(&mut self.buffer[self.end..])?;
        self.end += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_those_of_the_whole_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let rarity = 1 << rng.u32(1..16);
            let text: Vec<u8> = (0..rng.usize(..40_000))
                .map(|_| if rng.u32(..rarity) == 0 { b'\n' } else { 0xe9 })
                .collect();
            let (first, second) = text.split_at(rng.usize(..=text.len()));
            let mut lines = LineReader::new(first.chain(second), b'\n');
            for expected in text.split_inclusive(|&byte| byte == b'\n') {
                assert!(!lines.at_end().unwrap());
                assert_eq!(lines.next_line().unwrap(), Some(expected));
            }
            assert_eq!(lines.next_line().unwrap(), None);
        }
    }
}

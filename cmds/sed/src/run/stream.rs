//! The lines of one or more files, as one stream.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Read, Write};

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::{Call, Error, Result};
use rustix::fs::SeekFrom;

use super::Space;
use crate::BAD_INPUT;
use crate::args::Args;

struct Source {
    input: Input,
    /// Whether to read one byte at a time, which leaves the rest of a pipe to the next reader.
    is_frugal: bool,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(if self.is_frugal { &mut buffer[..1] } else { buffer })
    }
}

pub struct Stream<'a> {
    args: &'a Args,
    waiting: VecDeque<OsString>,
    open: Option<LineReader<Source>>,
    /// The name of the open file, until a line is read from it.
    next_name: Option<OsString>,
    /// The name of the file that the last line came from.
    pub name: OsString,
    pub line_number: u64,
}

pub fn report_unreadable(call: &mut Call, name: &OsString, error: &io::Error) {
    call.report(Error::io(super::phrase("can't read ", name), error).with_exit(BAD_INPUT));
}

impl<'a> Stream<'a> {
    pub fn new(args: &'a Args, files: Vec<OsString>) -> Self {
        let waiting = files.into();
        Self { args, waiting, open: None, next_name: None, name: OsString::new(), line_number: 0 }
    }

    pub fn start(&mut self, name: OsString, input: Input) {
        let is_frugal = self.args.unbuffered && rustix::fs::tell(&input).is_err();
        self.open = Some(LineReader::new(Source { input, is_frugal }, self.args.terminator()));
        self.next_name = Some(name);
    }

    /// Whether no file but the last has lines left, and nobody would notice them going unread.
    pub fn may_be_dropped(&self) -> bool {
        let is_plain = |input: &Input| !input.is_stdin() && rustix::fs::tell(input).is_ok();
        self.waiting.is_empty()
            && self.open.as_ref().is_some_and(|lines| is_plain(&lines.source().input))
    }

    /// Whether no line is left. It opens the next files to find out.
    #[inline]
    pub fn is_at_end(&mut self, call: &mut Call) -> Result<bool> {
        if self.open.as_ref().is_some_and(|lines| !lines.unread().is_empty()) {
            return Ok(false);
        }
        self.refill(call)
    }

    fn refill(&mut self, call: &mut Call) -> Result<bool> {
        loop {
            if let Some(lines) = &mut self.open {
                if lines.source().input.is_stdin() {
                    // The read may wait for long, so what is ready is shown first.
                    call.out.flush()?;
                }
                match lines.at_end() {
                    Ok(false) => return Ok(false),
                    Ok(true) => self.open = None,
                    Err(error) => return Err(self.read_error(&error)),
                }
            }
            let Some(name) = self.waiting.pop_front() else { return Ok(true) };
            match Input::open(&name) {
                Ok(input) => self.start(super::followed(self.args, &name).into(), input),
                Err(error) => report_unreadable(call, &name, &error),
            }
        }
    }

    /// Appends the next line to `space`, once [`is_at_end`](Self::is_at_end) has said there is one.
    #[inline]
    pub fn append_line(&mut self, space: &mut Space) -> Result<()> {
        if self.next_name.is_some() {
            self.name = self.next_name.take().unwrap_or_default();
        }
        let line = match self.open.as_mut().map_or(Ok(None), LineReader::next_line) {
            Ok(line) => line.unwrap_or_default(),
            Err(error) => return Err(self.read_error(&error)),
        };
        let content = line.strip_suffix(&[self.args.terminator()]);
        space.text.extend_from_slice(content.unwrap_or(line));
        space.is_terminated = content.is_some();
        self.line_number += 1;
        Ok(())
    }

    fn read_error(&self, error: &io::Error) -> Error {
        let name = self.next_name.as_deref().unwrap_or(&self.name);
        Error::io(
            super::phrase("read error on ", if name == "-" { "stdin".as_ref() } else { name }),
            error,
        )
    }
}

impl Drop for Stream<'_> {
    /// Leaves what was read ahead of standard input to the next reader, where it can seek.
    fn drop(&mut self) {
        if let Some(lines) = self.open.as_ref().filter(|lines| lines.source().input.is_stdin()) {
            let unread = lines.unread().len() as i64;
            let _ = rustix::fs::seek(&lines.source().input, SeekFrom::Current(-unread));
        }
    }
}

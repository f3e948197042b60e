//! What `head` and `tail` share: their options, their headers, and finding a place in an input.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::size;
use agentbox_tool::input::Input;
use agentbox_tool::options::Opt;
use agentbox_tool::text::{quote, shell_quote};
use agentbox_tool::{Call, Error, Exit, Result};

use super::follow::{Followed, Following};
use super::{BLOCK, Failure, or_stdin, read_more};

pub struct Args {
    count: u64,
    counts_bytes: bool,
    /// The `+` or `-` before the count.
    pub sign: Option<char>,
    terminator: u8,
    headers: Option<bool>,
    pub following: Following,
}

impl Default for Args {
    fn default() -> Self {
        Self {
            count: 10,
            counts_bytes: false,
            sign: None,
            terminator: b'\n',
            headers: None,
            following: Following::default(),
        }
    }
}

pub const QUIET: Opt<Args> =
    Opt::flag("-q --quiet --silent", "never print names", |args| args.headers = Some(false));
pub const VERBOSE: Opt<Args> =
    Opt::flag("-v --verbose", "always print names", |args| args.headers = Some(true));
pub const ZERO: Opt<Args> =
    Opt::flag("-z --zero-terminated", "lines end with NUL", |args| args.terminator = 0);

impl Args {
    pub fn set_lines(&mut self, word: OsString) -> Result<()> {
        self.counts_bytes = false;
        self.set_count(&word, "lines")
    }

    pub fn set_bytes(&mut self, word: OsString) -> Result<()> {
        self.counts_bytes = true;
        self.set_count(&word, "bytes")
    }

    fn set_count(&mut self, word: &OsStr, what: &str) -> Result<()> {
        let text = word.to_string_lossy();
        self.sign = text.chars().next().filter(|sign| "+-".contains(*sign));
        let text = text.strip_prefix('-').unwrap_or(&text);
        let number = text.trim_start().strip_prefix('+').unwrap_or(text.trim_start());
        let unit = number.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &number[..number.len() - unit.len()];
        let scale = match unit {
            _ if digits.is_empty() => None,
            "b" => Some(512),
            _ => size::parse(&format!("1{unit}")),
        };
        let scale = scale
            .ok_or_else(|| Error::new(format!("invalid number of {what}: {}", quote(text))))?;
        self.count = digits.parse().unwrap_or(u64::MAX).saturating_mul(scale);
        Ok(())
    }

    pub fn span(&self) -> Span {
        Span { left: self.count, terminator: (!self.counts_bytes).then_some(self.terminator) }
    }

    /// Opens each operand, and prints its header. Then it follows them, if `tail` was asked to.
    pub fn each_input(
        &self,
        call: &mut Call,
        operands: Vec<OsString>,
        work: impl Fn(&mut Call, &mut Input) -> Result<(), Failure>,
    ) -> Result<Exit> {
        let headers = self.headers.unwrap_or(operands.len() > 1);
        let (mut is_first, mut files) = (true, Vec::new());
        let mut keep =
            |name, input| files.extend(self.following.by.map(|_| Followed { name, input }));
        for operand in or_stdin(operands) {
            let name = shown_name(&operand);
            let mut input = match Input::open(&operand) {
                Ok(input) => input,
                Err(error) => {
                    let subject = format!("cannot open {} for reading", shell_quote(name));
                    call.report(Error::io(subject, &error));
                    keep(operand, None);
                    continue;
                }
            };
            if headers {
                header(call, &operand, std::mem::take(&mut is_first))?;
            }
            match work(call, &mut input) {
                Ok(()) => {}
                Err(Failure::Read(error)) => {
                    call.report(Error::io(format!("error reading {}", shell_quote(name)), &error));
                }
                Err(Failure::Fatal(error)) => return Err(error),
            }
            keep(operand, Some(input));
        }
        if files.is_empty() { Ok(call.status()) } else { self.following.run(call, files, headers) }
    }
}

pub fn shown_name(operand: &OsStr) -> &OsStr {
    if operand == "-" { "standard input".as_ref() } else { operand }
}

pub fn header(call: &mut Call, operand: &OsStr, is_first: bool) -> io::Result<()> {
    let start: &[u8] = if is_first { b"==> " } else { b"\n==> " };
    call.out.write_all(&[start, shown_name(operand).as_bytes(), b" <==\n"].concat())
}

/// A number of lines or bytes that is still to be passed.
#[derive(Clone, Copy)]
pub struct Span {
    pub left: u64,
    /// What ends a line, where lines are counted.
    pub terminator: Option<u8>,
}

impl Span {
    /// Passes over the start of `block`, and returns how many of its bytes the span covers.
    pub fn advance(&mut self, block: &[u8]) -> usize {
        match self.terminator {
            _ if self.left == 0 => 0,
            None => self.take(block.len()),
            Some(terminator) => {
                let ends = memchr::memchr_iter(terminator, block);
                let count = self.take(ends.clone().count());
                let last = (self.left == 0).then(|| ends.clone().nth(count - 1)).flatten();
                last.map_or(block.len(), |end| end + 1)
            }
        }
    }

    /// Passes backwards over `block`, and returns where in it the span starts, if it does.
    /// `is_last` says that nothing follows the block.
    fn retreat(&mut self, block: &[u8], is_last: bool) -> Option<usize> {
        match self.terminator {
            _ if self.left == 0 => Some(block.len()),
            None => Some(block.len() - self.take(block.len())).filter(|_| self.left == 0),
            Some(terminator) => {
                let searched = &block[..block.len().saturating_sub(usize::from(is_last))];
                let mut ends = memchr::memchr_iter(terminator, searched);
                let count = self.take(ends.clone().count());
                (self.left == 0).then(|| ends.nth_back(count - 1)).flatten().map(|end| end + 1)
            }
        }
    }

    fn take(&mut self, available: usize) -> usize {
        let taken = self.left.min(available as u64);
        self.left -= taken;
        taken as usize
    }

    /// Reads `input` to its end, and returns the span's worth of that end. What comes before goes
    /// to `release`.
    pub fn hold_back(
        self,
        input: &Input,
        mut release: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<Vec<u8>, Failure> {
        let (mut buffer, mut held) = (Vec::new(), 0);
        loop {
            let has_ended = read_more(input, &mut buffer).map_err(Failure::Read)? == 0;
            // Waiting until the buffer has doubled keeps the searching and moving linear.
            if has_ended || buffer.len() >= 2 * held {
                let start = { self }.retreat(&buffer, true).unwrap_or(0);
                release(&buffer[..start])?;
                buffer.drain(..start);
                held = buffer.len();
            }
            if has_ended {
                return Ok(buffer);
            }
        }
    }

    /// The offset at which the span's worth of the end of `range` starts, in a regular file.
    pub fn start_in(mut self, file: &Input, range: std::ops::Range<u64>) -> io::Result<u64> {
        if self.terminator.is_none() {
            return Ok(range.end.saturating_sub(self.left).max(range.start));
        }
        let (mut block, mut end) = (vec![0; BLOCK / 16], range.end);
        while end > range.start {
            let start = end.saturating_sub(block.len() as u64).max(range.start);
            let count = rustix::io::pread(file, &mut block[..(end - start) as usize], start)?;
            if let Some(at) = self.retreat(&block[..count], end == range.end) {
                return Ok(start + at as u64);
            }
            end = start;
            block.resize(BLOCK, 0);
        }
        Ok(range.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_ends_at_the_same_place_however_the_text_is_cut() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: Vec<u8> = (0..rng.usize(..30)).map(|_| b"ab\n"[rng.usize(..3)]).collect();
            let (count, size, by_line) = (rng.usize(..12), rng.usize(1..9), rng.bool());
            let units: Vec<_> = text.split_inclusive(|&byte| !by_line || byte == b'\n').collect();
            let span = Span { left: count as u64, terminator: by_line.then_some(b'\n') };

            let mut forwards = span;
            let covered: usize = text.chunks(size).map(|block| forwards.advance(block)).sum();
            assert_eq!(covered, units[..count.min(units.len())].concat().len());

            let (mut backwards, mut end) = (span, text.len());
            let start = text.rchunks(size).find_map(|block| {
                let is_last = end == text.len();
                end -= block.len();
                Some(end + backwards.retreat(block, is_last)?)
            });
            let expected = units[..units.len().saturating_sub(count)].concat().len();
            assert_eq!(start.unwrap_or(0), expected);
        }
    }
}

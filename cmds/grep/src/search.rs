//! Reading one input, and handing its selected lines and their context to a sink.

use std::io::{self, Read};
use std::ops::{ControlFlow, Range};
use std::os::fd::{AsRawFd, BorrowedFd};

use agentbox_regex::Regex;
use agentbox_tool::{Error, Result};
use memchr::{memchr, memchr_iter, memrchr};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use crate::decode::Encoding;

/// What a NUL byte means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nul {
    Text,
    /// The input is binary, and is searched no further.
    Stop,
    /// The input is binary, and the NUL ends a line.
    Split,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub invert: bool,
    pub before: u64,
    pub after: u64,
    /// Every line that is not selected is context.
    pub passthru: bool,
    /// The first line that is not selected, after one that is, ends the search.
    pub stops_at_gap: bool,
    pub max_count: u64,
    pub terminator: u8,
    pub numbers_lines: bool,
    /// Matches may span lines, so the input is read whole.
    pub multiline: bool,
    pub nul: Nul,
    pub encoding: Encoding,
    /// How much is read at once, and so how early a NUL is noticed.
    pub chunk: usize,
}

/// A line, or all the lines that a multi-line match touches.
pub struct Line<'a> {
    pub buffer: &'a [u8],
    /// Its place in the buffer, with its terminator if it has one.
    pub range: Range<usize>,
    pub number: u64,
    pub offset: u64,
    pub is_selected: bool,
    /// Whether it does not directly follow the last line handed over.
    pub follows_gap: bool,
    pub is_binary: bool,
}

impl<'a> Line<'a> {
    pub fn without(&self, terminator: u8) -> &'a [u8] {
        let text = &self.buffer[self.range.clone()];
        text.strip_suffix(&[terminator]).unwrap_or(text)
    }
}

pub type Flow = Result<ControlFlow<()>>;
pub const GO_ON: Flow = Ok(ControlFlow::Continue(()));
pub const STOP: Flow = Ok(ControlFlow::Break(()));

pub trait Sink {
    fn line(&mut self, line: &Line) -> Flow;

    /// Shows what was found so far.
    fn flush(&mut self) {}
}

#[derive(Default)]
pub struct Summary {
    pub selected: u64,
    pub first_nul: Option<u64>,
    pub bytes_read: u64,
    /// Where the last selected line ends.
    pub selected_to: u64,
    /// What cut the search short.
    pub failure: Option<io::Error>,
}

pub enum Source<'a> {
    Descriptor(BorrowedFd<'a>),
    Decompressed(Box<dyn Read + 'a>),
}

/// Searches `input`. `buffer` is only memory to reuse.
pub fn search(
    regex: &Regex,
    settings: &Settings,
    mut input: Source,
    buffer: &mut Vec<u8>,
    sink: &mut impl Sink,
) -> Summary {
    buffer.clear();
    if buffer.capacity() > settings.chunk {
        *buffer = Vec::new();
    }
    let mut scan = Scan {
        regex,
        settings,
        sink,
        summary: Summary::default(),
        base: 0,
        at: 0,
        handed_to: None,
        after_left: if settings.passthru { u64::MAX } else { 0 },
        counted_to: 0,
        number: 1,
    };
    scan.summary.failure = scan.read_all(&mut input, buffer).err();
    scan.summary
}

struct Scan<'a, S> {
    regex: &'a Regex,
    settings: &'a Settings,
    sink: &'a mut S,
    summary: Summary,
    /// The offset in the input of the buffer's first byte.
    base: u64,
    /// Where in the buffer the lines not yet searched start.
    at: usize,
    /// The offset in the input at which the last line handed over ends.
    handed_to: Option<u64>,
    after_left: u64,
    /// The line at this place in the buffer has this number.
    counted_to: usize,
    number: u64,
}

/// Returns from the function if the flow has stopped.
macro_rules! proceed {
    ($flow:expr) => {
        if $flow?.is_break() {
            return STOP;
        }
    };
}

impl<S: Sink> Scan<'_, S> {
    fn read_all(&mut self, input: &mut Source, buffer: &mut Vec<u8>) -> io::Result<()> {
        let Settings { terminator, chunk, .. } = *self.settings;
        let mut is_last = read_more(input, buffer, chunk)? == 0;
        let encoding = self.settings.encoding.settle(buffer);
        while !is_last && (self.settings.multiline || encoding.is_some()) {
            is_last = read_more(input, buffer, chunk)? == 0;
        }
        if let Some(encoding) = encoding {
            *buffer = encoding.decode_without_bom_handling(buffer).0.into_owned().into_bytes();
        }
        let mut fresh = 0;
        loop {
            self.summary.bytes_read = self.base + buffer.len() as u64;
            if self.settings.nul != Nul::Text
                && let Some(at) = memchr(0, &buffer[fresh..]).map(|at| fresh + at)
            {
                self.summary.first_nul.get_or_insert(self.base + at as u64);
                if self.settings.nul == Nul::Stop {
                    return Ok(());
                }
                let split = |byte: &mut u8| *byte = if *byte == 0 { terminator } else { *byte };
                buffer[at..].iter_mut().for_each(split);
            }
            let last_end = || memrchr(terminator, &buffer[fresh..]).map(|at| fresh + at + 1);
            if let Some(end) = if is_last { Some(buffer.len()) } else { last_end() } {
                let flow = self.lines(&buffer[..end]);
                let flow = flow.map_err(|error: Error| io::Error::other(error.to_string()))?;
                if flow.is_break() || is_last {
                    return Ok(());
                }
                self.at = end;
            }
            // Waiting for a full buffer spares a small file the counting of its last lines.
            if is_cramped(buffer, chunk) {
                self.discard(buffer);
            }
            fresh = buffer.len();
            if matches!(input, Source::Descriptor(fd) if fd.as_raw_fd() == rustix::stdio::raw_stdin())
            {
                // The next read may wait for long.
                self.sink.flush();
            }
            is_last = read_more(input, buffer, chunk)? == 0;
        }
    }

    /// Drops the searched lines, but for those that may yet be context.
    fn discard(&mut self, buffer: &mut Vec<u8>) {
        let kept = self.context_start(buffer, self.at);
        self.count_lines(buffer, kept);
        buffer.drain(..kept);
        self.base += kept as u64;
        self.counted_to -= kept;
        self.at -= kept;
    }

    fn lines(&mut self, text: &[u8]) -> Flow {
        let max_count = self.settings.max_count;
        while self.at < text.len() && self.summary.selected < max_count {
            let found = self.next_match(text)?;
            if self.settings.invert {
                let end = found.as_ref().map_or(text.len(), |found| found.start);
                while self.at < end && self.summary.selected < max_count {
                    let line = self.line_at(text, self.at);
                    self.at = line.end;
                    proceed!(self.select(text, line));
                }
            } else if let Some(found) = found.clone() {
                proceed!(self.select(text, found));
            }
            self.at = found.map_or(text.len(), |found| found.end);
        }
        proceed!(self.trailing_context(text, text.len()));
        if self.summary.selected == max_count && self.after_left == 0 { STOP } else { GO_ON }
    }

    fn next_match(&self, text: &[u8]) -> Result<Option<Range<usize>>> {
        if !self.settings.multiline {
            let line = self.regex.find_line(text, self.at)?;
            return Ok(line.map(|line| line.start..text.len().min(line.end + 1)));
        }
        let mut matches = self.regex.matches(text, self.at);
        let mut block: Option<Range<usize>> = None;
        while let Some(found) = matches.next(None)? {
            let block_end = block.as_ref().map_or(self.at, |block| block.end);
            let start = self.line_start(text, block_end.min(found.start), found.start);
            if start == text.len() || (block.is_some() && start > block_end) {
                break;
            }
            let last = found.end.max(found.start + 1) - 1;
            let end = if last < block_end { block_end } else { self.line_at(text, last).end };
            block.get_or_insert(start..end).end = end;
        }
        Ok(block)
    }

    /// From `start` to the end of its line.
    fn line_at(&self, text: &[u8], start: usize) -> Range<usize> {
        start
            ..memchr(self.settings.terminator, &text[start..])
                .map_or(text.len(), |at| start + at + 1)
    }

    /// The start of the line that holds `at`, but not before `floor`.
    fn line_start(&self, text: &[u8], floor: usize, at: usize) -> usize {
        memrchr(self.settings.terminator, &text[floor..at]).map_or(floor, |found| floor + found + 1)
    }

    /// Where in the buffer the lines that have not been handed over start.
    fn unhanded(&self) -> usize {
        self.handed_to.unwrap_or(0).saturating_sub(self.base) as usize
    }

    fn context_start(&self, text: &[u8], mut start: usize) -> usize {
        let floor = self.unhanded();
        for _ in 0..self.settings.before {
            if start <= floor {
                break;
            }
            start = self.line_start(text, floor, start - 1);
        }
        start
    }

    #[inline]
    fn select(&mut self, text: &[u8], line: Range<usize>) -> Flow {
        proceed!(self.trailing_context(text, line.start));
        let Summary { selected, selected_to, .. } = self.summary;
        if self.settings.stops_at_gap && selected > 0 && selected_to < self.base + line.start as u64
        {
            return STOP;
        }
        self.summary.selected += 1;
        self.summary.selected_to = self.base + line.end as u64;
        let mut start = self.context_start(text, line.start);
        while start < line.start {
            let context = self.line_at(text, start);
            start = context.end;
            proceed!(self.hand_over(text, context, false));
        }
        self.after_left = if self.settings.passthru { u64::MAX } else { self.settings.after };
        self.hand_over(text, line, true)
    }

    #[inline]
    fn trailing_context(&mut self, text: &[u8], end: usize) -> Flow {
        while self.after_left > 0 && self.unhanded() < end {
            self.after_left -= 1;
            proceed!(self.hand_over(text, self.line_at(text, self.unhanded()), false));
        }
        GO_ON
    }

    fn count_lines(&mut self, text: &[u8], to: usize) {
        if self.settings.numbers_lines {
            let ends = memchr_iter(self.settings.terminator, &text[self.counted_to..to]);
            self.number += ends.count() as u64;
        }
        self.counted_to = to;
    }

    #[inline]
    fn hand_over(&mut self, buffer: &[u8], range: Range<usize>, is_selected: bool) -> Flow {
        self.count_lines(buffer, range.start);
        let offset = self.base + range.start as u64;
        let follows_gap = self.handed_to.replace(self.base + range.end as u64) != Some(offset);
        let (number, is_binary) = (self.number, self.summary.first_nul.is_some());
        self.sink.line(&Line { buffer, range, number, offset, is_selected, follows_gap, is_binary })
    }
}

fn is_cramped(buffer: &Vec<u8>, chunk: usize) -> bool {
    buffer.capacity() - buffer.len() < chunk / 2
}

/// Appends one read to `buffer`, touching no more memory than it fills.
fn read_more(input: &mut Source, buffer: &mut Vec<u8>, chunk: usize) -> io::Result<usize> {
    if is_cramped(buffer, chunk) {
        buffer.try_reserve(chunk)?;
    }
    let input = match input {
        Source::Descriptor(descriptor) => *descriptor,
        Source::Decompressed(reader) => return reader.take(chunk as u64 / 2).read_to_end(buffer),
    };
    loop {
        match rustix::io::read(input, spare_capacity(buffer)) {
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&input, PollFlags::IN)], None)),
            result => return Ok(result?),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsFd;

    use agentbox_regex::{RegexOptions, Syntax};

    use super::*;

    impl Sink for Vec<(u64, bool, Vec<u8>)> {
        fn line(&mut self, line: &Line) -> Flow {
            self.push((line.number, line.is_selected, line.without(b'\n').to_vec()));
            GO_ON
        }
    }

    #[test]
    fn lines_and_context_do_not_depend_on_where_reads_end() {
        let mut rng = fastrand::Rng::with_seed(1);
        let regex = Regex::new(b"aa", RegexOptions::new(Syntax::Basic)).unwrap();
        for _ in 0..2000 {
            let text: Vec<u8> = (0..rng.u32(..120)).map(|_| b"aab\n\n"[rng.usize(..5)]).collect();
            let settings = Settings {
                invert: rng.bool(),
                before: rng.u64(..4),
                after: rng.u64(..4),
                passthru: false,
                stops_at_gap: false,
                max_count: rng.u64(1..30),
                terminator: b'\n',
                numbers_lines: true,
                multiline: false,
                nul: Nul::Split,
                encoding: Encoding::Raw,
                chunk: rng.usize(2..40),
            };
            let lines = || (1u64..).zip(bstr::ByteSlice::lines(&text[..]));
            let selected: Vec<u64> = lines()
                .filter(|(_, line)| regex.is_match(line).unwrap() != settings.invert)
                .map(|(number, _)| number)
                .take(settings.max_count as usize)
                .collect();
            let expected: Vec<_> = lines()
                .filter(|&(n, _)| {
                    selected.iter().any(|&s| n + settings.before >= s && n <= s + settings.after)
                })
                .map(|(number, line)| (number, selected.contains(&number), line.to_vec()))
                .collect();
            let (reader, mut writer) = io::pipe().unwrap();
            writer.write_all(&text).unwrap();
            drop(writer);
            let mut seen = Vec::new();
            search(
                &regex,
                &settings,
                Source::Descriptor(reader.as_fd()),
                &mut Vec::new(),
                &mut seen,
            );
            assert_eq!(seen, expected);
        }
    }
}

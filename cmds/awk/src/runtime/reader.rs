//! Cuts a stream into records.

use std::io::{self, Read};
use std::rc::Rc;

use agentbox_tool::input::Input;

use super::pattern::Pattern;
use super::split::Span;

/// What `RS` means.
pub enum Terminator {
    Byte(u8),
    BlankLines,
    Regex(Rc<Pattern>),
}

const FIRST_BUFFER: usize = 8 * 1024;
const USUAL_BUFFER: usize = 128 * 1024;

pub struct Reader {
    input: Input,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    is_exhausted: bool,
    /// The record that was last read, and its terminator.
    last: [Span; 2],
}

impl Reader {
    pub fn new(input: Input) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            is_exhausted: false,
            last: [0..0, 0..0],
        }
    }

    #[inline]
    pub fn record(&self) -> &[u8] {
        &self.buffer[self.last[0].clone()]
    }

    pub fn terminator(&self) -> &[u8] {
        &self.buffer[self.last[1].clone()]
    }

    /// Moves to the next record, if there is one.
    #[inline]
    pub fn advance(&mut self, terminator: &Terminator) -> io::Result<bool> {
        let mut searched = 0;
        let end = loop {
            let from = self.start + searched;
            let found = match terminator {
                Terminator::Byte(byte) => memchr::memchr(*byte, &self.buffer[from..self.end])
                    .map(|at| from + at..from + at + 1),
                Terminator::BlankLines => self.find_blank_lines(),
                Terminator::Regex(regex) => self.find_match(regex),
            };
            match found {
                Some(end) => break end,
                None if !self.is_exhausted => searched = self.end - self.start,
                None if self.start == self.end => return Ok(false),
                None => break self.end..self.end,
            }
            self.fill()?;
            // These searches start afresh, so a long record must double between two of them.
            let is_long = searched > USUAL_BUFFER && !matches!(terminator, Terminator::Byte(_));
            while is_long && !self.is_exhausted && self.end - self.start < 2 * searched {
                self.fill()?;
            }
        };
        let start = std::mem::replace(&mut self.start, end.end);
        self.last = [start..end.start, end];
        Ok(true)
    }

    /// A terminator that reaches the end of what has been read may go on after it.
    fn settled(&self, found: Span) -> Option<Span> {
        (found.end < self.end || self.is_exhausted).then_some(found)
    }

    fn find_blank_lines(&mut self) -> Option<Span> {
        let newlines = |text: &[u8]| text.iter().take_while(|&&byte| byte == b'\n').count();
        self.start += newlines(&self.buffer[self.start..self.end]);
        let text = &self.buffer[self.start..self.end];
        let is_last = |at: &usize| text.get(at + 1).is_none_or(|&next| next == b'\n');
        let at = memchr::memchr_iter(b'\n', text).find(is_last)?;
        self.settled(self.start + at..self.start + at + newlines(&text[at..]))
    }

    fn find_match(&self, regex: &Pattern) -> Option<Span> {
        let mut from = self.start;
        while from < self.end {
            let found = regex.find_at(&self.buffer[..self.end], from)?;
            if !found.is_empty() {
                return self.settled(found);
            }
            from = found.end + 1;
        }
        None
    }

    fn fill(&mut self) -> io::Result<()> {
        let was_full = self.end == self.buffer.len();
        // One byte of what was consumed stays, so that `^` matches only at the start of the stream.
        if self.start > 1 {
            self.buffer.copy_within(self.start - 1..self.end, 0);
            (self.start, self.end) = (1, self.end - self.start + 1);
        }
        if self.end == self.buffer.len() || (was_full && self.buffer.len() < USUAL_BUFFER) {
            self.buffer.resize((self.buffer.len() * 2).max(FIRST_BUFFER), 0);
        }
        let count = self.input.read(&mut self.buffer[self.end..])?;
        self.end += count;
        self.is_exhausted = count == 0;
        Ok(())
    }
}

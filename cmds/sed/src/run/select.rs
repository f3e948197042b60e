//! Whether a command applies to the current line.

use agentbox_regex::Regex;
use agentbox_tool::{Error, Result};

use super::machine::Machine;
use crate::script::{Address, End, Pattern, Selection};

/// How far a command's range has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    NotStarted,
    /// Started on this line.
    Within(u64),
    Ended,
}

impl Progress {
    pub fn at_start(selection: Selection) -> Self {
        match selection {
            Selection::Range(Address::Line(0), _) => Self::Within(0),
            _ => Self::NotStarted,
        }
    }
}

impl<'a> Machine<'a> {
    #[inline]
    pub fn selects(&mut self, selection: &Selection, index: usize) -> Result<bool> {
        match *selection {
            Selection::All => Ok(true),
            Selection::One(address) => self.is_at(address),
            Selection::Range(start, end) => self.is_in_range(start, end, index),
        }
    }

    #[inline]
    pub fn regex(&mut self, pattern: Pattern) -> Result<&'a Regex> {
        self.last_regex = pattern.or(self.last_regex);
        let missing =
            || Error::new("-e expression #1, char 0: no previous regular expression").with_exit(1);
        Ok(&self.script.regexes[self.last_regex.ok_or_else(missing)?])
    }

    #[inline]
    fn is_at(&mut self, address: Address) -> Result<bool> {
        let line = self.stream.line_number;
        Ok(match address {
            Address::Line(wanted) => line == wanted,
            Address::Every { first, step } => line >= first && (line - first).is_multiple_of(step),
            Address::Last => self.stream.is_at_end(self.out.call)?,
            Address::Match(pattern) => self.regex(pattern)?.is_match(&self.pattern.text)?,
        })
    }

    /// Lines that `n`, `d` or a branch kept from the command may hide either end of its range.
    fn is_in_range(&mut self, start: Address, end: End, index: usize) -> Result<bool> {
        let line = self.stream.line_number;
        let (first, is_new) = match (self.progress[index], start) {
            (Progress::Within(first), _) => (first, false),
            (Progress::NotStarted, Address::Line(first)) if line >= first => (line, true),
            (_, Address::Line(_)) => return Ok(false),
            _ if self.is_at(start)? => (line, true),
            _ => return Ok(false),
        };
        let (is_selected, ends) = match end {
            End::At(Address::Line(last)) => {
                let is_start = is_new && !matches!(start, Address::Line(first) if first != line);
                (line <= last || is_start, line >= last)
            }
            End::At(Address::Match(_)) if is_new => (true, false),
            End::At(address) => (true, self.is_at(address)?),
            End::After(count) => (true, line - first >= count),
            End::Multiple(0) => (true, true),
            End::Multiple(step) => (true, line / step > first / step),
        };
        self.progress[index] = if ends { Progress::Ended } else { Progress::Within(first) };
        Ok(is_selected)
    }
}

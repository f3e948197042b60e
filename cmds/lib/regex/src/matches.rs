//! All the matches in a text, one after another.

use std::ops::Range;

use crate::{Captures, Error, Regex, utf8};

/// Successive matches. An empty one that touches the one before is passed over.
#[derive(Debug)]
pub struct Matches<'a> {
    regex: &'a Regex,
    text: &'a [u8],
    at: usize,
    last_end: Option<usize>,
}

impl Regex {
    /// The matches in `text` from `start` on.
    #[inline]
    pub fn matches<'a>(&'a self, text: &'a [u8], start: usize) -> Matches<'a> {
        Matches { regex: self, text, at: start, last_end: None }
    }
}

impl Matches<'_> {
    /// The next match. Its groups go in `captures`, if that is given.
    #[inline]
    pub fn next(
        &mut self,
        mut captures: Option<&mut Captures>,
    ) -> Result<Option<Range<usize>>, Error> {
        loop {
            let found = match captures.as_deref_mut() {
                Some(captures) => {
                    self.regex.captures_at(self.text, self.at, captures)?;
                    captures.get(0)
                }
                None => self.regex.find_at(self.text, self.at)?,
            };
            let Some(Range { start, end }) = found else { return Ok(None) };
            // A `\K` in a look-around can put the start anywhere.
            let start = start.max(self.at).min(end);
            self.at = match (start == end, self.regex.shared.options.utf8) {
                (false, _) => end,
                (true, false) => end + 1,
                (true, true) => end + utf8::step(&self.text[end..]),
            };
            if self.last_end.replace(end) != Some(end) {
                return Ok(Some(start..end));
            }
        }
    }
}

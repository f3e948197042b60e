//! Finding where hunks belong in a text, and applying them in order.

use super::hunk::Hunk;

/// A text that is being patched. Line numbers count from 1.
pub struct Editor<'a> {
    lines: Vec<&'a [u8]>,
    output: Vec<u8>,
    /// How many lines have been copied or deleted, and so can no longer change.
    done: isize,
    /// Whether any run of blanks matches any other.
    loose: bool,
    /// The macro that is to choose between the old lines and the new, both of which then stay.
    pub condition: Option<&'a [u8]>,
    /// How far from its stated place the last hunk was found.
    pub offset: isize,
    /// How many more lines the hunks so far have added than removed.
    pub growth: isize,
}

impl<'a> Editor<'a> {
    pub fn new(text: &'a [u8], loose: bool) -> Self {
        let (lines, output) = (crate::split_lines(text), Vec::with_capacity(text.len()));
        Self { lines, output, done: 0, loose, condition: None, offset: 0, growth: 0 }
    }

    /// The nearest line at which the hunk fits, overlooking `fuzz` lines of context at each end.
    ///
    /// A hunk with less context at one end than at the other was cut short by that end of the
    /// file, and belongs there unless the fuzz makes up the difference.
    pub fn locate(&self, hunk: &Hunk, fuzz: isize) -> Option<isize> {
        let (guess, length) = (hunk.old.first + self.offset, hunk.old.lines.len() as isize);
        if length == 0 {
            return Some(guess.max(1));
        }
        let (leading, trailing) = hunk.context();
        let [head, tail] = [leading, trailing].map(|own| fuzz + own - leading.max(trailing));
        let fits = |&at: &isize| {
            (head.max(0)..length - tail.max(0)).all(|index| {
                let line = self.lines.get((at - 1 + index) as usize).copied();
                line.is_some_and(|line| self.same(line, &hunk.old.lines[index as usize].text))
            })
        };
        let at_end = self.lines.len() as isize - length + 1;
        let (lowest, highest) = (self.done + 1, at_end + tail);
        if head < 0 && hunk.old.first <= 1 {
            return Some(1).filter(|_| self.done <= leading && highest >= 1).filter(fits);
        }
        if tail < 0 {
            return Some(at_end).filter(|&at| at >= lowest).filter(fits);
        }
        let mut below = (guess.max(1)..=highest).peekable();
        let mut above = (lowest..guess.min(highest + 1)).rev().peekable();
        let outward = std::iter::from_fn(|| {
            let distance = above.peek().map_or(isize::MAX, |at| guess - at);
            below.next_if(|at| at - guess <= distance).or_else(|| above.next())
        });
        { outward }.find(fits)
    }

    fn same(&self, line: &[u8], wanted: &[u8]) -> bool {
        line == wanted || (self.loose && words(line).eq(words(wanted)))
    }

    /// Applies a hunk at a line, unless it would change lines that lie before an earlier hunk's.
    pub fn apply(&mut self, hunk: &Hunk, mut at: isize) -> bool {
        if at - 1 + hunk.context().0 < self.done {
            return false;
        }
        let mut last = b' ';
        for (mark, line) in hunk.merged() {
            if mark != b' ' {
                self.copy_through(at - 1);
            }
            self.branch(std::mem::replace(&mut last, mark), mark);
            match mark {
                b'+' => self.push(&line.text),
                b'-' if self.condition.is_some() => {
                    self.copy_through(at);
                    at += 1;
                }
                b'-' => (self.done, at) = (at, at + 1),
                _ => at += 1,
            }
        }
        self.branch(last, b' ');
        self.growth += hunk.new.lines.len() as isize - hunk.old.lines.len() as isize;
        true
    }

    /// Writes the directive that lies between lines with these two marks.
    fn branch(&mut self, from: u8, to: u8) {
        let Some(name) = self.condition.filter(|_| from != to) else { return };
        self.push(&match (from, to) {
            (_, b' ') => b"#endif\n".to_vec(),
            (b' ', b'+') => [b"#ifdef ", name, b"\n"].concat(),
            (b' ', _) => [b"#ifndef ", name, b"\n"].concat(),
            _ => b"#else\n".to_vec(),
        });
    }

    /// Whether the hunk and the text at its stated place disagree on CRLF.
    pub fn has_other_line_endings(&self, hunk: &Hunk) -> bool {
        let at = (hunk.old.first + self.growth - 1).max(0) as usize;
        match (self.lines.get(at).or(self.lines.last()), hunk.old.lines.first()) {
            (Some(line), Some(wanted)) => line.ends_with(b"\r\n") != wanted.text.ends_with(b"\r\n"),
            _ => false,
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.copy_through(self.lines.len() as isize);
        self.output
    }

    fn copy_through(&mut self, last: isize) {
        for index in self.done..last.min(self.lines.len() as isize) {
            self.push(self.lines[index as usize]);
        }
        self.done = self.done.max(last);
    }

    fn push(&mut self, line: &[u8]) {
        if self.output.last().is_some_and(|&byte| byte != b'\n') {
            self.output.push(b'\n');
        }
        self.output.extend_from_slice(line);
    }
}

/// The text between a line's runs of blanks. An indented line starts with an empty word.
fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let pieces = line.split(|byte| b" \t".contains(byte)).enumerate();
    pieces.filter(|(index, word)| *index == 0 || !word.is_empty()).map(|(_, word)| word)
}

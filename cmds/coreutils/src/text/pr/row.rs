//! Sets one line of a page: its indent, numbers and columns.

use agentbox_tool::{Error, Result};

use super::args::{Args, Numbering};

/// A line of the input.
#[derive(Clone)]
pub struct Cell {
    pub number: u64,
    pub text: Vec<u8>,
    pub has_newline: bool,
}

/// The shape of a line of columns.
pub struct Row<'a> {
    args: &'a Args,
    has_columns: bool,
    separator: Option<u8>,
    /// The width of a column. With a separator and no page width, cells keep their own.
    width: Option<usize>,
    /// The room before the first column, for the number that merged files share.
    gutter: usize,
}

impl Numbering {
    fn width(self) -> usize {
        self.digits + if self.separator == b'\t' { 8 - self.digits % 8 } else { 1 }
    }

    /// The number's last digits.
    fn text(self, number: u64) -> Vec<u8> {
        let digits = number.to_string().into_bytes();
        let shown = &digits[digits.len().saturating_sub(self.digits)..];
        [&vec![b' '; self.digits - shown.len()], shown].concat()
    }
}

impl<'a> Row<'a> {
    pub fn new(args: &'a Args, columns: usize) -> Result<Self> {
        let gutter = args.numbering.filter(|_| args.merge).map_or(0, Numbering::width);
        let separator = match (args.separator, args.width) {
            (Some(given), None) => given.or(Some(b'\t')),
            (Some(None), Some(_)) => None,
            (given, _) => given.flatten().filter(|&byte| byte != b'\t').or(Some(b' ')),
        };
        let gaps = separator.map_or(0, |_| columns - 1);
        let width = args.width.unwrap_or(72).saturating_sub(gutter.saturating_add(gaps)) / columns;
        if width == 0 {
            return Err(Error::new("page width too narrow"));
        }
        let width = (args.separator.is_none() || args.width.is_some()).then_some(width);
        let numbering = args.numbering.filter(|_| columns > 1 && !args.merge);
        if numbering.zip(width).is_some_and(|(how, width)| how.width() >= width) {
            return Err(Error::new("page width too narrow: -n leaves a column no room for text"));
        }
        Ok(Self { args, has_columns: columns > 1, separator, width, gutter })
    }

    /// The indent of a line that has no text.
    pub fn margin(&self) -> Vec<u8> {
        let mut line = Line { wanted: self.args.indent, ..Line::default() };
        line.catch_up();
        if self.has_columns { line.text } else { vec![b' '; self.args.indent] }
    }

    pub fn join(&self, cells: &[Cell]) -> Vec<u8> {
        let Args { indent, numbering, merge, across, .. } = *self.args;
        if let ([cell], false) = (cells, self.has_columns) {
            let number = numbering.map(|how| [how.text(cell.number), vec![how.separator]].concat());
            let mut used = 0;
            let fits = |&byte: &u8| {
                used += columns_of(byte, used);
                !merge || self.width.is_none_or(|width| used <= width)
            };
            let text: Vec<_> = cell.text.iter().copied().take_while(fits).collect();
            return [&*vec![b' '; indent], &number.unwrap_or_default(), &text].concat();
        }
        let mut line = Line { wanted: indent, ..Line::default() };
        for (column, cell) in cells.iter().enumerate() {
            if column > 0 {
                if let Some(width) = self.width {
                    let gap = usize::from(self.separator.is_some());
                    line.wanted = indent + self.gutter + column * (width + gap) - gap;
                }
                self.separator.into_iter().for_each(|byte| line.push(byte, 1));
            }
            line.catch_up();
            let mut start = line.wanted;
            if let Some(how) = numbering.filter(|_| !merge || column == 0) {
                how.text(cell.number).into_iter().for_each(|byte| line.push(byte, 1));
                match how.separator {
                    b'\t' => line.wanted = start + how.width(),
                    separator => line.push(separator, 1),
                }
                start += self.gutter;
            }
            let width = self.fill(&mut line, start, &cell.text);
            // As in GNU, tab stops after an unaligned cell are counted as if it had begun the line.
            if self.width.is_none() && !merge && !across && line.reached == line.wanted {
                line.wanted = width + if column == 0 { indent } else { 0 };
                line.reached = line.wanted;
            }
        }
        line.text
    }

    /// Adds as much of `text` as fits the column that begins at `start`, and gives its width.
    fn fill(&self, line: &mut Line, start: usize, text: &[u8]) -> usize {
        let mut used = if self.width.is_some() { line.wanted - start } else { 0 };
        for (at, &byte) in text.iter().enumerate() {
            // As in GNU, a leading tab is measured as if no number came before it.
            let size = columns_of(byte, if at == 0 { 0 } else { used });
            if self.width.is_some_and(|width| used + size > width) {
                break;
            }
            used += size;
            match byte {
                // As in GNU, a tab that is kept does not count towards the later tab stops.
                b'\t' if self.separator == Some(b'\t') => line.push(byte, 0),
                b'\t' => line.push(b' ', size),
                _ => line.push(byte, size),
            }
        }
        used
    }
}

/// How far a byte moves on from the column `at`.
fn columns_of(byte: u8, at: usize) -> usize {
    if byte == b'\t' { 8 - at % 8 } else { usize::from((b' '..=b'~').contains(&byte)) }
}

/// Text in which runs of spaces become tabs, and are dropped at the end.
#[derive(Default)]
struct Line {
    text: Vec<u8>,
    reached: usize,
    wanted: usize,
}

impl Line {
    fn push(&mut self, byte: u8, size: usize) {
        if byte != b' ' {
            self.catch_up();
            self.text.push(byte);
            self.reached += size;
        }
        self.wanted += size;
    }

    fn catch_up(&mut self) {
        while self.reached < self.wanted {
            let stop = self.reached + 8 - self.reached % 8;
            let tabs = self.wanted - self.reached > 1 && stop <= self.wanted;
            self.text.push(if tabs { b'\t' } else { b' ' });
            self.reached = if tabs { stop } else { self.reached + 1 };
        }
    }
}

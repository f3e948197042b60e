//! Sets one line of a page: its indent, numbers and columns.

use agentbox_tool::{Error, Result};

use super::args::{Args, Numbering};

/// A line of the input.
#[derive(Clone)]
pub struct Cell {
    pub number: u64,
    pub text: Vec<u8>,
}

/// The shape of a line of columns.
pub struct Row<'a> {
    args: &'a Args,
    has_columns: bool,
    separator: u8,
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
        let width =
            args.width.unwrap_or(72).saturating_sub(gutter.saturating_add(columns - 1)) / columns;
        if width == 0 {
            return Err(Error::new("page width too narrow"));
        }
        let (separator, width) = match (args.separator, args.width) {
            (Some(separator), None) => (separator, None),
            (separator, _) => {
                (separator.filter(|&byte| byte != b'\t').unwrap_or(b' '), Some(width))
            }
        };
        Ok(Self { args, has_columns: columns > 1, separator, width, gutter })
    }

    pub fn join(&self, cells: &[Cell]) -> Vec<u8> {
        let Args { indent, numbering, merge, across, .. } = *self.args;
        if let ([cell], false) = (cells, self.has_columns) {
            let number = numbering.map(|how| [how.text(cell.number), vec![how.separator]].concat());
            return [&*vec![b' '; indent], &number.unwrap_or_default(), &cell.text].concat();
        }
        let mut line = Line { wanted: indent, ..Line::default() };
        for (column, cell) in cells.iter().enumerate() {
            if column > 0 {
                if let Some(width) = self.width {
                    line.wanted = indent + self.gutter + column * (width + 1) - 1;
                }
                line.push(self.separator, 1);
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
            self.fill(&mut line, start, &cell.text);
            // As in GNU, tab stops after an unaligned cell are counted as if it had begun the line.
            if self.width.is_none()
                && !merge
                && !across
                && column > 0
                && line.reached == line.wanted
            {
                (line.reached, line.wanted) = (line.wanted - start, line.wanted - start);
            }
        }
        line.text
    }

    /// Adds as much of `text` as fits the column that begins at `start`.
    fn fill(&self, line: &mut Line, start: usize, text: &[u8]) {
        let first_stop = line.wanted;
        for &byte in text {
            let size = match byte {
                b'\t' => 8 - (line.wanted - first_stop) % 8,
                _ => usize::from((b' '..=b'~').contains(&byte)),
            };
            if self.width.is_some_and(|width| line.wanted - start + size > width) {
                break;
            }
            line.push(if byte == b'\t' && self.separator != b'\t' { b' ' } else { byte }, size);
        }
    }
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

//! The side-by-side style.

use std::io::{self, Write};

use agentbox_tool::locale;
use unicode_width::UnicodeWidthChar;

use super::{Change, Comparison, Paint};

/// The least room between the columns.
const GUTTER: usize = 3;

struct Layout {
    /// The width of a column.
    half: usize,
    /// Where the right column starts.
    right: usize,
    tab_size: usize,
    expand_tabs: bool,
    utf8: bool,
}

impl Comparison<'_> {
    pub(super) fn side_by_side(&self, out: &mut impl Write) -> io::Result<()> {
        let (args, width, tab_size) =
            (&self.settings.args, self.settings.width, self.settings.tab_size);
        let step = if args.expand_tabs { 1 } else { tab_size };
        let middle = (width + step + GUTTER) / (2 * step) * step;
        let half = middle.saturating_sub(GUTTER).min(width.saturating_sub(middle));
        let right = if half > 0 { middle } else { width };
        let layout = Layout {
            half,
            right,
            tab_size,
            expand_tabs: args.expand_tabs,
            utf8: locale::is_utf8(),
        };
        for (mut common, change) in self.stretches() {
            if args.left_column {
                common.new = 0..0;
            }
            if !args.suppress_common {
                self.rows(out, &layout, common, b" ()")?;
            }
            self.rows(out, &layout, change, b"|<>")?;
        }
        Ok(())
    }

    /// `marks` are for a row with both lines, only the left one, and only the right one.
    fn rows(
        &self,
        out: &mut impl Write,
        layout: &Layout,
        lines: Change,
        marks: &[u8; 3],
    ) -> io::Result<()> {
        let (old, new) = (&self.lines[0][lines.old], &self.lines[1][lines.new]);
        for row in 0..old.len().max(new.len()) {
            let (left, right) = (old.get(row), new.get(row));
            let ends = [left, right].map(|line| line.map(|line| line.ends_with(b"\n")));
            let mark = match (marks[0], ends) {
                (_, [_, None]) => marks[1],
                (_, [None, _]) => marks[2],
                (b'|', [Some(true), Some(false)]) => b'/',
                (b'|', [Some(false), Some(true)]) => b'\\',
                (mark, _) => mark,
            };
            let paint = [(b'<', Paint::Removed), (b'>', Paint::Added)]
                .into_iter()
                .find(|pair| pair.0 == mark);
            paint.map_or(Ok(()), |(_, paint)| self.paint(out, paint))?;
            let mut column = left.map_or(Ok(0), |line| layout.cell(out, line, 0))?;
            if mark != b' ' {
                column = layout.pad(out, column, (layout.half + layout.right - 1) / 2)? + 1;
                out.write_all(&[mark])?;
            }
            if let Some(line) = right.filter(|line| **line != b"\n") {
                layout.pad(out, column, layout.right)?;
                layout.cell(out, line, layout.right)?;
            }
            if ends.contains(&Some(true)) {
                out.write_all(b"\n")?;
            }
            paint.map_or(Ok(()), |_| self.paint(out, Paint::Plain))?;
        }
        Ok(())
    }
}

impl Layout {
    fn pad(&self, out: &mut impl Write, mut column: usize, to: usize) -> io::Result<usize> {
        while column < to {
            let stop = (column + 1).next_multiple_of(self.tab_size);
            let by_tab = !self.expand_tabs && stop <= to;
            out.write_all(if by_tab { b"\t" } else { b" " })?;
            column = if by_tab { stop } else { column + 1 };
        }
        Ok(to)
    }

    /// Prints as much of a line as fits in a column that starts at `indent`, and returns its width.
    fn cell(&self, out: &mut impl Write, line: &[u8], indent: usize) -> io::Result<usize> {
        let mut rest = line.strip_suffix(b"\n").unwrap_or(line);
        let (mut wanted, mut printed) = (0usize, 0);
        while let [first, ..] = rest {
            let (character, length) = match bstr::decode_utf8(rest) {
                (Some(character), length) if self.utf8 || first.is_ascii() => {
                    (Some(character), length)
                }
                _ => (None, 1),
            };
            let bytes;
            (bytes, rest) = rest.split_at(length);
            match character {
                Some('\t') => {
                    let stop = (wanted + 1).next_multiple_of(self.tab_size);
                    if wanted == printed && (self.expand_tabs || stop < self.half) {
                        printed = self.pad(out, printed, stop.min(self.half))?;
                    }
                    wanted = stop;
                }
                Some('\r') => {
                    out.write_all(bytes)?;
                    self.pad(out, 0, indent)?;
                    (wanted, printed) = (0, 0);
                }
                None | Some('\0' | '\x0b' | '\x0c') if wanted < self.half => {
                    out.write_all(bytes)?
                }
                None | Some('\0' | '\x0b' | '\x0c') => {}
                Some(character) => {
                    wanted += character.width().unwrap_or(0);
                    wanted = wanted.saturating_sub(usize::from(character == '\x08'));
                    if wanted <= self.half {
                        printed = wanted;
                        out.write_all(bytes)?;
                    }
                }
            }
        }
        Ok(printed)
    }
}

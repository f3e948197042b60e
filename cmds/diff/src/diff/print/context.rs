//! The unified and context styles, which gather nearby changes into hunks.

use std::io::{self, Write};
use std::ops::Range;

use agentbox_tool::Result;

use super::{Change, Comparison, Paint, Style, letter, span};

/// How much of a function's first line is shown.
const HEADING_LENGTH: usize = 40;

struct Hunk<'a> {
    changes: &'a [(Change, bool)],
    /// The lines shown of each file.
    ranges: [Range<usize>; 2],
    heading: Vec<u8>,
}

impl Comparison<'_> {
    pub(super) fn with_context(
        &self,
        out: &mut impl Write,
        headers: impl Fn(usize) -> Vec<u8>,
    ) -> Result<()> {
        let is_unified = self.settings.style == Style::Unified;
        let marks = if is_unified { [b"--- ", b"+++ "] } else { [b"*** ", b"--- "] };
        for (side, mark) in marks.into_iter().enumerate() {
            self.painted(out, Paint::Header, &[&mark[..], &headers(side)].concat())?;
            out.write_all(b"\n")?;
        }
        let context = self.settings.context;
        let groups = self.changes.chunk_by(|(last, _), (next, matters)| {
            next.old.start - last.old.end < if *matters { 2 * context + 1 } else { context }
        });
        let (mut searched, mut heading) = (0, Vec::new());
        for changes in groups.filter(|group| group.iter().any(|(_, matters)| *matters)) {
            let (first, last) = (&changes[0].0, &changes[changes.len() - 1].0);
            let widened = |start: usize, end: usize, side: usize| {
                start.saturating_sub(context)..(end + context).min(self.lines[side].len())
            };
            let old = widened(first.old.start, last.old.end, 0);
            let new = widened(first.new.start, last.new.end, 1);
            heading = self.heading(searched..old.start)?.unwrap_or(heading);
            searched = old.start;
            let hunk = Hunk { changes, ranges: [old, new], heading };
            if is_unified {
                self.unified(out, &hunk)?
            } else {
                self.context(out, &hunk)?
            }
            heading = hunk.heading;
        }
        Ok(())
    }

    /// The last of these old lines that starts a function, cut short and after a space.
    fn heading(&self, lines: Range<usize>) -> Result<Option<Vec<u8>>> {
        let Some(regex) = &self.settings.headings else { return Ok(None) };
        for line in self.lines[0][lines].iter().rev() {
            if regex.is_match(line.strip_suffix(b"\n").unwrap_or(line))? {
                let text = line.trim_ascii_start();
                return Ok(Some(
                    [b" ", text[..text.len().min(HEADING_LENGTH)].trim_ascii_end()].concat(),
                ));
            }
        }
        Ok(None)
    }

    fn unified(&self, out: &mut impl Write, hunk: &Hunk) -> io::Result<()> {
        let [old, new] = hunk.ranges.clone().map(|lines| match lines.len() {
            0 => format!("{},0", lines.end),
            1 => lines.end.to_string(),
            count => format!("{},{count}", lines.start + 1),
        });
        self.painted(out, Paint::Numbers, format!("@@ -{old} +{new} @@").as_bytes())?;
        out.write_all(&hunk.heading)?;
        out.write_all(b"\n")?;
        let mut next = hunk.ranges[0].start;
        for (change, _) in hunk.changes {
            self.marked(out, b' ', 0, next..change.old.start)?;
            self.marked(out, b'-', 0, change.old.clone())?;
            self.marked(out, b'+', 1, change.new.clone())?;
            next = change.old.end;
        }
        self.marked(out, b' ', 0, next..hunk.ranges[0].end)
    }

    fn context(&self, out: &mut impl Write, hunk: &Hunk) -> io::Result<()> {
        out.write_all(&[b"***************", &hunk.heading[..], b"\n"].concat())?;
        for (side, (rule, mark)) in [("***", b'-'), ("---", b'+')].into_iter().enumerate() {
            let range = &hunk.ranges[side];
            let numbers = format!("{rule} {} {rule}{}", span(range), &rule[..1]);
            self.painted(out, Paint::Numbers, numbers.as_bytes())?;
            out.write_all(b"\n")?;
            let own = |change: &Change| [&change.old, &change.new][side].clone();
            if hunk.changes.iter().all(|(change, _)| own(change).is_empty()) {
                continue;
            }
            let mut next = range.start;
            for (change, _) in hunk.changes {
                self.marked(out, b' ', side, next..own(change).start)?;
                self.marked(
                    out,
                    if letter(change) == 'c' { b'!' } else { mark },
                    side,
                    own(change),
                )?;
                next = own(change).end;
            }
            self.marked(out, b' ', side, next..range.end)?;
        }
        Ok(())
    }
}

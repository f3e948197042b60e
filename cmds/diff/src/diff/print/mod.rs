//! Printing the changes between two texts. The styles that show no context are here.

mod columns;
mod context;
mod formats;

use std::io::{self, Write};
use std::ops::Range;

use agentbox_tool::Result;

use super::args::{Settings, Style};
use super::classes::Spacing;
use super::script::{self, Change};
use crate::is_space;

/// Two texts and the changes between them.
pub struct Comparison<'a> {
    settings: &'a Settings,
    lines: [Vec<&'a [u8]>; 2],
    /// Each with whether it matters under `-B` and `-I`.
    changes: Vec<(Change, bool)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Paint {
    Plain = 0,
    Header = 1,
    Removed = 31,
    Added = 32,
    Numbers = 36,
}

const SIDES: [Paint; 2] = [Paint::Removed, Paint::Added];

impl<'a> Comparison<'a> {
    pub fn new(texts: [&'a [u8]; 2], settings: &'a Settings) -> Result<Self> {
        let lines = texts.map(crate::split_lines);
        let mut changes = Vec::new();
        for change in script::changes([&lines[0], &lines[1]], settings) {
            let mut matters = false;
            for line in lines[0][change.old.clone()].iter().chain(&lines[1][change.new.clone()]) {
                matters = matters || !is_ignored(line, settings)?;
            }
            changes.push((change, matters));
        }
        Ok(Self { settings, lines, changes })
    }

    pub fn differs(&self) -> bool {
        self.significant().next().is_some()
    }

    /// `headers` gives the name and time of each file, for the styles that show them.
    pub fn print(&self, out: &mut impl Write, headers: impl Fn(usize) -> Vec<u8>) -> Result<()> {
        match self.settings.style {
            Style::Normal => self.normal(out)?,
            Style::Ed => self.ed(out)?,
            Style::Rcs => self.rcs(out)?,
            Style::Unified | Style::Context => self.with_context(out, headers)?,
            Style::SideBySide => self.side_by_side(out)?,
            Style::Formatted => self.formatted(out)?,
        }
        Ok(())
    }

    fn significant(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.changes.iter().filter(|(_, matters)| *matters).map(|(change, _)| change)
    }

    /// The whole of both files as pairs of a common stretch and the change after it.
    fn stretches(&self) -> impl Iterator<Item = (Change, Change)> {
        let [old, new] = [0, 1].map(|side| self.lines[side].len()..self.lines[side].len());
        let (mut x, mut y) = (0, 0);
        self.significant().cloned().chain([Change { old, new }]).map(move |change| {
            let common = Change { old: x..change.old.start, new: y..change.new.start };
            (x, y) = (change.old.end, change.new.end);
            (common, change)
        })
    }

    fn normal(&self, out: &mut impl Write) -> io::Result<()> {
        for change in self.significant() {
            let command = format!("{}{}{}", span(&change.old), letter(change), span(&change.new));
            self.painted(out, Paint::Numbers, command.as_bytes())?;
            out.write_all(b"\n")?;
            self.marked(out, b'<', 0, change.old.clone())?;
            if letter(change) == 'c' {
                out.write_all(b"---\n")?;
            }
            self.marked(out, b'>', 1, change.new.clone())?;
        }
        Ok(())
    }

    fn ed(&self, out: &mut impl Write) -> io::Result<()> {
        for change in self.significant().rev() {
            writeln!(out, "{}{}", span(&change.old), letter(change))?;
            let mut inserting = !change.new.is_empty();
            for &line in &self.lines[1][change.new.clone()] {
                if !inserting {
                    out.write_all(b"a\n")?;
                }
                // A lone dot would end the text, so it is doubled and then corrected.
                inserting = line != b".\n";
                self.text(out, if inserting { line } else { b"..\n.\ns/.//\n" })?;
            }
            if inserting {
                out.write_all(b".\n")?;
            }
        }
        Ok(())
    }

    fn rcs(&self, out: &mut impl Write) -> io::Result<()> {
        for Change { old, new } in self.significant() {
            if !old.is_empty() {
                writeln!(out, "d{} {}", old.start + 1, old.len())?;
            }
            if !new.is_empty() {
                writeln!(out, "a{} {}", old.end, new.len())?;
            }
            self.lines[1][new.clone()].iter().try_for_each(|line| self.text(out, line))?;
        }
        Ok(())
    }

    fn paint(&self, out: &mut impl Write, paint: Paint) -> io::Result<()> {
        if self.settings.args.color { write!(out, "\x1b[{}m", paint as u8) } else { Ok(()) }
    }

    fn painted(&self, out: &mut impl Write, paint: Paint, text: &[u8]) -> io::Result<()> {
        self.paint(out, paint)?;
        out.write_all(text)?;
        self.paint(out, Paint::Plain)
    }

    /// Prints lines of one side, each after `mark`.
    fn marked(
        &self,
        out: &mut impl Write,
        mark: u8,
        side: usize,
        range: Range<usize>,
    ) -> io::Result<()> {
        let args = &self.settings.args;
        let is_unified = self.settings.style == Style::Unified;
        let is_painted = !is_unified || mark != b' ';
        let prefix: &[u8] = match (is_unified, args.initial_tab) {
            (true, true) if mark == b' ' => b"\t",
            (_, true) => &[mark, b'\t'],
            (true, false) => &[mark],
            (false, false) => &[mark, b' '],
        };
        for &line in &self.lines[side][range] {
            let text = line.strip_suffix(b"\n").unwrap_or(line);
            if is_painted {
                self.paint(out, SIDES[side])?;
            }
            let is_bare = args.suppress_blank_empty && text.is_empty();
            out.write_all(if is_bare { prefix.trim_ascii_end() } else { prefix })?;
            self.text(out, text)?;
            if is_painted {
                self.paint(out, Paint::Plain)?;
            }
            let is_whole = text.len() < line.len();
            out.write_all(if is_whole { b"\n" } else { b"\n\\ No newline at end of file\n" })?;
        }
        Ok(())
    }

    fn text(&self, out: &mut impl Write, text: &[u8]) -> io::Result<()> {
        if !self.settings.args.expand_tabs {
            return out.write_all(text);
        }
        let mut column = 0usize;
        for &byte in text {
            if byte == b'\t' {
                let stop = (column + 1).next_multiple_of(self.settings.tab_size);
                (column..stop).try_for_each(|_| out.write_all(b" "))?;
                column = stop;
                continue;
            }
            column = match byte {
                b'\r' => 0,
                8 => column.saturating_sub(1),
                _ => column + usize::from(matches!(byte, b' '..=b'~')),
            };
            out.write_all(&[byte])?;
        }
        Ok(())
    }
}

fn is_ignored(line: &[u8], settings: &Settings) -> Result<bool> {
    let text = line.strip_suffix(b"\n").unwrap_or(line);
    let ignores_space = settings.args.equality.ignored != Spacing::None;
    if settings.args.ignore_blank_lines && text.iter().all(|&byte| ignores_space && is_space(byte))
    {
        return Ok(true);
    }
    Ok(settings.ignored.as_ref().map_or(Ok(false), |regex| regex.is_match(text))?)
}

/// `FIRST,LAST`, or one number for a single line or for the line before an empty range.
fn span(lines: &Range<usize>) -> String {
    if lines.len() > 1 {
        format!("{},{}", lines.start + 1, lines.end)
    } else {
        lines.end.to_string()
    }
}

fn letter(change: &Change) -> char {
    match (change.old.is_empty(), change.new.is_empty()) {
        (true, _) => 'a',
        (_, true) => 'd',
        _ => 'c',
    }
}

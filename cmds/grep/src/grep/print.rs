//! grep's lines of output for one file.

use agentbox_regex::Regex;
use agentbox_tool::Result;

use super::Search;
use super::args::{BinaryFiles, Report};
use super::colors::Color;
use crate::pool::Output;
use crate::search::{Flow, GO_ON, Line, STOP, Sink};

pub struct Printer<'a, 'o, 'c> {
    pub search: &'a Search,
    pub regex: &'a Regex,
    pub out: &'a mut Output<'o, 'c>,
    /// The file's name, if lines start with it.
    pub name: Option<&'a [u8]>,
    /// The least width of numbers.
    pub width: usize,
    /// Whether binary data was kept out of the output.
    pub has_withheld: bool,
}

impl Sink for Printer<'_, '_, '_> {
    #[inline]
    fn line(&mut self, line: &Line) -> Flow {
        let args = &self.search.args;
        match args.report() {
            Report::Count => return GO_ON,
            Report::Lines if line.is_binary => {
                self.has_withheld |= line.is_selected;
                return if line.is_selected { STOP } else { GO_ON };
            }
            Report::Lines => {}
            _ => return STOP,
        }
        if line.follows_gap && args.has_context() {
            self.out.separate();
        }
        let text = line.without(args.terminator());
        let has_matches = line.is_selected != args.invert;
        if !args.only_matching {
            self.whole_line(line, text, has_matches)?;
        } else if has_matches {
            self.only_matches(line, text)?;
        }
        self.out.after_line(args.line_buffered)
    }

    fn flush(&mut self) {
        self.out.flush();
    }
}

impl<'a> Printer<'a, '_, '_> {
    #[inline]
    pub fn paint(&mut self, color: &Color, text: &[u8]) {
        self.out.put(color.start.as_bytes());
        self.out.put(text);
        self.out.put(color.end.as_bytes());
    }

    /// Prints the file's name and `separator`, if lines start with them.
    pub fn name(&mut self, separator: &[u8]) {
        let Search { args, colors, .. } = self.search;
        if let Some(name) = self.name {
            self.paint(&colors.name, name);
            if args.null { self.out.put(b"\0") } else { self.paint(&colors.separator, separator) }
        }
    }

    /// Prints what goes before `text`, unless that is not fit to print.
    fn head(&mut self, line: &Line, at: usize, text: &[u8]) -> bool {
        let Search { args, colors, utf8, .. } = self.search;
        if *utf8
            && args.binary_files != BinaryFiles::Text
            && !text.is_ascii()
            && str::from_utf8(text).is_err()
        {
            self.has_withheld = true;
            return false;
        }
        let separator = if line.is_selected { b":" } else { b"-" };
        self.name(separator);
        if args.line_number {
            self.number(&colors.number, line.number, separator);
        }
        if args.byte_offset {
            self.number(&colors.offset, line.offset + at as u64, separator);
        }
        if args.initial_tab
            && !text.is_empty()
            && (self.name.is_some() || args.line_number || args.byte_offset)
        {
            self.out.put(b"\t");
        }
        true
    }

    fn number(&mut self, color: &Color, number: u64, separator: &[u8]) {
        match self.width {
            0 => self.paint(color, itoa::Buffer::new().format(number).as_bytes()),
            width => self.paint(color, format!("{number:width$}").as_bytes()),
        }
        self.paint(&self.search.colors.separator, separator);
    }

    /// The colours of a line and of its matches.
    fn colors_of(&self, line: &Line) -> (&'a Color, &'a Color) {
        let colors = &self.search.colors;
        if line.is_selected {
            (&colors.selected_line, &colors.selected_match)
        } else {
            (&colors.context_line, &colors.context_match)
        }
    }

    fn whole_line(&mut self, line: &Line, text: &[u8], has_matches: bool) -> Result<()> {
        if !self.head(line, 0, text) {
            return Ok(());
        }
        let (line_color, match_color) = self.colors_of(line);
        let mut at = 0;
        if has_matches && !match_color.start.is_empty() {
            let mut matches = self.regex.matches(text, 0);
            while let Some(found) = matches.next(None)? {
                if !found.is_empty() {
                    self.out.put(line_color.start.as_bytes());
                    self.out.put(&text[at..found.start]);
                    at = found.end;
                    self.paint(match_color, &text[found]);
                }
            }
        }
        let tail = text[at..].strip_suffix(b"\r").unwrap_or(&text[at..]);
        if !tail.is_empty() {
            self.paint(line_color, tail);
        }
        self.out.put(&text[at + tail.len()..]);
        self.out.put(&[self.search.args.terminator()]);
        Ok(())
    }

    fn only_matches(&mut self, line: &Line, text: &[u8]) -> Result<()> {
        let mut matches = self.regex.matches(text, 0);
        while let Some(found) = matches.next(None)? {
            if !found.is_empty() && self.head(line, found.start, &text[found.clone()]) {
                self.paint(self.colors_of(line).1, &text[found]);
                self.out.put(&[self.search.args.terminator()]);
            }
        }
        Ok(())
    }
}

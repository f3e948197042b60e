//! rg's lines of output for one file.

use std::ops::Range;

use agentbox_regex::{Captures, Regex};
use agentbox_tool::Result;
use bstr::ByteSlice;

use super::args::{Args, Report};
use super::colors::{RESET, Style};
use super::json::{self, Stats};
use super::{Search, pattern};
use crate::pool::Output;
use crate::search::{Flow, GO_ON, Line, STOP, Sink, Summary};
use crate::stdout::Stdout;

/// The shape of the output, with the defaults for a terminal or a pipe filled in.
pub struct Layout {
    pub has_heading: bool,
    pub has_numbers: bool,
    pub has_context: bool,
    has_columns: bool,
    /// Whether the places of the matches in a line are needed.
    needs_matches: bool,
    /// The escape sequences that start each kind of text, or nothing.
    path: String,
    number: String,
    column: String,
    matched: String,
}

impl Layout {
    pub fn new(args: &Args, reads_only_stdin: bool) -> Self {
        let is_terminal = Stdout::is_terminal();
        let suits_color =
            || is_terminal && Stdout::shows_color() && std::env::var_os("NO_COLOR").is_none();
        let has_color = args.color.unwrap_or_else(|| !args.vimgrep && suits_color());
        let start = |style: &Style| if has_color { style.start() } else { String::new() };
        let has_columns = args.column.unwrap_or(args.vimgrep);
        let is_json = args.report == Report::Json;
        Self {
            has_heading: !args.vimgrep && args.heading.unwrap_or(is_terminal),
            has_numbers: (args.line_number).unwrap_or(
                has_columns || args.vimgrep || is_json || (is_terminal && !reads_only_stdin),
            ),
            has_context: args.before.or(args.context).max(args.after.or(args.context)) > Some(0),
            has_columns,
            needs_matches: has_color
                || has_columns
                || is_json
                || args.only_matching
                || args.vimgrep
                || args.stats
                || args.replacement.is_some()
                || args.report == Report::CountMatches,
            path: start(&args.colors.path),
            number: start(&args.colors.line),
            column: start(&args.colors.column),
            matched: start(&args.colors.matched),
        }
    }
}

pub struct Printer<'a, 'o, 'c> {
    pub search: &'a Search,
    pub regex: &'a Regex,
    pub out: &'a mut Output<'o, 'c>,
    pub path: &'a [u8],
    pub shows_path: bool,
    pub stats: Stats,
}

/// What a line of output starts with.
#[derive(Clone, Copy)]
struct Place {
    is_selected: bool,
    number: u64,
    offset: u64,
    column: Option<usize>,
}

impl Sink for Printer<'_, '_, '_> {
    fn line(&mut self, line: &Line) -> Flow {
        let Search { args, layout, settings, .. } = self.search;
        let wants_one =
            args.quiet || matches!(args.report, Report::MatchingFiles | Report::OtherFiles);
        if wants_one && !args.stats && args.report != Report::Json {
            return if line.is_selected { STOP } else { GO_ON };
        }
        // Context after the last match that -m allows may match too, and is shown as doing so.
        let is_selected = line.is_selected
            || (self.stats.matched_lines >= settings.max_count
                && self.regex.is_match(line.without(settings.terminator))? != args.invert);
        let line = &Line { is_selected, range: line.range.clone(), ..*line };
        let text = &line.buffer[line.range.clone()];
        let (mut matches, mut replaced) = (Vec::new(), None);
        let counts_matches = settings.multiline && args.report == Report::Count;
        if (layout.needs_matches || counts_matches) && line.is_selected != args.invert {
            replaced = self.find_matches(line, &mut matches)?;
        }
        if line.is_selected {
            self.stats.matches += matches.len() as u64;
            self.stats.matched_lines +=
                if settings.multiline { text.lines().count() as u64 } else { 1 };
        }
        match args.report {
            _ if args.quiet => {}
            Report::Json => {
                if self.stats.bytes_printed == 0 {
                    self.put(json::begin(self.path).as_bytes());
                }
                self.put(json::line(self.path, line, layout.has_numbers, &matches).as_bytes());
            }
            Report::Lines if line.is_binary => return if line.is_selected { STOP } else { GO_ON },
            Report::Lines => {
                self.start_group(line.follows_gap);
                self.block(line, replaced.as_deref().unwrap_or(text), &matches);
            }
            _ => {}
        }
        self.out.after_line(args.line_buffered)
    }

    fn flush(&mut self) {
        self.out.flush();
    }
}

impl Printer<'_, '_, '_> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.stats.bytes_printed += bytes.len() as u64;
        self.out.put(bytes);
    }

    fn paint(&mut self, style: &str, text: &[u8]) {
        self.put(style.as_bytes());
        self.put(text);
        if !style.is_empty() {
            self.put(RESET.as_bytes());
        }
    }

    /// Prints the path, then `end` or the NUL that stands for it.
    pub fn path(&mut self, end: &[u8]) {
        let Search { args, layout, .. } = self.search;
        let respelt = args.path_separator.map(|separator| self.path.replace("/", [separator]));
        self.paint(&layout.path, respelt.as_deref().unwrap_or(self.path));
        self.put(if args.null { b"\0" } else { end });
    }

    /// Notes the places of the matches. Under `--replace` they are places in the text returned.
    fn find_matches(&self, line: &Line, places: &mut Vec<Range<usize>>) -> Result<Option<Vec<u8>>> {
        let Search { args, settings, .. } = self.search;
        let whole = &line.buffer[line.range.clone()];
        let content = line.without(settings.terminator);
        let (text, start) =
            if settings.multiline { (line.buffer, line.range.start) } else { (content, 0) };
        let template = args.replacement.as_ref().filter(|_| args.report == Report::Lines);
        let mut matches = self.regex.matches(text, start);
        let mut captures = Captures::default();
        let (mut replaced, mut copied) = (Vec::new(), 0);
        while let Some(found) = matches
            .next(template.and(Some(&mut captures)))?
            .filter(|found| found.start <= start + content.len())
        {
            let found = found.start - start..whole.len().min(found.end - start);
            let Some(template) = template else {
                places.push(found);
                continue;
            };
            replaced.extend_from_slice(&whole[copied..found.start]);
            copied = found.end;
            let from = replaced.len();
            pattern::expand(template, self.regex, &captures, text, &mut replaced);
            places.push(from..replaced.len());
        }
        Ok(template.map(|_| [&replaced, &whole[copied..]].concat()))
    }

    fn start_group(&mut self, follows_gap: bool) {
        let Search { args, layout, .. } = self.search;
        if self.stats.bytes_printed == 0 {
            if layout.has_heading || layout.has_context {
                self.out.separate();
            }
            if layout.has_heading && self.shows_path {
                self.path(args.line_end());
            }
        } else if follows_gap && layout.has_context {
            self.put(&super::context_separator(args));
        }
    }

    /// Prints a line, or the lines of a multi-line match.
    fn block(&mut self, line: &Line, text: &[u8], matches: &[Range<usize>]) {
        let Line { is_selected, number, offset, .. } = *line;
        let column = matches.first().map(|found| found.start + 1);
        let mut place = Place { is_selected, number, offset, column };
        if !self.search.settings.multiline {
            return self.one_line(place, text, matches, matches);
        }
        let (mut start, mut first) = (0, 0);
        for text in text.split_inclusive(|&byte| byte == self.search.settings.terminator) {
            let end = start + text.len();
            first += matches[first..]
                .iter()
                .take_while(|it| it.end <= start && it.start < start)
                .count();
            let touching = matches[first..].iter().take_while(|found| found.start < end);
            let cut: Vec<_> =
                touching.map(|it| it.start.max(start) - start..it.end.min(end) - start).collect();
            let is_continued = matches.get(first).is_some_and(|found| found.start < start);
            let begun = &cut[usize::from(is_continued && self.search.args.vimgrep)..];
            if !(begun.is_empty() && is_continued) {
                self.one_line(place, text, &cut, begun);
            }
            place.number += 1;
            place.offset += text.len() as u64;
            start = end;
        }
    }

    /// `listed` are the matches that get a line each, under `-o` or `--vimgrep`.
    fn one_line(
        &mut self,
        place: Place,
        text: &[u8],
        matches: &[Range<usize>],
        listed: &[Range<usize>],
    ) {
        let args = &self.search.args;
        if matches.is_empty() || !(args.only_matching || args.vimgrep) {
            self.head(place);
            return self.body(place, text, matches);
        }
        // Of a multi-line match, -o leaves out a line that gives only its terminator.
        let is_blank = |found: &Range<usize>| text[found.clone()] == [args.terminator()];
        for found in listed.iter().filter(|found| !(args.only_matching && is_blank(found))) {
            let offset = place.offset + found.start as u64;
            self.head(Place { offset, column: Some(found.start + 1), ..place });
            if args.only_matching {
                self.body(place, &text[found.clone()], std::slice::from_ref(&(0..found.len())));
            } else {
                self.body(place, text, std::slice::from_ref(found));
            }
        }
    }

    fn head(&mut self, place: Place) {
        let Search { args, layout, .. } = self.search;
        let separator = if place.is_selected {
            args.match_field_separator.as_deref().unwrap_or(b":")
        } else {
            args.context_field_separator.as_deref().unwrap_or(b"-")
        };
        if self.shows_path && !layout.has_heading {
            self.path(separator);
        }
        for (style, number) in [
            (&layout.number, layout.has_numbers.then_some(place.number)),
            (&layout.column, place.column.filter(|_| layout.has_columns).map(|it| it as u64)),
            (&layout.column, args.byte_offset.then_some(place.offset)),
        ] {
            if let Some(number) = number {
                self.paint(style, itoa::Buffer::new().format(number).as_bytes());
                self.put(separator);
            }
        }
    }

    fn body(&mut self, place: Place, whole: &[u8], matches: &[Range<usize>]) {
        let args = &self.search.args;
        let text = whole.strip_suffix(&[args.terminator()]).unwrap_or(whole);
        let start = if args.trim { text.len() - text.trim_ascii_start().len() } else { 0 };
        if args.max_columns == 0 || whole.len() - start <= args.max_columns {
            self.highlight(text, start, matches);
        } else if args.preview {
            let last = text[start..].grapheme_indices().take(args.max_columns).last();
            let end = start + last.map_or(0, |(_, end, _)| end);
            self.highlight(&text[..end], start, matches);
            let note = match matches.iter().filter(|found| found.start >= end).count() {
                _ if matches.is_empty() => " [... omitted end of long line]".to_owned(),
                1 => " [... 1 more match]".to_owned(),
                more => format!(" [... {more} more matches]"),
            };
            self.put(note.as_bytes());
        } else if matches.is_empty() || args.only_matching {
            let kind = if place.is_selected { "matching" } else { "context" };
            self.put(format!("[Omitted long {kind} line]").as_bytes());
        } else {
            self.put(format!("[Omitted long line with {} matches]", matches.len()).as_bytes());
        }
        self.put(if text.len() == whole.len() { args.line_end() } else { &whole[text.len()..] });
    }

    fn highlight(&mut self, text: &[u8], mut at: usize, matches: &[Range<usize>]) {
        let style = &self.search.layout.matched;
        for row in matches.chunk_by(|a, b| a.end == b.start).filter(|_| !style.is_empty()) {
            let (start, end) = (row[0].start.max(at), row[row.len() - 1].end.min(text.len()));
            if start < end {
                self.put(&text[at..start]);
                self.paint(style, &text[start..end]);
                at = end;
            }
        }
        self.put(&text[at..]);
    }

    /// Prints what follows the file's lines. Returns whether the file counts as a success.
    pub fn finish(&mut self, summary: &Summary, skips_binary: bool) -> bool {
        let Search { args, settings, .. } = self.search;
        let is_skipped = skips_binary && summary.first_nul.is_some();
        let has_match = summary.selected > 0;
        let is_success = match args.report {
            Report::Lines | Report::Json => has_match,
            Report::OtherFiles => !has_match && !is_skipped,
            _ => has_match && !is_skipped,
        };
        match args.report {
            _ if args.quiet => {}
            Report::Lines => {
                if let Some(offset) = summary.first_nul.filter(|_| has_match) {
                    self.binary_notice(offset, is_skipped);
                }
            }
            Report::Json if self.stats.bytes_printed > 0 => {
                self.out.put(json::end(self.path, summary.first_nul, &self.stats).as_bytes());
            }
            Report::Count | Report::CountMatches
                if is_success || (args.include_zero && !is_skipped) =>
            {
                let by_line = args.report == Report::Count && (args.invert || !settings.multiline);
                if self.shows_path {
                    self.path(b":");
                }
                let count = if by_line { summary.selected } else { self.stats.matches };
                self.put(itoa::Buffer::new().format(count).as_bytes());
                self.put(args.line_end());
            }
            Report::MatchingFiles | Report::OtherFiles if is_success => self.path(args.line_end()),
            _ => {}
        }
        is_success
    }

    fn binary_notice(&mut self, offset: u64, is_skipped: bool) {
        if self.shows_path {
            self.paint(&self.search.layout.path, self.path);
            self.put(b": ");
        }
        let event = if is_skipped {
            "WARNING: stopped searching binary file after match"
        } else {
            "binary file matches"
        };
        self.put(format!("{event} (found \"\\0\" byte around offset {offset})\n").as_bytes());
    }
}

//! Picking the diffs out of a patch, which may have any text around them.

use std::borrow::Cow;

use agentbox_tool::Result;
use bstr::ByteSlice;

use super::args::Args;
use super::fatal;
use super::header::{Header, Presence};
use super::hunk::{Format, Hunk, Line, Side};

/// How many missing lines at the very end are taken for blank context that a mailer dropped.
const MOST_DROPPED: usize = 3;

/// The start of one file's diff.
pub struct Diff<'a> {
    pub header: Header,
    pub format: Format,
    /// The lines between the last diff and this one's first hunk.
    pub preamble: Vec<&'a [u8]>,
    /// The number of the line after them.
    pub line: usize,
}

pub struct Reader<'a> {
    lines: Vec<&'a [u8]>,
    next: usize,
    /// How far the current diff is indented.
    pub indent: usize,
    /// Whether the current diff was converted to CRLF as a whole.
    pub strips_cr: bool,
    /// Whether the patch ends in a line with no newline, which is not part of any hunk.
    is_cut_short: bool,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let mut lines = crate::split_lines(text);
        let is_cut_short =
            lines.pop_if(|line| !line.ends_with(b"\n") && !line.starts_with(b"\\")).is_some();
        Self { lines, next: 0, indent: 0, strips_cr: false, is_cut_short }
    }

    /// Says, once, that reading has come to an unfinished last line.
    pub fn met_unfinished_line(&mut self) -> bool {
        self.next >= self.lines.len() && std::mem::take(&mut self.is_cut_short)
    }

    /// Moves to the first hunk of the next diff.
    pub fn next_diff(&mut self, args: &Args) -> Result<Option<Diff<'a>>> {
        let (start, mut header) = (self.next, Header::default());
        let (mut names_have_cr, mut saw_ed) = (false, false);
        let format = loop {
            let Some(&whole) = self.lines.get(self.next) else { break None };
            let (indent, line) = unindent(whole, usize::MAX);
            let after =
                self.lines.get(self.next + 1).map_or(&b""[..], |line| unindent(line, indent).1);
            let format = match line {
                _ if line.starts_with(b"@@ -") => Some(Format::Unified),
                _ if line.starts_with(b"********") && after.starts_with(b"*** ") => {
                    Some(Format::Context)
                }
                _ if after.starts_with(b"< ") || after.starts_with(b"> ") => {
                    command(line).map(|_| Format::Normal)
                }
                _ => None,
            };
            let is_named = header.has_names || args.file.is_some();
            if is_named && format.is_some() && args.format.is_none_or(|only| format == Some(only)) {
                let has_cr = if format == Some(Format::Unified) {
                    names_have_cr
                } else {
                    whole.ends_with(b"\r\n")
                };
                (self.indent, self.strips_cr) = (indent, has_cr && !args.binary);
                break format;
            }
            if header.is_extended && (header.is_binary || line.starts_with(b"diff --git ")) {
                break None;
            }
            saw_ed |= is_named && matches!(range(line), Some((_, _, [b'a' | b'c' | b'd', b'\n'])));
            if line.starts_with(b"+++ ") {
                names_have_cr = line.ends_with(b"\r\n");
            }
            header.read(line.trim_end_with(|c| c == '\n' || c == '\r'), args.strip);
            self.next += 1;
        };
        match format {
            None if saw_ed && start == 0 => return Err(fatal("ed scripts are not supported")),
            None if !header.is_extended => return Ok(None),
            None => (self.indent, self.strips_cr) = (0, false),
            Some(_) => {}
        }
        if format != Some(Format::Context) {
            header.files.swap(0, 1);
        }
        let format = format.unwrap_or(Format::Unified);
        let at = self.next;
        if let Ok(Some(hunk)) = self.next_hunk(format) {
            for (file, side) in header.files.iter_mut().zip([hunk.old, hunk.new]) {
                if side.lines.is_empty() && side.first == 1 && format != Format::Normal {
                    let claim = if file.looks_absent { Presence::Absent } else { Presence::Empty };
                    file.presence = file.presence.max(claim);
                }
            }
        }
        self.next = at;
        Ok(Some(Diff { header, format, preamble: self.lines[start..at].to_vec(), line: at + 1 }))
    }

    /// The next hunk of the current diff.
    pub fn next_hunk(&mut self, format: Format) -> Result<Option<Hunk<'a>>> {
        let Some(line) = self.peek() else { return Ok(None) };
        match (format, command(line)) {
            (Format::Unified, _) if line.starts_with(b"@@ -") => self.unified(line).map(Some),
            (Format::Context, _) if line.starts_with(b"********") => self.context(line).map(Some),
            (Format::Normal, Some(places)) => self.normal(places).map(Some),
            _ => Ok(None),
        }
    }

    fn peek(&self) -> Option<&'a [u8]> {
        self.lines.get(self.next).map(|line| unindent(line, self.indent).1)
    }

    /// The error for the line that was last taken.
    fn malformed(&self) -> agentbox_tool::Error {
        let line = unindent(self.lines[self.next - 1], self.indent).1;
        fatal([format!("malformed patch at line {}: ", self.next).as_bytes(), line].concat())
    }

    fn take(&mut self) -> Result<&'a [u8]> {
        let line = self.peek().ok_or_else(|| fatal("unexpected end of file in patch"))?;
        self.next += 1;
        Ok(line)
    }

    /// A line of a hunk that was just taken, less its newline if a remark says it has none.
    fn line(&mut self, mark: u8, text: &'a [u8]) -> Line<'a> {
        let bare = text.strip_suffix(b"\r\n").filter(|_| self.strips_cr);
        let text = if self.peek().is_some_and(|line| line.starts_with(b"\\")) {
            self.next += 1;
            bare.or(text.strip_suffix(b"\n")).unwrap_or(text).into()
        } else {
            bare.map_or(text.into(), |bare| Cow::Owned([bare, b"\n"].concat()))
        };
        Line { text, mark }
    }

    fn is_blank(&self, line: &[u8]) -> bool {
        line == b"\n" || (self.strips_cr && line == b"\r\n")
    }

    fn unified(&mut self, numbers: &'a [u8]) -> Result<Hunk<'a>> {
        self.next += 1;
        let parsed = range(&numbers[4..]).and_then(|(old, old_count, rest)| {
            let (new, new_count, rest) = range(rest.trim_ascii_start().strip_prefix(b"+")?)?;
            let rest = rest.trim_ascii_start().strip_prefix(b"@")?;
            Some((
                [old, new],
                [old_count, new_count].map(|count| count.unwrap_or(1) as usize),
                rest,
            ))
        });
        let (firsts, counts, rest) = parsed.ok_or_else(|| self.malformed())?;
        let [old, new] = [0, 1].map(|side| Side {
            first: firsts[side] + isize::from(counts[side] == 0),
            lines: Vec::new(),
        });
        let mut hunk = Hunk { old, new, heading: heading(rest.strip_prefix(b"@").unwrap_or(rest)) };
        while [hunk.old.lines.len(), hunk.new.lines.len()] != counts {
            let was_dropped =
                self.peek().is_none() && counts[1] - hunk.new.lines.len() <= MOST_DROPPED;
            let text = if was_dropped { b"\n" } else { self.take()? };
            let line = match text {
                [b' ' | b'=', text @ ..] => self.line(b' ', text),
                [mark @ (b'-' | b'+'), text @ ..] => self.line(*mark, text),
                _ if text.starts_with(b"\t") || self.is_blank(text) => self.line(b' ', text),
                _ => return Err(self.malformed()),
            };
            if line.mark != b'+' {
                hunk.old.lines.push(line.clone());
            }
            if line.mark != b'-' {
                hunk.new.lines.push(line);
            }
            if hunk.old.lines.len() > counts[0] || hunk.new.lines.len() > counts[1] {
                return Err(self.malformed());
            }
        }
        if hunk.merged().all(|(mark, _)| mark == b' ') { Err(self.malformed()) } else { Ok(hunk) }
    }

    fn context(&mut self, stars: &'a [u8]) -> Result<Hunk<'a>> {
        self.next += 1;
        let (mut old, old_count) = self.context_side(b"*** ", b"-!", false)?;
        let needs_new = old.lines.is_empty() || old.lines.iter().any(|line| line.mark == b'!');
        let (mut new, new_count) = self.context_side(b"--- ", b"+!", needs_new)?;
        let context_of = |side: &Side<'a>| -> Vec<Line<'a>> {
            side.lines.iter().filter(|line| line.is_context()).cloned().collect()
        };
        // A side with no changes of its own is left out.
        if old.lines.is_empty() {
            old.lines = context_of(&new);
        } else if new.lines.is_empty() {
            new.lines = context_of(&old);
        }
        for (side, count) in [(&mut old, old_count), (&mut new, new_count)] {
            if side.lines.is_empty() && count == 1 {
                side.first += 1;
            } else if side.lines.len() != count {
                return Err(self.malformed());
            }
        }
        if context_of(&old).len() != context_of(&new).len() {
            return Err(self.malformed());
        }
        Ok(Hunk { old, new, heading: heading(stars.trim_start_with(|c| c == '*')) })
    }

    /// One half of a context hunk, and the number of lines that it claims. Where its lines must
    /// follow, they may lack the space after their mark.
    fn context_side(
        &mut self,
        rule: &[u8],
        marks: &[u8],
        is_required: bool,
    ) -> Result<(Side<'a>, usize)> {
        let numbers = self.take()?.strip_prefix(rule).and_then(range);
        let (first, last, _) = numbers.ok_or_else(|| self.malformed())?;
        let count = (last.unwrap_or(first) - first + 1).max(0) as usize;
        let mut lines = Vec::new();
        while lines.len() < count {
            let (mark, text) = match self.peek() {
                Some([mark, b' ' | b'\t', text @ ..]) if *mark == b' ' || marks.contains(mark) => {
                    (*mark, text)
                }
                Some([mark, text @ ..]) if marks.contains(mark) && self.is_blank(text) => {
                    (*mark, text)
                }
                Some(text) if self.is_blank(text) && (rule == b"*** " || !lines.is_empty()) => {
                    (b' ', text)
                }
                Some(line @ [mark, text @ ..])
                    if (is_required
                        || !lines.is_empty()
                        || (rule == b"*** " && !line.starts_with(b"---")))
                        && (*mark == b' ' || marks.contains(mark)) =>
                {
                    (*mark, text)
                }
                _ => break,
            };
            self.next += 1;
            lines.push(self.line(mark, text));
        }
        Ok((Side { first, lines }, count))
    }

    fn normal(&mut self, places: [(isize, isize); 2]) -> Result<Hunk<'a>> {
        self.next += 1;
        let mut sides = places.map(|(first, _)| Side { first, lines: Vec::new() });
        for (side, (prefix, mark)) in [(b'<', b'-'), (b'>', b'+')].into_iter().enumerate() {
            if side == 1
                && places.iter().all(|place| place.1 > 0)
                && !self.take()?.starts_with(b"---")
            {
                return Err(fatal(format!("'---' expected at line {} of patch", self.next)));
            }
            for _ in 0..places[side].1 {
                let line = match self.take()? {
                    [first, b' ' | b'\t', text @ ..] if *first == prefix => self.line(mark, text),
                    _ => {
                        let (prefix, line) = (char::from(prefix), self.next);
                        return Err(fatal(format!(
                            "'{prefix}' followed by space or tab expected at line {line} of patch"
                        )));
                    }
                };
                sides[side].lines.push(line);
            }
        }
        let [old, new] = sides;
        Ok(Hunk { old, new, heading: b"" })
    }
}

/// The width of a line's indentation, up to `most`, and the rest of it.
fn unindent(mut line: &[u8], most: usize) -> (usize, &[u8]) {
    let mut width = 0usize;
    while width < most
        && let [blank @ (b' ' | b'\t' | b'X'), rest @ ..] = line
    {
        width = if *blank == b'\t' { (width + 1).next_multiple_of(8) } else { width + 1 };
        line = rest;
    }
    (width, line)
}

fn heading(text: &[u8]) -> &[u8] {
    if text.starts_with(b" ") { text.trim_end_with(|c| c == '\n' || c == '\r') } else { b"" }
}

/// `N` or `N,M` at the start of `text`, and what follows.
fn range(text: &[u8]) -> Option<(isize, Option<isize>, &[u8])> {
    fn number(text: &[u8]) -> Option<(isize, &[u8])> {
        let (digits, rest) =
            text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        Some((digits.to_str().ok()?.parse::<u32>().ok()? as isize, rest))
    }
    let (first, rest) = number(text)?;
    match rest.strip_prefix(b",") {
        Some(rest) => number(rest).map(|(second, rest)| (first, Some(second), rest)),
        None => Some((first, None, rest)),
    }
}

/// The first line and the number of lines of each side, from a command such as `3,4c3`.
fn command(line: &[u8]) -> Option<[(isize, isize); 2]> {
    let (old, old_last, [letter @ (b'a' | b'c' | b'd'), rest @ ..]) = range(line)? else {
        return None;
    };
    let (new, new_last, rest) = range(rest)?;
    let place = |first: isize, last: Option<isize>, empty: u8| {
        if *letter == empty { (first + 1, 0) } else { (first, last.unwrap_or(first) - first + 1) }
    };
    rest.trim_ascii().is_empty().then(|| [place(old, old_last, b'a'), place(new, new_last, b'd')])
}

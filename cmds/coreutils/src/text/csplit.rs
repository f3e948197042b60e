//! `csplit`: split a file at patterns, which are basic regular expressions over bytes.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use agentbox_common::format::Layout;
use agentbox_regex::{Regex, RegexOptions, Syntax};
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::{quote, shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool, input, locale};
use bstr::ByteSlice;

pub const CSPLIT: Tool = super::destroyer("csplit", run)
    .synopsis("Split a file at patterns")
    .usage("csplit [-z] [-f PREFIX] FILE PATTERN...");

#[derive(Default)]
struct Args {
    prefix: Option<OsString>,
    digits: Option<u8>,
    format: Option<OsString>,
    keep: bool,
    quiet: bool,
    elide_empty: bool,
    suppress_matched: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value(
        "-f --prefix",
        "PREFIX",
        "start the names with PREFIX (default xx)",
        |args, prefix| {
            args.prefix = Some(prefix);
            Ok(())
        },
    ),
    Opt::value(
        "-b --suffix-format",
        "FORMAT",
        "end them as printf would (%02d)",
        |args, format| {
            args.format = Some(format);
            Ok(())
        },
    ),
    Opt::value("-n --digits", "NUM", "end them with NUM digits", |args, value| {
        options::number(&value, "number").map(|digits| args.digits = Some(digits))
    }),
    Opt::flag("-k --keep-files", "keep the pieces after an error", |args| args.keep = true),
    Opt::flag("-s -q --quiet --silent", "do not print sizes", |args| args.quiet = true),
    Opt::flag("-z --elide-empty-files", "make no empty piece", |args| args.elide_empty = true),
    Opt::flag("--suppress-matched", "drop the lines split at", |args| args.suppress_matched = true),
];

const NOTES: &str = "A PATTERN is a line number, /REGEX/[OFFSET] to split before a match, or
%REGEX%[OFFSET] to skip to one. {NUM} or {*} after it repeats it.";

enum Place {
    Line(usize),
    Match { regex: Box<Regex>, offset: isize, skips: bool },
}

struct Pattern<'a> {
    word: &'a OsStr,
    place: Place,
    /// `None` is as often as it can.
    repeats: Option<usize>,
}

fn parse_patterns(words: &[OsString]) -> Result<Vec<Pattern<'_>>> {
    fn number<N: std::str::FromStr>(digits: &[u8]) -> Option<N> {
        str::from_utf8(digits).ok()?.parse().ok()
    }
    let mut patterns: Vec<Pattern> = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let invalid = || Error::new(format!("{}: invalid pattern", quote(word)));
        let place = match word.as_bytes() {
            [b'{', count @ .., b'}'] if at > 0 && !words[at - 1].as_bytes().starts_with(b"{") => {
                let repeats = (count != b"*").then(|| number(count).ok_or_else(invalid));
                patterns.last_mut().ok_or_else(invalid)?.repeats = repeats.transpose()?;
                continue;
            }
            [delimiter @ (b'/' | b'%'), rest @ ..] => {
                let end = memchr::memrchr(*delimiter, rest).ok_or_else(invalid)?;
                let options = RegexOptions::new(Syntax::Basic).utf8(locale::is_utf8());
                let offset = if end + 1 == rest.len() { Some(0) } else { number(&rest[end + 1..]) };
                Place::Match {
                    regex: Box::new(Regex::new(&rest[..end], options)?),
                    offset: offset.ok_or_else(invalid)?,
                    skips: *delimiter == b'%',
                }
            }
            digits => Place::Line(number(digits).filter(|&line| line > 0).ok_or_else(invalid)?),
        };
        let last_line = patterns.iter().rev().find_map(|pattern| {
            if let Place::Line(line) = pattern.place { Some(line) } else { None }
        });
        if let (Place::Line(line), Some(last)) = (&place, last_line)
            && *line < last
        {
            return Err(Error::new(format!(
                "line number {} is smaller than preceding line number, {last}",
                quote(word)
            )));
        }
        patterns.push(Pattern { word, place, repeats: Some(0) });
    }
    Ok(patterns)
}

/// Finds the pieces, as ranges of lines.
struct Splitter<'a> {
    lines: &'a [&'a [u8]],
    suppress_matched: bool,
    pieces: Vec<Range<usize>>,
    /// The first line that is in no piece yet.
    start: usize,
    /// The first line that no pattern has looked at.
    unsearched: usize,
}

impl Splitter<'_> {
    fn split(&mut self, patterns: &[Pattern]) -> Result<()> {
        for pattern in patterns {
            for round in 0..=pattern.repeats.unwrap_or(usize::MAX) {
                let fail = |problem| {
                    let again =
                        if round > 0 { format!(" on repetition {round}") } else { String::new() };
                    Err(Error::new(format!("{}: {problem}{again}", quote(pattern.word))))
                };
                let (end, skips) = match &pattern.place {
                    Place::Line(line) => (Some(line.saturating_mul(round + 1) - 1), false),
                    Place::Match { regex, offset, skips } => {
                        let Some(found) = self.search(regex)? else {
                            self.cut(self.lines.len(), *skips);
                            return if pattern.repeats.is_none() {
                                Ok(())
                            } else {
                                fail("match not found")
                            };
                        };
                        (found.checked_add_signed(*offset).filter(|&end| end >= self.start), *skips)
                    }
                };
                let is_line = matches!(pattern.place, Place::Line(_));
                self.cut(end.unwrap_or(0), skips);
                let Some(end) = end.filter(|&end| end < self.lines.len() + usize::from(!is_line))
                else {
                    return fail("line number out of range");
                };
                self.start += usize::from(self.suppress_matched && self.start < self.lines.len());
                self.unsearched = self.unsearched.max(self.start).max(end + usize::from(!is_line));
            }
        }
        self.cut(self.lines.len(), false);
        Ok(())
    }

    fn search(&mut self, regex: &Regex) -> Result<Option<usize>> {
        while let Some(line) = self.lines.get(self.unsearched) {
            self.unsearched += 1;
            if regex.is_match(line.strip_suffix(b"\n").unwrap_or(line))? {
                return Ok(Some(self.unsearched - 1));
            }
        }
        Ok(None)
    }

    fn cut(&mut self, end: usize, skips: bool) {
        let end = end.clamp(self.start, self.lines.len());
        self.pieces.extend((!skips).then_some(self.start..end));
        self.start = end;
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = options::Parser::new(OPTIONS).notes(NOTES).parse(call)?;
    let (file, patterns) = match &*operands {
        [] => return Err(Error::usage("missing operand")),
        [file] => return Err(Error::usage(format!("missing operand after {}", quote(file)))),
        [file, patterns @ ..] => (file, parse_patterns(patterns)?),
    };
    args.name(0)?;
    let text = input::read(file).map_err(|error| {
        Error::io(format!("cannot open {} for reading", shell_quote(file)), &error)
    })?;
    let lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let suppress_matched = args.suppress_matched;
    let mut splitter =
        Splitter { lines: &lines, suppress_matched, pieces: Vec::new(), start: 0, unsearched: 0 };
    let outcome = splitter.split(&patterns);
    splitter.pieces.retain(|piece| !(args.elide_empty && piece.is_empty()));
    for (number, piece) in splitter.pieces.into_iter().enumerate() {
        let (name, content) = (args.name(number)?, lines[piece].concat());
        if outcome.is_ok() || args.keep {
            std::fs::write(&name, &content).map_err(|error| Error::io(shell_word(name), &error))?;
        }
        if !args.quiet {
            writeln!(call.out, "{}", content.len())?;
        }
    }
    outcome.map(|()| Exit::SUCCESS)
}

impl Args {
    fn name(&self, number: usize) -> Result<OsString> {
        let mut name = self.prefix.clone().unwrap_or_else(|| "xx".into());
        let Some(format) = &self.format else {
            let digits = usize::from(self.digits.unwrap_or(2));
            name.push(format!("{number:0digits$}"));
            return Ok(name);
        };
        name.push(OsStr::from_bytes(&suffix(format, number)?));
        Ok(name)
    }
}

/// What a format with one conversion of an integer makes of `number`.
fn suffix(format: &OsStr, number: usize) -> Result<Vec<u8>> {
    let invalid = || Error::new(format!("invalid suffix format {}", quote(format)));
    let (mut text, mut rest, mut conversions) = (Vec::new(), format.as_bytes(), 0);
    while let Some((before, mut directive)) = rest.split_once_str("%") {
        text.extend(before);
        let (is_bare, layout) = (directive.starts_with(b"%"), Layout::take(&mut directive, b"'"));
        crate::args::limit_field(format, layout.size(), 1 << 24)?;
        match directive.first() {
            Some(b'%') if is_bare => text.push(b'%'),
            Some(&letter) if b"diouxX".contains(&letter) => {
                conversions += 1;
                layout.integer(&mut text, letter, number as i128)?
            }
            _ => return Err(invalid()),
        }
        rest = &directive[1..];
    }
    text.extend(rest);
    (conversions == 1).then_some(text).ok_or_else(invalid)
}

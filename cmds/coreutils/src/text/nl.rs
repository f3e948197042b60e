//! `nl`: number lines.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_regex::{Regex, RegexOptions, Syntax};
use agentbox_tool::input::LineReader;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool, locale};

use super::{Failure, each_input};

pub const NL: Tool = super::reader("nl", run)
    .synopsis("Number lines")
    .usage("nl [-ba] [-w WIDTH] [-s TEXT] [FILE]...")
    .rehearsal(&["-ba"]);

/// Which lines of a section are numbered.
enum Style {
    All,
    NotEmpty,
    None,
    Matching(Box<Regex>),
}

enum Format {
    Left,
    Right,
    Zeros,
}

/// A section is known by how many delimiters, less one, are on the line that starts it.
const FOOTER: usize = 0;
const BODY: usize = 1;
const HEADER: usize = 2;

struct Args {
    styles: [Style; 3],
    delimiter: Vec<u8>,
    first: i64,
    step: i64,
    blanks: u64,
    format: Format,
    renumbers: bool,
    separator: Vec<u8>,
    width: u16,
}

impl Default for Args {
    fn default() -> Self {
        Self {
            styles: [Style::None, Style::NotEmpty, Style::None],
            delimiter: br"\:".into(),
            first: 1,
            step: 1,
            blanks: 1,
            format: Format::Right,
            renumbers: true,
            separator: b"\t".into(),
            width: 6,
        }
    }
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value(
        "-b --body-numbering",
        "STYLE",
        "a: all, t: not empty, n: none, pREGEX",
        |args, style| args.set_style(BODY, "body", style),
    ),
    Opt::value("-h --header-numbering", "STYLE", "the same, for headers", |args, style| {
        args.set_style(HEADER, "header", style)
    }),
    Opt::value("-f --footer-numbering", "STYLE", "the same, for footers", |args, style| {
        args.set_style(FOOTER, "footer", style)
    }),
    Opt::value(
        "-d --section-delimiter",
        "CC",
        "what starts a section (default \\:)",
        |args, text| {
            args.delimiter = text.into_vec();
            args.delimiter.extend((args.delimiter.len() == 1).then_some(b':'));
            Ok(())
        },
    ),
    Opt::value("-v --starting-line-number", "NUM", "the first number", |args, value| {
        options::number(&value, "starting line number").map(|first| args.first = first)
    }),
    Opt::value("-i --line-increment", "NUM", "the step between numbers", |args, value| {
        options::number(&value, "line number increment").map(|step| args.step = step)
    }),
    Opt::value("-l --join-blank-lines", "NUM", "count NUM empty lines as one", |args, value| {
        options::number(&value, "line number of blank lines").map(|blanks| args.blanks = blanks)
    }),
    Opt::value("-n --number-format", "FORMAT", "ln: left, rn: right, rz: zeros", |args, format| {
        args.format = match format.as_bytes() {
            b"ln" => Format::Left,
            b"rn" => Format::Right,
            b"rz" => Format::Zeros,
            _ => {
                return Err(Error::usage(format!(
                    "invalid line numbering format: {}",
                    quote(format)
                )));
            }
        };
        Ok(())
    }),
    Opt::flag("-p --no-renumber", "count on through sections", |args| args.renumbers = false),
    Opt::value("-s --number-separator", "TEXT", "what follows the number", |args, text| {
        args.separator = text.into_vec();
        Ok(())
    }),
    Opt::value("-w --number-width", "NUM", "the width of the number", |args, value| {
        let width: std::num::NonZeroU16 = options::number(&value, "line number field width")?;
        args.width = width.get();
        Ok(())
    }),
];

impl Args {
    fn set_style(&mut self, section: usize, name: &str, style: OsString) -> Result<()> {
        self.styles[section] = match style.as_bytes() {
            [b'a', ..] => Style::All,
            [b't', ..] => Style::NotEmpty,
            [b'n', ..] => Style::None,
            [b'p', pattern @ ..] => {
                let options = RegexOptions::new(Syntax::Basic).utf8(locale::is_utf8());
                Style::Matching(Box::new(Regex::new(pattern, options)?))
            }
            _ => {
                return Err(Error::usage(format!(
                    "invalid {name} numbering style: {}",
                    quote(style)
                )));
            }
        };
        Ok(())
    }

    fn section_started_by(&self, line: &[u8]) -> Option<usize> {
        let size = self.delimiter.len();
        let count = (1..=3).find(|count| size > 0 && line.len() == count * size)?;
        line.chunks(size).all(|part| part == self.delimiter).then_some(count - 1)
    }
}

struct Numberer {
    args: Args,
    section: usize,
    /// `None` once it has overflowed.
    next: Option<i64>,
    blanks: u64,
    spaces: Vec<u8>,
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = options::parse(call, OPTIONS)?;
    let spaces = vec![b' '; usize::from(args.width) + args.separator.len()];
    let mut numberer = Numberer { section: BODY, next: Some(args.first), blanks: 0, spaces, args };
    each_input(call, operands, |call, _, input| {
        let mut lines = LineReader::new(input, b'\n');
        while let Some(line) = lines.next_line().map_err(Failure::Read)? {
            numberer
                .print(call, line.strip_suffix(b"\n").unwrap_or(line))
                .map_err(Failure::Fatal)?;
        }
        Ok(())
    })
}

impl Numberer {
    fn print(&mut self, call: &mut Call, line: &[u8]) -> Result<()> {
        if let Some(section) = self.args.section_started_by(line) {
            self.section = section;
            if self.args.renumbers {
                self.next = Some(self.args.first);
            }
            return Ok(call.out.write_all(b"\n")?);
        }
        let is_numbered = match &self.args.styles[self.section] {
            Style::All => {
                let is_due = !line.is_empty() || self.blanks + 1 >= self.args.blanks;
                self.blanks = if is_due { 0 } else { self.blanks + 1 };
                is_due
            }
            Style::NotEmpty => !line.is_empty(),
            Style::None => false,
            Style::Matching(regex) => regex.is_match(line)?,
        };
        if is_numbered {
            self.print_number(call)?
        } else {
            call.out.write_all(&self.spaces)?
        }
        call.out.write_all(line)?;
        Ok(call.out.write_all(b"\n")?)
    }

    fn print_number(&mut self, call: &mut Call) -> Result<()> {
        let number = self.next.ok_or_else(|| Error::new("line number overflow"))?;
        self.next = number.checked_add(self.args.step);
        let width = usize::from(self.args.width);
        match self.args.format {
            Format::Left => write!(call.out, "{number:<width$}")?,
            Format::Zeros => write!(call.out, "{number:0width$}")?,
            Format::Right => {
                let mut digits = itoa::Buffer::new();
                let digits = digits.format(number).as_bytes();
                call.out.write_all(&self.spaces[..width.saturating_sub(digits.len())])?;
                call.out.write_all(digits)?;
            }
        }
        Ok(call.out.write_all(&self.args.separator)?)
    }
}

//! The options of `pr`.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};

/// The lines that a page's header takes, and as many its footer. A page with no room has neither.
pub const MARGIN: usize = 5;

#[derive(Clone, Copy)]
pub struct Numbering {
    pub digits: usize,
    pub separator: u8,
}

#[derive(Default)]
pub struct Args {
    pub columns: Option<usize>,
    pub across: bool,
    pub merge: bool,
    pub double_spaced: bool,
    pub form_feed: bool,
    pub numbering: Option<Numbering>,
    /// Whether `-s` was given, and its character.
    pub separator: Option<Option<u8>>,
    pub indent: usize,
    pub width: Option<usize>,
    pub title: Option<OsString>,
    pub date_format: Option<OsString>,
    pub pages: Option<RangeInclusive<u64>>,
    pub quiet: bool,
    pub files: Vec<OsString>,
    no_headers: bool,
    length: Option<usize>,
}

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::digits("set the text in NUM columns", |args, columns| {
        args.columns = Some(columns as usize)
    }),
    Opt::value("--columns", "NUM", "the same", |args, value| {
        count(&value, "number of columns").map(|columns| args.columns = Some(columns))
    }),
    Opt::flag("-a --across", "fill the columns across, not down", |args| args.across = true),
    Opt::flag("-m --merge", "give each file a column", |args| args.merge = true),
    Opt::flag("-t --omit-header -T --omit-pagination", "no headers or footers", |args| {
        args.no_headers = true
    }),
    Opt::value(
        "-h --header",
        "TEXT",
        "put TEXT in the header, not the file's name",
        |args, text| {
            args.title = Some(text);
            Ok(())
        },
    ),
    Opt::value("-D --date-format", "FORMAT", "the header's date", |args, format| {
        args.date_format = Some(format);
        Ok(())
    }),
    Opt::flag("-d --double-space", "put an empty line after each", |args| {
        args.double_spaced = true
    }),
    Opt::flag("-F -f --form-feed", "end a page with a form feed", |args| args.form_feed = true),
    Opt::optional(
        "-n --number-lines",
        "[CHAR][DIGITS]",
        "number the lines (a tab, 5)",
        |args, format| {
            let format = format.unwrap_or_default();
            let old = args.numbering.unwrap_or(Numbering { digits: 5, separator: b'\t' });
            let (separator, digits) = match format.as_bytes() {
                [first, digits @ ..] if !first.is_ascii_digit() => (*first, digits),
                digits => (old.separator, digits),
            };
            let digits = if digits.is_empty() {
                old.digits
            } else {
                count(OsStr::from_bytes(digits), "number of digits")?
            };
            args.numbering = Some(Numbering { digits, separator });
            Ok(())
        },
    ),
    Opt::optional(
        "-s --separator",
        "CHAR",
        "separate columns by CHAR (a tab), unaligned",
        |args, text| {
            let Some(text) = text else {
                args.separator.get_or_insert(None);
                return Ok(());
            };
            let &[byte] = text.as_bytes() else {
                return Err(Error::new(format!(
                    "a separator of several bytes is not supported: {}",
                    quote(text)
                )));
            };
            args.separator = Some(Some(byte));
            Ok(())
        },
    ),
    Opt::value("-o --indent", "NUM", "indent each line", |args, value| {
        options::number(&value, "line offset").map(|indent: u16| args.indent = indent.into())
    }),
    Opt::value("-w --width", "NUM", "the width of a page of columns (72)", |args, value| {
        count(&value, "number of characters").map(|width| args.width = Some(width))
    }),
    Opt::value("-l --length", "NUM", "the lines of a page (66)", |args, value| {
        count(&value, "number of lines").map(|length| args.length = Some(length))
    }),
    Opt::value(
        "--pages",
        "FIRST[:LAST]",
        "print only these pages; also +FIRST[:LAST]",
        |args, range| {
            let mistake = || Error::new(format!("invalid page range {}", quote(&range)));
            args.pages = Some(page_range(range.as_bytes()).ok_or_else(mistake)?);
            Ok(())
        },
    ),
    Opt::flag("-r --no-file-warnings", "say nothing of a file that cannot be opened", |args| {
        args.quiet = true
    }),
];

fn count(value: &OsStr, what: &str) -> Result<usize> {
    let count: NonZeroUsize = options::number(value, what)?;
    Some(count.get())
        .filter(|&count| count <= 1 << 24)
        .ok_or_else(|| Error::new(format!("invalid {what}: {}", quote(value))))
}

fn page_range(text: &[u8]) -> Option<RangeInclusive<u64>> {
    let text = std::str::from_utf8(text).ok()?;
    let (first, last) = match text.split_once(':') {
        Some((first, last)) => (first.parse().ok()?, last.parse().ok()?),
        None => (text.parse().ok()?, u64::MAX),
    };
    (1..=last).contains(&first).then_some(first..=last)
}

impl Args {
    pub fn take_operand(&mut self, word: OsString) -> Result<()> {
        match word.as_bytes().strip_prefix(b"+").and_then(page_range) {
            Some(pages) if self.pages.is_none() => self.pages = Some(pages),
            _ => self.files.push(word),
        }
        Ok(())
    }

    pub fn check(&self) -> Result<()> {
        Err(Error::new(match self.columns {
            Some(0) => "invalid number of columns: 0",
            Some(_) if self.merge => "cannot specify number of columns when printing in parallel",
            _ if self.merge && self.across => {
                "cannot specify both printing across and printing in parallel"
            }
            _ => return Ok(()),
        }))
    }

    pub fn has_headers(&self) -> bool {
        !self.no_headers && self.length.is_none_or(|length| length > 2 * MARGIN)
    }

    /// The lines of text that a page has room for.
    pub fn rows(&self) -> usize {
        let body = self.length.unwrap_or(66) - if self.has_headers() { 2 * MARGIN } else { 0 };
        if self.double_spaced { (body / 2).max(1) } else { body }
    }
}

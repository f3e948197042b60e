//! The options of `numfmt`.

use std::ffi::OsStr;
use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_common::size;
use agentbox_tool::options::{Opt, choose, number};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result};
use bstr::ByteSlice;

use crate::args::set;
use crate::text::skip;

/// The widest that a number is padded.
const WIDEST: u64 = 1 << 24;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Scale {
    #[default]
    None,
    Si,
    Iec,
    IecI,
    Auto,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Round {
    Up,
    Down,
    #[default]
    FromZero,
    TowardsZero,
    Nearest,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Invalid {
    #[default]
    Abort,
    Fail,
    Warn,
    Ignore,
}

#[derive(Default)]
pub struct Format {
    is_given: bool,
    groups: bool,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
    /// A negative one pads on the right.
    pub width: Option<i64>,
    /// The width that zeros fill.
    pub zeros: usize,
    pub places: Option<usize>,
}

#[derive(Default)]
pub struct Args {
    pub from: Scale,
    pub to: Scale,
    pub from_unit: Option<i64>,
    pub to_unit: Option<i64>,
    pub round: Round,
    pub invalid: Invalid,
    pub format: Format,
    pub padding: Option<i64>,
    pub suffix: Vec<u8>,
    pub unit_separator: Option<Vec<u8>>,
    pub delimiter: Option<Vec<u8>>,
    fields: Option<Vec<RangeInclusive<u64>>>,
    pub headers: u64,
    pub zero: bool,
    pub debug: bool,
    groups: bool,
}

const SCALES: [(&str, Scale); 5] = [
    ("none", Scale::None),
    ("si", Scale::Si),
    ("iec", Scale::Iec),
    ("iec-i", Scale::IecI),
    ("auto", Scale::Auto),
];

const METHODS: [(&str, Round); 5] = [
    ("up", Round::Up),
    ("down", Round::Down),
    ("from-zero", Round::FromZero),
    ("towards-zero", Round::TowardsZero),
    ("nearest", Round::Nearest),
];

const MODES: [(&str, Invalid); 4] = [
    ("abort", Invalid::Abort),
    ("fail", Invalid::Fail),
    ("warn", Invalid::Warn),
    ("ignore", Invalid::Ignore),
];

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::value("--from", "UNIT", "read units: none, auto, si, iec or iec-i", |a, v| {
        choose("--from", &v, &SCALES).map(|it| a.from = it)
    }),
    Opt::value("--to", "UNIT", "print units: none, si, iec or iec-i", |a, v| {
        choose("--to", &v, &SCALES[..4]).map(|it| a.to = it)
    }),
    Opt::value("--from-unit", "SIZE", "multiply by SIZE", |a, v| set(&mut a.from_unit, unit(&v)?)),
    Opt::value("--to-unit", "SIZE", "divide by SIZE", |a, v| set(&mut a.to_unit, unit(&v)?)),
    Opt::value(
        "--round",
        "HOW",
        "up, down, from-zero (the default), towards-zero or nearest",
        |a, v| choose("--round", &v, &METHODS).map(|it| a.round = it),
    ),
    Opt::value("--invalid", "MODE", "on a bad number: abort, fail, warn or ignore", |a, v| {
        choose("--invalid", &v, &MODES).map(|it| a.invalid = it)
    }),
    Opt::value("--format", "FORMAT", "print as printf's %f does", |a, v| {
        format(&v).map(|it| a.format = it)
    }),
    Opt::value("--padding", "NUM", "pad to NUM columns, on the right if negative", |a, v| {
        let width = v.to_str().and_then(|it| it.trim_start().parse::<i64>().ok());
        let width = width.filter(|it| (1..=WIDEST).contains(&it.unsigned_abs()));
        set(&mut a.padding, width.ok_or_else(|| invalid("padding value", &v))?)
    }),
    Opt::value("--suffix", "TEXT", "print TEXT after a number, and allow it there", |a, v| {
        a.suffix = v.into_vec();
        Ok(())
    }),
    Opt::value("--unit-separator", "TEXT", "the text between a number and its unit", |a, v| {
        set(&mut a.unit_separator, v.into_vec())
    }),
    Opt::value("-d --delimiter", "CHAR", "fields end at CHAR, not at blanks", |a, v| {
        match v.as_bytes().chars().count() {
            0 => set(&mut a.delimiter, vec![0]),
            1 => set(&mut a.delimiter, v.into_vec()),
            _ => Err(Error::new("the delimiter must be a single character")),
        }
    }),
    Opt::value("--field", "LIST", "convert these fields (1)", |a, v| match a.fields {
        Some(_) => Err(Error::new("multiple field specifications")),
        None => set(&mut a.fields, fields(&v).ok_or_else(|| invalid("field value", &v))?),
    }),
    Opt::optional("--header", "NUM", "leave the first NUM lines as they are (1)", |a, v| {
        a.headers = v.map_or(Ok(NonZeroU64::MIN), |it| number(&it, "header value"))?.get();
        Ok(())
    }),
    Opt::flag("--grouping", "has no effect, as in the C locale", |a| a.groups = true),
    Opt::flag("-z --zero-terminated", "lines end in NUL", |a| a.zero = true),
    Opt::flag("--debug", "warn of options that have no effect", |a| a.debug = true),
];

fn invalid(what: &str, text: &OsStr) -> Error {
    Error::new(format!("invalid {what} {}", quote(text)))
}

/// A size in which `K` is 1000 and `Ki` is 1024.
fn unit(text: &OsStr) -> Result<i64> {
    let spelled = text.to_str().map(|it| match it.ends_with(char::is_alphabetic) {
        true => format!("{it}B"),
        false => it.to_owned(),
    });
    let size = spelled.and_then(|it| i64::try_from(size::decimal(&it)?).ok());
    size.filter(|&it| it > 0).ok_or_else(|| invalid("unit size:", text))
}

fn fields(list: &OsStr) -> Option<Vec<RangeInclusive<u64>>> {
    let range = |item: &str| {
        let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last) = (bound(first, 1)?, bound(last, u64::MAX)?);
        (!item.is_empty() && (1..=last).contains(&first)).then_some(first..=last)
    };
    list.to_str()?.split([',', ' ', '\t']).map(range).collect()
}

/// The place of the first `%` that is not doubled.
fn directive(text: &[u8]) -> Option<usize> {
    let mut at = text.find_byte(b'%')?;
    while text[at..].starts_with(b"%%") {
        at += 2 + text[at + 2..].find_byte(b'%')?;
    }
    Some(at)
}

fn format(whole: &OsStr) -> Result<Format> {
    let (text, shown) = (whole.as_bytes(), quote(whole));
    let mistake = |problem: &str| Error::new(format!("format {shown} {problem}"));
    let start = directive(text).ok_or_else(|| mistake("has no % directive"))?;
    let mut at = skip(text, start + 1, |byte| b" '0".contains(byte));
    let flags = &text[start..at];
    let is_left = text.get(at) == Some(&b'-');
    // Passes over a leading byte if there is one, and the digits after it.
    let mut count = |lead: u8| {
        let from = at + usize::from(text.get(at) == Some(&lead));
        let before = std::mem::replace(&mut at, skip(text, from, u8::is_ascii_digit));
        (at > before).then(|| agentbox_common::format::take_size(&mut &text[from..at]))
    };
    let (width, places) = (count(b'-').unwrap_or(0), count(b'.'));
    crate::args::limit_field(whole, width, 1 << 24)?;
    crate::args::limit_field(whole, places.unwrap_or(0), 65_000)?;
    let after = match &text[at..] {
        [] => return Err(mistake("ends in %")),
        [b'f', after @ ..] if directive(after).is_none() => after.into(),
        [b'f', ..] => return Err(mistake("has too many % directives")),
        _ => {
            return Err(Error::new(format!(
                "invalid format {shown}, directive must be %[0]['][-][N][.][N]f"
            )));
        }
    };
    let zeros = if flags.contains(&b'0') && !is_left { width } else { 0 };
    Ok(Format {
        is_given: true,
        groups: flags.contains(&b'\''),
        before: text[..start].replace("%%", "%"),
        after,
        width: (width > zeros).then_some(width as i64 * if is_left { -1 } else { 1 }),
        zeros,
        places,
    })
}

impl Args {
    pub fn chooses(&self, field: u64) -> bool {
        self.fields.as_ref().map_or(field == 1, |all| all.iter().any(|it| it.contains(&field)))
    }

    /// Refuses options that clash, and under `--debug` names those that do nothing.
    pub fn check(&self, call: &mut Call, has_operands: bool) -> Result<()> {
        let groups = self.groups || self.format.groups;
        if self.groups && self.format.is_given {
            return Err(Error::new("--grouping cannot be combined with --format"));
        }
        if groups && self.to != Scale::None {
            return Err(Error::new("grouping cannot be combined with --to"));
        }
        let lays_out = groups || self.padding.is_some() || self.format.is_given;
        for (holds, warning) in [
            (
                [self.from, self.to] == [Scale::None; 2] && !lays_out,
                "no conversion option specified",
            ),
            (
                self.padding.and(self.format.width).is_some(),
                "--format padding overriding --padding",
            ),
            (groups, "grouping has no effect in this locale"),
            (self.headers > 0 && has_operands, "--header ignored with command-line input"),
        ] {
            if self.debug && holds {
                call.warn(warning);
            }
        }
        Ok(())
    }
}

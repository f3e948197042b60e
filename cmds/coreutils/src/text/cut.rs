//! `cut`: print fields or columns of each line. A column is a byte in every locale, as in GNU's.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_common::format::take_size;
use agentbox_tool::input::LineReader;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::{Failure, each_input, is_space_or_tab};
use crate::args::{self, set};

pub const CUT: Tool = super::reader("cut", run)
    .synopsis("Print fields or columns of each line")
    .usage("cut -f|-c|-b LIST [-d DELIM] [FILE]...");

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Bytes,
    Fields,
    /// Fields that blanks part, and that are printed with a space between them.
    Words,
}

#[derive(Clone, Copy, PartialEq)]
enum Delimiter {
    Byte(u8),
    Blanks,
    /// Those at either end of a line part nothing.
    InnerBlanks,
}

#[derive(Default)]
struct Args {
    list: Option<(Unit, OsString)>,
    byte: Option<Delimiter>,
    blanks: Option<Delimiter>,
    joint: Option<Vec<u8>>,
    complement: bool,
    only_delimited: bool,
    zero: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-b --bytes", "LIST", "print these bytes, such as 1,4-6,9-", |args, list| {
        args.select(Unit::Bytes, list)
    }),
    Opt::value("-c --characters", "LIST", "the same", |args, list| args.select(Unit::Bytes, list)),
    Opt::value("-f --fields", "LIST", "print these fields", |args, list| {
        args.select(Unit::Fields, list)
    }),
    Opt::value("-F", "LIST", "-f, with -w and -O ' ' as the defaults", |args, list| {
        args.select(Unit::Words, list)
    }),
    Opt::value("-d --delimiter", "DELIM", "what parts fields (default tab)", |args, text| {
        match *text.as_bytes() {
            [] => set(&mut args.byte, Delimiter::Byte(0)),
            [byte] => set(&mut args.byte, Delimiter::Byte(byte)),
            _ => Err(Error::usage("the delimiter must be a single character")),
        }
    }),
    Opt::flag("-w", "each run of blanks parts fields", |args| {
        args.blanks = Some(Delimiter::Blanks)
    }),
    Opt::optional(
        "--whitespace-delimited",
        "trimmed",
        "the same; with a value, not at a line's ends",
        |args, how| {
            let choices = [("trimmed", Delimiter::InnerBlanks)];
            let choose = |how: OsString| options::choose("--whitespace-delimited", &how, &choices);
            set(&mut args.blanks, how.map_or(Ok(Delimiter::Blanks), choose)?)
        },
    ),
    Opt::value("-O --output-delimiter", "TEXT", "print this between the parts", |args, text| {
        set(&mut args.joint, if text.is_empty() { vec![0] } else { text.into_vec() })
    }),
    Opt::flag("--complement", "print what LIST leaves out", |args| args.complement = true),
    Opt::flag("-s --only-delimited", "skip lines with no delimiter", |args| {
        args.only_delimited = true
    }),
    Opt::flag("-z --zero-terminated", "lines end with NUL", |args| args.zero = true),
    Opt::flag("-n --no-partial", "accepted; columns are bytes", |_| {}),
];

impl Args {
    fn select(&mut self, unit: Unit, list: OsString) -> Result<()> {
        match self.list.replace((unit, list)) {
            Some(_) => Err(Error::usage("only one list may be specified")),
            None => Ok(()),
        }
    }
}

/// The places that a list names, counted from 0, in order. Only ranges that overlap are joined.
fn ranges(list: &OsStr, unit: Unit) -> Result<Vec<Range<usize>>> {
    let items = list.as_bytes().split(|byte| b", \t".contains(byte));
    let mut ranges = items.map(|item| range(item, unit)).collect::<Result<Vec<_>>>()?;
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    Ok(ranges)
}

fn range(item: &[u8], unit: Unit) -> Result<Range<usize>> {
    let (places, place, span, size) = match unit {
        Unit::Bytes => (
            "byte/character positions",
            "byte/character position",
            "byte or character range",
            "byte/character offset",
        ),
        _ => ("fields", "field value", "field range", "field number"),
    };
    let shown = |text: &[u8]| quote(OsStr::from_bytes(text));
    let number = |rest: &mut &[u8]| {
        let before = *rest;
        let number = take_size(rest);
        match &before[..before.len() - rest.len()] {
            [] => Ok(None),
            digits if number == usize::MAX => {
                Err(Error::usage(format!("{size} {} is too large", shown(digits))))
            }
            _ => Ok(Some(number)),
        }
    };
    let mut rest = item;
    let first = number(&mut rest)?;
    let has_dash = rest.starts_with(b"-");
    rest = &rest[usize::from(has_dash)..];
    let last = if has_dash { number(&mut rest)? } else { first };
    Err(Error::usage(match (first, last) {
        _ if rest.starts_with(b"-") => format!("invalid {span}"),
        _ if !rest.is_empty() => format!("invalid {place} {}", shown(rest)),
        (None, None) if has_dash => "invalid range with no endpoint: -".into(),
        (Some(0), _) | (None, None) => format!("{places} are numbered from 1"),
        _ => match first.unwrap_or(1) - 1..last.unwrap_or(usize::MAX) {
            range if range.is_empty() => "invalid decreasing range".into(),
            range => return Ok(range),
        },
    }))
}

fn complement(ranges: &[Range<usize>]) -> Vec<Range<usize>> {
    let starts = [0].into_iter().chain(ranges.iter().map(|range| range.end));
    let ends = ranges.iter().map(|range| range.start).chain([usize::MAX]);
    starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect()
}

struct Cutter {
    ranges: Vec<Range<usize>>,
    /// With none, the ranges are of bytes.
    delimiter: Option<Delimiter>,
    joint: Vec<u8>,
    only_delimited: bool,
    terminator: u8,
}

impl Cutter {
    fn new(args: Args) -> Result<Self> {
        let absent = || Error::usage("you must specify a list of bytes, characters, or fields");
        let (unit, list) = args.list.ok_or_else(absent)?;
        let given = args.byte.or(args.blanks);
        let delimiter = match unit {
            _ if args.byte.and(args.blanks).is_some() => {
                return Err(Error::usage("-d and -w are mutually exclusive"));
            }
            Unit::Bytes if given.is_some() => {
                let why = "an input delimiter may be specified only when operating on fields";
                return Err(Error::usage(why));
            }
            Unit::Bytes if args.only_delimited => {
                let why =
                    "suppressing non-delimited lines makes sense\n\tonly when operating on fields";
                return Err(Error::usage(why));
            }
            Unit::Bytes => None,
            Unit::Fields => given.or(Some(Delimiter::Byte(b'\t'))),
            Unit::Words => given.or(Some(Delimiter::Blanks)),
        };
        let joint = args.joint.unwrap_or_else(|| match (unit, delimiter) {
            (Unit::Bytes, _) => Vec::new(),
            (Unit::Words, _) => vec![b' '],
            (_, Some(Delimiter::Byte(byte))) => vec![byte],
            _ => vec![b'\t'],
        });
        let ranges = ranges(&list, unit)?;
        let ranges = if args.complement { complement(&ranges) } else { ranges };
        let terminator = if args.zero { 0 } else { b'\n' };
        Ok(Self { ranges, delimiter, joint, only_delimited: args.only_delimited, terminator })
    }

    fn cut(&self, out: &mut impl Write, line: &[u8]) -> io::Result<()> {
        let line = line.strip_suffix(&[self.terminator]).unwrap_or(line);
        match self.delimiter {
            None => {
                let inside = self.ranges.iter().take_while(|range| range.start < line.len());
                self.print(out, inside.map(|range| &line[range.start..range.end.min(line.len())]))
            }
            Some(Delimiter::Byte(byte)) => {
                self.cut_fields(out, line, |rest| memchr::memchr(byte, rest).map(|at| at..at + 1))
            }
            Some(Delimiter::Blanks) => self.cut_fields(out, line, blanks),
            Some(Delimiter::InnerBlanks) => {
                let end =
                    line.iter().rposition(|byte| !is_space_or_tab(byte)).map_or(0, |at| at + 1);
                self.cut_fields(
                    out,
                    &line[super::skip(&line[..end], 0, is_space_or_tab)..end],
                    blanks,
                )
            }
        }
    }

    fn cut_fields(
        &self,
        out: &mut impl Write,
        line: &[u8],
        find: impl Fn(&[u8]) -> Option<Range<usize>>,
    ) -> io::Result<()> {
        if find(line).is_none() {
            return if self.only_delimited { Ok(()) } else { self.print(out, [line].into_iter()) };
        }
        let (mut rest, mut ranges, mut at) = (Some(line), self.ranges.as_slice(), 0);
        let next_chosen = || {
            loop {
                let (range, text) = (ranges.first()?, rest?);
                let found = find(text);
                rest = found.as_ref().map(|found| &text[found.end..]);
                at += 1;
                ranges = &ranges[usize::from(at == range.end)..];
                if at > range.start {
                    return Some(found.map_or(text, |found| &text[..found.start]));
                }
            }
        };
        self.print(out, std::iter::from_fn(next_chosen))
    }

    fn print<'a>(
        &self,
        out: &mut impl Write,
        parts: impl Iterator<Item = &'a [u8]>,
    ) -> io::Result<()> {
        for (at, part) in parts.enumerate() {
            if at > 0 {
                out.write_all(&self.joint)?;
            }
            out.write_all(part)?;
        }
        out.write_all(&[self.terminator])
    }
}

/// The first run of blanks.
fn blanks(text: &[u8]) -> Option<Range<usize>> {
    let start = memchr::memchr2(b' ', b'\t', text)?;
    Some(start..super::skip(text, start, is_space_or_tab))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = args::parse(call, OPTIONS)?;
    let cutter = Cutter::new(args)?;
    each_input(call, operands, |call, _, mut input| {
        // Where the terminator parts the fields, all of the input is one line.
        if cutter.delimiter == Some(Delimiter::Byte(cutter.terminator)) {
            let mut text = Vec::new();
            io::Read::read_to_end(&mut input, &mut text).map_err(Failure::Read)?;
            return if text.is_empty() { Ok(()) } else { Ok(cutter.cut(&mut call.out, &text)?) };
        }
        let mut lines = LineReader::new(input, cutter.terminator);
        while let Some(line) = lines.next_line().map_err(Failure::Read)? {
            cutter.cut(&mut call.out, line)?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_and_its_complement_share_out_every_place() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let pairs: Vec<_> =
                (0..rng.usize(1..5)).map(|_| (rng.usize(1..20), rng.usize(..5))).collect();
            let items = pairs.iter().map(|(first, more)| format!("{first}-{}", first + more));
            let list = items.collect::<Vec<_>>().join(",");
            let chosen = ranges(list.as_ref(), Unit::Fields).unwrap();
            let count =
                |ranges: &[Range<usize>], at| ranges.iter().filter(|it| it.contains(&at)).count();
            for at in 0..30 {
                let is_named =
                    pairs.iter().any(|&(first, more)| (first..=first + more).contains(&(at + 1)));
                let counts = (count(&chosen, at), count(&complement(&chosen), at));
                assert_eq!(counts, if is_named { (1, 0) } else { (0, 1) }, "{list} at {at}");
            }
        }
    }
}

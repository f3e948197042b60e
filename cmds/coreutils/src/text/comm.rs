//! `comm`: compare two sorted files by line.

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStringExt;

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

pub const COMM: Tool = super::reader("comm", run)
    .synopsis("Compare two sorted files by line")
    .usage("comm [-123] FILE1 FILE2");

#[derive(Default)]
struct Args {
    hidden: [bool; 3],
    /// Unless this is given, order matters only once a line has found no partner.
    checks_order: Option<bool>,
    delimiter: Option<Vec<u8>>,
    total: bool,
    zero: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-1", "leave out the lines only in FILE1", |args| args.hidden[0] = true),
    Opt::flag("-2", "leave out the lines only in FILE2", |args| args.hidden[1] = true),
    Opt::flag("-3", "leave out the lines in both", |args| args.hidden[2] = true),
    Opt::flag("--check-order", "stop at a line out of order", |args| {
        args.checks_order = Some(true)
    }),
    Opt::flag("--nocheck-order", "do not check the order", |args| args.checks_order = Some(false)),
    Opt::value("--output-delimiter", "TEXT", "separate the columns with TEXT", |args, text| {
        let text = if text.is_empty() { vec![0] } else { text.into_vec() };
        crate::args::set_once(&mut args.delimiter, text, "multiple output delimiters specified")
    }),
    Opt::flag("--total", "end with the three counts", |args| args.total = true),
    Opt::flag("-z --zero-terminated", "lines end with NUL", |args| args.zero = true),
];

struct Side<'a> {
    name: &'a OsStr,
    lines: LineReader<Input>,
    terminator: u8,
    line: Option<Vec<u8>>,
    /// Whether the latest line sorts before the one before it.
    has_descended: bool,
    was_reported: bool,
}

impl<'a> Side<'a> {
    fn open(name: &'a OsString, terminator: u8) -> Result<Self> {
        let input = Input::open(name).map_err(|error| Error::io(shell_word(name), &error))?;
        let (lines, line) = (LineReader::new(input, terminator), Some(Vec::new()));
        let mut side =
            Self { name, lines, terminator, line, has_descended: false, was_reported: false };
        side.advance()?;
        Ok(side)
    }

    fn advance(&mut self) -> Result<()> {
        let next =
            self.lines.next_line().map_err(|error| Error::io(shell_word(self.name), &error))?;
        self.line = self.line.take().zip(next).map(|(mut line, next)| {
            let next = next.strip_suffix(&[self.terminator]).unwrap_or(next);
            self.has_descended = *next < *line;
            next.clone_into(&mut line);
            line
        });
        Ok(())
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = options::parse(call, OPTIONS)?;
    let terminator = if args.zero { 0 } else { b'\n' };
    let mut sides = match &*operands {
        [] => return Err(Error::usage("missing operand")),
        [only] => return Err(Error::usage(format!("missing operand after {}", quote(only)))),
        [first, second] => [Side::open(first, terminator)?, Side::open(second, terminator)?],
        [_, _, extra, ..] => return Err(Error::usage(format!("extra operand {}", quote(extra)))),
    };
    let delimiter = args.delimiter.as_deref().unwrap_or(b"\t");
    let mut counts = [0u64; 3];
    loop {
        let (column, line) = match (&sides[0].line, &sides[1].line) {
            (None, None) => break,
            (Some(first), None) => (0, first),
            (None, Some(second)) => (1, second),
            (Some(first), Some(second)) => match first.cmp(second) {
                Ordering::Less => (0, first),
                Ordering::Greater => (1, second),
                Ordering::Equal => (2, first),
            },
        };
        counts[column] += 1;
        if !args.hidden[column] {
            for _ in args.hidden[..column].iter().filter(|&&is_hidden| !is_hidden) {
                call.out.write_all(delimiter)?;
            }
            call.out.write_all(line)?;
            call.out.write_all(&[terminator])?;
        }
        let checks = args.checks_order.unwrap_or(counts[0] + counts[1] > 0);
        for (at, side) in sides.iter_mut().enumerate().filter(|(at, _)| [*at, 2].contains(&column))
        {
            side.advance()?;
            if checks && side.has_descended && !std::mem::replace(&mut side.was_reported, true) {
                call.warn(format!("file {} is not in sorted order", at + 1));
                if args.checks_order.is_some() {
                    return Ok(Exit::FAILURE);
                }
            }
        }
    }
    if args.total {
        for count in counts {
            call.out.write_all(&[count.to_string().as_bytes(), delimiter].concat())?;
        }
        call.out.write_all(&[b"total", &[terminator][..]].concat())?;
    }
    if sides.iter().any(|side| side.was_reported) {
        return Err(Error::new("input is not in sorted order"));
    }
    Ok(Exit::SUCCESS)
}

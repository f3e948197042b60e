//! `pr`, where it prints no page headers.

use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::{Input, Lines};
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result};

use super::{Failure, each_input, or_stdin};
use crate::uutils::{Uutil, parse_common, uncommon};

#[derive(Default)]
struct Args {
    columns: usize,
    across: bool,
    merge: bool,
    no_headers: bool,
    numbered: bool,
    separator: Option<u8>,
    width: Option<NonZeroUsize>,
    length: Option<NonZeroUsize>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::digits("", |args, columns| args.columns = columns as usize),
    Opt::value("--columns", "", "", |args, value| {
        options::number(&value, "").map(|columns| args.columns = columns)
    }),
    Opt::flag("-a --across", "", |args| args.across = true),
    Opt::flag("-m --merge", "", |args| args.merge = true),
    Opt::flag("-t --omit-header -T --omit-pagination", "", |args| args.no_headers = true),
    Opt::optional("-n --number-lines", "", "", |args, format| {
        args.numbered = true;
        format.map_or(Ok(()), |_| Err(uncommon()))
    }),
    Opt::optional("-s --separator", "", "", |args, text| {
        let &[byte] = text.as_ref().map_or(&b"\t"[..], |text| text.as_bytes()) else {
            return Err(uncommon());
        };
        args.separator = Some(byte);
        Ok(())
    }),
    Opt::value("-w --width", "", "", |args, value| {
        options::number(&value, "").map(|width| args.width = Some(width))
    }),
    Opt::value("-l --length", "", "", |args, value| {
        options::number(&value, "").map(|length| args.length = Some(length))
    }),
];

/// The lines that a page's header and footer take. A page no longer than this has neither.
const MARGINS: usize = 10;

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let is_ours = |(args, operands): &(Args, Vec<OsString>)| {
        let has_columns = args.merge || args.columns > 1;
        (args.no_headers || args.length.is_some_and(|length| length.get() <= MARGINS))
            && !(args.merge && (args.across || args.columns > 0))
            && !(args.numbered && has_columns)
            && !operands.iter().any(|operand| operand.as_bytes().starts_with(b"+"))
    };
    let Some((args, operands)) = parse_common(call, OPTIONS).filter(is_ours) else {
        return uutil.run(call);
    };
    if args.merge && operands.len() > 1 {
        return merge(call, &args, operands);
    }
    if args.columns < 2 {
        return each_input(call, operands, |call, _, input| copy(call, &args, input));
    }
    let row = Row::new(&args, args.columns)?;
    each_input(call, operands, |call, _, input| lay_out(call, &args, &row, input))
}

fn copy(call: &mut Call, args: &Args, input: Input) -> Result<(), Failure> {
    let (mut lines, mut number) = (Lines::new(input, b'\n'), 0u64);
    while let Some(line) = next_line(&mut lines).map_err(Failure::Read)? {
        number += 1;
        if args.numbered {
            let digits = format!("{number:5}");
            write!(call.out, "{}\t", &digits[digits.len() - 5..])?;
        }
        call.out.write_all(&line)?;
        call.out.write_all(b"\n")?;
    }
    Ok(())
}

fn next_line(lines: &mut Lines<Input>) -> std::io::Result<Option<Vec<u8>>> {
    let line = lines.next_line()?.map(|line| line.strip_suffix(b"\n").unwrap_or(line).to_vec());
    if line.as_ref().is_some_and(|line| line.contains(&b'\x0c')) {
        return Err(std::io::Error::other("a form feed is not supported without page headers"));
    }
    Ok(line)
}

fn lay_out(call: &mut Call, args: &Args, row: &Row, input: Input) -> Result<(), Failure> {
    let length = if args.across { 1 } else { args.length.map_or(66, NonZeroUsize::get) };
    let mut lines = Lines::new(input, b'\n');
    loop {
        let page = std::iter::from_fn(|| next_line(&mut lines).transpose());
        let page: std::io::Result<Vec<_>> =
            page.take(length.saturating_mul(args.columns)).collect();
        let page = page.map_err(Failure::Read)?;
        if page.is_empty() {
            return Ok(());
        }
        // The first columns take one each of the lines that do not divide evenly.
        let (short, extra) = (page.len() / args.columns, page.len() % args.columns);
        for line in 0..page.len().div_ceil(args.columns) {
            let columns = 0..if line < short { args.columns } else { extra };
            let cells = columns.map(|column| &page[column * short + column.min(extra) + line][..]);
            call.out.write_all(&row.join(cells))?;
        }
    }
}

fn merge(call: &mut Call, args: &Args, operands: Vec<OsString>) -> Result<Exit> {
    let mut inputs = Vec::new();
    for name in or_stdin(operands) {
        match Input::open(&name) {
            Ok(input) => inputs.push((Lines::new(input, b'\n'), name)),
            Err(error) => call.report(Error::io(shell_word(name), &error)),
        }
    }
    let row = Row::new(args, inputs.len().max(1))?;
    loop {
        let next = |(lines, name): &mut (_, OsString)| {
            next_line(lines).map_err(|error| Error::io(shell_word(name), &error))
        };
        let cells: Vec<_> = inputs.iter_mut().map(next).collect::<Result<_>>()?;
        if cells.iter().all(Option::is_none) {
            return Ok(call.status());
        }
        call.out
            .write_all(&row.join(cells.iter().map(|cell| cell.as_deref().unwrap_or_default())))?;
    }
}

/// The shape of a line of columns.
struct Row {
    separator: u8,
    /// The width of a column. With a separator and no page width, cells keep their own.
    width: Option<usize>,
}

impl Row {
    fn new(args: &Args, columns: usize) -> Result<Self> {
        if let (Some(separator), None) = (args.separator, args.width) {
            return Ok(Self { separator, width: None });
        }
        let width = args.width.map_or(72, NonZeroUsize::get).saturating_sub(columns - 1) / columns;
        if width == 0 {
            return Err(Error::new("page width too narrow"));
        }
        let separator = args.separator.filter(|&byte| byte != b'\t').unwrap_or(b' ');
        Ok(Self { separator, width: Some(width) })
    }

    fn join<'a>(&self, cells: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
        let mut line = Line::default();
        for (column, cell) in cells.enumerate() {
            if column > 0 {
                if let Some(width) = self.width {
                    line.wanted = column * (width + 1) - 1;
                }
                line.push(self.separator, 1);
                line.catch_up();
            }
            let start = line.wanted;
            for &byte in cell {
                let size = match byte {
                    b'\t' => 8 - (line.wanted - start) % 8,
                    _ => usize::from((b' '..=b'~').contains(&byte)),
                };
                if self.width.is_some_and(|width| line.wanted - start + size > width) {
                    break;
                }
                line.push(if byte == b'\t' && self.separator != b'\t' { b' ' } else { byte }, size);
            }
        }
        line.text.push(b'\n');
        line.text
    }
}

/// Text in which runs of spaces become tabs, and are dropped at the end.
#[derive(Default)]
struct Line {
    text: Vec<u8>,
    reached: usize,
    wanted: usize,
}

impl Line {
    fn push(&mut self, byte: u8, size: usize) {
        if byte != b' ' {
            self.catch_up();
            self.text.push(byte);
            self.reached += size;
        }
        self.wanted += size;
    }

    fn catch_up(&mut self) {
        while self.reached < self.wanted {
            let stop = self.reached + 8 - self.reached % 8;
            let tabs = self.wanted - self.reached > 1 && stop <= self.wanted;
            self.text.push(if tabs { b'\t' } else { b' ' });
            self.reached = if tabs { stop } else { self.reached + 1 };
        }
    }
}

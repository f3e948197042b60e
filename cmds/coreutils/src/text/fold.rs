//! `fold`: wrap lines at a width.

use std::io::{self, Write};
use std::num::NonZeroUsize;

use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::{each_block, each_input};

pub const FOLD: Tool = super::reader("fold", run)
    .synopsis("Wrap lines at a width")
    .usage("fold [-bs] [-w WIDTH] [FILE]...");

#[derive(Default)]
struct Args {
    width: Option<usize>,
    counts_bytes: bool,
    at_spaces: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-w --width", "WIDTH", "the most columns (default 80)", |args, value| {
        let width: NonZeroUsize = options::number(&value, "number of columns")?;
        args.width = Some(width.get());
        Ok(())
    }),
    Opt::digits("-w NUM", |args, width| args.width = Some(width as usize)),
    Opt::flag("-b --bytes", "count a tab, backspace or return as one", |args| {
        args.counts_bytes = true
    }),
    Opt::flag("-s --spaces", "break after a blank where there is one", |args| {
        args.at_spaces = true
    }),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = options::parse(call, OPTIONS)?;
    if args.width == Some(0) {
        return Err(Error::new("invalid number of columns: 0"));
    }
    each_input(call, operands, |call, _, input| {
        let mut line = Line { args: &args, text: Vec::new(), column: 0 };
        each_block(&input, |block| block.iter().try_for_each(|&byte| line.push(call, byte)))?;
        Ok(call.out.write_all(&line.text)?)
    })
}

struct Line<'a> {
    args: &'a Args,
    text: Vec<u8>,
    column: usize,
}

impl Line<'_> {
    fn column_after(&self, column: usize, byte: u8) -> usize {
        match byte {
            _ if self.args.counts_bytes => column + 1,
            b'\x08' => column.saturating_sub(1),
            b'\r' => 0,
            b'\t' => column + 8 - column % 8,
            _ => column + 1,
        }
    }

    fn push(&mut self, call: &mut Call, byte: u8) -> io::Result<()> {
        if byte == b'\n' {
            return self.break_at(call, self.text.len());
        }
        let width = self.args.width.unwrap_or(80);
        while self.column_after(self.column, byte) > width && !self.text.is_empty() {
            let blank = memchr::memrchr2(b' ', b'\t', &self.text).filter(|_| self.args.at_spaces);
            self.break_at(call, blank.map_or(self.text.len(), |blank| blank + 1))?;
        }
        self.column = self.column_after(self.column, byte);
        self.text.push(byte);
        Ok(())
    }

    fn break_at(&mut self, call: &mut Call, end: usize) -> io::Result<()> {
        call.out.write_all(self.text.drain(..end).as_slice())?;
        self.column = self.text.iter().fold(0, |column, &byte| self.column_after(column, byte));
        call.out.write_all(b"\n")
    }
}

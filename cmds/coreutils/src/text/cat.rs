//! `cat`: print files.

use std::io;

use agentbox_tool::input::Input;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Exit, Result, Tool};
use rustix::fs::{Stat, copy_file_range, fstat, tell};
use rustix::stdio::stdout;

use super::{Failure, each_block, each_input, is_regular, pass_on};

pub const CAT: Tool =
    super::reader("cat", run).synopsis("Print files").usage("cat [-nAs] [FILE]...").rehearsal(&[]);

#[derive(Default, PartialEq)]
struct Args {
    number: bool,
    number_nonblank: bool,
    squeeze: bool,
    ends: bool,
    tabs: bool,
    nonprinting: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-n --number", "number the lines", |args| args.number = true),
    Opt::flag("-b --number-nonblank", "number the lines that are not empty", |args| {
        args.number_nonblank = true
    }),
    Opt::flag("-s --squeeze-blank", "print one of each run of empty lines", |args| {
        args.squeeze = true
    }),
    Opt::flag("-E --show-ends", "print $ at the end of each line", |args| args.ends = true),
    Opt::flag("-T --show-tabs", "print a tab as ^I", |args| args.tabs = true),
    Opt::flag("-v --show-nonprinting", "use ^ and M- for other bytes", |args| {
        args.nonprinting = true
    }),
    Opt::flag("-A --show-all", "-vET", |args| {
        (args.nonprinting, args.ends, args.tabs) = (true, true, true)
    }),
    Opt::flag("-e", "-vE", |args| (args.nonprinting, args.ends) = (true, true)),
    Opt::flag("-t", "-vT", |args| (args.nonprinting, args.tabs) = (true, true)),
    Opt::flag("-u", "do not hold output back (default)", |_| {}),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = options::parse(call, OPTIONS)?;
    let output_file = fstat(stdout()).ok().filter(is_regular);
    let mut marker = (args != Args::default()).then(|| Marker { args, ..Marker::default() });
    let exit = each_input(call, operands, |call, _, input| {
        if output_file.is_some_and(|output| would_feed_itself(&input, &output)) {
            return Err(Failure::Read(io::Error::other("input file is output file")));
        }
        if let Some(marker) = &mut marker {
            return each_block(&input, |block| pass_on(call, marker.mark(block)));
        }
        // Whatever the kernel declines to copy, and any error, is met again by reading.
        while output_file.is_some()
            && copy_file_range(&input, None, stdout(), None, 1 << 30).is_ok_and(|count| count > 0)
        {
        }
        each_block(&input, |block| pass_on(call, block))
    })?;
    if marker.is_some_and(|marker| marker.holds_return) {
        pass_on(call, b"\r")?;
    }
    Ok(exit)
}

fn would_feed_itself(input: &Input, output: &Stat) -> bool {
    fstat(input).is_ok_and(|stat| {
        (stat.st_dev, stat.st_ino) == (output.st_dev, output.st_ino)
            && tell(input).is_ok_and(|at| at < stat.st_size as u64)
    })
}

/// Numbers and marks lines, which may run on from one block or file into the next.
#[derive(Default)]
struct Marker {
    args: Args,
    text: Vec<u8>,
    lines: u64,
    is_in_line: bool,
    follows_empty_line: bool,
    /// Under `-E` a carriage return shows as `^M` only if a newline comes next.
    holds_return: bool,
}

impl Marker {
    fn mark(&mut self, mut block: &[u8]) -> &[u8] {
        self.text.clear();
        while let Some(end) = memchr::memchr(b'\n', block) {
            self.content(&block[..end]);
            self.end_line();
            block = &block[end + 1..];
        }
        self.content(block);
        &self.text
    }

    fn number(&mut self) {
        self.lines += 1;
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(self.lines).as_bytes();
        self.text.extend_from_slice(&b"      "[digits.len().min(6)..]);
        self.text.extend_from_slice(digits);
        self.text.push(b'\t');
    }

    fn content(&mut self, mut bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        if !self.is_in_line && (self.args.number || self.args.number_nonblank) {
            self.number();
        }
        self.is_in_line = true;
        self.text.extend(self.holds_return.then_some(b'\r'));
        self.holds_return = self.args.ends && bytes.ends_with(b"\r") && !self.args.nonprinting;
        bytes = &bytes[..bytes.len() - usize::from(self.holds_return)];
        let is_printable = |byte: &u8| (b' '..=b'~').contains(byte);
        // Without an early exit, the test of a whole line is vectorised.
        if !(self.args.tabs || self.args.nonprinting)
            || bytes.iter().fold(true, |all, byte| all & is_printable(byte))
        {
            return self.text.extend_from_slice(bytes);
        }
        for &byte in bytes {
            let is_marked = if byte == b'\t' { self.args.tabs } else { self.args.nonprinting };
            if !is_marked || is_printable(&byte) {
                self.text.push(byte);
                continue;
            }
            if !byte.is_ascii() {
                self.text.extend_from_slice(b"M-");
            }
            match byte & 0x7f {
                control @ (..b' ' | 0x7f) => self.text.extend([b'^', control ^ 0x40]),
                plain => self.text.push(plain),
            }
        }
    }

    fn end_line(&mut self) {
        let is_empty = !std::mem::take(&mut self.is_in_line);
        if std::mem::replace(&mut self.follows_empty_line, is_empty)
            && is_empty
            && self.args.squeeze
        {
            return;
        }
        if is_empty && self.args.number && !self.args.number_nonblank {
            self.number();
        }
        if std::mem::take(&mut self.holds_return) {
            self.text.extend_from_slice(b"^M");
        }
        self.text.extend(self.args.ends.then_some(b'$'));
        self.text.push(b'\n');
    }
}

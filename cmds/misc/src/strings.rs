//! `strings`: print the runs of printable characters in files.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::Input;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};

use crate::common::{is_printable, or_stdin, set, size};

pub const STRINGS: Tool = Tool::new("strings", run)
    .synopsis("Print the readable text in binary files")
    .usage("strings [OPTION]... [FILE]...")
    .group(Group::Textutils)
    .caps(&[Cap::ReadOnly]);

#[derive(Default)]
struct Args {
    least: Option<u64>,
    radix: Option<u8>,
    names: bool,
    all_space: bool,
    eight_bit: bool,
    /// The bytes in a character, and the place of its lowest one, if it has several.
    wide: Option<(usize, usize)>,
    separator: Option<OsString>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a --all", "scan the whole file (the default)", |_| ()),
    Opt::flag("-f --print-file-name", "print the file's name before each string", |a| {
        a.names = true
    }),
    Opt::value("-n --bytes", "NUM", "print runs of at least NUM characters (4)", |a, v| {
        set(&mut a.least, Some(size(&v, "minimum string length")?))
    }),
    Opt::digits("the same", |a, least| a.least = Some(least)),
    Opt::value("-t --radix", "o|d|x", "print each string's offset in this base", |a, v| {
        match v.as_bytes() {
            [radix @ (b'o' | b'd' | b'x')] => set(&mut a.radix, Some(*radix)),
            _ => Err(Error::usage(format!("invalid radix '{}'", v.display()))),
        }
    }),
    Opt::flag("-o", "-t o", |a| a.radix = Some(b'o')),
    Opt::flag("-w --include-all-whitespace", "let strings have line breaks", |a| {
        a.all_space = true
    }),
    Opt::value("-e --encoding", "CODE", "s, S: 7, 8 bits; l, b: 16; L, B: 32", |a, v| {
        a.eight_bit = v == "S";
        a.wide = match v.as_bytes() {
            b"s" | b"S" => None,
            b"l" => Some((2, 0)),
            b"b" => Some((2, 1)),
            b"L" => Some((4, 0)),
            b"B" => Some((4, 3)),
            _ => return Err(Error::usage(format!("invalid encoding '{}'", v.display()))),
        };
        Ok(())
    }),
    Opt::value("-s --output-separator", "TEXT", "end each string with TEXT", |a, v| {
        set(&mut a.separator, Some(v))
    }),
    Opt::help("-h --help"),
    Opt::version("-v -V --version"),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, files) = options::parse(call, OPTIONS)?;
    if args.least == Some(0) {
        return Err(Error::new("invalid minimum string length 0"));
    }
    for file in or_stdin(files) {
        let name = if file == "-" { b"{standard input}" } else { file.as_bytes() };
        let mut scanner = Scanner { args: &args, name, held: Vec::new(), length: 0 };
        if let Err(error) = Input::open(&file).and_then(|input| scanner.scan(input, &mut call.out))
        {
            call.out.flush()?;
            call.report(Error::io(&file, &error));
        }
    }
    Ok(call.status())
}

struct Scanner<'a> {
    args: &'a Args,
    name: &'a [u8],
    /// The start of a run that is not yet long enough to print.
    held: Vec<u8>,
    length: u64,
}

impl Scanner<'_> {
    fn scan(&mut self, input: Input, out: &mut impl Write) -> std::io::Result<()> {
        let args = self.args;
        let (width, low) = args.wide.unwrap_or((1, 0));
        let is_text: [bool; 256] = std::array::from_fn(|byte| match byte as u8 {
            b'\n'..=b'\r' => args.all_space,
            128.. => args.eight_bit,
            byte => byte == b'\t' || is_printable(byte),
        });
        let is_character = |unit: &[u8]| {
            is_text[usize::from(unit[low])]
                && unit.iter().enumerate().all(|(at, &byte)| at == low || byte == 0)
        };
        let (mut reader, mut window, mut offset) = (BufReader::new(input), Vec::new(), 0);
        while let block @ [_, ..] = reader.fill_buf()? {
            let count = block.len();
            window.extend_from_slice(block);
            reader.consume(count);
            let mut at = 0;
            while let Some(unit) = window.get(at..at + width) {
                if is_character(unit) {
                    self.push(unit[low], offset + at as u64 - self.length * width as u64, out)?;
                    at += width;
                } else {
                    self.end(out)?;
                    at += 1;
                }
            }
            window.drain(..at);
            offset += at as u64;
        }
        self.end(out)
    }

    #[inline]
    fn push(&mut self, byte: u8, start: u64, out: &mut impl Write) -> std::io::Result<()> {
        let least = self.args.least.unwrap_or(4);
        self.length += 1;
        if self.length > least {
            return out.write_all(&[byte]);
        }
        self.held.push(byte);
        if self.length < least {
            return Ok(());
        }
        if self.args.names {
            out.write_all(&[self.name, b": "].concat())?;
        }
        match self.args.radix {
            Some(b'o') => write!(out, "{start:7o} ")?,
            Some(b'x') => write!(out, "{start:7x} ")?,
            Some(_) => write!(out, "{start:7} ")?,
            None => {}
        }
        out.write_all(&self.held)
    }

    #[inline]
    fn end(&mut self, out: &mut impl Write) -> std::io::Result<()> {
        self.held.clear();
        if std::mem::take(&mut self.length) < self.args.least.unwrap_or(4) {
            return Ok(());
        }
        out.write_all(self.args.separator.as_ref().map_or(b"\n", |text| text.as_bytes()))
    }
}

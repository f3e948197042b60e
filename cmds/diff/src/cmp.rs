//! `cmp`: find the bytes in which two files differ.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::Input;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Error, Exit, Result, locale};
use rustix::fs::{FileType, SeekFrom, fstat, seek};

#[derive(Default)]
struct Args {
    print_bytes: bool,
    list: bool,
    silent: bool,
    skip: [u64; 2],
    limit: Option<u64>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-b -c --print-bytes", "show the differing bytes", |a| a.print_bytes = true),
    Opt::value("-i --ignore-initial", "N[:M]", "skip N bytes, or M of FILE2", |a, value| {
        let text = value.to_string_lossy();
        let (first, second) = text.split_once(':').unwrap_or((&text, &text));
        a.skip = [size(first, "--ignore-initial")?, size(second, "--ignore-initial")?];
        Ok(())
    }),
    Opt::flag("-l --verbose", "list every difference", |a| a.list = true),
    Opt::value("-n --bytes", "N", "compare at most N bytes", |a, value| {
        size(&value.to_string_lossy(), "--bytes").map(|limit| a.limit = Some(limit))
    }),
    Opt::flag("-s --quiet --silent", "only set the exit status", |a| a.silent = true),
    Opt::version("-v --version"),
];

fn size(text: &str, option: &str) -> Result<u64> {
    agentbox_common::size::parse(text)
        .ok_or_else(|| Error::usage(format!("invalid {option} value '{text}'")))
}

struct Source<'a> {
    name: &'a OsStr,
    reader: BufReader<Input>,
    /// How much there is to compare, where that is known.
    length: Option<u64>,
}

impl<'a> Source<'a> {
    fn open(name: &'a OsStr, skip: u64) -> io::Result<Self> {
        let mut input = Input::open(name)?;
        let stat = fstat(&input)?;
        let mut length = None;
        if FileType::from_raw_mode(stat.st_mode).is_file() {
            let at = seek(&input, SeekFrom::Current(i64::try_from(skip).unwrap_or(stat.st_size)))?;
            length = Some((stat.st_size as u64).saturating_sub(at));
        } else {
            io::copy(&mut (&mut input).take(skip), &mut io::sink())?;
        }
        Ok(Self { name, reader: BufReader::with_capacity(64 * 1024, input), length })
    }

    fn peek(&mut self, most: u64) -> Result<&[u8]> {
        let block = self.reader.fill_buf().map_err(|error| Error::io(self.name, &error))?;
        Ok(&block[..most.min(block.len() as u64) as usize])
    }
}

pub fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, mut operands) = options::parse(call, OPTIONS)?;
    if args.list && args.silent {
        return Err(Error::usage("options -l and -s are incompatible"));
    }
    crate::count_operands(&operands, 1, 4, &crate::last_word(call))?;
    for (skip, operand) in args.skip.iter_mut().zip(operands.iter().skip(2)) {
        *skip = size(&operand.to_string_lossy(), "--ignore-initial")?.max(*skip);
    }
    operands.resize(2, OsString::from("-"));
    let open = |side: usize| {
        Source::open(&operands[side], args.skip[side]).map_err(|error| {
            if args.silent { Error::new("") } else { Error::io(&operands[side], &error) }
        })
    };
    let first = open(0)?;
    if operands[0] == operands[1] && args.skip[0] == args.skip[1] {
        return Ok(Exit::SUCCESS);
    }
    compare(call, &args, first, open(1)?)
}

fn compare(call: &mut Call, args: &Args, mut first: Source, mut second: Source) -> Result<Exit> {
    let limit = args.limit.unwrap_or(i64::MAX as u64);
    let most = [first.length, second.length].into_iter().flatten().fold(limit, u64::min);
    let width = most.to_string().len();
    let names = [first.name.as_bytes(), second.name.as_bytes()];
    let (mut done, mut newlines, mut in_line, mut exit) = (0, 0, false, Exit::SUCCESS);
    while done < limit {
        let (left, right) = (first.peek(limit - done)?, second.peek(limit - done)?);
        let count = left.len().min(right.len());
        if count == 0 {
            if left.len() == right.len() {
                break;
            }
            let place = match done {
                0 => " which is empty".to_owned(),
                _ if args.list => format!(" after byte {done}"),
                _ if in_line => format!(" after byte {done}, in line {}", newlines + 1),
                _ => format!(" after byte {done}, line {newlines}"),
            };
            if !args.silent {
                let shorter = names[usize::from(right.is_empty())];
                call.warn([b"EOF on ", shorter, place.as_bytes()].concat());
            }
            return Ok(Exit::FAILURE);
        }
        let (left, right) = (&left[..count], &right[..count]);
        for at in (0..if left == right { 0 } else { count }).filter(|&at| left[at] != right[at]) {
            let (number, a, b) = (done + at as u64 + 1, left[at], right[at]);
            exit = Exit::FAILURE;
            if args.silent {
                return Ok(exit);
            } else if args.list && args.print_bytes {
                writeln!(call.out, "{number:width$} {a:3o} {:4} {b:3o} {}", shown(a), shown(b))?;
            } else if args.list {
                writeln!(call.out, "{number:width$} {a:3o} {b:3o}")?;
            } else {
                let line = newlines + memchr::memchr_iter(b'\n', &left[..at]).count() + 1;
                let unit = if args.print_bytes || locale::is_utf8() { "byte" } else { "char" };
                call.out.write_all(&names.join(&b' '))?;
                write!(call.out, " differ: {unit} {number}, line {line}")?;
                if args.print_bytes {
                    write!(call.out, " is {a:3o} {} {b:3o} {}", shown(a), shown(b))?;
                }
                writeln!(call.out)?;
                return Ok(exit);
            }
        }
        newlines += memchr::memchr_iter(b'\n', left).count();
        in_line = !left.ends_with(b"\n");
        done += count as u64;
        first.reader.consume(count);
        second.reader.consume(count);
    }
    Ok(exit)
}

/// A byte as `cat -t` shows it.
fn shown(byte: u8) -> String {
    match byte {
        128.. => format!("M-{}", shown(byte - 128)),
        ..32 | 127 => format!("^{}", char::from(byte ^ 64)),
        _ => char::from(byte).to_string(),
    }
}

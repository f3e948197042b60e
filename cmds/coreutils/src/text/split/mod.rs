//! `split`: split a file into pieces.

mod pieces;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::effects::Effects;
use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::options::{self, Opt, Parser};
use agentbox_tool::text::{quote, shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::ends::Span;
use super::{large_remainder, read_more};
use crate::args::{self, set, set_once};
use pieces::{Names, Piece, Pieces};

pub const SPLIT: Tool = super::destroyer("split", run)
    .synopsis("Split a file into pieces")
    .usage("split [-l LINES] [-b BYTES] [FILE [PREFIX]]")
    .effects(|_, words| {
        let scan = options::scan(OPTIONS, words)?;
        let prints =
            scan.values("-n").any(|text| matches!(chunks(text), Ok(Way::Chunks(_, Some(_), _))));
        Some(Effects::READS.destroys_if(!prints))
    });

#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Anywhere,
    AfterLines,
    InTurn,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Lines(u64),
    Bytes(u64),
    /// Whole lines, up to so many bytes.
    LineBytes(u64),
    /// The one that is printed, if only one is, and how many there are.
    Chunks(Cut, Option<u64>, u64),
}

#[derive(Default)]
struct Args {
    ways: Vec<Way>,
    symbols: Option<&'static [u8]>,
    first: Option<u64>,
    suffix_length: Option<usize>,
    additional_suffix: OsString,
    elides_empty: bool,
    filter: Option<OsString>,
    separator: Option<u8>,
    unbuffered: bool,
    verbose: bool,
}

const HEX: &[u8] = b"0123456789abcdef";
/// Further files are opened for each line that they get.
const MOST_OPEN: usize = 200;

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-l --lines", "NUM", "NUM lines in each (1000)", |args, text| {
        args::push(&mut args.ways, Way::Lines(positive(&text, "number of lines")?))
    }),
    Opt::digits("", |args, count| args.ways.push(Way::Lines(count))),
    Opt::value("-b --bytes", "SIZE", "SIZE bytes in each", |args, text| {
        args::push(&mut args.ways, Way::Bytes(positive(&text, "number of bytes")?))
    }),
    Opt::value("-C --line-bytes", "SIZE", "whole lines, up to SIZE bytes", |args, text| {
        args::push(&mut args.ways, Way::LineBytes(positive(&text, "number of bytes")?))
    }),
    Opt::value(
        "-n --number",
        "[l/|r/][K/]N",
        "N pieces: l/ of whole lines, r/ in turn; K/ prints one",
        |args, text| args::push(&mut args.ways, chunks(&text)?),
    ),
    Opt::value("-a --suffix-length", "NUM", "suffixes of NUM characters (2)", |args, text| {
        options::number::<u16>(&text, "suffix length")
            .map(|length| args.suffix_length = (length > 0).then_some(length.into()))
    }),
    Opt::flag("-d", "decimal suffixes", |args| args.symbols = Some(&HEX[..10])),
    Opt::optional("--numeric-suffixes", "FIRST", "the same, from FIRST on", |args, first| {
        args.number(10, first)
    }),
    Opt::flag("-x", "hexadecimal suffixes", |args| args.symbols = Some(HEX)),
    Opt::optional("--hex-suffixes", "FIRST", "the same, from FIRST on", |args, first| {
        args.number(16, first)
    }),
    Opt::value("--additional-suffix", "TEXT", "end each name with TEXT", |args, text| {
        if text.as_bytes().contains(&b'/') {
            return Err(Error::usage(format!(
                "invalid suffix {}, contains directory separator",
                quote(text)
            )));
        }
        args.additional_suffix = text;
        Ok(())
    }),
    Opt::flag("-e --elide-empty-files", "with -n, make no empty piece", |args| {
        args.elides_empty = true
    }),
    Opt::value(
        "--filter",
        "SCRIPT",
        "give each piece to SCRIPT, and its name as $FILE",
        |args, script| set(&mut args.filter, script),
    ),
    Opt::value("-t --separator", "CHAR", "lines end with CHAR", |args, text| {
        set_once(
            &mut args.separator,
            args::one_byte(&text, "separator")?,
            "multiple separator characters specified",
        )
    }),
    Opt::flag("-u --unbuffered", "with -n r/, pass each line on at once", |args| {
        args.unbuffered = true
    }),
    Opt::flag("--verbose", "name each piece", |args| args.verbose = true),
    Opt::value("---io-blksize --io-blksize", "", "", |_, _| Ok(())),
];

fn positive(text: &OsStr, what: &str) -> Result<u64> {
    Some(args::count(text, what)?)
        .filter(|&count| count > 0)
        .ok_or_else(|| Error::new(format!("invalid {what}: {}", quote(text))))
}

fn chunks(text: &OsStr) -> Result<Way> {
    let (cut, numbers) = match text.as_bytes() {
        [b'l', b'/', rest @ ..] => (Cut::AfterLines, rest),
        [b'r', b'/', rest @ ..] => (Cut::InTurn, rest),
        all => (Cut::Anywhere, all),
    };
    let mut numbers = numbers.rsplitn(2, |&byte| byte == b'/').map(OsStr::from_bytes);
    let count = positive(numbers.next().unwrap_or_default(), "number of chunks")?;
    let chosen = numbers.next().map(|text| match positive(text, "chunk number")? {
        number if number <= count => Ok(number - 1),
        _ => Err(Error::new(format!("invalid chunk number: {}", quote(text)))),
    });
    Ok(Way::Chunks(cut, chosen.transpose()?, count))
}

impl Args {
    fn number(&mut self, base: u32, first: Option<OsString>) -> Result<()> {
        self.symbols = Some(&HEX[..base as usize]);
        let Some(text) = first else { return Ok(()) };
        let first = text.to_str().and_then(|text| u64::from_str_radix(text, base).ok());
        set(
            &mut self.first,
            first.ok_or_else(|| {
                Error::usage(format!("{}: invalid start value for numerical suffix", quote(&text)))
            })?,
        )
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = args::parse_with(call, Parser::new(OPTIONS))?;
    let way = match *args.ways {
        [] => Way::Lines(1000),
        [Way::Lines(0)] => return Err(Error::usage("invalid number of lines: 0")),
        [Way::Chunks(_, Some(_), _)] if args.filter.is_some() => {
            return Err(Error::usage("--filter does not process a chunk extracted to stdout"));
        }
        [way] => way,
        _ => return Err(Error::usage("cannot split in more than one way")),
    };
    if let Some(extra) = operands.get(2) {
        return Err(args::extra_operand(extra));
    } else if args.filter.is_some() {
        args::refuse_under_policy("--filter")?;
    }
    let [name, prefix] = [(0, "-"), (1, "x")]
        .map(|(at, usual)| operands.get(at).map_or(usual.as_ref(), OsString::as_os_str));
    let names = Names::new(
        &args,
        prefix,
        if let Way::Chunks(.., count) = way { Some(count) } else { None },
    )?;
    let input = Input::open(name).map_err(|error| {
        Error::io(format!("cannot open {} for reading", shell_quote(name)), &error)
    })?;
    let identity = rustix::fs::fstat(&input)
        .map(|file| (file.st_dev, file.st_ino))
        .map_err(io::Error::from)?;
    let mut splitter = Splitter {
        pieces: Pieces { call, args: &args, names, input: identity },
        name,
        current: None,
        separator: args.separator.unwrap_or(b'\n'),
    };
    match way {
        Way::Lines(left) => {
            splitter.by_span(&input, Span { left, terminator: Some(splitter.separator) })
        }
        Way::Bytes(left) => splitter.by_span(&input, Span { left, terminator: None }),
        Way::LineBytes(size) => splitter.by_line_bytes(input, size),
        Way::Chunks(Cut::InTurn, chosen, count) => splitter.in_turn(input, chosen, count),
        Way::Chunks(cut, chosen, count) => splitter.by_chunks(input, cut, chosen, count),
    }?;
    splitter.cut().map(|()| Exit::SUCCESS)
}

struct Splitter<'a> {
    pieces: Pieces<'a>,
    name: &'a OsStr,
    current: Option<Piece>,
    separator: u8,
}

impl<'a> Splitter<'a> {
    fn unread(&self) -> impl Fn(io::Error) -> Error + use<'a> {
        let name = self.name;
        move |error| Error::io(shell_word(name), &error)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        match &mut self.current {
            Some(piece) => piece,
            none => none.insert(self.pieces.start()?),
        }
        .write(bytes)
    }

    fn cut(&mut self) -> Result<()> {
        self.current.take().map_or(Ok(()), Piece::finish)
    }

    fn by_span(&mut self, input: &Input, whole: Span) -> Result<()> {
        let (mut block, mut left) = (Vec::new(), whole.left);
        while read_more(input, &mut block).map_err(self.unread())? > 0 {
            let mut rest = &*block;
            while !rest.is_empty() {
                let (count, length) = match whole.terminator {
                    Some(end) => memchr::memchr_iter(end, rest)
                        .zip(1..=left)
                        .last()
                        .map_or((0, rest.len()), |(at, count)| {
                            (count, if count == left { at + 1 } else { rest.len() })
                        }),
                    None => (left.min(rest.len() as u64), left.min(rest.len() as u64) as usize),
                };
                self.write(&rest[..length])?;
                (rest, left) = (&rest[length..], left - count);
                if left == 0 {
                    self.cut()?;
                    left = whole.left;
                }
            }
            block.clear();
        }
        Ok(())
    }

    fn by_line_bytes(&mut self, input: Input, size: u64) -> Result<()> {
        let (mut lines, mut used) = (LineReader::new(input, self.separator), 0);
        while let Some(line) = lines.next_line().map_err(self.unread())? {
            for part in line.chunks(size as usize) {
                // A last line with no end is not known to fit until there is room to spare.
                if used + part.len() as u64 + u64::from(!part.ends_with(&[self.separator])) > size {
                    self.cut()?;
                    used = 0;
                }
                self.write(part)?;
                used += part.len() as u64;
            }
        }
        Ok(())
    }

    /// The last piece takes the remainder. A line belongs to the piece in which it starts.
    fn by_chunks(&mut self, input: Input, cut: Cut, chosen: Option<u64>, count: u64) -> Result<()> {
        let (input, size) = measured(input).map_err(self.unread())?;
        let (share, mut offset) = ((size / count).max(1), 0);
        let mut input = io::BufReader::with_capacity(super::BLOCK, input.take(size));
        let mut bytes = Vec::new();
        for number in 0..count {
            let end = if number + 1 == count { size } else { size.min((number + 1) * share) };
            while offset < end {
                bytes.clear();
                match cut {
                    Cut::AfterLines => {
                        io::BufRead::read_until(&mut input, self.separator, &mut bytes)
                    }
                    _ => (&mut input)
                        .take((end - offset).min(super::BLOCK as u64))
                        .read_to_end(&mut bytes),
                }
                .map_err(self.unread())?;
                offset = if bytes.is_empty() { size } else { offset + bytes.len() as u64 };
                match chosen {
                    None => self.write(&bytes)?,
                    Some(chosen) if chosen == number => self.pieces.call.out.write_all(&bytes)?,
                    Some(_) => {}
                }
            }
            if chosen.is_none() && !self.pieces.args.elides_empty {
                self.write(b"")?;
            } else if offset >= size || chosen == Some(number) {
                break;
            }
            self.cut()?;
        }
        Ok(())
    }

    fn in_turn(&mut self, input: Input, chosen: Option<u64>, count: u64) -> Result<()> {
        let (args, mut lines, mut open) =
            (self.pieces.args, LineReader::new(input, self.separator), Vec::new());
        let mut turns = (0..count).cycle();
        while let (Some(line), Some(turn)) =
            (lines.next_line().map_err(self.unread())?, turns.next())
        {
            if chosen.is_none() {
                if open.len() as u64 == turn {
                    self.add(&mut open)?;
                }
                open[turn as usize].write(line)?;
                args.unbuffered.then(|| open[turn as usize].flush()).transpose()?;
            } else if chosen == Some(turn) {
                self.pieces.call.out.write_all(line)?;
                args.unbuffered.then(|| self.pieces.call.out.flush()).transpose()?;
            }
        }
        while chosen.is_none() && !args.elides_empty && (open.len() as u64) < count {
            self.add(&mut open)?;
        }
        open.iter_mut().try_for_each(Piece::close)?;
        open.into_iter().try_for_each(Piece::finish)
    }

    fn add(&mut self, open: &mut Vec<Piece>) -> Result<()> {
        let mut piece = self.pieces.start()?;
        if open.len() >= MOST_OPEN && self.pieces.args.filter.is_none() {
            piece.close()?;
        }
        args::push(open, piece)
    }
}

/// The input and its size. One whose size cannot be known is copied to a temporary file.
fn measured(mut input: Input) -> io::Result<(Box<dyn Read>, u64)> {
    if let Some(range) = large_remainder(&input) {
        return Ok((Box::new(input), range.end - range.start));
    }
    let mut start = Vec::new();
    let size = (&mut input).take(1 << 20).read_to_end(&mut start)? as u64;
    if size < 1 << 20 {
        return Ok((Box::new(io::Cursor::new(start)), size));
    }
    let mut copy: File = tempfile::tempfile()?;
    let size = io::copy(&mut start.chain(input), &mut copy)?;
    copy.rewind()?;
    Ok((Box::new(copy), size))
}

//! `od`: dump bytes in octal and other forms.

mod float;
mod kind;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};

use agentbox_common::size;
use agentbox_tool::input::Input;
use agentbox_tool::options::{Opt, Parser, choose};
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{FileType, SeekFrom, fstat, seek};

use super::{BLOCK, large_remainder, or_stdin};
use crate::args::{self, set};
use kind::Kind;

pub const OD: Tool = super::reader("od", run)
    .synopsis("Dump bytes in octal and other forms")
    .usage("od [-c] [-A RADIX] [-t TYPE] [FILE]...");

const WIDEST: u64 = 1 << 26;

#[derive(Default)]
struct Args {
    types: Vec<OsString>,
    radix: Option<u8>,
    skip: Option<u64>,
    limit: Option<u64>,
    strings: Option<u64>,
    width: Option<u64>,
    is_big_endian: Option<bool>,
    shows_repeats: bool,
    /// Whether an option was given that rules out an offset among the operands.
    is_modern: bool,
    is_traditional: bool,
    /// What is shown beside the first address.
    label: Option<u64>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value(
        "-t --format",
        "TYPE",
        "a, c, or d, o, u, x or f with a size; z adds the text",
        |args, text| args::push(&mut args.modern().types, text),
    ),
    Opt::value(
        "-A --address-radix",
        "RADIX",
        "show offsets in d, o or x, or n for none",
        |args, text| match text.as_encoded_bytes() {
            [radix @ (b'd' | b'o' | b'x' | b'n'), ..] => set(&mut args.modern().radix, *radix),
            _ => Err(Error::new(format!(
                "invalid output address radix {}; it must be one character from [doxn]",
                quote(text)
            ))),
        },
    ),
    Opt::value("-j --skip-bytes", "BYTES", "skip BYTES first", |args, text| {
        set(&mut args.modern().skip, bytes(&text, "-j")?)
    }),
    Opt::value("-N --read-bytes", "BYTES", "stop after BYTES", |args, text| {
        set(&mut args.modern().limit, bytes(&text, "-N")?)
    }),
    Opt::value("-S", "BYTES", "show strings that are this long and end with NUL", |args, text| {
        set(&mut args.modern().strings, bytes(&text, "-S")?)
    }),
    Opt::optional("--strings", "BYTES", "the same (3)", |args, text| {
        set(&mut args.modern().strings, text.map_or(Ok(3), |text| bytes(&text, "--strings"))?)
    }),
    Opt::optional("-w --width", "BYTES", "BYTES on each line (32), not 16", |args, text| {
        set(&mut args.modern().width, text.map_or(Ok(32), |text| bytes(&text, "-w"))?)
    }),
    Opt::value("--endian", "ORDER", "big or little", |args, order| {
        set(
            &mut args.is_big_endian,
            choose("--endian", &order, &[("big", true), ("little", false)])?,
        )
    }),
    Opt::flag("-v --output-duplicates", "show repeated lines, not *", |args| {
        args.modern().shows_repeats = true
    }),
    Opt::flag("--traditional", "take [FILE] [[+]OFFSET [[+]LABEL]]", |args| {
        args.is_traditional = true
    }),
    Opt::flag("-a", "-t a: the names of characters", |args| args.types.push("a".into())),
    Opt::flag("-b", "-t o1", |args| args.types.push("o1".into())),
    Opt::flag("-c", "-t c: characters or escapes", |args| args.types.push("c".into())),
    Opt::flag("-d", "-t u2", |args| args.types.push("u2".into())),
    Opt::flag("-D", "-t u4", |args| args.types.push("u4".into())),
    Opt::flag("-f", "-t f4", |args| args.types.push("f4".into())),
    Opt::flag("-F -e", "-t f8", |args| args.types.push("f8".into())),
    Opt::flag("-i", "-t d4", |args| args.types.push("d4".into())),
    Opt::flag("-l -I -L", "-t d8", |args| args.types.push("d8".into())),
    Opt::flag("-o -B", "-t o2 (default)", |args| args.types.push("o2".into())),
    Opt::flag("-O", "-t o4", |args| args.types.push("o4".into())),
    Opt::flag("-s", "-t d2", |args| args.types.push("d2".into())),
    Opt::flag("-x -h", "-t x2", |args| args.types.push("x2".into())),
    Opt::flag("-X -H", "-t x4", |args| args.types.push("x4".into())),
];

fn bytes(text: &OsStr, option: &str) -> Result<u64> {
    let count = text.to_str().and_then(|text| {
        size::parse(text).or_else(|| size::parse(text.strip_suffix('b')?)?.checked_mul(512))
    });
    count.ok_or_else(|| Error::new(format!("invalid {option} argument {}", quote(text))))
}

/// An offset among the operands is octal, unless it starts with `0x` or ends with a point.
fn old_offset(word: &OsStr) -> Option<u64> {
    let text = word.to_str()?;
    let text = text.strip_prefix('+').unwrap_or(text);
    if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        return u64::from_str_radix(digits, 16).ok();
    }
    let (text, unit) = text
        .strip_suffix('b')
        .map(|text| (text, 512))
        .or(text.strip_suffix('B').map(|text| (text, 1024)))
        .unwrap_or((text, 1));
    let (digits, radix) = text.strip_suffix('.').map_or((text, 8), |digits| (digits, 10));
    u64::from_str_radix(digits, radix).ok()?.checked_mul(unit)
}

impl Args {
    fn modern(&mut self) -> &mut Self {
        self.is_modern = true;
        self
    }

    fn take_offsets(&mut self, operands: &mut Vec<OsString>) -> Result<()> {
        let offsets: Vec<_> = operands.iter().map(|word| old_offset(word)).collect();
        let (files, skip, label) = match *offsets {
            _ if self.is_modern && !self.is_traditional => return Ok(()),
            [Some(skip), Some(label)] if self.is_traditional => (0, Some(skip), Some(label)),
            [_, Some(skip), Some(label)] if self.is_traditional => (1, Some(skip), Some(label)),
            [_, Some(skip)] => (1, Some(skip), None),
            [Some(skip)]
                if self.is_traditional || operands[0].as_encoded_bytes().starts_with(b"+") =>
            {
                (0, Some(skip), None)
            }
            [_, _, ..] if self.is_traditional => return Err(args::extra_operand(&operands[1])),
            _ => return Ok(()),
        };
        operands.truncate(files);
        (self.skip, self.label) = (skip, label);
        Ok(())
    }

    fn address(&self, offset: u64) -> String {
        let show = |offset: u64| match self.radix {
            Some(b'd') => format!("{offset:07}"),
            Some(b'x') => format!("{offset:06x}"),
            _ => format!("{offset:07o}"),
        };
        let label =
            self.label.map(|label| show(label.wrapping_add(offset - self.skip.unwrap_or(0))));
        match (self.radix == Some(b'n'), label) {
            (true, None) => String::new(),
            (true, Some(label)) => format!("({label})"),
            (false, None) => show(offset),
            (false, Some(label)) => format!("{} ({label})", show(offset)),
        }
    }
}

/// The operands, as one stream. It never reads past the limit.
struct Inputs {
    names: std::vec::IntoIter<OsString>,
    current: Option<(OsString, Input)>,
    left: u64,
    has_opened: bool,
}

impl Inputs {
    fn open(&mut self, call: &mut Call) -> Option<&mut (OsString, Input)> {
        while self.current.is_none() {
            let name = self.names.next()?;
            match Input::open(&name) {
                Ok(input) => (self.current, self.has_opened) = (Some((name, input)), true),
                Err(error) => call.report(Error::io(shell_word(name), &error)),
            }
        }
        self.current.as_mut()
    }

    /// Fills `buffer` up to `size`, or as far as there is input.
    fn fill(&mut self, call: &mut Call, buffer: &mut Vec<u8>, size: usize) {
        while let wanted @ 1.. = self.left.min((size - buffer.len()) as u64)
            && let Some((name, input)) = self.open(call)
        {
            let before = buffer.len();
            let outcome = input
                .take(wanted)
                .read_to_end(buffer)
                .map_err(|error| call.report(Error::io(shell_word(name), &error)));
            if outcome != Ok(wanted as usize) {
                self.current = None;
            }
            self.left -= (buffer.len() - before) as u64;
        }
    }

    fn skip(&mut self, call: &mut Call, count: u64) -> Result<()> {
        self.left = count;
        while let left @ 1.. = self.left {
            let (_, input) = self
                .open(call)
                .ok_or_else(|| Error::new("cannot skip past end of combined input"))?;
            if let Some(range) = large_remainder(input) {
                let step = left.min(range.end - range.start);
                seek(input, SeekFrom::Start(range.start + step)).map_err(io::Error::from)?;
                self.left -= step;
            } else if is_device(input) && seek(input, SeekFrom::Current(left as i64)).is_ok() {
                self.left = 0;
            }
            self.fill(call, &mut Vec::new(), BLOCK);
        }
        Ok(())
    }
}

fn is_device(input: &Input) -> bool {
    let kind = fstat(input).map(|file| FileType::from_raw_mode(file.st_mode));
    matches!(kind, Ok(FileType::BlockDevice | FileType::CharacterDevice))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, mut operands) = args::parse_with(call, Parser::new(OPTIONS))?;
    args.take_offsets(&mut operands)?;
    if args.strings.is_some() && !args.types.is_empty() {
        return Err(Error::new("no type may be specified when dumping strings"));
    }
    let mut kinds =
        args.types.iter().map(|text| kind::parse(text)).collect::<Result<Vec<_>>>()?.concat();
    if kinds.is_empty() {
        kinds = kind::parse("o2".as_ref())?;
    }
    let unit = kinds.iter().map(|kind| kind.size).fold(1, usize::max);
    let width = match args.width.unwrap_or(16) {
        width if width > WIDEST => {
            return Err(Error::new(format!("invalid width {width}: the most is {WIDEST}")));
        }
        width if width > 0 && width.is_multiple_of(unit as u64) => width as usize,
        width => {
            call.warn(format!("warning: invalid width {width}; using {unit} instead"));
            unit
        }
    };
    let mut inputs =
        Inputs { names: or_stdin(operands).into_iter(), current: None, left: 0, has_opened: false };
    inputs.open(call);
    if inputs.has_opened {
        inputs.skip(call, args.skip.unwrap_or(0))?;
        inputs.left = args.limit.unwrap_or(u64::MAX);
        match args.strings {
            Some(least) => strings(call, &args, &mut inputs, least)?,
            None => dump(call, &args, &mut inputs, &kinds, width)?,
        }
    }
    Ok(call.status())
}

fn dump(
    call: &mut Call,
    args: &Args,
    inputs: &mut Inputs,
    kinds: &[Kind],
    width: usize,
) -> io::Result<()> {
    let columns =
        kinds.iter().map(|kind| (kind.width + 1) * (width / kind.size)).fold(0, usize::max);
    let is_big_endian = args.is_big_endian.unwrap_or(cfg!(target_endian = "big"));
    let (mut offset, mut is_repeating) = (args.skip.unwrap_or(0), false);
    let [mut buffer, mut last, mut line, mut value] = [const { Vec::new() }; 4];
    loop {
        buffer.clear();
        inputs.fill(call, &mut buffer, (4096 / width).max(1) * width);
        if buffer.is_empty() {
            let end = args.address(offset);
            return if end.is_empty() { Ok(()) } else { writeln!(call.out, "{end}") };
        }
        for block in buffer.chunks(width) {
            let was_repeating =
                std::mem::replace(&mut is_repeating, !args.shows_repeats && block == last);
            if is_repeating && !was_repeating {
                call.out.write_all(b"*\n")?;
            }
            for (row, kind) in kinds.iter().enumerate().filter(|_| !is_repeating) {
                let indent = match args.radix {
                    Some(b'n') => 0,
                    Some(b'x') => 6,
                    _ => 7,
                };
                line.clear();
                line.extend(
                    if row == 0 { args.address(offset) } else { " ".repeat(indent) }.bytes(),
                );
                // The room that the widest type leaves is spread evenly, so that the rows line up.
                let (start, fields) = (line.len(), width / kind.size);
                for (at, bytes) in block.chunks(kind.size).enumerate() {
                    value.clear();
                    kind.show(&mut value, bytes, is_big_endian);
                    line.resize(
                        (start + (columns * (at + 1)).div_ceil(fields))
                            .saturating_sub(value.len())
                            .max(line.len() + 1),
                        b' ',
                    );
                    line.extend(&value);
                }
                if kind.has_text {
                    line.resize(start + columns, b' ');
                    line.extend(b"  >");
                    line.extend(
                        block
                            .iter()
                            .map(|&byte| if (b' '..=b'~').contains(&byte) { byte } else { b'.' }),
                    );
                    line.push(b'<');
                }
                line.push(b'\n');
                call.out.write_all(&line)?;
            }
            block.clone_into(&mut last);
            offset += block.len() as u64;
        }
    }
}

fn strings(call: &mut Call, args: &Args, inputs: &mut Inputs, least: u64) -> io::Result<()> {
    let (mut offset, mut buffer, mut text) = (args.skip.unwrap_or(0), Vec::new(), Vec::new());
    loop {
        buffer.clear();
        inputs.fill(call, &mut buffer, BLOCK);
        let has_ended = buffer.is_empty();
        // The limit ends a string as a NUL does.
        buffer.extend((has_ended && inputs.left == 0 && !text.is_empty()).then_some(0));
        for &byte in &buffer {
            if byte == 0 && text.len() as u64 >= least {
                let address = args.address(offset - text.len() as u64);
                call.out.write_all(
                    &[address.as_bytes(), &b" "[..address.len().min(1)], &text, b"\n"].concat(),
                )?;
            }
            if (b' '..=b'~').contains(&byte) {
                text.push(byte)
            } else {
                text.clear()
            }
            offset += 1;
        }
        if has_ended {
            return Ok(());
        }
    }
}

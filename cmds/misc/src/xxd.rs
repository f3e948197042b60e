//! `xxd`: make a hex dump, or turn one back into bytes.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::effects::Effects;
use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::options::{Opt, Parser, scan};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};

use crate::common::{is_printable, set, size, skip};

pub const XXD: Tool = Tool::new("xxd", run)
    .synopsis("Make a hex dump, or turn one back into bytes")
    .usage("xxd [OPTION]... [INPUT [OUTPUT]]")
    .group(Group::Textutils)
    .caps(&[Cap::Destructive])
    .effects(|_, words| {
        let operands = scan(OPTIONS, &lengthened(words))?.operands;
        Some(Effects::READS.destroys_if(operands.get(1).is_some_and(|name| name != "-")))
    });

const MOST_COLUMNS: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
enum Style {
    #[default]
    Hex,
    LittleEndian,
    Bits,
    Plain,
    Include,
}

#[derive(Default)]
struct Args {
    style: Style,
    revert: bool,
    autoskip: bool,
    upper: bool,
    capitalize: bool,
    decimal: bool,
    columns: Option<usize>,
    group: Option<usize>,
    length: Option<u64>,
    shift: u64,
    /// A negative one counts from the end.
    seek: i64,
    name: Option<OsString>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a --autoskip", "print * for a run of lines of NULs", |a| a.autoskip = !a.autoskip),
    Opt::flag("-b --bits", "print binary digits", |a| a.style = Style::Bits),
    Opt::flag("-e", "print groups as little-endian numbers", |a| a.style = Style::LittleEndian),
    Opt::flag("-p --plain --ps --postscript", "print hex digits alone", |a| a.style = Style::Plain),
    Opt::flag("-i --include", "print a C array", |a| a.style = Style::Include),
    Opt::value("-n --name", "NAME", "name the array", |a, v| set(&mut a.name, Some(v))),
    Opt::flag("-C --capitalize", "name it in capitals", |a| a.capitalize = true),
    Opt::flag("-r --revert --reverse", "turn a dump back into bytes", |a| a.revert = true),
    Opt::value("-c --cols", "NUM", "print NUM bytes a line", |a, v| {
        set(&mut a.columns, Some(size(&v, "number of columns")? as usize))
    }),
    Opt::value("-g --groupsize", "NUM", "print NUM bytes a group", |a, v| {
        set(&mut a.group, Some(size(&v, "group size")? as usize))
    }),
    Opt::value("-l --len --length", "NUM", "stop after NUM bytes", |a, v| {
        set(&mut a.length, Some(size(&v, "length")?))
    }),
    Opt::value("-o --offset", "NUM", "add NUM to the offsets", |a, v| {
        set(&mut a.shift, size(&v, "offset")?)
    }),
    Opt::value("-s --seek --skip", "[-]NUM", "start at NUM, or NUM before the end", |a, v| {
        let back = v.as_bytes().strip_prefix(b"-").map(OsStr::from_bytes);
        let distance = size(back.unwrap_or(&v), "offset")?.min(i64::MAX as u64) as i64;
        set(&mut a.seek, if back.is_some() { -distance } else { distance })
    }),
    Opt::flag("-d", "print offsets in decimal", |a| a.decimal = true),
    Opt::flag("-u --uppercase", "print hex digits in capitals", |a| a.upper = true),
    Opt::help("-h --help"),
    Opt::version("-v --version"),
];

/// The long options, which `xxd` takes after one dash too.
const WORDS: [&str; 18] = [
    "autoskip",
    "bits",
    "capitalize",
    "cols",
    "groupsize",
    "help",
    "include",
    "length",
    "name",
    "offset",
    "plain",
    "postscript",
    "ps",
    "reverse",
    "revert",
    "seek",
    "skip",
    "uppercase",
];

fn lengthened(words: &[OsString]) -> Vec<OsString> {
    let lengthen = |word: &OsString| match word.as_bytes() {
        [b'-', rest @ ..]
            if rest.len() > 1 && WORDS.iter().any(|long| long.as_bytes().starts_with(rest)) =>
        {
            OsString::from_iter(["-".as_ref(), &**word])
        }
        _ => word.clone(),
    };
    words.iter().map(lengthen).collect()
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, words) = (Args::default(), lengthened(call.args()));
    let operands = Parser::new(OPTIONS).parse_into(call, words, &mut args)?;
    if let Some(extra) = operands.get(2) {
        return Err(Error::usage(format!("extra operand '{}'", extra.display())));
    }
    let [source, target] = [0, 1].map(|at| operands.get(at).filter(|name| *name != "-"));
    let name = source.map_or("-".as_ref(), OsString::as_os_str);
    let input = Input::open(name).map_err(|error| Error::io(name, &error).with_exit(2))?;
    args.name = args.name.take().or(source.cloned());
    let Some(target) = target else {
        let pad = |out: &mut _, from: u64, to: u64| match to.checked_sub(from) {
            Some(gap) => io::copy(&mut io::repeat(0).take(gap), out).map(drop),
            None => Err(io::Error::other("Sorry, cannot seek backwards.")),
        };
        return convert(&args, input, &mut call.out, pad);
    };
    // A dump that is turned back patches the file, so that is not emptied first.
    let file = File::options().write(true).create(true).truncate(!args.revert).open(target);
    let mut out = BufWriter::new(file.map_err(|error| Error::io(target, &error).with_exit(3))?);
    convert(&args, input, &mut out, |out, _, to| out.seek(SeekFrom::Start(to)).map(drop))
}

/// `seek` moves the output from one offset to another.
fn convert<W: Write>(
    args: &Args,
    mut input: Input,
    out: &mut W,
    seek: impl Fn(&mut W, u64, u64) -> io::Result<()>,
) -> Result<Exit> {
    let columns = match (args.columns, args.style) {
        (Some(0), Style::Plain) => usize::MAX,
        (Some(columns @ 1..), Style::Plain | Style::Include)
        | (Some(columns @ 1..=MOST_COLUMNS), _) => columns,
        (Some(1..), _) => {
            return Err(Error::new(format!("invalid number of columns (max. {MOST_COLUMNS}).")));
        }
        (_, Style::Plain) => 30,
        (_, Style::Include) => 12,
        (_, Style::Bits) => 6,
        _ => 16,
    };
    if args.revert {
        if !matches!(args.style, Style::Hex | Style::Plain) {
            return Err(Error::new("Sorry, cannot revert this type of hexdump").with_exit(255));
        }
        revert(args, columns, input, out, seek)?;
    } else {
        let start = match u64::try_from(args.seek) {
            Ok(distance) => skip(&mut input, distance)?,
            Err(_) => rustix::fs::seek(&input, rustix::fs::SeekFrom::End(args.seek))
                .map_err(|_| Error::new("Sorry, cannot seek.").with_exit(4))?,
        };
        let reader = BufReader::new(input.take(args.length.unwrap_or(u64::MAX)));
        match args.style {
            Style::Plain => plain(args, columns, reader, out)?,
            Style::Include => include(args, columns, reader, out)?,
            _ => dump(args, columns, reader, start.wrapping_add(args.shift), out)?,
        }
    }
    out.flush()?;
    Ok(Exit::SUCCESS)
}

fn hex(byte: u8, upper: bool) -> [u8; 2] {
    let digits = if upper { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
    [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]
}

fn plain(
    args: &Args,
    columns: usize,
    reader: BufReader<impl Read>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut filled = 0;
    for byte in reader.bytes() {
        out.write_all(&hex(byte?, args.upper))?;
        filled += 1;
        if filled == columns {
            out.write_all(b"\n")?;
            filled = 0;
        }
    }
    if filled > 0 || columns == usize::MAX { out.write_all(b"\n") } else { Ok(()) }
}

fn include(
    args: &Args,
    columns: usize,
    reader: BufReader<impl Read>,
    out: &mut impl Write,
) -> io::Result<()> {
    let identifier = |name: &OsString, suffix: &str| {
        let guard = if name.as_bytes().first().is_some_and(u8::is_ascii_digit) { "__" } else { "" };
        let letters = name
            .as_bytes()
            .iter()
            .map(|&byte| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' });
        let text = format!("{guard}{}{suffix}", String::from_iter(letters));
        if args.capitalize { text.to_ascii_uppercase() } else { text }
    };
    if let Some(name) = &args.name {
        writeln!(out, "unsigned char {}[] = {{", identifier(name, ""))?;
    }
    let mut count = 0;
    for byte in reader.bytes() {
        let lead = if count == 0 {
            "  "
        } else if count % columns == 0 {
            ",\n  "
        } else {
            ", "
        };
        write!(out, "{lead}{}", if args.upper { "0X" } else { "0x" })?;
        out.write_all(&hex(byte?, args.upper))?;
        count += 1;
    }
    out.write_all(if count > 0 { b"\n" } else { b"" })?;
    match &args.name {
        Some(name) => writeln!(out, "}};\nunsigned int {} = {count};", identifier(name, "_len")),
        None => Ok(()),
    }
}

fn dump(
    args: &Args,
    columns: usize,
    mut reader: impl Read,
    start: u64,
    out: &mut impl Write,
) -> Result<()> {
    let (digits, usual) = match args.style {
        Style::Bits => (8, 1),
        Style::LittleEndian => (2, 4),
        _ => (2, 2),
    };
    let group = Some(args.group.unwrap_or(usual))
        .filter(|group| (1..=columns).contains(group))
        .unwrap_or(columns);
    let flip = if args.style == Style::LittleEndian { group - 1 } else { 0 };
    if flip > 0 && !group.is_power_of_two() {
        return Err(Error::new("number of octets per group must be a power of 2 with -e."));
    }
    let slots = columns.next_multiple_of(flip + 1);
    let places: Vec<usize> =
        (0..columns).map(|at| (at ^ flip) * digits + (at ^ flip) / group).collect();
    let mut line = Vec::new();
    let mut print = |out: &mut dyn Write, offset: u64, bytes: &[u8]| {
        line.clear();
        if args.decimal {
            write!(line, "{offset:08}: ")?
        } else {
            write!(line, "{offset:08x}: ")?
        }
        let margin = line.len();
        line.resize(margin + slots * digits + slots.div_ceil(group) + 1, b' ');
        for (&byte, place) in bytes.iter().zip(&places) {
            let mut field = &mut line[margin + place..][..digits];
            if digits == 8 {
                write!(field, "{byte:08b}")?
            } else {
                field.copy_from_slice(&hex(byte, args.upper))
            }
        }
        line.extend(bytes.iter().map(|&byte| if is_printable(byte) { byte } else { b'.' }));
        line.push(b'\n');
        out.write_all(&line)
    };
    let (mut bytes, zeros) = (Vec::with_capacity(columns), vec![0; columns]);
    let (mut offset, mut zero_lines) = (start, 0u64);
    loop {
        bytes.clear();
        reader.by_ref().take(columns as u64).read_to_end(&mut bytes)?;
        let is_zero = args.autoskip && bytes == zeros;
        let back = |lines: u64| offset.wrapping_sub(lines * columns as u64);
        // Of a run of zero lines the first is shown, and the last if it ends the input.
        let shows_last = bytes.is_empty() && zero_lines > 1;
        match zero_lines.saturating_sub(1 + u64::from(shows_last)) {
            _ if is_zero => {}
            0 => {}
            1 => print(out, back(1 + u64::from(shows_last)), &zeros)?,
            _ => out.write_all(b"*\n")?,
        }
        if bytes.is_empty() {
            if shows_last {
                print(out, back(1), &zeros)?;
            }
            return Ok(());
        }
        zero_lines = if is_zero { zero_lines + 1 } else { 0 };
        if zero_lines <= 1 {
            print(out, offset, &bytes)?;
        }
        offset = offset.wrapping_add(columns as u64);
    }
}

fn revert<W: Write>(
    args: &Args,
    columns: usize,
    input: Input,
    out: &mut W,
    seek: impl Fn(&mut W, u64, u64) -> io::Result<()>,
) -> Result<()> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|value| value as u8);
    let is_plain = args.style == Style::Plain;
    let (mut lines, mut written, mut high) = (LineReader::new(input, b'\n'), 0u64, None);
    // `None` until a digit comes, at the start and after a line that was cut short.
    let (mut offset, mut strays) = (0u64, None);
    let move_to = |out: &mut W, written: u64, offset: u64| -> Result<u64> {
        let place = offset
            .checked_add_signed(args.seek)
            .ok_or_else(|| Error::new("Sorry, cannot seek backwards.").with_exit(5))?;
        if place != written {
            seek(out, written, place).map_err(|error| Error::from(error).with_exit(5))?;
        }
        Ok(place)
    };
    // After an address that ends its line, the next line is all data.
    let mut has_address = false;
    while let Some(line) = lines.next_line()? {
        let line: Vec<u8> = line.iter().copied().filter(|&byte| byte != b'\r').collect();
        let mut line = &line[..];
        if !is_plain && !std::mem::take(&mut has_address) {
            let Some(start) = line.iter().position(u8::is_ascii_hexdigit) else { continue };
            let address = line[start..].iter().map_while(digit);
            offset = address.clone().fold(0, |sum, digit| sum << 4 | u64::from(digit));
            (line, high) = (line.get(start + address.count() + 1..).unwrap_or_default(), None);
            has_address = line.is_empty();
        }
        if !is_plain && !line.is_empty() {
            written = move_to(out, written, offset)?;
        }
        // Two characters that are not digits end the data after a whole byte, and three elsewhere.
        let mut count = 0;
        strays = if is_plain { strays } else { Some(1) };
        let is_skipped = |byte: u8| is_plain && b" \t\n".contains(&byte);
        for byte in line.iter().filter(|&&byte| !is_skipped(byte)) {
            strays = match digit(byte) {
                Some(_) => Some(u8::from(high.is_some())),
                None => strays.map(|strays| strays + 1),
            };
            if strays == Some(3) || (!is_plain && count == columns) {
                strays = None;
                break;
            }
            high = match (high, digit(byte)) {
                (Some(high), Some(low)) => {
                    let place = move_to(out, written, offset)?;
                    out.write_all(&[high << 4 | low])?;
                    (written, offset, count) =
                        (place.wrapping_add(1), offset.wrapping_add(1), count + 1);
                    None
                }
                (_, digit) => digit,
            };
        }
    }
    Ok(())
}

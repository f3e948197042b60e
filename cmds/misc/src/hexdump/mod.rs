//! `hexdump`: show the bytes of files in fixed or given formats.

mod format;

use std::io::{BufReader, Read, Write};
use std::os::unix::ffi::OsStringExt;

use agentbox_tool::input::{self, Input};
use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use bstr::ByteSlice;

use crate::common::{or_stdin, set, size, skip};
use format::Format;

pub const HEXDUMP: Tool = Tool::new("hexdump", run)
    .synopsis("Show the bytes of files in hex or other formats")
    .usage("hexdump [OPTION]... [FILE]...")
    .group(Group::Textutils)
    .caps(&[Cap::ReadOnly]);

#[derive(Default)]
struct Args {
    formats: Vec<Vec<u8>>,
    length: Option<u64>,
    skip: u64,
    all: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-C --canonical", "hex bytes beside their text", |a| {
        let lines = [
            r#""%08.8_Ax\n""#,
            r#""%08.8_ax  " 8/1 "%02x " "  " 8/1 "%02x ""#,
            r#""  |" 16/1 "%_p" "|\n""#,
        ];
        a.formats.extend(lines.map(Vec::from));
    }),
    Opt::flag("-b --one-byte-octal", "bytes in octal", |a| a.rows(r#"16/1 "%03o ""#)),
    Opt::flag("-c --one-byte-char", "bytes as characters", |a| a.rows(r#"16/1 "%3_c ""#)),
    Opt::flag("-d --two-bytes-decimal", "pairs in decimal", |a| a.rows(r#"8/2 "  %05u ""#)),
    Opt::flag("-o --two-bytes-octal", "pairs in octal", |a| a.rows(r#"8/2 " %06o ""#)),
    Opt::flag("-x --two-bytes-hex", "pairs in hex", |a| a.rows(r#"8/2 "   %04x ""#)),
    Opt::value("-e --format", "FORMAT", "a format such as '16/1 \"%02x\" \"\\n\"'", |a, v| {
        a.formats.push(v.into_vec());
        Ok(())
    }),
    Opt::value("-f --format-file", "FILE", "the formats in FILE", |a, v| {
        let text = input::read(&v).map_err(|error| Error::io(&v, &error))?;
        a.formats.extend(
            text.lines().filter(|line| !line.trim_ascii().starts_with(b"#")).map(Vec::from),
        );
        Ok(())
    }),
    Opt::value("-n --length", "NUM", "stop after NUM bytes", |a, v| {
        set(&mut a.length, Some(size(&v, "length")?))
    }),
    Opt::value("-s --skip", "NUM", "skip NUM bytes", |a, v| set(&mut a.skip, size(&v, "offset")?)),
    Opt::flag("-v --no-squeezing", "print repeated lines, not *", |a| a.all = true),
    Opt::help("-h --help"),
    Opt::version("-V --version"),
];

impl Args {
    fn rows(&mut self, unit: &str) {
        self.formats
            .extend([r#""%07.7_Ax\n""#.into(), format!(r#""%07.7_ax " {unit} "\n""#).into()]);
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, files) = options::parse::<Args>(call, OPTIONS)?;
    if args.formats.is_empty() {
        args.rows(r#"8/2 "%04x ""#);
    }
    let mut formats =
        args.formats.iter().map(|text| Format::parse(text)).collect::<Result<Vec<_>>>()?;
    let size = formats.iter().map(Format::size).max().unwrap_or(0);
    formats.iter_mut().for_each(|format| format.stretch(size));
    let mut dump =
        Dump { formats, squeezes: !args.all, address: 0, previous: Vec::new(), repeating: false };
    let (mut block, mut left) = (Vec::new(), args.length.unwrap_or(u64::MAX));
    for file in or_stdin(files) {
        let read = Input::open(&file).and_then(|mut input| {
            dump.address += skip(&mut input, args.skip.saturating_sub(dump.address))?;
            let mut reader = BufReader::new(input.take(left));
            while let count @ 1.. =
                reader.by_ref().take((size - block.len()) as u64).read_to_end(&mut block)?
            {
                left -= count as u64;
                if block.len() == size {
                    dump.print(&mut call.out, &mut block)?;
                }
            }
            Ok(())
        });
        if let Err(error) = read {
            call.out.flush()?;
            call.report(Error::io(&file, &error));
        }
    }
    if !block.is_empty() {
        dump.print(&mut call.out, &mut block)?;
    }
    if dump.address > 0 {
        Format::print_end(&dump.formats, &mut call.out, dump.address)?;
    }
    Ok(call.status())
}

struct Dump {
    formats: Vec<Format>,
    squeezes: bool,
    address: u64,
    previous: Vec<u8>,
    repeating: bool,
}

impl Dump {
    /// Prints a block, or a star for a run of equal ones, and empties it.
    fn print(&mut self, out: &mut impl Write, block: &mut Vec<u8>) -> std::io::Result<()> {
        let repeats = self.squeezes && *block == self.previous;
        if !repeats {
            self.formats.iter().try_for_each(|format| format.print(out, block, self.address))?;
        } else if !self.repeating {
            out.write_all(b"*\n")?;
        }
        self.repeating = repeats;
        self.address += block.len() as u64;
        std::mem::swap(block, &mut self.previous);
        block.clear();
        Ok(())
    }
}

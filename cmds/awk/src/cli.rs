//! The command line.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Result, input, locale};

use crate::runtime::chars::Encoding;
use crate::source::Source;

/// What the command line asks for.
pub struct Invocation {
    pub source: Source,
    /// Each is `NAME=VALUE`, with its escape sequences.
    pub assignments: Vec<Vec<u8>>,
    pub operands: Vec<OsString>,
    pub encoding: Encoding,
    pub in_place: bool,
}

enum Piece {
    Text(OsString),
    File(OsString),
}

#[derive(Default)]
struct Args {
    pieces: Vec<Piece>,
    /// Files of `-i`, which do not take the place of the program operand.
    libraries: Vec<OsString>,
    assignments: Vec<Vec<u8>>,
    bytes: bool,
}

fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.push(item);
    Ok(())
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-F --field-separator", "FS", "split records at FS", |args, separator| {
        push(&mut args.assignments, [b"FS=", separator.as_bytes()].concat())
    }),
    Opt::value("-v --assign", "NAME=VALUE", "set a variable before BEGIN", |args, assignment| {
        push(&mut args.assignments, assignment.into_vec())
    }),
    Opt::value("-f --file", "FILE", "take the program from FILE", |args, file| {
        push(&mut args.pieces, Piece::File(file))
    }),
    Opt::value("-e --source", "TEXT", "add TEXT to the program", |args, text| {
        push(&mut args.pieces, Piece::Text(text))
    }),
    Opt::value(
        "-i --include",
        "FILE",
        "load FILE first; `-i inplace` edits the input files",
        |args, file| push(&mut args.libraries, file),
    ),
    Opt::flag("-b --characters-as-bytes", "count bytes, not characters", |args| args.bytes = true),
    Opt::flag("-r --re-interval", "allow {n,m} in patterns, as is the default", |_| {}),
    Opt::help("-h --help"),
    Opt::version("-V --version"),
];

pub fn parse(call: &mut Call) -> Result<Invocation> {
    let (mut args, mut operands) = Parser::new(OPTIONS).stop_at_operand().parse(call)?;
    if args.pieces.is_empty() {
        if operands.is_empty() {
            return Err(Error::usage("no program text given").with_exit(1));
        }
        args.pieces.push(Piece::Text(operands.remove(0)));
    }
    let (in_place, libraries): (Vec<_>, Vec<_>) =
        args.libraries.into_iter().partition(|name| name == "inplace");
    let mut source = Source::default();
    for piece in libraries.into_iter().map(Piece::File).chain(args.pieces) {
        match piece {
            Piece::Text(text) => source.add("cmd. line", text.as_bytes()),
            Piece::File(path) => {
                let name = path.to_string_lossy();
                let text = input::read(&path).map_err(|error| {
                    Error::new(format!(
                        "fatal: cannot open source file `{name}' for reading: {}",
                        cause(&error)
                    ))
                })?;
                source.add(name, &text);
            }
        }
    }
    let encoding = if locale::is_utf8() && !args.bytes { Encoding::Utf8 } else { Encoding::Bytes };
    Ok(Invocation {
        source,
        assignments: args.assignments,
        operands,
        encoding,
        in_place: !in_place.is_empty(),
    })
}

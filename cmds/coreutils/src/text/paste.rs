//! `paste`: merge lines of files.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::escape;
use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result, Tool, locale};

use super::{each_input, or_stdin};
use crate::args::{self, set};

pub const PASTE: Tool = super::reader("paste", run)
    .synopsis("Merge lines of files")
    .usage("paste [-s] [-d LIST] [FILE]...");

#[derive(Default)]
struct Args {
    delimiters: Option<OsString>,
    serial: bool,
    zero: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value(
        "-d --delimiters",
        "LIST",
        "use these characters in turn, not tabs",
        |args, list| set(&mut args.delimiters, list),
    ),
    Opt::flag("-s --serial", "make one line of each file", |args| args.serial = true),
    Opt::flag("-z --zero-terminated", "lines end with NUL", |args| args.zero = true),
];

/// There is at least one. `\0` is an empty one.
fn delimiters(list: &OsStr) -> Result<Vec<Vec<u8>>> {
    let (mut all, mut rest, is_utf8) = (Vec::new(), list.as_bytes(), locale::is_utf8());
    while !rest.is_empty() {
        let is_escaped = rest[0] == b'\\';
        rest = &rest[usize::from(is_escaped)..];
        let Some(&first) = rest.first() else {
            let list = list.display();
            let why = format!("delimiter list ends with an unescaped backslash: {list}");
            return Err(Error::new(why));
        };
        let length = bstr::decode_utf8(rest).0.filter(|_| is_utf8).map_or(1, char::len_utf8);
        all.push(match escape::control(first).filter(|_| is_escaped && first != b'a') {
            Some(control) => vec![control],
            None if is_escaped && first == b'0' => Vec::new(),
            None => rest[..length].into(),
        });
        rest = &rest[length..];
    }
    Ok(if all.is_empty() { vec![Vec::new()] } else { all })
}

struct Joints {
    delimiters: Vec<Vec<u8>>,
    terminator: u8,
}

impl Joints {
    /// Adds a line to a row that has so many before it.
    fn add(&self, row: &mut impl Write, before: usize, line: &[u8]) -> io::Result<()> {
        if let Some(last) = before.checked_sub(1) {
            row.write_all(&self.delimiters[last % self.delimiters.len()])?;
        }
        row.write_all(line.strip_suffix(&[self.terminator]).unwrap_or(line))
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, OPTIONS)?;
    let joints = Joints {
        delimiters: delimiters(args.delimiters.as_deref().unwrap_or("\t".as_ref()))?,
        terminator: if args.zero { 0 } else { b'\n' },
    };
    if !args.serial {
        return side_by_side(call, &or_stdin(names), &joints);
    }
    each_input(call, names, |call, name, input| {
        let mut lines = LineReader::new(input, joints.terminator);
        for count in 0.. {
            let Some(line) = next_line(call, name, &mut lines) else { break };
            joints.add(&mut call.out, count, line)?;
        }
        Ok(call.out.write_all(&[joints.terminator])?)
    })
}

/// A failure is reported, and ends the input.
fn next_line<'a>(
    call: &mut Call,
    name: &OsStr,
    lines: &'a mut LineReader<Input>,
) -> Option<&'a [u8]> {
    lines.next_line().map_err(|error| call.report(Error::io(shell_word(name), &error))).ok()?
}

fn side_by_side(call: &mut Call, names: &[OsString], joints: &Joints) -> Result<Exit> {
    let open = |name: &OsString| match Input::open(name) {
        Ok(input) => Ok(Some(LineReader::new(input, joints.terminator))),
        Err(error) => Err(Error::io(shell_word(name), &error)),
    };
    let mut inputs = names.iter().map(open).collect::<Result<Vec<_>>>()?;
    // Every `-` takes its lines from the first.
    let stdin = names.iter().position(|name| name == "-");
    let mut row = Vec::new();
    loop {
        let mut is_over = true;
        for (at, name) in names.iter().enumerate() {
            let input = &mut inputs[stdin.filter(|_| name == "-").unwrap_or(at)];
            let line = input.as_mut().and_then(|lines| next_line(call, name, lines));
            joints.add(&mut row, at, line.unwrap_or_default())?;
            match line {
                Some(_) => is_over = false,
                None => *input = None,
            }
        }
        if is_over {
            return Ok(call.status());
        }
        row.push(joints.terminator);
        call.out.write_all(&row)?;
        row.clear();
    }
}

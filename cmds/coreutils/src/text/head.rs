//! `head`: print the start of files.

use std::ffi::OsString;
use std::io::Read;

use agentbox_tool::input::Input;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{SeekFrom, seek};

use super::ends::{self, Args, Span};
use super::{BLOCK, Failure, large_remainder, pass_on};

pub const HEAD: Tool = super::reader("head", run)
    .synopsis("Print the start of files")
    .usage("head [-n [-]LINES] [-c [-]BYTES] [FILE]...")
    .rehearsal(&["-n", "1"]);

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-n --lines", "[-]NUM", "the first NUM lines, or all but the last", Args::set_lines),
    Opt::value("-c --bytes", "[-]NUM", "the first NUM bytes, or all but the last", Args::set_bytes),
    ends::QUIET,
    ends::VERBOSE,
    ends::ZERO,
];

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, words) = (Args::default(), modernised(call.args())?);
    let operands = Parser::new(OPTIONS).parse_into(call, words, &mut args)?;
    let print = if args.sign == Some('-') { print_all_but } else { print_first };
    args.each_input(call, operands, |call, input| print(call, input, args.span()))
}

/// Respells a first word such as `-5` or `-2cv`.
fn modernised(words: &[OsString]) -> Result<Vec<OsString>> {
    let old = words.first().and_then(|word| word.to_str()?.strip_prefix('-'));
    let Some(old) = old.filter(|old| old.starts_with(|c: char| c.is_ascii_digit())) else {
        return Ok(words.to_vec());
    };
    let letters = old.trim_start_matches(|c: char| c.is_ascii_digit());
    let (mut option, mut unit, mut modern) = ('n', None, Vec::new());
    for letter in letters.chars() {
        match letter {
            'c' => (option, unit) = ('c', None),
            'b' | 'k' | 'm' => (option, unit) = ('c', Some(letter)),
            'l' => option = 'n',
            'q' | 'v' | 'z' => modern.push(format!("-{letter}").into()),
            _ => return Err(Error::usage(format!("invalid trailing option -- {letter}"))),
        }
    }
    let digits = &old[..old.len() - letters.len()];
    modern.push(format!("-{option}{digits}{}", String::from_iter(unit)).into());
    Ok([&modern, &words[1..]].concat())
}

/// Leaves what was read and not printed to the next reader, where the input can seek.
fn give_back(input: &Input, count: usize) {
    if input.is_stdin() && count > 0 {
        let _ = seek(input, SeekFrom::Current(-(count as i64)));
    }
}

fn print_first(call: &mut Call, input: &mut Input, mut span: Span) -> Result<(), Failure> {
    let mut block = vec![0; 8192];
    while span.left > 0 {
        // Bytes are never read beyond the count, so that a pipe keeps the rest too.
        let most = if span.terminator.is_none() { span.left } else { u64::MAX };
        let wanted = most.min(block.len() as u64) as usize;
        let count = input.read(&mut block[..wanted]).map_err(Failure::Read)?;
        if count == 0 {
            break;
        }
        let used = span.advance(&block[..count]);
        give_back(input, count - used);
        pass_on(call, &block[..used])?;
        if span.left > 0 && count == block.len() {
            block.resize(BLOCK, 0);
        }
    }
    Ok(())
}

fn print_all_but(call: &mut Call, input: &mut Input, span: Span) -> Result<(), Failure> {
    if let Some(range) = large_remainder(input) {
        let end = span.start_in(input, range.clone()).map_err(Failure::Read)?;
        return print_first(call, input, Span { left: end - range.start, terminator: None });
    }
    let held = span.hold_back(input, |bytes| pass_on(call, bytes))?;
    give_back(input, held.len());
    Ok(())
}

//! `tail`: print the end of files. Following them is left to uutils.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::Input;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::{Call, Exit, Result, Tool};
use rustix::fs::{SeekFrom, seek};

use super::ends::{self, Args, Span};
use super::{Failure, each_block, large_remainder, pass_on};
use crate::uutils::uutil;

pub const TAIL: Tool = super::reader("tail", run)
    .synopsis("Print the end of files")
    .usage("tail [-n [+]LINES] [-c [+]BYTES] [-f] [FILE]...")
    .rehearsal(&["-n", "1"]);

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-n --lines", "[+]NUM", "the last NUM lines, or from line NUM on", Args::set_lines),
    Opt::value("-c --bytes", "[+]NUM", "the last NUM bytes, or from byte NUM on", Args::set_bytes),
    ends::QUIET,
    ends::VERBOSE,
    ends::ZERO,
    Opt::flag("-f", "go on printing as the files grow", |args| args.follows = true),
    Opt::optional("--follow", "HOW", "-f, by descriptor or by name", follow),
    Opt::flag("--retry", "keep trying to open a file", |args| args.follows = true),
    Opt::flag("-F", "--follow=name --retry", |args| args.follows = true),
    Opt::value("--pid", "PID", "stop following when PID has ended", follow),
    Opt::value("-s --sleep-interval", "SECONDS", "the time between checks", follow),
    Opt::value("--max-unchanged-stats", "NUM", "reopen a name after NUM idle checks", follow),
];

fn follow<V>(args: &mut Args, _: V) -> Result<()> {
    args.follows = true;
    Ok(())
}

fn run(call: &mut Call) -> Result<Exit> {
    let mut args = Args::default();
    let words = modernised(call.args()).unwrap_or_else(|| call.args().to_vec());
    let operands = Parser::new(OPTIONS).parse_into(call, words.clone(), &mut args)?;
    if args.follows {
        return uutil!(uu_tail).run_with(call, words);
    }
    let print = match args.sign {
        Some('+') => print_from,
        _ if args.span().left == 0 => return Ok(Exit::SUCCESS),
        _ => print_last,
    };
    args.each_input(call, operands, |call, input| print(call, input, args.span()))
}

/// Respells a first word such as `-5`, `+2` or `-20cf`, which may come before one file at most.
fn modernised(words: &[OsString]) -> Option<Vec<OsString>> {
    let (first, rest) = words.split_first()?;
    let allows_old = match rest {
        [] => true,
        [dashes] | [dashes, _] if dashes == "--" => true,
        [file] => !matches!(file.as_bytes(), [b'-', _, ..]),
        _ => false,
    };
    let (sign, old) = first.to_str()?.split_at_checked(1)?;
    if !allows_old || !matches!(sign, "+" | "-") || first == "-" || first == "-c" {
        return None;
    }
    let letters = old.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = if letters == old { "10" } else { &old[..old.len() - letters.len()] };
    let count = match letters.strip_suffix('f').unwrap_or(letters) {
        "" | "l" => format!("-n{sign}{digits}"),
        "c" => format!("-c{sign}{digits}"),
        "b" => format!("-c{sign}{digits}b"),
        _ => return None,
    };
    let follow = letters.ends_with('f').then(|| "-f".into());
    Some([count.into()].into_iter().chain(follow).chain(rest.iter().cloned()).collect())
}

fn print_from(call: &mut Call, input: &Input, mut span: Span) -> Result<(), Failure> {
    span.left = span.left.saturating_sub(1);
    if span.terminator.is_none()
        && let Some(range) = large_remainder(input)
        && seek(input, SeekFrom::Start(range.start.saturating_add(span.left).min(range.end)))
            .is_ok()
    {
        span.left = 0;
    }
    each_block(input, |block| pass_on(call, &block[span.advance(block)..]))
}

fn print_last(call: &mut Call, input: &Input, span: Span) -> Result<(), Failure> {
    let Some(range) = large_remainder(input) else {
        return Ok(pass_on(call, &span.hold_back(input, |_| Ok(()))?)?);
    };
    let start = span.start_in(input, range).map_err(Failure::Read)?;
    seek(input, SeekFrom::Start(start)).map_err(|error| Failure::Read(error.into()))?;
    each_block(input, |block| pass_on(call, block))
}

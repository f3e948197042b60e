//! `tail`: print the end of files.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::Input;
use agentbox_tool::options::{self, Opt, Parser, choose};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{SeekFrom, seek};
use rustix::process::Pid;
use std::time::Duration;

use super::ends::{self, Args, Span};
use super::follow::By;
use super::{Failure, each_block, large_remainder, pass_on};
use crate::args::{push, set};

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
    Opt::flag("-f", "go on printing as the files grow", |args| {
        args.following.by = args.following.by.or(Some(By::Descriptor))
    }),
    Opt::optional("--follow", "HOW", "-f, by descriptor or by name", |args, how| {
        let ways = [("descriptor", By::Descriptor), ("name", By::Name)];
        set(
            &mut args.following.by,
            how.map_or(Ok(By::Descriptor), |how| choose("--follow", &how, &ways))?,
        )
    }),
    Opt::flag("--retry", "keep trying to open a file", |args| args.following.retries = true),
    Opt::flag("-F", "--follow=name --retry", |args| {
        (args.following.by, args.following.retries) = (Some(By::Name), true)
    }),
    Opt::value("--pid", "PID", "stop following when PID has ended", |args, text| {
        match options::number(&text, "PID")? {
            ..0 => Err(Error::new(format!("invalid PID: {}", quote(text)))),
            pid => Pid::from_raw(pid).map_or(Ok(()), |pid| push(&mut args.following.pids, pid)),
        }
    }),
    Opt::value("-s --sleep-interval", "SECONDS", "the time between checks (0.05)", |args, text| {
        let interval = Duration::try_from_secs_f64(options::number(&text, "number of seconds")?);
        set(
            &mut args.following.interval,
            interval
                .map_err(|_| Error::new(format!("invalid number of seconds: {}", quote(text))))?,
        )
    }),
    Opt::value(
        "--max-unchanged-stats",
        "NUM",
        "accepted; a name is looked up at every check",
        |_, text| {
            options::number::<u64>(&text, "maximum number of unchanged stats between opens")
                .map(drop)
        },
    ),
    Opt::flag("--use-polling ---disable-inotify ---presume-input-pipe --debug", "", |_| {}),
];

fn run(call: &mut Call) -> Result<Exit> {
    let mut args = Args::default();
    let words = modernised(call.args()).unwrap_or_else(|| call.args().to_vec());
    let operands = Parser::new(OPTIONS).parse_into(call, words, &mut args)?;
    for (option, is_given) in
        [("--retry", args.following.retries), ("--pid", !args.following.pids.is_empty())]
    {
        if is_given && args.following.by.is_none() {
            call.warn(format!("warning: {option} ignored; it is useful only when following"));
        }
    }
    if args.following.by == Some(By::Name) && operands.iter().all(|name| name == "-") {
        return Err(Error::new("cannot follow '-' by name"));
    }
    let print = match args.sign {
        Some('+') => print_from,
        _ if args.span().left == 0 && args.following.by.is_none() => return Ok(Exit::SUCCESS),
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

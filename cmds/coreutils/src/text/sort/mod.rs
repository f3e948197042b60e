//! `sort`: sort lines.

mod args;
mod key;
mod number;
mod order;
mod runs;

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::options::Parser;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::destination::Destination;
use super::{or_stdin, read_more};
use crate::args::{destroys_with, listed_names, parse_words, refuse_under_policy};
use args::{Args, OPTIONS, Task, modernised};
use order::Line;
use runs::{Run, Runs, open, read_failure, spill};

pub const SORT: Tool = super::destroyer("sort", run)
    .synopsis("Sort lines")
    .usage("sort [-nruh] [-t SEP] [-k KEY] [-o FILE] [FILE]...")
    .effects(|_, words| destroys_with(OPTIONS, &modernised(words), "-o"))
    .fails_with(2);

/// The memory for lines and their index. More input than fits is sorted through temporary files.
const MEMORY: usize = 256 << 20;

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, operands) = parse_words(call, Parser::new(OPTIONS), modernised(call.args()))?;
    if args.compresses {
        refuse_under_policy("--compress-program")?;
    }
    let names = match &args.list {
        Some(list) => Some(listed_names(list, &operands)?)
            .filter(|names| !names.is_empty())
            .ok_or_else(|| Error::new(format!("no input from {}", shell_quote(list))))?,
        None => or_stdin(operands),
    };
    args.order.complete(args.random_source.as_deref())?;
    let checks = matches!(args.task, Task::Check | Task::CheckQuietly);
    let conflicts = [
        (args.has_two_checks, "-cC"),
        (checks && args.output.is_some(), "-co"),
        (checks && args.debug, "-c --debug"),
        (args.output.is_some() && args.debug, "-o --debug"),
    ];
    if let Some((_, options)) = conflicts.iter().find(|conflict| conflict.0) {
        return Err(Error::new(format!("options '{options}' are incompatible")));
    }
    if checks {
        return match names.get(1) {
            Some(extra) => {
                Err(Error::new(format!("extra operand {} not allowed with -c", shell_quote(extra))))
            }
            None => check(call, &args, &names[0]),
        };
    }
    let destination = Destination::new(args.output.as_deref(), &names)?;
    let (mut runs, mut held) = (Runs::new(&args), Held::default());
    for name in &names {
        match args.task {
            Task::Merge => runs.push(Run::new(name, open(name)?, args.terminator()))?,
            _ => read(&args, name, &mut held, &mut runs)?,
        }
    }
    let text = held.text;
    if runs.is_empty() && !args.debug {
        return destination.fill(call, |out| write_sorted(&args, &text, out));
    }
    if !text.is_empty() {
        runs.push(spill(&args, |out| write_sorted(&args, &text, out))?)?;
    }
    if !args.debug {
        return destination.fill(call, |out| runs.merge(out));
    }
    let mut sorted = spill(&args, |out| runs.merge(out))?;
    while sorted.advance()? {
        args.order.explain(&sorted.line, &mut call.out)?;
    }
    Ok(Exit::SUCCESS)
}

/// The input that is in no run yet.
#[derive(Default)]
struct Held {
    text: Vec<u8>,
    lines: usize,
}

/// Adds a file's lines to `held`, and turns that into a run each time it fills the memory.
fn read(args: &Args, name: &OsStr, held: &mut Held, runs: &mut Runs) -> Result<()> {
    let (input, terminator) = (open(name)?, args.terminator());
    let Held { text, lines } = held;
    let mut counted = text.len();
    while read_more(&input, text).map_err(|error| read_failure(name, &error))? > 0 {
        *lines += memchr::memchr_iter(terminator, &text[counted..]).count();
        let is_full = text.len() + *lines * size_of::<Line>() > args.memory.unwrap_or(MEMORY);
        if is_full && let Some(last) = memchr::memrchr(terminator, &text[counted..]) {
            let whole = ..=counted + last;
            runs.push(spill(args, |out| write_sorted(args, &text[whole], out))?)?;
            text.drain(whole);
            *lines = 0;
        }
        counted = text.len();
    }
    if text.last().is_some_and(|&last| last != terminator) {
        text.push(terminator);
        *lines += 1;
    }
    Ok(())
}

fn write_sorted(args: &Args, text: &[u8], out: &mut dyn Write) -> Result<()> {
    let terminator = args.terminator();
    for line in args.order.sort(text, terminator) {
        out.write_all(line.text)?;
        out.write_all(&[terminator])?;
    }
    Ok(())
}

fn check(call: &mut Call, args: &Args, name: &OsStr) -> Result<Exit> {
    let mut run = Run::new(name, open(name)?, args.terminator());
    let (mut before, mut number) = (Vec::new(), 0u64);
    while run.advance()? {
        number += 1;
        let order = args.order.compare(&before, &run.line);
        if number > 1 && (order.is_gt() || (order.is_eq() && args.order.unique)) {
            if args.task == Task::Check {
                call.warn(
                    [name.as_bytes(), format!(":{number}: disorder: ").as_bytes(), &run.line]
                        .concat(),
                );
            }
            return Ok(Exit::FAILURE);
        }
        std::mem::swap(&mut before, &mut run.line);
    }
    Ok(Exit::SUCCESS)
}

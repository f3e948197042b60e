//! `sort`, but for its random order and its debugging. uutils is slow with keys, and takes a return
//! for a blank.

mod args;
mod key;
mod number;
mod order;
mod runs;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_tool::replace::Replacement;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result};

use super::{or_stdin, read_more, stat};
use crate::uutils::{Uutil, parse_common};
use args::{Args, OPTIONS, Task};
use order::Line;
use runs::{Run, Runs, open, read_failure, spill};

/// The memory for lines and their index. More input than fits is sorted through temporary files.
const MEMORY: usize = 256 << 20;

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let Some((mut args, operands)) = parse_common(call, OPTIONS) else { return uutil.run(call) };
    let names = or_stdin(operands);
    let checks = matches!(args.task, Task::Check | Task::CheckQuietly);
    let has_old_key = names.iter().any(|name| name.as_bytes().starts_with(b"+"));
    let is_mistaken = args.has_two_checks || (checks && (names.len() > 1 || args.output.is_some()));
    if has_old_key || is_mistaken {
        return uutil.run(call);
    }
    args.order.complete()?;
    if checks {
        return check(call, &args, &names[0]);
    }
    let (mut runs, mut held) = (Runs::new(&args), Held::default());
    for name in &names {
        match args.task {
            Task::Merge => runs.push(Run::new(name, open(name)?, args.terminator()))?,
            _ => read(&args, name, &mut held, &mut runs)?,
        }
    }
    let text = held.text;
    if runs.is_empty() {
        return deliver(call, &args, &names, |out| write_sorted(&args, &text, out));
    }
    if !text.is_empty() {
        runs.push(spill(&args, |out| write_sorted(&args, &text, out))?)?;
    }
    // The output may be one of the files that are yet to be read.
    if args.task == Task::Merge && args.output.is_some() {
        runs.gather()?;
    }
    deliver(call, &args, &names, |out| runs.merge(out))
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

/// Hands `write` standard output, or the file of `-o`.
fn deliver(
    call: &mut Call,
    args: &Args,
    inputs: &[OsString],
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<Exit> {
    let Some(name) = &args.output else { return write(&mut call.out).map(|()| Exit::SUCCESS) };
    let failed = |what| move |error| Error::io(format!("{what}: {}", shell_word(name)), &error);
    if let Some(mut replacement) = replacement_of_input(name.as_ref(), inputs) {
        write(&mut replacement)?;
        replacement.commit().map_err(failed("write failed"))?;
    } else {
        let mut out = BufWriter::new(File::create(name).map_err(failed("open failed"))?);
        write(&mut out)?;
        out.flush().map_err(failed("write failed"))?;
    }
    Ok(Exit::SUCCESS)
}

/// A file that is sorted onto itself is replaced whole, so that a full disk does not cost its
/// lines. One with a second name has to be written where it is.
fn replacement_of_input(output: &Path, inputs: &[OsString]) -> Option<Replacement> {
    let old = output.metadata().ok().filter(|old| old.is_file() && old.nlink() == 1)?;
    let is_output =
        |input: rustix::fs::Stat| (input.st_dev, input.st_ino) == (old.dev(), old.ino());
    inputs.iter().find(|name| stat(name).is_ok_and(is_output))?;
    File::options().write(true).open(output).ok()?;
    Replacement::new(output.canonicalize().ok()?).ok()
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

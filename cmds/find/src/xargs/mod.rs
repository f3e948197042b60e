//! `xargs`: run a command with arguments read from the input.

mod args;
mod items;
mod jobs;

use std::io::BufReader;
use std::os::unix::ffi::OsStringExt;

use agentbox_tool::input::Input;
use agentbox_tool::text::{cause, quote};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use bstr::ByteSlice;

use args::{Args, Grouping};
use items::Items;
use jobs::Jobs;

pub const XARGS: Tool = Tool::new("xargs", run)
    .synopsis("Run a command with arguments read from the input")
    .usage("xargs [-0r] [-I TEXT] [-n N] [-P N] [COMMAND [ARG]...]")
    .group(Group::Shellutils)
    .caps(&[Cap::SpawnsProcesses]);

fn run(call: &mut Call) -> Result<Exit> {
    let (args, words) = args::parse(call)?;
    let mut words: Vec<_> = words.into_iter().map(OsStringExt::into_vec).collect();
    if words.is_empty() {
        words.push(b"echo".to_vec());
    }
    let input = match &args.file {
        Some(file) => Input::open(file).map_err(|error| {
            Error::new(format!("Cannot open input file {}: {}", quote(file), cause(&error)))
        })?,
        None => Input::stdin(),
    };
    let mut jobs = Jobs::new(&args, input.is_stdin());
    let room = args.max_size().checked_sub(size(&words));
    let room = room
        .ok_or_else(|| Error::new("cannot fit single argument within argument list size limit"))?;
    let fed = match &args.grouping {
        Grouping::Replace(marker) => replace(
            Items::new(BufReader::new(input), &args, args.max_size()),
            &words,
            marker,
            &args,
            &mut jobs,
        ),
        _ => append(Items::new(BufReader::new(input), &args, room), &words, room, &args, &mut jobs),
    };
    let finished = jobs.finish();
    fed.and(finished)
}

fn size(words: &[Vec<u8>]) -> usize {
    words.iter().map(|word| word.len() + 1).sum()
}

fn too_long() -> Error {
    Error::new("argument list too long")
}

/// Runs the command once for each item, which takes the place of `marker` in its arguments.
fn replace(
    mut items: Items,
    words: &[Vec<u8>],
    marker: &[u8],
    args: &Args,
    jobs: &mut Jobs,
) -> Result<()> {
    while let Some(item) = items.next_item()? {
        let arguments = words[1..].iter().map(|word| word.replace(marker, &item));
        let command: Vec<_> = [words[0].clone()].into_iter().chain(arguments).collect();
        if size(&command) > args.max_size() {
            return Err(too_long());
        }
        jobs.start(command)?;
    }
    Ok(())
}

/// Runs the command with as many items after it as the options and `room` allow.
fn append(
    mut items: Items,
    words: &[Vec<u8>],
    room: usize,
    args: &Args,
    jobs: &mut Jobs,
) -> Result<()> {
    let (mut waiting, mut used, mut has_items) = (Vec::new(), 0, false);
    let mut start =
        |waiting: &mut Vec<_>| jobs.start(words.iter().cloned().chain(waiting.drain(..)).collect());
    let ended = loop {
        let item = match items.next_item() {
            Ok(Some(item)) => item,
            ended => break ended,
        };
        if used + item.len() >= room {
            match args.grouping {
                Grouping::Lines(_) => return Err(too_long()),
                Grouping::Items(_) if args.strict => return Err(too_long()),
                _ => start(&mut waiting).map(|()| used = 0)?,
            }
        }
        (used, has_items) = (used + item.len() + 1, true);
        waiting.push(item);
        let is_full = match args.grouping {
            Grouping::Items(most) => waiting.len() == most,
            Grouping::Lines(most) => items.lines >= most,
            _ => false,
        };
        if is_full {
            start(&mut waiting)?;
            (used, items.lines) = (0, 0);
        }
    };
    if !waiting.is_empty() || (ended.is_ok() && !has_items && !args.skip_if_empty) {
        start(&mut waiting)?;
    }
    ended.map(drop)
}

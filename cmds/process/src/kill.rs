//! `kill`: send a signal to processes.

use std::ffi::{OsStr, OsString};
use std::io::Write;

use agentbox_common::signal;
use agentbox_tool::effects::Effects;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::{cause, quote};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};

use crate::{parse_signal, signal_option};

pub const KILL: Tool = Tool::new("kill", run)
    .synopsis("Send a signal to processes")
    .usage("kill [-SIGNAL] PID...")
    .group(Group::Shellutils)
    .caps(&[Cap::Destructive])
    .effects(|_, words| {
        let (mut args, words) = split_signal(words);
        let is_read = parser().apply(words, &mut args).is_ok();
        is_read.then(|| Effects::READS.destroys_if(!args.lists && args.signal != Some(0)))
    });

#[derive(Default)]
struct Args {
    signal: Option<i32>,
    lists: bool,
    is_table: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-s -n --signal", "SIGNAL", "send this, not TERM; also -SIGNAL", |args, word| {
        parse_signal(&word).map(|signal| args.signal = Some(signal))
    }),
    Opt::flag("-l --list", "list the signals, or turn names into numbers and back", |args| {
        args.lists = true
    }),
    Opt::flag("-L -t --table", "list the signals with their numbers", |args| {
        (args.lists, args.is_table) = (true, true)
    }),
];

fn parser() -> Parser<'static, Args> {
    Parser::new(OPTIONS).stop_at_operand()
}

/// Takes a leading `-SIGNAL`. A later negative number is a process group.
fn split_signal(words: &[OsString]) -> (Args, Vec<OsString>) {
    let signal = words.first().and_then(|word| signal_option(word));
    let mut rest = words[usize::from(signal.is_some())..].to_vec();
    let is_number = |word: &OsString| process_id(word).is_some();
    if signal.is_some() && rest.first().is_some_and(is_number) {
        rest.insert(0, "--".into());
    }
    (Args { signal, ..Args::default() }, rest)
}

fn process_id(word: &OsStr) -> Option<i32> {
    word.to_str()?.parse().ok()
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, words) = split_signal(call.args());
    let operands = parser().parse_into(call, words, &mut args)?;
    if args.lists {
        return list(call, &operands, args.is_table);
    }
    if operands.is_empty() {
        return Err(Error::usage("no process ID specified"));
    }
    for word in operands {
        let sent = match process_id(&word) {
            Some(pid) => {
                signal::send(pid, args.signal.unwrap_or(libc::SIGTERM)).map_err(|it| cause(&it))
            }
            None => Err("invalid process id".into()),
        };
        if let Err(why) = sent {
            call.report(Error::new(format!("{}: {why}", quote(&word))));
        }
    }
    Ok(call.status())
}

fn list(call: &mut Call, words: &[OsString], is_table: bool) -> Result<Exit> {
    if words.is_empty() {
        for number in 1..=agentbox_sys::signal::LAST {
            match signal::name(number) {
                Some(name) if is_table => writeln!(call.out, "{number:2} {name}")?,
                Some(name) => writeln!(call.out, "{name}")?,
                None => {}
            }
        }
    }
    for word in words {
        // An exit status stands for the signal that caused it.
        let name = process_id(word).and_then(|number| signal::name(number % 128));
        match name.map_or_else(|| parse_signal(word).map(|number| number.to_string()), Ok) {
            Ok(answer) => writeln!(call.out, "{answer}")?,
            Err(error) => call.report(error),
        }
    }
    Ok(call.status())
}

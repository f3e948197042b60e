//! `tee`: copy standard input to standard output and to files.

use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsFd;

use agentbox_sys::signal::{self, Disposition};
use agentbox_tool::effects::Effects;
use agentbox_tool::input::Input;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::output::write_all;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Group, Result, Tool};

use crate::args::{self, set};

pub const TEE: Tool = super::destroyer("tee", run)
    .group(Group::Shellutils)
    .synopsis("Copy input to output and to files")
    .usage("tee [-a] [FILE]...")
    .effects(effects);

/// What is done about an output that fails.
#[derive(Clone, Copy, PartialEq)]
struct OnError {
    exits: bool,
    excuses_pipes: bool,
}

const MODES: [(&str, OnError); 4] = [
    ("warn", OnError { exits: false, excuses_pipes: false }),
    ("warn-nopipe", WARN_NOPIPE),
    ("exit", OnError { exits: true, excuses_pipes: false }),
    ("exit-nopipe", OnError { exits: true, excuses_pipes: true }),
];
const WARN_NOPIPE: OnError = OnError { exits: false, excuses_pipes: true };

#[derive(Default)]
struct Args {
    append: bool,
    ignore_interrupts: bool,
    on_error: Option<OnError>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a --append", "add to the files", |args| args.append = true),
    Opt::flag("-i --ignore-interrupts", "ignore SIGINT", |args| args.ignore_interrupts = true),
    Opt::flag("-p", "go on after a pipe is closed", |args| args.on_error = Some(WARN_NOPIPE)),
    Opt::optional("--output-error", "MODE", "warn[-nopipe] or exit[-nopipe]", |args, mode| {
        let choose = |mode: OsString| options::choose("--output-error", &mode, &MODES);
        set(&mut args.on_error, mode.map_or(Ok(WARN_NOPIPE), choose)?)
    }),
];

fn effects(_: &str, words: &[OsString]) -> Option<Effects> {
    let scan = options::scan(OPTIONS, words)?;
    let has_files = !scan.operands.is_empty();
    Some(Effects::READS.writes_if(has_files).destroys_if(has_files && !scan.has("-a")))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, OPTIONS)?;
    if args.ignore_interrupts {
        signal::set(libc::SIGINT, Disposition::Ignore);
    }
    if args.on_error.is_some() {
        signal::set(libc::SIGPIPE, Disposition::Ignore);
    }
    let on_error = args.on_error.unwrap_or(WARN_NOPIPE);
    let fail = |call: &mut Call, name: &OsString, error: std::io::Error| {
        let failure = Error::io(shell_word(name), &error);
        match error.kind() {
            ErrorKind::BrokenPipe if on_error.excuses_pipes => {}
            _ if on_error.exits => return Err(failure),
            _ => call.report(failure),
        }
        Ok(())
    };
    let mut outputs = vec![("standard output".into(), None)];
    let mut opening = File::options();
    opening.create(true).write(true).append(args.append).truncate(!args.append);
    for name in names {
        match opening.open(&name) {
            Ok(file) => outputs.push((name, Some(file))),
            Err(error) => fail(call, &name, error)?,
        }
    }
    let mut block = Vec::new();
    let read = |block: &mut _| super::read_more(Input::stdin(), block);
    while !outputs.is_empty() && read(&mut block).map_err(|it| Error::io("read error", &it))? > 0 {
        for (name, file) in std::mem::take(&mut outputs) {
            match write_all(file.as_ref().map_or(rustix::stdio::stdout(), File::as_fd), &block) {
                Ok(()) => outputs.push((name, file)),
                Err(error) => fail(call, &name, error)?,
            }
        }
        block.clear();
    }
    Ok(call.status())
}

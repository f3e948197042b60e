//! `env`: print the environment, or run a command in a changed one.

use std::ffi::{OsStr, OsString, c_int};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_sys::signal::{self, Disposition};
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::output::write_stderr;
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::{cause, quote, shell_quote};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, defaults};

use super::{signals, split_string};

pub const ENV: Tool = Tool::new("env", run)
    .synopsis("Print the environment or run a command in one")
    .usage("env [-i] [-u NAME] [NAME=VALUE]... [COMMAND [ARG]...]")
    .group(Group::Shellutils)
    .caps(&[Cap::SpawnsProcesses])
    .fails_with(super::CANNOT_START)
    .shows_environment();

#[derive(Clone, Copy)]
enum Handling {
    Block,
    Ignore,
    /// Unblocks it too.
    Reset,
}

#[derive(Default)]
struct Args {
    empty: bool,
    null: bool,
    list_signals: bool,
    debug: bool,
    unset: Vec<OsString>,
    dir: Option<OsString>,
    arg0: Option<OsString>,
    /// The words of `-S`, which go before the operands and are parsed in their turn.
    split: Vec<OsString>,
    signals: Vec<(c_int, Handling)>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-i --ignore-environment", "start with an empty environment", |args| {
        args.empty = true
    }),
    Opt::flag("-0 --null", "end each entry with NUL", |args| args.null = true),
    Opt::value("-u --unset", "NAME", "remove a variable", |args, name| {
        args.unset.push(name);
        Ok(())
    }),
    Opt::value("-C --chdir", "DIR", "run the command in DIR", |args, dir| {
        args.dir = Some(dir);
        Ok(())
    }),
    Opt::value("-a --argv0", "ARG", "give the command ARG as its name", |args, arg0| {
        args.arg0 = Some(arg0);
        Ok(())
    }),
    Opt::value("-S --split-string", "TEXT", "split TEXT into arguments", |args, text| {
        split_string::split(text.as_bytes(), |name| std::env::var_os(name))
            .map(|words| args.split.extend(words))
    }),
    Opt::optional("--block-signal", "SIGS", "block signals", |args, list| {
        args.handle(list, Handling::Block)
    }),
    Opt::optional("--default-signal", "SIGS", "reset signals", |args, list| {
        args.handle(list, Handling::Reset)
    }),
    Opt::optional("--ignore-signal", "SIGS", "ignore signals", |args, list| {
        args.handle(list, Handling::Ignore)
    }),
    Opt::flag("-v --debug", "say on stderr what is done", |args| args.debug = true),
    Opt::flag("--list-signal-handling", "list blocked and ignored signals", |args| {
        args.list_signals = true
    }),
];

impl Args {
    fn handle(&mut self, list: Option<OsString>, handling: Handling) -> Result<()> {
        let Some(list) = list else {
            let all = (1..32).filter(|signal| ![libc::SIGKILL, libc::SIGSTOP].contains(signal));
            self.signals.extend(all.map(|signal| (signal, handling)));
            return Ok(());
        };
        for name in list.to_string_lossy().split(',').filter(|name| !name.is_empty()) {
            self.signals.push((signals::parse(name)?, handling));
        }
        Ok(())
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, mut operands) = parse(call)?;
    let assignments = operands.iter().take_while(|word| word.as_bytes().contains(&b'=')).count();
    let argv = operands.split_off(assignments);
    if args.debug {
        write_stderr(steps(&args, &operands, &argv).as_bytes());
    }
    let environment = changed_environment(&args, operands)?;
    let Some(word) = argv.first().cloned() else {
        if args.dir.is_some() {
            return Err(Error::usage("must specify command with --chdir (-C)"));
        }
        for entry in environment {
            call.out.write_all(entry.as_bytes())?;
            call.out.write_all(if args.null { b"\0" } else { b"\n" })?;
        }
        return Ok(Exit::SUCCESS);
    };
    if args.null {
        return Err(Error::usage("cannot specify --null (-0) with command"));
    }
    handle_signals(&args)?;
    if let Some(dir) = &args.dir {
        std::env::set_current_dir(dir).map_err(|error| {
            Error::new(format!(
                "cannot change directory to {}: {}",
                shell_quote(dir),
                cause(&error)
            ))
        })?;
    }
    let mut command = Subprocess::new(argv).environment(environment);
    if let Some(arg0) = args.arg0 {
        command = command.arg0(arg0);
    }
    command.authorize().map_err(|error| error.about(quote(word)))?.exec()
}

fn steps(args: &Args, assignments: &[OsString], argv: &[OsString]) -> String {
    let mut lines = Vec::from_iter(args.empty.then(|| "cleaning environ\n".to_owned()));
    lines.extend(
        args.unset
            .iter()
            .filter(|_| !args.empty)
            .map(|name| format!("unset:    {}\n", name.display())),
    );
    lines.extend(assignments.iter().map(|entry| format!("setenv:   {}\n", entry.display())));
    lines.extend(args.dir.iter().map(|dir| format!("chdir:    {}\n", shell_quote(dir))));
    lines.extend(argv.first().map(|word| format!("executing: {}\n", word.display())));
    lines.extend(
        argv.iter().enumerate().map(|(at, word)| format!("   arg[{at}]= {}\n", quote(word))),
    );
    lines.concat()
}

fn parse(call: &mut Call) -> Result<(Args, Vec<OsString>)> {
    /// A variable that holds `-S${ITSELF}` would otherwise be split for ever.
    const MOST_SPLITS: usize = 100;
    let parser = Parser::new(OPTIONS).stop_at_operand();
    let (mut args, mut operands) = parser.parse(call)?;
    for _ in 0..MOST_SPLITS {
        if args.split.is_empty() {
            if operands.first().is_some_and(|word| word == "-") {
                operands.remove(0);
                args.empty = true;
            }
            return Ok((args, operands));
        }
        let words = [std::mem::take(&mut args.split), operands].concat();
        operands = parser.parse_into(call, words, &mut args)?;
    }
    Err(Error::new(format!("-S is nested more than {MOST_SPLITS} deep")))
}

fn changed_environment(args: &Args, assignments: Vec<OsString>) -> Result<Vec<OsString>> {
    fn name(entry: &OsStr) -> &[u8] {
        entry.as_bytes().split(|&byte| byte == b'=').next().unwrap_or_default()
    }
    if let Some(bad) =
        args.unset.iter().find(|word| word.is_empty() || word.as_bytes().contains(&b'='))
    {
        return Err(Error::new(format!("cannot unset {}: Invalid argument", quote(bad))));
    }
    let is_removed = |name: &OsStr| args.empty || args.unset.iter().any(|unset| unset == name);
    defaults::forget(is_removed);
    let mut entries = agentbox_sys::environment::entries();
    entries.retain(|entry| !is_removed(OsStr::from_bytes(name(entry))));
    for assignment in assignments {
        match entries.iter_mut().find(|entry| name(entry) == name(&assignment)) {
            Some(entry) => *entry = assignment,
            None => entries.push(assignment),
        }
    }
    Ok(entries)
}

fn handle_signals(args: &Args) -> Result<()> {
    for &(signal, handling) in &args.signals {
        let is_set = match handling {
            Handling::Block => {
                signal::block(signal);
                true
            }
            Handling::Ignore => signal::set(signal, Disposition::Ignore),
            Handling::Reset => {
                signal::unblock(signal);
                signal::set(signal, Disposition::Default)
            }
        };
        if !is_set {
            return Err(Error::new(format!(
                "failed to set signal action for signal {signal}: Invalid argument"
            )));
        }
    }
    for signal in (1..32).filter(|_| args.list_signals) {
        let handling = match (signal::is_blocked(signal), signal::is_ignored(signal)) {
            (true, true) => "BLOCK,IGNORE",
            (true, false) => "BLOCK",
            (false, true) => "IGNORE",
            (false, false) => continue,
        };
        write_stderr(
            format!("{:<10} ({signal:2}): {handling}\n", signals::name(signal)).as_bytes(),
        );
    }
    Ok(())
}

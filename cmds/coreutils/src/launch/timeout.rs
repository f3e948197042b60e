//! `timeout`: run a command, and signal it if it runs too long.

use std::ffi::{OsStr, c_int};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use agentbox_sys::signal::{self, Disposition};
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use libc::{
    SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGTTIN, SIGTTOU,
};
use rustix::process::{
    DumpableBehavior, Pid, WaitOptions, set_dumpable_behavior, setpgid, waitpid,
};

use super::signals;

pub const TIMEOUT: Tool = Tool::new("timeout", run)
    .synopsis("Run a command with a time limit")
    .usage("timeout [-s SIGNAL] [-k TIME] TIME COMMAND [ARG]...")
    .group(Group::Shellutils)
    .caps(&[Cap::SpawnsProcesses])
    .fails_with(super::CANNOT_START);

const TIMED_OUT: Exit = Exit::new(124);
const WATCHED: [c_int; 6] = [SIGCHLD, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM];

#[derive(Default)]
struct Args {
    signal: Option<c_int>,
    kill_after: Option<Duration>,
    foreground: bool,
    preserve_status: bool,
    verbose: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-s --signal", "SIGNAL", "the signal to send (default TERM)", |args, name| {
        signals::parse(&name.to_string_lossy()).map(|signal| args.signal = Some(signal))
    }),
    Opt::value("-k --kill-after", "TIME", "send KILL this long after the signal", |args, time| {
        duration(&time).map(|time| args.kill_after = time)
    }),
    Opt::flag("-f --foreground", "signal the command alone, not its group", |args| {
        args.foreground = true
    }),
    Opt::flag("-p --preserve-status", "exit as the command did", |args| {
        args.preserve_status = true
    }),
    Opt::flag("-v --verbose", "report each signal sent", |args| args.verbose = true),
];

/// `None` is no limit.
fn duration(word: &OsStr) -> Result<Option<Duration>> {
    let seconds = crate::args::seconds(word)?;
    Ok(Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds > 0.0))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = Parser::new(OPTIONS).stop_at_operand().parse(call)?;
    let [limit, word, ..] = operands.as_slice() else { return Err(Error::usage("")) };
    let limit = duration(limit)?;
    let authorized = Subprocess::new(&operands[1..])
        .authorize()
        .map_err(|error| error.about(format_args!("failed to run command {}", quote(word))))?;
    if !args.foreground {
        // It fails only for a session leader, which has a group of its own already.
        let _ = setpgid(None, None);
    }
    for signal in WATCHED {
        signal::set(signal, Disposition::Default);
        signal::block(signal);
    }
    let Some(child) = agentbox_sys::process::fork()? else {
        for signal in WATCHED {
            signal::unblock(signal);
        }
        authorized.exec()
    };
    signal::set(SIGTTIN, Disposition::Ignore);
    signal::set(SIGTTOU, Disposition::Ignore);
    supervise(call, &args, word, child.id(), limit)
}

/// Ends as the command did, so that the caller sees the same signal, but with no core dump.
fn die_of(signal: c_int) {
    if set_dumpable_behavior(DumpableBehavior::NotDumpable).is_ok() {
        signal::set(signal, Disposition::Default);
        signal::unblock(signal);
        _ = signal::send(std::process::id() as i32, signal);
    }
}

fn supervise(
    call: &mut Call,
    args: &Args,
    word: &OsStr,
    child: i32,
    limit: Option<Duration>,
) -> Result<Exit> {
    let after = |time: Option<Duration>| Instant::now().checked_add(time?);
    let (mut deadline, mut due) = (after(limit), args.signal.unwrap_or(SIGTERM));
    let mut kill_after = args.kill_after;
    let mut timed_out = false;
    loop {
        if let Some((_, status)) =
            waitpid(Pid::from_raw(child), WaitOptions::NOHANG).map_err(io::Error::from)?
        {
            let status = ExitStatus::from_raw(status.as_raw());
            if let Some(signal) = status.signal().filter(|_| !timed_out) {
                die_of(signal);
            }
            let keeps_status =
                !timed_out || args.preserve_status || status.signal() == Some(SIGKILL);
            return Ok(if keeps_status { status.into() } else { TIMED_OUT });
        }
        let left = deadline
            .map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        let signal = match signal::take(&WATCHED, left) {
            Some(SIGCHLD) => continue,
            None if !left.is_zero() => continue,
            None | Some(SIGALRM) => {
                (timed_out, deadline) = (true, None);
                due
            }
            Some(received) => received,
        };
        if let Some(time) = kill_after.take() {
            (deadline, due) = (after(Some(time)), SIGKILL);
        }
        if args.verbose {
            call.warn(format!(
                "sending signal {} to command {}",
                signals::name(signal),
                quote(word)
            ));
        }
        _ = signal::send(child, signal);
        if !args.foreground {
            // This process is in the group too: its own copy of the signal is discarded.
            signal::set(signal, Disposition::Ignore);
            _ = signal::send(0, signal);
            signal::take(&[signal], Duration::ZERO);
            _ = signal::send(child, SIGCONT);
            _ = signal::send(0, SIGCONT);
        }
    }
}

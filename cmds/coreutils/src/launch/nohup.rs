//! `nohup`: run a command that a hang-up does not end.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use agentbox_sys::signal::{self, Disposition};
use agentbox_tool::options::Parser;
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::isatty;

pub const NOHUP: Tool = Tool::new("nohup", run)
    .synopsis("Run a command that ignores hang-ups")
    .usage("nohup COMMAND [ARG]...")
    .group(Group::Shellutils)
    .caps(&[Cap::SpawnsProcesses])
    .fails_with(super::CANNOT_START);

fn run(call: &mut Call) -> Result<Exit> {
    let ((), argv) = Parser::new(&[]).stop_at_operand().parse(call)?;
    let word = argv.first().cloned().ok_or_else(|| Error::usage("missing operand"))?;
    let mut notes = Vec::new();
    let mut command = Subprocess::new(argv);
    if isatty(stdin()) {
        notes.push("ignoring input".to_owned());
        command = command.stdin(File::create("/dev/null")?);
    }
    if isatty(stdout()) {
        let (file, path) = open_output()?;
        notes.push(format!("appending output to {}", shell_quote(path)));
        agentbox_sys::fd::redirect(file.as_fd(), 1)?;
    } else if isatty(stderr()) {
        notes.push("redirecting stderr to stdout".to_owned());
    }
    if isatty(stderr()) {
        command = command.stderr(stdout().try_clone_to_owned()?);
    }
    if !notes.is_empty() {
        call.warn(notes.join(" and "));
    }
    signal::set(libc::SIGHUP, Disposition::Ignore);
    Err(super::become_command(command, &word))
}

fn open_output() -> Result<(File, PathBuf)> {
    let open = |path: PathBuf| -> io::Result<_> {
        Ok((OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?, path))
    };
    let in_home =
        |error| open(PathBuf::from(std::env::var_os("HOME").ok_or(error)?).join("nohup.out"));
    open("nohup.out".into())
        .or_else(in_home)
        .map_err(|error| Error::io("failed to open 'nohup.out'", &error))
}

//! `mkfifo` and `mknod`: make named pipes and special files.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use agentbox_common::format::parse_integer;
use agentbox_common::mode::{ModeChange, set_umask};
use agentbox_tool::options::Opt;
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{CWD, FileType, Mode, makedev, mknodat};

use crate::args::{self, set};

pub const MKFIFO: Tool =
    super::writer("mkfifo", mkfifo).synopsis("Make named pipes").usage("mkfifo NAME...");

pub const MKNOD: Tool = super::writer("mknod", mknod)
    .synopsis("Make a special file")
    .usage("mknod NAME TYPE [MAJOR MINOR]");

const OPTIONS: &[Opt<Option<OsString>>] = &[
    Opt::value("-m --mode", "MODE", "give it MODE, as chmod reads it", set),
    args::default_context(),
    args::context(),
];

/// The mode to ask for. One that is given is not cut by the umask.
fn mode(given: Option<OsString>) -> Result<Mode> {
    let Some(given) = given else { return Ok(0o666.into()) };
    let change = ModeChange::parse(given.as_bytes()).ok_or_else(|| Error::new("invalid mode"))?;
    match change.apply(0o666, false, set_umask(0)) {
        mode @ ..=0o777 => Ok(mode.into()),
        _ => Err(Error::new("mode must specify only file permission bits")),
    }
}

fn mkfifo(call: &mut Call) -> Result<Exit> {
    let (given, names) = args::parse(call, OPTIONS)?;
    if names.is_empty() {
        return Err(args::missing_operand(&[]));
    }
    let mode = mode(given)?;
    for name in &names {
        if let Err(error) = mknodat(CWD, name, FileType::Fifo, mode, 0) {
            call.report(super::failure("cannot create fifo", name.as_ref())(error.into()));
        }
    }
    Ok(call.status())
}

fn mknod(call: &mut Call) -> Result<Exit> {
    let (given, operands) = args::parse(call, OPTIONS)?;
    let mode = mode(given)?;
    let letter = operands.get(1).and_then(|kind| kind.as_bytes().first());
    let explained = |error: Error, why: &str| Error::usage(format!("{error}\n{why}"));
    let (kind, device) = match (letter, &*operands) {
        (Some(b'p'), [_, _]) => (FileType::Fifo, 0),
        (Some(b'p'), [_, _, extra, _]) => {
            let why = "Fifos do not have major and minor device numbers.";
            return Err(explained(args::extra_operand(extra), why));
        }
        (Some(b'p'), [_, _, extra, ..]) | (_, [_, _, _, _, extra, ..]) => {
            return Err(args::extra_operand(extra));
        }
        (Some(b'b' | b'c' | b'u'), [_, _, major, minor]) => (
            if letter == Some(&b'b') { FileType::BlockDevice } else { FileType::CharacterDevice },
            makedev(device_number(major, "major")?, device_number(minor, "minor")?),
        ),
        (_, [_, kind, _, _]) => {
            return Err(Error::usage(format!("invalid device type {}", quote(kind))));
        }
        (_, [_, _]) => {
            let why = "Special files require major and minor device numbers.";
            return Err(explained(args::missing_operand(&operands), why));
        }
        _ => return Err(args::missing_operand(&operands)),
    };
    // The system call takes 32 bits, and would drop the rest.
    let made = match u32::try_from(device) {
        Ok(_) => mknodat(CWD, &operands[0], kind, mode, device),
        Err(_) => Err(rustix::io::Errno::INVAL),
    };
    made.map_err(|error| Error::io(shell_word(&operands[0]), &io::Error::from(error)))?;
    Ok(Exit::SUCCESS)
}

fn device_number(word: &OsStr, which: &str) -> Result<u32> {
    let (number, length, _) = parse_integer(word.as_bytes(), true);
    let number = u32::try_from(number).ok().filter(|_| length == word.len() && length > 0);
    number.ok_or_else(|| Error::new(format!("invalid {which} device number {}", quote(word))))
}

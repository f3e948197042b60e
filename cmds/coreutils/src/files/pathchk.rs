//! `pathchk`: check that names are valid or portable.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::{cause, shell_quote};
use agentbox_tool::{Call, Error, Exit, Group, Result, Tool};

use crate::args;

pub const PATHCHK: Tool = super::reader("pathchk", run)
    .synopsis("Check that names are valid or portable")
    .usage("pathchk [-p] NAME...")
    .group(Group::Shellutils);

#[derive(Default)]
struct Args {
    posix: bool,
    special: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-p", "check for any POSIX system, not this one", |args| args.posix = true),
    Opt::flag("-P", "refuse a component that starts with -", |args| args.special = true),
    Opt::flag("--portability", "both", |args| (args.posix, args.special) = (true, true)),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse_with(call, Parser::new(OPTIONS).stop_at_operand())?;
    if names.is_empty() {
        return Err(args::missing_operand(&names));
    }
    for name in names {
        if let Some(fault) = fault(&name, &args) {
            call.report(Error::new(format!("{}: {fault}", shell_quote(name))));
        }
    }
    Ok(call.status())
}

fn fault(name: &OsStr, args: &Args) -> Option<String> {
    let bytes = name.as_bytes();
    let components = || bytes.split(|&byte| byte == b'/');
    let is_portable = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
    let (longest, longest_component) = if args.posix { (255, 14) } else { (4095, 255) };
    if bytes.is_empty() {
        Some("empty file name".into())
    } else if args.special && components().any(|component| component.starts_with(b"-")) {
        Some("leading '-' in a component".into())
    } else if args.posix && !bytes.iter().all(is_portable) {
        Some("nonportable character".into())
    } else if bytes.len() > longest {
        Some(format!("longer than {longest} bytes"))
    } else if components().any(|component| component.len() > longest_component) {
        Some(format!("a component is longer than {longest_component} bytes"))
    } else if args.posix {
        None
    } else {
        let error = std::fs::symlink_metadata(name).err()?;
        (error.kind() != ErrorKind::NotFound).then(|| cause(&error))
    }
}

//! `mkdir`, without a mode.

use std::ffi::OsStr;
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::options::Opt;
use agentbox_tool::text::{quote, shell_quote};
use agentbox_tool::{Call, Error, Exit, Result};

use super::without_trailing_slashes;
use crate::uutils::{Uutil, parse_common};

#[derive(Default)]
struct Args {
    parents: bool,
    verbose: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-p --parents", "", |args| args.parents = true),
    Opt::flag("-v --verbose", "", |args| args.verbose = true),
];

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let Some((args, names)) = parse_common(call, OPTIONS) else { return uutil.run(call) };
    if names.is_empty() {
        return Err(Error::usage("missing operand"));
    }
    for name in names {
        if let Err(error) = make(call, &args, name.as_bytes()) {
            call.report(error);
        }
    }
    Ok(call.status())
}

fn make(call: &mut Call, args: &Args, name: &[u8]) -> Result<()> {
    let parents = memchr::memchr_iter(b'/', without_trailing_slashes(name));
    for end in parents.filter(|&end| args.parents && end > 0).chain([name.len()]) {
        let dir = Path::new(OsStr::from_bytes(&name[..end]));
        let error = match std::fs::create_dir(dir) {
            Ok(()) if args.verbose => {
                writeln!(call.out, "mkdir: created directory {}", shell_quote(dir))?;
                continue;
            }
            Ok(()) => continue,
            Err(_) if args.parents && dir.is_dir() => continue,
            Err(error)
                if end < name.len() && error.kind() == ErrorKind::AlreadyExists && dir.exists() =>
            {
                std::io::Error::from_raw_os_error(libc::ENOTDIR)
            }
            Err(error) => error,
        };
        return Err(Error::io(format!("cannot create directory {}", quote(dir)), &error));
    }
    Ok(())
}

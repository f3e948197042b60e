//! `mv`, where one `rename` does it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Exit, Result};
use rustix::fs::{CWD, RenameFlags, rename, renameat_with};
use rustix::io::Errno;

use super::identity;
use super::target::Target;
use crate::uutils::{Uutil, parse_common};

#[derive(Default)]
struct Args {
    force: bool,
    verbose: bool,
    target: Target,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-f --force", "", |args| args.force = true),
    Opt::flag("-v --verbose", "", |args| args.verbose = true),
    Opt::value("-t --target-directory", "", "", |args, dir| {
        args.target.choose(Target::Directory(dir))
    }),
];

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let Some((args, operands)) = parse_common(call, OPTIONS) else { return uutil.run(call) };
    let pairs = args.target.pairs(&operands)?;
    // uutils must see all of the sources to keep one from replacing another.
    if pairs.iter().map(|(_, name)| name).collect::<HashSet<_>>().len() < pairs.len() {
        return uutil.run(call);
    }
    let mut left = Vec::new();
    for (source, name) in &pairs {
        let (from, to) = (shell_quote(source), shell_quote(name));
        match move_one(&args, source, name) {
            Ok(()) if args.verbose => writeln!(call.out, "renamed {from} -> {to}")?,
            Ok(()) => {}
            Err(Errno::EXIST | Errno::XDEV | Errno::INVAL | Errno::NOSYS) => {
                left.push(source.into())
            }
            Err(error) => call.report(match source.symlink_metadata() {
                Ok(_) => Error::io(format!("cannot move {from} to {to}"), &io::Error::from(error)),
                Err(error) => Error::io(format!("cannot stat {from}"), &error),
            }),
        }
    }
    if left.is_empty() {
        return Ok(call.status());
    }
    call.out.flush()?;
    let flags = [args.force.then_some("-f"), args.verbose.then_some("-v"), Some("--")];
    let last = if let Target::Directory(dir) = &args.target { Some(dir) } else { operands.last() };
    let words = flags.into_iter().flatten().map(OsString::from).chain(left).chain(last.cloned());
    Ok(uutil.run_with(call, words.collect())?.max(call.status()))
}

/// Replaces only a regular file, with another, and where no question could be due.
fn move_one(args: &Args, source: &Path, name: &Path) -> rustix::io::Result<()> {
    let result = renameat_with(CWD, source, CWD, name, RenameFlags::NOREPLACE);
    if result == Err(Errno::EXIST)
        && let (Ok(new), Ok(old)) = (source.symlink_metadata(), name.symlink_metadata())
    {
        if new.is_dir() && !old.is_dir() {
            return Err(Errno::NOTDIR);
        }
        let may_ask = !args.force && rustix::termios::isatty(rustix::stdio::stdin());
        if new.is_file() && old.is_file() && identity(&new) != identity(&old) && !may_ask {
            return rename(source, name);
        }
    }
    result
}

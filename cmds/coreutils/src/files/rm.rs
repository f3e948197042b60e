//! `rm -v`, which names each file as it was given. uutils tidies the names.

use std::ffi::OsStr;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Exit, Result};
use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, openat, unlinkat};
use rustix::io::Errno;

use super::{identity, last_component, without_trailing_slashes};
use crate::uutils::{Uutil, parse_common};

#[derive(Default)]
struct Args {
    force: bool,
    recursive: bool,
    verbose: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-f --force", "", |args| args.force = true),
    Opt::flag("-r -R --recursive", "", |args| args.recursive = true),
    Opt::flag("-v --verbose", "", |args| args.verbose = true),
];

/// Bounds the depth of the recursion.
const LONGEST_PATH: usize = libc::PATH_MAX as usize;

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let find = |name: &OsStr| std::fs::metadata(name).ok().as_ref().map(identity);
    // uutils has the refusals, the questions, and the rules for a slash after a link.
    let is_guarded = |name: &OsStr| {
        let bare = OsStr::from_bytes(without_trailing_slashes(name.as_bytes()));
        matches!(last_component(name.as_bytes()), b"." | b"..")
            || find(name) == find("/".as_ref())
            || (bare != name && Path::new(bare).is_symlink())
    };
    let Some((args, names)) = parse_common(call, OPTIONS).filter(|(args, names)| {
        args.verbose
            && (args.force || !rustix::termios::isatty(rustix::stdio::stdin()))
            && !names.is_empty()
            && !names.iter().any(|name| is_guarded(name))
    }) else {
        return uutil.run(call);
    };
    for name in names {
        remove(call, &args, CWD, name.as_bytes(), Path::new(&name))?;
    }
    Ok(call.status())
}

/// Removes the source of a move, once its copy is whole.
pub fn remove_tree(call: &mut Call, path: &Path, verbose: bool) -> Result<()> {
    let args = Args { force: false, recursive: true, verbose };
    remove(call, &args, CWD, path.as_os_str().as_bytes(), path).map(drop)
}

/// Returns whether the file is gone. Each step starts from an open directory and follows no link.
fn remove(
    call: &mut Call,
    args: &Args,
    parent: BorrowedFd<'_>,
    name: &[u8],
    path: &Path,
) -> Result<bool> {
    let (mut outcome, mut kind) = (unlinkat(parent, name, AtFlags::empty()), "");
    if outcome == Err(Errno::ISDIR) && path.as_os_str().len() > LONGEST_PATH {
        outcome = Err(Errno::NAMETOOLONG);
    }
    // A directory that may not itself be removed is still emptied.
    if args.recursive && matches!(outcome, Err(Errno::ISDIR | Errno::ACCESS | Errno::PERM)) {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        match openat(parent, name, flags, Mode::empty()) {
            Ok(dir) if !empty(call, args, dir.as_fd(), path)? => return Ok(false),
            Err(Errno::NOTDIR | Errno::LOOP) => {}
            opened => {
                kind = "directory ";
                outcome = unlinkat(parent, name, AtFlags::REMOVEDIR)
                    .map_err(|error| opened.err().unwrap_or(error));
            }
        }
    }
    match outcome {
        Ok(()) if args.verbose => writeln!(call.out, "removed {kind}{}", shell_quote(path))?,
        Ok(()) => {}
        Err(Errno::NOENT | Errno::NOTDIR) if args.force => {}
        Err(error) => {
            call.report(Error::io(format!("cannot remove {}", shell_quote(path)), &error.into()));
            return Ok(false);
        }
    }
    Ok(true)
}

fn empty(call: &mut Call, args: &Args, dir: BorrowedFd<'_>, path: &Path) -> Result<bool> {
    let entries: Vec<_> = Dir::read_from(dir)
        .and_then(Iterator::collect)
        .map_err(|error| Error::io(format!("cannot read {}", shell_quote(path)), &error.into()))?;
    let mut is_empty = true;
    for name in entries.iter().map(|entry| entry.file_name().to_bytes()) {
        if !matches!(name, b"." | b"..") {
            is_empty &= remove(call, args, dir, name, &path.join(OsStr::from_bytes(name)))?;
        }
    }
    Ok(is_empty)
}

//! `rmdir`: remove empty directories.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use libc::{EACCES, EBUSY, EEXIST, ENOTDIR, ENOTEMPTY, EPERM, EROFS};

use super::{failure, without_trailing_slashes};
use crate::args;

pub const RMDIR: Tool =
    super::destroyer("rmdir", run).synopsis("Remove empty directories").usage("rmdir [-p] DIR...");

#[derive(Default)]
struct Args {
    parents: bool,
    spares_full: bool,
    verbose: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-p --parents --path", "then remove each parent that is named", |args| {
        args.parents = true
    }),
    Opt::flag("--ignore-fail-on-non-empty", "one that is not empty is no error", |args| {
        args.spares_full = true
    }),
    Opt::flag("-v --verbose", "name each directory", |args| args.verbose = true),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, OPTIONS)?;
    if names.is_empty() {
        return Err(args::missing_operand(&[]));
    }
    for name in &names {
        let chain =
            std::iter::successors(Some(name.as_bytes()), |it| parent(it).filter(|_| args.parents));
        for (depth, dir) in chain.map(|dir| Path::new(OsStr::from_bytes(dir))).enumerate() {
            if args.verbose {
                writeln!(call.out, "rmdir: removing directory, {}", shell_quote(dir))?;
            }
            let Err(error) = std::fs::remove_dir(dir) else { continue };
            if !(args.spares_full && is_full(dir, &error)) {
                call.report(describe(dir, error, depth > 0));
            }
            break;
        }
    }
    Ok(call.status())
}

fn parent(name: &[u8]) -> Option<&[u8]> {
    let name = without_trailing_slashes(name);
    let slash = memchr::memrchr(b'/', name).filter(|_| name != b"/")?;
    Some(without_trailing_slashes(&name[..=slash]))
}

fn is_full(dir: &Path, error: &io::Error) -> bool {
    match error.raw_os_error() {
        Some(ENOTEMPTY | EEXIST) => true,
        Some(EACCES | EPERM | EROFS | EBUSY) => {
            dir.read_dir().is_ok_and(|mut it| it.next().is_some())
        }
        _ => false,
    }
}

fn describe(dir: &Path, error: io::Error, is_parent: bool) -> Error {
    let bare = Path::new(OsStr::from_bytes(without_trailing_slashes(dir.as_os_str().as_bytes())));
    let is_link = || bare.as_os_str() != dir.as_os_str() && bare.is_symlink() && !bare.is_file();
    match error.raw_os_error() {
        Some(ENOTDIR) if is_link() => {
            Error::new(format!("failed to remove {}: Symbolic link not followed", shell_quote(dir)))
        }
        code if is_parent && code != Some(ENOTDIR) => {
            failure("failed to remove directory", dir)(error)
        }
        _ => failure("failed to remove", dir)(error),
    }
}

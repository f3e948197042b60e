//! `realpath` and `readlink`, and the resolving of paths behind them.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::io::Errno;

use crate::args::{self, set};

pub const REALPATH: Tool = super::reader("realpath", realpath)
    .synopsis("Print resolved absolute paths")
    .usage("realpath [--relative-to=DIR] FILE...");

pub const READLINK: Tool = super::reader("readlink", readlink)
    .synopsis("Print where links lead")
    .usage("readlink [-f] FILE...");

/// Which components of a path must exist.
#[derive(Clone, Copy, PartialEq)]
pub enum Existence {
    All,
    AllButLast,
    None,
}

/// A path that needs more links than this followed is taken to go round for ever.
const MOST_LINKS: usize = 1000;

/// The absolute path with no `.` or `..` in it, and if it `follows` no link.
pub fn canonicalize(path: &Path, existence: Existence, follows: bool) -> io::Result<PathBuf> {
    let backwards = |path: &Path| -> Vec<Vec<u8>> {
        path.as_os_str().as_bytes().rsplit(|&byte| byte == b'/').map(Vec::from).collect()
    };
    if path.as_os_str().is_empty() {
        return Err(Errno::NOENT.into());
    }
    let mut reached = if path.is_absolute() { "/".into() } else { std::env::current_dir()? };
    let (mut ahead, mut links, mut seen) = (backwards(path), 0, HashSet::new());
    while let Some(part) = ahead.pop() {
        match &*part {
            b"" | b"." => continue,
            b".." => {
                reached.pop();
                continue;
            }
            name => reached.push(OsStr::from_bytes(name)),
        }
        let link = follows.then(|| reached.read_link());
        if let Some(Ok(target)) = &link {
            links += 1;
            if links < MOST_LINKS && seen.insert((reached.clone(), ahead.len())) {
                reached.pop();
                reached.extend(target.is_absolute().then_some("/"));
                ahead.extend(backwards(target));
            } else if existence != Existence::None {
                return Err(Errno::LOOP.into());
            }
            continue;
        }
        let next = ahead.iter().rfind(|part| !matches!(&***part, b"" | b"."));
        let checked = match link {
            _ if existence == Existence::None => Ok(()),
            _ if !ahead.is_empty() && next.is_none_or(|next| next == b"..") => {
                reached.join(".").metadata().map(drop)
            }
            Some(Err(error)) if error.raw_os_error() != Some(libc::EINVAL) => Err(error),
            None if ahead.is_empty() => reached.metadata().map(drop),
            _ => Ok(()),
        };
        let may_lack = existence == Existence::AllButLast && ahead.iter().all(Vec::is_empty);
        match checked {
            Err(error) if may_lack && error.kind() == io::ErrorKind::NotFound => {}
            checked => checked?,
        }
    }
    Ok(reached)
}

/// The way from `dir` to `path`, both of which are canonical.
pub fn relative(path: &Path, dir: &Path) -> PathBuf {
    let shared = path.iter().zip(dir).take_while(|(a, b)| a == b).count();
    let up = dir.iter().skip(shared).map(|_| OsStr::new(".."));
    let way: PathBuf = up.chain(path.iter().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Links {
    #[default]
    Physical,
    Logical,
    Kept,
}

#[derive(Default)]
struct Args {
    existence: Option<Existence>,
    links: Links,
    quiet: Option<bool>,
    relative_to: Option<OsString>,
    base: Option<OsString>,
    no_newline: bool,
    zero: bool,
}

const EXISTING: Opt<Args> =
    Opt::flag("-e --canonicalize-existing", "every component must exist", |args| {
        args.existence = Some(Existence::All)
    });
const MISSING: Opt<Args> =
    Opt::flag("-m --canonicalize-missing", "no component need exist", |args| {
        args.existence = Some(Existence::None)
    });
const ZERO: Opt<Args> = Opt::flag("-z --zero", "end each name with NUL", |args| args.zero = true);

const REALPATH_OPTIONS: &[Opt<Args>] = &[
    EXISTING,
    MISSING,
    Opt::flag("-E --canonicalize", "all but the last must exist (default)", |args| {
        args.existence = None
    }),
    Opt::flag("-L --logical", "resolve .. before links", |args| args.links = Links::Logical),
    Opt::flag("-P --physical", "resolve links as they come (default)", |args| {
        args.links = Links::Physical
    }),
    Opt::flag("-s --strip --no-symlinks", "resolve no links", |args| args.links = Links::Kept),
    Opt::flag("-q --quiet", "print no errors", |args| args.quiet = Some(true)),
    Opt::value("--relative-to", "DIR", "print the way from DIR", |args, dir| {
        set(&mut args.relative_to, dir)
    }),
    Opt::value("--relative-base", "DIR", "the same, only for paths below DIR", |args, dir| {
        set(&mut args.base, dir)
    }),
    ZERO,
];

const READLINK_OPTIONS: &[Opt<Args>] = &[
    Opt::flag(
        "-f --canonicalize",
        "follow every link; all but the last component must exist",
        |args| args.existence = Some(Existence::AllButLast),
    ),
    EXISTING,
    MISSING,
    Opt::flag("-n --no-newline", "print no newline", |args| args.no_newline = true),
    Opt::flag("-q -s --quiet --silent", "print no errors (default)", |args| {
        args.quiet = Some(true)
    }),
    Opt::flag("-v --verbose", "print errors", |args| args.quiet = Some(false)),
    ZERO,
];

impl Args {
    fn print_each(
        &self,
        call: &mut Call,
        names: &[OsString],
        find: impl Fn(&Path) -> io::Result<PathBuf>,
    ) -> Result<Exit> {
        if names.is_empty() {
            return Err(args::missing_operand(&[]));
        }
        let end: &[u8] = if self.zero { b"\0" } else { b"\n" };
        let end = if self.no_newline { &[] } else { end };
        for name in names {
            match find(name.as_ref()) {
                Ok(path) => call.out.write_all(&[path.as_os_str().as_bytes(), end].concat())?,
                Err(_) if self.quiet == Some(true) => call.report(Error::silent(1)),
                Err(error) => call.report(Error::io(shell_word(name), &error)),
            }
        }
        Ok(call.status())
    }
}

fn realpath(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, REALPATH_OPTIONS)?;
    let existence = args.existence.unwrap_or(Existence::AllButLast);
    let resolve = |path: &Path| {
        let path = canonicalize(path, existence, args.links == Links::Physical)?;
        if args.links == Links::Logical { canonicalize(&path, existence, true) } else { Ok(path) }
    };
    let directory = |name: &OsString| {
        let dir = resolve(name.as_ref()).and_then(|dir| match existence {
            Existence::All if !dir.is_dir() => Err(Errno::NOTDIR.into()),
            _ => Ok(dir),
        });
        dir.map_err(|error| Error::io(shell_word(name), &error))
    };
    let base = args.base.as_ref().map(directory).transpose()?;
    let from = args.relative_to.as_ref().map(directory).transpose()?.or(base.clone());
    let is_below_base = |path: &Path| base.as_ref().is_none_or(|base| path.starts_with(base));
    args.print_each(call, &names, |name| {
        let path = resolve(name)?;
        let from = from.as_ref().filter(|from| is_below_base(from) && is_below_base(&path));
        Ok(from.map(|from| relative(&path, from)).unwrap_or(path))
    })
}

fn readlink(call: &mut Call) -> Result<Exit> {
    let (mut args, names) = args::parse(call, READLINK_OPTIONS)?;
    args.quiet.get_or_insert(true);
    if args.no_newline && names.len() > 1 {
        call.warn("ignoring --no-newline with multiple arguments");
        args.no_newline = false;
    }
    args.print_each(call, &names, |name| match args.existence {
        Some(existence) => canonicalize(name, existence, true),
        None => name.read_link(),
    })
}

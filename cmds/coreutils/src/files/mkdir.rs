//! `mkdir`: make directories.

use std::ffi::{OsStr, OsString};
use std::fs::DirBuilder;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use agentbox_common::mode::{ModeChange, set_umask};
use agentbox_tool::options::Opt;
use agentbox_tool::text::{quote, shell_quote};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::without_trailing_slashes;
use crate::args::{self, set};

pub const MKDIR: Tool =
    super::writer("mkdir", run).synopsis("Make directories").usage("mkdir [-p] DIR...");

#[derive(Default)]
struct Args {
    parents: bool,
    mode: Option<OsString>,
    verbose: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-p --parents", "make missing parents; an existing one is no error", |args| {
        args.parents = true
    }),
    Opt::value("-m --mode", "MODE", "give it MODE, as chmod reads it", |args, mode| {
        set(&mut args.mode, mode)
    }),
    Opt::flag("-v --verbose", "name each directory made", |args| args.verbose = true),
    args::default_context(),
    args::context(),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, OPTIONS)?;
    if names.is_empty() {
        return Err(args::missing_operand(&[]));
    }
    let parse = |mode: &std::ffi::OsStr| {
        ModeChange::parse(mode.as_encoded_bytes())
            .ok_or_else(|| Error::new(format!("invalid mode {}", quote(mode))))
    };
    let change = args.mode.as_deref().map(parse).transpose()?;
    let maker = Maker {
        verbose: args.verbose.then_some("created directory"),
        umask: agentbox_common::mode::umask(),
    };
    for name in names.iter().map(Path::new) {
        maker
            .make_operand(call, name, args.parents, change.as_ref())
            .unwrap_or_else(|error| call.report(error));
    }
    Ok(call.status())
}

pub struct Maker {
    /// What is said of each new directory.
    pub verbose: Option<&'static str>,
    pub umask: u32,
}

impl Maker {
    fn make_operand(
        &self,
        call: &mut Call,
        dir: &Path,
        parents: bool,
        change: Option<&ModeChange>,
    ) -> Result<()> {
        if parents {
            self.make_parents(call, dir)?;
        }
        let mode = change.map_or(0o777, |change| change.apply(0o777, true, self.umask));
        set_umask(if change.is_some() { 0 } else { self.umask });
        let is_new = self.make(call, dir, mode, parents).map_err(|error| unmade(dir, &error))?;
        let Some(change) = change.filter(|_| is_new) else { return Ok(()) };
        // The kernel ignores the set-ID bits of the mode, and may add one from the parent.
        let settle = || {
            let made = rustix::fs::stat(dir)?.st_mode & 0o7777;
            let wanted = change.apply(made & 0o2000 | 0o777, true, self.umask);
            if made == wanted { Ok(()) } else { rustix::fs::chmod(dir, wanted.into()) }
        };
        settle().map_err(|error| super::failure("cannot set permissions of", dir)(error.into()))
    }

    /// Makes the directories above `path`. Whatever the umask, their owner can fill them.
    pub fn make_parents(&self, call: &mut Call, path: &Path) -> Result<()> {
        set_umask(self.umask & !0o300);
        let name = without_trailing_slashes(path.as_os_str().as_bytes());
        for end in memchr::memchr_iter(b'/', name).filter(|&end| end > 0) {
            let dir = Path::new(OsStr::from_bytes(&name[..end]));
            self.make(call, dir, 0o777, true).map_err(|error| match error.kind() {
                ErrorKind::AlreadyExists if dir.exists() => {
                    unmade(dir, &io::Error::from_raw_os_error(libc::ENOTDIR))
                }
                _ => unmade(dir, &error),
            })?;
        }
        Ok(())
    }

    /// Whether the directory is new.
    pub fn make(
        &self,
        call: &mut Call,
        dir: &Path,
        mode: u32,
        may_exist: bool,
    ) -> io::Result<bool> {
        match DirBuilder::new().mode(mode).create(dir) {
            Err(_) if may_exist && dir.is_dir() => return Ok(false),
            made => made?,
        }
        if let Some(words) = self.verbose {
            let name = call.name();
            writeln!(call.out, "{name}: {words} {}", shell_quote(dir))?;
        }
        Ok(true)
    }
}

pub fn unmade(dir: &Path, error: &io::Error) -> Error {
    Error::io(format!("cannot create directory {}", quote(dir)), error)
}

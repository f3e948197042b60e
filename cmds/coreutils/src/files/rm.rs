//! `rm`: remove files and directories.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_common::batch::{self, StepAction};
use agentbox_common::walk::{Course, Entry, Visitor, walk};
use agentbox_tool::options::{Opt, choose};
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool, input};
use rustix::fs::{Access, AtFlags, FileType, Stat, accessat, unlinkat};
use rustix::io::Errno;

use super::clobber::confirm;
use super::{cells, last_component};
use crate::args;

pub const RM: Tool =
    super::destroyer("rm", run).synopsis("Remove files and directories").usage("rm [-rf] FILE...");

#[derive(Clone, Copy, Default, PartialEq)]
enum Asking {
    Never,
    /// About files that cannot be written, on a terminal.
    #[default]
    Protected,
    /// As `Protected`, and once before a large removal.
    Once,
    Always,
}

#[derive(Default)]
struct Args {
    force: bool,
    asking: Asking,
    recursive: bool,
    empty_directories: bool,
    one_file_system: bool,
    allows_root: bool,
    keeps_mount_points: bool,
    verbose: bool,
    as_on_terminal: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-f --force", "never ask, and ignore missing files", |args| {
        (args.force, args.asking) = (true, Asking::Never)
    }),
    Opt::flag("-r -R --recursive", "remove directories and what they hold", |args| {
        args.recursive = true
    }),
    Opt::flag("-d --dir", "remove empty directories", |args| args.empty_directories = true),
    Opt::flag("-i", "ask about each file", |args| args.ask(Asking::Always)),
    Opt::flag("-I", "ask once, for -r or more than three files", |args| args.ask(Asking::Once)),
    Opt::optional("--interactive", "WHEN", "ask never, once or always", |args, when| {
        let (never, always) = (Asking::Never, Asking::Always);
        let whens = [
            ("never", never),
            ("no", never),
            ("none", never),
            ("once", Asking::Once),
            ("always", always),
            ("yes", always),
        ];
        let when = when.map_or(Ok(always), |when| choose("--interactive", &when, &whens));
        when.map(|when| args.ask(when))
    }),
    Opt::flag("--one-file-system", "stay on each operand's file system", |args| {
        args.one_file_system = true
    }),
    Opt::optional(
        "--preserve-root",
        "all",
        "refuse / (default), or any mount point",
        |args, all| {
            args.allows_root = false;
            let all = all.map(|all| choose("--preserve-root", &all, &[("all", ())])).transpose();
            all.map(|all| args.keeps_mount_points |= all.is_some())
        },
    ),
    Opt::flag("--no-preserve-root", "do not refuse /", |args| args.allows_root = true),
    Opt::flag("-v --verbose", "name each file removed", |args| args.verbose = true),
    args::progress(),
    Opt::flag("---presume-input-tty", "", |args| args.as_on_terminal = true),
];

impl Args {
    fn ask(&mut self, asking: Asking) {
        self.asking = asking;
        self.force &= asking == Asking::Never;
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, names) = args::parse(call, OPTIONS)?;
    if args.allows_root && !call.args().contains(&"--no-preserve-root".into()) {
        return Err(Error::new("you may not abbreviate the --no-preserve-root option"));
    }
    if names.is_empty() && !args.force {
        return Err(args::missing_operand(&[]));
    }
    if args.asking == Asking::Once && (args.recursive || names.len() > 3) {
        let plural = if names.len() == 1 { "" } else { "s" };
        let how = if args.recursive { " recursively" } else { "" };
        let question = format!("rm: remove {} argument{plural}{how}? ", names.len());
        if !input::confirm(question.as_bytes(), call.stdin()) {
            return Ok(Exit::SUCCESS);
        }
    }
    if matches!(args.asking, Asking::Protected | Asking::Once)
        && !(args.as_on_terminal || rustix::termios::isatty(rustix::stdio::stdin()))
    {
        args.asking = Asking::Never;
    }
    names.iter().try_for_each(|name| remove(call, &args, name))?;
    Ok(call.status())
}

/// Removes the source of a move, once its copy is whole.
pub fn remove_tree(call: &mut Call, path: &Path, verbose: bool) -> Result<()> {
    let args = Args { recursive: true, asking: Asking::Never, verbose, ..Args::default() };
    remove(call, &args, path.as_os_str())
}

fn remove(call: &mut Call, args: &Args, name: &OsStr) -> Result<()> {
    walk(name, &mut Remover { call, args, device: 0, kept_levels: 0 })
}

struct Remover<'a> {
    call: &'a mut Call,
    args: &'a Args,
    /// The operand's file system.
    device: u64,
    /// How many of the directories that the walk is in, from the top, hold something that stays.
    kept_levels: usize,
}

impl Visitor for Remover<'_> {
    fn enter(&mut self, entry: &Entry) -> Result<Course> {
        let args = self.args;
        let needs_status = entry.kind == FileType::Unknown
            || args.asking != Asking::Never
            || (args.one_file_system && entry.kind.is_dir());
        let status = match needs_status.then(|| entry.status(false)).transpose() {
            Ok(status) => status,
            Err(error) => return self.conclude(entry, "", Err(error)),
        };
        if !status.map_or(entry.kind, |file| FileType::from_raw_mode(file.st_mode)).is_dir() {
            return match self.agrees(entry, "remove", status)? {
                true => {
                    self.conclude(entry, "", unlinkat(entry.parent, entry.name, AtFlags::empty()))
                }
                false => Ok(Course::Next),
            };
        }
        if !args.recursive && !args.empty_directories {
            return self.conclude(entry, "", Err(Errno::ISDIR));
        }
        if let Some(refusal) = status.and_then(|dir| self.refusal(entry, &dir)) {
            self.call.report(Error::new(refusal));
            self.kept_levels = entry.depth;
            return Ok(Course::Next);
        }
        if !args.recursive {
            return match is_empty(entry) {
                Some(false) => self.conclude(entry, "", Err(Errno::NOTEMPTY)),
                _ => self.leave(entry, None).map(|()| Course::Next),
            };
        }
        let is_quiet = args.asking == Asking::Never && !args.verbose && !args.one_file_system;
        if is_quiet
            && entry.depth == 0
            && batch::try_alone(entry.path.components().as_path(), StepAction::RemoveTree)
        {
            return Ok(Course::Next);
        }
        let is_entered = args.asking == Asking::Never
            || is_empty(entry) == Some(true)
            || self.agrees(entry, "descend into", status)?;
        if !is_entered {
            self.kept_levels = entry.depth;
        }
        Ok(if is_entered { Course::Descend { follows: false } } else { Course::Next })
    }

    fn leave(&mut self, entry: &Entry, unread: Option<Errno>) -> Result<()> {
        if self.kept_levels > entry.depth {
            self.kept_levels = entry.depth;
            return Ok(());
        }
        let status = (self.args.asking != Asking::Never).then(|| entry.status(false).ok());
        if self.agrees(entry, "remove", status.flatten())? {
            let removed = unlinkat(entry.parent, entry.name, AtFlags::REMOVEDIR);
            self.conclude(entry, "directory ", removed.map_err(|error| unread.unwrap_or(error)))?;
        }
        Ok(())
    }
}

impl Remover<'_> {
    fn refusal(&mut self, entry: &Entry, dir: &Stat) -> Option<String> {
        let (args, name) = (self.args, || shell_quote(entry.path));
        let elsewhere = || format!("skipping {}, since it's on a different device", name());
        if entry.depth > 0 {
            return (args.one_file_system && dir.st_dev != self.device).then(elsewhere);
        }
        self.device = dir.st_dev;
        if matches!(last_component(entry.path.as_os_str().as_bytes()), b"." | b"..") {
            return Some(format!("refusing to remove '.' or '..' directory: skipping {}", name()));
        }
        if args.recursive && !args.allows_root && super::is_root(dir) {
            return Some(super::root_warning(self.call, entry.path));
        }
        let above = args.keeps_mount_points.then(|| rustix::fs::stat(entry.path.join("..")))?;
        (!above.is_ok_and(|above| above.st_dev == dir.st_dev))
            .then(|| elsewhere() + "\nrm: and --preserve-root=all is in effect")
    }

    /// Asks, if the options say so.
    fn agrees(&mut self, entry: &Entry, action: &str, file: Option<Stat>) -> Result<bool> {
        let Some(file) = file.filter(|_| self.args.asking != Asking::Never) else {
            return Ok(true);
        };
        let is_protected = !FileType::from_raw_mode(file.st_mode).is_symlink()
            && accessat(entry.parent, entry.name, Access::WRITE_OK, AtFlags::EACCESS)
                == Err(Errno::ACCESS);
        if !is_protected && self.args.asking != Asking::Always {
            return Ok(true);
        }
        let protected = if is_protected { "write-protected " } else { "" };
        let kind = cells::kind(file.st_mode, file.st_size as u64);
        Ok(confirm(self.call, &format!("{action} {protected}{kind}"), entry.path)?)
    }

    fn conclude(
        &mut self,
        entry: &Entry,
        kind: &str,
        outcome: Result<(), Errno>,
    ) -> Result<Course> {
        match outcome {
            Ok(()) if self.args.verbose => {
                writeln!(self.call.out, "removed {kind}{}", shell_quote(entry.path))?
            }
            Ok(()) => {}
            Err(Errno::NOENT | Errno::NOTDIR) if self.args.force => {}
            Err(error) => {
                self.call.report(entry.failure("cannot remove", error));
                self.kept_levels = entry.depth;
            }
        }
        Ok(Course::Next)
    }
}

/// `None` for a directory that cannot be read.
fn is_empty(entry: &Entry) -> Option<bool> {
    agentbox_common::directory::is_empty(entry.parent, entry.name, false).ok()
}

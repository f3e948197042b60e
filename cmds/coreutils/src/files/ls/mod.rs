//! `ls`, away from a terminal: finding the files and putting them in order.

mod args;

mod layout;

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Exit, Result};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, statat};

use super::Follow;
use crate::uutils::{Uutil, parse_common};
use args::{Args, Clock, Layout, Marks, Order};
use layout::Printer;

/// Each of these changes the output in a way that is left to uutils.
const VARIABLES: [&str; 7] = [
    "BLOCKSIZE",
    "BLOCK_SIZE",
    "LS_BLOCK_SIZE",
    "POSIXLY_CORRECT",
    "QUOTING_STYLE",
    "TABSIZE",
    "TIME_STYLE",
];

struct Entry {
    name: Vec<u8>,
    kind: FileType,
    /// `None` where it is not needed, or could not be had.
    status: Option<Stat>,
    /// What a symbolic link says, in a long listing.
    link: Option<Vec<u8>>,
    /// The mode of what a symbolic link leads to, where that matters.
    link_mode: Option<u32>,
    /// `+` for an access control list and `.` for a security context, in a long listing.
    access: Option<char>,
}

impl Entry {
    fn time(&self, clock: Clock) -> Option<(i64, i64)> {
        self.status.as_ref().map(|stat| match clock {
            Clock::Modified => (stat.st_mtime as _, stat.st_mtime_nsec as _),
            Clock::Accessed => (stat.st_atime as _, stat.st_atime_nsec as _),
            Clock::Changed => (stat.st_ctime as _, stat.st_ctime_nsec as _),
        })
    }

    fn leads_to_directory(&self) -> bool {
        self.link_mode.map_or(self.kind, FileType::from_raw_mode).is_dir()
    }
}

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let is_ours = |(args, _): &(Args, _)| {
        let may_loop = args.recursive && args.follow == Some(Follow::All);
        let is_styled = VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
        !(may_loop || is_styled || rustix::termios::isatty(rustix::stdio::stdout()))
    };
    let Some((args, mut operands)) = parse_common(call, args::OPTIONS).filter(is_ours) else {
        return uutil.run(call);
    };
    if operands.is_empty() {
        operands.push(".".into());
    }
    let mut lister = Lister {
        call,
        args: &args,
        printer: Printer::new(&args),
        has_headers: args.recursive || operands.len() > 1,
        has_printed: false,
        exit: Exit::SUCCESS,
    };
    lister.list_operands(operands)?;
    Ok(lister.exit)
}

struct Lister<'a> {
    call: &'a mut Call,
    args: &'a Args,
    printer: Printer<'a>,
    has_headers: bool,
    has_printed: bool,
    exit: Exit,
}

/// Trouble with a file that was found is less serious than with one that was named.
const FOUND: Exit = Exit::new(1);
const NAMED: Exit = Exit::new(2);

impl Lister<'_> {
    fn complain(&mut self, what: &str, path: &Path, error: rustix::io::Errno, exit: Exit) {
        self.call.report(Error::io(format!("{what} {}", shell_quote(path)), &error.into()));
        self.exit = self.exit.max(exit);
    }

    fn list_operands(&mut self, operands: Vec<OsString>) -> io::Result<()> {
        let args = self.args;
        let keeps_links = args.as_files || args.marks == Marks::All || args.layout == Layout::Long;
        let mut entries = Vec::new();
        for operand in operands {
            let path = Path::new(&operand);
            let follows = args.follow.is_some() || (!keeps_links && path.is_dir());
            match self.examine(CWD, Path::new(""), operand.as_bytes(), follows) {
                Ok(entry) => entries.push(entry),
                Err(error) => self.complain("cannot access", path, error, NAMED),
            }
        }
        self.sort(&mut entries);
        let is_listed = |entry: &Entry| entry.kind.is_dir() && !args.as_files;
        // The directories are not printed here, but they count towards the widths.
        self.printer.print(self.call, &entries, |entry| !is_listed(entry))?;
        self.has_printed = !entries.iter().all(is_listed);
        for entry in entries.into_iter().filter(is_listed) {
            self.list_directory(Path::new(&OsString::from_vec(entry.name)), NAMED)?;
        }
        Ok(())
    }

    fn list_directory(&mut self, path: &Path, severity: Exit) -> io::Result<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let dir = match rustix::fs::open(path, flags, Mode::empty()).and_then(Dir::new) {
            Ok(dir) => dir,
            Err(error) => {
                self.complain("cannot open directory", path, error, severity);
                return Ok(());
            }
        };
        if self.has_headers {
            let gap: &[u8] = if self.has_printed { b"\n" } else { b"" };
            self.call.out.write_all(&[gap, path.as_os_str().as_bytes(), b":\n"].concat())?;
            self.has_printed = true;
        }
        let mut entries = self.read(dir, path, severity)?;
        self.sort(&mut entries);
        self.printer.print_total(self.call, &entries)?;
        self.printer.print(self.call, &entries, |_| true)?;
        entries.retain(|entry| {
            self.args.recursive && entry.kind.is_dir() && !matches!(&*entry.name, b"." | b"..")
        });
        for entry in entries {
            self.list_directory(&path.join(OsStr::from_bytes(&entry.name)), FOUND)?;
        }
        Ok(())
    }

    fn read(&mut self, mut dir: Dir, path: &Path, severity: Exit) -> io::Result<Vec<Entry>> {
        let args = self.args;
        let (follows, needs_status) = (args.follow == Some(Follow::All), args.needs_status());
        let needs_kind = args.recursive || args.directories_first || args.marks != Marks::None;
        let parent = if path.as_os_str() == "." { Path::new("") } else { path };
        let mut entries = Vec::new();
        while let Some(found) = dir.read() {
            let Ok(found) =
                found.map_err(|error| self.complain("reading directory", path, error, severity))
            else {
                break;
            };
            let (name, kind) = (found.file_name().to_bytes(), found.file_type());
            if !args.shows(name) {
                continue;
            }
            let is_unclear = kind == FileType::Unknown
                || (kind.is_symlink() && (follows || args.directories_first));
            if needs_status || (needs_kind && is_unclear) {
                match self.examine(dir.fd()?, parent, name, follows) {
                    Ok(entry) => {
                        entries.push(entry);
                        continue;
                    }
                    Err(error) => self.complain(
                        "cannot access",
                        &parent.join(OsStr::from_bytes(name)),
                        error,
                        FOUND,
                    ),
                }
            }
            entries.push(Entry {
                name: name.into(),
                kind,
                status: None,
                link: None,
                link_mode: None,
                access: None,
            });
        }
        Ok(entries)
    }

    fn examine(
        &self,
        dir: BorrowedFd<'_>,
        parent: &Path,
        name: &[u8],
        follows: bool,
    ) -> rustix::io::Result<Entry> {
        let status =
            statat(dir, name, if follows { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW })?;
        let kind = FileType::from_raw_mode(status.st_mode);
        let is_long = self.args.layout == Layout::Long;
        let looks_through =
            self.args.directories_first || (is_long && self.args.marks == Marks::All);
        let link = (kind.is_symlink() && is_long)
            .then(|| rustix::fs::readlinkat(dir, name, Vec::new()).ok());
        let target =
            (kind.is_symlink() && looks_through).then(|| statat(dir, name, AtFlags::empty()).ok());
        Ok(Entry {
            name: name.into(),
            kind,
            status: Some(status),
            link: link.flatten().map(|text| text.into_bytes()),
            link_mode: target.flatten().map(|target| target.st_mode),
            access: is_long
                .then(|| access_mark(&parent.join(OsStr::from_bytes(name)), follows))
                .flatten(),
        })
    }

    fn sort(&self, entries: &mut [Entry]) {
        fn extension(name: &[u8]) -> &[u8] {
            &name[memchr::memrchr(b'.', name).unwrap_or(name.len())..]
        }
        let (args, order) = (self.args, self.args.order());
        if order == Order::Directory {
            return;
        }
        let size = |entry: &Entry| entry.status.as_ref().map_or(0, |stat| stat.st_size);
        entries.sort_by(|a, b| {
            let by_key = match order {
                Order::Directory | Order::Name => Ordering::Equal,
                Order::Time => b.time(args.clock).cmp(&a.time(args.clock)),
                Order::Size => size(b).cmp(&size(a)),
                Order::Extension => extension(&a.name).cmp(extension(&b.name)),
                Order::Version => uucore::version_cmp::version_cmp(&a.name, &b.name),
            };
            let forwards = by_key.then_with(|| a.name.cmp(&b.name));
            if args.reverse { forwards.reverse() } else { forwards }
        });
        if args.directories_first {
            entries.sort_by_key(|entry| !entry.leads_to_directory());
        }
    }
}

fn access_mark(path: &Path, follows: bool) -> Option<char> {
    let mut names = [0u8; 1024];
    let listed = if follows {
        rustix::fs::listxattr(path, &mut names)
    } else {
        rustix::fs::llistxattr(path, &mut names)
    };
    let names = names[..listed.ok()?].split(|&byte| byte == 0);
    let has = |start: &[u8]| names.clone().any(|name| name.starts_with(start));
    has(b"system.posix_acl_").then_some('+').or_else(|| has(b"security.selinux").then_some('.'))
}

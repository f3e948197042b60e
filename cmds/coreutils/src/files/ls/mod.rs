//! `ls`, `dir` and `vdir`: finding the files and putting them in order.

mod args;
mod color;
mod layout;
mod names;

pub use color::COLOR_TERMINALS;

use std::cmp::Ordering;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use agentbox_common::time::Moment;
use agentbox_tool::options::Parser;
use agentbox_tool::text::{shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, statat};

use super::{Follow, Identity};
use args::{Args, Layout, Marks, Order};
use color::Palette;
use layout::Printer;

pub const LS: Tool = super::reader("ls", run)
    .synopsis("List directories")
    .usage("ls [-laRtSh] [FILE]...")
    .fails_with(2);

pub const DIR: Tool = super::reader("dir", run)
    .synopsis("List directories in columns")
    .usage("dir [FILE]...")
    .fails_with(2);

pub const VDIR: Tool = super::reader("vdir", run)
    .synopsis("List directories at length")
    .usage("vdir [FILE]...")
    .fails_with(2);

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
    context: Option<String>,
    /// The time that the options chose.
    time: Option<Moment>,
}

impl Entry {
    fn mode(&self) -> u32 {
        self.status.map_or(self.kind.as_raw_mode(), |stat| stat.st_mode)
    }

    fn leads_to_directory(&self) -> bool {
        self.link_mode.map_or(self.kind, FileType::from_raw_mode).is_dir()
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, mut words) = (Args::usual(call.name()), call.args().to_vec());
    if words == ["-V"] {
        words = vec!["--version".into()];
    }
    let mut operands = Parser::new(args::OPTIONS).parse_into(call, words, &mut args)?;
    args.complete(call)?;
    let palette = args.color.then(|| Palette::from_environment(call)).flatten();
    let is_long = args.layout == Layout::Long;
    let looks_through = args.directories_first
        || (is_long && args.marks >= Marks::Kinds)
        || palette.as_ref().is_some_and(|palette| palette.looks_through_links(is_long));
    if operands.is_empty() {
        operands.push(".".into());
    }
    let mut lister = Lister {
        call,
        args: &args,
        printer: Printer::new(&args, palette),
        looks_through,
        ancestors: Vec::new(),
        has_headers: args.recursive || operands.len() > 1,
        has_printed: false,
        exit: Exit::SUCCESS,
    };
    lister.list_operands(operands)?;
    lister.printer.finish(lister.call)?;
    Ok(lister.exit)
}

struct Lister<'a> {
    call: &'a mut Call,
    args: &'a Args,
    printer: Printer<'a>,
    /// Whether it matters what a link leads to.
    looks_through: bool,
    /// The directories that are being listed.
    ancestors: Vec<Identity>,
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
        let keeps_links = !args.follows_to_directories
            && (args.as_files || args.marks == Marks::All || args.layout == Layout::Long);
        let mut entries = Vec::new();
        for operand in operands {
            let path = Path::new(&operand);
            let follows = args.follow.is_some()
                || (!keeps_links
                    && path.metadata().map_or_else(
                        |error| error.raw_os_error() == Some(libc::ELOOP),
                        |file| file.is_dir(),
                    ));
            match self.examine(CWD, Path::new(""), operand.as_bytes(), follows) {
                Ok(entry) => entries.push(entry),
                Err(error) => self.complain("cannot access", path, error, NAMED),
            }
        }
        self.sort(&mut entries);
        let is_listed = |entry: &Entry| entry.kind.is_dir() && !args.as_files;
        // The directories are not printed here, but they count towards the widths.
        self.printer.print(self.call, Path::new(""), &entries, |entry| !is_listed(entry))?;
        if entries.iter().any(is_listed) && !entries.iter().all(is_listed) {
            self.printer.print_gap(self.call)?;
        }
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
        let identity = dir.stat().map(|dir| (dir.st_dev, dir.st_ino))?;
        if self.ancestors.contains(&identity) {
            let path = shell_word(path);
            self.call.warn(format!("{path}: not listing already-listed directory"));
            self.exit = NAMED;
            return Ok(());
        }
        if self.has_headers {
            if std::mem::replace(&mut self.has_printed, true) {
                self.printer.print_gap(self.call)?;
            }
            self.printer.print_heading(self.call, path)?;
        }
        let mut entries = self.read(dir, path, severity)?;
        self.sort(&mut entries);
        self.printer.print_total(self.call, &entries)?;
        self.printer.print(self.call, path, &entries, |_| true)?;
        entries.retain(|entry| {
            self.args.recursive && entry.kind.is_dir() && !matches!(&*entry.name, b"." | b"..")
        });
        self.ancestors.push(identity);
        for entry in &entries {
            self.list_directory(&path.join(OsStr::from_bytes(&entry.name)), FOUND)?;
        }
        self.ancestors.pop();
        Ok(())
    }

    fn read(&mut self, mut dir: Dir, path: &Path, severity: Exit) -> io::Result<Vec<Entry>> {
        let args = self.args;
        let (follows, needs_status) = (args.follow == Some(Follow::All), args.needs_status());
        let is_colored = self.printer.names.palette.is_some();
        let needs_mode = is_colored || args.marks == Marks::All;
        let needs_kind =
            is_colored || args.recursive || args.directories_first || args.marks != Marks::None;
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
                || (kind.is_symlink() && (follows || self.looks_through))
                || (needs_mode && (kind.is_file() || kind.is_dir()));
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
                context: None,
                time: None,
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
        let flags = if follows { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        let status = statat(dir, name, flags)?;
        let path = || parent.join(OsStr::from_bytes(name));
        let kind = FileType::from_raw_mode(status.st_mode);
        let is_long = self.args.layout == Layout::Long;
        let link = (kind.is_symlink() && is_long)
            .then(|| rustix::fs::readlinkat(dir, name, Vec::new()).ok());
        let target = (kind.is_symlink() && self.looks_through)
            .then(|| statat(dir, name, AtFlags::empty()).ok());
        Ok(Entry {
            name: name.into(),
            kind,
            status: Some(status),
            link: link.flatten().map(|text| text.into_bytes()),
            link_mode: target.flatten().map(|target| target.st_mode),
            access: is_long.then(|| access_mark(&path(), follows)).flatten(),
            context: self
                .args
                .context
                .then(|| super::security_context(&path(), follows).ok())
                .flatten(),
            time: self.args.clock.read(&status, dir, name, flags),
        })
    }

    fn sort(&mut self, entries: &mut [Entry]) {
        fn extension(name: &[u8]) -> &[u8] {
            &name[memchr::memrchr(b'.', name).unwrap_or(name.len())..]
        }
        let (args, order) = (self.args, self.args.order());
        self.printer.names.prepare(entries);
        let names = &self.printer.names;
        if order == Order::Directory {
            return;
        }
        let size = |entry: &Entry| entry.status.as_ref().map_or(0, |stat| stat.st_size);
        entries.sort_by(|a, b| {
            let by_key = match order {
                Order::Directory | Order::Name => Ordering::Equal,
                Order::Time => b.time.cmp(&a.time),
                Order::Width => names.width(&a.name).cmp(&names.width(&b.name)),
                Order::Size => size(b).cmp(&size(a)),
                Order::Extension => extension(&a.name).cmp(extension(&b.name)),
                Order::Version => crate::version::compare(&a.name, &b.name),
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

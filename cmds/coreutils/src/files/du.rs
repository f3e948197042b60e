//! `du`: show the disk space that files use.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_common::size;
use agentbox_common::time::Moment;
use agentbox_common::walk::{Course, Entry, Visitor, walk};
use agentbox_regex::glob::{GlobOptions, Pattern};
use agentbox_tool::options::{self, Opt, choose};
use agentbox_tool::text::{shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool, input};
use rustix::fs::{AtFlags, FileType, Stat};
use rustix::io::Errno;

use super::cells::{self, Clock, Scale, TimeStyle};
use super::{Follow, Identity};
use crate::args::{self, set};

pub const DU: Tool = super::reader("du", run)
    .synopsis("Show the disk space that files use")
    .usage("du [-sh] [-d DEPTH] [FILE]...");

#[derive(Default)]
struct Args {
    all: bool,
    summarize: bool,
    depth: Option<usize>,
    total: bool,
    scale: Option<Scale>,
    apparent: bool,
    inodes: bool,
    separate: bool,
    count_links: bool,
    one_file_system: bool,
    follow: Option<Follow>,
    excluded: Vec<Pattern>,
    /// The least size that is shown, or if it is negative the greatest.
    threshold: i128,
    clock: Option<Clock>,
    time_style: Option<OsString>,
    list: Option<OsString>,
    verbose: bool,
    null: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a --all", "show files too", |args| args.all = true),
    Opt::flag("-s --summarize", "show only the operands", |args| args.summarize = true),
    Opt::value("-d --max-depth", "DEPTH", "show no deeper than DEPTH", |args, depth| {
        options::number(&depth, "maximum depth").map(|depth| args.depth = Some(depth))
    }),
    Opt::flag("-c --total", "end with a total", |args| args.total = true),
    Opt::flag("-h --human-readable", "sizes such as 1.5K", |args| {
        args.scale = Some(Scale::Human(1024))
    }),
    Opt::flag("--si", "-h, in powers of 1000", |args| args.scale = Some(Scale::Human(1000))),
    Opt::flag("-k", "count in KiB (default)", |args| args.scale = Some(Scale::plain(1 << 10))),
    Opt::flag("-m", "count in MiB", |args| args.scale = Some(Scale::plain(1 << 20))),
    Opt::flag("-b --bytes", "count the bytes of content", |args| {
        (args.apparent, args.scale) = (true, Some(Scale::plain(1)))
    }),
    Opt::value("-B --block-size", "SIZE", "count in SIZE", |args, text| {
        set(&mut args.scale, Scale::parse(&text)?)
    }),
    Opt::flag("-A --apparent-size", "count content, not blocks", |args| args.apparent = true),
    Opt::flag("--inodes", "count inodes", |args| args.inodes = true),
    Opt::flag("-S --separate-dirs", "leave subdirectories out of a directory's size", |args| {
        args.separate = true
    }),
    Opt::flag("-l --count-links", "count a file once for each name", |args| {
        args.count_links = true
    }),
    Opt::flag("-x --one-file-system", "stay on each operand's file system", |args| {
        args.one_file_system = true
    }),
    Opt::flag("-P --no-dereference", "follow no link (default)", |args| {
        args.follow = Some(Follow::None)
    }),
    Opt::flag("-D -H --dereference-args", "follow links that are operands", |args| {
        args.follow = Some(Follow::Operands)
    }),
    Opt::flag("-L --dereference", "follow all links", |args| args.follow = Some(Follow::All)),
    Opt::value("--exclude", "PATTERN", "leave out files that match", |args, pattern| {
        args.excluded.push(Pattern::new(pattern.as_bytes(), GlobOptions::default()));
        Ok(())
    }),
    Opt::value(
        "-t --threshold",
        "SIZE",
        "show only what is this large, or with - this small",
        |args, text| {
            let invalid =
                || Error::new(format!("invalid --threshold argument {}", shell_quote(&text)));
            let given = text.to_str().filter(|&text| text != "-0").ok_or_else(invalid)?;
            let (sign, size) = given.strip_prefix('-').map_or((1, given), |size| (-1, size));
            args.threshold =
                sign * i128::from(size::parse(size).or(size::decimal(size)).ok_or_else(invalid)?);
            Ok(())
        },
    ),
    Opt::value("-X --exclude-from", "FILE", "the same, for each line of FILE", |args, name| {
        let text = input::read(&name).map_err(|error| Error::io(shell_word(name), &error))?;
        let lines = text
            .split(|&byte| byte == b'\n')
            .map(<[u8]>::trim_ascii_end)
            .filter(|line| !line.is_empty());
        args.excluded.extend(lines.map(|line| Pattern::new(line, GlobOptions::default())));
        Ok(())
    }),
    Opt::optional(
        "--time",
        "WORD",
        "show the latest mtime, atime, ctime or birth",
        |args, word| {
            set(&mut args.clock, word.map_or(Ok(Clock::Modified), |word| Clock::parse(&word))?)
        },
    ),
    Opt::value("--time-style", "STYLE", "full-iso, long-iso, iso or +FORMAT", |args, style| {
        set(&mut args.time_style, style)
    }),
    Opt::value("--files0-from", "FILE", "take names that end with NUL from FILE", |args, name| {
        set(&mut args.list, name)
    }),
    Opt::flag("-v --verbose", "name the files that are excluded", |args| args.verbose = true),
    Opt::flag("-0 --null", "end each line with NUL", |args| args.null = true),
];

fn time_style(args: &Args) -> Result<TimeStyle> {
    let from_environment = || {
        let style = std::env::var("TIME_STYLE").ok().filter(|style| style != "locale")?;
        Some(style.lines().next()?.trim_start_matches("posix-").into())
    };
    let name = args.clock.and_then(|_| args.time_style.clone().or_else(from_environment));
    let name = name.unwrap_or("long-iso".into());
    let styles =
        [("full-iso", cells::FULL_ISO), ("long-iso", cells::LONG_ISO), ("iso", "%Y-%m-%d")];
    Ok(TimeStyle::uniform(match name.as_bytes().strip_prefix(b"+") {
        Some(format) => format,
        None => choose("time style", &name, &styles)?.as_bytes(),
    }))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, mut operands) = args::parse(call, OPTIONS)?;
    if args.summarize {
        match args.depth.replace(0) {
            _ if args.all => {
                return Err(Error::usage("cannot both summarize and show all entries"));
            }
            None => {}
            Some(0) => call.warn("warning: summarizing is the same as using --max-depth=0"),
            Some(depth) => {
                return Err(Error::usage(format!(
                    "warning: summarizing conflicts with --max-depth={depth}"
                )));
            }
        }
    }
    if args.inodes && args.apparent {
        call.warn("warning: options --apparent-size and -b are ineffective with --inodes");
    }
    match &args.list {
        Some(list) => operands = args::listed_names(list, &operands)?,
        None if operands.is_empty() => operands.push(".".into()),
        None => {}
    }
    let scale = match args.scale.take().unwrap_or_else(|| Scale::from_environment("DU_BLOCK_SIZE"))
    {
        Scale::Blocks(..) if args.inodes => Scale::plain(1),
        scale => scale,
    };
    let mut counter = Counter {
        call,
        args: &args,
        scale,
        time_style: time_style(&args)?,
        may_meet_again: operands.len() > 1 || args.follow == Some(Follow::All),
        seen: HashSet::new(),
        device: 0,
        open: Vec::new(),
        total: Usage::default(),
    };
    for name in &operands {
        match name.is_empty() {
            true => counter.call.report(Error::new("invalid zero-length file name")),
            false => walk(name, &mut counter)?,
        }
    }
    if args.total {
        counter.print(counter.total, "total".as_ref())?;
    }
    Ok(call.status())
}

/// Bytes or inodes, and the latest time of change among them.
#[derive(Clone, Copy, Default)]
struct Usage {
    amount: u64,
    latest: Option<Moment>,
}

impl Usage {
    fn add(&mut self, other: Self) {
        self.amount = self.amount.saturating_add(other.amount);
        self.latest = self.latest.max(other.latest);
    }
}

/// What a directory holds in all, and what is shown for it.
struct Tally {
    whole: Usage,
    shown: Usage,
}

struct Counter<'a> {
    call: &'a mut Call,
    args: &'a Args,
    scale: Scale,
    time_style: TimeStyle,
    /// Whether a file with one link, or a directory, can be reached twice.
    may_meet_again: bool,
    seen: HashSet<Identity>,
    /// The operand's file system.
    device: u64,
    /// The directories that the walk is in.
    open: Vec<Tally>,
    total: Usage,
}

impl Visitor for Counter<'_> {
    fn enter(&mut self, entry: &Entry) -> Result<Course> {
        let args = self.args;
        let follows = args.follow.is_some_and(|follow| follow.follows(entry.depth == 0));
        let Some(file) = self.admit(entry, follows)? else { return Ok(Course::Next) };
        let amount = match (args.inodes, args.apparent) {
            (true, _) => 1,
            (_, true) => file.st_size as u64,
            _ => (file.st_blocks as u64).saturating_mul(512),
        };
        let flags = if follows { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        let latest =
            args.clock.and_then(|clock| clock.read(&file, entry.parent, entry.name, flags));
        let usage = Usage { amount, latest };
        let tally = Tally { whole: usage, shown: usage };
        if FileType::from_raw_mode(file.st_mode).is_dir() {
            self.open.push(tally);
            return Ok(Course::Descend { follows });
        }
        self.close(entry, tally, false).map(|()| Course::Next)
    }

    fn leave(&mut self, entry: &Entry, unread: Option<Errno>) -> Result<()> {
        if let Some(error) = unread {
            self.call.report(entry.failure("cannot read directory", error));
        }
        self.open.pop().map_or(Ok(()), |tally| self.close(entry, tally, true))
    }
}

impl Counter<'_> {
    /// The file to count, unless it is left out, was counted before, or is out of reach.
    fn admit(&mut self, entry: &Entry, follows: bool) -> Result<Option<Stat>> {
        let (args, name) = (self.args, entry.path.as_os_str().as_bytes());
        let mut tails =
            [0].into_iter().chain(memchr::memchr_iter(b'/', name).map(|slash| slash + 1));
        if !args.excluded.is_empty()
            && tails.any(|at| args.excluded.iter().any(|pattern| pattern.matches(&name[at..])))
        {
            if args.verbose {
                writeln!(self.call.out, "{} ignored", shell_quote(OsStr::from_bytes(name)))?;
            }
            return Ok(None);
        }
        let report = |error| self.call.report(entry.failure("cannot access", error));
        let Ok(file) = entry.status(follows).map_err(report) else { return Ok(None) };
        if entry.depth == 0 {
            self.device = file.st_dev;
        }
        let is_dir = FileType::from_raw_mode(file.st_mode).is_dir();
        let may_recur =
            !args.count_links && (self.may_meet_again || (!is_dir && file.st_nlink > 1));
        let is_left_out = (args.one_file_system && file.st_dev != self.device)
            || (is_dir && entry.ancestor(&file).is_some())
            || (may_recur && !self.seen.insert((file.st_dev, file.st_ino)));
        Ok((!is_left_out).then_some(file))
    }

    fn close(&mut self, entry: &Entry, tally: Tally, is_dir: bool) -> Result<()> {
        let args = self.args;
        match self.open.last_mut() {
            Some(parent) => {
                parent.whole.add(tally.whole);
                if !(args.separate && is_dir) {
                    parent.shown.add(tally.whole);
                }
            }
            None => self.total.add(tally.whole),
        }
        let is_listed = entry.depth == 0
            || ((is_dir || args.all) && args.depth.is_none_or(|most| entry.depth <= most));
        let amount = i128::from(tally.shown.amount);
        if is_listed
            && if args.threshold < 0 { amount <= -args.threshold } else { amount >= args.threshold }
        {
            self.print(tally.shown, entry.path)?;
        }
        Ok(())
    }

    fn print(&mut self, usage: Usage, name: &Path) -> io::Result<()> {
        let out = &mut self.call.out;
        write!(out, "{}\t", cells::size(usage.amount, &self.scale))?;
        if self.args.clock.is_some() {
            out.write_all(&self.time_style.show(usage.latest.unwrap_or_default()))?;
            out.write_all(b"\t")?;
        }
        out.write_all(name.as_os_str().as_bytes())?;
        out.write_all(if self.args.null { b"\0" } else { b"\n" })
    }
}

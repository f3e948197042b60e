//! `du`, but for its lists of names in files and its choice of times.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_regex::glob::{self, Pattern};
use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Error, Exit, Result, size};

use super::cells::{self, Scale, TimeStyle};
use super::{Follow, Identity, failure, identity, modified};
use crate::uutils::{Uutil, parse_common, uncommon};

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
    time: bool,
    null: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a --all", "", |args| args.all = true),
    Opt::flag("-s --summarize", "", |args| args.summarize = true),
    Opt::value("-d --max-depth", "", "", |args, depth| {
        options::number(&depth, "").map(|depth| args.depth = Some(depth))
    }),
    Opt::flag("-c --total", "", |args| args.total = true),
    Opt::flag("-h --human-readable", "", |args| args.scale = Some(Scale::Human(1024))),
    Opt::flag("--si", "", |args| args.scale = Some(Scale::Human(1000))),
    Opt::flag("-k", "", |args| args.scale = Some(Scale::plain(1 << 10))),
    Opt::flag("-m", "", |args| args.scale = Some(Scale::plain(1 << 20))),
    Opt::flag("-b --bytes", "", |args| (args.apparent, args.scale) = (true, Some(Scale::plain(1)))),
    Opt::value("-B --block-size", "", "", |args, text| {
        Scale::parse(&text).map(|scale| args.scale = Some(scale)).ok_or_else(uncommon)
    }),
    Opt::flag("--apparent-size", "", |args| args.apparent = true),
    Opt::flag("--inodes", "", |args| args.inodes = true),
    Opt::flag("-S --separate-dirs", "", |args| args.separate = true),
    Opt::flag("-l --count-links", "", |args| args.count_links = true),
    Opt::flag("-x --one-file-system", "", |args| args.one_file_system = true),
    Opt::flag("-P --no-dereference", "", |args| args.follow = Some(Follow::None)),
    Opt::flag("-D -H --dereference-args", "", |args| args.follow = Some(Follow::Operands)),
    Opt::flag("-L --dereference", "", |args| args.follow = Some(Follow::All)),
    Opt::value("--exclude", "", "", |args, pattern| {
        args.excluded.push(Pattern::new(pattern.as_bytes(), glob::Options::default()));
        Ok(())
    }),
    Opt::value("-t --threshold", "", "", |args, text| {
        let text = text.to_str().filter(|&text| text != "-0").ok_or_else(uncommon)?;
        let (sign, text) = text.strip_prefix('-').map_or((1, text), |text| (-1, text));
        args.threshold = sign * i128::from(size::parse(text).ok_or_else(uncommon)?);
        Ok(())
    }),
    Opt::flag("--time", "", |args| args.time = true),
    Opt::flag("-0 --null", "", |args| args.null = true),
];

const SETTINGS: [&str; 5] =
    ["DU_BLOCK_SIZE", "BLOCK_SIZE", "BLOCKSIZE", "POSIXLY_CORRECT", "TIME_STYLE"];

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let is_ours = |(_, operands): &(Args, Vec<OsString>)| {
        operands.iter().all(|name| !name.is_empty())
            && SETTINGS.iter().all(|name| std::env::var_os(name).is_none())
    };
    let Some((mut args, mut operands)) = parse_common(call, OPTIONS).filter(is_ours) else {
        return uutil.run(call);
    };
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
    if operands.is_empty() {
        operands.push(".".into());
    }
    let may_meet_again = operands.len() > 1 || args.follow == Some(Follow::All);
    let mut walk = Walk { call, args: &args, may_meet_again, seen: HashSet::new(), device: 0 };
    let mut total = Usage::default();
    for name in &operands {
        let mut name = name.as_bytes();
        while name.len() > 2 && name.ends_with(b"//") {
            name = &name[..name.len() - 1];
        }
        let path = Path::new(std::ffi::OsStr::from_bytes(name));
        total.add(walk.visit(path, path.symlink_metadata(), 0)?.whole);
    }
    if args.total {
        walk.print(total, "total".as_ref())?;
    }
    Ok(call.status())
}

/// Bytes or inodes, and the latest time of change among them.
#[derive(Clone, Copy, Default)]
struct Usage {
    amount: u64,
    latest: Option<(i64, i64)>,
}

impl Usage {
    fn add(&mut self, other: Self) {
        self.amount = self.amount.saturating_add(other.amount);
        self.latest = self.latest.max(other.latest);
    }
}

#[derive(Default)]
struct Visited {
    whole: Usage,
    is_dir: bool,
}

struct Walk<'a> {
    call: &'a mut Call,
    args: &'a Args,
    /// Whether a file with one link, or a directory, can be reached twice.
    may_meet_again: bool,
    seen: HashSet<Identity>,
    /// The operand's file system.
    device: u64,
}

impl Walk<'_> {
    /// `file` is the status of `path` itself, even where that is a link.
    fn visit(&mut self, path: &Path, file: io::Result<Metadata>, depth: usize) -> Result<Visited> {
        let args = self.args;
        let Some(file) = self.admit(path, file, depth) else { return Ok(Visited::default()) };
        let amount = match (args.inodes, args.apparent) {
            (true, _) => 1,
            (_, true) => file.len(),
            _ => file.blocks().saturating_mul(512),
        };
        let mut whole = Usage { amount, latest: Some(modified(&file)) };
        let mut shown = whole;
        if file.is_dir() {
            for (name, inner) in self.list(path) {
                let inner = self.visit(&path.join(name), inner, depth + 1)?;
                whole.add(inner.whole);
                if !(args.separate && inner.is_dir) {
                    shown.add(inner.whole);
                }
            }
        }
        let is_listed = depth == 0
            || ((file.is_dir() || args.all) && args.depth.is_none_or(|most| depth <= most));
        let amount = i128::from(shown.amount);
        if is_listed
            && if args.threshold < 0 { amount <= -args.threshold } else { amount >= args.threshold }
        {
            self.print(shown, path)?;
        }
        Ok(Visited { whole, is_dir: file.is_dir() })
    }

    /// The file to count, unless it is left out, was counted before, or is out of reach.
    fn admit(&mut self, path: &Path, file: io::Result<Metadata>, depth: usize) -> Option<Metadata> {
        let (args, name) = (self.args, path.as_os_str().as_bytes());
        let mut tails =
            [0].into_iter().chain(memchr::memchr_iter(b'/', name).map(|slash| slash + 1));
        if !args.excluded.is_empty()
            && tails.any(|at| args.excluded.iter().any(|pattern| pattern.matches(&name[at..])))
        {
            return None;
        }
        let follows = args.follow.is_some_and(|follow| follow.follows(depth == 0));
        let file = file
            .and_then(|file| if follows && file.is_symlink() { path.metadata() } else { Ok(file) })
            .map_err(|error| self.call.report(failure("cannot access", path)(error)))
            .ok()?;
        if depth == 0 {
            self.device = file.dev();
        }
        let may_recur =
            !args.count_links && (self.may_meet_again || (!file.is_dir() && file.nlink() > 1));
        let is_elsewhere = args.one_file_system && file.dev() != self.device;
        (!is_elsewhere && (!may_recur || self.seen.insert(identity(&file)))).then_some(file)
    }

    fn list(&mut self, dir: &Path) -> Vec<(OsString, io::Result<Metadata>)> {
        let entries = fs::read_dir(dir).and_then(|entries| {
            entries.map(|entry| entry.map(|entry| (entry.file_name(), entry.metadata()))).collect()
        });
        entries.unwrap_or_else(|error| {
            self.call.report(failure("cannot read directory", dir)(error));
            Vec::new()
        })
    }

    fn print(&mut self, usage: Usage, name: &Path) -> io::Result<()> {
        let (args, out) = (self.args, &mut self.call.out);
        let usual = Scale::plain(if args.inodes { 1 } else { 1024 });
        let scale =
            args.scale.as_ref().filter(|scale| !args.inodes || matches!(scale, Scale::Human(_)));
        write!(out, "{}\t", cells::size(usage.amount, scale.unwrap_or(&usual)))?;
        if args.time {
            write!(out, "{}\t", cells::time(usage.latest.unwrap_or_default(), TimeStyle::LongIso))?;
        }
        out.write_all(name.as_os_str().as_bytes())?;
        out.write_all(if args.null { b"\0" } else { b"\n" })
    }
}

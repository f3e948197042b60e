//! The options of `ls` that are implemented here.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use agentbox_regex::glob::{self, Pattern};
use agentbox_tool::Result;
use agentbox_tool::options::{self, Opt};

use crate::files::Follow;
use crate::files::cells::{Scale, TimeStyle};
use crate::uutils::uncommon;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    #[default]
    Lines,
    Long,
    Down,
    Across,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dotted {
    #[default]
    Hidden,
    AlmostAll,
    All,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Directory,
    Name,
    Time,
    Size,
    Extension,
    Version,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Clock {
    #[default]
    Modified,
    Accessed,
    Changed,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Marks {
    #[default]
    None,
    Directories,
    All,
}

#[derive(Default)]
pub struct Args {
    pub layout: Layout,
    pub dotted: Dotted,
    pub order: Option<Order>,
    pub clock: Clock,
    pub time_style: TimeStyle,
    pub marks: Marks,
    pub follow: Option<Follow>,
    pub scale: Option<Scale>,
    pub width: Option<usize>,
    pub ignored: Vec<Pattern>,
    pub reverse: bool,
    pub recursive: bool,
    pub as_files: bool,
    pub directories_first: bool,
    pub inodes: bool,
    pub blocks: bool,
    pub numeric: bool,
    pub no_owner: bool,
    pub no_group: bool,
}

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-l", "", |args| args.layout = Layout::Long),
    Opt::flag("-a --all", "", |args| args.dotted = Dotted::All),
    Opt::flag("-A --almost-all", "", |args| args.dotted = Dotted::AlmostAll),
    Opt::flag("-1", "", |args| {
        if args.layout != Layout::Long {
            args.layout = Layout::Lines;
        }
    }),
    Opt::flag("-h --human-readable", "", |args| args.scale = Some(Scale::Human(1024))),
    Opt::flag("-R --recursive", "", |args| args.recursive = true),
    Opt::flag("-r --reverse", "", |args| args.reverse = true),
    Opt::flag("-d --directory", "", |args| args.as_files = true),
    Opt::flag("-t", "", |args| args.order = Some(Order::Time)),
    Opt::flag("-S", "", |args| args.order = Some(Order::Size)),
    Opt::flag("-X", "", |args| args.order = Some(Order::Extension)),
    Opt::flag("-v", "", |args| args.order = Some(Order::Version)),
    Opt::flag("-U", "", |args| args.order = Some(Order::Directory)),
    Opt::flag("-f", "", |args| (args.dotted, args.order) = (Dotted::All, Some(Order::Directory))),
    Opt::flag("-u", "", |args| args.clock = Clock::Accessed),
    Opt::flag("-c", "", |args| args.clock = Clock::Changed),
    Opt::flag("-F --classify", "", |args| args.marks = Marks::All),
    Opt::flag("-p", "", |args| args.marks = Marks::Directories),
    Opt::flag("-C", "", |args| args.layout = Layout::Down),
    Opt::flag("-x", "", |args| args.layout = Layout::Across),
    Opt::flag("-i --inode", "", |args| args.inodes = true),
    Opt::flag("-s --size", "", |args| args.blocks = true),
    Opt::flag("-n --numeric-uid-gid", "", |args| {
        (args.layout, args.numeric) = (Layout::Long, true)
    }),
    Opt::flag("-g", "", |args| (args.layout, args.no_owner) = (Layout::Long, true)),
    Opt::flag("-o", "", |args| (args.layout, args.no_group) = (Layout::Long, true)),
    Opt::flag("-G --no-group", "", |args| args.no_group = true),
    Opt::flag("-H", "", |args| args.follow = Some(Follow::Operands)),
    Opt::flag("-L --dereference", "", |args| args.follow = Some(Follow::All)),
    // Both are the default, away from a terminal and with no variable that says otherwise.
    Opt::flag("-k -N", "", |_| {}),
    Opt::flag("--si", "", |args| args.scale = Some(Scale::Human(1000))),
    Opt::flag("--group-directories-first", "", |args| args.directories_first = true),
    Opt::flag("--full-time", "", |args| {
        (args.layout, args.time_style) = (Layout::Long, TimeStyle::FullIso)
    }),
    Opt::value("-w --width", "", "", |args, value| {
        options::number(&value, "")
            .ok()
            .filter(|&width| width > 0)
            .map(|width| args.width = Some(width))
            .ok_or_else(uncommon)
    }),
    Opt::value("-I --ignore", "", "", |args, pattern| {
        let options = glob::Options { period: true, ..glob::Options::default() };
        args.ignored.push(Pattern::new(pattern.as_bytes(), options));
        Ok(())
    }),
    Opt::value("--block-size", "", "", |args, text| {
        Scale::parse(&text).map(|scale| args.scale = Some(scale)).ok_or_else(uncommon)
    }),
    Opt::value("--sort", "", "", |args, key| {
        let keys = [
            ("none", Order::Directory),
            ("time", Order::Time),
            ("size", Order::Size),
            ("extension", Order::Extension),
            ("version", Order::Version),
        ];
        choose(key, &keys).map(|order| args.order = Some(order))
    }),
    Opt::value("--time", "", "", |args, name| {
        choose(name, &[("atime", Clock::Accessed), ("ctime", Clock::Changed)])
            .map(|clock| args.clock = clock)
    }),
    Opt::value("--time-style", "", "", |args, name| {
        let styles = [
            ("iso", TimeStyle::Iso),
            ("long-iso", TimeStyle::LongIso),
            ("full-iso", TimeStyle::FullIso),
        ];
        choose(name, &styles).map(|style| args.time_style = style)
    }),
    Opt::optional("--color", "", "", |_, when| {
        let is_set =
            |name| std::env::var_os(name).is_some_and(|value| !value.is_empty() && value != "dumb");
        match when.as_ref().map_or(&b"always"[..], |when| when.as_bytes()) {
            b"never" | b"no" | b"none" | b"auto" | b"tty" => Ok(()),
            // With no word on what the terminal can do, there are no colours to use.
            b"always" if !["LS_COLORS", "COLORTERM", "TERM"].into_iter().any(is_set) => Ok(()),
            _ => Err(uncommon()),
        }
    }),
];

fn choose<T: Copy>(word: OsString, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(name, _)| word == *name).map(|&(_, choice)| choice).ok_or_else(uncommon)
}

impl Args {
    pub fn order(&self) -> Order {
        let names_a_time = self.clock != Clock::Modified && self.layout != Layout::Long;
        self.order.unwrap_or(if names_a_time { Order::Time } else { Order::Name })
    }

    /// Whether a file's name and type are not enough.
    pub fn needs_status(&self) -> bool {
        self.layout == Layout::Long
            || self.inodes
            || self.blocks
            || self.marks == Marks::All
            || matches!(self.order(), Order::Time | Order::Size)
    }

    pub fn shows(&self, name: &[u8]) -> bool {
        let least = match name {
            b"." | b".." => self.dotted == Dotted::All,
            [b'.', ..] => self.dotted != Dotted::Hidden,
            _ => true,
        };
        least && !self.ignored.iter().any(|pattern| pattern.matches(name))
    }
}

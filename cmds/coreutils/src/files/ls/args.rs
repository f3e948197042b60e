//! The options of `ls`, and the variables that stand in for them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::size;
use agentbox_regex::glob::{GlobOptions, Pattern};
use agentbox_tool::options::{Opt, choose};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result};
use rustix::stdio::stdout;
use rustix::termios::{isatty, tcgetwinsize};

use crate::args::set;
use crate::files::Follow;
use crate::files::cells::{Clock, Scale, TimeStyle};
use crate::files::quoting::Style;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    #[default]
    Lines,
    Long,
    Down,
    Across,
    Commas,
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
    Width,
}

/// Each marks all that the one before it does.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Marks {
    #[default]
    None,
    Directories,
    Kinds,
    All,
}

#[derive(Default)]
pub struct Args {
    pub layout: Layout,
    /// Whether the layout is still the one that the name and the terminal gave.
    is_layout_usual: bool,
    pub dotted: Dotted,
    order: Option<Order>,
    pub clock: Clock,
    time_style_name: Option<OsString>,
    pub time_style: TimeStyle,
    pub marks: Marks,
    pub follow: Option<Follow>,
    pub follows_to_directories: bool,
    /// Of the sizes of files, and of their blocks.
    pub scale: Option<Scale>,
    pub block_scale: Option<Scale>,
    kibibytes: bool,
    /// 0 is no limit.
    pub width: Option<usize>,
    pub tab_size: Option<usize>,
    pub quoting: Option<Style>,
    pub hides_controls: bool,
    ignored: Vec<Pattern>,
    hidden: Vec<Pattern>,
    pub reverse: bool,
    pub recursive: bool,
    pub as_files: bool,
    pub directories_first: bool,
    pub inodes: bool,
    pub blocks: bool,
    pub numeric: bool,
    pub no_owner: bool,
    pub no_group: bool,
    pub author: bool,
    pub context: bool,
    pub color: bool,
    pub hyperlinks: bool,
    pub dired: bool,
    pub zero: bool,
}

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-l --long", "list at length", |args| args.lay(Layout::Long)),
    Opt::flag("-a --all", "list names that start with a dot", |args| args.dotted = Dotted::All),
    Opt::flag("-A --almost-all", "the same, but for . and ..", |args| {
        args.dotted = Dotted::AlmostAll
    }),
    Opt::flag("-1", "one name on each line", Args::one_on_each_line),
    Opt::flag("-h --human-readable", "sizes such as 1.5K", |args| {
        args.scale = Some(Scale::Human(1024))
    }),
    Opt::flag("-R --recursive", "list subdirectories too", |args| args.recursive = true),
    Opt::flag("-r --reverse", "reverse the order", |args| args.reverse = true),
    Opt::flag("-d --directory", "list directories, not their entries", |args| args.as_files = true),
    Opt::flag("-t", "newest first", |args| args.order = Some(Order::Time)),
    Opt::flag("-S", "largest first", |args| args.order = Some(Order::Size)),
    Opt::flag("-X", "by extension", |args| args.order = Some(Order::Extension)),
    Opt::flag("-v", "by the version numbers in names", |args| args.order = Some(Order::Version)),
    Opt::flag("-U", "in the directory's own order", |args| args.order = Some(Order::Directory)),
    Opt::flag("-f", "-aU", |args| {
        (args.dotted, args.order) = (Dotted::All, Some(Order::Directory))
    }),
    Opt::value(
        "--sort",
        "KEY",
        "none, name, time, size, extension, version or width",
        |args, key| {
            let keys = [
                ("none", Order::Directory),
                ("name", Order::Name),
                ("time", Order::Time),
                ("size", Order::Size),
                ("extension", Order::Extension),
                ("version", Order::Version),
                ("width", Order::Width),
            ];
            set(&mut args.order, choose("--sort", &key, &keys).map_err(mild)?)
        },
    ),
    Opt::flag("--group-directories-first", "directories before files", |args| {
        args.directories_first = true
    }),
    Opt::flag("-u", "use the time of access", |args| args.clock = Clock::Accessed),
    Opt::flag("-c", "use the time of the last change of status", |args| {
        args.clock = Clock::Changed
    }),
    Opt::value("--time", "WORD", "use mtime, atime, ctime or birth", |args, name| {
        Clock::parse(&name).map(|clock| args.clock = clock).map_err(mild)
    }),
    Opt::value(
        "--time-style",
        "STYLE",
        "full-iso, long-iso, iso, locale or +FORMAT",
        |args, name| set(&mut args.time_style_name, name),
    ),
    Opt::flag("--full-time", "-l --time-style=full-iso", |args| {
        args.lay(Layout::Long);
        args.time_style_name = Some("full-iso".into());
    }),
    Opt::flag("-F", "mark names with one of */=@|", |args| args.marks = Marks::All),
    Opt::optional("--classify", "WHEN", "-F: always, auto or never", |args, when| {
        is_now("--classify", when).map(|now| args.marks = if now { Marks::All } else { args.marks })
    }),
    Opt::flag("--file-type", "-F, but for *", |args| args.marks = Marks::Kinds),
    Opt::flag("-p", "mark directories with /", |args| args.marks = Marks::Directories),
    Opt::value("--indicator-style", "WORD", "none, slash, file-type or classify", |args, word| {
        let styles = [
            ("none", Marks::None),
            ("slash", Marks::Directories),
            ("file-type", Marks::Kinds),
            ("classify", Marks::All),
        ];
        choose("--indicator-style", &word, &styles).map(|marks| args.marks = marks).map_err(mild)
    }),
    Opt::flag("-C", "in columns, downwards", |args| args.lay(Layout::Down)),
    Opt::flag("-x", "in columns, across", |args| args.lay(Layout::Across)),
    Opt::flag("-m", "with commas between", |args| args.lay(Layout::Commas)),
    Opt::value(
        "--format",
        "WORD",
        "long, single-column, vertical, across or commas",
        |args, word| {
            let layouts = [
                ("verbose", Layout::Long),
                ("long", Layout::Long),
                ("commas", Layout::Commas),
                ("horizontal", Layout::Across),
                ("across", Layout::Across),
                ("vertical", Layout::Down),
                ("columns", Layout::Down),
                ("single-column", Layout::Lines),
            ];
            choose("--format", &word, &layouts).map(|layout| args.lay(layout)).map_err(mild)
        },
    ),
    Opt::value("-w --width", "COLUMNS", "the width of a line; 0 is no limit", |args, text| {
        set(&mut args.width, columns(&text, "line width")?)
    }),
    Opt::value("-T --tabsize", "COLUMNS", "the width of a tab (8)", |args, text| {
        set(&mut args.tab_size, columns(&text, "tab size")?)
    }),
    Opt::flag("--zero", "end each line with NUL", |args| {
        args.one_on_each_line();
        (args.zero, args.color, args.hides_controls) = (true, false, false);
        args.quoting = Some(Style::Literal);
    }),
    Opt::flag("-i --inode", "show inode numbers", |args| args.inodes = true),
    Opt::flag("-s --size", "show the blocks used", |args| args.blocks = true),
    Opt::flag("-n --numeric-uid-gid", "-l, with owners as numbers", |args| {
        args.lay(Layout::Long);
        args.numeric = true;
    }),
    Opt::flag("-g", "-l, with no owner", |args| {
        args.lay(Layout::Long);
        args.no_owner = true;
    }),
    Opt::flag("-o", "-l, with no group", |args| {
        args.lay(Layout::Long);
        args.no_group = true;
    }),
    Opt::flag("-G --no-group", "show no group", |args| args.no_group = true),
    Opt::flag("--author", "show the author, who is the owner", |args| args.author = true),
    Opt::flag("-Z --context", "show security contexts", |args| args.context = true),
    Opt::flag("-H --dereference-command-line", "follow links that are operands", |args| {
        args.follow = Some(Follow::Operands)
    }),
    Opt::flag(
        "--dereference-command-line-symlink-to-dir",
        "the same, where they lead to directories",
        |args| (args.follow, args.follows_to_directories) = (None, true),
    ),
    Opt::flag("-L --dereference", "follow all links", |args| args.follow = Some(Follow::All)),
    Opt::flag("-k --kibibytes", "count blocks of 1024 bytes, whatever the variables say", |args| {
        args.kibibytes = true
    }),
    Opt::flag("--si", "-h, in powers of 1000", |args| args.scale = Some(Scale::Human(1000))),
    Opt::value("--block-size", "SIZE", "count sizes in SIZE, such as M", |args, text| {
        set(&mut args.scale, Scale::parse(&text)?)
    }),
    Opt::value("-I --ignore", "PATTERN", "leave out names that match", |args, text| {
        args.ignored.push(pattern(text.as_bytes()));
        Ok(())
    }),
    Opt::value("--hide", "PATTERN", "the same, unless -a or -A is given", |args, text| {
        args.hidden.push(pattern(text.as_bytes()));
        Ok(())
    }),
    Opt::flag("-B --ignore-backups", "leave out names that end in ~", |args| {
        args.ignored.extend([pattern(b"*~"), pattern(b".*~")])
    }),
    Opt::flag("-N --literal", "do not quote names", |args| args.quoting = Some(Style::Literal)),
    Opt::flag("-b --escape", "use C's escapes in names", |args| args.quoting = Some(Style::Escape)),
    Opt::flag("-Q --quote-name", "put names in double quotes", |args| {
        args.quoting = Some(Style::C { always: true })
    }),
    Opt::value(
        "--quoting-style",
        "WORD",
        "literal, shell[-escape][-always], c, escape or locale",
        |args, word| set(&mut args.quoting, Style::parse(&word).map_err(mild)?),
    ),
    Opt::flag("-q --hide-control-chars", "print ? for what cannot be shown", |args| {
        args.hides_controls = true
    }),
    Opt::flag("--show-control-chars", "print it as it is", |args| args.hides_controls = false),
    Opt::optional(
        "--color",
        "WHEN",
        "colour names by LS_COLORS: always, auto or never",
        |args, when| is_now("--color", when).map(|now| args.color = now),
    ),
    Opt::optional("--hyperlink", "WHEN", "make names links for a terminal", |args, when| {
        is_now("--hyperlink", when).map(|now| args.hyperlinks = now)
    }),
    Opt::flag("-D --dired", "with -l, say where the names are, for Emacs", |args| {
        args.dired = true
    }),
];

/// A word that is not among the choices is a lesser fault than the others.
fn mild(error: Error) -> Error {
    error.with_exit(1)
}

fn is_now(option: &str, when: Option<OsString>) -> Result<bool> {
    let (yes, no) = (Some(true), Some(false));
    let whens = [
        ("always", yes),
        ("yes", yes),
        ("force", yes),
        ("never", no),
        ("no", no),
        ("none", no),
        ("auto", None),
        ("tty", None),
        ("if-tty", None),
    ];
    let when = when.map_or(Ok(yes), |when| choose(option, &when, &whens)).map_err(mild)?;
    Ok(when.unwrap_or_else(|| isatty(stdout())))
}

fn pattern(text: &[u8]) -> Pattern {
    Pattern::new(text, GlobOptions { period: true, ..GlobOptions::default() })
}

fn columns(text: &OsStr, what: &str) -> Result<usize> {
    let digits = text.to_str().filter(|text| text.ends_with(|c: char| c.is_ascii_digit()));
    let number = digits.and_then(size::parse).map(|number| number.min(u32::MAX.into()) as usize);
    number.ok_or_else(|| Error::new(format!("invalid {what}: {}", quote(text))))
}

impl Args {
    /// The settings that `ls`, `dir` or `vdir` starts from.
    pub fn usual(name: &str) -> Self {
        let on_terminal = name == "ls" && isatty(stdout());
        let layout = match name {
            "vdir" => Layout::Long,
            "ls" if !on_terminal => Layout::Lines,
            _ => Layout::Down,
        };
        Self { layout, is_layout_usual: true, hides_controls: on_terminal, ..Self::default() }
    }

    fn lay(&mut self, layout: Layout) {
        (self.layout, self.is_layout_usual) = (layout, false);
    }

    fn one_on_each_line(&mut self) {
        if self.layout != Layout::Long || self.is_layout_usual {
            self.lay(Layout::Lines);
        }
    }

    /// Takes from the environment what the options left open.
    pub fn complete(&mut self, call: &mut Call) -> Result<()> {
        self.block_scale = self.scale.clone();
        if self.scale.is_none() {
            let usual = Scale::from_environment("LS_BLOCK_SIZE");
            let is_set = |name| std::env::var_os(name).is_some();
            self.scale = (is_set("LS_BLOCK_SIZE") || is_set("BLOCK_SIZE")).then(|| usual.clone());
            self.block_scale = (!self.kibibytes).then_some(usual);
        }
        self.quoting =
            self.quoting.or_else(|| Style::from_environment(call)).or_else(|| match call.name() {
                "ls" => isatty(stdout()).then_some(Style::Shell { always: false, escapes: true }),
                _ => Some(Style::Escape),
            });
        if self.color || !matches!(self.layout, Layout::Lines | Layout::Long) {
            let mut variable = |name, what| {
                let text = std::env::var_os(name).filter(|text| !text.is_empty())?;
                let warn = |error| call.warn(format!("ignoring {name}: {error}"));
                columns(&text, what).map_err(warn).ok()
            };
            let terminal = tcgetwinsize(stdout()).ok().map(|size| usize::from(size.ws_col));
            self.width = self
                .width
                .or(terminal.filter(|&width| width > 0))
                .or_else(|| variable("COLUMNS", "width"));
            self.tab_size = self.tab_size.or_else(|| variable("TABSIZE", "tab size"));
        }
        self.dired &= self.layout == Layout::Long && !self.hyperlinks;
        if self.dired && self.zero {
            return Err(Error::new("--dired and --zero are incompatible"));
        }
        let name = self.time_style_name.take().or_else(|| std::env::var_os("TIME_STYLE"));
        if let Some(name) = name.filter(|_| self.layout == Layout::Long) {
            self.time_style = TimeStyle::parse(&name)?;
        }
        Ok(())
    }

    pub fn order(&self) -> Order {
        let names_a_time = self.clock != Clock::Modified && self.layout != Layout::Long;
        self.order.unwrap_or(if names_a_time { Order::Time } else { Order::Name })
    }

    /// Whether a file's name and type are not enough.
    pub fn needs_status(&self) -> bool {
        self.layout == Layout::Long
            || self.inodes
            || self.blocks
            || self.context
            || self.hyperlinks
            || matches!(self.order(), Order::Time | Order::Size)
    }

    pub fn shows(&self, name: &[u8]) -> bool {
        let matches = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        let least = match name {
            b"." | b".." => self.dotted == Dotted::All,
            _ => {
                self.dotted != Dotted::Hidden || !(name.starts_with(b".") || matches(&self.hidden))
            }
        };
        least && !matches(&self.ignored)
    }
}

//! The options of `tree`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::effects::Effects;
use agentbox_tool::options::{self, Opt, Parser};
use agentbox_tool::{Call, Error, Result};

use crate::common::set;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    #[default]
    Name,
    Version,
    Size,
    Modified,
    Changed,
    Unsorted,
}

#[derive(Default)]
pub struct Args {
    pub all: bool,
    pub directories_only: bool,
    pub follow: bool,
    pub full_path: bool,
    pub one_file_system: bool,
    pub depth: Option<usize>,
    pub wanted: Vec<OsString>,
    pub ignored: Vec<OsString>,
    pub gitignore: bool,
    pub ignore_case: bool,
    pub match_directories: bool,
    pub prune: bool,
    pub file_limit: Option<usize>,
    pub no_report: bool,
    pub utf8_lines: Option<bool>,
    pub output: Option<OsString>,
    pub question_marks: bool,
    pub raw_names: bool,
    pub quote: bool,
    pub inodes: bool,
    pub mode: bool,
    pub user: bool,
    pub group: bool,
    pub size: bool,
    /// 1024 or 1000, if sizes are to have units.
    pub unit: Option<u64>,
    pub totals: bool,
    pub date: bool,
    pub time_format: Option<OsString>,
    pub classify: bool,
    pub order: Order,
    pub reverse: bool,
    /// Whether directories come before files, or after.
    pub directories_first: Option<bool>,
    pub no_lines: bool,
    pub color: bool,
    pub json: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a", "list hidden files too", |a| a.all = true),
    Opt::flag("-d", "list only directories", |a| a.directories_only = true),
    Opt::flag("-l", "follow links to directories", |a| a.follow = true),
    Opt::flag("-f", "print each file's whole path", |a| a.full_path = true),
    Opt::flag("-x", "stay on one file system", |a| a.one_file_system = true),
    Opt::value("-L", "NUM", "go NUM levels deep", |a, v| match options::number(&v, "level") {
        Ok(depth @ 1..) => set(&mut a.depth, Some(depth)),
        _ => Err(Error::new("Invalid level, must be greater than 0.")),
    }),
    Opt::value("-P", "GLOB|...", "list only files that match", |a, v| push(&mut a.wanted, v)),
    Opt::value("-I", "GLOB|...", "leave out what matches", |a, v| push(&mut a.ignored, v)),
    Opt::flag("--gitignore", "leave out what .gitignore files name", |a| a.gitignore = true),
    Opt::flag("--ignore-case", "match in either case", |a| a.ignore_case = true),
    Opt::flag("--matchdirs", "list all of a directory that matches -P", |a| {
        a.match_directories = true
    }),
    Opt::flag("--prune", "leave out directories that show nothing", |a| a.prune = true),
    Opt::value("--filelimit", "NUM", "open no directory of over NUM entries", |a, v| {
        set(&mut a.file_limit, Some(options::number(&v, "file limit")?).filter(|&limit| limit > 0))
    }),
    Opt::flag("--noreport", "do not print the counts", |a| a.no_report = true),
    Opt::value("--charset", "NAME", "draw lines in utf-8 or ascii", |a, v| {
        set(&mut a.utf8_lines, Some(agentbox_tool::locale::names_utf8(v.as_bytes())))
    }),
    Opt::value("-o", "FILE", "write to FILE", |a, v| set(&mut a.output, Some(v))),
    Opt::flag("-q", "print unprintable characters as ?", |a| a.question_marks = true),
    Opt::flag("-N", "print them as they are", |a| a.raw_names = true),
    Opt::flag("-Q", "put names in double quotes", |a| a.quote = true),
    Opt::flag("--inodes", "show inode numbers", |a| a.inodes = true),
    Opt::flag("-p", "show modes", |a| a.mode = true),
    Opt::flag("-u", "show owners", |a| a.user = true),
    Opt::flag("-g", "show groups", |a| a.group = true),
    Opt::flag("-s", "show sizes", |a| a.size = true),
    Opt::flag("-h", "show sizes in K, M and G", |a| {
        (a.size, a.unit) = (true, a.unit.or(Some(1024)))
    }),
    Opt::flag("--si", "the same, in powers of 1000", |a| (a.size, a.unit) = (true, Some(1000))),
    Opt::flag("--du", "size a directory by what is listed in it", |a| {
        (a.size, a.totals) = (true, true)
    }),
    Opt::flag("-D", "show dates", |a| a.date = true),
    Opt::value("--timefmt", "FORMAT", "show them with this strftime format", |a, v| {
        a.date = true;
        set(&mut a.time_format, Some(v))
    }),
    Opt::flag("-F", "mark each kind of file, as ls -F does", |a| a.classify = true),
    Opt::flag("-v", "sort by version", |a| a.order = Order::Version),
    Opt::flag("-t", "sort by time of modification", |a| a.order = Order::Modified),
    Opt::flag("-c", "sort by time of status change", |a| a.order = Order::Changed),
    Opt::flag("-U", "do not sort", |a| a.order = Order::Unsorted),
    Opt::value("--sort", "KEY", "sort by name, version, size, mtime or ctime", |a, v| {
        a.order = match v.as_bytes() {
            b"name" => Order::Name,
            b"version" => Order::Version,
            b"size" => Order::Size,
            b"mtime" => Order::Modified,
            b"ctime" => Order::Changed,
            _ => return Err(Error::usage(format!("Sort type '{}' not valid", v.display()))),
        };
        Ok(())
    }),
    Opt::flag("-r", "sort in reverse", |a| a.reverse = true),
    Opt::flag("--dirsfirst", "list directories before files", |a| a.directories_first = Some(true)),
    Opt::flag("--filesfirst", "list files before directories", |a| {
        a.directories_first = Some(false)
    }),
    Opt::flag("-i", "do not indent", |a| a.no_lines = true),
    Opt::flag("-C", "colour names as LS_COLORS says, if TERM is set", |a| {
        a.color = std::env::var_os("TERM").is_some()
    }),
    Opt::flag("-n", "do not, unless -C is given (the default)", |_| ()),
    Opt::flag("-J", "print JSON", |a| a.json = true),
];

fn push(list: &mut Vec<OsString>, value: OsString) -> Result<()> {
    list.push(value);
    Ok(())
}

pub fn effects(_name: &str, words: &[OsString]) -> Option<Effects> {
    Some(Effects::READS.destroys_if(options::scan(OPTIONS, words)?.has("-o")))
}

pub fn parse(call: &mut Call) -> Result<(Args, Vec<OsString>)> {
    Parser::new(OPTIONS).parse(call)
}

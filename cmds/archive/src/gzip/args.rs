//! The options of `gzip`, `gunzip` and `zcat`.

use std::os::unix::ffi::OsStringExt;

use agentbox_tool::Error;
use agentbox_tool::options::Opt;

#[derive(Default)]
pub struct Args {
    pub decompress: bool,
    pub stdout: bool,
    pub force: bool,
    pub keep: bool,
    pub list: bool,
    pub test: bool,
    pub recursive: bool,
    pub quiet: bool,
    pub verbose: bool,
    /// Whether names and times are saved and restored. By default they are only saved.
    pub names: Option<bool>,
    pub level: Option<u32>,
    pub suffix: Option<Vec<u8>>,
}

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-c --stdout --to-stdout", "write to standard output, and keep the files", |a| {
        a.stdout = true
    }),
    Opt::flag("-d --decompress --uncompress", "decompress", |a| a.decompress = true),
    Opt::flag("-f --force", "overwrite, follow links, and pass plain data on", |a| a.force = true),
    Opt::flag("-k --keep", "keep the input files", |a| a.keep = true),
    Opt::flag("-l --list", "show sizes", |a| (a.list, a.decompress) = (true, true)),
    Opt::flag("-t --test", "only check the files", |a| (a.test, a.decompress) = (true, true)),
    Opt::flag("-n --no-name", "do not save the name and time", |a| a.names = Some(false)),
    Opt::flag("-N --name", "restore them", |a| a.names = Some(true)),
    Opt::flag("-q --quiet --silent", "print no warnings", |a| (a.quiet, a.verbose) = (true, false)),
    Opt::flag("-v --verbose", "report on each file", |a| (a.quiet, a.verbose) = (false, true)),
    Opt::flag("-r --recursive", "go into directories", |a| a.recursive = true),
    Opt::value("-S --suffix", "TEXT", "use TEXT in place of .gz", |a, v| match v.into_vec() {
        suffix if suffix.is_empty() || suffix.contains(&b'/') => Err(Error::new("invalid suffix")),
        suffix => crate::set(&mut a.suffix, Some(suffix)),
    }),
    Opt::digits("compress faster (1) or better (9); the default is 6", |a, level| {
        a.level = Some((level % 10) as u32)
    }),
    Opt::flag("--fast", "-1", |a| a.level = Some(1)),
    Opt::flag("--best", "-9", |a| a.level = Some(9)),
    Opt::help("-h --help"),
    Opt::version("-V --version"),
];

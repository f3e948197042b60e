//! The options of `gzip`, `gunzip` and `zcat`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_tool::effects::Effects;
use agentbox_tool::options::{Opt, Parser, scan};
use agentbox_tool::{Error, Result};
use bstr::ByteSlice;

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
    pub rsyncable: bool,
    pub synchronous: bool,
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
    Opt::flag("--rsyncable", "keep a small change small in the output", |a| a.rsyncable = true),
    Opt::flag("--synchronous", "remove a file only once the new one is on disk", |a| {
        a.synchronous = true
    }),
    Opt::help("-h --help"),
    Opt::version("-V --version -L --license"),
];

pub fn effects(_name: &str, words: &[OsString]) -> Option<Effects> {
    let scan = scan(OPTIONS, words)?;
    let is_in_place =
        scan.operands.iter().any(|name| name != "-") && scan.last_of(&["-c", "-l", "-t"]).is_none();
    Some(
        Effects::READS
            .writes_if(is_in_place)
            .destroys_if(is_in_place && (!scan.has("-k") || scan.has("-f"))),
    )
}

/// Takes in `GZIP`, which may hold only options that change no file's fate.
pub fn read_environment(args: &mut Args) -> Result<bool> {
    let text = std::env::var_os("GZIP").unwrap_or_default();
    let words: Vec<OsString> =
        text.as_bytes().fields().map(|it| OsStr::from_bytes(it).into()).collect();
    let refused = ["-c", "-d", "-f", "-k", "-l", "-t", "-r", "-S"];
    if scan(OPTIONS, &words)
        .is_none_or(|scan| !scan.operands.is_empty() || scan.last_of(&refused).is_some())
    {
        return Err(Error::usage(format!(
            "{}: not valid in the GZIP environment variable",
            text.display()
        )));
    }
    let is_given = !words.is_empty();
    Parser::new(OPTIONS).apply(words, args).map(|_| is_given)
}

//! The options of `patch`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Result};

use super::fatal;
use super::hunk::Format;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Verbosity {
    Silent,
    #[default]
    Usual,
    Verbose,
}

/// How backups are named.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Numbering {
    Never,
    #[default]
    IfNumberedAlready,
    Always,
}

#[derive(Default)]
pub struct Args {
    /// The file that every diff is applied to, whatever it names.
    pub file: Option<PathBuf>,
    pub input: Option<OsString>,
    pub output: Option<PathBuf>,
    pub reject_file: Option<PathBuf>,
    pub reject_format: Option<Format>,
    pub directory: Option<PathBuf>,
    pub strip: Option<usize>,
    pub fuzz: Option<usize>,
    pub format: Option<Format>,
    pub loose: bool,
    pub reverse: bool,
    pub forward: bool,
    pub force: bool,
    pub batch: bool,
    pub remove_empty: bool,
    pub dry_run: bool,
    pub binary: bool,
    pub backup: bool,
    pub no_backup_if_mismatch: bool,
    pub numbering: Numbering,
    pub prefix: Option<OsString>,
    pub name_prefix: Option<OsString>,
    pub suffix: Option<OsString>,
    pub verbosity: Verbosity,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-p --strip", "NUM", "strip NUM leading directories from names", |a, v| {
        set(&mut a.strip, count(&v, "strip count")?)
    }),
    Opt::value("-F --fuzz", "NUM", "overlook up to NUM lines of context (2)", |a, v| {
        set(&mut a.fuzz, count(&v, "fuzz factor")?)
    }),
    Opt::flag("-l --ignore-whitespace", "let any run of blanks match any other", |a| {
        a.loose = true
    }),
    Opt::flag("-u --unified", "read unified diffs only", |a| a.format = Some(Format::Unified)),
    Opt::flag("-c --context", "read context diffs only", |a| a.format = Some(Format::Context)),
    Opt::flag("-n --normal", "read normal diffs only", |a| a.format = Some(Format::Normal)),
    Opt::flag("-N --forward", "skip a diff that seems to be applied already", |a| a.forward = true),
    Opt::flag("-R --reverse", "undo the diff", |a| a.reverse = true),
    Opt::value("-i --input", "PATCH", "read PATCH, not standard input", |a, v| {
        set(&mut a.input, v)
    }),
    Opt::value("-o --output", "FILE", "write the result to FILE", |a, v| {
        set(&mut a.output, v.into())
    }),
    Opt::value("-r --reject-file", "FILE", "write rejects to FILE; - drops them", |a, v| {
        set(&mut a.reject_file, v.into())
    }),
    Opt::value(
        "--reject-format",
        "FORMAT",
        "write them as context or unified diffs",
        |a, v| match v.as_bytes() {
            b"context" => set(&mut a.reject_format, Format::Context),
            b"unified" => set(&mut a.reject_format, Format::Unified),
            _ => Err(Error::usage(format!("invalid reject format {}", shell_quote(v)))),
        },
    ),
    Opt::flag("-E --remove-empty-files", "remove files that end up empty", |a| {
        a.remove_empty = true
    }),
    Opt::flag("-b --backup", "keep each original as FILE.orig", |a| a.backup = true),
    Opt::flag("--backup-if-mismatch", "keep it after an inexact match (the default)", |a| {
        a.no_backup_if_mismatch = false
    }),
    Opt::flag("--no-backup-if-mismatch", "do not", |a| a.no_backup_if_mismatch = true),
    Opt::value(
        "-V --version-control",
        "STYLE",
        "name backups: simple, numbered or existing",
        |a, v| {
            a.numbering = match v.as_bytes() {
                b"simple" | b"never" => Numbering::Never,
                b"existing" | b"nil" => Numbering::IfNumberedAlready,
                b"numbered" | b"t" | b"none" | b"off" => Numbering::Always,
                _ => return Err(Error::usage(format!("invalid backup style {}", shell_quote(v)))),
            };
            Ok(())
        },
    ),
    Opt::value("-B --prefix", "TEXT", "start a backup's path with TEXT", |a, v| {
        set(&mut a.prefix, v)
    }),
    Opt::value("-Y --basename-prefix", "TEXT", "start its last part with TEXT", |a, v| {
        set(&mut a.name_prefix, v)
    }),
    Opt::value("-z --suffix", "TEXT", "end it with TEXT", |a, v| set(&mut a.suffix, v)),
    Opt::flag("-t --batch", "reverse a diff that seems to be applied already", |a| a.batch = true),
    Opt::flag("-f --force", "never take a diff to be reversed", |a| a.force = true),
    Opt::flag("-s --quiet --silent", "report only trouble", |a| a.verbosity = Verbosity::Silent),
    Opt::flag("--verbose", "report every step", |a| a.verbosity = Verbosity::Verbose),
    Opt::flag("--dry-run", "change no file", |a| a.dry_run = true),
    Opt::value("-d --directory", "DIR", "go to DIR first", |a, v| set(&mut a.directory, v.into())),
    Opt::flag("--binary", "keep the CRs of a patch that has CRLF throughout", |a| a.binary = true),
    Opt::version("-v --version"),
];

fn set<T>(slot: &mut Option<T>, value: T) -> Result<()> {
    *slot = Some(value);
    Ok(())
}

fn count(value: &OsStr, what: &str) -> Result<usize> {
    let number = value.to_str().and_then(|text| text.parse::<u32>().ok());
    number
        .map(|number| number as usize)
        .ok_or_else(|| fatal(format!("{what} {} is not a number", value.display())))
}

pub fn parse(call: &mut Call) -> Result<Args> {
    let (mut args, operands) = options::parse::<Args>(call, OPTIONS)?;
    let mut operands = operands.into_iter();
    args.file = operands.next().map(PathBuf::from);
    args.input = operands.next().or(args.input);
    match operands.next() {
        Some(extra) => Err(Error::usage(format!("{}: extra operand", extra.display()))),
        None => Ok(args),
    }
}

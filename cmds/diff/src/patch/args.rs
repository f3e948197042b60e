//! The options of `patch`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use agentbox_tool::effects::Effects;
use agentbox_tool::options::{self, Opt, Parser};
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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ReadOnly {
    Ignore,
    #[default]
    Warn,
    Fail,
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
    pub backup_if_mismatch: bool,
    pub posix: bool,
    pub follow_links: bool,
    pub read_only: ReadOnly,
    /// The macro of `-D`.
    pub condition: Option<Vec<u8>>,
    /// `None` unless files are to get the times that the diff states.
    pub times_are_utc: Option<bool>,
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
        a.backup_if_mismatch = true
    }),
    Opt::flag("--no-backup-if-mismatch", "do not", |a| a.backup_if_mismatch = false),
    Opt::value(
        "-V --version-control",
        "STYLE",
        "name backups: simple, numbered or existing",
        set_numbering,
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
    Opt::value("-D --ifdef", "NAME", "keep both versions, under #ifdef NAME", |a, v| {
        set(&mut a.condition, v.as_bytes().into())
    }),
    Opt::flag("-T --set-time", "give files the diff's local times", |a| {
        a.times_are_utc = Some(false)
    }),
    Opt::flag("-Z --set-utc", "the same, in UTC", |a| a.times_are_utc = Some(true)),
    Opt::flag("--posix", "create no file, and remove none without -E", |a| a.posix = true),
    Opt::flag("--follow-symlinks", "read a file through a link", |a| a.follow_links = true),
    Opt::value("--read-only", "WAY", "for such files: ignore, warn or fail", |a, v| {
        let ways =
            [("ignore", ReadOnly::Ignore), ("warn", ReadOnly::Warn), ("fail", ReadOnly::Fail)];
        options::choose("--read-only", &v, &ways).map(|way| a.read_only = way)
    }),
    Opt::value("-g --get", "0", "get no file from version control, as always", |_, v| {
        match options::number::<i64>(&v, "get option value")? {
            1.. => Err(Error::usage("--get is supported only with 0")),
            _ => Ok(()),
        }
    }),
    Opt::value("--quoting-style", "shell", "", |_, v| {
        options::choose("--quoting-style", &v, &[("shell", ())])
    }),
    Opt::version("-v --version"),
];

fn set_numbering(args: &mut Args, style: OsString) -> Result<()> {
    use Numbering::{Always, IfNumberedAlready, Never};
    let styles = [
        ("simple", Never),
        ("never", Never),
        ("existing", IfNumberedAlready),
        ("nil", IfNumberedAlready),
        ("numbered", Always),
        ("t", Always),
        ("none", Always),
        ("off", Always),
    ];
    options::choose("--version-control", &style, &styles).map(|style| args.numbering = style)
}

pub fn effects(_name: &str, words: &[OsString]) -> Option<Effects> {
    let scan = options::scan(OPTIONS, words)?;
    let only_prints =
        ["-o", "-r"].iter().all(|option| scan.values(option).last() == Some("-".as_ref()));
    Some(Effects::READS.destroys_if(!scan.has("--dry-run") && !only_prints))
}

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
    let posix = env::var_os("POSIXLY_CORRECT").is_some();
    let mut args = Args { posix, backup_if_mismatch: !posix, ..Args::default() };
    let style = env::var_os("PATCH_VERSION_CONTROL").or_else(|| env::var_os("VERSION_CONTROL"));
    // Makefiles use the second name for other things.
    let _ = style.map(|style| set_numbering(&mut args, style));
    let operands = Parser::new(OPTIONS).parse_into(call, call.args().to_vec(), &mut args)?;
    let mut operands = operands.into_iter();
    args.file = operands.next().map(PathBuf::from);
    args.input = operands.next().or(args.input);
    match operands.next() {
        Some(extra) => Err(Error::usage(format!("{}: extra operand", extra.display()))),
        None => Ok(args),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_run_that_writes_no_file_is_harmless() {
        for (line, destroys) in [
            ("-p1", true),
            ("--dry", false),
            ("-o - f", true),
            ("-o- -r- f", false),
            ("-i --dry-run", true),
        ] {
            let words: Vec<_> = line.split(' ').map(OsString::from).collect();
            assert_eq!(
                effects("patch", &words),
                Some(Effects::READS.destroys_if(destroys)),
                "{line}"
            );
        }
    }
}

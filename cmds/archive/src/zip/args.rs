//! The options of `zip`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use agentbox_common::time;
use agentbox_tool::effects::Effects;
use agentbox_tool::options::{Opt, Parser, choose, print_version, scan};
use agentbox_tool::{Call, Error, Result, input};
use bstr::ByteSlice;

use super::newlines::Conversion;
use super::patterns::Matching;
use crate::{as_path, set};

#[derive(Default)]
pub struct Args {
    pub recursive: bool,
    pub recurse_patterns: bool,
    pub junk_paths: bool,
    pub quiet: bool,
    pub only_newer: bool,
    pub only_existing: bool,
    pub sync: bool,
    pub delete: bool,
    pub copy: bool,
    pub show_files: bool,
    pub remove_files: bool,
    pub test: bool,
    pub keep_links: bool,
    pub no_directories: bool,
    pub no_extra: bool,
    pub names_from_stdin: bool,
    pub comment_from_stdin: bool,
    pub must_match: bool,
    pub latest_time: bool,
    /// Whether what precedes the members is kept, if the archive is to be rewritten for that alone.
    pub keeps_prefix: Option<bool>,
    pub output: Option<PathBuf>,
    pub level: Option<u32>,
    pub stored_suffixes: Option<Vec<u8>>,
    pub conversion: Option<Conversion>,
    pub since: Option<i64>,
    pub before: Option<i64>,
    pub matching: Matching,
    pub excluded: Vec<Vec<u8>>,
    pub included: Vec<Vec<u8>>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-r --recurse-paths", "go into directories", |a| a.recursive = true),
    Opt::flag("-R --recurse-patterns", "take what matches, anywhere below", |a| {
        a.recurse_patterns = true
    }),
    Opt::flag("-j --junk-paths", "store names without their directories", |a| a.junk_paths = true),
    Opt::flag("-D --no-dir-entries", "store no entries for directories", |a| {
        a.no_directories = true
    }),
    Opt::flag("-y --symlinks", "store symbolic links as links", |a| a.keep_links = true),
    Opt::flag("-X --strip-extra --no-extra", "store no exact times or owners", |a| {
        a.no_extra = true
    }),
    Opt::flag("-u --update", "add only what is new or newer", |a| a.only_newer = true),
    Opt::flag("-f --freshen", "add only what is newer", |a| {
        (a.only_newer, a.only_existing) = (true, true)
    }),
    Opt::flag("--filesync", "(-FS) add what differs, and delete the rest", |a| a.sync = true),
    Opt::flag("-d --delete", "delete the members that match", |a| a.delete = true),
    Opt::flag("-U --copy-entries", "keep only those, for -O", |a| a.copy = true),
    Opt::value("-O --output-file", "FILE", "write FILE, not the archive", |a, v| {
        set(&mut a.output, Some(with_suffix(v)))
    }),
    Opt::flag("--show-files", "(-sf) list what would be done", |a| a.show_files = true),
    Opt::flag("-m --move", "remove the files afterwards", |a| a.remove_files = true),
    Opt::flag("-T --test", "test the archive", |a| a.test = true),
    Opt::flag("-@ --names-stdin", "read names from standard input", |a| a.names_from_stdin = true),
    Opt::flag("-z --archive-comment", "read a comment from it", |a| a.comment_from_stdin = true),
    Opt::flag("--must-match", "(-MM) fail if a file is missing", |a| a.must_match = true),
    Opt::flag("-o --latest-time", "date the archive as its newest member", |a| {
        a.latest_time = true
    }),
    Opt::flag("-A --adjust-sfx", "count offsets from a prefix's start", |a| {
        a.keeps_prefix = Some(true)
    }),
    Opt::flag("-J --junk-sfx", "drop the prefix", |a| a.keeps_prefix = Some(false)),
    Opt::value("-x --exclude", "GLOB...", "leave out what matches", |a, v| {
        add_patterns(&mut a.excluded, &v)
    }),
    Opt::value("-i --include", "GLOB...", "take only what matches", |a, v| {
        add_patterns(&mut a.included, &v)
    }),
    Opt::flag("--no-wild", "(-nw) take patterns as names", |a| a.matching.no_wildcards = true),
    Opt::flag("--wild-stop-dirs", "(-ws) let no * match a slash", |a| {
        a.matching.stops_at_slash = true
    }),
    Opt::value("-t --from-date", "DATE", "take files from YYYY-MM-DD on", |a, v| {
        set(&mut a.since, Some(date(&v)?))
    }),
    Opt::value("--before-date", "DATE", "(-tt) take those before it", |a, v| {
        set(&mut a.before, Some(date(&v)?))
    }),
    Opt::flag("-l --to-crlf", "turn LF into CRLF in text", |a| {
        a.conversion = Some(Conversion::ToDos)
    }),
    Opt::flag("--from-crlf", "(-ll) turn CRLF into LF", |a| {
        a.conversion = Some(Conversion::FromDos)
    }),
    Opt::digits("store (0), or compress faster (1) or better (9)", |a, level| {
        a.level = Some((level % 10) as u32)
    }),
    Opt::value("-Z --compression-method", "NAME", "store or deflate", |a, v| {
        let stores = choose("-Z", &v, &[("store", true), ("deflate", false)])?;
        a.level = if stores { Some(0) } else { a.level };
        Ok(())
    }),
    Opt::value("-n --suffixes", "SUFFIX:...", "only store such files", |a, v| {
        set(&mut a.stored_suffixes, Some(v.into_vec()))
    }),
    Opt::flag("-q --quiet", "do not name each file", |a| a.quiet = true),
    // The archive is always written anew, beside the old one, and with paths.
    Opt::flag("-g --grow -p --paths -v --verbose", "", |_| ()),
    Opt::value("-b --temp-path", "DIR", "", |_, _| Ok(())),
    Opt::help("-h --help"),
];

/// Options of two letters, which are not each letter's. Those with no long name here are refused.
const PAIRS: &str = "FS=filesync sf=show-files MM=must-match nw=no-wild ws=wild-stop-dirs \
    tt=before-date ll=from-crlf FF FI DF TT UN db dc dd dg ds du dv fd fz h2 la lf li mm sb sc sd so sp su sU sv";

fn add_patterns(patterns: &mut Vec<Vec<u8>>, value: &OsStr) -> Result<()> {
    let value = value.as_bytes().strip_prefix(b"=").unwrap_or(value.as_bytes());
    match value.strip_prefix(b"@").map(as_path) {
        Some(file) => {
            let text = input::read(file).map_err(|error| Error::io(file, &error))?;
            patterns.extend(text.lines().map(|line| member_name(line).to_vec()));
        }
        None => patterns.push(member_name(value).to_vec()),
    }
    Ok(())
}

/// `YYYY-MM-DD` or `MMDDYYYY`.
fn date(value: &OsStr) -> Result<i64> {
    let text = match value.as_bytes() {
        digits if digits.len() == 8 && digits.iter().all(u8::is_ascii_digit) => {
            [&digits[4..], &digits[..4]].concat()
        }
        text => text.to_vec(),
    };
    let moment = time::parse_date(&text, time::now());
    moment.map(|it| it.0).ok_or_else(|| Error::usage(format!("invalid date: {}", value.display())))
}

pub fn with_suffix(name: OsString) -> PathBuf {
    let path = PathBuf::from(name);
    let has_suffix = path.file_name().unwrap_or_default().as_bytes().contains(&b'.');
    if has_suffix || path.as_os_str() == "-" { path } else { path.with_extension("zip") }
}

pub fn member_name(mut path: &[u8]) -> &[u8] {
    while let Some(rest) = path.strip_prefix(b"/").or_else(|| path.strip_prefix(b"./")) {
        path = rest;
    }
    path
}

/// Takes a bundle of short options apart.
fn unbundled(word: &OsString) -> Vec<OsString> {
    let Some(mut rest) =
        word.as_bytes().strip_prefix(b"-").filter(|it| !matches!(it, [] | [b'-', ..]))
    else {
        return vec![word.clone()];
    };
    let mut words = Vec::new();
    while let [letter, ..] = rest {
        let pair = PAIRS.split(' ').find(|pair| rest.starts_with(&pair.as_bytes()[..2]));
        let (word, length) = match pair {
            Some(pair) => {
                (format!("--{}", pair.get(3..).unwrap_or(&format!("-{pair}"))).into_bytes(), 2)
            }
            None if b"xiOtZnb".contains(letter) => ([b"-", rest].concat(), rest.len()),
            None => (vec![b'-', *letter], 1),
        };
        words.push(OsString::from_vec(word));
        rest = &rest[length..];
    }
    words
}

/// Spells `zip`'s syntax as `getopt`'s. `-x` and `-i` take a list, which an option or a lone `@` ends.
fn regularised(given: &[OsString]) -> Vec<OsString> {
    let (options, operands) =
        given.split_at(given.iter().position(|it| it == "--").unwrap_or(given.len()));
    let (mut words, mut list, mut is_bare) = (Vec::new(), None::<OsString>, false);
    for word in options.iter().flat_map(unbundled) {
        is_bare = matches!(word.as_bytes(), b"-x" | b"--exclude" | b"-i" | b"--include");
        match (word.as_bytes(), &list) {
            _ if is_bare => list = Some(word),
            (b"@", Some(_)) => list = None,
            ([b'-', ..], _) | (_, None) => {
                words.push(word);
                list = None;
            }
            (_, Some(option)) => words.extend([option.clone(), word]),
        }
    }
    words.extend(list.filter(|_| is_bare));
    [&words, operands].concat()
}

pub fn parse(call: &mut Call) -> Result<(Args, Vec<OsString>)> {
    if call.args() == ["-v"] {
        return Err(print_version(call));
    }
    let (parser, mut args) = (Parser::new(OPTIONS), Args::default());
    let defaults = env::var_os("ZIPOPT").or_else(|| env::var_os("ZIP")).unwrap_or_default();
    // A makefile's `ZIP` names the program or an archive.
    if defaults.as_bytes().trim_ascii_start().starts_with(b"-") {
        let words: Vec<_> =
            defaults.as_bytes().fields().map(|it| OsStr::from_bytes(it).into()).collect();
        parser.apply(regularised(&words), &mut args)?;
        if args.remove_files || args.output.is_some() {
            return Err(Error::new("-m and -O are not supported in ZIPOPT"));
        }
    }
    let operands = parser.parse_into(call, regularised(call.args()), &mut args)?;
    Ok((args, operands))
}

pub fn effects(_name: &str, words: &[OsString]) -> Option<Effects> {
    let scan = scan(OPTIONS, &regularised(words))?;
    let has_file = scan.has("-O") || scan.operands.first().is_some_and(|name| name != "-");
    Some(Effects::READS.destroys_if(!scan.has("--show-files") && (has_file || scan.has("-m"))))
}

//! grep's command line.

use std::ffi::{OsStr, OsString};
use std::num::IntErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_regex::Syntax;
use agentbox_tool::options::{Opt, Parser, choose};
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result};

use crate::patterns;
use crate::stdout::Stdout;

const USAGE: &str = "Usage: grep [OPTION]... PATTERNS [FILE]...";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum BinaryFiles {
    #[default]
    Binary,
    Text,
    WithoutMatch,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Directories {
    #[default]
    Read,
    Recurse,
    Skip,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Devices {
    Read,
    Skip,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Lines,
    Count,
    MatchingFiles,
    OtherFiles,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Include,
    Exclude,
    ExcludeDirectory,
}

#[derive(Default)]
pub struct Args {
    pub syntax: Option<Syntax>,
    has_conflict: bool,
    pub patterns: Option<Vec<Vec<u8>>>,
    pub ignore_case: bool,
    pub words: bool,
    pub whole_lines: bool,
    pub null_data: bool,
    pub no_messages: bool,
    pub invert: bool,
    pub max_count: Option<u64>,
    pub byte_offset: bool,
    pub line_number: bool,
    pub line_buffered: bool,
    pub with_filename: Option<bool>,
    pub label: Option<OsString>,
    pub only_matching: bool,
    quiet: bool,
    count: bool,
    list: Option<Report>,
    pub binary_files: BinaryFiles,
    pub directories: Directories,
    pub devices: Option<Devices>,
    pub follows_links: bool,
    pub rules: Vec<(Rule, Vec<u8>)>,
    pub initial_tab: bool,
    pub null: bool,
    pub before: Option<u64>,
    pub after: Option<u64>,
    pub context: Option<u64>,
    /// Ends in a newline, unless there is to be none.
    pub group_separator: Option<Vec<u8>>,
    pub color: bool,
}

#[rustfmt::skip]
const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-E --extended-regexp", "PATTERNS are extended regular expressions", |a| a.choose(Syntax::Extended)),
    Opt::flag("-F --fixed-strings --fixed-regexp", "PATTERNS are plain text", |a| a.choose(Syntax::Fixed)),
    Opt::flag("-G --basic-regexp", "PATTERNS are basic regular expressions", |a| a.choose(Syntax::Basic)),
    Opt::flag("-P --perl-regexp", "PATTERNS are Perl regular expressions", |a| a.choose(Syntax::Perl)),
    Opt::value("-e --regexp", "PATTERNS", "search for PATTERNS, one a line", |a, v| { a.add_patterns(&v); Ok(()) }),
    Opt::value("-f --file", "FILE", "take PATTERNS from FILE", |a, v| patterns::read(&v).map(|more| a.patterns.get_or_insert_default().extend(more))),
    Opt::flag("-i -y --ignore-case", "let letters match in either case", |a| a.ignore_case = true),
    Opt::flag("--no-ignore-case", "undo -i", |a| a.ignore_case = false),
    Opt::flag("-w --word-regexp", "match whole words only", |a| a.words = true),
    Opt::flag("-x --line-regexp", "match whole lines only", |a| a.whole_lines = true),
    Opt::flag("-z --null-data", "lines end in NUL", |a| a.null_data = true),
    Opt::flag("-s --no-messages", "say nothing of unreadable files", |a| a.no_messages = true),
    Opt::flag("-v --invert-match", "select the lines that do not match", |a| a.invert = true),
    Opt::value("-m --max-count", "NUM", "stop after NUM selected lines of a file", max_count),
    Opt::flag("-b --byte-offset", "print byte offsets", |a| a.byte_offset = true),
    Opt::flag("-n --line-number", "print line numbers", |a| a.line_number = true),
    Opt::flag("--line-buffered", "write each line at once", |a| a.line_buffered = true),
    Opt::flag("-H --with-filename", "print file names", |a| a.with_filename = Some(true)),
    Opt::flag("-h --no-filename", "print no file names", |a| a.with_filename = Some(false)),
    Opt::value("--label", "LABEL", "call standard input LABEL", |a, v| { a.label = Some(v); Ok(()) }),
    Opt::flag("-o --only-matching", "print each match, not its line", |a| a.only_matching = true),
    Opt::flag("-q --quiet --silent", "print nothing, and stop at the first match", |a| a.quiet = true),
    Opt::value("--binary-files", "TYPE", "take them as binary, text or without-match", binary_files),
    Opt::flag("-a --text", "take binary files as text", |a| a.binary_files = BinaryFiles::Text),
    Opt::flag("-I", "take binary files as not matching", |a| a.binary_files = BinaryFiles::WithoutMatch),
    Opt::value("-d --directories", "ACTION", "read, recurse or skip", directories),
    Opt::value("-D --devices", "ACTION", "read or skip devices, pipes and sockets", devices),
    Opt::flag("-r --recursive", "search directories, in sorted order", |a| a.directories = Directories::Recurse),
    Opt::flag("-R --dereference-recursive", "as -r, and follow all links", |a| (a.directories, a.follows_links) = (Directories::Recurse, true)),
    Opt::value("--include", "GLOB", "search only the files that match GLOB", |a, v| a.add_rule(Rule::Include, v.into_vec())),
    Opt::value("--exclude", "GLOB", "skip the files that match GLOB", |a, v| a.add_rule(Rule::Exclude, v.into_vec())),
    Opt::value("--exclude-from", "FILE", "skip the files that match a glob in FILE", exclude_from),
    Opt::value("--exclude-dir", "GLOB", "skip the directories that match GLOB", |a, v| a.add_rule(Rule::ExcludeDirectory, v.into_vec())),
    Opt::flag("-L --files-without-match", "name the files with no selected line", |a| a.list = Some(Report::OtherFiles)),
    Opt::flag("-l --files-with-matches", "name the files with a selected line", |a| a.list = Some(Report::MatchingFiles)),
    Opt::flag("-c --count", "count the selected lines of each file", |a| a.count = true),
    Opt::flag("-T --initial-tab", "start each line's text at a tab stop", |a| a.initial_tab = true),
    Opt::flag("-Z --null", "end file names with NUL", |a| a.null = true),
    Opt::value("-B --before-context", "NUM", "print NUM lines before each match", |a, v| context(&v).map(|n| a.before = Some(n))),
    Opt::value("-A --after-context", "NUM", "print NUM lines after each match", |a, v| context(&v).map(|n| a.after = Some(n))),
    Opt::value("-C --context", "NUM", "print NUM lines on both sides", |a, v| context(&v).map(|n| a.context = Some(n))),
    Opt::digits("the same as -C NUM", |a, n| a.context = Some(n)),
    Opt::value("--group-separator", "SEP", "print SEP between groups of context", |a, v| { a.group_separator = Some([v.as_bytes(), b"\n"].concat()); Ok(()) }),
    Opt::flag("--no-group-separator", "print nothing between them", |a| a.group_separator = Some(Vec::new())),
    Opt::optional("--color --colour", "WHEN", "colour matches always, never or auto", color),
    Opt::flag("-U --binary", "", |_| {}),
    Opt::flag("-u --unix-byte-offsets", "", |_| write_stderr(b"grep: warning: --unix-byte-offsets (-u) is obsolete\n")),
    Opt::version("-V --version"),
];

/// The settings, with patterns in them, and the files.
pub fn parse(call: &mut Call, syntax: Option<Syntax>) -> Result<(Args, Vec<OsString>)> {
    let mut args = Args { syntax, ..Args::default() };
    let parser = Parser::new(OPTIONS)
        .usage_exit(2)
        .notes("The status is 0 if a line is selected, 1 if none is, and 2 after an error.");
    let words = call.args().to_vec();
    let mut files =
        parser.parse_into(call, words, &mut args).map_err(|error| match error.exit() {
            Some(exit) if exit.code() > 0 => {
                Error::usage([error.message(), b"\n", USAGE.as_bytes()].concat())
                    .with_exit(exit.code())
            }
            _ => error,
        })?;
    if args.has_conflict {
        return Err(Error::new("conflicting matchers specified"));
    }
    if args.patterns.is_none() {
        if files.is_empty() {
            write_stderr(format!("{USAGE}\n").as_bytes());
            return Err(Error::usage(""));
        }
        args.add_patterns(&files.remove(0));
    }
    Ok((args, files))
}

impl Args {
    pub fn report(&self) -> Report {
        match self.list {
            _ if self.quiet => Report::Nothing,
            Some(list) => list,
            None if self.count => Report::Count,
            None => Report::Lines,
        }
    }

    pub fn terminator(&self) -> u8 {
        if self.null_data { 0 } else { b'\n' }
    }

    pub fn has_context(&self) -> bool {
        self.before.or(self.after).or(self.context).is_some()
    }

    fn choose(&mut self, syntax: Syntax) {
        self.has_conflict |= self.syntax.replace(syntax).is_some_and(|old| old != syntax);
    }

    fn add_patterns(&mut self, text: &OsStr) {
        let lines = text.as_bytes().split(|&byte| byte == b'\n').map(<[u8]>::to_vec);
        self.patterns.get_or_insert_default().extend(lines);
    }

    fn add_rule(&mut self, rule: Rule, mut glob: Vec<u8>) -> Result<()> {
        while rule == Rule::ExcludeDirectory && glob.len() > 1 && glob.ends_with(b"/") {
            glob.pop();
        }
        self.rules.push((rule, glob));
        Ok(())
    }
}

fn integer(value: &OsStr) -> Option<i64> {
    match value.to_str()?.trim_start().parse::<i64>() {
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(i64::MAX),
        parsed => parsed.ok(),
    }
}

fn max_count(args: &mut Args, value: OsString) -> Result<()> {
    let count = integer(&value).ok_or_else(|| Error::new("invalid max count"))?;
    args.max_count = count.try_into().ok();
    Ok(())
}

fn context(value: &OsStr) -> Result<u64> {
    let count = integer(value).and_then(|count| count.try_into().ok());
    count.ok_or_else(|| Error::new(format!("{}: invalid context length argument", value.display())))
}

fn binary_files(args: &mut Args, value: OsString) -> Result<()> {
    args.binary_files = match value.as_bytes() {
        b"binary" => BinaryFiles::Binary,
        b"text" => BinaryFiles::Text,
        b"without-match" => BinaryFiles::WithoutMatch,
        _ => return Err(Error::new("unknown binary-files type")),
    };
    Ok(())
}

fn directories(args: &mut Args, value: OsString) -> Result<()> {
    let actions = [
        ("read", Directories::Read),
        ("recurse", Directories::Recurse),
        ("skip", Directories::Skip),
    ];
    // grep words the pointer to its help itself.
    let mistake = |error: Error| Error::new(error.message()).with_exit(1);
    args.directories = choose("--directories", &value, &actions).map_err(mistake)?;
    Ok(())
}

fn devices(args: &mut Args, value: OsString) -> Result<()> {
    args.devices = Some(match value.as_bytes() {
        b"read" => Devices::Read,
        b"skip" => Devices::Skip,
        _ => return Err(Error::new("unknown devices method")),
    });
    Ok(())
}

fn exclude_from(args: &mut Args, file: OsString) -> Result<()> {
    let globs = patterns::read(&file)?;
    globs.iter().try_for_each(|glob| args.add_rule(Rule::Exclude, glob.trim_ascii_end().to_vec()))
}

fn color(args: &mut Args, when: Option<OsString>) -> Result<()> {
    let when = when.map_or(b"auto".to_vec(), |when| when.as_bytes().to_ascii_lowercase());
    args.color = match when.as_slice() {
        b"always" | b"yes" | b"force" => true,
        b"never" | b"no" | b"none" => false,
        b"auto" | b"tty" | b"if-tty" => Stdout::shows_color(),
        _ => {
            let when = quote(OsStr::from_bytes(&when));
            return Err(Error::usage(format!("invalid argument {when} for {}", quote("--color"))));
        }
    };
    Ok(())
}

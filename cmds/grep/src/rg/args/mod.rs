//! rg's settings, and how the command line gives them.

mod options;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_tool::options::{Parser, number};
use agentbox_tool::{Call, Error, Result};

use self::options::OPTIONS;
use super::colors::Colors;
use crate::decode::Encoding;
use crate::patterns;
use crate::stdout::Stdout;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Case {
    #[default]
    Sensitive,
    Ignored,
    Smart,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Engine {
    #[default]
    Default,
    Perl,
    Auto,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Report {
    #[default]
    Lines,
    Json,
    Count,
    CountMatches,
    MatchingFiles,
    OtherFiles,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SortKey {
    Path,
    Modified,
    Accessed,
    Created,
}

#[derive(Clone, Copy)]
pub enum TypeRule {
    Select,
    Negate,
    Add,
    Clear,
}

/// Which sources of ignore rules are turned off.
#[derive(Clone, Copy, Default)]
pub struct NoIgnore {
    pub dot: bool,
    pub vcs: bool,
    pub exclude: bool,
    pub global: bool,
    pub parent: bool,
    pub files: bool,
}

#[derive(Default)]
pub struct Args {
    pub patterns: Option<Vec<Vec<u8>>>,
    /// Whether patterns came from standard input.
    pub has_read_stdin: bool,
    pub case: Case,
    pub engine: Engine,
    pub fixed: bool,
    pub words: bool,
    pub whole_lines: bool,
    pub invert: bool,
    pub multiline: bool,
    pub dot_all: bool,
    pub crlf: bool,
    pub no_unicode: bool,
    pub null_data: bool,
    pub encoding: Encoding,
    pub text: bool,
    pub binary: bool,
    pub search_zip: bool,
    pub stop_on_nonmatch: bool,
    pub max_count: Option<u64>,
    pub threads: Option<usize>,

    pub hidden: bool,
    pub no_ignore: NoIgnore,
    pub no_require_git: bool,
    pub ignore_files: Vec<OsString>,
    pub ignore_files_fold: bool,
    /// Each with whether it ignores case.
    pub globs: Vec<(String, bool)>,
    pub globs_fold: bool,
    pub types: Vec<(TypeRule, String)>,
    pub max_depth: Option<usize>,
    pub max_size: Option<u64>,
    pub follow: bool,
    pub one_file_system: bool,
    pub sort: Option<SortKey>,
    pub reverse: bool,
    unrestricted: u8,

    pub lists_files: bool,
    pub lists_types: bool,
    pub report: Report,
    json: bool,
    pub quiet: bool,
    pub stats: bool,
    pub include_zero: bool,
    pub no_messages: bool,
    pub no_ignore_messages: bool,
    pub before: Option<u64>,
    pub after: Option<u64>,
    pub context: Option<u64>,
    pub passthru: bool,
    pub line_number: Option<bool>,
    pub column: Option<bool>,
    pub heading: Option<bool>,
    pub with_filename: Option<bool>,
    pub color: Option<bool>,
    pub colors: Colors,
    wants_hyperlinks: bool,
    pub byte_offset: bool,
    pub only_matching: bool,
    pub vimgrep: bool,
    pub replacement: Option<Vec<u8>>,
    pub max_columns: usize,
    pub preview: bool,
    pub trim: bool,
    pub null: bool,
    pub line_buffered: bool,
    pub path_separator: Option<u8>,
    pub context_separator: Option<Vec<u8>>,
    pub no_context_separator: bool,
    pub match_field_separator: Option<Vec<u8>>,
    pub context_field_separator: Option<Vec<u8>>,
}

pub fn parse(call: &mut Call) -> Result<(Args, Vec<OsString>)> {
    let mut words = Vec::new();
    if let Some(file) = std::env::var_os("RIPGREP_CONFIG_PATH").filter(|file| !file.is_empty())
        && !call.args().iter().any(|word| word == "--no-config")
    {
        let lines = patterns::read(&file).unwrap_or_else(|error| {
            call.warn(error.message());
            Vec::new()
        });
        let settings = lines.iter().map(|line| line.trim_ascii());
        let settings = settings.filter(|line| !matches!(line, [] | [b'#', ..]));
        words.extend(settings.map(|line| OsStr::from_bytes(line).to_owned()));
    }
    words.extend_from_slice(call.args());
    let mut args = Args::default();
    let mut paths = Parser::new(OPTIONS).short_equals().parse_into(call, words, &mut args)?;
    if args.patterns.is_none() && !args.lists_files && !args.lists_types {
        if paths.is_empty() {
            return Err(Error::usage("a pattern is required"));
        }
        args.patterns = Some(vec![paths.remove(0).into_vec()]);
    }
    if args.wants_hyperlinks && args.color.unwrap_or_else(Stdout::shows_color) {
        call.warn("--hyperlink-format is not supported: paths are printed without links");
    }
    args.report = match args.report {
        Report::Lines if args.json => Report::Json,
        _ if args.json => {
            return Err(Error::usage("--json cannot be used with -c, -l or their like"));
        }
        Report::Count if args.only_matching && !args.invert => Report::CountMatches,
        Report::CountMatches if args.invert => Report::Count,
        report => report,
    };
    Ok((args, paths))
}

impl Args {
    pub fn terminator(&self) -> u8 {
        if self.null_data { 0 } else { b'\n' }
    }

    /// What ends a line that rg makes up, such as a count.
    pub fn line_end(&self) -> &'static [u8] {
        match (self.null_data, self.crlf) {
            (true, _) => b"\0",
            (_, true) => b"\r\n",
            _ => b"\n",
        }
    }

    fn ignore_nothing(&mut self, off: bool) {
        let files = self.no_ignore.files;
        self.no_ignore =
            NoIgnore { dot: off, vcs: off, exclude: off, global: off, parent: off, files };
    }

    /// Counts outrank lists, whichever comes first.
    fn list(&mut self, report: Report) {
        if !matches!(self.report, Report::Count | Report::CountMatches) {
            self.report = report;
        }
    }

    fn lines(&mut self, value: &OsStr) -> Result<Option<u64>> {
        self.passthru = false;
        number(value, "context length").map(Some)
    }
}

//! The options of `unzip`, and those that follow its `-Z`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use agentbox_tool::effects::Effects;
use agentbox_tool::options::{Opt, Parser, scan};
use agentbox_tool::{Call, Result};
use bstr::ByteSlice;

use super::list::{Info, Listing};
use super::patterns::Matching;
use crate::set;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Action {
    #[default]
    Extract,
    List(Listing),
    Test,
    Print,
    Comment,
}

#[derive(Default)]
pub struct Args {
    pub action: Action,
    pub info: Option<Info>,
    /// How often each of these was given.
    pub quiet: u8,
    pub text: u8,
    pub lowercase: u8,
    pub no_times: u8,
    pub overwrite: bool,
    pub never_overwrite: bool,
    pub only_newer: bool,
    pub only_existing: bool,
    pub junk_paths: bool,
    pub owners: bool,
    pub special_bits: bool,
    pub matching: Matching,
    pub directory: Option<PathBuf>,
    is_excluding: bool,
    /// The archive and the patterns to take, then those to leave.
    pub operands: [Vec<Vec<u8>>; 2],
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-l", "list the members", |a| {
        if a.action != Action::List(Listing::Verbose) {
            a.action = Action::List(Listing::Short);
        }
    }),
    Opt::flag("-v", "list them with their compression", |a| {
        a.action = Action::List(Listing::Verbose)
    }),
    Opt::flag("-t", "test them", |a| a.action = Action::Test),
    Opt::flag("-p", "print their content", |a| (a.action, a.quiet) = (Action::Print, 2)),
    Opt::flag("-c", "print their names and content", |a| a.action = Action::Print),
    Opt::flag("-z", "print the archive's comment", |a| a.action = Action::Comment),
    Opt::value("-d", "DIR", "extract into DIR", |a, v| set(&mut a.directory, Some(v.into()))),
    Opt::flag("-x", "leave out what the globs after it match", |a| a.is_excluding = true),
    Opt::flag("-o", "replace files that exist", |a| a.overwrite = true),
    Opt::flag("-n", "quietly keep them", |a| a.never_overwrite = true),
    Opt::flag("-u", "extract only what is new or newer", |a| a.only_newer = true),
    Opt::flag("-f", "extract only what is newer", |a| {
        (a.only_newer, a.only_existing) = (true, true)
    }),
    Opt::flag("-j", "make no directories", |a| a.junk_paths = true),
    Opt::flag("-a", "end lines of text in LF; twice, in every file", |a| {
        a.text = a.text.saturating_add(1)
    }),
    Opt::flag("-b", "do not", |a| a.text = 0),
    Opt::flag("-L", "put DOS names in lower case; twice, all names", |a| {
        a.lowercase = a.lowercase.saturating_add(1)
    }),
    Opt::flag("-D", "restore no times of directories; twice, none", |a| {
        a.no_times = a.no_times.saturating_add(1)
    }),
    Opt::flag("-X", "restore owners", |a| a.owners = true),
    Opt::flag("-K", "restore set-ID and sticky bits", |a| a.special_bits = true),
    Opt::flag("-C", "match in either case", |a| a.matching.ignore_case = true),
    Opt::flag("-W", "let no * match a slash", |a| a.matching.stops_at_slash = true),
    Opt::flag("-q", "say less; twice, still less", |a| a.quiet = a.quiet.saturating_add(1)),
    // A password is needed only for members that are skipped in any case.
    Opt::value("-P", "PASSWORD", "", |_, _| Ok(())),
    Opt::flag("-V", "", |_| ()),
    Opt::help("-h --help"),
];

const NOTES: &str = "ARCHIVE may be a pattern. -Z, as the first option, lists with modes, and takes -1 or -2 \
(names),\n-s, -m or -l (more columns), -h (heading), -t (totals) and -T (sortable times).";

const INFO_OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-Z", "", |a| a.info = Some(a.info.unwrap_or_default())),
    Opt::flag("-1", "", |a| a.info().listing = Some(Listing::Names)),
    Opt::flag("-2", "", |a| a.info().listing = Some(Listing::FramedNames)),
    Opt::flag("-s", "", |a| a.info().listing = Some(Listing::Info)),
    Opt::flag("-m", "", |a| a.info().listing = Some(Listing::InfoWithSaving)),
    Opt::flag("-l", "", |a| a.info().listing = Some(Listing::InfoWithSize)),
    Opt::flag("-h", "", |a| a.info().heading = true),
    Opt::flag("-t", "", |a| a.info().totals = true),
    Opt::flag("-T", "", |a| a.info().sortable_times = true),
    Opt::flag("-C", "", |a| a.matching.ignore_case = true),
    Opt::flag("-x", "", |a| a.is_excluding = true),
];

impl Args {
    fn info(&mut self) -> &mut Info {
        self.info.get_or_insert_default()
    }

    fn operand(&mut self, word: OsString) -> Result<()> {
        let excludes = self.is_excluding && !self.operands[0].is_empty();
        self.operands[usize::from(excludes)].push(word.into_vec());
        Ok(())
    }
}

fn is_info(words: &[OsString]) -> bool {
    words.first().is_some_and(|word| word.as_bytes().starts_with(b"-Z"))
}

pub fn parse(call: &mut Call) -> Result<Args> {
    if is_info(call.args()) {
        return Ok(Parser::new(INFO_OPTIONS).on_operand(Args::operand).parse(call)?.0);
    }
    let (parser, mut args) =
        (Parser::new(OPTIONS).on_operand(Args::operand).notes(NOTES), Args::default());
    let defaults = env::var_os("UNZIP").or_else(|| env::var_os("UNZIPOPT")).unwrap_or_default();
    // A makefile's `UNZIP` names the program.
    if defaults.as_bytes().trim_ascii_start().starts_with(b"-") {
        parser.apply(
            defaults.as_bytes().fields().map(|it| OsStr::from_bytes(it).into()).collect(),
            &mut args,
        )?;
    }
    // Scripts look for the program in these two ways.
    let words = match call.args() {
        [] => vec!["--help".into()],
        [only] if only == "-v" => vec!["--version".into()],
        words => words.to_vec(),
    };
    parser.parse_into(call, words, &mut args)?;
    Ok(args)
}

pub fn effects(_name: &str, words: &[OsString]) -> Option<Effects> {
    if is_info(words) {
        return Some(Effects::READS);
    }
    let scan = scan(OPTIONS, words)?;
    let extracts = scan.last_of(&["-l", "-v", "-t", "-p", "-c", "-z"]).is_none();
    Some(Effects::READS.writes_if(extracts).destroys_if(extracts && !scan.has("-n")))
}

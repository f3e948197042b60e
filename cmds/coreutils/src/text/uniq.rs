//! `uniq`: drop or count repeated adjacent lines.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::effects::Effects;
use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::options::{Opt, Parser, choose};
use agentbox_tool::text::{quote, shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::{is_blank, skip};

pub const UNIQ: Tool = super::destroyer("uniq", run)
    .synopsis("Drop or count repeated adjacent lines")
    .usage("uniq [-cdui] [INPUT [OUTPUT]]")
    .effects(|_, words| {
        let files = Parser::new(OPTIONS).scan(words)?.operands;
        Some(Effects::READS.destroys_if(files.iter().skip(1).any(|name| name != "-")))
    });

/// Where an empty line marks off the groups of equal lines.
#[derive(Clone, Copy, PartialEq)]
enum Gaps {
    None,
    Between,
    Before,
    After,
    Around,
}

#[derive(Default)]
struct Args {
    count: bool,
    hides_single: bool,
    hides_repeated: bool,
    all_repeated: Option<Gaps>,
    group: Option<Gaps>,
    fields: usize,
    skipped: usize,
    width: Option<usize>,
    ignore_case: bool,
    zero: bool,
    files: Vec<OsString>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-c --count", "put its count before each line", |args| args.count = true),
    Opt::flag("-d --repeated", "only repeated lines, once each", |args| args.hides_single = true),
    Opt::flag("-u --unique", "only lines that are not repeated", |args| args.hides_repeated = true),
    Opt::flag("-D", "only repeated lines, all of them", |args| {
        args.all_repeated = Some(Gaps::None)
    }),
    Opt::optional(
        "--all-repeated",
        "HOW",
        "-D, with gaps: none, prepend or separate",
        |args, how| {
            let ways =
                [("none", Gaps::None), ("prepend", Gaps::Before), ("separate", Gaps::Between)];
            args.all_repeated =
                Some(how.map_or(Ok(Gaps::None), |how| choose("--all-repeated", &how, &ways))?);
            Ok(())
        },
    ),
    Opt::optional(
        "--group",
        "HOW",
        "all lines, with gaps: separate, prepend, append or both",
        |args, how| {
            let ways = [
                ("prepend", Gaps::Before),
                ("append", Gaps::After),
                ("separate", Gaps::Between),
                ("both", Gaps::Around),
            ];
            args.group = Some(how.map_or(Ok(Gaps::Between), |how| choose("--group", &how, &ways))?);
            Ok(())
        },
    ),
    Opt::value("-f --skip-fields", "N", "do not compare the first N fields", |args, value| {
        amount(&value, "fields to skip").map(|fields| args.fields = fields)
    }),
    Opt::digits("", |args, fields| args.fields = fields as usize),
    Opt::value("-s --skip-chars", "N", "nor the N bytes after them", |args, value| {
        amount(&value, "bytes to skip").map(|bytes| args.skipped = bytes)
    }),
    Opt::value("-w --check-chars", "N", "compare at most N bytes", |args, value| {
        amount(&value, "bytes to compare").map(|bytes| args.width = Some(bytes))
    }),
    Opt::flag("-i --ignore-case", "ignore case", |args| args.ignore_case = true),
    Opt::flag("-z --zero-terminated", "lines end with NUL", |args| args.zero = true),
];

/// A count, which may be greater than any line.
fn amount(value: &OsStr, what: &str) -> Result<usize> {
    match value.to_string_lossy().parse::<usize>() {
        Ok(amount) => Ok(amount),
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Ok(usize::MAX),
        Err(_) => Err(Error::new(format!("{}: invalid number of {what}", value.display()))),
    }
}

impl Args {
    /// `+N` is the old spelling of `-s N`.
    fn take_operand(&mut self, word: OsString) -> Result<()> {
        match amount(&word, "") {
            Ok(bytes) if word.as_bytes().starts_with(b"+") => self.skipped = bytes,
            _ if self.files.len() == 2 => {
                return Err(Error::usage(format!("extra operand {}", quote(word))));
            }
            _ => self.files.push(word),
        }
        Ok(())
    }

    fn key<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        let field = |at| skip(line, skip(line, at, is_blank), |byte| !is_blank(byte));
        let start = (0..self.fields.min(line.len())).fold(0, |at, _| field(at));
        let rest = &line[start.saturating_add(self.skipped).min(line.len())..];
        &rest[..self.width.map_or(rest.len(), |width| width.min(rest.len()))]
    }

    fn are_equal(&self, a: &[u8], b: &[u8]) -> bool {
        let (a, b) = (self.key(a), self.key(b));
        if self.ignore_case { a.eq_ignore_ascii_case(b) } else { a == b }
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, _) = Parser::new(OPTIONS).on_operand(Args::take_operand).parse(call)?;
    args.hides_single |= args.all_repeated.is_some();
    if args.group.is_some() && (args.count || args.hides_single || args.hides_repeated) {
        return Err(Error::usage("--group is mutually exclusive with -c/-d/-D/-u"));
    }
    if args.count && args.all_repeated.is_some() {
        return Err(Error::usage("printing all duplicated lines and repeat counts is meaningless"));
    }
    let name = args.files.first().map_or("-".as_ref(), OsString::as_os_str);
    let input = Input::open(name).map_err(|error| Error::io(shell_word(name), &error))?;
    match args.files.get(1).filter(|output| *output != "-") {
        Some(output) => {
            let file =
                File::create(output).map_err(|error| Error::io(shell_word(output), &error))?;
            filter(&args, name, input, &mut BufWriter::new(file))
        }
        None => filter(&args, name, input, &mut call.out),
    }
}

fn filter(args: &Args, name: &OsStr, input: Input, out: &mut impl Write) -> Result<Exit> {
    let terminator = if args.zero { 0 } else { b'\n' };
    let mut printer =
        Printer { args, out, terminator, held: Vec::new(), count: 0, has_printed: false };
    let mut lines = LineReader::new(input, terminator);
    let failed = |error| Error::io(format!("error reading {}", shell_quote(name)), &error);
    while let Some(line) = lines.next_line().map_err(failed)? {
        printer.take(line.strip_suffix(&[terminator]).unwrap_or(line))?;
    }
    printer.end_group()?;
    if printer.has_printed && matches!(args.group, Some(Gaps::After | Gaps::Around)) {
        out.write_all(&[terminator])?;
    }
    out.flush()?;
    Ok(Exit::SUCCESS)
}

struct Printer<'a, W> {
    args: &'a Args,
    out: &'a mut W,
    terminator: u8,
    /// The group's first line, or its latest where all are printed.
    held: Vec<u8>,
    count: u64,
    has_printed: bool,
}

impl<W: Write> Printer<'_, W> {
    fn take(&mut self, line: &[u8]) -> io::Result<()> {
        let args = self.args;
        if self.count == 0 || !args.are_equal(&self.held, line) {
            self.end_group()?;
            line.clone_into(&mut self.held);
            // Where every group's first line is printed as it is, it need not wait for the next.
            if self.prints_at_once() {
                self.print(true)?;
            }
        } else if args.group.is_some() {
            line.clone_into(&mut self.held);
            self.print(false)?;
        } else if args.all_repeated.is_some() {
            self.print(self.count == 1)?;
            line.clone_into(&mut self.held);
        }
        self.count += 1;
        Ok(())
    }

    fn prints_at_once(&self) -> bool {
        !(self.args.count || self.args.hides_single || self.args.hides_repeated)
    }

    fn end_group(&mut self) -> io::Result<()> {
        let is_hidden = match self.count {
            0 => true,
            1 => self.args.hides_single,
            _ => self.args.hides_repeated,
        };
        if !is_hidden && !self.prints_at_once() {
            self.print(false)?;
        }
        self.count = 0;
        Ok(())
    }

    fn print(&mut self, opens_group: bool) -> io::Result<()> {
        let wants_gap = match self.args.group.or(self.args.all_repeated) {
            None | Some(Gaps::None) => false,
            Some(Gaps::Between | Gaps::After) => self.has_printed,
            Some(Gaps::Before | Gaps::Around) => true,
        };
        if opens_group && wants_gap {
            self.out.write_all(&[self.terminator])?;
        }
        if self.args.count {
            write!(self.out, "{:7} ", self.count)?;
        }
        self.has_printed = true;
        self.out.write_all(&self.held)?;
        self.out.write_all(&[self.terminator])
    }
}

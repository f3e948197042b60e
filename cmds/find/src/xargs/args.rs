//! The options of `xargs`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_common::escape;
use agentbox_sys::environment;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::output::write_stderr;
use agentbox_tool::{Call, Error, Result};

use crate::USUAL_COMMAND_SIZE;

/// What Linux allows a command with the usual stack limit, less some room for its environment.
const GREATEST_COMMAND_SIZE: usize = 2_000_000;

/// What makes one command's arguments.
#[derive(Default)]
pub enum Grouping {
    #[default]
    AsManyAsFit,
    Items(usize),
    Lines(usize),
    Replace(Vec<u8>),
}

#[derive(Default)]
pub struct Args {
    pub grouping: Grouping,
    pub delimiter: Option<u8>,
    pub end_marker: Option<Vec<u8>>,
    pub file: Option<OsString>,
    pub skip_if_empty: bool,
    pub strict: bool,
    pub verbose: bool,
    pub ask: bool,
    pub open_terminal: bool,
    pub slot_variable: Option<OsString>,
    /// 0 is no limit.
    pub processes: Option<usize>,
    show_limits: bool,
    size: Option<usize>,
    warnings: Vec<String>,
}

impl Grouping {
    /// The long option, and all its spellings.
    fn names(&self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::AsManyAsFit => None,
            Self::Items(_) => Some(("--max-args", "--max-args/-n")),
            Self::Lines(_) => Some(("--max-lines", "-L")),
            Self::Replace(_) => Some(("--replace", "--replace/-I/-i")),
        }
    }
}

impl Args {
    pub fn max_size(&self) -> usize {
        self.size.unwrap_or(USUAL_COMMAND_SIZE).min(GREATEST_COMMAND_SIZE)
    }

    fn group(&mut self, grouping: Grouping) -> Result<()> {
        match (&self.grouping, &grouping) {
            (Grouping::Replace(_), Grouping::Items(1)) => return Ok(()),
            (_, Grouping::Replace(marker)) if marker.is_empty() => {
                return Err(Error::new("the text to replace is empty"));
            }
            _ => {}
        }
        if let (Some((old, _)), Some((new, spellings))) = (self.grouping.names(), grouping.names())
            && old != new
        {
            let warning = format!(
                "options {old} and {spellings} are mutually exclusive, ignoring previous {old} value"
            );
            self.warnings.push(warning);
        }
        self.grouping = grouping;
        Ok(())
    }

    fn end_at(&mut self, marker: Option<OsString>) -> Result<()> {
        self.end_marker = marker.map(OsString::into_vec).filter(|marker| !marker.is_empty());
        Ok(())
    }
}

fn count(value: &OsStr, option: char, least: i64) -> Result<usize> {
    let text = value.to_string_lossy();
    match text.trim_start().parse::<i64>() {
        Ok(number) if number >= least => Ok(number as usize),
        Ok(_) => {
            Err(Error::usage(format!("value {text} for -{option} option should be >= {least}")))
        }
        Err(_) => Err(Error::usage(format!("invalid number \"{text}\" for -{option} option"))),
    }
}

fn delimiter(value: &OsStr) -> Result<u8> {
    let code = |digits, radix| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
    let byte = match value.as_bytes() {
        [byte] | [b'\\', byte @ b'\\'] => Some(*byte),
        [b'\\', b'x', digits @ ..] => code(digits, 16),
        [b'\\', letter @ b'a'..=b'z'] => escape::control(*letter),
        [b'\\', digits @ ..] => code(digits, 8),
        _ => None,
    };
    byte.ok_or_else(|| {
        Error::new(format!(
            "Invalid input delimiter specification {}: the delimiter must be either a single character or an \
             escape sequence starting with \\.",
            value.display()
        ))
    })
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-0 --null", "items end in NUL, and nothing is special in them", |args| {
        args.delimiter = Some(0)
    }),
    Opt::value("-d --delimiter", "CHAR", "the same, with items that end in CHAR", |args, value| {
        delimiter(&value).map(|byte| args.delimiter = Some(byte))
    }),
    Opt::value("-a --arg-file", "FILE", "read items from FILE", |args, file| {
        args.file = Some(file);
        Ok(())
    }),
    Opt::value("-E", "END", "stop at the item END", |args, marker| args.end_at(Some(marker))),
    Opt::optional("-e --eof", "END", "the same; with no END, never stop early", Args::end_at),
    Opt::value("-I", "TEXT", "run once a line, with the line in place of TEXT", |args, marker| {
        args.group(Grouping::Replace(marker.into_vec()))
    }),
    Opt::optional("-i --replace", "TEXT", "the same; TEXT is {} by default", |args, marker| {
        args.group(Grouping::Replace(marker.map_or(b"{}".to_vec(), OsString::into_vec)))
    }),
    Opt::value("-L", "N", "give each command N lines", |args, value| {
        args.group(Grouping::Lines(count(&value, 'L', 1)?))
    }),
    Opt::optional("-l --max-lines", "N", "the same; N is 1 by default", |args, value| {
        args.group(Grouping::Lines(value.map_or(Ok(1), |value| count(&value, 'l', 1))?))
    }),
    Opt::value("-n --max-args", "N", "give each command at most N items", |args, value| {
        args.group(Grouping::Items(count(&value, 'n', 1)?))
    }),
    Opt::value("-s --max-chars", "N", "limit a command line to N bytes", |args, value| {
        count(&value, 's', 1).map(|size| args.size = Some(size))
    }),
    Opt::flag("-x --exit", "fail if the items of -n do not fit", |args| args.strict = true),
    Opt::value("-P --max-procs", "N", "run N commands at a time; 0 is no limit", |args, value| {
        count(&value, 'P', 0).map(|processes| args.processes = Some(processes))
    }),
    Opt::value(
        "--process-slot-var",
        "NAME",
        "number the running commands in this variable",
        |args, name| {
            args.slot_variable = Some(name);
            Ok(())
        },
    ),
    Opt::flag("-r --no-run-if-empty", "run nothing if there is no item", |args| {
        args.skip_if_empty = true
    }),
    Opt::flag("-t --verbose", "print each command on standard error", |args| args.verbose = true),
    Opt::flag("-p --interactive", "ask on the terminal before each command", |args| {
        args.ask = true
    }),
    Opt::flag("--show-limits", "print the limits on a command line first", |args| {
        args.show_limits = true
    }),
    Opt::flag("-o --open-tty", "give commands the terminal as their input", |args| {
        args.open_terminal = true
    }),
];

pub fn parse(call: &mut Call) -> Result<(Args, Vec<OsString>)> {
    let (args, words) = Parser::new(OPTIONS).stop_at_operand().parse(call)?;
    args.warnings.iter().for_each(|warning| call.warn(format!("warning: {warning}")));
    if args.delimiter.is_some() && args.end_marker.is_some() {
        call.warn("warning: the -E option has no effect if -0 or -d is used.\n");
    }
    if let Some(size) = args.size.filter(|&size| size > GREATEST_COMMAND_SIZE) {
        call.warn(format!("value {size} for -s option should be <= {GREATEST_COMMAND_SIZE}"));
    }
    if args.show_limits {
        let environment: usize = environment::entries().iter().map(|entry| entry.len() + 1).sum();
        let limits = format!(
            "Your environment variables take up {environment} bytes\n\
             Maximum length of command we could actually use: {GREATEST_COMMAND_SIZE}\n\
             Size of command buffer we are actually using: {}\n",
            args.max_size()
        );
        write_stderr(limits.as_bytes());
    }
    Ok((args, words))
}

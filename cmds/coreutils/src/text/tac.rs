//! `tac`: print lines last to first. A large input is read from its end, a block at a time.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use agentbox_regex::{Regex, RegexOptions, Syntax};
use agentbox_tool::input::Input;
use agentbox_tool::options::Opt;
use agentbox_tool::text::{shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use memchr::memmem::FinderRev;

use super::{BLOCK, large_remainder, or_stdin};
use crate::args::{self, set};

pub const TAC: Tool =
    super::reader("tac", run).synopsis("Print lines last to first").usage("tac [FILE]...");

/// More of a pipe than this waits in a temporary file.
const MOST_HELD: u64 = 32 << 20;

#[derive(Default)]
struct Args {
    separator: Option<OsString>,
    is_regex: bool,
    before: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-s --separator", "TEXT", "what ends a line (default newline)", |args, text| {
        set(&mut args.separator, text)
    }),
    Opt::flag("-r --regex", "the separator is a regular expression", |args| args.is_regex = true),
    Opt::flag("-b --before", "the separator starts a line", |args| args.before = true),
];

enum Separator {
    Byte(u8),
    Text(FinderRev<'static>),
    Pattern(Box<Regex>),
}

impl Separator {
    fn new(args: &Args) -> Result<Self> {
        Ok(match args.separator.as_ref().map_or(&b"\n"[..], |it| it.as_bytes()) {
            [] if args.is_regex => return Err(Error::new("separator cannot be empty")),
            pattern if args.is_regex => {
                let options = RegexOptions::new(Syntax::Emacs).utf8(false).multi_line(true);
                Self::Pattern(Box::new(Regex::new(pattern, options)?))
            }
            [] => Self::Byte(0),
            &[byte] => Self::Byte(byte),
            text => Self::Text(FinderRev::new(text).into_owned()),
        })
    }

    /// The one that starts last, before the end of `text`.
    fn last_in(&self, text: &[u8]) -> Result<Option<Range<usize>>> {
        let regex = match self {
            Self::Byte(byte) => return Ok(memchr::memrchr(*byte, text).map(|at| at..at + 1)),
            Self::Text(it) => return Ok(it.rfind(text).map(|at| at..at + it.needle().len())),
            Self::Pattern(regex) => regex,
        };
        let (mut last, mut from) = (None, text.len());
        while last.is_none() && from > 0 {
            from = from.saturating_sub((text.len() - from).max(1));
            let mut at = from;
            while let Some(found) = regex.find_at(text, at)?.filter(|it| it.start < text.len()) {
                at = found.start + 1;
                last = Some(found);
            }
        }
        Ok(last)
    }
}

/// What is still to be printed: a part of a file, and then `held`.
struct Remainder {
    file: File,
    unread: Range<u64>,
    held: Vec<u8>,
}

impl Remainder {
    fn of(mut input: Input) -> io::Result<Self> {
        let (mut file, mut held) = (File::from(input.as_fd().try_clone_to_owned()?), Vec::new());
        if let Some(unread) = large_remainder(&input) {
            file.seek(SeekFrom::End(0))?;
            return Ok(Self { file, unread, held });
        }
        if ((&mut input).take(MOST_HELD).read_to_end(&mut held)? as u64) < MOST_HELD {
            return Ok(Self { file, unread: 0..0, held });
        }
        let mut spare = tempfile::tempfile()?;
        let size = io::copy(&mut held.chain(input), &mut spare)?;
        Ok(Self { file: spare, unread: 0..size, held: Vec::new() })
    }

    /// Puts the block before it at the start of `held`, and gives its length.
    fn read_back(&mut self) -> io::Result<usize> {
        let wanted = self.held.len().max(BLOCK) as u64;
        let mut block = vec![0; wanted.min(self.unread.end - self.unread.start) as usize];
        self.unread.end -= block.len() as u64;
        self.file.read_exact_at(&mut block, self.unread.end)?;
        let length = block.len();
        self.held.splice(..0, block);
        Ok(length)
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, OPTIONS)?;
    let (separator, start) = (Separator::new(&args)?, rustix::fs::tell(Input::stdin()));
    for name in or_stdin(names) {
        let unopened =
            |error| Error::io(format!("failed to open {} for reading", shell_quote(&name)), &error);
        let Ok(input) = Input::open(&name).map_err(|error| call.report(unopened(error))) else {
            continue;
        };
        if let (true, Ok(start)) = (input.is_stdin(), start) {
            rustix::fs::seek(&input, rustix::fs::SeekFrom::Start(start))
                .map_err(io::Error::from)?;
        }
        if let Err(error) = reverse(call, input, &separator, args.before)? {
            call.report(Error::io(format!("{}: read error", shell_word(&name)), &error));
        }
    }
    Ok(call.status())
}

/// The inner error is the input's.
fn reverse(
    call: &mut Call,
    input: Input,
    separator: &Separator,
    before: bool,
) -> Result<io::Result<()>> {
    let mut rest = match Remainder::of(input) {
        Ok(rest) => rest,
        Err(error) => return Ok(Err(error)),
    };
    let mut unsearched = rest.held.len();
    loop {
        // At the start of a block, a pattern cannot see what comes before it.
        let is_sure = |found: &Range<usize>| found.start > 0 || rest.unread.is_empty();
        match separator.last_in(&rest.held[..unsearched])?.filter(is_sure) {
            Some(found) => {
                let line = if before { found.start } else { found.end };
                call.out.write_all(&rest.held[line..])?;
                rest.held.truncate(line);
                unsearched = found.start;
            }
            None if rest.unread.is_empty() => return Ok(Ok(call.out.write_all(&rest.held)?)),
            None => match rest.read_back() {
                Ok(length) => unsearched += length,
                Err(error) => return Ok(Err(error)),
            },
        }
    }
}

//! `wc`: count lines, words, characters and bytes.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::Input;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool, locale};
use rustix::fs::SeekFrom;
use unicode_width::UnicodeWidthChar;

use super::{is_regular, large_remainder, or_stdin, read_more, stat};

pub const WC: Tool = super::reader("wc", run)
    .synopsis("Count lines, words and bytes")
    .usage("wc [-lwcmL] [FILE]...")
    .rehearsal(&["-l", "--total=never", "--files0-from=-"]);

/// One value for each column, in the order in which they are printed.
#[derive(Clone, Copy, Default)]
struct Columns<T> {
    lines: T,
    words: T,
    chars: T,
    bytes: T,
    widest: T,
}

impl<T> Columns<T> {
    fn in_order(self) -> [T; 5] {
        [self.lines, self.words, self.chars, self.bytes, self.widest]
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Total {
    #[default]
    Auto,
    Always,
    Only,
    Never,
}

#[derive(Default)]
struct Args {
    shown: Columns<bool>,
    list: Option<OsString>,
    total: Total,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-l --lines", "count newlines", |args| args.shown.lines = true),
    Opt::flag("-w --words", "count words", |args| args.shown.words = true),
    Opt::flag("-m --chars", "count characters", |args| args.shown.chars = true),
    Opt::flag("-c --bytes", "count bytes", |args| args.shown.bytes = true),
    Opt::flag("-L --max-line-length", "measure the widest line", |args| args.shown.widest = true),
    Opt::value("--files0-from", "FILE", "read NUL-terminated names from FILE", |args, list| {
        args.list = Some(list);
        Ok(())
    }),
    Opt::value("--total", "WHEN", "print a total: auto, always, only or never", |args, when| {
        args.total = match when.as_bytes() {
            b"auto" => Total::Auto,
            b"always" => Total::Always,
            b"only" => Total::Only,
            b"never" => Total::Never,
            _ => {
                let (when, option) = (quote(when), quote("--total"));
                return Err(Error::usage(format!("invalid argument {when} for {option}")));
            }
        };
        Ok(())
    }),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, operands) = options::parse(call, OPTIONS)?;
    if !args.shown.in_order().contains(&true) {
        (args.shown.lines, args.shown.words, args.shown.bytes) = (true, true, true);
    }
    let has_names = args.list.is_some() || !operands.is_empty();
    let names = match &args.list {
        Some(list) => crate::args::listed_names(list, &operands)?,
        None => or_stdin(operands),
    };
    let width = args.width(&names);
    let mut total = Columns::<u64>::default();
    for name in &names {
        let Some(counts) = count_file(call, name, args.shown) else { continue };
        if args.total != Total::Only {
            args.print(call, counts, width, has_names.then_some(name))?;
        }
        total.lines += counts.lines;
        total.words += counts.words;
        total.chars += counts.chars;
        total.bytes += counts.bytes;
        total.widest = total.widest.max(counts.widest);
    }
    match args.total {
        Total::Never => {}
        Total::Auto if names.len() < 2 => {}
        Total::Only => args.print(call, total, 1, None)?,
        Total::Auto | Total::Always => args.print(call, total, width, Some("total".as_ref()))?,
    }
    Ok(call.status())
}

impl Args {
    /// Wide enough for the bytes of all the files, where those can be known beforehand.
    fn width(&self, names: &[OsString]) -> usize {
        let columns = self.shown.in_order().iter().filter(|&&is_shown| is_shown).count();
        let is_streamed = |list: &OsStr| !stat(list).as_ref().is_ok_and(is_regular);
        if (names.len() == 1 && columns == 1) || self.list.as_deref().is_some_and(is_streamed) {
            return 1;
        }
        let (mut least, mut bytes) = (1, 0);
        for stat in names.iter().filter_map(|name| stat(name).ok()) {
            if is_regular(&stat) { bytes += stat.st_size as u64 } else { least = 7 }
        }
        itoa::Buffer::new().format(bytes).len().max(least)
    }

    fn print(
        &self,
        call: &mut Call,
        counts: Columns<u64>,
        width: usize,
        name: Option<&OsStr>,
    ) -> io::Result<()> {
        let mut gap = "";
        for (count, _) in
            counts.in_order().iter().zip(self.shown.in_order()).filter(|column| column.1)
        {
            write!(call.out, "{gap}{count:width$}")?;
            gap = " ";
        }
        match name {
            Some(name) if name.as_bytes().contains(&b'\n') => {
                writeln!(call.out, " {}", shell_word(name))
            }
            Some(name) => call.out.write_all(&[b" ", name.as_bytes(), b"\n"].concat()),
            None => call.out.write_all(b"\n"),
        }
    }
}

/// A file that opens has counts, even if reading it fails.
fn count_file(call: &mut Call, name: &OsStr, shown: Columns<bool>) -> Option<Columns<u64>> {
    if name.is_empty() {
        call.report(Error::new("invalid zero-length file name"));
        return None;
    }
    let mut report = |error| call.report(Error::io(shell_word(name), &error));
    let input = Input::open(name).map_err(&mut report).ok()?;
    let mut counter = Counter { shown, ..Counter::default() };
    counter.read(&input).unwrap_or_else(report);
    Some(counter.counts)
}

#[derive(Default)]
struct Counter {
    shown: Columns<bool>,
    counts: Columns<u64>,
    is_in_word: bool,
    column: u64,
}

fn is_space(byte: u8) -> bool {
    (byte == b' ') | (b'\t'..=b'\r').contains(&byte)
}

impl Counter {
    fn read(&mut self, input: &Input) -> io::Result<()> {
        let decodes = self.shown.words || self.shown.chars || self.shown.widest;
        if !decodes
            && !self.shown.lines
            && let Some(range) = large_remainder(input)
        {
            rustix::fs::seek(input, SeekFrom::Start(range.end))?;
            self.counts.bytes = range.end - range.start;
        }
        let is_utf8 = decodes && locale::is_utf8();
        let mut buffer = Vec::new();
        while let count @ 1.. = read_more(input, &mut buffer)? {
            self.counts.bytes += count as u64;
            self.counts.lines += memchr::memchr_iter(b'\n', &buffer).count() as u64;
            let unfinished = if decodes { self.decode(&buffer, is_utf8) } else { 0 };
            buffer.drain(..buffer.len() - unfinished);
        }
        Ok(())
    }

    /// Returns how many bytes at the end may be the start of a character.
    fn decode(&mut self, block: &[u8], is_utf8: bool) -> usize {
        let is_plain = |byte: u8| byte.is_ascii_graphic() | is_space(byte);
        if !self.shown.widest && block.iter().fold(true, |all, &byte| all & is_plain(byte)) {
            self.count_plain(block);
            return 0;
        }
        if !is_utf8 {
            let ascii = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '\0' };
            block.iter().map(ascii).for_each(|character| self.count(character));
            return 0;
        }
        let mut unfinished = 0;
        for chunk in block.utf8_chunks() {
            chunk.valid().chars().for_each(|character| self.count(character));
            unfinished = chunk.invalid().len();
        }
        unfinished
    }

    /// Counts printable ASCII and white space, in a form that the compiler vectorises.
    fn count_plain(&mut self, block: &[u8]) {
        let [first, rest @ ..] = block else { return };
        let starts = block.iter().zip(rest).map(|(&a, &b)| u32::from((a <= b' ') & (b > b' ')));
        self.counts.words += u64::from(starts.sum::<u32>());
        self.counts.words += u64::from(!self.is_in_word && !is_space(*first));
        self.counts.chars += block.len() as u64;
        self.is_in_word = !is_space(block[rest.len()]);
    }

    /// What is not printable neither starts a word nor ends one.
    fn count(&mut self, character: char) {
        self.counts.chars += 1;
        match character {
            '\n' | '\r' | '\x0c' => self.column = 0,
            '\t' => self.column += 8 - self.column % 8,
            '\x0b' => {}
            '\u{2028}' | '\u{2029}' => return,
            _ if character.is_control() => return,
            _ if self.shown.widest => self.column += character.width().unwrap_or(0) as u64,
            _ => {}
        }
        self.counts.widest = self.counts.widest.max(self.column);
        let is_in_word = !character.is_whitespace() && character != '\u{2060}';
        self.counts.words += u64::from(is_in_word && !self.is_in_word);
        self.is_in_word = is_in_word;
    }
}

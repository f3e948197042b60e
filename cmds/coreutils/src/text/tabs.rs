//! `expand` and `unexpand`: turn tabs into spaces, and back.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::LineReader;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool, locale};
use unicode_width::UnicodeWidthChar;

use super::{Failure, each_input, is_space_or_tab};
use crate::args;

pub const EXPAND: Tool =
    super::reader("expand", run).synopsis("Turn tabs into spaces").usage("expand [-t N] [FILE]...");

pub const UNEXPAND: Tool = super::reader("unexpand", run)
    .synopsis("Turn spaces into tabs")
    .usage("unexpand [-a] [-t N] [FILE]...");

#[derive(Default)]
struct Stops {
    listed: Vec<u64>,
    /// After the list: `/` for each multiple of the number, or `+` for steps of it.
    further: Option<(u8, u64)>,
}

impl Stops {
    fn add(&mut self, list: &OsStr) -> Result<()> {
        for word in
            list.as_bytes().split(|byte| b", \t".contains(byte)).filter(|word| !word.is_empty())
        {
            let (marks, digits) =
                word.split_at(word.iter().take_while(|byte| b"/+".contains(byte)).count());
            let shown = quote(OsStr::from_bytes(word));
            if !digits.iter().all(u8::is_ascii_digit) {
                return Err(Error::new(format!("tab size contains invalid character(s): {shown}")));
            } else if digits.is_empty() {
                continue;
            }
            let stop =
                String::from_utf8_lossy(digits).parse::<u64>().ok().filter(|&stop| stop < 1 << 62);
            let stop = stop.ok_or_else(|| Error::new(format!("tab stop is too large {shown}")))?;
            match (marks.last(), self.further) {
                (Some(_), Some(_)) => {
                    return Err(Error::new("'/' and '+' are only allowed with the last value"));
                }
                (Some(&mark), None) => self.further = (stop > 0).then_some((mark, stop)),
                _ if stop == 0 => return Err(Error::new("tab size cannot be 0")),
                _ if self.listed.last() >= Some(&stop) => {
                    return Err(Error::new("tab sizes must be ascending"));
                }
                _ => self.listed.push(stop),
            }
        }
        Ok(())
    }

    fn after(&self, column: u64) -> Option<u64> {
        let (origin, step) = match (&*self.listed, self.further) {
            ([], None) => (0, 8),
            (&[step], None) => (0, step),
            ([.., last], _) if column < *last => {
                return Some(self.listed[self.listed.partition_point(|&stop| stop <= column)]);
            }
            (_, None) => return None,
            (&[.., last], Some((b'+', step))) => (last, step),
            (_, Some((_, step))) => (0, step),
        };
        column.checked_add(step - (column - origin) % step)
    }
}

#[derive(Default)]
struct Args {
    stops: Stops,
    all: bool,
    initial: bool,
    counts_bytes: bool,
}

const TABS: Opt<Args> = Opt::value(
    "-t --tabs",
    "LIST",
    "a stop every N columns (8), or at these; /N or +N may end it",
    |args, list| {
        args.all = true;
        args.stops.add(&list)
    },
);
const OLD_TABS: Opt<Args> = Opt::value("---stops", "", "", |args, list| args.stops.add(&list));
const BYTES: Opt<Args> =
    Opt::flag("-U --no-utf8", "count bytes, not the widths of characters", |args| {
        args.counts_bytes = true
    });

const EXPAND_OPTIONS: &[Opt<Args>] = &[
    TABS,
    OLD_TABS,
    Opt::flag("-i --initial", "only at the start of a line", |args| args.initial = true),
    BYTES,
];

const UNEXPAND_OPTIONS: &[Opt<Args>] = &[
    TABS,
    OLD_TABS,
    Opt::flag("-a --all", "not only at the start of a line; -t implies it", |args| args.all = true),
    Opt::flag("-f --first-only", "only there, even with -a", |args| args.initial = true),
    BYTES,
];

/// Respells words such as `-4` and `-2,6`.
fn modernised(words: &[OsString]) -> Vec<OsString> {
    let mut words = words.to_vec();
    for word in words.iter_mut().take_while(|word| *word != "--") {
        if let [b'-', list @ ..] = word.as_bytes()
            && list.first().is_some_and(u8::is_ascii_digit)
        {
            *word = OsStr::from_bytes(&[b"---stops=", list].concat()).into();
        }
    }
    words
}

fn run(call: &mut Call) -> Result<Exit> {
    let expands = call.name() == "expand";
    let parser = Parser::new(if expands { EXPAND_OPTIONS } else { UNEXPAND_OPTIONS });
    let (mut args, names) = args::parse_words(call, parser, modernised(call.args()))?;
    args.initial |= !expands && !args.all;
    args.counts_bytes |= !locale::is_utf8();
    let convert = |line: &[u8], call: &mut Call| {
        if expands { args.expand(line, &mut call.out) } else { args.unexpand(line, &mut call.out) }
    };
    let mut unfinished = Vec::new();
    let exit = each_input(call, names, |call, _, input| {
        let mut lines =
            LineReader::new(io::Cursor::new(std::mem::take(&mut unfinished)).chain(input), b'\n');
        while let Some(line) = lines.next_line().map_err(Failure::Read)? {
            if line.ends_with(b"\n") { convert(line, call)? } else { unfinished = line.into() }
        }
        Ok(())
    })?;
    convert(&unfinished, call)?;
    Ok(exit)
}

fn spaces(out: &mut impl Write, mut count: u64) -> io::Result<()> {
    while count > 0 {
        let some = count.min(64);
        out.write_all(&[b' '; 64][..some as usize])?;
        count -= some;
    }
    Ok(())
}

impl Args {
    /// The column after a text that has no tab.
    fn advance(&self, column: u64, text: &[u8]) -> u64 {
        let by_byte =
            |column: u64, byte: &u8| if *byte == 8 { column.saturating_sub(1) } else { column + 1 };
        if self.counts_bytes || text.is_ascii() {
            return text.iter().fold(column, by_byte);
        }
        let by_character = |column, character: char| match character.is_ascii() {
            true => by_byte(column, &(character as u8)),
            false => column + character.width().unwrap_or(1) as u64,
        };
        text.utf8_chunks().fold(column, |column, chunk| {
            chunk.valid().chars().fold(column, by_character) + chunk.invalid().len() as u64
        })
    }

    fn expand(&self, line: &[u8], out: &mut impl Write) -> io::Result<()> {
        let end = if self.initial { super::skip(line, 0, is_space_or_tab) } else { line.len() };
        let (mut start, mut column) = (0, 0);
        for tab in memchr::memchr_iter(b'\t', &line[..end]) {
            out.write_all(&line[start..tab])?;
            column = self.advance(column, &line[start..tab]);
            let stop = self.stops.after(column).unwrap_or(column + 1);
            spaces(out, stop - column)?;
            (start, column) = (tab + 1, stop);
        }
        out.write_all(&line[start..])
    }

    fn unexpand(&self, line: &[u8], out: &mut impl Write) -> io::Result<()> {
        let (mut at, mut column) = (0, 0);
        loop {
            let (start, mut tabs, mut left_over) = (at, 0, 0);
            while line.get(at).is_some_and(is_space_or_tab)
                && let Some(stop) = self.stops.after(column)
            {
                column = if line[at] == b'\t' { stop } else { column + 1 };
                (tabs, left_over) =
                    if column == stop { (tabs + 1, 0) } else { (tabs, left_over + 1) };
                at += 1;
            }
            // One space between words stays a space.
            if start > 0 && &line[start..at] == b" " {
                (tabs, left_over) = (0, 1);
            }
            (0..tabs).try_for_each(|_| out.write_all(b"\t"))?;
            spaces(out, left_over)?;
            let end = super::skip(line, at, |byte| !is_space_or_tab(byte));
            if self.initial || end == at {
                return out.write_all(&line[at..]);
            }
            out.write_all(&line[at..end])?;
            (column, at) = (self.advance(column, &line[at..end]), end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tabs_in_place_of_spaces_expand_to_the_same_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for list in ["1", "3", "2,5", "2,5,+3", "3,/4", "+2"] {
            let mut args = Args::default();
            args.stops.add(list.as_ref()).unwrap();
            for _ in 0..500 {
                let line: Vec<u8> =
                    (0..rng.usize(..20)).map(|_| b"   \ta"[rng.usize(..5)]).collect();
                let (mut tabbed, mut again, mut expected) = (Vec::new(), Vec::new(), Vec::new());
                args.unexpand(&line, &mut tabbed).unwrap();
                args.expand(&tabbed, &mut again).unwrap();
                args.expand(&line, &mut expected).unwrap();
                assert_eq!(again, expected, "{list} {line:?}");
            }
        }
    }
}

//! `sort` by keys, of what fits in memory. uutils is slow at that, and takes a return for a blank.

mod key;

use std::cmp::Ordering;
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::Input;
use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Error, Exit, Result, process};

use super::{is_regular, or_stdin, read_more, stat};
use crate::uutils::{Uutil, parse_common, uncommon};
use key::{Key, Modifiers};

/// More input than this goes to uutils, which sorts it through temporary files.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
struct Args {
    keys: Vec<Key>,
    modifiers: Modifiers,
    separator: Option<u8>,
    stable: bool,
    unique: bool,
}

impl Args {
    fn modify(&mut self, letter: u8) {
        self.modifiers.add(letter, 0..2);
    }
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-k --key", "", "", |args, text| {
        args.keys.push(text.to_str().and_then(Key::parse).ok_or_else(uncommon)?);
        Ok(())
    }),
    Opt::value("-t --field-separator", "", "", |args, text| {
        match (text.as_bytes(), args.separator) {
            (&[byte], None) => {
                args.separator = Some(byte);
                Ok(())
            }
            _ => Err(uncommon()),
        }
    }),
    Opt::flag("-n --numeric-sort", "", |args| args.modify(b'n')),
    Opt::flag("-h --human-numeric-sort", "", |args| args.modify(b'h')),
    Opt::flag("-V --version-sort", "", |args| args.modify(b'V')),
    Opt::flag("-f --ignore-case", "", |args| args.modify(b'f')),
    Opt::flag("-r --reverse", "", |args| args.modify(b'r')),
    Opt::flag("-b --ignore-leading-blanks", "", |args| args.modify(b'b')),
    Opt::flag("-s --stable", "", |args| args.stable = true),
    Opt::flag("-u --unique", "", |args| args.unique = true),
];

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let Some((mut args, operands)) = parse_common(call, OPTIONS) else { return uutil.run(call) };
    let names = or_stdin(operands);
    let sizes = names.iter().map(|name| Some(stat(name).ok().filter(is_regular)?.st_size as usize));
    let may_fit = sizes.sum::<Option<usize>>().map_or(names == ["-"], |size| size < MOST_BYTES);
    if !may_fit
        || args.keys.is_empty()
        || !args.keys.iter_mut().all(|key| key.inherit(args.modifiers))
    {
        return uutil.run(call);
    }
    let mut text = Vec::new();
    for name in &names {
        let failed = |what| move |error| Error::io(format!("{what}: {}", shell_word(name)), &error);
        let input = Input::open(name).map_err(failed("cannot read"))?;
        while read_more(&input, &mut text).map_err(failed("read failed"))? > 0 {
            if text.len() > MOST_BYTES && names == ["-"] {
                restore_stdin(text)
                    .map_err(|error| Error::io("cannot use a temporary file", &error))?;
                return uutil.run(call);
            }
        }
        text.extend(text.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
    }
    for line in args.sort(&text) {
        call.out.write_all(line.text)?;
        call.out.write_all(b"\n")?;
    }
    Ok(Exit::SUCCESS)
}

/// Replaces standard input with a file that holds what was read of it, and the rest.
fn restore_stdin(start: Vec<u8>) -> io::Result<()> {
    let mut file = tempfile::tempfile()?;
    file.write_all(&start)?;
    io::copy(&mut Input::stdin(), &mut file)?;
    file.rewind()?;
    process::redirect(file.as_fd(), 0)
}

/// A line, with its first key found once.
struct Line<'a> {
    rank: u64,
    part: &'a [u8],
    text: &'a [u8],
}

impl Args {
    fn sort<'a>(&self, text: &'a [u8]) -> Vec<Line<'a>> {
        let mut start = 0;
        let line = |end| {
            let text = &text[std::mem::replace(&mut start, end + 1)..end];
            let part = self.keys[0].find(text, self.separator);
            Line { rank: self.keys[0].rank(part), part, text }
        };
        let mut lines: Vec<_> = memchr::memchr_iter(b'\n', text).map(line).collect();
        lines.sort_unstable_by(|a, b| {
            self.by_keys(a, b).then_with(|| match self.modifiers.reverse {
                _ if self.stable || self.unique => a.text.as_ptr().cmp(&b.text.as_ptr()),
                true => b.text.cmp(a.text),
                false => a.text.cmp(b.text),
            })
        });
        if self.unique {
            lines.dedup_by(|a, b| self.by_keys(a, b).is_eq());
        }
        lines
    }

    fn by_keys(&self, a: &Line, b: &Line) -> Ordering {
        let by_later = |key: &Key| {
            key.compare(key.find(a.text, self.separator), key.find(b.text, self.separator))
        };
        a.rank.cmp(&b.rank).then_with(|| self.keys[0].compare(a.part, b.part)).then_with(|| {
            self.keys[1..]
                .iter()
                .map(by_later)
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        })
    }
}

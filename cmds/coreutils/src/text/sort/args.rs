//! The options of `sort`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::size;
use agentbox_tool::Error;
use agentbox_tool::options::{self, Opt, choose};
use agentbox_tool::text::quote;

use super::key::Key;
use super::order::Order;
use crate::args::{self, set, set_once};

/// A later one wins over an earlier.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    #[default]
    Sort,
    Merge,
    Check,
    CheckQuietly,
}

#[derive(Default)]
pub struct Args {
    pub order: Order,
    pub task: Task,
    pub has_two_checks: bool,
    pub zero: bool,
    pub debug: bool,
    pub compresses: bool,
    pub output: Option<OsString>,
    pub list: Option<OsString>,
    pub random_source: Option<OsString>,
    pub memory: Option<usize>,
    pub batch_size: Option<usize>,
    pub temporary: Option<OsString>,
}

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::value(
        "-k --key",
        "F[.C][OPTS][,F[.C][OPTS]]",
        "sort by these fields; OPTS are of bdfgiMhnRrV",
        |args, text| {
            let key = text.to_str().and_then(Key::parse);
            args::push(
                &mut args.order.keys,
                key.ok_or_else(|| {
                    Error::new(format!("invalid field specification {}", quote(&text)))
                })?,
            )
        },
    ),
    Opt::value(
        "-t --field-separator",
        "CHAR",
        "fields end at CHAR, not before blanks",
        |args, text| {
            set_once(&mut args.order.separator, args::one_byte(&text, "tab")?, "incompatible tabs")
        },
    ),
    Opt::flag("-n --numeric-sort", "by decimal number", |args| args.modify(b'n')),
    Opt::flag("-g --general-numeric-sort", "by number, with exponents", |args| args.modify(b'g')),
    Opt::flag("-h --human-numeric-sort", "by size, such as 2K", |args| args.modify(b'h')),
    Opt::flag("-M --month-sort", "by month", |args| args.modify(b'M')),
    Opt::flag("-V --version-sort", "by version", |args| args.modify(b'V')),
    Opt::flag("-R --random-sort", "at random, with equal keys together", |args| args.modify(b'R')),
    Opt::value(
        "--sort",
        "WORD",
        "general-numeric, human-numeric, month, numeric, random or version",
        |args, word| {
            let kinds = [
                ("general-numeric", b'g'),
                ("human-numeric", b'h'),
                ("month", b'M'),
                ("numeric", b'n'),
                ("random", b'R'),
                ("version", b'V'),
            ];
            choose("--sort", &word, &kinds)
                .map(|letter| args.modify(letter))
                .map_err(|error| error.with_exit(1))
        },
    ),
    Opt::flag("-f --ignore-case", "ignore case", |args| args.modify(b'f')),
    Opt::flag("-d --dictionary-order", "look only at letters, digits and blanks", |args| {
        args.modify(b'd')
    }),
    Opt::flag("-i --ignore-nonprinting", "look only at what is printable", |args| {
        args.modify(b'i')
    }),
    Opt::flag("-r --reverse", "reverse the order", |args| args.modify(b'r')),
    Opt::flag("-b --ignore-leading-blanks", "skip the blanks before a key", |args| {
        args.modify(b'b')
    }),
    Opt::flag("-s --stable", "keep the order of lines with equal keys", |args| {
        args.order.stable = true
    }),
    Opt::flag("-u --unique", "keep only the first of them", |args| args.order.unique = true),
    Opt::flag("-z --zero-terminated", "lines end with NUL", |args| args.zero = true),
    Opt::flag("-m --merge", "merge files that are sorted", |args| args.choose(Task::Merge)),
    Opt::flag("-c", "only check the order", |args| args.choose(Task::Check)),
    Opt::flag("-C --check-silent", "the same, and say nothing", |args| {
        args.choose(Task::CheckQuietly)
    }),
    Opt::optional("--check", "HOW", "diagnose-first is -c, and quiet is -C", |args, how| {
        let ways = [
            ("quiet", Task::CheckQuietly),
            ("silent", Task::CheckQuietly),
            ("diagnose-first", Task::Check),
        ];
        how.map_or(Ok(Task::Check), |how| choose("--check", &how, &ways))
            .map(|task| args.choose(task))
            .map_err(|error| error.with_exit(1))
    }),
    Opt::value("-o --output", "FILE", "write FILE, which may be an input", |args, name| {
        set_once(&mut args.output, name, "multiple output files specified")
    }),
    Opt::value("--files0-from", "FILE", "take names that end with NUL from FILE", |args, name| {
        set(&mut args.list, name)
    }),
    Opt::value("--random-source", "FILE", "take the randomness from FILE", |args, name| {
        set_once(&mut args.random_source, name, "multiple random sources specified")
    }),
    Opt::flag("--debug", "underline the keys", |args| args.debug = true),
    Opt::value("-T --temporary-directory", "DIR", "put temporary files in DIR", |args, dir| {
        set(&mut args.temporary, dir)
    }),
    Opt::value(
        "-S --buffer-size",
        "SIZE",
        "use about SIZE of memory, such as 1G or 50%",
        |args, text| {
            let bytes = memory(&text)
                .ok_or_else(|| Error::new(format!("invalid -S argument {}", quote(&text))))?;
            set(&mut args.memory, bytes as usize)
        },
    ),
    Opt::value("--batch-size", "NUM", "merge at most NUM files at once", |args, text| {
        match options::number(&text, "--batch-size argument")? {
            ..2 => Err(Error::new("minimum --batch-size argument is 2")),
            count => set(&mut args.batch_size, count),
        }
    }),
    Opt::value(
        "--compress-program",
        "PROGRAM",
        "accepted; temporary files are not compressed",
        |args, _| {
            args.compresses = true;
            Ok(())
        },
    ),
    Opt::value("--parallel", "NUM", "use NUM threads", |args, count| {
        set(&mut args.order.threads, options::number(&count, "--parallel argument")?)
    }),
];

fn memory(text: &OsStr) -> Option<u64> {
    let text = text.to_str()?;
    if let Some(percent) = text.strip_suffix('%') {
        let system = rustix::system::sysinfo();
        return (system.totalram / 100 * u64::from(system.mem_unit))
            .checked_mul(percent.parse().ok()?);
    }
    match text.strip_suffix('b') {
        Some(bytes) => bytes.parse().ok(),
        None if text.ends_with(|c: char| c.is_ascii_digit()) => size::decimal(&format!("{text}K")),
        None => size::decimal(text),
    }
}

/// Respells the old keys, `+POS [-POS]`, which count from 0.
pub fn modernised(words: &[OsString]) -> Vec<OsString> {
    fn position(word: &OsStr, sign: char) -> Option<(u32, u32, &str)> {
        let text = word.to_str()?.strip_prefix(sign)?;
        let (numbers, letters) =
            text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let (field, byte) = numbers.split_once('.').unwrap_or((numbers, "0"));
        letters.chars().all(|letter| "bdfgiMhnRrV".contains(letter)).then_some((
            field.parse().ok()?,
            byte.parse().ok()?,
            letters,
        ))
    }
    let (mut modern, mut rest) = (Vec::<OsString>::new(), words);
    while let [word, after @ ..] = rest
        && word != "--"
    {
        rest = after;
        let is_value = || {
            modern.last().is_some_and(|last| {
                last.as_bytes().starts_with(b"-")
                    && options::scan(OPTIONS, std::slice::from_ref(last)).is_none()
            })
        };
        let Some((field, byte, letters)) = position(word, '+').filter(|_| !is_value()) else {
            modern.push(word.clone());
            continue;
        };
        let mut key = format!("-k{}.{}{letters}", u64::from(field) + 1, u64::from(byte) + 1);
        if let Some((field, byte, letters)) = rest.first().and_then(|word| position(word, '-')) {
            key += &format!(",{}.{byte}{letters}", (u64::from(field) + u64::from(byte > 0)).max(1));
            rest = &rest[1..];
        }
        modern.push(key.into());
    }
    [&modern, rest].concat()
}

impl Args {
    fn modify(&mut self, letter: u8) {
        self.order.modifiers.add(letter, 0..2);
    }

    fn choose(&mut self, task: Task) {
        self.has_two_checks |= self.task.min(task) == Task::Check && self.task != task;
        self.task = self.task.max(task);
    }

    pub fn terminator(&self) -> u8 {
        if self.zero { 0 } else { b'\n' }
    }
}

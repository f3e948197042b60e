//! The options of `ptx`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::escape;
use agentbox_tool::options::{self, Opt, choose};
use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};

use crate::args::set;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Columns,
    Roff,
    Tex,
}

pub struct Args {
    pub automatic_references: bool,
    pub input_references: bool,
    pub right_references: bool,
    pub traditional: bool,
    pub ignore_case: bool,
    pub gap: isize,
    pub flag: Vec<u8>,
    pub macro_name: Vec<u8>,
    pub sentence: Option<Vec<u8>>,
    pub word: Option<Vec<u8>>,
    pub breaks: Option<OsString>,
    pub ignored: Option<OsString>,
    pub only: Option<OsString>,
    format: Option<Format>,
    width: Option<isize>,
    typesets: bool,
}

impl Default for Args {
    fn default() -> Self {
        Self {
            automatic_references: false,
            input_references: false,
            right_references: false,
            traditional: false,
            ignore_case: false,
            gap: 3,
            flag: "/".into(),
            macro_name: "xx".into(),
            sentence: None,
            word: None,
            breaks: None,
            ignored: None,
            only: None,
            format: None,
            width: None,
            typesets: false,
        }
    }
}

pub const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-A --auto-reference", "refer to each file and line", |args| {
        args.automatic_references = true
    }),
    Opt::flag("-r --references", "take each line's first field as its reference", |args| {
        args.input_references = true
    }),
    Opt::flag("-R --right-side-refs", "put references on the right", |args| {
        args.right_references = true
    }),
    Opt::flag("-f --ignore-case", "ignore case", |args| args.ignore_case = true),
    Opt::value("-w --width", "NUM", "the width of a line (72)", |args, text| {
        set(&mut args.width, columns(&text, "line width")?)
    }),
    Opt::flag("-t --typeset-mode", "-w 100", |args| args.typesets = true),
    Opt::value("-g --gap-size", "NUM", "the gap between fields (3)", |args, text| {
        columns(&text, "gap width").map(|gap| args.gap = gap)
    }),
    Opt::value("-F --flag-truncation", "TEXT", "mark what was cut with TEXT (/)", |args, text| {
        args.flag = unescape(&text);
        Ok(())
    }),
    Opt::flag("-O", "write for roff", |args| args.format = Some(Format::Roff)),
    Opt::flag("-T", "write for TeX", |args| args.format = Some(Format::Tex)),
    Opt::value("--format", "WORD", "roff or tex", |args, word| {
        set(
            &mut args.format,
            choose("--format", &word, &[("roff", Format::Roff), ("tex", Format::Tex)])?,
        )
    }),
    Opt::value("-M --macro-name", "NAME", "their macro (xx)", |args, name| {
        args.macro_name = name.as_bytes().into();
        Ok(())
    }),
    Opt::value("-S --sentence-regexp", "REGEX", "what ends a context", |args, text| {
        set(&mut args.sentence, unescape(&text))
    }),
    Opt::value("-W --word-regexp", "REGEX", "what a keyword is", |args, text| {
        set(&mut args.word, unescape(&text))
    }),
    Opt::value("-b --break-file", "FILE", "the bytes of FILE are in no word", |args, name| {
        set(&mut args.breaks, name)
    }),
    Opt::value("-i --ignore-file", "FILE", "leave out the words of FILE", |args, name| {
        set(&mut args.ignored, name)
    }),
    Opt::value("-o --only-file", "FILE", "index only the words of FILE", |args, name| {
        set(&mut args.only, name)
    }),
    Opt::flag("-G --traditional", "as System V: lines, roff, and INPUT [OUTPUT]", |args| {
        args.traditional = true
    }),
];

fn columns(text: &OsStr, what: &str) -> Result<isize> {
    match options::number(text, what)? {
        count @ 1..=0xff_ffff => Ok(count),
        _ => Err(Error::new(format!("invalid {what}: {}", quote(text)))),
    }
}

fn unescape(text: &OsStr) -> Vec<u8> {
    let (mut rest, mut plain) = (text.as_bytes(), Vec::new());
    while let [first, after @ ..] = rest {
        let escape = Some(after).filter(|after| {
            *first == b'\\' && after.first().is_some_and(|letter| b"abfnrtvx0".contains(letter))
        });
        let byte;
        (byte, rest) = escape.and_then(escape::extended).unwrap_or((*first, after));
        plain.push(byte);
    }
    plain
}

impl Args {
    pub fn has_references(&self) -> bool {
        self.automatic_references || self.input_references
    }

    pub fn format(&self) -> Format {
        self.format.unwrap_or(if self.traditional { Format::Roff } else { Format::Columns })
    }

    pub fn width(&self) -> isize {
        self.width.unwrap_or(if self.typesets { 100 } else { 72 })
    }
}

//! The mistakes that uutils would let through, or panic on, or not name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_common::size;
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Error, Result};

use super::getopt::Line;
use crate::args::saturating;
use crate::text::stat;

/// The widest field that uutils is asked to pad, and the most places that it can give a float.
const WIDEST: u64 = 1 << 24;
const MOST_PLACES: u64 = 65_000;

pub fn refuse(tool: &str, line: &Line) -> Result<()> {
    let invalid =
        |what: &str, text: &OsStr| Err(Error::new(format!("invalid {what} {}", quote(text))));
    // uutils is given only the last value of an option, so it cannot refuse the others.
    for (at, (option, value)) in line.options.iter().enumerate() {
        if let Some(value) = value
            && line.options[at + 1..].iter().any(|(later, _)| later == option)
            && !value.to_str().is_some_and(|value| is_valid(tool, option, value))
        {
            return invalid(&format!("--{option} argument"), value);
        }
    }
    match tool {
        "paste" if !line.has("serial") => line.operands.iter().try_for_each(|name| {
            stat(name).map(drop).map_err(|error| Error::io(shell_word(name), &error))
        }),
        _ => Ok(()),
    }
}

/// Whether an option can take the value, as far as GNU's tool checks one that is overridden.
fn is_valid(tool: &str, option: &str, value: &str) -> bool {
    let among = |words: &str| words.split(' ').any(|word| word.starts_with(value));
    match (tool, option) {
        ("nproc", "ignore") | ("shred", "iterations") => value.parse::<u64>().is_ok(),
        ("shred", "size") => size::parse(value).or(size::decimal(value)).is_some(),
        ("shred", "remove") => among("unlink wipe wipesync"),
        ("tee", "output-error") => among("warn warn-nopipe exit exit-nopipe"),
        _ => true,
    }
}

impl Line {
    fn has(&self, option: &str) -> bool {
        self.options.iter().any(|(name, _)| name == option)
    }
}

/// The number after any sign or flags, or else 0.
fn size(text: &[u8]) -> u64 {
    let digits = text.iter().position(u8::is_ascii_digit).map_or(text, |at| &text[at..]);
    saturating(OsStr::from_bytes(digits)).unwrap_or(0)
}

/// What follows each `%`, up to and with its letter.
fn directives(format: &OsStr) -> impl Iterator<Item = &[u8]> {
    let mut rest = format.as_bytes();
    let all = std::iter::from_fn(move || {
        rest = &rest[memchr::memchr(b'%', rest)? + 1..];
        let directive;
        (directive, rest) = rest.split_at(
            rest.iter().position(|byte| !b"-+ #'.*$0123456789hlLjzt".contains(byte))? + 1,
        );
        Some(directive)
    });
    all.filter(|directive| *directive != b"%")
}

/// Refuses a width or precision that uutils' formatter cannot take.
pub fn check_format(format: &OsStr) -> Result<()> {
    for directive in directives(format) {
        let (numbers, letter) = directive.split_at(directive.len() - 1);
        let most_places = if b"aAeEfFgG".contains(&letter[0]) { MOST_PLACES } else { WIDEST };
        for (text, most) in numbers.split(|&byte| byte == b'.').zip([WIDEST, most_places]) {
            if size(text.strip_suffix(b"L").unwrap_or(text)) > most {
                let format = quote(format);
                return Err(Error::new(format!(
                    "a width or precision in {format} is more than {most}"
                )));
            }
        }
    }
    Ok(())
}

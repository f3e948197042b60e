//! The mistakes that uutils would let through, or panic on, or not name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Error, Result};

use super::getopt::Line;
use crate::args::saturating;
use crate::text::stat;

/// The widest field that uutils is asked to pad, and the most places that it can give a float.
const WIDEST: u64 = 1 << 24;
const MOST_PLACES: u64 = 65_000;
/// The range of `long double`, as a power of ten.
const MOST_EXPONENT: u64 = 4950;

pub fn refuse(tool: &str, line: &Line) -> Result<()> {
    let invalid = |what, text: &OsStr| Err(Error::new(format!("invalid {what} {}", quote(text))));
    match tool {
        "paste" if !line.has("serial") => line.operands.iter().try_for_each(|name| {
            stat(name).map(drop).map_err(|error| Error::io(shell_word(name), &error))
        }),
        "printf" => match line.argv[1..].strip_prefix(&["--".into()]).unwrap_or(&line.argv[1..]) {
            [format, values @ ..] => check_format(format, values),
            [] => Ok(()),
        },
        "seq" => {
            let is_extreme = |word: &&OsString| {
                let exponent = word
                    .as_bytes()
                    .splitn(2, |byte| b"eEpP".contains(byte))
                    .nth(1)
                    .filter(|_| !word.as_bytes().contains(&b'x'));
                word.len() as u64 > MOST_PLACES / 2
                    || exponent.is_some_and(|digits| size(digits) > MOST_EXPONENT)
            };
            line.operands
                .iter()
                .find(is_extreme)
                .map_or(Ok(()), |word| invalid("floating point argument:", word))?;
            line.values("format").try_for_each(|format| {
                match directives(format).any(|it| it.contains(&b'$')) {
                    true => Err(Error::new(format!(
                        "format {} has unknown %$ directive",
                        quote(format)
                    ))),
                    false => check_format(format, &[]),
                }
            })
        }
        "numfmt" => {
            line.values("padding")
                .find(|text| size(text.as_bytes()) > WIDEST)
                .map_or(Ok(()), |text| invalid("padding value", text))?;
            line.values("format").try_for_each(|format| check_format(format, &[]))
        }
        _ => Ok(()),
    }
}

impl Line {
    fn has(&self, option: &str) -> bool {
        self.options.iter().any(|(name, _)| name == option)
    }

    fn values(&self, option: &str) -> impl Iterator<Item = &OsStr> {
        self.options
            .iter()
            .filter(move |(name, _)| name == option)
            .filter_map(|(_, value)| value.as_deref())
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

/// Refuses a width or precision that uutils' formatter cannot take. A `*` is one of the `values`.
pub fn check_format(format: &OsStr, values: &[OsString]) -> Result<()> {
    let mut values = values.iter();
    loop {
        let before = values.len();
        for directive in directives(format) {
            let (numbers, letter) = directive.split_at(directive.len() - 1);
            let most_places =
                if b"aAeEfFgG".contains(&letter[0]) { MOST_PLACES } else { i32::MAX as u64 };
            let widest = if before == 0 { WIDEST } else { i32::MAX as u64 };
            for (text, most) in
                numbers.split(|&byte| byte == b'.').zip([widest, most_places.min(widest)])
            {
                let text = if text.contains(&b'*') {
                    values.next().map_or(&[][..], |word| word.as_bytes())
                } else {
                    text
                };
                if size(text.strip_suffix(b"L").unwrap_or(text)) > most {
                    return Err(Error::new(format!(
                        "a width or precision in {} is more than {most}",
                        quote(format)
                    )));
                }
            }
            values.next();
        }
        if values.len() == 0 || values.len() == before {
            return Ok(());
        }
    }
}

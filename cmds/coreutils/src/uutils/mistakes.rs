//! The mistakes that uutils would let through, or panic on, or not name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Error, Result};

use super::getopt::Line;
use crate::text::stat;

/// The widest field that `numfmt` pads.
const WIDEST: u64 = 1 << 24;

pub fn refuse(tool: &str, line: &Line) -> Result<()> {
    match tool {
        "paste" if !line.has("serial") => line.operands.iter().try_for_each(|name| {
            stat(name).map(drop).map_err(|error| Error::io(shell_word(name), &error))
        }),
        "seq" => line.values("format").try_for_each(positional_format),
        "numfmt" => line.values("padding").try_for_each(|text| {
            let width = text.to_str().and_then(|text| text.parse::<i64>().ok());
            match width.is_some_and(|width| width.unsigned_abs() <= WIDEST) {
                true => Ok(()),
                false => Err(Error::new(format!("invalid padding value {}", quote(text)))),
            }
        }),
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

fn positional_format(word: &OsStr) -> Result<()> {
    let mut directives = word.as_bytes().split(|&byte| byte == b'%').skip(1);
    while let Some(directive) = directives.next() {
        if directive.is_empty() {
            directives.next();
        } else if directive.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b'$') {
            return Err(Error::new(format!("format {} has unknown %$ directive", quote(word))));
        }
    }
    Ok(())
}

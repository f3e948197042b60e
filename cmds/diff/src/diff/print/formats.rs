//! Output shaped by `--ifdef` and the line and group formats.

use std::io::Write;

use agentbox_common::format::Layout;
use agentbox_tool::{Error, Result};
use bstr::ByteSlice;

use super::{Change, Comparison, letter};

const UNCHANGED: usize = 2;
const CHANGED: usize = 3;

impl Comparison<'_> {
    pub(super) fn formatted(&self, out: &mut impl Write) -> Result<()> {
        let given = &self.settings.args.group_formats;
        let one_sided = |side: usize, usual: &'static [u8]| {
            given[side].as_deref().or(given[CHANGED].as_deref()).unwrap_or(usual)
        };
        let (old, new) = (one_sided(0, b"%<"), one_sided(1, b"%>"));
        let changed = given[CHANGED].clone().unwrap_or_else(|| [old, new].concat());
        for (common, change) in self.stretches() {
            if !common.old.is_empty() || !common.new.is_empty() {
                self.group(out, given[UNCHANGED].as_deref().unwrap_or(b"%="), &common)?;
            }
            match letter(&change) {
                'a' if change.new.is_empty() => {}
                'a' => self.group(out, new, &change)?,
                'd' => self.group(out, old, &change)?,
                _ => self.group(out, &changed, &change)?,
            }
        }
        Ok(())
    }

    fn group<W: Write>(&self, out: &mut W, format: &[u8], group: &Change) -> Result<()> {
        let range = |side: usize| [&group.old, &group.new][side].clone();
        let number = |name: u8| {
            let lines = range(usize::from(name.is_ascii_uppercase()));
            let values = [lines.start, lines.start + 1, lines.end, lines.end + 1, lines.len()];
            Some(values[b"eflmn".find_byte(name.to_ascii_lowercase())?])
        };
        expand(out, format, number, |out, directive| {
            let Some(kind) = b"<>=".find_byte(directive) else { return Ok(false) };
            let format = self.settings.args.line_formats[kind].as_deref().unwrap_or(b"%l\n");
            for index in range(kind % 2) {
                let line = self.lines[kind % 2][index];
                expand(
                    out,
                    format,
                    |name| (name == b'n').then_some(index + 1),
                    |out, directive| {
                        match directive {
                            b'L' => self.text(out, line)?,
                            b'l' => self.text(out, line.strip_suffix(b"\n").unwrap_or(line))?,
                            _ => return Ok(false),
                        }
                        Ok(true)
                    },
                )?;
            }
            Ok(true)
        })
    }
}

/// Prints a format. `text` prints a directive that it knows, and says whether it did.
fn expand<W: Write>(
    out: &mut W,
    mut format: &[u8],
    number: impl Fn(u8) -> Option<usize>,
    text: impl Fn(&mut W, u8) -> Result<bool>,
) -> Result<()> {
    while let Some((before, after)) = format.split_once_str("%") {
        out.write_all(before)?;
        let (printed, rest) = match after {
            [b'(', ..] => {
                return Err(Error::new("conditions in a format, %(...), are not supported"));
            }
            [b'%', rest @ ..] => (b"%".to_vec(), rest),
            [directive, rest @ ..] if text(out, *directive)? => (Vec::new(), rest),
            _ => character(after)
                .or_else(|| conversion(after, &number))
                .unwrap_or((b"%".to_vec(), after)),
        };
        out.write_all(&printed)?;
        format = rest;
    }
    Ok(out.write_all(format)?)
}

/// `c'C'` or `c'\OOO'`, and what follows it.
fn character(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (inside, rest) = text.strip_prefix(b"c'")?.split_once_str("'")?;
    match inside {
        [b'\\', octal @ ..] => {
            Some((vec![u8::from_str_radix(octal.to_str().ok()?, 8).ok()?], rest))
        }
        [byte] => Some((vec![*byte], rest)),
        _ => None,
    }
}

/// A `printf` conversion followed by a number's name, such as `-3dn`, and what follows it.
fn conversion(text: &[u8], number: impl Fn(u8) -> Option<usize>) -> Option<(Vec<u8>, &[u8])> {
    let mut rest = text;
    let layout = Layout::take(&mut rest, b"");
    let is_known =
        layout.positive.is_empty() && !layout.alternate && layout.size() <= u16::MAX.into();
    let [letter @ (b'd' | b'o' | b'x' | b'X'), name, rest @ ..] = rest else { return None };
    let mut printed = Vec::new();
    layout.integer(&mut printed, *letter, number(*name).filter(|_| is_known)? as i128).ok()?;
    Some((printed, rest))
}

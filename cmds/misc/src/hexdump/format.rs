//! The format language of `hexdump`: units such as `8/2 "%04x "`, each applied to a block of input.

use std::io::{self, Write};

use agentbox_common::escape;
use agentbox_common::format::Layout;
use agentbox_tool::{Error, Result};
use bstr::ByteSlice;

use crate::common::is_printable;

const MAX_SIZE: usize = 1 << 20;
const CONTROL_NAMES: &str = "nulsohstxetxeotenqackbelbs ht lf vt ff cr so si dledc1dc2dc3dc4naksynetbcanem subescfs gs rs us ";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// With its letter from `diouxX`.
    Integer(u8),
    Address(u8),
    FinalAddress(u8),
    Byte,
    Escaped,
    Printable,
    Named,
    Text,
}

struct Conversion {
    kind: Kind,
    layout: Layout,
    /// How many bytes of input it takes.
    size: usize,
}

/// Conversions, each with the text before it, and the text after the last.
struct Unit {
    repeats: Option<usize>,
    pieces: Vec<(Vec<u8>, Conversion)>,
    tail: Vec<u8>,
}

pub struct Format(Vec<Unit>);

impl Format {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let (mut units, mut rest) = (Vec::new(), text.trim_ascii());
        while !rest.is_empty() {
            let unit = Unit::parse(&mut rest);
            units.push(unit.ok_or_else(|| {
                Error::new(format!("bad or unsupported format {{{}}}", text.as_bstr()))
            })?);
            rest = rest.trim_ascii_start();
        }
        Ok(Self(units))
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|unit| unit.size() * unit.repeats.unwrap_or(1)).sum()
    }

    /// Repeats the last unit, if it has no count, until the format covers a block.
    pub fn stretch(&mut self, block: usize) {
        let missing = block - self.size();
        if let Some(last) =
            self.0.last_mut().filter(|last| last.repeats.is_none() && last.size() > 0)
        {
            last.repeats = Some(1 + missing / last.size());
        }
    }

    /// Prints a block, which is short if the input has ended.
    pub fn print(&self, out: &mut impl Write, block: &[u8], address: u64) -> io::Result<()> {
        let mut at = 0;
        for unit in self.0.iter().take_while(|unit| !unit.is_final()) {
            let repeats = unit.repeats.unwrap_or(1);
            for turn in 1..=repeats {
                for (text, conversion) in &unit.pieces {
                    out.write_all(text)?;
                    match block.get(at..).filter(|rest| !rest.is_empty()) {
                        Some(rest) => conversion.print(
                            out,
                            &rest[..conversion.size.min(rest.len())],
                            address + at as u64,
                        )?,
                        None => conversion.layout.pad(out, b"")?,
                    }
                    at += conversion.size;
                }
                let is_trimmed = repeats > 1
                    && turn == repeats
                    && unit.tail.last().is_some_and(u8::is_ascii_whitespace);
                out.write_all(&unit.tail[..unit.tail.len() - usize::from(is_trimmed)])?;
            }
        }
        Ok(())
    }

    /// Prints the last unit of `formats` that is meant for the end of the input.
    pub fn print_end(formats: &[Self], out: &mut impl Write, address: u64) -> io::Result<()> {
        let Some(unit) = formats.iter().flat_map(|format| &format.0).rfind(|unit| unit.is_final())
        else {
            return Ok(());
        };
        for (text, conversion) in &unit.pieces {
            out.write_all(text)?;
            if conversion.size == 0 {
                conversion.print(out, b"", address)?;
            }
        }
        out.write_all(&unit.tail)
    }
}

/// Takes a number off the front of `rest`, if one of a sensible size is there.
fn number(rest: &mut &[u8]) -> Option<usize> {
    let (digits, after) =
        rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let number = digits.to_str().ok()?.parse().ok().filter(|&number| number <= MAX_SIZE)?;
    *rest = after;
    Some(number)
}

impl Unit {
    fn parse(rest: &mut &[u8]) -> Option<Self> {
        let repeats = number(rest);
        *rest = rest.trim_ascii_start();
        *rest = rest.strip_prefix(b"/").unwrap_or(rest).trim_ascii_start();
        let size = number(rest);
        let (mut inside, after) =
            rest.trim_ascii_start().strip_prefix(b"\"")?.split_once_str("\"")?;
        *rest = after;
        let (mut pieces, mut text) = (Vec::new(), Vec::new());
        while let [first, after @ ..] = inside {
            inside = after;
            match (first, after) {
                (b'\\', [letter, after @ ..]) | (b'%', [letter @ b'%', after @ ..]) => {
                    text.push(escape::control(*letter).unwrap_or(*letter));
                    inside = after;
                }
                (b'%', _) => {
                    pieces.push((std::mem::take(&mut text), Conversion::parse(&mut inside, size)?))
                }
                _ => text.push(*first),
            }
        }
        let readers = pieces.iter().filter(|(_, conversion)| conversion.size > 0).count();
        (size.is_none() || readers <= 1).then_some(Self { repeats, pieces, tail: text })
    }

    fn size(&self) -> usize {
        self.pieces.iter().map(|(_, conversion)| conversion.size).sum()
    }

    fn is_final(&self) -> bool {
        self.pieces.iter().any(|(_, conversion)| matches!(conversion.kind, Kind::FinalAddress(_)))
    }
}

impl Conversion {
    fn parse(rest: &mut &[u8], size: Option<usize>) -> Option<Self> {
        let layout = Some(Layout::take(rest, b"")).filter(|it| it.size() <= MAX_SIZE)?;
        let (kind, length, size) = match (*rest, size) {
            ([b'_', b'a', radix @ (b'd' | b'o' | b'x'), ..], _) => (Kind::Address(*radix), 3, 0),
            ([b'_', b'A', radix @ (b'd' | b'o' | b'x'), ..], _) => {
                (Kind::FinalAddress(*radix), 3, 0)
            }
            ([b'_', b'c', ..], None | Some(1)) => (Kind::Escaped, 2, 1),
            ([b'_', b'p', ..], None | Some(1)) => (Kind::Printable, 2, 1),
            ([b'_', b'u', ..], None | Some(1)) => (Kind::Named, 2, 1),
            ([b'c', ..], None | Some(1)) => (Kind::Byte, 1, 1),
            ([b's', ..], _) => (Kind::Text, 1, size.or(layout.precision)?),
            ([letter, ..], None | Some(1 | 2 | 4 | 8)) if b"diouxX".contains(letter) => {
                (Kind::Integer(*letter), 1, size.unwrap_or(4))
            }
            _ => return None,
        };
        *rest = &rest[length..];
        Some(Self { kind, layout, size })
    }

    fn print(&self, out: &mut impl Write, bytes: &[u8], address: u64) -> io::Result<()> {
        match (self.kind, bytes.first().copied().unwrap_or(0)) {
            (Kind::Address(radix) | Kind::FinalAddress(radix), _) => {
                self.layout.integer(out, radix, address.into())
            }
            (Kind::Integer(letter), _) => {
                let value = bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | i128::from(byte));
                let spare = if b"di".contains(&letter) { 128 - 8 * self.size } else { 0 };
                self.layout.integer(out, letter, value << spare >> spare)
            }
            (Kind::Text, _) => {
                let length = bytes.find_byte(0).unwrap_or(bytes.len());
                self.layout.text(out, &bytes[..length])
            }
            (kind, byte) if kind == Kind::Byte || is_printable(byte) => self.layout.pad(out, bytes),
            (Kind::Escaped, 0) => self.layout.pad(out, b"\\0"),
            (Kind::Escaped, byte) if let Some(named) = escape::named(byte) => {
                self.layout.pad(out, &named)
            }
            (Kind::Escaped, byte) => self.layout.pad(out, format!("{byte:03o}").as_bytes()),
            (Kind::Named, byte @ ..32) => self
                .layout
                .pad(out, CONTROL_NAMES[usize::from(byte) * 3..][..3].trim_end().as_bytes()),
            (Kind::Named, 127) => self.layout.pad(out, b"del"),
            (Kind::Named, byte) => self.layout.integer(out, b'x', byte.into()),
            _ => self.layout.pad(out, b"."),
        }
    }
}

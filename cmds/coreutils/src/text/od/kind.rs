//! The types of `od`: what each line makes of a block of bytes.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};

use super::float::Float;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Named,
    Character,
    Signed,
    Unsigned,
    Octal,
    Hex,
    Float(Float),
}

#[derive(Clone, Copy)]
pub struct Kind {
    form: Form,
    /// The bytes of one value.
    pub size: usize,
    /// The columns of one, without the space before it.
    pub width: usize,
    /// Whether the printable bytes follow the line.
    pub has_text: bool,
}

const NAMES: &str = "nul soh stx etx eot enq ack bel bs ht nl vt ff cr so si dle dc1 dc2 dc3 dc4 nak syn etb can em sub esc fs gs rs us sp";

/// The types in a text such as `x1zc`.
pub fn parse(given: &OsStr) -> Result<Vec<Kind>> {
    let (mut text, mut kinds) = (given.as_bytes(), Vec::new());
    let invalid = || Error::new(format!("invalid type string {}", quote(given)));
    while let [letter, rest @ ..] = text {
        let length = match (letter, rest) {
            (b'a' | b'c', _) => 0,
            (b'f', [b'F' | b'D' | b'L' | b'H' | b'B', ..])
            | (b'd' | b'o' | b'u' | b'x', [b'C' | b'S' | b'I' | b'L', ..]) => 1,
            _ => rest.iter().take_while(|byte| byte.is_ascii_digit()).count(),
        };
        let kind = Kind::new(*letter, &rest[..length]).ok_or_else(invalid)?;
        let has_text = rest.get(length) == Some(&b'z');
        kinds.push(Kind { has_text, ..kind });
        text = &rest[length + usize::from(has_text)..];
    }
    Ok(kinds)
}

impl Kind {
    fn new(letter: u8, size: &[u8]) -> Option<Self> {
        let float = |float, size, width| (Form::Float(float), size, width);
        let (form, size, width) = match (letter, size) {
            (b'a', _) => (Form::Named, 1, 3),
            (b'c', _) => (Form::Character, 1, 3),
            (b'f', b"2" | b"H") => float(Float::Half, 2, 15),
            (b'f', b"B") => float(Float::Brain, 2, 15),
            (b'f', b"4" | b"F") => float(Float::Single, 4, 15),
            (b'f', b"" | b"8" | b"D") => float(Float::Double, 8, 24),
            (b'f', b"16" | b"L") => {
                float(Float::Long, 16, if cfg!(target_arch = "x86_64") { 29 } else { 44 })
            }
            _ => {
                let power = match size {
                    b"1" | b"C" => 0,
                    b"2" | b"S" => 1,
                    b"" | b"4" | b"I" => 2,
                    b"8" | b"L" => 3,
                    _ => return None,
                };
                let (form, widths) = match letter {
                    b'd' => (Form::Signed, [4, 6, 11, 20]),
                    b'u' => (Form::Unsigned, [3, 5, 10, 20]),
                    b'o' => (Form::Octal, [3, 6, 11, 22]),
                    b'x' => (Form::Hex, [2, 4, 8, 16]),
                    _ => return None,
                };
                (form, 1 << power, widths[power])
            }
        };
        Some(Self { form, size, width, has_text: false })
    }

    /// Appends one value. Missing bytes count as zeros.
    pub fn show(&self, out: &mut Vec<u8>, bytes: &[u8], is_big_endian: bool) {
        let mut whole = [0; 16];
        whole[..bytes.len()].copy_from_slice(bytes);
        if is_big_endian {
            whole[..self.size].reverse();
        }
        let (bits, unused) = (u128::from_le_bytes(whole), 128 - 8 * self.size);
        let mut digits = |bits_each: usize| {
            out.extend((0..self.width).rev().map(|place| {
                b"0123456789abcdef"[(bits >> (place * bits_each)) as usize & ((1 << bits_each) - 1)]
            }))
        };
        match (self.form, if self.form == Form::Named { whole[0] & 0x7f } else { whole[0] }) {
            (Form::Octal, _) => digits(3),
            (Form::Hex, _) => digits(4),
            (Form::Signed, _) => {
                out.extend(itoa::Buffer::new().format((bits << unused) as i128 >> unused).bytes())
            }
            (Form::Unsigned, _) => out.extend(itoa::Buffer::new().format(bits).bytes()),
            (Form::Float(float), _) => out.extend(float.show(bits).bytes()),
            (Form::Named, byte @ (..=b' ' | 0x7f)) => {
                out.extend(NAMES.split(' ').nth(byte.into()).unwrap_or("del").bytes())
            }
            (_, byte) if (b' '..=b'~').contains(&byte) => out.push(byte),
            (_, 0) => out.extend(b"\\0"),
            (_, byte) if let Some(escape) = agentbox_common::escape::named(byte) => {
                out.extend(escape)
            }
            (_, byte) => drop(write!(out, "{byte:03o}")),
        }
    }
}

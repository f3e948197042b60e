//! Writes text so that a shell reads it back, and decodes backslash escapes.

use std::io::Write;
use std::ops::ControlFlow;

use agentbox_common::escape;

use crate::text::{Bytes, Encoding};

/// `'text'`.
pub fn single(text: &[u8]) -> Bytes {
    if text == b"'" {
        return b"\\'".into();
    }
    bytes!["'", bstr::ByteSlice::replace(text, "'", r"'\''"), "'"]
}

/// Puts a backslash before each byte that is in `special`.
pub fn escape(text: &[u8], special: &[u8], out: &mut Bytes) {
    for byte in text {
        if special.contains(byte) {
            out.push(b'\\');
        }
        out.push(*byte);
    }
}

fn is_printable(character: &[u8]) -> bool {
    bstr::decode_utf8(character).0.is_some_and(|c| !c.is_control())
}

/// `$'text'`, if something in it does not print.
pub fn ansi(text: &[u8], encoding: Encoding) -> Option<Bytes> {
    if encoding.characters(text).all(is_printable) {
        return None;
    }
    let mut out = b"$'".to_vec();
    for character in encoding.characters(text) {
        match character[0] {
            byte if let Some(named) = escape::named(byte) => out.extend(named),
            27 => out.extend(b"\\E"),
            _ if is_printable(character) => escape(character, b"\\'", &mut out),
            _ => character.iter().for_each(|byte| drop(write!(out, "\\{byte:03o}"))),
        }
    }
    out.push(b'\'');
    Some(out)
}

/// As `${name@Q}` quotes.
pub fn always(text: &[u8], encoding: Encoding) -> Bytes {
    ansi(text, encoding).unwrap_or_else(|| single(text))
}

/// As `declare -p` quotes.
pub fn double(text: &[u8], encoding: Encoding) -> Bytes {
    ansi(text, encoding).unwrap_or_else(|| {
        let mut out = vec![b'"'];
        escape(text, b"\"\\$`", &mut out);
        out.push(b'"');
        out
    })
}

fn is_special_at(text: &[u8], at: usize) -> bool {
    match text[at] {
        b'~' => at == 0 || matches!(text[at - 1], b'=' | b':'),
        b'#' => at == 0,
        byte => b" \t\n'\"\\|&;()<>!{}*[?]^$`".contains(&byte),
    }
}

pub fn has_specials(text: &[u8]) -> bool {
    (0..text.len()).any(|at| is_special_at(text, at))
}

/// As `set -x` quotes.
pub fn if_needed(text: &[u8], encoding: Encoding) -> Bytes {
    if text.is_empty() || has_specials(text) {
        return single(text);
    }
    ansi(text, encoding).unwrap_or_else(|| text.into())
}

/// As `printf %q` quotes.
pub fn backslashed(text: &[u8], encoding: Encoding) -> Bytes {
    if text.is_empty() {
        return b"''".into();
    }
    ansi(text, encoding).unwrap_or_else(|| {
        let mut out = Bytes::new();
        for (at, &byte) in text.iter().enumerate() {
            if byte == b',' || is_special_at(text, at) {
                out.push(b'\\');
            }
            out.push(byte);
        }
        out
    })
}

/// The places that decode escapes. They differ on octal numbers, quotes and `\c`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Escapes {
    /// `$'...'`.
    Ansi,
    Echo,
    /// The format of `printf`.
    Format,
    /// An argument of `printf %b`.
    Argument,
}

impl Escapes {
    /// Appends `text` decoded. It breaks where `\c` asks for no more output.
    pub fn decode(self, mut text: &[u8], encoding: Encoding, out: &mut Bytes) -> ControlFlow<()> {
        while let Some(at) = memchr::memchr(b'\\', text) {
            out.extend(&text[..at]);
            text = &text[at + 1..];
            text = &text[self.decode_one(text, encoding, out)?..];
        }
        out.extend(text);
        ControlFlow::Continue(())
    }

    /// Decodes the escape whose backslash came just before `text`, and gives its length.
    pub fn decode_one(
        self,
        text: &[u8],
        encoding: Encoding,
        out: &mut Bytes,
    ) -> ControlFlow<(), usize> {
        let is_data = matches!(self, Self::Echo | Self::Argument);
        let number = |from: usize, most: usize, radix: u32| {
            let (value, count) = escape::number(&text[from..], radix, most);
            (value, from + count)
        };
        let (value, length) = match *text {
            [letter, ..] if let Some(byte) = escape::control(letter) => (byte.into(), 1),
            [b'e' | b'E', ..] => (27, 1),
            [b'\\', ..] => (b'\\'.into(), 1),
            [mark @ (b'\'' | b'"' | b'?'), ..] if !is_data => (mark.into(), 1),
            [b'0', ..] if is_data => number(1, 3, 8),
            [b'0'..=b'7', ..] if self != Self::Echo => number(0, 3, 8),
            [b'x', b'{', ..] if self == Self::Ansi => {
                let (value, end) = number(2, 8, 16);
                (value, end + usize::from(text.get(end) == Some(&b'}')))
            }
            [b'x', digit, ..] if digit.is_ascii_hexdigit() => number(1, 2, 16),
            [letter @ (b'u' | b'U'), digit, ..] if digit.is_ascii_hexdigit() => {
                let (code, length) = number(1, if letter == b'u' { 4 } else { 8 }, 16);
                push_code_point(code, encoding, out);
                return ControlFlow::Continue(length);
            }
            [b'c', ..] if is_data => return ControlFlow::Break(()),
            [b'c', b'\\', b'\\', ..] if self == Self::Ansi => (28, 3),
            [b'c', b'?', ..] if self == Self::Ansi => (127, 2),
            [b'c', key, ..] if self == Self::Ansi => ((key & 0x1f).into(), 2),
            _ => (b'\\'.into(), 0),
        };
        out.push(value as u8);
        ControlFlow::Continue(length)
    }
}

/// What `$'text'` stands for. A NUL ends it, since no variable can hold one.
pub fn decode_ansi(text: &[u8], encoding: Encoding) -> Bytes {
    let mut out = Bytes::new();
    let _ = Escapes::Ansi.decode(text, encoding, &mut out);
    out.truncate(memchr::memchr(0, &out).unwrap_or(out.len()));
    out
}

/// Encodes as the original UTF-8 did, which had room for surrogates and for 31 bits.
fn push_code_point(code: u32, encoding: Encoding, out: &mut Bytes) {
    match code {
        ..0x80 => out.push(code as u8),
        ..0x1_0000 if encoding == Encoding::Bytes => drop(write!(out, "\\u{code:04X}")),
        _ if encoding == Encoding::Bytes => drop(write!(out, "\\U{code:08X}")),
        0x8000_0000.. => {}
        _ => {
            let more = (1..5).find(|more| code < 1 << (5 * more + 6)).unwrap_or(5);
            out.push((0xff80_u32 >> more) as u8 | (code >> (6 * more)) as u8);
            out.extend((0..more).rev().map(|at| 0x80 | (code >> (6 * at)) as u8 & 0x3f));
        }
    }
}

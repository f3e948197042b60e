//! Backslashes in patterns, replacements and text.

use agentbox_common::escape;

use super::reader::bracket_length;
use crate::args::Args;
use crate::script::{Case, Piece};

type Result<T> = std::result::Result<T, &'static str>;

/// Takes an escape that stands for a byte, such as `\t` or `\x41`, from the start of `text`.
fn take_byte(text: &mut &[u8]) -> Result<Option<u8>> {
    let (byte, rest) = match **text {
        [b'\\', b'c', b'\\', b'\\', ref rest @ ..] => (0x1c, rest),
        [b'\\', b'c', b'\\', ..] => return Err(r"recursive escaping after \c not allowed"),
        [b'\\', b'c', key, ref rest @ ..] => (key.to_ascii_uppercase() ^ 0x40, rest),
        [b'\\', letter @ (b'd' | b'o' | b'x'), ref rest @ ..] => {
            let (radix, most) = match letter {
                b'd' => (10, 3),
                b'o' => (8, 3),
                _ => (16, 2),
            };
            escape::byte(rest, radix, most).unwrap_or((letter, rest))
        }
        // `\b` is the edge of a word.
        [b'\\', letter, ref rest @ ..]
            if letter != b'b'
                && let Some(byte) = escape::control(letter) =>
        {
            (byte, rest)
        }
        _ => return Ok(None),
    };
    *text = rest;
    Ok(Some(byte))
}

/// The text of `a`, `i`, `c` and `y`, where any other backslash is dropped.
pub fn text(mut text: &[u8]) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    loop {
        match (take_byte(&mut text)?, text) {
            (Some(byte), _) => plain.push(byte),
            (None, [b'\\', byte, rest @ ..] | [byte, rest @ ..]) => {
                plain.push(*byte);
                text = rest;
            }
            (None, []) => return Ok(plain),
        }
    }
}

/// A pattern with sed's own escapes resolved. A byte so written keeps any special meaning.
pub fn pattern(mut text: &[u8], args: &Args) -> Result<Vec<u8>> {
    let is_extension =
        |byte| br"wWsSbB<>`'".contains(byte) || (!args.extended && b"+?|".contains(byte));
    let mut resolved = Vec::new();
    loop {
        if let Some(byte) = take_byte(&mut text)? {
            resolved.push(byte);
            continue;
        }
        let kept = match text {
            [] => return Ok(resolved),
            [b'\\', byte, ..] if args.posix && is_extension(byte) => 1..2,
            [b'\\', _, ..] => 0..2,
            [b'[', rest @ ..] if args.posixly_correct => 0..1 + bracket_length(rest).unwrap_or(0),
            _ => 0..1,
        };
        resolved.extend_from_slice(&text[kept.clone()]);
        text = &text[kept.end..];
    }
}

/// The right side of an `s` command.
pub fn replacement(mut text: &[u8], args: &Args) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    loop {
        let (piece, length) = match (take_byte(&mut text)?, text) {
            (Some(byte), _) => (Piece::Text(vec![byte]), 0),
            (_, []) => return Ok(pieces),
            (_, [b'&', ..]) => (Piece::Group(0), 1),
            (_, &[b'\\', byte, ..]) => (escaped(byte, args), 2),
            (_, &[byte, ..]) => (Piece::Text(vec![byte]), 1),
        };
        text = &text[length..];
        match (pieces.last_mut(), piece) {
            (Some(Piece::Text(last)), Piece::Text(more)) => last.extend(more),
            (_, piece) => pieces.push(piece),
        }
    }
}

fn escaped(byte: u8, args: &Args) -> Piece {
    match byte {
        b'0'..=b'9' => Piece::Group(usize::from(byte - b'0')),
        _ if args.posix => Piece::Text(vec![byte]),
        b'U' => Piece::Rest(Some(Case::Upper)),
        b'L' => Piece::Rest(Some(Case::Lower)),
        b'E' => Piece::Rest(None),
        b'u' => Piece::First(Case::Upper),
        b'l' => Piece::First(Case::Lower),
        _ => Piece::Text(vec![byte]),
    }
}

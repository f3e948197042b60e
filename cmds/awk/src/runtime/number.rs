//! Numbers read from text, and written as text.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::format;

pub const DEFAULT_FORMAT: &[u8] = b"%.6g";

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | 9..=13)
}

/// Which numbers a string can spell.
#[derive(Clone, Copy)]
pub enum Notation {
    Decimal,
    /// Those of a program.
    Literal,
    /// Those of `strtod`: hexadecimal ones, `inf` and `nan` too.
    Posix,
}

static NOTATION: AtomicU8 = AtomicU8::new(Notation::Decimal as u8);

impl Notation {
    /// Every run sets it, since a fork inherits that of the awk which started it.
    pub fn adopt(self) {
        NOTATION.store(self as u8, Relaxed);
    }
}

/// The number that `text` starts with and its length, or zeros.
#[inline]
pub fn prefix(text: &[u8]) -> (f64, usize) {
    const DECIMAL: u8 = Notation::Decimal as u8;
    const LITERAL: u8 = Notation::Literal as u8;
    match NOTATION.load(Relaxed) {
        DECIMAL => decimal(text),
        LITERAL => {
            let (number, length) = literal(text.trim_ascii_start());
            (
                number,
                if length == 0 { 0 } else { length + text.len() - text.trim_ascii_start().len() },
            )
        }
        _ => agentbox_sys::float::parse(text),
    }
}

/// As [`prefix`], whatever the notation.
pub fn decimal(text: &[u8]) -> (f64, usize) {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let start = text.iter().take_while(|&&byte| is_space(byte)).count();
    let sign = text.get(start).filter(|byte| matches!(byte, b'+' | b'-'));
    let mut at = start + usize::from(sign.is_some());
    let mut mantissa = 0i64;
    let mut digits = |at: &mut usize| {
        let first = *at;
        while let Some(digit @ b'0'..=b'9') = text.get(*at) {
            mantissa = mantissa.wrapping_mul(10).wrapping_add(i64::from(digit - b'0'));
            *at += 1;
        }
        *at - first
    };
    let (integer, mut fraction) = (digits(&mut at), 0);
    if text.get(at) == Some(&b'.') {
        at += 1;
        fraction = digits(&mut at);
    }
    if integer + fraction == 0 {
        return if sign.is_some() { non_finite(text) } else { (0.0, 0) };
    }
    let exponent = match text[at..] {
        [b'e' | b'E', b'0'..=b'9', ..] => 1,
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 2,
        _ if integer + fraction < POWERS.len() => {
            // Both operands are exact, so the quotient is correctly rounded.
            let size =
                if fraction == 0 { mantissa as f64 } else { mantissa as f64 / POWERS[fraction] };
            return (if sign == Some(&b'-') { -size } else { size }, at);
        }
        _ => 0,
    };
    at += exponent;
    digits(&mut at);
    (str::from_utf8(&text[start..at]).ok().and_then(|text| text.parse().ok()).unwrap_or(0.0), at)
}

/// Only with a sign are `inf` and `nan` numbers, so that words stay words.
#[cold]
fn non_finite(text: &[u8]) -> (f64, usize) {
    let word = str::from_utf8(text.trim_ascii()).ok().filter(|word| word.len() == 4);
    word.and_then(|word| word.parse().ok()).map_or((0.0, 0), |number| (number, text.len()))
}

/// The number, if `text` is nothing else.
#[inline]
pub fn whole(text: &[u8]) -> Option<f64> {
    let (number, length) = prefix(text);
    (length > 0 && text[length..].iter().all(|&byte| is_space(byte))).then_some(number)
}

/// As [`prefix`], where a number may be octal or hexadecimal, as in a program.
pub fn literal(text: &[u8]) -> (f64, usize) {
    let in_radix = |skip: usize, radix: u32| {
        let digits = text[skip..].iter().map_while(|&byte| char::from(byte).to_digit(radix));
        digits.fold((0.0, skip), |(sum, end), digit| {
            (sum * f64::from(radix) + f64::from(digit), end + 1)
        })
    };
    let decimal = decimal(text);
    match text {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => in_radix(2, 16),
        [b'0', ..] if in_radix(1, 8).1 == decimal.1 => in_radix(1, 8),
        _ => decimal,
    }
}

/// Writes an integer in full, and any other number by `format`.
#[inline]
pub fn write(number: f64, format: &[u8], out: &mut Vec<u8>) {
    let integer = number as i64;
    if integer as f64 == number && integer != i64::MAX {
        out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
    } else {
        format::number(number, if number.fract() == 0.0 { b"%d" } else { format }, out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_are_correctly_rounded() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut digits = || rng.u64(..) >> rng.u32(..64);
            let text = format!("-{}.{}{}", digits(), digits(), ["", "e-7"][digits() as usize % 2]);
            assert_eq!(prefix(format!("{text}x").as_bytes()), (text.parse().unwrap(), text.len()));
        }
    }
}

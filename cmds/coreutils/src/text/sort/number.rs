//! The numbers that keys start with.

use std::cmp::Ordering;

use agentbox_sys::float::{self, LongDouble};

use crate::text::{is_blank, skip};

/// The decimal number that a text starts with, of any length. No number is zero.
pub struct Number<'a> {
    sign: i8,
    whole: &'a [u8],
    fraction: &'a [u8],
    unit: Option<&'a u8>,
}

impl<'a> Number<'a> {
    pub fn read(text: &'a [u8]) -> Self {
        let at = skip(text, 0, is_blank);
        let is_negative = text.get(at) == Some(&b'-');
        let start = skip(text, at + usize::from(is_negative), |&byte| byte == b'0');
        let point = skip(text, start, u8::is_ascii_digit);
        let after = point + usize::from(text.get(point) == Some(&b'.'));
        let end = skip(text, after, u8::is_ascii_digit);
        let zeros = text[after..end].iter().rev().take_while(|&&byte| byte == b'0').count();
        let (whole, fraction) = (&text[start..point], &text[after..end - zeros]);
        let size = i8::from(!whole.is_empty() || !fraction.is_empty());
        Self { sign: if is_negative { -size } else { size }, whole, fraction, unit: text.get(end) }
    }

    /// Its whole part, as far as 64 bits hold it, in the order of unsigned numbers.
    pub fn rank(&self) -> u64 {
        let add =
            |sum: i64, digit: &u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
        (self.whole.iter().fold(0, add) * i64::from(self.sign)) as u64 ^ (1 << 63)
    }

    pub fn power(&self) -> i8 {
        let unit = self.unit.map(|&unit| if unit == b'k' { b'K' } else { unit });
        unit.and_then(|unit| memchr::memchr(unit, b"KMGTPEZY")).map_or(0, |at| at as i8 + 1)
            * self.sign
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let size = |number: &Self| (number.whole.len(), number.whole, number.fraction);
        let by_size = size(self).cmp(&size(other));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }
}

/// What is no number comes first, then NaN, then the numbers as a `double` holds them.
pub fn float_rank(text: &[u8]) -> u64 {
    rank_of(float::parse(text))
}

fn rank_of(parsed: (f64, usize)) -> u64 {
    match parsed {
        (_, 0) => 0,
        (number, _) if number.is_nan() => 1,
        (number, _) if number < 0.0 => !number.to_bits(),
        (number, _) => number.to_bits() | 1 << 63,
    }
}

pub fn compare_floats(a: &[u8], b: &[u8]) -> Ordering {
    if a == b {
        return Ordering::Equal;
    }
    let (of_a, of_b) = (float::parse(a), float::parse(b));
    match (rank_of(of_a), rank_of(of_b)) {
        (a_rank, b_rank) if a_rank != b_rank || a_rank < 2 => a_rank.cmp(&b_rank),
        _ if a[..of_a.1] == b[..of_b.1] => Ordering::Equal,
        _ => LongDouble::parse(a).0.rank().cmp(&LongDouble::parse(b).0.rank()),
    }
}

/// From 1 for a text that starts with `JAN` in either case; 0 for one that names no month.
pub fn month(text: &[u8]) -> u64 {
    let name = text[skip(text, 0, is_blank)..].first_chunk::<3>();
    let mut months = b"JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC".chunks(3);
    let number = name.and_then(|name| months.position(|month| month.eq_ignore_ascii_case(name)));
    number.map_or(0, |number| number as u64 + 1)
}

/// The length of the decimal number that a text starts with.
pub fn length(text: &[u8], has_unit: bool) -> usize {
    let point = skip(text, usize::from(text.starts_with(b"-")), u8::is_ascii_digit);
    let end = skip(text, point + usize::from(text.get(point) == Some(&b'.')), u8::is_ascii_digit);
    let unit = has_unit && text.get(end).is_some_and(|unit| b"kKMGTPEZY".contains(unit));
    if text[..end].iter().any(u8::is_ascii_digit) { end + usize::from(unit) } else { 0 }
}

/// The length of the number that `strtod` would find.
pub fn float_length(text: &[u8]) -> usize {
    float::parse(text).1
}

//! Writes a time by a format, with GNU's flags, widths and conversions, which the C library's
//! `strftime` has only in part.

use agentbox_common::time::{self, Moment, Zone};
use agentbox_sys::time::Tm;

/// A wider field is cut to this.
const WIDEST: usize = 1 << 24;

/// The moment in the local zone, or `None` if its year cannot be held.
pub fn format(pattern: &[u8], moment: Moment) -> Option<Vec<u8>> {
    Some(Time { parts: Zone::Local.split(moment.0)?, moment }.format(pattern, None))
}

struct Time {
    parts: Tm,
    moment: Moment,
}

/// What stands between a `%` and its letter.
#[derive(Clone, Copy, Default)]
struct Field {
    /// The last of the flags `-`, `_`, `0` and `+`.
    padding: Option<u8>,
    upper: bool,
    other_case: bool,
    width: Option<usize>,
    modifier: Option<u8>,
    colons: usize,
}

impl Field {
    fn parse(mut text: &[u8]) -> (Self, &[u8]) {
        let mut field = Self::default();
        while let [flag @ (b'-' | b'_' | b'0' | b'+' | b'^' | b'#'), rest @ ..] = text {
            match flag {
                b'^' => field.upper = true,
                b'#' => field.other_case = true,
                _ => field.padding = Some(*flag),
            }
            text = rest;
        }
        while let [digit @ b'0'..=b'9', rest @ ..] = text {
            let width = field.width.unwrap_or(0) * 10 + usize::from(digit - b'0');
            (field.width, text) = (Some(width.min(WIDEST)), rest);
        }
        if let [modifier @ (b'E' | b'O'), rest @ ..] = text {
            (field.modifier, text) = (Some(*modifier), rest);
        }
        let colons = text.iter().take(4).take_while(|&&byte| byte == b':').count();
        if text.get(colons) == Some(&b'z') && field.modifier != Some(b'O') {
            (field.colons, text) = (colons, &text[colons..]);
        }
        (field, text)
    }

    fn text(self, mut text: Vec<u8>) -> Vec<u8> {
        if self.upper {
            text.make_ascii_uppercase();
        }
        let room = self.width.unwrap_or(0).saturating_sub(text.len());
        match self.padding {
            Some(b'-') => text,
            Some(b'0' | b'+') => [vec![b'0'; room], text].concat(),
            _ => [vec![b' '; room], text].concat(),
        }
    }

    fn signed(self, sign: &str, digits: &str, usual_width: usize) -> Vec<u8> {
        let room = self.width.unwrap_or(usual_width).saturating_sub(sign.len() + digits.len());
        match self.padding {
            Some(b'-') => [sign, digits].concat(),
            Some(b'_') => [&" ".repeat(room), sign, digits].concat(),
            _ => [sign, &"0".repeat(room), digits].concat(),
        }
        .into_bytes()
    }

    fn number(self, value: impl Into<i64>, usual_width: usize) -> Vec<u8> {
        let value = value.into();
        self.signed(
            if value < 0 { "-" } else { "" },
            &value.unsigned_abs().to_string(),
            usual_width,
        )
    }

    fn spaced(self, value: i32) -> Vec<u8> {
        Self { padding: self.padding.or(Some(b'_')), ..self }.number(value, 2)
    }

    /// Under `+`, a year that is longer than usual has a sign.
    fn year(self, is_negative: bool, size: u64, usual_width: usize) -> Vec<u8> {
        let digits = size.to_string();
        let is_long = digits.len().max(self.width.unwrap_or(0)) > usual_width;
        let plus = if is_long && self.padding == Some(b'+') { "+" } else { "" };
        self.signed(if is_negative { "-" } else { plus }, &digits, usual_width)
    }

    fn nanoseconds(self, value: i64) -> Vec<u8> {
        let width = self.width.unwrap_or(9);
        let mut digits = format!("{value:09}").into_bytes();
        digits.truncate(width);
        // A bare `%-N` has as many digits as the clock, which is nine.
        while digits.len() > 1 && digits.ends_with(b"0") {
            digits.pop();
        }
        match self.padding {
            Some(b'-') if self.width.is_some() => {}
            Some(b'_') => digits.resize(width, b' '),
            _ => digits.resize(width, b'0'),
        }
        digits
    }
}

impl Time {
    /// `years` is the padding of the years in a conversion that stands for several.
    fn format(&self, mut pattern: &[u8], years: Option<u8>) -> Vec<u8> {
        let mut out = Vec::new();
        while let Some(at) = memchr::memchr(b'%', pattern) {
            out.extend(&pattern[..at]);
            let (mut field, mut rest) = Field::parse(&pattern[at + 1..]);
            let is_bare = rest.len() + at + 1 == pattern.len();
            let converted = match rest {
                [b'%', ..] if !is_bare => None,
                [letter, after @ ..] => {
                    field.padding = field.padding.or(years.filter(|_| *letter == b'y'));
                    rest = after;
                    self.convert(field, *letter)
                }
                [] => None,
            };
            let as_given = || field.text(pattern[at..pattern.len() - rest.len()].into());
            out.extend(converted.unwrap_or_else(as_given));
            pattern = rest;
        }
        out.extend(pattern);
        out
    }

    fn convert(&self, mut field: Field, letter: u8) -> Option<Vec<u8>> {
        let allowed: &[u8] = match field.modifier {
            Some(b'E') => b"cCnpPqrRstTuxXyYzZ",
            Some(_) => b"bBCdegGhHIjklmMnNpPrRsStTuUVwWyzZ",
            None => &[letter],
        };
        if !allowed.contains(&letter) {
            return None;
        }
        let parts = &self.parts;
        let by_library = || time::format(&[b'%', letter], parts);
        let library_number = || str::from_utf8(&by_library()).ok()?.parse::<i64>().ok();
        let year = i64::from(parts.tm_year) + 1900;
        let hour = (parts.tm_hour + 11) % 12 + 1;
        // The C locale has no other digits or eras, but asking for them drops the flags.
        if field.modifier.is_some() && b"CdegGHIjklmMSuUVwWyY".contains(&letter) {
            let is_passed_on = field.modifier == Some(b'O') || letter != b'u';
            if is_passed_on {
                return Some(field.text(by_library()));
            }
        }
        Some(match letter {
            b'%' => b"%".into(),
            b'n' | b't' | b'c' | b'r' | b'x' | b'X' => field.text(by_library()),
            b'a' | b'A' | b'b' | b'B' | b'h' => {
                Field { upper: field.upper || field.other_case, ..field }.text(by_library())
            }
            b'P' => Field { upper: false, ..field }.text(by_library()),
            b'p' | b'Z' if field.other_case => {
                Field { upper: false, ..field }.text(by_library().to_ascii_lowercase())
            }
            b'p' | b'Z' => field.text(by_library()),
            b'D' => field.text(self.format(b"%m/%d/%y", field.padding)),
            b'R' => field.text(self.format(b"%H:%M", None)),
            b'T' => field.text(self.format(b"%H:%M:%S", None)),
            b'F' => {
                (field.padding, field.width) = match (field.padding, field.width) {
                    (None, None) => (Some(b'+'), None),
                    (padding, width) => (padding, Some(width.unwrap_or(0).saturating_sub(6))),
                };
                [self.convert(field, b'Y')?, self.format(b"-%m-%d", None)].concat()
            }
            b'Y' => field.year(year < 0, year.unsigned_abs(), 4),
            b'C' => field.year(year < 0, year.unsigned_abs() / 100, 2),
            b'y' => field.year(false, year.unsigned_abs() % 100, 2),
            b'G' => library_number().map(|year| field.year(year < 0, year.unsigned_abs(), 4))?,
            b'g' => field.year(false, library_number()?.unsigned_abs(), 2),
            b'U' | b'V' | b'W' => field.number(library_number()?, 2),
            b'd' => field.number(parts.tm_mday, 2),
            b'e' => field.spaced(parts.tm_mday),
            b'H' => field.number(parts.tm_hour, 2),
            b'k' => field.spaced(parts.tm_hour),
            b'I' => field.number(hour, 2),
            b'l' => field.spaced(hour),
            b'j' => field.number(parts.tm_yday + 1, 3),
            b'm' => field.number(parts.tm_mon + 1, 2),
            b'M' => field.number(parts.tm_min, 2),
            b'S' => field.number(parts.tm_sec, 2),
            b'q' => field.number(parts.tm_mon / 3 + 1, 1),
            b'u' => field.number((parts.tm_wday + 6) % 7 + 1, 1),
            b'w' => field.number(parts.tm_wday, 1),
            b's' => field.number(self.moment.0, 1),
            b'N' => field.nanoseconds(self.moment.1),
            b'z' => self.offset(field)?,
            _ => return None,
        })
    }

    fn offset(&self, field: Field) -> Option<Vec<u8>> {
        let east = self.parts.tm_gmtoff;
        let is_unknown = east == 0 && time::format(b"%Z", &self.parts).starts_with(b"-");
        let (hours, minutes, seconds) = (east.abs() / 3600, east.abs() / 60 % 60, east.abs() % 60);
        let (digits, width) = match (field.colons, minutes, seconds) {
            (0, ..) => ((hours * 100 + minutes).to_string(), 5),
            (3, 0, 0) => (hours.to_string(), 3),
            (1, ..) | (3, _, 0) => (format!("{hours}:{minutes:02}"), 6),
            (2 | 3, ..) => (format!("{hours}:{minutes:02}:{seconds:02}"), 9),
            _ => return None,
        };
        Some(field.signed(if east < 0 || is_unknown { "-" } else { "+" }, &digits, width))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_format_keeps_its_plain_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        let bars = |text: &[u8]| text.iter().filter(|&&byte| byte == b'|').count();
        for _ in 0..5000 {
            let text: Vec<u8> =
                (0..rng.usize(..7)).map(|_| *rng.choice(b"%%%-_+09E:zNFY||").unwrap()).collect();
            assert_eq!(
                bars(&format(&text, (rng.i64(..1 << 40).max(-1 << 40), 5)).unwrap()),
                bars(&text)
            );
        }
    }
}

//! `printf` formats.

use std::io::Write;

use super::chars::Encoding;
use super::clib;
use super::number::DEFAULT_FORMAT;
use super::value::Value;

/// The greatest width or precision.
const MAX_WIDTH: usize = 1 << 28;

#[derive(Default)]
struct Spec {
    left: bool,
    zeros: bool,
    alternate: bool,
    /// What a number that is not negative starts with.
    positive: &'static [u8],
    width: usize,
    precision: Option<usize>,
}

/// Formats arguments, which are fetched by their index.
pub struct Formatter<'a, F> {
    pub argument: F,
    pub number_format: &'a [u8],
    pub encoding: Encoding,
}

/// Appends `number` by `format`, which is `CONVFMT` or `OFMT`.
pub fn number(number: f64, format: &[u8], out: &mut Vec<u8>) {
    let value = Value::Number(number);
    let argument = |index| (index == 0).then_some(&value);
    let formatter =
        Formatter { argument, number_format: DEFAULT_FORMAT, encoding: Encoding::Bytes };
    if formatter.write(if number.is_finite() { format } else { b"%f" }, out).is_err() {
        Spec::default().float(number, b'g', out);
    }
}

fn digits(text: &mut &[u8]) -> usize {
    let mut number = 0usize;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        number = number.saturating_mul(10).saturating_add(usize::from(digit - b'0'));
        *text = rest;
    }
    number
}

/// Takes `N$`, and gives the index of that argument.
fn position(text: &mut &[u8]) -> Option<usize> {
    let mut rest = *text;
    let index = digits(&mut rest).checked_sub(1)?;
    *text = rest.strip_prefix(b"$")?;
    Some(index)
}

impl<'a, F: Fn(usize) -> Option<&'a Value>> Formatter<'a, F> {
    pub fn write(&self, format: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        let mut next = 0;
        let mut take = |position: Option<usize>| {
            next += usize::from(position.is_none());
            (self.argument)(position.unwrap_or_else(|| next - 1)).ok_or_else(|| {
                let format = String::from_utf8_lossy(format);
                format!("not enough arguments to satisfy format string\n\t`{format}'")
            })
        };
        let mut rest = format;
        while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
            out.extend_from_slice(&rest[..percent]);
            let directive = &rest[percent..];
            rest = &directive[1..];
            let index = position(&mut rest);
            let spec = Spec::parse(&mut rest, &mut take)?;
            match rest.split_off_first().copied() {
                Some(b'%') => out.push(b'%'),
                Some(b's') => self.string(&spec, &take(index)?.bytes(self.number_format), out),
                Some(b'c') => self.character(spec, take(index)?, out),
                Some(letter @ (b'd' | b'i' | b'o' | b'u' | b'x' | b'X')) => {
                    spec.integer(take(index)?.number(), letter, out);
                }
                Some(letter @ (b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G')) => {
                    spec.float(take(index)?.number(), letter, out);
                }
                _ => out.extend_from_slice(&directive[..directive.len() - rest.len()]),
            }
        }
        out.extend_from_slice(rest);
        Ok(())
    }

    fn string(&self, spec: &Spec, text: &[u8], out: &mut Vec<u8>) {
        let text = spec.precision.map_or(text, |most| &text[..self.encoding.skip(text, most)]);
        let start = out.len();
        out.extend_from_slice(text);
        if spec.width > 0 {
            let length = if text.is_ascii() { text.len() } else { self.encoding.count(text) };
            spec.pad(start, length, None, out);
        }
    }

    fn character(&self, spec: Spec, value: &Value, out: &mut Vec<u8>) {
        let spec = Spec { precision: Some(1), ..spec };
        value.settle();
        let Some(code) = value.numeric().map(|code| code as i64) else {
            let text = value.bytes(self.number_format);
            return self.string(&spec, if text.is_empty() { b"\0" } else { &text }, out);
        };
        match char::from_u32(code as u32).filter(|_| self.encoding == Encoding::Utf8) {
            Some(character) => {
                self.string(&spec, character.encode_utf8(&mut [0; 4]).as_bytes(), out)
            }
            None => self.string(&spec, &[code as u8], out),
        }
    }
}

impl Spec {
    /// Takes everything up to the conversion letter.
    fn parse<'a>(
        text: &mut &[u8],
        take: &mut impl FnMut(Option<usize>) -> Result<&'a Value, String>,
    ) -> Result<Self, String> {
        let mut spec = Self::default();
        let mut size = |text: &mut &[u8]| match text.strip_prefix(b"*") {
            Some(rest) => {
                *text = rest;
                take(position(text)).map(|value| value.number().trunc())
            }
            None => Ok(digits(text) as f64),
        };
        while let [next, rest @ ..] = *text {
            match next {
                b'-' => spec.left = true,
                b'0' => spec.zeros = true,
                b'#' => spec.alternate = true,
                b'+' => spec.positive = b"+",
                b' ' if spec.positive.is_empty() => spec.positive = b" ",
                b' ' | b'\'' | b'h' | b'j' | b'l' | b'L' | b't' | b'z' => {}
                b'1'..=b'9' | b'*' => {
                    let width = size(text)?;
                    (spec.left, spec.width) = (spec.left || width < 0.0, width.abs() as usize);
                    continue;
                }
                b'.' => {
                    *text = rest;
                    spec.precision = Some(size(text)?).filter(|n| *n >= 0.0).map(|n| n as usize);
                    continue;
                }
                _ => break,
            }
            *text = rest;
        }
        if spec.width.max(spec.precision.unwrap_or(0)) > MAX_WIDTH {
            return Err(format!("width or precision in format is greater than {MAX_WIDTH}"));
        }
        Ok(spec)
    }

    /// Widens the `length` characters from `start` on. Zeros may go in at `digits_start`.
    fn pad(&self, start: usize, length: usize, digits_start: Option<usize>, out: &mut Vec<u8>) {
        let missing = self.width.saturating_sub(length);
        match digits_start {
            _ if missing == 0 => {}
            _ if self.left => out.resize(out.len() + missing, b' '),
            Some(at) if self.zeros => insert(out, at, b'0', missing),
            _ => insert(out, start, b' ', missing),
        }
    }

    fn integer(&self, number: f64, letter: u8, out: &mut Vec<u8>) {
        let is_signed = matches!(letter, b'd' | b'i');
        let fits = (i64::MIN as f64..u64::MAX as f64).contains(&number);
        if !(fits || is_signed && number.is_finite()) {
            return self.float(number, b'g', out);
        }
        let size = match number < 0.0 {
            true if is_signed => (number as i64).unsigned_abs(),
            true => number as i64 as u64,
            false => number as u64,
        };
        let start = out.len();
        out.extend_from_slice(match letter {
            _ if is_signed && number <= -1.0 => b"-",
            _ if is_signed => self.positive,
            b'x' if self.alternate && size != 0 => b"0x",
            b'X' if self.alternate && size != 0 => b"0X",
            _ => b"",
        });
        let digits_start = out.len();
        // Writing to a vector cannot fail.
        let _ = match letter {
            _ if !fits => write!(out, "{:.0}", number.abs()),
            _ if size == 0 && self.precision == Some(0) && !self.alternate => Ok(()),
            b'o' if self.alternate && size != 0 => write!(out, "0{size:o}"),
            b'o' => write!(out, "{size:o}"),
            b'x' => write!(out, "{size:x}"),
            b'X' => write!(out, "{size:X}"),
            _ => out.write_all(itoa::Buffer::new().format(size).as_bytes()),
        };
        if let Some(least) = self.precision {
            insert(out, digits_start, b'0', least.saturating_sub(out.len() - digits_start));
        }
        self.pad(start, out.len() - start, self.precision.is_none().then_some(digits_start), out);
    }

    fn float(&self, number: f64, letter: u8, out: &mut Vec<u8>) {
        let start = out.len();
        let positive = if number.is_finite() { self.positive } else { b"+" };
        out.extend_from_slice(if number.is_sign_negative() { b"-" } else { positive });
        let digits_start = out.len();
        match self.precision.filter(|_| letter == b'f' && number.is_finite() && !self.alternate) {
            // The same digits as the C library's, sooner.
            Some(precision @ 0..100) => drop(write!(out, "{:.precision$}", number.abs())),
            _ => clib::float(number.abs(), letter, self.precision, self.alternate, out),
        }
        self.pad(start, out.len() - start, number.is_finite().then_some(digits_start), out);
    }
}

fn insert(out: &mut Vec<u8>, at: usize, byte: u8, count: usize) {
    let end = out.len();
    out.resize(end + count, byte);
    out.copy_within(at..end, at + count);
    out[at..at + count].fill(byte);
}

//! `printf` formats.

use std::io::Write;

use agentbox_common::format::{Layout, take_size};
use agentbox_sys::float::Conversion;

use super::chars::Encoding;
use super::number::DEFAULT_FORMAT;
use super::value::Value;

/// The greatest width or precision.
const MAX_WIDTH: usize = 1 << 28;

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
        float(&Layout::default(), number, b'g', out);
    }
}

/// Takes `N$`, and gives the index of that argument.
fn position(text: &mut &[u8]) -> Option<usize> {
    let mut rest = *text;
    let index = take_size(&mut rest).checked_sub(1)?;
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
            let mut spec = Layout::default();
            take_layout(&mut spec, &mut rest, &mut take)?;
            match rest.split_off_first().copied() {
                Some(b'%') => out.push(b'%'),
                Some(b's') => self.string(&spec, &take(index)?.bytes(self.number_format), out),
                Some(b'c') => self.character(spec, take(index)?, out),
                Some(letter @ (b'd' | b'i' | b'o' | b'u' | b'x' | b'X')) => {
                    integer(&mut spec, take(index)?.number(), letter, out);
                }
                Some(letter @ (b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G')) => {
                    float(&spec, take(index)?.number(), letter, out);
                }
                _ => out.extend_from_slice(&directive[..directive.len() - rest.len()]),
            }
        }
        out.extend_from_slice(rest);
        Ok(())
    }

    fn string(&self, spec: &Layout, text: &[u8], out: &mut Vec<u8>) {
        let text = spec.precision.map_or(text, |most| &text[..self.encoding.skip(text, most)]);
        if spec.width == 0 {
            return out.extend_from_slice(text);
        }
        let length = if text.is_ascii() { text.len() } else { self.encoding.count(text) };
        let _ = spec.justify(out, "", length, false, |out| out.write_all(text));
    }

    fn character(&self, spec: Layout, value: &Value, out: &mut Vec<u8>) {
        let spec = Layout { precision: Some(1), ..spec };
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

/// Takes everything up to the conversion letter. Unlike C, awk takes the parts in any order.
fn take_layout<'a>(
    spec: &mut Layout,
    text: &mut &[u8],
    take: &mut impl FnMut(Option<usize>) -> Result<&'a Value, String>,
) -> Result<(), String> {
    let mut size = |text: &mut &[u8]| match text.strip_prefix(b"*") {
        Some(rest) => {
            *text = rest;
            take(position(text)).map(|value| value.number().trunc())
        }
        None => Ok(take_size(text) as f64),
    };
    while let [next, rest @ ..] = *text {
        match next {
            b'\'' | b'h' | b'j' | b'l' | b'L' | b't' | b'z' => *text = rest,
            b'1'..=b'9' | b'*' => {
                let width = size(text)?;
                (spec.left, spec.width) = (spec.left || width < 0.0, width.abs() as usize);
            }
            b'.' => {
                *text = rest;
                spec.precision = Some(size(text)?).filter(|n| *n >= 0.0).map(|n| n as usize);
            }
            _ if spec.set_flag(*next) => *text = rest,
            _ => break,
        }
    }
    if spec.size() > MAX_WIDTH {
        return Err(format!("width or precision in format is greater than {MAX_WIDTH}"));
    }
    Ok(())
}

fn integer(spec: &mut Layout, number: f64, letter: u8, out: &mut Vec<u8>) {
    // gawk leaves a zero in every base under `%#.0`, where C does so only in octal.
    if spec.alternate && spec.precision == Some(0) && number.abs() < 1.0 {
        spec.precision = Some(1);
    }
    // Writing to a vector cannot fail.
    let _ = if (i64::MIN as f64..u64::MAX as f64).contains(&number) {
        let value = if number < 0.0 { (number as i64).into() } else { (number as u64).into() };
        spec.integer(out, letter, value)
    } else if matches!(letter, b'd' | b'i') && number.is_finite() {
        spec.digits(out, spec.sign(number < 0.0), format!("{:.0}", number.abs()).as_bytes())
    } else {
        return float(spec, number, b'g', out);
    };
}

fn float(spec: &Layout, number: f64, letter: u8, out: &mut Vec<u8>) {
    let (start, Layout { precision, alternate, .. }) = (out.len(), *spec);
    let sign = match number.is_sign_negative() {
        false if !number.is_finite() => "+",
        is_negative => spec.sign(is_negative),
    };
    match precision.filter(|_| letter == b'f' && number.is_finite() && !alternate) {
        // The same digits as the C library's, sooner.
        Some(precision @ 0..100) => drop(write!(out, "{:.precision$}", number.abs())),
        _ => Conversion { letter, precision, alternate }.write(number.abs(), out),
    }
    if spec.width == 0 && sign.is_empty() {
        return;
    }
    // The digits are written first, to be counted. What goes before them is then turned to the front.
    let (length, mut before) = (out.len() - start, 0);
    let _ = spec.justify(out, sign, length, number.is_finite(), |out| {
        before = out.len() - start - length;
        Ok(())
    });
    out[start..start + length + before].rotate_right(before);
}

//! Numbers as text. One that passes through unchanged keeps every digit.

use std::cmp::Ordering;
use std::io::Write;
use std::rc::Rc;

use super::Value;

/// The decimal `digits` times ten to the `exponent`, and the nearest float.
#[derive(Clone)]
pub struct Literal {
    pub value: f64,
    /// With no leading zeros, unless it is one.
    digits: String,
    exponent: i64,
}

/// Reads JSON's numbers and the further ones that jq accepts: `+1`, `.5`, `01`, `nan`, `infinity`.
pub fn parse(text: &[u8]) -> Option<Value> {
    if let Some(number) = parse_short(text) {
        return Some(number.into());
    }
    let text = str::from_utf8(text).ok()?;
    let value: f64 = text.parse().ok()?;
    let unsigned = text.trim_start_matches(['+', '-']);
    if unsigned.starts_with(char::is_alphabetic) {
        return Some(value.into());
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let Ok(exponent) = exponent.parse::<i32>() else { return Some(value.into()) };
    let mut digits = [integer, fraction].concat();
    digits.drain(..digits.find(|digit| digit != '0').unwrap_or(digits.len() - 1));
    Some(Value::Literal(Rc::new(Literal {
        value,
        digits,
        exponent: i64::from(exponent) - fraction.len() as i64,
    })))
}

/// A number so plain that its float prints the same.
#[inline]
fn parse_short(text: &[u8]) -> Option<f64> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > 15 || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let (mut mantissa, mut scale) = (0i64, None::<i64>);
    for &byte in unsigned {
        match byte {
            b'0'..=b'9' => {
                (mantissa, scale) =
                    (mantissa * 10 + i64::from(byte - b'0'), scale.map(|scale| scale * 10))
            }
            b'.' if scale.is_none() => scale = Some(1),
            _ => return None,
        }
    }
    let size = match scale {
        None => mantissa as f64,
        Some(scale) if mantissa % 10 != 0 && mantissa >= scale / 10_000 => {
            mantissa as f64 / scale as f64
        }
        Some(_) => return None,
    };
    Some(if unsigned.len() < text.len() { -size } else { size })
}

/// The negation, which keeps the digits of a large integer.
pub fn negate(value: &Value) -> Option<Value> {
    match value {
        Value::Literal(literal) if literal.exponent == 0 => {
            Some(Value::Literal(Rc::new(Literal {
                value: -literal.value,
                ..Literal::clone(literal)
            })))
        }
        _ => value.as_number().map(|number| (-number).into()),
    }
}

/// Orders two numbers whose floats are equal, by their digits if both have them.
#[inline]
pub fn break_tie(left: &Value, right: &Value) -> Ordering {
    let (Value::Literal(left), Value::Literal(right)) = (left, right) else {
        return Ordering::Equal;
    };
    let order = left.magnitude().cmp(&right.magnitude());
    if left.value < 0.0 { order.reverse() } else { order }
}

/// Writes `digits` with a point after `point` of them, which may lie outside them.
fn write_plain(digits: &str, point: i64, out: &mut Vec<u8>) {
    let (integer, fraction) = digits.split_at(point.clamp(0, digits.len() as i64) as usize);
    out.extend_from_slice(integer.as_bytes());
    out.resize(out.len() + point.max(1) as usize - integer.len(), b'0');
    if !fraction.is_empty() {
        out.push(b'.');
        out.resize(out.len() + (-point).max(0) as usize, b'0');
        out.extend_from_slice(fraction.as_bytes());
    }
}

impl Literal {
    fn point(&self) -> i64 {
        self.digits.len() as i64 + self.exponent
    }

    fn magnitude(&self) -> Option<(i64, &str)> {
        (self.digits != "0").then(|| (self.point(), self.digits.trim_end_matches('0')))
    }

    /// Writes the scientific string of the General Decimal Arithmetic specification.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.value.is_sign_negative().then_some(b'-'));
        if self.exponent <= 0 && self.point() > -6 {
            write_plain(&self.digits, self.point(), out);
        } else {
            write_plain(&self.digits, 1, out);
            let _ = write!(out, "E{:+}", self.point() - 1);
        }
    }
}

/// Writes the fewest digits that read back as `number`. JSON has no NaN and no infinity.
pub fn write(number: f64, out: &mut Vec<u8>) {
    if number.is_nan() {
        return out.extend_from_slice(b"null");
    }
    out.extend(number.is_sign_negative().then_some(b'-'));
    let size = number.abs().min(f64::MAX);
    if size < 1e15 && size as i64 as f64 == size {
        return out.extend_from_slice(itoa::Buffer::new().format(size as i64).as_bytes());
    }
    // Writing to a vector cannot fail.
    if (1e-4..1e15).contains(&size) {
        return drop(write!(out, "{size}"));
    }
    let text = format!("{size:e}").replace('.', "");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    let exponent: i64 = exponent.parse().unwrap_or(0);
    if (0..digits.len() as i64 + 15).contains(&exponent) {
        write_plain(digits, exponent + 1, out);
    } else {
        write_plain(digits, 1, out);
        let _ = write!(out, "e{exponent:+03}");
    }
}

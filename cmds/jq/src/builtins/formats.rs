//! `@csv`, `@base64` and the other formats.

use super::Table;
use crate::json;
use crate::signal::{Outcome, fail, unfit};
use crate::value::Value;

pub const TABLE: Table = &[("_format", 1, |input, arguments| match arguments[0].as_str() {
    Some("text") => Ok(Value::String(input.to_text())),
    Some(name) => format(name, &input),
    None => unfit(&arguments[0], "is not a valid format"),
})];

/// Digits, and how many of them a group is padded to.
struct Radix(&'static [u8], usize);

const BASE64: Radix = Radix(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", 4);
const BASE32: Radix = Radix(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 8);

fn format(name: &str, input: &Value) -> Outcome {
    Ok(Value::from(match name {
        "json" => json::compact(input),
        "html" => escape(
            &input.to_text(),
            &[('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&apos;"), ('"', "&quot;")],
        ),
        "uri" => percent_encode(&input.to_text()),
        "urid" => percent_decode(&input.to_text())
            .map_or_else(|| unfit(input, "is not a valid uri encoding"), Ok)?,
        "csv" => row(input, name, ",", |text| format!("\"{}\"", escape(text, &[('"', "\"\"")])))?,
        "tsv" => row(input, name, "\t", |text| {
            escape(text, &[('\\', "\\\\"), ('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n")])
        })?,
        "sh" => shell_words(input)?,
        "base64" => BASE64.encode(input.to_text().as_bytes()),
        "base32" => BASE32.encode(input.to_text().as_bytes()),
        "base64d" => return BASE64.decode(input.to_text().as_bytes()),
        "base32d" => return BASE32.decode(input.to_text().as_bytes()),
        _ => return fail(format!("{name} is not a valid format")),
    }))
}

fn escape(text: &str, escapes: &[(char, &str)]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match escapes.iter().find(|(special, _)| *special == character) {
            Some((_, replacement)) => escaped.push_str(replacement),
            None if character == '\0' => escaped.push_str("\\0"),
            None => escaped.push(character),
        }
    }
    escaped
}

fn percent_encode(text: &str) -> String {
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte);
    text.bytes()
        .map(
            |byte| {
                if is_unreserved(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }
            },
        )
        .collect()
}

fn percent_decode(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next()?);
    for part in parts {
        let (code, rest) = part.split_at_checked(2).filter(|_| !part.starts_with('+'))?;
        bytes.push(u8::from_str_radix(code, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}

fn row(input: &Value, name: &str, separator: &str, quote: fn(&str) -> String) -> Outcome<String> {
    let Some(cells) = input.as_array() else {
        return unfit(input, &format!("cannot be {name}-formatted, only array"));
    };
    let cell = |cell: &Value| match cell {
        Value::Null => Ok(String::new()),
        Value::Number(number) if number.is_nan() => Ok(String::new()),
        Value::String(text) => Ok(quote(text)),
        Value::Array(_) | Value::Object(_) => unfit(cell, "is not valid in a csv row"),
        _ => Ok(json::compact(cell)),
    };
    Ok(cells.iter().map(cell).collect::<Outcome<Vec<_>>>()?.join(separator))
}

fn shell_words(input: &Value) -> Outcome<String> {
    let word = |word: &Value| match word {
        Value::String(text) => Ok(format!("'{}'", escape(text, &[('\'', "'\\''")]))),
        Value::Array(_) | Value::Object(_) => unfit(word, "can not be escaped for shell"),
        _ => Ok(json::compact(word)),
    };
    Ok(input
        .as_array()
        .unwrap_or(std::slice::from_ref(input))
        .iter()
        .map(word)
        .collect::<Outcome<Vec<_>>>()?
        .join(" "))
}

impl Radix {
    fn encode(&self, bytes: &[u8]) -> String {
        let Self(digits, group) = *self;
        let width = digits.len().ilog2();
        let digit = |bits: usize| char::from(digits[bits % digits.len()]);
        let (mut text, mut bits, mut count) = (String::new(), 0, 0);
        for &byte in bytes {
            (bits, count) = (bits << 8 | usize::from(byte), count + 8);
            while count >= width {
                count -= width;
                text.push(digit(bits >> count));
            }
        }
        text.extend((count > 0).then(|| digit(bits << (width - count))));
        text.extend(std::iter::repeat_n('=', text.len().next_multiple_of(group) - text.len()));
        text
    }

    fn decode(&self, text: &[u8]) -> Outcome {
        let (digits, width) = (self.0, self.0.len().ilog2());
        let (mut bytes, mut bits, mut count) = (Vec::new(), 0, 0);
        for byte in text.iter().take_while(|&&byte| byte != b'=') {
            let Some(digit) = memchr::memchr(*byte, digits) else {
                return unfit(
                    &Value::lossy(text),
                    &format!("is not valid base{} data", digits.len()),
                );
            };
            (bits, count) = (bits << width | digit, count + width);
            if count >= 8 {
                count -= 8;
                bytes.push((bits >> count) as u8);
            }
        }
        if count >= width {
            return unfit(
                &Value::lossy(text),
                &format!("trailing base{} byte found", digits.len()),
            );
        }
        Ok(Value::lossy(&bytes))
    }
}

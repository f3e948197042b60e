//! Recognising JSON and comma-separated values, which have no mark but their grammar.

use bstr::ByteSlice;

use super::Kind;

const DEEPEST: usize = 500;
/// How many records must have the same number of fields.
const RECORDS: usize = 10;

pub fn identify(bytes: &[u8]) -> Option<Kind> {
    let text = bytes.trim_ascii();
    let rest = text.first().filter(|first| b"[{".contains(first)).and_then(|_| value(text, 0));
    match rest {
        Some([]) => Some(Kind::new("JSON text data", "application/json")),
        Some(rest) if rest[0] == text[0] && value(rest, 0).is_some() => {
            Some(Kind::new("New Line Delimited JSON text data", "application/x-ndjson"))
        }
        _ => is_csv(bytes).then(|| Kind::new("CSV text", "text/csv")),
    }
}

/// What follows the value that `text` starts with, and the space after it.
fn value(text: &[u8], depth: usize) -> Option<&[u8]> {
    let rest = match text.trim_ascii_start() {
        [open @ (b'[' | b'{'), rest @ ..] if depth < DEEPEST => {
            let (mut rest, close) = (rest.trim_ascii_start(), [open + 2]);
            while !rest.starts_with(&close) {
                if *open == b'{' {
                    rest = value(Some(rest).filter(|key| key.starts_with(b"\""))?, depth + 1)?
                        .strip_prefix(b":")?;
                }
                rest = value(rest, depth + 1)?;
                if !rest.starts_with(&close) {
                    rest = rest.strip_prefix(b",")?.trim_ascii_start();
                }
            }
            &rest[1..]
        }
        [b'"', rest @ ..] => {
            let mut rest = &rest[rest.find_byteset("\"\\")?..];
            while rest[0] == b'\\' {
                rest = rest.get(2..)?;
                rest = &rest[rest.find_byteset("\"\\")?..];
            }
            &rest[1..]
        }
        number @ [b'-' | b'0'..=b'9', ..] => {
            &number[number.find_not_byteset("+-.0123456789eE")?..]
        }
        word => {
            ["true", "false", "null"].iter().find_map(|name| word.strip_prefix(name.as_bytes()))?
        }
    };
    Some(rest.trim_ascii_start())
}

fn is_csv(bytes: &[u8]) -> bool {
    let (mut records, mut commas, mut is_quoted) = (Vec::new(), 0, false);
    for &byte in bytes {
        match byte {
            0 => return false,
            b'"' => is_quoted = !is_quoted,
            b',' if !is_quoted => commas += 1,
            b'\n' if !is_quoted => records.push(std::mem::take(&mut commas)),
            _ => {}
        }
        if records.len() == RECORDS || records.first() != records.last() {
            break;
        }
    }
    records.len() > 2 && records[0] > 0 && records.first() == records.last()
}

//! Small pieces of text that the verbs read and print.

use std::ffi::OsStr;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use agentbox_tool::text::quote;
use agentbox_tool::{Error, Result};
use bstr::ByteSlice;
use serde_json::Value;

/// In characters.
const LONGEST_LINE: usize = 200;
/// As many bytes as are read to make one line.
pub const LONGEST_SPAN: usize = 2000;

/// The one of `all` that an option's value names.
pub fn choice<T: Copy>(
    value: &OsStr,
    what: &str,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<T> {
    all.iter().copied().find(|&it| value == name(it)).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(|&it| name(it)).collect();
        Error::new(format!("unknown {what} {}; choose from {}", quote(value), names.join(", ")))
    })
}

/// `code` with its lines joined, cut to a length that can be read.
pub fn one_line(code: &[u8]) -> String {
    let mut line = String::new();
    let read = &code[..code.len().min(LONGEST_SPAN)];
    let parts = read.strip_prefix("\u{feff}".as_bytes()).unwrap_or(read).lines();
    for part in parts.map(<[u8]>::trim_ascii).filter(|part| !part.is_empty()) {
        if part.starts_with(b")") || part.starts_with(b"]") {
            line.truncate(line.trim_end_matches(',').len());
        } else if !line.is_empty() && !line.ends_with(['(', '[']) {
            line.push(' ');
        }
        line.push_str(&part.to_str_lossy());
    }
    let cut = line.char_indices().nth(LONGEST_LINE).map(|(at, _)| at);
    if cut.is_some() || read.len() < code.len() {
        line.truncate(cut.unwrap_or(line.len()));
        line.push_str("...");
    }
    line
}

/// The lines that `range` touches, as one line. `column` is that of its start, from 0.
pub fn excerpt(text: &[u8], range: Range<usize>, column: usize) -> String {
    let rest = &text[range.end..text.len().min(range.end + LONGEST_SPAN)];
    let ends_line = text[range.clone()].ends_with(b"\n");
    let end = range.end + if ends_line { 0 } else { rest.find_byte(b'\n').unwrap_or(rest.len()) };
    if column > LONGEST_LINE * 3 / 4 {
        return format!("...{}", one_line(&text[range.start..end]));
    }
    one_line(&text[range.start.saturating_sub(column)..end])
}

/// Appends `path:line: text`.
pub fn push_located(out: &mut Vec<u8>, path: &Path, line: usize, text: &str) {
    out.extend_from_slice(path.as_os_str().as_encoded_bytes());
    // Writing to a vector cannot fail.
    let _ = writeln!(out, ":{line}: {text}");
}

/// Appends an object as one line, without its null members.
pub fn push_json(out: &mut Vec<u8>, mut object: Value) {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    let _ = serde_json::to_writer(&mut *out, &object);
    out.push(b'\n');
}

//! Changing part of a file that others may be changing too, and showing the change.

mod locked;
mod unified;

pub use locked::Locked;
pub use unified::unified_diff;

use memchr::{memchr, memrchr};

/// The ending of the line that holds `offset`. A last line with none takes that of the line before.
pub fn line_ending(text: &[u8], offset: usize) -> &'static [u8] {
    let after = memchr(b'\n', &text[offset..]).map(|at| offset + at);
    match after.or_else(|| memrchr(b'\n', &text[..offset])) {
        Some(at) if text[..at].ends_with(b"\r") => b"\r\n",
        _ => b"\n",
    }
}

/// Appends `text`, with `ending` in place of each LF that has no CR before it.
pub fn push_with_ending(out: &mut Vec<u8>, text: &[u8], ending: &[u8]) {
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\n") {
            Some(body) if !body.ends_with(b"\r") => out.extend(body.iter().chain(ending)),
            _ => out.extend_from_slice(line),
        }
    }
}

//! Showing the part of a file that is most like a text that it does not hold.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memchr_iter;

const MOST_LINES: usize = 40;
const LONGEST_LINE: usize = 1000;

/// The encoding of a file whose characters take two or four bytes each, in which text that is given
/// as bytes would be garbage. With no byte order mark, it shows in a NUL beside each ASCII character.
pub fn wide_encoding(text: &[u8]) -> Option<&'static str> {
    let start = &text[..text.len().min(4096)];
    let is_ascii_in = |width: usize| {
        let units = start.chunks_exact(width);
        [0, width - 1].into_iter().any(|at| {
            let is_ascii = |unit: &&[u8]| {
                (unit[at].is_ascii_graphic() || unit[at].is_ascii_whitespace())
                    && unit.iter().filter(|&&byte| byte == 0).count() == width - 1
            };
            let count = units.clone().filter(is_ascii).count();
            text.len().is_multiple_of(width) && count >= 2 && count * 3 > units.len() * 2
        })
    };
    match text {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("UTF-32"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some("UTF-16"),
        _ if is_ascii_in(2) => Some("UTF-16"),
        _ => is_ascii_in(4).then_some("UTF-32"),
    }
}

/// What follows "no match" in a message: the nearest lines, and the likely cause.
pub fn explain(text: &[u8], wanted: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    if !wanted.is_ascii() && wanted.is_utf8() && !text.is_utf8() {
        out.extend(b"; the file is not UTF-8, and text is matched as bytes");
    }
    let solid = |text: &[u8]| -> Vec<u8> { solid_offsets(text).map(|at| text[at]).collect() };
    let (solid_text, wanted) = (solid(text), solid(wanted));
    let (found, verdict) = match solid_text.find(&wanted) {
        _ if wanted.is_empty() => return out,
        Some(at) => (at..at + wanted.len(), "only white space differs from the text"),
        None => match most_alike(&solid_text, &wanted) {
            Some(found) => (found, "the nearest text is"),
            None => return [&out[..], b"; nothing in the file is like it"].concat(),
        },
    };
    let line_of = |solid_offset| {
        let offset = solid_offsets(text).nth(solid_offset).unwrap_or(text.len());
        memchr_iter(b'\n', &text[..offset]).count()
    };
    let (first, last) = (line_of(found.start), line_of(found.end - 1));
    out.extend(format!("; {verdict} at line {}:\n", first + 1).bytes());
    for (index, line) in text.lines().enumerate().take(last + 1).skip(first).take(MOST_LINES) {
        out.extend(format!("{:6}\t", index + 1).bytes());
        push_clipped(&mut out, line);
    }
    out.pop();
    out
}

/// Appends a line and a newline, cutting a very long line between characters.
pub fn push_clipped(out: &mut Vec<u8>, line: &[u8]) {
    let cut = line.char_indices().map(|(start, ..)| start).find(|&start| start >= LONGEST_LINE);
    out.extend_from_slice(&line[..cut.unwrap_or(line.len())]);
    if let Some(cut) = cut {
        out.extend(format!("[{} more bytes]", line.len() - cut).bytes());
    }
    out.push(b'\n');
}

/// The offsets of the bytes that are not part of white space.
fn solid_offsets(text: &[u8]) -> impl Iterator<Item = usize> {
    text.char_indices().filter(|(.., c)| !c.is_whitespace()).flat_map(|(start, end, _)| start..end)
}

/// The stretch of `text`, no longer than `wanted`, that shares the most pairs of adjacent bytes
/// with it, if that is a third of them or more. It takes one pass.
fn most_alike(text: &[u8], wanted: &[u8]) -> Option<Range<usize>> {
    let pair = |bytes: &[u8], at: usize| usize::from(bytes[at]) << 8 | usize::from(bytes[at + 1]);
    let width = wanted.len() - 1;
    // How many more of each pair `wanted` has than the window.
    let mut lacking = vec![0i32; 1 << 16];
    (0..width).for_each(|at| lacking[pair(wanted, at)] += 1);
    let is_wanted: Vec<bool> = lacking.iter().map(|&count| count > 0).collect();
    let (mut shared, mut most, mut best) = (0, 0, 0);
    for at in 0..text.len().saturating_sub(1) {
        lacking[pair(text, at)] -= 1;
        shared += usize::from(lacking[pair(text, at)] >= 0);
        if let Some(leaving) = at.checked_sub(width) {
            shared -= usize::from(lacking[pair(text, leaving)] >= 0);
            lacking[pair(text, leaving)] += 1;
        }
        if shared > most {
            (most, best) = (shared, at);
        }
    }
    if most == 0 || most * 3 < width {
        return None;
    }
    let start = ((best + 1).saturating_sub(width)..=best).find(|&at| is_wanted[pair(text, at)])?;
    Some(start..best + 2)
}

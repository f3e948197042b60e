//! The syntax of a `*** Begin Patch` patch.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::{Error, Result};
use bstr::ByteSlice;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// What the patch does to one file.
pub struct Section<'a> {
    pub path: &'a Path,
    pub action: Action<'a>,
}

pub enum Action<'a> {
    Add(Vec<u8>),
    Delete,
    Update { move_to: Option<&'a Path>, hunks: Vec<Hunk<'a>> },
}

/// A run of lines to keep, remove and add, none of them with an ending.
#[derive(Default)]
pub struct Hunk<'a> {
    /// The text of each `@@` line before it: lines to pass, in order, on the way to it.
    pub anchors: Vec<&'a [u8]>,
    pub lines: Vec<(Mark, &'a [u8])>,
    /// Whether `*** End of File` follows it.
    pub ends_file: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Keep,
    Remove,
    Add,
}

/// A line of the patch, and its number.
type Line<'a> = (usize, &'a [u8]);

pub fn parse(text: &[u8]) -> Result<Vec<Section<'_>>> {
    let text = text.strip_prefix(BOM).unwrap_or(text);
    // CRs belong to the patch if its first line has one, and otherwise to the files that it adds.
    let is_crlf =
        text.trim_ascii_start().lines_with_terminator().take(1).any(|line| line.ends_with(b"\r\n"));
    let lines = text.split_str("\n").map(|line| if is_crlf { without_cr(line) } else { line });
    let lines: Vec<Line> = (1..).zip(lines).collect();
    let mut rest = skip_blank(body(&lines)?);
    // It names the machine that the patch is for, which is this one.
    if let [(_, first), after @ ..] = rest
        && first.trim_ascii_start().starts_with(b"*** Environment ID:")
    {
        rest = skip_blank(after);
    }
    let mut sections = Vec::new();
    while let [header, after @ ..] = rest {
        // Among hunks, a line that starts with a space is context.
        let has_hunks = header.1.trim_ascii_start().starts_with(b"*** Update File:");
        let ends = |line: &[u8]| is_header(if has_hunks { line } else { line.trim_ascii_start() });
        let length = after.iter().take_while(|(_, line)| !ends(line)).count();
        sections.push(section((header.0, header.1.trim_ascii_start()), &after[..length])?);
        rest = &after[length..];
    }
    if sections.is_empty() {
        return Err(Error::new("the patch names no file"));
    }
    Ok(sections)
}

/// The lines between the two markers.
fn body<'a, 'b>(lines: &'b [Line<'a>]) -> Result<&'b [Line<'a>]> {
    let lines = match trim_blank(lines) {
        // Models sometimes pass a here-document as the argument, with no shell to unwrap it.
        [(_, first), inner @ .., (_, last)]
            if first.starts_with(b"<<") && first.contains_str(last.trim_ascii()) =>
        {
            inner
        }
        lines => lines,
    };
    let is = |line: &Line, marker: &str| line.1.trim_ascii() == marker.as_bytes();
    match lines {
        [first, body @ .., last] if is(first, "*** Begin Patch") && is(last, "*** End Patch") => {
            Ok(body)
        }
        [first, ..] if is(first, "*** Begin Patch") => {
            Err(Error::new("the last line of the patch must be '*** End Patch'"))
        }
        _ => Err(Error::usage("the first line of the patch must be '*** Begin Patch'")),
    }
}

fn is_header(line: &[u8]) -> bool {
    let rest = line.strip_prefix(b"*** ");
    rest.is_some_and(|rest| !rest.starts_with(b"Move to:") && rest.trim_ascii() != b"End of File")
}

fn section<'a>(header: Line<'a>, lines: &[Line<'a>]) -> Result<Section<'a>> {
    if let Some(path) = path_after(header, "*** Add File:")? {
        let mut content = Vec::new();
        for &line in trim_blank(lines) {
            let text =
                line.1.strip_prefix(b"+").ok_or_else(|| expected("'+' at its start", line))?;
            content.extend(text.iter().chain(b"\n"));
        }
        Ok(Section { path, action: Action::Add(content) })
    } else if let Some(path) = path_after(header, "*** Delete File:")? {
        match trim_blank(lines) {
            [] => Ok(Section { path, action: Action::Delete }),
            [line, ..] => Err(expected("no lines after '*** Delete File:'", *line)),
        }
    } else if let Some(path) = path_after(header, "*** Update File:")? {
        let move_to = lines.first().map_or(Ok(None), |&line| path_after(line, "*** Move to:"))?;
        let hunks = hunks(&lines[usize::from(move_to.is_some())..])?;
        if hunks.is_empty() && move_to.is_none() {
            return Err(expected("a hunk after it", header));
        }
        Ok(Section { path, action: Action::Update { move_to, hunks } })
    } else {
        Err(expected("'*** Add File:', '*** Delete File:' or '*** Update File:'", header))
    }
}

fn hunks<'a>(lines: &[Line<'a>]) -> Result<Vec<Hunk<'a>>> {
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    // Whether a line would belong to a hunk, as it does not after `*** End of File`.
    let mut is_open = true;
    for &line in lines {
        let text = without_cr(line.1);
        match text {
            [b'@', b'@', anchor @ ..] => {
                if !hunk.lines.is_empty() {
                    hunks.push(std::mem::take(&mut hunk));
                }
                hunk.anchors.extend(anchor_text(anchor));
                is_open = true;
            }
            _ if !is_open && text.trim_ascii().is_empty() => {}
            _ if !is_open => return Err(expected("'@@' after '*** End of File'", line)),
            [b' ', text @ ..] => hunk.lines.push((Mark::Keep, text)),
            [b'-', text @ ..] => hunk.lines.push((Mark::Remove, text)),
            [b'+', text @ ..] => hunk.lines.push((Mark::Add, text)),
            // It is context that lost its space.
            [] => hunk.lines.push((Mark::Keep, text)),
            text if text.trim_ascii_end() == b"*** End of File" && !hunk.lines.is_empty() => {
                (hunk.ends_file, is_open) = (true, false);
                hunks.push(std::mem::take(&mut hunk));
            }
            _ => return Err(expected("' ', '-', '+' or '@@' at its start", line)),
        }
    }
    hunks.extend((!hunk.lines.is_empty()).then_some(hunk));
    Ok(hunks)
}

/// The text after `@@`. A unified diff's `-1,2 +1,3 @@` says nothing that the context does not.
fn anchor_text(text: &[u8]) -> Option<&[u8]> {
    let is_ranges = |text: &[u8]| text.iter().all(|byte| b" -+,0123456789".contains(byte));
    match text.split_once_str("@@") {
        _ if text.trim_ascii().is_empty() => None,
        Some((ranges, _)) if is_ranges(ranges) => None,
        _ => Some(text.strip_prefix(b" ").unwrap_or(text).trim_end()),
    }
}

fn path_after<'a>(line: Line<'a>, marker: &str) -> Result<Option<&'a Path>> {
    match line.1.trim_ascii_end().strip_prefix(marker.as_bytes()).map(<[u8]>::trim_ascii) {
        Some([] | [.., b'/']) => Err(expected("a file's path", line)),
        path => Ok(path.map(|path| Path::new(OsStr::from_bytes(path)))),
    }
}

fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn skip_blank<'a, 'b>(lines: &'b [Line<'a>]) -> &'b [Line<'a>] {
    &lines[lines.iter().take_while(|line| line.1.trim_ascii().is_empty()).count()..]
}

fn trim_blank<'a, 'b>(lines: &'b [Line<'a>]) -> &'b [Line<'a>] {
    let has_text = |line: &Line| !line.1.trim_ascii().is_empty();
    let end = lines.iter().rposition(has_text).map_or(0, |last| last + 1);
    skip_blank(&lines[..end])
}

fn expected(what: &str, (number, line): Line) -> Error {
    let mut message = format!("line {number} of the patch: expected {what}: ").into_bytes();
    crate::nearest::push_clipped(&mut message, line);
    message.pop();
    Error::new(message)
}

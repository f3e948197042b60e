//! One path's change as a unified diff, with git's headers for what has no lines.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_common::rewrite::unified_diff;

use super::format::FileState;
use super::history::{History, read_whole};
use super::summary::printable;

/// A longer file is only said to differ.
const LARGEST_SHOWN: u64 = 8 << 20;

/// `name` after `side`, in double quotes with C's escapes where `patch` would misread it.
fn spelt(side: &str, name: &Path) -> Vec<u8> {
    let name = name.as_os_str().as_bytes();
    let name = [side.as_bytes(), b"/", name.strip_prefix(b"/").unwrap_or(name)].concat();
    let is_odd = |byte: &u8| byte.is_ascii_control() || b"\"\\".contains(byte);
    if !name.iter().any(is_odd) && !name.contains(&b' ') && str::from_utf8(&name).is_ok() {
        return name;
    }
    let escape = |&byte: &u8| {
        if is_odd(&byte) || !byte.is_ascii() {
            format!("\\{byte:03o}")
        } else {
            char::from(byte).into()
        }
    };
    format!("\"{}\"", name.iter().map(escape).collect::<String>()).into()
}

/// The diff, or `None` where a content that it needs is no longer kept.
pub(super) fn file_diff(
    history: &History,
    name: &Path,
    before: Option<&FileState>,
    after: Option<&FileState>,
) -> Option<Vec<u8>> {
    let has_text = |state: &&FileState| state.kind().is_file() || state.kind().is_symlink();
    let (before, after) = (before.filter(has_text), after.filter(has_text));
    let (old_name, new_name) = (spelt("a", name), spelt("b", name));
    let mut out = [b"diff --git ", &old_name[..], b" ", &new_name, b"\n"].concat();
    let mode =
        |state: &FileState| if state.kind().is_symlink() { libc::S_IFLNK } else { state.mode };
    match (before, after) {
        (None, None) => return Some(Vec::new()),
        (Some(old), Some(new)) if old.kind() != new.kind() => {
            return Some(
                [file_diff(history, name, before, None)?, file_diff(history, name, None, after)?]
                    .concat(),
            );
        }
        (Some(old), Some(new)) => {
            let has_new_mode = mode(old) != mode(new);
            if has_new_mode {
                out.extend(format!("old mode {:o}\nnew mode {:o}\n", mode(old), mode(new)).bytes());
            } else if old.kind().is_symlink() {
                out.extend(format!("index 1111111..2222222 {:o}\n", mode(old)).bytes());
            }
            if old.target == new.target
                && (old.target.is_some() || history.has_same_content(old, new))
            {
                return Some(if has_new_mode {
                    out
                } else {
                    [b"Only the owner, attributes or links of ", &new_name[..], b" differ\n"]
                        .concat()
                });
            }
        }
        (None, Some(new)) => out.extend(format!("new file mode {:o}\n", mode(new)).bytes()),
        (Some(old), None) => out.extend(format!("deleted file mode {:o}\n", mode(old)).bytes()),
    }
    let or_null = |state: Option<&FileState>, name: Vec<u8>| {
        PathBuf::from(OsStr::from_bytes(if state.is_some() { &name } else { b"/dev/null" }))
    };
    let (old_name, new_name) = (or_null(before, old_name), or_null(after, new_name));
    let differ = |kind: &str| {
        Some(
            format!("{kind} files {} and {} differ\n", old_name.display(), new_name.display())
                .into(),
        )
    };
    if before.into_iter().chain(after).any(|it| it.version.size > LARGEST_SHOWN) {
        return differ("Large");
    }
    let text = |state: Option<&FileState>| match state {
        None => Some(Vec::new()),
        Some(FileState { target: Some(target), .. }) => Some(target.to_vec()),
        Some(state) => read_whole(&history.content(state)?).ok(),
    };
    let (old, new) = (text(before)?, text(after)?);
    if old.contains(&0) || new.contains(&0) {
        return differ("Binary");
    }
    match (old.is_empty() && new.is_empty(), after) {
        // git's name for the empty file is how `patch` knows to remove one.
        (true, None) => out.extend(b"index e69de29..0000000\n"),
        (true, Some(_)) => out.extend(b"index 0000000..e69de29\n"),
        (false, _) => out.extend(unified_diff((&old_name, &old), (&new_name, &new))),
    }
    Some(out)
}

/// For a terminal: in colour if `has_colour`, and with nothing in it that a terminal would obey.
pub(super) fn for_terminal(text: &[u8], has_colour: bool) -> Vec<u8> {
    let colours = [
        ("diff ", "1"),
        ("--- ", "1"),
        ("+++ ", "1"),
        ("@@", "36"),
        ("+", "32"),
        ("-", "31"),
        ("removed ", "31"),
        ("restored ", "32"),
    ];
    let line = |line: &[u8]| {
        let shown: Vec<_> = line
            .strip_suffix(b"\n")
            .unwrap_or(line)
            .split(|&byte| byte == b'\t')
            .map(printable)
            .collect();
        let shown = shown.join("\t");
        let digits = shown
            .trim_start()
            .find(|c: char| !c.is_ascii_digit())
            .filter(|_| shown.contains("Z  "))
            .map(|count| shown.len() - shown.trim_start().len() + count);
        match (colours.iter().find(|(start, _)| shown.starts_with(start)), digits) {
            (Some((_, colour)), _) if has_colour => format!("\x1b[{colour}m{shown}\x1b[m\n"),
            (_, Some(end @ 1..)) if has_colour => {
                format!("\x1b[33m{}\x1b[m{}\n", &shown[..end], &shown[end..])
            }
            _ => shown + "\n",
        }
    };
    text.split_inclusive(|&byte| byte == b'\n').map(line).collect::<String>().into()
}

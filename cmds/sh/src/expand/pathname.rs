//! Matches a pattern against the names of files.

use std::fs;
use std::os::unix::ffi::OsStringExt;

use agentbox_regex::glob::{GlobOptions, Pattern};
use bstr::ByteSlice;

use crate::options::Switch;
use crate::shell::{Flow, Shell};
use crate::text::{Bytes, path};
use crate::vars::Special;

impl Shell {
    /// The names that take the place of `word`, whose pattern is `pattern`, unless it stays.
    pub(super) fn match_files(&mut self, pattern: &[u8], word: &[u8]) -> Flow<Option<Vec<Bytes>>> {
        let options = self.glob_options(self.has(Switch::NoCaseGlob));
        let mut segments = pattern.split(|&byte| byte == b'/');
        if segments.all(|segment| {
            Pattern::new(segment, options).is_literal() && !has_empty_brackets(segment)
        }) {
            return Ok(None);
        }
        let names = self.files_matching(pattern)?;
        if names.is_empty() && self.has(Switch::FailGlob) {
            return Err(self.abort(bytes!["no match: ", word]));
        }
        Ok((!names.is_empty() || self.has(Switch::NullGlob)).then_some(names))
    }

    pub fn files_matching(&mut self, pattern: &[u8]) -> Flow<Vec<Bytes>> {
        let options = self.glob_options(self.has(Switch::NoCaseGlob));
        let mut names = self
            .walk(pattern, GlobOptions { period: !self.has(Switch::DotGlob), ..options })
            .map_err(|TooLong| {
                self.abort(bytes![pattern, ": the search stopped at a path that is too long"])
            })?;
        if let Some(ignored) =
            self.vars.special(Special::GlobIgnore).filter(|list| !list.is_empty())
        {
            let compile = |pattern: &[u8]| {
                Pattern::new(
                    pattern,
                    GlobOptions { pathname: true, leading_dir: pattern.ends_with(b"*"), ..options },
                )
            };
            let ignored: Vec<_> = split_patterns(ignored).map(compile).collect();
            names.retain(|name| {
                !matches!(name.rsplit_str("/").next(), Some(b"." | b".."))
                    && !ignored.iter().any(|pattern| pattern.matches(name))
            });
        }
        names.sort_unstable();
        Ok(names)
    }

    /// Matches one segment at a time. Until the last, each path found ends with a slash.
    fn walk(&self, pattern: &[u8], options: GlobOptions) -> Result<Vec<Bytes>, TooLong> {
        let is_recursive = |segment: &[u8]| segment == b"**" && self.has(Switch::GlobStar);
        let mut segments: Vec<_> = pattern.split(|&byte| byte == b'/').collect();
        let ends_twice =
            matches!(segments[..], [.., one, other] if is_recursive(one) && is_recursive(other));
        segments.dedup_by(|one, other| is_recursive(one) && is_recursive(other));
        let (mut found, mut was_literal) = (vec![Bytes::new()], true);
        for (index, segment) in segments.iter().enumerate() {
            let is_last = index + 1 == segments.len();
            let slash = if is_last { "" } else { "/" };
            let matcher = Pattern::new(segment, options);
            let mut next = Vec::new();
            for directory in found {
                if is_recursive(segment) {
                    let own = if is_last && (ends_twice || !was_literal) {
                        directory.strip_suffix(b"/")
                    } else {
                        None
                    };
                    if path(&bytes![directory, "."]).is_dir() {
                        next.push(own.unwrap_or(&directory).into());
                    }
                    let wanted = if is_last {
                        Wanted::All
                    } else {
                        Wanted::Directories { links: index > 0 || segments[1].is_empty() }
                    };
                    descend(directory, wanted, options.period, &mut next)?;
                } else if matcher.is_literal() {
                    let name = bytes![directory, unescape(segment), slash];
                    check_length(&name, was_literal)?;
                    next.extend(
                        (!is_last || path(&name).symlink_metadata().is_ok()).then_some(name),
                    );
                } else {
                    // Even under `dotglob`, these two take a period in the pattern.
                    let dots = [&b"."[..], b".."]
                        .into_iter()
                        .filter(|dots| {
                            !self.has(Switch::GlobSkipDots)
                                && Pattern::new(segment, GlobOptions { period: true, ..options })
                                    .matches(dots)
                        })
                        .map(Bytes::from);
                    check_length(&directory, was_literal)?;
                    let entries = entries(&directory)
                        .filter(|(_, kind)| is_last || kind.is_dir() || kind.is_symlink());
                    let names = entries
                        .map(|(name, _)| name)
                        .chain(dots)
                        .filter(|name| matcher.matches(name));
                    next.extend(names.map(|name| bytes![directory, name, slash]));
                }
            }
            (found, was_literal) = (next, was_literal && matcher.is_literal());
        }
        found.retain(|name| !name.is_empty());
        Ok(found)
    }
}

/// A search has come to a path that the system does not take.
struct TooLong;

/// A long word that is no path at all, as `is_as_written` has it, only fails to match.
fn check_length(path: &[u8], is_as_written: bool) -> Result<(), TooLong> {
    if is_as_written || path.len() < libc::PATH_MAX as usize - 1 { Ok(()) } else { Err(TooLong) }
}

fn entries(directory: &[u8]) -> impl Iterator<Item = (Bytes, fs::FileType)> + use<> {
    let entries = fs::read_dir(path(if directory.is_empty() { b"." } else { directory }));
    entries
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| Some((entry.file_name().into_vec(), entry.file_type().ok()?)))
}

#[derive(Clone, Copy)]
enum Wanted {
    All,
    Directories { links: bool },
}

/// Adds what lies under `top`, without going through symbolic links.
fn descend(
    top: Bytes,
    wanted: Wanted,
    skips_hidden: bool,
    found: &mut Vec<Bytes>,
) -> Result<(), TooLong> {
    let mut pending = vec![top];
    while let Some(directory) = pending.pop() {
        check_length(&directory, false)?;
        for (name, kind) in
            entries(&directory).filter(|(name, _)| !(skips_hidden && name.starts_with(b".")))
        {
            let inside = bytes![directory, name, "/"];
            match wanted {
                Wanted::All => found.push(bytes![directory, name]),
                Wanted::Directories { links } if kind.is_dir() || (links && kind.is_symlink()) => {
                    found.push(inside.clone())
                }
                Wanted::Directories { .. } => {}
            }
            pending.extend(kind.is_dir().then_some(inside));
        }
    }
    Ok(())
}

/// Such brackets stand for themselves, and yet make the word a pattern.
fn has_empty_brackets(segment: &[u8]) -> bool {
    ["[]", "[!]", "[^]"]
        .iter()
        .any(|brackets| segment.find(brackets).is_some_and(|at| !segment[..at].ends_with(b"\\")))
}

fn unescape(mut pattern: &[u8]) -> Bytes {
    let mut text = Bytes::new();
    while let Some(byte) = pattern.split_off_first() {
        text.push(*if *byte == b'\\' { pattern.split_off_first().unwrap_or(byte) } else { byte });
    }
    text
}

/// Splits at the colons that are not inside brackets.
fn split_patterns(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut open = 0_usize;
    list.split(move |&byte| {
        open = (open + usize::from(byte == b'[')).saturating_sub((byte == b']').into());
        byte == b':' && open == 0
    })
}

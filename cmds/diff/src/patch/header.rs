//! What the lines before a file's hunks say about the file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use agentbox_common::escape;
use bstr::ByteSlice;

use crate::is_space;

/// What a diff claims of a file, on one side.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    #[default]
    Unknown,
    Empty,
    Absent,
}

/// The old or the new file.
#[derive(Default)]
pub struct FileInfo {
    /// With its leading directories stripped.
    pub name: Option<PathBuf>,
    /// What follows the name.
    pub time: Vec<u8>,
    pub presence: Presence,
    pub mode: Option<u32>,
    /// Whether the name is `/dev/null` or the time is the epoch.
    pub looks_absent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Move {
    Rename,
    Copy,
}

#[derive(Default)]
pub struct Header {
    pub files: [FileInfo; 2],
    pub index: Option<PathBuf>,
    pub prerequisite: Option<Vec<u8>>,
    /// Whether any line named a file, if only `/dev/null`.
    pub has_names: bool,
    pub is_git: bool,
    /// Whether git's extra lines ask for something even without hunks.
    pub is_extended: bool,
    pub is_binary: bool,
    /// Whether a commit's own header came first.
    pub starts_commit: bool,
    pub moved: Option<Move>,
}

impl Header {
    /// Takes in a line, without its terminator. `strip` is the value of `-p`.
    pub fn read(&mut self, line: &[u8], strip: Option<usize>) {
        let Some((word, rest)) = line.split_once_str(" ") else { return };
        match word {
            // The names of a unified diff are read in the order of a context diff's, then swapped.
            b"***" | b"+++" | b"---" => {
                let (name, time) = split_name(rest);
                let file = &mut self.files[usize::from(word == b"---")];
                file.looks_absent = name == b"/dev/null" || is_epoch(time);
                file.name = stripped(&name, strip).or(file.name.take().filter(|_| self.is_git));
                file.time = time.to_vec();
                self.has_names = true;
            }
            b"Index:" => {
                (self.index, self.has_names) = (stripped(&split_name(rest).0, strip), true)
            }
            b"Prereq:" => self.prerequisite = rest.fields().next().map(Vec::from),
            b"From" | b"commit" => self.starts_commit = true,
            b"diff" if rest.starts_with(b"--git ") => {
                let (old, new) = git_names(&rest[6..]);
                let file =
                    |name: &[u8]| FileInfo { name: stripped(name, strip), ..FileInfo::default() };
                (self.files, self.is_git, self.has_names) = ([file(&new), file(&old)], true, true);
            }
            _ if self.is_git => self.is_extended |= self.read_git(word, rest, strip).is_some(),
            _ => {}
        }
    }

    fn read_git(&mut self, word: &[u8], rest: &[u8], strip: Option<usize>) -> Option<()> {
        let mode = |text: &[u8]| u32::from_str_radix(text.to_str().ok()?.trim(), 8).ok();
        let [new, old] = &mut self.files;
        match (word, rest.split_once_str(" ").unwrap_or((rest, b""))) {
            (b"old", (b"mode", bits)) => old.mode = mode(bits),
            (b"new", (b"mode", bits)) => new.mode = mode(bits),
            (b"new" | b"deleted", (b"file", rest)) => {
                let (present, absent) = if word == b"new" { (new, old) } else { (old, new) };
                present.mode = mode(rest.strip_prefix(b"mode ")?);
                absent.presence = Presence::Absent;
            }
            (b"rename" | b"copy", (end @ (b"from" | b"to"), name)) => {
                self.moved = Some(if word == b"copy" { Move::Copy } else { Move::Rename });
                // These names are whole even where spaces make the `diff --git` line ambiguous.
                let file = if end == b"from" { old } else { new };
                if file.name.is_none() && strip != Some(0) {
                    let name = unquote(name).map_or(name.to_vec(), |(name, _)| name);
                    file.name = stripped(&name, strip.map(|count| count - 1));
                }
            }
            (b"index", (hashes, bits)) => {
                let (before, after) = hashes.split_once_str("..")?;
                for (file, hash) in [(old, before), (new, after)] {
                    file.mode = mode(bits).or(file.mode);
                    if hash.iter().all(|&digit| digit == b'0') {
                        file.presence = Presence::Absent;
                    } else if b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391".starts_with(hash) {
                        file.presence = Presence::Empty;
                    }
                }
            }
            (b"GIT", (b"binary", _)) | (b"Binary", (b"files", _)) => self.is_binary = true,
            _ => return None,
        }
        Some(())
    }
}

/// A name and what follows it. The name may have spaces if it is quoted or a tab ends it.
fn split_name(text: &[u8]) -> (Vec<u8>, &[u8]) {
    let text = text.trim_ascii_start();
    unquote(text).unwrap_or_else(|| {
        let end = text.find_byte(b'\t').or_else(|| text.iter().position(|&byte| is_space(byte)));
        let name = text[..end.unwrap_or(text.len())].trim_ascii_end();
        (name.to_vec(), &text[name.len()..])
    })
}

/// The two names of a `diff --git` line, which are empty if they cannot be told apart.
fn git_names(text: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let (old, rest) = split_name(text);
    let (new, rest) = split_name(rest);
    if rest.trim_ascii().is_empty() {
        return (old, new);
    }
    let (old, new) = (&text[..text.len() / 2], &text[text.len() / 2 + 1..]);
    let below_top = |name: &[u8]| name.split_once_str("/").map(|(_, rest)| rest.to_vec());
    if below_top(old) == below_top(new) { (old.to_vec(), new.to_vec()) } else { Default::default() }
}

/// The value of the C string that `text` starts with, and what follows it.
fn unquote(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (mut name, mut rest) = (Vec::new(), text.strip_prefix(b"\"")?);
    loop {
        let byte;
        (byte, rest) = match rest {
            [] => return None,
            [b'"', rest @ ..] => return Some((name, rest)),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, rest)
            }
            [b'\\', letter, rest @ ..] => (escape::control(*letter).unwrap_or(*letter), rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        name.push(byte);
    }
}

/// A name without `strip` leading directories, or without all of them.
fn stripped(mut name: &[u8], strip: Option<usize>) -> Option<PathBuf> {
    if name == b"/dev/null" {
        return None;
    }
    for _ in 0..strip.unwrap_or(usize::MAX) {
        match name.split_once_str("/") {
            Some((_, rest)) => name = rest.trim_start_with(|c| c == '/'),
            None if strip.is_none() => break,
            None => return None,
        }
    }
    (!name.is_empty()).then(|| OsStr::from_bytes(name).into())
}

/// Whether a time could be the epoch in some zone, which is how `diff -N` marks a missing file.
fn is_epoch(time: &[u8]) -> bool {
    let time = time.trim_ascii();
    time.starts_with(b"1970-01-01")
        || time.starts_with(b"1969-12-31")
        || (time.starts_with(b"Thu Jan  1") && time.ends_with(b"1970"))
        || (time.starts_with(b"Wed Dec 31") && time.ends_with(b"1969"))
}

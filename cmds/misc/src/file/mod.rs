//! `file`: say what kind of data files hold.

mod binary;
mod elf;
mod image;
mod json;
mod language;
mod text;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use agentbox_tool::input::{self, Input};
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool, locale};
use bstr::ByteSlice;
use unicode_width::UnicodeWidthStr;

use crate::common::{set, visible};
use text::Text;

pub const FILE: Tool = Tool::new("file", run)
    .synopsis("Say what kind of data files hold")
    .usage("file [OPTION]... FILE...")
    .group(Group::Fileutils)
    .caps(&[Cap::ReadOnly]);

/// How much of a file is read.
const MOST_READ: u64 = 7 * 1024 * 1024;

#[derive(Default)]
struct Args {
    brief: bool,
    mime_type: bool,
    mime_encoding: bool,
    follow: bool,
    no_pad: bool,
    print0: bool,
    strict: bool,
    separator: Option<OsString>,
    listed: Vec<OsString>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-b --brief", "do not print names", |a| a.brief = true),
    Opt::flag("-i --mime", "print the MIME type and character set", |a| {
        (a.mime_type, a.mime_encoding) = (true, true)
    }),
    Opt::flag("--mime-type", "print the MIME type", |a| a.mime_type = true),
    Opt::flag("--mime-encoding", "print the character set", |a| a.mime_encoding = true),
    Opt::flag("-L --dereference", "follow symbolic links", |a| a.follow = true),
    Opt::flag("-h --no-dereference", "do not (the default)", |a| a.follow = false),
    Opt::flag("-N --no-pad", "do not line up the answers", |a| a.no_pad = true),
    Opt::flag("-0 --print0", "print a NUL after each name", |a| a.print0 = true),
    Opt::flag("-E", "fail if a file cannot be read", |a| a.strict = true),
    Opt::value("-F --separator", "TEXT", "print TEXT after each name, not a colon", |a, v| {
        set(&mut a.separator, Some(v))
    }),
    Opt::value("-f --files-from", "FILE", "read names from FILE", |a, v| {
        let text = input::read(&v).map_err(|error| Error::io(&v, &error))?;
        a.listed.extend(text.lines().map(|line| OsStr::from_bytes(line).to_owned()));
        Ok(())
    }),
    Opt::version("-v --version"),
];

/// What a file is, in words and as a MIME type.
struct Kind {
    words: String,
    mime: &'static str,
}

impl Kind {
    fn new(words: impl Into<String>, mime: &'static str) -> Self {
        Self { words: words.into(), mime }
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = options::parse::<Args>(call, OPTIONS)?;
    let files: Vec<&OsString> = args.listed.iter().chain(&operands).collect();
    if files.is_empty() {
        return Err(Error::usage("missing operand"));
    }
    let utf8 = locale::is_utf8();
    let shown = |file: &OsStr| visible(file.as_bytes(), utf8);
    let widest =
        files.iter().map(|file| shown(file).width()).max().filter(|_| !args.no_pad).unwrap_or(0);
    let mut exit = Exit::SUCCESS;
    for file in files {
        if !args.brief {
            let name = if file == "-" { "/dev/stdin".into() } else { shown(file) };
            write!(call.out, "{name}{}", if args.print0 { "\0" } else { "" })?;
            call.out.write_all(args.separator.as_ref().map_or(b":", |text| text.as_bytes()))?;
            write!(call.out, "{} ", " ".repeat(widest.saturating_sub(shown(file).width())))?;
        }
        let answer = match (examine(file, &args), args.mime_type, args.mime_encoding) {
            (Ok((kind, charset)), true, true) => format!("{}; charset={charset}", kind.mime),
            (Ok((kind, _)), true, false) => kind.mime.into(),
            (Ok((_, charset)), false, true) => charset.into(),
            (Ok((kind, _)), false, false) => kind.words,
            (Err(error), ..) if args.strict => {
                exit = Exit::FAILURE;
                format!("ERROR: cannot stat `{}' ({})", shown(file), cause(&error))
            }
            (Err(error), ..) => format!("cannot open `{}' ({})", shown(file), cause(&error)),
        };
        writeln!(call.out, "{answer}")?;
    }
    Ok(exit)
}

/// In words, what a file that begins with these bytes is.
pub(crate) fn describe(start: &[u8]) -> String {
    content(start, None).0.words
}

/// A file's kind and character set.
fn examine(path: &OsStr, args: &Args) -> io::Result<(Kind, &'static str)> {
    let mut bytes = Vec::new();
    if path == "-" {
        Input::stdin().take(MOST_READ).read_to_end(&mut bytes)?;
        return Ok(content(&bytes, None));
    }
    let stat = if args.follow { fs::metadata(path) } else { fs::symlink_metadata(path) }?;
    let (mut kind, charset) = match special(path, &stat)? {
        Some(kind) => (kind, "binary"),
        None => {
            let file = File::open(path)?;
            bytes.reserve(stat.len().min(MOST_READ) as usize);
            (&file).take(MOST_READ).read_to_end(&mut bytes)?;
            content(&bytes, Some(&file))
        }
    };
    let flags = [(0o4000, "setuid"), (0o2000, "setgid"), (0o1000, "sticky")];
    let flags: Vec<&str> =
        flags.iter().filter(|(bit, _)| stat.mode() & bit != 0).map(|(_, name)| *name).collect();
    if !flags.is_empty() {
        kind.words = format!(
            "{}{} {}",
            flags.join(", "),
            if bytes.is_empty() { "," } else { "" },
            kind.words
        );
    }
    Ok((kind, charset))
}

/// The kind of a file that has no content to look at.
fn special(path: &OsStr, stat: &Metadata) -> io::Result<Option<Kind>> {
    let device = |kind| {
        format!("{kind} special ({}/{})", libc::major(stat.rdev()), libc::minor(stat.rdev()))
    };
    Ok(Some(match stat.mode() & libc::S_IFMT {
        libc::S_IFDIR => Kind::new("directory", "inode/directory"),
        libc::S_IFIFO => Kind::new("fifo (named pipe)", "inode/fifo"),
        libc::S_IFSOCK => Kind::new("socket", "inode/socket"),
        libc::S_IFCHR => Kind::new(device("character"), "inode/chardevice"),
        libc::S_IFBLK => Kind::new(device("block"), "inode/blockdevice"),
        libc::S_IFLNK => {
            let state = if fs::metadata(path).is_ok() { "" } else { "broken " };
            let target = visible(fs::read_link(path)?.as_os_str().as_bytes(), locale::is_utf8());
            Kind::new(format!("{state}symbolic link to {target}"), "inode/symlink")
        }
        _ if stat.len() == 0 => Kind::new("empty", "inode/x-empty"),
        _ => return Ok(None),
    }))
}

/// `bytes` is the start of `file`, which only a few formats need more of.
fn content(bytes: &[u8], file: Option<&File>) -> (Kind, &'static str) {
    const UNKNOWN: &str = "application/octet-stream";
    match bytes {
        [] => return (Kind::new("empty", "application/x-empty"), "binary"),
        [_] => return (Kind::new("very short file (no magic)", UNKNOWN), "binary"),
        _ => {}
    }
    let text = Text::decode(bytes);
    let kind = json::identify(bytes)
        .or_else(|| elf::identify(bytes, file))
        .or_else(|| image::identify(bytes))
        .or_else(|| binary::identify(bytes, file))
        .or_else(|| text.as_ref().map(language::identify));
    let charset = text
        .filter(|text| !bytes.ends_with(b"\0") || text.encoding.contains("endian"))
        .map_or("binary", |text| text.charset);
    (kind.unwrap_or_else(|| Kind::new("data", UNKNOWN)), charset)
}

/// The unsigned number in `size` bytes at `at`, lowest byte first.
fn little(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    Some(
        bytes.get(at..)?.get(..size)?.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte)),
    )
}

/// The same, highest byte first.
fn big(bytes: &[u8], at: usize, size: usize) -> Option<u64> {
    Some(little(bytes, at, size)?.swap_bytes() >> (64 - 8 * size))
}

/// The text before the first NUL.
fn c_string(bytes: &[u8]) -> String {
    visible(bytes.split_str("\0").next().unwrap_or_default(), false)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_damaged_header_is_still_described() {
        let starts: [&[u8]; 12] = [
            b"\x7fELF\x02\x01\x01",
            b"\x7fELF\x01\x02\x01",
            b"\x89PNG\r\n\x1a\n",
            b"\xff\xd8\xff\xe0",
            b"\x1f\x8b\x08",
            b"PK\x03\x04",
            b"%PDF-",
            b"BM",
            b"\xff\xfe",
            b"#!",
            b"[{\"",
            b"RIFF\0\0\0\0WEBPVP8 ",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for start in starts.iter().cycle().take(6000) {
            let tail: Vec<u8> =
                (0..rng.usize(..200)).map(|_| [0, 0, 1, 255, rng.u8(..)][rng.usize(..5)]).collect();
            let words = super::content(&[start, &tail[..]].concat(), None).0.words;
            assert!(!words.is_empty() && !words.contains('\n'), "{words:?}");
        }
    }
}

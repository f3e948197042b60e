//! `stat` of files, with names as the bytes that they are. File systems, mount points, security
//! contexts, precisions and the rarer escapes are left to uutils.

use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use agentbox_tool::listing::mode_letters;
use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Exit, Result};
use rustix::fs::{FileType, major, minor};

use super::cells::{self, Owners, TimeStyle};
use super::failure;
use crate::uutils::{Uutil, parse_common, uncommon};

#[derive(Default)]
struct Args {
    follow: bool,
    terse: bool,
    format: Option<Vec<Piece>>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-L --dereference", "", |args| args.follow = true),
    Opt::flag("-t --terse", "", |args| args.terse = true),
    Opt::value("-c --format", "", "", |args, text| {
        let mut format = parse(text.as_bytes(), false).ok_or_else(uncommon)?;
        format.push(Piece::Byte(b'\n'));
        args.format = Some(format);
        Ok(())
    }),
    Opt::value("--printf", "", "", |args, text| {
        parse(text.as_bytes(), true).map(|format| args.format = Some(format)).ok_or_else(uncommon)
    }),
];

const TERSE: &str = "%n %s %b %f %u %g %D %i %h %t %T %X %Y %Z %W %o\n";
const HEAD: &str = "  File: %N\n  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: %Hd,%Ld\tInode: %-11i Links: ";
const TAIL: &str = "\nAccess: (%04a/%10A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n";

enum Piece {
    Byte(u8),
    Field { padding: Padding, width: usize, half: Option<u8>, letter: u8 },
}

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Before,
    Zeros,
    After,
}

/// `None` for a format that is wrong, or is not implemented here.
fn parse(mut text: &[u8], has_escapes: bool) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let piece;
        (piece, text) = match text {
            [b'%', b'%', rest @ ..] => (Piece::Byte(b'%'), rest),
            [b'%', rest @ ..] => parse_field(rest)?,
            [b'\\', rest @ ..] if has_escapes => match rest {
                [b'n', rest @ ..] => (Piece::Byte(b'\n'), rest),
                [b't', rest @ ..] => (Piece::Byte(b'\t'), rest),
                [b'0', rest @ ..] if !rest.first().is_some_and(u8::is_ascii_digit) => {
                    (Piece::Byte(0), rest)
                }
                _ => return None,
            },
            _ => (Piece::Byte(text[0]), &text[1..]),
        };
        pieces.push(piece);
    }
    Some(pieces)
}

fn parse_field(text: &[u8]) -> Option<(Piece, &[u8])> {
    let (padding, text) = match text {
        [b'-', rest @ ..] => (Padding::After, rest),
        [b'0', rest @ ..] => (Padding::Zeros, rest),
        _ => (Padding::Before, text),
    };
    let (digits, text) =
        text.split_at(text.iter().take(4).take_while(|byte| byte.is_ascii_digit()).count());
    let width = digits.iter().fold(0, |width, digit| width * 10 + usize::from(digit - b'0'));
    let (half, letter, rest) = match text {
        [half @ (b'H' | b'L'), letter @ (b'd' | b'r'), rest @ ..] => (Some(*half), *letter, rest),
        [letter, rest @ ..] if b"aAbBdDfFgGhinNorRstTuUwWxXyYzZ".contains(letter) => {
            (None, *letter, rest)
        }
        _ => return None,
    };
    Some((Piece::Field { padding, width, half, letter }, rest))
}

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let is_ours = |(_, names): &(Args, Vec<OsString>)| {
        !names.is_empty()
            && !names.contains(&"-".into())
            && std::env::var_os("QUOTING_STYLE").is_none()
    };
    let Some((args, names)) = parse_common(call, OPTIONS).filter(is_ours) else {
        return uutil.run(call);
    };
    let is_bare_name = |piece: &Piece| matches!(piece, Piece::Field { width: 0, letter: b'N', .. });
    let quotes = args.format.iter().flatten().any(is_bare_name);
    let mut teller = Teller { users: Owners::users(), groups: Owners::groups(), quotes };
    for name in &names {
        let path = Path::new(name);
        match if args.follow { path.metadata() } else { path.symlink_metadata() } {
            Ok(file) => {
                let usual = if args.format.is_none() {
                    usual_format(&file, args.terse)
                } else {
                    Vec::new()
                };
                call.out.write_all(&teller.tell(
                    args.format.as_ref().unwrap_or(&usual),
                    path,
                    &file,
                ))?;
            }
            Err(error) => call.report(failure("cannot statx", path)(error)),
        }
    }
    Ok(call.status())
}

fn usual_format(file: &Metadata, terse: bool) -> Vec<Piece> {
    let text = match FileType::from_raw_mode(file.mode()) {
        _ if terse => TERSE.into(),
        FileType::BlockDevice | FileType::CharacterDevice => {
            [HEAD, "%-5h Device type: %Hr,%Lr", TAIL].concat()
        }
        _ => [HEAD, "%h", TAIL].concat(),
    };
    parse(text.as_bytes(), false).unwrap_or_default()
}

struct Teller {
    users: Owners,
    groups: Owners,
    /// Whether `%N` quotes, as it does in a given format that has one with no width.
    quotes: bool,
}

impl Teller {
    fn tell(&mut self, format: &[Piece], path: &Path, file: &Metadata) -> Vec<u8> {
        let mut out = Vec::new();
        for piece in format {
            let (padding, width, half, letter) = match *piece {
                Piece::Byte(byte) => {
                    out.push(byte);
                    continue;
                }
                Piece::Field { padding, width, half, letter } => (padding, width, half, letter),
            };
            let is_text = b"AFGnNUwxyz".contains(&letter);
            let pad = |text: Vec<u8>| {
                let filler = if padding == Padding::Zeros && !is_text { b'0' } else { b' ' };
                let room = vec![filler; width.saturating_sub(text.len())];
                if padding == Padding::After { [text, room] } else { [room, text] }.concat()
            };
            let name = |name: &OsStr| match letter == b'N' && self.quotes {
                true => shell_quote(name).into_bytes(),
                false => name.to_owned().into_vec(),
            };
            out.extend(pad(match letter {
                b'n' | b'N' => name(path.as_os_str()),
                b'U' => self.users.name(file.uid()).unwrap_or("UNKNOWN".into()).into_bytes(),
                b'G' => self.groups.name(file.gid()).unwrap_or("UNKNOWN".into()).into_bytes(),
                _ => field(letter, half, file).into_bytes(),
            }));
            if letter == b'N'
                && file.is_symlink()
                && let Ok(target) = path.read_link()
            {
                out.extend(b" -> ");
                out.extend(pad(name(target.as_os_str())));
            }
        }
        out
    }
}

fn field(letter: u8, half: Option<u8>, file: &Metadata) -> String {
    let device = |device: u64| match half {
        Some(b'H') => major(device).to_string(),
        Some(_) => minor(device).to_string(),
        None => device.to_string(),
    };
    let time = |time| cells::time(time, TimeStyle::FullIso);
    let birth = file.created().ok().and_then(|birth| birth.duration_since(UNIX_EPOCH).ok());
    let birth = birth.map(|birth| (birth.as_secs() as i64, birth.subsec_nanos().into()));
    match letter {
        b'a' => format!("{:o}", file.mode() & 0o7777),
        b'A' => mode_letters(file.mode()),
        b'b' => file.blocks().to_string(),
        b'B' => 512.to_string(),
        b'd' => device(file.dev()),
        b'D' => format!("{:x}", file.dev()),
        b'f' => format!("{:x}", file.mode()),
        b'F' => kind(file).into(),
        b'g' => file.gid().to_string(),
        b'h' => file.nlink().to_string(),
        b'i' => file.ino().to_string(),
        b'o' => file.blksize().to_string(),
        b'r' => device(file.rdev()),
        b'R' => format!("{:x}", file.rdev()),
        b's' => file.len().to_string(),
        b't' => format!("{:x}", major(file.rdev())),
        b'T' => format!("{:x}", minor(file.rdev())),
        b'u' => file.uid().to_string(),
        b'w' => birth.map_or("-".into(), time),
        b'W' => birth.map_or(0, |birth| birth.0).to_string(),
        b'x' => time((file.atime(), file.atime_nsec())),
        b'X' => file.atime().to_string(),
        b'y' => time((file.mtime(), file.mtime_nsec())),
        b'Y' => file.mtime().to_string(),
        b'z' => time((file.ctime(), file.ctime_nsec())),
        _ => file.ctime().to_string(),
    }
}

fn kind(file: &Metadata) -> &'static str {
    match FileType::from_raw_mode(file.mode()) {
        FileType::RegularFile if file.len() == 0 => "regular empty file",
        FileType::RegularFile => "regular file",
        FileType::Directory => "directory",
        FileType::Symlink => "symbolic link",
        FileType::Fifo => "fifo",
        FileType::Socket => "socket",
        FileType::CharacterDevice => "character special file",
        FileType::BlockDevice => "block special file",
        FileType::Unknown => "weird file",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_is_left_to_uutils_or_keeps_its_plain_text() {
        let (path, mut rng) = (Path::new("."), fastrand::Rng::with_seed(1));
        let file = path.metadata().unwrap();
        let mut teller = Teller { users: Owners::users(), groups: Owners::groups(), quotes: true };
        let bars = |text: &[u8]| text.iter().filter(|&&byte| byte == b'|').count();
        let mut accepted = 0;
        for _ in 0..5000 {
            let text: Vec<u8> =
                (0..rng.usize(..9)).map(|_| *rng.choice(br"%%%-09HLdsNy\n||").unwrap()).collect();
            if let Some(format) = parse(&text, rng.bool()) {
                assert_eq!(bars(&teller.tell(&format, path, &file)), bars(&text));
                accepted += 1;
            }
        }
        assert!(accepted > 1000);
    }
}

//! `stat`: show the status of files and file systems.

mod format;
mod kinds;

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use agentbox_common::accounts::Accounts;
use agentbox_common::mode::mode_letters;
use agentbox_tool::options::{Opt, Parser, choose};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use bstr::ByteSlice;
use rustix::fs::{FileType, major, minor, statfs, statvfs};

use super::cells::{self, FULL_ISO, TimeStyle};
use super::failure;
use super::quoting::Style;
use crate::args::{self, set};
use format::Value::{self, Hex, Octal, Seconds, Signed, Text, Unsigned};
use format::{Directive, Piece};

pub const STAT: Tool = super::reader("stat", run)
    .synopsis("Show the status of files")
    .usage("stat [-c FORMAT] FILE...");

#[derive(Default)]
struct Args {
    follow: bool,
    terse: bool,
    file_system: bool,
    /// With whether it is `--printf`'s.
    format: Option<(OsString, bool)>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-L --dereference", "follow links", |args| args.follow = true),
    Opt::flag("-f --file-system", "show the file system that holds each", |args| {
        args.file_system = true
    }),
    Opt::flag("-t --terse", "one line for each", |args| args.terse = true),
    Opt::value("-c --format", "FORMAT", "print FORMAT and a newline", |args, text| {
        set(&mut args.format, (text, false))
    }),
    Opt::value("--printf", "FORMAT", "print FORMAT, with C's escapes", |args, text| {
        set(&mut args.format, (text, true))
    }),
    Opt::value("--cached", "WHEN", "accepted: always, never or default", |_, when| {
        choose("--cached", &when, &[("default", ()), ("never", ()), ("always", ())])
    }),
];

const NOTES: &str = "A FORMAT takes printf's flags, widths and precisions. For a file:
  %n name  %N quoted, with its link  %F kind  %s bytes  %b blocks of %B bytes  %o I/O size
  %a mode in octal  %A in letters  %f in hex  %u %U owner  %g %G group  %h links  %i inode
  %x %y %z %w times of access, modification, change and birth  %X %Y %Z %W in seconds
  %d %D %Hd %Ld device  %r %R %Hr %Lr %t %T a special file's  %m mount point  %C context
For a file system:
  %n name  %i id  %t %T type  %l longest name  %s %S block sizes
  %b blocks  %f free  %a available  %c inodes  %d free";

const TERSE: &str = "%n %s %b %f %u %g %D %i %h %t %T %X %Y %Z %W %o\n";
const HEAD: &str = "  File: %N\n  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: %Hd,%Ld\tInode: %-11i Links: ";
const TAIL: &str = "\nAccess: (%04a/%10A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n";
const SYSTEM_TERSE: &str = "%n %i %l %t %s %S %b %f %a %c %d\n";
const SYSTEM: &str = "  File: \"%n\"\n    ID: %-8i Namelen: %-7l Type: %T\nBlock size: %-10s Fundamental block size: %S\nBlocks: Total: %-10b Free: %-10f Available: %a\nInodes: Total: %-10c Free: %d\n";

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse_with(call, Parser::new(OPTIONS).notes(NOTES))?;
    if names.is_empty() {
        return Err(args::missing_operand(&[]));
    }
    let quoting = match &args.format {
        Some((text, _)) if text.as_bytes().contains_str("%N") => {
            Style::from_environment(call).unwrap_or(Style::Shell { always: true, escapes: true })
        }
        _ => Style::Literal,
    };
    let mut teller =
        Teller { args: &args, users: Accounts::users(), groups: Accounts::groups(), quoting };
    for name in &names {
        if args.file_system { tell_of_system(call, &args, name) } else { teller.tell(call, name) }?;
    }
    Ok(call.status())
}

impl Args {
    fn print(
        &self,
        call: &mut Call,
        usual: &str,
        mut field: impl FnMut(&mut Call, &Directive) -> io::Result<()>,
    ) -> Result<()> {
        let (text, has_escapes) = self
            .format
            .as_ref()
            .map_or((usual.as_bytes(), true), |(text, escapes)| (text.as_bytes(), *escapes));
        for piece in format::parse(text, has_escapes) {
            match piece {
                Piece::Byte(byte) => call.out.write_all(&[byte])?,
                Piece::Field(directive) => field(call, &directive)?,
                Piece::Invalid(text) => {
                    return Err(Error::new(format!("{}: invalid directive", quote(text))));
                }
            }
        }
        Ok(call.out.write_all(if has_escapes { b"" } else { b"\n" })?)
    }
}

fn tell_of_system(call: &mut Call, args: &Args, name: &OsStr) -> Result<()> {
    let (system, counts) = match statfs(name).and_then(|system| Ok((system, statvfs(name)?))) {
        Ok(both) if name != "-" => both,
        outcome => {
            call.report(match outcome {
                Err(error) if name != "-" => {
                    failure("cannot read file system information for", name.as_ref())(error.into())
                }
                _ => Error::new(
                    "using '-' to denote standard input does not work in file system mode",
                ),
            });
            return Ok(());
        }
    };
    args.print(call, if args.terse { SYSTEM_TERSE } else { SYSTEM }, |call, directive| {
        let value = match directive.letter {
            b'n' => Text(name.as_bytes().into()),
            b'i' => Hex(counts.f_fsid.rotate_left(32)),
            b'l' => Unsigned(counts.f_namemax),
            b't' => Hex(system.f_type as u64),
            b'T' => Text(kinds::name(system.f_type as u32).into_bytes()),
            b'b' => Signed(counts.f_blocks as i64),
            b'f' => Signed(counts.f_bfree as i64),
            b'a' => Signed(counts.f_bavail as i64),
            b's' => Unsigned(counts.f_bsize),
            b'S' => Unsigned(counts.f_frsize),
            b'c' => Unsigned(counts.f_files),
            b'd' => Signed(counts.f_ffree as i64),
            _ => return call.out.write_all(b"?"),
        };
        directive.write(&mut call.out, &value)
    })
}

struct Teller<'a> {
    args: &'a Args,
    users: Accounts,
    groups: Accounts,
    quoting: Style,
}

impl Teller<'_> {
    fn tell(&mut self, call: &mut Call, name: &OsStr) -> Result<()> {
        let (args, path) = (self.args, Path::new(name));
        let file = match (name == "-", args.follow) {
            (true, _) => rustix::stdio::stdin()
                .as_fd()
                .try_clone_to_owned()
                .and_then(|input| File::from(input).metadata()),
            (_, true) => path.metadata(),
            _ => path.symlink_metadata(),
        };
        let Ok(file) = file.map_err(|error| call.report(failure("cannot statx", path)(error)))
        else {
            return Ok(());
        };
        let usual = match FileType::from_raw_mode(file.mode()) {
            _ if args.terse => TERSE.into(),
            FileType::BlockDevice | FileType::CharacterDevice => {
                [HEAD, "%-5h Device type: %Hr,%Lr", TAIL].concat()
            }
            _ => [HEAD, "%h", TAIL].concat(),
        };
        args.print(call, &usual, |call, directive| self.field(call, directive, path, &file))
    }

    fn field(
        &mut self,
        call: &mut Call,
        directive: &Directive,
        path: &Path,
        file: &Metadata,
    ) -> io::Result<()> {
        let quoted = |name: &Path| Text(self.quoting.quote(name.as_os_str().as_bytes(), ""));
        let mut or_unknown = |found: io::Result<Vec<u8>>, what| {
            Text(
                found
                    .map_err(|error| call.report(failure(what, path)(error)))
                    .unwrap_or("?".into()),
            )
        };
        let value = match directive.letter {
            b'n' => Text(path.as_os_str().as_bytes().into()),
            b'N' => match file.is_symlink().then(|| path.read_link().ok()).flatten() {
                Some(target) => {
                    directive.write(&mut call.out, &quoted(path))?;
                    call.out.write_all(b" -> ")?;
                    quoted(&target)
                }
                None => quoted(path),
            },
            b'U' => Text(self.users.name(file.uid()).unwrap_or("UNKNOWN").into()),
            b'G' => Text(self.groups.name(file.gid()).unwrap_or("UNKNOWN").into()),
            b'm' => or_unknown(
                mount_point(path, file).map(|dir| dir.into_os_string().into_vec()),
                "failed to canonicalize",
            ),
            b'C' => or_unknown(
                super::security_context(path, self.args.follow).map(Vec::from),
                "failed to get security context of",
            ),
            _ => match value(directive, file) {
                Some(value) => value,
                None => return call.out.write_all(b"?"),
            },
        };
        directive.write(&mut call.out, &value)
    }
}

/// The highest directory above the file that is on the same device.
fn mount_point(path: &Path, file: &Metadata) -> io::Result<PathBuf> {
    let real = if file.is_symlink() {
        path.with_file_name(".").canonicalize()
    } else {
        path.canonicalize()
    }?;
    let same =
        real.ancestors().take_while(|dir| dir.metadata().is_ok_and(|dir| dir.dev() == file.dev()));
    Ok(same.last().unwrap_or(&real).into())
}

fn value(directive: &Directive, file: &Metadata) -> Option<Value> {
    let device = |device: u64| match directive.half {
        Some(b'H') => Unsigned(major(device).into()),
        Some(_) => Unsigned(minor(device).into()),
        None => Unsigned(device),
    };
    let time = |letter: u8| match letter.to_ascii_lowercase() {
        b'x' => Some((file.atime(), file.atime_nsec())),
        b'y' => Some((file.mtime(), file.mtime_nsec())),
        b'z' => Some((file.ctime(), file.ctime_nsec())),
        _ => {
            let birth = file.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
            Some((birth.as_secs() as i64, birth.subsec_nanos().into()))
        }
    };
    Some(match directive.letter {
        b'a' => Octal(file.mode() & 0o7777),
        b'A' => Text(mode_letters(file.mode()).into()),
        b'b' => Unsigned(file.blocks()),
        b'B' => Unsigned(512),
        b'd' => device(file.dev()),
        b'D' => Hex(file.dev()),
        b'f' => Hex(file.mode().into()),
        b'F' => Text(cells::kind(file.mode(), file.len()).into()),
        b'g' => Unsigned(file.gid().into()),
        b'h' => Unsigned(file.nlink()),
        b'i' => Unsigned(file.ino()),
        b'o' => Unsigned(file.blksize()),
        b'r' => device(file.rdev()),
        b'R' => Hex(file.rdev()),
        b's' => Signed(file.len() as i64),
        b't' => Hex(major(file.rdev()).into()),
        b'T' => Hex(minor(file.rdev()).into()),
        b'u' => Unsigned(file.uid().into()),
        letter @ b'w'..=b'z' => Text(
            time(letter)
                .map_or("-".into(), |time| TimeStyle::uniform(FULL_ISO.as_bytes()).show(time)),
        ),
        letter @ b'W'..=b'Z' => Seconds(time(letter).unwrap_or_default()),
        _ => return None,
    })
}

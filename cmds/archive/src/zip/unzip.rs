//! `unzip`: list, test or extract the members of an archive.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Exit, Result};
use bstr::ByteSlice;

use super::directory::{Archive, BZIP2, DEFLATED, ENCRYPTED, Entry, STORED};
use super::list::{self, Listing};
use super::{pattern, shown};
use crate::destination::{Attributes, Destination, Place, umask};
use crate::{Fault, as_path, copy, set};

const WARNED: u8 = 1;
const BAD_MEMBER: u8 = 2;
const BAD_ARCHIVE: u8 = 3;
const NO_ARCHIVE: u8 = 9;
const NO_MATCH: u8 = 11;
const CANNOT_WRITE: u8 = 50;
const UNSUPPORTED: u8 = 81;

#[derive(Clone, Copy, Default, PartialEq)]
enum Action {
    #[default]
    Extract,
    List(Listing),
    Test,
    Print,
    Comment,
}

#[derive(Default)]
struct Args {
    action: Action,
    quiet: u8,
    overwrite: bool,
    never_overwrite: bool,
    only_newer: bool,
    only_existing: bool,
    junk_paths: bool,
    ignore_case: bool,
    directory: Option<PathBuf>,
    is_excluding: bool,
    /// The archive and the patterns to take, then those to leave.
    operands: [Vec<Vec<u8>>; 2],
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-l", "list the members", |a| a.list(Listing::Short)),
    Opt::flag("-v", "list them with their compression", |a| a.list(Listing::Verbose)),
    Opt::flag("-Z", "list them with their modes", |a| a.list(Listing::Info)),
    Opt::flag("-1", "with -Z, list only their names", |a| {
        (a.action, a.quiet) = (Action::List(Listing::Names), 2)
    }),
    Opt::flag("-t", "test them", |a| a.action = Action::Test),
    Opt::flag("-p", "print their content", |a| (a.action, a.quiet) = (Action::Print, 2)),
    Opt::flag("-c", "print their names and content", |a| a.action = Action::Print),
    Opt::flag("-z", "print the archive's comment", |a| a.action = Action::Comment),
    Opt::value("-d", "DIR", "extract into DIR", |a, v| set(&mut a.directory, Some(v.into()))),
    Opt::flag("-x", "leave out what the globs after it match", |a| a.is_excluding = true),
    Opt::flag("-o", "replace files that exist", |a| a.overwrite = true),
    Opt::flag("-n", "quietly keep them", |a| a.never_overwrite = true),
    Opt::flag("-u", "extract only what is new or newer", |a| a.only_newer = true),
    Opt::flag("-f", "extract only what is newer", |a| {
        (a.only_newer, a.only_existing) = (true, true)
    }),
    Opt::flag("-j", "make no directories", |a| a.junk_paths = true),
    Opt::flag("-C", "match in either case", |a| a.ignore_case = true),
    Opt::flag("-q", "say less; twice, still less", |a| a.quiet = a.quiet.saturating_add(1)),
    Opt::help("-h --help"),
];

impl Args {
    fn list(&mut self, listing: Listing) {
        if !matches!(self.action, Action::List(Listing::Verbose | Listing::Info)) {
            self.action = Action::List(listing);
        }
    }

    fn operand(&mut self, word: OsString) -> Result<()> {
        let excludes = self.is_excluding && !self.operands[0].is_empty();
        self.operands[usize::from(excludes)].push(word.into_vec());
        Ok(())
    }
}

pub fn run(call: &mut Call) -> Result<Exit> {
    let (args, _) = Parser::new(OPTIONS).on_operand(Args::operand).parse(call)?;
    let Some((given, wanted)) = args.operands[0].split_first() else {
        return Err(Error::usage("missing archive"));
    };
    let mut names =
        ["", ".zip", ".ZIP"].map(|suffix| [given, suffix.as_bytes()].concat()).into_iter();
    let opened = names.find_map(|name| {
        Some((File::open(as_path(&name)).ok().filter(|_| as_path(&name).is_file())?, name))
    });
    let Some((file, name)) = opened else {
        let given = given.as_bstr();
        return Err(Error::new(format!(
            " cannot find or open {given}, {given}.zip or {given}.ZIP."
        ))
        .with_exit(NO_ARCHIVE));
    };
    if args.quiet == 0 {
        call.out.write_all(&[b"Archive:  ", &name[..], b"\n"].concat())?;
    }
    let archive = Archive::read(file).map_err(|error| Error::io(as_path(&name), &error).with_exit(BAD_ARCHIVE))?.ok_or_else(|| {
        let problem = "End-of-central-directory signature not found: it is not a zip archive, or is cut short";
        Error::new(format!("{}: {problem}", name.as_bstr())).with_exit(NO_ARCHIVE)
    })?;
    if args.action == Action::List(Listing::Info) && wanted.is_empty() {
        writeln!(
            call.out,
            "Zip file size: {} bytes, number of entries: {}",
            archive.length,
            archive.entries.len()
        )?;
    } else if args.quiet == 0 || args.action == Action::Comment {
        archive
            .comment
            .lines()
            .try_for_each(|line| call.out.write_all(&[&shown(line)[..], b"\n"].concat()))?;
    }
    let (entries, unmatched) = select(&archive, [wanted, &args.operands[1]], args.ignore_case);
    let mut unzip = Unzip { call, args: &args, archive: &archive, exit: 0 };
    match args.action {
        Action::Comment => return Ok(Exit::SUCCESS),
        Action::List(listing) => {
            list::print(&mut unzip.call.out, listing, &entries, args.quiet < 2)?
        }
        Action::Extract => unzip.extract(&entries)?,
        Action::Test | Action::Print => entries.iter().try_for_each(|entry| unzip.read(entry))?,
    }
    if !matches!(args.action, Action::List(Listing::Short | Listing::Verbose)) {
        for (which, (kind, exit)) in
            [("filename", NO_MATCH), ("excluded filename", 0)].into_iter().enumerate()
        {
            unmatched[which].iter().for_each(|text| {
                unzip.complain(exit, format!("caution: {kind} not matched:  {}", text.as_bstr()))
            });
        }
    }
    if archive.entries.is_empty() {
        unzip.complain(WARNED, format!("warning [{}]:  zipfile is empty", name.as_bstr()));
    } else if entries.is_empty() {
        unzip.exit = NO_MATCH;
    }
    if args.action == Action::Test {
        unzip.summarize(&name, entries.len())?;
    }
    Ok(Exit::new(unzip.exit))
}

/// The members that the first patterns take and the second leave, and the patterns that match none.
fn select<'a>(
    archive: &'a Archive,
    texts: [&'a [Vec<u8>]; 2],
    ignore_case: bool,
) -> (Vec<&'a Entry>, [Vec<&'a Vec<u8>>; 2]) {
    let mut patterns = texts.map(|texts| {
        Vec::from_iter(texts.iter().map(|text| (pattern(text, ignore_case), Some(text))))
    });
    let mut matches = |which: usize, entry: &Entry| {
        let matching =
            patterns[which].iter_mut().filter(|(pattern, _)| pattern.matches(&entry.name));
        matching.map(|(_, unmatched)| unmatched.take()).count() > 0
    };
    let entries = archive
        .entries
        .iter()
        .filter(|entry| (texts[0].is_empty() || matches(0, entry)) && !matches(1, entry))
        .collect();
    (
        entries,
        patterns
            .map(|patterns| patterns.into_iter().filter_map(|(_, unmatched)| unmatched).collect()),
    )
}

struct Unzip<'a> {
    call: &'a mut Call,
    args: &'a Args,
    archive: &'a Archive,
    exit: u8,
}

/// A name, padded as in the lines that report progress.
fn padded(name: &[u8]) -> Vec<u8> {
    let mut text = shown(name);
    text.resize(text.len().max(22), b' ');
    text
}

impl Unzip<'_> {
    fn complain(&mut self, exit: u8, text: impl AsRef<[u8]>) {
        let _ = self.call.out.flush();
        write_stderr(&[text.as_ref(), b"\n"].concat());
        self.exit = self.exit.max(exit);
    }

    fn progress(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        if self.args.quiet == 0 { self.call.out.write_all(&parts.concat()) } else { Ok(()) }
    }

    /// The word for unpacking a member, or `None`, with a complaint, if that cannot be done.
    fn verb(&mut self, entry: &Entry) -> Option<&'static [u8]> {
        let problem = match entry.method {
            _ if entry.flags & ENCRYPTED != 0 => "encryption is not supported".into(),
            STORED => return Some(b" extracting: "),
            DEFLATED => return Some(b"  inflating: "),
            BZIP2 => return Some(b" bunzipping: "),
            method => format!("unsupported compression method {method}"),
        };
        self.complain(
            UNSUPPORTED,
            [b"   skipping: ", &padded(&entry.name)[..], b"  ", problem.as_bytes()].concat(),
        );
        None
    }

    /// Tests a member, or prints it.
    fn read(&mut self, entry: &Entry) -> io::Result<()> {
        let is_test = self.args.action == Action::Test;
        let Some(verb) = self.verb(entry).filter(|_| is_test || !entry.is_directory()) else {
            return Ok(());
        };
        let (verb, start, end) =
            if is_test { (&b"    testing: "[..], "  ", " OK\n") } else { (verb, "  \n", "\n") };
        self.progress(&[verb, &padded(&entry.name), start.as_bytes()])?;
        let out: &mut dyn Write = if is_test { &mut io::sink() } else { &mut self.call.out };
        match self
            .archive
            .content(entry)
            .map_err(Fault::Read)
            .and_then(|mut content| copy(&mut content, out))
        {
            Ok(_) => self.progress(&[end.as_bytes()]),
            Err(Fault::Write(error)) => Err(error),
            Err(Fault::Read(error)) if is_test => {
                self.exit = self.exit.max(BAD_MEMBER);
                self.call.out.write_all(&self.damage(&entry.name, &error))?;
                writeln!(self.call.out)
            }
            Err(Fault::Read(error)) => {
                self.complain(BAD_MEMBER, self.damage(&entry.name, &error));
                Ok(())
            }
        }
    }

    /// The report of a member that cannot be read, with its name unless that was just printed.
    fn damage(&self, name: &[u8], error: &io::Error) -> Vec<u8> {
        let name =
            if self.args.quiet == 0 { Vec::new() } else { [&padded(name)[..], b" "].concat() };
        [name, cause(error).into()].concat()
    }

    fn summarize(&mut self, archive: &[u8], count: usize) -> io::Result<()> {
        let (out, archive) = (&mut self.call.out, archive.as_bstr());
        match self.exit {
            0 if self.args.quiet > 1 => Ok(()),
            0 if count == self.archive.entries.len() => {
                writeln!(out, "No errors detected in compressed data of {archive}.")
            }
            0 => writeln!(
                out,
                "No errors detected in {archive} for the {count} file{} tested.",
                if count == 1 { "" } else { "s" }
            ),
            _ => writeln!(out, "At least one error was detected in {archive}."),
        }
    }

    fn extract(&mut self, entries: &[&Entry]) -> Result<()> {
        let given = self.args.directory.clone().unwrap_or_default();
        fs::create_dir_all(&given)
            .map_err(|error| Error::io(&given, &error).with_exit(BAD_MEMBER))?;
        let (mut destination, mask) = (Destination::new(PathBuf::from(".").join(&given)), umask());
        let mut links = Vec::new();
        for entry in entries {
            let name = self.safe_name(entry);
            if name.is_empty() || (self.args.junk_paths && entry.is_directory()) {
                continue;
            }
            let usual = if entry.is_directory() { 0o777 } else { 0o666 } & !mask;
            let mode = entry.mode().map_or(usual, |mode| mode & 0o777);
            let attributes =
                Attributes { mode, modified: Some((entry.modified(), 0)), owner: None };
            let path = given.join(as_path(&name)).into_os_string().into_vec();
            let place = destination.place(as_path(&name)).map_err(Fault::Write);
            match place
                .and_then(|place| self.create(&mut destination, place, entry, attributes, &path))
            {
                Ok(link) => links.extend(link.map(|target| {
                    [b"  ", &padded(&path)[..], b" -> ", &shown(&target), b"\n"].concat()
                })),
                Err(Fault::Read(error)) => self.complain(BAD_MEMBER, self.damage(&path, &error)),
                Err(Fault::Write(error)) => self.cannot_create(&path, &error),
            }
        }
        if !links.is_empty() {
            self.progress(&[b"finishing deferred symbolic links:\n", &links.concat()])?;
        }
        destination
            .finish()
            .iter()
            .for_each(|(path, error)| self.cannot_create(path.as_os_str().as_bytes(), error));
        Ok(())
    }

    fn cannot_create(&mut self, path: &[u8], error: &io::Error) {
        self.complain(
            CANNOT_WRITE,
            format!("error:  cannot create {}\n        {}", shown(path).as_bstr(), cause(error)),
        );
    }

    /// A member's name without whatever would lead out of the destination.
    fn safe_name(&mut self, entry: &Entry) -> Vec<u8> {
        let is_from_dos = entry.made_by >> 8 == 0 && !entry.name.contains(&b'/');
        let name = if is_from_dos { entry.name.replace("\\", "/") } else { entry.name.clone() };
        let mut parts: Vec<&[u8]> =
            name.split_str("/").filter(|part| !matches!(*part, b"" | b".")).collect();
        if self.args.junk_paths {
            parts.drain(..parts.len().saturating_sub(1));
        } else if name.starts_with(b"/") {
            self.complain(
                WARNED,
                [b"warning:  stripped absolute path spec from ", &shown(&name)[..]].concat(),
            );
        }
        if parts.extract_if(.., |part| *part == b"..").count() > 0 {
            self.complain(
                WARNED,
                [b"warning:  skipped \"../\" path component(s) in ", &shown(&name)[..]].concat(),
            );
        }
        parts.extend((name.ends_with(b"/") && !parts.is_empty()).then_some(&b""[..]));
        parts.join(&b'/')
    }

    /// Makes one member, shown as `path`. It returns the target if that is a symbolic link.
    fn create(
        &mut self,
        destination: &mut Destination,
        place: Place,
        entry: &Entry,
        attributes: Attributes,
        path: &[u8],
    ) -> Result<Option<Vec<u8>>, Fault> {
        let args = self.args;
        match place.existing() {
            Some(stat) if path.ends_with(b"/") && (stat.is_dir() || stat.is_symlink()) => {
                return Ok(None);
            }
            Some(stat)
                if args.never_overwrite
                    || (args.only_newer && stat.mtime() >= entry.modified()) =>
            {
                return Ok(None);
            }
            Some(_) if !args.overwrite => {
                self.complain(
                    WARNED,
                    [b"unzip: ", &shown(path)[..], b" exists and was kept; -o replaces it"]
                        .concat(),
                );
                return Ok(None);
            }
            None if args.only_existing => return Ok(None),
            _ => {}
        }
        if path.ends_with(b"/") {
            self.progress(&[b"   creating: ", &shown(path), b"\n"]).map_err(Fault::Write)?;
            return destination.directory(place, attributes).map(|()| None).map_err(Fault::Write);
        }
        let Some(verb) = self.verb(entry) else { return Ok(None) };
        let mut content = self.archive.content(entry).map_err(Fault::Read)?;
        if entry.mode().is_some_and(|mode| mode & libc::S_IFMT == libc::S_IFLNK) {
            let mut target = Vec::new();
            content.take(libc::PATH_MAX as u64).read_to_end(&mut target).map_err(Fault::Read)?;
            self.progress(&[b"    linking: ", &padded(path), b"  -> ", &shown(&target), b" \n"])
                .map_err(Fault::Write)?;
            return destination
                .symlink(&place, as_path(&target), attributes)
                .map(|()| Some(target))
                .map_err(Fault::Write);
        }
        self.progress(&[verb, &padded(path), b"  "]).map_err(Fault::Write)?;
        destination.file(&place, &mut content, attributes)?;
        self.progress(&[b"\n"]).map(|()| None).map_err(Fault::Write)
    }
}

//! `unzip`: list, test or extract the members of an archive.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use agentbox_common::directory::sorted_names;
use agentbox_common::mode::umask;
use agentbox_regex::glob::{GlobOptions, Pattern};
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Exit, Result};
use bstr::ByteSlice;

use super::directory::{Archive, BZIP2, DEFLATED, ENCRYPTED, Entry, STORED};
use super::list::{self, Listing};
use super::newlines::{Conversion, Converted};
use super::patterns::Patterns;
use super::shown;
use super::unzip_args::{self, Action, Args};
use crate::destination::{Attributes, Destination, Place};
use crate::{Fault, as_path, copy};

const WARNED: u8 = 1;
const BAD_MEMBER: u8 = 2;
const BAD_ARCHIVE: u8 = 3;
const NO_ARCHIVE: u8 = 9;
const NO_MATCH: u8 = 11;
const CANNOT_WRITE: u8 = 50;
const UNSUPPORTED: u8 = 81;

pub fn run(call: &mut Call) -> Result<Exit> {
    let args = unzip_args::parse(call)?;
    let given = args.operands[0].first().ok_or_else(|| Error::usage("missing archive"))?;
    let mut guesses =
        ["", ".zip", ".ZIP"].into_iter().map(|it| archives(&[given, it.as_bytes()].concat()));
    let names = guesses.find(|names| !names.is_empty()).ok_or_else(|| {
        let given = given.as_bstr();
        Error::new(format!(" cannot find or open {given}, {given}.zip or {given}.ZIP."))
            .with_exit(NO_ARCHIVE)
    })?;
    let (mut exits, mut answer) = (Vec::new(), None);
    for name in &names {
        if !exits.is_empty() && args.quiet == 0 {
            writeln!(call.out)?;
        }
        let exit = process(call, &args, name, &mut answer).unwrap_or_else(|error| {
            call.report(error);
            call.status().code()
        });
        exits.push(exit);
    }
    let good = exits.iter().filter(|&&exit| exit == 0).count();
    if names.len() > 1 && args.quiet < 3 && args.action != Action::Print {
        call.out.flush()?;
        let verb = if good == 1 { " was" } else { "s were" };
        write_stderr(format!("\n{good} archive{verb} successfully processed.\n").as_bytes());
    }
    Ok(Exit::new(exits.into_iter().max().unwrap_or(0)))
}

/// The file of this name, or else those that its last part matches.
fn archives(name: &[u8]) -> Vec<Vec<u8>> {
    let (directory, last) = name.split_at(name.rfind_byte(b'/').map_or(0, |slash| slash + 1));
    if as_path(name).is_file() {
        return vec![name.to_vec()];
    } else if last.find_byteset("*?[").is_none() {
        return Vec::new();
    }
    let pattern = Pattern::new(last, GlobOptions::default());
    let entries = sorted_names(&as_path(directory).join(".")).unwrap_or_default();
    let matching =
        entries.iter().map(|entry| entry.as_bytes()).filter(|entry| pattern.matches(entry));
    matching
        .map(|entry| [directory, entry].concat())
        .filter(|name| as_path(name).is_file())
        .collect()
}

fn open(args: &Args, name: &[u8]) -> Result<Archive> {
    let failure = |error, exit| Error::io(as_path(name), &error).with_exit(exit);
    let file = File::open(as_path(name)).map_err(|error| failure(error, NO_ARCHIVE))?;
    let mut archive = Archive::read(file).map_err(|error| failure(error, BAD_ARCHIVE))?.ok_or_else(|| {
        let problem = "End-of-central-directory signature not found: it is not a zip archive, or is cut short";
        Error::new(format!("{}: {problem}", name.as_bstr())).with_exit(NO_ARCHIVE)
    })?;
    for entry in &mut archive.entries {
        entry.name = entry.unicode_name().unwrap_or(std::mem::take(&mut entry.name));
        if args.lowercase > u8::from(entry.made_by >> 8 != 0) {
            entry.name.make_ascii_lowercase();
        }
    }
    Ok(archive)
}

/// Does the work on one archive, and returns its exit code.
fn process(call: &mut Call, args: &Args, name: &[u8], answer: &mut Option<bool>) -> Result<u8> {
    let [wanted, unwanted] =
        [&args.operands[0][1..], &args.operands[1]].map(|it| Patterns::new(it, args.matching));
    let info = args.info.map(|info| info.settled(!wanted.is_empty() || !unwanted.is_empty()));
    if info.map_or(args.quiet == 0, |info| info.heading) {
        call.out.write_all(&[b"Archive:  ", name, b"\n"].concat())?;
    }
    let archive = open(args, name)?;
    if info.is_some_and(|info| info.heading) {
        let (length, count) = (archive.length, archive.entries.len());
        writeln!(call.out, "Zip file size: {length} bytes, number of entries: {count}")?;
    } else if info.is_none() && (args.quiet == 0 || args.action == Action::Comment) {
        ByteSlice::lines(&archive.comment[..])
            .try_for_each(|line| call.out.write_all(&[&shown(line)[..], b"\n"].concat()))?;
    }
    let is_chosen = |entry: &&Entry| {
        (wanted.is_empty() || wanted.matches(&entry.name)) && !unwanted.matches(&entry.name)
    };
    let entries: Vec<_> = archive.entries.iter().filter(is_chosen).collect();
    let mut unzip = Unzip { call, args, archive: &archive, answer, exit: 0 };
    match (info, args.action) {
        (Some(info), _) => info.print(&mut unzip.call.out, &entries)?,
        (_, Action::Comment) => return Ok(0),
        (_, Action::List(listing)) => {
            list::print(&mut unzip.call.out, listing, &entries, args.quiet < 2)?
        }
        (_, Action::Extract) => unzip.extract(&entries)?,
        (_, Action::Test | Action::Print) => {
            entries.iter().try_for_each(|entry| unzip.read(entry))?
        }
    }
    if !matches!(args.action, Action::List(Listing::Short | Listing::Verbose)) {
        for (patterns, kind, exit) in
            [(wanted, "filename", NO_MATCH), (unwanted, "excluded filename", 0)]
        {
            for text in patterns.unmatched() {
                unzip.complain(exit, format!("caution: {kind} not matched:  {}", text.as_bstr()));
            }
        }
    }
    if archive.entries.is_empty() {
        unzip.complain(WARNED, format!("warning [{}]:  zipfile is empty", name.as_bstr()));
    } else if entries.is_empty() {
        unzip.exit = NO_MATCH;
    }
    if args.action == Action::Test {
        unzip.summarize(name, entries.len())?;
    }
    Ok(unzip.exit)
}

struct Unzip<'a> {
    call: &'a mut Call,
    args: &'a Args,
    archive: &'a Archive,
    /// Whether files are replaced, once that has been said for all of them.
    answer: &'a mut Option<bool>,
    exit: u8,
}

/// A name, padded as in the lines that report progress.
fn padded(name: &[u8]) -> Vec<u8> {
    let mut text = shown(name);
    text.resize(text.len().max(22), b' ');
    text
}

impl<'a> Unzip<'a> {
    fn is_text(&self, entry: &Entry) -> bool {
        self.args.text > u8::from(!entry.is_text)
    }

    fn content<'e>(&self, entry: &'e Entry) -> Result<Box<dyn BufRead + 'e>, Fault>
    where
        'a: 'e,
    {
        let content = self.archive.content(entry).map_err(Fault::Read)?;
        Ok(match self.is_text(entry) {
            true => Box::new(BufReader::new(Converted::new(content, Conversion::FromAny))),
            false => Box::new(content),
        })
    }

    /// Asks on standard input, unless that is a terminal, whether to replace a file.
    fn may_replace(&mut self, path: &[u8]) -> bool {
        let mut input = self.call.stdin();
        let is_asked = self.answer.is_none() && !rustix::termios::isatty(rustix::stdio::stdin());
        let mut byte = [0];
        let bytes = std::iter::from_fn(|| {
            (is_asked && input.read(&mut byte).ok()? == 1).then_some(byte[0])
        });
        match (*self.answer, &Vec::from_iter(bytes.take(80).take_while(|&byte| byte != b'\n'))[..])
        {
            (Some(answer), _) => return answer,
            (_, b"y" | b"Y" | b"yes") => return true,
            (_, b"n" | b"no") => {}
            (_, all @ (b"A" | b"N")) => return *self.answer.insert(all == b"A"),
            _ => self.complain(
                WARNED,
                [b"unzip: ", &shown(path)[..], b" exists and was kept; -o replaces it"].concat(),
            ),
        }
        false
    }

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
        let content = self.content(entry);
        let out: &mut dyn Write = if is_test { &mut io::sink() } else { &mut self.call.out };
        match content.and_then(|mut content| copy(&mut content, out)) {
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
        let root = PathBuf::from(".").join(&given);
        if let Err(error) = fs::create_dir(&root)
            && !root.is_dir()
        {
            let what = format!("cannot create extraction directory: {}", given.display());
            return Err(Error::io(what, &error).with_exit(BAD_MEMBER));
        }
        let (mut destination, mask) = (Destination::new(root), umask());
        let mut links = Vec::new();
        for entry in entries {
            let name = self.safe_name(entry);
            if name.is_empty() || (self.args.junk_paths && entry.is_directory()) {
                continue;
            }
            let usual = if entry.is_directory() { 0o777 } else { 0o666 } & !mask;
            let mode = entry
                .mode()
                .map_or(usual, |mode| mode & if self.args.special_bits { 0o7777 } else { 0o777 });
            let has_time = self.args.no_times <= u8::from(!entry.is_directory());
            let modified = has_time.then(|| (entry.modified(), 0));
            let owner = entry.owner().filter(|_| self.args.owners);
            let attributes = Attributes { mode, modified, accessed: modified, owner };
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
        let mut name = if is_from_dos { entry.name.replace("\\", "/") } else { entry.name.clone() };
        name.retain(|byte| !byte.is_ascii_control());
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
            Some(_) if !args.overwrite && !self.may_replace(path) => return Ok(None),
            None if args.only_existing => return Ok(None),
            _ => {}
        }
        if path.ends_with(b"/") {
            self.progress(&[b"   creating: ", &shown(path), b"\n"]).map_err(Fault::Write)?;
            return destination.directory(place, attributes).map(|()| None).map_err(Fault::Write);
        }
        let Some(verb) = self.verb(entry) else { return Ok(None) };
        if entry.mode().is_some_and(|mode| mode & libc::S_IFMT == libc::S_IFLNK) {
            let content = self.archive.content(entry).map_err(Fault::Read)?;
            let mut target = Vec::new();
            content.take(libc::PATH_MAX as u64).read_to_end(&mut target).map_err(Fault::Read)?;
            self.progress(&[b"    linking: ", &padded(path), b"  -> ", &shown(&target), b" \n"])
                .map_err(Fault::Write)?;
            return destination
                .symlink(&place, as_path(&target), attributes)
                .map(|()| Some(target))
                .map_err(Fault::Write);
        }
        let kind = match args.text {
            0 => "",
            _ if entry.size == 0 => "[empty] ",
            _ if self.is_text(entry) => "[text]  ",
            _ => "[binary]",
        };
        self.progress(&[verb, &padded(path), b"  ", kind.as_bytes()]).map_err(Fault::Write)?;
        let mut content = self.content(entry)?;
        destination.file(&place, attributes, |mut file| copy(&mut content, &mut file).map(drop))?;
        self.progress(&[b"\n"]).map(|()| None).map_err(Fault::Write)
    }
}

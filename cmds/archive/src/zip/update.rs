//! `zip`: add files to an archive, replace its members, or delete them.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use agentbox_common::replace::Replacement;
use agentbox_common::rewrite::Lock;
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Exit, Result, input};
use bstr::ByteSlice;

use super::args::{self, Args, member_name};
use super::directory::{Archive, Entry, STORED};
use super::gather::{Gatherer, Source, Trouble};
use super::patterns::Patterns;
use super::writer::{Writer, dos_time};
use super::{saving, shown};
use crate::{Fault, as_path, copy};

const BAD_ARCHIVE: u8 = 3;
const FAILED_TEST: u8 = 8;
const NOTHING_TO_DO: u8 = 12;
const CANNOT_WRITE: u8 = 15;
const BAD_ARGUMENTS: u8 = 16;
const CANNOT_READ: u8 = 18;

/// What becomes of a member of the old archive, or of a new one.
enum Step<'a> {
    Keep(&'a Entry),
    Delete(&'a Entry),
    /// With the member that it replaces.
    Store(Option<&'a Entry>, &'a Source),
}

struct Zip<'a> {
    call: &'a mut Call,
    args: &'a Args,
    /// `None` for standard output.
    path: Option<PathBuf>,
    exit: u8,
}

pub fn run(call: &mut Call) -> Result<Exit> {
    let (args, mut operands) = args::parse(call)?;
    if operands.is_empty() && rustix::termios::isatty(rustix::stdio::stdout()) {
        return Err(Error::usage("missing archive"));
    } else if operands.len() < 2 && !args.names_from_stdin && operands.iter().all(|it| it == "-") {
        operands = vec!["-".into(); 2];
    } else if operands.is_empty() {
        operands.push("-".into());
    }
    if args.copy && args.output.is_none() {
        return Err(Error::usage("-U needs -O"));
    }
    let path = Some(args::with_suffix(operands.remove(0))).filter(|path| path != Path::new("-"));
    let mut names: Vec<Vec<u8>> = operands.into_iter().map(OsString::into_vec).collect();
    if args.names_from_stdin {
        names.extend(input::read("-")?.lines().filter(|line| !line.is_empty()).map(Vec::from));
    }
    let mut zip = Zip { call, args: &args, path, exit: 0 };
    zip.update(&names)?;
    Ok(Exit::new(zip.exit))
}

impl Zip<'_> {
    fn say(&mut self, text: impl AsRef<[u8]>) {
        match self.path {
            // The failure is met again when the output is flushed.
            Some(_) => drop(self.call.out.write_all(text.as_ref())),
            None => write_stderr(text.as_ref()),
        }
    }

    fn progress(&mut self, parts: &[&[u8]]) {
        if !self.args.quiet {
            self.say(parts.concat());
        }
    }

    fn fatal(&mut self, exit: u8, problem: &str) -> Error {
        let archive = self.path.as_deref().unwrap_or("-".as_ref()).display().to_string();
        self.say(format!("\nzip error: {problem} ({archive})\n"));
        Error::silent(exit)
    }

    /// The archive stays locked for as long as it lives.
    fn open(&mut self) -> Result<Option<Archive>> {
        match self.path.as_ref().map(|path| Archive::read(Lock::open(path)?.reader()?)) {
            None => Ok(None),
            Some(Ok(Some(archive))) => Ok(Some(archive)),
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
            Some(Err(error)) if error.kind() != ErrorKind::InvalidData => {
                Err(self.fatal(CANNOT_WRITE, &cause(&error)))
            }
            Some(_) => Err(self.fatal(BAD_ARCHIVE, "Zip file structure invalid")),
        }
    }

    fn update(&mut self, names: &[Vec<u8>]) -> Result<()> {
        let (args, old) = (self.args, self.open()?);
        let entries = old.as_ref().map_or(&[][..], |old| &old.entries);
        let mut gatherer = Gatherer::new(args);
        let steps = if args.delete || args.copy || (names.is_empty() && args.output.is_some()) {
            self.choices(entries, names, &gatherer)
        } else {
            gatherer.operands(names, entries);
            gatherer.troubles.iter().try_for_each(|(name, trouble)| self.note(name, trouble))?;
            let own = self
                .path
                .as_ref()
                .and_then(|path| path.metadata().ok())
                .map(|it| (it.dev(), it.ino()));
            gatherer.sources.retain(|source| own.is_none() || source.identity() != own);
            self.additions(entries, &gatherer.sources)?
        };
        if args.show_files {
            self.show(&steps, names.is_empty());
            return Ok(());
        }
        let rewrites =
            args.comment_from_stdin || args.keeps_prefix.is_some() || args.output.is_some();
        let only_looks = (args.test || args.latest_time) && names.is_empty();
        if args.sync && gatherer.sources.is_empty() {
            return Err(self.fatal(NOTHING_TO_DO, "Nothing to do!"));
        } else if steps.iter().any(|step| !matches!(step, Step::Keep(_)))
            || (rewrites && old.is_some())
        {
            self.path = args.output.clone().or(self.path.take());
            self.save(old.as_ref(), &steps)?;
        } else if args.sync {
            self.progress(&[b"Archive is current\n"]);
        } else if args.only_newer && old.is_some() {
            self.exit = NOTHING_TO_DO;
        } else if !(only_looks && old.is_some()) {
            return Err(self.fatal(NOTHING_TO_DO, "Nothing to do!"));
        }
        let members: HashSet<_> =
            entries.iter().filter(|_| args.only_existing).map(|entry| entry.name.clone()).collect();
        drop(steps);
        drop(old);
        self.check()?;
        let stored =
            gatherer.sources.iter().filter(|it| !args.only_existing || members.contains(&it.name));
        if args.remove_files && self.exit == 0 {
            for source in stored.rev() {
                match &source.stat {
                    Some(stat) if stat.is_dir() => drop(fs::remove_dir(&source.path)),
                    Some(_) => fs::remove_file(&source.path)
                        .map_err(|error| Error::io(&source.path, &error))?,
                    None => {}
                }
            }
        }
        Ok(())
    }

    fn save(&mut self, old: Option<&Archive>, steps: &[Step]) -> Result<()> {
        let written = match self.path.clone() {
            Some(path) => {
                let is_new = old.is_none() && self.args.output.is_none() && !path.is_symlink();
                let new =
                    Replacement::new(path.canonicalize().unwrap_or(path)).map_err(Fault::Write);
                new.and_then(|mut file| {
                    self.write(&mut file, old, steps)?;
                    // An archive that another process has made meanwhile must not be lost.
                    if is_new { file.commit_new() } else { file.commit() }.map_err(Fault::Write)
                })
            }
            None => (rustix::stdio::stdout().try_clone_to_owned().map_err(Fault::Write))
                .and_then(|stdout| self.write(io::BufWriter::new(File::from(stdout)), None, steps)),
        };
        written.map_err(|fault| match fault {
            Fault::Read(error) => {
                self.fatal(CANNOT_READ, &format!("Input file read failure: {}", cause(&error)))
            }
            Fault::Write(error) => self
                .fatal(CANNOT_WRITE, &format!("Could not create output file: {}", cause(&error))),
        })
    }

    fn show(&mut self, steps: &[Step], is_whole: bool) {
        let item = |step: &Step| match step {
            Step::Keep(entry) => {
                (is_whole || self.args.copy).then(|| (shown(&entry.name), entry.size))
            }
            Step::Delete(entry) => self.args.delete.then(|| (shown(&entry.name), entry.size)),
            Step::Store(_, it) => Some((
                shown(&it.name),
                it.stat.as_ref().filter(|it| !it.is_dir()).map_or(0, |it| it.len()),
            )),
        };
        let items: Vec<_> = steps.iter().filter_map(item).collect();
        self.progress(&[match (is_whole, self.args.delete) {
            (true, _) => b"Archive contains:\n",
            (_, true) => b"Would Delete:\n",
            _ => b"Would Add/Update:\n",
        }]);
        items.iter().for_each(|(name, _)| self.progress(&[b"  ", name, b"\n"]));
        let size = items.iter().fold(0u64, |sum, item| sum.saturating_add(item.1));
        self.say(format!("Total {} entries ({size} bytes)\n", items.len()));
    }

    fn warn(&mut self, problem: &str, name: &[u8]) {
        self.progress(&[b"\tzip warning: ", problem.as_bytes(), b": ", &shown(name), b"\n"]);
    }

    fn note(&mut self, name: &[u8], trouble: &Trouble) -> Result<()> {
        match trouble {
            Trouble::Unmatched => self.warn("name not matched", name),
            Trouble::Ignored(why) => self.warn(why, name),
            Trouble::Unreadable(error) => self.unreadable(name, error),
        }
        if self.args.must_match && !matches!(trouble, Trouble::Ignored(_)) {
            return Err(self.fatal(CANNOT_READ, "File not found or no read permission"));
        }
        Ok(())
    }

    fn unreadable(&mut self, name: &[u8], error: &io::Error) {
        self.call.warn(Error::io(as_path(name), error).message());
        self.exit = CANNOT_READ;
    }

    /// The steps that delete the members which are named, or else all the others.
    fn choices<'s>(
        &mut self,
        entries: &'s [Entry],
        names: &[Vec<u8>],
        gatherer: &Gatherer,
    ) -> Vec<Step<'s>> {
        let names: Vec<_> = names.iter().map(|name| member_name(name).to_vec()).collect();
        let (patterns, deletes) = (Patterns::new(&names, self.args.matching), self.args.delete);
        let step = |entry: &'s Entry| {
            let is_named = patterns.matches(&entry.name) || (names.is_empty() && !deletes);
            let is_chosen = is_named && gatherer.takes(&entry.name, entry.modified());
            if is_chosen == deletes { Step::Delete(entry) } else { Step::Keep(entry) }
        };
        let steps = entries.iter().map(step).collect();
        patterns.unmatched().for_each(|name| self.warn("name not matched", name));
        steps
    }

    fn additions<'s>(
        &mut self,
        entries: &'s [Entry],
        sources: &'s [Source],
    ) -> Result<Vec<Step<'s>>> {
        let args = self.args;
        let mut by_name: HashMap<&[u8], &Source> = HashMap::new();
        for source in sources {
            if by_name
                .insert(&source.name, source)
                .is_some_and(|other| other.identity() != source.identity())
            {
                self.warn("name in zip file repeated", &source.name);
                return Err(self.fatal(
                    BAD_ARGUMENTS,
                    "Invalid command arguments: cannot repeat names in zip file",
                ));
            }
        }
        let is_due = |source: &Source, entry: &Entry| {
            let Some(stat) = &source.stat else { return true };
            let (now, then) = (dos_time(stat.mtime()), dos_time(entry.modified()));
            match args.sync {
                true => now != then || (!stat.is_dir() && stat.len() != entry.size),
                false => !args.only_newer || stat.mtime() > entry.modified(),
            }
        };
        let step = |entry: &'s Entry| match by_name.remove(&*entry.name) {
            Some(source) if is_due(source, entry) => Step::Store(Some(entry), source),
            None if args.sync => Step::Delete(entry),
            _ => Step::Keep(entry),
        };
        let mut steps: Vec<Step> = entries.iter().map(step).collect();
        let new = sources
            .iter()
            .filter_map(|source| by_name.remove(&*source.name).filter(|_| !args.only_existing));
        steps.extend(new.map(|source| Step::Store(None, source)));
        Ok(steps)
    }

    fn write(
        &mut self,
        out: impl Write,
        old: Option<&Archive>,
        steps: &[Step],
    ) -> Result<(), Fault> {
        let (args, mut writer) = (self.args, Writer::new(out));
        let copies = args.output.is_some()
            && !args.delete
            && !steps.iter().any(|it| matches!(it, Step::Store(..)));
        if let Some(old) = old.filter(|_| args.keeps_prefix != Some(false)) {
            writer.add_prefix(&mut old.prefix().map_err(Fault::Read)?)?;
        }
        for step in steps {
            let kept = match *step {
                Step::Keep(entry) if copies => {
                    self.progress(&[b" copying: ", &shown(&entry.name), b"\n"]);
                    Some(entry)
                }
                Step::Keep(entry) => Some(entry),
                Step::Delete(_) if copies => None,
                Step::Delete(entry) => {
                    self.progress(&[b"deleting: ", &shown(&entry.name), b"\n"]);
                    None
                }
                Step::Store(replaced, source) => match source.content(args.conversion) {
                    Ok(content) => {
                        self.store(&mut writer, replaced, source, content).map(|()| None)?
                    }
                    Err(error) if args.must_match => return Err(Fault::Read(error)),
                    Err(error) => {
                        self.unreadable(&source.name, &error);
                        replaced
                    }
                },
            };
            if let Some((old, entry)) = old.zip(kept) {
                writer.add_raw(entry.clone(), &mut old.raw(entry).map_err(Fault::Read)?)?;
            }
        }
        let mut comment = old.map_or(Vec::new(), |old| old.comment.clone());
        if args.comment_from_stdin {
            self.progress(&[b"enter new zip file comment (end with .):\n"]);
            let text = input::read("-").map_err(Fault::Read)?;
            comment =
                Vec::from_iter(text.lines().take_while(|line| *line != b".")).join(&b"\r\n"[..]);
        }
        if comment.len() > u16::MAX.into() {
            return Err(Fault::Read(crate::invalid("a comment holds at most 65535 bytes")));
        }
        writer.finish(&comment).map_err(Fault::Write)
    }

    fn store(
        &mut self,
        writer: &mut Writer<impl Write>,
        replaced: Option<&Entry>,
        source: &Source,
        content: impl Read,
    ) -> Result<(), Fault> {
        let piped = || (libc::S_IFREG | 0o600, agentbox_common::time::now().0, 0);
        let (mode, modified, size) =
            source.stat.as_ref().map_or_else(piped, |stat| (stat.mode(), stat.mtime(), stat.len()));
        let args = self.args;
        let owner = source.stat.as_ref().map_or([0; 2], |stat| [stat.uid(), stat.gid()]);
        let mut entry =
            Entry::new(source.name.clone(), mode, modified, (!args.no_extra).then_some(owner));
        entry.comment = replaced.map(|old| old.comment.clone()).unwrap_or_default();
        let suffixes = args.stored_suffixes.as_deref().unwrap_or(b".Z:.zip:.zoo:.arc:.lzh:.arj");
        let mut suffixes = suffixes.split(|byte| b":;".contains(byte)).filter(|it| !it.is_empty());
        let is_packed =
            args.level != Some(9) && suffixes.any(|suffix| source.name.ends_with(suffix));
        let level = if is_packed { 0 } else { args.level.unwrap_or(6) };
        let verb = match replaced {
            None => "  adding: ",
            Some(_) if args.only_existing => "freshening: ",
            Some(_) => "updating: ",
        };
        let entry = writer.add(entry, content, size, level)?;
        let method = if entry.method == STORED { "stored" } else { "deflated" };
        let outcome = format!(" ({method} {}%)\n", saving(entry.size, entry.packed, 100));
        self.progress(&[verb.as_bytes(), &shown(&source.name), outcome.as_bytes()]);
        Ok(())
    }

    /// Dates and tests the finished archive, if asked to.
    fn check(&mut self) -> Result<()> {
        if !self.args.test && !self.args.latest_time {
            return Ok(());
        }
        let (Some(archive), Some(path)) = (self.open()?, self.path.clone()) else { return Ok(()) };
        let times =
            archive.entries.iter().filter(|entry| !entry.is_directory()).map(Entry::modified);
        if let Some(latest) = times.max().filter(|_| self.args.latest_time) {
            File::open(&path)?
                .set_modified(UNIX_EPOCH + Duration::from_secs(latest.max(0) as u64))?;
        }
        if !self.args.test {
            return Ok(());
        }
        let is_sound = |entry| {
            archive
                .content(entry)
                .is_ok_and(|mut content| copy(&mut content, &mut io::sink()).is_ok())
        };
        if !archive.entries.iter().all(is_sound) {
            return Err(self.fatal(FAILED_TEST, "Zip file invalid"));
        }
        self.progress(&[b"test of ", path.as_os_str().as_bytes(), b" OK\n"]);
        Ok(())
    }
}

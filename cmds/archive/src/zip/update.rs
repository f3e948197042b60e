//! `zip`: add files to an archive, replace its members, or delete them.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use agentbox_regex::glob::Pattern;
use agentbox_tool::input::{self, Input};
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::output::write_stderr;
use agentbox_tool::replace::Replacement;
use agentbox_tool::text::cause;
use agentbox_tool::{Call, Error, Exit, Result};
use bstr::ByteSlice;

use super::directory::{Archive, Entry, STORED};
use super::writer::Writer;
use super::{pattern, saving, shown};
use crate::{Fault, as_path, copy, sorted_names};

const BAD_ARCHIVE: u8 = 3;
const FAILED_TEST: u8 = 8;
const NOTHING_TO_DO: u8 = 12;
const CANNOT_WRITE: u8 = 15;
const BAD_ARGUMENTS: u8 = 16;
const CANNOT_READ: u8 = 18;

#[derive(Default)]
struct Args {
    recursive: bool,
    junk_paths: bool,
    quiet: bool,
    only_newer: bool,
    only_existing: bool,
    delete: bool,
    remove_files: bool,
    test: bool,
    keep_links: bool,
    no_directories: bool,
    no_extra: bool,
    names_from_stdin: bool,
    level: Option<u32>,
    excluded: Vec<Pattern>,
    included: Vec<Pattern>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-r --recurse-paths", "go into directories", |a| a.recursive = true),
    Opt::flag("-j --junk-paths", "store names without their directories", |a| a.junk_paths = true),
    Opt::flag("-D --no-dir-entries", "store no entries for directories", |a| {
        a.no_directories = true
    }),
    Opt::flag("-y --symlinks", "store symbolic links as links", |a| a.keep_links = true),
    Opt::flag("-X --strip-extra", "store no exact times", |a| a.no_extra = true),
    Opt::flag("-u --update", "add only what is new or newer", |a| a.only_newer = true),
    Opt::flag("-f --freshen", "add only what is newer", |a| {
        (a.only_newer, a.only_existing) = (true, true)
    }),
    Opt::flag("-d --delete", "delete the members that match", |a| a.delete = true),
    Opt::flag("-m --move", "remove the files afterwards", |a| a.remove_files = true),
    Opt::flag("-T --test", "test the archive", |a| a.test = true),
    Opt::flag("-@ --names-stdin", "read names from standard input", |a| a.names_from_stdin = true),
    Opt::value("-x --exclude", "GLOB...", "leave out what matches", |a, v| {
        add_patterns(&mut a.excluded, &v)
    }),
    Opt::value("-i --include", "GLOB...", "take only what matches", |a, v| {
        add_patterns(&mut a.included, &v)
    }),
    Opt::digits("store (0), or compress faster (1) or better (9)", |a, level| {
        a.level = Some((level % 10) as u32)
    }),
    Opt::flag("-q --quiet", "do not name each file", |a| a.quiet = true),
    Opt::help("-h --help"),
];

fn add_patterns(patterns: &mut Vec<Pattern>, value: &OsStr) -> Result<()> {
    let compile = |text: &[u8]| pattern(member_name(text), false);
    match value.as_bytes().strip_prefix(b"@").map(as_path) {
        Some(file) => patterns.extend(
            input::read(file).map_err(|error| Error::io(file, &error))?.lines().map(compile),
        ),
        None => patterns.push(compile(value.as_bytes())),
    }
    Ok(())
}

/// Repeats `-x` or `-i` before each word of its list, which the next option or a lone `@` ends.
fn spell_out_lists(given: &[OsString]) -> Vec<OsString> {
    let (mut words, mut list) = (Vec::new(), None);
    for word in given {
        match (word.as_bytes(), list) {
            (b"-x" | b"--exclude" | b"-i" | b"--include", _) => list = Some(word),
            (b"@", Some(_)) => list = None,
            ([b'-', ..], _) | (_, None) => {
                words.push(word.clone());
                list = None;
            }
            (_, Some(option)) => words.extend([option.clone(), word.clone()]),
        }
    }
    words.extend(list.filter(|&option| given.last() == Some(option)).cloned());
    words
}

fn member_name(mut path: &[u8]) -> &[u8] {
    while let Some(rest) = path.strip_prefix(b"/").or_else(|| path.strip_prefix(b"./")) {
        path = rest;
    }
    path
}

/// A file that is to be stored.
struct Source {
    name: Vec<u8>,
    path: PathBuf,
    /// `None` for standard input.
    stat: Option<Metadata>,
}

/// What becomes of a member of the old archive, or of a new one.
enum Step<'a> {
    Keep(&'a Entry),
    Delete(&'a Entry),
    Store(&'static str, &'a Source),
}

struct Zip<'a> {
    call: &'a mut Call,
    args: &'a Args,
    /// `None` for standard output.
    path: Option<PathBuf>,
    exit: u8,
}

pub fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, words) = (Args::default(), spell_out_lists(call.args()));
    let mut operands = Parser::new(OPTIONS).parse_into(call, words, &mut args)?.into_iter();
    let mut path = PathBuf::from(operands.next().ok_or_else(|| Error::usage("missing archive"))?);
    if path != Path::new("-") && !path.file_name().unwrap_or_default().as_bytes().contains(&b'.') {
        path.set_extension("zip");
    }
    let mut names: Vec<Vec<u8>> = operands.map(OsString::into_vec).collect();
    if args.names_from_stdin {
        names.extend(input::read("-")?.lines().filter(|line| !line.is_empty()).map(Vec::from));
    }
    let mut zip =
        Zip { call, args: &args, path: Some(path).filter(|path| path != Path::new("-")), exit: 0 };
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

    fn open(&mut self) -> Result<Option<Archive>> {
        match self.path.as_ref().map(|path| File::open(path).and_then(Archive::read)) {
            None => Ok(None),
            Some(Ok(Some(archive))) => Ok(Some(archive)),
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => Ok(None),
            Some(Err(error)) if error.raw_os_error().is_some() => {
                Err(self.fatal(CANNOT_WRITE, &cause(&error)))
            }
            Some(_) => Err(self.fatal(BAD_ARCHIVE, "Zip file structure invalid")),
        }
    }

    fn update(&mut self, names: &[Vec<u8>]) -> Result<()> {
        let args = self.args;
        let old = self.open()?;
        let entries = old.as_ref().map_or(&[][..], |old| &old.entries);
        let mut sources = Vec::new();
        let steps = if args.delete {
            self.deletions(entries, names)
        } else {
            let everything = entries
                .iter()
                .filter(|_| names.is_empty() && args.only_newer)
                .map(|entry| &entry.name);
            for name in names.iter().chain(everything) {
                self.gather(name, &mut Vec::new(), &mut sources);
            }
            let own = identity(&self.path.as_ref().and_then(|path| path.metadata().ok()));
            sources.retain(|source| own.is_none() || identity(&source.stat) != own);
            self.additions(entries, &sources)?
        };
        if steps.iter().any(|step| !matches!(step, Step::Keep(_))) {
            let written = match self.path.clone() {
                Some(path) => Replacement::new(path.canonicalize().unwrap_or(path))
                    .map_err(Fault::Write)
                    .and_then(|mut file| {
                        self.write(&mut file, old.as_ref(), &steps)?;
                        file.commit().map_err(Fault::Write)
                    }),
                None => {
                    rustix::stdio::stdout().try_clone_to_owned().map_err(Fault::Write).and_then(
                        |stdout| self.write(io::BufWriter::new(File::from(stdout)), None, &steps),
                    )
                }
            };
            written.map_err(|fault| match fault {
                Fault::Read(error) => {
                    self.fatal(CANNOT_READ, &format!("Input file read failure: {}", cause(&error)))
                }
                Fault::Write(error) => self.fatal(
                    CANNOT_WRITE,
                    &format!("Could not create output file: {}", cause(&error)),
                ),
            })?;
        } else if args.only_newer && old.is_some() {
            self.exit = NOTHING_TO_DO;
        } else if !(args.test && names.is_empty() && old.is_some()) {
            return Err(self.fatal(NOTHING_TO_DO, "Nothing to do!"));
        }
        if args.test {
            self.test()?;
        }
        if args.remove_files && self.exit == 0 {
            let is_stored = |source: &&Source| {
                !args.only_existing || entries.iter().any(|entry| entry.name == source.name)
            };
            for source in sources.iter().rev().filter(is_stored) {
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

    fn takes(&self, name: &[u8]) -> bool {
        let matches = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        !matches(&self.args.excluded)
            && (self.args.included.is_empty() || matches(&self.args.included))
    }

    fn warn(&mut self, problem: &str, name: &[u8]) {
        self.progress(&[b"\tzip warning: ", problem.as_bytes(), b": ", &shown(name), b"\n"]);
    }

    /// Finds the files at and below `name`. `ancestors` are the directories that lead to it.
    fn gather(&mut self, name: &[u8], ancestors: &mut Vec<(u64, u64)>, sources: &mut Vec<Source>) {
        let (args, path) = (self.args, as_path(name));
        if name == b"-" {
            return sources.push(Source { name: name.into(), path: path.into(), stat: None });
        }
        let Ok(stat) = (if args.keep_links { path.symlink_metadata() } else { path.metadata() })
        else {
            return self.warn("name not matched", name);
        };
        let (identity, is_directory) = ((stat.dev(), stat.ino()), stat.is_dir());
        if !(is_directory || stat.is_file() || stat.is_symlink()) {
            return self.warn("ignoring special file", name);
        } else if ancestors.contains(&identity) {
            return self.warn("ignoring a loop of directories", name);
        }
        let whole = [name, if is_directory && !name.ends_with(b"/") { b"/" } else { b"" }].concat();
        let member = member_name(&whole);
        let stored = if args.junk_paths {
            member.rsplit_str("/").next().unwrap_or_default()
        } else {
            member
        };
        let is_left_out = stored.is_empty() || (is_directory && args.no_directories);
        if !is_left_out && self.takes(member) {
            sources.push(Source { name: stored.into(), path: path.into(), stat: Some(stat) });
        }
        if is_directory && args.recursive {
            let entries = sorted_names(path).unwrap_or_else(|error| {
                self.unreadable(name, &error);
                Vec::new()
            });
            ancestors.push(identity);
            let prefix =
                whole.strip_prefix(b"./").filter(|rest| !rest.is_empty()).unwrap_or(&whole);
            entries.iter().for_each(|entry| {
                self.gather(&[prefix, entry.as_bytes()].concat(), ancestors, sources)
            });
            ancestors.pop();
        }
    }

    fn unreadable(&mut self, name: &[u8], error: &io::Error) {
        self.call.warn(Error::io(as_path(name), error).message());
        self.exit = CANNOT_READ;
    }

    fn deletions<'s>(&mut self, entries: &'s [Entry], names: &[Vec<u8>]) -> Vec<Step<'s>> {
        let patterns: Vec<Pattern> =
            names.iter().map(|name| pattern(member_name(name), false)).collect();
        for (pattern, name) in patterns.iter().zip(names) {
            if !entries.iter().any(|entry| pattern.matches(&entry.name)) {
                self.warn("name not matched", name);
            }
        }
        let is_doomed = |entry: &Entry| {
            self.takes(&entry.name) && patterns.iter().any(|pattern| pattern.matches(&entry.name))
        };
        entries
            .iter()
            .map(|entry| if is_doomed(entry) { Step::Delete(entry) } else { Step::Keep(entry) })
            .collect()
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
                .is_some_and(|other| identity(&other.stat) != identity(&source.stat))
            {
                self.warn("name in zip file repeated", &source.name);
                return Err(self.fatal(
                    BAD_ARGUMENTS,
                    "Invalid command arguments: cannot repeat names in zip file",
                ));
            }
        }
        let is_newer = |source: &Source, entry: &Entry| {
            source.stat.as_ref().is_none_or(|stat| stat.mtime() > entry.modified())
        };
        let verb = if args.only_existing { "freshening: " } else { "updating: " };
        let step = |entry: &'s Entry| match by_name.remove(&*entry.name) {
            Some(source) if !args.only_newer || is_newer(source, entry) => {
                Step::Store(verb, source)
            }
            _ => Step::Keep(entry),
        };
        let mut steps: Vec<Step> = entries.iter().map(step).collect();
        let new = sources
            .iter()
            .filter_map(|source| by_name.remove(&*source.name).filter(|_| !args.only_existing));
        steps.extend(new.map(|source| Step::Store("  adding: ", source)));
        Ok(steps)
    }

    fn write(
        &mut self,
        out: impl Write,
        old: Option<&Archive>,
        steps: &[Step],
    ) -> Result<(), Fault> {
        let mut writer = Writer::new(out);
        for step in steps {
            let kept = match *step {
                Step::Keep(entry) => Some(entry),
                Step::Delete(entry) => {
                    self.progress(&[b"deleting: ", &shown(&entry.name), b"\n"]);
                    None
                }
                Step::Store(verb, source) => match content(source) {
                    Ok(content) => self.store(&mut writer, verb, source, content).map(|()| None)?,
                    Err(error) => {
                        self.unreadable(&source.name, &error);
                        old.and_then(|old| {
                            old.entries.iter().find(|entry| entry.name == source.name)
                        })
                    }
                },
            };
            if let Some((old, entry)) = old.zip(kept) {
                writer.add_raw(entry.clone(), &mut old.raw(entry).map_err(Fault::Read)?)?;
            }
        }
        writer.finish(old.map_or(&[], |old| &old.comment)).map_err(Fault::Write)
    }

    fn store(
        &mut self,
        writer: &mut Writer<impl Write>,
        verb: &str,
        source: &Source,
        content: impl Read,
    ) -> Result<(), Fault> {
        let piped = || (libc::S_IFREG | 0o600, jiff::Timestamp::now().as_second(), 0);
        let (mode, modified, size) =
            source.stat.as_ref().map_or_else(piped, |stat| (stat.mode(), stat.mtime(), stat.len()));
        let entry = Entry::new(source.name.clone(), mode, modified, !self.args.no_extra);
        let level = if source.name.ends_with(b".zip") { 0 } else { self.args.level.unwrap_or(6) };
        let entry = writer.add(entry, content, size, level)?;
        let method = if entry.method == STORED { "stored" } else { "deflated" };
        let outcome = format!(" ({method} {}%)\n", saving(entry.size, entry.packed, 100));
        self.progress(&[verb.as_bytes(), &shown(&source.name), outcome.as_bytes()]);
        Ok(())
    }

    fn test(&mut self) -> Result<()> {
        let (Some(archive), Some(path)) = (self.open()?, self.path.clone()) else { return Ok(()) };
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

fn identity(stat: &Option<Metadata>) -> Option<(u64, u64)> {
    stat.as_ref().map(|stat| (stat.dev(), stat.ino()))
}

fn content(source: &Source) -> io::Result<Box<dyn Read>> {
    Ok(match &source.stat {
        None => Box::new(Input::stdin()),
        Some(stat) if stat.is_dir() => Box::new(io::empty()),
        Some(stat) if stat.is_symlink() => {
            Box::new(io::Cursor::new(source.path.read_link()?.into_os_string().into_vec()))
        }
        Some(_) => Box::new(File::open(&source.path)?),
    })
}

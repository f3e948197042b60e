//! Running a script over its files: as one stream, one by one, or in place.

mod edit;
mod machine;
mod output;
mod select;
mod stream;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use agentbox_common::rewrite::{Lock, Rewrite};
use agentbox_tool::{Call, Error, Exit, Result};

use self::machine::Machine;
use self::output::write_error;
use self::stream::{Stream, report_unreadable};
use crate::args::Args;
use crate::script::{Part, Script};

/// The pattern space or the hold space.
#[derive(Default)]
struct Space {
    text: Vec<u8>,
    /// Whether its line came with a terminator.
    is_terminated: bool,
}

impl Space {
    fn copy(&mut self, from: &Self) {
        self.text.clone_from(&from.text);
        self.is_terminated = from.is_terminated;
    }

    fn append(&mut self, from: &Self, terminator: u8) {
        self.text.push(terminator);
        self.text.extend_from_slice(&from.text);
        self.is_terminated = from.is_terminated;
    }

    /// The text to write, and whether a terminator follows it.
    #[inline]
    fn part(&self, part: Part, terminator: u8) -> (&[u8], bool) {
        let end = match part {
            Part::Whole => None,
            Part::FirstLine => memchr::memchr(terminator, &self.text),
        };
        end.map_or((&self.text, self.is_terminated), |end| (&self.text[..end], true))
    }
}

/// The subject of a message: some words and a file's name.
fn phrase(words: &str, name: impl AsRef<OsStr>) -> OsString {
    [words.as_ref(), name.as_ref()].into_iter().collect()
}

pub fn run(
    call: &mut Call,
    args: &Args,
    script: &Script,
    mut files: Vec<OsString>,
) -> Result<Exit> {
    let mut machine = Machine::new(call, args, script)?;
    if files.is_empty() {
        if args.in_place.is_some() {
            return Err(Error::new("no input files"));
        }
        files.push("-".into());
    }
    let mut quit = None;
    for group in
        files.chunks(if args.separate || args.in_place.is_some() { 1 } else { files.len() })
    {
        quit = match &args.in_place {
            Some(suffix) => edit_in_place(&mut machine, args, &group[0], suffix)?,
            None => machine.run(Stream::new(args, group.to_vec()))?,
        };
        if quit.is_some() {
            break;
        }
    }
    machine.out.flush()?;
    let status = machine.out.call.status();
    Ok(if status == Exit::SUCCESS { Exit::new(quit.unwrap_or(0)) } else { status })
}

/// The name that a file goes by: under `--follow-symlinks`, the one that its links spell out.
fn followed(args: &Args, name: &OsStr) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let next = |link: &PathBuf| Some(link.with_file_name(fs::read_link(link).ok()?));
    let most = if args.follow_symlinks && name != "-" { MOST_LINKS } else { 0 };
    let mut name = PathBuf::from(name);
    for _ in 0..most {
        let Some(target) = next(&name) else { break };
        name = target;
    }
    name
}

/// The file is locked before it is read, and replaced once all of its new content is written.
fn edit_in_place<'a>(
    machine: &mut Machine<'a>,
    args: &'a Args,
    name: &OsString,
    suffix: &OsStr,
) -> Result<Option<u8>> {
    let target = followed(args, name);
    let lock = match Lock::open(&target) {
        Ok(lock) => lock,
        Err(_) if target.is_dir() => {
            return Err(Error::new(
                [b"couldn't edit ", name.as_bytes(), b": not a regular file"].concat(),
            ));
        }
        Err(error) if error.raw_os_error().is_none() => {
            return Err(Error::io(phrase("couldn't edit ", name), &error));
        }
        Err(error) => {
            report_unreadable(machine.out.call, name, &error);
            return Ok(None);
        }
    };
    let file = lock.reader().map_err(|error| Error::io(phrase("couldn't edit ", name), &error))?;
    let rewrite = lock
        .replace_name()
        .map_err(|error| Error::io(phrase("couldn't open temporary file beside ", name), &error))?;
    machine.out.edited = Some((rewrite, name.clone()));
    machine.out.owes_terminator = false;
    let mut stream = Stream::new(args, Vec::new());
    stream.start(target.clone().into(), file.into());
    let quit = machine.run(stream)?;
    // After `q` the stream still has the file open, and with it the lock.
    machine.stream = Stream::new(args, Vec::new());
    if let Some((mut rewrite, _)) = machine.out.edited.take() {
        rewrite.flush().map_err(|error| write_error(name, &error))?;
        commit(rewrite, &target, suffix)
            .map_err(|error| Error::io(phrase("cannot rename ", name), &error))?;
    }
    Ok(quit)
}

fn commit(rewrite: Rewrite, target: &Path, suffix: &OsStr) -> std::io::Result<()> {
    if suffix.is_empty() || suffix == "*" {
        return rewrite.commit();
    }
    let mut parts: Vec<_> = suffix.as_bytes().split(|&byte| byte == b'*').collect();
    if parts.len() == 1 {
        parts.insert(0, b"");
    }
    let backup = OsString::from_vec(parts.join(target.as_os_str().as_bytes()));
    rewrite.commit_with_backup(backup.as_ref())
}

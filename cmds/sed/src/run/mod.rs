//! Running a script over its files: as one stream, one by one, or in place.

mod edit;
mod machine;
mod output;
mod select;
mod stream;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use agentbox_tool::replace::Replacement;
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

/// The file is replaced only once all of its new content is written.
fn edit_in_place<'a>(
    machine: &mut Machine<'a>,
    args: &'a Args,
    name: &OsString,
    suffix: &OsStr,
) -> Result<Option<u8>> {
    if fs::metadata(name).is_ok_and(|status| !status.is_file()) {
        return Err(Error::new(
            [b"couldn't edit ", name.as_bytes(), b": not a regular file"].concat(),
        ));
    }
    let file = match File::open(name) {
        Ok(file) => file,
        Err(error) => {
            report_unreadable(machine.out.call, name, &error);
            return Ok(None);
        }
    };
    let mut target = PathBuf::from(name);
    if args.follow_symlinks && target.is_symlink() {
        target = target
            .canonicalize()
            .map_err(|error| Error::io(phrase("couldn't follow symlink ", name), &error))?;
    }
    let replacement = Replacement::new(&target)
        .map_err(|error| Error::io(phrase("couldn't open temporary file beside ", name), &error))?;
    machine.out.edited = Some((replacement, name.clone()));
    machine.out.owes_terminator = false;
    let mut stream = Stream::new(args, Vec::new());
    stream.start(name.clone(), file.into());
    let quit = machine.run(stream)?;
    if let Some((mut replacement, _)) = machine.out.edited.take() {
        replacement.flush().map_err(|error| write_error(name, &error))?;
        commit(replacement, &target, suffix)
            .map_err(|error| Error::io(phrase("cannot rename ", name), &error))?;
    }
    Ok(quit)
}

fn commit(replacement: Replacement, target: &Path, suffix: &OsStr) -> std::io::Result<()> {
    if suffix.is_empty() {
        return replacement.commit();
    }
    let mut parts: Vec<_> = suffix.as_bytes().split(|&byte| byte == b'*').collect();
    if parts.len() == 1 {
        parts.insert(0, b"");
    }
    let backup = OsString::from_vec(parts.join(target.as_os_str().as_bytes()));
    fs::rename(target, &backup)?;
    replacement.commit().inspect_err(|_| drop(fs::rename(&backup, target)))
}

//! `chmod`: change the mode of files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::mode::mode_letters;
use agentbox_common::mode::{ModeChange, umask};
use agentbox_common::walk::{Course, Entry, Visitor, walk};
use agentbox_tool::options::Parser;
use agentbox_tool::text::{quote, shell_quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{AtFlags, FileType, Stat, chmodat};
use rustix::io::Errno;

use super::Follow;
use super::reach::{Args, OPTIONS};
use crate::args;

pub const CHMOD: Tool = super::writer("chmod", run)
    .synopsis("Change the mode of files")
    .usage("chmod [-R] MODE FILE...");

const NOTES: &str =
    "A MODE is an octal number, or clauses such as u+x,go-w: [ugoa]*[-+=][rwxXst]*.";

/// Parts the modes that look like options, such as `-w`, from the other words.
fn dashed_modes(words: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let is_mode = |word: &OsString| matches!(word.as_bytes(), [b'-', letter, ..] if b"rwxXstugoa,+=01234567".contains(letter));
    let (modes, mut others): (_, Vec<_>) = words[..end].iter().cloned().partition(is_mode);
    others.extend_from_slice(&words[end..]);
    (modes, others)
}

fn run(call: &mut Call) -> Result<Exit> {
    let (modes, words) = dashed_modes(call.args());
    let (args, operands): (Args, _) =
        args::parse_words(call, Parser::new(&OPTIONS[1..]).notes(NOTES), words)?;
    let parse = |mode: &OsStr| {
        ModeChange::parse(mode.as_encoded_bytes())
            .ok_or_else(|| Error::usage(format!("invalid mode: {}", quote(mode))))
    };
    let (change, names) = match (args.reference()?, &*operands) {
        (Some(_), _) if !modes.is_empty() => {
            return Err(Error::usage("cannot combine mode and --reference options"));
        }
        (Some(file), [_, ..]) => (ModeChange::exact(file.st_mode), &*operands),
        (None, [_, ..]) if !modes.is_empty() => (parse(&modes.join(",".as_ref()))?, &*operands),
        (None, [mode, _, ..]) => (parse(mode)?, &operands[1..]),
        _ => return Err(args::missing_operand(&operands)),
    };
    let mut changer =
        Changer { call, args: &args, change, umask: umask(), tells_of_umask: !modes.is_empty() };
    names.iter().try_for_each(|name| walk(name, &mut changer))?;
    Ok(call.status())
}

struct Changer<'a> {
    call: &'a mut Call,
    args: &'a Args,
    change: ModeChange,
    umask: u32,
    /// Whether it is an error that the umask kept a bit from changing.
    tells_of_umask: bool,
}

impl Visitor for Changer<'_> {
    fn enter(&mut self, entry: &Entry) -> Result<Course> {
        let args = self.args;
        let follow = args.follow.filter(|_| args.recursive).unwrap_or(Follow::Operands);
        let follows = follow.follows(entry.depth == 0);
        let is_link = || {
            entry.status(false).is_ok_and(|file| FileType::from_raw_mode(file.st_mode).is_symlink())
        };
        let is_spared = args.dereference == Some(false) && is_link();
        let file = match entry.status(follows && (args.recursive || !is_spared)) {
            Ok(file) => file,
            Err(error) => {
                args.report(
                    self.call,
                    match error == Errno::NOENT && is_link() {
                        true => Error::new(format!(
                            "cannot operate on dangling symlink {}",
                            shell_quote(entry.path)
                        )),
                        false => entry.failure("cannot access", error),
                    },
                );
                args.say(self.call, entry, false, |name| format!("{name} could not be accessed"))?;
                return Ok(Course::Next);
            }
        };
        if args.refuses(self.call, entry, &file) {
            return Ok(Course::Next);
        }
        if is_spared || FileType::from_raw_mode(file.st_mode).is_symlink() {
            args.say(self.call, entry, false, |name| {
                format!("neither symbolic link {name} nor referent has been changed")
            })?;
        } else {
            self.apply(entry, &file)?;
        }
        Ok(if args.descends(entry, &file) { Course::Descend { follows } } else { Course::Next })
    }

    fn leave(&mut self, entry: &Entry, unread: Option<Errno>) -> Result<()> {
        if let Some(error) = unread {
            self.args.report(self.call, entry.failure("cannot read directory", error));
        }
        Ok(())
    }
}

impl Changer<'_> {
    fn apply(&mut self, entry: &Entry, file: &Stat) -> Result<()> {
        let (args, old) = (self.args, file.st_mode & 0o7777);
        let mode =
            |umask| self.change.apply(old, FileType::from_raw_mode(file.st_mode).is_dir(), umask);
        let (new, unmasked) = (mode(self.umask), mode(0));
        let letters = |mode| mode_letters(mode).split_off(1);
        let show = |mode| format!("{mode:04o} ({})", letters(mode));
        if let Err(error) = chmodat(entry.parent, entry.name, new.into(), AtFlags::empty()) {
            args.report(self.call, entry.failure("changing permissions of", error));
            return Ok(args.say(self.call, entry, false, |name| {
                format!("failed to change mode of {name} from {} to {}", show(old), show(new))
            })?);
        }
        args.say(self.call, entry, old != new, |name| match old == new {
            true => format!("mode of {name} retained as {}", show(new)),
            false => format!("mode of {name} changed from {} to {}", show(old), show(new)),
        })?;
        if self.tells_of_umask && new & !unmasked != 0 {
            let name = shell_word(entry.path);
            self.call.report(Error::new(format!(
                "{name}: new permissions are {}, not {}",
                letters(new),
                letters(unmasked)
            )));
        }
        Ok(())
    }
}

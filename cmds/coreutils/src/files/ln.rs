//! `ln`: make links.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use agentbox_common::replace::beside;
use agentbox_tool::effects::Effects;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::text::{shell_quote as q, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{AtFlags, CWD, linkat};

use super::backup::Backup;
use super::canonical::{self, Existence, canonicalize};
use super::clobber::{Clobber, confirm};
use super::placing::Placing;
use super::target::Target;
use super::{failure, identity, is_one_entry};
use crate::args;

pub const LN: Tool = super::destroyer("ln", run)
    .synopsis("Make links")
    .usage("ln [-sf] TARGET... LINK")
    .effects(effects);

/// A backup can replace an older one.
fn effects(_: &str, words: &[OsString]) -> Option<Effects> {
    let scan = options::scan(OPTIONS, words)?;
    let replaces = ["-f", "-i", "-b", "--backup", "-S"].iter().any(|option| scan.has(option));
    Some(Effects::READS.writes_if(true).destroys_if(replaces))
}

#[derive(Default)]
struct Args {
    symbolic: bool,
    relative: bool,
    follows: bool,
    directories: bool,
    clobber: Option<Clobber>,
    backup: Backup,
    verbose: bool,
    target: Target,
}

impl Placing for Args {
    fn placing(&mut self) -> (&mut Backup, &mut Target) {
        (&mut self.backup, &mut self.target)
    }
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-s --symbolic", "make symbolic links", |args| args.symbolic = true),
    Opt::flag("-r --relative", "make them relative to where they are", |args| args.relative = true),
    Opt::flag("-L --logical", "hard link to what a link leads to", |args| args.follows = true),
    Opt::flag("-P --physical", "hard link to the link itself (default)", |args| {
        args.follows = false
    }),
    Opt::flag("-d -F --directory", "try hard links to directories", |args| args.directories = true),
    Opt::flag("-f --force", "replace a file that is in the way", |args| {
        args.clobber = Some(Clobber::Always)
    }),
    Opt::flag("-i --interactive", "ask before replacing", |args| args.clobber = Some(Clobber::Ask)),
    Args::BACKUP,
    Args::BACKUP_METHOD,
    Args::BACKUP_SUFFIX,
    Opt::flag("-v --verbose", "say what is done", |args| args.verbose = true),
    Opt::flag("-n --no-dereference", "a link to a directory is no directory", |args| {
        args.target.link_is_no_directory = true
    }),
    Args::NO_TARGET_DIRECTORY,
    Args::TARGET_DIRECTORY,
];

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, mut operands) = args::parse(call, OPTIONS)?;
    args.backup.complete(None)?;
    if args.relative && !args.symbolic {
        return Err(Error::new("cannot do --relative without --symbolic"));
    }
    if operands.len() == 1 && args.target.is_last_operand() {
        operands.push(".".into());
    }
    let mut linker = Linker { call, args: &args, made: HashSet::new() };
    for (source, name) in args.target.pairs(&operands)? {
        linker.link(&source, &name).unwrap_or_else(|error| linker.call.report(error));
    }
    Ok(call.status())
}

struct Linker<'a> {
    call: &'a mut Call,
    args: &'a Args,
    /// The hard links that earlier sources have become.
    made: HashSet<PathBuf>,
}

impl Linker<'_> {
    fn link(&mut self, source: &Path, name: &Path) -> Result<()> {
        let args = self.args;
        let file = if args.symbolic || args.follows {
            source.metadata()
        } else {
            source.symlink_metadata()
        };
        let file = if args.symbolic {
            file.ok()
        } else {
            Some(file.map_err(failure("failed to access", source))?)
        };
        if !args.symbolic && !args.directories && file.as_ref().is_some_and(Metadata::is_dir) {
            return Err(Error::new(format!(
                "{}: hard link not allowed for directory",
                shell_word(source)
            )));
        }
        let replaces = args.clobber.is_some() || args.backup.is_on();
        let old = replaces.then(|| name.symlink_metadata().ok()).flatten();
        if let Some(old) = &old
            && !self.may_replace(source, file.as_ref(), name, old)?
        {
            return Ok(());
        }
        let text = args.relative.then(|| relative(source, name)).flatten().unwrap_or(source.into());
        let backup = if old.is_some() { args.backup.make(name, None)? } else { None };
        let made = match old.is_some() && backup.is_none() {
            true => self.replace(&text, name),
            false => self.make(&text, name),
        };
        if let Err(error) = made {
            Backup::undo(backup, name)?;
            let kind = if args.symbolic { "symbolic" } else { "hard" };
            let mut subject = format!("failed to create {kind} link {}", q(name));
            if !args.symbolic && error.kind() != ErrorKind::AlreadyExists {
                subject += &format!(" => {}", q(source));
            }
            return Err(Error::io(subject, &error));
        }
        self.made.extend((!args.symbolic).then(|| name.into()));
        if args.verbose {
            let kept = backup.map(|backup| q(backup) + " ~ ").unwrap_or_default();
            let arrow = if args.symbolic { "->" } else { "=>" };
            writeln!(self.call.out, "{kept}{} {arrow} {}", q(name), q(text))?;
        }
        Ok(())
    }

    fn may_replace(
        &mut self,
        source: &Path,
        file: Option<&Metadata>,
        name: &Path,
        old: &Metadata,
    ) -> Result<bool> {
        let args = self.args;
        let would_be_lost = if args.backup.is_on() {
            !args.symbolic
        } else {
            args.clobber == Some(Clobber::Always)
        };
        let is_old = |file: &Metadata| {
            identity(file) == identity(old)
                && source
                    .canonicalize()
                    .is_ok_and(|real| is_one_entry(&real, name) || is_one_entry(source, name))
        };
        Err(Error::new(if old.is_dir() {
            format!("{}: cannot overwrite directory", shell_word(name))
        } else if self.made.contains(name) && !args.backup.is_numbered() {
            format!("will not overwrite just-created {} with {}", q(name), q(source))
        } else if would_be_lost
            && (file.is_some_and(is_old) || (!args.symbolic && is_one_entry(source, name)))
        {
            format!("{} and {} are the same file", q(source), q(name))
        } else {
            return Ok(args.clobber != Some(Clobber::Ask) || confirm(self.call, "replace", name)?);
        }))
    }

    fn make(&self, source: &Path, name: &Path) -> io::Result<()> {
        match (self.args.symbolic, self.args.follows) {
            (true, _) => std::os::unix::fs::symlink(source, name),
            (_, true) => Ok(linkat(CWD, source, CWD, name, AtFlags::SYMLINK_FOLLOW)?),
            _ => fs::hard_link(source, name),
        }
    }

    /// The name leads to the old file until it leads to the new one.
    fn replace(&self, source: &Path, name: &Path) -> io::Result<()> {
        let ((), temporary) = beside(name, |temporary| self.make(source, temporary))?;
        let renamed = fs::rename(&temporary, name);
        // Renaming one name of a file over another removes neither.
        let _ = fs::remove_file(temporary);
        renamed
    }
}

/// The way to `source` from the directory that `name` is in.
fn relative(source: &Path, name: &Path) -> Option<PathBuf> {
    let real = |path: &Path| canonicalize(path, Existence::None, true).ok();
    Some(canonical::relative(&real(source)?, &real(&name.with_file_name("."))?))
}

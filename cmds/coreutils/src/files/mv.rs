//! `mv`: move or rename files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_quote as q;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{Access, CWD, RenameFlags, access, rename, renameat_with};
use rustix::io::Errno;

use super::backup::Backup;
use super::clobber::{Clobber, Update, confirm, mismatch};
use super::placing::Placing;
use super::target::Target;
use super::{cp, failure, identity, is_one_entry, rm, without_trailing_slashes};
use crate::args;

pub const MV: Tool =
    super::destroyer("mv", run).synopsis("Move or rename files").usage("mv SOURCE... DEST");

#[derive(Default)]
struct Args {
    /// Unless this is given, only a file that cannot be written is asked about, and only on a terminal.
    clobber: Option<Clobber>,
    update: Update,
    exchanges: bool,
    backup: Backup,
    strips_slashes: bool,
    verbose: bool,
    target: Target,
}

impl Placing for Args {
    fn placing(&mut self) -> (&mut Backup, &mut Target) {
        (&mut self.backup, &mut self.target)
    }
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-f --force", "never ask", |args| args.clobber = Some(Clobber::Always)),
    Opt::flag("-i --interactive", "ask before replacing", |args| args.clobber = Some(Clobber::Ask)),
    Opt::flag("-n --no-clobber", "replace nothing", |args| args.clobber = Some(Clobber::Never)),
    Opt::flag("-u", "replace only older files", |args| args.update = Update::Older),
    Opt::optional("--update", "WHICH", "replace older, all, none or none-fail", |args, which| {
        args.update.set(which)
    }),
    Opt::flag("--exchange", "swap SOURCE and DEST", |args| args.exchanges = true),
    Args::BACKUP,
    Args::BACKUP_METHOD,
    Args::BACKUP_SUFFIX,
    Opt::flag("--strip-trailing-slashes", "take them off each SOURCE", |args| {
        args.strips_slashes = true
    }),
    Opt::flag("-v --verbose --debug", "say what is done", |args| args.verbose = true),
    Args::NO_TARGET_DIRECTORY,
    Args::TARGET_DIRECTORY,
    args::default_context(),
    args::context(),
    args::progress(),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, operands) = args::parse(call, OPTIONS)?;
    args.backup.complete(args.clobber)?;
    let mut mover = Mover { call, args: &args, made: HashSet::new(), twins: cp::Twins::new() };
    for (source, name) in args.target.pairs(&operands)? {
        let bare = OsStr::from_bytes(without_trailing_slashes(source.as_os_str().as_bytes()));
        let source = if args.strips_slashes { bare.as_ref() } else { source.as_path() };
        mover.move_one(source, &name).unwrap_or_else(|error| mover.call.report(error));
    }
    Ok(call.status())
}

struct Mover<'a> {
    call: &'a mut Call,
    args: &'a Args,
    /// The names that earlier sources have taken.
    made: HashSet<PathBuf>,
    twins: cp::Twins,
}

impl Mover<'_> {
    fn move_one(&mut self, source: &Path, name: &Path) -> Result<()> {
        if self.args.exchanges {
            return self.exchange(source, name);
        }
        let mut backup = None;
        let mut moved = renameat_with(CWD, source, CWD, name, RenameFlags::NOREPLACE);
        if moved.is_err() {
            let file = source.symlink_metadata().map_err(failure("cannot stat", source))?;
            match name.symlink_metadata() {
                Ok(old) if !self.may_replace(source, &file, name, &old)? => return Ok(()),
                Ok(_) => backup = self.args.backup.make(name, Some((source, "moved")))?,
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(failure("cannot stat", name)(error)),
            }
            moved = rename(source, name);
        }
        let (from, to) = (q(source), q(name));
        let outcome = match moved {
            Ok(()) if self.args.verbose => Ok(writeln!(
                self.call.out,
                "renamed {from} -> {to}{}",
                Backup::note(backup.as_deref())
            )?),
            Ok(()) => Ok(()),
            Err(Errno::XDEV) => self.carry(source, name, backup.as_deref()),
            Err(Errno::INVAL) => {
                Err(Error::new(format!("cannot move {from} to a subdirectory of itself, {to}")))
            }
            Err(error) => Err(Error::io(format!("cannot move {from} to {to}"), &error.into())),
        };
        if backup.is_some() && name.symlink_metadata().is_err() {
            Backup::undo(backup, name)?;
        }
        self.made.extend(outcome.is_ok().then(|| name.into()));
        outcome
    }

    fn exchange(&mut self, source: &Path, name: &Path) -> Result<()> {
        let (from, to) = (q(source), q(name));
        renameat_with(CWD, source, CWD, name, RenameFlags::EXCHANGE).map_err(|error| {
            Error::io(format!("cannot exchange {from} and {to}"), &error.into())
        })?;
        if self.args.verbose {
            writeln!(self.call.out, "exchanged {from} <-> {to}")?;
        }
        Ok(())
    }

    /// False where `old` is to be left as it is, with no error.
    fn may_replace(
        &mut self,
        source: &Path,
        file: &Metadata,
        name: &Path,
        old: &Metadata,
    ) -> Result<bool> {
        let (args, from, to) = (self.args, q(source), q(name));
        if args.clobber == Some(Clobber::Never) {
            return Ok(false);
        }
        // A link that took the place of its own target would lead to itself.
        let leads_there =
            file.is_symlink() && source.canonicalize().is_ok_and(|real| is_one_entry(&real, name));
        let is_twin = identity(file) == identity(old);
        if is_one_entry(source, name) || (!args.backup.is_on() && (is_twin || leads_there)) {
            return Err(Error::new(format!("{from} and {to} are the same file")));
        }
        if args.update.keeps(file, name, old)? {
            return Ok(false);
        }
        let is_guarded = || {
            !old.is_symlink()
                && rustix::termios::isatty(rustix::stdio::stdin())
                && access(name, Access::WRITE_OK).is_err()
        };
        if args.clobber.map_or_else(is_guarded, |clobber| clobber == Clobber::Ask)
            && !confirm(self.call, "overwrite", name)?
        {
            return Ok(false);
        }
        if self.made.contains(name) && !old.is_dir() && !args.backup.is_numbered() {
            return Err(Error::new(format!("will not overwrite just-created {to} with {from}")));
        }
        mismatch(source, file, name, old).filter(|_| !args.backup.is_on()).map_or(Ok(true), Err)
    }

    /// Copies to another file system, and removes the source only if all of it arrived.
    fn carry(&mut self, source: &Path, name: &Path, backup: Option<&Path>) -> Result<()> {
        if matches!(super::last_component(source.as_os_str().as_bytes()), b"." | b"..") {
            return Err(Error::io(
                format!("cannot move {} to {}", q(source), q(name)),
                &Errno::BUSY.into(),
            ));
        }
        // With a slash after it, a link would be copied as its directory, and that then emptied.
        let (text, is_dir) = (source.as_os_str().as_bytes(), source.symlink_metadata()?.is_dir());
        let is_link = Path::new(OsStr::from_bytes(without_trailing_slashes(text))).is_symlink();
        if is_dir && is_link {
            return Err(Error::io(
                format!("cannot move {} to {}", q(source), q(name)),
                &Errno::NOTDIR.into(),
            ));
        }
        match if is_dir { fs::remove_dir(name) } else { fs::remove_file(name) } {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                let what = format!(
                    "inter-device move failed: {} to {}; unable to remove target",
                    q(source),
                    q(name)
                );
                return Err(Error::io(what, &error));
            }
            _ => {}
        }
        let note = self.args.verbose.then(|| Backup::note(backup));
        if cp::copy_for_move(self.call, source, name, note, &mut self.twins) {
            rm::remove_tree(self.call, source, self.args.verbose)?;
        }
        Ok(())
    }
}

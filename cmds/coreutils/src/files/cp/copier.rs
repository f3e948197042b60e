//! Copies one operand after another, and decides about what is in the way.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use agentbox_common::replace::beside;
use agentbox_tool::text::shell_quote as q;
use agentbox_tool::{Call, Error, Result};
use bstr::ByteSlice;
use rustix::fs::{AtFlags, CWD, linkat};
use std::os::unix::ffi::OsStrExt;

use super::args::Args;
use super::content::recreate;
use crate::files::backup::Backup;
use crate::files::clobber::{Clobber, Update, confirm, mismatch};
use crate::files::{Identity, failure, identity, is_one_entry};

pub struct Copier<'a> {
    pub call: &'a mut Call,
    pub args: &'a Args,
    pub has_failed: bool,
    /// The operand, and its new name.
    top: (PathBuf, PathBuf),
    /// The directory that the operand is being copied to.
    pub top_copy: Option<Identity>,
    /// The source directories that are being copied.
    ancestors: Vec<Identity>,
    /// The source of each file that an operand has become.
    made: HashMap<PathBuf, Identity>,
    pub twins: Twins,
}

/// The first copy of each file that may be met again under another name.
pub type Twins = HashMap<Identity, PathBuf>;

/// What a source that is no directory becomes.
#[derive(PartialEq)]
enum Product {
    Content,
    /// Another symbolic link, pipe, socket or device.
    Likeness,
    HardLink,
    SymbolicLink,
    /// A hard link to the copy that the same file got under another name.
    Twin(PathBuf),
}

impl<'a> Copier<'a> {
    pub fn new(call: &'a mut Call, args: &'a Args) -> Self {
        let (top, made, twins) = Default::default();
        Self {
            call,
            args,
            has_failed: false,
            top,
            top_copy: None,
            ancestors: Vec::new(),
            made,
            twins,
        }
    }

    pub fn copy_operand(&mut self, source: &Path, copy: &Path) {
        // `cp -fb FILE FILE` asks for a backup alone.
        let backs_up =
            self.args.force && self.args.backup.is_on() && source == copy && copy.is_file();
        let backup = backs_up.then(|| self.args.backup.name(copy));
        (self.top, self.top_copy) = ((source.into(), copy.into()), None);
        self.copy_or_report(source, backup.as_deref().unwrap_or(copy));
    }

    pub fn copy_or_report(&mut self, source: &Path, copy: &Path) {
        self.copy(source, copy).unwrap_or_else(|error| self.fail(error));
    }

    pub fn fail(&mut self, error: Error) {
        self.has_failed = true;
        self.call.report(error);
    }

    pub fn follows(&self) -> bool {
        self.args.follow.is_some_and(|follow| follow.follows(self.ancestors.is_empty()))
    }

    fn copy(&mut self, source: &Path, copy: &Path) -> Result<()> {
        let args = self.args;
        let file = if self.follows() { source.metadata() } else { source.symlink_metadata() }
            .map_err(failure("cannot stat", source))?;
        if file.is_dir() && !args.recursive {
            return Err(Error::new(format!("-r not specified; omitting directory {}", q(source))));
        }
        let may_recur = args.preserve.links && (file.nlink() > 1 || self.follows());
        // A move has removed the earlier names, so the last one has no other link.
        let was_met = may_recur || (args.is_move && !file.is_dir());
        let reads_special = !args.recursive || args.copies_special_contents;
        let product = match self.twins.get(&identity(&file)).filter(|_| was_met) {
            _ if args.hard_links => Product::HardLink,
            _ if args.symbolic_links => Product::SymbolicLink,
            Some(twin) => Product::Twin(twin.clone()),
            None if file.is_file() || (reads_special && !file.is_symlink()) => Product::Content,
            None => Product::Likeness,
        };
        let writes_through =
            product == Product::Content && !args.backup.is_on() && !args.removes_first;
        let old = match if writes_through { copy.metadata() } else { copy.symlink_metadata() } {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) if args.force && error.raw_os_error() == Some(libc::ELOOP) => {
                copy.symlink_metadata().ok()
            }
            old => Some(old.map_err(failure("cannot stat", copy))?),
        };
        if let Some(old) = &old
            && !self.may_replace(source, &file, copy, old)?
        {
            // A copy that is up to date still stands for its source among that file's names.
            let is_current = args.update == Update::Older && args.clobber == Clobber::Always;
            if !(may_recur && is_current) || identity(old) == identity(&file) {
                return Ok(());
            }
            match &product {
                Product::Twin(twin)
                    if twin
                        .symlink_metadata()
                        .is_ok_and(|twin| identity(&twin) != identity(old)) => {}
                _ => {
                    self.twins.entry(identity(&file)).or_insert_with(|| copy.into());
                    return Ok(());
                }
            }
        }
        if file.is_dir() {
            return self.copy_directory(source, &file, copy, old.is_none());
        }
        self.replace(source, &file, copy, old, &product)?;
        if may_recur {
            self.twins.entry(identity(&file)).or_insert_with(|| copy.into());
        }
        if self.ancestors.is_empty() {
            self.made.insert(copy.into(), identity(&file));
        }
        Ok(())
    }

    /// False where `old` is to be left as it is, with no error.
    fn may_replace(
        &mut self,
        source: &Path,
        file: &Metadata,
        copy: &Path,
        old: &Metadata,
    ) -> Result<bool> {
        let args = self.args;
        let is_old = |file: &Metadata| identity(file) == identity(old);
        if !file.is_dir() && (args.clobber == Clobber::Never || (args.hard_links && is_old(file))) {
            return Ok(false);
        }
        let (from, to) = (q(source), q(copy));
        let earlier = self
            .made
            .get(copy)
            .copied()
            .filter(|_| self.ancestors.is_empty() && !args.backup.is_numbered());
        let is_same = is_old(file)
            || (file.is_symlink() && source.metadata().is_ok_and(|file| is_old(&file)))
            || (old.is_symlink() && source.symlink_metadata().is_ok_and(|link| is_old(&link)));
        // A backup, or a removal, parts two names of one file before anything is written.
        let is_parted = !is_one_entry(source, copy)
            && (args.backup.is_on()
                || args.removes_first
                || (args.symbolic_links && old.is_symlink()))
            && (args.backup.is_on()
                || !source.canonicalize().is_ok_and(|real| is_one_entry(&real, copy)))
            && !(self.follows() && !old.is_symlink() && source.is_symlink())
            && !file.is_dir();
        let are_two_links = file.is_symlink() && old.is_symlink() && !is_one_entry(source, copy);
        let refusal = if is_same && !is_parted && !are_two_links {
            format!("{from} and {to} are the same file")
        } else if !file.is_dir()
            && (args.update.keeps(file, copy, old)?
                || (args.clobber == Clobber::Ask && !confirm(self.call, "overwrite", copy)?))
        {
            return Ok(false);
        } else if let Some(refusal) = mismatch(source, file, copy, old) {
            return Err(refusal);
        } else if earlier == Some(identity(file)) {
            self.call.warn(format!("warning: source file {from} specified more than once"));
            return Ok(false);
        } else if earlier.is_some() {
            format!("will not overwrite just-created {to} with {from}")
        } else {
            return Ok(true);
        };
        Err(Error::new(refusal))
    }

    /// Gets `old` out of the way where the product needs that, and makes it.
    fn replace(
        &mut self,
        source: &Path,
        file: &Metadata,
        copy: &Path,
        old: Option<Metadata>,
        product: &Product,
    ) -> Result<()> {
        let args = self.args;
        let backup =
            if old.is_some() { args.backup.make(copy, Some((source, "copied")))? } else { None };
        let is_link = matches!(product, Product::HardLink | Product::SymbolicLink);
        if is_link
            && old.is_some()
            && backup.is_none()
            && (args.force || args.clobber == Clobber::Ask)
        {
            return self.link_over(source, file, copy, product);
        }
        let removes = old.as_ref().is_some_and(|old| match product {
            _ if args.removes_first || (args.preserve.links && old.nlink() > 1) => true,
            Product::Content | Product::HardLink | Product::SymbolicLink => false,
            Product::Likeness | Product::Twin(_) => true,
        });
        if removes && backup.is_none() {
            self.remove(copy)?;
        }
        self.announce(source, copy, backup.as_deref())?;
        let made =
            self.make(source, file, copy, old.is_some() && backup.is_none() && !removes, product);
        if made.is_err() {
            Backup::undo(backup, copy)?;
        }
        made
    }

    /// The old file stays unless the link can be made.
    fn link_over(
        &mut self,
        source: &Path,
        file: &Metadata,
        copy: &Path,
        product: &Product,
    ) -> Result<()> {
        let is_free = |name: &Path| {
            name.symlink_metadata().map_or(Ok(()), |_| Err(ErrorKind::AlreadyExists.into()))
        };
        let ((), temporary) = beside(copy, is_free)?;
        self.announce(source, copy, None)?;
        self.make(source, file, &temporary, false, product).map_err(|error| {
            let [temporary, copy] = [&temporary, copy].map(|name| name.as_os_str().as_bytes());
            Error::new(error.message().replace(temporary, copy))
        })?;
        let renamed = fs::rename(&temporary, copy);
        // Renaming one name of a file over another removes neither.
        let _ = fs::remove_file(temporary);
        renamed.map_err(failure("cannot replace", copy))
    }

    fn make(
        &mut self,
        source: &Path,
        file: &Metadata,
        copy: &Path,
        exists: bool,
        product: &Product,
    ) -> Result<()> {
        let unmade = |kind, target: &Path, error| {
            Error::io(format!("cannot create {kind} link {} to {}", q(copy), q(target)), &error)
        };
        match product {
            Product::Content => self.copy_content(source, file, copy, exists)?,
            Product::Likeness => recreate(source, file, copy)?,
            Product::Twin(twin) => {
                return fs::hard_link(twin, copy).map_err(|error| unmade("hard", twin, error));
            }
            Product::HardLink => {
                let flags = if self.follows() { AtFlags::SYMLINK_FOLLOW } else { AtFlags::empty() };
                return linkat(CWD, source, CWD, copy, flags)
                    .map_err(|error| unmade("hard", source, error.into()));
            }
            Product::SymbolicLink => {
                let place = |path: &Path| path.metadata().ok().map(|dir| identity(&dir));
                if source.is_relative() && place(&copy.with_file_name(".")) != place(".".as_ref()) {
                    let copy = agentbox_tool::text::shell_word(copy);
                    return Err(Error::new(format!(
                        "{copy}: can make relative symbolic links only in current directory"
                    )));
                }
                return std::os::unix::fs::symlink(source, copy)
                    .map_err(|error| unmade("symbolic", source, error));
            }
        }
        self.args.preserve.apply(source, file, copy, !exists)
    }

    fn announce(&mut self, source: &Path, copy: &Path, backup: Option<&Path>) -> io::Result<()> {
        if !self.args.verbose {
            return Ok(());
        }
        let (from, to, note) = (q(source), q(copy), Backup::note(backup));
        match self.args.is_move {
            true if copy.is_dir() => writeln!(self.call.out, "created directory {to}"),
            true => writeln!(self.call.out, "copied {from} -> {to}{}", self.args.move_note),
            false => writeln!(self.call.out, "{from} -> {to}{note}"),
        }
    }

    pub fn remove(&mut self, copy: &Path) -> Result<()> {
        fs::remove_file(copy).map_err(failure("cannot remove", copy))?;
        if self.args.verbose {
            writeln!(self.call.out, "removed {}", q(copy))?;
        }
        Ok(())
    }

    fn copy_directory(
        &mut self,
        source: &Path,
        dir: &Metadata,
        copy: &Path,
        is_new: bool,
    ) -> Result<()> {
        if self.top_copy == Some(identity(dir)) {
            let (from, to) = (q(&self.top.0), q(&self.top.1));
            return Err(Error::new(format!("cannot copy a directory, {from}, into itself, {to}")));
        }
        if self.ancestors.contains(&identity(dir)) {
            return Err(Error::new(format!("cannot copy cyclic symbolic link {}", q(source))));
        }
        if is_new {
            let mode = self.args.preserve.first_mode(dir) | 0o700;
            DirBuilder::new()
                .mode(mode)
                .create(copy)
                .map_err(failure("cannot create directory", copy))?;
            self.announce(source, copy, None)?;
        }
        let made = copy.metadata().map_err(failure("cannot stat", copy))?;
        self.top_copy.get_or_insert(identity(&made));
        let is_elsewhere = self.ancestors.first().is_some_and(|top| top.0 != dir.dev());
        if !(self.args.one_file_system && is_elsewhere) {
            self.ancestors.push(identity(dir));
            match is_new.then(|| self.batched(source, copy)).flatten() {
                Some(batched) => batched.run(),
                None => self.copy_entries(source, copy),
            }
            self.ancestors.pop();
        }
        self.args.preserve.apply(source, dir, copy, is_new)
    }

    pub fn copy_entries(&mut self, source: &Path, copy: &Path) {
        let entries = in_copying_order(source).unwrap_or_else(|error| {
            self.fail(failure("cannot access", source)(error));
            Vec::new()
        });
        for (name, _) in entries {
            self.copy_or_report(&source.join(&name), &copy.join(&name));
        }
    }
}

/// The names in a directory, each with whether it is a regular file's.
pub fn in_copying_order(directory: &Path) -> io::Result<Vec<(OsString, bool)>> {
    let entry = |entry: fs::DirEntry| {
        (entry.ino(), entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_file()))
    };
    let mut entries: Vec<_> =
        directory.read_dir()?.map(|it| it.map(entry)).collect::<io::Result<_>>()?;
    entries.sort_unstable();
    Ok(entries.into_iter().map(|(_, name, is_file)| (name, is_file)).collect())
}

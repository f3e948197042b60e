//! `cp`, without backups, prompts or links in place of copies.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, DirEntryExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_quote as q;
use agentbox_tool::{Call, Error, Exit, Result};
use rustix::fs::{CWD, FileType, Mode, SeekFrom};
use rustix::io::Errno;

use super::attributes::{Preserve, preserve};
use super::target::Target;
use super::{Identity, identity};
use crate::uutils::{Uutil, parse_common, uncommon};

/// Which symbolic links among the sources are followed.
#[derive(Clone, Copy, PartialEq)]
enum Follow {
    None,
    Operands,
    All,
}

#[derive(Default)]
struct Args {
    recursive: bool,
    force: bool,
    no_clobber: bool,
    update: bool,
    verbose: bool,
    exact: bool,
    keeps_hard_links: bool,
    follow: Option<Follow>,
    preserve: Preserve,
    target: Target,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-r -R --recursive", "", |args| args.recursive = true),
    Opt::flag("-a --archive", "", |args| {
        (args.recursive, args.keeps_hard_links) = (true, true);
        (args.follow, args.preserve) = (Some(Follow::None), Preserve::All);
    }),
    Opt::flag("-p", "", |args| args.preserve = args.preserve.max(Preserve::Basics)),
    Opt::optional("--preserve", "", "", |args, list| {
        let list = list
            .map_or("mode,ownership,timestamps".into(), |list| list.to_string_lossy().into_owned());
        let mut names: Vec<_> = list.split(',').collect();
        names.sort_unstable();
        match names[..] {
            ["mode", "ownership", "timestamps"] => {
                args.preserve = args.preserve.max(Preserve::Basics)
            }
            ["all"] => (args.preserve, args.keeps_hard_links) = (Preserve::All, true),
            _ => return Err(uncommon()),
        }
        Ok(())
    }),
    Opt::flag("-d", "", |args| (args.follow, args.keeps_hard_links) = (Some(Follow::None), true)),
    Opt::flag("-P --no-dereference", "", |args| args.follow = Some(Follow::None)),
    Opt::flag("-H", "", |args| args.follow = Some(Follow::Operands)),
    Opt::flag("-L --dereference", "", |args| args.follow = Some(Follow::All)),
    Opt::flag("-f --force", "", |args| args.force = true),
    Opt::flag("-n --no-clobber", "", |args| args.no_clobber = true),
    Opt::flag("-u --update", "", |args| args.update = true),
    Opt::flag("-v --verbose", "", |args| args.verbose = true),
    Opt::flag("-T --no-target-directory", "", |args| args.exact = true),
    Opt::value("-t --target-directory", "", "", |args, dir| {
        args.target.choose(Target::Directory(dir))
    }),
];

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let Some((mut args, operands)) = parse_common(call, OPTIONS) else { return uutil.run(call) };
    if args.exact && args.target.choose(Target::Exact).is_err() {
        return uutil.run(call);
    }
    let pairs = args.target.pairs(&operands)?;
    let (mut made, mut linked) = (HashMap::new(), HashMap::new());
    for (source, copy) in &pairs {
        let mut copier = Copier {
            call,
            args: &args,
            top: (source, copy),
            top_copy: None,
            ancestors: Vec::new(),
            made: &mut made,
            linked: &mut linked,
        };
        copier.copy_or_report(source, copy);
    }
    Ok(call.status())
}

/// Copies one operand.
struct Copier<'a> {
    call: &'a mut Call,
    args: &'a Args,
    top: (&'a Path, &'a Path),
    /// The directory that the operand is being copied to.
    top_copy: Option<Identity>,
    /// The source directories that are being copied.
    ancestors: Vec<Identity>,
    /// The source of each file that an operand has become.
    made: &'a mut HashMap<PathBuf, Identity>,
    /// The first copy of each file that may be met again under another name.
    linked: &'a mut HashMap<Identity, PathBuf>,
}

fn failure(what: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::io(format!("{what} {}", q(path)), &error)
}

impl Copier<'_> {
    fn copy_or_report(&mut self, source: &Path, copy: &Path) {
        if let Err(error) = self.copy(source, copy) {
            self.call.report(error);
        }
    }

    fn copy(&mut self, source: &Path, copy: &Path) -> Result<()> {
        let (args, is_operand) = (self.args, self.ancestors.is_empty());
        let follows = match args.follow {
            None => !args.recursive,
            Some(follow) => follow == Follow::All || (follow == Follow::Operands && is_operand),
        };
        let file = if follows { source.metadata() } else { source.symlink_metadata() }
            .map_err(failure("cannot stat", source))?;
        if file.is_dir() && !args.recursive {
            return Err(Error::new(format!("-r not specified; omitting directory {}", q(source))));
        }
        let has_content = file.is_file() || !(args.recursive || file.is_symlink());
        let old = match if has_content { copy.metadata() } else { copy.symlink_metadata() } {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            old => Some(old.map_err(failure("cannot stat", copy))?),
        };
        if let Some(old) = &old
            && !self.may_replace(source, &file, copy, old)?
        {
            return Ok(());
        }
        if file.is_dir() {
            return self.copy_directory(source, &file, copy, old.is_none());
        }
        let may_recur = args.keeps_hard_links && (file.nlink() > 1 || follows);
        let twin = self.linked.get(&identity(&file)).filter(|_| may_recur).cloned();
        let is_shared = |old: &Metadata| args.keeps_hard_links && old.nlink() > 1;
        let removes =
            old.as_ref().is_some_and(|old| !has_content || twin.is_some() || is_shared(old));
        if removes {
            self.remove(copy)?;
        }
        self.announce(source, copy)?;
        if let Some(twin) = twin {
            return fs::hard_link(twin, copy).map_err(failure("cannot create hard link", copy));
        }
        if has_content {
            self.copy_content(source, &file, copy, old.is_some() && !removes)?;
        } else {
            recreate(source, &file, copy)?;
        }
        if may_recur {
            self.linked.insert(identity(&file), copy.into());
        }
        if is_operand {
            self.made.insert(copy.into(), identity(&file));
        }
        preserve(args.preserve, source, &file, copy)
    }

    /// False where `old` is to be left as it is, with no error.
    fn may_replace(
        &mut self,
        source: &Path,
        file: &Metadata,
        copy: &Path,
        old: &Metadata,
    ) -> Result<bool> {
        if self.args.no_clobber && !file.is_dir() {
            return Ok(false);
        }
        let (from, to) = (q(source), q(copy));
        let is_old = |file: &Metadata| identity(file) == identity(old);
        let modified = |file: &Metadata| (file.mtime(), file.mtime_nsec());
        let earlier = self.made.get(copy).filter(|_| self.ancestors.is_empty());
        let refusal = if is_old(file)
            || (file.is_symlink() && source.metadata().is_ok_and(|file| is_old(&file)))
        {
            format!("{from} and {to} are the same file")
        } else if self.args.update && !file.is_dir() && modified(old) >= modified(file) {
            return Ok(false);
        } else if file.is_dir() && !old.is_dir() {
            format!("cannot overwrite non-directory {to} with directory {from}")
        } else if old.is_dir() && !file.is_dir() {
            format!("cannot overwrite directory {to} with non-directory")
        } else if earlier == Some(&identity(file)) {
            self.call.warn(format!("warning: source file {from} specified more than once"));
            return Ok(false);
        } else if earlier.is_some() {
            format!("will not overwrite just-created {to} with {from}")
        } else {
            return Ok(true);
        };
        Err(Error::new(refusal))
    }

    fn announce(&mut self, source: &Path, copy: &Path) -> io::Result<()> {
        if self.args.verbose {
            writeln!(self.call.out, "{} -> {}", q(source), q(copy))
        } else {
            Ok(())
        }
    }

    fn remove(&mut self, copy: &Path) -> Result<()> {
        fs::remove_file(copy).map_err(failure("cannot remove", copy))?;
        if self.args.verbose {
            writeln!(self.call.out, "removed {}", q(copy))?;
        }
        Ok(())
    }

    /// Until its owner is set, a copy is kept from the group and from others.
    fn first_mode(&self, file: &Metadata) -> u32 {
        file.mode() & if self.args.preserve == Preserve::Nothing { 0o777 } else { 0o700 }
    }

    fn copy_directory(
        &mut self,
        source: &Path,
        dir: &Metadata,
        copy: &Path,
        is_new: bool,
    ) -> Result<()> {
        if self.top_copy == Some(identity(dir)) {
            let (from, to) = (q(self.top.0), q(self.top.1));
            return Err(Error::new(format!("cannot copy a directory, {from}, into itself, {to}")));
        }
        if self.ancestors.contains(&identity(dir)) {
            return Err(Error::new(format!("cannot copy cyclic symbolic link {}", q(source))));
        }
        if is_new {
            let mode = self.first_mode(dir) | 0o700 | (dir.mode() & 0o1000);
            DirBuilder::new()
                .mode(mode)
                .create(copy)
                .map_err(failure("cannot create directory", copy))?;
            self.announce(source, copy)?;
        }
        let made = copy.metadata().map_err(failure("cannot stat", copy))?;
        self.top_copy.get_or_insert(identity(&made));
        let names = fs::read_dir(source).and_then(|entries| {
            entries.map(|entry| entry.map(|entry| (entry.ino(), entry.file_name()))).collect()
        });
        let mut names: Vec<_> = names.unwrap_or_else(|error| {
            self.call.report(failure("cannot access", source)(error));
            Vec::new()
        });
        names.sort_unstable();
        self.ancestors.push(identity(dir));
        for (_, name) in names {
            self.copy_or_report(&source.join(&name), &copy.join(&name));
        }
        self.ancestors.pop();
        let lent = 0o700 & !dir.mode();
        if is_new && lent != 0 {
            fs::set_permissions(copy, Permissions::from_mode(made.mode() & 0o7777 & !lent))
                .map_err(failure("setting permissions for", copy))?;
        }
        preserve(self.args.preserve, source, dir, copy)
    }

    fn copy_content(
        &mut self,
        source: &Path,
        file: &Metadata,
        copy: &Path,
        exists: bool,
    ) -> Result<()> {
        let from = File::open(source)
            .map_err(|error| Error::io(format!("cannot open {} for reading", q(source)), &error))?;
        let mode = self.first_mode(file);
        let create = || OpenOptions::new().write(true).create_new(true).mode(mode).open(copy);
        let opened = match exists.then(|| OpenOptions::new().write(true).truncate(true).open(copy))
        {
            None => create(),
            Some(Err(_)) if self.args.force => {
                self.remove(copy)?;
                create()
            }
            Some(opened) => opened,
        };
        let to = opened.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists if copy.is_symlink() => {
                Error::new(format!("not writing through dangling symlink {}", q(copy)))
            }
            // The name ends with a slash.
            ErrorKind::IsADirectory => {
                failure("cannot create regular file", copy)(Errno::NOTDIR.into())
            }
            _ => failure("cannot create regular file", copy)(error),
        })?;
        transfer(&from, file, &to).map_err(|error| {
            Error::io(format!("error copying {} to {}", q(source), q(copy)), &error)
        })
    }
}

/// Copies the bytes, and keeps the holes.
fn transfer(mut from: &File, file: &Metadata, mut to: &File) -> io::Result<()> {
    // The size of a file in /sys is false, and is one page.
    let has_holes = file.len() > 64 * 1024 && file.blocks() * 512 < file.len();
    if !has_holes || !to.metadata()?.is_file() {
        return io::copy(&mut from, &mut to).map(drop);
    }
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(from, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return to.set_len(file.len()),
            start => start?,
        };
        end = rustix::fs::seek(from, SeekFrom::Hole(start))?;
        from.seek(io::SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(end - start), &mut to)?;
    }
}

/// Makes another symbolic link, pipe, socket or device like `source`.
fn recreate(source: &Path, file: &Metadata, copy: &Path) -> Result<()> {
    if file.is_symlink() {
        let text = source.read_link().map_err(failure("cannot read symbolic link", source))?;
        return std::os::unix::fs::symlink(text, copy)
            .map_err(failure("cannot create symbolic link", copy));
    }
    let (kind, mode) =
        (FileType::from_raw_mode(file.mode()), Mode::from_raw_mode(file.mode() & 0o777));
    rustix::fs::mknodat(CWD, copy, kind, mode, file.rdev())
        .map_err(|error| failure("cannot create special file", copy)(error.into()))
}

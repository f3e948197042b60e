//! `install`: copy files and set their mode.

use std::ffi::OsString;
use std::fs::{self, File, FileTimes, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use agentbox_common::accounts::Accounts;
use agentbox_common::mode::ModeChange;
use agentbox_tool::effects::Effects;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::start::Subprocess;
use agentbox_tool::text::{quote, shell_quote as q};
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use super::backup::Backup;
use super::clobber::mismatch;
use super::cp::{When, transfer};
use super::mkdir::{Maker, unmade};
use super::placing::Placing;
use super::target::Target;
use super::{failure, identity, is_one_entry, modified};
use crate::args::{self, set};

pub const INSTALL: Tool = super::destroyer("install", run)
    .synopsis("Copy files and set their mode")
    .usage("install [-D] [-m MODE] SOURCE... DEST")
    .effects(|_, words| {
        Some(Effects::READS.writes_if(true).destroys_if(!options::scan(OPTIONS, words)?.has("-d")))
    });

#[derive(Default)]
struct Args {
    directories: bool,
    makes_parents: bool,
    compares: bool,
    mode: Option<ModeChange>,
    owner: Option<u32>,
    group: Option<u32>,
    unprivileged: bool,
    keeps_times: bool,
    strips: bool,
    strip_program: Option<OsString>,
    verbose: bool,
    backup: Backup,
    target: Target,
}

impl Placing for Args {
    fn placing(&mut self) -> (&mut Backup, &mut Target) {
        (&mut self.backup, &mut self.target)
    }
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-d --directory", "make the operands, as directories", |args| {
        args.directories = true
    }),
    Opt::flag("-D", "make the directories above DEST", |args| args.makes_parents = true),
    Opt::value("-m --mode", "MODE", "set MODE, as chmod reads it (755)", |args, mode| {
        set(
            &mut args.mode,
            ModeChange::parse(mode.as_encoded_bytes())
                .ok_or_else(|| Error::new(format!("invalid mode {}", quote(&mode))))?,
        )
    }),
    Opt::value("-o --owner", "USER", "set the owner", |args, name| {
        set(&mut args.owner, account(Accounts::users(), "user", name)?)
    }),
    Opt::value("-g --group", "GROUP", "set the group", |args, name| {
        set(&mut args.group, account(Accounts::groups(), "group", name)?)
    }),
    Opt::flag("-U --unprivileged", "set neither", |args| args.unprivileged = true),
    Opt::flag("-p --preserve-timestamps", "keep the times", |args| args.keeps_times = true),
    Opt::flag("-C --compare", "leave a file that is already as it should be", |args| {
        args.compares = true
    }),
    Opt::flag("-c", "ignored", |_| {}),
    Opt::flag("-s --strip", "run strip on each copy", |args| args.strips = true),
    Opt::value("--strip-program", "PROGRAM", "run PROGRAM as strip", |args, name| {
        set(&mut args.strip_program, name)
    }),
    Args::BACKUP,
    Args::BACKUP_METHOD,
    Args::BACKUP_SUFFIX,
    Opt::flag("-v --verbose", "say what is done", |args| args.verbose = true),
    Args::NO_TARGET_DIRECTORY,
    Args::TARGET_DIRECTORY,
    Opt::flag("-P --preserve-context", "ignored: there is no SELinux support", |_| {}),
    args::default_context(),
    args::context(),
];

fn account(owners: Accounts, what: &str, name: OsString) -> Result<u32> {
    owners.parse(name.as_bytes()).ok_or_else(|| Error::new(format!("invalid {what} {}", q(&name))))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, operands) = args::parse(call, OPTIONS)?;
    args.backup.complete(None)?;
    if args.unprivileged {
        (args.owner, args.group) = (None, None);
    }
    if args.strips {
        args::refuse_under_policy("--strip")?;
    } else if args.strip_program.is_some() {
        call.warn("WARNING: ignoring --strip-program option as -s option was not specified");
    }
    let mistake = match args.directories {
        true if args.strips => "the strip option may not be used when installing a directory",
        true if args.target.given().is_some() => {
            "target directory not allowed when installing a directory"
        }
        _ if args.compares && args.strips => {
            "options --compare (-C) and --strip are mutually exclusive"
        }
        _ if operands.is_empty() => "missing file operand",
        _ => "",
    };
    if !mistake.is_empty() {
        return Err(Error::usage(mistake));
    }
    let maker = Maker { verbose: args.verbose.then_some("creating directory"), umask: 0o022 };
    if args.directories {
        for dir in operands.iter().map(Path::new) {
            args.install_directory(call, &maker, dir).unwrap_or_else(|error| call.report(error));
        }
        return Ok(call.status());
    }
    match (args.target.given(), &*operands) {
        (Some(dir), _) if args.makes_parents => maker.make_parents(call, &dir.join("."))?,
        (None, [_, name]) if args.makes_parents => maker.make_parents(call, name.as_ref())?,
        _ => {}
    }
    let mut made = std::collections::HashSet::<PathBuf>::new();
    for (source, name) in args.target.pairs(&operands)? {
        match made.contains(&name) && !args.backup.is_numbered() {
            true => Err(Error::new(format!(
                "will not overwrite just-created {} with {}",
                q(&name),
                q(source)
            ))),
            false => args.install_file(call, &source, &name).map(|()| made.extend([name])),
        }
        .unwrap_or_else(|error| call.report(error));
    }
    Ok(call.status())
}

impl Args {
    fn mode(&self, is_dir: bool) -> u32 {
        self.mode.as_ref().map_or(0o755, |change| change.apply(0, is_dir, 0))
    }

    /// The owner comes first, since a change of it takes away the set-ID bits.
    fn set_attributes(&self, name: &Path, mode: u32) -> Result<()> {
        if self.owner.or(self.group).is_some() {
            chown(name, self.owner, self.group)
                .map_err(failure("cannot change ownership of", name))?;
        }
        fs::set_permissions(name, Permissions::from_mode(mode))
            .map_err(failure("cannot change permissions of", name))
    }

    fn install_directory(&self, call: &mut Call, maker: &Maker, dir: &Path) -> Result<()> {
        maker.make_parents(call, dir)?;
        let is_new = maker.make(call, dir, 0o700, true).map_err(|error| unmade(dir, &error))?;
        let old = dir.metadata().map_err(failure("cannot stat", dir))?.mode()
            & if is_new { 0o6000 } else { 0o7777 };
        self.set_attributes(
            dir,
            self.mode.as_ref().map_or(0o755, |change| change.apply(old, true, 0)),
        )
    }

    fn install_file(&self, call: &mut Call, source: &Path, name: &Path) -> Result<()> {
        let file = source.metadata().map_err(failure("cannot stat", source))?;
        if file.is_dir() {
            return Err(Error::new(format!("omitting directory {}", q(source))));
        }
        let from = File::open(source)
            .map_err(|error| Error::io(format!("cannot open {} for reading", q(source)), &error))?;
        let mut backup = None;
        if let Ok(old) = name.symlink_metadata() {
            mismatch(source, &file, name, &old).map_or(Ok(()), Err)?;
            if self.compares && self.is_current(source, &file, name, &old) {
                return Ok(());
            }
            if is_one_entry(source, name)
                || (identity(&file) == identity(&old) && source.is_symlink())
            {
                return Err(Error::new(format!("{} and {} are the same file", q(source), q(name))));
            }
            backup = self.backup.make(name, Some((source, "copied")))?;
            if backup.is_none() {
                fs::remove_file(name).map_err(failure("cannot remove", name))?;
                if self.verbose {
                    writeln!(call.out, "removed {}", q(name))?;
                }
            }
        }
        if self.verbose {
            writeln!(call.out, "{} -> {}{}", q(source), q(name), Backup::note(backup.as_deref()))?;
        }
        let to = File::options().write(true).create_new(true).mode(0o600).open(name);
        let to = to.map_err(|error| match error.kind() {
            ErrorKind::IsADirectory => io::Error::from_raw_os_error(libc::ENOTDIR),
            _ => error,
        });
        let to = to.map_err(failure("cannot create regular file", name))?;
        transfer(&from, &file, &to, When::Auto, When::Auto).map_err(|error| {
            Error::io(format!("error copying {} to {}", q(source), q(name)), &error)
        })?;
        drop(to);
        if self.strips {
            call.out.flush()?;
            self.strip(name).inspect_err(|_| drop(fs::remove_file(name)))?;
        }
        if self.keeps_times {
            let times =
                FileTimes::new().set_accessed(file.accessed()?).set_modified(file.modified()?);
            File::open(name)
                .and_then(|to| to.set_times(times))
                .map_err(failure("cannot set timestamps for", name))?;
        }
        self.set_attributes(name, self.mode(false))
    }

    fn is_current(&self, source: &Path, file: &Metadata, name: &Path, old: &Metadata) -> bool {
        let owner = self.owner.unwrap_or(rustix::process::getuid().as_raw());
        let group = self.group.unwrap_or(rustix::process::getgid().as_raw());
        file.is_file()
            && old.is_file()
            && self.mode(false) <= 0o777
            && (old.len(), old.mode() & 0o7777, old.uid(), old.gid())
                == (file.len(), self.mode(false), owner, group)
            && (!self.keeps_times || modified(file) == modified(old))
            && has_same_content(source, name).unwrap_or(false)
    }

    fn strip(&self, name: &Path) -> Result<()> {
        let program = self.strip_program.clone().unwrap_or("strip".into());
        let name = if name.as_os_str().as_bytes().starts_with(b"-") {
            Path::new(".").join(name)
        } else {
            name.into()
        };
        let status = Subprocess::new([program.clone(), name.into()]).status();
        let status = status.map_err(|error| {
            error.about(format_args!("cannot run {}", q(&program))).with_exit(1)
        })?;
        if status.success() {
            Ok(())
        } else {
            Err(Error::new("strip process terminated abnormally"))
        }
    }
}

fn has_same_content(a: &Path, b: &Path) -> io::Result<bool> {
    let (files, mut blocks) = ([File::open(a)?, File::open(b)?], [Vec::new(), Vec::new()]);
    loop {
        for (file, block) in files.iter().zip(&mut blocks) {
            block.clear();
            io::copy(&mut io::Read::take(file, 1 << 16), block)?;
        }
        if blocks[0] != blocks[1] || blocks[0].is_empty() {
            return Ok(blocks[0] == blocks[1]);
        }
    }
}

//! What `chmod`, `chown` and `chgrp` share: which files they reach, and how much they say.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;

use agentbox_common::walk::Entry;
use agentbox_tool::options::Opt;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Result};
use rustix::fs::{FileType, Stat};

use super::Follow;
use crate::args::set;

#[derive(Clone, Copy, Default, PartialEq)]
enum Verbosity {
    #[default]
    None,
    Changes,
    All,
}

#[derive(Default)]
pub struct Args {
    pub recursive: bool,
    /// Which links to directories are walked through.
    pub follow: Option<Follow>,
    /// Whether a link stands for what it leads to.
    pub dereference: Option<bool>,
    pub from: Option<OsString>,
    reference: Option<OsString>,
    preserves_root: bool,
    silent: bool,
    verbosity: Verbosity,
}

/// The first is not `chmod`'s.
pub const OPTIONS: &[Opt<Args>] = &[
    Opt::value("--from", "OWNER:GROUP", "change only files that have these", |args, from| {
        set(&mut args.from, from)
    }),
    Opt::flag("-R --recursive", "change what directories hold too", |args| args.recursive = true),
    Opt::flag("-H", "with -R, walk through links that are operands", |args| {
        args.follow = Some(Follow::Operands)
    }),
    Opt::flag("-L", "with -R, walk through all links", |args| args.follow = Some(Follow::All)),
    Opt::flag("-P", "with -R, walk through no link", |args| args.follow = Some(Follow::None)),
    Opt::flag("--dereference", "change what a link leads to (default)", |args| {
        args.dereference = Some(true)
    }),
    Opt::flag("-h --no-dereference", "do not change what a link leads to", |args| {
        args.dereference = Some(false)
    }),
    Opt::value("--reference", "FILE", "make the files like FILE", |args, name| {
        set(&mut args.reference, name)
    }),
    Opt::flag("-v --verbose", "name each file", |args| args.verbosity = Verbosity::All),
    Opt::flag("-c --changes", "name each file that changes", |args| {
        args.verbosity = Verbosity::Changes
    }),
    Opt::flag("-f --silent --quiet", "print few errors", |args| args.silent = true),
    Opt::flag("--preserve-root", "refuse -R on /", |args| args.preserves_root = true),
    Opt::flag("--no-preserve-root", "do not (default)", |args| args.preserves_root = false),
];

impl Args {
    /// The status of the file of `--reference`.
    pub fn reference(&self) -> Result<Option<Stat>> {
        let status = |name: &Path| {
            rustix::fs::stat(name)
                .map_err(|error| super::failure("failed to get attributes of", name)(error.into()))
        };
        self.reference.as_ref().map(Path::new).map(status).transpose()
    }

    pub fn report(&self, call: &mut Call, error: Error) {
        call.report(if self.silent { Error::silent(1) } else { error });
    }

    /// Prints what `line` makes of the file's quoted name, if the options ask for it.
    pub fn say(
        &self,
        call: &mut Call,
        entry: &Entry,
        is_change: bool,
        line: impl FnOnce(String) -> String,
    ) -> io::Result<()> {
        if self.verbosity == Verbosity::All || (is_change && self.verbosity == Verbosity::Changes) {
            writeln!(call.out, "{}", line(shell_quote(entry.path)))?;
        }
        Ok(())
    }

    /// Reports a walk into the root, where that is refused.
    pub fn refuses(&self, call: &mut Call, entry: &Entry, file: &Stat) -> bool {
        let is_refused = self.recursive && self.preserves_root && super::is_root(file);
        if is_refused {
            call.report(Error::new(super::root_warning(call, entry.path)));
        }
        is_refused
    }

    pub fn descends(&self, entry: &Entry, file: &Stat) -> bool {
        self.recursive
            && FileType::from_raw_mode(file.st_mode).is_dir()
            && entry.ancestor(file).is_none()
    }
}

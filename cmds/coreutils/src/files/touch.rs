//! `touch`: create files or change their times.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_common::time::{now, parse_date};
use agentbox_tool::options::{Opt, choose};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;

use super::failure;
use crate::args::{self, set};
use crate::date::parse_stamp;

pub const TOUCH: Tool = super::writer("touch", run)
    .synopsis("Create files or change their times")
    .usage("touch [-d DATE] FILE...");

#[derive(Default)]
struct Args {
    /// Whether the time of access was asked for, and that of modification. Neither means both.
    chosen: [bool; 2],
    no_create: bool,
    no_dereference: bool,
    date: Option<OsString>,
    stamp: Option<OsString>,
    reference: Option<OsString>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a", "change only the time of access", |args| args.chosen[0] = true),
    Opt::flag("-m", "change only the time of modification", |args| args.chosen[1] = true),
    Opt::value("--time", "WORD", "atime is -a, and mtime is -m", |args, word| {
        let times = [("atime", 0), ("access", 0), ("use", 0), ("mtime", 1), ("modify", 1)];
        choose("--time", &word, &times).map(|which| args.chosen[which] = true)
    }),
    Opt::flag("-c --no-create", "create no file", |args| args.no_create = true),
    Opt::flag("-h --no-dereference", "change a link, not what it leads to", |args| {
        args.no_dereference = true
    }),
    Opt::flag("-f", "ignored", |_| {}),
    Opt::value("-d --date", "DATE", "use DATE, as date -d reads it", |args, date| {
        set(&mut args.date, date)
    }),
    Opt::value("-t", "STAMP", "use [[CC]YY]MMDDhhmm[.ss]", |args, stamp| {
        set(&mut args.stamp, stamp)
    }),
    Opt::value("-r --reference", "FILE", "use the times of FILE", |args, name| {
        set(&mut args.reference, name)
    }),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, names) = args::parse(call, OPTIONS)?;
    let mut times = args.times()?;
    if names.is_empty() {
        return Err(Error::usage("missing file operand"));
    }
    if args.chosen[0] != args.chosen[1] {
        times[usize::from(args.chosen[0])].tv_nsec = UTIME_OMIT;
    }
    let times = Timestamps { last_access: times[0], last_modification: times[1] };
    for name in &names {
        args.touch(name, &times).unwrap_or_else(|error| call.report(error));
    }
    Ok(call.status())
}

impl Args {
    /// A relative date counts from the reference's times, or else from now.
    fn times(&self) -> Result<[Timespec; 2]> {
        let mut times = [Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }; 2];
        let invalid = |date| Error::new(format!("invalid date format {}", quote(date)));
        if let Some(stamp) = &self.stamp {
            let tv_sec = parse_stamp(stamp.as_bytes(), false).ok_or_else(|| invalid(stamp))?;
            return match self.date.is_some() || self.reference.is_some() {
                true => Err(Error::usage("cannot specify times from more than one source")),
                false => Ok([Timespec { tv_sec, tv_nsec: 0 }; 2]),
            };
        }
        if let Some(name) = self.reference.as_ref().map(Path::new) {
            let file = if self.no_dereference { name.symlink_metadata() } else { name.metadata() };
            let file = file.map_err(failure("failed to get attributes of", name))?;
            times = [(file.atime(), file.atime_nsec()), (file.mtime(), file.mtime_nsec())]
                .map(|(tv_sec, tv_nsec)| Timespec { tv_sec, tv_nsec });
        }
        if let Some(date) = self.date.as_ref().filter(|date| *date != "now") {
            let now = now();
            for time in &mut times {
                let start =
                    if self.reference.is_some() { (time.tv_sec, time.tv_nsec) } else { now };
                (time.tv_sec, time.tv_nsec) =
                    parse_date(date.as_bytes(), start).ok_or_else(|| invalid(date))?;
            }
        }
        Ok(times)
    }

    fn touch(&self, name: &OsStr, times: &Timestamps) -> Result<()> {
        let creates = !self.no_create && !self.no_dereference && name != "-";
        let how =
            OFlags::WRONLY | OFlags::CREATE | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let unopened =
            creates.then(|| fs::open(name, how, Mode::from_raw_mode(0o666)).err()).flatten();
        let flags = if self.no_dereference { AtFlags::SYMLINK_NOFOLLOW } else { AtFlags::empty() };
        let set = match name == "-" {
            true => fs::futimens(rustix::stdio::stdout(), times),
            false => fs::utimensat(CWD, name, times, flags),
        };
        let (what, error) = match (set, unopened) {
            (Ok(()), _) => return Ok(()),
            (Err(_), Some(error)) if error != Errno::ISDIR => ("cannot touch", error),
            (Err(Errno::NOENT), _) if self.no_create => return Ok(()),
            (Err(error), _) => ("setting times of", error),
        };
        Err(failure(what, name.as_ref())(error.into()))
    }
}

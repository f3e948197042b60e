//! `touch`, but for its `-t`. uutils reads the commonest forms of date as UTC, whatever the zone.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentbox_tool::options::{Opt, choose};
use agentbox_tool::text::quote;
use agentbox_tool::time::plain_date;
use agentbox_tool::{Call, Error, Exit, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;

use super::failure;
use crate::uutils::{Uutil, parse_common};

#[derive(Default)]
struct Args {
    /// Whether the time of access was asked for, and that of modification. Neither means both.
    chosen: [bool; 2],
    no_create: bool,
    no_dereference: bool,
    date: Option<OsString>,
    reference: Option<OsString>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a", "", |args| args.chosen[0] = true),
    Opt::flag("-m", "", |args| args.chosen[1] = true),
    Opt::value("--time", "", "", |args, word| {
        let times = [("atime", 0), ("access", 0), ("use", 0), ("mtime", 1), ("modify", 1)];
        choose("--time", &word, &times).map(|which| args.chosen[which] = true)
    }),
    Opt::flag("-c --no-create", "", |args| args.no_create = true),
    Opt::flag("-h --no-dereference", "", |args| args.no_dereference = true),
    Opt::flag("-f", "", |_| {}),
    Opt::value("-d --date", "", "", |args, date| {
        args.date = Some(date);
        Ok(())
    }),
    Opt::value("-r --reference", "", "", |args, name| {
        args.reference = Some(name);
        Ok(())
    }),
];

pub fn run(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let Some((args, names)) = parse_common(call, OPTIONS) else { return uutil.run(call) };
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
        if let Some(name) = self.reference.as_ref().map(Path::new) {
            let file = if self.no_dereference { name.symlink_metadata() } else { name.metadata() };
            let file = file.map_err(failure("failed to get attributes of", name))?;
            times = [(file.atime(), file.atime_nsec()), (file.mtime(), file.mtime_nsec())]
                .map(|(tv_sec, tv_nsec)| Timespec { tv_sec, tv_nsec });
        }
        if let Some(date) = self.date.as_ref().filter(|date| *date != "now") {
            let now = Timestamp::now();
            for time in &mut times {
                let start = Timestamp::new(time.tv_sec, time.tv_nsec as i32)
                    .ok()
                    .filter(|_| self.reference.is_some());
                *time = parse(date, start.unwrap_or(now))
                    .ok_or_else(|| Error::new(format!("invalid date format {}", quote(date))))?;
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

fn parse(date: &OsStr, start: Timestamp) -> Option<Timespec> {
    let parsed = parse_datetime::parse_datetime_at_date(
        start.to_zoned(TimeZone::system()),
        plain_date(date.to_str()?),
    );
    let nanoseconds = parsed.ok()?.into_zoned()?.timestamp().as_nanosecond();
    let (seconds, rest) =
        (nanoseconds.div_euclid(1_000_000_000), nanoseconds.rem_euclid(1_000_000_000));
    Some(Timespec { tv_sec: seconds as i64, tv_nsec: rest as _ })
}
